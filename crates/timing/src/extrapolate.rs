//! From the time of a simulated SM to that of the SM that ends last.

use crate::balance::{Block, Pace, schedule};
use crate::sm::Outcome;
use crate::trace::BlockTrace;
use crate::workload::{Workload, is_uneven};
use std::ops::Range;
use warpsight_gpu::Gpu;
use warpsight_report::timing::Unit;

/// If each place on the GPU runs this many times the longest block, it does not matter where that one falls.
const DEEP: u64 = 16;

#[derive(Clone, Copy)]
pub struct Simulated<'a> {
    pub blocks: &'a [BlockTrace],
    pub outcome: &'a Outcome,
}

/// Each of the `sms` gives a time, which counts by how much it simulated. `longest` is a block that ran alone.
pub fn cycles(gpu: &Gpu, workload: &Workload, sms: &[Simulated], longest: Option<Simulated>) -> f64 {
    let is_deep = is_deep(gpu, workload);
    let (mut sum, mut simulated) = (0.0, 0.0);
    for sm in sms {
        let cycles = if !is_deep && (sm.is_cut() || is_uneven(&workload.weights)) {
            sm.by_schedule(gpu, workload, longest)
        } else {
            sm.by_work(gpu, workload)
        };
        sum += cycles.max(0.0) * work(sm.blocks);
        simulated += work(sm.blocks);
    }
    sum / simulated.max(1.0)
}

pub fn is_deep(gpu: &Gpu, workload: &Workload) -> bool {
    let lengths = workload.weights.iter().map(|work| work.longest_warp);
    let places = workload.blocks_per_sm(gpu) as u64 * u64::from(gpu.attributes.multi_processor_count);
    lengths.clone().sum::<u64>() / places >= DEEP * lengths.max().unwrap_or(0)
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

    /// Where every SM has much the same to do.
    fn by_work(&self, gpu: &Gpu, workload: &Workload) -> f64 {
        let pace = match self.middle_waves(workload.blocks_per_sm(gpu)) {
            Some(middle) => self.cycles_between_starts(&middle) / work(&self.blocks[middle]),
            None => self.steady_cycles(gpu) / work(self.blocks),
        };
        let all_work = workload.weights.iter().map(|work| work.total).sum::<u64>() as f64;
        let work_per_instruction = match workload.weights.len() {
            0 => work(self.blocks) / instructions(self.blocks).max(1.0),
            _ => all_work / workload.instructions().max(1) as f64,
        };
        self.outcome.cycles as f64 + pace * (workload.busiest_sm as f64 * work_per_instruction - work(self.blocks))
    }

    /// Adds the difference between a schedule of the whole grid and one of its own blocks.
    fn by_schedule(&self, gpu: &Gpu, workload: &Workload, longest: Option<Simulated>) -> f64 {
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
        let alone = longest.map(|block| block.steady_cycles(gpu) / Block::from(block.blocks[0].traced_work()).length);
        if let Some(alone) = alone {
            pace = calibrated(pace.knowing_alone(alone, warps));
        }

        let blocks = workload.weights.iter().map(|&work| Block::from(work));
        let all = schedule(blocks, gpu.attributes.multi_processor_count as usize, places, pace);
        let mut end = all.end;
        if let Some((block, alone)) = longest.map(|longest| &longest.blocks[0]).zip(alone) {
            let start = all.starts.get(block.block as usize).copied().unwrap_or(0.0);
            end = end.max(start + alone * block.work.longest_warp as f64);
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
