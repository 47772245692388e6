//! Builds CUDA Fortran: the translator's device half with nvcc, and its host half with gfortran.
//!
//! Translating takes milliseconds, so it is done on every run, and each object is named by its translated text.

use crate::cache::Key;
use crate::{Toolkit, host_compiler, run};
use anyhow::{Context, Result, bail, ensure};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use warpsight_fortran::reader::Form;
use warpsight_fortran::{File, Options, SUPPORT, translate};

/// The first whose C descriptors are right for assumed-type arguments.
const OLDEST_GFORTRAN: u32 = 12;
const HOW_TO_INSTALL: &str = "`sudo apt install gfortran` on Debian or Ubuntu, `sudo dnf install gcc-gfortran` on \
    Fedora, or `conda install -c conda-forge gfortran`";
/// nvfortran's flags that change nothing here, by how they start.
const WITHOUT_EFFECT: [&str; 8] =
    ["-cuda", "-Mcuda", "-gpu=", "-Minfo", "-fast", "-Mfree", "-Mlarge_arrays", "-mcmodel"];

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

/// The flags that concern Fortran sources.
#[derive(Default)]
pub(crate) struct FortranFlags {
    preprocessor: Vec<OsString>,
    include_folders: Vec<PathBuf>,
    always_preprocess: bool,
    form: Option<Form>,
    options: Options,
}

impl FortranFlags {
    /// Also returns the flags that are left for nvcc.
    pub fn split(given: &[OsString]) -> Result<(FortranFlags, Vec<OsString>)> {
        let (mut flags, mut rest, mut given) = (FortranFlags::default(), Vec::new(), given.iter());
        while let Some(flag) = given.next() {
            let text = flag.to_string_lossy();
            let separate = crate::takes_separate_value(&text).then(|| given.next()).flatten();
            match &*text {
                "-cpp" | "-Mpreprocess" => flags.always_preprocess = true,
                "-Mfixed" => flags.form = flags.form.or(Some(Form::Fixed)),
                "-Mextend" => flags.form = Some(Form::Extended),
                "-Mfree" => flags.form = Some(Form::Free),
                "-r8" | "-i8" | "-Mr8" | "-acc" | "-mp" | "-stdpar" => {
                    bail!("warpsight does not support {text} for CUDA Fortran")
                }
                _ if text.starts_with("-cudalib") => bail!("warpsight does not support CUDA's libraries ({text})"),
                _ if WITHOUT_EFFECT.iter().any(|start| text.starts_with(start)) => {
                    flags.options.managed |= text.contains("managed")
                }
                _ => rest.extend([flag].into_iter().chain(separate).cloned()),
            }
            if ["-D", "-U", "-I"].iter().any(|start| text.starts_with(start)) {
                flags.preprocessor.extend([flag].into_iter().chain(separate).cloned());
            }
            if let Some(folder) = text.strip_prefix("-I") {
                flags.include_folders.push(separate.map_or(folder.into(), PathBuf::from));
            }
        }
        Ok((flags, rest))
    }

    fn read(&self, path: &Path, compiler: &Path) -> Result<File> {
        let name = path.to_string_lossy().into_owned();
        let mut bytes = std::fs::read(path).with_context(|| format!("can't read {name}"))?;
        let has_only_cr = bytes.trim_ascii_end().contains(&b'\r') && !bytes.trim_ascii_end().contains(&b'\n');
        ensure!(
            !has_only_cr,
            "the lines of {name} end in CR alone, which Fortran compilers can't read: save it with LF"
        );
        let form = match (Form::of(&name), self.form) {
            (Some(Form::Free), Some(Form::Extended)) => Form::Free,
            (implied, chosen) => chosen.or(implied).unwrap_or(Form::Free),
        };
        let has_capital = path.extension().is_some_and(|it| it.as_encoded_bytes().iter().any(u8::is_ascii_uppercase));
        if self.always_preprocess
            || has_capital
            || bytes.split(|&byte| byte == b'\n').any(|line| line.starts_with(b"#"))
        {
            let mut preprocessor = Command::new(compiler);
            preprocessor
                .args(["-E", "-x", "f95-cpp-input", "-ffree-form", "-w", "-D_CUDA", "-U__GFORTRAN__"])
                .args(&self.preprocessor);
            bytes = run(preprocessor.arg(path)).with_context(|| format!("{name} does not compile"))?.stdout;
        }
        Ok(File { name, text: String::from_utf8_lossy(&bytes).into_owned(), form })
    }

