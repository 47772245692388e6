//! What a real GPU did, alone or beside the simulation.

use super::Screen;
use super::table::Table;
use crate::{BAD, BOLD, DIM, printable};
use std::collections::BTreeMap;
use std::fmt::{self, Formatter};
use warpsight_report::measured::{Activity, Comparison, KernelTimes, Measured, Times, Work, duration};
use warpsight_report::stalls::Reason;
use warpsight_report::timeline::OperationKind;
use warpsight_report::words::{counted, number};
use warpsight_report::{Kernel, Metric, Report};

const KERNELS_SHOWN: usize = 8;
const KERNELS_SHOWN_IF_VERBOSE: usize = 20;
const TIMELINE_WIDTH: usize = 64;
const STREAMS_SHOWN: usize = 8;

pub fn write(f: &mut Formatter, screen: &Screen) -> fmt::Result {
    let Some(measured) = &screen.report.measured else { return Ok(()) };
    if !measured.alone {
        writeln!(f, "{BOLD}warpsight{BOLD:#}: measured on a real {}\n", printable(&measured.gpu))?;
    }
    if screen.view.verbose {
        let mut compared = measured.times.iter().filter(|kernel| !kernel.comparisons.is_empty());
        compared.try_for_each(|kernel| beside(f, screen, kernel))?;
        times(f, screen, measured)?;
    } else if !measured.alone {
        times_beside(f, screen, measured)?;
    }
    measured.activity.iter().filter(|it| it.span > 0).try_for_each(|it| activity(f, screen, it))?;
    measured.notes.iter().try_for_each(|note| writeln!(f, "{BOLD}warpsight{BOLD:#}: {}\n", printable(note)))
}

/// Of the longest kernels, those of which more than the time is known.
pub fn profiled_kernels<'a>(report: &'a Report, measured: &Measured) -> Vec<&'a Kernel> {
    let longest = measured.times.iter().take(KERNELS_SHOWN_IF_VERBOSE);
    let kernels = longest.filter_map(|times| report.kernels.iter().find(|kernel| kernel.kernel == times.kernel));
    kernels.filter(|kernel| !kernel.lines.is_empty() || kernel.timing.is_some()).collect()
}

fn write_table(f: &mut Formatter, screen: &Screen, table: &Table, left_out: usize) -> fmt::Result {
    table.write(f)?;
    if left_out > 0 {
        screen.write_more(f, &counted(left_out as u64, "more kernel"))?;
    }
    writeln!(f)
}

/// How each kernel's time varies, if it has no simulation to stand beside.
fn times(f: &mut Formatter, screen: &Screen, measured: &Measured) -> fmt::Result {
    let has_row = |kernel: &&KernelTimes| {
        let repeats_the_overview = measured.alone && kernel.as_run.launches == 1;
        kernel.comparisons.is_empty() && kernel.as_run.total > 0 && !repeats_the_overview
    };
    let all: Vec<_> = measured.times.iter().filter(has_row).collect();
    if all.is_empty() {
        return Ok(());
    }
    let kernels = &all[..all.len().min(KERNELS_SHOWN_IF_VERBOSE)];
    let times = |time: fn(&Times) -> f64| kernels.iter().map(move |kernel| Some(duration(time(&kernel.as_run))));
    let mut table = Table::new("measured", kernels.iter().map(|kernel| screen.name(&kernel.kernel)).collect());
    table.figures("launches", kernels.iter().map(|kernel| Some(number(kernel.as_run.launches))));
    table.figures("time", times(|times| times.total as f64));
    table.figures("mean", times(Times::mean));
    table.figures("least", times(|times| times.least as f64));
    table.figures("most", times(|times| times.most as f64));
    write_table(f, screen, &table, all.len() - kernels.len())
}

/// A row for each kernel, with its modelled time beside the measured one.
fn times_beside(f: &mut Formatter, screen: &Screen, measured: &Measured) -> fmt::Result {
    let kernels = &measured.times[..measured.times.len().min(KERNELS_SHOWN)];
    if kernels.is_empty() {
        return Ok(());
    }
    let is_time = |comparison: &&Comparison| Metric::named(&comparison.metric) == Metric::Duration;
    let times: Vec<_> = kernels.iter().map(|kernel| kernel.comparisons.iter().find(is_time)).collect();
    let verdict = |kernel: &KernelTimes| {
        let disagrees = kernel.comparisons.iter().any(|comparison| comparison.disagrees);
        (!kernel.comparisons.is_empty()).then(|| if disagrees { "they disagree" } else { "they agree" }.into())
    };
    let mut table = Table::new("kernel", kernels.iter().map(|kernel| screen.name(&kernel.kernel)).collect());
    table.figures("as it runs", kernels.iter().map(|kernel| Some(duration(kernel.as_run.total as f64))));
    table.figures("from empty caches", kernels.iter().map(|kernel| Some(duration(kernel.cold?.total as f64))));
    table.figures("modelled", times.iter().map(|&time| Some(duration(time?.simulated))));
    table.figures("difference", times.iter().map(|&time| Some(difference(time?))));
    table.text("model and GPU", kernels.iter().map(verdict));
    write_table(f, screen, &table, measured.times.len() - kernels.len())
}

