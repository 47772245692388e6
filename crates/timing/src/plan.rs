//! Chooses, before a launch runs, the SMs to simulate and the blocks to trace for them.

use crate::footprint::Pages;
use crate::long_blocks::FirstBlocks;
use crate::tracer::Tracer;
use warpsight_engine::Launch;
use warpsight_gpu::timing::Timing;
use warpsight_sass::isa::{ControlOp, ExchangeOp, Op, Value};

const SIMULATED_SMS: u64 = 2;
const SMALL_HAND: u64 = 16;
/// An SM's blocks are traced up to this many warps, or this many waves if that is more.
const MOST_WARPS: u64 = 1024;
const MOST_WAVES: u64 = 4;
/// These bound the traces of a launch. A warp's trace is cut where it has used its share. One wave of each SM has
/// the whole to share, and is simulated alone if the others are cut.
const MOST_INSTRUCTIONS: u64 = 1 << 22;
const MOST_LINES: u64 = 1 << 22;
/// Of a larger grid, only the mean and the largest blocks are known.
const MOST_BLOCKS_WEIGHED: u64 = 1 << 20;

/// How long a warp's trace may grow.
#[derive(Clone, Copy, Default)]
pub(crate) struct Allowance {
    pub instructions: u64,
    pub lines: usize,
}

impl Allowance {
    fn among(warps: u64) -> Allowance {
        Allowance { instructions: MOST_INSTRUCTIONS / warps.max(1), lines: (MOST_LINES / warps.max(1)) as usize }
    }
}

/// The blocks to trace for one SM, in order.
pub(crate) struct SmPlan {
    pub blocks: Vec<u64>,
    /// One wave of those, with the longer allowance.
    pub favoured: Vec<u64>,
}

pub struct Plan<'a> {
    pub(crate) timing: &'a Timing,
    pub(crate) code: &'a warpsight_sass::Code,
    pub(crate) kilohertz: u64,
    pub(crate) sms: Vec<SmPlan>,
    last_block: u64,
    pub(crate) warps_per_block: usize,
    pub(crate) blocks_per_wave: u64,
    common_allowance: Allowance,
    favoured_allowance: Allowance,
    pub(crate) weighs_blocks: bool,
    pub(crate) stack_top: u32,
    /// The sites whose cost depends on an operand's value, in order.
    pub(crate) operands: Vec<(usize, Operand)>,
    pub(crate) pages: Pages,
    pub(crate) first_blocks: FirstBlocks,
}

#[derive(Clone, Copy)]
pub(crate) enum Operand {
    Matched(Value),
    Nanoseconds(Value),
}

impl<'a> Plan<'a> {
    pub fn new(launch: &Launch<'a>) -> Self {
        let (blocks, warps) = (launch.grid.count(), launch.warps_per_block().max(1) as u64);
        let sm_count = u64::from(launch.gpu.attributes.multi_processor_count);
        let resident = u64::from(launch.gpu.occupancy(launch.needs()).blocks()).max(1);
        let most = (MOST_WARPS / warps).max(MOST_WAVES * resident + 1);
        let sms = chosen_blocks(blocks, sm_count, resident, most);
        let traced: usize = sms.iter().map(|sm| sm.blocks.len()).sum();
        let favoured: usize = sms.iter().map(|sm| sm.favoured.len()).sum();
        let operands =
            launch.program.code.sites.iter().enumerate().filter_map(|(index, site)| match site.instruction.op {
                Op::Exchange(ExchangeOp::Match { src, all: false, .. }) => Some((index, Operand::Matched(src.value))),
                Op::Control(ControlOp::Sleep { nanoseconds }) => Some((index, Operand::Nanoseconds(nanoseconds.value))),
                _ => None,
            });
        Plan {
            timing: &launch.gpu.timing,
            code: &launch.program.code,
            kilohertz: launch.gpu.attributes.clock_rate.into(),
            sms,
            warps_per_block: warps as usize,
            blocks_per_wave: resident * sm_count,
            last_block: blocks.saturating_sub(1),
            common_allowance: Allowance::among(traced as u64 * warps),
            favoured_allowance: Allowance::among(favoured as u64 * warps),
            weighs_blocks: blocks <= MOST_BLOCKS_WEIGHED,
            stack_top: launch.stack_range().end,
            operands: operands.collect(),
            pages: Pages::default(),
            first_blocks: FirstBlocks::default(),
        }
    }

