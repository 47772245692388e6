//! Several GPUs at once: each kernel's totals, and the lines whose memory accesses cost more on one than on another.

use crate::{BAD, BOLD, DIM, printable, short_path};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Formatter};
use warpsight_report::words::{average, counted, number};
use warpsight_report::{Kernel, Metric, Report, Space};

const LINES_SHOWN: usize = 12;
const LABEL_WIDTH: usize = 30;

/// A row's label, and each GPU's text with whether it shows waste.
type Row = (String, Vec<(String, bool)>);

pub fn write(f: &mut Formatter, report: &Report) -> fmt::Result {
    if report.other_gpus.is_empty() {
        return Ok(());
    }
    let gpus: Vec<_> = std::iter::once(report).chain(&report.other_gpus).collect();
    let widths: Vec<_> = gpus.iter().map(|gpu| gpu.gpu.chars().count().max(16) + 2).collect();
    let row = |f: &mut Formatter, (label, cells): &Row| {
        write!(f, "    {label:<LABEL_WIDTH$}")?;
        for ((text, wasteful), width) in cells.iter().zip(&widths) {
            let style = if *wasteful { BAD } else { Default::default() };
            write!(f, "{style}{text:>width$}{style:#}")?;
        }
        writeln!(f)
    };
    writeln!(f, "{BOLD}Side by side{BOLD:#}  {DIM}the lines that differ, in passes or sectors a request{DIM:#}\n")?;
    let mut seen = BTreeSet::new();
    for kernel in gpus.iter().flat_map(|gpu| &gpu.kernels).filter(|kernel| seen.insert(&kernel.kernel)) {
        let versions: Vec<_> =
            gpus.iter().map(|gpu| gpu.kernels.iter().find(|it| it.kernel == kernel.kernel)).collect();
        writeln!(f, "{BOLD}{}{BOLD:#}", printable(&kernel.name))?;
        row(f, &(String::new(), gpus.iter().map(|gpu| (printable(&gpu.gpu), false)).collect()))?;
        totals(&versions).iter().try_for_each(|total| row(f, total))?;
        let lines = differing_lines(&versions);
        for ((file, line), rows) in lines.iter().take(LINES_SHOWN) {
            let source = printable(report.source_line(file, *line).unwrap_or_default());
            writeln!(f, "  {DIM}{}:{line}{DIM:#}  {}", short_path(file), source.trim())?;
            rows.iter().try_for_each(|differing| row(f, differing))?;
        }
        match lines.len() {
            0 => writeln!(f, "  No line differs.")?,
            1..=LINES_SHOWN => {}
            all => writeln!(
                f,
                "  {DIM}and {} more, which --json lists{DIM:#}",
                counted((all - LINES_SHOWN) as u64, "line")
            )?,
        }
        writeln!(f)?;
    }
    Ok(())
}

fn totals(versions: &[Option<&Kernel>]) -> [Row; 3] {
    let row = |label: &str, figure: fn(&Kernel) -> Option<String>| {
        (label.into(), versions.iter().map(|kernel| (kernel.and_then(figure).unwrap_or("-".into()), false)).collect())
    };
    [
        row("launches", |kernel| Some(number(kernel.launches))),
        row("warp instructions, counted", |kernel| Some(number(kernel.metrics.get(Metric::Instructions) as u64))),
        row("microseconds, modelled", |kernel| {
            kernel.timing.as_ref().map(|_| format!("{:.1}", kernel.metrics.get(Metric::Duration) / 1e3))
        }),
    ]
}

/// Those where the most is wasted on some GPU come first.
fn differing_lines<'a>(versions: &[Option<&'a Kernel>]) -> Vec<((&'a str, u32), Vec<Row>)> {
    // Requests, actual and ideal cost, for each GPU.
    let mut traffic = BTreeMap::<_, Vec<[u64; 3]>>::new();
    let mut splits = BTreeMap::<_, Vec<u64>>::new();
    for (gpu, kernel) in versions.iter().enumerate().filter_map(|(gpu, kernel)| Some((gpu, (*kernel)?))) {
        for access in &kernel.accesses {
            let Some(place) = access.file.as_deref().zip(access.line) else { continue };
            let sum =
                &mut traffic.entry((place, access.space, access.kind)).or_insert(vec![[0; 3]; versions.len()])[gpu];
            *sum = [sum[0] + access.requests, sum[1] + access.actual, sum[2] + access.ideal];
        }
        for line in &kernel.lines {
            let Some(place) = line.file.as_deref().zip(line.line) else { continue };
            splits.entry(place).or_insert(vec![0; versions.len()])[gpu] +=
                line.metrics.get(Metric::DivergentBranches) as u64;
        }
    }
    let mut lines = BTreeMap::<_, (u64, Vec<Row>)>::new();
    for ((place, space, kind), sums) in traffic {
        // A cost that is ideal everywhere differs only by the width of the hardware or the compiler's merging of loads.
        let excess = |&[_, actual, ideal]: &[u64; 3]| (actual > ideal).then(|| average(actual as f64 / ideal as f64));
        let ran = sums.iter().zip(versions).filter(|(_, kernel)| kernel.is_some());
        if ran.map(|(sum, _)| excess(sum)).collect::<BTreeSet<_>>().len() < 2 {
            continue;
        }
        let cell = |&[requests, actual, ideal]: &[u64; 3]| {
            let [each, best] = [actual, ideal].map(|count| average(count as f64 / requests as f64));
            match requests {
                0 => ("-".into(), false),
                _ if actual > ideal => (format!("{each}, ideally {best}"), true),
                _ => (format!("{each}, ideal"), false),
            }
        };
        let unit = if matches!(space, Space::Shared | Space::Constant) { "passes" } else { "sectors" };
        let (waste, rows) = lines.entry(place).or_default();
        *waste += sums.iter().map(|sum| sum[1].saturating_sub(sum[2])).max().unwrap_or(0);
        rows.push((format!("{space} {kind}, {unit}"), sums.iter().map(cell).collect()));
    }
    // One compiler may branch where another predicates.
    for (place, counts) in splits {
        let diverges = counts.iter().zip(versions).filter(|(_, kernel)| kernel.is_some()).map(|(&count, _)| count > 0);
        if diverges.collect::<BTreeSet<_>>().len() > 1 {
            let cells = counts.iter().map(|&count| (number(count), count > 0)).collect();
            lines.entry(place).or_default().1.push(("divergent branches, in all".into(), cells));
        }
    }
    let mut lines: Vec<_> = lines.into_iter().collect();
    lines.sort_by_key(|(_, (waste, _))| std::cmp::Reverse(*waste));
    lines.into_iter().map(|(place, (_, rows))| (place, rows)).collect()
}
