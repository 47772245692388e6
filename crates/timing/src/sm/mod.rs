//! One SM, cycle by cycle, running the traces of its blocks.
//!
//! Every unit serves in order of issue, so an instruction's result time is known when it issues. The clock
//! therefore jumps from one issue to the next, and each cycle of a warp's life is charged to exactly one state.

mod backing;
mod blocks;
mod cache;
mod dram;
mod front_end;
mod issue;
mod l1_data;
mod load_store;
mod scheduler;
#[cfg(test)]
mod tests;
mod units;
mod warp;

pub use backing::Traffic;

use crate::step::{Port, Step};
use crate::tally::Tally;
use crate::trace::BlockTrace;
use crate::workload::Workload;
use backing::Backing;
use front_end::{CODE_LINE_BYTES, Constants, Instructions};
use load_store::LoadStoreUnit;
use scheduler::{NEVER, Scheduler};
use std::ops::Range;
use warp::Warp;
use warpsight_gpu::Gpu;
use warpsight_gpu::timing::Timing;
use warpsight_report::stalls::Reason;

#[derive(Default)]
pub struct Outcome {
    /// Until the last warp has left and L2 has taken the last request.
    pub cycles: u64,
    /// When each block was on the SM.
    pub spans: Vec<Range<u64>>,
    /// When each tenth of the instructions had been issued.
    pub tenths: Vec<u64>,
    /// The SMs with which it shared L2 and DRAM, itself among them.
    pub sharers: f64,
    pub warp_cycles: u64,
    /// Those of lost tries, which the traces do not have.
    pub extra_instructions: u64,
    pub sites: Vec<Tally>,
    pub l1_sectors: u64,
    pub l1_sectors_hit: u64,
}

struct Sm<'a> {
    timing: &'a Timing,
    steps: &'a [Step],
    blocks: &'a [BlockTrace],
    warps_per_block: usize,
    /// The least time between two blocks starting on this SM.
    block_interval: u64,
    now: u64,
    /// A tenth of the instructions, and how many are left of the present one.
    tenth: u64,
    left_of_tenth: u64,
    /// When the next block starts, and in which place.
    upcoming: (u64, usize),
    places: Vec<blocks::Place>,
    /// By slot: a place's warps follow each other.
    warps: Vec<Warp<'a>>,
    schedulers: Vec<Scheduler>,
    address_free_at: u64,
    texture_free_at: u64,
    /// A bit for each scoreboard that some instruction awaits a count of.
    counted_scoreboards: u8,
    load_store: LoadStoreUnit<'a>,
    instructions: Instructions<'a>,
    constants: Constants<'a>,
    outcome: Outcome,
}

pub fn simulate(gpu: &Gpu, workload: &Workload, blocks: &[BlockTrace]) -> Outcome {
    // Atomics queue up only where they come faster than they are served, which shows once the rest is timed.
    let sm_count = u64::from(gpu.attributes.multi_processor_count);
    let own_blocks = workload.blocks.div_ceil(sm_count).max(1);
    let sharers = (workload.blocks as f64 / own_blocks as f64).clamp(1.0, sm_count as f64);
    let unhindered = play(gpu, workload, blocks, sharers, false);
    let traced = blocks.iter().map(BlockTrace::instructions).sum::<u64>() as f64 / workload.busiest_sm.max(1) as f64;
    let contended = workload.global.atomic_cycles as f64 * traced > unhindered.cycles as f64;
    if contended { play(gpu, workload, blocks, sharers, true) } else { unhindered }
}

/// As it would run once all other blocks have ended.
pub fn simulate_alone(gpu: &Gpu, workload: &Workload, block: &BlockTrace) -> Outcome {
    play(gpu, workload, std::slice::from_ref(block), 1.0, false)
}

fn play(gpu: &Gpu, workload: &Workload, blocks: &[BlockTrace], sharers: f64, contended: bool) -> Outcome {
    let (timing, resident) = (&gpu.timing, workload.blocks_per_sm(gpu));
    let backing = Backing::new(gpu, workload, blocks, sharers, contended);
    let tenth = (blocks.iter().map(BlockTrace::instructions).sum::<u64>() / 10).max(1);
    let mut sm = Sm {
        timing,
        steps: &workload.steps,
        blocks,
        warps_per_block: blocks.first().map_or(1, |block| block.warps.len()),
        block_interval: (timing.launch.block_interval * sharers) as u64,
        now: 0,
        tenth,
        left_of_tenth: tenth,
        upcoming: (if blocks.is_empty() { NEVER } else { 0 }, 0),
        places: vec![Default::default(); resident.min(blocks.len())],
        warps: Vec::new(),
        schedulers: (0..gpu.allocation.schedulers).map(|_| Scheduler::default()).collect(),
        address_free_at: 0,
        texture_free_at: 0,
        counted_scoreboards: workload
            .steps
            .iter()
            .filter_map(|step| step.awaited_count)
            .fold(0, |all, (it, _)| all | 1 << it),
        load_store: LoadStoreUnit::new(
            &timing.load_store,
            timing.bulk_copy.line_interval,
            l1_bytes(gpu, workload),
            backing,
        ),
        instructions: Instructions::new(timing, workload.code_bytes(), workload.warm),
        constants: Constants::new(&timing.constant, workload.warm),
        outcome: Outcome { sharers, sites: vec![Tally::default(); workload.steps.len()], ..Outcome::default() },
    };
    sm.run();
    let last_warp = sm.outcome.spans.iter().map(|span| span.end).max().unwrap_or(0);
    Outcome {
        cycles: last_warp.max(sm.load_store.backing.idle_at as u64),
        l1_sectors: sm.load_store.sectors,
        l1_sectors_hit: sm.load_store.sectors_hit,
        ..sm.outcome
    }
}

