//! A kernel with no host program. The `warpsight` executable is then its host program.

use anyhow::{Result, ensure};
use std::ffi::OsString;
use std::path::Path;
use warpsight_launcher::{Plan, Shape};

/// A kernel of a `.cu`, `.ptx` or `.cubin` file. The job's arguments are its own, such as `f32[1024]=random` or `1024`.
#[derive(Clone)]
pub struct LoneKernel {
    /// As in the source, with any template arguments, or mangled.
    pub name: String,
    /// How it is launched.
    pub shape: Shape,
}

/// Reads the size of a grid or a block, such as `256`, `16,16` or `16x16`.
pub fn parse_sizes(text: &str) -> Result<[u32; 3]> {
    let given = text.split([',', 'x']).map(|size| size.trim().parse()).collect::<Result<Vec<u32>, _>>()?;
    ensure!(given.len() <= 3 && !given.contains(&0), "it takes one to three sizes, each at least 1");
    Ok(std::array::from_fn(|axis| given.get(axis).copied().unwrap_or(1)))
}

impl LoneKernel {
    /// Checks the kernel's name and arguments against the cubin in a file. Returns the host program's arguments.
    pub(crate) fn host_arguments(&self, cubin: &Path, arguments: &[OsString]) -> Result<Vec<OsString>> {
        let words: Vec<_> = arguments.iter().map(|word| word.to_string_lossy().into_owned()).collect();
        let plan = Plan::new(&std::fs::read(cubin)?, &self.name, &words)?;
        let Shape { grid: [gx, gy, gz], block: [bx, by, bz], shared_bytes } = self.shape;
        let flags = format!(
            "--kernel={} --grid={gx},{gy},{gz} --block={bx},{by},{bz} --shared-bytes={shared_bytes} --",
            plan.kernel
        );
        let flags = flags.split(' ').map(OsString::from);
        Ok(["launch".into(), cubin.into()].into_iter().chain(flags).chain(arguments.iter().cloned()).collect())
    }
}
