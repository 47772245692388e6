//! A launch in progress. It spreads its blocks over threads, and can be paused, looked at and resumed.

mod endless;
mod outcome;
mod queue;
mod waiting;
mod worker;

pub(crate) use outcome::Remains;
pub use outcome::{Outcome, Share};
pub use queue::Turn;

use crate::execute::Context;
use crate::{Launch, Observer};
use queue::Queue;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Instant;
use warpsight_sass::isa::Op;
use worker::Worker;

/// A launch runs on one thread for this many instructions, as starting more would cost as much.
const INSTRUCTIONS_ALONE: u64 = 50_000;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub threads: usize,
    /// A launch is endless if a worker runs this many instructions while no block finishes.
    pub budget: u64,
    /// Chooses among the legal orders of lanes, warps and blocks. To be repeatable, it uses one thread.
    pub seed: Option<u64>,
}

/// Lets another thread watch and stop a launch.
#[derive(Clone, Copy)]
pub struct Progress<'a> {
    pub blocks_done: &'a AtomicU64,
    pub blocks_wanted: &'a AtomicU64,
    pub cancelled: &'a AtomicBool,
}

/// Why [`Execution::run`] returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// Every block that it was to run has ended.
    Finished,
    Paused,
    /// It only polls memory. Since it last waited it `has_written` to global memory, or has not.
    Waiting {
        has_written: bool,
    },
    /// By a fault, or from outside.
    Stopped,
}

/// A launch with its constants filled in, which an [`Execution`] borrows.
pub struct Prepared<'a> {
    context: Context<'a>,
    options: Options,
}

impl<'a> Prepared<'a> {
    pub fn new(launch: &'a Launch<'a>, options: Options) -> Self {
        Prepared { context: Context::new(launch, options.seed), options }
    }
}

/// What a launch that only polls memory can expect from the host and from other streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prospect {
    /// Nothing else runs, so it never gives way.
    Alone,
    MayBeAnswered,
    /// All others have long been waiting too. It gives way, unless it is shown to be endless.
    Unanswered,
}

pub struct Execution<'a, O> {
    prospect: Prospect,
    grid: Grid<'a, O>,
    workers: Vec<Worker<'a, O>>,
}

/// What the workers share.
struct Grid<'a, O> {
    context: &'a Context<'a>,
    options: Options,
    progress: Progress<'a>,
    new_observer: &'a (dyn Fn() -> O + Sync),
    queue: Queue,
    /// How many clusters the GPU would hold at once.
    wave: u64,
    /// Its blocks may wait for each other.
    communicates: bool,
    resident: AtomicU64,
    failed: AtomicBool,
    pause_at: Option<Instant>,
    /// After this many instructions in which no block ends, all workers stop for [`endless`] to have a look.
    suspect_after: u64,
    suspected: AtomicBool,
}

impl<'a, O: Observer> Execution<'a, O> {
    /// It will run the whole grid, in order.
    pub fn new(prepared: &'a Prepared<'a>, progress: Progress<'a>, new_observer: &'a (dyn Fn() -> O + Sync)) -> Self {
        let (context, options) = (&prepared.context, prepared.options);
        let launch = context.launch;
        let clusters = launch.grid_in_clusters().count();
        let threads = if options.seed.is_some() { 1 } else { options.threads.min(clusters as usize).max(1) };
        let sites = &launch.program.code.sites;
        let communicates = sites.iter().any(|site| matches!(site.instruction.op, Op::Memory(op) if op.scope.is_some()));
        progress.blocks_done.store(0, Relaxed);
        progress.blocks_wanted.store(launch.grid.count(), Relaxed);
        let grid = Grid {
            context,
            options,
            progress,
            new_observer,
            queue: Queue::in_order(clusters, threads),
            wave: (launch.resident_blocks() / launch.cluster_shape().count()).max(1),
            communicates,
            resident: AtomicU64::new(0),
            failed: AtomicBool::new(false),
            pause_at: None,
            suspect_after: endless::FIRST_SUSPICION,
            suspected: AtomicBool::new(false),
        };
        Execution { prospect: Prospect::Alone, grid, workers: (0..threads).map(|_| Worker::default()).collect() }
    }

