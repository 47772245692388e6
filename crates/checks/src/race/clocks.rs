//! What each thread of a block is ordered after.
//!
//! A block has one time, which ticks at each synchronisation. "Known up to t" means that all accesses
//! stamped before t are ordered before the knower. Block barriers and whole-warp syncs move one number;
//! partial syncs, named barriers and flags use vector clocks, which most kernels never touch.

mod locks;

pub use locks::Unfenced;

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use warpsight_engine::Signal;
use warpsight_lanes::{LANES, Mask, Row, each};
use warpsight_sass::isa::Scope;

/// Knowledge of more blocks than this becomes knowledge of everything published so far.
const MOST_BLOCKS_KNOWN: usize = 16;
const MOST_PUBLICATIONS_KEPT: usize = 8;
/// Further flags share one clock.
const MOST_FLAGS: usize = 1 << 16;

/// How far each warp of one block is known.
type Times = Row;

fn join(times: &mut Times, other: &Times) {
    *times = Row::from_fn(|warp| times[warp].max(other[warp]));
}

/// What is known of other blocks.
#[derive(Clone, Default)]
struct Remote {
    /// Each with the tick of its latest publication.
    blocks: BTreeMap<u64, (Times, u64)>,
    /// All that was published up to this tick.
    horizon: u64,
    /// What is known of other launches' blocks, by the launches' numbers.
    launches: BTreeMap<u64, Remote>,
    /// The launch that this one was allowed to start ahead of has ended.
    follows_prerequisite: bool,
}

impl Remote {
    fn join(&mut self, other: &Remote) {
        self.horizon = self.horizon.max(other.horizon);
        other.blocks.iter().for_each(|(&block, (times, tick))| self.learn(block, times, *tick));
        other.launches.iter().for_each(|(&number, known)| self.launches.entry(number).or_default().join(known));
        self.follows_prerequisite |= other.follows_prerequisite;
    }

    fn covers(&self, block: u64, earlier: u32, time: u32, published: &Published) -> bool {
        let covers = |times: &Times| time < times[earlier as usize / LANES];
        let was_published =
            |all: &Vec<(u64, Times)>| all.iter().any(|(tick, times)| *tick <= self.horizon && covers(times));
        self.blocks.get(&block).is_some_and(|(times, _)| covers(times))
            || self.horizon > 0 && published.lock().by_block.get(&block).is_some_and(was_published)
    }

    fn learn(&mut self, block: u64, times: &Times, tick: u64) {
        if tick > self.horizon {
            let known = self.blocks.entry(block).or_default();
            join(&mut known.0, times);
            known.1 = known.1.max(tick);
        }
        if self.blocks.len() > MOST_BLOCKS_KNOWN {
            self.horizon =
                std::mem::take(&mut self.blocks).into_values().map(|(_, tick)| tick).fold(self.horizon, u64::max);
        }
    }
}

#[derive(Clone, Default)]
struct Knowledge {
    warps: Times,
    remote: Option<Arc<Remote>>,
}

/// What a flag releases within the block, and to the device.
type Released = [Option<Knowledge>; 2];

impl Knowledge {
    #[inline(always)]
    fn covers_block(&self, block: u64, earlier: u32, time: u32, published: &Published) -> bool {
        self.remote.as_ref().is_some_and(|remote| remote.covers(block, earlier, time, published))
    }

    fn join(&mut self, other: &Knowledge) {
        join(&mut self.warps, &other.warps);
        self.join_remote(other.remote.as_ref());
    }

    fn join_remote(&mut self, other: Option<&Arc<Remote>>) {
        match (&mut self.remote, other) {
            (Some(own), Some(other)) if !Arc::ptr_eq(own, other) => Arc::make_mut(own).join(other),
            (own @ None, other) => *own = other.cloned(),
            _ => {}
        }
    }
}

/// What blocks have released to each other through flags in global memory.
#[derive(Default)]
pub struct Published {
    publications: Mutex<Publications>,
    /// In any memory.
    pub has_unlocks: AtomicBool,
}

#[derive(Default)]
struct Publications {
    tick: u64,
    flags: HashMap<u64, Arc<Remote>>,
    overflow: Option<Arc<Remote>>,
    by_block: HashMap<u64, Vec<(u64, Times)>>,
}

impl Published {
    pub fn has_flags(&self) -> bool {
        !self.lock().flags.is_empty()
    }

