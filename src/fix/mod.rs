//! Tries one repair at a time on a copy, and keeps it only if the next run bears it out.

mod evidence;
mod judge;
mod outcome;

pub use evidence::Evidence;
pub use outcome::{Attempt, Objection, Obstacle};

use crate::Job;
use crate::draft::Draft;
use crate::measure::Stopwatch;
use crate::session::{Executable, Session, Trial};
use crate::trials::{Trials, first_complaint};
use anyhow::{Context, Result, ensure};
use judge::{Judge, Verdict};
use std::collections::BTreeSet;
use std::path::PathBuf;
use warpsight_report::{Finding, Fix, Report, Safety};

/// Each costs a build and a run.
const MOST_ATTEMPTS: usize = 40;
/// A run of the original may take this share of the budget, which leaves time to try a few repairs.
const ORIGINALS_SHARE: f64 = 0.2;

/// Which repairs [`fix()`] tries, and how it times them.
#[derive(Clone, Copy, Debug, Default)]
pub struct FixOptions {
    /// Also try repairs that change how results are rounded.
    pub allows_rounding: bool,
    /// Run each version this often on this machine's GPU, and keep only the gains that are measured.
    pub measured_runs: Option<u8>,
}

/// What [`fix()`] did. No file has been changed yet.
pub struct Fixed {
    /// In order.
    pub attempts: Vec<Attempt>,
    /// The findings that remain and were not attempted, with why.
    pub untried: Vec<(Finding, Obstacle)>,
    /// The run of the original.
    pub before: Report,
    /// The run with every kept repair, if there is one.
    pub after: Option<Report>,
    /// What is known of the results.
    pub evidence: Evidence,
    draft: Draft,
}

impl Fixed {
    /// The kept repairs as a unified diff, in the files' own bytes.
    pub fn diff(&self) -> Result<Vec<u8>> {
        self.draft.diff()
    }

    /// Changes the user's files, unless any of them is read-only or has changed since it was read.
    pub fn write(&self) -> Result<()> {
        self.draft.write()
    }
}

/// The program with some repairs, and its run.
struct Version {
    draft: Draft,
    executable: Executable,
    trial: Trial,
}

/// What a repair writes, and where in the user's own files. Several findings may share one.
type RepairId = Vec<((PathBuf, usize), String)>;

impl Version {
    fn id_of(&self, fix: &Fix) -> RepairId {
        fix.edits.iter().map(|edit| (self.draft.origin_of(edit), edit.text.clone())).collect()
    }
}

/// Tries the repair of each finding, and tells `on_attempt` how that went. The job must be one of sources.
pub fn fix(job: &Job, options: &FixOptions, mut on_attempt: impl FnMut(&Attempt)) -> Result<Fixed> {
    ensure!(!job.gpu.contains(','), "`fix` takes one GPU, not {}", job.gpu);
    let _turn = job.take_turn()?;
    let mut session = Session::new(job, crate::RunOptions::default().analyses)?;
    session.require_sources()?;
    // On one thread, even float atomics give the same bits twice, so any difference is the repair's.
    session.settings.engine.threads = job.threads.unwrap_or(1);
    let copies = tempfile::Builder::new().prefix("warpsight-fix").tempdir()?;
    let mut draft = Draft::new(copies.path(), &session.build)?;
    let stopwatch = options.measured_runs.map(|repeats| Stopwatch::new(job, repeats)).transpose()?;
    let executable = session.executable(&session.build)?;
    let mut trials = Trials::new(&session)?;
    let trial = trials.begin(&executable, ORIGINALS_SHARE)?;
    let trial = trial.context(
        "the budget is too short to see one launch and then try a repair: raise it, give the program a smaller input, \
         or use --sample --launch-count 1 --kill",
    )?;
    trial.report.sources.keys().try_for_each(|file| draft.add(file.as_ref()))?;

    let original = Version { draft, executable, trial };
    let judge = Judge { session: &session, trials: &trials, stopwatch: stopwatch.as_ref() };
    let mut search = Search { judge, options, repaired: None, tried: BTreeSet::new(), attempts: Vec::new() };
    let ended_by = search.run(&original, &mut on_attempt)?;

    let last = search.repaired.as_ref().unwrap_or(&original);
    let untried = search.untried(last, ended_by);
    let evidence = Evidence::gather(&search.judge, &original, search.repaired.as_ref(), &search.attempts);
    let draft = last.draft.clone();
    let after = search.repaired.map(|repaired| draft.with_original_paths(&repaired.trial.report)).transpose()?;
    Ok(Fixed { attempts: search.attempts, untried, before: original.trial.report, after, evidence, draft })
}

