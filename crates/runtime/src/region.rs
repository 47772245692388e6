//! The bytes that a copy or a fill covers.

use crate::protocol::record;
use std::ops::Range;

record! {
    /// Rows of bytes, in slices.
    #[derive(Copy, Eq)]
    struct Region {
        start: u64,
        width: u64,
        height: u64,
        depth: u64,
        pitch: u64,
        slice: u64,
    }
}

impl Region {
    pub fn linear(start: u64, bytes: u64) -> Region {
        Region { start, width: bytes, height: 1, depth: 1, pitch: bytes, slice: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.width == 0 || self.height == 0 || self.depth == 0
    }

    pub fn bytes(&self) -> u64 {
        self.width.saturating_mul(self.height).saturating_mul(self.depth)
    }

    /// From the first byte to past the last.
    pub fn span(&self) -> u64 {
        let before_last = |count: u64, step: u64| count.saturating_sub(1).saturating_mul(step);
        before_last(self.depth, self.slice)
            .saturating_add(before_last(self.height, self.pitch))
            .saturating_add(self.width)
    }

    pub fn rows(self) -> impl Iterator<Item = Range<u64>> {
        let starts = (0..self.depth)
            .flat_map(move |z| (0..self.height).map(move |y| self.start + z * self.slice + y * self.pitch));
        starts.map(move |start| start..start + self.width)
    }

    pub fn contains(&self, address: u64) -> bool {
        let offset = address.wrapping_sub(self.start);
        let in_slice = if self.depth > 1 { offset % self.slice.max(1) } else { offset };
        offset < self.span() && in_slice / self.pitch.max(1) < self.height && in_slice % self.pitch.max(1) < self.width
    }
}
