//! What a kernel's machine code shows of its accesses. It reads the instructions that ran in the order of their
//! addresses and follows no jump, so it says nothing where code is not straight or a plain loop.

use std::collections::HashMap;
use std::ops::Range;
use warpsight_report::{Access, Instruction, Metric};
use warpsight_sass::isa::{self, Action, ControlOp, MemoryOp, Op, Reg, SystemOp};

const STACK_POINTER: Reg = Reg::Lane(1);
/// How many instructions away a repeat of an access is looked for.
const FARTHEST_REPEAT: usize = 256;

pub struct Executed<'a> {
    pub listed: &'a Instruction,
    pub decoded: isa::Instruction,
    offset: u64,
    /// It reads a register that holds loaded data, or what was computed from it.
    address_is_loaded: bool,
}

#[derive(Default)]
pub struct MachineCode<'a> {
    instructions: Vec<Executed<'a>>,
    /// The shortest first.
    loops: Vec<Range<usize>>,
    by_line: HashMap<(&'a str, u32), Vec<usize>>,
}

impl Executed<'_> {
    pub fn count(&self) -> f64 {
        self.listed.metrics.get(Metric::Instructions)
    }

    /// An ordinary load or store that may be global.
    fn plain_access(&self) -> Option<MemoryOp> {
        let Op::Memory(op) = self.decoded.op else { return None };
        let may_be_global = matches!(op.space, None | Some(isa::Space::Global));
        (may_be_global && op.scope.is_none() && !op.is_atomic()).then_some(op)
    }

    /// Memory may change here, or be seen by others.
    fn orders_memory(&self) -> bool {
        match self.decoded.op {
            Op::Control(op) => matches!(
                op,
                ControlOp::Barrier { .. }
                    | ControlOp::WarpSync { .. }
                    | ControlOp::Call { .. }
                    | ControlOp::Jump { .. }
            ),
            Op::System(op) => matches!(op, SystemOp::Fence { .. } | SystemOp::ClusterBarrier { .. }),
            Op::Memory(op) => op.is_atomic() || op.scope.is_some(),
            Op::Unsupported(_) => true,
            _ => false,
        }
    }

    fn changes_address_of(&self, access: &MemoryOp) -> bool {
        address_registers(access).any(|register| self.decoded.uses.writes.contains(&register))
    }
}

fn address_registers(access: &MemoryOp) -> impl Iterator<Item = Reg> {
    let address = access.address;
    let high_word = if address.wide { address.base.plus(1) } else { Reg::Zero };
    [address.base, high_word, address.uniform].into_iter().filter(|&register| register != Reg::Zero)
}

