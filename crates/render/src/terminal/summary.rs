//! The last lines: what was found, what was not looked at, and how to see more.

use super::selection::{PARTLY_CHECKED, Selection, Topic, topic};
use super::{Screen, short_cuts};
use crate::{BAD, BOLD, DIM, GOOD, printable};
use std::fmt::{self, Formatter};
use warpsight_report::words::{counted, list};
use warpsight_report::{Analysis, Exit, Finding, Report, Severity, kind};

const KINDS_NAMED: usize = 4;

pub fn write(f: &mut Formatter, screen: &Screen, selection: &Selection) -> fmt::Result {
    let report = screen.report;
    short_cuts::write(f, &report.short_cuts)?;
    let mut line = |text: String| writeln!(f, "{BOLD}warpsight{BOLD:#}: {text}");
    if !selection.left_out.is_empty() {
        let (all, left_out) = (tally(&report.findings), tally(selection.left_out.iter().copied()));
        let more = if left_out == all { "which -v shows".into() } else { format!("of which -v adds {left_out}") };
        line(format!("{all}, {more} ({})", kinds(&selection.left_out)))?;
    } else if !report.findings.is_empty() {
        line(tally(&report.findings))?;
    }
    let raises_doubt = |finding: &Finding| {
        topic(finding) == Topic::Results || [kind::SAMPLED, PARTLY_CHECKED].contains(&&*finding.kind)
    };
    let has_error = report.findings.iter().any(|finding| finding.severity == Severity::Error);
    if report.analyses.contains(&Analysis::Checks) && !has_error {
        if report.kernels.is_empty() {
            line(format!("{BAD}no kernel was checked{BAD:#}"))?;
        } else if !report.findings.iter().any(raises_doubt) && report.gaps.is_empty() {
            line(format!("{GOOD}no errors found{GOOD:#} in {}", what_was_checked(report)))?;
        }
    }
    if screen.view.concise && !report.analyses.contains(&Analysis::Checks) {
        line("this run did not look for errors".into())?;
    }
    if !report.gaps.is_empty() {
        line(format!("{BAD}this report is incomplete{BAD:#}, as the run met something unsupported"))?;
    }
    if let Exit::Signal(signal) = report.exit {
        let name = signal_hook::low_level::signal_name(signal).unwrap_or("a signal");
        let extent = match report.kernels.is_empty() {
            true => " before any kernel was analysed",
            false => "; the report covers what ran until then",
        };
        line(format!("{BAD}the program was ended by {name}{BAD:#}{extent}"))?;
    }
    if screen.has_figures() && !report.kernels.is_empty() && !screen.shows_details() && !screen.view.concise {
        line(format!("{DIM}to see more: -v for details, -k NAME for some kernels, --html FILE for pictures{DIM:#}"))?;
    }
    Ok(())
}

pub fn launches(report: &Report) -> u64 {
    report.kernels.iter().map(|kernel| kernel.launches).fold(0, u64::saturating_add)
}

fn tally<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> String {
    let mut counts = [0; 3];
    findings.into_iter().for_each(|finding| counts[finding.severity as usize] += 1);
    let counts = counts.into_iter().zip(["error", "warning", "note"]).filter(|&(count, _)| count > 0);
    list(counts.map(|(count, noun)| counted(count, noun)))
}

/// The gravest first.
fn kinds(findings: &[&Finding]) -> String {
    let mut findings = findings.to_vec();
    findings.sort_by_key(|finding| finding.severity);
    let mut kinds = Vec::new();
    for finding in findings {
        if !kinds.contains(&&*finding.kind) {
            kinds.push(&*finding.kind);
        }
    }
    if kinds.len() > KINDS_NAMED {
        kinds.splice(KINDS_NAMED.., ["…"]);
    }
    printable(&kinds.join(", "))
}

/// A filter may have left out other launches, and a short cut or a signal some of their blocks.
fn what_was_checked(report: &Report) -> String {
    let launches = counted(launches(report), "launch");
    match report.shortfall() {
        Some(why) => format!("what ran of {launches}, but the run {why}"),
        None => launches,
    }
}
