//! The user's nvcc flags.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

const ARCHITECTURE: [&str; 6] = ["-arch", "--gpu-architecture", "-code", "--gpu-code", "-gencode", "--generate-code"];
/// We choose the runtime library and where the program goes.
const OURS: [&str; 4] = ["-cudart", "--cudart", "-o", "--output-file"];
const WITH_VALUE: &str = "-I -D -U -L -l -x -isystem -include -ccbin -std -maxrregcount -rdc -ftz -fmad -prec-div \
    -prec-sqrt -default-stream -diag-suppress -Werror -Xcompiler -Xptxas -Xlinker -Xnvlink -Xcudafe -Xfatbin --include-path \
    --define-macro --undefine-macro --library-path --library --system-include --pre-include --compiler-bindir --std \
    --maxrregcount --relocatable-device-code --ftz --fmad --prec-div --prec-sqrt --default-stream --diag-suppress \
    --Werror --compiler-options --ptxas-options --linker-options -optf --options-file";

/// Whether the next word on a command line is this flag's value.
pub fn takes_separate_value(flag: &str) -> bool {
    WITH_VALUE.split_whitespace().chain(ARCHITECTURE).chain(OURS).any(|known| known == flag)
}

pub(crate) struct Flags {
    pub kept: Vec<OsString>,
    /// 90 or 90a.
    pub architecture: String,
    pub debugs_device: bool,
}

impl Flags {
    pub fn new(given: &[OsString], architecture: u32) -> Flags {
        let mut flags = Flags { kept: Vec::new(), architecture: architecture.to_string(), debugs_device: false };
        let mut given = given.iter();
        while let Some(flag) = given.next() {
            let text = flag.to_string_lossy();
            let separate = takes_separate_value(&text).then(|| given.next()).flatten();
            let (name, value) = text.split_once('=').unwrap_or((&text, ""));
            let value = separate.map_or(value.into(), |value| value.to_string_lossy());
            if ARCHITECTURE.contains(&name) {
                if value.contains(&format!("_{architecture}a")) {
                    flags.architecture = format!("{architecture}a");
                } else if !value.contains(&format!("_{architecture}")) {
                    eprintln!("warpsight: building for sm_{architecture}, the chosen GPU, and not for {name} {value}");
                }
            } else if !OURS.contains(&name) {
                flags.debugs_device |= ["-G", "--device-debug"].contains(&name);
                flags.kept.extend([flag].into_iter().chain(separate).cloned());
            }
        }
        flags
    }

    /// The files that flags name, such as a file of options, a linker script or another host compiler.
    pub fn named_files(&self) -> Vec<PathBuf> {
        let words = self.kept.iter().flat_map(|flag| flag.as_bytes().split(|byte| b",= @".contains(byte)));
        let words = words.chain(self.kept.iter().map(|flag| flag.as_bytes()));
        words.map(|word| PathBuf::from(OsStr::from_bytes(word))).filter(|path| path.is_file()).collect()
    }
}
