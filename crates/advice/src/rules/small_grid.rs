//! The launch has too few blocks or threads to fill the GPU, and that costs the program time.
//!
//! An H100 has 132 SMs, each with room for 2048 threads. A block runs on one SM, so a grid of 20 blocks
//! leaves most of the GPU idle.
//!
//! ```cuda
//! kernel<<<8, 256>>>(data, n);  // each thread loops over n / 2048 elements
//! ```
//!
//! Launch more blocks with less work each. A small grid gets no finding if it is over quickly, if its threads have too
//! little work to share out, or if it is a small part of the program's time.

use crate::case::{Case, finding};
use warpsight_report::timing::Bound;
use warpsight_report::words::counted;
use warpsight_report::{Finding, Metric};

/// A launch must be able to save a few times what launching costs, and this share of all kernels' time.
const LEAST_NANOSECONDS: f64 = 10_000.0;
const LEAST_SHARE_OF_RUN: f64 = 0.05;
/// A thread needs about so many instructions to find its work and wait for its data.
const LEAST_INSTRUCTIONS: f64 = 100.0;
const MOST_SMS: f64 = 0.75;

pub(crate) fn check(case: &Case, _: &[Finding]) -> Vec<Finding> {
    let Some(timing) = case.kernel.timing.as_ref().filter(|timing| timing.bound != Bound::Launch) else {
        return Vec::new();
    };
    let Some(launch) = case.longest_launch() else { return Vec::new() };
    let (occupancy, sms) = (timing.occupancy, case.gpu.attributes.multi_processor_count);
    let is_starved = matches!(timing.bound, Bound::Latency(_)) && occupancy.waves < 0.25;
    if occupancy.sms_used >= MOST_SMS && !is_starved {
        return Vec::new();
    }

    // Its threads' work can be split, or its blocks spread over the idle SMs.
    let instructions_a_warp = case.kernel.metrics.get(Metric::Instructions) / case.warps().max(1.0);
    let by_splitting = (instructions_a_warp / LEAST_INSTRUCTIONS).min(1.0 / occupancy.waves);
    let busiest = timing.busiest_unit().map_or(0.0, |(_, used)| used);
    let is_crowded = busiest / occupancy.sms_used > 0.5;
    let by_spreading = if is_crowded { 1.0 / occupancy.sms_used } else { 1.0 };
    let left = (1.0 / by_splitting.max(by_spreading)).max(busiest / super::REACHABLE);
    let gain = case.for_launches_like(launch, case.gain_of(1.0 - left));
    let saved_a_launch = (1.0 - left) * (1.0 - timing.launch_overhead) * launch.metrics.get(Metric::Duration);
    if saved_a_launch < LEAST_NANOSECONDS
        || gain.nanoseconds < LEAST_SHARE_OF_RUN * case.report.totals.get(Metric::Duration)
    {
        return Vec::new();
    }

    let blocks = counted(launch.grid.iter().map(|&size| u64::from(size)).product(), "block");
    let help = format!(
        "if the work can be split, launch at least {} blocks of this size, with less work each",
        sms * occupancy.blocks_per_sm
    );
    let locations = case.launch_and_heading(launch).into_iter().rev().collect();
    let message = if occupancy.sms_used < MOST_SMS {
        format!("a grid of {blocks} is too small for the GPU's {sms} SMs")
    } else {
        format!(
            "a grid of {blocks} fills only {:.0}% of the GPU's warp slots",
            100.0 * occupancy.waves * occupancy.theoretical
        )
    };
    vec![Finding { help: Some(help), ..finding(message, locations, gain) }]
}
