//! The blocks of a cluster. One worker runs them in turns, and lends the running one the others' shared memory.
//! A launch without clusters has clusters of one.

use super::warp::{Split, Wait, Warp};
use super::{Block, Context, Machine, Round};
use crate::{At, BadAccess, FaultKind, Observer, Signal, Sync, WarpPosition};
use std::ops::Range;
use warpsight_lanes::{Mask, each};
use warpsight_sass::isa::Space;

/// Waits on mbarriers that have run out this often, with nothing gained, are a deadlock.
const MOST_TIMEOUTS: u32 = 64;

pub(crate) struct Cluster<'a, O> {
    pub blocks: Vec<Block<'a, O>>,
    /// The block that holds the [`Peers`].
    running: usize,
    pub(super) timeouts: u32,
}

/// What the blocks of a cluster have in common.
#[derive(Default, Hash)]
pub(super) struct Peers {
    /// By rank. The running block has its own.
    memories: Vec<Vec<u8>>,
    /// What each block will hear before its next turn.
    news: Vec<Vec<(At, News)>>,
    /// A bit for each block that has not ended.
    live_blocks: u32,
    /// The cluster's barrier counts threads.
    live_threads: u32,
    arrived: u32,
    phase: u32,
}

#[derive(Hash)]
pub(super) enum News {
    Written(Range<u32>),
    PhaseEnded(Signal),
}

impl<'a, O: Observer> Cluster<'a, O> {
    pub fn new(context: &'a Context<'a>, new_observer: &dyn Fn() -> O) -> Self {
        let count = context.launch.cluster_shape().count() as u32;
        let mut blocks: Vec<_> = (0..count).map(|rank| Block::new(context, rank, new_observer())).collect();
        let memory = |rank| vec![0; if rank == 0 { 0 } else { context.launch.shared_limit() as usize }];
        let (memories, news) = ((0..count).map(memory).collect(), (0..count).map(|_| Vec::new()).collect());
        blocks[0].machine.shared = memory(1);
        blocks[0].machine.peers = Peers { memories, news, ..Peers::default() };
        Cluster { blocks, running: 0, timeouts: 0 }
    }

    /// `index` counts through the clusters, x first.
    pub fn start(&mut self, index: u64) {
        let (launch, count) = (self.blocks[0].machine.context.launch, self.blocks.len());
        for rank in 0..count {
            self.turn_to(rank).start(launch.block_of_cluster(index, rank as u64));
        }
        let peers = &mut self.blocks[self.running].machine.peers;
        peers.news.iter_mut().for_each(Vec::clear);
        (peers.live_blocks, peers.live_threads) = (!0 >> (32 - count), (count as u64 * launch.block.count()) as u32);
        (peers.arrived, peers.phase, self.timeouts) = (0, 0, 0);
    }

    #[inline(always)]
    fn turn_to(&mut self, rank: usize) -> &mut Block<'a, O> {
        if rank != self.running {
            let last = &mut self.blocks[self.running].machine;
            let mut peers = std::mem::take(&mut last.peers);
            peers.memories[self.running] = std::mem::take(&mut last.shared);
            let next = &mut self.blocks[rank].machine;
            (next.shared, self.running) = (std::mem::take(&mut peers.memories[rank]), rank);
            next.peers = peers;
        }
        &mut self.blocks[rank]
    }

    fn peers(&mut self) -> &mut Peers {
        &mut self.blocks[self.running].machine.peers
    }

    pub fn round(&mut self) -> Round {
        let mut liveliest = Round::Stuck;
        for rank in each(self.peers().live_blocks) {
            let round = self.turn_to(rank).round();
            match round {
                Round::Failed => return self.end_with_failure(),
                Round::Finished => self.peers().live_blocks &= !(1 << rank),
                _ => {}
            }
            liveliest = liveliest.min(if round == Round::Finished { Round::Working } else { round });
            self.timeouts *= u32::from(!self.blocks[rank].machine.made_progress);
        }
        let Peers { live_blocks, ref news, .. } = *self.peers();
        if live_blocks == 0 {
            return Round::Finished;
        }
        if liveliest != Round::Stuck || each(live_blocks).any(|rank| !news[rank].is_empty()) {
            return liveliest.min(Round::Polling);
        }
        self.timeouts += 1;
        let warps = self.blocks.iter_mut().flat_map(|block| &mut block.warps);
        if self.timeouts <= MOST_TIMEOUTS
            && warps.map(|warp| warp.time_out(self.timeouts > 2)).filter(|&it| it).count() > 0
        {
            return Round::Working;
        }
        self.halt(|warps| FaultKind::Deadlock { warps })
    }

    /// Ends the cluster with a fault that says where the warps of its first live block are.
    pub fn halt(&mut self, fault: impl FnOnce(Vec<WarpPosition>) -> FaultKind) -> Round {
        let rank = warpsight_lanes::first(self.peers().live_blocks);
        self.blocks[rank].halt(fault);
        self.end_with_failure()
    }

    fn end_with_failure(&mut self) -> Round {
        each(self.peers().live_blocks).for_each(|rank| self.blocks[rank].machine.observer.block_ended());
        Round::Failed
    }

    pub fn take_executed(&mut self) -> u64 {
        self.blocks.iter_mut().map(|block| std::mem::take(&mut block.machine.executed)).sum()
    }
}

