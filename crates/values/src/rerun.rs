//! Runs a block for the sake of its trace, and leaves memory as it was.

use crate::probe::Plan;
use crate::trace::Trace;
use crate::undo::UndoLog;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use warpsight_engine::{Execution, Launch, Options, Prepared, Progress, Sample, Turn};

/// A block is given up after this many instructions, or after fewer if it may be waiting for one that does not run.
const MOST_INSTRUCTIONS: u64 = 1 << 25;
const MOST_WHILE_WAITING: u64 = 1 << 21;

/// As the last write: the block runs to its end.
pub const TO_THE_END: u64 = u64::MAX;

/// For a launch that has run. `undo` holds what the block has overwritten.
pub fn after<'a>(launch: &'a Launch<'a>, block: u64, last_write: u64, undo: &UndoLog) -> Trace<'a> {
    let redo = undo.roll_back(launch.memory);
    let trace = record(launch, block, last_write, false);
    redo.roll_back(launch.memory);
    trace
}

/// For a launch that is about to run.
pub fn before<'a>(launch: &'a Launch<'a>, block: u64) -> Trace<'a> {
    record(launch, block, TO_THE_END, Sample::could_hang(launch))
}

fn record<'a>(launch: &'a Launch<'a>, block: u64, last_write: u64, runs_whole_grid: bool) -> Trace<'a> {
    let plan = Plan { recorded: vec![(block, last_write)], undo: Some(Mutex::default()), ..Plan::default() };
    let may_wait = Sample::could_hang(launch) && !runs_whole_grid;
    let budget = if may_wait { MOST_WHILE_WAITING } else { MOST_INSTRUCTIONS };
    let prepared = Prepared::new(launch, Options { threads: 1, budget, seed: None });
    let [blocks_done, blocks_wanted] = &[0, 0].map(AtomicU64::new);
    let progress = Progress { blocks_done, blocks_wanted, cancelled: &plan.is_over };
    let new_probe = || plan.probe(launch.program);
    let mut execution = Execution::new(&prepared, progress, &new_probe);
    if !runs_whole_grid {
        execution.go_on_with(vec![Turn { cluster: launch.cluster_of_block(block), alone: false }]);
    }
    launch.memory.with_heap_restored(|| execution.run(None));
    let probes = execution.finish().observers;
    let recording = probes.into_iter().flat_map(|(_, probe)| probe.into_recordings()).next();
    plan.undo.iter().for_each(|log| drop(log.lock().expect("no holder panics").roll_back(launch.memory)));
    Trace::new(launch, block, recording.map(|(_, recording)| recording).unwrap_or_default())
}
