//! A kernel's own section: its counters, its worst lines and its stalls.

use super::{Screen, caveats, stalls, worst_lines};
use crate::{BAD, BOLD, DIM, GOOD, dimensions};
use std::fmt::{self, Formatter};
use warpsight_report::words::{average, counted, number};
use warpsight_report::{Analysis, Kernel, Metric, Report, Shape, Space};

pub fn write(f: &mut Formatter, screen: &Screen, kernel: &Kernel) -> fmt::Result {
    let report = screen.report;
    let shapes = report.shapes_of(kernel);
    let shape = match shapes[..] {
        [Shape { grid: Some(grid), block: Some(block), .. }] => {
            format!(", grid {}, block {}", dimensions(grid), dimensions(block))
        }
        _ => " of the shapes above".into(),
    };
    let launches = counted(kernel.launches, "launch");
    writeln!(f, "{BOLD}{}{BOLD:#}  {DIM}{launches}{shape}{DIM:#}", screen.name(&kernel.kernel))?;
    caveats::write_for_kernel(f, report, kernel)?;
    // An imported profile may have totals and no lines.
    let has_lines = report.analyses.contains(&Analysis::Counters) && !kernel.lines.is_empty();
    if has_lines || report.is_measured_alone() && kernel.metrics.get(Metric::Instructions) > 0.0 {
        counters(f, report, kernel)?;
    }
    if has_lines {
        let lost_accesses =
            report.findings.iter().any(|it| it.kind == "optimized-away" && it.kernel.as_ref() == Some(&kernel.kernel));
        if !worst_lines::write(f, report, kernel)? && !lost_accesses {
            writeln!(f, "  {GOOD}Clean: no bank conflicts, no wasted sectors and no costly divergence.{GOOD:#}")?;
        }
    }
    stalls::write(f, report, kernel, shapes.len() == 1)?;
    writeln!(f)
}

fn counters(f: &mut Formatter, report: &Report, kernel: &Kernel) -> fmt::Result {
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
        ("shared wavefronts", Space::Shared),
        ("global 32-byte sectors", Space::Global),
        ("local-memory sectors", Space::Local),
        ("constant wavefronts", Space::Constant),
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
                    format!("ideal: {bytes}-byte values need several wavefronts a warp, which is no conflict")
                }),
            )?;
        }
    }
    Ok(())
}