impl<'a> MachineCode<'a> {
    pub fn of(listed: &'a [Instruction]) -> Self {
        let executed = |listed: &'a Instruction| {
            let offset = listed.offset?;
            let decoded = warpsight_sass::decode(&listed.sass, 0, offset);
            Some(Executed { listed, decoded, offset, address_is_loaded: false })
        };
        let mut code =
            MachineCode { instructions: listed.iter().filter_map(executed).collect(), ..MachineCode::default() };
        code.instructions.sort_by_key(|instruction| instruction.offset);
        for (index, instruction) in code.instructions.iter().enumerate() {
            if let Some(line) = instruction.listed.file.as_deref().zip(instruction.listed.line) {
                code.by_line.entry(line).or_default().push(index);
            }
        }
        code.find_loops();
        code.follow_loaded_values();
        code
    }

    fn find_loops(&mut self) {
        for (end, instruction) in self.instructions.iter().enumerate() {
            if let Op::Control(ControlOp::Branch { target, .. }) = instruction.decoded.op
                && target <= instruction.offset
            {
                self.loops.push(self.instructions.partition_point(|earlier| earlier.offset < target)..end + 1);
            }
        }
        self.loops.sort_by_key(Range::len);
    }

    fn follow_loaded_values(&mut self) {
        let mut loaded: Vec<Reg> = Vec::new();
        let mut is_innermost = vec![false; self.instructions.len()];
        let mut order = Vec::new();
        for index in 0..self.instructions.len() {
            order.push(index);
            // A second round shows what one round hands to the next.
            if let Some(body) = self.loops.iter().find(|body| body.end == index + 1)
                && !is_innermost[body.clone()].contains(&true)
            {
                is_innermost[body.clone()].fill(true);
                order.extend(body.clone());
            }
        }
        for index in order {
            let instruction = &mut self.instructions[index];
            let uses = &instruction.decoded.uses;
            let access = instruction.decoded.op.access(None);
            if let Some(access) = &access {
                instruction.address_is_loaded |= address_registers(access).any(|register| loaded.contains(&register));
            }
            let loads = access.is_some_and(|access| !matches!(access.space, Some(isa::Space::Constant(_))));
            let is_loaded = loads || uses.reads.iter().any(|register| loaded.contains(register));
            loaded.retain(|register| !uses.writes.contains(register));
            loaded.extend(uses.writes.iter().filter(|_| is_loaded));
        }
    }

    pub fn on_line<'b>(&'b self, file: &'b str, line: u32) -> impl Iterator<Item = &'b Executed<'a>> {
        let by_line: &HashMap<(&str, u32), Vec<usize>> = &self.by_line;
        by_line.get(&(file, line)).into_iter().flatten().map(|&index| &self.instructions[index])
    }

    fn index_of(&self, access: &Access) -> Option<usize> {
        self.instructions.binary_search_by_key(&access.offset?, |instruction| instruction.offset).ok()
    }

    fn loop_around(&self, index: usize) -> Option<Range<usize>> {
        self.loops.iter().find(|body| body.contains(&index)).cloned()
    }

    pub fn has_loops(&self) -> bool {
        !self.loops.is_empty()
    }

    pub fn is_in_loop(&self, access: &Access) -> bool {
        self.index_of(access).and_then(|index| self.loop_around(index)).is_some()
    }

    /// Whether its address comes from data, as in a gather or a linked list. True if we can't tell.
    pub fn address_is_loaded(&self, access: &Access) -> bool {
        self.index_of(access).is_none_or(|index| self.instructions[index].address_is_loaded)
    }

    /// For a local access, whether it goes to one fixed place on the stack. Spills do; arrays with run-time subscripts don't.
    pub fn stack_slot(&self, access: &Access) -> Option<i32> {
        let Op::Memory(op) = self.instructions[self.index_of(access)?].decoded.op else { return None };
        (op.address.base == STACK_POINTER && op.address.uniform == Reg::Zero).then_some(op.address.offset)
    }

    pub fn knows(&self, access: &Access) -> bool {
        self.index_of(access).is_some_and(|index| matches!(self.instructions[index].decoded.op, Op::Memory(_)))
    }

    pub fn is_plain(&self, access: &Access) -> bool {
        self.index_of(access).is_some_and(|index| self.instructions[index].plain_access().is_some())
    }

    /// The share of a load's requests that fetch what the thread has just read or written, or of a store's that the
    /// thread soon overwrites.
    pub fn repeated_share(&self, access: &Access) -> f64 {
        let Some(index) = self.index_of(access) else { return 0.0 };
        let Some(op) = self.instructions[index].plain_access() else { return 0.0 };
        if self.has_twin(index, &op) {
            return 1.0;
        }
        let Some(body) = self.loop_around(index) else { return 0.0 };
        let is_invariant = |other: &Executed| !other.orders_memory() && !other.changes_address_of(&op);
        if !self.instructions[body.clone()].iter().all(is_invariant) {
            return 0.0;
        }
        let entries = body.start.checked_sub(1).map_or(f64::INFINITY, |before| self.instructions[before].count());
        (1.0 - entries / access.requests.max(1) as f64).max(0.0)
    }

    /// The same access in the same straight code: before a load, or after a store.
    fn has_twin(&self, index: usize, op: &MemoryOp) -> bool {
        let others = if op.writes() { self.straight_after(index) } else { self.straight_before(index) };
        let mut reachable = others.into_iter().take_while(|other| !other.changes_address_of(op));
        reachable.any(|other| {
            let is_same = |twin: MemoryOp| {
                twin.address == op.address && twin.bytes == op.bytes && (twin.writes() || !op.writes())
            };
            other.decoded.guard == isa::Pred::TRUE && other.plain_access().is_some_and(is_same)
        })
    }

    /// The nearest first.
    fn straight_before(&self, index: usize) -> Vec<&Executed<'a>> {
        self.straight(index, self.instructions[..index].iter().rev())
    }

    fn straight_after(&self, index: usize) -> Vec<&Executed<'a>> {
        self.straight(index, self.instructions[index + 1..].iter())
    }

    fn straight<'b>(&self, index: usize, others: impl Iterator<Item = &'b Executed<'a>>) -> Vec<&'b Executed<'a>> {
        let count = self.instructions[index].count();
        let is_straight = |other: &&Executed| {
            other.count() == count && !other.orders_memory() && !matches!(other.decoded.op, Op::Control(_))
        };
        others.take(FARTHEST_REPEAT).take_while(is_straight).collect()
    }

    /// The store behind which a load waits, though it could have started along with an earlier load.
    pub fn store_before(&self, access: &Access) -> Option<&'a Instruction> {
        let index = self.index_of(access)?;
        let own = &self.instructions[index];
        own.plain_access().filter(|op| !op.writes() && !op.read_only && !own.address_is_loaded)?;
        let mut earlier =
            self.straight_before(index).into_iter().filter_map(|other| Some((other, other.plain_access()?)));
        let (store, _) = earlier.find(|(_, op)| op.writes())?;
        earlier.any(|(_, op)| matches!(op.action, Action::Load { .. })).then_some(store.listed)
    }
}
