//! An SM holds too few of the kernel's warps to hide their waiting.
//!
//! While one warp waits for memory or a result, the SM runs others. Registers, shared memory or very small
//! blocks can limit how many it has. That matters only if no unit is near its peak, so a kernel with low
//! occupancy that keeps the GPU busy gets no finding.
//!
//! ```cuda
//! kernel<<<n / 32, 32>>>();  // an SM takes 32 blocks, so half its warp slots stay empty
//! ```
//!
//! Use blocks of 128 to 256 threads, less shared memory a block, or `__launch_bounds__` to cap registers.

use crate::case::{Case, finding};
use warpsight_gpu::BlockNeeds;
use warpsight_lanes::LANES;
use warpsight_report::Finding;
use warpsight_report::experiment::Change;
use warpsight_report::timing::{Bound, Limiter, Unit};
use warpsight_report::words::counted;

pub(crate) fn check(case: &Case, _: &[Finding]) -> Vec<Finding> {
    let Some(timing) = &case.kernel.timing else { return Vec::new() };
    let (occupancy, needs) = (timing.occupancy, case.needs());
    if let Some(finding) = empty_lanes(case) {
        return vec![finding];
    }
    let starved = matches!(timing.bound, Bound::Latency(_) | Bound::Throughput(Unit::BlockLaunch));
    if !starved || occupancy.theoretical > 0.5 || occupancy.waves <= 1.0 {
        return Vec::new();
    }
    let one_more = |needs: BlockNeeds| case.gpu.occupancy(needs).blocks() > occupancy.blocks_per_sm;
    let registers = (1..needs.registers_per_thread)
        .rev()
        .find(|&registers_per_thread| one_more(BlockNeeds { registers_per_thread, ..needs }));
    let blocks_with = |shared_bytes| case.gpu.occupancy(BlockNeeds { shared_bytes, ..needs }).blocks();
    let more_blocks = (2 * occupancy.blocks_per_sm).min(blocks_with(0));
    let shared =
        (0..needs.shared_bytes / 128).rev().map(|units| 128 * units).find(|&bytes| blocks_with(bytes) >= more_blocks);
    let help = match (occupancy.limiter, registers, shared) {
        (Limiter::Registers, Some(fewer), _) => {
            format!(
                "with {fewer} registers a thread, not {}, another block fits: try __launch_bounds__, and watch for spills",
                needs.registers_per_thread
            )
        }
        (Limiter::Barriers, ..) => {
            format!(
                "a block holds {} named barriers, up to the highest that it uses: number them from 0",
                needs.barriers
            )
        }
        (Limiter::SharedMemory, ..) if one_more(BlockNeeds { carveout: None, ..needs }) => {
            "more blocks fit with no preferred carve-out or cache configuration, or with a larger carve-out".into()
        }
        (Limiter::SharedMemory, _, Some(less)) => format!(
            "with {less} bytes of shared memory a block, not {}, an SM holds {more_blocks} blocks; or use larger blocks",
            needs.shared_bytes
        ),
        _ => format!("use blocks of 128 to 256 threads, not {}", needs.threads),
    };
    let busiest = timing
        .utilisation
        .iter()
        .filter(|(unit, _)| **unit != Unit::BlockLaunch)
        .map(|(_, &used)| used)
        .fold(0.0, f64::max);
    let message = format!(
        "the kernel can fill only {:.0}% of an SM's warp slots, limited by {}",
        100.0 * occupancy.theoretical,
        occupancy.limiter.description()
    );
    let estimate = case.gain_of(0.5 * (1.0 - busiest.max(occupancy.theoretical)));
    let change = match occupancy.limiter {
        Limiter::Registers => registers.map(Change::Registers),
        Limiter::SharedMemory => shared.map(Change::SharedBytes),
        _ => None,
    };
    let gain = change.map_or(estimate, |change| case.replayed([change], estimate));
    vec![Finding { help: Some(help), ..finding(message, case.heading(), gain) }]
}

/// Blocks that fill at most half a warp, in a grid with enough of them to merge.
fn empty_lanes(case: &Case) -> Option<Finding> {
    let (threads, lanes) = (case.needs().threads, LANES as u32);
    if 2 * threads > lanes || case.kernel.timing.as_ref()?.occupancy.waves < 1.0 {
        return None;
    }
    let left = (f64::from(threads) / f64::from(lanes)).max(case.used(Unit::Dram) / super::REACHABLE);
    let message = format!("a block has {}, and takes a warp of {lanes} lanes", counted(threads.into(), "thread"));
    Some(Finding {
        help: Some("use blocks of 128 to 256 threads, and as many times fewer blocks".into()),
        ..finding(message, case.heading(), case.gain_of(1.0 - left))
    })
}
