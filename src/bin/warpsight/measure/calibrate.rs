//! `warpsight calibrate`

use super::Counters;
use crate::arguments::Tools;
use crate::pending_file::{Format, PendingFile};
use anyhow::{Result, ensure};
use clap::Args;
use std::path::PathBuf;
use warpsight_gpu::OLDEST_ARCHITECTURE;
use warpsight_measure::calibration::{Bench, Calibration};
use warpsight_report::words::counted;

#[derive(Args)]
pub struct Calibrate {
    /// The description to write [default: one named after the GPU, in this folder]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// How often each microbenchmark runs
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..=100))]
    repeats: u8,
    #[command(flatten)]
    counters: Counters,
    #[command(flatten)]
    pub tools: Tools,
}

pub fn calibrate(arguments: &Calibrate) -> Result<u8> {
    let tools = arguments.tools.chosen();
    let meter = tools.meter(&crate::signals::STOP)?;
    let name = &meter.driver.device.name;
    ensure!(meter.driver.device.capability >= OLDEST_ARCHITECTURE, "the {name} is too old for the timing model");
    let stem = name.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let path = arguments.output.clone().unwrap_or(format!("{stem}.toml").into());
    ensure!(
        arguments.output.is_some() || !path.exists(),
        "{} exists: to replace it, name it with --output",
        path.display()
    );
    let file = PendingFile::new(&path, Format::GpuDescription, &[])?;
    eprintln!("warpsight: building the microbenchmarks for {name}");
    let bench = Bench::build(&meter, &tools.toolkit_for(&meter.driver)?)?;

    let mut nsight = warpsight::Measuring { alone: true, uses_nsight: !arguments.counters.no_ncu }.nsight();
    let mut rounds = Vec::new();
    while rounds.len() < arguments.repeats.into() {
        eprintln!("warpsight: round {} of {}", rounds.len() + 1, arguments.repeats);
        match bench.round(nsight.as_ref().ok()) {
            Err(why) if nsight.is_ok() && rounds.is_empty() => nsight = Err(why),
            round => rounds.push(round?),
        }
    }
    ensure!(crate::signals::received().is_none(), "interrupted");
    let calibration = bench.calibrate(&rounds);
    show(&calibration);
    if let Err(why) = nsight {
        eprintln!("warpsight: figures that need counters were not measured, as {why:#}");
    }
    file.finish(calibration.description.as_bytes())?;
    let measured = calibration.outcomes.iter().filter(|it| it.measured.is_some()).count();
    eprintln!(
        "warpsight: {} measured; `--gpu {}` simulates this GPU",
        counted(measured as u64, "figure"),
        path.display()
    );
    Ok(0)
}

fn show(calibration: &Calibration) {
    eprintln!("\n{:<38}{:>10}{:>10}{:>8}{:>12}", "figure", calibration.base, "measured", "range", "difference");
    for outcome in &calibration.outcomes {
        let figure = format!("{}.{}", outcome.section, outcome.key);
        let described = if outcome.described.is_nan() { String::new() } else { format!("{:.2}", outcome.described) };
        let Some(measured) = &outcome.measured else {
            eprintln!("{figure:<38}{described:>10}  not measured");
            continue;
        };
        let value = outcome.text.parse().unwrap_or(measured.median());
        let range = 100.0 * (measured.most() - measured.least()) / measured.median();
        let difference = Some(100.0 * (value / outcome.described - 1.0)).filter(|it| it.is_finite());
        let difference = difference.map(|percent| format!("{percent:+.1}%")).unwrap_or_default();
        eprintln!("{figure:<38}{described:>10}{value:>10.2}{range:>7.1}%{difference:>12}");
    }
    eprintln!();
}
