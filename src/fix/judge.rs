//! Decides whether a repair is kept: it must do no harm, and it must help.

use super::{Objection, Version};
use crate::measure::{Lap, Stopwatch};
use crate::session::{Session, Trial};
use crate::trials::{Trials, errors};
use anyhow::{Result, ensure};
use std::collections::BTreeSet;
use warpsight_measure::ending;
use warpsight_profile::Difference;
use warpsight_report::measured::duration;
use warpsight_report::{Finding, Kernel, Metric, Report, Safety, Severity, kind};

/// A change of a kernel's time or its counts by less than this share is no change.
const NOISE: f64 = 0.01;
const COUNTS: [Metric; 3] = [Metric::Instructions, Metric::Wavefronts, Metric::GlobalSectors];
/// After a sample, errors of these kinds may be given as warnings, as they may be false. A new one still counts.
const DOUBTED_KINDS: [&str; 5] =
    [kind::SHARED_RACE, kind::GLOBAL_RACE, kind::OUT_OF_BOUNDS, kind::MISALIGNED, kind::BARRIER_DIVERGENCE];

pub struct Judge<'a> {
    pub session: &'a Session<'a>,
    pub trials: &'a Trials<'a>,
    pub stopwatch: Option<&'a Stopwatch<'a>>,
}

pub enum Verdict {
    Keep { gain: Option<String> },
    Drop(Objection),
    OutOfTime,
}

impl Judge<'_> {
    pub fn verdict(&self, finding: &Finding, safety: Safety, before: &Version, after: &Version) -> Result<Verdict> {
        let [old, new] = [before, after].map(|version| &version.trial.report);
        if let Some(file) = after.draft.bypassed_in(new) {
            return Ok(Verdict::Drop(Objection::EditNotUsed(file)));
        }
        if let Some(objection) = harm(finding, &before.trial, &after.trial) {
            return Ok(Verdict::Drop(objection));
        }
        if finding.severity == Severity::Error {
            // It is kept whatever it costs, and it is meant to change the results.
            let laps = self.stopwatch.map(|stopwatch| self.time(stopwatch, finding, before, after)).transpose()?;
            return Ok(Verdict::Keep { gain: laps.as_ref().map(measured_gain) });
        }
        if safety == Safety::Safe
            && let Some(verdict) = self.check_results(before, after)?
        {
            return Ok(verdict);
        }
        match self.stopwatch {
            Some(stopwatch) => Ok(measured(&self.time(stopwatch, finding, before, after)?)),
            None => Ok(modelled(finding, old, new)),
        }
    }

    /// `None` if the budget ran out.
    pub fn differences(&self, before: &Version, after: &Version) -> Result<Option<Vec<Difference>>> {
        let found = differences(&before.trial, &after.trial);
        if found.is_empty() || !before.trial.is_sampled() {
            return Ok(Some(found));
        }
        // The two samples may only have had other blocks.
        let before = self.trials.run_for_results(&before.executable)?;
        let after = self.trials.run_for_results(&after.executable)?;
        Ok(before.zip(after).map(|(before, after)| differences(&before, &after)))
    }

    /// `None` if they are the same.
    fn check_results(&self, before: &Version, after: &Version) -> Result<Option<Verdict>> {
        let Some(found) = self.differences(before, after)? else { return Ok(Some(Verdict::OutOfTime)) };
        let Some(first) = found.first() else { return Ok(None) };
        let Some(again) = self.trials.run(&before.executable)? else { return Ok(Some(Verdict::OutOfTime)) };
        let described = format!("{}: {}", first.buffer, first.describe(None));
        Ok(Some(Verdict::Drop(match differences(&before.trial, &again).first() {
            Some(unsteady) => Objection::Unrepeatable(unsteady.buffer.clone()),
            None if before.trial.is_sampled() => Objection::ChangesSample(described),
            None => Objection::ChangesResults(described),
        })))
    }

    fn time(&self, stopwatch: &Stopwatch, finding: &Finding, before: &Version, after: &Version) -> Result<[Lap; 2]> {
        let own = kernel_name(finding);
        let changed = pairs(&before.trial.report, &after.trial.report).filter(|(old, new)| {
            Some(&old.name) == own.as_ref() || COUNTS.iter().any(|&count| change(old, new, count) != 0.0)
        });
        let kernels: BTreeSet<_> = changed.map(|(old, _)| old.name.clone()).collect();
        let mut entrants = Vec::new();
        // The drafts' copies lie at the same paths, so each is built as soon as it is written.
        for version in [before, after] {
            let build = version.draft.build(&self.session.build)?;
            let lone_kernel = self.session.job.lone_kernel.as_ref();
            entrants.push(stopwatch.enter(self.session, &build, lone_kernel, kernels.clone())?);
        }
        let laps = stopwatch.time(&entrants)?;
        for lap in &laps {
            let end = ending(lap.exits[0]);
            ensure!(
                lap.times.least() > 0.0,
                "the repaired kernel does not run on the GPU, where the program ends with {end}"
            );
        }
        Ok(laps.try_into().ok().expect("each entrant has a lap"))
    }
}

