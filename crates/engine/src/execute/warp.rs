//! A warp under independent thread scheduling: groups of lanes that split, wait and merge.
//!
//! As on Volta and later, the smaller side of a branch runs first, and on a tie the side that does not
//! jump. Lanes merge at `BSYNC`, `WARPSYNC` and `BAR`, and when the warp turns to lanes that
//! were left at one address. Hardware also lets lanes leave a `BSYNC` early, on a timer. We do so
//! only when waiting would never end.

use super::Context;
use crate::WarpPosition;
use crate::registers::Registers;
use std::collections::VecDeque;
use std::hash::{Hash, Hasher};
use warpsight_lanes::{Mask, Row, each};
use warpsight_sass::isa::WarpSyncKind;

/// Lanes that have yielded this often are taken to be waiting for those at a `BSYNC`, as in a spin lock.
const YIELDS_BEFORE_RELEASE: u32 = 256;
const TURNS_BEFORE_SWITCH: u32 = 256;
/// A GPU has one mask a convergence barrier, so lanes at different depths of a recursion upset each other's, and may
/// come back apart. Barriers from this number on do the same. They serve only where that can't change a result.
pub const IN_CALL: u8 = 16;

/// Lanes that run together.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Split {
    pub site: usize,
    pub lanes: Mask,
    pub manner: Manner,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u32)]
pub enum Manner {
    Ordinary,
    /// It must start apart from other lanes at its address.
    Exclusive,
    /// It is between `WARPSYNC.COLLECTIVE` and `ENDCOLLECTIVE`, and stays apart too.
    Collective,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Wait {
    Rejoin {
        barrier: u8,
        expected: Mask,
    },
    WarpSync(WarpSyncKind),
    /// For the values of members at other addresses.
    Exchange,
    /// For any phase of an mbarrier or of the cluster's barrier to end, and then they try again.
    Signal,
    /// For the rest of the warp, and then unless it only arrives, for the barrier to open.
    Barrier {
        id: u8,
        threads: Option<u32>,
        arrives_only: bool,
    },
}

pub struct Warp {
    pub index: usize,
    pub registers: Registers,
    /// A row per word of the stack, as the GPU interleaves it.
    pub local: Vec<Row>,
    pub live: Mask,
    pub executed: u64,
    pub turn_ends: u64,
    /// Cycles spent in `NANOSLEEP`.
    pub slept: u64,
    /// For each convergence barrier, whom each lane expects there.
    pub rejoin_masks: [Row; 2 * IN_CALL as usize],
    /// The lanes that last moved a value to a uniform register.
    pub made_uniform: Mask,
    /// The mask that each lane last gave to `WARPSYNC`.
    pub members: Row,
    /// What lanes have put into an exchange between addresses, and which have.
    pub offers: [Row; 2],
    pub offered: Mask,
    /// How many voted at the last reducing barrier, and its verdict.
    pub barrier_result: (u32, bool),
    /// The phase of the cluster's barrier in which it last arrived, and its lanes that did.
    pub cluster_arrival: (u32, Mask),
    /// Its wait on an mbarrier has run out.
    pub timed_out: bool,
    pub waiting: Vec<(Split, Wait)>,
    ready: VecDeque<Split>,
    /// All its live lanes, at its start or at a barrier. That is so common that it is kept out of the lists.
    together: Option<Split>,
    /// The barrier for the whole block that holds those.
    pub held: Option<u8>,
    yields: u32,
    pauses: u32,
}

impl Warp {
    pub fn new(index: usize, context: &Context) -> Warp {
        Warp {
            index,
            registers: Registers::new(&context.launch.program.layout, context.pool.clone()),
            local: Vec::new(),
            live: 0,
            executed: 0,
            turn_ends: 0,
            slept: 0,
            rejoin_masks: [Row::ZERO; 2 * IN_CALL as usize],
            made_uniform: 0,
            members: Row::ZERO,
            offers: [Row::ZERO; 2],
            offered: 0,
            barrier_result: (0, false),
            cluster_arrival: (0, 0),
            timed_out: false,
            waiting: Vec::new(),
            ready: VecDeque::new(),
            together: None,
            held: None,
            yields: 0,
            pauses: 0,
        }
    }

    pub fn start(&mut self, lanes: Mask) {
        (self.live, self.executed, self.slept, self.yields, self.pauses, self.offered) = (lanes, 0, 0, 0, 0, 0);
        (self.cluster_arrival, self.timed_out) = ((u32::MAX, 0), false);
        self.local.clear();
        self.together = Some(Split { site: 0, lanes, manner: Manner::Ordinary });
    }

    #[inline(always)]
    pub fn can_run(&self) -> bool {
        self.held.is_none() && (self.together.is_some() || !self.ready.is_empty())
    }

    /// The next lanes to run in this turn.
    #[inline(always)]
    pub fn next_split(&mut self) -> Option<Split> {
        match self.together {
            Some(_) if self.held.is_some() => None,
            Some(_) => self.together.take().map(|split| {
                if split.manner == Manner::Exclusive { Split { manner: Manner::Ordinary, ..split } } else { split }
            }),
            None if self.live == 0 => None,
            None => self.next_of_several(),
        }
    }

