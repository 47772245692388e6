//! The observer that notices a NaN or an infinity on its way to global memory.
//!
//! It looks only at stores that can hold a computed float. So that the block can run again, it keeps what that
//! overwrites in the buffers that it has read.

use crate::number::{NonFinite, bytes_of, to_double};
use crate::operands::{moved_operand, result_format};
use crate::probe::Write;
use crate::undo::UndoLog;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use warpsight_engine::flow::{self, Marks, Rules};
use warpsight_engine::{Access, Launch, Observer, Program};
use warpsight_lanes::{Mask, each, mask_where, vectorized_apart};
use warpsight_sass::isa::{Action, FloatOp, Format, HalfOp, Instruction, IntegerOp, MatrixOp, Op, Reg, Space, Value};

const FORMATS: [Format; 4] = [Format::F32, Format::F64, Format::F16, Format::BF16];
/// A block that overwrites more of its input than this can't run again.
const MOST_UNDONE_BYTES: usize = 1 << 25;

/// By site, a bit for each of the [`FORMATS`] that it may store to global memory.
pub struct FloatStores(Vec<u8>);

struct Formats<'a>(&'a Program);

impl Rules for Formats<'_> {
    fn source(&self, site: usize) -> Marks {
        let format = result_format(&self.0.code.sites[site].instruction.op);
        FORMATS.iter().position(|&known| Some(known) == format).map_or(0, |index| 1 << index)
    }

    fn passes_on(&self, instruction: &Instruction) -> bool {
        use IntegerOp::{Blackwell, Logic3, Permute, Select};
        let only_chooses = matches!(
            instruction.op,
            Op::Integer(Select { .. } | Permute { .. } | Logic3 { .. } | Blackwell(_))
                | Op::Float(FloatOp::Select { .. } | FloatOp::MinMax { .. } | FloatOp::MinMax3 { .. })
                | Op::Half(HalfOp::MinMax { .. })
                | Op::Matrix(MatrixOp::Transpose { .. })
                | Op::Exchange(_)
        );
        // A shift widens a bfloat16.
        let widens = match instruction.op {
            Op::Integer(IntegerOp::MultiplyAdd { b, .. }) => b.value == Value::Immediate(1 << 16),
            Op::Integer(IntegerOp::FunnelShift { shift, .. }) => shift.value == Value::Immediate(16),
            _ => false,
        };
        only_chooses || widens || moved_operand(&instruction.op).is_some()
    }

    fn follows_predicates(&self) -> bool {
        false
    }
}

impl FloatStores {
    /// `None` if it has none.
    pub fn of(program: &Program) -> Option<FloatStores> {
        let sites = &program.code.sites;
        let computed = (0..sites.len()).fold(0, |all, site| all | Formats(program).source(site));
        let reaching = (computed != 0).then(|| flow::analyse(&program.code, &Formats(program)))?;
        let formats = |site: usize| match (&sites[site].instruction.op, &reaching) {
            (op, _) if !op.access(Some(Space::Global)).is_some_and(|access| access.writes()) => 0,
            (Op::Memory(op), _) if !matches!(op.space, None | Some(Space::Global)) => 0,
            (Op::Memory(_) | Op::Texture(_), Some(reaching)) => reaching[site].operands as u8,
            _ => computed as u8,
        };
        let by_site: Vec<_> = (0..sites.len()).map(formats).collect();
        by_site.iter().any(|&formats| formats != 0).then_some(FloatStores(by_site))
    }
}

/// A site, the offset within what a lane stores, the format's place in [`FORMATS`], and what is there.
pub type Sighting = (usize, u8, usize, NonFinite);

/// The first store of its kind.
#[derive(Clone)]
pub struct Suspect {
    pub write: Write,
    pub format: Format,
    /// It has the bits that arithmetic gives a NaN, unlike the `NAN` of C or an integer that is -1.
    pub is_computed_nan: bool,
    /// What its block overwrote, unless that was too much.
    pub undo: Option<Arc<UndoLog>>,
}

pub struct Watcher<'a> {
    launch: &'a Launch<'a>,
    stores: &'a FloatStores,
    block: u64,
    writes: u64,
    /// The buffer that each site has read last, and all that any block has read.
    last_read: Vec<Range<u64>>,
    read: Vec<Range<u64>>,
    undo: UndoLog,
    suspects: BTreeMap<Sighting, Suspect>,
    has_new_suspects: bool,
}

