//! The report for a terminal. What matters most comes last, where it is left on the screen.

mod caveats;
mod concise;
mod glossary;
mod host_calls;
mod kernels;
mod libraries;
mod measured;
mod overview;
mod ranges;
mod selection;
mod short_cuts;
mod side_by_side;
mod stalls;
mod summary;
mod table;
#[cfg(test)]
mod tests;
mod worst_lines;

use crate::names::ShortNames;
use crate::{BOLD, DIM, findings, printable};
use selection::Selection;
use std::fmt::{self, Formatter};
use warpsight_report::words::counted;
use warpsight_report::{Analysis, Kernel, Report};

/// How much of a report a terminal shows. By default, that is about one screen.
#[derive(Clone, Debug, Default)]
pub struct View {
    /// Also each kernel's counters and stalls, and every finding.
    pub verbose: bool,
    /// Only the findings, one `file:line:column` each.
    pub concise: bool,
    /// Warnings of these kinds are never left out.
    pub denied_kinds: Vec<String>,
}

impl View {
    /// With colours, which the stream should strip if it is not a terminal.
    pub fn render(&self, report: &Report) -> String {
        let screen = Screen { report, view: self, names: ShortNames::of(report) };
        fmt::from_fn(|f| if self.concise { concise::write(f, &screen) } else { screen.write(f) }).to_string()
    }
}

/// What every part of the report is written from.
struct Screen<'a> {
    report: &'a Report,
    view: &'a View,
    names: ShortNames,
}

impl Screen<'_> {
    fn write(&self, f: &mut Formatter) -> fmt::Result {
        let report = self.report;
        let launches = counted(summary::launches(report), "launch");
        let kernels = counted(overview::distinct_kernels(report).len() as u64, "kernel");
        let how = if report.is_measured_alone() { "real" } else { "simulated" };
        writeln!(f, "\n{BOLD}warpsight{BOLD:#}: {launches} of {kernels} on a {how} {}\n", printable(&report.gpu))?;

        let selection = Selection::of(self);
        let overview = fmt::from_fn(|f| overview::write(f, self)).to_string();
        let body = fmt::from_fn(|f| self.write_body(f, &selection)).to_string();
        let definitions = glossary::of(&[&overview, &body]);
        f.write_str(&overview)?;
        definitions.iter().try_for_each(|definition| writeln!(f, "{DIM}{definition}{DIM:#}"))?;
        if !overview.is_empty() || !definitions.is_empty() {
            writeln!(f)?;
        }
        f.write_str(&body)?;
        summary::write(f, self, &selection)
    }

    fn write_body(&self, f: &mut Formatter, selection: &Selection) -> fmt::Result {
        let report = self.report;
        self.detailed_kernels().into_iter().try_for_each(|kernel| kernels::write(f, self, kernel))?;
        if self.has_figures() && !report.is_measured_alone() {
            ranges::write(f, self)?;
        }
        if self.has_figures() && self.shows_details() {
            host_calls::write(f, report)?;
        }
        libraries::write(f, self)?;
        measured::write(f, self)?;
        side_by_side::write(f, self)?;

        let in_full = |f: &mut Formatter, finding| writeln!(f, "{}\n", findings::finding(report, &self.names, finding));
        selection.about_speed.iter().try_for_each(|finding| in_full(f, finding))?;
        selection.in_brief.iter().try_for_each(|finding| writeln!(f, "{}", concise::line(self, finding)))?;
        if !selection.in_brief.is_empty() {
            writeln!(f)?;
        }
        selection.caveats.iter().try_for_each(|finding| in_full(f, finding))?;
        report.gaps.iter().try_for_each(|gap| writeln!(f, "{}\n", findings::gap(report, gap)))?;
        selection.about_results.iter().try_for_each(|finding| in_full(f, finding))
    }

    /// The checks alone give none.
    fn has_figures(&self) -> bool {
        self.report.is_measured_alone() || self.report.analyses.iter().any(|&analysis| analysis != Analysis::Checks)
    }

    /// A run with the counters or the stalls alone has no advice, so those figures are what its user came for.
    fn shows_details(&self) -> bool {
        let report = self.report;
        let has = |analysis| report.analyses.contains(&analysis);
        let has_no_model = report.findings.iter().any(|finding| finding.kind == selection::OLDER_GPU);
        let has_advice = has(Analysis::Counters) && (has(Analysis::Stalls) || has_no_model);
        self.view.verbose || self.has_figures() && !has_advice && !report.is_measured_alone()
    }

    /// Those that get a section of their own.
    fn detailed_kernels(&self) -> Vec<&Kernel> {
        match &self.report.measured {
            _ if !self.shows_details() || !self.has_figures() => Vec::new(),
            Some(measured) if measured.alone => measured::profiled_kernels(self.report, measured),
            _ => self.report.kernels.iter().collect(),
        }
    }

    fn name(&self, mangled: &str) -> String {
        printable(self.names.get(mangled))
    }

    /// How many rows a table may have.
    fn limit(&self, by_default: usize, verbose: usize) -> usize {
        if self.view.verbose { verbose } else { by_default }
    }

    /// Says where the rows are that a table has no room for.
    fn write_more(&self, f: &mut Formatter, rows: &str) -> fmt::Result {
        let option = if self.view.verbose { "--json" } else { "-v" };
        writeln!(f, "  {DIM}and {rows}: see {option}{DIM:#}")
    }
}

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}
