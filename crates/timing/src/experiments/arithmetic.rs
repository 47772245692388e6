//! Makes arithmetic cheaper, or takes it out of a warp's trace.

use super::events::{Event, Quota};
use super::site_changes::{SiteChange, SiteFacts};
use crate::step::{Port, Step};
use crate::trace::WarpTrace;
use warpsight_gpu::timing::Timing;

/// An `FFMA`'s result is there after so many cycles, so no float instruction need stall for longer.
const FLOAT_LATENCY: u8 = 4;

pub fn to_single_precision(step: &mut Step, timing: &Timing) {
    if step.port == Port::Double {
        step.port = if timing.math.float_pipes == 1 { Port::Multiplier } else { Port::Float };
        step.interval = timing.math.interval.into();
        step.stall = step.stall.min(FLOAT_LATENCY);
        step.bank_reads = step.bank_reads.map(|banks| banks.map(|reads| reads.div_ceil(2)));
        step.write_barrier = None;
        step.read_barrier = None;
    }
}

/// The share of each site's executions that go.
pub fn removed_shares(sites: &[SiteFacts], changes: &[SiteChange]) -> Vec<f64> {
    let share = |(site, change): (&SiteFacts, &SiteChange)| {
        if site.converts_double && change.is_single_precision {
            1.0
        } else if site.is_arithmetic {
            change.removed_arithmetic
        } else {
            0.0
        }
    };
    sites.iter().zip(changes).map(share).collect()
}

pub fn remove(warp: &WarpTrace, events: &mut Vec<Event>, removed_shares: &[f64]) {
    let mut removals = Quota::default();
    for (run, sites) in warp.runs.iter().enumerate() {
        for site in sites.clone().map(|site| site as usize) {
            if removed_shares[site] >= 1.0 || removed_shares[site] > 0.0 && removals.is_due(removed_shares[site]) {
                events.push(Event::removal(run as u32, site));
            }
        }
    }
    events.sort_by_key(|event| (event.run, event.site));
}
