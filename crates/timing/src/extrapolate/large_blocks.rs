//! Plays the large blocks of an uneven grid alone, and says when the grid ends at their paces.

use super::Simulated;
use crate::balance::{Block, Pace, schedule};
use crate::long_blocks::LongBlock;
use crate::sm;
use crate::tally::Tally;
use crate::trace::Work;
use crate::workload::Workload;
use warpsight_gpu::Gpu;

/// How a block goes with an SM to itself.
pub struct Alone {
    pub block: u64,
    pub work: Work,
    /// For each of its longest warp.
    pub cycles_per_instruction: f64,
    pace: Pace,
    /// What it takes beyond its steady pace, once.
    start_up: f64,
    work_per_instruction: f64,
}

impl Alone {
    /// Each of its parts counts by the work that it stands for. Adds what they did to the `sites`.
    fn play(gpu: &Gpu, workload: &Workload, long: &LongBlock, sites: &mut [Tally]) -> Alone {
        let parts = &long.parts;
        let (mut length, mut warp_lengths, mut cycles, mut busy_cycles) = (0.0, 0.0, 0.0, 0.0);
        let mut start_up = None;
        for part in parts {
            let outcome = sm::simulate_alone(gpu, workload, part);
            sites.iter_mut().zip(&outcome.sites).for_each(|(sum, site)| sum.add(site, 1.0));
            let simulated = Simulated { blocks: std::slice::from_ref(part), outcome: &outcome };
            let steady = simulated.steady_cycles(gpu);
            start_up.get_or_insert((outcome.cycles as f64 - steady).max(0.0));

            let traced = Block::from(part.traced_work());
            let part_length = Block::from(part.work).length;
            let part_cycles = steady * part_length / traced.length;
            length += part_length;
            warp_lengths += part_length * traced.warps;
            cycles += part_cycles;
            busy_cycles += part_cycles * simulated.utilisation(gpu);
        }
        Alone {
            block: long.block,
            work: long.work,
            cycles_per_instruction: cycles / length,
            pace: Pace::observed(warp_lengths / length, busy_cycles / f64::max(cycles, 1.0)).times(cycles / length),
            start_up: start_up.unwrap_or(0.0),
            work_per_instruction: super::work(parts) / super::instructions(parts),
        }
    }
}

pub struct LargeBlocks {
    /// Never empty.
    pub played: Vec<Alone>,
    /// The sum over all that was played.
    pub sites: Vec<Tally>,
}

impl LargeBlocks {
    /// `None` if the grid's blocks are alike.
    pub fn play(gpu: &Gpu, workload: &Workload) -> Option<LargeBlocks> {
        if workload.long_blocks.is_empty() {
            return None;
        }
        let mut sites = vec![Tally::default(); workload.steps.len()];
        let played = workload.long_blocks.iter().map(|long| Alone::play(gpu, workload, long, &mut sites)).collect();
        Some(LargeBlocks { played, sites })
    }

    /// By its work, which need not make it the slowest.
    pub fn longest(&self) -> &Alone {
        self.played.iter().max_by_key(|alone| alone.work.span()).unwrap_or(&self.played[0])
    }

    /// The played block that is nearest in work, unless even that one dwarfs it.
    fn most_like(&self, work: Work) -> Option<&Alone> {
        let ratio = |a: u64, b: u64| a.max(b) as f64 / a.min(b).max(1) as f64;
        let distance =
            |alone: &Alone| ratio(alone.work.total, work.total) * ratio(alone.work.longest_warp, work.longest_warp);
        let comparable = self.played.iter().filter(|alone| !alone.work.dwarfs(work));
        comparable.min_by(|a, b| distance(a).total_cmp(&distance(b)))
    }

    /// When the last block ends at its pace, if the waves start evenly within `bulk_end`.
    pub fn last_end(&self, gpu: &Gpu, workload: &Workload, bulk_end: f64) -> f64 {
        let per_wave = workload.blocks_per_sm(gpu) as u64 * u64::from(gpu.attributes.multi_processor_count);
        let per_block = bulk_end / workload.blocks.next_multiple_of(per_wave) as f64;
        let end = |(index, work): (u64, Work)| {
            let alone = self.most_like(work)?;
            let launched = index as f64 * gpu.timing.launch.block_interval;
            let has_room = index.saturating_sub(per_wave) as f64 * per_block;
            let block = Block::from(work);
            Some(launched.max(has_room) + alone.start_up + block.length * alone.pace.with(block.warps))
        };
        let played = self.played.iter().map(|alone| (alone.block, alone.work));
        workload.weights.known().chain(played).filter_map(end).fold(bulk_end, f64::max)
    }

    /// When the grid ends, with its blocks sharing the SMs.
    pub fn end_of_grid(&self, gpu: &Gpu, workload: &Workload) -> f64 {
        let longest = self.longest();
        let places = workload.blocks_per_sm(gpu);
        if workload.weights.all.is_empty() {
            let warps = Block::from(longest.work).warps * places as f64;
            let length = workload.busiest_sm as f64 * longest.work_per_instruction / warps;
            return longest.start_up + length * longest.pace.with(warps);
        }
        // A schedule has one pace, so a block of another kind is made as much longer as it is slower.
        let at_one_pace = |&work: &Work| {
            let block = Block::from(work);
            let own_pace = self.most_like(work).unwrap_or(longest).pace;
            let slower = own_pace.with(block.warps) / longest.pace.with(block.warps).max(f64::MIN_POSITIVE);
            Block { length: block.length * slower, ..block }
        };
        let blocks = workload.weights.all.iter().map(at_one_pace);
        longest.start_up + schedule(blocks, gpu.attributes.multi_processor_count as usize, places, longest.pace).end
    }
}