    fn lock(&self) -> std::sync::MutexGuard<'_, Publications> {
        self.publications.lock().expect("no holder panics")
    }
}

/// How far each lane knows each other lane of its warp.
#[derive(Clone, Default)]
struct WithinWarp {
    all: u32,
    by_lane: Option<Box<[Row; LANES]>>,
}

impl WithinWarp {
    fn meet(&mut self, lanes: Mask, whole: bool, now: u32) {
        if whole {
            self.all = now;
            return;
        }
        let by_lane = self.by_lane.get_or_insert_default();
        let mut joined = Row::splat(now).select(lanes, &Row::ZERO);
        each(lanes).for_each(|lane| join(&mut joined, &by_lane[lane]));
        each(lanes).for_each(|lane| by_lane[lane] = joined);
    }

    #[inline(always)]
    fn knows(&self, lane: usize, other: usize, time: u32) -> bool {
        time < self.all || self.by_lane.as_ref().is_some_and(|by_lane| time < by_lane[lane][other])
    }
}

#[derive(Clone, Default)]
struct WarpClock {
    /// Through `__syncwarp`.
    synced: WithinWarp,
    /// Through shuffles and votes. They order no memory, but a read before one can't see a write after it.
    met: WithinWarp,
    knowledge: Knowledge,
    /// What its next flag will release.
    fenced: Released,
    awaited: Option<Box<locks::Awaited>>,
}

#[derive(Default)]
pub struct Clocks {
    block: u64,
    pub now: u32,
    /// All threads know all others up to here.
    pub floor: u32,
    /// Something has been stamped with `now`.
    pub stamped: bool,
    warps: Vec<WarpClock>,
    /// More than the floor has been used.
    elaborate: bool,
    /// By space and address.
    flags: HashMap<(bool, u64), Knowledge>,
    /// What has arrived so far, and what had when the last phase ended.
    signals: HashMap<Signal, [Knowledge; 2]>,
    /// By thread, or empty.
    held: Vec<Option<locks::Held>>,
    /// How far some proxy fence has come after each warp.
    proxied: Times,
}

impl Clocks {
    pub fn start(&mut self, block: u64, warps: usize) {
        if std::mem::take(&mut self.elaborate) || self.warps.is_empty() {
            self.warps = vec![WarpClock::default(); warps];
            self.flags.clear();
            self.signals.clear();
            self.held.clear();
            self.proxied = Row::ZERO;
        }
        self.warps.iter_mut().for_each(|warp| (warp.synced.all, warp.met.all) = (0, 0));
        (self.block, self.now, self.floor, self.stamped) = (block, 0, 0, false);
    }

    fn tick(&mut self) -> u32 {
        self.now = self.now.saturating_add(std::mem::take(&mut self.stamped).into());
        self.now
    }

    /// Whether `thread` is ordered after what `earlier`, of the same block, did at `time`.
    #[inline(always)]
    pub fn knows(&self, thread: u32, earlier: u32, time: u32, was_read: bool) -> bool {
        let (warp, lane) = (thread as usize / LANES, thread as usize % LANES);
        let (its_warp, its_lane) = (earlier as usize / LANES, earlier as usize % LANES);
        time < self.floor || {
            let own = &self.warps[warp];
            time < own.knowledge.warps[its_warp]
                || warp == its_warp
                    && (own.synced.knows(lane, its_lane, time) || was_read && own.met.knows(lane, its_lane, time))
        }
    }

    #[inline(always)]
    pub fn knows_other_blocks(&self, thread: u32) -> bool {
        self.warps[thread as usize / LANES].knowledge.remote.is_some()
    }

    #[inline(always)]
    pub fn knows_of_block(&self, thread: u32, block: u64, earlier: u32, time: u32, published: &Published) -> bool {
        self.warps[thread as usize / LANES].knowledge.covers_block(block, earlier, time, published)
    }

    fn remote_of(&self, thread: u32) -> Option<&Remote> {
        self.warps[thread as usize / LANES].knowledge.remote.as_deref()
    }

    /// The access is a block, a thread and a time.
    pub fn knows_of_launch(&self, thread: u32, launch: u64, access: (u64, u32, u32), published: &Published) -> bool {
        let known = self.remote_of(thread).and_then(|remote| remote.launches.get(&launch));
        known.is_some_and(|known| known.covers(access.0, access.1, access.2, published))
    }

