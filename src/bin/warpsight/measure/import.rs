//! `warpsight import`

use crate::arguments::Tools;
use crate::metrics::Wanted;
use crate::output::{self, Outputs};
use anyhow::Result;
use clap::Args;
use std::path::PathBuf;
use warpsight_measure::{Nsight, Profile};

#[derive(Args)]
pub struct Import {
    /// A report (.ncu-rep), or CSV exports of its pages
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    viewing: crate::viewing::Viewing,
    #[command(flatten)]
    outputs: Outputs,
    #[command(flatten)]
    metrics: Wanted,
    #[command(flatten)]
    pub tools: Tools,
}

pub fn import(arguments: &Import) -> Result<u8> {
    let (files, metrics) = (arguments.outputs.prepare(&arguments.files)?, arguments.metrics.prepare(&arguments.files)?);
    let profile = Profile::read(&arguments.files, |report| match Nsight::on_path() {
        Some(nsight) => nsight.export(report, true),
        None => {
            Nsight::export_with_package(report, &arguments.tools.chosen().search()?.cache, !arguments.tools.no_download)
        }
    })?;
    let (mut report, gpu) = warpsight_measure::imported(profile);
    warpsight_advice::advise_measured(&mut report, &gpu);
    output::show(&report, &arguments.viewing.view(&[]));
    files.write(&report)?;
    metrics.write(&report).map(|()| 0)
}
