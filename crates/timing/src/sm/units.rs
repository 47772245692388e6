//! The units that go on by themselves: the tensor cores' `wgmma`, textures, and asynchronous copies with the
//! barriers that tell of their end.

use super::Sm;
use super::load_store::{Request, Served};
use super::warp::Pending;
use crate::step::{Kind, Port, Step};
use crate::trace::Touch;
use warpsight_lanes::each;
use warpsight_report::stalls::Reason;

/// One phase of an mbarrier, or of the cluster's barrier.
#[derive(Clone, Copy, Default)]
pub struct Phase {
    arrivals: u32,
    last_arrival: u64,
    /// Known once a warp waits.
    needed: u32,
    /// A bit per warp of the block.
    waiting: u32,
}

impl<'a> Sm<'a> {
    /// A warp's part of a `wgmma`, which takes its tensor core and shared memory at once.
    pub(super) fn multiply_in_group(&mut self, slot: usize, step: &Step, now: u64, passes: u8) -> Served {
        let timing = &self.timing.tensor;
        let operands_read = self.load_store.read_matrices(now, passes);
        let scheduler = self.scheduler_of(slot);
        let start = scheduler.tensor_free_at.max(now);
        scheduler.tensor_free_at = (start + u64::from(step.interval)).max(operands_read);
        let done = scheduler.tensor_free_at + timing.group_latency;
        scheduler.enqueue(now, Port::Warpgroup, start, timing.group_queue);
        let held = f64::from(step.interval) / self.schedulers.len() as f64;
        Served { read: start, left: start, done, held, passes: passes.into() }
    }

    /// `cycles` are those of the filter, which works beside L1.
    pub(super) fn texture(&mut self, step: &Step, now: u64, cycles: u8, lines: &'a [Touch]) -> Served {
        let start = self.texture_free_at.max(now);
        let request = Request { kind: step.kind, passes: 1, lines, stack: None, bypasses_l1: false, merges: false };
        let fetched = self.load_store.cached(now, request);
        self.texture_free_at = (start + u64::from(cycles)).max(fetched.left);
        let done =
            (self.texture_free_at + self.timing.load_store.l1_latency).max(fetched.done) + self.timing.texture.latency;
        Served {
            read: start.max(now + 1),
            left: self.texture_free_at,
            done,
            held: f64::from(cycles).max(fetched.held),
            ..fetched
        }
    }

    pub(super) fn signal(&mut self, slot: usize, phase: u32, at: u64) {
        let place = self.warps[slot].block;
        let state = self.places[place].phases.entry(phase.into()).or_default();
        (state.arrivals, state.last_arrival) = (state.arrivals + 1, state.last_arrival.max(at));
        if state.arrivals >= state.needed {
            self.end_phase(place, phase.into());
        }
    }

    /// The warp is prepared once the phase has had its arrivals.
    pub(super) fn await_phase(&mut self, slot: usize, phase: u32, needed: u32) {
        let place = self.warps[slot].block;
        let state = self.places[place].phases.entry(phase.into()).or_default();
        (state.needed, state.waiting) = (needed, state.waiting | 1 << (slot % self.warps_per_block));
        if state.arrivals >= needed {
            self.end_phase(place, phase.into());
        }
    }

    fn end_phase(&mut self, place: usize, phase: u64) {
        let Some(state) = self.places[place].phases.get_mut(&phase) else { return };
        let (waiting, ended) = (std::mem::take(&mut state.waiting), state.last_arrival);
        for slot in each(waiting).map(|index| place * self.warps_per_block + index).collect::<Vec<_>>() {
            let site = self.warps[slot].issued;
            let reason = if self.steps[site as usize].kind == Kind::ClusterBarrier {
                Reason::Barrier
            } else {
                Reason::LongScoreboard
            };
            self.stall(slot, ended, reason, site);
            self.prepare(slot);
        }
    }

    /// As [`Sm::open_stuck_barriers`].
    pub(super) fn end_stuck_phase(&mut self) -> bool {
        let phases = self
            .places
            .iter()
            .enumerate()
            .flat_map(|(place, it)| it.phases.iter().map(move |(&phase, it)| (phase, place, it.waiting)));
        let stuck = phases.filter(|&(_, _, waiting)| waiting != 0).min();
        stuck.map(|(phase, place, _)| self.end_phase(place, phase)).is_some()
    }

    /// Waits until no more than `pending` of the results on a scoreboard are on their way.
    pub(super) fn await_count(&mut self, slot: usize, scoreboard: u8, pending: u8) {
        let counted = self.warps[slot].counted.iter().rev().filter(|(its, _)| *its == scoreboard);
        if let Some(&(_, Pending { until, site, reason })) = counted.skip(pending.into()).max_by_key(|(_, it)| it.until)
        {
            self.stall(slot, until, reason, site);
        }
    }
}
