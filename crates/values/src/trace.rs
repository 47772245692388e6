//! A block's recording, indexed to say which step last wrote a register or a byte.

use crate::probe::Write;
use crate::recorder::{Recording, Step, Transfer};
use std::collections::HashMap;
use std::ops::Range;
use warpsight_engine::Launch;
use warpsight_lanes::{LANES, Row, each, has};
use warpsight_sass::Site;
use warpsight_sass::isa::{Op, Pred, Reg, Space, Value};

/// Stores are indexed by pieces of memory of this size.
const LINE_BYTES: u64 = 128;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Written {
    Register(Reg),
    Predicate(u8),
}

/// A space, the warp if it is private to one, the cluster's other block if it is that one's, and a line's number.
type Line = (Space, Option<usize>, Option<u32>, u64);

pub struct Trace<'a> {
    pub launch: &'a Launch<'a>,
    pub block: u64,
    recording: Recording,
    /// By warp, in order.
    definitions: HashMap<(usize, Written), Vec<usize>>,
    stores: HashMap<Line, Vec<usize>>,
}

impl<'a> Trace<'a> {
    pub fn new(launch: &'a Launch<'a>, block: u64, recording: Recording) -> Self {
        let mut trace = Trace { launch, block, recording, definitions: HashMap::new(), stores: HashMap::new() };
        for (index, step) in trace.recording.steps.iter().enumerate() {
            let uses = &launch.program.code.sites[step.site].instruction.uses;
            let registers = uses.writes.iter().map(|&register| Written::Register(register));
            let predicates = uses.predicate_writes.iter().map(|predicate| Written::Predicate(predicate.index));
            for written in registers.chain(predicates) {
                trace.definitions.entry((step.warp, written)).or_default().push(index);
            }
        }
        for index in 0..trace.recording.transfers.len() {
            let transfer = *trace.transfer(index);
            for lane in each(if transfer.writes { transfer.lanes } else { 0 }) {
                let line = trace.line_of(&transfer, trace.address(index, lane));
                let stores = trace.stores.entry(line).or_default();
                if stores.last() != Some(&index) {
                    stores.push(index);
                }
            }
        }
        trace
    }

    fn line_of(&self, transfer: &Transfer, address: u64) -> Line {
        let warp = (transfer.space == Space::Local).then(|| self.step(transfer.step).warp);
        (transfer.space, warp, transfer.peer, address / LINE_BYTES)
    }

    pub fn is_cut(&self) -> bool {
        self.recording.is_cut
    }

    pub fn step(&self, step: usize) -> &Step {
        &self.recording.steps[step]
    }

