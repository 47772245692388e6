//! A report that holds only measurements.

use crate::nsight::readable;
use crate::{Device, Profile, kernel};
use std::collections::{BTreeMap, BTreeSet};
use warpsight_gpu::Gpu;
use warpsight_report::measured::{KernelTimes, Measured, Times};
use warpsight_report::{Analysis, Basis, FORMAT, Launch, Metric, Report};

/// It also returns the limits of the GPU on which the profile was taken.
pub fn imported(profile: Profile) -> (Report, Gpu) {
    let Profile { device, mut launches, sources } = profile;
    let (gpu, mut report) = (device.description(), Report { sources, ..Report::default() });
    let mut by_kernel = BTreeMap::<_, Vec<_>>::new();
    launches
        .iter()
        .enumerate()
        .for_each(|(index, launch)| by_kernel.entry(launch.kernel.clone()).or_default().push(index));
    let mut by_kernel: Vec<_> = by_kernel.into_values().collect();
    by_kernel.sort();
    let mut measured = Measured::default();
    for indices in by_kernel {
        let mut own: Vec<_> = indices.iter().map(|&index| std::mem::take(&mut launches[index])).collect();
        complete(&mut own, &mut report);
        let (kernel, mut as_run) = (kernel::summary(&own.iter().collect::<Vec<_>>(), 1.0, &gpu), Times::default());
        own.iter().for_each(|launch| as_run.add(launch.metrics.get(Metric::Duration).round() as u64));
        measured.times.push(KernelTimes {
            kernel: kernel.kernel.clone(),
            name: kernel.name.clone(),
            as_run,
            ..KernelTimes::default()
        });
        report.kernels.push(kernel);
        indices.into_iter().zip(own).for_each(|(index, launch)| launches[index] = launch);
    }
    measured.times.sort_by_key(|it| std::cmp::Reverse(it.as_run.total));
    if launches.iter().all(|it| it.instructions.is_empty()) {
        measured.notes.push(
            "the profile has no counts by instruction, so no finding names a line: take it with `--set full`, and import \
             the report itself, or add the export of `--page source --print-source cuda,sass`"
                .into(),
        );
    }
    finish(Report { launches, ..report }, measured, &device, false)
}

/// Adds the sums to one kernel's launches. If it has no line table, its lines are those of a listing of its code.
pub fn complete(launches: &mut [Launch], report: &mut Report) {
    launches.iter_mut().for_each(kernel::add_sums);
    let instructions = || launches.iter().flat_map(|launch| &launch.instructions);
    let code: BTreeMap<_, _> = instructions().map(|it| (it.offset.unwrap_or(0), it.sass.clone())).collect();
    if code.is_empty() || instructions().any(|it| it.file.is_some()) {
        return;
    }
    let name = readable(&launches[0].kernel);
    let stem: String =
        name.split('<').next().and_then(|it| it.rsplit("::").next()).unwrap_or_default().chars().take(40).collect();
    let files = (1..).map(|copy| if copy == 1 { format!("{stem}.sass") } else { format!("{stem}-{copy}.sass") });
    let file = files.into_iter().find(|file| !report.sources.contains_key(file)).unwrap_or_default();
    let offsets: Vec<_> = code.keys().copied().collect();
    for instruction in launches.iter_mut().flat_map(|launch| &mut launch.instructions) {
        let line = offsets.partition_point(|&offset| Some(offset) <= instruction.offset);
        (instruction.file, instruction.line) = (Some(file.clone()), Some(line as u32));
    }
    report.sources.insert(file, code.into_iter().map(|(offset, sass)| format!("/*{offset:04x}*/ {sass}\n")).collect());
}

pub fn finish(mut report: Report, mut measured: Measured, device: &Device, is_extrapolated: bool) -> (Report, Gpu) {
    measured.gpu = match (&*device.name, device.capability) {
        ("", 0) => "GPU that the export does not name".into(),
        ("", capability) => format!("GPU of compute capability {}.{}", capability / 10, capability % 10),
        _ => device.name.clone(),
    };
    let gpu = device.description();
    if device.capability > 0 {
        warpsight_profile::add_limits(&mut report, &gpu);
        // Another card of the generation has the same occupancy, but other peaks.
        report.peaks.take_if(|_| gpu.name != device.name);
    }
    report.kernels.iter().for_each(|kernel| report.totals.add_all(&kernel.metrics));
    let lines = || report.kernels.iter().flat_map(|kernel| &kernel.lines);
    let named: BTreeSet<_> = lines().flat_map(|line| &line.file).collect();
    report.sources.retain(|file, _| named.contains(file));
    let sums = lines().map(|line| &line.metrics).chain([&report.totals]).map(|metrics| (metrics, is_extrapolated));
    for (metrics, is_extrapolated) in sums.chain(report.launches.iter().map(|launch| (&launch.metrics, false))) {
        for (name, _) in metrics.iter() {
            let is_estimate = matches!(name, Metric::StallCycles(_) | Metric::StallCyclesCaused(_) | Metric::Busy(_))
                || name.name().contains("pcsamp");
            let is_sampled = is_estimate || is_extrapolated && name != Metric::Duration;
            report.basis.entry(name).or_insert(if is_sampled { Basis::Sampled } else { Basis::Measured });
        }
    }
    let analyses = [
        (lines().next().is_some(), Analysis::Counters),
        (report.kernels.iter().any(|it| it.timing.is_some()), Analysis::Stalls),
    ];
    let report = Report {
        format: FORMAT,
        capability: device.capability,
        gpu: measured.gpu.clone(),
        analyses: analyses.into_iter().filter_map(|(has, analysis)| has.then_some(analysis)).collect(),
        measured: Some(Measured { alone: true, ..measured }),
        ..report
    };
    (report, gpu)
}
