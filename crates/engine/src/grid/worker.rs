//! One thread's share of a launch.
//!
//! A worker normally holds one block at a time, or one cluster of them. When its blocks only poll memory, they may be
//! waiting for blocks that have not started, so it takes on more, up to what the GPU would hold.

use super::outcome::Remains;
use super::{Grid, Share};
use crate::execute::{Cluster, Round};
use crate::{Fault, FaultKind, Observer};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

/// A cluster gives way after polling for this many rounds in a row, or after so many of any kind.
const ROUNDS_POLLING: u32 = 4;
const ROUNDS_WORKING: u32 = 1 << 14;
/// Between looks at the clock, and between telling of finished blocks, as all workers would fight over the count.
const INSTRUCTIONS_UNWATCHED: u64 = 50_000;
/// A claim is about this much work at most, so that a closed queue is soon drained.
const INSTRUCTIONS_CLAIMED: u64 = 1 << 20;

/// The room for one resident cluster.
pub(super) struct Room<'a, O> {
    pub cluster: Cluster<'a, O>,
    share: Share,
}

pub(super) struct Worker<'a, O> {
    pub running: Vec<Room<'a, O>>,
    spare: Vec<Room<'a, O>>,
    retired: Vec<(Share, Remains<O>)>,
    claimed: Range<u64>,
    pass: Pass,
    pub executed: u64,
    /// What it had executed when a cluster of its own last ended, and how much that took.
    executed_at_last_end: u64,
    last_cluster_took: Option<u64>,
    /// Finished blocks that are not yet in the launch's count.
    untold: u64,
    /// The blocks done when last it looked, and what it had executed when that last changed.
    blocks_seen_done: u64,
    executed_at_progress: u64,
    /// What it had executed when the launch last gave way.
    executed_at_turn: u64,
    /// It has changed global memory since then.
    pub has_written: bool,
}

/// How far a worker has got in giving each of its clusters a turn.
#[derive(Default)]
struct Pass {
    next: usize,
    any_ended: bool,
    /// Of the current turn.
    rounds: u32,
    rounds_polling: u32,
}

impl<O> Default for Worker<'_, O> {
    fn default() -> Self {
        Worker {
            running: Vec::new(),
            spare: Vec::new(),
            retired: Vec::new(),
            claimed: 0..0,
            pass: Pass::default(),
            executed: 0,
            executed_at_last_end: 0,
            last_cluster_took: None,
            untold: 0,
            blocks_seen_done: 0,
            executed_at_progress: 0,
            executed_at_turn: 0,
            has_written: false,
        }
    }
}

impl<'a, O: Observer> Worker<'a, O> {
    pub fn is_idle(&self) -> bool {
        self.running.is_empty() && self.claimed.is_empty()
    }

    /// Runs until there is no more work, the launch pauses or stops, or `executed` reaches `limit`.
    pub fn work(&mut self, grid: &Grid<'a, O>, limit: u64) {
        let mut next_look = self.executed + INSTRUCTIONS_UNWATCHED;
        while self.executed < limit && !grid.is_stopped() {
            if self.pass.next >= self.running.len() && !self.start_pass(grid) {
                break;
            }
            self.run_round(grid);
            if self.executed >= next_look {
                next_look = self.executed + INSTRUCTIONS_UNWATCHED;
                self.watch_progress(grid);
                if grid.suspected.load(Relaxed) || grid.pause_at.is_some_and(|time| Instant::now() >= time) {
                    break;
                }
            }
        }
        self.tell_progress(grid);
    }

    /// Returns false if there is nothing to run.
    fn start_pass(&mut self, grid: &Grid<'a, O>) -> bool {
        let last = std::mem::take(&mut self.pass);
        if self.running.is_empty() {
            return self.admit(grid);
        }
        if grid.communicates && !last.any_ended {
            let admitted = (0..self.running.len()).take_while(|_| grid.has_room() && self.admit(grid)).count();
            if admitted == 0 {
                std::thread::yield_now();
            }
        }
        true
    }

    fn admit(&mut self, grid: &Grid<'a, O>) -> bool {
        if self.claimed.is_empty() {
            let took = self.last_cluster_took.filter(|_| !grid.communicates);
            self.claimed = grid.queue.claim(took.map_or(1, |took| INSTRUCTIONS_CLAIMED / took.max(1)));
        }
        let Some(place) = self.claimed.next() else { return false };
        let (index, share) = grid.queue.cluster_at(place, grid.options.seed, grid.wave);
        let spare = self.spare.pop_if(|spare| spare.share == share);
        let mut room = spare.unwrap_or_else(|| Room { cluster: Cluster::new(grid.context, grid.new_observer), share });
        room.cluster.start(index);
        self.running.push(room);
        if grid.communicates {
            grid.resident.fetch_add(1, Relaxed);
        }
        true
    }

