//! An estimate as the report has it.

use crate::Estimate;
use crate::tally::rounded;
use std::time::Duration;
use warpsight_gpu::sectors::SECTOR_BYTES;
use warpsight_report::stalls::Reason;
use warpsight_report::timing::{Bound, Occupancy, Timing, Unit};
use warpsight_report::{Metric, Metrics};

/// A unit bounds a kernel from this share of its peak.
const NEAR_PEAK: f64 = 0.6;
/// With fewer warps than this share of the slots, having more is worth a mention.
const FEW_WARPS: f64 = 0.35;

/// Whether the metric comes from this model, and not from counting.
pub fn is_modelled(metric: Metric) -> bool {
    use Metric::*;
    let is_time = matches!(metric, Cycles | Duration | ActiveCycles | IssueRate | AchievedOccupancy);
    let is_traffic = matches!(metric, L1Hits | L2Hits | L2Sectors | BytesRead | BytesWritten);
    let is_stall = matches!(metric, SelectedRatio | StallRatio(_) | StallCycles(_) | StallCyclesCaused(_));
    let is_use = matches!(metric, Busy(_)) || unit_metrics().any(|(_, used)| used == metric);
    is_time || is_traffic || is_stall || is_use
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
            .for_each(|it| metrics.add(Metric::StallCycles(it), self.total.waiting[it as usize].round()));
        Unit::ALL.into_iter().for_each(|it| metrics.add(Metric::Busy(it), rounded(self.total.busy[it as usize])));
    }

    fn add_time_and_traffic(&self, metrics: &mut Metrics) {
        metrics.add(Metric::Cycles, self.cycles);
        metrics.add(Metric::Duration, self.nanoseconds);
        metrics.add(Metric::L2Sectors, self.total.l2_sectors.round());
        metrics.add(Metric::BytesRead, self.total.bytes_read.round());
        metrics.add(Metric::BytesWritten, self.total.bytes_written.round());
    }

    /// Adds what Nsight Compute shows for a launch.
    pub fn add_launch(&self, metrics: &mut Metrics) {
        let busy = |unit: Unit| self.total.busy[unit as usize];
        let mut percent = |name, share: f64| metrics.add(name, rounded(100.0 * share));
        for (unit, metric) in unit_metrics() {
            percent(metric, share(busy(unit), if unit.is_in_sm() { self.active } else { self.cycles }));
        }
        percent(Metric::L1Hits, share(self.l1_sectors_hit, self.l1_sectors));
        percent(Metric::L2Hits, self.l2_hit_rate());
        percent(Metric::AchievedOccupancy, share(self.occupied, self.active));
        percent(Metric::TheoreticalOccupancy, self.occupancy.theoretical);
        metrics.add(Metric::Waves, rounded(self.occupancy.waves));
        metrics.add(Metric::ActiveCycles, rounded(self.active));
        metrics.add(Metric::IssueRate, share(busy(Unit::Issue), self.active));
        metrics.add(Metric::SelectedRatio, 1.0);
        for reason in Reason::ALL {
            metrics.add(Metric::StallRatio(reason), rounded(self.total.waiting[reason as usize] / self.total.issued));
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
pub fn unit_metrics() -> impl Iterator<Item = (Unit, Metric)> {
    Unit::ALL.into_iter().filter_map(|unit| Some((unit, Metric::use_of(unit)?)))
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
