//! Which kernels' results depend on the order of lanes, warps and blocks.

use crate::common::run;
use warpsight_report::{Severity, kind};

#[test]
fn every_independent_kernel_is_named_and_none_that_passes_a_difference_on() {
    let ran = run("tests/programs/several_orders.cu", &["--schedules", "8"]);
    let findings = ran.report().findings.into_iter().filter(|finding| finding.kind == kind::SCHEDULE_DEPENDENT);
    let mut named: Vec<_> = findings.map(|finding| finding.message.split('`').nth(1).unwrap().to_owned()).collect();
    named.sort();
    assert_eq!(named, ["last_block", "last_thread", "unlocked"], "{}", ran.stderr);
}

#[test]
fn a_default_run_that_sees_float_atomics_names_the_option() {
    let notes = |flags: &[&str]| {
        let mut findings = run("tests/programs/orders.cu", flags).report().findings;
        findings.retain(|finding| finding.kind == kind::FLOAT_ATOMICS);
        findings
    };
    let [note] = &notes(&["--", "rounded"])[..] else { panic!("there is not one note") };
    assert!(note.severity == Severity::Note && note.message.contains("may vary") && note.locations[0].line == 5);
    assert!(note.help.as_ref().unwrap().contains("--schedules"));
    assert_eq!(notes(&["--", "exact"]), []);
    assert_eq!(notes(&["--schedules", "2", "--", "rounded"]), []);
}
