//! `nvfortran`, `pgfortran` and `pgf90`, as `warpsight env` provides them. Each is a script that runs this.

use crate::arguments::Tools;
use anyhow::Result;
use clap::Parser;
use std::ffi::OsString;
use std::process::ExitCode;

/// The first argument of `warpsight` in those scripts.
pub const COMMAND: &str = "nvfortran";

#[derive(Parser)]
struct Arguments {
    /// 90 for sm_90
    #[arg(long, default_value_t = 90)]
    architecture: u32,
    #[command(flatten)]
    tools: Tools,
    /// nvfortran's own, after `--`
    #[arg(last = true)]
    words: Vec<OsString>,
}

/// It fails with 1, as compilers do.
pub fn main() -> ExitCode {
    match compile(&Arguments::parse_from(std::env::args_os().skip(1))) {
        Ok(status) => ExitCode::from(status),
        Err(error) => {
            eprintln!("nvfortran (warpsight): error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn compile(arguments: &Arguments) -> Result<u8> {
    let tools = arguments.tools.chosen();
    let _lease = tools.lease()?;
    let toolkit = tools.find_toolkit()?;
    crate::output::print(&toolkit.nvfortran(&arguments.words, arguments.architecture)?)
}
