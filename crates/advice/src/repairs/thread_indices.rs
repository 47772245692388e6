//! Renumbers a block's threads, so that neighbouring lanes differ in y and not in x.
//!
//! Each pair (x, y) still runs once, whatever the block's shape. Only which threads share a warp changes.

use super::definition::Definition;
use super::edits::fix;
use super::reach::{BARRIER, Reach};
use crate::case::{Case, Place, addresses, stride};
use warpsight_gpu::sectors;
use warpsight_lanes::{ALL, LANES, Row};
use warpsight_report::{Access, Fix, Safety, Space};
use warpsight_source::{Expr, ExprKind};

/// The repair is offered only if it leaves at most this share of the kernel's sectors.
const MOST_LEFT: f64 = 0.75;

pub fn swap_thread_indices(case: &Case, place: Place) -> Option<Fix> {
    let kernel = Definition::of(case).filter(|kernel| kernel.holds(place))?;
    let source = kernel.source();
    let body = kernel.function.heading.end..kernel.span().end;
    let reach = Reach::of(case, source, &body);
    let is_unseen = reach.words_beyond.contains("threadIdx") || reach.has("warpSize");
    if is_unseen || !reach.only_computes_or_calls(&[BARRIER]) || case.kernel.block[1] == 1 || !saves_sectors(case) {
        return None;
    }

    let expressions = source.within(kernel.statement).flat_map(|statement| statement.all_expressions());
    let is_index = |expr: &&Expr| matches!(expr.kind, ExprKind::Member(_)) && expr.is_thread_index(None);
    let indices: Vec<_> = expressions.filter(is_index).collect();
    if indices.len() != source.words_in(&body).filter(|&(_, word)| word == "threadIdx").count() {
        return None;
    }

    let [rank, x, y] = ["thread_rank", "thread_x", "thread_y"].map(|name| place.fresh_name(name));
    let declarations = [
        format!("const unsigned {rank} = threadIdx.y * blockDim.x + threadIdx.x;"),
        format!("const unsigned {x} = {rank} / blockDim.y, {y} = {rank} % blockDim.y;"),
    ];
    let mut edits = vec![place.insert_before(kernel.first_statement()?, &declarations)?];
    for (axis, name) in [("x", &x), ("y", &y)] {
        let along = indices.iter().filter(|index| index.is_thread_index(Some(axis)));
        edits.extend(along.map(|index| place.replace(index.span.clone(), name)));
    }
    fix(Safety::Safe, edits)
}

/// In a transpose, what one access gains another loses.
fn saves_sectors(case: &Case) -> bool {
    let accesses = || case.accesses(Space::Global).map(|(_, access)| access);
    let before: u64 = accesses().map(|access| access.actual).sum();
    let after: u64 = accesses().map(|access| access.requests * sectors_after(case, access)).sum();
    after as f64 <= MOST_LEFT * before as f64
}

/// Of one request. A warp shows how addresses go with y only if it covers several rows of the block.
fn sectors_after(case: &Case, access: &Access) -> u64 {
    let [width, height, _] = case.kernel.block;
    let Some(pattern) = access.patterns.first() else { return access.actual / access.requests.max(1) };
    let step_to = |lane: usize| Some(pattern.lanes.get(lane).copied()??.wrapping_sub(pattern.lanes[0]?) as u32);
    let along_x = if width > 1 { step_to(1) } else { Some(0) };
    let Some((along_x, along_y)) = along_x.zip(step_to(width as usize)) else {
        let is_contiguous = stride(pattern).map(i64::unsigned_abs) == Some(access.bytes.into());
        let contiguous = (LANES as u32 * access.bytes).div_ceil(sectors::SECTOR_BYTES);
        return if is_contiguous { LANES as u64 } else { contiguous.into() };
    };
    let origin = addresses(pattern, |offset| offset).0[0];
    let moved = Row::from_fn(|lane| {
        let (x, y) = (lane as u32 / height, lane as u32 % height);
        origin.wrapping_add(x.wrapping_mul(along_x)).wrapping_add(y.wrapping_mul(along_y))
    });
    sectors::global(&moved, ALL, access.bytes).actual.into()
}

#[cfg(test)]
mod tests {
    use super::super::fixture::Fixture;
    use super::*;
    use warpsight_report::AccessKind;

    fn swapped(helper: &str, value: &str, reads_along_x: bool) -> Option<String> {
        let text =
            format!("{helper}\n__global__ void k(float *a) {{\n  a[threadIdx.x * 64 + threadIdx.y] = {value};\n}}");
        let mut fixture = Fixture::new("k", &text);
        fixture.kernel().block = [16, 16, 1];
        fixture.access(3, Space::Global, AccessKind::Store, 4, |lane| lane % 16 * 256 + lane / 16 * 4);
        if reads_along_x {
            fixture.access(3, Space::Global, AccessKind::Load, 4, |lane| lane % 16 * 4 + lane / 16 * 256);
        }
        fixture.repaired(|case| swap_thread_indices(case, Fixture::line(case, 3)))
    }

    #[test]
    fn every_use_of_both_indices_is_renumbered() {
        let text = swapped("", "sqrtf(threadIdx.y + threadIdx.z)", false).unwrap();
        let expected = "  const unsigned thread_rank = threadIdx.y * blockDim.x + threadIdx.x;\n  \
            const unsigned thread_x = thread_rank / blockDim.y, thread_y = thread_rank % blockDim.y;\n  \
            a[thread_x * 64 + thread_y] = sqrtf(thread_y + threadIdx.z);\n";
        assert!(text.contains(expected), "{text}");
    }

    #[test]
    fn nothing_else_may_depend_on_the_threads_place() {
        assert_eq!(swapped("", "__shfl_down_sync(~0, 1, 1)", false), None);
        assert_eq!(swapped("", "defined_elsewhere()", false), None);
        assert_eq!(swapped("#define LANE threadIdx.x", "LANE", false), None);
        assert_eq!(swapped("__device__ int lane() { return threadIdx.x; }", "lane()", false), None);
        assert!(swapped("__device__ int one() { return 1; }", "one()", false).is_some());
    }

    #[test]
    fn a_transpose_gains_nothing() {
        assert_eq!(swapped("", "1", true), None);
    }
}
