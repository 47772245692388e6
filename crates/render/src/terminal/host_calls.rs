//! The lines whose CUDA calls take the host longest.

use crate::{BOLD, DIM, printable, short_path};
use std::fmt::{self, Formatter};
use warpsight_report::Report;
use warpsight_report::measured::duration;
use warpsight_report::words::counted;

const LINES_SHOWN: usize = 5;
/// In nanoseconds. Calls that take less in all are not worth a table.
const NOTABLE: u64 = 1_000_000;

pub fn write(f: &mut Formatter, report: &Report) -> fmt::Result {
    if !report.timeline.timed || report.host_calls.iter().map(|call| call.overhead).sum::<u64>() < NOTABLE {
        return Ok(());
    }
    writeln!(f, "{BOLD}The host's calls{BOLD:#} {DIM}(modelled){DIM:#}")?;
    for call in report.host_calls.iter().take(LINES_SHOWN) {
        let place = call.lines.first().map(|at| format!("{}:{}", short_path(&at.file), at.line)).unwrap_or_default();
        let [overhead, waited] = [call.overhead, call.waited].map(|time| duration(time as f64));
        let waiting = if call.waited > 0 { format!(", and {waited} waiting") } else { String::new() };
        writeln!(
            f,
            "  {:<26}{:>14}  {overhead}{waiting}  {DIM}{place}{DIM:#}",
            printable(&call.api),
            counted(call.calls, "call")
        )?;
    }
    writeln!(f)
}
