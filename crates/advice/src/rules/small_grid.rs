//! The launch has too few blocks or threads to fill the GPU.
//!
//! An H100 has 132 SMs, each with room for 2048 threads. A block runs on one SM, so a grid of 20 blocks
//! leaves most of the GPU idle.
//!
//! ```cuda
//! kernel<<<8, 256>>>(data, n);  // each thread loops over n / 2048 elements
//! ```
//!
//! Launch more blocks with less work each. If this is only a small test input, leave it.

use crate::case::{Case, finding};
use warpsight_report::Finding;
use warpsight_report::timing::Bound;
use warpsight_report::words::counted;

pub(crate) fn check(case: &Case, _: &[Finding]) -> Vec<Finding> {
    let Some(timing) = case.kernel.timing.as_ref().filter(|it| it.bound != Bound::Launch) else { return Vec::new() };
    let (occupancy, sms) = (timing.occupancy, case.gpu.attributes.multi_processor_count);
    let unused = match timing.bound {
        _ if occupancy.sms_used < 0.75 => 1.0 - occupancy.sms_used,
        Bound::Latency(_) if occupancy.waves < 0.25 => {
            0.5 * (1.0 - timing.busiest_unit().map_or(0.0, |(_, used)| used))
        }
        _ => return Vec::new(),
    };
    let blocks = counted(case.kernel.grid.iter().map(|&size| u64::from(size)).product(), "block");
    vec![Finding {
        help: Some(format!(
            "launch at least {} blocks of this size, with less work each",
            sms * occupancy.blocks_per_sm
        )),
        ..finding(
            format!("a grid of {blocks} is too small for the GPU's {sms} SMs"),
            case.heading(),
            case.gain_of(unused * (1.0 - timing.launch_overhead)),
        )
    }]
}
