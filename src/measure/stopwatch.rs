//! Times several versions of a program on the real GPU.

use super::native;
use crate::session::{Executable, Session};
use crate::{CacheControl, Job, LoneKernel};
use anyhow::{Result, ensure};
use std::collections::BTreeSet;
use std::process::Command;
use warpsight_measure::{Meter, Output, Spread};
use warpsight_report::Exit;
use warpsight_toolchain::Job as Build;

pub struct Stopwatch<'a> {
    job: &'a Job,
    meter: Meter,
    repeats: u8,
}

/// One version, built for the GPU.
pub struct Entrant {
    command: Command,
    /// The readable names of those that are timed.
    kernels: BTreeSet<String>,
    _lone_kernel: Option<Executable>,
}

/// How one version did, over all of its runs.
pub struct Lap {
    /// In the timed kernels, in nanoseconds. The least is 0 if they did not run.
    pub times: Spread,
    pub exits: Vec<Exit>,
}

impl<'a> Stopwatch<'a> {
    pub fn new(job: &'a Job, repeats: u8) -> Result<Self> {
        ensure!(repeats >= 3, "a gain can't be told from noise in fewer than 3 runs");
        Ok(Stopwatch { job, meter: job.tools.meter(&job.stop)?, repeats })
    }

    pub fn gpu(&self) -> &str {
        &self.meter.driver.device.name
    }

    pub fn enter(
        &self,
        session: &Session,
        build: &Build,
        lone_kernel: Option<&LoneKernel>,
        kernels: BTreeSet<String>,
    ) -> Result<Entrant> {
        let build = Build { architecture: self.meter.driver.device.capability, ..build.clone() };
        if lone_kernel.is_some() {
            let host = session.executable_with(&build, lone_kernel)?;
            let mut command = Command::new(&host.path);
            command.args(&host.arguments);
            return Ok(Entrant { command, kernels, _lone_kernel: Some(host) });
        }
        let mut command = native::built(&build, &self.job.tools.toolkit_for(&self.meter.driver)?)?;
        command.args(&self.job.arguments);
        Ok(Entrant { command, kernels, _lone_kernel: None })
    }

    /// They take turns, so that a drifting clock or temperature meets all of them.
    pub fn time(&self, entrants: &[Entrant]) -> Result<Vec<Lap>> {
        let is_cold = self.job.cache_control == CacheControl::Flush;
        let mut runs = vec![(Vec::new(), Vec::new()); entrants.len()];
        for _ in 0..self.repeats {
            for (entrant, (times, exits)) in entrants.iter().zip(&mut runs) {
                let (exit, trace) = self.meter.trace(&entrant.command, Output::Hidden, is_cold)?;
                ensure!(!self.meter.is_interrupted(), "interrupted");
                times.push(trace.time_in(|kernel| entrant.kernels.contains(kernel)) as f64);
                exits.push(exit);
            }
        }
        let lap = |(times, exits)| Lap { times: Spread::of(times).expect("each has run"), exits };
        Ok(runs.into_iter().map(lap).collect())
    }
}
