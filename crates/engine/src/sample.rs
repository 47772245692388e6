//! Chooses the blocks that stand for a whole grid.
//!
//! Blocks on a grid's edges often do other work than those inside. So each axis is cut into its first place, its last
//! and the rest, and every box that this makes is sampled by itself.

use crate::{Dim3, Launch};
use std::ops::Range;
use warpsight_sass::isa::{Action, Op, Space, Update};

/// With fewer, nothing shows how much a stratum's clusters differ.
const LEAST_OF_A_STRATUM: u64 = 2;

pub struct Sample {
    pub strata: Vec<Stratum>,
}

/// Clusters that are expected to be alike. With no clusters, each block counts as one.
pub struct Stratum {
    pub size: u64,
    /// In order.
    pub taken: Vec<u64>,
}

/// A part of the grid, as a range along each axis.
struct Region {
    grid: Dim3,
    ranges: [Range<u32>; 3],
    /// Its places before this one, counting x first, are left out.
    first: u64,
}

impl Region {
    /// Without the clusters before `first_cluster`.
    fn new(grid: Dim3, ranges: [Range<u32>; 3], first_cluster: u64) -> Region {
        let mut region = Region { grid, ranges, first: 0 };
        let mut end = region.shape().count();
        while region.first < end {
            let middle = region.first.midpoint(end);
            if region.cluster_at(middle) < first_cluster {
                region.first = middle + 1;
            } else {
                end = middle;
            }
        }
        region
    }

    fn shape(&self) -> Dim3 {
        Dim3(self.ranges.each_ref().map(|range| range.len() as u32))
    }

    fn size(&self) -> u64 {
        self.shape().count() - self.first
    }

    fn cluster_at(&self, place: u64) -> u64 {
        let place = self.shape().coordinates(place);
        self.grid.index([0, 1, 2].map(|axis| self.ranges[axis].start + place[axis]))
    }

    /// Takes one from each equal slice, at random so that no period of the grid is met every time.
    fn stratum(&self, count: u64, random: &mut fastrand::Rng) -> Stratum {
        let size = self.size();
        let slice_start = |slice: u64| self.first + share(slice, size, count);
        let take = |slice: u64| self.cluster_at(random.u64(slice_start(slice)..slice_start(slice + 1)));
        Stratum { size, taken: (0..count).map(take).collect() }
    }
}

fn share(part: u64, of: u64, whole: u64) -> u64 {
    (u128::from(part) * u128::from(of) / u128::from(whole)) as u64
}

impl Sample {
    /// About `wanted` of a grid's clusters from `first` on, but at least two of every box.
    pub fn by_edges(grid: Dim3, first: u64, wanted: u64) -> Sample {
        let [xs, ys, zs] = grid.0.map(|size| [0..1, 1..size.max(2) - 1, size.max(2) - 1..size]);
        let mut regions = Vec::new();
        for z in &zs {
            for y in &ys {
                regions.extend(xs.iter().map(|x| Region::new(grid, [x, y, z].map(Range::clone), first)));
            }
        }
        regions.retain(|region| region.size() > 0);
        let population = grid.count() - first;
        let least: u64 = regions.iter().map(|region| region.size().min(LEAST_OF_A_STRATUM)).sum();
        let mut random = fastrand::Rng::with_seed(grid.count());
        let stratum = |region: &Region| {
            let more = share(region.size(), wanted.saturating_sub(least), population);
            let count = if wanted >= population { region.size() } else { region.size().min(LEAST_OF_A_STRATUM + more) };
            region.stratum(count, &mut random)
        };
        Sample { strata: regions.iter().map(stratum).collect() }
    }

    /// At most `wanted` of a grid's clusters from `first` on, in one stratum.
    pub fn evenly(grid: Dim3, first: u64, wanted: u64) -> Sample {
        let region = Region::new(grid, grid.0.map(|size| 0..size), first);
        let mut random = fastrand::Rng::with_seed(grid.count());
        Sample { strata: vec![region.stratum(wanted.min(region.size()), &mut random)] }
    }

    /// The next clusters from `first` on. They find all that come before them done.
    pub fn next(grid: Dim3, first: u64, wanted: u64) -> Sample {
        let size = grid.count() - first;
        Sample { strata: vec![Stratum { size, taken: (first..first + wanted.min(size)).collect() }] }
    }

    /// In order.
    pub fn clusters(&self) -> Vec<u64> {
        let mut clusters: Vec<_> = self.strata.iter().flat_map(|stratum| stratum.taken.iter().copied()).collect();
        clusters.sort_unstable();
        clusters
    }

    /// Keeps only the clusters that `finished`. If a stratum then has too few, all become one.
    pub fn retain(&mut self, finished: impl Fn(u64) -> bool) {
        self.strata.iter_mut().for_each(|stratum| stratum.taken.retain(|&cluster| finished(cluster)));
        if self.strata.iter().any(|stratum| (stratum.taken.len() as u64) < stratum.size.min(LEAST_OF_A_STRATUM)) {
            let size = self.strata.iter().map(|stratum| stratum.size).sum();
            self.strata = vec![Stratum { size, taken: self.clusters() }];
        }
    }

    /// Whether a block may wait for another, which a sample might leave out.
    pub fn could_hang(launch: &Launch) -> bool {
        let waits = |op: &Op| match op {
            Op::Memory(op) if op.scope.is_some() && matches!(op.space, None | Some(Space::Global)) => {
                matches!(op.action, Action::Load { .. } | Action::Atomic { update: Update::CompareAndSwap { .. }, .. })
            }
            _ => false,
        };
        launch.grid_workspace != 0 || launch.program.code.sites.iter().any(|site| waits(&site.instruction.op))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_is_small_has_every_corner_and_stands_for_the_whole_grid() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let grid = Dim3([31, 15, 15].map(|bits| 1 + (random.u32(..1 << bits) >> random.u32(..=bits))));
            let wanted = random.u64(1..200);
            let sample = Sample::by_edges(grid, 0, wanted);
            let clusters = sample.clusters();
            assert_eq!(sample.strata.iter().map(|stratum| stratum.size).sum::<u64>(), grid.count());
            assert!(clusters.is_sorted_by(|a, b| a < b));
            assert!(clusters.len() as u64 <= wanted.max(46));
            assert!(wanted < grid.count() || clusters.len() as u64 == grid.count());
            assert!(sample.strata.iter().all(|it| it.taken.len() as u64 >= it.size.min(LEAST_OF_A_STRATUM)));
            for corner in 0..8 {
                let place = [0, 1, 2].map(|axis| (corner >> axis & 1) * (grid.0[axis] - 1));
                assert!(clusters.contains(&grid.index(place)));
            }
        }
    }

    #[test]
    fn a_sample_of_the_rest_stands_for_just_that() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..2000 {
            let grid = Dim3([40, 9, 5].map(|most| random.u32(1..most)));
            let (first, wanted) = (random.u64(..grid.count()), random.u64(1..100));
            for choose in [Sample::by_edges, Sample::evenly, Sample::next] {
                let mut sample = choose(grid, first, wanted);
                assert!(sample.clusters().iter().all(|cluster| (first..grid.count()).contains(cluster)));
                sample.retain(|cluster| cluster % 3 > 0);
                assert_eq!(sample.strata.iter().map(|stratum| stratum.size).sum::<u64>(), grid.count() - first);
            }
        }
    }
}