struct Search<'a> {
    judge: Judge<'a>,
    options: &'a FixOptions,
    repaired: Option<Version>,
    tried: BTreeSet<RepairId>,
    attempts: Vec<Attempt>,
}

impl Search<'_> {
    /// Returns what kept it from trying every repair, if anything.
    fn run(&mut self, original: &Version, on_attempt: &mut dyn FnMut(&Attempt)) -> Result<Option<Obstacle>> {
        loop {
            let current = self.repaired.as_ref().unwrap_or(original);
            let is_open = |fix: &&Fix| self.forbids(fix).is_none() && !self.tried.contains(&current.id_of(fix));
            let mut findings = current.trial.report.findings.iter();
            let next = findings.find_map(|finding| Some((finding, finding.fix.as_ref().filter(is_open)?)));
            let Some((finding, fix)) = next else { return Ok(None) };
            if self.attempts.len() == MOST_ATTEMPTS {
                return Ok(Some(Obstacle::TooManyAttempts));
            }
            let (verdict, candidate) = match self.attempt(current, finding, fix) {
                _ if self.judge.session.is_interrupted() => return Ok(Some(Obstacle::Interrupted)),
                Ok((Verdict::OutOfTime, _)) => return Ok(Some(Obstacle::OutOfTime)),
                attempted => attempted?,
            };
            self.tried.insert(current.id_of(fix));
            let mut attempt = Attempt { finding: finding.clone(), objection: None, gain: None };
            match verdict {
                Verdict::Keep { gain } => {
                    attempt.gain = gain;
                    self.repaired = candidate;
                }
                Verdict::Drop(objection) => attempt.objection = Some(objection),
                Verdict::OutOfTime => {}
            }
            on_attempt(&attempt);
            self.attempts.push(attempt);
        }
    }

    fn attempt(&self, current: &Version, finding: &Finding, fix: &Fix) -> Result<(Verdict, Option<Version>)> {
        let Judge { session, trials, .. } = self.judge;
        if !trials.has_time() {
            return Ok((Verdict::OutOfTime, None));
        }
        let Some(draft) = current.draft.with(&fix.edits, &current.trial.report.sources) else {
            return Ok((Verdict::Drop(Objection::FileChanged), None));
        };
        let executable = match session.executable(&draft.build(&session.build)?) {
            Ok(executable) => executable,
            Err(error) => return Ok((Verdict::Drop(Objection::DoesNotBuild(first_complaint(&error))), None)),
        };
        let Some(trial) = trials.run(&executable)? else { return Ok((Verdict::OutOfTime, None)) };
        let candidate = Version { draft, executable, trial };
        Ok((self.judge.verdict(finding, fix.safety, current, &candidate)?, Some(candidate)))
    }

    fn forbids(&self, fix: &Fix) -> Option<Obstacle> {
        match fix.safety {
            Safety::Safe => None,
            Safety::ChangesRounding => (!self.options.allows_rounding).then_some(Obstacle::ChangesRounding),
            Safety::DisplayOnly => Some(Obstacle::NeedsAPerson),
        }
    }

    fn untried(&self, last: &Version, ended_by: Option<Obstacle>) -> Vec<(Finding, Obstacle)> {
        let obstacle = |finding: &Finding| match &finding.fix {
            None => Some(Obstacle::NoRepair),
            Some(fix) if self.tried.contains(&last.id_of(fix)) => None,
            Some(fix) => self.forbids(fix).or(ended_by),
        };
        let findings = last.trial.report.findings.iter();
        findings.filter_map(|finding| Some((finding.clone(), obstacle(finding)?))).collect()
    }
}
