//! Which values can reach which instructions: a forward data-flow analysis of a kernel's code.
//!
//! Each register holds a set of up to 64 marks. All of shared memory is one more such register, and so is all of
//! local memory. A call keeps the registers that no subroutine writes.

use std::collections::{BTreeSet, HashMap};
use warpsight_sass::Code;
use warpsight_sass::isa::{Action, ControlOp, Instruction, JumpKind, Op, Pred, Reg, Space};

pub type Marks = u64;

/// Larger code is not analysed.
const MOST_BLOCKS: usize = 1 << 13;

/// What reaches one instruction.
#[derive(Clone, Copy, Default)]
pub struct Reaching {
    pub guard: Marks,
    /// In the registers and predicates that it reads.
    pub operands: Marks,
    pub address: Marks,
}

pub trait Rules {
    /// The marks that a site's results start with.
    fn source(&self, site: usize) -> Marks;
    /// Whether its results take the marks of its operands.
    fn passes_on(&self, instruction: &Instruction) -> bool;
    /// Whether predicates carry marks.
    fn follows_predicates(&self) -> bool;
}

struct Analysis<'a, R> {
    code: &'a Code,
    rules: &'a R,
    /// Each register's place in a state, after the predicates.
    places: HashMap<Reg, usize>,
    /// By the first site of each basic block, what may be there when it starts. Empty until it is reached.
    entries: HashMap<usize, Vec<Marks>>,
    pending: BTreeSet<usize>,
    /// Shared, then local.
    memory: [Marks; 2],
    reaching: Vec<Reaching>,
}

/// By site, or `None` if the code is too large.
pub fn analyse(code: &Code, rules: &impl Rules) -> Option<Vec<Reaching>> {
    let mut places = HashMap::new();
    for uses in code.sites.iter().map(|site| &site.instruction.uses) {
        for &register in uses.reads.iter().chain(&uses.writes) {
            let next = Pred::COUNT + places.len();
            places.entry(register).or_insert(next);
        }
    }
    let mut entries = HashMap::from([(0, vec![0; Pred::COUNT + places.len()])]);
    for site in (0..code.sites.len()).filter(|&site| ends_block(&code.sites[site].instruction)) {
        for start in direct_target(code, site).into_iter().chain([site + 1]).filter(|&start| start < code.sites.len()) {
            entries.entry(start).or_default();
        }
    }
    if entries.len() > MOST_BLOCKS {
        return None;
    }
    let reaching = vec![Reaching::default(); code.sites.len()];
    let mut analysis = Analysis { code, rules, places, entries, pending: [0].into(), memory: [0; 2], reaching };
    analysis.run();
    Some(analysis.reaching)
}

fn ends_block(instruction: &Instruction) -> bool {
    use ControlOp::*;
    matches!(
        instruction.op,
        Op::Control(
            Branch { .. }
                | BranchTogether { .. }
                | BranchOnConvergence { .. }
                | Call { .. }
                | Jump { .. }
                | Exit { .. }
        )
    )
}

fn direct_target(code: &Code, site: usize) -> Option<usize> {
    use ControlOp::*;
    match code.sites[site].instruction.op {
        Op::Control(
            Branch { target, .. } | BranchTogether { target } | BranchOnConvergence { target, .. } | Call { target },
        ) => code.target(site, target),
        _ => None,
    }
}

fn can_fall_through(instruction: &Instruction) -> bool {
    use ControlOp::*;
    let always_leaves = matches!(
        instruction.op,
        Op::Control(
            Branch { when: Pred::TRUE, .. }
                | Exit { when: Pred::TRUE }
                | Jump { kind: JumpKind::Table | JumpKind::Return, .. }
        )
    );
    !always_leaves || instruction.guard != Pred::TRUE
}

