//! Writes down what one block does: each instruction's results, and each access's addresses and values.

use std::collections::HashMap;
use warpsight_engine::{Access, At, Program, WarpView};
use warpsight_lanes::{LANES, Mask, Row, has, mask_where};
use warpsight_sass::isa::{Action, BlackwellOp, FloatOp, IntegerOp, MemoryOp, Op, Reg, Space, Update, Value};

/// Past this many steps or rows, the older half is dropped. The rows then take 256 MiB.
const MOST_KEPT: usize = 1 << 21;

/// One instruction, run by some lanes of a warp.
#[derive(Clone, Copy)]
pub struct Step {
    pub site: usize,
    pub warp: usize,
    pub lanes: Mask,
    /// The lanes in which a select takes its first operand.
    pub takes_first: Mask,
    /// It has a row for each register that it writes, and a shuffle one more for its source lanes.
    pub first_row: usize,
}

/// A load or a store. An atomic is one of each.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub step: usize,
    pub op: MemoryOp,
    pub space: Space,
    /// The rank of the cluster's other block, if it goes there.
    pub peer: Option<u32>,
    pub writes: bool,
    pub lanes: Mask,
    pub origin: u64,
    /// It has a row of offsets from the origin, and then one for each word that it moves.
    pub first_row: usize,
}

#[derive(Default)]
pub struct Recording {
    pub steps: Vec<Step>,
    pub transfers: Vec<Transfer>,
    pub rows: Vec<Row>,
    pub constants: HashMap<Value, u32>,
    /// The block's first steps have been dropped.
    pub is_cut: bool,
}

pub struct Recorder<'a> {
    program: &'a Program,
    recording: Recording,
    /// Each warp's last step. Its results are read before the warp's next.
    unsettled: [Option<usize>; LANES],
}

impl<'a> Recorder<'a> {
    pub fn new(program: &'a Program) -> Self {
        Recorder { program, recording: Recording::default(), unsettled: [None; LANES] }
    }

    pub fn finish(self) -> Recording {
        self.recording
    }

    pub fn step(&mut self, at: At, lanes: Mask, registers: WarpView) {
        self.settle(at.warp, registers);
        if lanes == 0 {
            return;
        }
        if self.recording.steps.len().max(self.recording.rows.len()) > MOST_KEPT {
            self.drop_older_half();
        }
        let recording = &mut self.recording;
        if recording.steps.is_empty() {
            recording.constants = registers.constants().collect();
        }
        let instruction = &self.program.code.sites[at.site].instruction;
        let takes_first = match instruction.op {
            Op::Integer(IntegerOp::Select { take_a, .. })
            | Op::Integer(IntegerOp::Blackwell(BlackwellOp::SelectLong { take_a, .. }))
            | Op::Float(FloatOp::Select { take_a, .. }) => registers.predicate(take_a),
            _ => 0,
        };
        let first_row = recording.rows.len();
        self.unsettled[at.warp] = Some(recording.steps.len());
        recording.steps.push(Step { site: at.site, warp: at.warp, lanes, takes_first, first_row });
        recording.rows.resize(first_row + instruction.uses.writes.len(), Row::ZERO);
    }

    fn settle(&mut self, warp: usize, registers: WarpView) {
        let Some(step) = self.unsettled[warp].take().map(|step| self.recording.steps[step]) else { return };
        let written = &self.program.code.sites[step.site].instruction.uses.writes;
        for (row, &register) in self.recording.rows[step.first_row..].iter_mut().zip(written) {
            *row = registers.value(Value::Reg(register)).copied().unwrap_or_default();
        }
    }

    pub fn shuffled(&mut self, sources: &Row) {
        self.recording.rows.push(*sources);
    }

    pub fn access(&mut self, access: &Access) {
        let mask = access.pattern.mask;
        let held = |lane, word| access.held(lane, word).unwrap_or(0);
        let stored = |lane, word| access.value(lane, word);
        match access.op.action {
            Action::Load { .. } => self.add_transfer(access, false, mask, held),
            Action::Store { .. } => self.add_transfer(access, true, mask, stored),
            Action::Atomic { .. } => {
                self.add_transfer(access, false, mask, held);
                self.add_transfer(access, true, writing_lanes(access), stored);
            }
        }
    }

    fn add_transfer(&mut self, access: &Access, writes: bool, lanes: Mask, word_of: impl Fn(usize, usize) -> u32) {
        let recording = &mut self.recording;
        let Some(step) = recording.steps.len().checked_sub(1) else { return };
        let Access { space, peer, origin, .. } = *access;
        let first_row = recording.rows.len();
        recording.transfers.push(Transfer { step, op: *access.op, space, peer, writes, lanes, origin, first_row });
        recording.rows.push(access.pattern.offsets);
        for word in 0..access.op.words() {
            recording.rows.push(Row::from_fn(|lane| if has(lanes, lane) { word_of(lane, word) } else { 0 }));
        }
    }

    fn drop_older_half(&mut self) {
        let recording = &mut self.recording;
        let steps = recording.steps.len() / 2;
        let rows = recording.steps[steps].first_row;
        recording.steps.drain(..steps);
        recording.rows.drain(..rows);
        recording.transfers.retain(|transfer| transfer.step >= steps);
        recording.steps.iter_mut().for_each(|step| step.first_row -= rows);
        for transfer in &mut recording.transfers {
            transfer.step -= steps;
            transfer.first_row -= rows;
        }
        self.unsettled = self.unsettled.map(|step| step?.checked_sub(steps));
        recording.is_cut = true;
    }
}

/// Of a store or an atomic, before it is done. A compare-and-swap that fails writes nothing.
pub fn writing_lanes(access: &Access) -> Mask {
    let mask = access.pattern.mask;
    let Action::Atomic { update: Update::CompareAndSwap { .. } | Update::CompareAndStore { .. }, .. } =
        access.op.action
    else {
        return mask;
    };
    let matches =
        |lane| (0..access.op.words()).all(|word| access.held(lane, word) == Some(access.expected(lane, word)));
    access.pattern.offsets.distinct(mask & mask_where(matches))
}

/// Whether a store's data has come from an earlier load of the same instruction.
pub fn is_staged(op: &MemoryOp) -> bool {
    matches!(op.action, Action::Store { src: Reg::Hidden(_) } | Action::Atomic { src: Reg::Hidden(_), .. })
}
