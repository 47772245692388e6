//! Turns a report's figures into causes and repairs. It reads the report, and may ask for experiments on its kernels.

mod callers;
mod case;
mod deleted;
mod fortran;
mod gain;
mod grading;
mod host;
mod launches;
mod machine_code;
pub mod manual;
mod measured;
mod mpi;
mod python;
mod repairs;
mod rules;

pub use fortran::is_in_fortran;
pub use measured::{advise_measured, is_found_by_measuring};

use case::Case;
use std::collections::BTreeMap;
use warpsight_gpu::Gpu;
use warpsight_report::experiment::Experiments;
use warpsight_report::{Analysis, Finding, Report};
use warpsight_source::Source;

/// Adds performance findings, and repairs to the errors. Errors come first, then the rest by time to gain.
pub fn advise(report: &mut Report, gpu: &Gpu, experiments: &dyn Experiments) {
    let sources: BTreeMap<_, _> =
        report.sources.iter().map(|(path, text)| (path.clone(), Source::parse(path, text.clone()))).collect();
    fortran::name_dynamic_arrays(report, &sources);
    let mut findings = std::mem::take(&mut report.findings);
    for kernel in &report.kernels {
        let case = Case::new(report, kernel, gpu, &sources).with_experiments(experiments);
        findings
            .iter_mut()
            .filter(|it| it.kernel.as_ref() == Some(&kernel.kernel))
            .for_each(|it| repairs::races::attach(&case, it));
        let complete = !report.launches.iter().any(|launch| launch.incomplete && launch.kernel == kernel.kernel);
        let is_counted = complete && report.analyses.contains(&Analysis::Counters);
        if is_counted {
            findings.extend(deleted::check(&case));
        }
        if is_counted && (kernel.timing.is_some() || !gpu.has_timing_model()) {
            findings.extend(rules::check_all(&case));
        }
    }
    let is_about_our_calls = |finding: &Finding| {
        finding.kind != "short-launches" && fortran::is_on_a_launch(finding, &sources)
            || mpi::is_on_a_call(finding, &sources)
    };
    findings.extend(host::check(report).into_iter().filter(|finding| !is_about_our_calls(finding)));
    for finding in &mut findings {
        let assumption = finding.fix.as_ref().and_then(|fix| fix.assumes.as_ref());
        finding.notes.extend(assumption.map(|assumption| format!("the repair assumes that {assumption}")));
    }
    let saved = |finding: &Finding| finding.gain.map_or(0.0, |gain| gain.nanoseconds);
    findings.sort_by(|a, b| a.severity.cmp(&b.severity).then(saved(b).total_cmp(&saved(a))));
    // Without a timing model, a gain is good enough only to grade and to rank by.
    findings.iter_mut().filter(|_| !gpu.has_timing_model()).for_each(|finding| finding.gain = None);
    findings.iter_mut().filter(|finding| is_in_fortran(finding)).for_each(fortran::reword);
    findings.iter_mut().for_each(|finding| python::reword(finding, &sources));
    findings.iter_mut().for_each(|finding| mpi::reword(finding, &sources));
    report.findings = findings;
    report.drop_allowed_findings();
}
