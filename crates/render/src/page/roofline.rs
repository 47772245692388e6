//! Each kernel's rate of work, against the most that DRAM and the arithmetic units allow.

use super::{ratio, run};
use serde_json::{Value, json};
use warpsight_report::limits::Peaks;
use warpsight_report::{Kernel, Metric, Report};

const NANOSECONDS_A_SECOND: f64 = 1e9;

#[derive(Clone, Copy, PartialEq)]
enum Work {
    Single,
    Double,
    Instructions,
}

impl Work {
    fn name(self) -> &'static str {
        match self {
            Work::Single => "FP32",
            Work::Double => "FP64",
            Work::Instructions => "Issue",
        }
    }

    fn peak(self, peaks: &Peaks) -> f64 {
        match self {
            Work::Single => peaks.single_flops,
            Work::Double => peaks.double_flops,
            Work::Instructions => peaks.warp_instructions,
        }
    }

    fn amount(self, kernel: &Kernel) -> f64 {
        let flops = kernel.flops.unwrap_or_default();
        match self {
            Work::Single => flops.single as f64,
            Work::Double => flops.double as f64,
            Work::Instructions => kernel.metrics.get(Metric::Instructions),
        }
    }

    /// The precision that takes longer at its peak. A kernel without floats goes by its instructions.
    fn main(kernel: &Kernel, peaks: &Peaks) -> Work {
        let seconds = |work: Work| ratio(work.amount(kernel), work.peak(peaks)).unwrap_or(0.0);
        let longer = if seconds(Work::Double) > seconds(Work::Single) { Work::Double } else { Work::Single };
        if seconds(longer) > 0.0 { longer } else { Work::Instructions }
    }
}

/// One for each kind of work that some kernel does.
pub fn charts(report: &Report) -> Vec<Value> {
    let known = report.peaks.filter(|peaks| peaks.dram_bytes > 0.0 && run::knows(report, Metric::BytesRead));
    let Some(peaks) = known else { return Vec::new() };
    let chart = |work: Work| {
        let kernels = report.kernels.iter().enumerate();
        let points: Vec<_> = kernels.filter_map(|(index, kernel)| point(index, kernel, work, &peaks)).collect();
        (!points.is_empty()).then(|| {
            json!({
                "name": work.name(),
                "unit": if work == Work::Instructions { "warp instruction" } else { "FLOP" },
                "peak": work.peak(&peaks),
                "bandwidth": peaks.dram_bytes,
                "ridge": work.peak(&peaks) / peaks.dram_bytes,
                "points": points,
            })
        })
    };
    [Work::Single, Work::Double, Work::Instructions].into_iter().filter_map(chart).collect()
}

fn point(index: usize, kernel: &Kernel, work: Work, peaks: &Peaks) -> Option<Value> {
    let amount = Some(work.amount(kernel)).filter(|&amount| amount > 0.0)?;
    let rate = ratio(NANOSECONDS_A_SECOND * amount, kernel.metrics.get(Metric::Duration))?;
    // Without DRAM traffic a kernel has no intensity, and only the flat roof is above it.
    let intensity = ratio(amount, kernel.metrics.get(Metric::BytesRead) + kernel.metrics.get(Metric::BytesWritten));
    let dram_roof = intensity.map(|intensity| intensity * peaks.dram_bytes).filter(|&roof| roof < work.peak(peaks));
    let roof = dram_roof.unwrap_or(work.peak(peaks));
    Some(json!({
        "kernel": index,
        "intensity": intensity,
        "rate": rate,
        "roof": roof,
        "roof_name": if dram_roof.is_some() { "DRAM" } else { work.name() },
        "share": ratio(rate, roof)?,
        "is_main": Work::main(kernel, peaks) == work,
    }))
}
