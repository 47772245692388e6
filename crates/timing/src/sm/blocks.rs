//! Blocks come to the SM, meet at barriers and leave.

use super::Sm;
use super::scheduler::{Candidate, NEVER};
use super::warp::Warp;
use crate::step::Port;
use warpsight_lanes::each;
use warpsight_report::stalls::Reason;

/// Those that code can name, then one for each warpgroup.
const BARRIERS: usize = 24;

/// Room for one block.
#[derive(Clone, Default)]
pub struct Place {
    /// When a block can start here. `NEVER` while one runs.
    pub free_at: u64,
    live_warps: u32,
    /// The block's index among the SM's.
    turn: usize,
    barriers: [Barrier; BARRIERS],
    pub phases: crate::hash::AddressMap<super::units::Phase>,
    /// By shared address, when an atomic's loop last changed it.
    pub changed_at: crate::hash::AddressMap<u64>,
}

#[derive(Clone, Copy, Default)]
struct Barrier {
    arrivals: u32,
    /// `None` for all the warps that live.
    expected: Option<u32>,
    /// A bit per warp of the block.
    waiting: u32,
    last_arrival: u64,
}

impl Sm<'_> {
    /// When the next block starts, and where.
    pub(super) fn next_block(&self) -> (u64, usize) {
        let turn = self.outcome.spans.len();
        let places = self.places.iter().enumerate().map(|(index, place)| (place.free_at, index));
        let (free_at, place) = places.min().filter(|_| turn < self.blocks.len()).unwrap_or((NEVER, 0));
        let paced = self.outcome.spans.last().map_or(0, |last| last.start + self.block_interval);
        (free_at.max(paced), place)
    }

    pub(super) fn start_block(&mut self, now: u64, place: usize) {
        let (turn, launch) = (self.outcome.spans.len(), &self.timing.launch);
        let traces = &self.blocks[turn].warps;
        self.places[place] = Place { free_at: NEVER, live_warps: traces.len() as u32, turn, ..Place::default() };
        self.outcome.spans.push(now..now);
        for (index, trace) in traces.iter().enumerate() {
            let (slot, started) = (place * traces.len() + index, now + index as u64);
            let warp = Warp::new(trace, place, started);
            match self.warps.get_mut(slot) {
                Some(old) => *old = warp,
                None => self.warps.push(warp),
            }
            let candidate =
                Candidate { warp: slot, block: place, ready_at: NEVER, port: Port::None, shut_before: None };
            self.scheduler_of(slot).candidates.push(candidate);
        }
        for slot in place * traces.len()..(place + 1) * traces.len() {
            let fetched = (self.warps[slot].started + launch.warp_start).max(self.timing.fetch.first_latency);
            if !self.warps[slot].has_ended {
                let line = self.steps[self.warps[slot].site as usize].address / super::CODE_LINE_BYTES;
                let fetched = fetched.max(self.instructions.fetch(line, now, true));
                self.stall(slot, fetched, Reason::NoInstruction, self.warps[slot].site);
            }
            self.prepare(slot);
        }
    }

    /// The warp is counted in at `at`. If it `waits`, it is not prepared until the barrier opens.
    pub(super) fn arrive(&mut self, slot: usize, id: u8, expected: Option<u8>, at: u64, waits: bool) {
        let (place, id) = (self.warps[slot].block, usize::from(id) % BARRIERS);
        let barrier = &mut self.places[place].barriers[id];
        barrier.arrivals += 1;
        barrier.expected = expected.map(u32::from);
        barrier.last_arrival = barrier.last_arrival.max(at);
        barrier.waiting |= u32::from(waits) << (slot % self.warps_per_block);
        self.open_if_complete(place, id, at);
    }

    fn open_if_complete(&mut self, place: usize, id: usize, at: u64) {
        let Place { live_warps, barriers, .. } = &self.places[place];
        if barriers[id].arrivals >= barriers[id].expected.unwrap_or(*live_warps).max(1) {
            self.open(place, id, at);
        }
    }

    fn open(&mut self, place: usize, id: usize, at: u64) {
        let barrier = std::mem::take(&mut self.places[place].barriers[id]);
        let opens_at = barrier.last_arrival.max(at) + self.timing.address_unit.barrier_latency;
        for index in each(barrier.waiting) {
            let slot = place * self.warps_per_block + index;
            self.stall(slot, opens_at, Reason::Barrier, self.warps[slot].issued);
            self.prepare(slot);
        }
    }

    /// A trace that was cut short may leave warps at a barrier for ever. Returns whether there were any.
    pub(super) fn open_stuck_barriers(&mut self, now: u64) -> bool {
        let mut all = (0..self.places.len()).flat_map(|place| (0..BARRIERS).map(move |id| (place, id)));
        let stuck = all.find(|&(place, id)| self.places[place].barriers[id].waiting != 0);
        stuck.map(|(place, id)| self.open(place, id, now)).is_some()
    }

    pub(super) fn retire(&mut self, slot: usize) {
        let (launch, warp) = (&self.timing.launch, &self.warps[slot]);
        let (exited, site, draining, place) = (warp.charged_until, warp.site, warp.draining, warp.block);
        let left = draining.until.max(exited + launch.exit + launch.drain);
        self.stall(slot, exited + launch.exit, Reason::BranchResolving, site);
        self.stall(slot, exited + launch.exit + launch.drain, Reason::Drain, site);
        self.stall(slot, left, Reason::Drain, draining.site);
        self.scheduler_of(slot).candidates.retain(|candidate| candidate.warp != slot);
        self.outcome.warp_cycles += left - self.warps[slot].started;
        let Place { free_at, live_warps, turn, .. } = &mut self.places[place];
        let span = &mut self.outcome.spans[*turn];
        span.end = span.end.max(left);
        *live_warps -= 1;
        if *live_warps == 0 {
            *free_at = span.end + launch.block_turnaround;
            self.upcoming = self.next_block();
        }
        (0..BARRIERS).for_each(|id| self.open_if_complete(place, id, exited));
    }
}
