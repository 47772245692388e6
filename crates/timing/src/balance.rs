//! Deals all of a grid's blocks to the SMs, to find when the last one ends.
//!
//! A block is known here only by its [`Work`]. The blocks on an SM advance together along their longest warps, at a
//! pace that is set by latency while few warps run, and by the SM's busiest unit when many do. A simulated SM says
//! where it lies between the two.

use crate::trace::Work;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// The time for one instruction of each block's longest warp.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    /// With the SM to itself.
    pub alone: f64,
    /// At the busiest unit's peak, for each warp that runs.
    pub per_warp: f64,
}

impl Pace {
    /// One that is 1 with so many `warps` running, which keep the busiest unit at `utilisation` of its peak.
    pub fn observed(warps: f64, utilisation: f64) -> Pace {
        let utilisation = utilisation.clamp(0.0, 1.0);
        Pace { alone: (1.0 - utilisation.powi(3)).cbrt(), per_warp: utilisation / warps.max(1.0) }
    }

    /// The same with so many `warps`, where a block is known to take `alone` by itself.
    pub fn knowing_alone(self, alone: f64, warps: f64) -> Pace {
        let observed = self.with(warps);
        let alone = alone.min(observed);
        let crowding = (observed.powi(3) - alone.powi(3)).cbrt();
        Pace { alone, per_warp: self.per_warp.max(crowding / warps.max(1.0)) }
    }

    pub fn times(self, factor: f64) -> Pace {
        Pace { alone: self.alone * factor, per_warp: self.per_warp * factor }
    }

    /// The greater of the two limits, with the corner rounded as queues round it.
    pub fn with(self, warps: f64) -> f64 {
        (self.alone.powi(3) + (self.per_warp * warps).powi(3)).cbrt()
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Block {
    /// Instructions, one after another.
    pub length: f64,
    /// How many warps run them, on average.
    pub warps: f64,
}

impl From<Work> for Block {
    fn from(work: Work) -> Block {
        let length = work.longest_warp.max(1) as f64;
        Block { length, warps: work.total as f64 / length }
    }
}

#[derive(Clone, Default)]
struct Sm {
    /// Each with the length that it has left.
    resident: Vec<Block>,
    now: f64,
}

impl Sm {
    /// Runs until a block ends, and leaves that block's place free.
    fn run(&mut self, pace: Pace) {
        let shortest = self.resident.iter().enumerate().min_by(|a, b| a.1.length.total_cmp(&b.1.length));
        let Some((place, &Block { length, .. })) = shortest else { return };
        self.now += length * pace.with(self.resident.iter().map(|block| block.warps).sum());
        self.resident.swap_remove(place);
        self.resident.iter_mut().for_each(|block| block.length -= length);
    }
}

pub struct Schedule {
    pub starts: Vec<f64>,
    pub end: f64,
}

/// The first wave is dealt in turn, and each later block takes the first place to fall free.
pub fn schedule(mut blocks: impl Iterator<Item = Block>, sm_count: usize, places: usize, pace: Pace) -> Schedule {
    let mut sms = vec![Sm::default(); sm_count];
    let mut starts = Vec::new();
    for (index, block) in blocks.by_ref().take(sm_count * places).enumerate() {
        sms[index % sm_count].resident.push(block);
        starts.push(0.0);
    }
    // Times are never negative, so their bits sort as they do. SMs that are free together take turns.
    let mut free_at = BinaryHeap::new();
    for (index, sm) in sms.iter_mut().enumerate() {
        sm.run(pace);
        free_at.push(Reverse((sm.now.to_bits(), index, index)));
    }
    for block in blocks {
        let Some(mut next) = free_at.peek_mut() else { break };
        let index = next.0.2;
        let sm = &mut sms[index];
        starts.push(sm.now);
        sm.resident.push(block);
        sm.run(pace);
        *next = Reverse((sm.now.to_bits(), starts.len(), index));
    }
    for sm in &mut sms {
        while !sm.resident.is_empty() {
            sm.run(pace);
        }
    }
    Schedule { starts, end: sms.iter().map(|sm| sm.now).fold(0.0, f64::max) }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LATENCY_BOUND: Pace = Pace { alone: 1.0, per_warp: 0.0 };
    const THROUGHPUT_BOUND: Pace = Pace { alone: 0.0, per_warp: 1.0 };

    #[test]
    fn a_schedule_ends_between_the_bounds_of_list_scheduling() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..200 {
            let (sms, places) = (random.usize(1..6), random.usize(1..5));
            let block = |_| Block { length: random.u32(1..1000).into(), warps: random.u32(1..9).into() };
            let blocks: Vec<_> = (0..1 + sms * places * 3).map(block).collect();
            let longest = blocks.iter().map(|block| block.length).fold(0.0, f64::max);
            let per_place = blocks.iter().map(|block| block.length).sum::<f64>() / (sms * places) as f64;
            let end = schedule(blocks.iter().copied(), sms, places, LATENCY_BOUND).end;
            assert!((longest.max(per_place) - 1e-6..=per_place + longest).contains(&end));

            let work: f64 = blocks.iter().map(|block| block.length * block.warps).sum();
            let on_one_sm = schedule(blocks.iter().copied(), 1, places, THROUGHPUT_BOUND).end;
            assert!((on_one_sm / work - 1.0).abs() < 1e-9);
        }
    }

    #[test]
    fn an_observed_pace_is_one_where_it_was_observed() {
        for utilisation in [0.0, 0.3, 0.9, 1.0] {
            let pace = Pace::observed(24.0, utilisation);
            assert!((pace.with(24.0) - 1.0).abs() < 1e-9 && pace.with(240.0) >= 10.0 * utilisation - 1e-9);
        }
    }
}
