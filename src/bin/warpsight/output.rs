//! Where reports go.

use crate::pending_file::{Format, PendingFile, WriteFailure};
use anyhow::{Context, Result, ensure};
use clap::CommandFactory;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use warpsight_advice::manual;
use warpsight_render::{TuningTable, View, WhyTree, page, sarif, trace};
use warpsight_report::Report;

/// The files that a report can be written to.
#[derive(clap::Args)]
pub struct Outputs {
    /// Save the report as JSON, for `warpsight report` and `warpsight diff`
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Write the visual profiler: one page that works offline
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Write the findings as SARIF, for code scanning
    #[arg(long, value_name = "FILE")]
    pub sarif: Option<PathBuf>,
    /// Write the timeline as a trace for Perfetto or Chrome
    #[arg(long, value_name = "FILE")]
    pub trace: Option<PathBuf>,
}

/// The same, for an answer that has no findings or timeline of its own.
#[derive(clap::Args)]
pub struct Reports {
    /// Save the answer as JSON, for `warpsight report` and other programs
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write the answer as a page that works offline
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

impl Reports {
    pub fn prepare(&self, inputs: &[PathBuf]) -> Result<PendingOutputs> {
        Outputs { json: self.json.clone(), html: self.html.clone(), sarif: None, trace: None }.prepare(inputs)
    }
}

type Render = fn(&Report) -> Result<String>;

pub struct PendingOutputs(Vec<(PendingFile, Render)>);

impl Outputs {
    pub fn prepare(&self, inputs: &[PathBuf]) -> Result<PendingOutputs> {
        let formats: [(_, _, Render); _] = [
            (&self.json, Format::Json, |report| Ok(serde_json::to_string(report)?)),
            (&self.html, Format::Html, |report| Ok(page(report, &|kind| explanation(report, kind)))),
            (&self.sarif, Format::Sarif, |report| {
                Ok(sarif(report, &|kind| explanation(report, kind), &repository_root()?))
            }),
            (&self.trace, Format::Trace, |report| Ok(trace(report))),
        ];
        let mut files: Vec<(PendingFile, _)> = Vec::new();
        for (path, format, render) in formats {
            let Some(path) = path else { continue };
            let file = PendingFile::new(path, format, inputs)?;
            let is_taken = files.iter().any(|(other, _)| file.collides_with(other));
            ensure!(!is_taken, "can't write two formats to {}", path.display());
            files.push((file, render));
        }
        Ok(PendingOutputs(files))
    }
}

impl PendingOutputs {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A file that fails does not cost the others.
    pub fn write(self, report: &Report) -> Result<()> {
        let write = |(file, render): (PendingFile, Render)| {
            file.spare(report.sources.keys())?;
            file.finish(render(report)?.as_bytes())
        };
        Vec::from_iter(self.0.into_iter().map(write)).into_iter().collect()
    }
}

/// A kind's page without its title, or a metric's meaning.
pub fn explanation(report: &Report, kind: &str) -> Option<String> {
    let mut of_kind = report.findings.iter().filter(|finding| finding.kind == kind);
    manual::explanation(kind, of_kind.all(warpsight_advice::is_in_fortran)).or_else(|| manual::metric_meaning(kind))
}

/// That of the Git checkout around the current folder, or else the current folder.
fn repository_root() -> Result<PathBuf> {
    let here = std::env::current_dir()?;
    Ok(here.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&here).into())
}

/// What `tune` or `why` found. It is empty for any other report.
pub fn answer(report: &Report) -> String {
    let tuning = report.tuning.iter().map(|tuning| TuningTable(tuning).to_string());
    tuning.chain(report.why.iter().map(|tree| WhyTree(tree).to_string())).collect()
}

pub fn show(report: &Report, view: &View) {
    // If no one reads stderr any more, the files and the exit status still matter.
    let _ = anstream::stderr().write_all(view.render(report).as_bytes());
}

/// A line on stderr. Unlike `eprintln!`, it does not panic if the terminal has gone.
pub fn tell(message: &str) {
    let _ = writeln!(std::io::stderr(), "warpsight: {message}");
}

/// The same for whole lines, which may quote the user's text.
pub fn say(lines: &[String]) {
    for line in lines {
        let _ = writeln!(std::io::stderr(), "{}", line.replace(char::is_control, " "));
    }
}

pub fn explain(name: &str, all: bool) -> Result<u8> {
    let text = match name {
        _ if all => manual::reference(),
        "" => manual::index(),
        _ => manual::page(name).map_err(anyhow::Error::msg)?,
    };
    print(&text)
}

pub fn completions(shell: clap_complete::Shell) -> Result<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut crate::arguments::Command::command(), "warpsight", &mut script);
    print(&String::from_utf8_lossy(&script))
}

/// In colour only on a terminal.
pub fn print(text: &str) -> Result<u8> {
    write_stdout(anstream::stdout(), text.as_bytes())
}

/// Exactly these bytes.
pub fn print_bytes(bytes: &[u8]) -> Result<u8> {
    write_stdout(std::io::stdout(), bytes)
}

/// A reader that stops early, as `head` does, is no failure.
fn write_stdout(mut stdout: impl Write, bytes: &[u8]) -> Result<u8> {
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error).context(WriteFailure("to stdout".into())),
        _ => Ok(0),
    }
}
