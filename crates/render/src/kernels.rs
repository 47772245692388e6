//! A short table for each kernel.

use crate::{BAD, BOLD, DIM, GOOD, printable, stalls, worst_lines};
use std::fmt::{self, Formatter};
use warpsight_report::words::{average, counted, number};
use warpsight_report::{Analysis, Kernel, Metric, Report, Space};

pub fn write(f: &mut Formatter, report: &Report, kernel: &Kernel) -> fmt::Result {
    let (grid, block) = (shape(kernel.grid), shape(kernel.block));
    let launches = counted(kernel.launches, "launch");
    writeln!(f, "{BOLD}{}{BOLD:#}  {DIM}{launches}, grid {grid}, block {block}{DIM:#}", printable(&kernel.name))?;
    if report.launches.iter().any(|launch| launch.incomplete && launch.kernel == kernel.kernel) {
        writeln!(f, "  {BAD}A launch was stopped early, so these figures are partial.{BAD:#}")?;
    }
    if report.launches.iter().any(|launch| launch.on_invalid_data && launch.kernel == kernel.kernel) {
        writeln!(f, "  {BAD}Its branches or addresses depend on data that was no longer valid.{BAD:#}")?;
    }
    if let (sampled @ 1.., left_out) =
        (kernel.metrics.get(Metric::BlocksSampled) as u64, kernel.metrics.get(Metric::BlocksLeftOut))
    {
        let (sampled, all) = (number(sampled), number(sampled + left_out as u64));
        writeln!(f, "  {DIM}Extrapolated from {sampled} of {all} blocks; ± is two standard errors.{DIM:#}")?;
    }
    if report.analyses.contains(&Analysis::Counters) {
        counters(f, report, kernel)?;
        let lost_accesses =
            report.findings.iter().any(|it| it.kind == "optimized-away" && it.kernel.as_ref() == Some(&kernel.kernel));
        if !worst_lines::write(f, report, kernel)? && !lost_accesses {
            writeln!(f, "  {GOOD}Clean: no bank conflicts, no wasted sectors and no costly divergence.{GOOD:#}")?;
        }
    }
    stalls::write(f, report, kernel)?;
    writeln!(f)
}

pub fn shape(sizes: [u32; 3]) -> String {
    let axes = sizes.iter().rposition(|&size| size != 1).unwrap_or(0) + 1;
    sizes[..axes].iter().map(u32::to_string).collect::<Vec<_>>().join("x")
}

pub fn counters(f: &mut Formatter, report: &Report, kernel: &Kernel) -> fmt::Result {
    let get = |name| kernel.metrics.get(name);
    let mut row = |label: &str, metric: Metric, remark: String| {
        let (value, error) = (kernel.metrics.get(metric), kernel.metrics.get(metric.margin()));
        let error = if get(Metric::BlocksSampled) > 0.0 {
            format!(" ±{:.1}%", 100.0 * error / value.max(1.0))
        } else {
            "".into()
        };
        writeln!(f, "  {label:<22}{:>15}{error}  {remark}", number(value as u64))
    };

    let lanes = |name| average(get(name) / get(Metric::Instructions).max(1.0));
    let activity = format!(
        "{}; on average {} of 32 lanes active, {} doing work",
        report.basis_of(Metric::Instructions, warpsight_report::Basis::Counted),
        lanes(Metric::ActiveThreads),
        lanes(Metric::EnabledThreads)
    );
    row("warp instructions", Metric::Instructions, activity)?;
    if get(Metric::DivergentBranches) > 0.0 {
        let alone = counted(get(Metric::InstructionsDiverged) as u64, "instruction");
        row("divergent branches", Metric::DivergentBranches, format!("{alone} run while other lanes wait"))?;
    }
    for (label, space) in [
        ("shared-memory passes", Space::Shared),
        ("global 32-byte sectors", Space::Global),
        ("local-memory sectors", Space::Local),
        ("constant passes", Space::Constant),
    ] {
        let (actual, ideal) = (get(space.metrics().0), get(space.metrics().1));
        if actual > ideal {
            row(
                label,
                space.metrics().0,
                format!("{BAD}{:.2}x{BAD:#} the ideal of {}", actual / ideal, number(ideal as u64)),
            )?;
        } else if actual > 0.0 {
            let wide = kernel
                .accesses
                .iter()
                .filter(|it| space == Space::Shared && it.space == space && it.ideal > it.requests)
                .map(|it| it.bytes)
                .max();
            row(
                label,
                space.metrics().0,
                wide.map_or("ideal".into(), |bytes| {
                    format!("ideal: {bytes}-byte values need several passes a warp, which is no conflict")
                }),
            )?;
        }
    }
    Ok(())
}