    #[inline(always)]
    fn next_of_several(&mut self) -> Option<Split> {
        if self.ready.is_empty() && self.waiting.len() > 1 && self.lanes_waiting(|wait| wait == Wait::Signal) == 0 {
            // Nothing else can move, so the lanes that are awaited will not come first.
            self.release_rejoins();
        }
        let mut next = self.ready.pop_back_if(|_| self.executed < self.turn_ends)?;
        if next.manner == Manner::Exclusive {
            next.manner = Manner::Ordinary;
        } else if next.manner == Manner::Ordinary && !self.ready.is_empty() {
            self.ready.retain(|other| {
                let joins = other.site == next.site && other.manner == Manner::Ordinary;
                next.lanes |= if joins { other.lanes } else { 0 };
                !joins
            });
        }
        Some(next)
    }

    /// These lanes run when the current ones stop.
    #[inline(always)]
    pub fn resume(&mut self, split: Split) {
        self.ready.push_back(split);
    }

    /// The turn is over. These lanes go on in the next, unless the others have been kept waiting too long.
    pub fn pause(&mut self, split: Split) {
        self.pauses = self.pauses.wrapping_add(1);
        if self.pauses.is_multiple_of(TURNS_BEFORE_SWITCH) {
            self.ready.push_front(split);
        } else {
            let manner = if split.manner == Manner::Ordinary { Manner::Exclusive } else { split.manner };
            self.ready.push_back(Split { manner, ..split });
        }
    }

    pub fn give_way(&mut self, split: Split) {
        self.ready.push_front(split);
        self.turn_ends = 0;
        self.yields = self.yields.wrapping_add(1);
        if self.yields.is_multiple_of(YIELDS_BEFORE_RELEASE) {
            self.release_rejoins();
        }
    }

    #[inline(always)]
    pub fn wait(&mut self, split: Split, wait: Wait) {
        if let Wait::Barrier { id, threads: None, arrives_only: false } = wait
            && split.lanes == self.live
        {
            return (self.together, self.held) = (Some(split), Some(id));
        }
        self.waiting.push((split, wait));
        match wait {
            Wait::Rejoin { .. } => self.settle_rejoin(wait),
            Wait::WarpSync(_) => self.settle_warp_syncs(),
            Wait::Exchange | Wait::Signal | Wait::Barrier { .. } => {}
        }
    }

    /// Ends any wait for a signal, and returns whether there was one. With `widely`, also a wait for those lanes.
    pub fn time_out(&mut self, widely: bool) -> bool {
        let lanes = self.lanes_waiting(|wait| wait == Wait::Signal);
        if lanes != 0 && widely {
            self.release_rejoins();
        }
        self.release(lanes);
        self.timed_out = lanes != 0;
        self.timed_out
    }

    /// The barrier that all its live lanes are at, if it is not `held`.
    #[inline(always)]
    pub fn barrier(&self) -> Option<Wait> {
        let &(_, wait) = self.waiting.first()?;
        (self.lanes_waiting(|other| other == wait) == self.live).then_some(wait)
    }

    #[inline(always)]
    pub fn pass_barrier(&mut self) {
        if self.held.take().is_none() {
            self.release(self.live);
        }
    }

    #[inline(always)]
    pub fn exit(&mut self, lanes: Mask) {
        self.live &= !lanes;
        if !self.waiting.is_empty() {
            self.settle();
        }
    }

    /// `lanes` will not come to this `BSYNC`.
    pub fn leave(&mut self, left: u8, lanes: Mask) {
        self.stop_expecting(left, lanes);
        // Only the newest wait counts: older ones belong to callers, which saved the barrier.
        let on_it = |wait: &Wait| matches!(*wait, Wait::Rejoin { barrier, expected } if barrier == left && expected & lanes != 0);
        let newest = self.waiting.iter().map(|&(_, wait)| wait).rfind(on_it);
        for (_, wait) in self.waiting.iter_mut().filter(|(_, wait)| Some(*wait) == newest) {
            if let Wait::Rejoin { expected, .. } = wait {
                *expected &= !lanes;
            }
        }
        self.settle();
    }

    #[inline(always)]
    pub fn expect(&mut self, barrier: u8, lanes: Mask, expected: Row) {
        let masks = &mut self.rejoin_masks[usize::from(barrier)];
        *masks = if barrier < IN_CALL { expected.select(lanes, masks) } else { Row::splat(expected.first(lanes)) };
    }

    fn stop_expecting(&mut self, barrier: u8, lanes: Mask) {
        let masks = &mut self.rejoin_masks[usize::from(barrier)];
        let theirs = masks.first(lanes);
        *masks = masks.map(|mask| if mask == theirs { mask & !lanes } else { mask });
    }

