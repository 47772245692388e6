//! What each metric's name means, and how the metric is known.

use crate::Manual;
use serde_json::{Map, Value, json};
use std::collections::BTreeSet;
use warpsight_report::{Basis, Metric, Metrics, Report};

/// Those that the source view always offers, if the kernel has them.
const HEAT_COLUMNS: [(Metric, &str); 6] = [
    (Metric::Instructions, "Warp instructions"),
    (Metric::Wavefronts, "Shared wavefronts"),
    (Metric::GlobalSectors, "Global sectors"),
    (Metric::LocalSectors, "Local sectors"),
    (Metric::ConstantPasses, "Constant wavefronts"),
    (Metric::DivergentBranches, "Divergent branches"),
];

pub fn heat_columns() -> Vec<Value> {
    HEAT_COLUMNS.iter().map(|(metric, title)| json!({"metric": metric, "title": title})).collect()
}

/// Every metric that the report has a value of.
pub fn glossary(report: &Report, manual: Manual) -> Map<String, Value> {
    let mut metrics = BTreeSet::new();
    let mut add = |values: &Metrics| metrics.extend(values.iter().map(|(metric, _)| metric));
    for launch in &report.launches {
        add(&launch.metrics);
        launch.instructions.iter().for_each(|instruction| add(&instruction.metrics));
    }
    for kernel in &report.kernels {
        add(&kernel.metrics);
        kernel.lines.iter().for_each(|line| add(&line.metrics));
        kernel.instructions.iter().for_each(|instruction| add(&instruction.metrics));
    }
    let entry = |metric: Metric| {
        let entry = json!({"basis": report.basis_of(metric, Basis::Counted), "meaning": meaning(metric, manual)});
        (metric.to_string(), entry)
    };
    metrics.into_iter().map(entry).collect()
}

/// The manual has one entry for all the reasons or units of a family, so these say which is meant.
fn meaning(metric: Metric, manual: Manual) -> String {
    match metric {
        Metric::Busy(unit) => format!("Cycles that the work would take at the peak rate of {}", unit.description()),
        Metric::StallCycles(reason) => format!("Warp-cycles in which warps wait here {}", reason.brief()),
        Metric::StallCyclesCaused(reason) => format!("Warp-cycles in which this makes warps wait {}", reason.brief()),
        Metric::StallRatio(reason) => format!("For each instruction issued, the warps that wait {}", reason.brief()),
        Metric::Margin(sampled) => format!("Two standard errors of `{sampled}`, which is extrapolated from a sample"),
        _ => manual(&metric.name()).unwrap_or_else(|| "Imported as it is: Nsight Compute's manual defines it".into()),
    }
}
