//! What a kernel's own views show.

use super::stalls::{self, Blame};
use super::table::Table;
use super::{accesses, ratio, totals};
use crate::names::ShortNames;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use warpsight_report::limits::Curve;
use warpsight_report::measured::{Comparison, Times};
use warpsight_report::stalls::Reason;
use warpsight_report::timing::{Bound, Timing};
use warpsight_report::words::number;
use warpsight_report::{Instruction, Kernel, Launch, Line, Metric, Metrics, Report, Shape};

const NANOSECONDS_A_SECOND: f64 = 1e9;
const WARP: u32 = 32;

pub fn all(report: &Report, names: &ShortNames, drawings: &mut Table) -> Vec<Value> {
    let whole = totals::sum(report);
    let mut launches = BTreeMap::<&str, Vec<&Launch>>::new();
    for launch in &report.launches {
        launches.entry(&launch.kernel).or_default().push(launch);
    }
    let rules = accesses::RulesOfGpu::of(report);
    let entry = |kernel: &Kernel| {
        // A kernel is listed once for each process that launched it. The first has the launches and shapes of all.
        let launches = launches.remove(&*kernel.kernel);
        let shapes = if launches.is_some() { report.shapes_of(kernel) } else { Vec::new() };
        let launches = launches.unwrap_or_default();
        let lines = merged_lines(kernel);
        let blame = Blame::among(kernel, lines.iter().map(|line| &line.metrics));
        json!({
            "name": names.get(&kernel.kernel),
            "full_name": kernel.name,
            "totals": totals::of_kernel(kernel, &whole),
            "shapes": Vec::from_iter(shapes.iter().map(|shape| shape_row(shape, &whole))),
            "notices": notices(kernel, &launches),
            "metrics": kernel.metrics,
            "timing": kernel.timing.as_ref().map(|timing| timing_figures(report, timing)),
            "stalls": stalls::listed(kernel, &lines, &blame),
            "occupancy": occupancy(kernel, &shapes),
            "measured": measured(report, kernel),
            "lines": Vec::from_iter(lines.iter().map(|line| line_row(line, &blame))),
            "instructions": instruction_rows(kernel, &launches),
            "accesses": accesses::of_kernel(report, kernel, &rules, drawings),
        })
    };
    report.kernels.iter().map(entry).collect()
}

fn notices(kernel: &Kernel, launches: &[&Launch]) -> Vec<String> {
    let mut notices = Vec::new();
    if launches.iter().any(|launch| launch.incomplete) {
        notices.push("A launch was stopped early, so these figures are partial.".into());
    }
    if launches.iter().any(|launch| launch.on_invalid_data) {
        notices.push("Its branches or addresses depend on data that was no longer valid.".into());
    }
    let sampled = kernel.metrics.get(Metric::BlocksSampled);
    if sampled > 0.0 {
        let all = sampled + kernel.metrics.get(Metric::BlocksLeftOut);
        notices.push(format!(
            "Its counts are extrapolated from {} of {} blocks.",
            number(sampled as u64),
            number(all as u64)
        ));
    }
    let caveats = kernel.timing.iter().flat_map(|timing| &timing.caveats);
    notices.extend(caveats.map(|caveat| format!("About its time: {}", caveat.sentence())));
    notices
}

fn shape_row(shape: &Shape, whole: &Metrics) -> Value {
    let per_second = |amount: f64| ratio(NANOSECONDS_A_SECOND * amount, shape.nanoseconds);
    json!({
        "grid": shape.grid,
        "block": shape.block,
        "launches": shape.launches,
        "registers": shape.registers,
        "shared_bytes": shape.shared_bytes,
        "time": shape.nanoseconds,
        "mean_time": shape.mean_nanoseconds(),
        "share": ratio(shape.nanoseconds, whole.get(Metric::Duration)),
        "bound": shape.bound.map(totals::bound),
        "dram_rate": shape.dram_bytes.and_then(per_second),
        "flop_rate": shape.flops.and_then(|flops| per_second(flops as f64)),
        "achieved_occupancy": shape.achieved_occupancy,
        "theoretical_occupancy": shape.theoretical_occupancy,
    })
}