impl<'a> Watcher<'a> {
    pub fn new(launch: &'a Launch<'a>, stores: &'a FloatStores) -> Self {
        Watcher {
            launch,
            stores,
            block: 0,
            writes: 0,
            last_read: vec![0..0; stores.0.len()],
            read: Vec::new(),
            undo: UndoLog::default(),
            suspects: BTreeMap::new(),
            has_new_suspects: false,
        }
    }

    pub(super) fn into_suspects(mut self) -> BTreeMap<Sighting, Suspect> {
        self.block_ended();
        self.suspects
    }

    #[cold]
    fn reads_another_buffer(&mut self, access: &Access) {
        let Some(buffer) = self.launch.memory.holding(access.origin, 1).map(|buffer| buffer.range()) else { return };
        if let Err(place) = self.read.binary_search_by_key(&buffer.start, |known| known.start) {
            self.read.insert(place, buffer.clone());
        }
        self.last_read[access.at.site] = buffer;
    }

    #[inline(always)]
    fn writing(&mut self, access: &Access) {
        self.writes += 1;
        let read_below = &self.read[..self.read.partition_point(|buffer| buffer.start <= access.origin)];
        if read_below.last().is_some_and(|buffer| access.origin < buffer.end) && self.undo.size() < MOST_UNDONE_BYTES {
            self.undo.note(access);
        }
        for index in each(self.stores.0[access.at.site].into()) {
            let width = bytes_of(FORMATS[index]);
            for offset in (0..access.op.bytes / width).map(|number| number * width) {
                let lanes = non_finite_lanes(access, offset, FORMATS[index]);
                if lanes != 0 {
                    self.suspect(access, offset, index, lanes);
                }
            }
        }
    }

    #[cold]
    fn suspect(&mut self, access: &Access, offset: u8, index: usize, lanes: Mask) {
        let format = FORMATS[index];
        let word = usize::from(offset / 4);
        let mut last_kind = None;
        for lane in each(lanes) {
            let high = if format == Format::F64 { access.value(lane, word + 1) } else { 0 };
            let bits = u64::from(high) << 32 | u64::from(access.value(lane, word) >> (8 * (offset % 4)));
            let Some(kind) = NonFinite::of(to_double(bits, format)).filter(|&kind| Some(kind) != last_kind) else {
                continue;
            };
            last_kind = Some(kind);
            let sighting = (access.at.site, offset, index, kind);
            if self.suspects.get(&sighting).is_none_or(|known| self.block < known.write.block) {
                let is_computed_nan = match format {
                    Format::F16 | Format::BF16 => bits as u16 == 0x7fff,
                    Format::F32 => bits == 0x7fff_ffff,
                    Format::F64 => bits == 0xfff8 << 48,
                };
                let address = access.address(lane) + u64::from(offset);
                let write = Write { block: self.block, at: access.at, lane, address, ordinal: self.writes };
                self.suspects.insert(sighting, Suspect { write, format, is_computed_nan, undo: None });
                self.has_new_suspects = true;
            }
        }
    }
}

#[inline(always)]
fn non_finite_lanes(access: &Access, offset: u8, format: Format) -> Mask {
    let (word, exponent) = match format {
        Format::F64 => (offset / 4 + 1, 0x7ff0_0000),
        Format::F32 => (offset / 4, 0x7f80_0000),
        Format::F16 => (offset / 4, 0x7c00 << (8 * (offset % 4))),
        Format::BF16 => (offset / 4, 0x7f80 << (8 * (offset % 4))),
    };
    let values = access.values(word.into());
    mask_where(|lane| values[lane] & exponent == exponent) & access.pattern.mask
}

impl Observer for Watcher<'_> {
    fn block_started(&mut self, block: u64) {
        self.block = block;
        self.writes = 0;
        self.undo.clear();
    }

    fn block_ended(&mut self) {
        if std::mem::take(&mut self.has_new_suspects) && self.undo.size() < MOST_UNDONE_BYTES {
            let undo = Arc::new(std::mem::take(&mut self.undo));
            let own = self.suspects.values_mut().filter(|suspect| suspect.write.block == self.block);
            own.for_each(|suspect| suspect.undo = Some(undo.clone()));
        }
    }

    #[inline(always)]
    fn accessing(&mut self, access: &Access) {
        if access.space != Space::Global {
            return;
        }
        let reads = !matches!(access.op.action, Action::Store { .. } | Action::Atomic { dst: Reg::Zero, .. });
        if reads && !self.last_read[access.at.site].contains(&access.origin) {
            self.reads_another_buffer(access);
        }
        if access.op.writes() {
            vectorized_apart(
                #[inline(always)]
                || self.writing(access),
            );
        }
    }
}
