//! Runs the versions of a program that `fix` compares, all in the same way, within `--budget` if there is one.

use crate::session::{Session, Trial};
use anyhow::Result;
use std::path::Path;
use std::time::{Duration, Instant};
use warpsight_profile::{Budget, Policy, Settings};
use warpsight_report::words::counted;
use warpsight_report::{Ending, Metric, Report};

/// A run of the original may take this share of the budget, which leaves time to try a few repairs.
const ORIGINALS_SHARE: f64 = 0.2;

pub struct Trials<'a> {
    session: &'a Session<'a>,
    deadline: Option<Instant>,
    policy: Policy,
}

fn ran_out(trial: &Trial) -> bool {
    trial.report.short_cuts.ended_by == Some(Ending::Budget)
}

impl<'a> Trials<'a> {
    /// Runs the original: all of it if there is time, and otherwise a sample of each kernel's first launch.
    pub fn begin(session: &'a Session, original: &Path) -> Result<(Self, Trial)> {
        let time = session.settings.budget.map(|budget| budget.time);
        let mut trials = Trials { session, deadline: time.map(|time| Instant::now() + time), policy: Policy::Exact };
        let allowance = time.map(|time| time.mul_f64(ORIGINALS_SHARE));
        let whole = trials.run_for(original, allowance)?;
        if !ran_out(&whole) {
            return Ok((trials, whole));
        }

        trials.policy = Policy::FirstLaunches { kernels: usize::MAX };
        let sampled = trials.run_for(original, allowance)?;
        if !ran_out(&sampled) {
            return Ok((trials, sampled));
        }

        let kernels = sampled.report.launches.iter().filter(|launch| !launch.incomplete).count();
        let too_short = "the budget is too short to see one launch and then try a repair";
        anyhow::ensure!(kernels > 0, too_short);
        trials.policy = Policy::FirstLaunches { kernels };
        let cut = trials.run(original)?.ok_or(anyhow::anyhow!(too_short))?;
        Ok((trials, cut))
    }

    /// `None` if the budget ran out.
    pub fn run(&self, executable: &Path) -> Result<Option<Trial>> {
        let left = self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        Ok(Some(self.run_for(executable, left)?).filter(|trial| !ran_out(trial)))
    }

    fn run_for(&self, executable: &Path, time: Option<Duration>) -> Result<Trial> {
        let budget = time.map(|time| Budget { time, policy: self.policy });
        self.session.trial(executable, &Settings { budget, ..self.session.settings.clone() })
    }

    pub fn has_time(&self) -> bool {
        self.deadline.is_none_or(|deadline| Instant::now() < deadline)
    }

    pub fn run_whole_program(&self) -> bool {
        self.policy == Policy::Exact
    }

    /// A sample fills an SM, so its blocks depend on the occupancy.
    pub fn ran_same_blocks(&self, old: &Report, new: &Report) -> bool {
        let occupancies = |report: &Report| -> Vec<f64> {
            report.launches.iter().map(|launch| launch.metrics.get(Metric::TheoreticalOccupancy)).collect()
        };
        self.run_whole_program() || occupancies(old) == occupancies(new)
    }

    /// What the comparisons left out, if anything.
    pub fn caveat(&self, original: &Report) -> Option<String> {
        (!self.run_whole_program()).then(|| {
            format!(
                "to keep to the budget, only a sample of the blocks ran, in the first launch of {}; \
                 run your own tests on the result",
                counted(original.kernels.len() as u64, "kernel")
            )
        })
    }
}
