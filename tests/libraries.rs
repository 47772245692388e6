//! Cooperative groups, libcu++ and CUB, as each generation's own code, against what an H100 printed.

use crate::common::{ROOT, assert_marked, run};
use warpsight_report::Severity;

/// `lacking` cases need a later GPU, or an earlier one.
fn sweep(library: &str, gpu: &str, lacking: usize) {
    let source = format!("conformance/libraries/{library}.cu");
    let ran = run(&source, &["--only", "checks", "--gpu", gpu]);
    let recorded = std::fs::read_to_string(format!("{ROOT}/conformance/libraries/{library}.h100.txt")).unwrap();
    let wrong: Vec<_> = ran.stdout.lines().filter(|line| !recorded.lines().any(|right| right == *line)).collect();
    assert!(wrong.is_empty(), "{library} on {gpu}: {wrong:?}\n{}", ran.stderr);
    assert_eq!(ran.stdout.lines().count() + lacking, recorded.lines().count(), "{library} on {gpu}\n{}", ran.stderr);
    let report = ran.report();
    assert!(report.gaps.is_empty() && report.findings.iter().all(|it| it.severity == Severity::Note), "{}", ran.stderr);
}

fn groups_and_libcudacxx(gpu: &str) {
    let architecture = warpsight_gpu::Gpu::named(gpu).unwrap().architecture();
    let (of_groups, of_libcudacxx) = match architecture {
        ..90 => (3, 3),
        90 => (0, 0),
        _ => (0, 1),
    };
    sweep("groups", gpu, of_groups);
    sweep("libcudacxx", gpu, of_libcudacxx);
}

#[test]
fn on_hopper() {
    groups_and_libcudacxx("h100");
    sweep("cub", "h100", 0);
}

#[test]
fn on_ampere() {
    groups_and_libcudacxx("a100");
}

#[test]
fn on_ada() {
    groups_and_libcudacxx("rtx4090");
}

#[test]
fn on_blackwell() {
    groups_and_libcudacxx("b200");
}

#[test]
fn on_turing() {
    groups_and_libcudacxx("t4");
}

#[test]
#[ignore = "it compiles each library for seven architectures"]
fn on_every_gpu() {
    for gpu in warpsight_gpu::Gpu::names() {
        groups_and_libcudacxx(gpu);
        sweep("cub", gpu, 0);
    }
}

#[test]
fn thrust_works_in_place_and_its_findings_name_the_users_call() {
    let source = "tests/programs/library_calls.cu";
    let ran = run(source, &["--only", "checks", "--threads", "4"]);
    assert_eq!(ran.stdout, "40000 40000\n", "{}", ran.stderr);
    assert_marked(source, &ran.errors(), ran.says("in a library's kernel that this call launches"));
}
