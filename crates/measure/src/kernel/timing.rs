//! What bounds a kernel, from Nsight Compute's metrics of its launches.

use super::causes::samples;
use warpsight_gpu::{BlockNeeds, Gpu};
use warpsight_report::stalls::Reason;
use warpsight_report::timing::{Bound, Occupancy, Timing, Unit};
use warpsight_report::{Launch, Metric};

const LONGEST_ACTIVE: &str = "sm__cycles_active.max";
/// Of the busiest part of L2.
const ATOMICS: &str = "lts__d_atomic_input_cycles_active.max.pct_of_peak_sustained_elapsed";
pub const TRAFFIC: [Metric; 3] = [Metric::L2Sectors, Metric::BytesRead, Metric::BytesWritten];
/// Nsight's own sections have a unit's use under other names than the model's.
const OTHER_NAMES: [(Unit, &str); 4] = [
    (Unit::Lsu, "l1tex__data_pipe_lsu_wavefronts.avg.pct_of_peak_sustained_elapsed"),
    (Unit::Lsu, "l1tex__throughput.avg.pct_of_peak_sustained_active"),
    (Unit::Dram, "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed"),
    (Unit::Fp64, "sm__pipe_fp64_cycles_active.avg.pct_of_peak_sustained_active"),
];

/// What to ask for beside Nsight's sections on the source, warp states, the launch and occupancy.
pub fn wanted_metrics() -> Vec<Metric> {
    let own = [
        Metric::Duration,
        Metric::Cycles,
        Metric::LaunchInstructions,
        Metric::ActiveCycles,
        Metric::named(LONGEST_ACTIVE),
        Metric::IssueRate,
    ];
    let own = own.into_iter().chain([Metric::named(ATOMICS), Metric::L1Hits, Metric::L2Hits]).chain(TRAFFIC);
    own.chain(warpsight_timing::unit_metrics().map(|(_, name)| name)).collect()
}

/// The warp-cycles that a launch spends on a reason: counted if Nsight did so, and else from its samples.
pub fn stall_cycles(launch: &Launch, reason: Reason) -> f64 {
    let sum = |of: &dyn Fn(&warpsight_report::Metrics) -> f64| {
        launch.instructions.iter().map(|it| of(&it.metrics)).sum::<f64>()
    };
    let executed = launch.metrics.get(Metric::LaunchInstructions).max(launch.metrics.get(Metric::Instructions));
    if Reason::ALL.into_iter().any(|it| launch.metrics.get(Metric::StallRatio(it)) > 0.0) {
        return launch.metrics.get(Metric::StallRatio(reason)) * executed.max(1.0);
    }
    let selected = Metric::named(&format!("{}selected", crate::nsight::SAMPLES));
    sum(&|it| samples(it, reason)) * executed / sum(&|it| it.get(selected)).max(1.0)
}

fn overhead(launch: &Launch, gpu: &Gpu) -> f64 {
    let (cycles, active) = (launch.metrics.get(Metric::Cycles), launch.metrics.get(Metric::named(LONGEST_ACTIVE)));
    let fixed = gpu.timing.launch.overhead as f64;
    if active > 0.0 { (cycles - active).clamp(0.0, fixed) } else { fixed.min(cycles) }
}

/// The cycles that a launch's work would take at a unit's peak.
fn busy_cycles(launch: &Launch, unit: Unit) -> f64 {
    let get = |name| launch.metrics.get(name);
    let cycles = |metric: Metric| {
        get(metric) / 100.0
            * get(if metric.name().ends_with("_active") { Metric::ActiveCycles } else { Metric::Cycles })
    };
    let names = warpsight_timing::unit_metrics()
        .chain(OTHER_NAMES.map(|(unit, name)| (unit, Metric::named(name))))
        .filter(|&(it, _)| it == unit);
    match unit {
        Unit::Issue => get(Metric::IssueRate) * get(Metric::ActiveCycles),
        Unit::Atomics => cycles(Metric::named(ATOMICS)),
        _ => names.map(|(_, name)| cycles(name)).find(|&cycles| cycles > 0.0).unwrap_or(0.0),
    }
}

/// `None` if the profile has too little to say what bounds the kernel.
pub fn timing(launches: &[&Launch], longest: &Launch, gpu: &Gpu) -> Option<Timing> {
    let sum = |of: &dyn Fn(&Launch) -> f64| launches.iter().map(|it| of(it)).sum::<f64>();
    let cycles = Some(sum(&|it| it.metrics.get(Metric::Cycles)))
        .filter(|&cycles| cycles > 0.0 && threads(longest.grid) > 0.0)?;
    let share = |part: f64, whole: f64| (1e4 * part / whole.max(1.0)).round().min(1e4) / 1e4;
    let percent = |name| share(sum(&|it| it.metrics.get(name) / 100.0 * it.metrics.get(Metric::Cycles)), cycles);
    let (stalls, overhead) =
        (Reason::ALL.map(|reason| sum(&|it| stall_cycles(it, reason))), sum(&|it| overhead(it, gpu)));
    let stalls = Reason::ALL.map(|reason| (reason, share(stalls[reason as usize], stalls.iter().sum())));
    let units = Unit::ALL.map(|unit| (unit, share(sum(&|it| busy_cycles(it, unit)), cycles - overhead)));
    let mut timing = Timing {
        stalls: stalls.into_iter().filter(|&(_, share)| share > 0.0).collect(),
        utilisation: units.into_iter().filter(|&(_, share)| share > 0.0).collect(),
        launch_overhead: share(overhead, cycles),
        l1_hit_rate: percent(Metric::L1Hits),
        l2_hit_rate: percent(Metric::L2Hits),
        occupancy: Occupancy { achieved: percent(Metric::AchievedOccupancy), ..occupancy(longest, gpu) },
        ..Timing::default()
    };
    (timing.bound, timing.sentence) = warpsight_timing::bound(&timing);
    (timing.bound != Bound::Launch || timing.launch_overhead >= 0.5).then_some(timing)
}

pub fn threads(shape: [u32; 3]) -> f64 {
    shape.into_iter().map(f64::from).product()
}

fn occupancy(launch: &Launch, gpu: &Gpu) -> Occupancy {
    let get = |metric| launch.metrics.get(metric);
    let needs = BlockNeeds {
        threads: threads(launch.block) as u32,
        registers_per_thread: get(Metric::Registers) as u32,
        shared_bytes: (get(Metric::StaticShared) + get(Metric::DynamicShared)) as u32,
        ..BlockNeeds::default()
    };
    let own = gpu.occupancy(needs);
    let limit = |name: &str, own: u32| match get(Metric::named(&format!("launch__occupancy_limit_{name}"))) as u32 {
        0 => own,
        blocks => blocks,
    };
    let limits = warpsight_gpu::Occupancy {
        by_warps: limit("warps", own.by_warps),
        by_registers: limit("registers", own.by_registers),
        by_shared_memory: limit("shared_mem", own.by_shared_memory),
        by_block_slots: limit("blocks", own.by_block_slots),
        by_barriers: limit("barriers", own.by_barriers),
    };
    warpsight_timing::occupancy(gpu, limits, needs.threads, threads(launch.grid))
}
