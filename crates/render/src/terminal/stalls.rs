//! A kernel's modelled time: what bounds it, why its warps stall, and the lines to blame.

use super::{percent, selection};
use crate::{BOLD, DIM, printable, short_path};
use std::collections::BTreeMap;
use std::fmt::{self, Formatter};
use warpsight_report::measured::duration as time;
use warpsight_report::stalls::{Group, Reason};
use warpsight_report::timing::{Occupancy, Timing};
use warpsight_report::words::list;
use warpsight_report::{Kernel, Metric, Report};

/// Smaller shares are left to the JSON.
const NOTABLE_STALL: f64 = 0.05;
const NOTABLE_USE: f64 = 0.1;
const UNITS_SHOWN: usize = 4;
/// A line is named if it causes this much of a reason's stalls.
const NOTABLE_CAUSE: f64 = 0.2;
const CAUSES_SHOWN: usize = 2;

pub fn write(f: &mut Formatter, report: &Report, kernel: &Kernel, has_one_shape: bool) -> fmt::Result {
    let Some(timing) = &kernel.timing else { return Ok(()) };
    let nanoseconds = kernel.metrics.get(Metric::Duration);
    let each = if kernel.launches > 1 {
        format!("; {} a launch", time(nanoseconds / kernel.launches as f64))
    } else {
        String::new()
    };
    let basis = report.basis_of(Metric::Duration, warpsight_report::Basis::Modelled);
    writeln!(f, "  {:<22}{:>15}  {basis}{each}", "time", time(nanoseconds))?;
    for caveat in &timing.caveats {
        writeln!(f, "  {}", caveat.sentence())?;
    }
    writeln!(f, "  {BOLD}{}{BOLD:#}", printable(&timing.sentence))?;
    use_of_peak(f, timing)?;
    // Over several shapes it means nothing, and the table has each one's.
    if has_one_shape {
        occupancy(f, &timing.occupancy)?;
    }
    let share = |reason: Reason| timing.stalls.get(&reason).copied().unwrap_or(0.0);
    let groups = largest_first(Group::ALL.map(|group| (group, group.reasons().map(share).sum())), NOTABLE_STALL);
    for (group, whole) in groups {
        writeln!(f, "  {:>4} {}", percent(whole), group.name())?;
        let reasons = group.reasons().map(|reason| (reason, share(reason)));
        for (reason, part) in largest_first(reasons, NOTABLE_STALL / 2.0) {
            writeln!(f, "       {:>4} {}: {DIM}warps wait {}{DIM:#}", percent(part), reason.name(), reason.brief())?;
            if reason != Reason::NotSelected && part >= NOTABLE_STALL {
                causes(f, report, kernel, reason)?;
            }
        }
    }
    let note = report.findings.iter().find(|finding| selection::is_stall_note(finding, &kernel.kernel));
    match note.and_then(|note| note.help.as_ref()) {
        Some(help) => writeln!(f, "  {BOLD}help{BOLD:#}: {}", printable(help)),
        None => Ok(()),
    }
}

fn use_of_peak(f: &mut Formatter, timing: &Timing) -> fmt::Result {
    let units = largest_first(timing.utilisation.iter().map(|(&unit, &share)| (unit, share)), NOTABLE_USE);
    if !units.is_empty() {
        let units = units.iter().take(UNITS_SHOWN).map(|&(unit, share)| format!("{} {}", unit.name(), percent(share)));
        writeln!(f, "  {:<14}{}", "use of peak", list(units))?;
    }
    Ok(())
}

fn occupancy(f: &mut Formatter, occupancy: &Occupancy) -> fmt::Result {
    let (achieved, theoretical) = (percent(occupancy.achieved), percent(occupancy.theoretical));
    let limit = if occupancy.theoretical < 1.0 {
        format!(", limited by {}", occupancy.limiter.description())
    } else {
        String::new()
    };
    writeln!(f, "  {:<14}{achieved} achieved of {theoretical} theoretical{limit}", "occupancy")
}

fn causes(f: &mut Formatter, report: &Report, kernel: &Kernel, reason: Reason) -> fmt::Result {
    let (mut by_line, whole) = (BTreeMap::<_, f64>::new(), kernel.metrics.get(Metric::StallCycles(reason)).max(1.0));
    for line in &kernel.lines {
        if let Some(place) = line.file.as_ref().zip(line.line) {
            *by_line.entry(place).or_default() += line.metrics.get(Metric::StallCyclesCaused(reason)) / whole;
        }
    }
    for ((file, line), share) in largest_first(by_line, NOTABLE_CAUSE).into_iter().take(CAUSES_SHOWN) {
        let source = printable(report.source_line(file, line).unwrap_or_default());
        writeln!(f, "            {} from {DIM}{}:{line}{DIM:#}  {}", percent(share), short_path(file), source.trim())?;
    }
    Ok(())
}

fn largest_first<T>(shares: impl IntoIterator<Item = (T, f64)>, least: f64) -> Vec<(T, f64)> {
    let mut shares: Vec<_> = shares.into_iter().filter(|&(_, share)| share >= least).collect();
    shares.sort_by(|a, b| b.1.total_cmp(&a.1));
    shares
}
