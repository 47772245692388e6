//! Locks, which unlike other flags need a fence after they are taken.
//!
//! A thread takes a lock when it swaps one value for another, and unlocks when it stores the first again. What an
//! unlock releases reaches the next taker only at that one's next fence. And a holder's accesses before its own first
//! fence are not released, as they would race had the two come in the other order. So either order shows the bug.

use super::{Clocks, Knowledge, Published, Released};
use std::sync::atomic::Ordering::SeqCst;
use warpsight_lanes::{LANES, Mask, each};
use warpsight_sass::isa::Scope;

/// Added to a flag: what its unlocks release, and what they would if every holder had fenced.
const UNLOCKED: u64 = 1 << 60;
const UNLOCKED_IF_FENCED: u64 = 1 << 61;

/// The last lock that a thread has tried to take.
#[derive(Clone, Copy)]
pub struct Held {
    flag: u64,
    free_value: u32,
    taken_at: u32,
    /// The time of its first fence since, for the block and for the device.
    fenced_at: [Option<u32>; 2],
}

/// What a warp has yet to learn from the locks that it has taken.
#[derive(Clone, Default)]
pub struct Awaited {
    /// At its next fence for the block, and for the device.
    at_fence: [Knowledge; 2],
    if_all_fenced: Knowledge,
}

/// Which of two blocks left out the fence.
#[derive(Clone, Copy)]
pub enum Unfenced {
    Earlier,
    Later,
}

fn reach(scope: Scope) -> usize {
    if scope == Scope::Block { 1 } else { 2 }
}

impl Clocks {
    pub fn try_lock(&mut self, thread: usize, flag: u64, free_value: u32) {
        self.elaborate = true;
        self.held.resize(self.warps.len() * LANES, None);
        self.held[thread] = Some(Held { flag, free_value, taken_at: self.tick(), fenced_at: [None; 2] });
    }

    /// Does nothing and returns false unless the store is an unlock.
    pub fn unlock(
        &mut self,
        thread: usize,
        shared: bool,
        flag: u64,
        value: u32,
        published: (&Published, bool),
    ) -> bool {
        let is_unlocked = |held: &mut Held| held.flag == flag && held.free_value == value;
        let Some(held) = self.held.get_mut(thread).and_then(|held| held.take_if(is_unlocked)) else { return false };
        let (published, reaches_device) = published;
        published.has_unlocks.store(true, SeqCst);
        let (warp, device) = (thread / LANES, reaches_device.then_some(published));
        let mut released: Released = self.warps[warp].fenced.clone();
        self.publish(&released, shared, [flag | UNLOCKED_IF_FENCED].into_iter(), device);
        for (released, first_fence) in released.iter_mut().zip(held.fenced_at) {
            // Its first fence was also its last, so all that it did came before.
            if let Some(released) = released.as_mut().filter(|released| Some(released.warps[warp]) == first_fence) {
                released.warps[warp] = held.taken_at;
            }
        }
        self.publish(&released, shared, [flag | UNLOCKED].into_iter(), device);
        true
    }

    /// Acquires what the unlocks of these flags have released: at once, unless the access `takes` them.
    pub fn acquire_unlocks(
        &mut self,
        warp: usize,
        shared: bool,
        flags: impl Iterator<Item = u64> + Clone,
        device: Option<&Published>,
        takes: bool,
    ) {
        if !takes {
            return self.acquire(warp, shared, flags.map(|flag| flag | UNLOCKED_IF_FENCED), device);
        }
        let mut awaited = self.warps[warp].awaited.take().unwrap_or_default();
        let Awaited { at_fence: [in_block, in_device], if_all_fenced } = &mut *awaited;
        for (knowledge, kind, device) in
            [(in_block, UNLOCKED, None), (in_device, UNLOCKED, device), (if_all_fenced, UNLOCKED_IF_FENCED, device)]
        {
            std::mem::swap(knowledge, &mut self.warps[warp].knowledge);
            self.acquire(warp, shared, flags.clone().map(|flag| flag | kind), device);
            std::mem::swap(knowledge, &mut self.warps[warp].knowledge);
        }
        self.warps[warp].awaited = Some(awaited);
    }

    /// The acquiring half of a fence.
    pub fn fence_locks(&mut self, warp: usize, lanes: Mask, scope: Scope) {
        let clock = &mut self.warps[warp];
        for awaited in clock.awaited.iter_mut().flat_map(|awaited| &mut awaited.at_fence[..reach(scope)]) {
            clock.knowledge.join(&std::mem::take(awaited));
        }
        for lane in each(if self.held.is_empty() { 0 } else { lanes }) {
            if let Some(mut held) = self.held[warp * LANES + lane] {
                let now = self.tick();
                held.fenced_at[..reach(scope)].iter_mut().for_each(|time| *time = time.or(Some(now)));
                self.held[warp * LANES + lane] = Some(held);
            }
        }
    }

    /// A barrier is a fence for the block. After it, any of its warps may fence for the one that took a lock.
    pub(super) fn share_locks(&mut self, waiting: u32) {
        if self.held.is_empty() {
            return;
        }
        let mut all = Awaited::default();
        for warp in each(waiting) {
            self.fence_locks(warp, 0, Scope::Block);
            if let Some(awaited) = &self.warps[warp].awaited {
                all.at_fence[1].join(&awaited.at_fence[1]);
                all.if_all_fenced.join(&awaited.if_all_fenced);
            }
            for held in self.held[warp * LANES..][..LANES].iter_mut().flatten() {
                held.fenced_at = [Some(held.taken_at); 2];
            }
        }
        each(waiting).for_each(|warp| self.warps[warp].awaited = Some(Box::new(all.clone())));
    }

    /// Whether a fence after taking a lock would have ordered `thread` after what `earlier` did at `time`.
    /// `block` is the other thread's, if it is not this one.
    pub fn missing_fence(
        &self,
        thread: u32,
        (block, earlier, time): (Option<u64>, u32, u32),
        published: &Published,
    ) -> Option<Unfenced> {
        let awaited = self.warps[thread as usize / LANES].awaited.as_ref()?;
        let covers = |knowledge: &Knowledge| match block {
            Some(block) => knowledge.covers_block(block, earlier, time, published),
            None => time < knowledge.warps[earlier as usize / LANES],
        };
        let awaits_device_fence = awaited.at_fence[1].remote.is_some();
        covers(&awaited.if_all_fenced).then_some(if awaits_device_fence { Unfenced::Later } else { Unfenced::Earlier })
    }
}
