//! What one variant's run shows: its times, whether it failed, and whether it computes the same as the reference.

use crate::Printed;
use crate::session::Trial;
use crate::trials::{Excused, errors};
use warpsight_profile::{Difference, Skipped};
use warpsight_report::tuning::{Failure, FailureKind, Results, Setting, Variant, VariantKernel};
use warpsight_report::words::place;
use warpsight_report::{Exit, Kernel, Metric, Report};

/// Of a number that the program prints, where that is all that can be compared.
const PRINTED_TOLERANCE: f64 = 1e-4;

pub fn variant(settings: Vec<Setting>, trial: &Trial) -> Variant {
    let report = &trial.report;
    let summarise = |kernel: &Kernel| summary(report, kernel, trial.snapshots.skipped(&kernel.kernel));
    let mut kernels: Vec<_> = report.kernels.iter().map(summarise).collect();
    kernels.sort_by(|a, b| b.modelled_nanoseconds.total_cmp(&a.modelled_nanoseconds));
    Variant {
        settings,
        modelled_nanoseconds: kernels.iter().map(|kernel| kernel.modelled_nanoseconds).reduce(|a, b| a + b),
        kernels,
        failure: failure(trial),
        ..Variant::default()
    }
}

/// All but its time is of the shape in which the kernel spends longest.
fn summary(report: &Report, kernel: &Kernel, skipped: Option<Skipped>) -> VariantKernel {
    let shapes = report.shapes_of(kernel).into_iter().filter(|shape| shape.block.is_some());
    let shape = shapes.max_by(|a, b| a.nanoseconds.total_cmp(&b.nanoseconds)).unwrap_or_default();
    let skipped_time = skipped.map_or(0.0, |skipped| time_of_skipped(kernel, skipped));
    VariantKernel {
        name: kernel.name.clone(),
        grid: shape.grid.unwrap_or(kernel.grid),
        block: shape.block.unwrap_or(kernel.block),
        modelled_nanoseconds: kernel.metrics.get(Metric::Duration) + skipped_time,
        bound: shape.bound.unwrap_or_default(),
        registers: shape.registers.unwrap_or(0),
        shared_bytes: shape.shared_bytes.unwrap_or(0),
        occupancy: shape.theoretical_occupancy.unwrap_or(0.0),
    }
}

fn threads(kernel: &Kernel) -> f64 {
    kernel.grid.into_iter().chain(kernel.block).map(f64::from).product()
}

/// Only its first launch ran. Each later one costs as much to launch, and the rest in proportion to its threads.
fn time_of_skipped(kernel: &Kernel, skipped: Skipped) -> f64 {
    let overhead = kernel.timing.as_ref().map_or(0.0, |timing| timing.launch_overhead);
    let times_the_first = overhead * skipped.launches as f64 + (1.0 - overhead) * skipped.threads / threads(kernel);
    kernel.metrics.get(Metric::Duration) * times_the_first
}

/// Why the launches that ran don't tell the time of them all.
pub fn why_time_is_unknown(trial: &Trial, ended_early: bool) -> Option<&'static str> {
    let report = &trial.report;
    let grows = |kernel: &Kernel| {
        trial.snapshots.skipped(&kernel.kernel).is_some_and(|skipped| skipped.most_threads > threads(kernel))
    };
    let has_skipped = report.short_cuts.skipped_launches > 0;
    if ended_early || has_skipped && (report.processes > 1 || report.exit != Exit::Status(0)) {
        Some("the budget allowed only first launches, and how many more it makes is not known")
    } else if report.kernels.iter().any(grows) {
        Some("the budget allowed only first launches, and later ones are larger")
    } else {
        None
    }
}

fn failure(trial: &Trial) -> Option<Failure> {
    let report = &trial.report;
    if let Some(error) = errors(report).next() {
        let at = error.locations.first().map(|at| format!(" at {}", place(&at.file, at.line))).unwrap_or_default();
        return Some(Failure { kind: FailureKind::Errors, message: format!("{}{at}: {}", error.kind, error.message) });
    }
    let is_cut_short = report.kernels.is_empty() || report.launches.iter().any(|launch| launch.incomplete);
    let message = match report.gaps.first() {
        Some(gap) if is_cut_short => gap.message.clone(),
        _ if report.kernels.is_empty() => {
            format!("no kernel was analysed, and the program ended with {}", trial.ending())
        }
        _ if is_cut_short => "a launch did not run to its end".into(),
        // After a sample, the program's own test of its results must fail.
        _ if report.exit != Exit::Status(0) && !trial.is_sampled() => {
            format!("the program ends with {}", trial.ending())
        }
        _ => return None,
    };
    Some(Failure { kind: FailureKind::Run, message })
}

