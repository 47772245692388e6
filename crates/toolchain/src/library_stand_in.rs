//! Builds the stand-ins for the closed libraries, and has programs load them.

use crate::cache::Key;
use crate::tool::scratch_folder;
use crate::{Toolkit, host_compiler, run};
use anyhow::{Context, Result};
use object::{Object, ObjectSymbol};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

const LIBRARY: &str = "libwarpsight_libraries.so";
const AUDIT_LIBRARY: &str = "swap_symbols.so";
/// For a machine that lacks the real library: the start of its functions' names, and its files in CUDA 12 and 13.
const EMPTY_LIBRARIES: [(&str, &[&str]); 4] = [
    ("cublas", &["libcublas.so.12", "libcublas.so.13"]),
    ("cublasLt", &["libcublasLt.so.12", "libcublasLt.so.13"]),
    ("cufft", &["libcufft.so.11", "libcufft.so.12"]),
    ("nvml", &["libnvidia-ml.so.1"]),
];

/// The built stand-ins, under a path that the loader's variables can hold, which the cache's may not be.
pub struct LibraryStandIn {
    links: tempfile::TempDir,
}

/// A shared library whose functions exist only as names, for the stand-ins to take the place of.
pub(crate) fn empty_library<'a>(
    folder: &Path,
    file: &str,
    functions: impl Iterator<Item = &'a str>,
    is_versioned: bool,
) -> Result<()> {
    let scratch = scratch_folder()?;
    let source = scratch.path().join("empty.s");
    let text: String = functions.map(|name| format!(".globl {name}\n.type {name}, %function\n{name}: ret\n")).collect();
    std::fs::write(&source, text)?;
    let mut compiler = Command::new(host_compiler()?);
    compiler.args(["-shared", "-nostdlib", &format!("-Wl,-z,noexecstack,-soname,{file}")]);
    compiler.args(is_versioned.then_some("-Wl,--default-symver"));
    run(compiler.arg(source).arg("-o").arg(folder.join(file))).map(drop)
}

impl Toolkit {
    /// From these named sources.
    pub fn library_stand_in(&self, sources: &[(&str, String)]) -> Result<LibraryStandIn> {
        let key = Key::default().with_stamp(&self.runtime_library()).with_stamp(&host_compiler()?);
        let key = key.with(include_str!("library_stand_in.rs"));
        let key = sources.iter().fold(key, |key, (name, text)| key.with(name).with(text));
        let built = self.cache.entry_made_once("runtimes", &key, |folder| self.build_library_stand_in(sources, folder));
        let built = built.context("can't build the stand-ins for cuBLAS and the other libraries")?;
        let links = tempfile::Builder::new().prefix("warpsight").tempdir_in("/tmp").or_else(|_| scratch_folder())?;
        let [toolkits, fetched] = self.closed_library_folders();
        let folders = [("toolkit", toolkits), ("stubs", fetched.join("stubs")), ("fetched", fetched), ("built", built)];
        for (name, folder) in folders {
            std::os::unix::fs::symlink(folder, links.path().join(name))?;
        }
        Ok(LibraryStandIn { links })
    }

    fn build_library_stand_in(&self, sources: &[(&str, String)], folder: &Path) -> Result<()> {
        let scratch = scratch_folder()?;
        let mut whole = String::new();
        for (name, text) in sources {
            std::fs::write(scratch.path().join(name), text)?;
            if name.ends_with(".cpp") {
                whole += &format!("#include \"{name}\"\n");
            }
        }
        std::fs::write(scratch.path().join("whole.cpp"), whole)?;
        let compiler = |output: &str| {
            let mut command = Command::new(host_compiler()?);
            command.current_dir(scratch.path()).arg("-o").arg(folder.join(output));
            command.args(["-w", "-shared", "-fPIC", "-Wl,--as-needed,--hash-style=gnu"]);
            anyhow::Ok(command)
        };
        let flags = ["-std=c++17", "-fno-exceptions", "-fvisibility=hidden", "-pthread", "whole.cpp", "-isystem"];
        run(compiler(LIBRARY)?.args(flags).arg(self.include()))?;
        run(compiler(AUDIT_LIBRARY)?.args(["-O1", "-x", "c", "swap_symbols.c"]))?;

        let built = std::fs::read(folder.join(LIBRARY))?;
        let built = object::File::parse(&*built)?;
        let defined = built.dynamic_symbols().filter(|symbol| symbol.is_definition());
        let functions: Vec<_> = defined.filter_map(|symbol| symbol.name().ok()?.strip_prefix("warpsight_")).collect();
        for (prefix, files) in EMPTY_LIBRARIES {
            let is_its =
                |name: &&str| name.starts_with(prefix) && name.starts_with("cublasLt") == (prefix == "cublasLt");
            for file in files {
                empty_library(folder, file, functions.iter().copied().filter(is_its), prefix != "nvml")?;
            }
        }
        Ok(())
    }
}

impl LibraryStandIn {
    /// For a program and its children.
    pub fn load_into(&self, command: &mut Command) {
        let folder = |name: &str| self.links.path().join(name);
        let searched = ["toolkit", "fetched", "stubs", "built"].map(folder);
        command.env("WARPSIGHT_LIBRARY_PATH", joined(searched));
        for (variable, file) in [("LD_PRELOAD", LIBRARY), ("LD_AUDIT", AUDIT_LIBRARY)] {
            let users = std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from);
            command.env(variable, joined([folder("built").join(file)].into_iter().chain(users)));
        }
    }
}

fn joined(paths: impl IntoIterator<Item = PathBuf>) -> OsString {
    Vec::from_iter(paths.into_iter().map(PathBuf::into_os_string)).join(OsStr::new(":"))
}
