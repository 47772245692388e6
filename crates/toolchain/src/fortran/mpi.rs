//! The system's MPI, for a program that names it and is not built by `mpif90`.

use crate::run;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

#[derive(Default)]
pub struct Mpi {
    pub include_folders: Vec<PathBuf>,
    pub link_flags: Vec<OsString>,
}

impl Mpi {
    /// Open MPI's wrapper and MPICH's both print their command for `-show`.
    pub fn find() -> Option<Mpi> {
        let wrapper = ["mpif90", "mpifort"].into_iter().find_map(|name| which::which(name).ok())?;
        let shown = run(Command::new(wrapper).arg("-show")).ok()?.stdout;
        let mut mpi = Mpi::default();
        for word in String::from_utf8_lossy(&shown).split_whitespace() {
            if let Some(folder) = word.strip_prefix("-I") {
                mpi.include_folders.push(folder.into());
            } else if let Some(folder) = word.strip_prefix("-L") {
                mpi.link_flags.extend([word.into(), "-Xlinker".into(), format!("-rpath={folder}").into()]);
            } else if word.starts_with("-l") {
                mpi.link_flags.push(word.into());
            }
        }
        Some(mpi)
    }
}
