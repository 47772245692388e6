//! Many threads update the same few addresses, and so take turns.
//!
//! Atomics on one address are served one after another, however many SMs send them. Shared memory has no
//! float atomics at all: each is a loop that retries until its lane wins.
//!
//! ```cuda
//! atomicAdd(total, x[i]);  // once for every thread of the grid
//! ```
//!
//! Combine values first: within a thread, then within a warp with shuffles, then within a block in shared
//! memory, and send one atomic a block. For a histogram, give each block bins of its own in shared memory.
//! If those are floats and its warps add to the same ones, give each warp a copy.

use crate::case::{Case, Traffic, finding};
use crate::gain::Part;
use warpsight_report::experiment::Change;
use warpsight_report::timing::Unit;
use warpsight_report::words::counted;
use warpsight_report::{AccessKind, Finding, LanePattern, Metric, Space};

/// Below this, atomics are only doing their job.
const NOTABLE: f64 = 0.03;

fn addresses(pattern: &LanePattern) -> usize {
    pattern.lanes.iter().flatten().collect::<std::collections::BTreeSet<_>>().len()
}

/// The lanes whose address an earlier lane has.
fn repeats(pattern: &LanePattern) -> usize {
    pattern.lanes.iter().flatten().count() - addresses(pattern)
}

pub(super) fn shares_addresses(pattern: &LanePattern) -> bool {
    repeats(pattern) > 0
}

pub(crate) fn check(case: &Case, _: &[Finding]) -> Vec<Finding> {
    let taking_turns =
        case.kernel.timing.as_ref().and_then(|it| it.utilisation.get(&Unit::Atomics)).copied().unwrap_or(0.0);
    let explain = |space, line: Traffic| {
        let pattern = match line.worst.adds_floats {
            true => line.worst.patterns.iter().max_by_key(|pattern| repeats(pattern))?,
            false => line.worst.patterns.first()?,
        };
        // The loop that stands for a float sum wastes whole tries, not wavefronts.
        let wasted = if line.worst.adds_floats {
            1.0 - addresses(pattern) as f64 / pattern.lanes.iter().flatten().count() as f64
        } else {
            1.0 - line.ideal as f64 / line.actual as f64
        };
        let (gain, help) = match space {
            Space::Shared if line.worst.patterns.iter().any(shares_addresses) && wasted > 0.0 => {
                let parts = [Part::memory(space), Part::ARITHMETIC].map(|part| case.gain(part, [(line.place, wasted)]));
                (
                    case.gain_of(parts[0].share.max(parts[1].share)),
                    "combine the lanes' values with shuffles first, or keep several copies of the bins",
                )
            }
            Space::Shared if line.worst.adds_floats && case.is_worth_playing(Part::memory(space), [line.place]) => (
                case.experiment(&[Change::PrivateToWarp { at: line.place.target() }])?,
                "the block's warps add to the same words: give each warp its own copy, and sum the copies after a barrier",
            ),
            Space::Global if taking_turns > NOTABLE => {
                let own = case.metric(line.place, Metric::Busy(Unit::Atomics))
                    / case.kernel.lines.iter().map(|it| it.metrics.get(Metric::Busy(Unit::Atomics))).sum::<f64>();
                let gain = case.gain(Part::memory(space), [(line.place, 0.9)]);
                (
                    case.gain_of(gain.share.min(2.0 * taking_turns * own)),
                    "combine values within a warp and a block first, in shared memory, and send one atomic a block",
                )
            }
            _ => return None,
        };
        let lanes = pattern.lanes.iter().flatten().count() as u64;
        let label = format!(
            "{}, each of {} to {}",
            counted(line.requests, "request"),
            counted(lanes, "lane"),
            counted(addresses(pattern) as u64, "address")
        );
        let message = format!("atomics in {space} memory wait for each other at the same addresses");
        (gain.share > NOTABLE)
            .then(|| Finding { help: Some(help.into()), ..finding(message, vec![line.place.location(label)], gain) })
    };
    let lines = |space| {
        Traffic::by_line(case.accesses(space).filter(|(_, it)| it.kind == AccessKind::Atomic))
            .into_iter()
            .map(move |line| (space, line))
    };
    lines(Space::Global).chain(lines(Space::Shared)).filter_map(|(space, line)| explain(space, line)).collect()
}
