//! Says what a run did not do.

use crate::{BAD, BOLD};
use std::fmt::{self, Formatter};
use warpsight_report::words::{counted, list};
use warpsight_report::{Ending, ShortCuts};

pub fn write(f: &mut Formatter, short_cuts: &ShortCuts) -> fmt::Result {
    let mut line = |text: String| writeln!(f, "{BOLD}warpsight{BOLD:#}: {text}");
    if short_cuts.reused_launches > 0 {
        let launches = counted(short_cuts.reused_launches, "launch");
        line(format!("reused an identical earlier launch for {launches}, which changes no result (see --no-reuse)"))?;
    }
    let left_out = [(short_cuts.unanalysed_launches, "ran unanalysed"), (short_cuts.skipped_launches, "did not run")];
    let left_out = left_out.into_iter().filter(|&(count, _)| count > 0);
    let left_out = list(left_out.map(|(count, what)| format!("{} {what}", counted(count, "launch"))));
    if !left_out.is_empty() {
        line(format!("{BAD}to keep to the budget, {left_out}{BAD:#}; the figures and checks leave them out"))?;
    }
    match short_cuts.ended_by {
        Some(Ending::Budget) => line(format!(
            "{BAD}the budget ran out, and the program was ended{BAD:#}; the report covers what ran until then"
        )),
        Some(Ending::LastLaunch) => line("the program was ended after the last chosen launch".into()),
        None => Ok(()),
    }
}
