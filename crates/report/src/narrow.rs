//! Narrows a report to some of its kernels.

use crate::{Metrics, Report};

impl Report {
    /// Drops all that is about other kernels, which are known by their mangled names. What is about the whole run
    /// stays, and so does every gap.
    pub fn keep_kernels(&mut self, is_kept: &dyn Fn(&str) -> bool) {
        let launch_places = retain_with_places(&mut self.launches, |launch| is_kept(&launch.kernel));
        self.timeline.operations.retain_mut(|operation| renumber(&mut operation.launch, &launch_places));
        self.kernels.retain(|kernel| is_kept(&kernel.kernel));
        self.findings.retain(|finding| finding.kernel.as_deref().is_none_or(is_kept));
        self.totals = Metrics::default();
        self.kernels.iter().for_each(|kernel| self.totals.add_all(&kernel.metrics));
        self.other_gpus.iter_mut().for_each(|other| other.keep_kernels(is_kept));

        let Some(measured) = &mut self.measured else { return };
        measured.launches.retain(|launch| is_kept(&launch.kernel));
        measured.kernels.retain(|kernel| is_kept(&kernel.kernel));
        let kernel_places = retain_with_places(&mut measured.times, |times| is_kept(&times.kernel));
        for span in measured.activity.iter_mut().flat_map(|activity| &mut activity.timeline) {
            // The measured timeline is of the whole run, whatever was chosen.
            renumber(&mut span.kernel, &kernel_places);
        }
    }
}

/// Returns each item's new index, if it is kept.
fn retain_with_places<T>(items: &mut Vec<T>, is_kept: impl Fn(&T) -> bool) -> Vec<Option<usize>> {
    let mut next_place = 0..;
    let places = items.iter().map(|item| if is_kept(item) { next_place.next() } else { None }).collect();
    items.retain(is_kept);
    places
}

/// Returns false if it pointed to something that has gone.
fn renumber(index: &mut Option<usize>, places: &[Option<usize>]) -> bool {
    let Some(old) = *index else { return true };
    *index = places.get(old).copied().flatten();
    index.is_some()
}

#[cfg(test)]
mod tests {
    use crate::timeline::Operation;
    use crate::{Finding, Gap, Launch, Report};

    #[test]
    fn the_timeline_still_points_at_the_right_launches() {
        let mut report = Report::default();
        for (index, name) in ["a", "b", "a", "b"].into_iter().enumerate() {
            report.launches.push(Launch { kernel: name.into(), ..Launch::default() });
            let start = index as u64;
            report.timeline.operations.push(Operation { start, launch: Some(index), ..Operation::default() });
        }
        report.timeline.operations.push(Operation { start: 4, ..Operation::default() });
        report.findings = [Some("a"), Some("b"), None]
            .map(|kernel| Finding { kernel: kernel.map(String::from), ..Finding::default() })
            .into();
        report.gaps.push(Gap { kernel: Some("a".into()), ..Gap::default() });

        report.keep_kernels(&|kernel| kernel == "b");
        let operations = report.timeline.operations.iter().map(|operation| (operation.start, operation.launch));
        assert_eq!(Vec::from_iter(operations), [(1, Some(0)), (3, Some(1)), (4, None)]);
        assert_eq!((report.launches.len(), report.findings.len(), report.gaps.len()), (2, 2, 1));
    }
}
