//! `warpsight tune`

use crate::arguments::Program;
use crate::measure::Timing;
use crate::output::{self, Reports};
use crate::signals;
use anyhow::Result;
use warpsight::{Axis, TuneOptions};
use warpsight_report::measured::duration;
use warpsight_report::tuning::{Tuning, Variant};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    program: Program,
    /// A macro or a constant and its values, such as TILE=8,16,32; with --kernel, also block, grid or shared-bytes. In
    /// BM:BN=64:32,128:64 two change together
    #[arg(long, value_name = "NAME=VALUES", required = true)]
    vary: Vec<Axis>,
    /// Refuse more combinations than this
    #[arg(long, value_name = "N", default_value_t = TuneOptions::MOST_VARIANTS as u16)]
    max_variants: u16,
    #[command(flatten)]
    timing: Timing,
    #[command(flatten)]
    outputs: Reports,
}

/// Returns 1 if no variant is sound.
pub fn tune(arguments: &Arguments) -> Result<u8> {
    let files = arguments.outputs.prepare(&arguments.program.inputs)?;
    let options = TuneOptions {
        axes: arguments.vary.clone(),
        most_variants: arguments.max_variants.into(),
        measured_runs: arguments.timing.runs(),
    };
    let mut done = 0;
    let show_progress = |variant: &Variant, count| {
        done += 1;
        output::say(&[format!("[{done}/{count}] {}: {}", variant.label(), outcome(variant))]);
    };
    let report = warpsight::tune(&arguments.program.job(), &options, show_progress)?;
    let printed = output::print(&output::answer(&report));
    files.write(&report)?;
    printed?;
    let has_none = report.tuning.as_ref().and_then(Tuning::best).is_none();
    Ok(signals::received().map_or(has_none.into(), signals::exit_status))
}

fn outcome(variant: &Variant) -> String {
    match &variant.failure {
        Some(failure) => failure.kind.description().into(),
        None => format!("{}, modelled", duration(variant.modelled_nanoseconds.unwrap_or_default())),
    }
}
