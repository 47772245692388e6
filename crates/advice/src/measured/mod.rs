//! Advice on measurements alone. A GPU counts what each instruction costs but records no addresses, so the rules that
//! read lanes' addresses have simpler ones in their place.

mod memory;
mod timeline;

use crate::grading::graded;
use crate::{Case, rules};
use std::collections::BTreeMap;
use warpsight_gpu::Gpu;
use warpsight_report::stalls::Reason;
use warpsight_report::{Finding, Kernel, Metric, Report, Severity};
use warpsight_source::Source;

/// The usual rules that need only counts by line, and those that need only what bounds the kernel.
const BY_LINE: [&str; 4] = ["divergent-branch", "slow-math", "fp64-promotion", "local-memory"];
const BY_BOUND: [&str; 3] = ["low-occupancy", "small-grid", "stall"];

/// Whether Nsight Compute's counters can show this kind of finding.
pub fn is_found_by_measuring(kind: &str) -> bool {
    memory::RULES.iter().any(|&(known, _)| known == kind) || BY_LINE.contains(&kind) || BY_BOUND.contains(&kind)
}

/// Warnings come first, by the time to gain.
pub fn advise_measured(report: &mut Report, gpu: &Gpu) {
    let is_listing = |file: &str| file.ends_with(".sass");
    let mut sources = BTreeMap::new();
    for file in report.kernels.iter().flat_map(|kernel| &kernel.lines).flat_map(|line| &line.file) {
        let text = || report.sources.get(file).filter(|_| !is_listing(file)).cloned().unwrap_or_default();
        sources.entry(file.clone()).or_insert_with(|| Source::parse(file, text()));
    }
    let mut findings = timeline::check(report, gpu);
    for kernel in &report.kernels {
        // Gains can be estimated from stall samples alone.
        let timed = Kernel { timing: Some(kernel.timing.clone().unwrap_or_default()), ..kernel.clone() };
        let mut found = check(&Case::new(report, &timed, gpu, &sources), kernel.timing.is_some());
        // Machine code with no source is mostly a library's, where small things can't be fixed.
        found.retain(|it| it.severity != Severity::Note || !it.locations.iter().any(|at| is_listing(&at.file)));
        findings.extend(found);
    }
    let saved = |finding: &Finding| finding.gain.map_or(0.0, |gain| gain.nanoseconds);
    findings.sort_by(|a, b| a.severity.cmp(&b.severity).then(saved(b).total_cmp(&saved(a))));
    report.findings = findings;
    report.drop_allowed_findings();
}

fn check(case: &Case, knows_bound: bool) -> Vec<Finding> {
    let has_samples = Reason::ALL.into_iter().any(|reason| case.kernel.metrics.get(Metric::StallCycles(reason)) > 0.0);
    let grade = |found: Vec<Finding>, kind: &str| {
        if knows_bound || has_samples {
            return graded(case, found, kind);
        }
        // Nothing says what fixing them would gain.
        let ungraded =
            graded(case, found.into_iter().map(|it| Finding { severity: Severity::Note, ..it }).collect(), kind);
        ungraded.into_iter().map(|it| Finding { gain: None, ..it }).collect()
    };
    let mut findings: Vec<_> = memory::RULES.into_iter().flat_map(|(kind, check)| grade(check(case), kind)).collect();
    for rule in rules::ALL.iter().filter(|it| BY_LINE.contains(&it.kind) || knows_bound && BY_BOUND.contains(&it.kind))
    {
        findings.extend(grade((rule.check)(case, &findings), rule.kind));
    }
    findings
}
