//! Measures a program, in one run for each kind of measurement.

use crate::activity::{self, Runs};
use crate::kernel::{self, threads};
use crate::nsight::readable;
use crate::report::{complete, finish};
use crate::trace::Operation;
use crate::{Meter, Nsight, Output, Profile};
use anyhow::Result;
use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;
use warpsight_gpu::Gpu;
use warpsight_profile::Filter;
use warpsight_report::measured::{KernelTimes, Measured, Times};
use warpsight_report::{Kernel, Launch, Metric, Report, Shape};

/// Nsight Compute replays a launch some 16 times, so it gets one launch of each of the longest kernels.
const MOST_KERNELS_PROFILED: usize = 20;
const MOST_LAUNCHES_LISTED: usize = 10_000;
const SECTIONS: [&str; 4] = ["SourceCounters", "WarpStateStats", "LaunchStats", "Occupancy"];

pub struct Plan {
    pub filter: Filter,
    /// That of the first run. Later ones are hidden.
    pub output: Output,
    /// Nsight Compute empties the caches before each launch.
    pub is_cold: bool,
    /// Times are also taken that way, in a run of their own.
    pub times_cold: bool,
    /// Or why there are no counters.
    pub nsight: Result<Nsight>,
}

/// The first run leaves the program as it is. It also returns the GPU's limits.
pub fn measure(meter: &Meter, program: &Command, plan: &Plan) -> Result<(Report, Gpu)> {
    let ((exit, trace), device) = (meter.trace(program, plan.output, false)?, &meter.driver.device);
    let (kernels, mut notes) = (activity::by_kernel(&trace, &plan.filter), trace.notes.clone());
    notes.extend(trace.operations.is_empty().then(|| "the program did nothing on the GPU".into()));
    let (goes_on, mut cold, mut profile) =
        (|| !kernels.is_empty() && !meter.is_interrupted(), BTreeMap::new(), Profile::default());
    if plan.times_cold && goes_on() {
        match cold_times(meter, program, plan) {
            Ok(times) => cold = times,
            Err(why) => notes.push(format!("with empty caches, {why:#}")),
        }
    }
    if goes_on() {
        match count(meter, program, plan, &kernels[..kernels.len().min(MOST_KERNELS_PROFILED)]) {
            Ok(counted) => profile = counted,
            Err(why) => notes.push(format!("times are measured, but no counters or stalls, as {why:#}")),
        }
    }

    let mut report = Report { exit, sources: profile.sources, ..Report::default() };
    profile.launches.chunks_mut(1).for_each(|launch| complete(launch, &mut report));
    let mut measured = Measured { activity: Some(activity::activity(&trace, &kernels)), notes, ..Measured::default() };
    let (gpu, mut launches) = (device.description(), Vec::new());
    for runs in &kernels {
        let (counted, typical) = (profile.launches.iter().find(|it| it.kernel == runs.kernel), runs.typical());
        report.kernels.push(summary(runs, counted, &gpu));
        measured.times.push(KernelTimes {
            kernel: runs.kernel.into(),
            name: readable(runs.kernel),
            as_run: runs.times,
            cold: cold.get(runs.kernel).copied(),
            profiled: counted.map(|_| typical as u64),
            ..KernelTimes::default()
        });
        launches.extend(
            runs.launches
                .iter()
                .enumerate()
                .map(|(at, &(_, run))| (runs.kernel, run, counted.filter(|_| at == typical))),
        );
    }
    launches.sort_by_key(|(_, run, _)| run.start);
    let listed =
        launches.into_iter().enumerate().filter(|(at, (.., counted))| *at < MOST_LAUNCHES_LISTED || counted.is_some());
    report.launches = listed.map(|(_, (kernel, run, counted))| launch(kernel, run, counted)).collect();
    let is_extrapolated = measured.times.iter().any(|it| it.profiled.is_some() && it.as_run.launches > 1);
    Ok(finish(report, measured, device, is_extrapolated))
}

fn cold_times(meter: &Meter, program: &Command, plan: &Plan) -> Result<BTreeMap<String, Times>> {
    let (_, trace) = meter.trace(program, Output::Hidden, true)?;
    Ok(activity::by_kernel(&trace, &plan.filter).into_iter().map(|it| (it.kernel.into(), it.times)).collect())
}

