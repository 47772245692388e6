//! What running on a real GPU needs: NVIDIA's own runtime, our tracer, and two optional wheels.

use crate::cache::Key;
use crate::{Cache, Toolkit, host_compiler, installer, run};
use anyhow::{Context, Result, ensure};
use std::path::PathBuf;
use std::process::Command;

impl Toolkit {
    /// A folder that takes the stand-in's place, with the real runtime under the names that linker and loader want.
    pub fn real_runtime(&self) -> Result<PathBuf> {
        self.cache.entry("runtimes", &Key::default().with("real").with_stamp(&self.runtime_library()), |folder| {
            let link = |name: &str| std::os::unix::fs::symlink(self.runtime_library(), folder.join(name));
            Ok(link("libcudart.so").and_then(|()| link(&self.runtime_name()))?)
        })
    }

    /// Where its libraries are, CUPTI among them.
    pub fn library_folders(&self) -> [PathBuf; 3] {
        let [own, fetched] = self.closed_library_folders();
        [own, self.root.join("extras/CUPTI/lib64"), fetched]
    }
}

impl Cache {
    /// A shared library, built from C++ that needs no CUDA header.
    pub fn library(&self, source: &str) -> Result<PathBuf> {
        let compiler = host_compiler()?;
        let entry = self.entry("runtimes", &Key::default().with_stamp(&compiler).with(source), |folder| {
            std::fs::write(folder.join("library.cpp"), source)?;
            let flags =
                ["-std=c++17", "-O1", "-shared", "-fPIC", "-pthread", "library.cpp", "-ldl", "-o", "library.so"];
            run(Command::new(&compiler).current_dir(folder).args(flags)).map(drop)
        });
        Ok(entry?.join("library.so"))
    }

    /// The folder into which one of NVIDIA's wheels is unpacked. It is fetched on first use.
    pub fn wheel(&self, wheel: &str, may_download: bool) -> Result<PathBuf> {
        self.entry("wheels", &Key::default().with(wheel), |folder| {
            ensure!(may_download, "downloads are forbidden, so {wheel} can't be fetched");
            let mut pip = installer()?;
            eprintln!("warpsight: fetching {wheel} with pip, once, under NVIDIA's licence; --no-download forbids this");
            pip.args(["install", "--no-deps", "--no-compile", "--only-binary=:all:", "--no-user", wheel, "--target"]);
            run(pip.arg(folder).env("PIP_REQUIRE_VIRTUALENV", "0")).map(drop).context(format!("can't fetch {wheel}"))
        })
    }
}