    pub fn has_awaited_prerequisite(&self, thread: u32) -> bool {
        self.remote_of(thread).is_some_and(|remote| remote.follows_prerequisite)
    }

    fn learn_remotely(&mut self, warp: usize) -> &mut Remote {
        self.elaborate = true;
        Arc::make_mut(self.warps[warp].knowledge.remote.get_or_insert_default())
    }

    pub fn await_prerequisite(&mut self, warp: usize) {
        self.learn_remotely(warp).follows_prerequisite = true;
    }

    /// Call it after the flag is read.
    pub fn acquire_from_launch(
        &mut self,
        warp: usize,
        launch: u64,
        flags: impl Iterator<Item = u64>,
        theirs: &Published,
    ) {
        let published = theirs.lock();
        for released in flags.filter_map(|flag| published.flags.get(&flag).or(published.overflow.as_ref())) {
            let remote = self.learn_remotely(warp);
            remote.launches.entry(launch).or_default().join(released);
            // What that launch had learnt of earlier ones.
            released
                .launches
                .iter()
                .for_each(|(&number, known)| remote.launches.entry(number).or_default().join(known));
        }
    }

    pub fn warp_meets(&mut self, warp: usize, lanes: Mask, whole: bool, orders_memory: bool) {
        let now = self.tick();
        let clock = &mut self.warps[warp];
        (if orders_memory { &mut clock.synced } else { &mut clock.met }).meet(lanes, whole, now);
        self.elaborate |= !whole;
    }

    /// What a warp has done and learnt so far.
    fn snapshot(&mut self, warp: usize) -> Knowledge {
        self.elaborate = true;
        let mut knowledge = self.warps[warp].knowledge.clone();
        join(&mut knowledge.warps, &Row::splat(self.floor));
        knowledge.warps[warp] = self.tick();
        knowledge
    }

    /// A warp comes to a barrier that it may not wait at, so what it does next must not count.
    pub fn arrive(&mut self, warp: usize, id: u8) {
        let knowledge = self.snapshot(warp);
        self.flags.entry((true, u64::MAX - u64::from(id))).or_default().join(&knowledge);
    }

    pub fn signal(&mut self, warp: usize, signal: Signal) {
        let knowledge = self.snapshot(warp);
        self.signals.entry(signal).or_default()[0].join(&knowledge);
    }

    pub fn end_phase(&mut self, signal: Signal) {
        self.signals.entry(signal).and_modify(|[arrived, ended]| ended.clone_from(arrived));
    }

    pub fn see_phase(&mut self, warp: usize, signal: Signal) {
        self.signals.get(&signal).into_iter().for_each(|[_, ended]| self.warps[warp].knowledge.join(ended));
    }

    pub fn open_barrier(&mut self, id: u8, waiting: u32, whole_block: bool) {
        if whole_block {
            self.floor = self.tick();
        }
        if !self.elaborate {
            return;
        }
        self.share_locks(waiting);
        // A fence before the barrier counts for a flag that another thread sets after it.
        let mut shared = WarpClock {
            knowledge: self.flags.remove(&(true, u64::MAX - u64::from(id))).unwrap_or_default(),
            ..WarpClock::default()
        };
        for warp in each(waiting).map(|warp| &self.warps[warp]) {
            shared.knowledge.join(&warp.knowledge);
            for (all, own) in shared.fenced.iter_mut().zip(&warp.fenced) {
                own.iter().for_each(|own| all.get_or_insert_default().join(own));
            }
        }
        for warp in each(waiting) {
            (self.warps[warp].knowledge, self.warps[warp].fenced) = (shared.knowledge.clone(), shared.fenced.clone());
        }
    }

    pub fn has_locks(&self) -> bool {
        !self.held.is_empty()
    }

    pub fn proxy_fence(&mut self, warp: usize) {
        let knowledge = self.snapshot(warp);
        join(&mut self.proxied, &knowledge.warps);
    }

    #[inline(always)]
    pub fn is_behind_proxy_fence(&self, thread: u32, time: u32) -> bool {
        time < self.proxied[thread as usize / LANES]
    }

    pub fn fence(&mut self, warp: usize, scope: Scope) {
        let knowledge = self.snapshot(warp);
        let reach = if scope == Scope::Block { 1 } else { 2 };
        self.warps[warp].fenced[..reach].iter_mut().for_each(|fenced| fenced.get_or_insert_default().join(&knowledge));
    }