impl<R: Rules> Analysis<'_, R> {
    fn run(&mut self) {
        let sites = &self.code.sites;
        let is_call = |site: &usize| {
            use ControlOp::{Call, Jump};
            matches!(sites[*site].instruction.op, Op::Control(Call { .. } | Jump { kind: JumpKind::Call, .. }))
        };
        let after_calls: Vec<_> = (0..sites.len() - 1).filter(is_call).map(|site| site + 1).collect();
        let all_starts: Vec<_> = self.entries.keys().copied().collect();
        let returned = self.written_by_subroutines();
        while let Some(start) = self.pending.pop_first() {
            let mut state = self.entries[&start].clone();
            let mut site = start;
            self.step(site, &mut state);
            while site + 1 < sites.len() && !self.entries.contains_key(&(site + 1)) {
                site += 1;
                self.step(site, &mut state);
            }
            let last = &sites[site].instruction;
            if can_fall_through(last) && site + 1 < sites.len() {
                self.reach(site + 1, &state);
            }
            direct_target(self.code, site).into_iter().for_each(|target| self.reach(target, &state));
            match last.op {
                Op::Control(ControlOp::Jump { kind: JumpKind::Return, .. }) => {
                    state.iter_mut().zip(&returned).for_each(|(marks, kept)| *marks &= kept);
                    after_calls.iter().for_each(|&target| self.reach(target, &state));
                }
                Op::Control(ControlOp::Jump { .. }) => all_starts.iter().for_each(|&target| self.reach(target, &state)),
                _ => {}
            }
        }
    }

    /// All marks at the places that they write, and none at the others.
    fn written_by_subroutines(&self) -> Vec<Marks> {
        let mut written = vec![0; Pred::COUNT + self.places.len()];
        for site in &self.code.sites[self.code.body_length()..] {
            self.results(&site.instruction).for_each(|place| written[place] = !0);
        }
        written
    }

    fn results(&self, instruction: &Instruction) -> impl Iterator<Item = usize> {
        let registers = instruction.uses.writes.iter().map(|register| self.places[register]);
        registers.chain(instruction.uses.predicate_writes.iter().map(|predicate| predicate.index.into()))
    }

    fn reach(&mut self, start: usize, state: &[Marks]) {
        let entry = self.entries.get_mut(&start).expect("every target starts a block");
        if entry.is_empty() || entry.iter().zip(state).any(|(known, new)| new & !known != 0) {
            entry.resize(state.len(), 0);
            entry.iter_mut().zip(state).for_each(|(known, new)| *known |= new);
            self.pending.insert(start);
        }
    }

    fn step(&mut self, site: usize, state: &mut [Marks]) {
        let instruction = &*self.code.sites[site].instruction;
        let of_register = |register: &Reg| self.places.get(register).map_or(0, |&place| state[place]);
        let of_predicate =
            |predicate: &Pred| if self.rules.follows_predicates() { state[usize::from(predicate.index)] } else { 0 };
        let union = |all: Marks, more: Marks| all | more;
        let predicates = instruction.uses.predicate_reads.iter().map(of_predicate).fold(0, union);
        let operands = instruction.uses.reads.iter().map(of_register).fold(predicates, union);
        let guard = of_predicate(&instruction.guard);
        let address = match instruction.op {
            Op::Memory(op) => {
                let (base, uniform) = (op.address.base, op.address.uniform);
                let high = if op.address.wide { base.plus(1) } else { Reg::Zero };
                let uniform_high =
                    if matches!(op.space, None | Some(Space::Global)) { uniform.plus(1) } else { Reg::Zero };
                [base, high, uniform, uniform_high].iter().map(of_register).fold(0, union)
            }
            Op::Copy(_) | Op::Texture(_) => operands,
            _ => 0,
        };
        let stored = match instruction.op {
            Op::Memory(op) if let Action::Store { src } | Action::Atomic { src, .. } = op.action => {
                (0..op.words()).map(|word| of_register(&src.plus(word))).fold(0, union)
            }
            _ => 0,
        };
        self.reaching[site] = Reaching { guard, operands, address };

        let mut result = self.rules.source(site) | guard;
        match instruction.op.access(None) {
            Some(_) => result |= self.pass_through_memory(site, stored),
            None if self.rules.passes_on(instruction) => result |= operands,
            None => {}
        }
        if matches!(instruction.op, Op::Matrix(_)) && self.rules.passes_on(instruction) {
            result |= operands;
        }
        let is_guarded = instruction.guard != Pred::TRUE;
        for place in self.results(instruction) {
            state[place] = if is_guarded { state[place] | result } else { result };
        }
    }

    /// Returns what the access may load from shared and local memory.
    fn pass_through_memory(&mut self, site: usize, stored: Marks) -> Marks {
        let op = &self.code.sites[site].instruction.op;
        let mut loaded = 0;
        for (index, space) in [Space::Shared, Space::Local].into_iter().enumerate() {
            let (reaches, written) = match op {
                Op::Memory(op) => (op.space.is_none_or(|own| own == space), stored),
                Op::Copy(_) => (space == Space::Shared, self.rules.source(site)),
                _ => (space == Space::Shared, 0),
            };
            if reaches && written & !self.memory[index] != 0 {
                self.memory[index] |= written;
                let reached = self.entries.iter().filter(|(_, entry)| !entry.is_empty());
                self.pending.extend(reached.map(|(&start, _)| start));
            }
            loaded |= if reaches { self.memory[index] } else { 0 };
        }
        loaded
    }
}
