//! Why a kernel's figures may be off. They are shown wherever the figures are.

use super::Screen;
use crate::{BAD, DIM};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Formatter};
use warpsight_report::words::{counted, list, number};
use warpsight_report::{Kernel, Metric, Report};

const KERNELS_NAMED: usize = 3;

/// Those about its time go under that.
pub fn write_for_kernel(f: &mut Formatter, report: &Report, kernel: &Kernel) -> fmt::Result {
    for sentence in about_launches(report, kernel) {
        writeln!(f, "  {BAD}{sentence}{BAD:#}")?;
    }
    match sample([kernel]) {
        Some(sample) => writeln!(f, "  {DIM}{sample}; ± is two standard errors.{DIM:#}"),
        None => Ok(()),
    }
}

/// Each caveat once, after the kernels that it is about.
pub fn write_for_all(f: &mut Formatter, screen: &Screen) -> fmt::Result {
    let report = screen.report;
    let sample = sample(&report.kernels).map(|sample| sample + ".");
    let mut kernels_by_caveat = BTreeMap::<_, BTreeSet<&str>>::new();
    for kernel in &report.kernels {
        let sampled = sample.as_deref().filter(|_| kernel.metrics.get(Metric::BlocksSampled) > 0.0);
        let about_figures = about_launches(report, kernel).into_iter().chain(sampled).map(|text| ("Figures", text));
        let about_time = kernel.timing.iter().flat_map(|timing| &timing.caveats);
        for caveat in about_figures.chain(about_time.map(|caveat| ("Time", caveat.sentence()))) {
            kernels_by_caveat.entry(caveat).or_default().insert(&kernel.kernel);
        }
    }
    for ((subject, sentence), kernels) in kernels_by_caveat {
        let named = kernels.iter().take(KERNELS_NAMED).map(|kernel| format!("`{}`", screen.name(kernel)));
        let others = kernels.len().saturating_sub(KERNELS_NAMED) as u64;
        let names = list(named.chain((others > 0).then(|| counted(others, "other"))));
        writeln!(f, "{BAD}{subject} of {names}{BAD:#}: {sentence}")?;
    }
    Ok(())
}

fn about_launches(report: &Report, kernel: &Kernel) -> Vec<&'static str> {
    let launches = || report.launches.iter().filter(|launch| launch.kernel == kernel.kernel);
    let mut sentences = Vec::new();
    if launches().any(|launch| launch.incomplete) {
        sentences.push("A launch was stopped early, so these figures are partial.");
    }
    if launches().any(|launch| launch.on_invalid_data) {
        sentences.push("Its branches or addresses depend on data that was no longer valid.");
    }
    sentences
}

fn sample<'a>(kernels: impl IntoIterator<Item = &'a Kernel>) -> Option<String> {
    let (mut sampled, mut left_out) = (0.0, 0.0);
    for kernel in kernels {
        sampled += kernel.metrics.get(Metric::BlocksSampled);
        left_out += kernel.metrics.get(Metric::BlocksLeftOut);
    }
    let blocks = number((sampled + left_out) as u64);
    (sampled > 0.0).then(|| format!("Extrapolated from {} of {blocks} blocks", number(sampled as u64)))
}
