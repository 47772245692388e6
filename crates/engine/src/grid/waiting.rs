//! Notices that a launch only polls global memory, so that the host or another stream should get a turn.
//!
//! A wrong guess costs little: the launch goes on later, as it might on a GPU.

use super::Grid;
use super::worker::Worker;
use crate::execute::Round;
use crate::{Launch, Observer, Program, Touched};
use warpsight_sass::isa::{Op, Scope};

/// In instructions: when a kernel that may hear from the host is first looked at, and a waiting one again.
pub const TURN: u64 = 50_000;
/// A cluster is watched for so many rounds, or for fewer if they take a `TURN`.
const ROUNDS: u32 = 16;

fn has_system_load(program: &Program, site: usize) -> bool {
    matches!(program.code.sites[site].instruction.op, Op::Memory(op) if op.scope == Some(Scope::System) && !op.writes())
}

pub fn may_hear_from_host(program: &Program) -> bool {
    (0..program.code.sites.len()).any(|site| has_system_load(program, site))
}

fn polls_host(launch: &Launch, touched: &Touched) -> bool {
    let mut sites = touched.by_site();
    sites.any(|(site, extent)| has_system_load(launch.program, site) && launch.memory.is_shared(extent.range.start))
}

/// Whether every running cluster keeps polling the addresses that it has polled, and no other can start.
pub fn only_polls<'a, O: Observer>(grid: &Grid<'a, O>, workers: &mut [Worker<'a, O>]) -> bool {
    if !grid.communicates || grid.has_room() && !grid.queue.is_empty() {
        return false;
    }
    let has_work = workers.iter().any(|worker| !worker.running.is_empty());
    has_work && workers.iter_mut().all(|worker| (0..worker.running.len()).all(|index| polls(grid, worker, index)))
}

fn polls<'a, O: Observer>(grid: &Grid<'a, O>, worker: &mut Worker<'a, O>, index: usize) -> bool {
    let before = worker.running[index].cluster.touched();
    if worker.running[index].cluster.take_changed_global_memory() {
        worker.has_written = true;
    }
    let limit = worker.executed + TURN;
    let mut has_polled = false;
    for _ in 0..ROUNDS {
        if worker.advance(grid, index) >= Round::Finished || grid.is_stopped() {
            return false;
        }
        has_polled |= worker.running[index].cluster.has_polled();
        if worker.executed > limit {
            break;
        }
    }
    let cluster = &mut worker.running[index].cluster;
    let is_quiet = !cluster.take_changed_global_memory();
    // A kernel that serves the host may count its rounds in global memory.
    has_polled && cluster.touched() == before && (is_quiet || polls_host(grid.context.launch, &before))
}
