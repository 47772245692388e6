//! Nsight Compute's metrics of a launch. Most are in the report already.

use crate::{Metric, Origin, Sample, Unit, ratio};
use warpsight_report::Metric as Stored;
use warpsight_report::stalls::Reason;
use warpsight_report::{MemoryCount, MemoryOperation, Space, timing};

/// In an SM of each GPU that has a timing model.
pub const SCHEDULERS: f64 = 4.0;

pub fn issue_rate(sample: &Sample) -> f64 {
    sample.get(Stored::IssueRate)
}

fn derived(
    name: &str,
    unit: Unit,
    definition: &str,
    formula: impl Fn(&Sample) -> f64 + Send + Sync + 'static,
) -> Metric {
    Metric::new(Origin::Nsight, name, definition, unit, formula)
}

fn stored(metric: Stored, unit: Unit, definition: &str) -> Metric {
    derived(&metric.name(), unit, definition, move |sample| sample.get(metric))
}

pub fn metrics() -> impl Iterator<Item = Metric> {
    counted().into_iter().chain(memory()).chain(modelled().into_iter().map(Metric::modelled))
}

#[rustfmt::skip]
fn counted() -> Vec<Metric> {
    use Unit::*;
    let size = |sizes: [u32; 3]| sizes.map(f64::from).iter().product::<f64>();
    let lanes = |s: &Sample| ratio(s.get(Stored::ActiveThreads), s.get(Stored::Instructions));
    vec![
        stored(Stored::LaunchInstructions, Count("inst"), "Warp instructions run"),
        derived("sm__inst_executed.sum", Count("inst"), "The same", |s| s.get(Stored::Instructions)),
        stored(Stored::LaunchActiveThreads, Count("inst"), "Active lanes, summed over those instructions"),
        derived("smsp__thread_inst_executed_per_inst_executed.ratio", Ratio(""), "Active lanes for each instruction", lanes),
        derived("smsp__thread_inst_executed_per_inst_executed.pct", Percent, "The same, out of 32", move |s| 100.0 / 32.0 * lanes(s)),
        stored(Stored::Branches, Count("inst"), "Jumps, calls, returns, exits and the points where lanes rejoin"),
        stored(Stored::LaunchDivergentBranches, Count("branches"), "Splits of a warp at a branch"),
        stored(Stored::Wavefronts, Count(""), "Shared-memory wavefronts"),
        stored(Stored::IdealWavefronts, Count(""), "The wavefronts that would be needed with no conflict"),
        stored(Stored::GlobalSectors, Count("sector"), "32-byte sectors that global requests touch"),
        stored(Stored::IdealGlobalSectors, Count("sector"), "The sectors that the same bytes would need if they were contiguous"),
        derived("launch__grid_size", Count(""), "Blocks in the grid", move |s| size(s.launch.grid)),
        derived("launch__block_size", Count(""), "Threads in a block", move |s| size(s.launch.block)),
        stored(Stored::Registers, Count("register/thread"), "Registers that the compiler gave each thread"),
        stored(Stored::StaticShared, Count("byte/block"), "Static shared memory"),
        stored(Stored::DynamicShared, Count("byte/block"), "Dynamic shared memory"),
        stored(Stored::TheoreticalOccupancy, Percent, "Theoretical occupancy"),
    ]
}

