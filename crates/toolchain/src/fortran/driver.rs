//! What the command `nvfortran` does under `warpsight env`: compile each file by itself, and link.

use super::sources::Sources;
use super::{FortranFlags, HostCompiler, LARGE_DATA, SUPPORT_LIBRARY, WRAPPED, is_fortran, module_file};
use crate::cache::Key;
use crate::tool::scratch_folder;
use crate::{Toolkit, host_compiler, run};
use anyhow::{Context, Result, bail, ensure};
use std::cell::RefCell;
use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use warpsight_fortran::reader::Form;
use warpsight_fortran::{Extent, File};

const NOTICE: &str = "this is not NVIDIA's compiler, but warpsight's stand-in for it, which translates CUDA Fortran \
    for gfortran and nvcc";
const HELP: &str = "Usage: nvfortran [flags] files...\n\nIt takes nvfortran's usual flags. Run what it builds with \
    `warpsight run ./program`.";
const WITH_VALUE: [&str; 13] =
    ["-o", "-I", "-D", "-U", "-L", "-l", "-module", "-J", "-isystem", "-Xlinker", "-tp", "-MF", "-MT"];
/// How the flags start that are the linker's.
const FOR_LINKER: [&str; 8] = ["-l", "-L", "-Wl,", "-Xlinker", "-shared", "-pthread", "-rdynamic", "-no-pie"];
/// Our code is always optimised a little, can go in a shared library, and has debugging data.
const WITHOUT_EFFECT: [&str; 12] =
    ["-O", "-g", "-W", "-w", "-std=", "-march", "-mtune", "-m64", "-Bdynamic", "-pie", "-pedantic", "-s"];
const OTHER_SOURCES: [&str; 5] = ["cu", "c", "cc", "cpp", "cxx"];

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Goal {
    #[default]
    Link,
    Compile,
    Preprocess,
    Version,
    Help,
}

#[derive(Default)]
struct Invocation {
    goal: Goal,
    flags: FortranFlags,
    output: Option<PathBuf>,
    module_folder: Option<PathBuf>,
    /// Files and the linker's flags, in their order.
    inputs: Vec<OsString>,
    is_verbose: bool,
}

fn is_source(path: &Path) -> bool {
    let is_flag = path.as_os_str().as_bytes().starts_with(b"-");
    !is_flag && (is_fortran(path) || path.extension().is_some_and(|found| OTHER_SOURCES.iter().any(|it| found == *it)))
}

impl Invocation {
    fn parse(words: &[OsString]) -> Result<Invocation> {
        let mut invocation = Invocation::default();
        invocation.flags.options.directives.cuda = false;
        let mut words = words.iter();
        while let Some(word) = words.next() {
            let text = word.to_string_lossy();
            let value =
                WITH_VALUE.contains(&&*text).then(|| words.next().with_context(|| format!("{text} needs a value")));
            invocation.take(word, value.transpose()?)?;
        }
        invocation.flags.include_folders.splice(..0, invocation.module_folder.clone());
        Ok(invocation)
    }

