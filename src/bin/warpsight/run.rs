//! `warpsight run`

use crate::arguments::{Only, Run, Tool};
use crate::{gate, output};
use anyhow::Result;
use warpsight::{Checks, RunOptions};
use warpsight_report::Analysis;

/// Returns the program's own exit status.
pub fn run(arguments: &Run) -> Result<u8> {
    let files = arguments.outputs.prepare(&arguments.program.inputs)?;
    let metrics = arguments.metrics.prepare(&arguments.program.inputs)?;
    let mut report = warpsight::run(&arguments.program.job(), &options(arguments))?;
    metrics.add_to(&mut report);
    output::show(&report, &arguments.viewing.view(&arguments.deny));
    files.write(&report)?;
    metrics.write(&report)?;
    Ok(gate::exit_status(arguments, &report))
}

fn options(arguments: &Run) -> RunOptions {
    let all =
        [(Only::Counters, Analysis::Counters), (Only::Checks, Analysis::Checks), (Only::Stalls, Analysis::Stalls)];
    let only =
        if arguments.only.is_empty() && !arguments.tool.is_empty() { &[Only::Checks] } else { &arguments.only[..] };
    let chosen = all.into_iter().filter(|(analysis, _)| only.is_empty() || only.contains(analysis));
    let uses = |tool| arguments.tool.contains(&tool);
    RunOptions {
        analyses: chosen.map(|(_, analysis)| analysis).collect(),
        checks: (!arguments.tool.is_empty()).then(|| Checks {
            memory: uses(Tool::Memcheck),
            races: uses(Tool::Racecheck),
            uninitialized: uses(Tool::Initcheck),
            synchronization: uses(Tool::Synccheck),
        }),
        schedules: arguments.schedules,
        seed: arguments.seed,
        print: arguments.printing.request(),
        measuring: arguments.measuring.chosen(),
    }
}