    fn included(&self, including: &str, name: &str) -> Option<(String, String)> {
        let folders =
            Path::new(including).parent().into_iter().chain(self.include_folders.iter().map(PathBuf::as_path));
        let path = folders.map(|folder| folder.join(name)).find(|path| path.is_file())?.canonicalize().ok()?;
        Some((path.to_string_lossy().into_owned(), String::from_utf8_lossy(&std::fs::read(&path).ok()?).into_owned()))
    }
}

impl Toolkit {
    /// What nvcc must link for these sources. `key` covers nvcc and its `arguments`.
    pub(crate) fn compile_fortran(
        &self,
        sources: &[PathBuf],
        is_whole_program: bool,
        flags: &FortranFlags,
        arguments: &[OsString],
        key: Key,
    ) -> Result<Vec<PathBuf>> {
        let compiler = fortran_compiler()?;
        let files = sources.iter().map(|source| flags.read(source, &compiler)).collect::<Result<Vec<_>>>()?;
        let translation = translate(&files, flags.options, &|including, name| flags.included(including, name))?;
        ensure!(translation.has_main_program || !is_whole_program, "none of the files has a main program");
        let support = self.fortran_support(&compiler)?;
        let host =
            self.cache.entry("objects", &Key::default().with_names([&support]).with(&translation.host), |folder| {
                std::fs::write(folder.join("host.f90"), &translation.host)?;
                let mut gfortran = Command::new(&compiler);
                gfortran.current_dir(folder).args([
                    "-c",
                    "-g",
                    "-O1",
                    "-w",
                    "-fPIC",
                    "-fno-inline",
                    "-std=legacy",
                    "-fdec-format-defaults",
                ]);
                gfortran.args([
                    "-ffree-line-length-none",
                    "-fcray-pointer",
                    "-fdollar-ok",
                    "-fallow-invalid-boz",
                    "-fno-range-check",
                    "-fmax-errors=5",
                ]);
                // Arrays that fill a GPU are static data here, which the default model limits to 2 GB.
                gfortran.args(cfg!(target_arch = "x86_64").then_some("-mcmodel=medium"));
                run(gfortran.arg("-I").arg(&support).arg("host.f90")).context("the program does not compile").map(drop)
            })?;
        let device = self.cache.entry("objects", &key.with(&translation.device), |folder| {
            std::fs::write(folder.join("device.cu"), &translation.device)?;
            let mut nvcc = Command::new(self.tool("nvcc"));
            nvcc.arg("-c").arg(folder.join("device.cu")).args(arguments).args([
                "-w",
                "-std=c++17",
                "-Xcompiler",
                "-g0",
            ]);
            run(nvcc.arg("-o").arg(folder.join("device.o"))).context("the device code does not compile").map(drop)
        })?;
        let ours = ["support.o", "cudafor.o", "runtime.o"].map(|name| support.join(name));
        Ok([host.join("host.o"), device.join("device.o")].into_iter().chain(ours).collect())
    }

    /// The folder with the `cudafor` module and the objects behind it.
    fn fortran_support(&self, compiler: &Path) -> Result<PathBuf> {
        let key = Key::default().with_stamp(compiler).with_stamp(&self.runtime_library()).with_stamp(&host_compiler()?);
        let key = SUPPORT.iter().fold(key, |key, (name, text)| key.with(name).with(text));
        let built = self.cache.entry("runtimes", &key, |folder| {
            SUPPORT.iter().try_for_each(|(name, text)| std::fs::write(folder.join(name), text))?;
            let flags = ["-c", "-O1", "-w", "-fPIC"];
            run(Command::new(compiler).current_dir(folder).args(flags).args([
                "-ffree-line-length-none",
                "support.F90",
                "cudafor.F90",
            ]))?;
            let mut cxx = Command::new(host_compiler()?);
            run(cxx.current_dir(folder).args(flags).args(["-std=c++17", "runtime.cpp", "-isystem"]).arg(self.include()))
                .map(drop)
        });
        built.context("can't build the cudafor module")
    }
}

/// nvcc's flags for linking a Fortran program.
pub(crate) fn link_flags() -> Result<Vec<OsString>> {
    // gfortran may come from another place than g++, which links.
    let library = run(Command::new(fortran_compiler()?).arg("-print-file-name=libgfortran.so"))?.stdout;
    let library =
        Path::new(String::from_utf8_lossy(&library).trim()).canonicalize().context("gfortran has no libgfortran.so")?;
    let folder = library.parent().unwrap_or(&library).display();
    let flags = format!("--wrap=free,--wrap=realloc,-rpath={folder},{}", library.display());
    Ok(["-Xlinker".into(), flags.into(), "-lgomp".into()].into())
}
