//! The timeline that the page and the trace draw.

use std::borrow::Cow;
use std::collections::HashMap;
use warpsight_report::timeline::{Operation, Timeline};
use warpsight_report::{Metric, Report};

/// A report that has none gets its launches, one after another.
pub fn of(report: &Report) -> Cow<'_, Timeline> {
    if !report.timeline.operations.is_empty() {
        return Cow::Borrowed(&report.timeline);
    }
    let timed = report.launches.iter().any(|launch| launch.metrics.get(Metric::Duration) > 0.0);
    let operations = report.launches.iter().enumerate().scan(0u64, |now, (index, launch)| {
        let duration = if timed { launch.metrics.get(Metric::Duration) as u64 } else { 1 };
        let start = std::mem::replace(now, now.saturating_add(duration));
        Some(Operation { start, duration, launch: Some(index), ..Operation::default() })
    });
    Cow::Owned(Timeline { timed, operations: operations.collect(), ..Timeline::default() })
}

/// By mangled name, the first kernel that has it.
pub fn kernel_indices(report: &Report) -> HashMap<&str, usize> {
    report.kernels.iter().enumerate().rev().map(|(index, kernel)| (&*kernel.kernel, index)).collect()
}
