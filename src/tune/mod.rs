//! Builds and runs each combination of some macros or block sizes, and ranks them by time.

mod assess;
mod axes;
mod builds;
mod definitions;

pub use axes::Axis;

use crate::measure::Stopwatch;
use crate::session::{Executable, Session};
use crate::trials::{Trials, first_complaint};
use crate::{Job, RunOptions};
use anyhow::{Result, ensure};
use assess::Reference;
use builds::Recipe;
use std::collections::BTreeSet;
use warpsight_measure::ending;
use warpsight_report::tuning::{Failure, FailureKind, MeasuredTime, Results, Tuning, Variant};
use warpsight_report::{Exit, Report};

/// Modelled times that are closer than this share can't be told apart.
const MODEL_RESOLUTION: f64 = 0.05;

/// What [`tune()`] varies.
#[derive(Clone, Debug)]
pub struct TuneOptions {
    /// Every combination of their values is tried. The first values should make a variant that is known to be right.
    pub axes: Vec<Axis>,
    /// More combinations than this are refused.
    pub most_variants: usize,
    /// Run each variant this often on this machine's GPU, and rank by that.
    pub measured_runs: Option<u8>,
}

impl TuneOptions {
    /// The default of [`TuneOptions::most_variants`].
    pub const MOST_VARIANTS: usize = 64;

    /// These axes, ranked by the model.
    pub fn new(axes: Vec<Axis>) -> TuneOptions {
        TuneOptions { axes, most_variants: TuneOptions::MOST_VARIANTS, measured_runs: None }
    }
}

struct Candidate {
    recipe: Recipe,
    variant: Variant,
    report: Option<Report>,
}

/// Ranks the variants of a program, and tells `on_variant` of each as it is done, with how many there are.
///
/// Returns the report of the best one, with the ranking in [`Report::tuning`].
pub fn tune(job: &Job, options: &TuneOptions, mut on_variant: impl FnMut(&Variant, usize)) -> Result<Report> {
    ensure!(!job.gpu.contains(','), "`tune` takes one GPU, not {}", job.gpu);
    let combinations = axes::combinations(&options.axes, options.most_variants)?;
    let _turn = job.take_turn()?;
    let session = Session::new(job, RunOptions::default().analyses)?;
    let gpu = &session.settings.gpu;
    ensure!(gpu.has_timing_model(), "the {} has no timing model, so nothing could rank the variants", gpu.name);
    let stopwatch = options.measured_runs.map(|repeats| Stopwatch::new(job, repeats)).transpose()?;
    let copies = tempfile::Builder::new().prefix("warpsight-tune").tempdir()?;
    let (recipes, notes) = builds::recipes(&session, combinations, copies.path())?;
    let executables = builds::build_all(&session, &recipes);

    let count = recipes.len();
    let trials = Trials::new(&session)?;
    let mut search =
        Search { session: &session, trials, reference: None, count, notes, is_measured: stopwatch.is_some() };
    let mut candidates = Vec::new();
    for (recipe, executable) in recipes.into_iter().zip(executables) {
        let candidate = search.try_out(recipe, executable)?;
        on_variant(&candidate.variant, count);
        candidates.push(candidate);
    }

    let mut tuning = Tuning { notes: search.notes, ..Tuning::default() };
    if let Some(stopwatch) = &stopwatch {
        match measure(&session, stopwatch, &mut candidates) {
            Err(_) if session.is_interrupted() => {}
            measured => tuning.measured_on = measured.map(|()| Some(stopwatch.gpu().to_owned()))?,
        }
    }
    tuning.notes.extend(twins(&candidates));
    rank(&mut candidates);
    let best_run = candidates.iter().find_map(|candidate| Some((&candidate.recipe.draft, candidate.report.as_ref()?)));
    let mut report = match best_run {
        Some((draft, report)) => draft.with_original_paths(report)?,
        None => job.empty_report()?,
    };
    tuning.variants = candidates.into_iter().map(|candidate| candidate.variant).collect();
    tuning.notes.extend(doubts(&tuning));
    report.program = job.program_name();
    report.exit = job.stop.signal().map_or(report.exit, Exit::Signal);
    report.tuning = Some(tuning);
    Ok(report)
}