impl<O: Observer> Machine<'_, O> {
    /// Does `work` on the shared memory of a block of the cluster. If there is no such block, the access faults.
    pub(super) fn in_block(&mut self, rank: u32, access: (At, Mask, u32), work: impl FnOnce(&mut Self)) {
        if rank == self.rank {
            return work(self);
        }
        if self.peers.live_blocks.unbounded_shr(rank) & 1 == 0 {
            let (at, lanes, address) = access;
            let slight = (rank as usize) < self.peers.memories.len();
            let access = BadAccess { space: Space::Shared, address: address.into(), misaligned: false, slight };
            return self.fault(at, lanes, FaultKind::Access(access));
        }
        std::mem::swap(&mut self.shared, &mut self.peers.memories[rank as usize]);
        (self.peer, self.made_progress) = (Some(rank), true);
        work(self);
        self.peer = None;
        std::mem::swap(&mut self.shared, &mut self.peers.memories[rank as usize]);
    }

    pub(super) fn announce(&mut self, rank: u32, at: At, news: News) {
        match news {
            _ if rank != self.rank => self.peers.news[rank as usize].push((at, news)),
            News::Written(Range { start, end }) => self.observer.synchronized(at, Sync::WrittenByPeer { start, end }),
            News::PhaseEnded(signal) => {
                self.observer.synchronized(at, Sync::PhaseEnded(signal));
                (self.signalled, self.made_progress) = (true, true);
            }
        }
    }

    #[inline(always)]
    pub(super) fn hear_news(&mut self, warps: &mut [Warp]) {
        if !self.peers.news[self.rank as usize].is_empty() {
            let news = std::mem::take(&mut self.peers.news[self.rank as usize]);
            news.into_iter().for_each(|(at, news)| self.announce(self.rank, at, news));
        }
        if std::mem::take(&mut self.signalled) {
            warps.iter_mut().for_each(|warp| warp.release(warp.lanes_waiting(|wait| wait == Wait::Signal)));
        }
    }

    pub(super) fn arrive_in_cluster(&mut self, warp: &mut Warp, at: At, lanes: Mask) {
        let earlier = if warp.cluster_arrival.0 == self.peers.phase { warp.cluster_arrival.1 } else { 0 };
        warp.cluster_arrival = (self.peers.phase, earlier | lanes);
        self.peers.arrived += (lanes & !earlier).count_ones();
        self.observer.synchronized(at, Sync::Arrived { signal: Signal::Cluster, after_copies: false });
        self.end_phase_if_complete(at);
    }

    #[inline(always)]
    pub(super) fn leave_cluster(&mut self, warp: &Warp, at: At, lanes: Mask) {
        self.peers.live_threads -= lanes.count_ones();
        if self.peers.arrived != 0 {
            let (phase, arrived) = warp.cluster_arrival;
            self.peers.arrived -= if phase == self.peers.phase { (arrived & lanes).count_ones() } else { 0 };
            self.end_phase_if_complete(at);
        }
    }

    fn end_phase_if_complete(&mut self, at: At) {
        if self.peers.arrived == self.peers.live_threads {
            (self.peers.arrived, self.peers.phase) = (0, self.peers.phase.wrapping_add(1));
            each(self.peers.live_blocks)
                .for_each(|rank| self.announce(rank as u32, at, News::PhaseEnded(Signal::Cluster)));
        }
    }

    /// Returns false if the lanes must wait, and will come again.
    pub(super) fn await_cluster(&mut self, warp: &mut Warp, split: Split) -> bool {
        let is_over = warp.cluster_arrival.0 != self.peers.phase;
        if is_over {
            self.observer.synchronized(At { warp: warp.index, site: split.site }, Sync::PhaseSeen(Signal::Cluster));
        } else {
            warp.wait(split, Wait::Signal);
        }
        is_over
    }
}
