//! `warpsight fix`: tries one repair at a time on a copy, and keeps it only if the next run bears it out.

use crate::arguments::Fix;
use crate::draft::Draft;
use crate::measure::Stopwatch;
use crate::session::{Session, Trial};
use crate::trials::Trials;
use crate::{output, signals};
use anyhow::Result;
use std::collections::BTreeSet;
use warpsight_report::words::{counted, number, place};
use warpsight_report::{Analysis, Finding, Metric, Report, Safety, Severity};

/// Each costs a build and a run.
const MOST_TRIALS: usize = 40;
/// A change of a kernel's modelled time or its counters by less than this share is no change.
const NOISE: f64 = 0.01;
const OUT_OF_TIME: &str = "the budget ran out before every repair was tried";
const COUNTERS: [(&str, Metric); 3] = [
    ("instructions", Metric::Instructions),
    ("shared-memory passes", Metric::Wavefronts),
    ("global sectors", Metric::GlobalSectors),
];

pub fn fix(arguments: &Fix) -> Result<u8> {
    anyhow::ensure!(!arguments.program.gpu.contains(','), "`fix` takes one GPU, not {}", arguments.program.gpu);
    let mut session = Session::new(&arguments.program, vec![Analysis::Counters, Analysis::Checks, Analysis::Stalls])?;
    session.require_sources()?;
    // On one thread, even float atomics give the same bits twice, so any difference is the repair's.
    session.settings.engine.threads = arguments.program.threads.map_or(1, usize::from);
    let copies = tempfile::Builder::new().prefix("warpsight-fix").tempdir()?;
    let mut draft = Draft::new(copies.path(), &session.job.inputs)?;
    let stopwatch = arguments.timing.stopwatch(&arguments.program)?;
    let (trials, original) = Trials::begin(&session, &session.build(&session.job)?)?;
    original.report.sources.keys().try_for_each(|file| draft.add(file.as_ref()))?;

    let (mut repaired, mut tried, mut kept) = (None::<Trial>, BTreeSet::new(), 0);
    while tried.len() < MOST_TRIALS {
        let current = repaired.as_ref().unwrap_or(&original);
        let is_allowed =
            |safety| safety == Safety::Safe || safety == Safety::ChangesRounding && arguments.allow_rounding;
        let mut candidates = current
            .report
            .findings
            .iter()
            .filter_map(|finding| Some((finding, finding.fix.as_ref().filter(|it| is_allowed(it.safety))?)));
        // Offsets move as repairs are kept, so a repair is known by its texts.
        let identity = |fix: &warpsight_report::Fix| {
            let old = |edit: &warpsight_report::Edit| {
                current.report.sources.get(&edit.file).map(|text| line_around(text, edit.start).to_owned())
            };
            fix.edits.iter().map(|edit| (old(edit), edit.text.clone())).collect::<Vec<_>>()
        };
        let Some((finding, fix)) = candidates.find(|(_, fix)| tried.insert(identity(fix))) else { break };
        if !trials.has_time() {
            eprintln!("{OUT_OF_TIME}");
            break;
        }
        let Some(candidate) = draft.with(&fix.edits, &current.report.sources) else { continue };
        let verdict = match session.build(&candidate.job(&session.job)?) {
            Ok(executable) => {
                let trial = trials.run(&executable);
                if session.is_interrupted() {
                    break;
                }
                let Some(trial) = trial? else {
                    eprintln!("{OUT_OF_TIME}");
                    break;
                };
                let objection = objection(finding, fix.safety, current, &trial, &trials);
                let verdict = match (objection, &stopwatch) {
                    (Some(why), _) => Err(why),
                    (None, Some(it)) => timed(it, &session, [&draft, &candidate], finding, [current, &trial])?,
                    (None, None) => modelled(finding, &current.report, &trial.report),
                };
                verdict.map(|remark| (trial, remark))
            }
            Err(_) if session.is_interrupted() => break,
            Err(_) => Err("it does not build".into()),
        };
        let at = finding.locations.first().map(|at| place(&at.file, at.line)).unwrap_or_default();
        let what = format!("{} at {at}: {}", finding.kind, finding.help.as_deref().unwrap_or_default());
        match verdict {
            Ok((trial, remark)) => {
                eprintln!("kept     {what}");
                remark.iter().for_each(|remark| eprintln!("         {remark}"));
                (draft, repaired, kept) = (candidate, Some(trial), kept + 1);
            }
            Err(why) => eprintln!("dropped  {what}\n         because {why}"),
        }
    }

    let last = &repaired.as_ref().unwrap_or(&original).report;
    output::print_bytes(&draft.diff()?)?;
    repaired.iter().for_each(|repaired| compare(&original, repaired, &trials));
    trials.caveat(&original.report).iter().for_each(|caveat| eprintln!("{caveat}"));
    left_over(last, arguments.allow_rounding);
    if let Some(signal) = signals::received() {
        output::tell(&format!("interrupted with {} kept; no file was changed", counted(kept, "repair")));
        return Ok(signals::exit_status(signal));
    }
    if arguments.write {
        draft.write()?;
    }
    match kept {
        0 => eprintln!("warpsight: no repair was kept"),
        _ if arguments.write => eprintln!("warpsight: {} written", counted(kept, "repair")),
        _ => eprintln!("warpsight: {} kept; no file was changed, and --write changes them", counted(kept, "repair")),
    }
    Ok(0)
}

