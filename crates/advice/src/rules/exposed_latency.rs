//! A loop loads its data and at once waits for it, though the addresses were known a round earlier.
//!
//! A load from DRAM takes several hundred cycles. Other warps hide that only if there are enough of them, and warps that
//! meet at a barrier all wait at the same time.
//!
//! ```cuda
//! tile[t] = in[k + t];  // the whole block waits here, and then computes
//! __syncthreads();
//! ```
//!
//! Load the next round's data before working on this round's: into registers, or from compute capability 8.0 straight
//! into a second shared tile with `cp.async`. This is the last step, so it is named only when nothing simpler is left.

use crate::case::{Case, Traffic, finding};
use crate::grading::WORTH_A_WARNING;
use warpsight_report::experiment::Change;
use warpsight_report::stalls::Reason;
use warpsight_report::{Access, AccessKind, Finding, Metric, Space};

const MOST_LINES: usize = 3;
/// The first round can't be prefetched, so a loop needs several.
const LEAST_ROUNDS: f64 = 8.0;
/// Of all the cycles that warps stall.
const NOTABLE_WAIT: f64 = 0.1;
const FIRST_WITH_ASYNC_COPIES: u32 = 80;

pub(crate) fn check(case: &Case, earlier: &[Finding]) -> Vec<Finding> {
    let waits = case.kernel.timing.as_ref().and_then(|timing| timing.stalls.get(&Reason::LongScoreboard));
    if case.is_launch_bound() || super::has_a_step(earlier) || waits.is_none_or(|&share| share < NOTABLE_WAIT) {
        return Vec::new();
    }
    let code = case.code();
    let can_start_early = |access: &Access| {
        access.kind == AccessKind::Load
            && code.is_plain(access)
            && code.is_in_loop(access)
            && !code.address_is_loaded(access)
            && code.repeated_share(access) == 0.0
            && access.requests as f64 >= LEAST_ROUNDS * case.warps()
    };
    let loads: Vec<_> = case.accesses(Space::Global).filter(|(_, access)| can_start_early(access)).collect();
    let mut lines = Traffic::by_line(loads.iter().copied());
    let waited = |line: &Traffic| case.metric(line.place, Metric::StallCyclesCaused(Reason::LongScoreboard));
    lines.sort_by(|a, b| waited(b).total_cmp(&waited(a)));
    let Some(worst) = lines.first() else { return Vec::new() };
    let changes: Vec<_> =
        loads.iter().map(|&(place, access)| Change::Prefetched { at: place.target_of(access) }).collect();
    // Prefetching takes registers or shared memory, which the experiment does not charge for.
    let Some(gain) = case.experiment(&changes).filter(|gain| gain.share >= WORTH_A_WARNING) else {
        return Vec::new();
    };

    let help = if case.fills_tile(worst.place) && case.gpu.capability() >= FIRST_WITH_ASYNC_COPIES {
        "keep two tiles, and fill the next with cp.async (__pipeline_memcpy_async) while computing on this one"
    } else {
        "keep twice as many loads in flight: load several rounds' values into variables, and only then use them"
    };
    let location = |line: &Traffic| line.location(|_| true, "warps wait for this in each round".into());
    vec![Finding {
        help: Some(help.into()),
        ..finding(
            "each round of a loop waits for loads that could have started a round earlier".into(),
            Traffic::with_callers(lines.iter().take(MOST_LINES), location),
            gain,
        )
    }]
}
