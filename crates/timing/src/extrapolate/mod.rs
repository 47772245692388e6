//! From the time of a simulated SM to that of the SM that ends last.

mod large_blocks;

pub use large_blocks::LargeBlocks;

use crate::balance::{Block, Pace, schedule};
use crate::sm::Outcome;
use crate::trace::{BlockTrace, Work};
use crate::workload::Workload;
use std::ops::Range;
use warpsight_gpu::Gpu;
use warpsight_report::timing::Unit;

#[derive(Clone, Copy)]
pub struct Simulated<'a> {
    pub blocks: &'a [BlockTrace],
    pub outcome: &'a Outcome,
}

/// Each of the `sms` gives a time, which counts by how much it simulated. The `large` blocks ran alone.
pub fn cycles(gpu: &Gpu, workload: &Workload, sms: &[Simulated], large: Option<&LargeBlocks>) -> f64 {
    let weights = &workload.weights;
    let can_schedule = !weights.all.is_empty() && !workload.is_deep(gpu);
    let (mut sum, mut simulated) = (0.0, 0.0);
    for sm in sms {
        let cycles = match large {
            Some(large) if sm.is_dwarfed_by(large.longest().work) => sm.beside_large_blocks(gpu, workload, large),
            _ if can_schedule && (sm.is_cut() || weights.is_uneven()) => sm.by_schedule(gpu, workload, large),
            Some(large) => large.last_end(gpu, workload, sm.by_work(gpu, workload)),
            None => sm.by_work(gpu, workload),
        };
        sum += cycles.max(0.0) * work(sm.blocks);
        simulated += work(sm.blocks);
    }
    sum / simulated.max(1.0)
}

fn work(blocks: &[BlockTrace]) -> f64 {
    blocks.iter().map(|block| block.traced_work().total).sum::<u64>().max(1) as f64
}

fn instructions(blocks: &[BlockTrace]) -> f64 {
    blocks.iter().map(BlockTrace::instructions).sum::<u64>() as f64
}