    /// Call it before the flag changes, so that whoever sees the change finds the clock.
    pub fn release(
        &mut self,
        warp: usize,
        shared: bool,
        flags: impl Iterator<Item = u64> + Clone,
        device: Option<&Published>,
    ) {
        if self.warps[warp].fenced[0].is_some() {
            let released = std::mem::take(&mut self.warps[warp].fenced);
            self.publish(&released, shared, flags, device);
            self.warps[warp].fenced = released;
        }
    }

    /// As a fence and then a release of a shared flag, but the fence counts for no other flag.
    pub fn release_all(&mut self, warp: usize, flag: u64, device: &Published) {
        let knowledge = Some(self.snapshot(warp));
        self.publish(&[knowledge.clone(), knowledge], true, [flag].into_iter(), Some(device));
    }

    fn publish(
        &mut self,
        released: &Released,
        shared: bool,
        flags: impl Iterator<Item = u64> + Clone,
        device: Option<&Published>,
    ) {
        let [Some(to_block), to_device] = released else { return };
        for address in flags.clone() {
            let address =
                if self.flags.len() < MOST_FLAGS || self.flags.contains_key(&(shared, address)) { address } else { 0 };
            self.flags.entry((shared, address)).or_default().join(to_block);
        }
        let (Some(released), Some(mut published)) = (to_device, device.map(Published::lock)) else { return };
        let Publications { tick, flags: clocks, overflow, by_block } = &mut *published;
        let own = by_block.entry(self.block).or_default();
        if own.last().is_none_or(|(_, times)| *times != released.warps) {
            *tick += 1;
            own.push((*tick, released.warps));
        }
        let published_at = own.last().map_or(0, |&(tick, _)| tick);
        if own.len() > MOST_PUBLICATIONS_KEPT {
            let (_, second) = own.remove(1);
            join(&mut own[0].1, &second);
        }
        for address in flags {
            let has_room = clocks.len() < MOST_FLAGS || clocks.contains_key(&address);
            let clock = Arc::make_mut(if has_room {
                clocks.entry(address).or_default()
            } else {
                overflow.get_or_insert_default()
            });
            released.remote.iter().for_each(|remote| clock.join(remote));
            clock.learn(self.block, &released.warps, published_at);
        }
    }

    /// Call it after the flag is read.
    pub fn acquire(
        &mut self,
        warp: usize,
        shared: bool,
        flags: impl Iterator<Item = u64> + Clone,
        device: Option<&Published>,
    ) {
        self.elaborate = true;
        let knowledge = &mut self.warps[warp].knowledge;
        let find = |address| self.flags.get(&(shared, address)).or_else(|| self.flags.get(&(shared, 0)));
        flags.clone().filter_map(find).for_each(|released| knowledge.join(released));
        if let Some(published) = device.map(Published::lock) {
            flags.for_each(|address| {
                knowledge.join_remote(published.flags.get(&address).or(published.overflow.as_ref()))
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn started(block: u64) -> Clocks {
        let mut clocks = Clocks::default();
        clocks.start(block, 2);
        clocks.stamped = true;
        clocks
    }

    #[test]
    fn partial_warp_syncs_order_their_lanes_transitively() {
        let mut clocks = started(0);
        clocks.warp_meets(0, 0b0011, false, true);
        clocks.warp_meets(0, 0b0110, false, true);
        assert!(clocks.knows(2, 0, 0, false) && !clocks.knows(0, 2, 0, false) && !clocks.knows(3, 0, 0, false));
    }

    #[test]
    fn a_flag_carries_only_fenced_writes_however_many_blocks_set_it() {
        let published = Published::default();
        for block in 0..100 {
            let mut clocks = started(block);
            clocks.fence(0, if block == 7 { Scope::Block } else { Scope::Device });
            clocks.release(0, false, [64].into_iter(), Some(&published));
        }
        let mut last = started(100);
        last.acquire(1, false, [64].into_iter(), Some(&published));
        let known = |block, earlier| last.knows_of_block(32, block, earlier, 0, &published);
        assert!((0..100).all(|block| known(block, 0) == (block != 7) && !known(block, 32)));
        assert!(!last.knows_of_block(0, 1, 0, 0, &published));
    }
}