struct Search<'a> {
    session: &'a Session<'a>,
    trials: Trials<'a>,
    reference: Option<Reference>,
    /// Of all the variants.
    count: usize,
    notes: Vec<String>,
    /// A GPU will time the whole program.
    is_measured: bool,
}

impl Search<'_> {
    fn try_out(&mut self, recipe: Recipe, executable: Result<Executable>) -> Result<Candidate> {
        let failed = |recipe: Recipe, kind, message: &str| {
            let failure = Some(Failure { kind, message: message.into() });
            let variant = Variant { settings: recipe.settings.clone(), failure, ..Variant::default() };
            Ok(Candidate { recipe, variant, report: None })
        };
        let trial = match executable {
            Ok(executable) if self.reference.is_some() || !self.trials.has_time() => self.trials.run(&executable),
            // Finding out how much fits may take three runs.
            Ok(executable) => self.trials.begin(&executable, 1.0 / (self.count + 3) as f64),
            Err(error) if self.session.is_interrupted() => Err(error),
            Err(error) => return failed(recipe, FailureKind::Build, &first_complaint(&error)),
        };
        let trial = match trial {
            Err(_) if self.session.is_interrupted() => return failed(recipe, FailureKind::NotRun, "interrupted"),
            trial => trial?,
        };
        let Some(trial) = trial else { return failed(recipe, FailureKind::NotRun, "the budget is too short") };
        if let Some(file) = recipe.draft.bypassed_in(&trial.report) {
            return failed(recipe, FailureKind::Build, &format!("it reads {} and not its edited copy", file.display()));
        }

        let mut variant = assess::variant(recipe.settings.clone(), &trial);
        let report = Some(trial.report.clone());
        self.note(self.trials.extent(&trial).filter(|_| self.reference.is_none() && variant.failure.is_none()));
        self.note(trial.is_sampled().then(|| "a sample's results can't be compared: check the one you choose".into()));
        self.note(trial.report.gaps.first().map(|gap| format!("a run is incomplete: {}", gap.message)));
        let unknown_time = assess::why_time_is_unknown(&trial, self.trials.ended_early(&trial));
        if unknown_time.is_none()
            && trial.report.kernels.iter().any(|kernel| trial.snapshots.skipped(&kernel.kernel).is_some())
        {
            self.note(Some("each kernel's modelled time is its first launch's, scaled by the launches made".into()));
        }
        match &self.reference {
            Some(reference) => (variant.results, variant.results_note) = reference.compare(&recipe.settings, &trial),
            None if variant.failure.is_none() => {
                variant.results = if trial.is_sampled() { Results::NotCompared } else { Results::Reference };
                self.reference = Some(Reference { settings: recipe.settings.clone(), trial });
            }
            None => {}
        }
        if let Some(why) = unknown_time.filter(|_| !self.is_measured && variant.failure.is_none()) {
            variant.failure = Some(Failure { kind: FailureKind::NotRun, message: why.into() });
            variant.modelled_nanoseconds = None;
            self.note(Some("a variant whose whole time is not known can't be ranked: give a larger --budget".into()));
        }
        Ok(Candidate { recipe, variant, report })
    }

    fn note(&mut self, note: Option<String>) {
        self.notes.extend(note.filter(|note| !self.notes.contains(note)));
    }
}

