//! A warp's global access touches more 32-byte sectors than its data needs.
//!
//! Memory moves in sectors. 32 neighbouring floats are 4 sectors, and 32 scattered ones are 32, most of
//! which is thrown away.
//!
//! ```cuda
//! out[threadIdx.x * n + threadIdx.y] = v;  // lanes are n floats apart
//! ```
//!
//! The repair depends on the cause, which warpsight tells from the lanes' addresses:
//!
//! | Cause | Repair |
//! |---|---|
//! | Swapped thread indices | Let `threadIdx.x` run along the contiguous dimension |
//! | A stride | Give neighbouring lanes neighbouring elements, or transpose through shared memory |
//! | An array of structs | Keep an array for each field, or load the whole struct as an aligned vector |
//! | A misaligned start | Align the start and the rows to 32 bytes, as `cudaMallocPitch` does |
//! | Short pieces of several rows | Exchange values between lanes, so that each row gets 32 contiguous bytes or more |
//! | A gather | Sort or bin the indices, or keep a small table in shared memory |

use crate::case::{Case, Place, Traffic, addresses, finding, stride};
use std::collections::{BTreeMap, BTreeSet};
use warpsight_gpu::rules::Rules;
use warpsight_gpu::sectors::{self, LINE_BYTES, SECTOR_BYTES};
use warpsight_report::{Access, Finding, LanePattern, Space};
use warpsight_source::{Expr, ExprKind, Language, Operator, Storage};

const RENUMBERED: &str = "the edit renumbers a block's threads, so that neighbouring lanes differ in y";
const MOST_LINES: usize = 6;
const LARGEST_STRUCT_BYTES: u64 = 256;
/// Edges of an array cost about this much however it is read.
const TOLERATED: f64 = 1.1;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cause {
    Swapped(u64),
    Structs(u64),
    Stride(u64),
    Misaligned,
    OutOfOrder,
    ShortRows,
    /// Of so many contiguous bytes.
    Pieces(u64),
    Gather,
}

pub(crate) fn check<'a>(case: &Case<'a>, _: &[Finding]) -> Vec<Finding> {
    let mut by_cause = BTreeMap::<_, Vec<_>>::new();
    // Wider accesses are the cure for a thread's own short run, and that rule can say what they gain.
    let is_narrow =
        |place, access| case.kernel.timing.is_some() && super::narrow_access::is_part_of_run(case, place, access);
    let is_wasteful = |&(place, access): &(_, &'a Access)| {
        access.actual as f64 > TOLERATED * access.ideal as f64 && !is_narrow(place, access)
    };
    for (place, access) in case.accesses(Space::Global).filter(is_wasteful) {
        by_cause.entry(cause(case, place, access)).or_default().push((place, access));
    }
    let (x, fastest) = (case.language().thread_x(), case.language().fastest_subscript());
    let boundary = if matches!(case.rules(), Rules::Tesla { .. } | Rules::Fermi) { LINE_BYTES } else { SECTOR_BYTES };
    let explain = |(cause, accesses): (Cause, Vec<_>)| {
        let lines = Traffic::by_line(accesses);
        let (why, help) = match cause {
            Cause::Swapped(bytes) => (
                format!("the thread indices are swapped: {x} steps {bytes} bytes, while y steps one element"),
                format!("{x} belongs on the {fastest} subscript, which is the contiguous one; if another access needs it as it is, transpose through a shared tile"),
            ),
            Cause::Structs(bytes) => (
                format!("this is an array of {bytes}-byte structs, and each access takes one field of each"),
                "keep one array for each field, or align the struct to 16 bytes and load it whole".into(),
            ),
            Cause::Stride(bytes) => (
                format!("neighbouring lanes are {bytes} bytes apart"),
                format!("give neighbouring lanes neighbouring elements: let {x} step by one, and a thread's loop by the number of threads; or transpose through a shared tile"),
            ),
            Cause::Misaligned => (
                format!("the lanes are contiguous, but start off a {boundary}-byte boundary"),
                format!("align the start and each row to {boundary} bytes, for example with cudaMallocPitch"),
            ),
            Cause::OutOfOrder => (
                "this GPU coalesces a half-warp only if lane k has word k of an aligned segment, and words have 4, 8 or 16 bytes".into(),
                "move the data in that order, and rearrange it in shared memory".into(),
            ),
            Cause::ShortRows => (
                format!("the block is only {} threads wide, so a warp covers short pieces of several rows", case.kernel.block[0]),
                "make the block at least 32 threads wide".into(),
            ),
            Cause::Pieces(bytes) => (
                format!("the lanes cover pieces of only {bytes} bytes, each in a row of its own, and a sector has {SECTOR_BYTES}"),
                "let a warp cover whole sectors: exchange values with shuffles or through shared memory, or give each lane a wider piece".into(),
            ),
            Cause::Gather => (
                "the lanes' addresses follow no stride: this is a gather or a scatter".into(),
                "sort or bin the work so that neighbouring lanes use neighbouring data; keep a small table in shared memory".into(),
            ),
        };
        let [actual, ideal] = lines[0].each();
        let label = |line: &Traffic| format!("{} sectors a request", line.each()[0]);
        let location = |line: &Traffic| line.location(|element| is_global(line.place, element), label(line));
        let locations = Traffic::with_callers(lines.iter().take(MOST_LINES), location);
        let message = format!("each global {} touches {actual} sectors where {ideal} would do", lines[0].worst.kind);
        let may_swap = matches!(cause, Cause::Swapped(_));
        let fix = may_swap.then(|| crate::repairs::swap_thread_indices(case, lines[0].place)).flatten();
        Finding {
            notes: [why].into_iter().chain(fix.as_ref().map(|_| RENUMBERED.into())).collect(),
            fix,
            help: Some(help),
            ..finding(message, locations, case.gain_from_ideal(Space::Global, &lines))
        }
    };
    by_cause.into_iter().map(explain).collect()
}

