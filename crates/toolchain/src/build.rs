//! Builds a program with nvcc, one cached object per source.

use crate::cache::Key;
use crate::dependencies::{Aspect, Dependencies};
use crate::flags::Flags;
use crate::fortran::{FortranFlags, fortran_compiler, is_fortran};
use crate::tool::{output_of, scratch_folder};
use crate::{Toolkit, headers, host_compiler, run};
use anyhow::{Context, Result, anyhow, bail, ensure};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

const SOURCES: [&str; 6] = ["cu", "cpp", "cc", "cxx", "c++", "c"];
const LINKED: [&str; 3] = ["o", "a", "so"];
/// Variables that change what nvcc or g++ does.
const ENVIRONMENT: [&str; 7] = [
    "NVCC_PREPEND_FLAGS",
    "NVCC_APPEND_FLAGS",
    "NVCC_CCBIN",
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "LIBRARY_PATH",
];

#[derive(Clone, Debug)]
pub struct Job {
    pub inputs: Vec<PathBuf>,
    pub flags: Vec<OsString>,
    /// 90 for sm_90.
    pub architecture: u32,
}

impl Job {
    /// Refuses what can't be built, before any tool is fetched or run.
    pub fn check(&self) -> Result<()> {
        for input in &self.inputs {
            let file = input.metadata().with_context(|| format!("can't read {}", input.display()))?;
            if !file.is_file() || !Job::takes(input) {
                bail!(
                    "{} is not a source file (.{}, .cuf, .f90, .f), an object, a library, an executable or a Python script",
                    input.display(),
                    SOURCES.join(", .")
                );
            }
            // nvcc passes paths through a shell, inside double quotes.
            let path = std::path::absolute(input)?;
            if let Some(special) = path.to_string_lossy().chars().find(|c| "\"`$\\\n".contains(*c)) {
                bail!("nvcc can't build {}, as its path has the character {special:?}", path.display());
            }
            if !has_extension(input, &LINKED) {
                ensure_not_utf16(input)?;
            }
        }
        if self.has_fortran() {
            fortran_compiler()?;
        }
        host_compiler().map(drop)
    }

    /// Whether nvcc or gfortran would take this file.
    pub fn takes(input: &Path) -> bool {
        source_extension(input).is_some() || has_extension(input, &LINKED) || is_fortran(input)
    }

    pub fn has_fortran(&self) -> bool {
        self.inputs.iter().any(|input| is_fortran(input))
    }
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| extensions.iter().any(|known| found == *known))
}

/// As nvcc wants it written. To g++, a capital `.C` is C++.
fn source_extension(path: &Path) -> Option<&'static str> {
    let found = path.extension()?;
    if found == "C" { Some("cpp") } else { SOURCES.into_iter().find(|known| found.eq_ignore_ascii_case(known)) }
}

