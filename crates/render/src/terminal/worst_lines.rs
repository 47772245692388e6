//! The lines that waste most, with actual against ideal in plain words.

use crate::{BAD, DIM, printable, short_path};
use std::collections::BTreeMap;
use std::fmt::{self, Formatter};
use warpsight_report::words::{average, counted};
use warpsight_report::{Kernel, Metric, Report, Space};

const LINES_SHOWN: usize = 6;
/// Divergence that idles less than this share of a kernel's lanes is not worth a reader's time.
const NOTABLE_WAITING: f64 = 0.002;

/// How much is wasted, in wavefronts, sectors or warp instructions, and the sentence that says so.
type Complaint = (f64, String);
type Place<'a> = Option<(&'a String, u32)>;

/// Returns whether there was anything to say.
pub fn write(f: &mut Formatter, report: &Report, kernel: &Kernel) -> Result<bool, fmt::Error> {
    let mut by_line = BTreeMap::<_, Vec<_>>::new();
    for (place, complaint) in memory(kernel).into_iter().chain(divergence(kernel)) {
        by_line.entry(place).or_default().push(complaint);
    }
    let waste = |complaints: &[Complaint]| complaints.iter().map(|(waste, _)| waste).sum::<f64>();
    let mut lines: Vec<_> = by_line.into_iter().collect();
    lines.sort_by(|a, b| waste(&b.1).total_cmp(&waste(&a.1)));
    for (place, complaints) in lines.iter().take(LINES_SHOWN) {
        match *place {
            Some((file, line)) => {
                let source = printable(report.source_line(file, line).unwrap_or_default());
                writeln!(f, "  {DIM}{}:{line}{DIM:#}  {}", short_path(file), source.trim())?;
            }
            None => writeln!(f, "  {DIM}in library code{DIM:#}")?,
        }
        complaints.iter().try_for_each(|(_, sentence)| writeln!(f, "      {sentence}"))?;
    }
    if lines.len() > LINES_SHOWN {
        writeln!(
            f,
            "  {DIM}and {} more, which --html shows{DIM:#}",
            counted((lines.len() - LINES_SHOWN) as u64, "line")
        )?;
    }
    Ok(!lines.is_empty())
}

fn memory(kernel: &Kernel) -> Vec<(Place<'_>, Complaint)> {
    let mut sums = BTreeMap::<_, [u64; 3]>::new();
    for access in kernel.accesses.iter().filter(|access| access.actual > access.ideal) {
        let variable = access.patterns.first().and_then(|pattern| pattern.variable.as_ref());
        let sum = sums.entry((access.file.as_ref().zip(access.line), access.space, access.kind, variable)).or_default();
        *sum = [sum[0] + access.requests, sum[1] + access.actual, sum[2] + access.ideal];
    }
    let complaints = sums.into_iter().map(|((place, space, kind, variable), [requests, actual, ideal])| {
        let (problem, verb, unit) = match space {
            Space::Shared => ("bank conflicts", "takes", "wavefronts"),
            Space::Global => ("uncoalesced", "touches", "sectors"),
            Space::Local => ("scattered local memory", "touches", "sectors"),
            Space::Constant => ("serialised constants", "takes", "wavefronts"),
        };
        let what = variable.map_or(format!("{space} {kind}"), |name| format!("{kind} of `{}`", printable(name)));
        let [each, best] = [actual, ideal].map(|count| average(count as f64 / requests as f64));
        let sentence = format!(
            "{BAD}{problem}{BAD:#}: each {what} {verb} {each} {unit} where {best} would do ({})",
            counted(requests, "request")
        );
        (place, ((actual - ideal) as f64, sentence))
    });
    complaints.collect()
}

fn divergence(kernel: &Kernel) -> Vec<(Place<'_>, Complaint)> {
    let notable = |branch: &&warpsight_report::Branch| {
        branch.waiting as f64 > NOTABLE_WAITING * kernel.metrics.get(Metric::ActiveThreads)
    };
    let complaints = kernel.branches.iter().filter(notable).map(|branch| {
        let inside =
            branch.operation.as_ref().map(|operation| format!(" inside {}", printable(operation))).unwrap_or_default();
        let (splits, alone) = (counted(branch.divergent, "time"), counted(branch.instructions, "instruction"));
        let waiting = average(branch.waiting as f64 / branch.instructions as f64);
        let sentence = format!(
            "{BAD}divergence{inside}{BAD:#}: warps split {splits}, and then {alone} run while {waiting} lanes wait"
        );
        (branch.file.as_ref().zip(branch.line), (branch.waiting as f64 / 32.0, sentence))
    });
    complaints.collect()
}
