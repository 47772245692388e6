//! Which findings are shown, and at what length.

use super::Screen;
use crate::findings;
use warpsight_report::{Finding, Severity, kind};

/// Warnings about speed that are shown in full: as many of the best as fit in so many lines, and at least one.
const MOST_IN_FULL: usize = 3;
const LINES_IN_FULL: usize = 36;
/// Of further warnings, and of notes that may matter: so many of each get one line.
const MOST_IN_BRIEF: usize = 5;

pub const AT_ROOF: &str = "at-roof";
pub const OLDER_GPU: &str = "older-gpu";
pub const PARTLY_CHECKED: &str = "partly-checked";
const STALL: &str = "stall";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    Speed,
    /// The program may be wrong.
    Results,
    /// The program is not wrong for it.
    Remark,
    /// The report may miss something, or be off.
    Caveat,
}

pub fn topic(finding: &Finding) -> Topic {
    match &*finding.kind {
        _ if finding.severity == Severity::Error => Topic::Results,
        kind::SAMPLED
        | PARTLY_CHECKED
        | OLDER_GPU
        | "fortran-translation"
        | "no-line-table"
        | "optimized-away"
        | "model-disagrees" => Topic::Caveat,
        kind::LEAK | kind::FLOAT_ATOMICS | kind::SCHEDULE_INDEPENDENT => Topic::Remark,
        kind::SHARED_RACE
        | kind::GLOBAL_RACE
        | kind::HOST_RACE
        | kind::BARRIER_DIVERGENCE
        | kind::BAD_SYNC_MASK
        | kind::OUT_OF_BOUNDS
        | kind::MISALIGNED
        | kind::USE_AFTER_FREE
        | kind::UNINIT_SHARED
        | kind::UNINIT_GLOBAL
        | kind::UNINIT_LOCAL
        | kind::NAN_ORIGIN
        | kind::API_ERROR
        | kind::DEADLOCK
        | kind::ENDLESS_KERNEL
        | kind::KERNEL_ABORT
        | kind::PRINTF_DROPPED
        | kind::SCHEDULE_DEPENDENT => Topic::Results,
        _ => Topic::Speed,
    }
}

/// Any other note about speed has no known gain, as on a GPU that has no timing model.
pub fn has_little_to_gain(finding: &Finding) -> bool {
    let only_describes = [STALL, AT_ROOF].contains(&&*finding.kind);
    finding.severity == Severity::Note && (finding.gain.is_some() || only_describes)
}

/// A kernel's own section shows its stalls, and then takes the advice of this note.
pub fn is_stall_note(finding: &Finding, kernel: &str) -> bool {
    finding.kind == STALL && finding.severity == Severity::Note && finding.kernel.as_deref() == Some(kernel)
}

/// The lists are in the order in which they are printed.
#[derive(Default)]
pub struct Selection<'a> {
    pub about_speed: Vec<&'a Finding>,
    pub in_brief: Vec<&'a Finding>,
    pub caveats: Vec<&'a Finding>,
    /// Errors last.
    pub about_results: Vec<&'a Finding>,
    pub left_out: Vec<&'a Finding>,
}

impl<'a> Selection<'a> {
    pub fn of(screen: &Screen<'a>) -> Selection<'a> {
        let mut selection = Selection::default();
        let detailed = screen.detailed_kernels();
        let (mut warnings, mut notes) = (Vec::new(), Vec::new());
        for finding in &screen.report.findings {
            let is_note = finding.severity == Severity::Note;
            let is_denied = !is_note && screen.view.denied_kinds.contains(&finding.kind);
            match topic(finding) {
                _ if detailed.iter().any(|kernel| is_stall_note(finding, &kernel.kernel)) => {}
                Topic::Caveat => selection.caveats.push(finding),
                Topic::Results if !is_note || screen.view.verbose => selection.about_results.push(finding),
                Topic::Remark if screen.view.verbose => selection.about_results.push(finding),
                Topic::Results | Topic::Remark => notes.push(finding),
                Topic::Speed if screen.view.verbose => selection.about_speed.push(finding),
                Topic::Speed if is_denied => selection.about_results.push(finding),
                Topic::Speed if has_little_to_gain(finding) => selection.left_out.push(finding),
                Topic::Speed if is_note => notes.push(finding),
                Topic::Speed => warnings.push(finding),
            }
        }
        selection.about_results.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
        // The findings of several GPUs or processes are not in one order of gain.
        let saved = |finding: &Finding| finding.gain.map_or(0.0, |gain| gain.nanoseconds);
        warnings.sort_by(|a, b| saved(b).total_cmp(&saved(a)));
        selection.about_speed.extend(warnings.drain(..count_that_fit(screen, &warnings)));
        for mut findings in [warnings, notes] {
            selection.in_brief.extend(findings.drain(..findings.len().min(MOST_IN_BRIEF)));
            selection.left_out.extend(findings);
        }
        selection
    }
}

fn count_that_fit(screen: &Screen, warnings: &[&Finding]) -> usize {
    let mut lines = 0;
    let fitting = warnings.iter().take(MOST_IN_FULL).take_while(|warning| {
        let is_first = lines == 0;
        lines += findings::finding(screen.report, &screen.names, warning).lines().count() + 1;
        is_first || lines <= LINES_IN_FULL
    });
    fitting.count()
}
