//! Runs the C preprocessor on masked copies of a Fortran file and of the files that it includes.

use crate::tool::scratch_folder;
use crate::{host_compiler, run};
use anyhow::{Context, Result};
use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use warpsight_fortran::preprocess::Masks;
use warpsight_fortran::reader::Form;

struct Copies<'a> {
    folder: &'a Path,
    include_folders: &'a [PathBuf],
    form: Form,
    /// By the original's path.
    copies: HashMap<PathBuf, PathBuf>,
    pending: Vec<PathBuf>,
}

impl Copies<'_> {
    fn copy_of(&mut self, original: PathBuf) -> PathBuf {
        let copy = self.folder.join(format!("{}.c", self.copies.len()));
        if !self.copies.contains_key(&original) {
            self.pending.push(original.clone());
        }
        self.copies.entry(original).or_insert(copy).clone()
    }

    fn write_all(&mut self, masks: &mut Masks) -> Result<()> {
        while let Some(original) = self.pending.pop() {
            let bytes = std::fs::read(&original).with_context(|| format!("can't read {}", original.display()))?;
            let form = self.form;
            let hidden = masks.hide(&String::from_utf8_lossy(&bytes), form, &mut |name| {
                let folders = original.parent().into_iter().chain(self.include_folders.iter().map(PathBuf::as_path));
                let found = folders.map(|folder| folder.join(name)).find(|path| path.is_file())?.canonicalize().ok()?;
                Some(self.copy_of(found).display().to_string())
            });
            let name = original.display().to_string().replace('\\', "\\\\").replace('"', "\\\"");
            std::fs::write(&self.copies[&original], format!("#line 1 \"{name}\"\n{hidden}"))?;
        }
        Ok(())
    }
}

pub fn preprocess(path: &Path, form: Form, macros: &[OsString], include_folders: &[PathBuf]) -> Result<String> {
    let scratch = scratch_folder()?;
    let mut copies =
        Copies { folder: scratch.path(), include_folders, form, copies: HashMap::new(), pending: Vec::new() };
    let mut masks = Masks::default();
    let main = copies.copy_of(path.into());
    copies.write_all(&mut masks)?;
    let mut preprocessor = Command::new(host_compiler()?);
    preprocessor.args(["-E", "-x", "c", "-undef", "-nostdinc", "-w"]).args(macros);
    // For a name that only a macro gives.
    for folder in path.parent().into_iter().chain(include_folders.iter().map(PathBuf::as_path)) {
        preprocessor.arg("-I").arg(folder);
    }
    let output = run(preprocessor.arg(main)).with_context(|| format!("{} does not compile", path.display()))?;
    // Build systems take each file that a marker names for a dependency, and the copies are about to go.
    let ours = scratch.path().to_string_lossy();
    let output = String::from_utf8_lossy(&output.stdout);
    let lines: Vec<_> = output.lines().filter(|line| !(line.starts_with("# ") && line.contains(&*ours))).collect();
    Ok(masks.restore(&lines.join("\n")))
}