fn timing_figures(report: &Report, timing: &Timing) -> Value {
    let units = stalls::notable(timing.utilisation.iter().map(|(&unit, &share)| (unit, share)));
    let units = units.map(|(unit, share)| {
        let bound = Bound::Throughput(unit);
        json!({"name": totals::bound(bound), "share": share, "is_bound": timing.bound == bound})
    });
    let knows_hits = super::run::knows(report, Metric::L2Hits);
    json!({
        "sentence": timing.sentence,
        "units": Vec::from_iter(units),
        "launch_overhead": timing.launch_overhead,
        "l1_hit_rate": knows_hits.then_some(timing.l1_hit_rate),
        "l2_hit_rate": knows_hits.then_some(timing.l2_hit_rate),
    })
}

/// The shape that the curves were drawn for: that of the launch with most instructions, as far as the report tells.
fn shape_of_curves<'a>(kernel: &Kernel, shapes: &'a [Shape]) -> Option<&'a Shape> {
    let shared_bytes = kernel.occupancy_curves.as_ref().map(|curves| curves.shared_bytes.now);
    let with_its_block = shapes.iter().filter(|shape| shape.block == Some(kernel.block));
    with_its_block.max_by_key(|shape| (shape.shared_bytes == shared_bytes, shape.grid == Some(kernel.grid)))
}

/// All of it is of one shape.
fn occupancy(kernel: &Kernel, shapes: &[Shape]) -> Option<Value> {
    let shape = shape_of_curves(kernel, shapes).filter(|_| shapes.len() > 1);
    // It is the longest launch's, which may have another shape.
    let longest = kernel.timing.as_ref().map(|timing| timing.occupancy).filter(|longest| longest.theoretical > 0.0);
    let needs = |shape: &Shape| (shape.block, shape.registers, shape.shared_bytes);
    let of_block = longest.filter(|_| shapes.windows(2).all(|pair| needs(&pair[0]) == needs(&pair[1])));
    let of_grid = longest.filter(|_| shapes.len() <= 1);
    let curves = kernel.occupancy_curves.as_ref().filter(|curves| curves.most_warps > 0);
    let share = |warps: u32| curves.map_or(0.0, |curves| f64::from(warps) / f64::from(curves.most_warps));
    let warps_now =
        |curve: &Curve| curve.steps.iter().find(|&&(need, _)| need >= curve.now).map_or(0, |&(_, warps)| warps);
    let share_now = |curve: &Curve| share(warps_now(curve));
    let curve = |curve: &Curve| {
        let steps =
            curve.steps.iter().map(|&(need, warps)| json!({"need": need, "warps": warps, "share": share(warps)}));
        json!({"now": curve.now, "share_now": share_now(curve), "steps": Vec::from_iter(steps)})
    };
    let theoretical = of_block.map(|occupancy| occupancy.theoretical);
    let theoretical = theoretical.or(curves.map(|curves| share_now(&curves.threads)));
    let theoretical = theoretical.or(shape.and_then(|shape| shape.theoretical_occupancy))?;
    let blocks_by_curve = curves.map(|curves| warps_now(&curves.threads) / curves.threads.now.div_ceil(WARP).max(1));
    Some(json!({
        "shape": shape.map(|shape| json!({"grid": shape.grid, "block": kernel.block})),
        "theoretical": theoretical,
        "limiter": of_block.filter(|_| theoretical < 1.0).map(|occupancy| occupancy.limiter.description()),
        "achieved": of_grid.map(|occupancy| occupancy.achieved).or(shape.and_then(|shape| shape.achieved_occupancy)),
        "blocks_per_sm": of_block.map(|occupancy| occupancy.blocks_per_sm).or(blocks_by_curve.filter(|_| shape.is_some())),
        "waves": of_grid.map(|occupancy| occupancy.waves),
        "curves": curves.map(|it| [&it.threads, &it.registers, &it.shared_bytes].map(curve)),
    }))
}

