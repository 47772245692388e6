//! Most shared reads come between two barriers with no write nearby, where they can't race. So they are only
//! listed, and get stamps if such a write does come.

use super::cells::{Cells, Touch};
use super::stamp::Stamp;

/// Past these, the reads are stamped.
const MOST_READS: usize = 1 << 15;
const MOST_PATTERNS: usize = 1 << 12;

#[derive(Default)]
pub struct DeferredReads {
    reads: Vec<Read>,
    /// The first read of each lane pattern, with all its lanes.
    patterns: Vec<Touch>,
    /// For each memory site, a pattern's version and its place in `patterns`.
    known: Vec<(u64, u32)>,
}

struct Read {
    stamp: Stamp,
    origin: u32,
    pattern: u32,
}

impl DeferredReads {
    pub fn new(sites: usize) -> Self {
        DeferredReads { known: vec![(0, 0); sites], ..DeferredReads::default() }
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.reads.len() == MOST_READS || self.patterns.len() == MOST_PATTERNS
    }

    #[inline(always)]
    pub fn add(&mut self, site: usize, version: u64, origin: u32, stamp: Stamp, touch: impl FnOnce() -> Touch) {
        let known = &mut self.known[site];
        if known.0 != version {
            *known = (version, self.patterns.len() as u32);
            self.patterns.push(touch());
        }
        self.reads.push(Read { stamp, origin, pattern: known.1 });
    }

    #[inline(always)]
    pub fn forget(&mut self) {
        self.reads.clear();
        if self.patterns.len() > MOST_PATTERNS / 8 {
            self.patterns.clear();
            self.known.fill((0, 0));
        }
    }

    #[inline(always)]
    pub fn stamp(&mut self, cells: &Cells) {
        let mut last = None;
        for read in &self.reads {
            let pattern = &self.patterns[read.pattern as usize];
            let lanes = match last {
                Some((index, lanes)) if index == read.pattern => lanes,
                _ => pattern.two_lanes_of_each_address(),
            };
            last = Some((read.pattern, lanes));
            cells.note_read(&Touch { lanes, origin: read.origin.into(), stamp: read.stamp, ..*pattern });
        }
        self.forget();
    }
}
