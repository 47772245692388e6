//! Proves that a launch can never end: every running cluster comes back to a state that it was in, with global
//! memory as it was, and no further cluster can start and change that.
//!
//! The rounds that it runs are ordinary work, so a launch that is only long loses nothing but its other threads.
//! A loop whose state never repeats, such as one that counts, is left to [`super::Options::budget`].

use super::Grid;
use super::worker::Worker;
use crate::execute::Round;
use crate::{FaultKind, Observer};

/// In instructions. Each look that proves nothing doubles it.
pub const FIRST_SUSPICION: u64 = 1 << 22;
/// The longest cycle that is looked for.
const MOST_ROUNDS: u32 = 1 << 11;

pub fn examine<'a, O: Observer>(grid: &Grid<'a, O>, workers: &mut [Worker<'a, O>]) {
    let launch = grid.context.launch;
    let others_can_start = grid.communicates && (grid.queue.is_partial || grid.has_room() && !grid.queue.is_empty());
    // Neither the clock nor a seeded schedule is part of the state.
    if others_can_start || launch.program.reads_clock || grid.options.seed.is_some() {
        return;
    }
    // One that takes and gives back a lock could be holding it whenever another is looked at.
    let running: usize = workers.iter().map(|worker| worker.running.len()).sum();
    let may_write = running == 1 || !grid.communicates;
    for worker in workers.iter_mut() {
        for index in 0..worker.running.len() {
            if !cycles(grid, worker, index, may_write) {
                return;
            }
        }
    }
    if let Some(worker) = workers.iter_mut().find(|worker| !worker.running.is_empty()) {
        worker.halt(grid, |warps| FaultKind::Endless { warps });
    }
}

fn cycles<'a, O: Observer>(grid: &Grid<'a, O>, worker: &mut Worker<'a, O>, index: usize, may_write: bool) -> bool {
    let memory = grid.context.launch.memory;
    if !comes_back(grid, worker, index) {
        return false;
    }
    // Memory is dear to compare, so that waits for a second time round.
    let touched = |worker: &Worker<'a, O>| worker.running[index].cluster.touched().joined();
    let written = |worker: &Worker<'a, O>| -> Vec<_> {
        touched(worker).into_iter().filter(|extent| extent.writes).map(|extent| memory.digest(&extent.range)).collect()
    };
    worker.running[index].cluster.take_changed_global_memory();
    let before = may_write.then(|| written(worker));
    if !comes_back(grid, worker, index) {
        return false;
    }
    let changed = worker.running[index].cluster.take_changed_global_memory();
    let host_may_end_it = touched(worker).iter().any(|extent| extent.reads && memory.is_shared(extent.range.start));
    !host_may_end_it && (!changed || before == Some(written(worker)))
}

/// Runs a cluster until it is in its present state again, if that is soon.
fn comes_back<'a, O: Observer>(grid: &Grid<'a, O>, worker: &mut Worker<'a, O>, index: usize) -> bool {
    let state = worker.running[index].cluster.fingerprint();
    let limit = worker.executed + grid.suspect_after.max(FIRST_SUSPICION) / 4;
    for _ in 0..MOST_ROUNDS {
        if worker.advance(grid, index) >= Round::Finished || grid.is_stopped() {
            return false;
        }
        if worker.running[index].cluster.fingerprint() == state {
            return true;
        }
        if worker.executed > limit {
            return false;
        }
    }
    false
}