    pub fn set_prospect(&mut self, prospect: Prospect) {
        if self.prospect == Prospect::Alone && waiting::may_hear_from_host(self.grid.context.launch.program) {
            self.grid.suspect_after = waiting::TURN;
        }
        self.prospect = prospect;
    }

    /// On one thread, pauses do not change the order in which anything runs.
    pub fn run(&mut self, pause_at: Option<Instant>) -> Status {
        self.grid.pause_at = pause_at;
        loop {
            self.run_workers();
            if self.grid.is_stopped() {
                return Status::Stopped;
            }
            if self.grid.queue.is_empty() && self.workers.iter().all(Worker::is_idle) {
                return Status::Finished;
            }
            if !self.grid.suspected.swap(false, Relaxed) {
                return Status::Paused;
            }
            let waits = self.prospect != Prospect::Alone && waiting::only_polls(&self.grid, &mut self.workers);
            if !waits || self.prospect == Prospect::Unanswered {
                endless::examine(&self.grid, &mut self.workers);
            }
            if waits && !self.grid.is_stopped() {
                return self.give_way();
            }
            self.grid.suspect_after = self.grid.suspect_after.saturating_mul(2);
        }
    }

    fn give_way(&mut self) -> Status {
        self.grid.suspect_after = waiting::TURN;
        let mut has_written = false;
        for worker in &mut self.workers {
            worker.give_way(self.prospect == Prospect::MayBeAnswered);
            has_written |= std::mem::take(&mut worker.has_written);
        }
        Status::Waiting { has_written }
    }

    fn run_workers(&mut self) {
        let grid = &self.grid;
        let (first, others) = self.workers.split_first_mut().expect("there is a worker");
        if first.executed < INSTRUCTIONS_ALONE {
            first.work(grid, INSTRUCTIONS_ALONE);
        }
        let needs_help = !grid.queue.is_empty();
        std::thread::scope(|scope| {
            for other in others.iter_mut().filter(|other| needs_help || !other.is_idle()) {
                scope.spawn(|| other.work(grid, u64::MAX));
            }
            first.work(grid, u64::MAX);
        });
    }

    /// Hands out no more clusters, and returns how many were. Those still run to their ends.
    pub fn close(&mut self) -> u64 {
        self.grid.queue.close()
    }

    /// It will run these clusters, with new observers. What is still running is given up.
    pub fn go_on_with(&mut self, turns: Vec<Turn>) {
        self.workers.iter_mut().for_each(Worker::retire_all);
        self.grid.queue = Queue::listed(turns);
        self.grid.resident.store(0, Relaxed);
    }

    /// All that have seen a block so far.
    pub fn observers(&self) -> impl Iterator<Item = &O> {
        self.workers.iter().flat_map(Worker::observers)
    }

    pub fn faults(&self) -> Vec<crate::Fault> {
        let mut faults = crate::fault::Faults::default();
        self.workers.iter().flat_map(Worker::faults).for_each(|fault| faults.add(fault.clone()));
        faults.into_list()
    }

    /// What is still running is given up.
    pub fn finish(self) -> Outcome<O> {
        let instructions = self.workers.iter().map(|worker| worker.executed).sum();
        Outcome::gather(self.workers.into_iter().flat_map(Worker::into_remains), instructions)
    }
}

impl<O> Grid<'_, O> {
    fn is_stopped(&self) -> bool {
        self.failed.load(Relaxed) || self.progress.cancelled.load(Relaxed)
    }

    fn has_room(&self) -> bool {
        self.resident.load(Relaxed) < self.wave
    }
}
