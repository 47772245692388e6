//! Several processes that run the same code meet the same problems. Each is reported once.

use std::collections::{BTreeSet, HashMap};
use warpsight_report::{Finding, Report, Severity};

#[derive(PartialEq, Eq, Hash)]
struct Cause {
    kind: String,
    kernel: Option<String>,
    lines: BTreeSet<(String, u32)>,
    /// The message without its figures, where the lines are not enough: one line can get advice on two arrays.
    subject: Option<String>,
}

impl Cause {
    fn of(finding: &Finding) -> Cause {
        let lines_suffice = finding.severity == Severity::Error && !finding.locations.is_empty();
        Cause {
            kind: finding.kind.clone(),
            kernel: finding.kernel.clone(),
            lines: finding.locations.iter().map(|at| (at.file.clone(), at.line)).collect(),
            subject: (!lines_suffice).then(|| without_figures(&finding.message)),
        }
    }
}

fn without_figures(message: &str) -> String {
    message.split(' ').filter(|word| !word.starts_with(|first: char| first.is_ascii_digit())).collect()
}

/// The findings are in order of severity, so the first of each cause is its gravest.
pub fn merge(report: &mut Report) {
    if report.processes < 2 {
        return;
    }
    let mut index_of = HashMap::new();
    for finding in std::mem::take(&mut report.findings) {
        let index = *index_of.entry(Cause::of(&finding)).or_insert(report.findings.len());
        let Some(kept) = report.findings.get_mut(index) else {
            report.findings.push(finding);
            continue;
        };
        kept.count += finding.count;
        if let Some((kept, gain)) = kept.gain.as_mut().zip(finding.gain) {
            kept.nanoseconds += gain.nanoseconds;
        }
    }
    let mut seen = BTreeSet::new();
    report.gaps.retain(|gap| seen.insert(gap.clone()));
}
