//! Every change that a finding proposes is made, without `fix`'s own judgement, and the program is run again.

use crate::common::{ROOT, Run, files, programs, run, warpsight};
use std::path::{Path, PathBuf};
use warpsight_report::{Edit, Finding, Fix, Metric, Report, Safety, Severity};

const REPAIRS: &str = "tests/programs/repairs.cu";
/// The share of a kernel's time by which the model can't tell two versions apart.
const NOISE: f64 = 0.02;
/// A known shortfall: these gain more than they promise, as the new code also lacks a division's slow path and a sine's
/// table, which no experiment foresees. They may still not gain less.
const UNDERESTIMATED: (&str, &str) = ("hidden_branches.cu", "slow-math");

fn proposals(report: &Report) -> impl Iterator<Item = (&Finding, &Fix)> {
    let all = report.findings.iter().filter_map(|finding| Some((finding, finding.fix.as_ref()?)));
    all.filter(|(_, fix)| fix.safety != Safety::DisplayOnly)
}

/// Changes of one safety, to different kernels and lines, share a build.
fn batches(report: &Report) -> Vec<Vec<(&Finding, &Fix)>> {
    let mut batches: Vec<Vec<(&Finding, &Fix)>> = Vec::new();
    for (finding, fix) in proposals(report) {
        let touches = |edit: &Edit| fix.edits.iter().any(|own| own.start <= edit.end && edit.start <= own.end);
        let suits = |(other, its): &(&Finding, &Fix)| {
            other.kernel != finding.kernel
                && (its.safety, is_error(other)) == (fix.safety, is_error(finding))
                && !its.edits.iter().any(touches)
        };
        match batches.iter_mut().find(|batch| batch.iter().all(suits)) {
            Some(batch) => batch.push((finding, fix)),
            None => batches.push(vec![(finding, fix)]),
        }
    }
    batches
}

fn is_error(finding: &Finding) -> bool {
    finding.severity == Severity::Error
}

fn with_changes(program: &Path, report: &Report, batch: &[(&Finding, &Fix)], number: usize) -> Run {
    let mut edits: Vec<_> = batch.iter().flat_map(|(_, fix)| &fix.edits).collect();
    edits.sort();
    let name = program.file_name().unwrap().to_str().unwrap();
    assert!(edits.iter().all(|edit| edit.file.ends_with(name)));
    let mut text = report.sources[&edits[0].file].clone();
    for edit in edits.iter().rev() {
        text.replace_range(edit.start..edit.end, &edit.text);
    }
    let copy = files(&format!("proposed-{name}-{number}"), &[(name, text.as_bytes())]).join(name);
    run(copy, &["-I", program.parent().unwrap().to_str().unwrap()])
}

/// What is wrong with the changes that are proposed for a program, and how many there are.
fn faults(program: &Path) -> (Vec<String>, usize) {
    let before = run(program, &[]);
    let old = before.report();
    let mut faults = Vec::new();
    for (number, batch) in batches(&old).iter().enumerate() {
        let after = with_changes(program, &old, batch, number);
        let new = after.report();
        let mut fault = |finding: &Finding, what: String| {
            faults.push(format!("{}:{}: {}: {what}", program.display(), finding.locations[0].line, finding.kind));
        };
        let (first, fix) = batch[0];
        let is_new = |error: &&Finding| before.errors().iter().all(|known| known.kind != error.kind);
        if let Some(error) = after.errors().iter().find(is_new) {
            fault(first, format!("it brings an error: {}", error.message));
        }
        if (after.status, &new.gaps) != (before.status, &old.gaps) && !is_error(first) {
            fault(first, "the run ends differently".into());
        }
        if fix.safety == Safety::Safe && before.errors().is_empty() && after.stdout != before.stdout {
            fault(first, format!("it prints\n{}and not\n{}", after.stdout, before.stdout));
        }
        for &(finding, _) in batch {
            let kernel = old.kernels.iter().position(|kernel| Some(&kernel.kernel) == finding.kernel.as_ref()).unwrap();
            let [time, new_time] = [&old, &new].map(|report| report.kernels[kernel].metrics.get(Metric::Duration));
            let hits = |run: &Run| -> u64 { run.errors().iter().map(|error| error.count).sum() };
            let is_underestimated = program.ends_with(UNDERESTIMATED.0) && finding.kind == UNDERESTIMATED.1;
            match finding.gain {
                Some(gain) if is_underestimated && time - new_time >= gain.nanoseconds => {}
                Some(gain) if (time - new_time - gain.nanoseconds).abs() > gain.nanoseconds / 3.0 + NOISE * time => {
                    fault(
                        finding,
                        format!("it promises {} of {time} ns, and saves {}", gain.nanoseconds, time - new_time),
                    );
                }
                None if hits(&after) >= hits(&before) => fault(finding, "the error remains".into()),
                _ => {}
            }
        }
    }
    (faults, proposals(&old).count())
}

fn assert_all_hold(programs: impl IntoIterator<Item = PathBuf>, least: usize) {
    let (faults, counts): (Vec<_>, Vec<_>) = programs.into_iter().map(|program| faults(&program)).unzip();
    assert!(faults.concat().is_empty(), "\n{}", faults.concat().join("\n"));
    assert!(counts.iter().sum::<usize>() >= least, "{counts:?}");
}

#[test]
fn the_changes_proposed_for_the_conformance_suite_are_harmless_and_gain_what_they_promise() {
    let folders = ["core", "perf", "questions", "bugs", "fortran"];
    assert_all_hold(folders.iter().flat_map(|folder| programs(&format!("conformance/{folder}"), "cu")), 10);
}

#[test]
#[ignore = "give it folders of programs, as in FOLDERS=conformance/advanced:conformance/hopper"]
fn the_changes_proposed_for_other_programs_are_harmless_and_gain_what_they_promise() {
    let folders = std::env::var("FOLDERS").unwrap();
    assert_all_hold(folders.split(':').flat_map(|folder| programs(folder, "cu")), 1);
}

#[test]
fn each_kind_of_repair_is_harmless_and_gains_what_it_promises() {
    assert_all_hold([Path::new(ROOT).join(REPAIRS)], 8);
}

#[test]
fn fix_puts_barriers_after_a_wait_and_between_helpers() {
    let only_racy = ["-DRACES", "--kernel-name", "others_copies|in_helpers"];
    let racy = run(REPAIRS, &only_racy);
    assert!(!racy.says("covers only the copies that it started").stderr.contains("nothing has waited"));
    let fix = warpsight(&[&["fix", REPAIRS], &only_racy[..]].concat());
    let diff = &fix.says("errors: 2 before, 0 after").stdout;
    assert!(diff.contains("__pipeline_wait_prior(0);\n+        __syncthreads();"), "{diff}");
    assert!(diff.contains("in[threadIdx.x]);\n+    __syncthreads();"), "{diff}");
}
