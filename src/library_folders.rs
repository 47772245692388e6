//! Tells the user's source files from those of libraries. A finding in a library's file goes to the user's line that calls it.

use crate::Job;
use anyhow::{Context, Result};
use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

/// Parts of the paths of other toolkits' headers, of CUTLASS, and of Python's packages.
const LIBRARY_PATHS: [&str; 13] = [
    "/bin/../include/",
    "/bin/..//include/",
    "/include/cccl/",
    "/x86_64-linux/include/",
    "/aarch64-linux/include/",
    "/sbsa-linux/include/",
    "/usr/local/cuda",
    "/include/c++/",
    "/include/cutlass/",
    "/include/cute/",
    "/lib/python3",
    "/site-packages/",
    "/rustc/",
];
const SYSTEM_FLAGS: [&str; 2] = ["-isystem", "--system-include"];

pub struct LibraryFolders {
    libraries: Vec<PathBuf>,
    own: Vec<PathBuf>,
    /// Each instruction asks about its files.
    answers: Mutex<HashMap<String, bool>>,
}

impl LibraryFolders {
    pub fn of(job: &Job) -> Result<Self> {
        let whole = |folders: &[PathBuf]| {
            let whole =
                |folder: &PathBuf| folder.canonicalize().with_context(|| format!("can't find {}", folder.display()));
            folders.iter().map(whole).collect::<Result<Vec<_>>>()
        };
        let mut libraries = whole(&job.library_folders)?;
        // The compiler passes over a folder that is not there.
        libraries.extend(system_folders(&job.compiler_flags).iter().filter_map(|folder| folder.canonicalize().ok()));
        let mut own = whole(&job.own_folders)?;
        own.extend(job.inputs.iter().filter_map(|input| input.canonicalize().ok()));
        Ok(LibraryFolders { libraries, own, answers: Mutex::default() })
    }

    pub fn holds(&self, file: &str) -> bool {
        let mut answers = self.answers.lock().unwrap_or_else(PoisonError::into_inner);
        *answers.entry(file.into()).or_insert_with(|| self.look_up(file))
    }

    fn look_up(&self, file: &str) -> bool {
        let path = crate::draft::original_of(file);
        let is_within = |folders: &[PathBuf]| folders.iter().any(|folder| path.starts_with(folder));
        !is_within(&self.own) && (is_within(&self.libraries) || LIBRARY_PATHS.iter().any(|part| file.contains(part)))
    }
}

fn system_folders(flags: &[OsString]) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    let mut words = flags.iter().map(|flag| flag.to_string_lossy());
    while let Some(word) = words.next() {
        let list = match SYSTEM_FLAGS.iter().find_map(|flag| word.strip_prefix(flag)) {
            Some("") => words.next().unwrap_or_default().into_owned(),
            Some(attached) => attached.trim_start_matches('=').to_owned(),
            None => continue,
        };
        folders.extend(list.split(',').map(PathBuf::from));
    }
    folders
}