/// After each launch, and then in what the host gets back, which also covers the launches past the snapshots' limit.
pub fn differences(before: &Trial, after: &Trial) -> Vec<Difference> {
    let mut named = BTreeSet::new();
    let after_launches = before.snapshots.differences(&after.snapshots);
    let in_outputs = before.snapshots.compare_outputs(&after.snapshots).differences;
    after_launches.chain(in_outputs).filter(|difference| named.insert(difference.buffer.clone())).collect()
}

/// The mangled name of a kernel in an anonymous namespace depends on its file's path, which a copy changes.
fn kernel_name(finding: &Finding) -> Option<String> {
    finding.kernel.as_deref().map(warpsight_sass::names::readable)
}

/// Each kernel, before and after. Overloads share a name, and pair up in order.
fn pairs<'a>(old: &'a Report, new: &'a Report) -> impl Iterator<Item = (&'a Kernel, &'a Kernel)> {
    old.kernels.iter().enumerate().filter_map(|(index, kernel)| {
        let has_its_name = |other: &&Kernel| other.name == kernel.name;
        let namesakes_before = old.kernels[..index].iter().filter(has_its_name).count();
        Some((kernel, new.kernels.iter().filter(has_its_name).nth(namesakes_before)?))
    })
}

/// Over the old launches. A benchmark that runs for a fixed time launches a faster kernel more often.
fn change(old: &Kernel, new: &Kernel, metric: Metric) -> f64 {
    new.metrics.get(metric) * (old.launches as f64 / new.launches.max(1) as f64) - old.metrics.get(metric)
}

/// Why a repair should be dropped whatever it gains, going by the two reports.
fn harm(finding: &Finding, before: &Trial, after: &Trial) -> Option<Objection> {
    let [old, new] = [&before.report, &after.report];
    let is_like = |a: &Finding, b: &Finding| a.kind == b.kind && kernel_name(a) == kernel_name(b);
    let is_fault = |found: &&Finding| {
        found.severity == Severity::Error || before.is_sampled() && DOUBTED_KINDS.contains(&&*found.kind)
    };
    let is_new = |fault: &&Finding| !old.findings.iter().filter(is_fault).any(|known| is_like(known, fault));
    if let Some(fault) = new.findings.iter().filter(is_fault).find(is_new) {
        return Some(Objection::NewError(fault.message.clone()));
    }
    if new.gaps.len() > old.gaps.len() {
        let is_known = |message: &String| old.gaps.iter().any(|gap| gap.message == *message);
        let message = new.gaps.iter().map(|gap| &gap.message).find(|message| !is_known(message));
        return Some(Objection::CannotRun(message.unwrap_or(&new.gaps[0].message).clone()));
    }
    if finding.severity == Severity::Error {
        let hits = |report| errors(report).filter(|error| is_like(error, finding)).map(|e| e.count).sum::<u64>();
        return (hits(new) >= hits(old)).then_some(Objection::ErrorRemains);
    }
    let stopped = |report: &Report| report.launches.iter().filter(|launch| launch.incomplete).count();
    if stopped(new) > stopped(old) || pairs(old, new).count() < old.kernels.len() {
        return Some(Objection::NewError("a launch no longer runs to its end".into()));
    }
    (new.exit != old.exit).then(|| Objection::EndsOtherwise(after.ending()))
}

