//! The report as one HTML file. The figures are worked out here, and the scripts in `../page` only format and draw
//! them. `../page/data.d.ts` describes what they are given.

mod accesses;
mod bundle;
mod findings;
mod kernels;
mod lanes;
mod launches;
mod markdown;
mod metrics;
mod race;
mod repair;
mod roofline;
mod run;
mod schedule;
mod stalls;
mod table;
mod totals;

use crate::Manual;
use crate::names::ShortNames;
use serde_json::{Value, json};
use warpsight_report::Report;

pub(crate) use {bundle::html, roofline::charts as rooflines};

/// The manual is asked for the page of each kind of finding, and for the meaning of each metric.
pub fn page(report: &Report, manual: Manual) -> String {
    html(&data(report, manual))
}

pub(crate) fn data(report: &Report, manual: Manual) -> Value {
    let names = ShortNames::of(report);
    let launches = launches::Launches::of(report);
    let mut drawings = table::Table::default();
    let kernels = kernels::all(report, &names, &mut drawings);
    let files = report.sources.iter().map(|(path, content)| json!({"path": path, "content": content}));
    json!({
        "version": env!("CARGO_PKG_VERSION"),
        "run": run::summary(report),
        "files": Vec::from_iter(files),
        "findings": findings::all(report),
        "gaps": findings::gaps(report),
        "manual": findings::pages(report, manual),
        "kernels": kernels,
        "drawings": drawings.into_rows(),
        "other_gpus": run::other_gpus(report, &names),
        "rooflines": rooflines(report),
        "schedules": schedule::all(report, &names, &launches),
        "launches": launches.into_json(),
        "metrics": metrics::glossary(report, manual),
        "heat_columns": metrics::heat_columns(),
        "host_calls": run::host_calls(report),
        "library_calls": report.library_calls,
        "operators": run::operators(report),
        "tuning": report.tuning.as_ref().map(run::tuning),
        "why": report.why,
    })
}

/// `None` if there is no whole to take a share of.
fn ratio(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0).then(|| part / whole)
}

/// The first kernel that has this mangled name.
pub(crate) fn kernel_index(report: &Report, mangled: Option<&str>) -> Option<usize> {
    report.kernels.iter().position(|kernel| Some(&*kernel.kernel) == mangled)
}
