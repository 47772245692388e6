//! `warpsight run`

use crate::arguments::{Only, Program, Run, Tool};
use crate::gate;
use crate::output;
use crate::schedules;
use crate::session::Session;
use crate::signals;
use anyhow::Result;
use std::path::Path;
use warpsight_profile::{Settings, Tools};
use warpsight_report::{Analysis, Exit, FORMAT, Gap, Report};

/// Returns the program's own exit status.
pub fn run(arguments: &Run) -> Result<u8> {
    let files = arguments.outputs.prepare(&arguments.program.inputs)?;
    let metrics = arguments.metrics.prepare(&arguments.program.inputs)?;
    let mut report = match (examine(arguments), signals::received()) {
        (Ok(report), None) => report,
        (Ok(report), Some(signal)) => Report { exit: Exit::Signal(signal), ..report },
        (Err(error), None) => return Err(error),
        // It came before the program started. An earlier run's files must not pass for this one's.
        (Err(_), Some(signal)) => empty_report(arguments, Exit::Signal(signal))?,
    };
    report.program = program_name(&arguments.program);
    metrics.add_to(&mut report);
    output::show(&report);
    files.write(&report)?;
    metrics.write(&report)?;
    Ok(gate::exit_status(arguments, &report))
}

fn examine(arguments: &Run) -> Result<Report> {
    match arguments.measuring.measure(&arguments.program)? {
        None => simulate(arguments),
        Some(measured) if arguments.measuring.measure_only || signals::received().is_some() => Ok(measured),
        Some(measured) => {
            let mut report = simulate(arguments)?;
            warpsight_measure::put_beside(&mut report, measured);
            Ok(report)
        }
    }
}

fn empty_report(arguments: &Run, exit: Exit) -> Result<Report> {
    let gpu = crate::gpus::load(&arguments.program.gpu)?.swap_remove(0);
    Ok(Report { format: FORMAT, capability: gpu.capability(), gpu: gpu.name, exit, ..Report::default() })
}

fn simulate(arguments: &Run) -> Result<Report> {
    let all =
        [(Only::Counters, Analysis::Counters), (Only::Checks, Analysis::Checks), (Only::Stalls, Analysis::Stalls)];
    let only =
        if arguments.only.is_empty() && !arguments.tool.is_empty() { &[Only::Checks] } else { &arguments.only[..] };
    let chosen = all.into_iter().filter(|(analysis, _)| only.is_empty() || only.contains(analysis));
    let mut session = Session::new(&arguments.program, chosen.map(|(_, analysis)| analysis).collect())?;
    let uses = |tool| arguments.tool.is_empty() || arguments.tool.contains(&tool);
    session.settings.tools = Tools {
        memory: uses(Tool::Memcheck),
        races: uses(Tool::Racecheck),
        uninitialized: uses(Tool::Initcheck),
        synchronization: uses(Tool::Synccheck),
    };
    session.settings.traces_nans = arguments.tool.is_empty();
    session.settings.engine.seed = arguments.seed;
    session.settings.sample = arguments.sample;
    let executable = session.build(&session.job)?;
    let settings = Settings { print: arguments.printing.request(), ..session.settings.clone() };
    let (mut report, _) = session.profile(session.command(&executable), &settings)?;
    let on_schedules = match arguments.schedules {
        None => Ok(Vec::from_iter(schedules::note_float_atomics(&report))),
        Some(count) => schedules::compare(&session, &executable, count, &report),
    };
    match on_schedules {
        Ok(findings) => report.findings.extend(findings),
        Err(_) if session.is_interrupted() => {}
        Err(why) => {
            let message = format!("the schedules could not be compared: {why:#}");
            report.gaps.push(Gap { message, ..Gap::default() });
        }
    }
    report.findings.sort_by_key(|finding| finding.severity);
    report.drop_allowed_findings();
    crate::gpus::compare(&session, arguments, &mut report);
    Ok(report)
}

/// A file by its whole path, as the report's other files are.
fn program_name(program: &Program) -> String {
    let given = program.inputs.first().map(AsRef::as_ref).or(program.arguments.first().map(Path::new));
    let given = given.unwrap_or(Path::new(""));
    given.canonicalize().unwrap_or(given.into()).to_string_lossy().into()
}
