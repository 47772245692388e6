//! Findings, each with its gain, its repair, and the access or the race to draw.

use super::{accesses, kernel_index, markdown, race, ratio, repair};
use crate::Manual;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use warpsight_report::{Access, AccessKind, Finding, Gain, Kernel, Metric, Report, Safety, Severity, Space};

/// A smaller share is not worth the reader's attention.
const NOTABLE_GAIN: f64 = 0.01;

pub fn all(report: &Report) -> Vec<Value> {
    report.findings.iter().map(|finding| entry(report, finding)).collect()
}

fn entry(report: &Report, finding: &Finding) -> Value {
    let index = kernel_index(report, finding.kernel.as_deref());
    let kernel = index.map(|index| &report.kernels[index]);
    let repair = finding.fix.as_ref().and_then(|fix| repair::Repair::of(report, fix));
    json!({
        "kind": finding.kind,
        "severity": finding.severity,
        "kernel": index,
        "message": finding.message,
        "locations": finding.locations,
        "notes": finding.notes,
        "help": finding.help,
        "count": finding.count,
        "gain": finding.gain.and_then(|estimate| gain(finding, kernel, estimate)),
        "safety": safety(finding),
        "picture": kernel.and_then(|kernel| picture(finding, kernel)),
        "race": race::picture(finding, repair.as_ref()),
        "repair": repair,
    })
}

/// The share is worked out from the time saved, as older reports took theirs of the time without the launch's cost.
fn gain(finding: &Finding, kernel: Option<&Kernel>, gain: Gain) -> Option<Value> {
    let timed = kernel.filter(|kernel| kernel.timing.is_some());
    let time = timed.map(|kernel| kernel.metrics.get(Metric::Duration)).filter(|&time| time >= gain.nanoseconds);
    let (share, saved, base) = match time {
        Some(time) => (ratio(gain.nanoseconds, time)?, Some(gain.nanoseconds), "the kernel's time"),
        // Without the timing model, what is saved is in weighted counts and not in nanoseconds.
        None if finding.kernel.is_some() => (gain.share, None, "the kernel's counted work"),
        None => (gain.share, Some(gain.nanoseconds), "the run's time on the GPU and in CUDA's calls"),
    };
    (share >= NOTABLE_GAIN).then(|| json!({"share": share, "saved": saved, "base": base, "base_time": time}))
}

fn safety(finding: &Finding) -> Option<&'static str> {
    match finding.fix.as_ref()?.safety {
        // The repair of an error is meant to change the results.
        Safety::Safe if finding.severity == Severity::Error => None,
        Safety::Safe => Some("keeps the results"),
        Safety::ChangesRounding => Some("changes rounding"),
        Safety::DisplayOnly => Some("finish by hand"),
    }
}

/// Of the accesses on its line, the one that a finding is most likely about.
fn picture(finding: &Finding, kernel: &Kernel) -> Option<Value> {
    let at = finding.locations.first()?;
    let is_candidate = |access: &Access| {
        let fits = match &*finding.kind {
            "bank-conflict" => access.space == Space::Shared,
            "uncoalesced" => access.space == Space::Global,
            "constant-serialized" => access.space == Space::Constant,
            "local-memory" => access.space == Space::Local,
            "atomic-contention" => access.kind == AccessKind::Atomic,
            _ => false,
        };
        fits && access.file.as_ref() == Some(&at.file) && access.line == Some(at.line)
    };
    let candidates = kernel.accesses.iter().enumerate().filter(|(_, access)| is_candidate(access));
    let sampled = candidates.clone().filter(|(_, access)| !access.patterns.is_empty());
    let (index, pictured) = sampled
        .rev()
        .max_by_key(|(_, access)| (finding.message.contains(&accesses::name(access)), accesses::wasted(access)))?;
    let cost = u64::from(pictured.patterns[0].actual);
    let mut wasteful = candidates.filter(|(_, access)| accesses::wasted(access) > 0);
    let is_average = wasteful.all(|(_, access)| access.requests.checked_mul(cost) == Some(access.actual));
    Some(json!({"access": index, "is_average": is_average}))
}

pub fn gaps(report: &Report) -> Vec<Value> {
    let gaps = report.gaps.iter().map(|gap| {
        let kernel = kernel_index(report, gap.kernel.as_deref());
        json!({"message": gap.message, "kernel": kernel, "locations": gap.locations})
    });
    gaps.collect()
}

/// The manual's page for each kind that was found.
pub fn pages<'a>(report: &'a Report, manual: Manual) -> BTreeMap<&'a str, Vec<Value>> {
    let kinds: BTreeSet<_> = report.findings.iter().map(|finding| &*finding.kind).collect();
    kinds.into_iter().filter_map(|kind| Some((kind, markdown::tree(&manual(kind)?)))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_older_reports_gain_agrees_with_its_kernels_time() {
        let mut kernel = Kernel { timing: Some(Default::default()), ..Kernel::default() };
        kernel.metrics.add(Metric::Duration, 2800.0);
        let finding = Finding { kernel: Some("k".into()), ..Finding::default() };
        let saved = Gain { share: 0.41, nanoseconds: 350.0 };
        assert_eq!(gain(&finding, Some(&kernel), saved).unwrap()["share"], 0.125);
        kernel.timing = None;
        assert_eq!(gain(&finding, Some(&kernel), saved).unwrap()["saved"], Value::Null);
    }
}