fn modelled(finding: &Finding, old: &Report, new: &Report) -> Verdict {
    let own: Vec<_> = match finding.kernel.as_ref() {
        Some(mangled) => old.kernels.iter().filter(|kernel| kernel.kernel == *mangled).collect(),
        None => old.kernels.iter().collect(),
    };
    let own_total = |metric| own.iter().map(|kernel| kernel.metrics.get(metric)).sum::<f64>();
    // An edit to a template or a helper reaches other kernels too.
    let total_change = |metric| pairs(old, new).map(|(old, new)| change(old, new, metric)).sum::<f64>();
    if own.iter().all(|kernel| kernel.timing.is_none()) {
        let does_less = COUNTS.iter().any(|&count| total_change(count) < -NOISE * own_total(count));
        return if does_less { Verdict::Keep { gain: None } } else { Verdict::Drop(Objection::NoLessWork) };
    }

    let without_launching = |kernel: &&Kernel| {
        kernel.metrics.get(Metric::Duration) * kernel.timing.as_ref().map_or(1.0, |timing| 1.0 - timing.launch_overhead)
    };
    let share = total_change(Metric::Duration) / own.iter().map(without_launching).sum::<f64>().max(1.0);
    if share > -NOISE {
        return Verdict::Drop(Objection::NotFaster(share));
    }
    let reached = pairs(old, new).filter(|(old, new)| change(old, new, Metric::Duration) != 0.0);
    let before: f64 = reached.map(|(old, _)| old.metrics.get(Metric::Duration)).sum();
    let after = before + total_change(Metric::Duration);
    let gain = format!("modelled {:.2}x, from {} to {}", before / after, duration(before), duration(after));
    Verdict::Keep { gain: Some(gain) }
}

/// The GPU has the last word on gains.
fn measured(laps: &[Lap; 2]) -> Verdict {
    let [before, after] = laps;
    if before.exits != after.exits {
        return Verdict::Drop(Objection::EndsOtherwise(format!("{} on the GPU", ending(after.exits[0]))));
    }
    let gains = after.times.is_below(&before.times) && after.times.median() < (1.0 - NOISE) * before.times.median();
    let gain = measured_gain(laps);
    if gains { Verdict::Keep { gain: Some(gain) } } else { Verdict::Drop(Objection::NoMeasuredGain(gain)) }
}

fn measured_gain(laps: &[Lap; 2]) -> String {
    let [before, after] = laps.each_ref().map(|Lap { times, .. }| {
        format!("{} ({} to {})", duration(times.median()), duration(times.least()), duration(times.most()))
    });
    let gain = laps[0].times.median() / laps[1].times.median();
    format!("measured {gain:.2}x, from {before} to {after}, in {} runs each", laps[0].exits.len())
}

#[cfg(test)]
mod tests {
    use super::*;
    use warpsight_measure::Spread;
    use warpsight_report::Exit;
    use warpsight_report::timing::Timing;

    fn objection(verdict: Verdict) -> Option<String> {
        if let Verdict::Drop(objection) = verdict { Some(objection.to_string()) } else { None }
    }

    #[test]
    fn only_a_gain_beyond_the_noise_and_the_least_share_counts() {
        let lap =
            |times: [f64; 3], status| Lap { times: Spread::of(times).unwrap(), exits: vec![Exit::Status(status)] };
        let against = |times, status| objection(measured(&[lap([1000.0, 1001.0, 1002.0], 0), lap(times, status)]));
        assert_eq!(against([900.0, 950.0, 990.0], 0), None);
        assert!(against([900.0, 950.0, 1100.0], 0).unwrap().contains("no gain beyond the noise"));
        assert!(against([995.0, 996.0, 997.0], 0).is_some());
        assert!(against([1.0; 3], 1).unwrap().contains("another status"));
    }

    #[test]
    fn less_work_is_not_enough_where_time_is_modelled() {
        let report = |launches, nanoseconds, wavefronts, is_timed: bool| {
            let mut kernel = Kernel { launches, timing: is_timed.then(Timing::default), ..Kernel::default() };
            kernel.metrics.add(Metric::Duration, nanoseconds);
            kernel.metrics.add(Metric::Wavefronts, wavefronts);
            Report { kernels: vec![kernel], ..Report::default() }
        };
        let against = |old: &Report, new| objection(modelled(&Finding::default(), old, &new));
        let timed = report(1, 1000.0, 320.0, true);
        assert!(against(&timed, report(1, 1000.0, 10.0, true)).unwrap().contains("changes by +0.0%"));
        assert_eq!(against(&timed, report(1, 900.0, 320.0, true)), None);
        assert_eq!(against(&timed, report(4, 2000.0, 40.0, true)), None);
        let untimed = report(1, 0.0, 320.0, false);
        assert_eq!(against(&untimed, report(1, 0.0, 10.0, false)), None);
        assert!(against(&untimed, untimed.clone()).is_some());
    }
}