fn line_around(text: &str, at: usize) -> &str {
    let start = text.get(..at).and_then(|before| before.rfind('\n')).map_or(0, |newline| newline + 1);
    text[start..].lines().next().unwrap_or_default()
}

fn errors(report: &Report) -> impl Iterator<Item = &Finding> {
    report.findings.iter().filter(|finding| finding.severity == Severity::Error)
}

/// Why a repair should be dropped whatever it gains, if it should.
fn objection(finding: &Finding, safety: Safety, before: &Trial, after: &Trial, trials: &Trials) -> Option<String> {
    let (old, new) = (&before.report, &after.report);
    let is_known =
        |error: &&Finding| errors(old).any(|known| (&known.kind, &known.kernel) == (&error.kind, &error.kernel));
    if let Some(error) = errors(new).find(|error| !is_known(error)) {
        return Some(format!("it brings a new error: {}", error.message));
    }
    if new.gaps.len() > old.gaps.len() {
        return Some("warpsight can't run the result".into());
    }
    if finding.severity == Severity::Error {
        let hits = |report| {
            errors(report)
                .filter(|it| (&it.kind, &it.kernel) == (&finding.kind, &finding.kernel))
                .map(|it| it.count)
                .sum::<u64>()
        };
        return (hits(new) >= hits(old)).then(|| "the error remains".into());
    }
    if new.exit != old.exit {
        return Some("the program then ends with another status".into());
    }
    if !trials.ran_same_blocks(old, new) {
        return Some(
            "it changes the occupancy, so only whole runs can be compared, and the budget is too short".into(),
        );
    }
    let difference = before.snapshots.differences(&after.snapshots).next().filter(|_| safety == Safety::Safe);
    difference.map(|it| format!("it changes {}", it.buffer))
}

/// Why a repair is dropped, or what there is to say of one that is kept.
type Verdict = Result<Option<String>, String>;

fn modelled(finding: &Finding, old: &Report, new: &Report) -> Verdict {
    let own = old.kernels.iter().find(|kernel| Some(&kernel.kernel) == finding.kernel.as_ref());
    let Some(own) = own.filter(|_| finding.severity != Severity::Error) else { return Ok(None) };
    // An edit to a template or a helper reaches other kernels too.
    let change = |metric| (new.totals.get(metric) - old.totals.get(metric)) / own.metrics.get(metric).max(1.0);
    let does_less = COUNTERS.into_iter().any(|(_, metric)| change(metric) < -NOISE);
    let helps = change(Metric::Duration) < -NOISE || change(Metric::Duration) < NOISE && does_less;
    let why = || format!("it does not help: the modelled time changes by {:+.1}%", 100.0 * change(Metric::Duration));
    helps.then_some(None).ok_or_else(why)
}

