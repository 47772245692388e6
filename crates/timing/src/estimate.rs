//! From a few simulated SMs to the whole launch.

use crate::caveats;
use crate::extrapolate::{self, LargeBlocks, Simulated};
use crate::l2_sample::SiteTraffic;
use crate::sm::{self, Outcome, throttle_reason};
use crate::step::Port;
use crate::tally::Tally;
use crate::trace::{BlockTrace, FILL_BYTES};
use crate::workload::Workload;
use std::collections::{BTreeMap, BTreeSet};
use warpsight_gpu::Gpu;
use warpsight_lanes::LANES;
use warpsight_report::stalls::Reason;
use warpsight_report::timing::{Caveat, Limiter, Occupancy, Unit};

/// The time of one launch, or the sum over several.
#[derive(Clone, Debug, Default)]
pub struct Estimate {
    pub(crate) cycles: f64,
    pub(crate) nanoseconds: f64,
    /// The fixed cost of launching, within `cycles`.
    pub(crate) overhead: f64,
    /// The mean over all SMs of the cycles in which one has a warp.
    pub(crate) active: f64,
    /// The same, weighted by the share of its warp slots that are taken.
    pub(crate) occupied: f64,
    pub(crate) l1_sectors: f64,
    pub(crate) l1_sectors_hit: f64,
    pub(crate) total: Tally,
    pub(crate) sites: BTreeMap<usize, Tally>,
    pub(crate) caveats: BTreeSet<Caveat>,
    /// These two are of the longest launch.
    pub(crate) occupancy: Occupancy,
    pub(crate) longest: f64,
}

impl Estimate {
    pub(crate) fn new(gpu: &Gpu, workload: &Workload) -> Estimate {
        let (timing, sm_count) = (&gpu.timing, f64::from(gpu.attributes.multi_processor_count));
        let outcomes: Vec<_> = workload.sms.iter().map(|blocks| sm::simulate(gpu, workload, blocks)).collect();
        let large = LargeBlocks::play(gpu, workload);
        let sum = |figure: fn(&Outcome) -> u64| outcomes.iter().map(figure).sum::<u64>() as f64;
        let traced: u64 = workload.sms.iter().flatten().map(BlockTrace::instructions).sum();
        let scale = workload.instructions() as f64 / traced.max(1) as f64;

        let mut sites = scaled_sites(gpu, workload, &outcomes, large.as_ref().map(|large| &large.sites[..]));
        let mut total = Tally::default();
        sites.values().for_each(|site| total.add(site, 1.0));
        blame(workload, &mut sites, &total);
        total.caused = total.waiting;
        total.busy[Unit::Atomics as usize] = workload.global.atomic_cycles as f64;
        total.busy[Unit::BlockLaunch as usize] = workload.blocks as f64 * timing.launch.block_interval;
        count_dram_traffic(gpu, workload, &mut total);

        let simulated = workload.sms.iter().zip(&outcomes).map(|(blocks, outcome)| Simulated { blocks, outcome });
        let simulated = extrapolate::cycles(gpu, workload, &simulated.collect::<Vec<_>>(), large.as_ref());
        let running = total.busy.into_iter().fold(simulated, f64::max);
        let cycles = (running + timing.launch.overhead as f64).round();
        let active_sms = sum(active_cycles);
        let active = (active_sms * scale / sm_count).min(running);
        let caveats = caveats::of(gpu, workload, &sites, &total);
        Estimate {
            caveats,
            cycles,
            nanoseconds: (cycles * 1e6 / f64::from(gpu.attributes.clock_rate)).round(),
            overhead: timing.launch.overhead as f64,
            active,
            occupied: active * sum(|it| it.warp_cycles) / active_sms.max(1.0) / f64::from(gpu.max_warps_per_sm()),
            l1_sectors: sum(|it| it.l1_sectors) * scale,
            l1_sectors_hit: sum(|it| it.l1_sectors_hit) * scale,
            total,
            sites,
            occupancy: occupancy(gpu, gpu.occupancy(workload.needs()), workload.threads, workload.blocks as f64),
            longest: cycles,
        }
    }

    pub fn add(&mut self, other: &Estimate) {
        self.cycles += other.cycles;
        self.nanoseconds += other.nanoseconds;
        self.overhead += other.overhead;
        self.active += other.active;
        self.occupied += other.occupied;
        self.l1_sectors += other.l1_sectors;
        self.l1_sectors_hit += other.l1_sectors_hit;
        self.caveats.extend(&other.caveats);
        self.total.add(&other.total, 1.0);
        if self.sites.keys().eq(other.sites.keys()) {
            self.sites.values_mut().zip(other.sites.values()).for_each(|(sum, tally)| sum.add(tally, 1.0));
        } else {
            other.sites.iter().for_each(|(&site, tally)| self.sites.entry(site).or_default().add(tally, 1.0));
        }
        if other.longest > self.longest {
            (self.longest, self.occupancy) = (other.longest, other.occupancy);
        }
    }
}

