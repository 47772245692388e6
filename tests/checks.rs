//! The checks: every bug at its line, and no false alarm.

use crate::common::{Run, assert_marked, programs, run, score};
use std::collections::BTreeSet;
use std::path::PathBuf;
use warpsight_report::{Finding, Severity};
use warpsight_sass::names;

#[test]
fn the_conformance_suite_is_judged_rightly() {
    let folders = ["bugs", "core", "perf", "questions", "fortran"];
    score(&["checks"], folders.iter().flat_map(|folder| programs(&format!("conformance/{folder}"), "cu")));
}

#[test]
fn findings_are_the_same_on_every_run_and_thread_count() {
    let has_bug = |program: &PathBuf| std::fs::read_to_string(program).unwrap().contains("expect: ");
    for program in programs("conformance/bugs", "cu").into_iter().filter(has_bug) {
        let findings = |threads| run(&program, &["--only", "checks", "--threads", threads]).report().findings;
        let first = findings("1");
        assert!((0..20).all(|_| findings("8") == first), "{}", program.display());
    }
}

#[test]
fn each_kind_of_race_is_found_once() {
    let run = run("tests/programs/races.cu", &["--only", "checks"]);
    assert_marked("tests/programs/races.cu", &run.errors(), &run);
    assert_eq!(run.errors().len(), 15, "{}", run.stderr);
    run.says("`volatile` does not make them").says("cudaMemcpyAsync races with a write in `produce` on another stream");
}

#[test]
fn undefined_values_and_broken_synchronisation_are_found() {
    let run = run("tests/programs/undefined.cu", &["--only", "checks"]);
    assert_marked("tests/programs/undefined.cu", &run.errors(), &run);
    run.says("4 bytes past the shared array `first`, into `second`")
        .says("without freeing 1,024 bytes in 1 allocation");
}

#[test]
fn correct_code_gets_no_error_under_any_schedule() {
    for flags in [&["--threads", "1"][..], &["--threads", "8"], &["--seed", "1"], &["--seed", "2"], &["-G"]] {
        let run = run("tests/programs/correct.cu", &[&["--only", "checks"], flags].concat());
        assert_marked("tests/programs/correct.cu", &run.errors(), &run);
        assert_eq!(run.stdout, "0 639902240 2 58 596 0 160 41 2497 64 9 6 6 6 ", "{flags:?}");
        run.says("several threads store the same value");
    }
}

#[test]
fn a_tool_runs_only_its_own_checks() {
    let kinds = |tool| -> BTreeSet<_> {
        run("tests/programs/undefined.cu", &["--tool", tool]).errors().into_iter().map(|finding| finding.kind).collect()
    };
    assert_eq!(kinds("racecheck"), ["api-error"].map(String::from).into());
    assert_eq!(kinds("memcheck"), ["api-error", "out-of-bounds"].map(String::from).into());
    assert_eq!(kinds("initcheck"), ["api-error", "uninit-global", "uninit-shared"].map(String::from).into());
    assert_eq!(kinds("synccheck"), ["api-error", "bad-sync-mask", "barrier-divergence"].map(String::from).into());
}

#[test]
fn errors_set_the_exit_status_only_on_request() {
    let status = |how, flags: &[&str]| run("tests/programs/orders.cu", &[flags, &["--", how]].concat()).status;
    let flags = ["--error-exitcode", "9"];
    assert_eq!([status("racy", &[]), status("racy", &flags), status("exact", &flags)], [0, 9, 0].map(Some));
}

#[test]
fn schedules_tell_a_race_from_rounding() {
    for (how, kind, severity, cause) in [
        ("exact", "schedule-independent", Severity::Note, "bank conflicts are the same"),
        ("rounded", "schedule-dependent", Severity::Note, "the order of float atomics"),
        ("racy", "schedule-dependent", Severity::Warning, "the cause is the global-race"),
    ] {
        let run = run("tests/programs/orders.cu", &["--only", "checks", "--schedules", "4", "--", how]);
        assert!(
            run.says(cause).report().findings.iter().any(|it| it.kind == kind && it.severity == severity),
            "{}",
            run.stderr
        );
    }
}

