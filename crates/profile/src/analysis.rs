//! Runs one launch under the chosen observers, and gathers what they saw.

use crate::Settings;
use crate::course::{Course, Coverage, Look, Runner};
use crate::progress::Watch;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use warpsight_checks::{Checker, Checks, IndexOverflow, Repeatable, Seen};
use warpsight_counters::{Counters, Counts};
use warpsight_engine::{Execution, Fault, Launch, Outcome, Program, Touched};
use warpsight_runtime::{Call, Order};
use warpsight_timing::{Estimate, Model, Observed, Plan, Tracer};
use warpsight_values::nan::{self, Watcher};
use warpsight_values::overflow;

/// Each takes another run of a block.
const MOST_FAULTS_EXAMINED: usize = 8;

/// All that is kept of a launch that has run.
pub struct Done {
    /// Present if it was analysed.
    pub figures: Option<Figures>,
    pub extent: Extent,
    pub touched: Arc<Touched>,
    pub seen: Seen,
    pub faults: Vec<Fault>,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub instructions: u64,
    pub took: Duration,
    /// Present if it can stand for a later launch.
    pub repeatable: Option<Repeatable>,
}

pub struct Figures {
    pub counts: Counts,
    pub estimate: Option<Arc<Estimate>>,
}

/// How much of a launch ran.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    Whole,
    Partial,
    /// Its figures are extrapolated from so many blocks.
    Sampled(u64),
}

pub struct Analyses<'a> {
    pub settings: &'a Settings,
    pub checker: &'a mut Checker,
    /// Present if NaNs and infinities are looked for.
    pub nans: Option<&'a mut nan::Checker>,
    pub model: Option<&'a mut Model>,
    pub watch: &'a Watch,
    pub cancelled: &'a AtomicBool,
}

type All<'a> = (Option<Counters>, (Option<Checks<'a>>, (Option<Tracer<'a>>, Option<Watcher<'a>>)));

impl Analyses<'_> {
    /// A launch that is not `analysed` only computes, and marks what it initialises.
    pub fn run(
        self,
        call: Call,
        program: &Arc<Program>,
        launch: &Launch,
        order: &Order,
        course: Course,
        analysed: bool,
    ) -> Done {
        let started = Instant::now();
        let checks = self.checker.begin(call, program, launch, order, analysed);
        let mut nans = self.nans.filter(|_| analysed);
        let float_stores = nans.as_mut().and_then(|nans| nans.begin(program));
        let plan = self.model.as_ref().filter(|_| analysed).map(|_| Plan::new(launch));
        let mut watched: Vec<_> = plan.iter().flat_map(Plan::blocks).collect();
        watched.insert(watched.len() / 2, Counters::inner_block(launch));
        let progress = self.watch.progress(self.cancelled);
        let runner = Runner { launch, options: self.settings.engine, progress, watched };

        let shown = self.watch.launch(launch);
        let checker = &*self.checker;
        // Counting alone is common, and has a loop of its own that tests for no other observer. It is fast enough
        // to serve where nothing is wanted.
        let ran = if checks.is_none() && plan.is_none() {
            runner.run(course, || Counters::new(launch), None).map(|counters| (Some(counters), (None, (None, None))))
        } else {
            let new_observer = || -> All {
                let checks = checks.as_ref().map(|checks| checker.observer(checks, launch));
                let watcher = float_stores.as_ref().map(|stores| Watcher::new(launch, stores));
                (analysed.then(|| Counters::new(launch)), (checks, (plan.as_ref().map(Plan::tracer), watcher)))
            };
            let mut show_errors = |execution: &Execution<All>| {
                let seen = execution.observers().filter_map(|(_, (checks, _))| checks.as_ref()).collect();
                self.watch.show_errors(&checker.preview(call, launch, seen, &execution.faults()));
            };
            let look: Look<All> = if self.watch.shows_errors() { Some(&mut show_errors) } else { None };
            runner.run(course, new_observer, look)
        };
        drop(shown);

        let Outcome { observers, faults, stdout, stderr, touched, called_driver, instructions } = ran.outcome;
        let mut seen: Seen = observers.iter().filter_map(|(_, (_, (checks, _)))| checks.as_ref()).collect();
        let (counters, (tracers, watchers)): (Vec<_>, (Vec<_>, Vec<_>)) = observers
            .into_iter()
            .map(|(share, (counters, (_, others)))| (counters.map(|counters| (share, counters)), others))
            .unzip();
        let has_failed = faults.iter().any(|fault| fault.kind.fails_launch());
        if let Some(nans) = nans.filter(|_| !has_failed && !self.cancelled.load(Relaxed)) {
            nans.end(call, launch, instructions, watchers.into_iter().flatten());
        }
        seen.overflows =
            faults.iter().take(MOST_FAULTS_EXAMINED).filter_map(|fault| index_overflow(launch, fault)).collect();
        let counters = counters.into_iter().flatten();
        let observed = Observed::gather(tracers.into_iter().flatten());
        let cluster_size = launch.cluster_shape().count();
        let extent = match &ran.coverage {
            Coverage::Whole => Extent::Whole,
            Coverage::Partial => Extent::Partial,
            Coverage::Sampled { in_order, sample } => {
                Extent::Sampled((in_order + sample.clusters().len() as u64) * cluster_size)
            }
        };
        let figures = analysed.then(|| {
            let (counts, blocks_run) = match &ran.coverage {
                Coverage::Sampled { in_order, sample } => {
                    (Counts::of_sample(launch, *in_order, sample, counters), progress.blocks_done.load(Relaxed))
                }
                _ => (Counts::of_launch(launch, counters.map(|(_, counters)| counters)), launch.grid.count()),
            };
            let executed = |site| counts.executed(site);
            let estimate = (self.model.zip(plan))
                .map(|(model, plan)| model.estimate(program, launch, plan, observed, blocks_run, executed));
            Figures { counts, estimate }
        });

        let touched = Arc::new(touched);
        let is_timeless = extent == Extent::Whole || extent != Extent::Partial && matches!(course, Course::Sample(_));
        let is_pure = is_timeless && !called_driver && !has_failed;
        let repeatable = self.checker.end(call, checks, &seen, &touched).filter(|_| is_pure);
        let took = started.elapsed();
        Done { figures, extent, touched, seen, faults, stdout, stderr, instructions, took, repeatable }
    }
}

fn index_overflow(launch: &Launch, fault: &Fault) -> Option<IndexOverflow> {
    let overflow::Overflow { site, expression, exact, intended } = overflow::behind(launch, fault)?;
    Some(IndexOverflow { access: fault.site, site, expression, exact, intended })
}
