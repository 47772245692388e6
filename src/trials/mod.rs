//! Runs the versions of a program that `fix` and `tune` compare, all in the same way, within any budget.

mod printed;
mod seeds;

pub(crate) use printed::Excused;
pub use printed::{Printed, quoted};

use crate::session::{Executable, Session, Trial, input_again};
use anyhow::Result;
use seeds::Seeds;
use std::time::{Duration, Instant};
use warpsight_measure::ending;
use warpsight_profile::{Budget, Difference, Policy, Settings};
use warpsight_report::words::counted;
use warpsight_report::{Analysis, Ending, Finding, Metric, Report, Severity};

pub struct Trials<'a> {
    session: &'a Session<'a>,
    seeds: Seeds,
    deadline: Option<Instant>,
    policy: Policy,
}

fn ran_out(trial: &Trial) -> bool {
    trial.report.short_cuts.ended_by == Some(Ending::Budget)
}

impl<'a> Trials<'a> {
    /// The budget counts from now.
    pub fn new(session: &'a Session) -> Result<Self> {
        let seeds = Seeds::new(&session.job.tools.search()?.cache)?;
        let deadline = session.job.budget.map(|time| Instant::now() + time);
        Ok(Trials { session, seeds, deadline, policy: Policy::Exact })
    }

    /// Runs the first version, and so settles how all are run: whole if that fits in this share of the budget, and
    /// otherwise a sample of each kernel's first launch. `None` if not even one launch fits.
    pub fn begin(&mut self, first: &Executable, share: f64) -> Result<Option<Trial>> {
        let allowance = self.session.job.budget.map(|time| time.mul_f64(share));
        self.policy = Policy::Exact;
        let whole = self.run_for(first, allowance, &self.session.settings)?;
        if !ran_out(&whole) {
            return Ok(Some(whole));
        }

        // If host code took all of that time, a sample would not help.
        let mut kernels = 0;
        if !whole.report.launches.is_empty() {
            self.policy = Policy::FirstLaunches { kernels: usize::MAX };
            let sampled = self.run_for(first, allowance, &self.session.settings)?;
            if !ran_out(&sampled) {
                return Ok(Some(sampled));
            }
            kernels = sampled.report.launches.iter().filter(|launch| !launch.incomplete).count();
        }

        // Even the first kernel alone is of use only if time is left for another version.
        self.policy = Policy::FirstLaunches { kernels: kernels.max(1) };
        let cut = self.run_for(first, self.time_left().map(|left| left / 2), &self.session.settings)?;
        Ok(Some(cut).filter(|cut| !ran_out(cut)))
    }

    /// `None` if the budget ran out.
    pub fn run(&self, executable: &Executable) -> Result<Option<Trial>> {
        self.run_with(executable, &self.session.settings)
    }

    /// A sample includes the blocks that the timing model traces, and those depend on the occupancy. Without the
    /// model, the grid alone chooses the blocks.
    pub fn run_for_results(&self, executable: &Executable) -> Result<Option<Trial>> {
        self.run_with(executable, &Settings { analyses: vec![Analysis::Counters], ..self.session.settings.clone() })
    }

    fn run_with(&self, executable: &Executable, settings: &Settings) -> Result<Option<Trial>> {
        if !self.has_time() {
            return Ok(None);
        }
        Ok(Some(self.run_for(executable, self.time_left(), settings)?).filter(|trial| !ran_out(trial)))
    }

    fn run_for(&self, executable: &Executable, time: Option<Duration>, settings: &Settings) -> Result<Trial> {
        let mut command = self.session.command(executable);
        command.stdin(input_again()?);
        self.seeds.load_into(&mut command);
        let budget = time.map(|time| Budget { time, policy: self.policy });
        let mut trial = self.session.trial(command, &Settings { budget, ..settings.clone() })?;
        trial.report.drop_allowed_findings();
        Ok(trial)
    }

    fn time_left(&self) -> Option<Duration> {
        self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }

    pub fn has_time(&self) -> bool {
        self.deadline.is_none_or(|deadline| Instant::now() < deadline)
    }

    /// Whether the program was ended to keep to the budget, so that nothing is known of its later launches.
    pub fn ended_early(&self, trial: &Trial) -> bool {
        let is_limited = matches!(self.policy, Policy::FirstLaunches { kernels } if kernels != usize::MAX);
        is_limited && trial.report.short_cuts.ended_by.is_some() && self.session.job.lone_kernel.is_none()
    }

    /// What ran of each version, if not all of it, going by the run of one.
    pub fn extent(&self, trial: &Trial) -> Option<String> {
        let report = &trial.report;
        let how_much = if trial.is_sampled() { "only a sample of the blocks ran, in" } else { "all that ran was" };
        if self.policy != Policy::Exact {
            let kernels = counted(report.kernels.len() as u64, "kernel");
            return Some(format!("to keep to the budget, {how_much} the first launch of {kernels}"));
        }
        let launches = counted(report.kernels.iter().map(|kernel| kernel.launches).sum(), "launch");
        match (trial.is_sampled(), report.short_cuts.ended_by) {
            (true, None) => Some(format!("{how_much} {launches}")),
            (true, Some(_)) => Some(format!("{how_much} {launches}, and then --kill ended the program")),
            (false, Some(_)) => Some(format!("--kill ended the program after {launches}")),
            (false, None) => None,
        }
    }
}

impl Trial {
    /// Blocks or launches were left out, so the program's data is not valid.
    pub fn is_sampled(&self) -> bool {
        self.report.short_cuts.invalid_from_launch.is_some()
    }

    pub fn is_whole(&self) -> bool {
        !self.is_sampled() && self.report.short_cuts.ended_by.is_none()
    }

    /// "status 1, after printing `can't open input`"
    pub fn ending(&self) -> String {
        let last_line = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim_end().lines().next_back().map(quoted);
        match last_line(&self.stderr).or_else(|| last_line(&self.stdout)) {
            Some(line) => format!("{}, after printing `{line}`", ending(self.report.exit)),
            None => ending(self.report.exit),
        }
    }

    pub fn can_round(&self) -> bool {
        self.snapshots.has_float_arithmetic() || !self.report.library_calls.is_empty()
    }

    /// Whether a buffer that differs should be read as doubles, and not as floats.
    pub fn holds_doubles(&self, difference: &Difference) -> bool {
        let name = warpsight_sass::names::readable(&difference.kernel);
        let kernel = self.report.kernels.iter().find(|kernel| kernel.name == name);
        kernel.is_some_and(|kernel| {
            kernel.metrics.get(Metric::Fp64Instructions) > 0.0 && kernel.metrics.get(Metric::Fp64Conversions) == 0.0
        })
    }
}

pub fn errors(report: &Report) -> impl Iterator<Item = &Finding> {
    report.findings.iter().filter(|finding| finding.severity == Severity::Error)
}

/// The compiler's first complaint, without the folder of its file.
pub fn first_complaint(error: &anyhow::Error) -> String {
    let text = format!("{error:#}");
    let is_complaint = |line: &&str| {
        let line = line.to_lowercase();
        [" error", "error:", "fatal", "undefined reference"].iter().any(|word| line.contains(word))
    };
    let line = text.lines().find(is_complaint).or(text.lines().next()).unwrap_or_default();
    let place_end = line.find([':', '(']).filter(|_| line.starts_with('/')).unwrap_or(0);
    let start = line[..place_end].rfind('/').map_or(0, |slash| slash + 1);
    line[start..].split_whitespace().collect::<Vec<_>>().join(" ")
}