#[rustfmt::skip]
fn memory() -> Vec<Metric> {
    use Unit::*;
    use MemoryOperation::*;
    let mut metrics = vec![
        stored(Stored::LaunchWavefronts, Count(""), "Wavefronts of shared accesses"),
        stored(Stored::LaunchBankConflicts, Count(""), "Wavefronts beyond the ideal for shared accesses"),
    ];
    for (op, what) in [(Load, "loads"), (Store, "stores"), (Atomic, "atomics")] {
        metrics.extend([
            stored(Stored::Memory(MemoryCount::Wavefronts, Space::Shared, op), Count(""), &format!("Wavefronts of shared {what}")),
            stored(Stored::Memory(MemoryCount::BankConflicts, Space::Shared, op), Count(""), &format!("Wavefronts beyond the ideal for shared {what}")),
        ]);
    }
    for (op, what) in [(Load, "loads"), (Store, "stores"), (Atomic, "atomics"), (Reduction, "reductions")] {
        let is_plain = matches!(op, Load | Store);
        for space in [Space::Global, Space::Local].into_iter().take(1 + usize::from(is_plain)) {
            let requests = Stored::Memory(MemoryCount::Requests, space, op);
            let sectors = Stored::Memory(MemoryCount::Sectors, space, op);
            metrics.extend([
                stored(requests, Count("request"), &format!("The {space} {what} that warps ran")),
                stored(sectors, Count("sector"), &format!("Sectors that {space} {what} touch")),
                derived(&format!("l1tex__average_t_sectors_per_request_pipe_lsu_mem_{space}_op_{op}.ratio"), Ratio("sector/request"), "The same for each request", move |s| ratio(s.get(sectors), s.get(requests))),
            ]);
        }
        metrics.extend([
            derived(&format!("smsp__inst_executed_op_shared_{op}.sum"), Count("inst"), &format!("The shared {what} that warps ran"), move |s| s.shared_requests(op)),
            derived(&format!("smsp__sass_average_data_bytes_per_sector_mem_global_op_{op}.pct"), Percent, &format!("The share of each sector that global {what} use"), move |s| s.global_efficiency(op).min(100.0)),
        ].into_iter().filter(|_| is_plain));
    }
    metrics
}

#[rustfmt::skip]
fn modelled() -> Vec<Metric> {
    use Unit::*;
    let mut metrics = vec![
        stored(Stored::Duration, Count("ns"), "The launch's time, with the fixed cost of launching"),
        stored(Stored::Cycles, Count("cycle"), "The same in cycles"),
        derived("sm__cycles_elapsed.max", Count("cycle"), "The same", |s| s.get(Stored::Cycles)),
        stored(Stored::ActiveCycles, Ratio("cycle"), "Cycles in which an average SM holds a warp"),
        stored(Stored::IssueRate, Ratio(""), "Instructions that a scheduler issues a cycle"),
        derived("sm__inst_executed.avg.per_cycle_active", Ratio("inst/cycle"), "The same for an SM", |s| SCHEDULERS * issue_rate(s)),
        stored(Stored::AchievedOccupancy, Percent, "Achieved occupancy"),
        stored(Stored::Waves, Ratio(""), "The grid over the blocks that the GPU holds at once"),
        stored(Stored::L1Hits, Percent, "Sectors found in L1"),
        stored(Stored::L2Hits, Percent, "Sectors found in L2"),
        stored(Stored::L2Sectors, Count("sector"), "Sectors that reach L2 from the SMs"),
        stored(Stored::BytesRead, Count("byte"), "Bytes from DRAM"),
        stored(Stored::BytesWritten, Count("byte"), "Bytes to DRAM"),
        stored(Stored::L2Use, Percent, "Use of L2"),
        stored(Stored::DramUse, Percent, "Use of DRAM"),
        stored(Stored::LsuUse, Percent, "Use of shared memory and L1"),
        stored(Stored::FmaUse, Percent, "Use of the float and multiply pipes"),
    ];
    let pipes = [timing::Unit::Alu, timing::Unit::Fp64, timing::Unit::Xu, timing::Unit::Uniform, timing::Unit::Adu];
    metrics.extend(pipes.into_iter().filter_map(|pipe| {
        Some(stored(Stored::use_of(pipe)?, Percent, &format!("Use of the {} pipe", pipe.name())))
    }));
    metrics.extend(Reason::ALL.map(|reason| {
        stored(Stored::StallRatio(reason), Ratio("inst"), &format!("For each instruction issued, the warps that wait {}", reason.brief()))
    }));
    metrics
}
