//! `--schedules`: runs the program under several legal orders, and says whether its results differ.

use crate::session::{Session, Trial};
use anyhow::Result;
use std::path::Path;
use warpsight_profile::Settings;
use warpsight_report::metric::WAVEFRONTS;
use warpsight_report::words::{counted, number};
use warpsight_report::{Analysis, Finding, Report, Severity, kind};

pub fn compare(session: &Session, executable: &Path, count: u64, report: &Report) -> Result<Finding> {
    let trial = |seed| {
        let mut settings = Settings { analyses: vec![Analysis::Counters], ..session.settings.clone() };
        settings.engine.seed = Some(seed);
        session.trial(executable, &settings)
    };
    let conflicts = |trial: &Trial| trial.report.totals.get(WAVEFRONTS) as u64;
    let first = trial(1)?;
    let (mut wavefronts, mut differing, mut earliest, mut printed_otherwise) = (vec![conflicts(&first)], 0, None, None);
    for seed in 2..=count {
        let other = trial(seed)?;
        let difference = first.snapshots.differences(&other.snapshots).next();
        differing += u64::from(difference.is_some());
        earliest = earliest.into_iter().chain(difference.map(|it| (seed, it))).min_by_key(|(_, it)| it.launch);
        printed_otherwise = printed_otherwise.or((other.stdout != first.stdout).then_some(seed));
        wavefronts.push(conflicts(&other));
    }

    let (least, most) =
        wavefronts.iter().fold((u64::MAX, 0), |(least, most), &count| (least.min(count), most.max(count)));
    let mut notes = vec![match least == most {
        true => format!("bank conflicts are the same in all of them: {} shared-memory passes", number(most)),
        false => format!(
            "bank conflicts differ too, as addresses follow the data: {} to {} passes",
            number(least),
            number(most)
        ),
    }];
    let mut finding = Finding { kind: kind::SCHEDULE_DEPENDENT.into(), severity: Severity::Note, ..Finding::default() };
    let Some((seed, difference)) = earliest else {
        notes.extend(printed_otherwise.map(|seed| {
            format!("the program prints something else under --seed {seed} than under --seed 1, such as a time")
        }));
        let message = format!("the kernels' results are the same under {}", counted(count, "schedule"));
        return Ok(Finding { kind: kind::SCHEDULE_INDEPENDENT.into(), message, notes, ..finding });
    };

    let kernel = report.kernels.iter().find(|it| it.kernel == difference.kernel);
    let in_kernel = |it: &&Finding| it.severity == Severity::Error && it.kernel.as_ref() == Some(&difference.kernel);
    let mut atomics =
        kernel.into_iter().flat_map(|it| &it.accesses).filter(|it| it.kind == warpsight_report::AccessKind::Atomic);
    let float_atomic = atomics.clone().find(|it| it.adds_floats);
    let error = report.findings.iter().find(in_kernel);
    let (cause, help, blamed) = match (error, float_atomic, atomics.next()) {
        (Some(error), ..) => (format!("the {} in this kernel", error.kind), "mend that error first", None),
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
        _ => ("not known".into(), "run with the checks on to look for a race", None),
    };
    finding.severity = if blamed.is_some() { Severity::Note } else { Severity::Warning };
    finding.locations.extend(blamed.and_then(|it| it.location("")).or_else(|| error?.locations.first().cloned()));
    let name = kernel.map_or(&difference.kernel, |it| &it.name);
    let extent = difference.describe(float_atomic.filter(|_| error.is_none()).map(|it| it.bytes == 8));
    notes.splice(
        ..0,
        [
            format!("first after launch {} (`{name}`), in {}: {extent}", difference.launch + 1, difference.buffer),
            format!("the cause is {cause}"),
            format!("--seed 1 and --seed {seed} replay the two"),
        ],
    );
    let message = format!(
        "the results depend on the schedule: {differing} of {} other schedules give other results than the first",
        count - 1
    );
    Ok(Finding { message, notes, help: Some(help.into()), kernel: Some(difference.kernel), ..finding })
}
