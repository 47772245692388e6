//! `--kernel`: a kernel with no host program. warpsight is then its own host program.

use anyhow::{Result, ensure};
use clap::Args;
use std::ffi::OsString;
use std::path::PathBuf;
use warpsight_launcher::{Plan, Shape};

#[derive(Args, Clone)]
pub struct LoneKernel {
    /// Launch this kernel of a .cu, .ptx or .cubin file, with the arguments that follow `--`, such as 'f32[1024]=random' 1024
    #[arg(long, value_name = "NAME", requires_all = ["grid", "block"])]
    pub kernel: Option<String>,
    /// Its blocks
    #[arg(long, value_name = "X[,Y[,Z]]", requires = "kernel", value_parser = sizes)]
    grid: Option<[u32; 3]>,
    /// Its threads a block
    #[arg(long, value_name = "X[,Y[,Z]]", requires = "kernel", value_parser = sizes)]
    block: Option<[u32; 3]>,
    /// Its dynamic shared memory
    #[arg(long, value_name = "BYTES", requires = "kernel")]
    shared_bytes: Option<u32>,
}

#[derive(Args)]
pub struct Launch {
    cubin: PathBuf,
    #[command(flatten)]
    lone: LoneKernel,
    #[arg(last = true)]
    arguments: Vec<String>,
}

fn sizes(text: &str) -> Result<[u32; 3]> {
    let given = text.split([',', 'x']).map(|size| size.trim().parse()).collect::<Result<Vec<u32>, _>>()?;
    ensure!(given.len() <= 3 && !given.contains(&0), "it takes one to three sizes, each at least 1");
    Ok(std::array::from_fn(|axis| given.get(axis).copied().unwrap_or(1)))
}

impl LoneKernel {
    fn shape(&self) -> Shape {
        let [grid, block] = [self.grid, self.block].map(|sizes| sizes.unwrap_or([1; 3]));
        Shape { grid, block, shared_bytes: self.shared_bytes.unwrap_or(0) }
    }

    /// Checks the kernel's name and arguments against the cubin in a file. Returns the host program's arguments.
    pub fn host_arguments(&self, cubin: &std::path::Path, arguments: &[OsString]) -> Result<Vec<OsString>> {
        let words: Vec<_> = arguments.iter().map(|word| word.to_string_lossy().into_owned()).collect();
        let plan = Plan::new(&std::fs::read(cubin)?, self.kernel.as_deref().unwrap_or_default(), &words)?;
        let Shape { grid: [gx, gy, gz], block: [bx, by, bz], shared_bytes } = self.shape();
        let flags = format!(
            "--kernel={} --grid={gx},{gy},{gz} --block={bx},{by},{bz} --shared-bytes={shared_bytes} --",
            plan.kernel
        );
        let flags = flags.split(' ').map(OsString::from);
        Ok(["launch".into(), cubin.into()].into_iter().chain(flags).chain(arguments.iter().cloned()).collect())
    }
}

/// Returns 1 if the launch fails. The report says why.
pub fn launch(arguments: &Launch) -> Result<u8> {
    let cubin = std::fs::read(&arguments.cubin)?;
    let plan = Plan::new(&cubin, arguments.lone.kernel.as_deref().unwrap_or_default(), &arguments.arguments)?;
    match plan.launch(&cubin, arguments.lone.shape()) {
        Ok(lines) => crate::output::print(&lines.into_iter().map(|line| line + "\n").collect::<String>()),
        Err(why) => {
            eprintln!("{why:#}");
            Ok(1)
        }
    }
}
