//! What makes a comparison fail.

use super::measure::{Measure, change};
use super::{Comparison, kernel_name};
use std::str::FromStr;
use warpsight_report::words::list;
use warpsight_report::{Analysis, Ending, Exit, Report, Severity};

/// The percentage by which a measure may grow. With none named, it is for each counted one.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    measure: Option<Measure>,
    percent: f64,
}

impl FromStr for Limit {
    type Err = String;

    fn from_str(text: &str) -> Result<Limit, String> {
        let (name, number) = text.split_once('=').map_or((None, text), |(name, number)| (Some(name), number));
        let known = |name| {
            let unknown =
                || format!("there is no `{name}`; the measures are {}", list(Measure::ALL.map(Measure::name)));
            Measure::ALL.into_iter().find(|it| it.name() == name).ok_or_else(unknown)
        };
        let percent = number.trim_end_matches('%').parse().ok().filter(|it: &f64| it.is_finite() && *it >= 0.0);
        let percent = percent.ok_or("a limit is a percentage of 0 or more, such as 5 or sectors=5")?;
        Ok(Limit { measure: name.map(known).transpose()?, percent })
    }
}

#[derive(Default)]
pub struct Gate {
    pub limits: Vec<Limit>,
    /// A new finding of this severity, or a graver one, fails.
    pub new_findings: Option<Severity>,
}

impl Gate {
    pub(super) fn is_set(&self) -> bool {
        !self.limits.is_empty() || self.new_findings.is_some()
    }

    fn limit(&self, measure: Measure) -> Option<f64> {
        let last = |named| self.limits.iter().rfind(|limit| limit.measure == named).map(|limit| limit.percent);
        last(Some(measure)).or(last(None).filter(|_| Measure::COUNTED.contains(&measure)))
    }

    pub(super) fn is_exceeded(&self, measure: Measure, [old, new]: [f64; 2]) -> bool {
        self.limit(measure).is_some_and(|percent| 100.0 * (new - old) > percent * old)
    }
}

/// Why a run's counts may be too low.
pub(super) fn shortfall(report: &Report) -> Option<&'static str> {
    let short_cuts = &report.short_cuts;
    let lacks_launches = short_cuts.unanalysed_launches + short_cuts.skipped_launches > 0;
    match report.exit {
        Exit::Signal(_) => Some("was ended by a signal"),
        _ if lacks_launches || short_cuts.ended_by == Some(Ending::Budget) => Some("was cut short by --budget"),
        _ if report.launches.iter().any(|launch| launch.incomplete) => Some("has a launch that was stopped early"),
        _ if !report.gaps.is_empty() => Some("met something that is not supported"),
        _ => None,
    }
}

impl Comparison<'_> {
    /// A sentence for each reason to fail. What can't be compared fails too, as it must not pass unseen.
    pub fn failures(&self, gate: &Gate) -> Vec<String> {
        let mut failures = Vec::new();
        let common: Vec<_> =
            self.kernels.iter().filter_map(|it| Some((it.name, [it.sides[0]?, it.sides[1]?]))).collect();
        for (name, sides) in &common {
            for (measure, percent) in Measure::ALL.into_iter().filter_map(|it| Some((it, gate.limit(it)?))) {
                let ([old, new], what) = (sides.map(|it| it.figures.get(measure)), measure.name());
                if matches!(measure, Measure::Instructions | Measure::Time) && (old == 0.0 || new == 0.0) {
                    failures.push(format!("`{name}`: a run has no figure for its {what}"));
                } else if gate.is_exceeded(measure, [old, new]) {
                    let (from, to, change) = (measure.show(old), measure.show(new), change(old, new));
                    failures
                        .push(format!("`{name}`: {what} grew from {from} to {to} ({change}; the limit is {percent}%)"));
                }
            }
        }
        for finding in self.new_findings.iter().filter(|it| gate.new_findings.is_some_and(|least| it.severity <= least))
        {
            let place = kernel_name(self.new, finding).map_or("the host's code".into(), |name| format!("`{name}`"));
            failures.push(format!("{place}: a new {} finding", finding.kind));
        }
        let needs_checks = gate.new_findings == Some(Severity::Error);
        let mut needed = self.old.analyses.iter().chain(needs_checks.then_some(&Analysis::Checks));
        if gate.new_findings.is_some() && needed.any(|analysis| !self.new.analyses.contains(analysis)) {
            failures.push("the new run left out an analysis, so it may lack findings".into());
        }
        if needs_checks && self.new.short_cuts.invalid_from_launch.is_some() {
            failures.push("the new run left out blocks, so it may lack errors".into());
        }
        if gate.is_set() {
            if matches!(self.new.exit, Exit::Status(1..)) && self.new.exit != self.old.exit {
                failures.push("the new run's program failed, so its counts may be too low".into());
            }
            failures.extend(shortfall(self.new).map(|why| format!("the new run {why}, so its counts may be too low")));
            if common.is_empty() {
                failures.push("the runs have no kernel in common".into());
            }
        }
        failures
    }
}
