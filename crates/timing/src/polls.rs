//! Loops that wait for another block. How often one goes round here depends on the host's threads and says nothing
//! of a GPU, so only its first two rounds are timed.

use std::ops::Range;
use warpsight_engine::Access;
use warpsight_sass::Code;
use warpsight_sass::isa::{ControlOp, Op, Pred, Scope};

/// A round of more stretches of code than this is no mere wait.
const MOST_RUNS: usize = 32;
/// Nor is a loop that runs on for more instructions after the access.
const LONGEST_RETRY: usize = 32;

/// How much of a warp's trace there is.
#[derive(Clone, Copy)]
pub struct Mark {
    pub runs: usize,
    pub notes: usize,
    pub lines: usize,
    pub global_accesses: u32,
    pub extra_lines: u64,
}

/// A warp's last load that could be a poll.
#[derive(Clone, Default)]
pub struct Poll {
    /// Its site and its address.
    load: Option<(usize, u64)>,
    /// Where the trace stood when it first came again.
    second_round: Option<Mark>,
    /// What the warp has run since.
    runs: Vec<Range<usize>>,
}

impl Poll {
    #[inline(always)]
    pub fn forget(&mut self) {
        self.load = None;
    }

    /// The warp's trace has started anew, so all of it lies within the present round.
    pub fn note_new_trace(&mut self) {
        self.second_round = self.second_round.map(|mark| Mark { runs: 0, notes: 0, lines: 0, ..mark });
    }

    #[inline(always)]
    pub fn ran(&mut self, sites: &Range<usize>) {
        if self.load.is_some() {
            self.runs.push(sites.clone());
            self.load.take_if(|_| self.runs.len() > MOST_RUNS);
        }
    }

    /// If the load starts yet another round of a wait, returns where the round before began, and its code.
    #[inline(always)]
    pub fn access(
        &mut self,
        access: &Access,
        code: &Code,
        mark: impl FnOnce() -> Mark,
    ) -> Option<(Mark, Vec<Range<usize>>)> {
        let load = (access.at.site, access.origin);
        if access.op.scope < Some(Scope::Device) || self.load.is_some_and(|(site, _)| site != load.0) {
            return None;
        }
        let runs = std::mem::take(&mut self.runs);
        if self.load.replace(load) != Some(load) || !steers(code, load.0, &runs) {
            self.second_round = None;
            return None;
        }
        let earlier = self.second_round;
        self.second_round.get_or_insert_with(mark);
        Some((earlier?, runs))
    }
}

/// The sites of a short loop around this one, if its result decides whether that goes on.
pub fn loop_ended_by(code: &Code, site: usize) -> Option<Range<usize>> {
    let back_edge = |later: usize| match code.sites[later].instruction.op {
        Op::Control(ControlOp::Branch { target, .. }) if target <= code.sites[site].address => Some((target, later)),
        _ => None,
    };
    let (target, last) = (site..code.sites.len().min(site + LONGEST_RETRY)).find_map(back_edge)?;
    let first = code.sites[..=site].iter().rposition(|it| it.address <= target).unwrap_or(0);
    steers(code, site, std::slice::from_ref(&(site..last + 1))).then_some(first..last + 1)
}

/// Whether what a load brings decides a branch within these runs.
fn steers(code: &Code, load: usize, runs: &[Range<usize>]) -> bool {
    let with = |all: u32, pred: &Pred| all | 1 << pred.index;
    let results = &code.sites[load].instruction.uses;
    let (mut registers, mut predicates) = (results.writes.clone(), results.predicate_writes.iter().fold(0, with));
    for site in runs.iter().cloned().flatten().skip_while(|&site| site != load) {
        let instruction = &code.sites[site].instruction;
        let uses = &instruction.uses;
        let mut tests = uses.predicate_reads.iter().chain([&instruction.guard]);
        if uses.reads.iter().any(|reg| registers.contains(reg)) || tests.any(|pred| predicates >> pred.index & 1 == 1) {
            if matches!(instruction.op, Op::Control(_)) {
                return true;
            }
            registers.extend(&uses.writes);
            predicates = uses.predicate_writes.iter().fold(predicates, with);
        }
    }
    false
}