    pub fn site(&self, step: usize) -> &'a Site {
        &self.launch.program.code.sites[self.step(step).site]
    }

    pub fn op(&self, step: usize) -> &'a Op {
        &self.site(step).instruction.op
    }

    pub fn thread(&self, step: usize, lane: usize) -> u32 {
        (self.step(step).warp * LANES + lane) as u32
    }

    /// The steps that a thread took, in order.
    pub fn steps_of(&self, thread: u32) -> impl DoubleEndedIterator<Item = usize> {
        self.steps_before(self.recording.steps.len(), thread)
    }

    pub fn steps_before(&self, end: usize, thread: u32) -> impl DoubleEndedIterator<Item = usize> {
        (0..end).filter(move |&step| self.is_taken_by(step, thread))
    }

    pub fn steps_after(&self, step: usize, thread: u32) -> impl Iterator<Item = usize> {
        (step + 1..self.recording.steps.len()).filter(move |&step| self.is_taken_by(step, thread))
    }

    fn is_taken_by(&self, step: usize, thread: u32) -> bool {
        self.step(step).warp == thread as usize / LANES && has(self.step(step).lanes, thread as usize % LANES)
    }

    pub fn transfer(&self, transfer: usize) -> &Transfer {
        &self.recording.transfers[transfer]
    }

    pub fn transfers_of(&self, step: usize) -> Range<usize> {
        let first_from = |step| self.recording.transfers.partition_point(|transfer| transfer.step < step);
        first_from(step)..first_from(step + 1)
    }

    pub fn address(&self, transfer: usize, lane: usize) -> u64 {
        let transfer = self.transfer(transfer);
        transfer.origin + u64::from(self.recording.rows[transfer.first_row][lane])
    }

    /// Up to eight of the bytes that a lane has moved, from an offset on. Loads of local and constant memory give 0.
    pub fn moved(&self, transfer: usize, lane: usize, offset: u8) -> u64 {
        let transfer = self.transfer(transfer);
        let rows = &self.recording.rows[transfer.first_row + 1..][..transfer.op.words()];
        let all = rows.iter().rev().fold(0, |all: u128, row| all << 32 | u128::from(row[lane]));
        all.unbounded_shr(8 * u32::from(offset)) as u64
    }

    pub fn constant(&self, value: Value) -> Option<u32> {
        match value {
            Value::Immediate(bits) => Some(bits),
            Value::Reg(Reg::Zero) => Some(0),
            _ => self.recording.constants.get(&value).copied(),
        }
    }

    pub fn result(&self, step: usize, register: Reg) -> Option<&Row> {
        let index = self.site(step).instruction.uses.writes.iter().position(|&written| written == register)?;
        Some(&self.recording.rows[self.step(step).first_row + index])
    }

    /// `None` if the shuffle had to wait, and ran again.
    pub fn shuffled_from(&self, step: usize, lane: usize) -> Option<usize> {
        let row = self.step(step).first_row + self.site(step).instruction.uses.writes.len();
        let end = self.recording.steps.get(step + 1).map_or(self.recording.rows.len(), |next| next.first_row);
        (row < end).then(|| self.recording.rows[row][lane] as usize % LANES)
    }

    /// The step that gave a lane's register the value that `reader` sees.
    pub fn definition(&self, reader: usize, register: Reg, lane: usize) -> Option<usize> {
        let is_uniform = matches!(register, Reg::Uniform(_));
        self.last_writer(reader, Written::Register(register), (!is_uniform).then_some(lane))
    }

    pub fn predicate_definition(&self, reader: usize, predicate: Pred, lane: usize) -> Option<usize> {
        let is_uniform = predicate.index >= Pred::FIRST_UNIFORM;
        self.last_writer(reader, Written::Predicate(predicate.index), (!is_uniform).then_some(lane))
    }

    fn last_writer(&self, reader: usize, written: Written, lane: Option<usize>) -> Option<usize> {
        let steps = self.definitions.get(&(self.step(reader).warp, written))?;
        let earlier = &steps[..steps.partition_point(|&step| step < reader)];
        earlier.iter().rev().copied().find(|&step| lane.is_none_or(|lane| has(self.step(step).lanes, lane)))
    }

    /// The block's own last store, and its lane, to an address that a lane loads.
    pub fn last_store(&self, load: usize, lane: usize, address: u64) -> Option<(usize, usize)> {
        let transfer = self.transfer(load);
        let stores = self.stores.get(&self.line_of(transfer, address))?;
        let own_lanes = if transfer.space == Space::Local { 1 << lane } else { !0 };
        stores[..stores.partition_point(|&store| store < load)].iter().rev().find_map(|&store| {
            let lanes = each(self.transfer(store).lanes & own_lanes);
            Some((store, lanes.filter(|&lane| self.covers(store, lane, address)).last()?))
        })
    }

    pub fn covers(&self, transfer: usize, lane: usize, address: u64) -> bool {
        address.wrapping_sub(self.address(transfer, lane)) < self.transfer(transfer).op.bytes.into()
    }

    /// The stores that are like one which an earlier run of the block made.
    pub fn stores_like(&self, write: &Write) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.recording.transfers.len()).filter(|&index| {
            let transfer = self.transfer(index);
            let step = self.step(transfer.step);
            transfer.writes
                && transfer.space == Space::Global
                && (step.site, step.warp) == (write.at.site, write.at.warp)
                && has(transfer.lanes, write.lane)
                && self.covers(index, write.lane, write.address)
        })
    }
}
