//! Puts measurements beside a simulated run, and says where the two disagree.

use crate::ending;
use std::collections::BTreeSet;
use warpsight_report::measured::{Comparison, KernelTimes, Measured, duration};
use warpsight_report::timing::Bound;
use warpsight_report::words::{counted, number};
use warpsight_report::{Analysis, Finding, Kernel, Launch, Metric, Report, Severity, stalls::Reason};

/// About three times the model's mean error.
const TIME_TOLERANCE: f64 = 0.25;
/// The model's time has the fixed cost that Nsight Compute measures, which is about this much more than CUPTI's.
const TIME_SLACK: f64 = 1500.0;
/// Diverged lanes rejoin in varying order, and Nsight only estimates the passes of wide loads.
const COUNT_TOLERANCE: f64 = 0.1;
const SHARE_TOLERANCE: f64 = 0.25;
const COUNTS: [(Metric, &str); 5] = [
    (Metric::Instructions, "warp instructions"),
    (Metric::DivergentBranches, "divergent branches"),
    (Metric::Wavefronts, "shared-memory wavefronts"),
    (Metric::GlobalSectors, "global 32-byte sectors"),
    (Metric::LocalSectors, "local-memory sectors"),
];

/// `real` is a report of measurements alone. Its findings are kept where the simulation has nothing to say.
pub fn put_beside(report: &mut Report, real: Report) {
    let mut measured = real.measured.clone().unwrap_or_default();
    let simulated = |kernel: &str| report.kernels.iter().find(|it| it.kernel == kernel);
    let is_stopped = |kernel: &str| report.launches.iter().any(|it| it.incomplete && it.kernel == kernel);
    let mut findings = Vec::new();
    for times in &mut measured.times {
        let Some(kernel) = simulated(&times.kernel).filter(|it| !is_stopped(&it.kernel)) else { continue };
        times.comparisons = compare(report, &real, kernel, times);
        findings.extend(disagreement(kernel, times));
    }
    let is_compared =
        |kernel: &String| measured.times.iter().any(|it| it.kernel == *kernel && !it.comparisons.is_empty());
    findings.extend(real.findings.into_iter().filter(|it| !it.kernel.as_ref().is_some_and(is_compared)));
    let files: BTreeSet<_> = findings.iter().flat_map(|it| &it.locations).map(|at| at.file.clone()).collect();
    for (file, text) in real.sources.into_iter().filter(|(file, _)| files.contains(file)) {
        report.sources.entry(file).or_insert(text);
    }
    report.findings.extend(findings);
    report.findings.sort_by_key(|finding| finding.severity);

    let lacking = |these: &[Kernel], those: &[Kernel]| {
        let known: BTreeSet<_> = those.iter().map(|it| &it.kernel).collect();
        let count = these.iter().filter(|it| !known.contains(&it.kernel)).count() as u64;
        (count > 0).then(|| counted(count, "kernel"))
    };
    let only_real = lacking(&real.kernels, &report.kernels);
    measured
        .notes
        .extend(only_real.map(|it| format!("{it} ran only on the GPU; --measure-only shows more of such kernels")));
    measured.notes.extend(lacking(&report.kernels, &real.kernels).map(|it| format!("{it} ran only in the simulation")));
    if real.gpu != report.gpu {
        let advice = "`warpsight calibrate` describes the real one";
        measured.notes.push(format!("the simulated GPU ({}) is not the real one ({}); {advice}", report.gpu, real.gpu));
    }
    if real.exit != report.exit {
        let (real, simulated) = (ending(real.exit), ending(report.exit));
        measured.notes.push(format!("the program ended with {real} on the GPU, and with {simulated} when simulated"));
    }
    let launches = real.launches.into_iter().filter(|it| !it.instructions.is_empty()).collect();
    let kernels = real.kernels.into_iter().map(|it| Kernel { instructions: Vec::new(), ..it }).collect();
    report.measured = Some(Measured { alone: false, launches, kernels, ..measured });
}

