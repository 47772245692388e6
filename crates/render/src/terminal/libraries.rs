//! The calls of closed libraries, and the kernels of frameworks.

use super::Screen;
use crate::{BOLD, DIM, printable, short_path};
use std::fmt::{self, Formatter};
use warpsight_report::measured::duration;
use warpsight_report::words::{counted, number};
use warpsight_report::{Framework, LibraryCalls, Operator};

const ROWS_SHOWN: usize = 4;
const ROWS_SHOWN_IF_VERBOSE: usize = 30;

pub fn write(f: &mut Formatter, screen: &Screen) -> fmt::Result {
    for framework in [Framework::PyTorch, Framework::CuPy] {
        let own = screen.report.operators.iter().filter(|operator| operator.framework == framework);
        operators(f, screen, framework, own.collect())?;
    }
    library_calls(f, screen, screen.report.library_calls.iter().collect())
}

fn limit(screen: &Screen) -> usize {
    screen.limit(ROWS_SHOWN, ROWS_SHOWN_IF_VERBOSE)
}

fn more(f: &mut Formatter, screen: &Screen, rows: usize) -> fmt::Result {
    if rows > limit(screen) {
        screen.write_more(f, &format!("{} more", rows - limit(screen)))?;
    }
    Ok(())
}

fn operators(f: &mut Formatter, screen: &Screen, framework: Framework, mut rows: Vec<&Operator>) -> fmt::Result {
    if rows.is_empty() {
        return Ok(());
    }
    let launches = counted(rows.iter().map(|row| row.launches).sum(), "launch");
    let time = duration(rows.iter().map(|row| row.nanoseconds).sum());
    writeln!(
        f,
        "{BOLD}{framework:?}'s own kernels{BOLD:#}: {launches} in {time}, not analysed (see --framework-kernels)"
    )?;
    rows.sort_by(|a, b| b.nanoseconds.total_cmp(&a.nanoseconds));
    for row in rows.iter().take(limit(screen)) {
        let (name, launches) = (printable(&row.name), counted(row.launches, "launch"));
        let (time, instructions) = (duration(row.nanoseconds), number(row.instructions));
        writeln!(f, "  {name:<38}{launches:>14}{time:>12} modelled  {instructions} warp instructions counted")?;
    }
    more(f, screen, rows.len())?;
    writeln!(f, "  {DIM}Times are roofline estimates.{DIM:#}")?;
    if framework == Framework::PyTorch {
        writeln!(
            f,
            "  {DIM}cuDNN can't run here, so PyTorch uses its own kernels for convolutions and attention.{DIM:#}"
        )?;
    }
    writeln!(f)
}

fn library_calls(f: &mut Formatter, screen: &Screen, mut rows: Vec<&LibraryCalls>) -> fmt::Result {
    if rows.is_empty() {
        return Ok(());
    }
    let calls = counted(rows.iter().map(|row| row.calls).sum(), "call");
    let time = duration(rows.iter().map(|row| row.nanoseconds).sum());
    writeln!(f, "{BOLD}Libraries{BOLD:#}: {calls} in {time}, computed on the host, with no counters")?;
    rows.sort_by(|a, b| b.nanoseconds.total_cmp(&a.nanoseconds));
    for row in rows.iter().take(limit(screen)) {
        let name = printable(&format!("{} ({})", row.function, row.shape));
        write!(f, "  {name:<56}{:>12}{:>12} modelled", counted(row.calls, "call"), duration(row.nanoseconds))?;
        if let Some(call) = &row.call {
            write!(f, "  {}:{}", short_path(&call.file), call.line)?;
        }
        if row.skipped > 0 {
            write!(f, "  ({} left out to keep to the budget)", number(row.skipped))?;
        }
        writeln!(f)?;
    }
    more(f, screen, rows.len())?;
    writeln!(f, "  {DIM}Times are roofline estimates. The last bits of the results may differ from a GPU's.{DIM:#}\n")
}
