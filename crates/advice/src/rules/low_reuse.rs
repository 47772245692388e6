//! The kernel loads the same values again and again, and does little with each.
//!
//! A load takes L1 or shared memory a cycle for every 128 bytes even when it hits, and an SM can do four warps' products
//! in that time. A kernel that loads a value for each product is therefore bound by its loads.
//!
//! ```cuda
//! for (int k = 0; k < n; k++) sum += a[y * n + k] * b[k * n + x];  // two loads for one product
//! ```
//!
//! First copy tiles into shared memory, so that a block loads each value once. Then let each thread compute several
//! results, such as 4 by 4, so that a value in a register serves several products.

use crate::case::{Case, Place, Traffic, finding, stride};
use crate::gain::Part;
use crate::grading::WORTH_A_WARNING;
use warpsight_gpu::sectors::SECTOR_BYTES;
use warpsight_lanes::LANES;
use warpsight_report::experiment::Change;
use warpsight_report::timing::Unit;
use warpsight_report::words::average;
use warpsight_report::{Access, AccessKind, Finding, Metric, Space};

const MOST_LINES: usize = 3;
/// Data that is loaded fewer times than this does not pay for a tile's copies and barriers.
const MANY_TIMES: f64 = 8.0;
/// A warp with fewer loads than this has no loop to tile.
const MANY_LOADS: f64 = 16.0;
/// With this many products for each word loaded, the loads no longer bound a kernel.
const ENOUGH_PRODUCTS: f64 = 3.0;

type Loads<'a> = Vec<(Place<'a>, &'a Access)>;

pub(crate) fn check(case: &Case, earlier: &[Finding]) -> Vec<Finding> {
    if case.is_launch_bound()
        || super::has_warning(earlier, &["uncoalesced", "small-grid"])
        || case.used(Unit::Tensor) > 0.0
    {
        return Vec::new();
    }
    without_tiles(case).or_else(|| with_one_result(case)).into_iter().collect()
}

/// Those whose addresses are known ahead, on lines that each warp runs many times.
fn looped_loads<'a>(case: &Case<'a>, space: Space) -> Loads<'a> {
    let is_regular = |access: &Access| {
        access.kind == AccessKind::Load
            && !case.code().address_is_loaded(access)
            && (space == Space::Shared || access.patterns.first().and_then(stride).is_some())
    };
    let loads: Loads = case.accesses(space).filter(|(_, access)| is_regular(access)).collect();
    let requests: u64 = loads.iter().map(|(_, access)| access.requests).sum();
    if requests as f64 >= MANY_LOADS * case.warps() { loads } else { Vec::new() }
}

fn busiest_lines<'a>(loads: &Loads<'a>) -> Vec<Traffic<'a>> {
    let mut lines = Traffic::by_line(loads.iter().copied());
    lines.sort_by_key(|line| std::cmp::Reverse(line.requests));
    let most = lines.first().map_or(0, |line| line.requests);
    lines.retain(|line| 10 * line.requests >= most);
    lines
}

fn without_tiles(case: &Case) -> Option<Finding> {
    // A line that fills a shared tile is already the cure.
    let mut loads = looped_loads(case, Space::Global);
    loads.retain(|&(place, access)| !case.fills_tile(place) && case.code().is_plain(access));
    let lines = busiest_lines(&loads);
    let loaded = lines.iter().map(|line| line.actual).sum::<u64>() as f64 * f64::from(SECTOR_BYTES);
    let times = loaded / case.kernel.metrics.get(Metric::BytesRead).max(1.0);
    if times < MANY_TIMES || !case.is_worth_playing(Part::memory(Space::Global), lines.iter().map(|line| line.place)) {
        return None;
    }
    let changes: Vec<_> = loads.iter().map(|&(place, access)| Change::Tiled { at: place.target_of(access) }).collect();
    // The experiment does not charge for the tile's barriers, so a small gain may be none.
    let gain = case.experiment(&changes).filter(|gain| gain.share >= WORTH_A_WARNING)?;
    let location = |line: &Traffic| line.location(|_| true, "loaded from global memory at each use".into());
    Some(Finding {
        notes: vec![format!("{:.0}% of the kernel's sectors hit L1, but a hit still takes its turn there", 100.0 * case.kernel.timing.as_ref()?.l1_hit_rate)],
        help: Some("tile it: let the block copy a tile into shared memory once, wait at a barrier, and read the values from there".into()),
        ..finding(
            "the threads of a block load the same values from global memory again and again".into(),
            Traffic::with_callers(lines.iter().take(MOST_LINES), location),
            gain,
        )
    })
}

fn with_one_result(case: &Case) -> Option<Finding> {
    let loads = looped_loads(case, Space::Shared);
    let bytes = |access: &Access| {
        let lanes = access.patterns.first().map_or(LANES, |pattern| pattern.lanes.iter().flatten().count());
        access.requests as f64 * f64::from(access.bytes) * lanes as f64
    };
    let loaded: f64 = loads.iter().map(|(_, access)| bytes(access)).sum();
    let stores = case.accesses(Space::Shared).filter(|(_, access)| access.kind != AccessKind::Load);
    let times = loaded / stores.map(|(_, access)| bytes(access)).sum::<f64>();
    let flops = case.kernel.flops?;
    let products = (flops.single + flops.half + 2 * flops.double) as f64 / 2.0 / (loaded / 4.0);
    let lines = busiest_lines(&loads);
    if !(MANY_TIMES..f64::INFINITY).contains(&times)
        || !(0.25..ENOUGH_PRODUCTS).contains(&products)
        || !case.is_worth_playing(Part::memory(Space::Shared), lines.iter().map(|line| line.place))
    {
        return None;
    }
    let halved = |&(place, access): &(Place, &Access)| Change::FewerAccesses {
        at: place.target_of(access),
        space: Space::Shared,
        removed: 0.5,
    };
    let gain = case.experiment(&loads.iter().map(halved).collect::<Vec<_>>());
    let gain = gain.filter(|gain| gain.share >= super::WORTH_A_STEP)?;
    let location = |line: &Traffic| line.location(|_| true, "loaded from shared memory at each use".into());
    Some(Finding {
        notes: vec![format!(
            "shared memory is at {:.0}% of its peak; the gain is for half as many loads",
            100.0 * case.used(Unit::Lsu)
        )],
        help: Some("compute more results a thread, in both directions of the tile, such as 4 by 4 or 8 by 8: load a row's and a column's values into registers, and use each several times".into()),
        ..finding(
            format!("each word loaded from shared memory feeds only {} multiply-adds", average(products)),
            Traffic::with_callers(lines.iter().take(MOST_LINES), location),
            gain,
        )
    })
}