fn measured(report: &Report, kernel: &Kernel) -> Option<Value> {
    let measured = report.measured.as_ref()?;
    let times = measured.times.iter().find(|times| times.kernel == kernel.kernel)?;
    let spread = |times: Times| json!({"mean": times.mean(), "least": times.least, "most": times.most});
    let comparison = |row: &Comparison| {
        let mut entry = json!(row);
        entry["form"] = json!(match Reason::named(&row.metric) {
            Some(_) => "share",
            None if Metric::named(&row.metric) == Metric::Duration => "time",
            None => "count",
        });
        entry
    };
    // The one time of a kernel that was only measured is the kernel's own.
    (!measured.alone || times.as_run.launches > 1).then(|| {
        json!({
            "gpu": measured.gpu,
            "as_run": spread(times.as_run),
            "cold": times.cold.map(spread),
            "comparisons": Vec::from_iter(times.comparisons.iter().map(comparison)),
        })
    })
}

/// The report has a line's own instructions apart from those of the subroutines that it calls.
fn merged_lines(kernel: &Kernel) -> Vec<Line> {
    let mut lines = BTreeMap::<_, Line>::new();
    for part in &kernel.lines {
        let empty = || Line { file: part.file.clone(), line: part.line, ..Line::default() };
        lines.entry((&part.file, part.line)).or_insert_with(empty).metrics.add_all(&part.metrics);
    }
    lines.into_values().collect()
}

fn line_row(line: &Line, blame: &Blame) -> Value {
    let mut row = json!(line);
    row["stall_share"] = json!(blame.share(&line.metrics));
    row["stall_reasons"] = json!(blame.main_reasons(&line.metrics));
    row
}

fn instruction_rows(kernel: &Kernel, launches: &[&Launch]) -> Vec<Value> {
    let summed;
    let instructions = if kernel.instructions.is_empty() {
        summed = summed_instructions(launches);
        &summed
    } else {
        &kernel.instructions
    };
    let blame = Blame::among(kernel, instructions.iter().map(|instruction| &instruction.metrics));
    let row = |instruction: &Instruction| {
        let mut row = json!(instruction);
        row["stall_share"] = json!(blame.share(&instruction.metrics));
        row
    };
    instructions.iter().map(row).collect()
}

/// Over the launches that keep theirs.
fn summed_instructions(launches: &[&Launch]) -> Vec<Instruction> {
    let mut sums = BTreeMap::<_, Instruction>::new();
    for (position, instruction) in launches.iter().flat_map(|launch| launch.instructions.iter().enumerate()) {
        let key = (instruction.offset.is_none(), instruction.offset.unwrap_or(position as u64), &instruction.sass);
        let empty = || Instruction { metrics: Metrics::default(), ..instruction.clone() };
        sums.entry(key).or_insert_with(empty).metrics.add_all(&instruction.metrics);
    }
    sums.into_values().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use warpsight_report::limits::OccupancyCurves;
    use warpsight_report::timing::Occupancy;

    #[test]
    fn occupancy_is_of_the_curves_shape_and_not_the_longest_launchs() {
        let longest = Occupancy { theoretical: 0.5, blocks_per_sm: 32, waves: 0.1, ..Occupancy::default() };
        let threads = Curve { now: 256, steps: vec![(32, 32), (1024, 64)] };
        let kernel = Kernel {
            block: [256, 1, 1],
            timing: Some(Timing { occupancy: longest, ..Timing::default() }),
            occupancy_curves: Some(OccupancyCurves { most_warps: 64, threads, ..OccupancyCurves::default() }),
            ..Kernel::default()
        };
        let shape = |threads, achieved| Shape {
            block: Some([threads, 1, 1]),
            achieved_occupancy: Some(achieved),
            ..Shape::default()
        };
        let card = occupancy(&kernel, &[shape(256, 0.75), shape(32, 0.25)]).unwrap();
        let figures = ["theoretical", "achieved", "blocks_per_sm", "limiter", "waves"].map(|name| &card[name]);
        assert_eq!(json!(figures), json!([1.0, 0.75, 8, null, null]));
    }
}