#[test]
fn a_launch_that_is_left_out_still_initialises() {
    let run = run(
        "conformance/core/transpose.cu",
        &["--only", "checks", "--kernel-name", "padded|tiled", "--launch-skip", "1"],
    );
    let names: Vec<_> = run.report().kernels.into_iter().map(|kernel| kernel.name).collect();
    assert_eq!((names, run.report().findings), (vec!["transpose_padded".into()], vec![]));
}

#[test]
fn copies_mbarriers_and_the_heap_are_checked() {
    let (source, flags) = ("tests/programs/asynchronous.cu", ["--only", "checks", "--max-instructions", "1000000"]);
    let ran = run(source, &flags);
    assert_marked(source, &ran.errors(), ran.says("nothing has waited for it"));
    assert!(ran.errors().iter().all(|it| !it.kernel.as_ref().unwrap().contains("7awaited")));
    let short_of_one = run(source, &[&flags[..], &["--", "one too many"]].concat()).errors();
    assert!(
        ["deadlock", "endless-kernel"].contains(&&*short_of_one[0].kind) && short_of_one[0].locations[0].line == 31
    );
}

#[test]
fn what_the_documents_allow_is_no_error() {
    for gpu in ["h100", "a100", "t4"] {
        let ran = run("tests/programs/legal.cu", &["--gpu", gpu]);
        assert_marked("tests/programs/legal.cu", &ran.errors(), &ran);
        assert_eq!(ran.stdout, "3 63 1 9 15360 32 15 64 34 2\n", "{gpu}");
        // The layout was proved, and not just dropped.
        assert_eq!(ran.report().kernels[0].shared_arrays.len(), 2, "{gpu}");
    }
}

/// The errors and warnings, by the name of their kernel.
fn serious(run: &Run) -> Vec<(String, Finding)> {
    let findings = run.report().findings.into_iter().filter(|finding| finding.severity != Severity::Note);
    findings.map(|finding| (names::readable(finding.kernel.as_ref().unwrap()), finding)).collect()
}

#[test]
fn volatile_data_locks_and_flags_are_told_apart() {
    let source = "tests/programs/signals.cu";
    let ran = run(source, &["--only", "checks", "--threads", "1"]);
    let (kernels, findings): (Vec<_>, Vec<_>) = serious(&ran).into_iter().unzip();
    assert_marked(source, &findings, &ran);
    assert_eq!(kernels.iter().collect::<BTreeSet<_>>().len(), 14, "{}", ran.stderr);
    for (kernel, finding) in kernels.iter().zip(&findings) {
        let prefix = if finding.severity == Severity::Error { "error_" } else { "warn_" };
        assert!(kernel.starts_with(prefix), "{kernel}\n{}", ran.stderr);
    }
    ran.says("so one can be lost").says("after the lock is taken").says("through the read-only cache");
    for flags in [["--threads", "8"], ["--seed", "1"], ["--seed", "2"]] {
        let ran = run(source, &[&["--only", "checks"], &flags[..]].concat());
        let has_bug = |(kernel, _): &(String, Finding)| kernel.starts_with("error_") || kernel.starts_with("warn_");
        assert!(serious(&ran).iter().all(has_bug), "{flags:?}\n{}", ran.stderr);
    }
}

#[test]
fn bulk_copies_products_and_clusters_are_checked_for_races() {
    let source = "tests/programs/hopper_races.cu";
    let ran = run(source, &["-arch=sm_90a"]);
    assert_marked(source, &ran.errors(), &ran);
    ran.says("with no proxy fence").says("may still be reading it").says("cluster.sync()").says("loop on atomicCAS");
    let has_barrier_for_repair = |finding: &&Finding| finding.fix.is_some();
    let repaired: Vec<_> =
        ran.errors().iter().filter(has_barrier_for_repair).map(|it| it.kernel.clone().unwrap()).collect();
    assert!(repaired.iter().all(|kernel| kernel.contains("no_barrier_after_the_wait")), "{repaired:?}");
}

#[test]
fn a_multicast_and_copies_from_several_lanes_are_right_and_no_race() {
    let source = "tests/programs/bulk_copies.cu";
    let ran = run(source, &["-arch=sm_90a", "-lcuda", "--only", "checks"]);
    assert_marked(source, &ran.errors(), &ran);
    assert_eq!(ran.stdout, "1010101 1010101 1 2 3 4 5 6 7 8");
}