/// The launch that was counted stands for all, by their threads.
fn summary(runs: &Runs, counted: Option<&Launch>, gpu: &Gpu) -> Kernel {
    let all: f64 = runs.launches.iter().map(|(_, it)| threads(it.grid) * threads(it.block)).sum();
    let counts = counted.map(|it| kernel::summary(&[it], all / (threads(it.grid) * threads(it.block)), gpu));
    let (mut counts, (_, &Operation { grid, block, .. })) = (counts.unwrap_or_default(), runs.launches[runs.typical()]);
    counts.metrics.set(Metric::Duration, runs.times.total as f64);
    Kernel {
        kernel: runs.kernel.into(),
        name: readable(runs.kernel),
        launches: runs.times.launches,
        grid,
        block,
        shapes: shapes(runs, counts.shapes.first()),
        ..counts
    }
}

/// The launch that was counted stands only for those of its own shape.
fn shapes(runs: &Runs, counted: Option<&Shape>) -> Vec<Shape> {
    let mut shapes = Vec::new();
    for (_, run) in &runs.launches {
        let timed = Shape::of(&launch(runs.kernel, run, None), None);
        let Shape { nanoseconds, registers, shared_bytes, .. } = timed;
        match counted.filter(|counted| (counted.grid, counted.block) == (timed.grid, timed.block)) {
            Some(counted) => Shape { nanoseconds, registers, shared_bytes, ..counted.clone() }.add_to(&mut shapes),
            None => timed.add_to(&mut shapes),
        }
    }
    shapes
}

fn launch(kernel: &str, run: &Operation, counted: Option<&Launch>) -> Launch {
    let mut launch =
        Launch { kernel: kernel.into(), grid: run.grid, block: run.block, ..counted.cloned().unwrap_or_default() };
    let needs = [
        (Metric::Registers, run.registers),
        (Metric::StaticShared, run.shared[0]),
        (Metric::DynamicShared, run.shared[1]),
    ];
    needs.into_iter().for_each(|(name, count)| launch.metrics.set(name, count.into()));
    launch.metrics.set(Metric::Duration, run.duration() as f64);
    launch
}

/// Nsight Compute's profile of each kernel's typical launch.
fn count(meter: &Meter, program: &Command, plan: &Plan, kernels: &[Runs]) -> Result<Profile> {
    let nsight = plan.nsight.as_ref().map_err(|why| anyhow::anyhow!("{why}"))?;
    let typical = |runs: &'_ Runs<'_>| {
        let (number, launch) = runs.launches[runs.typical()];
        (number, launch.grid, launch.block)
    };
    // Nsight takes one pattern for names and one for numbers, so it also profiles launches that we pass over.
    let numbers: BTreeSet<_> = kernels.iter().map(|runs| typical(runs).0).collect();
    let names = kernels.iter().map(|runs| regex_lite::escape(runs.kernel)).collect::<Vec<_>>().join("|");
    let id = format!("::regex:^({names})$:^({})$", numbers.iter().map(u64::to_string).collect::<Vec<_>>().join("|"));
    let (metrics, caches) = (
        kernel::wanted_metrics().into_iter().map(Metric::name).collect::<Vec<_>>().join(","),
        if plan.is_cold { "all" } else { "none" },
    );
    let flags = ["--kernel-name-base", "mangled", "--kernel-id", &id, "--metrics", &metrics, "--cache-control", caches];
    let flags = flags.into_iter().chain(SECTIONS.into_iter().flat_map(|section| ["--section", section]));
    let mut profile = nsight.profile(meter, program, &flags.map(String::from).collect::<Vec<_>>())?;
    let chosen = kernels.iter().filter_map(|runs| {
        let (number, grid, block) = typical(runs);
        let own = profile.launches.iter().filter(|it| it.kernel == runs.kernel);
        let expected = own.clone().nth(numbers.range(..number).count());
        expected.into_iter().chain(own).find(|it| (it.grid, it.block) == (grid, block)).cloned()
    });
    profile.launches = chosen.collect();
    Ok(profile)
}
