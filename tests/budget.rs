//! Programs that would not end in time: `--budget`, `--kill`, and endless kernels.

use crate::common::{Run, files, in_folder, run};
use warpsight_report::{Basis, Ending, Metric};

const TOO_LONG: &str = "tests/programs/too_long.cu";

fn too_long(flags: &[&str], name: &str) -> Run {
    run(TOO_LONG, &[flags, &["--", name]].concat())
}

#[test]
fn a_launch_that_does_not_fit_is_extrapolated_and_what_depends_on_it_is_marked() {
    let ran = too_long(&["--budget", "60"], "huge");
    let report = ran.says("the program's output is not valid from launch 1 (`choose`) on").report();
    assert_eq!((report.short_cuts.invalid_from_launch, report.basis[&Metric::Wavefronts]), (Some(1), Basis::Sampled));

    let (metrics, blocks) = (&report.launches[0].metrics, f64::from(1 << 28));
    assert_eq!(metrics.get(Metric::BlocksSampled) + metrics.get(Metric::BlocksLeftOut), blocks);
    assert!((metrics.get(Metric::Wavefronts) / (32.0 * blocks) - 1.0).abs() < 0.01);

    let marked: Vec<_> = report.launches.iter().map(|launch| launch.on_invalid_data).collect();
    assert_eq!(marked, [false, true, false]);
    assert!(ran.says("the branches or addresses of `gather` depend on data").errors().is_empty());
}

#[test]
fn a_budget_that_is_enough_changes_nothing() {
    let with = |flags: &[&str]| run("examples/transpose.cu", flags).json;
    assert_eq!(with(&["--budget", "3600"]), with(&[]));
}

#[test]
fn a_program_is_ended_when_its_budget_is_spent() {
    // The first run leaves the listing in the cache.
    too_long(&["--launch-count", "1", "--kill"], "forever");
    let ran = too_long(&["--budget", "5"], "forever");
    let report = ran.says("the budget ran out").report();
    assert_eq!((ran.status, report.short_cuts.ended_by), (Some(0), Some(Ending::Budget)));
    assert!(!report.launches.is_empty());
}

#[test]
fn kill_ends_the_program_after_the_last_chosen_launch() {
    let ran = too_long(&["--launch-skip", "2", "--launch-count", "3", "--kill"], "forever");
    let report = ran.says("ended after the last chosen launch").report();
    assert_eq!((ran.status, report.launches.len(), &*ran.stdout), (Some(0), 3, "started"));
    assert_eq!(too_long(&["--kill"], "forever").says("--launch-count").status, Some(2));
}

#[test]
fn a_kernel_whose_state_repeats_is_endless_and_a_long_one_is_not() {
    for threads in ["1", "2"] {
        let errors = too_long(&["--threads", threads], "spin").errors();
        assert!(errors[0].message.contains("same state"), "{}", errors[0].message);
        assert_eq!(errors[0].locations[0].line, 25);
    }
    assert_eq!(too_long(&[], "long").stdout, "cudaSuccess");
}

#[test]
fn blocks_at_a_grids_barrier_are_not_left_waiting() {
    let ran = too_long(&["--budget", "60"], "cooperative");
    assert_eq!((&*ran.stdout, ran.errors().len()), ("cudaSuccess", 0), "{}", ran.stderr);
}

#[test]
fn an_error_after_the_host_has_read_wrong_data_is_doubted() {
    let ran = too_long(&["--sample"], "sized");
    assert_eq!(ran.says("warning[").says("this may be false").errors(), []);
}

#[test]
fn fix_compares_samples_where_whole_runs_would_not_fit() {
    // With one conflicting store, the rate at which blocks start bounds the kernel, and padding gains nothing.
    let store = "tile[threadIdx.x][0] =";
    let stores = "for (int k = 0; k < 16; k++, __syncwarp()) tile[threadIdx.x][k] =";
    let source = include_str!("programs/too_long.cu").replace(store, stores);
    let folder = files("fix too long", &[("too_long.cu", source.as_bytes())]);
    let ran = in_folder(&folder, "fix too_long.cu --budget 90 -- huge");
    ran.says("kept     bank-conflict").says("only a sample of the blocks ran, in the first launch of 3 kernels");
    assert!(ran.stdout.contains("+    __shared__ int tile[32][32 + 1];"), "{}", ran.stdout);
}
