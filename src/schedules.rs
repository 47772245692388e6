//! `--schedules`: runs the program under several legal orders, and says which kernels' results differ.

use crate::session::{Executable, Session, Trial};
use anyhow::Result;
use std::collections::BTreeSet;
use std::process::Stdio;
use warpsight_profile::{Difference, Settings};
use warpsight_report::words::{counted, number};
use warpsight_report::{Access, AccessKind, Analysis, Finding, Kernel, Metric, Report, Severity, kind};

/// Every other schedule is compared with this one.
const FIRST_SEED: u64 = 1;
const MOST_LINES_SHOWN: usize = 3;

/// A kernel whose results differ from those of the first schedule.
struct Culprit {
    /// The earliest, and the seed that showed it.
    difference: Difference,
    seed: u64,
    /// All that showed one.
    seeds: BTreeSet<u64>,
}

pub fn compare(session: &Session, executable: &Executable, count: u64, report: &Report) -> Result<Vec<Finding>> {
    let trial = |seed| {
        let mut settings = Settings { analyses: vec![Analysis::Counters], ..session.settings.clone() };
        settings.engine.seed = Some(seed);
        let mut command = session.command(executable);
        command.stdin(Stdio::null());
        session.trial(command, &settings)
    };
    let wavefronts_of = |trial: &Trial| trial.report.totals.get(Metric::Wavefronts) as u64;
    let first = trial(FIRST_SEED)?;
    let mut wavefronts = BTreeSet::from([wavefronts_of(&first)]);
    let mut culprits = Vec::new();
    let mut printed_otherwise = None;
    for seed in FIRST_SEED + 1..=count {
        let other = trial(seed)?;
        let mut origins = first.snapshots.origins(&other.snapshots);
        if origins.is_empty() {
            // The host gave the kernels other input, which the user should know as well.
            origins.extend(first.snapshots.differences(&other.snapshots).next());
        }
        for difference in origins {
            blame(&mut culprits, difference, seed);
        }
        printed_otherwise = printed_otherwise.or((other.stdout != first.stdout).then_some(seed));
        wavefronts.insert(wavefronts_of(&other));
    }

    culprits.sort_by_key(|culprit| culprit.difference.launch);
    let mut findings: Vec<_> = culprits.into_iter().map(|culprit| dependent(culprit, count, report)).collect();
    if findings.is_empty() {
        findings.push(independent(count, printed_otherwise));
    }
    findings[0].notes.push(on_bank_conflicts(&wavefronts));
    Ok(findings)
}

fn blame(culprits: &mut Vec<Culprit>, difference: Difference, seed: u64) {
    let Some(known) = culprits.iter_mut().find(|known| known.difference.kernel == difference.kernel) else {
        return culprits.push(Culprit { difference, seed, seeds: [seed].into() });
    };
    known.seeds.insert(seed);
    if difference.launch < known.difference.launch {
        known.difference = difference;
        known.seed = seed;
    }
}

fn on_bank_conflicts(wavefronts: &BTreeSet<u64>) -> String {
    let [least, most] = [wavefronts.first(), wavefronts.last()].map(|count| number(*count.unwrap_or(&0)));
    match least == most {
        true => format!("bank conflicts are the same in all of them: {most} shared-memory wavefronts"),
        false => format!("bank conflicts differ too, as addresses follow the data: {least} to {most} wavefronts"),
    }
}

fn independent(count: u64, printed_otherwise: Option<u64>) -> Finding {
    let note = printed_otherwise.map(|seed| {
        format!("the program prints something else under --seed {seed} than under --seed {FIRST_SEED}, such as a time")
    });
    Finding {
        kind: kind::SCHEDULE_INDEPENDENT.into(),
        severity: Severity::Note,
        message: format!("the kernels' results are the same under {}", counted(count, "schedule")),
        notes: note.into_iter().collect(),
        ..Finding::default()
    }
}

fn atomics(kernel: &Kernel) -> impl Iterator<Item = &Access> + Clone {
    kernel.accesses.iter().filter(|access| access.kind == AccessKind::Atomic)
}

fn dependent(Culprit { difference, seed, seeds }: Culprit, count: u64, report: &Report) -> Finding {
    let kernel = report.kernels.iter().find(|kernel| kernel.kernel == difference.kernel);
    let is_cause = |finding: &&Finding| {
        let is_race = finding.severity == Severity::Warning && finding.kind.ends_with("-race");
        (is_race || finding.severity == Severity::Error) && finding.kernel.as_ref() == Some(&difference.kernel)
    };
    let error = report.findings.iter().find(is_cause);
    let mut atomics = kernel.into_iter().flat_map(atomics);
    let float_atomic = atomics.clone().find(|access| access.adds_floats);
    let (cause, help, blamed) = match (error, float_atomic, atomics.next()) {
        (Some(error), ..) => (format!("the {} in this kernel", error.kind), "fix that error first", None),
        (_, Some(access), _) => (
            "the order of float atomics, which changes only rounding and is no race".into(),
            "for the same bits on every run, sum in a fixed order, or in integers",
            Some(access),
        ),
        (_, _, Some(access)) => (
            "the order in which atomics are served, which is no race".into(),
            "sort the results if their order matters",
            Some(access),
        ),
        _ if report.analyses.contains(&Analysis::Checks) => {
            ("not known".into(), "look for volatile data that has no lock, and for input that varies", None)
        }
        _ => ("not known".into(), "run with the checks on to look for a race", None),
    };
    let name = kernel.map_or(&difference.kernel, |kernel| &kernel.name);
    let extent = difference.describe(float_atomic.filter(|_| error.is_none()).map(|access| access.bytes == 8));
    let location = blamed.and_then(|access| access.location("")).or_else(|| error?.locations.first().cloned());
    Finding {
        kind: kind::SCHEDULE_DEPENDENT.into(),
        severity: if blamed.is_some() { Severity::Note } else { Severity::Warning },
        message: format!(
            "the results of `{name}` depend on the schedule: {} of {} other schedules give other results than the first",
            seeds.len(),
            count - 1
        ),
        locations: location.into_iter().collect(),
        notes: vec![
            format!("first after launch {} (`{name}`), in {}: {extent}", difference.launch + 1, difference.buffer),
            format!("the cause is {cause}"),
            format!("--seed {FIRST_SEED} and --seed {seed} replay the two"),
        ],
        help: Some(help.into()),
        kernel: Some(difference.kernel.clone()),
        ..Finding::default()
    }
}

/// For a run without `--schedules`: one note for all the kernels that sum floats with atomics.
pub fn note_float_atomics(report: &Report) -> Option<Finding> {
    let sums = report.kernels.iter().flat_map(atomics).filter(|access| access.adds_floats && access.requests > 0);
    let locations: Vec<_> = sums.map(|access| access.location("")).collect();
    (!locations.is_empty()).then(|| Finding {
        kind: kind::FLOAT_ATOMICS.into(),
        severity: Severity::Note,
        message: "results may vary from run to run, as float atomics round differently in each order".into(),
        locations: BTreeSet::from_iter(locations.into_iter().flatten()).into_iter().take(MOST_LINES_SHOWN).collect(),
        help: Some("`--schedules 8` runs the program in 8 orders, and says by how much the results differ".into()),
        ..Finding::default()
    })
}
