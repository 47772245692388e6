//! Runs one launch under the chosen observers, and gathers what they saw.

use crate::Settings;
use crate::course::{Course, Coverage, Look, Runner};
use crate::progress::Watch;
use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use warpsight_checks::{Checker, Checks, IndexOverflow, Repeatable, Seen};
use warpsight_counters::{Counters, Counts};
use warpsight_engine::{DeviceCall, Execution, Fault, Launch, Outcome, Program, Touched};
use warpsight_runtime::{Call, Order, Waiter};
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
    pub device_calls: Vec<DeviceCall>,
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

/// What the analyses keep from launch to launch. A launch that waits lets others use it.
pub struct Analysers {
    pub checker: Checker,
    /// Present if NaNs and infinities are looked for.
    pub nans: Option<nan::Checker>,
    pub model: Option<Model>,
}

pub struct Analyses<'a> {
    pub settings: &'a Settings,
    pub analysers: &'a RefCell<Analysers>,
    pub traces_nans: bool,
    pub watch: &'a Watch,
    pub cancelled: &'a AtomicBool,
    pub waiter: &'a Waiter,
}

type All<'a> = (Option<Counters>, (Option<Checks<'a>>, (Option<Tracer<'a>>, Option<Watcher<'a>>)));

impl Analyses<'_> {
    /// A launch that is not `analysed` only computes, and marks what it initialises.
    pub async fn run(
        self,
        call: Call<'_>,
        program: &Arc<Program>,
        launch: &Launch<'_>,
        order: &Order,
        course: Course,
        analysed: bool,
    ) -> Done {
        let started = Instant::now();
        let traces_nans = self.traces_nans && analysed;
        let (checks, float_stores, plan) = {
            let Analysers { checker, nans, model } = &mut *self.analysers.borrow_mut();
            let float_stores = nans.as_mut().filter(|_| traces_nans).and_then(|nans| nans.begin(program));
            let plan = model.as_ref().filter(|_| analysed).map(|_| Plan::new(launch));
            (checker.begin(call, program, launch, order, analysed), float_stores, plan)
        };
        let mut watched: Vec<_> = plan.iter().flat_map(Plan::blocks).collect();
        watched.insert(watched.len() / 2, Counters::inner_block(launch));
        let progress = self.watch.progress(self.cancelled);
        let runner = Runner { launch, options: self.settings.engine, progress, waiter: self.waiter, watched };

        let shown = self.watch.launch(launch);
        // Counting alone is common, and has a loop of its own that tests for no other observer. It is fast enough
        // to serve where nothing is wanted.
        let ran = if checks.is_none() && plan.is_none() {
            runner
                .run(course, || Counters::new(launch), None)
                .await
                .map(|counters| (Some(counters), (None, (None, None))))
        } else {
            let new_observer = || -> All {
                let checks = checks.as_ref().map(|checks| Checks::new(checks, launch));
                let watcher = float_stores.as_ref().map(|stores| Watcher::new(launch, stores));
                (analysed.then(|| Counters::new(launch)), (checks, (plan.as_ref().map(Plan::tracer), watcher)))
            };
            let mut show_errors = |execution: &Execution<All>| {
                let seen = execution.observers().filter_map(|(_, (checks, _))| checks.as_ref()).collect();
                self.watch.show_errors(&self.analysers.borrow().checker.preview(
                    call,
                    launch,
                    seen,
                    &execution.faults(),
                ));
            };
            let look: Look<All> = if self.watch.shows_errors() { Some(&mut show_errors) } else { None };
            runner.run(course, new_observer, look).await
        };
        drop(shown);

        let Outcome { observers, faults, stdout, stderr, touched, called_driver, device_calls, instructions } =
            ran.outcome;
        let Analysers { checker, nans, model } = &mut *self.analysers.borrow_mut();
        let mut seen: Seen = observers.iter().filter_map(|(_, (_, (checks, _)))| checks.as_ref()).collect();
        let (counters, (tracers, watchers)): (Vec<_>, (Vec<_>, Vec<_>)) = observers
            .into_iter()
            .map(|(share, (counters, (_, others)))| (counters.map(|counters| (share, counters)), others))
            .unzip();
        let has_failed = faults.iter().any(|fault| fault.kind.fails_launch());
        let can_run_again = !has_failed && !ran.has_waited;
        if let Some(nans) = nans.as_mut().filter(|_| traces_nans && can_run_again && !self.cancelled.load(Relaxed)) {
            nans.end(call, launch, instructions, watchers.into_iter().flatten());
        }
        seen.overflows = faults
            .iter()
            .take(if ran.has_waited { 0 } else { MOST_FAULTS_EXAMINED })
            .filter_map(|fault| index_overflow(launch, fault))
            .collect();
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
            let estimate = (model.as_mut().zip(plan))
                .map(|(model, plan)| model.estimate(program, launch, plan, observed, blocks_run, executed));
            Figures { counts, estimate }
        });

        let touched = Arc::new(touched);
        let is_timeless = extent == Extent::Whole || extent != Extent::Partial && matches!(course, Course::Sample(_));
        let is_pure = is_timeless && !called_driver && can_run_again;
        let repeatable = checker.end(call, checks, &seen, &touched).filter(|_| is_pure);
        let took = started.elapsed();
        Done { figures, extent, touched, seen, faults, stdout, stderr, device_calls, instructions, took, repeatable }
    }
}

fn index_overflow(launch: &Launch, fault: &Fault) -> Option<IndexOverflow> {
    let overflow::Overflow { site, expression, exact, intended } = overflow::behind(launch, fault)?;
    Some(IndexOverflow { access: fault.site, site, expression, exact, intended })
}
