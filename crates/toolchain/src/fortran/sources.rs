//! Reads Fortran files, and finds the files and the modules that they name.

use super::mpi::Mpi;
use super::preprocessor::preprocess;
use super::{FortranFlags, module_file};
use anyhow::{Context, Result, ensure};
use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use warpsight_fortran::reader::Form;
use warpsight_fortran::{Extent, File, Module, Translation, translate_among};

/// Sources and build systems choose their CUDA Fortran by these. The version is one whose dialect we follow.
const COMPILER_MACROS: [&str; 11] = [
    "__NVCOMPILER",
    "__NVCOMPILER_MAJOR__=25",
    "__NVCOMPILER_MINOR__=1",
    "__NVCOMPILER_PATCHLEVEL__=0",
    "__PGI",
    "__PGIC__=25",
    "__PGIC_MINOR__=1",
    "__PGIC_PATCHLEVEL__=0",
    "__WARPSIGHT__",
    "__linux__",
    "__unix__",
];
/// Where distributions put the modules of netCDF and the like.
const SYSTEM_FOLDERS: [&str; 2] = ["/usr/include", "/usr/lib64/gfortran/modules"];

pub struct Sources<'a> {
    flags: &'a FortranFlags,
    cuda_version: u32,
    /// Absolute, in the order of search.
    folders: Vec<PathBuf>,
    /// Looked for only if a source names it and the folders lack it.
    mpi: OnceCell<Option<Mpi>>,
    modules_read: RefCell<BTreeSet<PathBuf>>,
}

impl<'a> Sources<'a> {
    pub fn new(flags: &'a FortranFlags, cuda_version: u32, paths: &[PathBuf]) -> Self {
        let beside = paths.iter().filter_map(|path| path.parent());
        let folders =
            [Path::new(".")].into_iter().chain(flags.include_folders.iter().map(PathBuf::as_path)).chain(beside);
        let folders = folders.filter_map(|folder| folder.canonicalize().ok()).collect();
        Sources { flags, cuda_version, folders, mpi: OnceCell::new(), modules_read: RefCell::default() }
    }

    fn macros(&self) -> Vec<OsString> {
        let directives = self.flags.options.directives;
        let mut names: Vec<_> = COMPILER_MACROS.map(String::from).into();
        names.push(format!("__{}__", std::env::consts::ARCH));
        if directives.cuda {
            names.extend(["_CUDA".into(), format!("__CUDA_API_VERSION={}", self.cuda_version)]);
        }
        names.extend(directives.openacc.then(|| "_OPENACC=201711".into()));
        names.extend(directives.openmp.then(|| "_OPENMP=201511".into()));
        names.iter().map(|name| format!("-D{name}").into()).chain(self.flags.macros.iter().cloned()).collect()
    }

    pub fn read(&self, path: &Path) -> Result<File> {
        let name = path.to_string_lossy().into_owned();
        let bytes = std::fs::read(path).with_context(|| format!("can't read {name}"))?;
        let has_only_cr = bytes.trim_ascii_end().contains(&b'\r') && !bytes.trim_ascii_end().contains(&b'\n');
        ensure!(
            !has_only_cr,
            "the lines of {name} end in CR alone, which Fortran compilers can't read: save it with LF"
        );
        let form = match (Form::of(&name), self.flags.form) {
            (Some(Form::Free), Some(Form::Extended)) => Form::Free,
            (implied, chosen) => chosen.or(implied).unwrap_or(Form::Free),
        };
        let text = String::from_utf8_lossy(&bytes).into_owned();
        let has_capital = path.extension().is_some_and(|it| it.as_encoded_bytes().iter().any(u8::is_ascii_uppercase));
        let has_directive = text.trim_start_matches('\u{feff}').lines().any(|line| line.trim_start().starts_with('#'));
        if !self.flags.always_preprocess && !has_capital && !has_directive {
            return Ok(File { name, text, form });
        }
        let mut folders = self.flags.include_folders.clone();
        if text.contains("mpif.h") && self.find("mpif.h").is_some() {
            folders.extend(self.mpi_folders());
        }
        let text = preprocess(path, form, &self.macros(), &folders)?;
        // Lines were cut at column 72 before their macros made them longer.
        Ok(File { name, text, form: if form == Form::Fixed { Form::Extended } else { form } })
    }

    pub fn translate(&self, files: &[File], extent: Extent) -> Result<Translation> {
        let mut options = self.flags.options;
        options.managed |= self.flags.has_stdpar && options.directives.cuda;
        if self.flags.has_stdpar && files.iter().any(|file| file.text.to_lowercase().contains("do concurrent")) {
            eprintln!(
                "warpsight: -stdpar makes no kernels here: `do concurrent` runs on the host, and is not analysed"
            );
        }
        let include = |including: &str, name: &str| self.included(including, name);
        Ok(translate_among(files, options, extent, &include, &|name| self.module(name))?)
    }

    fn mpi_folders(&self) -> Vec<PathBuf> {
        self.mpi.get().into_iter().flatten().flat_map(|mpi| mpi.include_folders.clone()).collect()
    }

    fn find(&self, name: &str) -> Option<PathBuf> {
        let find_in = |folders: &[PathBuf]| folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file());
        let in_mpi = || {
            let is_mpis = ["mpi.mod", "mpi_f08.mod", "mpi_ext.mod"].contains(&name) || name.starts_with("mpif");
            find_in(&is_mpis.then(|| self.mpi.get_or_init(Mpi::find))?.as_ref()?.include_folders)
        };
        find_in(&self.folders).or_else(in_mpi).or_else(|| find_in(&SYSTEM_FOLDERS.map(PathBuf::from)))
    }

    fn included(&self, including: &str, name: &str) -> Option<(String, String)> {
        let beside = Path::new(including).with_file_name(name);
        let path = if beside.is_file() { beside } else { self.find(name)? }.canonicalize().ok()?;
        Some((path.to_string_lossy().into_owned(), String::from_utf8_lossy(&std::fs::read(&path).ok()?).into_owned()))
    }

    fn module(&self, name: &str) -> Module {
        let Some(path) = self.find(&format!("{name}.mod")) else {
            if name != "mpi" && name != "mpi_f08" {
                return Module::Missing;
            }
            eprintln!("warpsight: no MPI is installed (there is no mpif90), so `use {name}` provides nothing");
            return Module::Omitted;
        };
        let module = module_file::read(&path).unwrap_or(Module::Missing);
        self.modules_read.borrow_mut().insert(path);
        module
    }

    pub fn modules_read(&self) -> BTreeSet<PathBuf> {
        self.modules_read.borrow().clone()
    }

    /// gfortran's, for what has been translated.
    pub fn host_flags(&self) -> Vec<OsString> {
        let options = self.flags.options;
        let mut flags = self.flags.for_gfortran.clone();
        flags.extend(options.directives.openmp.then(|| "-fopenmp".into()));
        if options.doubles {
            flags.extend(["-fdefault-real-8".into(), "-fdefault-double-8".into()]);
        }
        let read = self.modules_read();
        let holders: Vec<_> = read.iter().filter_map(|module| module.parent()).collect();
        // The user's folders keep their order, and come first.
        let users = self.folders.iter().map(PathBuf::as_path).filter(|folder| holders.contains(folder));
        for folder in users.chain(holders.iter().copied()) {
            flags.extend(["-I".into(), folder.into()]);
        }
        flags
    }

    /// What a program needs that has found MPI by itself.
    pub fn link_flags(&self) -> Vec<OsString> {
        self.mpi.get().into_iter().flatten().flat_map(|mpi| mpi.link_flags.clone()).collect()
    }
}
