//! Who is to blame for a kernel's stalls.
//!
//! Every share has one base, all the kernel's stalled warp-cycles. So the lines that cause a reason add up to that
//! reason's share, and no line has more of a reason than the kernel has.

use super::ratio;
use serde_json::{Value, json};
use warpsight_report::stalls::Reason;
use warpsight_report::{Kernel, Line, Metric, Metrics};

/// Smaller shares are not listed.
const NOTABLE: f64 = 0.01;
const MOST_LISTED: usize = 3;

/// For each reason, the share of the kernel's stalls that one warp-cycle caused stands for.
pub struct Blame(Vec<(Reason, f64)>);

impl Blame {
    /// `parts` are all the kernel's lines, or all its instructions.
    pub fn among<'a>(kernel: &Kernel, parts: impl Iterator<Item = &'a Metrics> + Clone) -> Blame {
        // A warp that is not selected waits for nothing that the code does.
        let blamed = reasons(kernel).filter(|&(reason, _)| reason != Reason::NotSelected);
        let weights = blamed.filter_map(|(reason, share)| {
            let cycles = parts.clone().map(|metrics| metrics.get(Metric::StallCyclesCaused(reason))).sum();
            Some((reason, ratio(share, cycles)?))
        });
        Blame(weights.collect())
    }

    fn by_reason(&self, part: &Metrics) -> impl Iterator<Item = (Reason, f64)> {
        self.0.iter().map(|&(reason, weight)| (reason, weight * part.get(Metric::StallCyclesCaused(reason))))
    }

    pub fn share(&self, part: &Metrics) -> f64 {
        self.by_reason(part).fold(0.0, |sum, (_, share)| sum + share)
    }

    pub fn main_reasons(&self, part: &Metrics) -> Vec<(Reason, f64)> {
        notable(self.by_reason(part)).take(MOST_LISTED).collect()
    }
}

fn reasons(kernel: &Kernel) -> impl Iterator<Item = (Reason, f64)> {
    kernel.timing.iter().flat_map(|timing| &timing.stalls).map(|(&reason, &share)| (reason, share))
}

/// The largest first.
pub fn notable<T>(shares: impl Iterator<Item = (T, f64)>) -> impl Iterator<Item = (T, f64)> {
    let mut shares: Vec<_> = shares.filter(|&(_, share)| share >= NOTABLE).collect();
    shares.sort_by(|a, b| b.1.total_cmp(&a.1));
    shares.into_iter()
}

/// Each notable reason, with the lines that cause most of it.
pub fn listed(kernel: &Kernel, lines: &[Line], blame: &Blame) -> Vec<Value> {
    let top = kernel.timing.as_ref().and_then(|timing| timing.top_stall()).map(|(reason, _)| reason);
    let entry = |(reason, share): (Reason, f64)| {
        let caused = lines.iter().filter_map(|line| {
            let (_, share) = blame.by_reason(&line.metrics).find(|&(caused, _)| caused == reason)?;
            Some((line, share))
        });
        let causes = notable(caused).take(MOST_LISTED);
        let causes = causes.map(|(line, share)| json!({"file": line.file, "line": line.line, "share": share}));
        json!({
            "reason": reason,
            "group": reason.group().name(),
            "brief": reason.brief(),
            "explanation": reason.explanation(),
            "share": share,
            "is_top": top == Some(reason),
            "causes": Vec::from_iter(causes),
        })
    };
    notable(reasons(kernel)).map(entry).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use warpsight_report::timing::Timing;

    #[test]
    fn a_line_causes_no_more_than_its_reason_has() {
        let stalls = [(Reason::LongScoreboard, 0.25), (Reason::NotSelected, 0.75)].into();
        let kernel = Kernel { timing: Some(Timing { stalls, ..Timing::default() }), ..Kernel::default() };
        let lines = [3.0, 1.0].map(|cycles| {
            let mut metrics = Metrics::default();
            metrics.add(Metric::StallCyclesCaused(Reason::LongScoreboard), cycles);
            metrics.add(Metric::StallCyclesCaused(Reason::NotSelected), 6.0);
            metrics
        });
        let blame = Blame::among(&kernel, lines.iter());
        assert_eq!(lines.map(|line| blame.share(&line)), [0.1875, 0.0625]);
    }
}
