//! Traces parts of blocks that the plan did not choose, once they outlast nearly every block before them.
//!
//! A warp's life is cut into stretches, each about a tenth of its instructions so far. The first few blocks of the grid
//! that reach a stretch have it traced. A block may be traced in vain while earlier ones are still on their way there,
//! and that trace is dropped, so the result does not depend on the order in which blocks run.

use crate::plan::Allowance;
use crate::trace::{BlockTrace, WarpTrace, Work};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, Mutex, PoisonError};

/// Shorter blocks take too little beside the launch's fixed cost.
const FIRST_STRETCH: u64 = 64;
/// Stretches double in length up to this, which any warp may trace whole.
const SHORT_STRETCH: u64 = 1024;
const STRETCHES_PER_DOUBLING: u64 = 8;
/// More than one, as a later block may take longer with fewer instructions.
const BLOCKS_PER_STRETCH: usize = 4;
/// For all of a block's warps in one stretch. Each of 32 warps has a short stretch.
const MOST_INSTRUCTIONS: u64 = 32 * SHORT_STRETCH;
const MOST_LINES: usize = 1 << 16;

/// The instructions at which each stretch begins.
static STARTS: LazyLock<Vec<u64>> = LazyLock::new(|| {
    let next = |&start: &u64| {
        let length = ((1 << start.ilog2()) / STRETCHES_PER_DOUBLING).max(start.min(SHORT_STRETCH));
        start.checked_add(length)
    };
    std::iter::successors(Some(FIRST_STRETCH), next).collect()
});

/// How many stretches a warp has reached after so many instructions.
fn reached(instructions: u64) -> usize {
    STARTS.partition_point(|&start| start <= instructions)
}

fn start_of(stretch: usize) -> u64 {
    STARTS.get(stretch).copied().unwrap_or(u64::MAX)
}

/// The instructions at which the next stretch begins.
pub fn next_start(instructions: u64) -> u64 {
    start_of(reached(instructions))
}

/// For one stretch of one of a block's `warps`.
pub fn allowance(warps: usize) -> Allowance {
    Allowance { instructions: MOST_INSTRUCTIONS / warps as u64, lines: MOST_LINES / warps }
}

/// For each stretch, the first blocks known to reach it. Shared by the observers of a launch.
pub struct FirstBlocks {
    blocks: Mutex<BTreeMap<usize, BTreeSet<u64>>>,
    /// By stretch, the last of those once there are enough. Every block reads this, so it takes no lock.
    last: Vec<AtomicU64>,
}

impl Default for FirstBlocks {
    fn default() -> Self {
        FirstBlocks { blocks: Mutex::default(), last: STARTS.iter().map(|_| AtomicU64::new(u64::MAX)).collect() }
    }
}

impl FirstBlocks {
    /// Notes that a warp of the block has run so many instructions.
    pub fn note(&self, block: u64, instructions: u64) {
        let mut blocks = self.blocks.lock().unwrap_or_else(PoisonError::into_inner);
        for stretch in (0..reached(instructions)).rev() {
            let first = blocks.entry(stretch).or_default();
            if !self.is_open(stretch, block) || !first.insert(block) {
                break;
            }
            if first.len() > BLOCKS_PER_STRETCH {
                first.pop_last();
            }
            if let Some(&last) = first.iter().nth(BLOCKS_PER_STRETCH - 1) {
                self.last[stretch].store(last, Relaxed);
            }
        }
    }

    fn is_open(&self, stretch: usize, block: u64) -> bool {
        self.last[stretch].load(Relaxed) >= block
    }

    /// The instructions at which the first stretch begins that too few earlier blocks have reached.
    pub fn next_stretch(&self, block: u64) -> u64 {
        start_of((0..self.last.len()).take_while(|&stretch| !self.is_open(stretch, block)).count())
    }
}

/// The traced parts of one block, in order. The `work` of each is what it stands for.
#[derive(Clone, Debug)]
pub struct LongBlock {
    pub block: u64,
    pub work: Work,
    pub parts: Vec<BlockTrace>,
}

impl From<BlockTrace> for LongBlock {
    fn from(trace: BlockTrace) -> LongBlock {
        LongBlock { block: trace.block, work: trace.work, parts: vec![trace] }
    }
}

/// One block's stretch, by warp.
struct Stretch {
    traces: Vec<WarpTrace>,
    /// What each ran in it, traced or not.
    work: Vec<u64>,
}

impl Stretch {
    fn is_whole(&self) -> bool {
        self.traces.iter().zip(&self.work).all(|(trace, &work)| trace.instructions + trace.extra_lines >= work)
    }

