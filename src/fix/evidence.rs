//! What the runs show of a repaired program's results, and what they can't.

use super::judge::{Judge, differences};
use super::{Attempt, Version};
use crate::Printed;
use crate::trials::{Excused, errors};
use warpsight_profile::Difference;
use warpsight_report::{Exit, Safety, Severity};

/// How the program with every kept repair compares with the original.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// The launches after each of which all buffers were compared.
    pub launches_compared: usize,
    /// A sentence for each buffer that differs.
    pub differences: Vec<String>,
    /// Their stdout, if the whole program ran and a repair was kept.
    pub printed: Option<Printed>,
    /// What the runs did not see.
    pub caveats: Vec<String>,
}

impl Evidence {
    pub(super) fn gather(judge: &Judge, original: &Version, repaired: Option<&Version>, attempts: &[Attempt]) -> Self {
        let mut evidence = Evidence { caveats: caveats(judge, original, repaired.is_some()), ..Evidence::default() };
        let Some(repaired) = repaired else { return evidence };
        let [before, after] = [&original.trial, &repaired.trial];
        evidence.launches_compared = before.snapshots.launches().min(after.snapshots.launches());
        evidence.printed =
            before.is_whole().then(|| Printed::compare(&before.stdout, &after.stdout, Excused::All, |_, _| false));

        let was_checked = |Attempt { finding, .. }: &Attempt| {
            finding.severity != Severity::Error && finding.fix.as_ref().is_some_and(|fix| fix.safety == Safety::Safe)
        };
        if attempts.iter().filter(|attempt| attempt.objection.is_none()).all(was_checked) {
            return evidence;
        }
        let found = judge.differences(original, repaired).ok().flatten().unwrap_or_else(|| differences(before, after));
        // What an error left behind is no rounding, so its size means nothing.
        let is_rounding = errors(&before.report).next().is_none();
        let describe = |difference: Difference| {
            let extent = difference.describe(is_rounding.then(|| after.holds_doubles(&difference)));
            format!("after launch {}, in {}: {extent}", difference.launch + 1, difference.buffer)
        };
        evidence.differences = found.into_iter().map(describe).collect();
        evidence
    }
}

fn caveats(judge: &Judge, original: &Version, has_repairs: bool) -> Vec<String> {
    let trial = &original.trial;
    let mut caveats = Vec::new();
    if trial.report.kernels.is_empty() {
        caveats.push(format!("no kernel was analysed, and the program ended with {}", trial.ending()));
    } else if trial.report.exit != Exit::Status(0) && trial.is_whole() {
        caveats.push(format!("without any repair, the program ends with {}", trial.ending()));
    }
    caveats.extend(trial.report.gaps.iter().map(|gap| format!("the run is incomplete: {}", gap.message)));
    caveats.extend(judge.trials.extent(trial));
    if has_repairs && trial.is_sampled() {
        caveats.push(
            "so results and errors were checked only in those blocks, and later launches had incomplete input: \
             run your own tests on the result"
                .into(),
        );
    } else if has_repairs && !trial.is_whole() {
        caveats.push("so nothing after that was checked: run your own tests on the result".into());
    } else if has_repairs && trial.snapshots.is_full() {
        caveats.push("after those launches, only what is copied to the host was compared".into());
    }
    caveats
}
