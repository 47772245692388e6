//! Turns a report into text, a page or a file for other tools. It reads nothing else, so a saved report
//! renders the same anywhere.

pub mod diff;
mod findings;
mod host_calls;
mod kernels;
mod libraries;
mod measured;
pub mod names;
mod page;
mod ranges;
mod repair;
mod sarif;
mod short_cuts;
mod side_by_side;
mod stalls;
mod timeline;
mod trace;
mod tuning;
mod why;
mod worst_lines;

pub use page::page;
pub use sarif::sarif;
pub use trace::trace;
pub use tuning::TuningTable;
pub use why::WhyTree;

use anstyle::{AnsiColor, Style};
use std::fmt::{self, Display, Formatter};
use warpsight_report::words::{counted, list};
use warpsight_report::{Analysis, Exit, Report, Severity};

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const GOOD: Style = AnsiColor::Green.on_default();
const BAD: Style = AnsiColor::Yellow.on_default().bold();

/// Gives the manual's text, in Markdown, for a kind of finding.
pub type Manual<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The report for a terminal, with colours that the stream should strip if it is not one.
pub struct Terminal<'a>(pub &'a Report);

impl Display for Terminal<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let report = self.0;
        let launches = report.kernels.iter().map(|kernel| kernel.launches).sum();
        let (launches, kernels) = (counted(launches, "launch"), counted(report.kernels.len() as u64, "kernel"));
        let how = if report.is_measured_alone() { "real" } else { "simulated" };
        writeln!(f, "\n{BOLD}warpsight{BOLD:#}: {launches} of {kernels} on a {how} {}\n", printable(&report.gpu))?;
        if !report.is_measured_alone() && report.analyses.iter().any(|&analysis| analysis != Analysis::Checks) {
            report.kernels.iter().try_for_each(|kernel| kernels::write(f, report, kernel))?;
            ranges::write(f, report)?;
            host_calls::write(f, report)?;
        }
        libraries::write(f, report)?;
        measured::write(f, report)?;
        report.findings.iter().try_for_each(|finding| writeln!(f, "{}\n", findings::finding(report, finding)))?;
        report.gaps.iter().try_for_each(|gap| writeln!(f, "{}\n", findings::gap(report, gap)))?;
        side_by_side::write(f, report)?;
        short_cuts::write(f, &report.short_cuts)?;
        summary(f, report)
    }
}

fn summary(f: &mut Formatter, report: &Report) -> fmt::Result {
    let count = |severity| report.findings.iter().filter(|finding| finding.severity == severity).count() as u64;
    let tallies =
        [("error", count(Severity::Error)), ("warning", count(Severity::Warning)), ("note", count(Severity::Note))];
    let tallies = list(tallies.into_iter().filter(|&(_, count)| count > 0).map(|(noun, count)| counted(count, noun)));
    if !tallies.is_empty() {
        writeln!(f, "{BOLD}warpsight{BOLD:#}: {tallies}")?;
    }
    if report.analyses.contains(&Analysis::Checks) && count(Severity::Error) == 0 {
        if report.kernels.is_empty() {
            writeln!(f, "{BOLD}warpsight{BOLD:#}: {BAD}no kernel was checked{BAD:#}")?;
        } else if tallies.is_empty() && report.gaps.is_empty() {
            writeln!(f, "{BOLD}warpsight{BOLD:#}: {GOOD}no errors found{GOOD:#} in {}", what_was_checked(report))?;
        }
    }
    if !report.gaps.is_empty() {
        writeln!(
            f,
            "{BOLD}warpsight{BOLD:#}: {BAD}this report is incomplete{BAD:#}, as the run met something unsupported"
        )?;
    }
    if let Exit::Signal(signal) = report.exit {
        let name = signal_hook::low_level::signal_name(signal).unwrap_or("a signal");
        let extent = match report.kernels.is_empty() {
            true => " before any kernel was analysed",
            false => "; the report covers what ran until then",
        };
        writeln!(f, "{BOLD}warpsight{BOLD:#}: {BAD}the program was ended by {name}{BAD:#}{extent}")?;
    }
    Ok(())
}

/// A filter may have left out other launches, and a short cut or a signal some of their blocks.
fn what_was_checked(report: &Report) -> String {
    let launches = counted(report.kernels.iter().map(|kernel| kernel.launches).sum(), "launch");
    match report.shortfall() {
        Some(why) => format!("what ran of {launches}, but the run {why}"),
        None => launches,
    }
}

/// The user's text must not steer the terminal.
fn printable(text: &str) -> String {
    text.chars().filter(|&c| c != '\u{feff}').map(|c| if c.is_control() { ' ' } else { c }).collect()
}

/// A path as short as it can be from the current folder.
fn short_path(file: &str) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    printable(&std::path::Path::new(file).strip_prefix(here).map_or(file.into(), |rest| rest.to_string_lossy()))
}