    fn take(&mut self, word: &OsString, value: Option<&OsString>) -> Result<()> {
        let text = word.to_string_lossy();
        let starts_with_any = |starts: &[&str]| starts.iter().any(|start| text.starts_with(start));
        match (&*text, value) {
            _ if !text.starts_with('-') => self.inputs.push(word.clone()),
            ("-c", _) if self.goal == Goal::Link => self.goal = Goal::Compile,
            ("-c", _) => {}
            ("-E", _) => self.goal = Goal::Preprocess,
            ("-V" | "--version" | "-dumpversion", _) => self.goal = Goal::Version,
            ("-help" | "--help", _) => self.goal = Goal::Help,
            ("-v", _) => self.is_verbose = true,
            ("-o", Some(path)) => self.output = Some(path.into()),
            ("-module" | "-J", Some(folder)) => self.module_folder = Some(folder.into()),
            ("-isystem", Some(folder)) => self.flags.include_folders.push(folder.into()),
            _ if let Some(folder) = text.strip_prefix("-J").or(text.strip_prefix("-module=")) => {
                self.module_folder = Some(folder.into());
            }
            _ if let Some(folder) = text.strip_prefix("-R") => self.inputs.push(format!("-Wl,-rpath,{folder}").into()),
            _ if self.flags.take_preprocessor_flag(word, value) || self.flags.take(&text)? => {}
            _ if starts_with_any(&FOR_LINKER) => {
                let separator = if text == "-Xlinker" { "=" } else { "" };
                let flag = if text == "-Xlinker" { "--for-linker".into() } else { word.clone() };
                self.inputs.push(OsString::from_iter([flag, separator.into(), value.cloned().unwrap_or_default()]));
            }
            _ if starts_with_any(&["-static"]) => bail!("warpsight can't run a program that is linked with {text}"),
            _ if starts_with_any(&WITHOUT_EFFECT) => {}
            // `mpif90` calls us for every project, also one that was written for gfortran.
            _ if text.starts_with("-f") => self.flags.for_gfortran.push(word.clone()),
            _ => bail!("unknown switch: {text}"),
        }
        Ok(())
    }

    fn sources(&self) -> impl Iterator<Item = &Path> {
        self.inputs.iter().map(Path::new).filter(|input| is_source(input))
    }

    /// A `.cuf` file is CUDA Fortran without a flag.
    fn flags_for(&self, source: &Path) -> FortranFlags {
        let mut flags = self.flags.clone();
        flags.options.directives.cuda |= source.extension().is_some_and(|found| found.eq_ignore_ascii_case("cuf"));
        flags.always_preprocess |= self.goal == Goal::Preprocess;
        flags
    }
}

struct Driver<'a> {
    toolkit: &'a Toolkit,
    architecture: u32,
    invocation: Invocation,
}

impl Toolkit {
    /// Does as nvfortran would with these words, for a GPU of this architecture. Returns what to print.
    pub fn nvfortran(&self, words: &[OsString], architecture: u32) -> Result<String> {
        let driver = Driver { toolkit: self, architecture, invocation: Invocation::parse(words)? };
        let invocation = &driver.invocation;
        let version = format!("nvfortran (warpsight {}): {NOTICE}\n", env!("CARGO_PKG_VERSION"));
        match invocation.goal {
            Goal::Help => return Ok(format!("{version}\n{HELP}\n")),
            Goal::Version => return Ok(version),
            _ if invocation.inputs.is_empty() && invocation.is_verbose => return Ok(version),
            _ => ensure!(!invocation.inputs.is_empty(), "there are no input files"),
        }
        match invocation.goal {
            Goal::Preprocess => return driver.preprocess_each(),
            Goal::Compile => driver.compile_each()?,
            _ => driver.link()?,
        }
        Ok(String::new())
    }
}

fn found(source: &Path) -> Result<PathBuf> {
    source.canonicalize().with_context(|| format!("can't read {}", source.display()))
}

