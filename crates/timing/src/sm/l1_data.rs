//! The stage of L1 that reads and writes the banks, one wavefront a cycle.
//!
//! A load whose data is not there yet leaves the pipeline after its lookups, and makes its wavefronts once the data
//! has come. So its bank conflicts hold up no other instruction, as `in_flight` shows, but they add to its latency.

use super::backing::Server;
use std::collections::VecDeque;
use std::ops::Range;

#[derive(Default)]
pub struct DataStage {
    /// All wavefronts in the order of their issue, which bounds their rate.
    rate: Server,
    /// The cycles that waiting loads will take, in order. Their data does not come in the order of their issue.
    booked: VecDeque<Range<u64>>,
    /// When each waiting load is done, and its lookups.
    waiting: VecDeque<(f64, u32)>,
    waiting_lookups: u32,
}

impl DataStage {
    /// Returns the earliest that the first of these wavefronts can be made.
    pub fn take(&mut self, now: f64, wavefronts: f64) -> f64 {
        self.rate.serve(now, wavefronts)
    }

    /// Returns when the waiting loads have no more than `most` lookups.
    pub fn room_at(&mut self, mut now: f64, most: u32) -> f64 {
        while let Some(&(done, lookups)) = self.waiting.front()
            && (done <= now || self.waiting_lookups > most)
        {
            now = now.max(done);
            self.waiting_lookups -= lookups;
            self.waiting.pop_front();
        }
        now
    }

    pub fn add_waiting(&mut self, done: f64, lookups: u32) {
        self.waiting.push_back((done, lookups));
        self.waiting_lookups += lookups;
    }

    /// Takes the first free cycles from the data's `arrival` on, and returns the end of the last.
    pub fn book(&mut self, now: u64, arrival: u64, wavefronts: u64) -> u64 {
        let past = self.booked.partition_point(|taken| taken.end <= now);
        self.booked.drain(..past);
        let first = self.booked.partition_point(|taken| taken.end <= arrival);
        let mut joined = arrival..arrival + wavefronts;
        while let Some(taken) = self.booked.get(first).filter(|taken| taken.start < joined.end) {
            joined.end += taken.end - taken.start.max(arrival);
            joined.start = joined.start.min(taken.start);
            self.booked.remove(first);
        }
        self.booked.insert(first, joined.clone());
        joined.end
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn a_booking_takes_the_first_free_cycles() {
        let mut random = fastrand::Rng::with_seed(5);
        let (mut stage, mut taken, mut now) = (DataStage::default(), BTreeSet::new(), 0);
        for _ in 0..2000 {
            now += random.u64(..40);
            let (arrival, wavefronts) = (now + random.u64(..500), random.u64(1..=32));
            let free: Vec<_> = (arrival..).filter(|cycle| !taken.contains(cycle)).take(wavefronts as usize).collect();
            assert_eq!(stage.book(now, arrival, wavefronts), free[free.len() - 1] + 1);
            taken.extend(free);
        }
    }
}
