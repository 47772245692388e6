//! The clusters that have not started, and the order in which workers get them.

use super::Share;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// Neighbouring blocks share cache lines and pages, so a worker claims several if it may.
const LONGEST_CLAIM: u64 = 32;

/// A cluster to run out of order.
#[derive(Clone, Copy, Debug)]
pub struct Turn {
    pub cluster: u64,
    /// Its blocks get observers that see no other.
    pub alone: bool,
}

pub(super) struct Queue {
    listed: Option<Vec<Turn>>,
    length: u64,
    /// Some of the grid will not run.
    pub is_partial: bool,
    longest_claim: u64,
    claimed: AtomicU64,
}

impl Queue {
    pub fn in_order(clusters: u64, threads: usize) -> Queue {
        let longest_claim = (clusters / (16 * threads as u64)).clamp(1, LONGEST_CLAIM);
        Queue { listed: None, length: clusters, is_partial: false, longest_claim, claimed: AtomicU64::new(0) }
    }

    pub fn listed(turns: Vec<Turn>) -> Queue {
        Queue {
            length: turns.len() as u64,
            is_partial: true,
            listed: Some(turns),
            longest_claim: 1,
            claimed: AtomicU64::new(0),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.claimed.load(Relaxed) >= self.length
    }

    pub fn close(&mut self) -> u64 {
        self.is_partial |= *self.claimed.get_mut() < self.length;
        self.length = self.length.min(*self.claimed.get_mut());
        self.length
    }

    /// The next places in the queue.
    pub fn claim(&self, wanted: u64) -> Range<u64> {
        let count = wanted.clamp(1, self.longest_claim);
        let first = self.claimed.fetch_add(count, Relaxed);
        first..(first + count).min(self.length)
    }

    /// The cluster at a place. A seed reorders those within each `wave` that the GPU would hold at once.
    pub fn cluster_at(&self, place: u64, seed: Option<u64>, wave: u64) -> (u64, Share) {
        let place = seed.map_or(place, |seed| self.shuffled(place, seed, wave));
        match self.listed.as_ref().map(|turns| turns[place as usize]) {
            None => (place, Share::InOrder),
            Some(Turn { cluster, alone: false }) => (cluster, Share::Listed),
            Some(Turn { cluster, alone: true }) => (cluster, Share::Alone { cluster }),
        }
    }

    fn shuffled(&self, place: u64, seed: u64, wave: u64) -> u64 {
        // A prime larger than any wave has no factor in common with it, so its multiples visit every block.
        const PRIMES: [u64; 4] = [1_000_003, 1_299_709, 2_750_159, 7_368_787];
        let first = place / wave * wave;
        let size = wave.min(self.length - first);
        let mut random = fastrand::Rng::with_seed(seed);
        let within = ((place - first) * PRIMES[random.usize(..PRIMES.len())] + random.u64(..size)) % size;
        first + if random.bool() { within } else { size - 1 - within }
    }
}