fn active_cycles(outcome: &Outcome) -> u64 {
    let add = |(active, until): (u64, u64), span: &std::ops::Range<u64>| {
        (active + span.end.saturating_sub(span.start.max(until)), until.max(span.end))
    };
    outcome.spans.iter().fold((0, 0), add).0
}

/// The traced blocks may have missed what the others read and write.
fn count_dram_traffic(gpu: &Gpu, workload: &Workload, total: &mut Tally) {
    let l2 = &workload.l2;
    let sum = |bytes: fn(&SiteTraffic) -> f64| l2.sites.iter().map(bytes).sum::<f64>();
    let read = (workload.global.fetched * FILL_BYTES) as f64 + sum(|site| site.bytes_reread);
    let (written, completed) = (sum(|site| site.bytes_written), sum(|site| site.bytes_completed));
    total.bytes_read = total.bytes_read.max(read + completed);
    total.bytes_written = total.bytes_written.max(written);
    let as_reads = read * l2.read_cost + (written + completed) * l2.write_cost;
    let busy = &mut total.busy[Unit::Dram as usize];
    *busy = busy.max(as_reads / gpu.timing.memory.dram_bytes_per_cycle);
}

/// Each site's figures, scaled from the times that it was simulated to the times that it ran. The blocks that were
/// simulated `alone` speak for code that the others hardly run.
fn scaled_sites(
    gpu: &Gpu,
    workload: &Workload,
    outcomes: &[Outcome],
    alone: Option<&[Tally]>,
) -> BTreeMap<usize, Tally> {
    let sm_count = f64::from(gpu.attributes.multi_processor_count);
    let scaled = |(site, &executed): (usize, &u64)| {
        let issued: f64 = outcomes.iter().map(|outcome| outcome.sites[site].issued).sum();
        let alone = alone.map(|sites| &sites[site]).filter(|alone| alone.issued > 2.0 * issued);
        let issued = issued + alone.map_or(0.0, |alone| alone.issued);
        let mut tally = Tally::default();
        for simulated in outcomes.iter().map(|outcome| &outcome.sites[site]).chain(alone).filter(|_| issued > 0.0) {
            tally.add(simulated, executed as f64 / issued);
        }
        tally.issued = executed as f64;
        tally.busy[Unit::Issue as usize] = tally.issued / f64::from(gpu.allocation.schedulers);
        Unit::ALL.into_iter().filter(|unit| unit.is_in_sm()).for_each(|unit| tally.busy[unit as usize] /= sm_count);
        (site, tally)
    };
    workload.executed.iter().enumerate().filter(|(_, executed)| **executed > 0).map(scaled).collect()
}

/// Blames the waiting at each full pipe or queue on the instructions that fill it, by the time that they hold it.
/// The other causes are known already, and are made to add up to the waiting after scaling.
fn blame(workload: &Workload, sites: &mut BTreeMap<usize, Tally>, total: &Tally) {
    let unit = |site: usize| match workload.steps[site].port {
        Port::Float => Port::Multiplier,
        Port::Global => Port::Shared,
        port => port,
    } as usize;
    let (mut held, mut throttled) = ([0.0; Port::COUNT], [[0.0; Reason::COUNT]; Port::COUNT]);
    for (&site, tally) in sites.iter() {
        let reason = throttle_reason(workload.steps[site].port) as usize;
        held[unit(site)] += tally.held;
        throttled[unit(site)][reason] += tally.waiting[reason];
    }
    let ratio = |part: f64, whole: f64| if whole > 0.0 { part / whole } else { 0.0 };
    for (&site, tally) in sites.iter_mut() {
        for (reason, caused) in tally.caused.iter_mut().enumerate() {
            *caused = *caused * ratio(total.waiting[reason], total.caused[reason])
                + throttled[unit(site)][reason] * ratio(tally.held, held[unit(site)]);
        }
        let atomics = &mut tally.busy[Unit::Atomics as usize];
        *atomics = workload.global.atomic_cycles as f64 * ratio(*atomics, total.busy[Unit::Atomics as usize]);
    }
}

/// Of `blocks` blocks of `threads` each. What is achieved is left at 0.
pub fn occupancy(gpu: &Gpu, limits: warpsight_gpu::Occupancy, threads: u32, blocks: f64) -> Occupancy {
    let sm_count = f64::from(gpu.attributes.multi_processor_count);
    let limiters = [
        (limits.by_warps, Limiter::Warps),
        (limits.by_registers, Limiter::Registers),
        (limits.by_shared_memory, Limiter::SharedMemory),
        (limits.by_block_slots, Limiter::BlockSlots),
        (limits.by_barriers, Limiter::Barriers),
    ];
    let (blocks_per_sm, limiter) = limiters.into_iter().min_by_key(|&(blocks, _)| blocks).unwrap_or_default();
    let warps = f64::from(blocks_per_sm) * f64::from(threads.div_ceil(LANES as u32));
    Occupancy {
        theoretical: (warps / f64::from(gpu.max_warps_per_sm())).min(1.0),
        achieved: 0.0,
        limiter,
        blocks_per_sm,
        waves: blocks / (f64::from(blocks_per_sm.max(1)) * sm_count),
        sms_used: (blocks / sm_count).min(1.0),
    }
}
