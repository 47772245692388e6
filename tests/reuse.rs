//! Launches that repeat an earlier one, and those that only seem to.

use crate::common::{Run, TOOL, command, finish, run};

/// Checks that reuse changes nothing, and returns the run with the number of launches that it reused.
fn reused(name: &str) -> (Run, u64) {
    let with = |flags: &[&str]| run("tests/programs/repeats.cu", &[flags, &["--threads", "1", "--", name]].concat());
    let (reusing, plain) = (with(&[]), with(&["--no-reuse"]));
    assert_eq!((&reusing.stdout, reusing.status), (&plain.stdout, plain.status), "{name}");
    let mut report = reusing.report();
    let count = std::mem::take(&mut report.short_cuts.reused_launches);
    let [ours, theirs] = [report, plain.report()].map(|report| serde_json::to_string_pretty(&report).unwrap());
    assert!(ours == theirs, "{name}: {}", similar::TextDiff::from_lines(&ours, &theirs).unified_diff());
    (reusing, count)
}

#[test]
fn a_repeated_launch_runs_once() {
    let (ran, count) = reused("same");
    assert_eq!((&*ran.stdout, count), ("6285312", 5));
    assert_eq!(ran.says("reused an identical earlier launch for 5 launches").report().launches.len(), 6);
}

#[test]
fn results_are_put_back_where_the_host_has_cleared_them() {
    assert!(reused("output_cleared").1 >= 3);
}

#[test]
fn a_launch_whose_result_could_differ_runs_again() {
    let loops = [
        "output_overwritten",
        "in_place",
        "atomics",
        "input_copied",
        "ping_pong",
        "pinned",
        "managed",
        "managed_output",
        "constants",
        "variables",
        "pointers",
        "textures",
        "printing",
        "clocks",
        "heap",
    ];
    for name in loops {
        let (ran, count) = reused(name);
        assert_eq!((count, ran.errors().len()), (0, 0), "{name}: {}", ran.stderr);
    }
}

#[test]
fn errors_are_found_around_reused_launches() {
    let loops = [
        ("streams", "global-race"),
        ("late_writer", "global-race"),
        ("uninitialised", "uninit-global"),
        ("late_stream", "global-race"),
        ("biased", "global-race"),
        ("freed_on_device", "use-after-free"),
        ("freed", "use-after-free"),
    ];
    for (name, kind) in loops {
        let (ran, _) = reused(name);
        assert!(ran.errors().iter().any(|error| error.kind == kind), "{name}: {}", ran.stderr);
    }
}

#[test]
fn a_race_with_a_stream_that_was_created_late_is_never_passed_over() {
    let report = reused("late_non_blocking_stream").0.report();
    let is_found = report.findings.iter().any(|finding| finding.kind == "global-race");
    assert!(is_found || report.gaps.iter().any(|gap| gap.message.contains("not fully checked for races")));
}

#[test]
fn a_new_buffer_at_an_old_address_is_written_anew() {
    reused("reallocated");
    let limited = ["-c", r#"ulimit -v 4000000; exec "$0" run tests/programs/repeats.cu -- reallocated"#, TOOL];
    let ran = finish(command("sh").args(limited));
    assert!(!ran.says("200 launches").stderr.contains("error["), "{}", ran.stderr);
}
