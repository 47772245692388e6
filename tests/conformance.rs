//! warpsight against what an H100 did.

mod common;

use common::{programs, run, score};
use std::path::PathBuf;

fn suite(folders: &[&str]) -> Vec<PathBuf> {
    folders.iter().flat_map(|folder| programs(&format!("conformance/{folder}"), "cu")).collect()
}

#[test]
fn counters_match_the_recordings() {
    score(&["counters"], suite(&["questions", "core", "perf", "patterns"]));
}

#[test]
fn instructions_and_runtime_calls_give_the_recorded_results() {
    for program in suite(&["vectors", "runtime"]) {
        let (ours, recorded) = (
            run(&program, &["--launch-count", "0"]),
            std::fs::read_to_string(program.with_extension("h100.txt")).unwrap(),
        );
        let wrong: Vec<_> = recorded.lines().filter(|line| !ours.stdout.lines().any(|our| our == *line)).collect();
        assert!(ours.stdout == recorded, "{} does not print {wrong:#?}\n{}", program.display(), ours.stderr);
    }
}

#[test]
fn the_report_is_the_same_on_one_thread_and_on_eight() {
    for program in suite(&["core"]) {
        let [one, eight] = ["1", "8"].map(|threads| run(&program, &["--threads", threads]).json);
        assert!(!one.is_empty() && one == eight, "{}", program.display());
    }
}
