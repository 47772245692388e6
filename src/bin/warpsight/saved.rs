//! `warpsight report`

use crate::output::{self, Outputs};
use crate::viewing::{self, Viewing};
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};
use warpsight_report::{Report, saved};

#[derive(clap::Args)]
#[command(after_help = "With no file to write, it prints the report. It needs neither the sources nor a toolchain.")]
pub struct Arguments {
    /// A report saved by `warpsight run --json`
    #[arg(value_name = "SAVED")]
    saved: PathBuf,
    /// Keep only the kernels whose name matches this regular expression
    #[arg(long, short = 'k', value_name = "REGEX")]
    kernel_name: Option<regex_lite::Regex>,
    #[command(flatten)]
    viewing: Viewing,
    #[command(flatten)]
    outputs: Outputs,
    #[command(flatten)]
    metrics: crate::metrics::Wanted,
}

pub fn render(arguments: &Arguments) -> Result<u8> {
    let inputs = std::slice::from_ref(&arguments.saved);
    let (files, metrics) = (arguments.outputs.prepare(inputs)?, arguments.metrics.prepare(inputs)?);
    let mut report = read(&arguments.saved)?;
    if let Some(pattern) = &arguments.kernel_name {
        viewing::narrow(&mut report, pattern)?;
    }
    if files.is_empty() && !metrics.is_wanted() {
        let run = if report.why.is_some() { String::new() } else { arguments.viewing.view(&[]).render(&report) };
        return output::print(&(run + &output::answer(&report)));
    }
    metrics.add_to(&mut report);
    files.write(&report)?;
    metrics.write(&report).map(|()| 0)
}

pub fn read(path: &Path) -> Result<Report> {
    let read = || saved::read(&std::fs::read(path)?).map_err(anyhow::Error::msg);
    read().with_context(|| format!("can't read {}", path.display()))
}
