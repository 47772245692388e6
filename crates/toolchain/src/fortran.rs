//! Builds CUDA Fortran: the translator's device half with nvcc, and its host half with gfortran.
//!
//! Translating takes milliseconds, so it is done on every run, and each object is named by its translated text.

mod diagnostics;
mod driver;
mod flags;
mod module_file;
mod mpi;
mod preprocessor;
mod sources;

pub(crate) use flags::FortranFlags;

use crate::cache::Key;
use crate::tool::output_of;
use crate::{Library, Toolkit, host_compiler, run};
use anyhow::{Context, Result, bail, ensure};
use sources::Sources;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use warpsight_fortran::reader::Form;
use warpsight_fortran::{Extent, SUPPORT, Translation};

/// The first whose C descriptors are right for assumed-type arguments.
const OLDEST_GFORTRAN: u32 = 12;
const HOW_TO_INSTALL: &str = "`sudo apt install gfortran` on Debian or Ubuntu, `sudo dnf install gcc-gfortran` on \
    Fedora, or `conda install -c conda-forge gfortran`";
const SUPPORT_LIBRARY: &str = "libwsf.a";
/// The support library sees each allocation, each deallocation and each output statement.
const WRAPPED: &str =
    "--wrap=malloc,--wrap=free,--wrap=realloc,--wrap=_gfortran_st_write,--wrap=_gfortran_st_write_done";
/// Debugging data that names each call's line, and as much of nvfortran's dialect as gfortran has flags for.
const HOST_FLAGS: [&str; 17] = [
    "-c",
    "-g",
    "-O1",
    "-w",
    "-fPIC",
    "-fno-inline",
    "-std=legacy",
    "-fdec-format-defaults",
    "-fdec-intrinsic-ints",
    "-ffree-line-length-none",
    "-fcray-pointer",
    "-fdollar-ok",
    "-fallow-invalid-boz",
    "-fno-range-check",
    "-fmax-errors=10",
    "-fmax-array-constructor=10000000",
    "-fdiagnostics-plain-output",
];
/// Arrays that fill a GPU are static data here, which the default model limits to 2 GB.
const LARGE_DATA: Option<&str> = if cfg!(target_arch = "x86_64") { Some("-mcmodel=medium") } else { None };

pub fn fortran_compiler() -> Result<PathBuf> {
    let compiler = which::which("gfortran").ok();
    let compiler =
        compiler.with_context(|| format!("gfortran is not installed, and CUDA Fortran needs it: {HOW_TO_INSTALL}"))?;
    let version = run(Command::new(&compiler).arg("-dumpversion"))?.stdout;
    let major = String::from_utf8_lossy(&version).trim().split('.').next().and_then(|major| major.parse::<u32>().ok());
    ensure!(major >= Some(OLDEST_GFORTRAN), "CUDA Fortran needs gfortran {OLDEST_GFORTRAN} or later: {HOW_TO_INSTALL}");
    Ok(compiler)
}

pub(crate) fn is_fortran(path: &Path) -> bool {
    Form::of(&path.to_string_lossy()).is_some()
}

/// gfortran, and the folder with our modules and the library behind them.
struct HostCompiler {
    gfortran: PathBuf,
    support: PathBuf,
}

impl HostCompiler {
    /// Leaves `host.o` and the module files in `folder`.
    fn compile(&self, text: &str, flags: &[OsString], folder: &Path) -> Result<()> {
        std::fs::write(folder.join("host.f90"), text)?;
        let mut gfortran = Command::new(&self.gfortran);
        gfortran.current_dir(folder).env("LC_ALL", "C").args(HOST_FLAGS).args(LARGE_DATA).args(flags);
        let output = output_of(gfortran.arg("-I").arg(&self.support).arg("host.f90"))?;
        if !output.status.success() {
            bail!(diagnostics::in_users_words(&String::from_utf8_lossy(&output.stderr), text));
        }
        Ok(())
    }
}

