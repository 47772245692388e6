//! What the page says of the run as a whole.

use super::totals;
use crate::names::ShortNames;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use warpsight_report::tuning::{Tuning, Variant};
use warpsight_report::words::{counted, list, place};
use warpsight_report::{Analysis, Basis, Exit, Metric, Report, Severity};

/// A profile that was taken elsewhere may lack a metric, which then is not 0.
pub fn knows(report: &Report, metric: Metric) -> bool {
    !report.is_measured_alone() || report.basis.contains_key(&metric)
}

pub fn summary(report: &Report) -> Value {
    json!({
        "title": title(report),
        "gpu": report.gpu,
        "is_real": report.is_measured_alone(),
        "verdict": verdict(report),
        "is_checked": report.analyses.contains(&Analysis::Checks),
        "notices": notices(report),
        "time_basis": report.basis_of(Metric::Duration, Basis::Modelled),
        "count_basis": report.basis_of(Metric::Instructions, Basis::Counted),
        "totals": totals::of_run(report),
    })
}

/// The name of the file in which the kernels do most.
fn title(report: &Report) -> &str {
    let mut work = BTreeMap::<&str, f64>::new();
    for line in report.kernels.iter().flat_map(|kernel| &kernel.lines) {
        if let Some(file) = &line.file {
            *work.entry(file).or_default() += line.metrics.get(Metric::Instructions);
        }
    }
    let busiest = work.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).map(|(file, _)| file);
    let program = Some(&*report.program).filter(|program| !program.is_empty());
    let path = busiest.or(program).or(report.sources.keys().next().map(String::as_str));
    path.and_then(|path| path.rsplit('/').next()).unwrap_or("Report")
}

fn verdict(report: &Report) -> String {
    let count = |severity| report.findings.iter().filter(|finding| finding.severity == severity).count() as u64;
    match (count(Severity::Error), count(Severity::Warning)) {
        (0, 0) if report.shortfall().is_some() => "This report is incomplete".into(),
        (0, 0) if report.kernels.is_empty() => "No kernel was analysed".into(),
        (0, 0) if report.analyses.contains(&Analysis::Checks) => "No errors or warnings".into(),
        (0, 0) => "No warnings".into(),
        (0, warnings) => format!("{} worth a look", counted(warnings, "warning")),
        (errors, 0) => format!("{} to fix", counted(errors, "error")),
        (errors, warnings) => list([format!("{} to fix", counted(errors, "error")), counted(warnings, "warning")]),
    }
}

fn notices(report: &Report) -> Vec<String> {
    let mut notices =
        Vec::from_iter(report.shortfall().map(|why| format!("The run {why}, so this report is incomplete.")));
    match report.exit {
        Exit::Signal(signal) => notices.push(format!("The program was ended by signal {signal}.")),
        Exit::Status(0) => {}
        Exit::Status(status) => notices.push(format!("The program exited with status {status}.")),
    }
    notices.extend(report.measured.iter().flat_map(|measured| measured.notes.clone()));
    notices
}

pub fn other_gpus(report: &Report, names: &ShortNames) -> Vec<Value> {
    let entry = |other: &Report| {
        let whole = totals::sum(other);
        let kernels = other
            .kernels
            .iter()
            .map(|kernel| json!({"name": names.get(&kernel.kernel), "totals": totals::of_kernel(kernel, &whole)}));
        let findings = other.findings.iter().filter(|finding| finding.severity != Severity::Note).map(|finding| {
            let at = finding.locations.first().map(|at| place(&at.file, at.line));
            json!({"severity": finding.severity, "message": finding.message, "place": at})
        });
        json!({
            "gpu": other.gpu,
            "totals": totals::of_run(other),
            "kernels": Vec::from_iter(kernels),
            "findings": Vec::from_iter(findings),
        })
    };
    report.other_gpus.iter().map(entry).collect()
}

pub fn host_calls(report: &Report) -> Vec<Value> {
    let calls = report.host_calls.iter().filter(|_| report.timeline.timed).map(|call| {
        json!({
            "api": call.api,
            "call": call.lines.first(),
            "calls": call.calls,
            "bytes": call.bytes,
            "overhead": call.overhead,
            "waited": call.waited,
        })
    });
    calls.collect()
}

pub fn operators(report: &Report) -> Vec<Value> {
    let operators = report.operators.iter().map(|operator| {
        let mut row = json!(operator);
        row["framework"] = json!(format!("{:?}", operator.framework));
        row
    });
    operators.collect()
}

pub fn tuning(tuning: &Tuning) -> Value {
    let variant = |variant: &Variant| {
        let kernels = variant.kernels.iter().map(|kernel| {
            let mut row = json!(kernel);
            row["bound"] = json!(totals::bound(kernel.bound));
            row
        });
        let (outcome, detail) = match &variant.failure {
            Some(failure) => (failure.kind.description(), Some(&failure.message)),
            None => (variant.results.description(), variant.results_note.as_ref()),
        };
        json!({
            "settings": variant.settings,
            "modelled": variant.modelled_nanoseconds,
            "measured": variant.measured_nanoseconds,
            "relative_time": variant.relative_time,
            "kernels": Vec::from_iter(kernels),
            "is_sound": variant.is_sound(),
            "outcome": outcome,
            "detail": detail,
        })
    };
    json!({
        "best": tuning.best().map(Variant::label),
        "measured_on": tuning.measured_on,
        "variants": Vec::from_iter(tuning.variants.iter().map(variant)),
        "notes": tuning.notes,
    })
}
