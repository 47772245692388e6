//! Programs of several processes, and programs that meet a limit.

use crate::common::{Run, TOOL, command, finish, run};
use warpsight_report::{Severity, kind};

const PROGRAM: &str = "tests/programs/processes.cu";

fn kinds_and_counts(ran: &Run) -> Vec<(String, u64)> {
    let mut found: Vec<_> = ran.report().findings.into_iter().map(|finding| (finding.kind, finding.count)).collect();
    found.sort();
    found
}

#[test]
fn several_processes_give_one_finding_for_one_bug() {
    let [once, six] = ["once", "six"].map(|how| run(PROGRAM, &["--threads", "1", "--", how]));
    once.says("error[shared-race]").says("error[api-error]").says("warning[bank-conflict]").says("note[leak]");
    let sixfold: Vec<_> = kinds_and_counts(&once).into_iter().map(|(kind, count)| (kind, 6 * count)).collect();
    assert_eq!(kinds_and_counts(&six), sixfold);
    assert_eq!((six.report().processes, six.report().gaps.len()), (6, 1));
}

#[test]
fn a_failed_call_in_a_forked_child_is_reported() {
    let ran = run(PROGRAM, &["--", "late-fork"]);
    assert_eq!(ran.says("cudaMalloc fails with cudaErrorInitializationError").stdout, "cudaErrorInitializationError\n");
    let report = ran.says("forked after its parent had used CUDA").report();
    let [finding] = &report.findings[..] else { panic!("{}", ran.stderr) };
    assert!(report.source_line(&finding.locations[0].file, finding.locations[0].line).unwrap().contains("cudaMalloc"));
}

/// With 4 GB of addresses.
fn under_ulimit(arguments: &[&str]) -> Run {
    finish(command("sh").args(["-c", "ulimit -v 4000000 && exec \"$@\"", "sh", TOOL, "run"]).args(arguments))
}

#[test]
fn it_runs_under_a_limit_on_addresses() {
    under_ulimit(&["examples/race.cu", "--threads", "64"]).says("error[shared-race]");
    under_ulimit(&[PROGRAM, "--", "six"]).says("6 launches").says("error[shared-race]");
    assert_eq!(under_ulimit(&[PROGRAM, "--", "churn"]).status, Some(0));
    under_ulimit(&[PROGRAM, "--", "huge"]).says("cudaErrorMemoryAllocation").says("ulimit -v");
}

#[test]
fn printf_output_past_the_buffer_is_reported_as_dropped() {
    const LINE_BYTES: usize = 8;
    const ALL_BYTES: usize = 1024 * 32 * LINE_BYTES;
    let print = |limit: usize, threads| run(PROGRAM, &["--threads", threads, "--", "print", &limit.to_string()]);
    let is_dropped = |ran: &Run| {
        let findings = ran.report().findings;
        findings.iter().any(|finding| finding.kind == kind::PRINTF_DROPPED && finding.severity == Severity::Warning)
    };
    let whole = print(ALL_BYTES, "1");
    assert!(whole.stdout.len() == ALL_BYTES && !is_dropped(&whole));
    for threads in ["1", "8"] {
        let cut = print(ALL_BYTES / 4 + 3, threads);
        assert!(is_dropped(cut.says("cudaLimitPrintfFifoSize")) && cut.stdout == whole.stdout[..ALL_BYTES / 4]);
    }
}