impl Toolkit {
    /// What nvcc must link for these sources, and its flags for that. `key` covers nvcc and its `arguments`.
    pub(crate) fn compile_fortran(
        &self,
        paths: &[PathBuf],
        is_whole_program: bool,
        flags: &FortranFlags,
        arguments: &[OsString],
        key: Key,
    ) -> Result<(Vec<PathBuf>, Vec<OsString>)> {
        let compiler = self.fortran_host_compiler()?;
        let sources = Sources::new(flags, self.version, paths);
        let files = paths.iter().map(|path| sources.read(path)).collect::<Result<Vec<_>>>()?;
        let translation = sources.translate(&files, Extent::Program)?;
        ensure!(translation.has_main_program || !is_whole_program, "none of the files has a main program");
        let host_flags = sources.host_flags();
        let mut host_key =
            Key::default().with_names([&compiler.support]).with_names(&host_flags).with(&translation.host);
        for module in sources.modules_read() {
            host_key = host_key.with_file(&module)?;
        }
        let compile = |folder: &Path| compiler.compile(&translation.host, &host_flags, folder);
        let host = self.cache.entry("objects", &host_key, compile).context("the program does not compile")?;
        let mut objects = vec![host.join("host.o")];
        objects.extend(self.compile_device_half(&translation, arguments, key)?);
        let mut link_flags = link_flags(&compiler)?;
        link_flags.extend(sources.link_flags());
        Ok((objects, link_flags))
    }

    /// `None` if the translation has none.
    fn compile_device_half(
        &self,
        translation: &Translation,
        arguments: &[OsString],
        key: Key,
    ) -> Result<Option<PathBuf>> {
        if translation.needs_curand {
            self.fetch_library(Library::Curand)?;
        }
        if translation.device.is_empty() {
            return Ok(None);
        }
        let folder = self.cache.entry("objects", &key.with(&translation.device), |folder| {
            std::fs::write(folder.join("device.cu"), &translation.device)?;
            let mut nvcc = Command::new(self.tool("nvcc"));
            nvcc.arg("-c").arg(folder.join("device.cu")).args(arguments);
            nvcc.arg("-isystem").arg(self.cache.fetched_libraries().join("include"));
            nvcc.args(["-w", "-std=c++17", "-Xcompiler", "-g0,-fPIC"]);
            nvcc.args(LARGE_DATA.iter().flat_map(|flag| ["-Xcompiler", flag]));
            run(nvcc.arg("-o").arg(folder.join("device.o"))).context("the device code does not compile").map(drop)
        })?;
        Ok(Some(folder.join("device.o")))
    }

    fn fortran_host_compiler(&self) -> Result<HostCompiler> {
        let gfortran = fortran_compiler()?;
        let key =
            Key::default().with_stamp(&gfortran).with_stamp(&self.runtime_library()).with_stamp(&host_compiler()?);
        let key = SUPPORT.iter().fold(key, |key, (name, text)| key.with(name).with(text));
        let built = self.cache.entry("runtimes", &key, |folder| self.build_fortran_support(&gfortran, folder));
        Ok(HostCompiler { support: built.context("can't build the cudafor module")?, gfortran })
    }

    fn build_fortran_support(&self, gfortran: &Path, folder: &Path) -> Result<()> {
        SUPPORT.iter().try_for_each(|(name, text)| std::fs::write(folder.join(name), text))?;
        let named =
            |ending: &'static str| SUPPORT.iter().map(|(name, _)| *name).filter(move |name| name.ends_with(ending));
        let tool = |program: &Path| {
            let mut command = Command::new(program);
            command.current_dir(folder);
            command
        };
        let flags = ["-c", "-O1", "-w", "-fPIC"];
        run(tool(gfortran).args(flags).arg("-ffree-line-length-none").args(named(".F90")))?;
        run(tool(&host_compiler()?)
            .args(flags)
            .args(["-std=c++17", "-isystem"])
            .arg(self.include())
            .args(named(".cpp")))?;
        // Many programs have a module `nvtx` or `cufft` of their own.
        run(tool("objcopy".as_ref()).args(["--wildcard", "--weaken-symbol=__*_MOD_*", "libraries.o"]))?;
        let objects = named(".F90").chain(named(".cpp")).map(|name| Path::new(name).with_extension("o"));
        run(tool("ar".as_ref()).args(["rcs", SUPPORT_LIBRARY]).args(objects)).map(drop)
    }
}

/// nvcc's flags for linking a Fortran program.
fn link_flags(compiler: &HostCompiler) -> Result<Vec<OsString>> {
    // gfortran may come from another place than g++, which links.
    let library = run(Command::new(&compiler.gfortran).arg("-print-file-name=libgfortran.so"))?.stdout;
    let library =
        Path::new(String::from_utf8_lossy(&library).trim()).canonicalize().context("gfortran has no libgfortran.so")?;
    let folder = library.parent().unwrap_or(&library).display();
    let flags = format!("{WRAPPED},-rpath={folder},--no-as-needed,{},--as-needed", library.display());
    let support = compiler.support.join(SUPPORT_LIBRARY);
    Ok([support.into(), "-Xlinker".into(), flags.into(), "-lgomp".into(), "-ldl".into()].into())
}
