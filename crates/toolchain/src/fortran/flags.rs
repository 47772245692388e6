//! nvfortran's flags.

use anyhow::{Result, bail};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use warpsight_fortran::Options;
use warpsight_fortran::reader::Form;

/// Those that tune nvfortran's own code or its messages, by how they start.
const WITHOUT_EFFECT: [&str; 20] = [
    "-M",
    "-K",
    "-fast",
    "-traceback",
    "-notraceback",
    "-tp",
    "-gopt",
    "-mcmodel",
    "-noacc",
    "-nomp",
    "-noswitcherror",
    "-target=",
    "-fortranlibs",
    "-pgf90libs",
    "-c++libs",
    "-static-nvidia",
    "-Bstatic_pgi",
    "-r4",
    "-i4",
    "-pc",
];
/// Those that would change what the program means.
const UNSUPPORTED: [&str; 7] = ["-i8", "-i2", "-Mi8", "-fdefault-integer-8", "-Mupcase", "-M", "-MM"];
/// nvfortran's, and gfortran's for the same.
const FOR_GFORTRAN: [(&str, &str); 9] = [
    ("-Msave", "-fno-automatic"),
    ("-Mrecursive", "-frecursive"),
    ("-Mbounds", "-fcheck=bounds"),
    ("-C", "-fcheck=bounds"),
    ("-byteswapio", "-fconvert=swap"),
    ("-Mbyteswapio", "-fconvert=swap"),
    ("-Mnobackslash", "-fbackslash"),
    ("-Mdclchk", "-fimplicit-none"),
    ("-Msecond_underscore", "-fsecond-underscore"),
];
/// Libraries of NVIDIA's compilers, whose work our support library does.
const REPLACED_LIBRARIES: [&str; 7] = [
    "-lnvToolsExt",
    "-lnvhpcwrapnvtx",
    "-lnvtx3interop",
    "-lcudafor",
    "-lcudaforwrapblas",
    "-lcudaforwraprand",
    "-lnvhpcwrapcufft",
];
const LIBRARIES: [&str; 3] = ["cublas", "cufft", "curand"];

/// The flags that concern Fortran sources.
#[derive(Clone, Default)]
pub(crate) struct FortranFlags {
    /// `-D` and `-U`.
    pub(super) macros: Vec<OsString>,
    pub(super) include_folders: Vec<PathBuf>,
    pub(super) always_preprocess: bool,
    pub(super) form: Option<Form>,
    pub(super) options: Options,
    pub(super) for_gfortran: Vec<OsString>,
    pub(super) for_device: Vec<OsString>,
    /// As `-cudalib` names them.
    pub(super) libraries: Vec<OsString>,
    pub(super) is_relocatable: Option<bool>,
    pub(super) has_stdpar: bool,
}

impl FortranFlags {
    /// For `warpsight run`. Also returns the flags that are left for nvcc.
    pub fn split(given: &[OsString]) -> Result<(FortranFlags, Vec<OsString>)> {
        let mut flags = FortranFlags::default();
        let mut rest = Vec::new();
        let mut given = given.iter();
        while let Some(flag) = given.next() {
            let separate = crate::takes_separate_value(&flag.to_string_lossy()).then(|| given.next()).flatten();
            let is_for_both = flags.take_preprocessor_flag(flag, separate);
            if is_for_both || separate.is_some() || !flags.take(&flag.to_string_lossy())? {
                rest.extend([flag].into_iter().chain(separate).cloned());
            }
        }
        rest.extend(flags.for_device.iter().chain(&flags.libraries).cloned());
        rest.extend((flags.is_relocatable == Some(true)).then(|| "-rdc=true".into()));
        Ok((flags, rest))
    }

    /// Returns false if it is not `-D`, `-U` or `-I`.
    pub(super) fn take_preprocessor_flag(&mut self, flag: &OsStr, separate: Option<&OsString>) -> bool {
        match flag.as_bytes() {
            [b'-', b'D' | b'U', ..] => self.macros.extend([flag.into()].into_iter().chain(separate.cloned())),
            [b'-', b'I', folder @ ..] => {
                self.include_folders.push(separate.map_or(OsStr::from_bytes(folder).into(), PathBuf::from));
            }
            _ => return false,
        }
        true
    }