/// Variants that failed in the simulation are kept off the GPU, as they may hang it.
fn measure(session: &Session, stopwatch: &Stopwatch, candidates: &mut [Candidate]) -> Result<()> {
    let mut timed: Vec<_> = candidates.iter_mut().filter(|candidate| candidate.variant.failure.is_none()).collect();
    let mut entrants = Vec::new();
    for Candidate { recipe, variant, .. } in timed.iter().map(|candidate| &**candidate) {
        let kernels = BTreeSet::from_iter(variant.kernels.iter().map(|kernel| kernel.name.clone()));
        entrants.push(stopwatch.enter(session, &recipe.build, recipe.lone_kernel.as_ref(), kernels)?);
    }
    for (candidate, lap) in timed.iter_mut().zip(stopwatch.time(&entrants)?) {
        let message = match lap.exits.iter().find(|&&exit| exit != Exit::Status(0)) {
            Some(&exit) => Some(format!("on the GPU, the program ends with {}", ending(exit))),
            None => (lap.times.least() == 0.0).then(|| "its kernels do not run on the GPU".into()),
        };
        let times = lap.times;
        candidate.variant.failure = message.map(|message| Failure { kind: FailureKind::Run, message });
        candidate.variant.measured_nanoseconds = (times.least() > 0.0).then(|| MeasuredTime {
            median: times.median(),
            least: times.least(),
            most: times.most(),
        });
    }
    Ok(())
}

/// A note on the first two variants that nothing tells apart, as when a value does not reach the code.
fn twins(candidates: &[Candidate]) -> Option<String> {
    fn machine_code(report: &Report) -> impl Iterator<Item = &String> {
        let of_kernels = report.kernels.iter().flat_map(|kernel| &kernel.instructions);
        let of_launches = report.launches.iter().flat_map(|launch| &launch.instructions);
        of_kernels.chain(of_launches).map(|instruction| &instruction.sass)
    }
    let sound = candidates.iter().filter(|candidate| candidate.variant.is_sound());
    let runs: Vec<_> = sound.filter_map(|candidate| Some((&candidate.variant, candidate.report.as_ref()?))).collect();
    runs.iter().enumerate().find_map(|(index, (variant, report))| {
        let (twin, _) = runs[..index].iter().find(|(earlier, earlier_report)| {
            earlier.kernels == variant.kernels && machine_code(earlier_report).eq(machine_code(report))
        })?;
        Some(format!("{} and {} run the same machine code in the same time", twin.label(), variant.label()))
    })
}

fn rank(candidates: &mut [Candidate]) {
    let time = |variant: &Variant| {
        let measured = variant.measured_nanoseconds.map(|time| time.median);
        measured.or(variant.modelled_nanoseconds).unwrap_or(f64::INFINITY)
    };
    let class = |variant: &Variant| (!variant.is_sound(), variant.failure.is_some());
    candidates.sort_by(|Candidate { variant: a, .. }, Candidate { variant: b, .. }| {
        class(a).cmp(&class(b)).then(time(a).total_cmp(&time(b)))
    });
    let best = time(&candidates[0].variant).max(1.0);
    for Candidate { variant, .. } in candidates.iter_mut().filter(|candidate| candidate.variant.is_sound()) {
        variant.relative_time = Some(time(variant) / best);
    }
}

/// Why the first of the ranking may not be the one to choose.
fn doubts(tuning: &Tuning) -> Vec<String> {
    let mut doubts = Vec::new();
    let count = |results| tuning.variants.iter().filter(|variant| variant.results == results).count();
    if count(Results::Different) > 1 && count(Results::Identical) + count(Results::Rounding) == 0 {
        doubts.push("no variant agrees with the reference, which may be the wrong one: put right values first".into());
    }
    let [best, second, ..] = &tuning.variants[..] else { return doubts };
    match (best.measured_nanoseconds.zip(second.measured_nanoseconds), second.relative_time) {
        (Some((best, second)), Some(_)) if best.most >= second.least => {
            doubts.push("the measured times of the first two overlap".into());
        }
        (None, Some(relative)) if relative < 1.0 + MODEL_RESOLUTION => {
            doubts.push("the first two are closer than the model can tell; on a GPU, --measure decides".into());
        }
        _ => {}
    }
    doubts
}
