//! The little that advice needs to know of a measured instruction. One that the decoder does not know, as in a newer
//! GPU's code, passes for plain arithmetic.

use warpsight_gpu::Gpu;
use warpsight_report::stalls::Reason;
use warpsight_report::timing::Unit;
use warpsight_report::{AccessKind, Instruction, Metric, Space};
use warpsight_sass::isa::{self, Action, ControlOp, MemoryOp, Op, Reg};

pub struct Opcode(isa::Instruction);

impl Opcode {
    pub fn of(instruction: &Instruction) -> Opcode {
        Opcode(warpsight_sass::decode(&instruction.sass, 0, instruction.offset.unwrap_or(0)))
    }

    pub fn counted_as(&self) -> Option<Metric> {
        warpsight_counters::counted_as(&self.0.op)
    }

    pub fn pipe(&self, gpu: &Gpu) -> Option<Unit> {
        warpsight_timing::unit_of(&self.0, &gpu.timing)
    }

    fn memory_op(&self, space: Space) -> Option<MemoryOp> {
        self.0.op.access(Some(if space == Space::Shared { isa::Space::Shared } else { isa::Space::Global }))
    }

    pub fn access(&self, space: Space) -> AccessKind {
        match self.memory_op(space).map(|op| op.action) {
            Some(Action::Atomic { .. }) => AccessKind::Atomic,
            Some(Action::Store { .. }) => AccessKind::Store,
            Some(Action::Load { .. }) | None => AccessKind::Load,
        }
    }

    /// Per lane.
    pub fn bytes(&self) -> u32 {
        self.0.op.access(None).map_or(4, |op| op.bytes.into())
    }

    /// The stall of a warp that waits for its result, if that takes no fixed time.
    pub fn scoreboard(&self, gpu: &Gpu) -> Option<Reason> {
        let is_far = |op: MemoryOp| matches!(op.space, None | Some(isa::Space::Global | isa::Space::Local));
        if self.0.op.access(None).is_some_and(is_far) {
            return Some(Reason::LongScoreboard);
        }
        matches!(self.pipe(gpu), Some(Unit::Xu | Unit::Adu | Unit::Lsu)).then_some(Reason::ShortScoreboard)
    }

    pub fn registers(&self) -> impl Iterator<Item = Reg> {
        self.0.uses.reads.iter().chain(&self.0.uses.writes).copied()
    }

    pub fn results(&self) -> impl Iterator<Item = Reg> {
        self.0.uses.writes.iter().copied()
    }

    /// The offset to which a branch or a call goes.
    pub fn target(&self) -> Option<u64> {
        use ControlOp::*;
        match self.0.op {
            Op::Control(
                Branch { target, .. }
                | BranchTogether { target }
                | BranchOnConvergence { target, .. }
                | Call { target },
            ) => Some(target),
            _ => None,
        }
    }

    pub fn is_barrier(&self) -> bool {
        matches!(self.0.op, Op::Control(ControlOp::Barrier { .. }))
    }

    pub fn is_call(&self) -> bool {
        matches!(self.0.op, Op::Control(ControlOp::Call { .. }))
    }
}
