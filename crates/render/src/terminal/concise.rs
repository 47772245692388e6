//! A line for each finding, in the form that editors and CI services read from GCC.

use super::selection::{Selection, has_little_to_gain};
use super::{Screen, summary};
use crate::{BOLD, findings, printable, short_path};
use anstyle::AnsiColor;
use std::fmt::{self, Formatter};
use warpsight_report::{Finding, Location, Report, Severity};

pub fn write(f: &mut Formatter, screen: &Screen) -> fmt::Result {
    let report = screen.report;
    let (left_out, shown): (Vec<_>, Vec<_>) =
        report.findings.iter().partition(|finding| !screen.view.verbose && has_little_to_gain(finding));
    shown.iter().try_for_each(|finding| writeln!(f, "{}", line(screen, finding)))?;
    for gap in &report.gaps {
        writeln!(f, "{}", format(report, gap.locations.first(), Severity::Warning, &gap.message, "unsupported"))?;
    }
    for note in report.measured.iter().flat_map(|measured| &measured.notes) {
        writeln!(f, "{BOLD}warpsight{BOLD:#}: {}", printable(note))?;
    }
    summary::write(f, screen, &Selection { left_out, ..Selection::default() })
}

pub fn line(screen: &Screen, finding: &Finding) -> String {
    let mut message = findings::with_short_names(screen.report, &screen.names, &finding.message);
    if let Some(kernel) = &finding.kernel {
        let name = format!("`{}`", screen.names.get(kernel));
        if !message.contains(&name) {
            message += &format!(", in {name}");
        }
    }
    format(screen.report, finding.locations.first(), finding.severity, &message, &finding.kind)
}

fn format(report: &Report, at: Option<&Location>, severity: Severity, message: &str, kind: &str) -> String {
    let place =
        at.map_or("warpsight".into(), |at| format!("{}:{}:{}", short_path(&at.file), at.line, column(report, at)));
    let (word, colour) = match severity {
        Severity::Error => ("error", AnsiColor::BrightRed),
        Severity::Warning => ("warning", AnsiColor::Yellow),
        Severity::Note => ("note", AnsiColor::BrightGreen),
    };
    let style = colour.on_default().bold();
    format!("{BOLD}{place}{BOLD:#}: {style}{word}{style:#}: {} [{}]", printable(message), printable(kind))
}

/// In characters, from 1.
fn column(report: &Report, at: &Location) -> usize {
    let line = report.source_line(&at.file, at.line).unwrap_or_default();
    let indentation = &line[..line.len() - line.trim_start().len()];
    let before = at.columns.and_then(|(start, _)| line.get(..start as usize)).unwrap_or(indentation);
    before.trim_start_matches('\u{feff}').chars().count() + 1
}
