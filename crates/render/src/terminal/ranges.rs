//! The launches in each NVTX range.

use super::Screen;
use crate::{BOLD, printable};
use std::fmt::{self, Formatter};
use warpsight_report::measured::duration;
use warpsight_report::words::{counted, number};
use warpsight_report::{Analysis, Metric, Report};

const RANGES_SHOWN: usize = 6;
const RANGES_SHOWN_IF_VERBOSE: usize = 30;

#[derive(Default)]
struct Range<'a> {
    name: &'a str,
    launches: u64,
    instructions: f64,
    nanoseconds: f64,
    /// In the order of their first launches, and no more than can be shown.
    inner: Vec<Range<'a>>,
}

pub fn write(f: &mut Formatter, screen: &Screen) -> fmt::Result {
    let report = screen.report;
    let limit = screen.limit(RANGES_SHOWN, RANGES_SHOWN_IF_VERBOSE);
    let (mut whole, mut some_left_out) = (Range::default(), false);
    let mut count = 0;
    for launch in &report.launches {
        let mut range = &mut whole;
        for name in &launch.ranges {
            let at = range.inner.iter().position(|it| it.name == name).unwrap_or(range.inner.len());
            if at == range.inner.len() && count == limit {
                some_left_out = true;
                break;
            } else if at == range.inner.len() {
                range.inner.push(Range { name, ..Range::default() });
                count += 1;
            }
            range = &mut range.inner[at];
            range.launches += 1;
            range.instructions += launch.metrics.get(Metric::Instructions);
            range.nanoseconds += launch.metrics.get(Metric::Duration);
        }
    }
    if count == 0 {
        return Ok(());
    }
    writeln!(f, "{BOLD}NVTX ranges{BOLD:#}")?;
    whole.inner.iter().try_for_each(|range| row(f, report, range, 1))?;
    if some_left_out {
        screen.write_more(f, "more")?;
    }
    writeln!(f)
}

fn row(f: &mut Formatter, report: &Report, range: &Range, depth: usize) -> fmt::Result {
    let (name, launches) = ("  ".repeat(depth) + &printable(range.name), counted(range.launches, "launch"));
    write!(f, "{name:<40}{launches:>14}  {} warp instructions counted", number(range.instructions as u64))?;
    if report.analyses.contains(&Analysis::Stalls) {
        write!(f, ", {} modelled", duration(range.nanoseconds))?;
    }
    writeln!(f)?;
    range.inner.iter().try_for_each(|inner| row(f, report, inner, depth + 1))
}
