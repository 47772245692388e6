//! The table at the top: a row for each kernel and launch shape.

use super::table::Table;
use super::{Screen, caveats, percent, selection};
use crate::{DIM, bounds, dimensions};
use std::collections::HashSet;
use std::fmt::{self, Formatter};
use warpsight_report::measured::duration;
use warpsight_report::timing::Bound;
use warpsight_report::words::{counted, list, number};
use warpsight_report::{Basis, Kernel, Metric, Report, Shape};

const ROWS_SHOWN: usize = 14;
/// A kernel with more shapes keeps a row only for those that have a notable share of its time.
const SHAPES_SHOWN: usize = 8;
const NOTABLE_SHAPE: f64 = 1.0 / SHAPES_SHOWN as f64;
const MIXED: &str = "mixed";

struct Row<'a> {
    kernel: &'a str,
    shape: Shape,
}

pub fn write(f: &mut Formatter, screen: &Screen) -> fmt::Result {
    let mut rows = rows(screen);
    if rows.is_empty() || !screen.has_figures() {
        return Ok(());
    }
    let nanoseconds: f64 = rows.iter().map(|row| row.shape.nanoseconds).sum();
    let left_out = keep_longest(&mut rows, screen.limit(ROWS_SHOWN, usize::MAX));
    let legend = write_table(f, screen, &rows, nanoseconds)?;
    if !left_out.is_empty() {
        let mut more = counted(left_out.len() as u64, "more row");
        if nanoseconds > 0.0 {
            let share = left_out.iter().map(|row| row.shape.nanoseconds).sum::<f64>() / nanoseconds;
            more += &format!(", with {} of the time", percent(share));
        }
        screen.write_more(f, &more)?;
    }
    writeln!(f)?;
    legend.iter().try_for_each(|line| writeln!(f, "{DIM}{line}{DIM:#}"))?;
    if !screen.shows_details() {
        caveats::write_for_all(f, screen)?;
    }
    Ok(())
}

/// A report lists a kernel once for each process that launched it.
pub fn distinct_kernels(report: &Report) -> Vec<&Kernel> {
    let mut seen = HashSet::new();
    report.kernels.iter().filter(|kernel| seen.insert(&kernel.kernel)).collect()
}

/// The longest kernel comes first, and a kernel's shapes are in the order of their first launches.
fn rows<'a>(screen: &Screen<'a>) -> Vec<Row<'a>> {
    let mut kernels: Vec<_> = (distinct_kernels(screen.report).into_iter())
        .map(|kernel| (&*kernel.kernel, screen.report.shapes_of(kernel)))
        .collect();
    kernels.sort_by(|a, b| total_cost(&b.1).total_cmp(&total_cost(&a.1)));
    let mut rows = Vec::new();
    for (kernel, shapes) in kernels {
        let shapes = if screen.view.verbose { shapes } else { with_minor_shapes_summed(shapes) };
        rows.extend(shapes.into_iter().map(|shape| Row { kernel, shape }));
    }
    rows
}

/// A run has a time for every launch or for none.
fn cost(shape: &Shape) -> f64 {
    if shape.nanoseconds > 0.0 { shape.nanoseconds } else { shape.instructions as f64 }
}

fn total_cost(shapes: &[Shape]) -> f64 {
    shapes.iter().map(cost).sum()
}

fn with_minor_shapes_summed(shapes: Vec<Shape>) -> Vec<Shape> {
    if shapes.len() <= SHAPES_SHOWN {
        return shapes;
    }
    let notable = NOTABLE_SHAPE * total_cost(&shapes);
    let (mut major, minor): (Vec<_>, Vec<_>) =
        shapes.into_iter().partition(|shape| shape.grid.is_some() && cost(shape) > notable);
    major.extend(minor.into_iter().reduce(|sum, shape| sum.plus(&shape)));
    major
}

/// Keeps their order, and returns the others.
fn keep_longest<'a>(rows: &mut Vec<Row<'a>>, count: usize) -> Vec<Row<'a>> {
    let mut by_cost = Vec::from_iter(0..rows.len());
    by_cost.sort_by(|&a, &b| cost(&rows[b].shape).total_cmp(&cost(&rows[a].shape)));
    let kept: HashSet<_> = by_cost.into_iter().take(count).collect();
    let mut indices = 0..;
    rows.extract_if(.., |_| indices.next().is_some_and(|index| !kept.contains(&index))).collect()
}

