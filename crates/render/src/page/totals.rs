//! The sums by which kernels are compared.

use super::ratio;
use serde_json::{Value, json};
use warpsight_gpu::sectors::{LINE_BYTES, SECTOR_BYTES};
use warpsight_report::timing::Bound;
use warpsight_report::{Kernel, Metric, Metrics, Report, Space};

const SPACES: [Space; 4] = [Space::Shared, Space::Global, Space::Local, Space::Constant];

/// What an access's cost is counted in.
pub fn unit(space: Space) -> &'static str {
    match space {
        Space::Shared | Space::Constant => "wavefront",
        Space::Global | Space::Local => "sector",
    }
}

pub fn cost(actual: f64, ideal: f64) -> Value {
    json!({"actual": actual, "ideal": ideal, "ratio": ratio(actual, ideal)})
}

/// The metrics of all the kernels together.
pub fn sum(report: &Report) -> Metrics {
    let mut sum = Metrics::default();
    report.kernels.iter().for_each(|kernel| sum.add_all(&kernel.metrics));
    sum
}

pub fn of_run(report: &Report) -> Value {
    let whole = sum(report);
    let launches = report.kernels.iter().map(|kernel| kernel.launches).fold(0, u64::saturating_add);
    totals(&whole, launches, &whole)
}

/// `whole` is the run's [`sum`].
pub fn of_kernel(kernel: &Kernel, whole: &Metrics) -> Value {
    let mut totals = totals(&kernel.metrics, kernel.launches, whole);
    totals["bound"] = json!(kernel.timing.as_ref().map(|timing| bound(timing.bound)));
    totals
}

fn totals(metrics: &Metrics, launches: u64, whole: &Metrics) -> Value {
    let weight = if whole.get(Metric::Duration) > 0.0 { Metric::Duration } else { Metric::Instructions };
    let instructions = metrics.get(Metric::Instructions);
    let space = |space: Space| {
        let (actual, ideal) = space.metrics();
        let unit_bytes = if space == Space::Shared { LINE_BYTES } else { SECTOR_BYTES };
        let mut traffic = cost(metrics.get(actual), metrics.get(ideal));
        traffic["space"] = json!(space);
        traffic["unit"] = json!(unit(space));
        traffic["bytes"] = json!(f64::from(unit_bytes) * metrics.get(actual));
        traffic
    };
    json!({
        "launches": launches,
        "time": metrics.get(Metric::Duration),
        "mean_time": ratio(metrics.get(Metric::Duration), launches as f64),
        "share": ratio(metrics.get(weight), whole.get(weight)),
        "instructions": instructions,
        "active_lanes": ratio(metrics.get(Metric::ActiveThreads), instructions),
        "divergent_branches": metrics.get(Metric::DivergentBranches),
        "diverged_share": ratio(metrics.get(Metric::InstructionsDiverged), instructions),
        "spaces": SPACES.map(space),
        "l2_bytes": f64::from(SECTOR_BYTES) * metrics.get(Metric::L2Sectors),
        "dram_read": metrics.get(Metric::BytesRead),
        "dram_written": metrics.get(Metric::BytesWritten),
    })
}

pub fn bound(bound: Bound) -> String {
    match bound {
        Bound::Launch => "launch cost".into(),
        Bound::Throughput(unit) => unit.description().trim_start_matches("the ").into(),
        Bound::Latency(reason) => format!("latency: `{}`", reason.name()),
    }
}
