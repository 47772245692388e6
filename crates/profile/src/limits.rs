//! Copies into the report what the GPU allows, for rooflines and occupancy charts.

use std::collections::HashMap;
use warpsight_gpu::{BlockNeeds, Gpu};
use warpsight_report::limits::{Curve, OccupancyCurves, Peaks};
use warpsight_report::{Metric, Report};

const WARP: u32 = 32;
const MOST_REGISTERS: u32 = 255;

/// It needs only the report's launches, so it serves for a report from anywhere.
pub fn add_limits(report: &mut Report, gpu: &Gpu) {
    report.peaks = Some(peaks(gpu));
    let launches: HashMap<_, _> =
        report.launches.iter().rev().map(|it| ((&it.kernel, it.block), &it.metrics)).collect();
    for kernel in &mut report.kernels {
        kernel.occupancy_curves = launches.get(&(&kernel.kernel, kernel.block)).map(|metrics| {
            let needs = BlockNeeds {
                threads: kernel.block.iter().product(),
                registers_per_thread: metrics.get(Metric::Registers) as u32,
                shared_bytes: (metrics.get(Metric::StaticShared) + metrics.get(Metric::DynamicShared)) as u32,
                barriers: metrics.get(Metric::Barriers) as u32,
                carveout: Some(metrics.get(Metric::PreferredCarveout) as u32).filter(|&percent| percent > 0),
            };
            curves(gpu, needs)
        });
    }
}

pub fn peaks(gpu: &Gpu) -> Peaks {
    let attributes = gpu.attribute_table();
    let attribute = |name: &str| attributes.get(name).copied().map_or(0.0, f64::from);
    let sm_cycles = attribute("MultiProcessorCount") * attribute("ClockRate") * 1e3;
    let single_flops = 2.0 * sm_cycles * f64::from(float_lanes(gpu.architecture()));
    let ratio = attribute("SingleToDoublePrecisionPerfRatio");
    Peaks {
        // Two transfers a clock, and the bus's width is in bits.
        dram_bytes: 2.0 * attribute("MemoryClockRate") * 1e3 * attribute("GlobalMemoryBusWidth") / 8.0,
        warp_instructions: sm_cycles * f64::from(gpu.allocation.schedulers),
        single_flops,
        double_flops: if ratio > 0.0 { single_flops / ratio } else { 0.0 },
    }
}

/// Multiply-adds that an SM does a cycle, by the CUDA Programming Guide's table of throughputs. 0 is unknown.
fn float_lanes(architecture: u32) -> u32 {
    match architecture {
        ..50 => 0,
        60 | 70..=80 => 64,
        _ => 128,
    }
}

fn curves(gpu: &Gpu, now: BlockNeeds) -> OccupancyCurves {
    let curve = |current: u32, (least, most, step): (u32, u32, u32), with: &dyn Fn(u32) -> BlockNeeds| {
        let warps = |needs: BlockNeeds| gpu.occupancy(needs).blocks() * needs.threads.div_ceil(WARP);
        let all: Vec<_> = (least..=most).step_by(step.max(1) as usize).map(|need| (need, warps(with(need)))).collect();
        Curve { now: current, steps: all.chunk_by(|a, b| a.1 == b.1).filter_map(|run| run.last().copied()).collect() }
    };
    let most_shared = gpu.attributes.max_shared_memory_per_block_optin.max(gpu.attributes.max_shared_memory_per_block);
    OccupancyCurves {
        most_warps: gpu.max_warps_per_sm(),
        threads: curve(now.threads, (WARP, gpu.attributes.max_threads_per_block, WARP), &|threads| BlockNeeds {
            threads,
            ..now
        }),
        registers: curve(now.registers_per_thread, (1, MOST_REGISTERS, 1), &|registers_per_thread| BlockNeeds {
            registers_per_thread,
            ..now
        }),
        shared_bytes: curve(now.shared_bytes, (0, most_shared, gpu.allocation.shared_unit), &|shared_bytes| {
            BlockNeeds { shared_bytes, ..now }
        }),
    }
}
