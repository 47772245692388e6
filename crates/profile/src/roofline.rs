//! A rough time for work that the timing model does not see: what its arithmetic or its memory traffic takes at the
//! GPU's peak rates, whichever is longer, and the cost of a launch.

use crate::limits::peaks;
use std::time::Duration;
use warpsight_gpu::Gpu;
use warpsight_libraries::Units;
use warpsight_report::limits::Peaks;

/// An H100's empty kernel takes 3,900 cycles at 1.98 GHz.
const LAUNCH_SECONDS: f64 = 2e-6;

pub struct Roofline {
    peaks: Peaks,
    architecture: u32,
}

impl Roofline {
    pub fn of(gpu: &Gpu) -> Self {
        Roofline { peaks: peaks(gpu), architecture: gpu.architecture() }
    }

    /// The datasheets' dense tensor rates with sums in single precision, as multiples of the plain rates.
    fn flops_a_second(&self, units: Units) -> f64 {
        let sixteen_bits = match self.architecture {
            ..70 => 1.0,
            70..80 => 8.0,
            80 | 90 => 16.0,
            100..120 => 32.0,
            _ => 4.0,
        };
        let Peaks { single_flops, double_flops, .. } = self.peaks;
        match units {
            Units::TensorDouble if matches!(self.architecture, 80 | 90) => 2.0 * double_flops,
            Units::Double | Units::TensorDouble => double_flops,
            Units::TensorTf32 if self.architecture >= 80 => single_flops * sixteen_bits / 2.0,
            Units::Single | Units::TensorTf32 => single_flops,
            Units::Tensor16Bit => single_flops * sixteen_bits,
            Units::Tensor8Bit => single_flops * sixteen_bits * 2.0,
        }
    }

    fn time(&self, work: f64, rate: f64, bytes: u64) -> Duration {
        // A rate that the GPU's description lacks is 0.
        let seconds = |amount: f64, rate: f64| if rate > 0.0 { amount / rate } else { 0.0 };
        let longer = seconds(work, rate).max(seconds(bytes as f64, self.peaks.dram_bytes));
        Duration::try_from_secs_f64(LAUNCH_SECONDS + longer).unwrap_or_default()
    }

    pub fn of_library_call(&self, flops: f64, units: Units, bytes: u64) -> Duration {
        self.time(flops, self.flops_a_second(units), bytes)
    }

    pub fn of_launch(&self, warp_instructions: u64, bytes: u64) -> Duration {
        self.time(warp_instructions as f64, self.peaks.warp_instructions, bytes)
    }
}
