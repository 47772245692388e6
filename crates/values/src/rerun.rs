//! Runs a block for the sake of its trace, and leaves memory as it was.

use crate::probe::Plan;
use crate::trace::Trace;
use crate::undo::UndoLog;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use warpsight_engine::{Execution, Launch, Options, Prepared, Progress, Sample, Turn};
use warpsight_sass::isa::{MemoryOp, Op, Scope};

/// A block is given up after this many instructions, or after fewer if it may be waiting for one that does not run.
pub const MOST_INSTRUCTIONS: u64 = 1 << 25;
const MOST_WHILE_WAITING: u64 = 1 << 21;

/// As the last write: the block runs to its end.
pub const TO_THE_END: u64 = u64::MAX;

/// How far a block is to run.
#[derive(Clone, Copy)]
pub struct Until {
    pub last_write: u64,
    pub instructions: u64,
}

/// For a launch that has run. `undo` holds what the block has overwritten. `None` if it can't run unseen.
pub fn after<'a>(launch: &'a Launch<'a>, block: u64, until: Until, undo: &UndoLog) -> Option<Trace<'a>> {
    if may_signal_host(launch) {
        return None;
    }
    let most = if Sample::could_hang(launch) { MOST_WHILE_WAITING } else { MOST_INSTRUCTIONS };
    let redo = undo.roll_back(launch.memory);
    let trace = record(launch, block, Until { instructions: until.instructions.min(most), ..until }, false);
    redo.roll_back(launch.memory);
    Some(trace)
}

/// For a launch that is about to run. `None` if it can't run unseen.
pub fn before<'a>(launch: &'a Launch<'a>, block: u64) -> Option<Trace<'a>> {
    let until = Until { last_write: TO_THE_END, instructions: MOST_INSTRUCTIONS };
    (!may_signal_host(launch)).then(|| record(launch, block, until, Sample::could_hang(launch)))
}

/// The host's other threads go on meanwhile, and one that polls would act on what is later undone.
fn may_signal_host(launch: &Launch) -> bool {
    let mut ops = launch.program.code.sites.iter().map(|site| &site.instruction.op);
    let is_for_host =
        |op: &Op| matches!(op, Op::Memory(op @ MemoryOp { scope: Some(Scope::System), .. }) if op.writes());
    if !ops.any(is_for_host) {
        return false;
    }
    let targets = launch.targets();
    launch
        .memory
        .live()
        .any(|buffer| launch.memory.is_shared(buffer.start) && targets.include(buffer.start, &buffer.kind))
}

fn record<'a>(launch: &'a Launch<'a>, block: u64, until: Until, runs_whole_grid: bool) -> Trace<'a> {
    let plan = Plan { recorded: vec![(block, until.last_write)], undo: Some(Mutex::default()), ..Plan::default() };
    let prepared = Prepared::new(launch, Options { threads: 1, budget: until.instructions, seed: None });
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
