//! A toolkit as build systems expect it. NVIDIA's wheels lack `lib64`, `libcudart.so` and the driver's stub.

use crate::Toolkit;
use crate::cache::Key;
use crate::stand_in::DRIVER;
use anyhow::Result;
use std::fs::Permissions;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

/// nvcc asks this program what `-arch=native` means.
const DEVICE_QUERY: &str = "__nvcc_device_query";

const FORTRAN_COMMANDS: [&str; 4] = ["nvfortran", "pgfortran", "pgf90", "pgf95"];
/// A file that tells a folder of ours from one of NVIDIA's compilers.
const FORTRAN_MARK: &str = "not-nvidias";

pub fn is_fortran_commands(folder: &Path) -> bool {
    folder.join(FORTRAN_MARK).exists()
}

fn quoted_for_shell(path: &Path) -> Vec<u8> {
    let pieces: Vec<_> = path.as_os_str().as_encoded_bytes().split(|&byte| byte == b'\'').collect();
    [&b"'"[..], &pieces.join(&b"'\\''"[..]), b"'"].concat()
}

impl Toolkit {
    /// A folder with `nvfortran` and its older names, which run this `subcommand` of `warpsight`.
    pub fn fortran_commands(&self, warpsight: &Path, subcommand: &str, architecture: u32) -> Result<PathBuf> {
        let script = [
            &b"#!/bin/sh\n# Not NVIDIA's compiler, but warpsight's stand-in for it.\nexec "[..],
            &quoted_for_shell(warpsight),
            format!(" {subcommand} --architecture {architecture} --toolkit ").as_bytes(),
            &quoted_for_shell(&self.root),
            b" --cache ",
            &quoted_for_shell(&self.cache.root),
            if self.may_download { b"" } else { b" --no-download" },
            b" -- \"$@\"\n",
        ]
        .concat();
        self.cache.entry("environments", &Key::default().with(&script), |folder| {
            for name in FORTRAN_COMMANDS {
                std::fs::write(folder.join(name), &script)?;
                std::fs::set_permissions(folder.join(name), Permissions::from_mode(0o755))?;
            }
            Ok(std::fs::write(folder.join(FORTRAN_MARK), "")?)
        })
    }

    /// The root of a whole toolkit: this one, or links to it. Programs built there are ordinary ones.
    pub fn for_build_systems(&self, stand_in: &Path, architecture: u32) -> Result<PathBuf> {
        if self.libraries().join("libcudart.so").exists() {
            return Ok(self.root.clone());
        }
        let key = Key::default().with_stamp(&self.tool("nvcc")).with(architecture.to_le_bytes());
        self.cache.entry("environments", &key, |root| {
            for (folder, original) in [("bin", self.root.join("bin")), ("lib64", self.libraries())] {
                std::fs::create_dir(root.join(folder))?;
                for file in std::fs::read_dir(original)?.flatten().filter(|it| it.file_name() != DEVICE_QUERY) {
                    symlink(file.path(), root.join(folder).join(file.file_name()))?;
                }
            }
            for folder in ["include", "nvvm"] {
                symlink(self.root.join(folder), root.join(folder))?;
            }
            symlink("lib64", root.join("lib"))?;
            symlink(self.runtime_name(), root.join("lib64/libcudart.so"))?;
            std::fs::create_dir(root.join("lib64/stubs"))?;
            std::fs::copy(stand_in.join(DRIVER), root.join("lib64/stubs/libcuda.so"))?;
            let query = root.join("bin").join(DEVICE_QUERY);
            std::fs::write(&query, format!("#!/bin/sh\nprintf {architecture}\n"))?;
            Ok(std::fs::set_permissions(query, Permissions::from_mode(0o755))?)
        })
    }
}
