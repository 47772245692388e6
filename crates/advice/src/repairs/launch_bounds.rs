//! Relaxes the `__launch_bounds__` that holds a kernel's registers down.

use super::definition::Definition;
use super::edits::fix;
use crate::case::Case;
use warpsight_gpu::BlockNeeds;
use warpsight_report::{Fix, Safety};
use warpsight_source::{List, list_after};

const ATTRIBUTE: &str = "__launch_bounds__";
/// A thread's registers are handed out so many at a time.
const REGISTER_STEP: u32 = 8;

/// Drops the promise of several blocks an SM. Failing that, lowers the threads to the most that were launched.
pub fn launch_bounds(case: &Case) -> Option<Fix> {
    let kernel = Definition::of(case)?;
    let bounds = bounds_of(kernel)?;
    let number = |position: usize| {
        let text = kernel.source().slice(bounds.items.get(position)?);
        kernel.template_argument(text).unwrap_or(text).parse::<u32>().ok()
    };
    let threads = number(0);
    let launched = case.launches().map(|launch| launch.block.iter().product::<u32>()).max()?;
    let fits_with_more_registers = |threads: u32, blocks: u32| {
        let registers_per_thread = case.needs().registers_per_thread + REGISTER_STEP;
        case.gpu.occupancy(BlockNeeds { threads, registers_per_thread, shared_bytes: 0, ..case.needs() }).blocks()
            >= blocks
    };

    if let [first, second, rest @ ..] = &bounds.items[..]
        && number(1).is_none_or(|blocks| blocks > 1 && !fits_with_more_registers(threads.unwrap_or(launched), blocks))
    {
        // A third argument limits the cluster, and needs a second before it.
        let edit = match rest {
            [] => kernel.place.replace(first.end..second.end, ""),
            _ => kernel.place.replace(second.clone(), "1"),
        };
        return fix(Safety::Safe, vec![edit]);
    }

    threads.filter(|&threads| launched < threads && !fits_with_more_registers(threads, 1))?;
    let fix = fix(Safety::Safe, vec![kernel.place.replace(bounds.items[0].clone(), launched.to_string())])?;
    Some(Fix { assumes: Some(format!("no launch has more than {launched} threads a block, as in this run")), ..fix })
}

fn bounds_of(kernel: Definition) -> Option<List> {
    let text = &kernel.source().text;
    let heading = &kernel.function.heading;
    let bounds = list_after(text, text[..heading.end].rfind(ATTRIBUTE)? + ATTRIBUTE.len())?;
    let is_its_own = text.get(bounds.span.end..heading.start).is_none_or(|between| between.trim().is_empty());
    is_its_own.then_some(bounds)
}

#[cfg(test)]
mod tests {
    use super::super::fixture::Fixture;
    use super::*;
    use warpsight_report::Metric;

    fn relaxed(heading: &str, registers: u64) -> Option<String> {
        let text = format!("__global__ void __launch_bounds__(256, 8) other() {{}}\n{heading} k() {{}}");
        let mut fixture = Fixture::new("k", &text);
        fixture.launch().metrics.count(Metric::Registers, registers);
        Some(fixture.repaired(launch_bounds)?.lines().last()?.to_owned())
    }

    #[test]
    fn the_bound_that_binds_is_relaxed() {
        let expected = "__global__ void __launch_bounds__(256) k() {}";
        assert_eq!(relaxed("__global__ void __launch_bounds__(256, 8)", 32).unwrap(), expected);
        assert_eq!(relaxed("__global__ void __launch_bounds__(1024)", 64).unwrap(), expected);
        let with_cluster = relaxed("__launch_bounds__(N * 2, BLOCKS, 4) __global__ void", 32).unwrap();
        assert_eq!(with_cluster, "__launch_bounds__(N * 2, 1, 4) __global__ void k() {}");
    }

    #[test]
    fn a_bound_that_leaves_room_or_is_another_kernels_is_left() {
        assert_eq!(relaxed("__global__ void __launch_bounds__(256, 2)", 40), None);
        assert_eq!(relaxed("__global__ void __launch_bounds__(256)", 255), None);
        assert_eq!(relaxed("__global__ void", 32), None);
    }
}