/// The compilers would print a warning for every character, and not name the cause.
fn ensure_not_utf16(source: &Path) -> Result<()> {
    let bytes = std::fs::read(source).with_context(|| format!("can't read {}", source.display()))?;
    let is_utf16 = matches!(bytes[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [_, 0, _, 0, ..] | [0, _, 0, _, ..]);
    ensure!(!is_utf16, "{} is in UTF-16, which the compiler can't read: save it as UTF-8", source.display());
    Ok(())
}

impl Toolkit {
    /// Returns the executable, linked against the stand-in runtime in the folder `stand_in`.
    pub fn build(&self, job: &Job, stand_in: &Path) -> Result<PathBuf> {
        self.fetching_libraries(|| self.build_with_what_there_is(job, stand_in))
    }

    fn build_with_what_there_is(&self, job: &Job, stand_in: &Path) -> Result<PathBuf> {
        let (fortran_flags, for_nvcc) = if job.has_fortran() {
            FortranFlags::split(&job.flags)?
        } else {
            (FortranFlags::default(), job.flags.clone())
        };
        let flags = Flags::new(&for_nvcc, job.architecture);
        let (arguments, key) = self.arguments(&flags)?;

        let (mut objects, mut program_key) = (Vec::new(), key.clone().with_names([stand_in]));
        let mut fortran_sources = Vec::new();
        for input in &job.inputs {
            let input = input.canonicalize()?;
            if is_fortran(&input) {
                fortran_sources.push(input);
            } else if source_extension(&input).is_some() {
                objects.push(self.compile(&input, &arguments, key.clone())?);
            } else {
                program_key = program_key.with_file(&input)?;
                objects.push(input);
            }
        }
        let mut fortran_link_flags = Vec::new();
        if job.has_fortran() {
            let is_whole_program = objects.is_empty();
            let (halves, flags) =
                self.compile_fortran(&fortran_sources, is_whole_program, &fortran_flags, &arguments, key)?;
            objects.splice(..0, halves);
            program_key = program_key.with_names(&flags);
            fortran_link_flags = flags;
        }
        program_key = program_key.with_names(&objects);
        let name = job.inputs.first().and_then(|input| input.file_stem()).context("there is nothing to build")?;
        let folder = self.cache.entry_with_dependencies("programs", program_key.with_names([name]), |folder| {
            let mut nvcc = Command::new(self.tool("nvcc"));
            nvcc.args(&objects).args(&arguments).args(["-cudart", "shared", "-L"]).arg(stand_in);
            for folder in self.closed_library_folders() {
                nvcc.arg("-L").arg(&folder).arg("-L").arg(folder.join("stubs"));
            }
            nvcc.args(&fortran_link_flags);
            nvcc.args(["-Xlinker", "--verbose"]).env("LC_ALL", "C");
            let output = run(nvcc.arg("-o").arg(folder.join("program"))).map_err(|error| {
                match error.to_string().contains("undefined reference to `main'") {
                    true => anyhow!(
                        "the program has no `main`; to launch a kernel by itself, give --kernel, --grid and --block"
                    ),
                    false => error.context("the program does not link"),
                }
            })?;
            std::fs::rename(folder.join("program"), folder.join(name))?;
            Ok(self.libraries_tried(&output))
        })?;
        Ok(folder.join(name))
    }

    /// The machine code of one source file. A `template` such as `kernel<float>` is instantiated.
    pub fn build_cubin(&self, job: &Job, template: Option<&str>) -> Result<Vec<u8>> {
        let (mut arguments, key) = self.arguments(&Flags::new(&job.flags, job.architecture))?;
        // A pasted kernel often comes without its includes.
        arguments
            .extend(["-cubin", "-include", "cstdio", "-include", "cstdint", "-include", "cassert"].map(OsString::from));
        let mut source = job.inputs.first().context("there is nothing to build")?.canonicalize()?;
        if let Some(template) = template {
            let text = format!("#include \"{}\"\nauto *warpsight_instance = {template};\n", source.display());
            source = self.generated_source("instance.cu", text.as_bytes())?;
        }
        Ok(std::fs::read(self.fetching_libraries(|| self.compile(&source, &arguments, key.clone().with("cubin")))?)?)
    }

    /// nvcc's arguments, and a key that covers them and the tools.
    fn arguments(&self, flags: &Flags) -> Result<(Vec<OsString>, Key)> {
        let mut arguments = vec![format!("-gencode=arch=compute_{0},code=sm_{0}", flags.architecture).into()];
        arguments.extend(
            ["-g", "--no-compress"]
                .into_iter()
                .chain((!flags.debugs_device).then_some("-lineinfo"))
                .map(OsString::from),
        );
        arguments.extend(flags.kept.iter().cloned());
        arguments.extend(["-isystem".into(), self.cache.fetched_libraries().join("include").into()]);
        let mut key =
            Key::default().with_stamp(&self.tool("nvcc")).with_stamp(&host_compiler()?).with_names(&arguments);
        key = key.with_names(ENVIRONMENT.map(|name| std::env::var_os(name).unwrap_or_default()));
        // Flags and variables may hold relative paths.
        if !flags.kept.is_empty() || ENVIRONMENT.iter().any(|name| std::env::var_os(name).is_some()) {
            key = key.with_names([std::env::current_dir()?]);
        }
        for file in flags.named_files() {
            key = key.with_stamp(&file);
        }
        Ok((arguments, key))
    }

    fn generated_source(&self, name: &str, text: &[u8]) -> Result<PathBuf> {
        let write = |folder: &Path| Ok(std::fs::write(folder.join(name), text)?);
        Ok(self.cache.entry("programs", &Key::default().with(name).with(text), write)?.join(name))
    }

    /// nvcc refuses a name with a comma or an extension in capitals, so such a source is included by one that suits it.
    fn source_for_nvcc(&self, source: &Path) -> Result<PathBuf> {
        let extension = source_extension(source).unwrap_or("cu");
        let has_comma = source.file_name().is_some_and(|name| name.as_bytes().contains(&b','));
        if !has_comma && has_extension(source, &[extension]) {
            return Ok(source.into());
        }
        let text = [b"#include \"", source.as_os_str().as_bytes(), b"\"\n"].concat();
        self.generated_source(&format!("source.{extension}"), &text)
    }

    fn compile(&self, source: &Path, arguments: &[OsString], key: Key) -> Result<PathBuf> {
        let key = key.with_file(source).with_context(|| format!("can't read {}", source.display()))?;
        let folder = self.cache.entry_with_dependencies("objects", key, |folder| {
            let scratch = scratch_folder()?;
            let rule = scratch.path().join("object.d");
            let mut nvcc = Command::new(self.tool("nvcc"));
            nvcc.args((!arguments.contains(&"-cubin".into())).then_some("-c"));
            nvcc.arg(self.source_for_nvcc(source)?).args(arguments).args(["-MT", "object", "-MD", "-MF"]).arg(&rule);
            let output = run(nvcc.arg("-o").arg(folder.join("object.o"))).map_err(with_encoding_as_cause);
            let output = output.with_context(|| format!("{} does not compile", source.display()))?;
            // The warnings are lost if no one reads stderr, and the run goes on.
            let _ = std::io::Write::write_all(&mut std::io::stderr(), &output.stderr);

            let trace = self.preprocessor_trace(scratch.path(), arguments)?;
            let is_users = |file: &Path| self.is_users(&file.to_string_lossy());
            Ok(headers::dependencies(&std::fs::read(rule)?, &trace, is_users))
        })?;
        Ok(folder.join("object.o"))
    }

    /// It holds the search path for headers, whichever flags and variables made it.
    fn preprocessor_trace(&self, scratch: &Path, arguments: &[OsString]) -> Result<String> {
        let empty = scratch.join("empty.cpp");
        std::fs::write(&empty, "")?;
        let mut nvcc = Command::new(self.tool("nvcc"));
        nvcc.arg("-E").arg(empty).args(arguments.iter().filter(|argument| *argument != "-cubin"));
        let output = output_of(nvcc.args(["-Xcompiler", "-v"]).env("LC_ALL", "C"))?;
        Ok(String::from_utf8_lossy(&output.stderr).into_owned())
    }

    /// Where GNU ld says that it looked, with or without success. Other linkers don't say, so they link on every run.
    fn libraries_tried(&self, linker: &Output) -> Dependencies {
        let mut dependencies = Dependencies::default();
        dependencies.is_partial = true;
        // g++ does not tell the linker of a folder that is missing.
        for folder in std::env::var_os("LIBRARY_PATH").iter().flat_map(std::env::split_paths) {
            dependencies.add(Aspect::Existence, folder);
        }
        for line in linker.stdout.split(|&byte| byte == b'\n') {
            let Some(attempt) = line.strip_prefix(b"attempt to open ") else { continue };
            let Some(path) = attempt.strip_suffix(b" succeeded").or(attempt.strip_suffix(b" failed")) else { continue };
            let path = Path::new(OsStr::from_bytes(path));
            dependencies.is_partial = false;
            // The program's key covers the entries that it is linked from.
            if !self.cache.has_built(path) {
                dependencies.add(Aspect::Stamp, path);
            }
        }
        dependencies
    }
}

/// For a header in UTF-16, which the preprocessor's warnings name.
fn with_encoding_as_cause(error: anyhow::Error) -> anyhow::Error {
    let text = error.to_string();
    let warning = text.lines().find(|line| line.ends_with("null character(s) ignored"));
    let header = warning.and_then(|line| line.split(':').next());
    header.and_then(|header| ensure_not_utf16(header.as_ref()).err()).unwrap_or(error)
}
