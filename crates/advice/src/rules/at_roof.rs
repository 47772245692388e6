//! The kernel is near a limit of the hardware, and wastes little on the way.
//!
//! It moves its bytes near DRAM's peak, or does its arithmetic near the peak of its pipes or tensor cores, and no other
//! rule has anything to gain. Tuning it further will not pay. Only less work will: smaller types, fusing it with the
//! kernel before or after, or another algorithm.

use crate::case::Case;
use warpsight_report::timing::{Bound, Unit};
use warpsight_report::{Finding, Metric, Severity};

const NEAR_ROOF: f64 = 0.8;
/// DRAM's use is of the rate that it can sustain, which a plain copy reaches.
const NEAR_DRAMS_ROOF: f64 = 0.9;
/// Of the time that DRAM is busy, the kernel's bytes must need this much at the full rate.
const EFFICIENT: f64 = 0.8;

pub(crate) fn check(case: &Case, earlier: &[Finding]) -> Vec<Finding> {
    let Some((timing, peaks)) = case.kernel.timing.as_ref().zip(case.report.peaks) else { return Vec::new() };
    let Bound::Throughput(unit) = timing.bound else { return Vec::new() };
    let get = |metric| case.kernel.metrics.get(metric);
    let seconds = get(Metric::Duration) * (1.0 - timing.launch_overhead) / 1e9;
    let flops = case.kernel.flops.unwrap_or_default();
    let bytes = get(Metric::BytesRead) + get(Metric::BytesWritten);
    let (useful, help) = match unit {
        Unit::Dram => (
            bytes / seconds / peaks.dram_bytes / EFFICIENT,
            "only moving fewer bytes helps: smaller types, or fusing it with the kernel before or after",
        ),
        Unit::Fma | Unit::Issue => (flops.single as f64 / seconds / peaks.single_flops, "only less arithmetic helps"),
        Unit::Fp64 => {
            (flops.double as f64 / seconds / peaks.double_flops, "only less arithmetic, or single precision, helps")
        }
        Unit::Tensor => (case.used(unit), "only less arithmetic, or a smaller type, helps"),
        _ => return Vec::new(),
    };
    let is_near =
        useful >= NEAR_ROOF && case.used(unit) >= if unit == Unit::Dram { NEAR_DRAMS_ROOF } else { NEAR_ROOF };
    if super::has_a_step(earlier) || !useful.is_finite() || !is_near {
        return Vec::new();
    }
    vec![Finding {
        severity: Severity::Note,
        message: format!(
            "the kernel is at its roof: {:.0}% of what {} can sustain",
            100.0 * case.used(unit),
            unit.description()
        ),
        locations: case.heading(),
        help: Some(help.into()),
        ..Finding::default()
    }]
}
