//! Where reports go.

use anyhow::{Context, Result, ensure};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use warpsight_advice::manual;
use warpsight_render::Terminal;
use warpsight_report::Report;

pub fn show(report: &Report) {
    // If no one reads stderr any more, the files and the exit status still matter.
    let _ = anstream::stderr().write_all(Terminal(report).to_string().as_bytes());
}

pub fn explain(name: &str, all: bool) -> Result<u8> {
    let text = match name {
        _ if all => manual::reference(),
        "" => manual::index(),
        _ => manual::page(name).map_err(anyhow::Error::msg)?,
    };
    let _ = std::io::stdout().write_all(text.as_bytes());
    Ok(0)
}

/// A file that appears whole or not at all.
pub struct PendingFile {
    path: PathBuf,
}

impl PendingFile {
    /// Fails now, and not after a long run, if the file can't be written or is one of the `inputs`.
    pub fn new(path: &Path, inputs: &[PathBuf]) -> Result<Self> {
        let file = PendingFile { path: path.canonicalize().or_else(|_| std::path::absolute(path))? };
        ensure!(!file.path.is_dir(), "can't write {}: it is a folder", path.display());
        let is_input = inputs.iter().any(|input| input.canonicalize().is_ok_and(|input| input == file.path));
        ensure!(!is_input, "won't write over {}, which is an input", path.display());
        if !file.is_stream() {
            file.draft()?;
        }
        Ok(file)
    }

    /// Such as /dev/stdout.
    fn is_stream(&self) -> bool {
        self.path.exists() && !self.path.is_file()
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
        let written = if self.is_stream() {
            std::fs::write(&self.path, bytes)
        } else {
            let mut draft = self.draft()?;
            draft.write_all(bytes).and_then(|()| Ok(draft.persist(&self.path).map(drop)?))
        };
        written.with_context(|| format!("can't write {}", self.path.display()))
    }
}
