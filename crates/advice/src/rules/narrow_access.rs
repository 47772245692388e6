//! Each thread moves a few bytes at a time, where it could move 16.
//!
//! A load costs an instruction and a place in the memory queue whatever its width. So narrow loads keep fewer bytes in
//! flight, and can leave the memory's bandwidth unused even when they are coalesced.
//!
//! ```cuda
//! for (int c = threadIdx.x; c < n; c += 32) sum += __half2float(row[c]);  // 2 bytes a lane
//! ```
//!
//! Give each thread neighbouring elements, and move them as one `float4` or `uint4`. The address must be a multiple of 16
//! bytes, so check the start and the length of each row, and handle a remainder apart. Where a thread reads a column of a
//! shared tile, store the tile transposed.

use crate::case::{Case, Place, Traffic, finding, stride};
use crate::gain::Part;
use warpsight_report::experiment::Change;
use warpsight_report::words::counted;
use warpsight_report::{Access, AccessKind, Finding, Gain, Metric, Space};
use warpsight_source::{Statement, StatementKind};

const WIDEST_BYTES: u32 = 16;
const MOST_LINES: usize = 4;
const MUCH_MORE: f64 = 1.25;
/// With more instructions than this for each access, a thread that took several elements would run short of registers.
const LIGHT_WORK: f64 = 24.0;
/// Beyond this, a thread's own run of elements is better spread over the lanes.
const LONGEST_RUN_BYTES: u64 = 32;

pub(crate) fn check(case: &Case, earlier: &[Finding]) -> Vec<Finding> {
    // Each of these changes which accesses there are.
    if case.is_launch_bound()
        || super::has_warning(
            earlier,
            &["uncoalesced", "divergent-branch", "low-reuse", "redundant-access", "small-grid"],
        )
    {
        return Vec::new();
    }
    let Some((mut column, changes)) = super::tile_columns::check(case) else {
        return in_global_memory(case, &[]).into_iter().collect();
    };
    // Transposing a tile rewrites the code that fills it, so widening that is part of the same step.
    let adds_much =
        |both: &Finding| both.gain.zip(column.gain).is_some_and(|(both, alone)| both.share > MUCH_MORE * alone.share);
    if let Some(both) = in_global_memory(case, &changes).filter(adds_much) {
        column.gain = both.gain;
        column.notes.push(format!("the gain is also for wider global accesses: {}", both.message));
        column.locations.extend(both.locations);
    }
    vec![column]
}

/// Its gain is for the `other` changes too.
fn in_global_memory(case: &Case, other: &[Change]) -> Option<Finding> {
    let is_narrow =
        |access: &Access| access.bytes <= 4 && access.kind != AccessKind::Atomic && case.code().is_plain(access);
    let accesses: Vec<_> = case
        .accesses(Space::Global)
        .filter(|&(place, access)| is_narrow(access) && (is_contiguous(access) || is_part_of_run(case, place, access)))
        .collect();
    let mut lines = Traffic::by_line(accesses.iter().copied());
    lines.sort_by_key(|line| std::cmp::Reverse(line.requests));
    let worst = lines.first()?;
    if !case.is_worth_playing(Part::memory(Space::Global), lines.iter().map(|line| line.place)) {
        return None;
    }
    let gain = gain(case, &accesses, other).filter(|gain| gain.share >= super::WORTH_A_STEP)?;

    let (bytes, kind) = (worst.worst.bytes, worst.worst.kind);
    let location = |line: &Traffic| line.location(|_| true, counted(line.requests, "request"));
    let message =
        format!("each global {kind} moves only {} a lane, where it could move 16", counted(bytes.into(), "byte"));
    let help = format!(
        "let each thread take {} neighbouring elements, and move them at once, as a float4; its address must be a multiple of 16 bytes",
        WIDEST_BYTES / bytes
    );
    let locations = Traffic::with_callers(lines.iter().take(MOST_LINES), location);
    Some(Finding { help: Some(help), ..finding(message, locations, gain) })
}

fn gain(case: &Case, accesses: &[(Place, &Access)], other: &[Change]) -> Option<Gain> {
    let is_elementwise = |access: &Access| {
        access.space == Space::Constant
            || access.space == Space::Global && access.kind != AccessKind::Atomic && access.actual <= 2 * access.ideal
    };
    let has_contiguous_lanes = accesses.iter().all(|(_, access)| is_contiguous(access));
    let requests: u64 = case.accesses(Space::Global).map(|(_, access)| access.requests).sum();
    let is_light =
        !case.code().has_loops() && case.kernel.metrics.get(Metric::Instructions) <= LIGHT_WORK * requests as f64;
    if has_contiguous_lanes && is_light && case.kernel.accesses.iter().all(is_elementwise) {
        let widest = accesses.iter().map(|(_, access)| access.bytes).max()?;
        return case.experiment(&[Change::ElementsPerThread(WIDEST_BYTES / widest)]);
    }
    let accesses = accesses.iter().filter(|entry| !is_contiguous(entry.1) || may_take_any(case, entry.0));
    let widened = |&(place, access): &(Place, &Access)| Change::Widened {
        at: place.target_of(access),
        joins_any: is_contiguous(access),
    };
    let changes: Vec<_> = accesses.map(widened).collect();
    (!changes.is_empty()).then(|| case.experiment(&[&changes, other].concat()))?
}

/// Whether threads share the line's elements out, so that each could as well take neighbouring ones. A thread that walks
/// down a column of its own can't: it would have to take on its neighbours' columns, and leave fewer threads.
fn may_take_any(case: &Case, place: Place) -> bool {
    let source = place.source;
    let is_shared_loop = |statement: &Statement| {
        statement.kind == StatementKind::Loop
            && statement.expressions.iter().any(|part| source.depends_on_thread(part, None))
    };
    let own = source.statements_on(place.line).last();
    case.fills_tile(place) || own.is_some_and(|own| source.ancestors(own).any(is_shared_loop))
}

fn is_contiguous(access: &Access) -> bool {
    let step = access.patterns.first().and_then(stride);
    step == Some(access.bytes.into()) && 4 * access.actual <= 5 * access.ideal
}

/// Whether each thread has a short run of neighbouring elements, and takes them with one instruction each.
pub(super) fn is_part_of_run(case: &Case, place: Place, access: &Access) -> bool {
    let bytes = u64::from(access.bytes);
    let Some(pattern) = access.patterns.first() else { return false };
    let run_bytes = stride(pattern).map_or(0, i64::unsigned_abs);
    let is_next = |other: &Access| {
        let lanes = other.patterns.iter().take(1).flat_map(|other| other.lanes.iter().zip(&pattern.lanes));
        let mut distances = lanes.filter_map(|(theirs, ours)| Some((*theirs)?.abs_diff((*ours)?))).peekable();
        other.kind == access.kind && distances.peek().is_some() && distances.all(|distance| distance == bytes)
    };
    bytes < run_bytes
        && run_bytes <= LONGEST_RUN_BYTES
        && run_bytes.is_multiple_of(WIDEST_BYTES.into())
        && !super::uncoalesced::is_of_structs(place, access, run_bytes)
        && case.accesses(Space::Global).any(|(at, other)| at == place && is_next(other))
}