fn is_global(place: Place, element: &Expr) -> bool {
    let variable = element.root().and_then(|name| place.source.variable(name, element.span.start));
    variable.is_none_or(|(_, it)| {
        it.is_pointer
            || it.storage == Storage::Parameter
            || it.storage == Storage::Other && place.source.function_at(it.span.start).is_none()
    })
}

fn cause(case: &Case, place: Place, access: &Access) -> Cause {
    let (bytes, width) = (u64::from(access.bytes), case.kernel.block[0]);
    let is_compact = |pattern| {
        let (addresses, mask) = addresses(pattern, |offset| offset);
        let today = sectors::global(&addresses, mask, access.bytes);
        today.actual == today.ideal
    };
    if case.gpu.rules(false) == (Rules::Tesla { in_order: true }) && access.patterns.first().is_some_and(is_compact) {
        return Cause::OutOfOrder;
    }
    let Some((pattern, stride)) = access.patterns.first().and_then(|it| Some((it, stride(it)?.unsigned_abs()))) else {
        return if u64::from(width) * bytes < SECTOR_BYTES.into() && case.kernel.block[1] > 1 {
            Cause::ShortRows
        } else {
            Cause::Gather
        };
    };
    let element = place.element(access.kind, |it| is_global(place, it));
    let next_row =
        pattern.lanes.first().zip(pattern.lanes.get(width as usize)).and_then(|(a, b)| Some((*b)?.abs_diff((*a)?)));
    let has_short_rows_for_fermi =
        case.rules() == Rules::Fermi && u64::from(width) * bytes < LINE_BYTES.into() && case.kernel.block[1] > 1;
    match stride {
        _ if stride <= bytes && u64::from(width) * bytes < SECTOR_BYTES.into() => Cause::ShortRows,
        _ if stride <= bytes && has_short_rows_for_fermi => Cause::ShortRows,
        _ if stride <= bytes => piece_bytes(pattern, bytes).map_or(Cause::Misaligned, Cause::Pieces),
        _ if next_row == Some(bytes) || element.is_some_and(|it| y_runs_along(place, it)) => Cause::Swapped(stride),
        _ if is_of_structs(place, access, stride) => Cause::Structs(stride),
        _ => Cause::Stride(stride),
    }
}

/// The longest contiguous piece, if there are several and each is shorter than a sector.
fn piece_bytes(pattern: &LanePattern, bytes: u64) -> Option<u64> {
    let offsets: Vec<_> = pattern.lanes.iter().flatten().copied().collect::<BTreeSet<_>>().into_iter().collect();
    let pieces: Vec<_> = offsets.chunk_by(|before, after| after - before == bytes).collect();
    let longest = pieces.iter().map(|piece| piece.len() as u64 * bytes).max()?;
    (pieces.len() > 1 && longest < SECTOR_BYTES.into()).then_some(longest)
}

pub(super) fn is_of_structs(place: Place, access: &Access, stride: u64) -> bool {
    let is_field = |expr: &Expr| matches!(expr.kind, ExprKind::Member(_));
    let Some(element) = place.element(access.kind, |element| is_global(place, element)) else {
        return place.expressions().any(|expr| is_field(expr) && place.text(expr).contains("->"));
    };
    let has_field = place.expressions().any(|expr| is_field(expr) && expr.span.start == element.span.start);
    let array = element.array().and_then(|name| place.source.variable(name, element.span.start));
    let is_no_scalar = array.is_some_and(|(_, array)| {
        array.element_bytes().is_none() && array.element.len() > 1 && !is_half(&array.element)
    });
    has_field || is_no_scalar && stride <= LARGEST_STRUCT_BYTES
}

fn is_half(element: &str) -> bool {
    ["half", "float16", "fp8"].iter().any(|name| element.contains(name))
}

/// Whether a term of the fastest subscript that is not multiplied follows the thread's y index.
fn y_runs_along(place: Place, element: &Expr) -> bool {
    let mut terms: Vec<_> = element.operands.last().into_iter().collect();
    for _ in 0..64 {
        let Some(term) = terms.pop() else { break };
        if let Some((left, right)) = term.binary(Operator::Add).or(term.binary(Operator::Subtract)) {
            terms.extend([left, right]);
        } else if let Some(value) = place.source.value_of(term) {
            terms.push(value);
        } else if term.is_thread_index(Some("y")) {
            return true;
        }
    }
    place.source.language == Language::Fortran
        && element.operands.last().is_some_and(|it| place.source.depends_on_thread(it, Some("y")))
}
