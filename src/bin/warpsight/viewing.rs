//! The options that choose how much of a report is printed.

use crate::output;
use anyhow::{Result, bail};
use regex_lite::Regex;
use std::collections::HashSet;
use warpsight_render::View;
use warpsight_render::names::ShortNames;
use warpsight_report::words::{counted, list};
use warpsight_report::{Finding, Report, Severity};

const KERNELS_NAMED: usize = 10;

#[derive(clap::Args)]
pub struct Viewing {
    /// Print every finding, and each kernel's counters and stalls
    #[arg(long, short = 'v', overrides_with = "verbose")]
    verbose: bool,
    /// Print only the findings, one `file:line:column` each, for editors and CI logs
    #[arg(long)]
    concise: bool,
}

impl Viewing {
    pub fn view(&self, denied_kinds: &[String]) -> View {
        View { verbose: self.verbose, concise: self.concise, denied_kinds: denied_kinds.into() }
    }
}

/// Keeps the kernels whose mangled, readable or short name matches, and says what it has left out.
pub fn narrow(report: &mut Report, pattern: &Regex) -> Result<()> {
    let short_names = ShortNames::of(report);
    let simulated = report.kernels.iter().map(|kernel| (&kernel.kernel, &kernel.name));
    let measured =
        report.measured.iter().flat_map(|measured| &measured.times).map(|times| (&times.kernel, &times.name));
    let (mut seen, mut kept, mut left_out) = (HashSet::new(), HashSet::new(), Vec::new());
    for (mangled, readable) in simulated.chain(measured).filter(|&(mangled, _)| seen.insert(mangled)) {
        let short = short_names.get(mangled);
        if [mangled, readable, short].into_iter().any(|name| pattern.is_match(name)) {
            kept.insert(mangled.clone());
        } else {
            left_out.push(format!("`{}`", short.escape_debug()));
        }
    }
    if kept.is_empty() {
        let others = left_out.len().saturating_sub(KERNELS_NAMED) as u64;
        let names = left_out.into_iter().take(KERNELS_NAMED).chain((others > 0).then(|| counted(others, "other")));
        let names = Some(list(names)).filter(|names| !names.is_empty()).unwrap_or("none".into());
        bail!("no kernel matches `{pattern}`: the report has {names}");
    }

    let count_errors =
        |report: &Report| report.findings.iter().filter(|found| found.severity == Severity::Error).count();
    let errors_before = count_errors(report);
    report.keep_kernels(&|mangled| kept.contains(mangled));
    let errors_left_out = errors_before - count_errors(report);
    if errors_left_out > 0 {
        let message = format!("-k has left out {} of other kernels", counted(errors_left_out as u64, "error"));
        report.findings.push(Finding {
            kind: "partly-checked".into(),
            severity: Severity::Note,
            message,
            ..Finding::default()
        });
    }
    let counts = [(left_out.len(), "kernel"), (errors_left_out, "error")];
    let counts =
        list(counts.into_iter().filter(|&(count, _)| count > 0).map(|(count, noun)| counted(count as u64, noun)));
    if !counts.is_empty() {
        output::tell(&format!("-k leaves out {counts}"));
    }
    Ok(())
}
