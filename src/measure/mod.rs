//! Runs a job on this machine's GPU.

mod native;
mod stopwatch;

pub(crate) use stopwatch::{Lap, Stopwatch};

use crate::{CacheControl, Filter, Job};
use anyhow::{Context, Result, ensure};
use warpsight_measure::{Nsight, Output, Plan};
use warpsight_report::Report;

/// How a run on this machine's GPU is made.
#[derive(Clone, Copy, Debug)]
pub struct Measuring {
    /// Nothing is simulated, as suits closed libraries' kernels and long runs.
    pub alone: bool,
    /// Read counters with Nsight Compute, if it is installed. Otherwise only times are measured.
    pub uses_nsight: bool,
}

impl Measuring {
    /// Nsight Compute, or why it is not used.
    pub fn nsight(self) -> Result<Nsight> {
        ensure!(self.uses_nsight, "--no-ncu was given");
        Nsight::on_path().context("Nsight Compute's `ncu` is not on the PATH")
    }

    /// A report of measurements alone.
    pub(crate) fn measure(self, job: &Job) -> Result<Report> {
        let meter = job.tools.meter(&job.stop)?;
        let command = native::command(job, &meter.driver)?;
        let is_cold = job.cache_control == CacheControl::Flush;
        let plan = Plan {
            filter: Filter { includes_frameworks: true, kills: false, ..job.filter.clone() },
            output: if self.alone { Output::Shown } else { Output::Hidden },
            is_cold,
            times_cold: is_cold && !self.alone,
            nsight: self.nsight(),
        };
        let (mut report, gpu) = job.stop.while_measuring(|| warpsight_measure::measure(&meter, &command, &plan))?;
        warpsight_advice::advise_measured(&mut report, &gpu);
        Ok(report)
    }
}
