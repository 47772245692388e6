//! `--error-exitcode` and `--deny`. A gate passes only if the run has looked at all that it was asked to.

use crate::arguments::{Run, Tool};
use crate::{output, signals};
use warpsight_advice::manual;
use warpsight_report::{Analysis, Exit, Report, Severity, kind};

/// Faults and failed calls, which a simulation reports whatever the analyses.
const ALWAYS_FOUND: [&str; 7] = [
    kind::API_ERROR,
    kind::DEADLOCK,
    kind::ENDLESS_KERNEL,
    kind::KERNEL_ABORT,
    kind::MISALIGNED,
    kind::PRINTF_DROPPED,
    kind::USE_AFTER_FREE,
];
/// They follow from a GPU's timeline.
const MEASURED_ONLY: [&str; 1] = ["slow-transfers"];

/// The program's own, unless a gate fails. It says why one does.
pub fn exit_status(arguments: &Run, report: &Report) -> u8 {
    let own = match report.exit {
        Exit::Status(status) => status as u8,
        Exit::Signal(signal) => signals::exit_status(signal),
    };
    let option = match arguments.error_exitcode {
        Some(_) => "--error-exitcode",
        None if arguments.deny.is_empty() => return own,
        None => "--deny",
    };
    let has_error = report.findings.iter().any(|finding| finding.severity == Severity::Error);
    let has_error = arguments.error_exitcode.is_some() && (has_error || !report.gaps.is_empty());
    let serious = report.findings.iter().filter(|finding| finding.severity != Severity::Note);
    let denied = serious.map(|finding| &finding.kind).find(|kind| arguments.deny.contains(kind));
    if let Some(kind) = denied {
        output::tell(&format!("--deny fails, as there is a finding of the kind `{kind}`"));
    }
    let doubts = doubts(arguments, report);
    for doubt in &doubts {
        output::tell(&format!("{option} fails, as {doubt}"));
    }
    let mut is_blind = false;
    for kind in &arguments.deny {
        let Some(needed) = missing_analysis(kind, arguments, report) else { continue };
        output::tell(&format!("--deny fails, as `{kind}` was not looked for: that needs {needed}"));
        is_blind = true;
    }
    // A program that fails is the better explanation of a run that saw little.
    let is_doubtful = own == 0 && (is_blind || !doubts.is_empty());
    if has_error || denied.is_some() || is_doubtful { arguments.error_exitcode.unwrap_or(1) } else { own }
}

/// Why finding nothing would prove nothing.
fn doubts(arguments: &Run, report: &Report) -> Vec<String> {
    let mut doubts = Vec::from_iter(report.shortfall().map(|why| format!("the run {why}")));
    for other in &report.other_gpus {
        doubts.extend(other.shortfall().map(|why| format!("the run on the {} {why}", other.gpu)));
    }
    let has_measured_nothing = report.measured.as_ref().is_none_or(|measured| measured.times.is_empty());
    let has_no_kernel = report.kernels.is_empty() && (has_measured_nothing || !report.is_measured_alone());
    let program = &arguments.program;
    let has_filter = program.kernel_name.is_some() || program.launch_skip > 0 || program.launch_count.is_some();
    if has_no_kernel && report.processes == 0 && !report.is_measured_alone() {
        doubts.push("no process used CUDA".into());
    } else if has_no_kernel && has_filter {
        doubts.push("--kernel-name, --launch-skip and --launch-count matched no kernel's launch".into());
    } else if has_no_kernel && report.is_measured_alone() {
        doubts.push("no kernel was measured".into());
    }
    doubts
}

/// What the run lacks to find this kind, if anything.
fn missing_analysis(kind: &str, arguments: &Run, report: &Report) -> Option<&'static str> {
    let has = |analysis| report.analyses.contains(&analysis);
    let uses = |tool| has(Analysis::Checks) && (arguments.tool.is_empty() || arguments.tool.contains(&tool));
    let is_measured_alone = report.is_measured_alone();
    let (is_on, needed) = match kind {
        "short-launches" => (report.measured.is_some() || report.timeline.timed, "the stalls, or --measure"),
        _ if MEASURED_ONLY.contains(&kind) => (report.measured.is_some(), "--measure"),
        "model-disagrees" => (report.measured.is_some() && !is_measured_alone, "--measure and a simulation"),
        _ if is_measured_alone && warpsight_advice::is_found_by_measuring(kind) => {
            (has(Analysis::Counters), "Nsight Compute's counters")
        }
        _ if is_measured_alone => (false, "a simulation"),
        _ if ALWAYS_FOUND.contains(&kind) => return None,
        _ if manual::performance_kinds().any(|known| known == kind) => {
            let has_no_model = report.capability < warpsight_gpu::OLDEST_ARCHITECTURE;
            (has(Analysis::Counters) && (has(Analysis::Stalls) || has_no_model), "the counters and the stalls")
        }
        "optimized-away" => (has(Analysis::Counters), "the counters"),
        kind::SCHEDULE_DEPENDENT => (arguments.schedules.is_some(), "--schedules"),
        kind::OUT_OF_BOUNDS | kind::LEAK => (uses(Tool::Memcheck), "the checks, with memcheck"),
        kind::BARRIER_DIVERGENCE | kind::BAD_SYNC_MASK => (uses(Tool::Synccheck), "the checks, with synccheck"),
        _ if kind.ends_with("-race") => (uses(Tool::Racecheck), "the checks, with racecheck"),
        _ if kind.starts_with("uninit-") => (uses(Tool::Initcheck), "the checks, with initcheck"),
        _ => (has(Analysis::Checks) && arguments.tool.is_empty(), "all the checks"),
    };
    (!is_on).then_some(needed)
}
