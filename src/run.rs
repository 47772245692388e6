//! `warpsight run`

use crate::arguments::{Only, Run};
use crate::output::{self, PendingFile};
use crate::session::Session;
use anyhow::Result;
use warpsight_report::{Analysis, Exit};

/// Returns the program's own exit status.
pub fn run(arguments: &Run) -> Result<u8> {
    let json = arguments.json.as_deref().map(|path| PendingFile::new(path, &arguments.program.inputs)).transpose()?;
    let all =
        [(Only::Counters, Analysis::Counters), (Only::Checks, Analysis::Checks), (Only::Stalls, Analysis::Stalls)];
    let chosen = all.into_iter().filter(|(only, _)| arguments.only.is_empty() || arguments.only.contains(only));
    let session = Session::new(&arguments.program, chosen.map(|(_, analysis)| analysis).collect())?;
    let executable = session.build(&session.job)?;
    let report = session.profile(session.command(&executable), &session.settings)?;
    output::show(&report);
    if let Some(json) = json {
        json.finish(&serde_json::to_vec(&report)?)?;
    }
    Ok(match report.exit {
        Exit::Status(status) => status as u8,
        Exit::Signal(signal) => 128 + signal as u8,
    })
}
