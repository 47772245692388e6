//! What a real GPU did, alone or beside the simulation.

use crate::{BAD, BOLD, DIM, kernels, printable, stalls};
use std::collections::BTreeMap;
use std::fmt::{self, Formatter};
use warpsight_report::measured::{Activity, Comparison, KernelTimes, Measured, Work, duration};
use warpsight_report::stalls::Reason;
use warpsight_report::timeline::OperationKind;
use warpsight_report::words::{counted, number};
use warpsight_report::{Metric, Report};

const KERNELS_SHOWN: usize = 20;
const NAME_WIDTH: usize = 72;
const TIMELINE_WIDTH: usize = 64;
const STREAMS_SHOWN: usize = 8;

pub fn write(f: &mut Formatter, report: &Report) -> fmt::Result {
    let Some(measured) = &report.measured else { return Ok(()) };
    if measured.alone {
        times(f, measured)?;
        details(f, report, measured)?;
    } else {
        writeln!(f, "{BOLD}warpsight{BOLD:#}: measured on a real {}\n", printable(&measured.gpu))?;
        measured.times.iter().filter(|it| !it.comparisons.is_empty()).try_for_each(|it| beside(f, it))?;
        times(f, measured)?;
    }
    measured.activity.iter().filter(|it| it.span > 0).try_for_each(|it| activity(f, it))?;
    measured.notes.iter().try_for_each(|note| writeln!(f, "{BOLD}warpsight{BOLD:#}: {}\n", printable(note)))
}

fn short_name(name: &str) -> String {
    match name.char_indices().nth(NAME_WIDTH) {
        Some((end, _)) => printable(&name[..end]) + "...",
        None => printable(name),
    }
}

/// The kernels that have no simulation to stand beside.
fn times(f: &mut Formatter, measured: &Measured) -> fmt::Result {
    let whole = measured.times.iter().map(|it| it.as_run.total as f64).sum::<f64>().max(1.0);
    let kernels: Vec<_> = measured.times.iter().filter(|it| it.comparisons.is_empty() && it.as_run.total > 0).collect();
    if kernels.is_empty() {
        return Ok(());
    }
    let [time, launches, mean, least, most] = ["time", "launches", "mean", "least", "most"];
    writeln!(f, "{DIM}share{time:>11}{launches:>10}{mean:>11}{least:>11}{most:>11}  measured{DIM:#}")?;
    for KernelTimes { name, as_run: it, .. } in kernels.iter().take(KERNELS_SHOWN) {
        let [time, mean, least, most] = [it.total as f64, it.mean(), it.least as f64, it.most as f64].map(duration);
        let (share, launches) = (100.0 * it.total as f64 / whole, number(it.launches));
        writeln!(f, "{share:>4.0}%{time:>11}{launches:>10}{mean:>11}{least:>11}{most:>11}  {}", short_name(name))?;
    }
    if let Some(more @ 1..) = kernels.len().checked_sub(KERNELS_SHOWN) {
        writeln!(f, "{DIM}and {} more, which --json lists{DIM:#}", counted(more as u64, "kernel"))?;
    }
    writeln!(f)
}

fn details(f: &mut Formatter, report: &Report, measured: &Measured) -> fmt::Result {
    let longest = measured.times.iter().take(KERNELS_SHOWN);
    for kernel in longest.filter_map(|times| report.kernels.iter().find(|it| it.kernel == times.kernel)) {
        let kernel = &warpsight_report::Kernel { name: short_name(&kernel.name), ..kernel.clone() };
        if !kernel.lines.is_empty() {
            kernels::write(f, report, kernel)?;
        } else if kernel.timing.is_some() {
            writeln!(f, "{BOLD}{}{BOLD:#}", kernel.name)?;
            if kernel.metrics.get(Metric::Instructions) > 0.0 {
                kernels::counters(f, report, kernel)?;
            }
            stalls::write(f, report, kernel)?;
            writeln!(f)?;
        }
    }
    Ok(())
}

fn beside(f: &mut Formatter, kernel: &KernelTimes) -> fmt::Result {
    let name = short_name(&kernel.name);
    let gap = " ".repeat(32usize.saturating_sub(name.chars().count()));
    writeln!(f, "{BOLD}{name}{BOLD:#}{gap}{DIM}{:>15}{:>15}{DIM:#}", "simulated", "measured")?;
    for Comparison { metric, label, simulated, measured, disagrees } in &kernel.comparisons {
        let is_share = Reason::named(metric).is_some();
        let [left, right] = [simulated, measured].map(|&value| match Metric::named(metric) {
            Metric::Duration => duration(value),
            _ if is_share => format!("{:.0}%", 100.0 * value),
            _ => number(value as u64),
        });
        let difference = match 100.0 * (simulated / measured - 1.0) {
            _ if is_share => format!("{:+.0} points", 100.0 * (simulated - measured)),
            _ if simulated == measured => "the same".into(),
            percent if percent.is_finite() => format!("{percent:+.1}%"),
            _ => "none measured".into(),
        };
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

fn activity(f: &mut Formatter, activity: &Activity) -> fmt::Result {
    let (span, busy) = (duration(activity.span as f64), 100.0 * activity.busy as f64 / activity.span as f64);
    writeln!(f, "{BOLD}timeline{BOLD:#}  {DIM}measured; the GPU works for {busy:.0}% of {span}{DIM:#}")?;
    for &Work { kind, pageable, count, duration: time, bytes } in &activity.totals {
        let label = ["launches", "copies to device", "copies to host", "copies on device", "copies on host", "fills"];
        let label = format!("{}{}", label[kind as usize], if pageable { ", pageable" } else { "" });
        let rate = format!("  {} at {:.1} GB/s", counted(bytes, "byte"), bytes as f64 / time.max(1) as f64);
        let rate = if kind == OperationKind::Launch { "" } else { &rate };
        writeln!(f, "  {label:<28}{:>10}{:>11}{rate}", number(count), duration(time as f64))?;
    }
    streams(f, activity)?;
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