fn compare(report: &Report, real: &Report, kernel: &Kernel, times: &KernelTimes) -> Vec<Comparison> {
    let row = |metric: &str, label: &str, [simulated, measured]: [f64; 2], allowed: f64| Comparison {
        metric: metric.into(),
        label: label.into(),
        simulated,
        measured,
        disagrees: (simulated - measured).abs() > allowed,
    };
    let (mut rows, time) = (Vec::new(), times.cold.unwrap_or(times.as_run));
    // A kernel is in a simulation's report once for each process that launches it.
    let sum =
        |of: fn(&Kernel) -> f64| report.kernels.iter().filter(|it| it.kernel == kernel.kernel).map(of).sum::<f64>();
    let launches = [sum(|it| it.launches as f64), time.launches as f64];
    if launches[0] != launches[1] {
        rows.push(row("launches", "launches", launches, 0.0));
    }
    if kernel.timing.is_some() {
        let label = if times.cold.is_some() { "time, from empty caches" } else { "time" };
        let allowed = TIME_TOLERANCE * time.total as f64 + TIME_SLACK * time.launches as f64;
        rows.push(row(
            &Metric::Duration.name(),
            label,
            [sum(|it| it.metrics.get(Metric::Duration)), time.total as f64],
            allowed,
        ));
    }
    let is_own = |launch: &&Launch| launch.kernel == kernel.kernel;
    let counted = real.launches.iter().filter(is_own).find(|it| !it.instructions.is_empty());
    let simulated = times.profiled.and_then(|index| report.launches.iter().filter(is_own).nth(index as usize));
    let Some(both) = simulated.zip(counted).map(<[_; 2]>::from).filter(|[a, b]| (a.grid, a.block) == (b.grid, b.block))
    else {
        return rows;
    };
    for (metric, label) in COUNTS.into_iter().filter(|_| report.analyses.contains(&Analysis::Counters)) {
        let counts = both.map(|launch| launch.metrics.get(metric));
        rows.extend((counts != [0.0; 2]).then(|| row(&metric.name(), label, counts, COUNT_TOLERANCE * counts[1])));
    }
    let timing = real.kernels.iter().find(|it| it.kernel == kernel.kernel).and_then(|it| it.timing.as_ref());
    let top = timing.filter(|it| it.bound != Bound::Launch && kernel.timing.is_some()).and_then(|it| it.top_stall());
    if let Some((reason, _)) = top {
        let all =
            |launch: &Launch| Reason::ALL.into_iter().map(|it| launch.metrics.get(Metric::StallRatio(it))).sum::<f64>();
        let shares =
            both.map(|launch| launch.metrics.get(Metric::StallRatio(reason)) / all(launch).max(f64::MIN_POSITIVE));
        rows.push(row(reason.name(), &format!("top stall, {}", reason.name()), shares, SHARE_TOLERANCE));
    }
    rows
}

fn disagreement(kernel: &Kernel, times: &KernelTimes) -> Option<Finding> {
    let describe = |it: &Comparison| {
        let [simulated, measured] = [it.simulated, it.measured].map(|value| match Metric::named(&it.metric) {
            Metric::Duration => duration(value),
            _ if Reason::named(&it.metric).is_some() => format!("{:.0}%", 100.0 * value),
            _ => number(value as u64),
        });
        format!("{}: {simulated} simulated, {measured} measured", it.label)
    };
    let notes: Vec<_> = times.comparisons.iter().filter(|it| it.disagrees).map(describe).collect();
    (!notes.is_empty()).then(|| Finding {
        kind: "model-disagrees".into(),
        severity: Severity::Note,
        kernel: Some(kernel.kernel.clone()),
        message: format!("the simulation and the GPU disagree on {}", counted(notes.len() as u64, "figure")),
        notes,
        help: Some("trust the measurement, and treat the modelled gains for this kernel with care".into()),
        ..Finding::default()
    })
}
