//! Our module files: gfortran's, followed by the translator's description.
//!
//! gfortran's is a gzip stream, and it ignores what comes after that. So one file serves both, and build rules that
//! move, install or delete `*.mod` need to know nothing.

use anyhow::{Context, Result};
use std::path::Path;
use warpsight_fortran::Module;

const SEPARATOR: &[u8] = b"\nwarpsight module 1\n";

pub fn read(path: &Path) -> Option<Module> {
    let bytes = std::fs::read(path).ok()?;
    Some(match bytes.windows(SEPARATOR.len()).position(|window| window == SEPARATOR) {
        Some(at) => Module::Described(String::from_utf8_lossy(&bytes[at + SEPARATOR.len()..]).into_owned()),
        None => Module::Foreign,
    })
}

/// Adds the descriptions to the module files in `built`, and copies them all to `folder`.
pub fn publish(built: &Path, descriptions: &[(String, String)], folder: &Path) -> Result<()> {
    for (name, description) in descriptions {
        let path = built.join(format!("{name}.mod"));
        // A module that had to be renamed for gfortran has a second file under that name.
        let theirs = std::fs::read(&path).unwrap_or_default();
        std::fs::write(path, [&theirs, SEPARATOR, description.as_bytes()].concat())?;
    }
    for file in std::fs::read_dir(built)?.flatten() {
        if file.path().extension().is_some_and(|extension| extension == "mod" || extension == "smod") {
            let target = folder.join(file.file_name());
            replace(&file.path(), &target).with_context(|| format!("can't write {}", target.display()))?;
        }
    }
    Ok(())
}

/// In one step, since a parallel build may be reading the old one.
fn replace(source: &Path, target: &Path) -> std::io::Result<()> {
    let folder = target.parent().unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder)?;
    let draft = tempfile::Builder::new().prefix(".module").tempfile_in(folder)?;
    std::fs::copy(source, draft.path())?;
    draft.persist(target).map(drop).map_err(|failure| failure.error)
}
