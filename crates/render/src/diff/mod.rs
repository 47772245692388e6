//! Compares two reports by kernel and by line, and judges the change against limits.

mod gate;
mod lines;
mod measure;
mod page;
mod pairs;
mod text;

pub use gate::{Gate, Limit};
pub use text::Format;

use crate::page::kernel_index;
use lines::LineChange;
use measure::Figures;
use std::collections::BTreeMap;
use warpsight_report::{Finding, Kernel, Report, Severity};

pub struct Comparison<'a> {
    old: &'a Report,
    new: &'a Report,
    kernels: Vec<KernelChange<'a>>,
    new_findings: Vec<&'a Finding>,
    gone_findings: Vec<&'a Finding>,
}

struct KernelChange<'a> {
    name: &'a str,
    /// Old, then new. A kernel may be in only one run.
    sides: [Option<Totals>; 2],
    /// Those whose counts changed, the largest change first.
    lines: Vec<LineChange<'a>>,
}

#[derive(Clone, Copy)]
struct Totals {
    /// That of the kernel in its report.
    index: usize,
    launches: u64,
    figures: Figures,
}

/// A kernel that several processes launch is in a report once for each.
fn kernels(report: &Report) -> Vec<Vec<&Kernel>> {
    let mut by_name = BTreeMap::<_, (usize, Vec<_>)>::new();
    for (place, kernel) in report.kernels.iter().enumerate() {
        by_name.entry(&kernel.kernel).or_insert((place, Vec::new())).1.push(kernel);
    }
    BTreeMap::from_iter(by_name.into_values()).into_values().collect()
}

fn kernel_name<'a>(report: &'a Report, finding: &Finding) -> Option<&'a str> {
    report.kernels.iter().find(|it| Some(&it.kernel) == finding.kernel.as_ref()).map(|it| &*it.name)
}

impl<'a> Comparison<'a> {
    pub fn new(old: &'a Report, new: &'a Report) -> Self {
        let sides = [kernels(old), kernels(new)];
        // A mangled name changes with the parameters, and in an anonymous namespace with the file.
        let mut paired = pairs::Pairs::new(sides.each_ref().map(Vec::len));
        paired.by_key(|side, at| &sides[side][at][0].kernel);
        paired.by_key(|side, at| &sides[side][at][0].name);
        paired.by_key(|side, at| sides[side][at][0].name.split('<').next());
        let change = |places: [Option<usize>; 2]| {
            let parts = [0, 1].map(|side| places[side].map(|at| &sides[side][at]));
            let totals = |report: &Report, parts: &Vec<&Kernel>| Totals {
                index: kernel_index(report, Some(&parts[0].kernel)).unwrap_or_default(),
                launches: parts.iter().fold(0, |sum, it| sum.saturating_add(it.launches)),
                figures: Figures::sum(parts.iter().map(|it| &it.metrics)),
            };
            KernelChange {
                name: parts[1].or(parts[0]).map_or("", |parts| &parts[0].name),
                sides: [(old, parts[0]), (new, parts[1])].map(|(report, parts)| Some(totals(report, parts?))),
                lines: parts[0].zip(parts[1]).map_or(Vec::new(), |(a, b)| lines::changes([(old, a), (new, b)])),
            }
        };
        let [gone_findings, new_findings] = unmatched_findings([old, new]);
        Comparison { old, new, kernels: paired.all().map(change).collect(), new_findings, gone_findings }
    }
}

/// The errors and warnings that only one report has, wherever their lines moved.
fn unmatched_findings(reports: [&Report; 2]) -> [Vec<&Finding>; 2] {
    let sides =
        reports.map(|report| report.findings.iter().filter(|it| it.severity != Severity::Note).collect::<Vec<_>>());
    let cause = |side: usize, at: usize| {
        let finding: &Finding = sides[side][at];
        (&finding.kind, finding.severity == Severity::Error, kernel_name(reports[side], finding))
    };
    let mut paired = pairs::Pairs::new(sides.each_ref().map(Vec::len));
    paired.by_key(|side, at| {
        let line = sides[side][at].locations.first().and_then(|it| reports[side].source_line(&it.file, it.line));
        (cause(side, at), line.map(str::trim))
    });
    paired.by_key(cause);
    [0, 1].map(|side| paired.unpaired(side).map(|at| sides[side][at]).collect())
}

#[cfg(test)]
mod tests;