    /// Whether these lanes are all that they expect at a convergence barrier.
    #[inline(always)]
    pub fn are_all_present(&self, lanes: Mask, barrier: u8) -> bool {
        let masks = &self.rejoin_masks[usize::from(barrier)];
        let expected = masks.first(lanes);
        expected & self.live & !lanes == 0 && lanes & !masks.equal_to(expected) == 0
    }

    /// Returns whether the lanes must wait.
    #[inline(always)]
    pub fn rejoin(&mut self, split: Split, barrier: u8) -> bool {
        if self.are_all_present(split.lanes, barrier) {
            return false;
        }
        let (masks, mut rest) = (self.rejoin_masks[usize::from(barrier)], split.lanes);
        while rest != 0 {
            let expected = masks.first(rest);
            let lanes = rest & masks.equal_to(expected);
            self.wait(Split { lanes, ..split }, Wait::Rejoin { barrier, expected });
            rest &= !lanes;
        }
        true
    }

    fn settle(&mut self) {
        for index in (0..self.waiting.len()).rev() {
            if let Some(&(_, wait)) = self.waiting.get(index) {
                self.settle_rejoin(wait);
            }
        }
        self.settle_warp_syncs();
    }

    #[inline(always)]
    fn settle_rejoin(&mut self, wait: Wait) {
        if let Wait::Rejoin { expected, .. } = wait {
            let arrived = self.lanes_waiting(|other| other == wait);
            if expected & self.live & !arrived == 0 {
                self.release(arrived);
                self.yields = 0;
            }
        }
    }

    fn settle_warp_syncs(&mut self) {
        let arrived = self.lanes_waiting(|wait| matches!(wait, Wait::WarpSync(_)));
        let complete = each(arrived).filter(|&lane| self.members[lane] & self.live & !arrived == 0);
        let complete = complete.fold(0, |lanes, lane| lanes | 1 << lane);
        let apart = complete & self.lanes_waiting(|wait| wait != Wait::WarpSync(WarpSyncKind::Plain));
        self.release(complete & !apart);
        for (_, group) in self.members.groups(apart) {
            self.release(group);
        }
    }

    #[cold]
    fn release_rejoins(&mut self) {
        let rejoins = self.waiting.iter().filter_map(|&(_, wait)| match wait {
            Wait::Rejoin { barrier, .. } => Some((barrier, wait)),
            _ => None,
        });
        if let Some((barrier, wait)) = rejoins.max_by_key(|&(barrier, _)| barrier >= IN_CALL) {
            let arrived = self.lanes_waiting(|other| other == wait);
            self.release(arrived);
            self.stop_expecting(barrier, arrived);
        }
    }

    #[inline(always)]
    pub fn lanes_waiting(&self, wanted: impl Fn(Wait) -> bool) -> Mask {
        self.waiting.iter().filter(|(_, wait)| wanted(*wait)).fold(0, |lanes, (split, _)| lanes | split.lanes)
    }

    /// Ends the wait of these lanes. Those at one address go on together.
    #[inline]
    pub fn release(&mut self, lanes: Mask) {
        if let Some((split, _)) = self.waiting.pop_if(|(split, _)| split.lanes == lanes) {
            return self.resume(split);
        }
        let already_ready = self.ready.len();
        self.waiting.retain_mut(|(split, _)| {
            let freed = Split { lanes: split.lanes & lanes, ..*split };
            match self.ready.range_mut(already_ready..).find(|other| other.site == freed.site) {
                Some(other) => other.lanes |= freed.lanes,
                None if freed.lanes != 0 => self.ready.push_back(freed),
                None => {}
            }
            split.lanes &= !lanes;
            split.lanes != 0
        });
    }

    /// All but what only the clock shows.
    pub fn hash_state(&self, hasher: &mut impl Hasher) {
        self.registers.hash_state(hasher);
        let rows = self.local.iter().chain(&self.rejoin_masks).chain(&self.offers).chain([&self.members]);
        rows.for_each(|row| row.0.hash(hasher));
        (self.live, self.offered, self.barrier_result, self.cluster_arrival, self.timed_out).hash(hasher);
        (&self.waiting, &self.ready, self.together, self.held).hash(hasher);
        // These decide when other lanes get their turn.
        if self.ready.len() > 1 {
            (self.pauses % TURNS_BEFORE_SWITCH).hash(hasher);
        }
        if self.waiting.iter().any(|(_, wait)| matches!(wait, Wait::Rejoin { .. })) {
            (self.yields % YIELDS_BEFORE_RELEASE).hash(hasher);
        }
    }

    pub fn positions(&self) -> impl Iterator<Item = WarpPosition> {
        let position =
            |split: &Split, site, blocked| WarpPosition { warp: self.index, lanes: split.lanes, site, blocked };
        let blocked = self.waiting.iter().map(move |(split, wait)| {
            position(split, split.site - usize::from(!matches!(wait, Wait::Exchange | Wait::Signal)), true)
        });
        let together = self
            .together
            .iter()
            .map(move |split| position(split, split.site - usize::from(self.held.is_some()), self.held.is_some()));
        self.ready.iter().map(move |split| position(split, split.site, false)).chain(blocked).chain(together)
    }
}