/// The run that the others are compared with.
pub struct Reference {
    pub settings: Vec<Setting>,
    pub trial: Trial,
}

impl Reference {
    pub fn compare(&self, settings: &[Setting], trial: &Trial) -> (Results, Option<String>) {
        // Each variant's sample computes another part of the results.
        if self.trial.is_sampled() || trial.is_sampled() {
            return (Results::NotCompared, None);
        }
        let outputs = self.trial.snapshots.compare_outputs(&trial.snapshots);
        let can_round = self.trial.can_round() || trial.can_round();
        let is_rounding = |difference: &Difference, doubles| can_round && difference.is_like_rounding(doubles);
        let differences = outputs.differences.iter().map(|found| (found, self.trial.holds_doubles(found)));
        let gravest = differences.min_by_key(|&(difference, doubles)| is_rounding(difference, doubles));
        match gravest {
            Some((difference, doubles)) if !is_rounding(difference, doubles) => {
                (Results::Different, Some(format!("in {}, {}", difference.buffer, difference.describe(None))))
            }
            _ if !outputs.is_whole => self.compare_printed(settings, trial),
            Some((difference, doubles)) => {
                (Results::Rounding, Some(format!("in {}, {}", difference.buffer, difference.describe(Some(doubles)))))
            }
            None => (Results::Identical, None),
        }
    }

    /// For variants that give the host buffers of other sizes, such as one sum for each block.
    fn compare_printed(&self, settings: &[Setting], trial: &Trial) -> (Results, Option<String>) {
        const WHY: &str = "its buffers don't match the reference's in number or size";
        let is_rounded = std::cell::Cell::new(false);
        let agree = |ours: f64, theirs: f64| {
            let is_a_setting =
                |(a, b): (&Setting, &Setting)| a.value.parse() == Ok(ours) && b.value.parse() == Ok(theirs);
            if self.settings.iter().zip(settings).any(is_a_setting) {
                return true;
            }
            is_rounded.set(true);
            let are_whole = ours.fract() == 0.0 && theirs.fract() == 0.0;
            !are_whole && (ours - theirs).abs() <= PRINTED_TOLERANCE * ours.abs()
        };
        let (results, how) = match Printed::compare(&self.trial.stdout, &trial.stdout, Excused::OnlyTimings, agree) {
            Printed::Different { before, after } => (Results::Different, format!("it prints `{after}` for `{before}`")),
            _ if is_rounded.get() => (Results::Rounding, "it prints nearly the same".into()),
            Printed::Same { timed_lines: 0, other_lines: 0 } => (Results::NotCompared, "it prints no result".into()),
            // That may be a banner and no result.
            _ => (Results::NotCompared, "all that is known is that it prints the same, timings aside".into()),
        };
        (results, Some(format!("{WHY}, and {how}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use warpsight_report::Shape;
    use warpsight_report::timing::Timing;

    fn kernel() -> Kernel {
        let timing = Some(Timing { launch_overhead: 0.25, ..Timing::default() });
        let mut kernel = Kernel { grid: [4, 1, 1], block: [32, 1, 1], timing, ..Kernel::default() };
        kernel.metrics.add(Metric::Duration, 1000.0);
        kernel
    }

    #[test]
    fn skipped_launches_count() {
        let time = |launches, threads| {
            let skipped = Skipped { launches, threads, most_threads: 128.0 };
            summary(&Report::default(), &kernel(), Some(skipped)).modelled_nanoseconds
        };
        assert_eq!([time(9, 9.0 * 128.0), time(1, 64.0)], [10_000.0, 1625.0]);
    }

    #[test]
    fn a_program_that_was_ended_early_has_no_known_time() {
        let report = Report { kernels: vec![kernel()], ..Report::default() };
        let trial = Trial { report, snapshots: Default::default(), stdout: Vec::new(), stderr: Vec::new() };
        assert_eq!([false, true].map(|ended_early| why_time_is_unknown(&trial, ended_early).is_some()), [false, true]);
    }

    #[test]
    fn a_row_describes_one_shape() {
        let shape = |threads, nanoseconds, occupancy| Shape {
            block: Some([threads, 1, 1]),
            nanoseconds,
            theoretical_occupancy: Some(occupancy),
            ..Shape::default()
        };
        let kernel = Kernel { shapes: vec![shape(32, 100.0, 0.5), shape(256, 900.0, 1.0)], ..kernel() };
        let report = Report { kernels: vec![kernel], ..Report::default() };
        let row = summary(&report, &report.kernels[0], None);
        assert_eq!((row.block, row.occupancy), ([256, 1, 1], 1.0));
    }
}