/// The GPU has the last word on gains. The repair of an error is kept whatever it costs.
fn timed(
    stopwatch: &Stopwatch,
    session: &Session,
    drafts: [&Draft; 2],
    finding: &Finding,
    trials: [&Trial; 2],
) -> Result<Verdict> {
    let pairs = trials[0].report.kernels.iter().zip(&trials[1].report.kernels);
    let changed = pairs.filter(|(old, new)| {
        Some(&old.kernel) == finding.kernel.as_ref()
            || COUNTERS.into_iter().any(|(_, it)| old.metrics.get(it) != new.metrics.get(it))
    });
    let race = stopwatch.race(&session.job, drafts, &changed.map(|(_, new)| &*new.name).collect())?;
    let objection = race.objection(NOISE).filter(|_| finding.severity != Severity::Error);
    Ok(objection.map_or_else(|| Ok(Some(race.to_string())), Err))
}

fn compare(before: &Trial, after: &Trial, trials: &Trials) {
    let basis = if trials.run_whole_program() { "counted" } else { "sampled" };
    for (old, new) in before.report.kernels.iter().zip(&after.report.kernels) {
        let both = |metric| [old, new].map(|kernel| kernel.metrics.get(metric));
        if COUNTERS.into_iter().all(|(_, metric)| both(metric)[0] == both(metric)[1]) {
            continue;
        }
        eprintln!("\n{:<28}{:>15}{:>15}", new.name, "before", "after");
        for (label, metric) in COUNTERS.into_iter().filter(|&(_, metric)| both(metric) != [0.0; 2]) {
            let [old, new] = both(metric).map(|count| number(count as u64));
            eprintln!("  {label:<26}{old:>15}{new:>15}  {basis}");
        }
        let [old, new] = both(Metric::Duration).map(|nanoseconds| nanoseconds / 1e3);
        if new > 0.0 {
            eprintln!("  {:<26}{old:>15.1}{new:>15.1}  modelled, {:.2}x", "microseconds", old / new);
        }
    }
    let mut named = BTreeSet::new();
    eprintln!();
    for difference in before.snapshots.differences(&after.snapshots).filter(|it| named.insert(it.buffer.clone())) {
        let kernel = after.report.kernels.iter().find(|kernel| kernel.kernel == difference.kernel);
        let floats = errors(&before.report).next().is_none();
        let doubles = kernel.is_some_and(|it| {
            it.metrics.get(Metric::Fp64Instructions) > 0.0 && it.metrics.get(Metric::Fp64Conversions) == 0.0
        });
        eprintln!(
            "after launch {}, in {}: {}",
            difference.launch + 1,
            difference.buffer,
            difference.describe(floats.then_some(doubles))
        );
    }
    if named.is_empty() {
        eprintln!(
            "the kernels' buffers are identical after each of {}",
            counted(after.snapshots.launches() as u64, "launch")
        );
    }
    if trials.run_whole_program() {
        eprintln!("the program prints {}", if before.stdout == after.stdout { "the same" } else { "something else" });
    }
    let [old, new] = [before, after].map(|trial| errors(&trial.report).count());
    if old > 0 {
        eprintln!("errors: {old} before, {new} after");
    }
}

fn left_over(report: &Report, allows_rounding: bool) {
    let rounds = |finding: &&Finding| {
        !allows_rounding && finding.fix.as_ref().is_some_and(|fix| fix.safety == Safety::ChangesRounding)
    };
    let rounding = report.findings.iter().filter(rounds).count() as u64;
    let manual = report.findings.iter().filter(|it| it.severity != Severity::Note && !rounds(it)).count() as u64;
    if rounding > 0 {
        eprintln!(
            "not tried: {} that would change rounding, which --allow-rounding allows",
            counted(rounding, "repair")
        );
    }
    if manual > 0 {
        eprintln!("left to do by hand: {}, which `warpsight run` shows", counted(manual, "finding"));
    }
}
