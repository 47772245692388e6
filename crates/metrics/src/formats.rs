//! The layouts that existing scripts parse. Each takes only metrics that the report can give.

use crate::{Metric, Origin, Unit};
use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;
use warpsight_report::Metric as Stored;
use warpsight_report::words::number;
use warpsight_report::{Analysis, Launch, Report};

/// What those tools say of the profiled process.
pub struct Process<'a> {
    pub id: u32,
    pub name: &'a str,
}

/// Each kernel's name with its parameters' types.
fn signatures(report: &Report) -> HashMap<&str, String> {
    let signature = |mangled: &str| {
        let symbol = cpp_demangle::Symbol::new(mangled).ok().filter(|_| mangled.starts_with("_Z"));
        let text = symbol.and_then(|symbol| symbol.demangle(&Default::default()).ok());
        text.as_deref().unwrap_or(mangled).replace(char::is_control, " ")
    };
    report.kernels.iter().map(|kernel| (&*kernel.kernel, signature(&kernel.kernel))).collect()
}

fn as_nvprof(metric: &Metric, value: f64) -> String {
    match metric.unit {
        Unit::Count(_) => format!("{:.0}", value.floor()),
        Unit::Ratio(_) => format!("{value:.6}"),
        Unit::Percent => format!("{value:.2}%"),
    }
}

/// nvprof's summary: a table of `events`, then one of `metrics`.
pub fn nvprof_table(report: &Report, process: &Process, events: &[&Metric], metrics: &[&Metric]) -> String {
    let (signatures, mut by_kernel) = (signatures(report), BTreeMap::<_, Vec<&Launch>>::new());
    for launch in &report.launches {
        by_kernel.entry(signatures.get(&*launch.kernel).unwrap_or(&launch.kernel)).or_default().push(launch);
    }
    let mut text = format!("=={0}== Profiling application: {1}\n=={0}== Profiling result:\n", process.id, process.name);
    for (kind, chosen) in [("Event", events), ("Metric", metrics)].into_iter().filter(|(_, it)| !it.is_empty()) {
        let width = chosen.iter().map(|metric| metric.name.len()).fold(40, usize::max);
        let row = |invocations: &str, name: &str, title: &str, [min, max, mean, total]: [&str; 4]| match kind {
            "Event" => format!("{invocations:>11}  {name:>width$}  {min:>10}  {max:>10}  {mean:>10}  {total:>10}\n"),
            _ => format!("{invocations:>11}  {name:>width$}  {title:>40}  {min:>10}  {max:>10}  {mean:>10}\n"),
        };
        let _ = writeln!(text, "=={}== {kind} result:", process.id);
        text += &row("Invocations", &format!("{kind} Name"), "Metric Description", ["Min", "Max", "Avg", "Total"]);
        let _ = writeln!(text, "Device \"{} (0)\"", report.gpu);
        for (kernel, launches) in &by_kernel {
            let _ = writeln!(text, "    Kernel: {kernel}");
            for metric in chosen {
                let values: Vec<_> = launches.iter().map(|launch| metric.value(report, launch)).collect();
                let total: f64 = values.iter().sum();
                let [min, max] = [f64::min, f64::max].map(|pick| values.iter().copied().fold(values[0], pick));
                let figures = [min, max, total / values.len() as f64, total].map(|value| as_nvprof(metric, value));
                let title = match metric.origin {
                    Origin::NvprofMetric => metric.title.clone(),
                    _ => metric.definition.chars().take(40).collect(),
                };
                text += &row(&values.len().to_string(), &metric.name, &title, figures.each_ref().map(|it| &**it));
            }
        }
        text.push('\n');
    }
    text
}

/// A spreadsheet would take a cell that starts with one of these for a formula.
fn csv_row(cells: &[&str]) -> String {
    let quoted = |cell: &&str| {
        let guard = if cell.starts_with(['=', '+', '-', '@']) { "'" } else { "" };
        format!("\"{guard}{}\"", cell.replace('"', "\"\"").replace(char::is_control, " "))
    };
    cells.iter().map(quoted).collect::<Vec<_>>().join(",") + "\n"
}

/// What `ncu --csv --print-units base --metrics` prints: a row for each launch and metric. Each GPU is a device.
pub fn nsight_csv(gpus: &[(&Report, Vec<&Metric>)], process: &Process) -> String {
    let heading = "ID,Process ID,Process Name,Host Name,Kernel Name,Context,Stream,Block Size,Grid Size,Device,CC,\
                   Section Name,Metric Name,Metric Unit,Metric Value";
    let (mut text, mut ids) = (csv_row(&heading.split(',').collect::<Vec<_>>()), 0u64..);
    for (device, (report, metrics)) in gpus.iter().enumerate() {
        let (signatures, capability) =
            (signatures(report), format!("{}.{}", report.capability / 10, report.capability % 10));
        for (launch, id) in report.launches.iter().zip(&mut ids) {
            let kernel =
                signatures.get(&*launch.kernel).unwrap_or(&launch.kernel).replace('*', " *").replace("* *", "**");
            let [block, grid] = [launch.block, launch.grid].map(|[x, y, z]| format!("({x}, {y}, {z})"));
            let [id, pid, device] = [id, process.id.into(), device as u64].map(|number| number.to_string());
            for metric in metrics {
                let hundredths = (100.0 * metric.value(report, launch)).round() as u64;
                let with_decimals = format!("{}.{:02}", number(hundredths / 100), hundredths % 100);
                let (unit, value) = match metric.unit {
                    Unit::Count(unit) => (unit, number(hundredths / 100)),
                    Unit::Ratio(unit) => (unit, with_decimals),
                    Unit::Percent => ("%", with_decimals),
                };
                let place =
                    [&*id, &pid, process.name, "127.0.0.1", &kernel, "1", "7", &block, &grid, &device, &capability];
                text +=
                    &csv_row(&[&place[..], &["Command line profiler metrics", &metric.name, unit, &value]].concat());
            }
        }
    }
    text
}

/// The log that `COMPUTE_PROFILE=1` used to leave. It has no `cputime`, and a `gputime` only where that is modelled.
pub fn profiler_log(report: &Report, counters: &[&Metric]) -> String {
    let is_timed = report.analyses.contains(&Analysis::Stalls);
    let columns = ["method"].into_iter().chain(is_timed.then_some("gputime")).chain(["occupancy"]);
    let columns: Vec<_> = columns.chain(counters.iter().map(|metric| &*metric.name)).collect();
    let mut text = format!("# CUDA_PROFILE_LOG_VERSION 2.0\n# CUDA_DEVICE 0 {}\n# CUDA_CONTEXT 1\n", report.gpu);
    let _ = writeln!(text, "{}", columns.join(","));
    for launch in &report.launches {
        let time = is_timed.then(|| format!("{:.3}", launch.metrics.get(Stored::Duration) / 1e3));
        let occupancy = format!("{:.3}", launch.metrics.get(Stored::TheoreticalOccupancy) / 100.0);
        let figures = counters.iter().map(|metric| as_nvprof(metric, metric.value(report, launch)));
        let values = [launch.kernel.clone()].into_iter().chain(time).chain([occupancy]).chain(figures);
        text.extend(columns.iter().zip(values).map(|(name, value)| format!("{name}=[ {value} ] ")));
        text.push('\n');
    }
    text
}
