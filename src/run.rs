//! Runs a job and reports on it.

use crate::session::Session;
use crate::{Checks, Job, Measuring, PrintRequest, schedules};
use anyhow::{Result, ensure};
use warpsight_profile::Settings;
use warpsight_report::words::list;
use warpsight_report::{Analysis, Exit, Finding, Gap, Report, Severity};

/// What [`run()`] looks for. The default is everything that needs only one simulated run.
#[derive(Clone)]
pub struct RunOptions {
    /// Advice on speed needs both the counters and the stalls.
    pub analyses: Vec<Analysis>,
    /// Only these checks, as compute-sanitizer groups them. By default all run, and NaNs are traced too.
    pub checks: Option<Checks>,
    /// Run again under this many legal orders of lanes, warps and blocks, and compare the results.
    pub schedules: Option<u64>,
    /// Run under the order that this seed chooses, on one thread.
    pub seed: Option<u64>,
    /// A line whose values in one thread are shown on stderr.
    pub print: Option<PrintRequest>,
    /// Run on this machine's GPU too.
    pub measuring: Option<Measuring>,
}

impl Default for RunOptions {
    fn default() -> Self {
        RunOptions {
            analyses: vec![Analysis::Counters, Analysis::Checks, Analysis::Stalls],
            checks: None,
            schedules: None,
            seed: None,
            print: None,
            measuring: None,
        }
    }
}

/// Builds the program if need be, runs it, and reports on its kernels.
///
/// An error means that there is no report, as when the program does not compile. The program's own faults are
/// findings. [`Report::shortfall`] says whether the run saw all of the program. It does not say whether anything was
/// checked: for that, [`Report::analyses`] must have [`Analysis::Checks`], and [`Report::kernels`] a kernel.
/// A finding of the kind `partly-checked` names any checks that were left out.
pub fn run(job: &Job, options: &RunOptions) -> Result<Report> {
    ensure!(!options.analyses.is_empty(), "a run needs at least one analysis");
    let is_whole = job.sample.is_none() && job.budget.is_none();
    ensure!(options.schedules.is_none() || is_whole, "schedules can't be compared under a sample or a budget");
    let _turn = job.take_turn()?;
    let report = match (examine(job, options), job.stop.signal()) {
        (Ok(report), None) => report,
        (Ok(report), Some(signal)) => Report { exit: Exit::Signal(signal), ..report },
        (Err(error), None) => return Err(error),
        // It came before the program started. An earlier run's files must not pass for this one's.
        (Err(_), Some(signal)) => Report { exit: Exit::Signal(signal), ..job.empty_report()? },
    };
    Ok(Report { program: job.program_name(), ..report })
}

fn examine(job: &Job, options: &RunOptions) -> Result<Report> {
    let Some(measuring) = options.measuring else { return simulate(job, options) };
    let measured = measuring.measure(job)?;
    if measuring.alone || job.stop.signal().is_some() {
        return Ok(measured);
    }
    let mut report = simulate(job, options)?;
    warpsight_measure::put_beside(&mut report, measured);
    Ok(report)
}

fn simulate(job: &Job, options: &RunOptions) -> Result<Report> {
    let mut session = Session::new(job, options.analyses.clone())?;
    session.settings.tools = options.checks.unwrap_or(Checks::ALL);
    session.settings.traces_nans = options.checks.is_none();
    session.settings.engine.seed = options.seed;
    let executable = session.executable(&session.build)?;
    let settings = Settings { print: options.print.clone(), ..session.settings.clone() };
    let (mut report, _) = session.profile(session.command(&executable), &settings)?;
    report.findings.extend(options.checks.and_then(note_on_checks_left_out));
    let on_schedules = match options.schedules {
        None => Ok(Vec::from_iter(schedules::note_float_atomics(&report))),
        Some(count) => schedules::compare(&session, &executable, count, &report),
    };
    match on_schedules {
        Ok(findings) => report.findings.extend(findings),
        Err(_) if session.is_interrupted() => {}
        Err(why) => {
            let message = format!("the schedules could not be compared: {why:#}");
            report.gaps.push(Gap { message, ..Gap::default() });
        }
    }
    report.findings.sort_by_key(|finding| finding.severity);
    report.drop_allowed_findings();
    crate::gpus::compare(&session, &options.analyses, &mut report);
    Ok(report)
}

fn note_on_checks_left_out(checks: Checks) -> Option<Finding> {
    let all = [
        (checks.memory, "bad addresses"),
        (checks.races, "races"),
        (checks.uninitialized, "uninitialised data"),
        (checks.synchronization, "misused barriers"),
    ];
    let left_out: Vec<_> = all.into_iter().filter(|&(is_on, _)| !is_on).map(|(_, what)| what).collect();
    let message = format!("this run did not look for {}", list(&left_out));
    let note = Finding { kind: "partly-checked".into(), severity: Severity::Note, message, ..Finding::default() };
    (!left_out.is_empty()).then_some(note)
}