fn difference(&Comparison { ref metric, simulated, measured, .. }: &Comparison) -> String {
    match 100.0 * (simulated / measured - 1.0) {
        _ if Reason::named(metric).is_some() => format!("{:+.0} points", 100.0 * (simulated - measured)),
        _ if simulated == measured => "the same".into(),
        percent if percent.is_finite() => format!("{percent:+.1}%"),
        _ => "none measured".into(),
    }
}

/// Every figure of one kernel that was both simulated and measured.
fn beside(f: &mut Formatter, screen: &Screen, kernel: &KernelTimes) -> fmt::Result {
    let name = screen.name(&kernel.kernel);
    let gap = " ".repeat(32usize.saturating_sub(name.chars().count()));
    writeln!(f, "{BOLD}{name}{BOLD:#}{gap}{DIM}{:>15}{:>15}{DIM:#}", "simulated", "measured")?;
    for comparison in &kernel.comparisons {
        let Comparison { metric, label, simulated, measured, disagrees } = comparison;
        let is_share = Reason::named(metric).is_some();
        let [left, right] = [simulated, measured].map(|&value| match Metric::named(metric) {
            Metric::Duration => duration(value),
            _ if is_share => format!("{:.0}%", 100.0 * value),
            _ => number(value as u64),
        });
        let difference = difference(comparison);
        let verdict = if *disagrees { format!("{BAD}{difference}: they disagree{BAD:#}") } else { difference };
        writeln!(f, "  {:<30}{left:>15}{right:>15}  {verdict}", printable(label))?;
        if Metric::named(metric) == Metric::Duration && kernel.cold.is_some() {
            writeln!(f, "  {:<45}{:>15}", "time as the program runs", duration(kernel.as_run.total as f64))?;
        }
    }
    if let Some(launch) = kernel.profiled.filter(|_| kernel.as_run.launches > 1) {
        writeln!(
            f,
            "  {DIM}counts and stalls are those of launch {} of {}{DIM:#}",
            launch + 1,
            kernel.as_run.launches
        )?;
    }
    writeln!(f)
}

fn activity(f: &mut Formatter, screen: &Screen, activity: &Activity) -> fmt::Result {
    let (span, busy) = (duration(activity.span as f64), 100.0 * activity.busy as f64 / activity.span as f64);
    writeln!(f, "{BOLD}timeline{BOLD:#}  {DIM}measured; the GPU works for {busy:.0}% of {span}{DIM:#}")?;
    for &Work { kind, pageable, count, duration: time, bytes } in &activity.totals {
        let label = ["launches", "copies to device", "copies to host", "copies on device", "copies on host", "fills"];
        let label = format!("{}{}", label[kind as usize], if pageable { ", pageable" } else { "" });
        let rate = format!("  {} at {:.1} GB/s", counted(bytes, "byte"), bytes as f64 / time.max(1) as f64);
        let rate = if kind == OperationKind::Launch { "" } else { &rate };
        writeln!(f, "  {label:<28}{:>10}{:>11}{rate}", number(count), duration(time as f64))?;
    }
    if screen.view.verbose {
        streams(f, activity)?;
    }
    writeln!(f)
}

/// A row for each stream, in which each cell shows what took most of its time.
fn streams(f: &mut Formatter, activity: &Activity) -> fmt::Result {
    let end = activity.timeline.iter().map(|it| it.start.saturating_add(it.duration)).max().unwrap_or(0);
    let (cell, mut rows) = (end / TIMELINE_WIDTH as u64 + 1, BTreeMap::new());
    for span in &activity.timeline {
        let row = rows.entry((span.process, span.stream)).or_insert([[0u64; 3]; TIMELINE_WIDTH]);
        let (start, end) = (span.start, span.start.saturating_add(span.duration));
        let symbol = usize::from(span.kind != OperationKind::Launch) + usize::from(span.kind == OperationKind::Fill);
        for at in start / cell..=end / cell {
            let within = end.min((at + 1).saturating_mul(cell)) - start.max(at * cell);
            row[at as usize][symbol] = row[at as usize][symbol].saturating_add(within.max(1));
        }
    }
    for ((process, stream), row) in rows.into_iter().take(STREAMS_SHOWN) {
        let symbol = |times: [u64; 3]| times.into_iter().zip("#=~".chars()).max().filter(|&(time, _)| time > 0);
        let cells: String = row.into_iter().map(|times| symbol(times).map_or('.', |(_, symbol)| symbol)).collect();
        let label = if process == 0 { format!("stream {stream}") } else { format!("stream {process}:{stream}") };
        writeln!(f, "  {label:<12}{cells}")?;
    }
    writeln!(f, "  {DIM}{:<12}# launch  = copy  ~ fill  . idle, from 0 to {}{DIM:#}", "", duration(end as f64))
}