/// What the smallest carve-out that holds the resident blocks leaves.
fn l1_bytes(gpu: &Gpu, workload: &Workload) -> u32 {
    let (timing, most) = (&gpu.timing.load_store, gpu.attributes.max_shared_memory_per_multiprocessor);
    let needed = gpu.shared_footprint(workload.shared_bytes).saturating_mul(workload.blocks_per_sm(gpu) as u32);
    let wanted = needed.max(workload.preferred_carveout.map_or(timing.least_carveout, |percent| most / 100 * percent));
    let carveout = gpu.allocation.shared_carveouts_kib.iter().map(|kib| kib << 10).find(|&bytes| bytes >= wanted);
    timing.l1_bytes.saturating_sub(carveout.unwrap_or(most))
}

impl Sm<'_> {
    fn run(&mut self) {
        loop {
            let now = self.schedulers.iter().map(|scheduler| scheduler.next).fold(self.upcoming.0, u64::min);
            if now == NEVER {
                if self.end_stuck_phase() || self.open_stuck_barriers(self.now) {
                    continue;
                }
                return;
            }
            self.now = now;
            if self.upcoming.0 == now {
                self.start_block(now, self.upcoming.1);
                self.upcoming = self.next_block();
            }
            for index in 0..self.schedulers.len() {
                if self.schedulers[index].next == now {
                    self.take_turn(index, now);
                }
            }
        }
    }

    fn take_turn(&mut self, index: usize, now: u64) {
        let scheduler = &mut self.schedulers[index];
        if let Some(place) = scheduler.choose(now) {
            let candidate = scheduler.take(place);
            let (gates, before) =
                (&scheduler.gates[candidate.port as usize], candidate.shut_before.unwrap_or_default());
            let [throttled, blocked] = [0, 1].map(|gate| gates[gate].shut_before(now) - before[gate]);
            let (slot, site) = (candidate.warp, self.warps[candidate.warp].site);
            let tally = &mut self.outcome.sites[site as usize];
            // Figures are scaled by the instructions that the program ran here, which a lost try is not among.
            let is_traced = self.warps[slot].detour.is_none();
            tally.issued += f64::from(is_traced);
            tally.waiting[throttle_reason(candidate.port) as usize] += throttled as f64;
            tally.stall(Reason::DispatchStall, (blocked - throttled) as f64);
            tally.stall(Reason::NotSelected, (now - self.warps[slot].charged_until - blocked) as f64);
            self.issue(slot, now);
            self.outcome.extra_instructions += u64::from(!is_traced);
            self.left_of_tenth -= u64::from(is_traced);
            if self.left_of_tenth == 0 {
                self.left_of_tenth = self.tenth;
                self.outcome.tenths.push(now);
            }
            self.schedulers[index].last = Some((slot, !self.steps[site as usize].yields));
        }
        self.schedulers[index].plan_next(now);
    }

    fn scheduler_of(&mut self, slot: usize) -> &mut Scheduler {
        let count = self.schedulers.len();
        &mut self.schedulers[slot % count]
    }

    /// Charges the warp's time up to `until` to a reason: at its next instruction, and on the one that is the cause.
    fn stall(&mut self, slot: usize, until: u64, reason: Reason, cause: u32) {
        let warp = &mut self.warps[slot];
        if until > warp.charged_until {
            let cycles = (until - std::mem::replace(&mut warp.charged_until, until)) as f64;
            self.outcome.sites[warp.site as usize].waiting[reason as usize] += cycles;
            self.outcome.sites[cause as usize].caused[reason as usize] += cycles;
        }
    }
}

pub fn throttle_reason(port: Port) -> Reason {
    match port {
        Port::Global => Reason::LgThrottle,
        Port::Texture => Reason::TexThrottle,
        Port::Special | Port::Address | Port::Shared | Port::Warpgroup => Reason::MioThrottle,
        _ => Reason::MathPipeThrottle,
    }
}
