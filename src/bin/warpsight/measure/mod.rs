//! The commands and options that use a real GPU or its profiles.

mod calibrate;
mod import;

pub use calibrate::{Calibrate, calibrate};
pub use import::{Import, import};

use clap::Args;
use std::ffi::OsString;
use warpsight_measure::Driver;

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

/// For the commands that compare versions of a program.
#[derive(Args)]
pub struct Timing {
    /// Time each version on this machine's GPU, and let those times decide
    #[arg(long)]
    measure: bool,
    /// How often each version runs on the GPU
    #[arg(long, value_name = "N", default_value_t = 5, requires = "measure", value_parser = clap::value_parser!(u8).range(3..=100))]
    repeats: u8,
}

impl Timing {
    pub fn runs(&self) -> Option<u8> {
        self.measure.then_some(self.repeats)
    }
}

impl Measuring {
    pub fn chosen(&self) -> Option<warpsight::Measuring> {
        let measuring = warpsight::Measuring { alone: self.measure_only, uses_nsight: !self.counters.no_ncu };
        (self.measure || self.measure_only).then_some(measuring)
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