    pub fn tracer(&self) -> Tracer<'_> {
        Tracer::new(self)
    }

    /// Those that it traces, one SM's after the other's. The evenly spread ones come first, as a sample may take only some.
    pub fn blocks(&self) -> impl Iterator<Item = u64> {
        self.sms.iter().rev().flat_map(|sm| &sm.blocks).copied()
    }

    /// `None` if the block is not traced. The first and the last are, as it is often they that have extra work.
    pub(crate) fn allowance(&self, block: u64) -> Option<Allowance> {
        let is_among = |blocks: &[u64]| blocks.binary_search(&block).is_ok();
        if block == 0 || block == self.last_block || self.sms.iter().any(|sm| is_among(&sm.favoured)) {
            return Some(self.favoured_allowance);
        }
        self.sms.iter().any(|sm| is_among(&sm.blocks)).then_some(self.common_allowance)
    }
}

/// `count` of the numbers below `end`, evenly spread.
fn spread(count: u64, end: u64) -> impl Iterator<Item = u64> {
    (0..count).map(move |index| (u128::from(index) * u128::from(end) / u128::from(count)) as u64)
}

/// Blocks are dealt to the SMs in turn. Of an SM's hand, at most `most` are taken, evenly spread. The first SM keeps
/// its whole first wave, which in an oversized grid is the only one with work.
fn chosen_blocks(blocks: u64, sm_count: u64, resident: u64, most: u64) -> Vec<SmPlan> {
    // The launch ends with the SMs that get one block more, which matters while hands are small.
    let used = match blocks % sm_count {
        fuller @ 1.. if blocks / sm_count < SMALL_HAND => fuller,
        _ => blocks.min(sm_count),
    };
    let simulated = SIMULATED_SMS.min(used);
    let plan = |index: u64| {
        // An odd place, so that the SMs do not all get a column on the edge of a grid whose width is even.
        let sm = ((2 * index + 1) * used / (2 * simulated) + index).min(used - 1);
        let dealt = (blocks - sm).div_ceil(sm_count);
        let taken = dealt.min(most);
        let wave = resident.min(taken);
        let leading = if index == 0 { wave } else { 0 };
        let later = spread(taken - leading, dealt - leading).map(|turn| leading + turn);
        let blocks: Vec<_> = (0..leading).chain(later).map(|turn| sm + sm_count * turn).collect();
        let favoured = spread(wave, if index == 0 { wave } else { taken }).map(|turn| blocks[turn as usize]).collect();
        SmPlan { blocks, favoured }
    };
    let mut sms: Vec<_> = (0..simulated).map(plan).collect();
    sms.dedup_by_key(|sm| sm.blocks[0]);
    sms
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_grid_gets_a_bounded_sample_of_distinct_blocks() {
        let mut random = fastrand::Rng::with_seed(1);
        for blocks in (1..300).chain((0..63).map(|bits| random.u64(1..=1 << bits))) {
            let plans = chosen_blocks(blocks, 132, 8, 40);
            assert!(plans.iter().all(|sm| sm.favoured.len() == sm.blocks.len().min(8) && sm.favoured.is_sorted()));
            let sms: Vec<_> = plans.into_iter().map(|sm| sm.blocks).collect();
            assert!(!sms.is_empty() && sms.iter().all(|sm| (1..=40).contains(&sm.len()) && sm.is_sorted()));
            let all: std::collections::BTreeSet<_> = sms.iter().flatten().collect();
            assert_eq!(all.len(), sms.iter().map(Vec::len).sum::<usize>());
            assert!(all.iter().all(|&&block| block < blocks));
        }
    }
}
