//! `--kernel`: a kernel with no host program. warpsight is then its own host program.

use anyhow::Result;
use clap::Args;
use std::path::PathBuf;
use warpsight::parse_sizes;
use warpsight_launcher::{Plan, Shape};

#[derive(Args, Clone)]
pub struct LoneKernel {
    /// Launch this kernel of a .cu, .ptx or .cubin file, with the arguments that follow `--`, such as 'f32[1024]=random' 1024
    #[arg(long, value_name = "NAME", requires_all = ["grid", "block"])]
    pub kernel: Option<String>,
    /// Its blocks
    #[arg(long, value_name = "X[,Y[,Z]]", requires = "kernel", value_parser = parse_sizes)]
    grid: Option<[u32; 3]>,
    /// Its threads a block
    #[arg(long, value_name = "X[,Y[,Z]]", requires = "kernel", value_parser = parse_sizes)]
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

impl LoneKernel {
    fn shape(&self) -> Shape {
        let [grid, block] = [self.grid, self.block].map(|sizes| sizes.unwrap_or([1; 3]));
        Shape { grid, block, shared_bytes: self.shared_bytes.unwrap_or(0) }
    }

    pub fn chosen(&self) -> Option<warpsight::LoneKernel> {
        Some(warpsight::LoneKernel { name: self.kernel.clone()?, shape: self.shape() })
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
