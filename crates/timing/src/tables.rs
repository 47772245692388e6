//! An estimate as the report has it.

use crate::Estimate;
use crate::tally::rounded;
use std::time::Duration;
use warpsight_gpu::sectors::SECTOR_BYTES;
use warpsight_report::Metrics;
use warpsight_report::stalls::Reason;
use warpsight_report::timing::{
    ACHIEVED_OCCUPANCY, ACTIVE_CYCLES, BYTES_READ, BYTES_WRITTEN, Bound, CYCLES, DURATION, ISSUE_RATE, L1_HITS,
    L2_HITS, L2_SECTORS, Occupancy, Timing, Unit,
};

/// A unit bounds a kernel from this share of its peak.
const NEAR_PEAK: f64 = 0.6;
/// With fewer warps than this share of the slots, having more is worth a mention.
const FEW_WARPS: f64 = 0.35;

const SELECTED: &str = "smsp__average_warps_issue_stalled_selected_per_issue_active.ratio";
const PIPES: [(Unit, &str); 9] = [
    (Unit::Alu, "sm__inst_executed_pipe_alu.avg.pct_of_peak_sustained_active"),
    (Unit::Fma, "sm__pipe_fma_cycles_active.avg.pct_of_peak_sustained_active"),
    (Unit::Fp64, "sm__inst_executed_pipe_fp64.avg.pct_of_peak_sustained_active"),
    (Unit::Xu, "sm__inst_executed_pipe_xu.avg.pct_of_peak_sustained_active"),
    (Unit::Uniform, "sm__inst_executed_pipe_uniform.avg.pct_of_peak_sustained_active"),
    (Unit::Adu, "sm__inst_executed_pipe_adu.avg.pct_of_peak_sustained_active"),
    (Unit::Tensor, "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_active"),
    (Unit::Texture, "l1tex__f_wavefronts.avg.pct_of_peak_sustained_active"),
    (Unit::Lsu, "l1tex__data_pipe_lsu_wavefronts.avg.pct_of_peak_sustained_active"),
];
const MEMORIES: [(Unit, &str); 2] = [
    (Unit::L2, "lts__throughput.avg.pct_of_peak_sustained_elapsed"),
    (Unit::Dram, "dram__throughput.avg.pct_of_peak_sustained_elapsed"),
];

/// Whether the metric comes from this model, and not from counting.
pub fn is_modelled(metric: &str) -> bool {
    let named = [
        CYCLES,
        DURATION,
        ACTIVE_CYCLES,
        ISSUE_RATE,
        L1_HITS,
        L2_HITS,
        L2_SECTORS,
        BYTES_READ,
        BYTES_WRITTEN,
        ACHIEVED_OCCUPANCY,
    ];
    let families = ["smsp__average_warps_issue_stalled_", "warpsight__stall_cycles_", "warpsight__busy_cycles_"];
    named.contains(&metric)
        || PIPES.iter().chain(&MEMORIES).any(|&(_, name)| name == metric)
        || families.iter().any(|family| metric.starts_with(family))
}

fn share(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { rounded((part / whole).clamp(0.0, 1.0)) } else { 0.0 }
}

impl Estimate {
    pub fn duration(&self) -> Duration {
        Duration::from_nanos(self.nanoseconds as u64)
    }

    /// Adds a site's stalls and its use of each unit.
    pub fn add_site(&self, site: usize, metrics: &mut Metrics) {
        self.sites.get(&site).into_iter().for_each(|tally| tally.add_to(metrics));
    }

    /// Adds what can be summed over launches.
    pub fn add_sums(&self, metrics: &mut Metrics) {
        self.add_time_and_traffic(metrics);
        Reason::ALL
            .into_iter()
            .for_each(|it| metrics.add(it.waiting_metric(), self.total.waiting[it as usize].round()));
        Unit::ALL.into_iter().for_each(|it| metrics.add(it.busy_metric(), rounded(self.total.busy[it as usize])));
    }

    fn add_time_and_traffic(&self, metrics: &mut Metrics) {
        metrics.add(CYCLES, self.cycles);
        metrics.add(DURATION, self.nanoseconds);
        metrics.add(L2_SECTORS, self.total.l2_sectors.round());
        metrics.add(BYTES_READ, self.total.bytes_read.round());
        metrics.add(BYTES_WRITTEN, self.total.bytes_written.round());
    }

