//! The terminal's report on real runs. The snapshots of its layout are in `crates/render`.

use crate::common::{Run, files, in_folder, run, warpsight};
use warpsight_report::MOST_SHAPES;

const SHAPES: &str = "tests/programs/shapes.cu";

/// The cells of the table's rows for this kernel.
fn rows<'a>(text: &'a str, kernel: &str) -> Vec<Vec<&'a str>> {
    let table = text.lines().skip_while(|line| !line.starts_with("kernel ")).take_while(|line| !line.is_empty());
    let rows = table.map(|line| Vec::from_iter(line.split_whitespace()));
    rows.filter(|cells| cells[0] == kernel).collect()
}

/// The tests' `run` asks for `-v`, and this does not.
fn by_default(test: &str, source: &str, arguments: &[&str]) -> Run {
    let json = files(test, &[("report.json", b"")]).join("report.json");
    let ran = warpsight(&[&["run", source, "--json", json.to_str().unwrap(), "--"], arguments].concat());
    Run { json: std::fs::read_to_string(json).unwrap(), ..ran }
}

fn shapes(how: &str) -> Run {
    by_default(&format!("shapes-{how}"), SHAPES, &[how])
}

#[test]
fn nine_slow_kernels_fit_one_screen() {
    let ran = by_default("one-screen", "conformance/questions/stall_reasons.cu", &[]);
    assert!(ran.stderr.lines().count() <= 70, "{}", ran.stderr);
    assert!(ran.report().kernels.iter().all(|kernel| rows(&ran.stderr, &kernel.name).len() == 1), "{}", ran.stderr);
    ran.says("9 launches of 9 kernels").says("\nwarning[");
}

#[test]
fn six_block_sizes_have_six_rows_and_none_exceeds_its_occupancy() {
    let ran = shapes("blocks");
    let rows = rows(&ran.stderr, "scale");
    assert_eq!(Vec::from_iter(rows.iter().map(|cells| cells[2])), ["32", "64", "128", "256", "512", "1024"]);
    assert_eq!([0, 5].map(|row| *rows[row].last().unwrap()), ["50%", "100%"], "{}", ran.stderr);
    for shape in &ran.report().kernels[0].shapes {
        assert!(shape.achieved_occupancy <= shape.theoretical_occupancy && shape.bound.is_some(), "{shape:?}");
        // Each thread adds eight values, and the first is added to 0.
        assert_eq!(shape.flops, Some(8 << 19));
    }
}

#[test]
fn shapes_are_summed_past_the_listed_launches_and_their_list_is_bounded() {
    let ran = shapes("many");
    let report = ran.report();
    let [repeated, shrinking] = &report.kernels[..] else { panic!("{}", ran.stderr) };
    let launches = Vec::from_iter(repeated.shapes.iter().map(|shape| (shape.shared_bytes, shape.launches)));
    assert_eq!((report.launches.len(), launches), (10_000, vec![(Some(0), 10_001), (Some(1024), 2)]));
    assert_eq!(shrinking.shapes.len(), MOST_SHAPES + 1);
    assert_eq!(rows(&ran.stderr, "shrinking")[0][1..4], ["mixed", "32", "100"]);
}

#[test]
fn tensor_cores_and_halves_count_as_flops() {
    let flops = shapes("flops").report().kernels[0].flops.unwrap();
    assert_eq!((flops.tensor, flops.half), (2 * 16 * 16 * 16, 32 * 2 * 2));
}

#[test]
fn a_saved_report_is_narrowed_to_some_kernels_without_another_run() {
    let saved = run("examples/transpose.cu", &[]);
    let folder = files("narrowed", &[("saved.json", saved.json.as_bytes())]);
    let report = |flags: &str| in_folder(&folder, &format!("report saved.json {flags}"));

    let tiled = report("-k ^til -v");
    assert!(tiled.stdout.contains("1 launch of 1 kernel") && !tiled.stdout.contains("naive"), "{}", tiled.stdout);
    assert!(tiled.stdout.contains("warning[bank-conflict]") && tiled.stdout.contains("warp instructions"));
    tiled.says("-k leaves out 2 kernels");
    let written = Run { json: report("-k padded --json /dev/stdout").stdout, ..tiled }.report();
    assert_eq!((written.kernels.len(), written.launches.len()), (1, 1));
    assert_eq!(report("-k nothing").says("`naive`, `tiled` and `padded`").status, Some(125));

    let concise = report("--concise").stdout;
    let conflict = concise.lines().find(|line| line.ends_with("[bank-conflict]")).unwrap();
    assert!(conflict.contains("examples/transpose.cu:17:52: warning: "), "{concise}");
}

#[test]
fn a_report_that_leaves_checks_or_errors_out_does_not_say_that_there_are_none() {
    let all_is_well = |run: &Run| (run.stderr.clone() + &run.stdout).contains("no errors found");
    let memory_alone = warpsight(&["run", "examples/race.cu", "--tool", "memcheck"]);
    assert!(!all_is_well(memory_alone.says("did not look for races")));
    warpsight(&["run", "examples/race.cu", "--only", "counters", "--concise"]).says("did not look for errors");

    let program = b"__global__ void good(int *p) { *p = 1; }\n__global__ void bad(int *p) { *p = threadIdx.x; }\n\
        int main() { int *p; cudaMalloc(&p, 4); good<<<1, 1>>>(p); bad<<<1, 64>>>(p); cudaFree(p); }\n";
    let folder = crate::common::files("narrowed", &[("k.cu", program)]);
    let [source, saved] = ["k.cu", "k.json"].map(|name| folder.join(name).to_str().unwrap().to_owned());
    warpsight(&["run", &source, "--json", &saved]);
    let narrowed = warpsight(&["report", &saved, "-k", "good"]);
    assert!(narrowed.stdout.contains("left out 1 error") && !all_is_well(&narrowed), "{}", narrowed.stdout);
}
