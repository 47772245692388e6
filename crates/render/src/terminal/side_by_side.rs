//! Several GPUs at once: each kernel's totals, and the lines whose memory accesses cost more on one than on another.

use super::Screen;
use super::table::Table;
use crate::{BAD, BOLD, DIM, printable, short_path};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Formatter};
use warpsight_report::measured::duration;
use warpsight_report::words::{average, counted, number};
use warpsight_report::{Kernel, Metric, Report, Space};

const KERNELS_SHOWN: usize = 8;
const LINES_SHOWN: usize = 4;
const LINES_SHOWN_IF_VERBOSE: usize = 100;
const LABEL_WIDTH: usize = 30;

/// A row's label, and each GPU's text with whether it shows waste.
type Row = (String, Vec<(String, bool)>);

/// A kernel on each GPU that launched it.
struct Versions<'a> {
    name: String,
    on_each_gpu: Vec<Option<&'a Kernel>>,
}

pub fn write(f: &mut Formatter, screen: &Screen) -> fmt::Result {
    let report = screen.report;
    if report.other_gpus.is_empty() {
        return Ok(());
    }
    let gpus: Vec<_> = std::iter::once(report).chain(&report.other_gpus).collect();
    let mut seen = BTreeSet::new();
    let kernels = gpus.iter().flat_map(|gpu| &gpu.kernels).filter(|kernel| seen.insert(&kernel.kernel));
    let kernels = kernels.map(|kernel| Versions {
        name: screen.name(&kernel.kernel),
        on_each_gpu: gpus.iter().map(|gpu| gpu.kernels.iter().find(|own| own.kernel == kernel.kernel)).collect(),
    });
    let mut kernels: Vec<_> = kernels.collect();
    let instructions = |kernel: &Versions| {
        kernel.on_each_gpu.iter().flatten().map(|version| version.metrics.get(Metric::Instructions)).sum::<f64>()
    };
    kernels.sort_by(|a, b| instructions(b).total_cmp(&instructions(a)));

    writeln!(f, "{BOLD}Side by side{BOLD:#}\n")?;
    let has_times = |gpu: &&Report| gpu.kernels.iter().any(|kernel| kernel.timing.is_some());
    if gpus.iter().any(has_times) {
        let time = |kernel: &Kernel| kernel.timing.as_ref().map(|_| duration(kernel.metrics.get(Metric::Duration)));
        write_totals(f, screen, &gpus, &kernels, "time, modelled", time)?;
    }
    if screen.view.verbose || !gpus.iter().any(has_times) {
        let instructions = |kernel: &Kernel| Some(number(kernel.metrics.get(Metric::Instructions) as u64));
        write_totals(f, screen, &gpus, &kernels, "warp instructions, counted", instructions)?;
    }
    let launches_differ = |kernel: &Versions| {
        let launches = kernel.on_each_gpu.iter().map(|version| version.map(|version| version.launches));
        BTreeSet::from_iter(launches).len() > 1
    };
    if kernels.iter().any(launches_differ) {
        write_totals(f, screen, &gpus, &kernels, "launches", |kernel| Some(number(kernel.launches)))?;
    }
    write_lines(f, screen, &gpus, &kernels)
}

fn write_totals(
    f: &mut Formatter,
    screen: &Screen,
    gpus: &[&Report],
    kernels: &[Versions],
    heading: &'static str,
    total: impl Fn(&Kernel) -> Option<String>,
) -> fmt::Result {
    let shown = &kernels[..kernels.len().min(screen.limit(KERNELS_SHOWN, usize::MAX))];
    let mut table = Table::new(heading, shown.iter().map(|kernel| kernel.name.clone()).collect());
    for (index, gpu) in gpus.iter().enumerate() {
        table.figures(&printable(&gpu.gpu), shown.iter().map(|kernel| kernel.on_each_gpu[index].and_then(&total)));
    }
    table.write(f)?;
    if shown.len() < kernels.len() {
        screen.write_more(f, &counted((kernels.len() - shown.len()) as u64, "more kernel"))?;
    }
    writeln!(f)
}

fn write_lines(f: &mut Formatter, screen: &Screen, gpus: &[&Report], kernels: &[Versions]) -> fmt::Result {
    let widths: Vec<_> = gpus.iter().map(|gpu| gpu.gpu.chars().count().max(16) + 2).collect();
    let write_row = |f: &mut Formatter, (label, cells): &Row| {
        write!(f, "    {label:<LABEL_WIDTH$}")?;
        for ((text, wasteful), width) in cells.iter().zip(&widths) {
            let style = if *wasteful { BAD } else { Default::default() };
            write!(f, "{style}{text:>width$}{style:#}")?;
        }
        writeln!(f)
    };
    let lines: Vec<_> = (kernels.iter())
        .flat_map(|kernel| differing_lines(&kernel.on_each_gpu).into_iter().map(move |line| (&kernel.name, line)))
        .collect();
    if lines.is_empty() {
        return writeln!(f, "No line wastes more on one GPU than on another.\n");
    }
    let heading = ("cost of a request".into(), gpus.iter().map(|gpu| (printable(&gpu.gpu), false)).collect());
    write_row(f, &heading)?;
    let limit = screen.limit(LINES_SHOWN, LINES_SHOWN_IF_VERBOSE);
    for (kernel, ((file, line), rows)) in lines.iter().take(limit) {
        let source = printable(screen.report.source_line(file, *line).unwrap_or_default());
        writeln!(f, "  {DIM}{}:{line}, in `{kernel}`{DIM:#}  {}", short_path(file), source.trim())?;
        rows.iter().try_for_each(|row| write_row(f, row))?;
    }
    if lines.len() > limit {
        screen.write_more(f, &counted((lines.len() - limit) as u64, "more line"))?;
    }
    writeln!(f)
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
        let unit = if matches!(space, Space::Shared | Space::Constant) { "wavefronts" } else { "sectors" };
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
