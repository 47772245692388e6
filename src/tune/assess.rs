//! What one variant's run shows: its times, whether it failed, and whether it computes the same as the reference.

use crate::Printed;
use crate::session::Trial;
use crate::trials::errors;
use warpsight_report::tuning::{Failure, FailureKind, Results, Setting, Variant, VariantKernel};
use warpsight_report::words::place;
use warpsight_report::{Exit, Kernel, Metric, Report};

/// Of a number that the program prints, where that is all that can be compared.
const PRINTED_TOLERANCE: f64 = 1e-4;

pub fn variant(settings: Vec<Setting>, trial: &Trial) -> Variant {
    let report = &trial.report;
    let mut kernels: Vec<_> = report.kernels.iter().map(|kernel| summary(report, kernel)).collect();
    kernels.sort_by(|a, b| b.modelled_nanoseconds.total_cmp(&a.modelled_nanoseconds));
    Variant {
        settings,
        modelled_nanoseconds: (!kernels.is_empty()).then(|| report.totals.get(Metric::Duration)),
        kernels,
        failure: failure(trial),
        ..Variant::default()
    }
}

fn summary(report: &Report, kernel: &Kernel) -> VariantKernel {
    let launch = report.launches.iter().find(|launch| launch.kernel == kernel.kernel && launch.block == kernel.block);
    let of_launch = |metric| launch.map_or(0, |launch| launch.metrics.get(metric) as u32);
    let timing = kernel.timing.clone().unwrap_or_default();
    VariantKernel {
        name: kernel.name.clone(),
        grid: kernel.grid,
        block: kernel.block,
        modelled_nanoseconds: kernel.metrics.get(Metric::Duration),
        bound: timing.bound,
        registers: of_launch(Metric::Registers),
        shared_bytes: of_launch(Metric::StaticShared) + of_launch(Metric::DynamicShared),
        occupancy: timing.occupancy.theoretical,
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
        let differences = outputs.differences.iter().map(|found| (found, self.trial.holds_doubles(found)));
        let gravest = differences.min_by_key(|&(difference, doubles)| difference.is_like_rounding(doubles));
        match gravest {
            Some((difference, doubles)) if !difference.is_like_rounding(doubles) => {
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
        let (results, how) = match Printed::compare(&self.trial.stdout, &trial.stdout, agree) {
            Printed::Different { before, after } => (Results::Different, format!("it prints `{after}` for `{before}`")),
            Printed::Same { other_lines: 0, .. } => (Results::NotCompared, "it prints no result".into()),
            _ if is_rounded.get() => (Results::Rounding, "it prints nearly the same".into()),
            _ => (Results::Identical, "it prints the same, timings aside".into()),
        };
        (results, Some(format!("{WHY}, and {how}")))
    }
}
