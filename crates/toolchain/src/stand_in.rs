//! Builds the stand-in for the CUDA runtime and driver. It travels as source, so that it takes its structures
//! from the toolkit's own headers.
//!
//! All its code is in `libwarpsight.so`, which has the runtime's name too. The driver's library is an ELF filter onto
//! it, so that what a program links under warpsight also runs with a GPU. The library of the other version of the
//! runtime is empty functions, which `redirect.so` sends to the stand-in as it does those of any runtime.

use crate::cache::Key;
use crate::entry_points::EntryPoints;
use crate::{Toolkit, host_compiler, run};
use anyhow::{Context, Result};
use object::{Object, ObjectSymbol};
use std::path::{Path, PathBuf};
use std::process::Command;

const LIBRARY: &str = "libwarpsight.so";
pub(crate) const DRIVER: &str = "libcuda.so.1";
/// Prints the runtime's table of errors. NVIDIA's runtime knows it without a driver.
const ERROR_PRINTER: &str = r#"#include <stdio.h>
#include <string.h>
const char *cudaGetErrorName(int), *cudaGetErrorString(int);
int main() {
    for (int code = 10000; code >= -1; code--)
        if (code < 0 || !strncmp(cudaGetErrorName(code), "cuda", 4))
            printf("{%d, R\"(%s)\", R\"text(%s)text\"},\n", code, cudaGetErrorName(code), cudaGetErrorString(code));
}"#;

impl Toolkit {
    /// Returns the folder that holds the libraries, built from these named sources.
    pub fn stand_in(&self, sources: &[(&str, &str)]) -> Result<PathBuf> {
        let key = Key::default().with_stamp(&self.runtime_library()).with_stamp(&host_compiler()?);
        let key = key.with(include_str!("stand_in.rs")).with(include_str!("entry_points.rs"));
        let key = sources.iter().fold(key, |key, (name, text)| key.with(name).with(text));
        let built = self.cache.entry_made_once("runtimes", &key, |folder| self.build_stand_in(sources, folder));
        built.context("can't build the stand-in for the CUDA runtime")
    }

    fn build_stand_in(&self, sources: &[(&str, &str)], folder: &Path) -> Result<()> {
        let (name, write) = (self.runtime_name(), |name: &str, text: &str| std::fs::write(folder.join(name), text));
        let compiler = |language: &str| {
            let mut command = Command::new(host_compiler()?);
            command.current_dir(folder).args(["-fPIC", "-x", language]);
            anyhow::Ok(command)
        };
        let mut whole = String::new();
        for (name, text) in sources {
            write(name, text)?;
            whole += &if name.ends_with(".cpp") { format!("#include \"{name}\"\n") } else { String::new() };
        }
        write("whole.cpp", &whole)?;
        write("errors.c", ERROR_PRINTER)?;
        run(compiler("c")?.args(["errors.c", "-o", "errors", "-x", "none"]).arg(self.runtime_library()))?;
        let errors = run(Command::new(folder.join("errors")).env("LD_LIBRARY_PATH", self.libraries()))?.stdout;
        let calls = EntryPoints::of(self)?;
        write("generated.cpp", &calls.source(&String::from_utf8_lossy(&errors)))?;
        write("exports.map", &format!("{name} {{ global: cuda*; __cuda*; local: _Z*; }};\n"))?;

        let mut library = compiler("c++")?;
        // It only marshals calls, so optimising it would cost a first run more than it could ever save.
        library.args(["-std=c++17", "-shared", "-pthread", "-isystem"]).arg(self.include());
        library.args(["whole.cpp", "generated.cpp", "-ldl", "-o", LIBRARY, &format!("-Wl,-soname,{name}")]);
        // Any library's constructor may call it, and a program's own variables may have the names of calls.
        library.arg("-Wl,--version-script=exports.map,-z,initfirst,-Bsymbolic,--exclude-libs,ALL");
        // It is loaded first, and must not force the system's C++ library on a program that brings a newer one.
        let has_static = run(compiler("c++")?.arg("-print-file-name=libstdc++.a"))?.stdout.starts_with(b"/");
        run(library.args(has_static.then_some("-static-libstdc++")))?;
        run(compiler("c")?.args(["-O1", "-shared", "redirect.c", "-o", "redirect.so", "-Wl,--as-needed"]))?;

        let empty_library = |file: &str, calls: &mut dyn Iterator<Item = &str>, flag: String| {
            let body = r#"{ __asm__(".rept 16\nnop\n.endr"); return 801; }"#;
            write("empty.c", &calls.map(|call| format!("int {call}() {body}\n")).collect::<String>())?;
            run(compiler("c")?.args([
                "-shared",
                "-nostdlib",
                "empty.c",
                "-o",
                file,
                &format!("-Wl,-soname,{file}"),
                &flag,
            ]))
        };
        empty_library(DRIVER, &mut calls.driver.iter().map(String::as_str), format!("-Wl,--filter={name}"))?;
        if self.major_version() > 12 {
            let built = std::fs::read(folder.join(LIBRARY))?;
            let built = object::File::parse(&*built)?;
            let names = built.dynamic_symbols().filter(|it| it.is_definition()).filter_map(|it| it.name().ok());
            let mut names = names.filter(|it| it.trim_start_matches('_').starts_with("cuda"));
            empty_library("libcudart.so.12", &mut names, "-Wl,--default-symver".into())?;
        }
        for (link, file) in [(&*name, LIBRARY), ("libcudart.so", LIBRARY), ("libcuda.so", DRIVER)] {
            std::os::unix::fs::symlink(file, folder.join(link))?;
        }
        Ok(())
    }
}