impl Driver<'_> {
    fn preprocess_each(&self) -> Result<String> {
        let mut text = String::new();
        for source in self.invocation.inputs.iter().filter(|input| !input.as_bytes().starts_with(b"-")) {
            let flags = self.invocation.flags_for(source.as_ref());
            text += &Sources::new(&flags, self.toolkit.version, &[]).read(&found(source.as_ref())?)?.text;
        }
        let Some(output) = &self.invocation.output else { return Ok(text) };
        std::fs::write(output, text).with_context(|| format!("can't write {}", output.display()))?;
        Ok(String::new())
    }

    fn compile_each(&self) -> Result<()> {
        let count = self.invocation.sources().count();
        ensure!(count > 0, "-c needs a source file");
        ensure!(count == 1 || self.invocation.output.is_none(), "-c with -o takes one source file");
        for source in self.invocation.sources() {
            let usual = Path::new(source.file_name().unwrap_or_default()).with_extension("o");
            self.compile(source, self.invocation.output.as_ref().unwrap_or(&usual))?;
        }
        Ok(())
    }

    fn device_flags(&self) -> Vec<OsString> {
        let flags = &self.invocation.flags;
        let mut arguments = vec![format!("-gencode=arch=compute_{0},code=sm_{0}", self.architecture).into()];
        arguments.extend(["-lineinfo", "--no-compress"].map(OsString::from));
        arguments.extend((flags.is_relocatable != Some(false)).then(|| "-rdc=true".into()));
        arguments.extend(flags.for_device.iter().cloned());
        arguments
    }

    fn compile(&self, source: &Path, object: &Path) -> Result<()> {
        if is_fortran(source) {
            return self.compile_fortran(&found(source)?, object);
        }
        let flags = &self.invocation.flags;
        let mut nvcc = Command::new(self.toolkit.tool("nvcc"));
        nvcc.args(["-c", "-g", "-Xcompiler", "-fPIC"]).args(self.device_flags()).args(&flags.macros);
        for folder in &flags.include_folders {
            nvcc.arg("-I").arg(folder);
        }
        run(nvcc.arg(source).arg("-o").arg(object)).map(drop)
    }

    fn compile_fortran(&self, source: &Path, object: &Path) -> Result<()> {
        let flags = self.invocation.flags_for(source);
        let compiler = self.toolkit.fortran_host_compiler()?;
        let sources = Sources::new(&flags, self.toolkit.version, &[source.into()]);
        let file = sources.read(source)?;
        let scratch = scratch_folder()?;
        let host = scratch.path().join("host.o");
        let module_folder = self.invocation.module_folder.as_deref().unwrap_or(Path::new("."));
        let mut parts = vec![host.clone()];
        let mut descriptions = Vec::new();
        match sources.translate(std::slice::from_ref(&file), Extent::Unit) {
            Ok(translation) => {
                compiler.compile(&translation.host, &sources.host_flags(), scratch.path())?;
                for name in &translation.weak_procedures {
                    run(Command::new("objcopy").arg(format!("--weaken-symbol={name}_")).arg(&host))?;
                }
                let arguments = self.device_flags();
                let key = Key::default().with_stamp(&self.toolkit.tool("nvcc")).with_stamp(&host_compiler()?);
                let key = key.with_names(&arguments);
                parts.extend(self.toolkit.compile_device_half(&translation, &arguments, key)?);
                descriptions = translation.modules;
            }
            Err(refusal) => compile_untranslated(&compiler, &file, &flags, scratch.path()).map_err(|_| refusal)?,
        }
        module_file::publish(scratch.path(), &descriptions, module_folder)?;
        let joined = run(Command::new("ld").arg("-r").args(parts).arg("-o").arg(object));
        joined.with_context(|| format!("can't write {}", object.display())).map(drop)
    }

    fn link(&self) -> Result<()> {
        let compiler = self.toolkit.fortran_host_compiler()?;
        let scratch = scratch_folder()?;
        let mut inputs = self.invocation.inputs.clone();
        for (number, input) in inputs.iter_mut().enumerate() {
            if is_source(input.as_ref()) {
                let object = scratch.path().join(format!("{number}.o"));
                self.compile(input.as_ref(), &object)?;
                *input = object.into();
            } else if !input.as_bytes().starts_with(b"-") {
                found(input.as_ref())?;
            }
        }
        inputs.extend(self.invocation.flags.libraries.iter().cloned());
        let mut linker = Command::new(&compiler.gfortran);
        linker.args(self.invocation.is_verbose.then_some("-v")).args(LARGE_DATA);
        linker.arg("-Wl,--start-group").args(self.link_device_code(&inputs, scratch.path())?).args(&inputs);
        linker.arg(compiler.support.join(SUPPORT_LIBRARY)).arg("-Wl,--end-group").arg(format!("-Wl,{WRAPPED}"));
        for folder in self.toolkit.closed_library_folders() {
            linker.arg("-L").arg(&folder).args(["-Xlinker", "-rpath", "-Xlinker"]).arg(&folder);
        }
        linker.arg(self.toolkit.runtime_library()).args([
            "-Wl,--as-needed",
            "-lcudadevrt",
            "-lstdc++",
            "-lgomp",
            "-ldl",
        ]);
        // `warpsight env` makes a folder that also has `libcudart.so` and the driver's stub.
        for root in std::env::var_os("CUDA_HOME").iter().map(Path::new) {
            linker.arg("-L").arg(root.join("lib64")).arg("-L").arg(root.join("lib64/stubs"));
        }
        linker.arg("-o").arg(self.invocation.output.as_deref().unwrap_or(Path::new("a.out")));
        let linker = RefCell::new(linker);
        let output =
            self.toolkit.fetching_libraries(|| run(&mut linker.borrow_mut())).context("the program does not link")?;
        // The link is done, whether or not anyone reads this.
        let _ =
            std::io::stderr().write_all(&[&output.stderr[..], format!("nvfortran: {NOTICE}\n").as_bytes()].concat());
        Ok(())
    }

    /// Returns the object that holds all relocatable device code of the inputs, if they have any.
    fn link_device_code(&self, inputs: &[OsString], folder: &Path) -> Result<Option<PathBuf>> {
        let mut nvcc = Command::new(self.toolkit.tool("nvcc"));
        nvcc.args(["-dlink", "-w", "-Xcompiler", "-fPIC", "-L"]).arg(self.toolkit.libraries());
        nvcc.args(self.device_flags().iter().filter(|flag| *flag != "-rdc=true"));
        let mut has_files = false;
        for (number, input) in inputs.iter().enumerate() {
            let path = Path::new(input);
            if input.as_bytes().starts_with(b"-l") || input.as_bytes().starts_with(b"-L") {
                nvcc.arg(input);
            } else if let Some(extension @ ("o" | "a")) = path.extension().and_then(|found| found.to_str())
                && path.is_file()
            {
                // nvcc passes names through a shell, and splits them at commas.
                let link = folder.join(format!("input{number}.{extension}"));
                std::os::unix::fs::symlink(found(path)?, &link)?;
                nvcc.arg(link);
                has_files = true;
            }
        }
        ensure!(has_files, "there are no objects to link");
        let linked = folder.join("device_code.o");
        run(nvcc.arg("-o").arg(&linked)).context("the device code does not link")?;
        let registers_code = String::from_utf8_lossy(&std::fs::read(&linked)?).contains("__cudaRegisterLinkedBinary");
        Ok(registers_code.then_some(linked))
    }
}

/// A file with no CUDA in it may be good Fortran that the translator can't follow.
fn compile_untranslated(compiler: &HostCompiler, file: &File, flags: &FortranFlags, folder: &Path) -> Result<()> {
    let directives = flags.options.directives;
    ensure!(!directives.cuda && !directives.openacc && !directives.openmp && !flags.options.doubles);
    let mut arguments = flags.for_gfortran.clone();
    match file.form {
        Form::Free => {}
        Form::Fixed => arguments.push("-ffixed-form".into()),
        Form::Extended => arguments.extend(["-ffixed-form".into(), "-ffixed-line-length-none".into()]),
    }
    let beside = Path::new(&file.name).parent().map(PathBuf::from);
    for folder in [PathBuf::from(".")].iter().chain(&flags.include_folders).chain(&beside) {
        arguments.extend(["-I".into(), std::path::absolute(folder)?.into()]);
    }
    compiler.compile(&format!("# 1 \"{}\"\n{}", file.name, file.text), &arguments, folder)
}
