//! Advice, and the repairs that `fix` proves.

use crate::common::{ROOT, Run, assert_marked, files, programs, run, score, warpsight};
use std::path::PathBuf;
use warpsight_report::{Finding, Metric, Severity};

const SLOW: &str = "tests/programs/slow.cu";

fn warnings(run: &Run) -> Vec<Finding> {
    run.report().findings.into_iter().filter(|finding| finding.severity == Severity::Warning).collect()
}

/// Repairs a copy of a program in place.
fn repaired(program: &str, flags: &[&str]) -> (Run, PathBuf) {
    let name = program.rsplit('/').next().unwrap();
    let copy =
        files(&format!("fix-{name}-{}", flags.len()), &[(name, &std::fs::read(format!("{ROOT}/{program}")).unwrap())])
            .join(name);
    (warpsight(&[&["fix", copy.to_str().unwrap(), "--write"], flags].concat()), copy)
}

fn output_of(program: &str) -> String {
    run(program, &["--only", "counters"]).stdout
}

#[test]
fn the_conformance_suite_gets_its_advice() {
    score(
        &["advice"],
        ["perf", "questions", "fortran"].iter().flat_map(|folder| programs(&format!("conformance/{folder}"), "cu")),
    );
}

#[test]
fn each_cause_is_told_apart_and_findings_are_ranked_by_gain() {
    let run = run(SLOW, &[]);
    assert_marked(SLOW, &warnings(&run), &run);
    run.says("the thread indices are swapped")
        .says("neighbouring lanes are 64 bytes apart")
        .says("this is a gather or a scatter")
        .says("XOR each column with its row (no conflicts left")
        .says("different numbers of rounds of this loop")
        .says("`bins` is in local memory")
        .says("divides by `scale` in every round of a loop")
        .says("8-byte values need several wavefronts a warp, which is no conflict");
    assert!(warnings(&run).is_sorted_by(|a, b| a.gain.unwrap().nanoseconds >= b.gain.unwrap().nanoseconds));
}

#[test]
fn each_next_step_gains_what_it_promises() {
    let program = "tests/programs/next_steps.cu";
    let run = run(program, &["--only", "counters,stalls"]);
    assert_marked(program, &warnings(&run), &run);
    let report = run.report();
    let of = |name: &str| {
        let kernel = report.kernels.iter().find(|kernel| kernel.name == name).unwrap();
        let findings = report.findings.iter().filter(|finding| finding.kernel.as_ref() == Some(&kernel.kernel));
        (kernel.metrics.get(Metric::Duration), findings.collect::<Vec<_>>())
    };
    for pair in ["sum", "halves", "product", "tail", "spill", "helper", "serial"] {
        let (before, findings) = of(&format!("{pair}_before"));
        let gained = 1.0 - of(&format!("{pair}_after")).0 / before;
        let promised = findings[0].gain.unwrap().share;
        assert!((gained - promised).abs() <= promised / 3.0, "{pair}: promised {promised}, gained {gained}");
    }
    assert!(of("serial_before").1.iter().all(|finding| finding.kind != "divergent-branch"));
    assert!(of("copies").1.iter().any(|finding| finding.kind == "at-roof"));
}

#[test]
fn findings_in_a_librarys_folder_go_to_the_line_that_calls_it() {
    let header = b"__device__ inline void put(float *p, int i) { p[32 * i] = 1; }\n";
    let program = b"#include <put.h>\n__global__ void k(float *p) { put(p, threadIdx.x); }\n\
        int main() { float *p; cudaMalloc(&p, 4096); k<<<1, 32>>>(p); cudaFree(p); }\n";
    let folder = files("library-folders", &[("vendor/put.h", header), ("k.cu", program)]);
    let vendor = folder.join("vendor");
    let vendor = vendor.to_str().unwrap();
    let blamed_file = |flags: &[&str]| {
        let report = run(folder.join("k.cu"), flags).report();
        let finding = report.findings.into_iter().find(|finding| finding.kind == "uncoalesced").unwrap();
        finding.locations[0].file.rsplit('/').next().unwrap().to_owned()
    };
    assert_eq!(blamed_file(&["-I", vendor]), "put.h");
    assert_eq!(blamed_file(&["-I", vendor, "--library-folder", vendor]), "k.cu");
    assert_eq!(blamed_file(&["-isystem", vendor]), "k.cu");
    assert_eq!(blamed_file(&["-isystem", vendor, "--own-folder", vendor]), "put.h");
}

