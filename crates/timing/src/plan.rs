//! Chooses, before a launch runs, the SMs to simulate and the blocks to trace for them.

use crate::footprint::Pages;
use crate::tracer::Tracer;
use warpsight_engine::Launch;
use warpsight_gpu::timing::Timing;
use warpsight_sass::isa::{ControlOp, ExchangeOp, Op, Value};

const SIMULATED_SMS: u64 = 2;
const SMALL_HAND: u64 = 16;
/// An SM's blocks are traced up to this many warps, or this many waves if that is more.
const MOST_WARPS: u64 = 1024;
const MOST_WAVES: u64 = 4;
/// These bound the traces of a launch. A warp's trace ends where it has used its share.
const MOST_INSTRUCTIONS: u64 = 1 << 22;
const MOST_LINES: u64 = 1 << 22;
/// Larger grids are taken to be balanced.
const MOST_BLOCKS_WEIGHED: u64 = 1 << 16;

pub struct Plan<'a> {
    pub(crate) timing: &'a Timing,
    pub(crate) code: &'a warpsight_sass::Code,
    pub(crate) kilohertz: u64,
    /// For each simulated SM, the blocks to trace, in order.
    pub(crate) sms: Vec<Vec<u64>>,
    pub(crate) warps_per_block: usize,
    pub(crate) blocks_per_wave: u64,
    pub(crate) instructions_per_warp: u64,
    pub(crate) lines_per_warp: usize,
    pub(crate) weighs_blocks: bool,
    pub(crate) stack_top: u32,
    /// The sites whose cost depends on an operand's value, in order.
    pub(crate) operands: Vec<(usize, Operand)>,
    pub(crate) pages: Pages,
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
        let sms = chosen_blocks(blocks, sm_count, most);
        let traced_warps = (sms.iter().map(Vec::len).sum::<usize>() as u64 * warps).max(1);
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
            instructions_per_warp: MOST_INSTRUCTIONS / traced_warps,
            lines_per_warp: (MOST_LINES / traced_warps) as usize,
            weighs_blocks: blocks <= MOST_BLOCKS_WEIGHED,
            stack_top: launch.stack_range().end,
            operands: operands.collect(),
            pages: Pages::default(),
        }
    }

    pub fn tracer(&self) -> Tracer<'_> {
        Tracer::new(self)
    }

    /// Those that it traces, one SM's after the other's.
    pub fn blocks(&self) -> impl Iterator<Item = u64> {
        self.sms.iter().flatten().copied()
    }

    /// The first block stands in if none of the others runs.
    pub(crate) fn traces(&self, block: u64) -> bool {
        block == 0 || self.sms.iter().any(|blocks| blocks.binary_search(&block).is_ok())
    }
}

/// Blocks are dealt to the SMs in turn. Of an SM's hand, at most `most` are taken, evenly spread.
fn chosen_blocks(blocks: u64, sm_count: u64, most: u64) -> Vec<Vec<u64>> {
    // The launch ends with the SMs that get one block more, which matters while hands are small.
    let used = match blocks % sm_count {
        fuller @ 1.. if blocks / sm_count < SMALL_HAND => fuller,
        _ => blocks.min(sm_count),
    };
    let simulated = SIMULATED_SMS.min(used);
    let hand = |index: u64| {
        // An odd place, so that the SMs do not all get a column on the edge of a grid whose width is even.
        let sm = ((2 * index + 1) * used / (2 * simulated) + index).min(used - 1);
        let dealt = (blocks - sm).div_ceil(sm_count);
        let taken = dealt.min(most);
        (0..taken)
            .map(|turn| sm + sm_count * (u128::from(turn) * u128::from(dealt) / u128::from(taken)) as u64)
            .collect()
    };
    let mut sms: Vec<Vec<u64>> = (0..simulated).map(hand).collect();
    sms.dedup();
    sms
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_grid_gets_a_bounded_sample_of_distinct_blocks() {
        let mut random = fastrand::Rng::with_seed(1);
        for blocks in (1..300).chain((0..63).map(|bits| random.u64(1..=1 << bits))) {
            let sms = chosen_blocks(blocks, 132, 40);
            assert!(!sms.is_empty() && sms.iter().all(|sm| (1..=40).contains(&sm.len()) && sm.is_sorted()));
            let all: std::collections::BTreeSet<_> = sms.iter().flatten().collect();
            assert_eq!(all.len(), sms.iter().map(Vec::len).sum::<usize>());
            assert!(all.iter().all(|&&block| block < blocks));
        }
    }
}
