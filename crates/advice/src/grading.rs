//! Which findings are worth a warning.

use crate::callers;
use crate::case::Case;
use warpsight_report::{Finding, Severity};

/// A kind of problem is worth a warning if fixing all of it would save this share of the time that a kernel runs.
pub const WORTH_A_WARNING: f64 = 0.15;
/// Of such a kind, findings that would save less than this are still notes.
pub const WORTH_FIXING: f64 = 0.04;

/// The findings of one rule.
pub fn graded(case: &Case, mut findings: Vec<Finding>, kind: &str) -> Vec<Finding> {
    // A test's small input is mostly the cost of launching, and must still show what a real one would suffer from.
    let running = 1.0 - case.kernel.timing.as_ref().map_or(0.0, |timing| timing.launch_overhead);
    // A rule makes a finding a note itself where only the user can judge it. Its gain then does not count.
    let share = |finding: &Finding| match finding.gain {
        Some(gain) if finding.severity != Severity::Note && running > 0.0 => gain.share / running,
        _ => 0.0,
    };
    let all: f64 = findings.iter().map(share).sum();
    let most = findings.iter().map(share).fold(0.0, f64::max);
    for finding in &mut findings {
        finding.kind = kind.into();
        finding.kernel = Some(case.kernel.kernel.clone());
        callers::add_busiest(case, finding);
        if finding.severity == Severity::Note {
            continue;
        }
        let own = share(finding);
        if all < WORTH_A_WARNING || own < WORTH_FIXING.min(most) {
            finding.severity = Severity::Note;
            if own < WORTH_FIXING && case.kernel.timing.is_some() {
                finding.notes.push("there is little to gain here: leave it".into());
            }
        }
    }
    findings
}

/// Where no one kind is worth a warning but several together are, the best of them is the kernel's next step.
pub fn name_next_step(findings: &mut [Finding], is_users_choice: &[bool]) {
    if findings.iter().any(|finding| finding.severity == Severity::Warning) {
        return;
    }
    let gain = |finding: &Finding| finding.gain.map_or(0.0, |gain| gain.share);
    let steps = findings.iter_mut().zip(is_users_choice).filter(|(_, is_choice)| !**is_choice);
    let steps: Vec<_> = steps.map(|(finding, _)| finding).filter(|finding| gain(finding) >= WORTH_FIXING).collect();
    let all: f64 = steps.iter().map(|finding| gain(finding)).sum();
    if let Some(best) = steps.into_iter().max_by(|a, b| gain(a).total_cmp(&gain(b)))
        && all >= WORTH_A_WARNING
    {
        best.severity = Severity::Warning;
    }
}