#[test]
fn fix_pads_a_tile() {
    let (fix, copy) = repaired("conformance/core/transpose.cu", &[]);
    assert!(
        fix.says("buffers are identical").stdout.contains("+    __shared__ float tile[TILE][TILE + 1];"),
        "{}",
        fix.stdout
    );
    let totals = run(copy, &["--only", "counters"]).report().totals;
    assert_eq!(totals.get(Metric::Wavefronts), totals.get(Metric::IdealWavefronts));
}

#[test]
fn fix_swizzles_a_tile_that_has_no_room_and_leaves_the_file_alone_without_write() {
    let before = std::fs::read(format!("{ROOT}/{SLOW}")).unwrap();
    let fix = warpsight(&["fix", SLOW, "--kernel-name", "wide_tile|divides"]);
    fix.says("kept     bank-conflict")
        .says("buffers are identical")
        .says("not tried: 1 repair that would change rounding");
    assert!(fix.stdout.contains("tile[row][threadIdx.x ^ (row % 32)]"), "{}", fix.stdout);
    assert_eq!(std::fs::read(format!("{ROOT}/{SLOW}")).unwrap(), before);
}

#[test]
fn fix_adds_missing_barriers_and_makes_a_lost_update_atomic() {
    for (racy, right) in [
        ("questions/derivative_race.cu", "questions/derivative_race_fixed.cu"),
        ("bugs/nearest_site_tiles.cu", "bugs/nearest_site_tiles_fixed.cu"),
        ("fortran/charge_deposit_twin.cu", "fortran/charge_deposit_fixed_twin.cu"),
    ] {
        let (fix, copy) = repaired(&format!("conformance/{racy}"), &[]);
        fix.says("errors: 1 before, 0 after");
        let again = run(copy, &["--only", "checks"]);
        assert_eq!((again.errors(), again.stdout), (vec![], output_of(&format!("conformance/{right}"))));
    }
}

#[test]
fn fix_makes_literals_single_only_if_rounding_may_change() {
    let program = "conformance/perf/gated_filter_literals.cu";
    assert_eq!(repaired(program, &[]).0.says("no repair was kept").stdout, "");
    let (fix, copy) = repaired(program, &["--allow-rounding"]);
    assert!(fix.says("read as floats by up to").stdout.contains("level * 0.97f + (x > gate ? x : 0.0f)"));
    assert!(run(copy, &[]).report().findings.iter().all(|finding| finding.kind != "fp64-promotion"));
}

#[test]
fn fix_composes_math_rewrites_and_halves_the_instructions() {
    let program = "conformance/questions/hidden_branches.cu";
    let (_, copy) = repaired(program, &["--allow-rounding"]);
    let [before, after] = [program.into(), copy].map(|program: PathBuf| run(program, &["--only", "counters"]));
    let instructions = |run: &Run| run.report().kernels[0].metrics.get(Metric::Instructions);
    assert!(2.0 * instructions(&after) <= instructions(&before), "{}", after.stderr);
    assert_eq!(before.stdout, after.stdout);
}

#[test]
fn deny_fails_the_run_on_its_kinds_only() {
    let status = |kind| run("examples/transpose.cu", &["--deny", kind]).status;
    assert_eq!([status("bank-conflict"), status("slow-math"), status("nonsense")], [1, 0, 2].map(Some));
}

#[test]
fn explain_knows_every_kind_reason_and_metric_of_a_report() {
    let report = run(SLOW, &[]).report();
    let doubts = ["volatile", "Memory Throttle", "stall_inst_fetch", "long_scoreboard", "data-request"];
    let metrics: Vec<_> = report.basis.keys().map(Metric::to_string).collect();
    for name in metrics.iter().chain(report.findings.iter().map(|it| &it.kind)).map(|name| &**name).chain(doubts) {
        let page = warpsight(&["explain", name]);
        assert!(page.status == Some(0) && page.stdout.lines().count() > 2, "{}", page.stderr);
        assert!(
            report
                .basis
                .get(&Metric::named(name))
                .is_none_or(|basis| !page.stdout.contains("(counted)") || format!("{basis:?}") == "Counted"),
            "{name}"
        );
    }
    warpsight(&["explain", "bank-conflikt"]).says("the nearest is `bank-conflict`");
}

#[test]
fn the_reference_is_what_explain_says() {
    let written = std::fs::read_to_string(format!("{ROOT}/docs/reference.md")).unwrap();
    assert!(warpsight(&["explain", "--all"]).stdout == written, "run `warpsight explain --all > docs/reference.md`");
}
