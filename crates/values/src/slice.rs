//! One step back: where a value in a trace has come from.

use crate::datum::{Datum, Holder, View};
use crate::number::Scalar;
use crate::operands::{moved_operand, result_format};
use crate::recorder::is_staged;
use crate::trace::Trace;
use warpsight_lanes::{each, has};
use warpsight_sass::isa::*;

/// So many moves are looked through to see whether a register holds a constant.
const MOST_MOVES: usize = 8;
/// A load is taken to be used within this many of its thread's instructions.
const MOST_STEPS_TO_USE: usize = 256;

pub enum Source {
    /// The same value, in another holder.
    Copied(Datum),
    Computed(Vec<Datum>),
    /// A constant, or a load of what the block has not written.
    Outside,
}

impl Source {
    pub fn into_list(self) -> Vec<Datum> {
        match self {
            Source::Copied(datum) => vec![datum],
            Source::Computed(operands) => operands,
            Source::Outside => Vec::new(),
        }
    }
}

impl Trace<'_> {
    pub fn source(&self, datum: &Datum) -> Source {
        match datum.holder {
            Holder::Register { step, register } => self.source_of_result(datum, step, register),
            Holder::Predicate { step } => Source::Computed(self.operands(step, datum.lane, 0)),
            Holder::Load { transfer } => self.source_of_load(datum, transfer),
            Holder::Store { transfer } => self.source_of_store(datum, transfer),
            Holder::Constant { .. } | Holder::Unknown => Source::Outside,
        }
    }

    /// A datum, and then each holder that it was copied from.
    pub fn copies_of(&self, datum: Datum) -> impl Iterator<Item = Datum> {
        std::iter::successors(Some(datum), |datum| match self.source(datum) {
            Source::Copied(source) => Some(source),
            _ => None,
        })
    }

    /// The constant that it is, or has been moved from with no choice.
    pub fn as_constant(&self, datum: &Datum) -> Option<Datum> {
        let moved = |datum: &Datum| match datum.holder {
            Holder::Register { step, register } => {
                let site = self.site(step);
                let is_chosen = site.operation.is_some() || site.instruction.guard != Pred::TRUE;
                let value = moved_operand(self.op(step)).filter(|_| !is_chosen)?;
                Some(self.moved_from(step, datum, self.word_of(step, register), value))
            }
            _ => None,
        };
        let mut chain = std::iter::successors(Some(*datum), moved).take(MOST_MOVES);
        chain.find(|datum| matches!(datum.holder, Holder::Constant { .. }))
    }

    /// A word that is loaded or stored, as the float that its first reader or its maker takes it for, if any does.
    pub fn typed_by_use(&self, moved: Datum) -> Datum {
        let (Holder::Load { transfer } | Holder::Store { transfer }) = moved.holder else { return moved };
        let step = self.transfer(transfer).step;
        let format = if self.transfer(transfer).writes {
            self.copies_of(moved).take(MOST_MOVES).find_map(|datum| result_format(self.op(self.step_of(&datum)?)))
        } else {
            let later = self.steps_after(step, self.thread(step, moved.lane)).take(MOST_STEPS_TO_USE);
            let operands = later.flat_map(|reader| self.operands(reader, moved.lane, 0));
            operands.filter(|operand| self.step_of(operand) == Some(step)).find_map(|operand| operand.format)
        };
        let Some(scalar) = format.map(Scalar::Float) else { return moved };
        self.in_transfer(transfer, moved.lane, moved.offset / scalar.bytes() * scalar.bytes(), scalar)
    }

    /// A register's place among those that a step writes.
    fn word_of(&self, step: usize, register: Reg) -> usize {
        self.site(step).instruction.uses.writes.iter().position(|&written| written == register).unwrap_or(0)
    }

    fn source_of_result(&self, datum: &Datum, step: usize, register: Reg) -> Source {
        let (word, lane) = (self.word_of(step, register), datum.lane);
        let takes_first = has(self.step(step).takes_first, lane);
        let op = self.op(step);
        if self.site(step).operation == Some("division")
            && let Some(operands) = self.division_operands(step, lane)
        {
            return Source::Computed(operands);
        }
        if let Some(value) = moved_operand(op) {
            return self.chosen(step, self.moved_from(step, datum, word, value), self.site(step).instruction.guard);
        }
        match *op {
            Op::Integer(IntegerOp::Select { a, b, take_a, .. }) | Op::Float(FloatOp::Select { a, b, take_a, .. }) => {
                let src = if takes_first { a } else { b };
                self.chosen(step, self.moved_from(step, datum, 0, src.value), take_a)
            }
            Op::Integer(IntegerOp::Blackwell(BlackwellOp::SelectLong { a, b, take_a, .. })) => {
                let src = if takes_first { a[word % 2] } else { b[word % 2] };
                self.chosen(step, self.moved_from(step, datum, 0, src.value), take_a)
            }
            Op::Integer(IntegerOp::Permute { low, selector, high, mode: PermuteMode::Index, .. })
                if let Some(source) = self.permuted_from(step, datum, [low, high], selector) =>
            {
                Source::Copied(source)
            }
            Op::Exchange(ExchangeOp::Shuffle { src, .. }) if let Some(lane) = self.shuffled_from(step, lane) => {
                Source::Copied(self.moved_from(step, &Datum { lane, ..*datum }, 0, src.value))
            }
            Op::Matrix(MatrixOp::Transpose { src, .. }) if datum.bytes <= 2 => {
                let (row, column) = Tiles { count: 1, transposed: false }.element(lane, (datum.offset / 2).into());
                let (lane, half) = Tiles { count: 1, transposed: true }.holder(row, column);
                let view = View { offset: 2 * half as u8, ..datum.view() };
                Source::Copied(self.operand(step, lane, Value::Reg(src), view))
            }
            Op::Matrix(MatrixOp::Multiply { .. } | MatrixOp::GroupMultiply(_)) => {
                Source::Computed(self.product_operands(step, datum, word))
            }
            Op::Memory(op) => self.loaded_into(step, datum, word, op.route),
            Op::Texture(_) => Source::Computed(self.all_loaded(step, 1 << lane, datum.format)),
            // A word that is taken whole may be two 16-bit results.
            Op::Half(HalfOp::Arithmetic { .. } | HalfOp::MinMax { .. }) | Op::Convert(ConvertOp::PackHalves { .. })
                if datum.bytes == 4 =>
            {
                Source::Computed([0, 1].into_iter().flat_map(|half| self.operands(step, lane, half)).collect())
            }
            _ => Source::Computed(self.operands(step, lane, datum.offset / 2)),
        }
    }

    /// An immediate says nothing by itself, so the condition that has chosen it counts too.
    fn chosen(&self, step: usize, value: Datum, condition: Pred) -> Source {
        let is_immediate = self.as_constant(&value).is_some_and(|constant| !self.is_named(&constant));
        // In a subroutine for unusual operands, a branch may have chosen it.
        let branch = || self.site(step).operation.and_then(|_| self.last_test_on_line(step, value.lane));
        match is_immediate.then(|| self.condition(step, value.lane, condition).or_else(branch)).flatten() {
            Some(condition) => Source::Computed(vec![value, condition]),
            None => Source::Copied(value),
        }
    }

    /// Whether a constant is a parameter or a `__constant__` variable, and not a literal.
    pub fn is_named(&self, datum: &Datum) -> bool {
        let Holder::Constant { value: Value::Constant { bank, offset }, .. } = datum.holder else { return false };
        self.parameter_offset(datum).is_some() || self.launch.module.constant_at(bank, offset.into()).is_some()
    }

    /// Its place among the bytes of the kernel's parameters.
    pub fn parameter_offset(&self, datum: &Datum) -> Option<u32> {
        let Holder::Constant { value: Value::Constant { bank: 0, offset }, .. } = datum.holder else { return None };
        u32::from(offset).checked_sub(self.launch.program.kernel.parameter_base)
    }

    /// `None` unless the datum's bytes lie side by side in one operand.
    fn permuted_from(&self, step: usize, datum: &Datum, sources: [Src; 2], selector: Src) -> Option<Datum> {
        let selector = self.operand(step, datum.lane, selector.value, View::WORD).bits;
        let source_of = |byte: u8| (selector >> (4 * (datum.offset + byte)) & 0xf) as u8;
        let first = source_of(0);
        let is_in_order = (0..datum.bytes).all(|byte| source_of(byte) == first + byte);
        let src = sources.get(usize::from(first / 4)).filter(|_| is_in_order && first % 4 + datum.bytes <= 4)?;
        Some(self.moved_from(step, &Datum { offset: first % 4, ..*datum }, 0, src.value))
    }

    fn loaded_into(&self, step: usize, datum: &Datum, word: usize, route: Route) -> Source {
        let (lane, offset) = match route {
            Route::Tiles(tiles) => {
                let (row, column) = tiles.element(datum.lane, (datum.offset / 2).into());
                (8 * word + row, 2 * column as u8)
            }
            _ => (datum.lane, 4 * word as u8 + datum.offset),
        };
        let is_its_load = |&index: &usize| {
            let transfer = self.transfer(index);
            !transfer.writes && has(transfer.lanes, lane) && offset < transfer.op.bytes
        };
        match self.transfers_of(step).find(is_its_load) {
            Some(transfer) => Source::Copied(self.within(Holder::Load { transfer }, transfer, lane, offset, datum)),
            None => Source::Computed(Vec::new()),
        }
    }

    /// As much of a datum as a lane's access has from an offset on.
    fn within(&self, holder: Holder, transfer: usize, lane: usize, offset: u8, datum: &Datum) -> Datum {
        let bytes = datum.bytes.min(self.transfer(transfer).op.bytes - offset).min(4 - offset % 4);
        if bytes == datum.bytes {
            return Datum { holder, lane, offset, ..*datum };
        }
        Datum { holder, lane, offset, bytes, format: None, bits: datum.bits & !0 >> (64 - 8 * bytes) }
    }

    /// Every number that these lanes have loaded in a step.
    pub fn all_loaded(&self, step: usize, lanes: u32, format: Option<Format>) -> Vec<Datum> {
        let scalar = format.map_or(Scalar::integer(4, true), Scalar::Float);
        let mut loaded = Vec::new();
        for index in self.transfers_of(step).filter(|&index| !self.transfer(index).writes) {
            let transfer = self.transfer(index);
            for lane in each(transfer.lanes & lanes) {
                let offsets = (0..transfer.op.bytes).step_by(scalar.bytes().into());
                loaded.extend(offsets.map(|offset| self.in_transfer(index, lane, offset, scalar)));
            }
        }
        loaded
    }

    fn source_of_load(&self, datum: &Datum, load: usize) -> Source {
        let start = self.address(load, datum.lane) + u64::from(datum.offset);
        let mut pieces = Vec::new();
        let mut done = 0;
        while done < datum.bytes {
            let address = start + u64::from(done);
            let Some((transfer, lane)) = self.last_store(load, datum.lane, address) else { break };
            let offset = (address - self.address(transfer, lane)) as u8;
            let format = datum.format.filter(|_| done == 0);
            let rest = Datum { bytes: datum.bytes - done, bits: datum.bits >> (8 * done), format, ..*datum };
            let piece = self.within(Holder::Store { transfer }, transfer, lane, offset, &rest);
            done += piece.bytes;
            pieces.push(piece);
        }
        match pieces[..] {
            [] => Source::Outside,
            [whole] if whole.bytes == datum.bytes => Source::Copied(whole),
            _ => Source::Computed(pieces),
        }
    }

    fn source_of_store(&self, datum: &Datum, store: usize) -> Source {
        let transfer = self.transfer(store);
        let step = transfer.step;
        let word = usize::from(datum.offset / 4);
        let from = |lane, src: Reg| match transfer.op.route {
            _ if is_staged(&transfer.op) => self.staged_from(store, &Datum { lane, ..*datum }),
            Route::Tiles(tiles) => {
                let (holder, half) = tiles.holder(lane % 8, (datum.offset / 2).into());
                let bytes = datum.bytes.min(4 - 2 * half as u8);
                let view = View { offset: 2 * half as u8, bytes, format: datum.format };
                Some(self.operand(step, holder, Value::Reg(src.plus(lane / 8)), view))
            }
            _ => Some(self.moved_from(step, &Datum { lane, ..*datum }, word, Value::Reg(src))),
        };
        match transfer.op.action {
            Action::Store { src }
            | Action::Atomic {
                src,
                update: Update::Exchange | Update::CompareAndSwap { .. } | Update::CompareAndStore { .. },
                ..
            } => from(datum.lane, src).map_or(Source::Computed(Vec::new()), Source::Copied),
            Action::Atomic { src, .. } => {
                let address = self.address(store, datum.lane);
                let lanes = each(transfer.lanes).filter(|&lane| self.address(store, lane) == address);
                // An atomic's load comes just before its store.
                let old =
                    store.checked_sub(1).map(|load| self.in_transfer(load, datum.lane, datum.start(), datum.scalar()));
                Source::Computed(lanes.filter_map(|lane| from(lane, src)).chain(old).collect())
            }
            Action::Load { .. } => Source::Outside,
        }
    }

    /// The other side of a copy, or the register that an instruction with no load sends.
    fn staged_from(&self, store: usize, datum: &Datum) -> Option<Datum> {
        let step = self.transfer(store).step;
        let sent = |first: Reg| Some(self.moved_from(step, datum, (datum.offset / 4).into(), Value::Reg(first)));
        match *self.op(step) {
            Op::Copy(CopyOp::Send { src, .. }) => return sent(src),
            Op::Texture(TextureOp { action: TextureAction::Surface { data, .. }, .. }) => return sent(data),
            _ => {}
        }
        let earlier = (self.transfers_of(step).start..store).rev().map(|index| (index, self.transfer(index)));
        let loads = earlier.skip_while(|(_, other)| other.writes).take_while(|(_, other)| !other.writes);
        let mut own = loads.filter(|(_, load)| has(load.lanes, datum.lane) && datum.offset < load.op.bytes);
        let (transfer, _) = own.find(|(_, load)| load.space != self.transfer(store).space)?;
        Some(self.within(Holder::Load { transfer }, transfer, datum.lane, datum.offset, datum))
    }
}
