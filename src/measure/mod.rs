//! The commands and options that use a real GPU or its profiles.

mod calibrate;
mod import;
mod native;
mod stopwatch;

pub use calibrate::{Calibrate, calibrate};
pub use import::{Import, import};
pub use stopwatch::{Stopwatch, Timing};

use crate::arguments::{CacheControl, Program, Tools};
use crate::signals;
use anyhow::{Context, Result, ensure};
use clap::Args;
use std::ffi::OsString;
use warpsight_measure::{Driver, Meter, Nsight, Output, Plan};
use warpsight_profile::Filter;
use warpsight_report::Report;
use warpsight_toolchain::Toolkit;

#[derive(Args)]
pub struct Measuring {
    /// Also run on this machine's GPU, and show what was measured beside the simulation
    #[arg(long)]
    pub measure: bool,
    /// Run only on this machine's GPU, for libraries' kernels or long runs
    #[arg(long, conflicts_with_all = ["only", "tool", "schedules", "seed"])]
    pub measure_only: bool,
    #[command(flatten)]
    pub counters: Counters,
}

#[derive(Args)]
pub struct Counters {
    /// Measure only times, even if Nsight Compute is installed
    #[arg(long)]
    pub no_ncu: bool,
}

impl Counters {
    fn nsight(&self) -> Result<Nsight> {
        ensure!(!self.no_ncu, "--no-ncu was given");
        Nsight::on_path().context("Nsight Compute's `ncu` is not on the PATH")
    }
}

impl Tools {
    fn meter(&self) -> Result<Meter> {
        let mut meter = Meter::new(&self.search()?, !self.no_download)?;
        meter.signal = signals::RECEIVED.clone();
        Ok(meter)
    }

    fn toolkit_for(&self, driver: &Driver) -> Result<Toolkit> {
        let toolkit = self.search()?.find_or_install(!self.no_download)?;
        let (needed, offered) = (toolkit.major_version(), driver.major_version);
        ensure!(
            needed <= offered,
            "the driver runs CUDA {offered}, and the toolkit is CUDA {needed}: name an older one with --toolkit"
        );
        Ok(toolkit)
    }
}

impl Measuring {
    /// A report of measurements alone, if any were asked for.
    pub fn measure(&self, program: &Program) -> Result<Option<Report>> {
        if !self.measure && !self.measure_only {
            return Ok(None);
        }
        let meter = program.tools.meter()?;
        let command = native::command(program, &meter.driver)?;
        let is_cold = program.cache_control == CacheControl::All;
        let plan = Plan {
            filter: Filter {
                includes_frameworks: true,
                name: program.kernel_name.clone(),
                skip: program.launch_skip,
                count: program.launch_count,
                kills: false,
            },
            output: if self.measure_only { Output::Shown } else { Output::Hidden },
            is_cold,
            times_cold: is_cold && !self.measure_only,
            nsight: self.counters.nsight(),
        };
        let (mut report, gpu) = signals::without_killing(|| warpsight_measure::measure(&meter, &command, &plan))?;
        warpsight_advice::advise_measured(&mut report, &gpu);
        Ok(Some(report))
    }
}

/// With `--measure`, the GPU to simulate is this machine's, unless the command line names one.
pub fn with_local_gpu(mut words: Vec<OsString>) -> Vec<OsString> {
    let measures = words.iter().take_while(|word| *word != "--").any(|word| word == "--measure");
    let is_open = measures && crate::gpus::named_in(&words).is_none();
    // If there is none, measuring says so.
    if let Some(driver) = is_open.then(Driver::open).and_then(Result::ok) {
        words.insert(2, format!("--gpu={}", driver.device.nearest().0).into());
    }
    words
}
