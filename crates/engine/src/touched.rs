//! Which parts of global memory a launch has read and written.

use std::collections::BTreeMap;
use std::ops::Range;

/// Accesses within one allocation, from the lowest address to the highest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Extent {
    pub range: Range<u64>,
    pub reads: bool,
    pub writes: bool,
}

impl Extent {
    pub fn overlaps(&self, range: &Range<u64>) -> bool {
        self.range.start < range.end && range.start < self.range.end
    }

    /// Whether their order could matter.
    pub fn conflicts_with(&self, other: &Extent) -> bool {
        (self.writes || other.writes) && self.overlaps(&other.range)
    }

    fn join(&mut self, other: &Extent) {
        self.range = self.range.start.min(other.range.start)..self.range.end.max(other.range.end);
        self.reads |= other.reads;
        self.writes |= other.writes;
    }
}

/// By the allocation's start, and by site.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Touched(BTreeMap<(u64, usize), Extent>);

impl Touched {
    pub(crate) fn add(&mut self, allocation: u64, site: usize, extent: &Extent) {
        self.0.entry((allocation, site)).and_modify(|known| known.join(extent)).or_insert_with(|| extent.clone());
    }

    pub(crate) fn merge(&mut self, other: &Touched) {
        other.0.iter().for_each(|(&(allocation, site), extent)| self.add(allocation, site, extent));
    }

    pub fn by_site(&self) -> impl Iterator<Item = (usize, &Extent)> {
        self.0.iter().map(|(&(_, site), extent)| (site, extent))
    }

    /// In order, with those that overlap joined. So one that both reads and writes may be updated in place.
    pub fn joined(&self) -> Vec<Extent> {
        let mut all: Vec<_> = self.0.values().cloned().collect();
        all.sort_by_key(|extent| extent.range.start);
        all.dedup_by(|later, earlier| {
            let overlaps = earlier.overlaps(&later.range);
            if overlaps {
                earlier.join(later);
            }
            overlaps
        });
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_extents_that_overlap_are_joined() {
        let extent = |range, reads, writes| Extent { range, reads, writes };
        let mut touched = Touched::default();
        touched.add(0, 1, &extent(0..8, true, false));
        touched.add(0, 1, &extent(32..40, true, false));
        touched.add(0, 2, &extent(40..60, false, true));
        touched.add(0, 3, &extent(56..64, true, false));
        assert_eq!(touched.joined(), [extent(0..40, true, false), extent(40..64, true, true)]);
    }
}
