//! The last blocks of the grid keep a few SMs busy while the rest have finished.
//!
//! A block runs whole on one SM. With 136 large blocks on 132 SMs, four SMs get two, and the launch takes as long as 264
//! blocks would. The more blocks each SM gets, the less one more matters.
//!
//! ```cuda
//! kernel<<<136, 1024>>>(data);  // twice the time of 132 blocks
//! ```
//!
//! Use more and smaller blocks, or a grid that is a multiple of the number of SMs if each thread has many items.

use crate::case::{Case, finding};
use warpsight_report::Finding;
use warpsight_report::experiment::Change;
use warpsight_report::words::{counted, number};

/// A last round of blocks that is fuller than this wastes little.
const MOSTLY_FULL: f64 = 0.75;

pub(crate) fn check(case: &Case, _: &[Finding]) -> Vec<Finding> {
    let Some((timing, launch)) = case.kernel.timing.as_ref().zip(case.longest_launch()) else { return Vec::new() };
    let sms = u64::from(case.gpu.attributes.multi_processor_count);
    let blocks: u64 = launch.grid.iter().map(|&size| u64::from(size)).product();
    let (each, left_over) = (blocks / sms, blocks % sms);
    let starts_a_wave = each.is_multiple_of(timing.occupancy.blocks_per_sm.max(1).into());
    let is_short = each < 8 || starts_a_wave;
    if each == 0 || left_over == 0 || left_over as f64 > MOSTLY_FULL * sms as f64 || !is_short {
        return Vec::new();
    }
    let gain = case.experiment(&[Change::EvenlySpread]).filter(|gain| gain.share >= super::WORTH_A_STEP);
    let Some(gain) = gain.map(|gain| case.for_launches_like(launch, gain)) else { return Vec::new() };
    let message = format!(
        "{} on {sms} SMs leave {} with {} while the others have only {each}",
        counted(blocks, "block"),
        counted(left_over, "SM"),
        each + 1
    );
    let help = format!(
        "use more and smaller blocks; or, if each thread has many items, launch {} and share them evenly",
        number(each * sms)
    );
    vec![Finding { help: Some(help), ..finding(message, case.launch_and_heading(launch), gain) }]
}
