//! Builds the stand-in for the CUDA runtime. It travels as source, so that it takes its structures
//! from the toolkit's own headers.

use crate::cache::Key;
use crate::{Toolkit, host_compiler, run};
use anyhow::{Context, Result};
use object::{Object, ObjectSymbol};
use std::path::{Path, PathBuf};
use std::process::Command;

/// Calls that take a stream. They are compiled again for `--default-stream per-thread`.
const STREAM_ORDERED: &str = "stream_ordered.cpp";

impl Toolkit {
    /// Returns the folder that holds the library, built from these named sources.
    pub fn stand_in(&self, sources: &[(&str, &str)]) -> Result<PathBuf> {
        let key = Key::default().with_stamp(&self.runtime_library()).with_stamp(&host_compiler()?);
        let key = sources.iter().fold(key, |key, (name, text)| key.with(name).with(text));
        let built = self.cache.entry("runtimes", &key, |folder| self.build_stand_in(sources, folder));
        built.context("can't build the stand-in for the CUDA runtime")
    }

    fn build_stand_in(&self, sources: &[(&str, &str)], folder: &Path) -> Result<()> {
        let (name, write) = (self.runtime_name(), |name: &str, text: &str| std::fs::write(folder.join(name), text));
        let mut whole = String::new();
        for (name, text) in sources {
            write(name, text)?;
            whole += &if name.ends_with(".cpp") { format!("#include \"{name}\"\n") } else { String::new() };
        }
        write("whole.cpp", &whole)?;
        write(
            "per_thread.cpp",
            &format!("#define CUDA_API_PER_THREAD_DEFAULT_STREAM\n#include \"{STREAM_ORDERED}\"\n"),
        )?;
        write("unsupported.cpp", &self.refusals()?)?;
        write("exports.map", &format!("{name} {{ global: cuda*; __cuda*; local: *; }};\n"))?;
        std::os::unix::fs::symlink(self.runtime_library(), folder.join("nvidia-runtime"))?;
        std::os::unix::fs::symlink(&name, folder.join("libcudart.so"))?;
        let mut compiler = Command::new(host_compiler()?);
        compiler
            .current_dir(folder)
            .args(["-std=c++17", "-O1", "-w", "-shared", "-fPIC", "-pthread", "-isystem"])
            .arg(self.include());
        compiler.args(["whole.cpp", "per_thread.cpp", "unsupported.cpp", "-ldl", "-Wl,--version-script=exports.map"]);
        run(compiler.arg(format!("-Wl,-soname,{name}")).arg("-o").arg(&name)).map(drop)
    }

    /// A weak definition of every call of the real runtime, which says that we lack it.
    fn refusals(&self) -> Result<String> {
        let library = std::fs::read(self.runtime_library())?;
        let library = object::File::parse(&*library)?;
        let calls =
            library.dynamic_symbols().filter(|symbol| symbol.is_definition()).filter_map(|symbol| symbol.name().ok());
        let definitions = calls.filter(|name| name.trim_start_matches('_').starts_with("cuda")).map(|name| {
            format!("extern \"C\" __attribute__((weak)) int {name}() {{ return unsupported(\"{name}\"); }}\n")
        });
        Ok(definitions.fold("int unsupported(const char *what);\n".into(), |text: String, line| text + &line))
    }
}