/// Returns the lines that explain it.
fn write_table(f: &mut Formatter, screen: &Screen, rows: &[Row], nanoseconds: f64) -> Result<Vec<String>, fmt::Error> {
    let report = screen.report;
    let cells = |cell: &dyn Fn(&Shape) -> Option<String>| Vec::from_iter(rows.iter().map(|row| cell(&row.shape)));
    let time = |shape: &Shape| Some(shape.nanoseconds).filter(|&time| time > 0.0);
    let sizes = |sizes: Option<[u32; 3]>| Some(sizes.map_or(MIXED.into(), dimensions));
    let is_at_roof = |row: &Row| {
        let mut notes = report.findings.iter().filter(|finding| finding.kind == selection::AT_ROOF);
        matches!(row.shape.bound, Some(Bound::Throughput(_)))
            && notes.any(|note| note.kernel.as_deref() == Some(row.kernel))
    };

    let mut table = Table::new("kernel", rows.iter().map(|row| screen.name(row.kernel)).collect());
    table.figures("grid", cells(&|shape| sizes(shape.grid)));
    table.figures("block", cells(&|shape| sizes(shape.block)));
    if rows.iter().any(|row| row.shape.launches > 1) {
        table.figures("launches", cells(&|shape| Some(number(shape.launches))));
    }
    table.figures("share", cells(&|shape| Some(percent(time(shape)? / nanoseconds))));
    let has_times = table.figures("time", cells(&|shape| time(shape).map(duration)));
    if !has_times {
        table
            .figures("warp instructions", cells(&|shape| (shape.instructions > 0).then(|| number(shape.instructions))));
    }
    table.text("bound by", rows.iter().map(|row| Some(bound(&row.shape)? + if is_at_roof(row) { " *" } else { "" })));
    // Bytes a nanosecond are gigabytes a second.
    let has_bytes = table.figures("GB/s", cells(&|shape| Some(rate(shape.dram_bytes? / time(shape)?))));
    table.figures("GFLOP/s", cells(&|shape| Some(rate(shape.flops? as f64 / time(shape)?))));
    table.figures("regs", cells(&|shape| Some(shape.registers?.to_string())));
    table.figures("shared", cells(&|shape| Some(number(shape.shared_bytes?.into()))));
    let has_occupancy = table.figures("occupancy", cells(&occupancy));
    table.write(f)?;

    let mut legend = Vec::new();
    if has_times {
        let basis = report.basis_of(Metric::Duration, Basis::Modelled);
        let mut meanings = vec![format!("Times are {basis}, {} in all", duration(nanoseconds))];
        meanings.extend(has_bytes.then(|| "GB/s is DRAM traffic".into()));
        meanings.extend(has_occupancy.then(|| "occupancy is achieved of theoretical".into()));
        legend.push(meanings.join("; ") + ".");
    } else {
        let basis = report.basis_of(Metric::Instructions, Basis::Counted);
        legend.push(format!("Instructions are {basis}. This run has no times."));
    }
    let marks = [
        (rows.iter().any(is_at_roof), "* marks a kernel at its roof: only less work for that unit makes it faster"),
        (rows.iter().any(|row| row.shape.grid.is_none()), "a mixed row sums launches of several shapes"),
    ];
    let marks = list(marks.into_iter().filter_map(|(is_used, meaning)| is_used.then_some(meaning)));
    legend.extend((!marks.is_empty()).then(|| format!("In the table, {marks}.")));
    Ok(legend)
}

fn bound(shape: &Shape) -> Option<String> {
    let name = bounds::name(shape.bound?);
    Some(if let Bound::Throughput(_) = shape.bound? { format!("{name} {}", percent(shape.use_of_peak)) } else { name })
}

fn rate(value: f64) -> String {
    if value > 0.0 && value < 9.95 { format!("{value:.1}") } else { number(value.round() as u64) }
}

fn occupancy(shape: &Shape) -> Option<String> {
    match (shape.achieved_occupancy.map(percent), shape.theoretical_occupancy.map(percent)) {
        (Some(achieved), Some(theoretical)) => Some(format!("{achieved} of {theoretical:>4}")),
        (None, Some(theoretical)) => Some(format!("- of {theoretical:>4}")),
        (Some(achieved), None) => Some(format!("{achieved} of    -")),
        (None, None) => None,
    }
}
