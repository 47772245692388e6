//! Blocks end faster than the GPU can start new ones.
//!
//! An H100 starts about one block a cycle over all its SMs. Where a block has only a few instructions to run, that rate
//! bounds the kernel, and the SMs stand half empty.
//!
//! ```cuda
//! fill<<<n / 128, 128>>>(data);  // each thread stores one value and ends
//! ```
//!
//! Use larger blocks, or fewer blocks whose threads loop over several elements.

use crate::case::{Case, finding};
use warpsight_report::Finding;
use warpsight_report::timing::{Bound, Unit};

/// The gain is for blocks with this many times the work.
const LONGER: f64 = 2.0;

pub(crate) fn check(case: &Case, earlier: &[Finding]) -> Vec<Finding> {
    let Some((timing, launch)) = case.kernel.timing.as_ref().zip(case.longest_launch()) else { return Vec::new() };
    if timing.bound != Bound::Throughput(Unit::BlockLaunch)
        || super::has_warning(earlier, &["narrow-access", "low-occupancy"])
    {
        return Vec::new();
    }
    let others = Unit::ALL.into_iter().filter(|&unit| unit != Unit::BlockLaunch).map(|unit| case.used(unit));
    // The warps that an SM holds now are what hides their waiting, so they can only rise until its slots are full.
    let by_latency = timing.occupancy.achieved / (super::REACHABLE * timing.occupancy.theoretical);
    let left = (others.fold(0.0, f64::max) / super::REACHABLE).max(by_latency).max(1.0 / LONGER);
    let gain = case.gain_of(1.0 - left);
    if gain.share < super::WORTH_A_STEP {
        return Vec::new();
    }
    vec![Finding {
        help: Some("use larger blocks, or fewer blocks whose threads loop over several elements".into()),
        ..finding("blocks end faster than the GPU can start new ones".into(), case.launch_and_heading(launch), gain)
    }]
}
