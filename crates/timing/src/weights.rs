//! How much work each block of a grid has, as far as that is known.

use crate::trace::Work;

const UNEVEN: f64 = 1.1;
/// A block with this many times the work of another is of a different kind.
const LOPSIDED: u64 = 4;
/// If each place on the GPU runs this many times the largest block, it does not matter where that one falls.
const DEEP: u64 = 16;

/// What one observer, or all of a launch, has seen of the blocks that ran.
#[derive(Clone, Default)]
pub struct WeightLog {
    each: Vec<(u64, Work)>,
    summary: Summary,
}

#[derive(Clone, Copy, Debug, Default, Hash)]
struct Summary {
    count: u64,
    sum: Work,
    /// The work and the index of the last block with the longest warp, and of the last with the most in all.
    longest: (Work, u64),
    fullest: (Work, u64),
}

impl Summary {
    fn of(block: u64, work: Work) -> Summary {
        Summary { count: 1, sum: work, longest: (work, block), fullest: (work, block) }
    }

    fn add(&mut self, other: Summary) {
        self.count += other.count;
        self.sum.total += other.sum.total;
        self.sum.longest_warp += other.sum.longest_warp;
        self.longest = std::cmp::max_by_key(self.longest, other.longest, |&(work, block)| (work.longest_warp, block));
        self.fullest = std::cmp::max_by_key(self.fullest, other.fullest, |&(work, block)| (work.total, block));
    }
}

impl WeightLog {
    /// Only the sums and the extremes are noted of a block that is not `kept`.
    pub fn add(&mut self, block: u64, work: Work, kept: bool) {
        self.summary.add(Summary::of(block, work));
        if kept {
            self.each.push((block, work));
        }
    }

    pub fn merge(&mut self, other: WeightLog) {
        self.summary.add(other.summary);
        self.each.extend(other.each);
    }

    /// `is_sample` if some of the grid's `blocks` were left out on purpose.
    pub fn finish(mut self, blocks: u64, is_sample: bool) -> Weights {
        if is_sample {
            self.each.clear();
        }
        self.each.sort_unstable_by_key(|&(block, _)| block);
        Weights { all: self.each.into_iter().map(|(_, work)| work).collect(), blocks, summary: self.summary }
    }
}

#[derive(Clone, Debug, Default, Hash)]
pub struct Weights {
    /// Of each block in order. Empty if some did not run, or there are too many.
    pub all: Vec<Work>,
    blocks: u64,
    summary: Summary,
}

impl Work {
    /// Grows with the block's time on an SM of its own, which runs about 16 warps in the time of one.
    pub fn span(self) -> u64 {
        const WARPS_AT_ONCE: u64 = 16;
        self.longest_warp + self.total / WARPS_AT_ONCE
    }

    /// Whether it is so much more, in length or in all, that the other's pace says little of its own.
    pub fn dwarfs(self, other: Work) -> bool {
        self.longest_warp > LOPSIDED * other.longest_warp || self.total > LOPSIDED * other.total
    }
}

impl Weights {
    /// Each block whose work is known, with its index. The largest that ran are always among them.
    pub fn known(&self) -> impl Iterator<Item = (u64, Work)> {
        let extremes = [self.summary.longest, self.summary.fullest].map(|(work, block)| (block, work));
        (0..).zip(self.all.iter().copied()).chain(extremes.into_iter().filter(|_| self.all.is_empty()))
    }

    /// The greatest of each figure.
    fn most(&self) -> Work {
        Work { total: self.summary.fullest.0.total, longest_warp: self.summary.longest.0.longest_warp }
    }

    /// Whether some block's longest warp, or its whole work, is more than so many `times` the mean.
    fn some_exceed_mean(&self, times: f64) -> bool {
        let (most, Summary { count, sum, .. }) = (self.most(), self.summary);
        let exceeds = |most: u64, sum: u64| most as f64 * count as f64 > times * sum as f64;
        exceeds(most.longest_warp, sum.longest_warp) || exceeds(most.total, sum.total)
    }

    pub fn is_uneven(&self) -> bool {
        self.some_exceed_mean(UNEVEN)
    }

    pub fn is_lopsided(&self) -> bool {
        self.some_exceed_mean(LOPSIDED as f64)
    }

    /// Whether the GPU has so much to do that no one block matters. Each SM has `places` for blocks.
    pub fn is_deep(&self, sm_count: u64, places: u64) -> bool {
        let (most, Summary { count, sum, .. }) = (self.most(), self.summary);
        let per_sm = |sum: u64| sum as f64 / count.max(1) as f64 * self.blocks as f64 / sm_count as f64;
        let is_deep_in_length = per_sm(sum.longest_warp) / places as f64 >= (DEEP * most.longest_warp) as f64;
        is_deep_in_length && per_sm(sum.total) >= (DEEP * most.total) as f64
    }
}
