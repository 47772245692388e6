//! Traces one element of an array back to where its value began.

use crate::session::Session;
use crate::{Job, Question};
use anyhow::{Context, Result, anyhow, ensure};
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Stdio};
use warpsight_report::{Analysis, Report};
use warpsight_sass::names;
use warpsight_values::why::Inquiry;

/// We end the program ourselves with it.
const SIGKILL: i32 = 9;

/// Says who wrote an element, from which values, and who wrote those. The answer is in [`Report::why`].
///
/// The program runs several times, with no input and its output hidden. Every launch runs in full, whatever the job's
/// filter, sample and budget.
pub fn why(job: &Job, question: Question) -> Result<Report> {
    let _turn = job.take_turn()?;
    let session = Session::new(job, vec![Analysis::Counters])?;
    let executable = session.executable(&session.build)?;
    let inquirer = session.inquirer(Inquiry::new(question));
    loop {
        let mut command = session.command(&executable);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        let status = inquirer.run(command, &job.stop.new_interrupt()).context("can't run the program")?;
        ensure!(!session.is_interrupted(), "interrupted");
        let needs_another = inquirer.inquiry.lock().expect("no holder panics").end_run();
        if !needs_another.map_err(|error| anyhow!("{error}{}", ending(status)))? {
            break;
        }
    }
    let mut tree = inquirer.inquiry.into_inner().expect("no holder panics").into_tree();
    if let Some(kernel) = inquirer.failure.get() {
        tree.notes.push(format!("a launch of `{}` failed, and `warpsight run` says why", names::readable(kernel)));
    }

    let mut report = job.empty_report()?;
    for location in tree.values.iter().flat_map(|value| &value.locations) {
        if !report.sources.contains_key(&location.file)
            && let Ok(text) = warpsight_source::read(&location.file)
        {
            report.sources.insert(location.file.clone(), text);
        }
    }
    report.why = Some(tree);
    Ok(report)
}

/// What to add to an error if the program did not end well.
fn ending(status: ExitStatus) -> String {
    if status.success() || status.signal() == Some(SIGKILL) {
        return String::new();
    }
    format!(". The program failed ({status}); it gets no stdin here, and `warpsight run` shows its output")
}
