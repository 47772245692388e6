//! warpsight against what an H100 did.

use crate::common::{ROOT, TOOL, command, files, finish, programs, python, run, run_with, score};
use std::path::{Path, PathBuf};
use warpsight_lanes::{SIMD_LEVELS, SIMD_VARIABLE};
use warpsight_report::Report;

fn suite(folders: &[&str]) -> Vec<PathBuf> {
    folders.iter().flat_map(|folder| programs(&format!("conformance/{folder}"), "cu")).collect()
}

#[test]
fn counters_match_the_recordings() {
    score(&["--limits", "counters"], suite(&["questions", "core", "perf", "patterns"]));
}

#[test]
fn counters_match_the_recordings_of_tensor_cores_libraries_and_held_out_kernels() {
    score(&["--limits", "counters"], suite(&["advanced", "held_out", "hopper"]));
}

#[test]
fn those_programs_get_no_false_alarm() {
    score(&["checks"], suite(&["advanced", "held_out", "hopper"]));
}

#[test]
fn every_deleted_barrier_that_racecheck_flags_is_flagged() {
    let checked = finish(python().args(["conformance/mutate.py", "check", TOOL]));
    assert_eq!(checked.status, Some(0), "{}{}", checked.stdout, checked.stderr);
}

fn architecture(program: &Path) -> &'static str {
    let is_named = |name| program.ends_with(name) || program.parent().is_some_and(|folder| folder.ends_with(name));
    let is_hoppers_own = ["warpgroup_matrix.cu", "asynchronous.cu", "hopper"].into_iter().any(is_named);
    if is_hoppers_own { "-arch=sm_90a" } else { "-arch=sm_90" }
}

fn assert_prints_its_recording(program: &Path, variables: &[(&str, &str)]) {
    let ours = run_with(program, &["--launch-count", "0", architecture(program)], variables);
    let recorded = std::fs::read_to_string(program.with_extension("h100.txt")).unwrap();
    let wrong: Vec<_> = recorded.lines().filter(|line| !ours.stdout.lines().any(|our| our == *line)).collect();
    assert!(ours.stdout == recorded, "{program:?} with {variables:?} does not print {wrong:#?}\n{}", ours.stderr);
}

/// Those that this processor has.
fn simd_levels() -> &'static [&'static str] {
    let widest = SIMD_LEVELS.iter().position(|&level| Some(level) == warpsight_lanes::simd_level()).unwrap();
    &SIMD_LEVELS[..=widest]
}

#[test]
fn runtime_calls_give_the_recorded_results() {
    for program in suite(&["runtime"]) {
        assert_prints_its_recording(&program, &[]);
    }
}

#[test]
fn instructions_give_the_recorded_results_at_every_simd_level() {
    for program in suite(&["vectors"]) {
        for level in simd_levels() {
            assert_prints_its_recording(&program, &[(SIMD_VARIABLE, level)]);
        }
    }
}

#[test]
fn the_report_is_the_same_at_every_simd_level() {
    let programs = [
        "conformance/advanced/half_math.cu",
        "conformance/core/histogram.cu",
        "conformance/core/spmv_csr.cu",
        "conformance/core/transpose.cu",
        "conformance/patterns/access_patterns.cu",
        "tests/programs/races.cu",
        "tests/programs/undefined.cu",
    ];
    for program in programs {
        let at = |level| run_with(program, &["--threads", "1"], &[(SIMD_VARIABLE, level)]);
        let baseline = at(SIMD_LEVELS[0]);
        assert!(!baseline.report().launches.is_empty());
        for level in &simd_levels()[1..] {
            let wider = at(level);
            assert!(wider.json == baseline.json && wider.stdout == baseline.stdout, "{program} with {level}");
        }
    }
}

#[test]
fn the_variable_sets_the_simd_level() {
    for level in simd_levels() {
        let doctor = finish(command(TOOL).arg("doctor").env(SIMD_VARIABLE, level));
        assert!(doctor.stdout.contains(&format!("SIMD: {level}\n")), "{}", doctor.stdout);
    }
    let misspelt = run_with("examples/race.cu", &[], &[(SIMD_VARIABLE, "avx")]);
    assert_eq!(misspelt.says("must be one of baseline, avx2, avx512").status, Some(125));
}

/// What it prints and reports, apart from how many launches were reused.
fn outcome(program: &Path, flags: &[&str]) -> (String, Report) {
    let ran = run(program, &[flags, &[architecture(program)]].concat());
    let mut report = ran.report();
    report.short_cuts.reused_launches = 0;
    if std::fs::read_to_string(program).unwrap().contains("std::thread") {
        // The host's threads issue their work in any order.
        report.timeline = Default::default();
        for call in &mut report.host_calls {
            (call.overhead, call.waits, call.waited, call.savings) = Default::default();
        }
        report.host_calls.sort_by_cached_key(|call| format!("{call:?}"));
        report.launches.sort_by_cached_key(|launch| format!("{launch:?}"));
    }
    (ran.stdout, report)
}

#[test]
fn the_core_programs_report_the_same_on_one_thread_with_reuse_and_on_eight_without() {
    for program in suite(&["core"]) {
        let one = outcome(&program, &["--threads", "1"]);
        assert!(one == outcome(&program, &["--threads", "8", "--no-reuse"]), "{program:?}");
    }
}

fn assert_reuse_changes_nothing(programs: Vec<PathBuf>) {
    for program in programs {
        let with_reuse = outcome(&program, &["--threads", "1"]);
        assert!(with_reuse == outcome(&program, &["--threads", "1", "--no-reuse"]), "{program:?}");
    }
}

#[test]
fn reuse_changes_no_report_of_the_larger_programs() {
    assert_reuse_changes_nothing(suite(&["advanced", "held_out", "hopper", "patterns", "perf"]));
}

#[test]
fn reuse_changes_no_report_of_the_bugs_and_questions() {
    assert_reuse_changes_nothing(suite(&["bugs", "fortran", "questions"]));
}

#[test]
fn reuse_changes_no_report_of_the_runtime_instructions_and_fortran() {
    let fortran = ["conformance/fortran", "conformance/questions"].map(|folder| programs(folder, "cuf")).concat();
    assert_reuse_changes_nothing([suite(&["runtime", "vectors"]), fortran].concat());
}

/// By seed and kernel. `conformance/README.md` explains.
const APART_ON_THE_GPU: [(&str, usize); 4] = [("8", 11), ("13", 5), ("15", 15), ("22", 0)];

#[test]
fn random_kernels_give_the_recorded_results() {
    let recorded = std::fs::read_to_string(Path::new(ROOT).join("conformance/random/digests.h100.txt")).unwrap();
    for (seed, digests) in recorded.lines().map(|line| line.split_once(' ').unwrap()) {
        let source = finish(command("python3").args(["conformance/random/generate.py", seed])).stdout;
        let ran = run(files(&format!("random {seed}"), &[("main.cu", source.as_bytes())]).join("main.cu"), &["-w"]);
        let ours: Vec<_> = ran.stdout.split_whitespace().collect();
        for (kernel, digest) in digests.split(' ').enumerate() {
            let agrees = ours.get(kernel) == Some(&digest);
            assert_eq!(agrees, !APART_ON_THE_GPU.contains(&(seed, kernel)), "seed {seed}, kernel {kernel}");
        }
        assert_eq!(ran.errors(), []);
    }
}
