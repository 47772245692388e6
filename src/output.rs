//! Where reports go.

use anyhow::{Context, Result, ensure};
use clap::CommandFactory;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use warpsight_advice::manual;
use warpsight_render::{Terminal, page, sarif, trace};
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

type Render = fn(&Report) -> Result<String>;

pub struct PendingOutputs(Vec<(PendingFile, Render)>);

impl Outputs {
    pub fn prepare(&self, inputs: &[PathBuf]) -> Result<PendingOutputs> {
        let formats: [(_, Render); _] = [
            (&self.json, |report| Ok(serde_json::to_string(report)?)),
            (&self.html, |report| Ok(page(report, &explanation))),
            (&self.sarif, |report| Ok(sarif(report, &explanation, &repository_root()?))),
            (&self.trace, |report| Ok(trace(report))),
        ];
        let mut files: Vec<(PendingFile, _)> = Vec::new();
        for (path, render) in formats.into_iter().filter_map(|(path, render)| Some((path.as_ref()?, render))) {
            let file = PendingFile::new(path, inputs)?;
            let is_taken = !file.is_stream && files.iter().any(|(other, _)| other.path == file.path);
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

/// A kind's page, without its title.
fn explanation(kind: &str) -> Option<String> {
    Some(manual::page(kind).ok()?.split_once("\n\n")?.1.into())
}

/// That of the Git checkout around the current folder, or else the current folder.
fn repository_root() -> Result<PathBuf> {
    let here = std::env::current_dir()?;
    Ok(here.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&here).into())
}

pub fn show(report: &Report) {
    // If no one reads stderr any more, the files and the exit status still matter.
    let _ = anstream::stderr().write_all(Terminal(report).to_string().as_bytes());
}

/// A line on stderr. Unlike `eprintln!`, it does not panic if the terminal has gone.
pub fn tell(message: &str) {
    let _ = writeln!(std::io::stderr(), "warpsight: {message}");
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

/// A reader that stops early, as `head` does, is no failure.
pub fn print(text: &str) -> Result<u8> {
    match anstream::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error).context("can't write the output"),
        _ => Ok(0),
    }
}

/// A file that appears whole or not at all.
pub struct PendingFile {
    path: PathBuf,
    is_stream: bool,
}

/// The shell may have pointed these at a file, which must not be replaced.
const OPEN_FILES: [&str; 4] = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];

impl PendingFile {
    /// Fails now, and not after a long run, if the file can't be written or is one of the `inputs`.
    pub fn new(path: &Path, inputs: &[PathBuf]) -> Result<Self> {
        let is_open = OPEN_FILES.iter().any(|it| path.starts_with(it));
        let path = &if is_open { path.into() } else { path.canonicalize().or_else(|_| std::path::absolute(path))? };
        let file = PendingFile { path: path.clone(), is_stream: is_open || path.exists() && !path.is_file() };
        ensure!(!file.path.is_dir(), "can't write {}: it is a folder", path.display());
        file.spare(inputs)?;
        if !file.is_stream {
            file.draft()?;
        }
        Ok(file)
    }

    fn spare(&self, inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<()> {
        let is_input = inputs.into_iter().any(|it| it.as_ref().canonicalize().is_ok_and(|input| input == self.path));
        ensure!(!is_input, "won't write over {}, which is an input", self.path.display());
        Ok(())
    }

    fn draft(&self) -> Result<tempfile::NamedTempFile> {
        let permissions = self.path.metadata().map_or(PermissionsExt::from_mode(0o666), |old| old.permissions());
        let draft =
            tempfile::Builder::new().permissions(permissions).tempfile_in(self.path.parent().unwrap_or(&self.path));
        draft
            .map_err(|error| std::io::Error::from(error.kind()))
            .with_context(|| format!("can't write {}", self.path.display()))
    }

    pub fn finish(self, bytes: &[u8]) -> Result<()> {
        let written = if self.is_stream {
            std::fs::File::options().append(true).open(&self.path).and_then(|mut stream| stream.write_all(bytes))
        } else {
            let mut draft = self.draft()?;
            draft.write_all(bytes).and_then(|()| Ok(draft.persist(&self.path).map(drop)?))
        };
        written.context(WriteFailure(self.path.display().to_string()))
    }
}

/// What was being written when an error came. It is shown even after Ctrl-C, as a result has been lost.
#[derive(Debug)]
pub struct WriteFailure(pub String);

impl std::fmt::Display for WriteFailure {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "can't write {}", self.0)
    }
}
