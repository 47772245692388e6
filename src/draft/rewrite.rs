//! Changes the user's files in place, so that each keeps its owner, its mode and its other names.

use anyhow::{Context, Result, ensure};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

pub struct Change<'a> {
    pub path: &'a Path,
    pub old: &'a [u8],
    pub new: &'a [u8],
}

/// Makes all of the changes, or none.
pub fn apply(changes: &[Change]) -> Result<()> {
    let files = changes.iter().map(open).collect::<Result<Vec<_>>>().context("nothing was written")?;
    for (index, (file, change)) in files.iter().zip(changes).enumerate() {
        let Err(error) = overwrite(file, change.old, change.new) else { continue };
        let undone = files.iter().zip(&changes[..=index]).map(|(file, change)| restore(file, change));
        // A file that fails does not cost the others.
        Vec::from_iter(undone).into_iter().collect::<Result<()>>()?;
        return Err(error).context(format!("nothing was written: can't write {}", change.path.display()));
    }
    Ok(())
}

fn open(change: &Change) -> Result<File> {
    let path = change.path.display();
    // The system would let root write it.
    let is_read_only = change.path.metadata().is_ok_and(|file| file.permissions().readonly());
    ensure!(!is_read_only, "{path} is read-only");
    let file = File::options().read(true).write(true).open(change.path);
    let mut file = file.with_context(|| format!("can't write {path}"))?;
    let mut now = Vec::new();
    file.read_to_end(&mut now).with_context(|| format!("can't read {path}"))?;
    ensure!(now == change.old, "{path} has changed meanwhile");
    Ok(file)
}

/// The file grows first, so that a full disk shows before any of the old text is gone.
fn overwrite(file: &File, old: &[u8], new: &[u8]) -> io::Result<()> {
    let (head, growth) = new.split_at(old.len().min(new.len()));
    file.write_all_at(growth, head.len() as u64)?;
    file.write_all_at(head, 0)?;
    file.set_len(new.len() as u64)?;
    file.sync_data()
}

fn restore(file: &File, change: &Change) -> Result<()> {
    let restored = file.set_len(change.old.len() as u64).and_then(|()| file.write_all_at(change.old, 0));
    restored.with_context(|| format!("a write failed, and {} could not be put back as it was", change.path.display()))
}
