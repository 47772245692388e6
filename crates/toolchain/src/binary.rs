//! What an executable's own file says about whether it can run.

use anyhow::{Result, bail};
use object::{Object, ObjectSymbol};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

/// Every program of nvfortran's uses its runtime, whose symbols start so.
const NVFORTRAN: [&str; 3] = ["pgf90_", "pghpf_", "__pgi_cuda"];

#[derive(Clone, Debug, Default)]
pub struct Binary {
    /// Set if nvfortran built it: what to tell the user should it not run.
    pub excuse: Option<String>,
    /// Its stand-in needs the real library.
    pub imports_curand: bool,
}

pub fn find_command(name: &Path) -> Option<PathBuf> {
    which::which(name).ok()
}

impl Binary {
    pub fn is_elf(path: &Path) -> bool {
        let mut magic = [0; 4];
        path.is_file()
            && File::open(path).and_then(|mut it| it.read_exact(&mut magic)).is_ok()
            && magic == object::elf::ELFMAG
    }

    /// Refuses a program whose CUDA calls can't be reached. A script, or a program with no CUDA in it, may start others.
    pub fn inspect(path: &Path) -> Result<Binary> {
        let Ok(data) = File::open(path).map(object::ReadCache::new) else { return Ok(Binary::default()) };
        let Ok(file) = object::File::parse(&data) else { return Ok(Binary::default()) };
        let names = || file.symbols().chain(file.dynamic_symbols()).filter_map(|symbol| symbol.name().ok());
        let shown = path.display();
        let excuse = names().any(|name| NVFORTRAN.iter().any(|start| name.starts_with(start))).then(|| {
            format!("{shown} was built by nvfortran, whose runtime warpsight can't stand in for; run its source: `warpsight run app.cuf`")
        });
        let imports_curand = file.dynamic_symbols().any(|symbol| symbol.name() == Ok("curandCreateGenerator"));
        if file.section_by_name(".nvFatBinSegment").is_some() {
            let problem = if file.section_by_name(".interp").is_none() {
                "is linked with -static, so its CUDA calls can't be redirected: rebuild it without that flag"
            } else if !names().any(|name| name.starts_with("__cudaRegister")) {
                "has the static CUDA runtime and is stripped, so its CUDA calls can't be found: do not strip it, or rebuild \
                 it with `-cudart shared` (in CMake, -DCMAKE_CUDA_RUNTIME_LIBRARY=Shared)"
            } else {
                return Ok(Binary { excuse, imports_curand });
            };
            bail!(excuse.unwrap_or(format!("{shown} {problem}")));
        }
        Ok(Binary { excuse, imports_curand })
    }
}
