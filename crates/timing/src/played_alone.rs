//! Chooses the blocks of an uneven grid that are played alone, to find how fast its large blocks go.

use crate::hash::AddressMap;
use crate::long_blocks::LongBlock;
use crate::trace::{BlockTrace, Work};
use std::collections::HashSet;
use std::ops::Range;

/// So many instructions show a warp's pace.
const ENOUGH_TRACED: u64 = 512;
/// Shares of a block's work. With the first, no phase of much weight is missed. The second will do for code that no
/// other block shows.
const NEARLY_ALL: f64 = 0.95;
const MOST: f64 = 0.75;

impl LongBlock {
    /// The share of its work that its parts stand for.
    fn share_seen(&self) -> f64 {
        self.parts.iter().map(|part| part.work.total).sum::<u64>() as f64 / self.work.total as f64
    }

    fn runs(&self) -> impl Iterator<Item = &Range<u32>> {
        self.parts.iter().flat_map(|part| &part.warps).flat_map(|warp| &warp.runs)
    }

    /// Whether most of what was traced of it is code that the `other` ran too.
    fn runs_code_of(&self, other: &LongBlock) -> bool {
        let known: HashSet<_> = other.runs().collect();
        2 * self.runs().filter(|run| known.contains(run)).count() > self.runs().count()
    }

    fn is_shown_by_any(&self, others: &[LongBlock]) -> bool {
        others.iter().any(|other| other.work.longest_warp >= ENOUGH_TRACED && self.runs_code_of(other))
    }

    fn shows_a_pace(&self) -> bool {
        let traced: u64 = self.parts.iter().map(|part| part.traced_work().longest_warp).sum();
        traced > 0 && traced >= ENOUGH_TRACED.min(self.work.longest_warp / 4)
    }
}

/// Returns the longest of the `planned` blocks, and then the other large ones. Fewer instructions may take more time, so
/// each that dwarfs the common block is among those.
pub fn choose(planned: &AddressMap<BlockTrace>, mut unplanned: Vec<LongBlock>) -> Vec<LongBlock> {
    let mut planned: Vec<_> = planned.values().filter(|trace| trace.instructions() > 0).collect();
    planned.sort_by_key(|trace| (trace.work.span(), trace.block));
    let longest = planned.last().copied();
    let common = planned.get(planned.len().saturating_sub(1) / 2).map_or(Work::default(), |trace| trace.work);

    let mut others: Vec<LongBlock> = Vec::new();
    let is_new = |work: Work, others: &[LongBlock]| {
        let mut chosen = others.iter().map(|other| other.work).chain(longest.map(|trace| trace.work));
        work.dwarfs(common) && chosen.all(|chosen| chosen != work)
    };
    // The planned blocks between these are played on the simulated SMs.
    let first = planned.iter().min_by_key(|trace| trace.block);
    let last = planned.iter().max_by_key(|trace| trace.block);
    for &trace in first.into_iter().chain(last) {
        if is_new(trace.work, &others) {
            others.push(trace.clone().into());
        }
    }

    unplanned.retain(LongBlock::shows_a_pace);
    unplanned.sort_by_key(|long| (long.work.span(), long.block));
    let mut longest_left = None;
    for long in unplanned {
        let seen = long.share_seen();
        let is_seen_enough = seen >= NEARLY_ALL || (seen >= MOST && !long.is_shown_by_any(&others));
        if is_seen_enough && is_new(long.work, &others) {
            others.push(long);
        } else {
            longest_left = Some(long);
        }
    }
    // The end of a block shows less than the whole of one that is not much shorter, or that runs the same code.
    let spans = others.iter().map(|other| other.work.span()).chain(longest.map(|trace| trace.work.span()));
    let to_beat = 2 * spans.max().unwrap_or(0);
    let longest_left = longest_left.filter(|long| long.work.span() > to_beat && !long.is_shown_by_any(&others));
    others.extend(longest_left);
    longest.cloned().map(LongBlock::from).into_iter().chain(others).collect()
}