    fn append(&mut self, next: Stretch) {
        self.traces.iter_mut().zip(next.traces).for_each(|(trace, next)| trace.append(next));
        self.work.iter_mut().zip(next.work).for_each(|(work, next)| *work += next);
    }
}

/// Stretches that follow each other without a gap become one part, so that caches stay warm when it is played.
fn join(block: u64, stretches: impl Iterator<Item = Stretch>) -> Vec<BlockTrace> {
    let mut parts: Vec<Stretch> = Vec::new();
    for stretch in stretches {
        match parts.last_mut() {
            Some(last) if last.is_whole() && stretch.is_whole() => last.append(stretch),
            _ => parts.push(stretch),
        }
    }
    let to_trace = |part: Stretch| BlockTrace { block, work: Work::of(part.work.into_iter()), warps: part.traces };
    parts.into_iter().map(to_trace).filter(|part| part.instructions() > 0).collect()
}

/// What one observer has traced.
#[derive(Default)]
pub struct Stretches {
    /// By warp, the stretch that it is traced in, and its work before that.
    current: BTreeMap<usize, (usize, u64)>,
    /// The present block's.
    of_block: BTreeMap<usize, Stretch>,
    /// By block, all its work and its stretches.
    kept: BTreeMap<u64, (Work, BTreeMap<usize, Stretch>)>,
}

impl Stretches {
    pub fn is_tracing(&self) -> bool {
        !self.current.is_empty()
    }

    /// The warp's trace starts anew, after so many instructions and so much work.
    pub fn begin(&mut self, warp: usize, instructions: u64, work: u64) {
        self.current.insert(warp, (reached(instructions) - 1, work));
    }

    /// Takes the trace of the stretch that the warp is in, if it is in one. It has done so much `work` by now, and the
    /// block has so many `warps`.
    pub fn end(&mut self, warp: usize, warps: usize, work: u64, trace: WarpTrace) {
        if let Some((index, earlier_work)) = self.current.remove(&warp) {
            let empty = || Stretch { traces: vec![WarpTrace::default(); warps], work: vec![0; warps] };
            let stretch = self.of_block.entry(index).or_insert_with(empty);
            stretch.traces[warp] = trace;
            stretch.work[warp] = work.saturating_sub(earlier_work);
        }
    }

    pub fn end_block(&mut self, block: u64, work: Work, first_blocks: &FirstBlocks) {
        self.kept.insert(block, (work, std::mem::take(&mut self.of_block)));
        self.drop_those_traced_in_vain(first_blocks);
    }

    fn drop_those_traced_in_vain(&mut self, first_blocks: &FirstBlocks) {
        self.kept.retain(|&block, (_, stretches)| {
            stretches.retain(|&stretch, _| first_blocks.is_open(stretch, block));
            !stretches.is_empty()
        });
    }

    pub fn into_blocks(mut self, first_blocks: &FirstBlocks) -> Vec<LongBlock> {
        self.drop_those_traced_in_vain(first_blocks);
        let mut blocks = Vec::new();
        for (block, (work, stretches)) in self.kept {
            blocks.push(LongBlock { block, work, parts: join(block, stretches.into_values()) });
        }
        blocks
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs blocks of one warp in this order. Returns the block, the length and the work of each part that is kept.
    fn traced(lengths: &[u64], order: &[usize]) -> Vec<(u64, u64, u64)> {
        let first_blocks = FirstBlocks::default();
        let mut stretches = Stretches::default();
        for &index in order {
            let (block, length) = (index as u64, lengths[index]);
            let mut start = first_blocks.next_stretch(block);
            while start <= length {
                first_blocks.note(block, start);
                stretches.begin(0, start, start);
                let end = next_start(start).min(length);
                let instructions = allowance(32).instructions.min(end - start);
                stretches.end(0, 1, end, WarpTrace { instructions, ..WarpTrace::default() });
                start = next_start(start);
            }
            stretches.end_block(block, Work { total: length, longest_warp: length }, &first_blocks);
        }
        let parts = stretches.into_blocks(&first_blocks).into_iter().flat_map(|block| block.parts);
        parts.map(|part| (part.block, part.instructions(), part.work.total)).collect()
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
        for length in (2 * FIRST_STRETCH..3000).chain([20_000, 1_000_000]) {
            let parts = traced(&[10, 10, length, 10], &[0, 1, 2, 3]);
            assert!(parts.iter().all(|&(block, ..)| block == 2), "{length}");
            assert_eq!(parts.iter().map(|&(.., work)| work).sum::<u64>(), length - FIRST_STRETCH);
        }
    }
}
