//! Keeps one finding per cause, however many threads and launches meet it.

use crate::origins::Origin;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use warpsight_report::{Finding, Gap, Location, Severity, kind};
use warpsight_runtime::Call;

type Cause = (String, Option<String>, BTreeSet<(String, u32)>);

#[derive(Default)]
pub struct Findings {
    found: Vec<Finding>,
    by_cause: HashMap<Cause, usize>,
    gaps: BTreeSet<Gap>,
    /// By index, as is the list of those that have been met since an origin was last noted.
    origins: HashMap<usize, Origin>,
    just_met: Vec<usize>,
}

impl Findings {
    /// The first example of a cause is kept, unless a later one is graver.
    pub fn add(&mut self, finding: Finding) {
        // With no line to tell failed calls apart, their names and statuses do.
        let has_no_line = finding.locations.is_empty() && finding.kernel.is_none();
        let call = finding.message.split(':').next().filter(|_| has_no_line).map(|call| (call.into(), 0));
        let lines = finding.locations.iter().map(|at| (at.file.clone(), at.line)).chain(call).collect();
        let index =
            *self.by_cause.entry((finding.kind.clone(), finding.kernel.clone(), lines)).or_insert(self.found.len());
        self.just_met.push(index);
        match self.found.get_mut(index) {
            None => self.found.push(finding),
            Some(kept) if finding.severity < kept.severity => *kept = finding,
            Some(kept) if finding.severity == kept.severity => kept.count += finding.count,
            Some(_) => {}
        }
    }

    /// What has just been found was met during this call.
    pub fn note_origin(&mut self, call: Call) {
        self.just_met.drain(..).for_each(|index| self.origins.entry(index).or_default().note(call));
    }

    /// In the order in which they were found.
    pub fn so_far(&self) -> &[Finding] {
        &self.found
    }

    pub fn add_gap(&mut self, gap: Gap) {
        self.gaps.insert(gap);
    }

    pub fn into_lists(self) -> (Vec<Finding>, Vec<Gap>) {
        // A read that races with the first write finds nothing written, which is no second cause.
        let is_symptom = |finding: &Finding| {
            let race = match &*finding.kind {
                kind::UNINIT_SHARED => kind::SHARED_RACE,
                kind::UNINIT_GLOBAL => kind::GLOBAL_RACE,
                _ => return false,
            };
            let races = self
                .found
                .iter()
                .filter(|it| it.kind == race && it.severity == Severity::Error && it.kernel == finding.kernel);
            let is_its_read = |at: &Location| {
                finding.locations.first().is_some_and(|read| (&read.file, read.line) == (&at.file, at.line))
            };
            races.filter(|it| it.locations.len() > 1).flat_map(|it| &it.locations).any(is_its_read)
        };
        let causes = self.found.iter().enumerate().filter(|(_, finding)| !is_symptom(finding));
        let with_origin = |(index, finding): (usize, &Finding)| match self.origins.get(&index) {
            Some(origin) => origin.add_to(finding.clone()),
            None => finding.clone(),
        };
        (causes.map(with_origin).collect(), self.gaps.into_iter().collect())
    }
}

/// Counts each cause, and keeps its lowest example, so that the choice does not depend on scheduling.
#[derive(Clone)]
pub struct Tally<Cause, Example>(pub BTreeMap<Cause, (Example, u64)>);

impl<Cause, Example> Default for Tally<Cause, Example> {
    fn default() -> Self {
        Tally(BTreeMap::new())
    }
}

impl<Cause: Ord, Example: Ord + Copy> Tally<Cause, Example> {
    pub fn add(&mut self, cause: Cause, example: Example, count: u64) {
        let kept = self.0.entry(cause).or_insert((example, 0));
        *kept = (kept.0.min(example), kept.1 + count);
    }

    pub fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(cause, (example, count))| self.add(cause, example, count));
    }
}
