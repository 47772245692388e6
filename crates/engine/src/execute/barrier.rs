//! A block's barriers. They count warps, and a warp arrives once all its live lanes have.

use super::Machine;
use super::warp::{Manner, Split, Wait, Warp};
use crate::{At, Observer, Sync};
use warpsight_lanes::{LANES, each};
use warpsight_sass::isa::BarrierKind;

/// Those that code can name, then one for each warpgroup.
pub const NAMED_BARRIERS: u8 = 16;
pub const BARRIERS: usize = NAMED_BARRIERS as usize + 8;

#[derive(Clone, Copy, Default, Hash)]
pub struct Barrier {
    /// A bit per warp.
    arrived: u32,
    waiting: u32,
    /// A warp that only arrives may do so more than once.
    arrivals: u32,
    threads: Option<u32>,
    ayes: u32,
    noes: u32,
    needs_all: bool,
    last: Option<At>,
}

impl<O: Observer> Machine<'_, O> {
    #[inline(always)]
    pub(super) fn reach_barrier(
        &mut self,
        warp: &mut Warp,
        at: At,
        split: Split,
        id: u8,
        threads: Option<u32>,
        kind: BarrierKind,
    ) {
        let barrier = &mut self.barriers[usize::from(id)];
        if let BarrierKind::Reduce { vote, all } = kind {
            let ayes = warp.registers.test(vote.into());
            barrier.ayes += (split.lanes & ayes).count_ones();
            barrier.noes += (split.lanes & !ayes).count_ones();
            barrier.needs_all = all;
        }
        barrier.last = Some(at);
        self.observer.synchronized(at, Sync::BarrierReached { id, lanes: split.lanes, threads });
        warp.wait(split, Wait::Barrier { id, threads, arrives_only: kind == BarrierKind::Arrive });
    }

    /// All the warp's lanes come to `__syncthreads`.
    #[inline(always)]
    pub(super) fn reach_together(&mut self, warp: &mut Warp, at: At, manner: Manner) {
        let split = Split { site: at.site + 1, lanes: warp.live, manner };
        self.reach_barrier(warp, at, split, 0, None, BarrierKind::Sync);
    }

    /// Counts the warp in at its barrier, and opens the barriers that its arrival or exit completes.
    #[inline(always)]
    pub(super) fn after_turn(&mut self, warps: &mut [Warp], index: usize) {
        let warp = &mut warps[index];
        if warp.live == 0 {
            self.live_warps &= !(1 << index);
            return each(self.barriers_in_use).for_each(|id| self.open_if_complete(warps, id));
        }
        match warp.held {
            Some(id) => self.count_in(warps, index, id, None, false),
            None if let Some(Wait::Barrier { id, threads, arrives_only }) = warp.barrier() => {
                self.count_in(warps, index, id, threads, arrives_only)
            }
            None => {}
        }
    }

    #[inline(always)]
    fn count_in(&mut self, warps: &mut [Warp], index: usize, id: u8, threads: Option<u32>, arrives_only: bool) {
        let barrier = &mut self.barriers[usize::from(id)];
        barrier.arrived |= 1 << index;
        barrier.arrivals += 1;
        barrier.threads = threads;
        self.barriers_in_use |= 1 << id;
        if arrives_only {
            warps[index].pass_barrier();
        } else {
            barrier.waiting |= 1 << index;
        }
        self.open_if_complete(warps, id.into());
    }

    #[inline(always)]
    fn open_if_complete(&mut self, warps: &mut [Warp], id: usize) {
        let barrier = &self.barriers[id];
        let Some(at) = barrier.last else { return };
        let whole_block = self.live_warps & !barrier.waiting == 0;
        if barrier.threads.map_or(whole_block, |threads| barrier.arrivals * LANES as u32 >= threads) {
            self.open(warps, id, at, whole_block);
        }
    }

    #[inline(never)]
    fn open(&mut self, warps: &mut [Warp], id: usize, at: At, whole_block: bool) {
        let Barrier { arrived, waiting, ayes, noes, needs_all, .. } = std::mem::take(&mut self.barriers[id]);
        self.observer.synchronized(at, Sync::BarrierOpened { id: id as u8, arrived, waiting, whole_block });
        for index in each(waiting) {
            let warp = &mut warps[index];
            warp.barrier_result = (ayes, if needs_all { noes == 0 } else { ayes != 0 });
            warp.pass_barrier();
        }
        self.barriers_in_use &= !(1 << id);
        self.made_progress = true;
    }
}
