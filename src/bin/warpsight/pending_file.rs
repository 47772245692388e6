//! An output file. It appears whole or not at all, and replaces only an earlier output of its kind.

use anyhow::{Context, Result, ensure};
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use warpsight_toolchain::Job;

/// The shell may have pointed these at a file, which must not be replaced.
const OPEN_FILES: [&str; 4] = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];
/// Every format shows itself within so many bytes.
const HEAD_BYTES: u64 = 1024;
/// With those that nvcc takes, the extensions of files that are the user's even if they are empty.
const OTHER_SOURCES: [&str; 5] = ["cuh", "h", "hpp", "ptx", "py"];

#[derive(Clone, Copy)]
pub enum Format {
    Json,
    Html,
    Sarif,
    Trace,
    Metrics,
    ProfileLog,
    GpuDescription,
}

impl Format {
    fn name(self) -> &'static str {
        match self {
            Format::Json => "saved report",
            Format::Html => "page of warpsight's",
            Format::Sarif => "SARIF log",
            Format::Trace => "trace",
            Format::Metrics => "table of metrics",
            Format::ProfileLog => "profile log",
            Format::GpuDescription => "result of `warpsight calibrate`",
        }
    }

    /// Blanks are ignored, as a file may have been through a formatter.
    fn begins(self, head: &[u8]) -> bool {
        let head: String = String::from_utf8_lossy(head).split_whitespace().collect();
        match self {
            Format::Json => head.starts_with(r#"{"format":"#) && head.contains(r#""gpu":"#),
            Format::Html => head.starts_with("<!doctypehtml>") && head.contains("<title>warpsight</title>"),
            Format::Sarif => head.starts_with(r#"{"$schema":"#) && head.contains("sarif"),
            Format::Trace => [r#"{"displayTimeUnit":"#, r#"{"traceEvents":"#].iter().any(|key| head.starts_with(key)),
            Format::Metrics => {
                head.starts_with(r#""ID","ProcessID","#) || head.starts_with("==") && head.contains("==Profiling")
            }
            Format::ProfileLog => head.starts_with("#CUDA_PROFILE_LOG_VERSION"),
            Format::GpuDescription => head.starts_with("#Writtenby`warpsightcalibrate`"),
        }
    }
}

pub struct PendingFile {
    path: PathBuf,
    format: Format,
    is_stream: bool,
}

impl PendingFile {
    /// Fails now, and not after a long run, if the file can't or must not be written.
    pub fn new(path: &Path, format: Format, inputs: &[PathBuf]) -> Result<Self> {
        let is_open = OPEN_FILES.iter().any(|open| path.starts_with(open));
        let path = if is_open { path.into() } else { path.canonicalize().or_else(|_| std::path::absolute(path))? };
        ensure!(!path.is_dir(), "can't write {}: it is a folder", path.display());
        let is_stream = is_open || path.exists() && !path.is_file();
        let file = PendingFile { path, format, is_stream };
        file.spare(inputs)?;
        if !file.is_stream {
            file.draft()?;
        }
        Ok(file)
    }

    pub fn collides_with(&self, other: &PendingFile) -> bool {
        !self.is_stream && self.path == other.path
    }

    pub fn spare(&self, inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<()> {
        let is_input =
            inputs.into_iter().any(|input| input.as_ref().canonicalize().is_ok_and(|path| path == self.path));
        ensure!(!is_input, "won't write over {}, which is an input", self.path.display());
        Ok(())
    }

    /// An empty file, as `mktemp` makes, may be replaced too.
    fn ensure_replaceable(&self) -> Result<()> {
        let Ok(old) = self.path.metadata() else { return Ok(()) };
        let path = self.path.display();
        let mut head = Vec::new();
        let read = File::open(&self.path).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head));
        read.with_context(|| format!("won't write over {path}, which can't be read"))?;
        let extension = self.path.extension().unwrap_or_default();
        let is_source = Job::takes(&self.path) || OTHER_SOURCES.iter().any(|source| extension == *source);
        ensure!(
            self.format.begins(&head) || head.is_empty() && !is_source,
            "won't write over {path}, which is not an earlier {}: name another file, or delete this one",
            self.format.name()
        );
        ensure!(!old.permissions().readonly(), "won't write over {path}, which is read-only");
        Ok(())
    }

    fn draft(&self) -> Result<tempfile::NamedTempFile> {
        self.ensure_replaceable()?;
        let folder = self.path.parent().unwrap_or(&self.path);
        ensure!(folder.is_dir(), "can't write {}: there is no folder {}", self.path.display(), folder.display());
        let permissions = self.path.metadata().map_or(PermissionsExt::from_mode(0o666), |old| old.permissions());
        let draft = tempfile::Builder::new().permissions(permissions).tempfile_in(folder);
        // The error's own text would name the temporary file.
        let draft = draft.map_err(|error| std::io::Error::from(error.kind()));
        draft.with_context(|| format!("can't write {}", self.path.display()))
    }

    /// The program may have made a file of this name meanwhile, so it looks again.
    pub fn finish(self, bytes: &[u8]) -> Result<()> {
        self.write(bytes).context(WriteFailure(self.path.display().to_string()))
    }

    fn write(&self, bytes: &[u8]) -> Result<()> {
        if self.is_stream {
            return Ok(File::options().append(true).open(&self.path)?.write_all(bytes)?);
        }
        let mut draft = self.draft()?;
        draft.write_all(bytes)?;
        draft.persist(&self.path)?;
        Ok(())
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
