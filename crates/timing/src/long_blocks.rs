//! Traces parts of blocks that the plan did not choose, once they outlast every block before them.
//!
//! A warp's life is cut into stretches at each power of two of its instructions. The first block of the grid that
//! reaches a stretch has it traced. A block may be traced in vain while an earlier one is still on its way there, and
//! that trace is dropped, so the result does not depend on the order in which blocks run.

use crate::plan::Allowance;
use crate::trace::{BlockTrace, WarpTrace, Work};
use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// Shorter blocks take too little beside the launch's fixed cost.
const FIRST_STRETCH: u64 = 64;
/// Enough to show a warp's pace.
pub const ALLOWANCE: Allowance = Allowance { instructions: 1 << 12, lines: 1 << 13 };

/// For each stretch, the first block known to reach it. Shared by the observers of a launch.
pub struct FirstBlocks([AtomicU64; u64::BITS as usize]);

impl Default for FirstBlocks {
    fn default() -> Self {
        FirstBlocks([const { AtomicU64::new(u64::MAX) }; u64::BITS as usize])
    }
}

impl FirstBlocks {
    /// Notes that a warp of the block has run so many instructions.
    pub fn note(&self, block: u64, instructions: u64) {
        let reached = &self.0[..=instructions.max(1).ilog2() as usize];
        for first in reached.iter().filter(|first| first.load(Relaxed) > block) {
            first.fetch_min(block, Relaxed);
        }
    }

    /// The instructions at which the first stretch begins that no earlier block has reached.
    pub fn next_stretch(&self, block: u64) -> u64 {
        let is_open = |first: &AtomicU64| first.load(Relaxed) >= block;
        let stretch = self.0.iter().position(is_open);
        stretch.map_or(u64::MAX, |stretch| FIRST_STRETCH.max(1 << stretch))
    }
}

/// What one observer has traced.
#[derive(Default)]
pub struct Stretches {
    /// By warp, the stretch that it is traced in.
    current: BTreeMap<usize, u32>,
    /// By stretch, the present block's traces.
    of_block: BTreeMap<u32, Vec<WarpTrace>>,
    /// By stretch, the earliest block's.
    kept: BTreeMap<u32, BlockTrace>,
}

impl Stretches {
    pub fn is_tracing(&self) -> bool {
        !self.current.is_empty()
    }

    /// The warp's trace starts anew, after so many instructions.
    pub fn begin(&mut self, warp: usize, instructions: u64) {
        self.current.insert(warp, instructions.ilog2());
    }

    /// Takes the trace of the stretch that the warp is in, if it is in one. The block has so many `warps`.
    pub fn end(&mut self, warp: usize, warps: usize, trace: WarpTrace) {
        if let Some(stretch) = self.current.remove(&warp) {
            let traces = self.of_block.entry(stretch).or_insert_with(|| vec![WarpTrace::default(); warps]);
            traces[warp] = trace;
        }
    }

    pub fn end_block(&mut self, block: u64, work: Work) {
        for (stretch, warps) in std::mem::take(&mut self.of_block) {
            if self.kept.get(&stretch).is_none_or(|kept| block < kept.block) {
                self.kept.insert(stretch, BlockTrace { block, warps, work });
            }
        }
    }

    /// Leaves out those that were traced in vain, and those whose block ended soon after they began.
    pub fn into_traces(self, first_blocks: &FirstBlocks) -> impl Iterator<Item = BlockTrace> {
        let is_of_use = |(stretch, trace): &(u32, BlockTrace)| {
            let is_first = first_blocks.0[*stretch as usize].load(Relaxed) == trace.block;
            let wanted = ALLOWANCE.instructions.min(1 << stretch);
            is_first && 2 * trace.traced_work().longest_warp >= wanted
        };
        self.kept.into_iter().filter(is_of_use).map(|(_, trace)| trace)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs blocks of one warp in this order, and returns the blocks and lengths of the traces that are kept.
    fn traced(lengths: &[u64], order: &[usize]) -> Vec<(u64, u64)> {
        let first_blocks = FirstBlocks::default();
        let mut stretches = Stretches::default();
        for &index in order {
            let (block, length) = (index as u64, lengths[index]);
            let mut start = first_blocks.next_stretch(block);
            while start <= length {
                stretches.begin(0, start);
                let instructions = start.min(length - start);
                stretches.end(0, 1, WarpTrace { instructions, ..WarpTrace::default() });
                start *= 2;
            }
            first_blocks.note(block, length);
            stretches.end_block(block, Work { total: length, longest_warp: length });
        }
        stretches.into_traces(&first_blocks).map(|trace| (trace.block, trace.instructions())).collect()
    }

    #[test]
    fn the_order_of_the_blocks_does_not_change_what_is_kept() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..200 {
            let lengths: Vec<_> = (0..50).map(|_| random.u64(..1 << 20) >> random.u32(..16)).collect();
            let mut order: Vec<_> = (0..lengths.len()).collect();
            let in_order = traced(&lengths, &order);
            random.shuffle(&mut order);
            assert_eq!(traced(&lengths, &order), in_order);
        }
    }

    #[test]
    fn a_lone_long_block_is_traced_whatever_its_length() {
        for length in 2 * FIRST_STRETCH..3000 {
            let traces = traced(&[10, 10, length, 10], &[0, 1, 2, 3]);
            assert!(!traces.is_empty() && traces.iter().all(|&(block, _)| block == 2), "{length}");
        }
    }
}