impl Simulated<'_> {
    fn is_cut(&self) -> bool {
        self.blocks.iter().any(BlockTrace::is_cut)
    }

    fn is_dwarfed_by(&self, longest: Work) -> bool {
        let most = |figure: fn(Work) -> u64| self.blocks.iter().map(|block| figure(block.work)).max().unwrap_or(0);
        let largest = Work { total: most(|work| work.total), longest_warp: most(|work| work.longest_warp) };
        longest.dwarfs(largest)
    }

    /// Whole waves after the first show the pace without the start and the tail, if they have their share of the work.
    fn middle_waves(&self, places: usize) -> Option<Range<usize>> {
        let end = self.outcome.spans.len().saturating_sub(1) / places * places;
        let mean_work = |blocks: &[BlockTrace]| work(blocks) / blocks.len() as f64;
        (end > places && 2.0 * mean_work(&self.blocks[places..end]) >= mean_work(self.blocks)).then_some(places..end)
    }

    fn cycles_between_starts(&self, blocks: &Range<usize>) -> f64 {
        (self.outcome.spans[blocks.end].start - self.outcome.spans[blocks.start].start) as f64
    }

    /// What its traces take once it is under way. Traces that were cut go on as they ended, with warm caches.
    fn steady_cycles(&self, gpu: &Gpu) -> f64 {
        match self.outcome.tenths[..] {
            [_, _, _, fourth, _, _, _, _, ninth, ..] if self.is_cut() => 2.0 * (ninth - fourth) as f64,
            _ => self.outcome.cycles.saturating_sub(gpu.timing.fetch.first_latency) as f64,
        }
    }

    /// Its time if it had so much work, of the kind that it has.
    fn with_work(&self, gpu: &Gpu, workload: &Workload, wanted: f64) -> f64 {
        let pace = match self.middle_waves(workload.blocks_per_sm(gpu)) {
            Some(middle) => self.cycles_between_starts(&middle) / work(&self.blocks[middle]),
            None => self.steady_cycles(gpu) / work(self.blocks),
        };
        self.outcome.cycles as f64 + pace * (wanted - work(self.blocks))
    }

    /// Where every SM has much the same to do.
    fn by_work(&self, gpu: &Gpu, workload: &Workload) -> f64 {
        let all_work = workload.weights.all.iter().map(|work| work.total).sum::<u64>() as f64;
        let work_per_instruction = match workload.weights.all.len() {
            0 => work(self.blocks) / instructions(self.blocks).max(1.0),
            _ => all_work / workload.instructions().max(1) as f64,
        };
        self.with_work(gpu, workload, workload.busiest_sm as f64 * work_per_instruction)
    }

    /// Where it has only small blocks, whose time is mostly their start. They say when the large ones can begin.
    fn beside_large_blocks(&self, gpu: &Gpu, workload: &Workload, large: &LargeBlocks) -> f64 {
        let sm_count = gpu.attributes.multi_processor_count;
        let mean_work = self.blocks.iter().map(|block| block.work.total as f64).sum::<f64>() / self.blocks.len() as f64;
        let small_end = self.with_work(gpu, workload, mean_work * workload.blocks.div_ceil(sm_count.into()) as f64);
        large.last_end(gpu, workload, small_end).max(large.end_of_grid(gpu, workload))
    }

    /// Adds the difference between a schedule of the whole grid and one of its own blocks.
    fn by_schedule(&self, gpu: &Gpu, workload: &Workload, large: Option<&LargeBlocks>) -> f64 {
        let places = workload.blocks_per_sm(gpu);
        let own = |pace| schedule(self.blocks.iter().map(|block| block.traced_work().into()), 1, places, pace);
        let calibrated = |pace: Pace| {
            let own = own(pace);
            pace.times(match self.middle_waves(places) {
                Some(middle) => {
                    self.cycles_between_starts(&middle) / (own.starts[middle.end] - own.starts[middle.start]).max(1.0)
                }
                None => self.steady_cycles(gpu) / own.end.max(1.0),
            })
        };
        let warps = work(self.blocks) / own(Pace { alone: 1.0, per_warp: 0.0 }).end;
        let mut pace = calibrated(Pace::observed(warps, self.utilisation(gpu)));
        if let Some(large) = large {
            pace = calibrated(pace.knowing_alone(large.longest().cycles_per_instruction, warps));
        }

        let blocks = workload.weights.all.iter().map(|&work| Block::from(work));
        let all = schedule(blocks, gpu.attributes.multi_processor_count as usize, places, pace);
        let mut end = all.end;
        for alone in large.iter().flat_map(|large| &large.played) {
            let start = all.starts.get(alone.block as usize).copied().unwrap_or(0.0);
            end = end.max(start + alone.cycles_per_instruction * alone.work.longest_warp as f64);
        }
        self.outcome.cycles as f64 + end - own(pace).end
    }

    /// Of its busiest unit, or of its share of one that all SMs use.
    fn utilisation(&self, gpu: &Gpu) -> f64 {
        let Outcome { sites, sharers, cycles, .. } = self.outcome;
        let busy = |unit: Unit| match unit {
            Unit::Issue => instructions(self.blocks) / f64::from(gpu.allocation.schedulers),
            Unit::BlockLaunch => self.blocks.len() as f64 * gpu.timing.launch.block_interval * sharers,
            // The grid's atomics are a bound of their own.
            Unit::Atomics => 0.0,
            Unit::Lsu => sites.iter().filter(|site| site.busy[unit as usize] > 0.0).map(|site| site.held).sum(),
            _ => {
                sites.iter().map(|site| site.busy[unit as usize]).sum::<f64>()
                    * if unit.is_in_sm() { 1.0 } else { *sharers }
            }
        };
        Unit::ALL.into_iter().map(busy).fold(0.0, f64::max) / (*cycles).max(1) as f64
    }
}
