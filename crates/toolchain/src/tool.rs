//! Runs the compiler and other tools.

use anyhow::{Context, Result, bail, ensure};
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

const LOCK_PAUSE: Duration = Duration::from_millis(50);

static CANCELLED: AtomicBool = AtomicBool::new(false);

/// From now on, no tool is started and no lock is waited for.
pub fn cancel() {
    CANCELLED.store(true, SeqCst);
}

fn ensure_not_cancelled() -> Result<()> {
    ensure!(!CANCELLED.load(SeqCst), "interrupted");
    Ok(())
}

/// Runs a tool to its end and returns its output. If it fails, the error is what it printed.
pub(crate) fn run(command: &mut Command) -> Result<Output> {
    let output = output_of(command)?;
    if !output.status.success() {
        let name = Path::new(command.get_program()).file_name().unwrap_or_default();
        // Beside a complaint, stdout is half a result or a trace.
        let complaint = if output.stderr.trim_ascii().is_empty() { &output.stdout } else { &output.stderr };
        bail!("{} failed ({}):\n{}", name.display(), output.status, String::from_utf8_lossy(complaint).trim_end());
    }
    Ok(output)
}

/// As [`run`], whatever the tool's exit status.
pub(crate) fn output_of(command: &mut Command) -> Result<Output> {
    ensure_not_cancelled()?;
    let scratch = scratch_folder()?;
    let output = command.env("TMPDIR", scratch.path()).stdin(Stdio::null()).output();
    output.with_context(|| format!("can't run {}", command.get_program().display()))
}

/// For a tool's temporary files, which it leaves behind if it is killed.
pub(crate) fn scratch_folder() -> Result<tempfile::TempDir> {
    let users = std::env::temp_dir();
    // nvcc puts these paths in lists with commas, and passes them through a shell.
    let suits_nvcc = users.is_dir() && !users.to_string_lossy().contains([',', '"', '`', '$', '\\']);
    let parent = if suits_nvcc { std::path::absolute(users)? } else { PathBuf::from("/tmp") };
    let folder = tempfile::Builder::new().prefix("warpsight").tempdir_in(&parent);
    folder.with_context(|| format!("can't write in the temporary folder {}", parent.display()))
}

/// As `File::lock`, which a signal would not interrupt.
pub(crate) fn wait_for_lock(file: &File) -> Result<()> {
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(()),
            Err(TryLockError::WouldBlock) => ensure_not_cancelled()?,
            Err(TryLockError::Error(error)) => return Err(error.into()),
        }
        std::thread::sleep(LOCK_PAUSE);
    }
}
