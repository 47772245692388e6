//! One thread does a long piece of work, while the rest of its warp or block waits.
//!
//! Choosing one thread to write a result or start a copy is normal, and costs little. A loop in that thread runs at a
//! thirty-second of a warp's rate, and often holds the whole block at the next barrier.
//!
//! ```cuda
//! if (threadIdx.x == 0) for (int k = 0; k < 1024; k++) sum += tile[k];  // one lane works
//! ```
//!
//! Share the loop among the lanes, and combine their parts with shuffles or a block-wide reduction.

use crate::case::{Case, Place, finding};
use crate::machine_code::Executed;
use warpsight_lanes::LANES;
use warpsight_report::experiment::Change;
use warpsight_report::words::counted;
use warpsight_report::{Finding, Metric, Space};
use warpsight_sass::isa::Op;
use warpsight_source::StatementKind;

const MOST_LINES: usize = 3;
/// Active lanes, on average.
const ONE_LANE: f64 = 1.5;
/// Of a line's instructions. The rest may be the test that all lanes make.
const MOSTLY: f64 = 0.75;
/// A section that is shorter than this, in instructions for each block, is no longer than a reduction.
const LONG: f64 = 128.0;
/// What 32 lanes would be spared, less the cost of combining their parts.
const SPARED: f64 = 0.9;

pub(crate) fn check(case: &Case, earlier: &[Finding]) -> Vec<Finding> {
    let warps_a_block = case.kernel.block.iter().product::<u32>() / LANES as u32;
    if warps_a_block == 0 || case.is_launch_bound() || super::has_warning(earlier, &["divergent-branch"]) {
        return Vec::new();
    }
    let instructions = |place: Place| {
        let has_one_lane = |instruction: &&Executed| {
            instruction.listed.metrics.get(Metric::ActiveThreads) <= ONE_LANE * instruction.count()
        };
        case.code().on_line(place.file, place.line).filter(has_one_lane).map(Executed::count).sum::<f64>()
    };
    let mut places = case.places();
    places
        .retain(|&place| instructions(place) >= MOSTLY * case.metric(place, Metric::Instructions) && is_in_loop(place));
    places.sort_by(|&a, &b| instructions(b).total_cmp(&instructions(a)));
    let blocks = case.warps() / f64::from(warps_a_block);
    let all: f64 = places.iter().map(|&place| instructions(place)).sum();
    if all < LONG * blocks || places.iter().any(|&place| directs_others(case, place)) {
        return Vec::new();
    }

    let shared_out = |place: &Place| {
        let at = || place.target();
        let space = if case.metric(*place, Metric::Wavefronts) > 0.0 { Space::Shared } else { Space::Global };
        [
            Change::LessArithmetic { at: at(), removed: SPARED },
            Change::FewerAccesses { at: at(), space, removed: SPARED },
        ]
    };
    let gain = case.experiment(&places.iter().flat_map(shared_out).collect::<Vec<_>>());
    let Some(gain) = gain.filter(|gain| gain.share >= super::WORTH_A_STEP) else { return Vec::new() };
    let location = |&place: &Place| {
        place.location(format!("{} with one lane", counted(instructions(place) as u64, "instruction")))
    };
    vec![Finding {
        help: Some(
            "if its rounds are independent, share the loop among a warp's lanes, and combine their parts with shuffles"
                .into(),
        ),
        ..finding(
            "one thread runs this loop while the rest of its warp waits".into(),
            places.iter().take(MOST_LINES).map(location).collect(),
            gain,
        )
    }]
}

fn is_in_loop(place: Place) -> bool {
    let mut around = place.source.statements_on(place.line).flat_map(|statement| place.source.ancestors(statement));
    around.any(|statement| statement.kind == StatementKind::Loop)
}

/// It starts copies or products, or waits for other threads, which is one thread's job.
fn directs_others(case: &Case, place: Place) -> bool {
    case.code().on_line(place.file, place.line).any(|instruction| match instruction.decoded.op {
        Op::Copy(_) | Op::Matrix(_) => true,
        Op::Memory(access) => access.is_atomic() || access.scope.is_some(),
        _ => false,
    })
}