    /// Adds what Nsight Compute shows for a launch.
    pub fn add_launch(&self, metrics: &mut Metrics) {
        let busy = |unit: Unit| self.total.busy[unit as usize];
        let mut percent = |name, share: f64| metrics.add(name, rounded(100.0 * share));
        PIPES.into_iter().for_each(|(unit, name)| percent(name, share(busy(unit), self.active)));
        MEMORIES.into_iter().for_each(|(unit, name)| percent(name, share(busy(unit), self.cycles)));
        percent(L1_HITS, share(self.l1_sectors_hit, self.l1_sectors));
        percent(L2_HITS, self.l2_hit_rate());
        percent(ACHIEVED_OCCUPANCY, share(self.occupied, self.active));
        percent("sm__maximum_warps_per_active_cycle_pct", self.occupancy.theoretical);
        metrics.add("launch__waves_per_multiprocessor", rounded(self.occupancy.waves));
        metrics.add(ACTIVE_CYCLES, rounded(self.active));
        metrics.add(ISSUE_RATE, share(busy(Unit::Issue), self.active));
        metrics.add(SELECTED, 1.0);
        for reason in Reason::ALL {
            metrics.add(reason.ratio_metric(), rounded(self.total.waiting[reason as usize] / self.total.issued));
        }
        self.add_time_and_traffic(metrics);
    }

    fn l2_hit_rate(&self) -> f64 {
        share(self.total.l2_sectors - self.total.bytes_read / f64::from(SECTOR_BYTES), self.total.l2_sectors)
    }

    pub fn summary(&self) -> Timing {
        let (stalled, running) = (self.total.waiting.iter().sum(), self.cycles - self.overhead);
        let stalls = Reason::ALL.map(|reason| (reason, share(self.total.waiting[reason as usize], stalled)));
        let units = Unit::ALL.map(|unit| (unit, share(self.total.busy[unit as usize], running)));
        let mut timing = Timing {
            stalls: stalls.into_iter().filter(|&(_, share)| share > 0.0).collect(),
            utilisation: units.into_iter().filter(|&(_, share)| share > 0.0).collect(),
            launch_overhead: share(self.overhead, self.cycles),
            l1_hit_rate: share(self.l1_sectors_hit, self.l1_sectors),
            l2_hit_rate: self.l2_hit_rate(),
            occupancy: Occupancy { achieved: share(self.occupied, self.active), ..self.occupancy },
            caveats: self.caveats.clone(),
            ..Timing::default()
        };
        (timing.bound, timing.sentence) = bound(&timing);
        timing
    }
}

/// The metric that gives each unit's use, in percent of its peak.
pub fn unit_metrics() -> impl Iterator<Item = (Unit, &'static str)> {
    PIPES.into_iter().chain(MEMORIES)
}

/// What bounds a kernel, and the sentence that says so.
pub fn bound(timing: &Timing) -> (Bound, String) {
    let percent = |share: f64| format!("{:.0}%", 100.0 * share);
    match (timing.busiest_unit(), timing.top_stall()) {
        (Some((unit, used)), _) if used >= NEAR_PEAK && timing.launch_overhead < 0.5 => {
            (Bound::Throughput(unit), format!("Bound by {}, at {} of the peak.", unit.description(), percent(used)))
        }
        (_, Some((reason, share))) if timing.launch_overhead < 0.5 => {
            let occupancy = &timing.occupancy;
            let aside = if occupancy.sms_used < 1.0 {
                format!(", and the grid reaches only {} of the SMs", percent(occupancy.sms_used.max(0.01)))
            } else if occupancy.achieved >= FEW_WARPS {
                String::new()
            } else if occupancy.waves < 1.0 {
                ", and the grid has too few warps to hide it".into()
            } else if occupancy.theoretical < FEW_WARPS {
                format!(", and occupancy, limited by {}, is too low to hide it", occupancy.limiter.description())
            } else {
                String::new()
            };
            let sentence = format!(
                "Bound by latency: in {} of their stalls, warps wait {}{aside}.",
                percent(share),
                reason.brief()
            );
            (Bound::Latency(reason), sentence)
        }
        _ => {
            let overhead = percent(timing.launch_overhead);
            (Bound::Launch, format!("Bound by the launch itself: its fixed cost is {overhead} of the time."))
        }
    }
}