    fn run_round(&mut self, grid: &Grid<'a, O>) {
        let round = self.advance(grid, self.pass.next);
        let pass = &mut self.pass;
        pass.rounds += 1;
        pass.rounds_polling = if round == Round::Working { 0 } else { pass.rounds_polling + 1 };
        if round >= Round::Finished {
            *pass = Pass { next: pass.next, any_ended: true, ..Pass::default() };
        } else if pass.rounds == ROUNDS_WORKING || pass.rounds_polling == ROUNDS_POLLING {
            *pass = Pass { next: pass.next + 1, any_ended: pass.any_ended, ..Pass::default() };
        }
    }

    /// Gives one running cluster a round. If that ends it, it leaves the list.
    pub fn advance(&mut self, grid: &Grid<'a, O>, index: usize) -> Round {
        let cluster = &mut self.running[index].cluster;
        let round = cluster.round();
        self.executed += cluster.take_executed();
        match round {
            Round::Finished => self.end(grid, index),
            Round::Failed => self.fail(grid, index),
            Round::Working | Round::Polling | Round::Stuck => {}
        }
        round
    }

    fn end(&mut self, grid: &Grid<'a, O>, index: usize) {
        let room = self.running.remove(index);
        self.untold += room.cluster.blocks.len() as u64;
        self.last_cluster_took = Some(self.executed - self.executed_at_last_end);
        self.executed_at_last_end = self.executed;
        if grid.communicates {
            grid.resident.fetch_sub(1, Relaxed);
        }
        match room.share {
            Share::Alone { .. } => self.retire(room),
            _ => self.spare.push(room),
        }
    }

    fn fail(&mut self, grid: &Grid<'a, O>, index: usize) {
        grid.failed.store(true, Relaxed);
        let room = self.running.remove(index);
        self.give_up(room);
    }

    /// Ends the launch with a fault that says where the warps of this worker's first cluster are.
    pub fn halt(&mut self, grid: &Grid<'a, O>, fault: impl FnOnce(Vec<crate::WarpPosition>) -> FaultKind) {
        self.running[0].cluster.halt(fault);
        self.fail(grid, 0);
    }

    fn tell_progress(&mut self, grid: &Grid<'a, O>) {
        if self.untold > 0 {
            grid.progress.blocks_done.fetch_add(std::mem::take(&mut self.untold), Relaxed);
        }
    }

    fn watch_progress(&mut self, grid: &Grid<'a, O>) {
        self.tell_progress(grid);
        let done = grid.progress.blocks_done.load(Relaxed);
        if std::mem::replace(&mut self.blocks_seen_done, done) != done {
            self.executed_at_progress = self.executed;
        }
        let fruitless = self.executed - self.executed_at_progress;
        if fruitless > grid.options.budget && !self.running.is_empty() {
            self.halt(grid, |warps| FaultKind::OverBudget { budget: grid.options.budget, warps });
        } else if fruitless.min(self.executed - self.executed_at_turn) > grid.suspect_after {
            grid.suspected.store(true, Relaxed);
        }
    }

    /// Polling counts against the budget of instructions only if nothing `may_be_answered`.
    pub fn give_way(&mut self, may_be_answered: bool) {
        self.executed_at_turn = self.executed;
        if may_be_answered {
            self.executed_at_progress = self.executed;
        }
    }

    fn retire(&mut self, Room { cluster, share }: Room<'a, O>) {
        self.retired.extend(cluster.blocks.into_iter().map(|block| (share, block.machine.into_remains())));
    }

    fn give_up(&mut self, room: Room<'a, O>) {
        let share = if let Share::Alone { .. } = room.share { Share::Unfinished } else { room.share };
        self.retire(Room { share, ..room });
    }

    pub fn retire_all(&mut self) {
        std::mem::take(&mut self.spare).into_iter().for_each(|room| self.retire(room));
        std::mem::take(&mut self.running).into_iter().for_each(|room| self.give_up(room));
        self.claimed = 0..0;
    }

    pub fn into_remains(mut self) -> Vec<(Share, Remains<O>)> {
        self.retire_all();
        self.retired
    }

    pub fn machines(&self) -> impl Iterator<Item = &crate::execute::Machine<'a, O>> {
        let rooms = self.running.iter().chain(&self.spare);
        rooms.flat_map(|room| &room.cluster.blocks).map(|block| &block.machine)
    }

    pub fn observers(&self) -> impl Iterator<Item = &O> {
        let retired = self.retired.iter().map(|(_, remains)| &remains.observer);
        self.machines().map(|machine| &machine.observer).chain(retired)
    }

    pub fn faults(&self) -> impl Iterator<Item = &Fault> {
        let retired = self.retired.iter().map(|(_, remains)| &remains.faults);
        self.machines().map(|machine| &machine.faults).chain(retired).flat_map(|faults| faults.iter())
    }
}
