//! Runs at full size: samples of blocks, and very many launches.

use crate::common::run;
use warpsight_report::{Basis, Metric};

const LARGE: &str = "tests/programs/large.cu";

#[test]
fn a_sample_gives_the_whole_grids_figures_within_their_margins() {
    let (whole, sampled) = (run(LARGE, &["--", "blocks"]).report(), run(LARGE, &["--sample", "--", "blocks"]));
    sampled.says("the program's output is not valid").says("uninitialised reads are not checked");
    assert_eq!(sampled.says("`relay` ran in full").stdout, "200");
    assert!(sampled.errors().is_empty() && sampled.report().launches.iter().all(|launch| !launch.incomplete));
    assert_eq!(sampled.report().basis[&Metric::Instructions], Basis::Sampled);
    assert_eq!(sampled.json, run(LARGE, &["--sample=64", "--threads", "5", "--", "blocks"]).json);

    let pair =
        |launch: usize| (whole.launches[launch].metrics.clone(), sampled.report().launches[launch].metrics.clone());
    let (exact, ours) = pair(0);
    assert!(
        ours.get(Metric::BlocksSampled) <= 64.0
            && ours.get(Metric::BlocksSampled) + ours.get(Metric::BlocksLeftOut) == 32.0 * 126.0
    );
    for name in [Metric::Instructions, Metric::GlobalSectors] {
        assert_eq!((ours.get(name), ours.get(name.margin())), (exact.get(name), 0.0), "{name}");
    }

    let (exact, ours) = pair(1);
    let (error, allowed) = (
        (ours.get(Metric::Instructions) - exact.get(Metric::Instructions)).abs(),
        ours.get(Metric::Instructions.margin()),
    );
    assert!(
        0.0 < error && error <= allowed && allowed < 0.2 * exact.get(Metric::Instructions),
        "{error} and {allowed}"
    );
}

#[test]
fn a_sample_keeps_a_uniform_kernels_time() {
    let [whole, sampled] =
        [&["--", "uniform"][..], &["--sample", "--", "uniform"]].map(|flags| run(LARGE, flags).report());
    for (whole, sampled) in whole.launches.iter().zip(&sampled.launches) {
        let ratio = sampled.metrics.get(Metric::Duration) / whole.metrics.get(Metric::Duration);
        assert!((0.95..1.05).contains(&ratio), "{}: {ratio}", whole.kernel);
    }
}

#[test]
fn launches_past_the_listed_ones_still_count() {
    let ran = run(LARGE, &["--", "12000"]);
    let report = ran.report();
    assert_eq!((&*ran.stdout, report.launches.len(), report.kernels[0].launches), ("12000", 10_000, 12_000));
    assert_eq!(
        report.totals.get(Metric::Instructions),
        12_000.0 * report.launches[0].metrics.get(Metric::Instructions)
    );
}