    /// Returns false if the flag is not peculiar to nvfortran.
    pub(super) fn take(&mut self, flag: &str) -> Result<bool> {
        let (name, list) = flag.split_once('=').unwrap_or((flag, ""));
        let is_for_cpu = ["host", "multicore"].contains(&list);
        match name {
            _ if UNSUPPORTED.contains(&flag) => bail!("warpsight does not support {flag} for CUDA Fortran"),
            "-cpp" | "-Mpreprocess" => self.always_preprocess = true,
            "-Mfixed" | "-Mnofree" | "-Mnofreeform" => self.form = self.form.or(Some(Form::Fixed)),
            "-Mextend" => self.form = Some(Form::Extended),
            "-Mfree" | "-Mfreeform" => self.form = Some(Form::Free),
            "-r8" | "-Mr8" | "-fdefault-real-8" => self.options.doubles = true,
            "-mp" | "-fopenmp" => self.options.directives.openmp = true,
            "-acc" => self.options.directives.openacc = !is_for_cpu,
            "-stdpar" => self.has_stdpar = !is_for_cpu,
            "-cudalib" | "-Mcudalib" => self.take_libraries(list),
            "-gpu" => self.take_gpu_options(list),
            "-cuda" | "-Mcuda" => {
                self.options.directives.cuda = true;
                self.take_gpu_options(list);
            }
            "-ta" => {
                self.options.directives.openacc |= !is_for_cpu;
                self.take_gpu_options(list.split_once(':').map_or(list, |(_, options)| options));
            }
            _ if let Some((_, theirs)) = FOR_GFORTRAN.iter().find(|(ours, _)| *ours == flag) => {
                self.for_gfortran.push(theirs.into());
            }
            _ if REPLACED_LIBRARIES.contains(&flag) => {}
            _ => return Ok(WITHOUT_EFFECT.iter().any(|start| flag.starts_with(start))),
        }
        Ok(true)
    }

    /// The code is built for the GPU that warpsight is given, whichever `ccXY` is listed.
    fn take_gpu_options(&mut self, list: &str) {
        for option in list.split(',') {
            match option {
                "managed" | "unified" | "mem:managed" | "mem:unified" => self.options.managed = true,
                "nomanaged" | "mem:separate" => self.options.managed = false,
                "rdc" => self.is_relocatable = Some(true),
                "nordc" => self.is_relocatable = Some(false),
                "fastmath" => self.for_device.push("--use_fast_math".into()),
                "nofma" => self.for_device.push("-fmad=false".into()),
                "flushz" => self.for_device.push("-ftz=true".into()),
                _ => {
                    let limit = option.strip_prefix("maxregcount:");
                    self.for_device.extend(limit.map(|count| format!("-maxrregcount={count}").into()));
                }
            }
        }
    }

    /// Our modules open their libraries themselves, but a program's own interfaces need them linked.
    fn take_libraries(&mut self, list: &str) {
        let known = list.split(',').filter(|library| LIBRARIES.contains(library));
        self.libraries.extend(known.map(|library| format!("-l{library}").into()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(line: &str) -> Result<(FortranFlags, Vec<OsString>)> {
        FortranFlags::split(&line.split(' ').map(OsString::from).collect::<Vec<_>>())
    }

    #[test]
    fn nvfortrans_flags_become_options_or_nvccs() {
        let (flags, rest) =
            split("-fast -ta=tesla:cc60,managed -I inc -Mcuda=maxregcount:64 -r8 -lnvToolsExt -lm").unwrap();
        assert!(flags.options.managed && flags.options.doubles && flags.options.directives.openacc);
        assert_eq!(flags.include_folders, [PathBuf::from("inc")]);
        assert_eq!(rest, ["-I", "inc", "-lm", "-maxrregcount=64"]);
        assert!(!split("-gpu=nomanaged -acc=multicore").unwrap().0.options.managed);
        assert!(split("-i8").is_err());
    }
}
