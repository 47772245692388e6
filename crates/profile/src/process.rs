//! The analyses of one process.

use crate::analysis::{Analysers, Analyses, Done, Extent};
use crate::budget::{Decision, Planner, Policy};
use crate::course::Course;
use crate::frameworks::Operators;
use crate::host_calls::HostCalls;
use crate::kernel::KernelProfile;
use crate::libraries::Libraries;
use crate::progress::Watch;
use crate::reuse::{Before, Key, Recordings};
use crate::short_cuts::ShortCuts;
use crate::timeline::Recorder;
use crate::validity::Validity;
use crate::{CacheControl, Run, Snapshots};
use std::cell::RefCell;
use std::collections::HashMap;
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use warpsight_checks::{Checker, Seen, Tools};
use warpsight_engine::{FaultKind, Launch, Program, Sample};
use warpsight_report::{self as report, Analysis, Ending, Framework, Report};
use warpsight_runtime::{Call, Event, Launched, LibraryCall, Monitor, Order, Region, Running, Waiter};
use warpsight_timing::{Model, Replays};
use warpsight_values::nan;
use warpsight_values::print::{Printer, Reach};

/// Later launches count only in their kernel's totals.
const MOST_LAUNCHES_LISTED: usize = 10_000;

/// Neither part is borrowed while a launch waits.
pub struct ProcessProfile<'a> {
    records: RefCell<Records<'a>>,
    analysers: RefCell<Analysers>,
}

struct Records<'a> {
    run: &'a Run<'a>,
    printer: Option<Printer<'a>>,
    snapshots: Snapshots,
    peak_allocated: u64,
    /// All of them, analysed or not.
    launches_issued: u64,
    launches: Vec<report::Launch>,
    kernels: Vec<KernelProfile>,
    /// By the address of their programs, which the profiles keep alive.
    kernel_indices: HashMap<usize, usize>,
    watch: Watch,
    planner: Option<Planner>,
    recordings: Recordings<Done>,
    validity: Validity,
    short_cuts: ShortCuts,
    is_timed: bool,
    timeline: Recorder,
    libraries: Libraries,
    operators: Operators,
    host_calls: HostCalls,
}

/// What becomes of a launch.
enum Fate {
    Skipped,
    Reused(Arc<Done>),
    Runs(Box<Planned>),
}

struct Planned {
    course: Course,
    analysed: bool,
    key: Option<Key>,
    before: Before,
}

/// A launch, and where it comes from.
#[derive(Clone, Copy)]
struct Issued<'a> {
    call: Call<'a>,
    program: &'a Arc<Program>,
    launch: &'a Launch<'a>,
    order: &'a Order,
    /// The user has asked about it.
    chosen: bool,
    /// Set if it is summed as one of a framework's operators.
    framework: Option<Framework>,
}

impl<'a> ProcessProfile<'a> {
    pub fn new(run: &'a Run) -> Self {
        let settings = run.settings;
        let tools = if settings.analyses.contains(&Analysis::Checks) { settings.tools } else { Tools::default() };
        let is_advised = settings.analyses.contains(&Analysis::Counters);
        let model =
            settings.analyses.contains(&Analysis::Stalls).then(|| Model::new(settings.cache_control, is_advised));
        let budget = settings.budget.filter(|budget| budget.policy != Policy::Exact);
        let nans = (settings.traces_nans && settings.analyses.contains(&Analysis::Checks)).then(nan::Checker::default);
        let records = Records {
            run,
            printer: settings.print.as_ref().map(Printer::new),
            snapshots: Snapshots::default(),
            peak_allocated: 0,
            launches_issued: 0,
            launches: Vec::new(),
            kernels: Vec::new(),
            kernel_indices: HashMap::new(),
            watch: Watch::new(settings, run.started),
            planner: budget.map(|budget| Planner::new(run.started, budget)),
            recordings: Recordings::default(),
            validity: Validity::default(),
            short_cuts: ShortCuts::default(),
            timeline: Recorder::new(model.is_some()),
            is_timed: model.is_some(),
            host_calls: HostCalls::default(),
            libraries: Libraries::new(run),
            operators: Operators::new(&settings.gpu),
        };
        ProcessProfile {
            records: records.into(),
            analysers: Analysers { checker: Checker::new(tools), nans, model }.into(),
        }
    }

    pub fn printers_reach(&self) -> Option<Reach> {
        self.records.borrow().printer.as_ref().map(|printer| printer.reach)
    }

    pub fn take_replays(&self) -> Option<Replays> {
        self.analysers.borrow_mut().model.as_mut()?.replays.take()
    }

    pub fn add_to(self, report: &mut Report) -> Snapshots {
        self.records.into_inner().add_to(self.analysers.into_inner(), report)
    }

    async fn run_launch(&self, issued: Issued<'_>, planned: Planned, waiter: &Waiter) -> Arc<Done> {
        let Issued { call, program, launch, order, .. } = issued;
        let (run, watch, is_intact) = {
            let records = self.records.borrow();
            (records.run, records.watch.clone(), records.validity.is_intact())
        };
        let analyses = Analyses {
            settings: run.settings,
            analysers: &self.analysers,
            // Blocks that did not run leave zeros, which make NaNs of their own.
            traces_nans: is_intact,
            watch: &watch,
            cancelled: &run.interrupt.stopping,
            waiter,
        };
        let done = Arc::new(analyses.run(call, program, launch, order, planned.course, planned.analysed).await);
        self.records.borrow_mut().remember(launch, planned, &done);
        done
    }
}

impl Records<'_> {
    fn add_to(self, analysers: Analysers, report: &mut Report) -> Snapshots {
        let (mut findings, gaps) = analysers.checker.finish();
        self.short_cuts.doubt_later_errors(&mut findings);
        report.findings.extend(findings);
        report.findings.extend(analysers.nans.into_iter().flat_map(nan::Checker::finish));
        report.gaps.extend(gaps);
        self.short_cuts.add_to(report, self.validity.lost_at);
        report.peak_allocated_bytes = report.peak_allocated_bytes.max(self.peak_allocated);
        self.timeline.add_to(report);
        self.libraries.add_to(report);
        self.operators.add_to(report);
        self.host_calls.add_to(report);
        report.launches.extend(self.launches);
        report.kernels.extend(self.kernels.into_iter().map(KernelProfile::finish));
        self.snapshots
    }

    /// Its place among the chosen launches, if it is one.
    fn choose(&self, kernel: &str) -> Option<u64> {
        let filter = &self.run.settings.filter;
        let place = filter.matches(kernel).then(|| self.run.matching_launches.fetch_add(1, Relaxed))?;
        place.checked_sub(filter.skip).filter(|&place| filter.count.is_none_or(|count| place < count))
    }

    /// Under `--sample`, a launch that is not chosen runs in full while the data is valid, for the sake of those that are.
    fn sampled_blocks(&mut self, Issued { launch, chosen, .. }: Issued) -> Option<u64> {
        let blocks = self.run.settings.sample.filter(|_| chosen || !self.validity.is_intact())?;
        let grid = launch.grid_in_clusters();
        let sample = Sample::by_edges(grid, 0, blocks.div_ceil(launch.cluster_shape().count()));
        if sample.clusters().len() as u64 == grid.count() {
            return None;
        }
        if Sample::could_hang(launch) {
            self.short_cuts.spared.insert(launch.program.kernel.name.clone());
            return None;
        }
        Some(blocks)
    }

    fn decide(&self, issued: Issued, sampled_blocks: Option<u64>) -> Decision {
        let wanted = |kernel: &str| self.run.settings.filter.matches(kernel);
        match &self.planner {
            Some(planner) => planner.decide(issued.launch, issued.chosen, self.validity.is_intact(), wanted),
            None if issued.chosen => Decision::Analyse(sampled_blocks.map_or(Course::Whole, Course::Sample)),
            None => Decision::Compute(sampled_blocks.map_or(Course::Whole, Course::Sample)),
        }
    }

    fn plan(&mut self, issued: Issued, checker: &mut Checker) -> Fate {
        let Issued { call, launch, order, chosen, .. } = issued;
        let settings = self.run.settings;
        if self.planner.as_ref().is_some_and(|planner| planner.omits(launch)) {
            return Fate::Skipped;
        }
        let sampled_blocks = self.sampled_blocks(issued);
        // With warm caches, a launch's time depends on all that came before it.
        let has_history = self.is_timed && settings.cache_control == CacheControl::Keep;
        let key = (settings.reuses && !has_history).then(|| Key::of(launch)).flatten();
        let is_first = self.planner.as_ref().is_some_and(|planner| planner.is_first(launch));
        let serves = |earlier: &Done| {
            (earlier.figures.is_some() == chosen || chosen && self.planner.is_some() && !is_first)
                && (earlier.extent != Extent::Whole) == sampled_blocks.is_some()
                && earlier.repeatable.as_ref().is_some_and(|checks| checker.can_repeat(checks, order))
        };
        let before = match key.as_ref().map(|key| self.recordings.reuse(key, launch.memory, serves)) {
            Some(Ok(earlier)) => {
                earlier.repeatable.iter().for_each(|checks| checker.repeat(call, checks, order));
                self.short_cuts.reused += 1;
                return Fate::Reused(earlier);
            }
            Some(Err(before)) => before,
            None => Before::default(),
        };

        let (course, analysed) = match self.decide(issued, sampled_blocks) {
            Decision::Analyse(course) => (course, true),
            Decision::Compute(course) => (course, false),
            Decision::Skip => return Fate::Skipped,
        };
        if let Course::Sample(_) = course {
            checker.stop_checking_initialization();
        }
        Fate::Runs(Box::new(Planned { course, analysed, key, before }))
    }

    fn remember(&mut self, launch: &Launch, Planned { analysed, key, before, .. }: Planned, done: &Arc<Done>) {
        let written = done.touched.by_site().filter(|(_, extent)| extent.writes);
        written.for_each(|(_, extent)| launch.memory.note_change(extent.range.start));
        if let Some(planner) = self.planner.as_mut().filter(|_| analysed) {
            planner.note_analysed(launch, done.took);
        }
        if let Some(key) = key.filter(|_| done.repeatable.is_some()) {
            self.recordings.record(key, launch, &done.touched, before, done.instructions, done.clone());
        }
    }

    fn note_cut_short(&mut self, launch: &Launch, checker: &mut Checker) {
        self.validity.cut_short(self.launches_issued, launch);
        checker.stop_checking_initialization();
        self.watch.hide_errors();
    }

    /// Reports on a launch that has run, or has been reused.
    fn conclude(&mut self, issued: Issued, done: &Done, Analysers { checker, nans, .. }: &mut Analysers) -> Launched {
        let Issued { call, program, launch, order, chosen, .. } = issued;
        let is_steered = self.validity.follow(launch, &done.touched);
        let mut faults = done.faults.clone();
        let mut seen = done.seen.clone();
        let mut stderr = done.stderr.clone();
        if is_steered {
            self.short_cuts.steered.extend(chosen.then(|| launch.program.kernel.name.clone()));
            faults.retain(|fault| matches!(fault.kind, FaultKind::Unsupported { .. }));
            seen = Seen::default();
            stderr.clear();
        } else {
            checker.check_order(call, program, launch, order, &done.touched);
        }
        checker.report(call, launch, seen, &faults);
        nans.iter_mut().for_each(|nans| nans.launched(launch.memory, &done.touched));
        self.watch.show_errors(checker.findings_so_far());

        let has_failed = faults.iter().any(|fault| fault.kind.fails_launch());
        let is_ending = self.run.interrupt.stopping.load(Relaxed);
        match done.extent {
            Extent::Sampled(_) => {
                self.short_cuts.sampled += 1;
                self.note_cut_short(launch, checker);
            }
            Extent::Partial if !has_failed && !is_ending => self.note_cut_short(launch, checker),
            Extent::Partial | Extent::Whole => {}
        }

        let estimate = done.figures.as_ref().filter(|_| chosen).and_then(|figures| figures.estimate.as_ref());
        let modelled = estimate.map(|estimate| estimate.duration());
        if chosen {
            self.record(issued, done, is_steered);
        }
        if let Some(modelled) = modelled {
            self.host_calls.launched(call, modelled.as_nanos() as u64);
            self.host_calls.touched(order, done.touched.by_site().map(|(_, extent)| extent.clone()).collect());
        }
        let of_operator = issued.framework.map(|owner| self.operators.add(owner, &launch.program.kernel.name, done));
        let modelled = modelled.or(of_operator);
        // The clock must not mix modelled time with ours, so a launch that the model skips takes none.
        let duration = if self.is_timed { modelled.unwrap_or_default() } else { done.took };
        let (stdout, touched, device_calls) = (done.stdout.clone(), done.touched.clone(), done.device_calls.clone());
        Launched { faults, stdout, stderr, duration, touched, device_calls }
    }

    fn record(&mut self, issued: Issued, done: &Done, on_invalid_data: bool) {
        let Issued { call, program, launch, .. } = issued;
        let Some(figures) = &done.figures else {
            self.short_cuts.unanalysed += 1;
            return;
        };
        let place = Some(self.launches.len()).filter(|&index| index < MOST_LAUNCHES_LISTED);
        self.timeline.launch(place);
        let index = *self.kernel_indices.entry(Arc::as_ptr(program) as usize).or_insert(self.kernels.len());
        if index == self.kernels.len() {
            self.kernels.push(KernelProfile::new(program.clone()));
        }
        let kernel = &mut self.kernels[index];
        let estimate = figures.estimate.as_deref();
        if let Some(listed) = kernel.add(launch, done.extent, &figures.counts, estimate, place.is_some()) {
            self.launches.push(report::Launch { on_invalid_data, ranges: call.ranges.to_vec(), ..listed });
        }
    }

    /// Ends the program if no more is wanted after the launch at this place among the chosen ones.
    fn end_after(&self, place: Option<u64>) {
        let filter = &self.run.settings.filter;
        let is_last = filter.kills && filter.count == Some(place.map_or(0, |place| place + 1));
        if is_last || self.planner.as_ref().is_some_and(Planner::has_seen_enough) {
            self.run.end(Ending::LastLaunch);
        }
    }

    fn begin(&mut self, issued: Issued, checker: &mut Checker) -> Fate {
        let Issued { call, launch, .. } = issued;
        self.launches_issued += 1;
        if self.run.settings.takes_snapshots {
            self.snapshots.before(launch.memory, |allocation| checker.name(call, allocation));
        }
        if let Some(printer) = self.printer.as_mut().filter(|_| issued.chosen)
            && let Some(text) = printer.launch(launch, self.launches_issued)
        {
            // If no one reads stderr any more, the run still matters.
            let _ = std::io::stderr().write_all(text.as_bytes());
        }
        self.plan(issued, checker)
    }

    /// `done` is `None` for a launch that was skipped.
    fn finish(&mut self, issued: Issued, done: Option<&Done>, analysers: &mut Analysers) -> Launched {
        let Issued { call, launch, .. } = issued;
        let Some(done) = done else {
            self.short_cuts.skipped += 1;
            if issued.chosen && self.run.settings.takes_snapshots {
                self.snapshots.skip(launch);
            }
            self.note_cut_short(launch, &mut analysers.checker);
            return Launched::default();
        };
        let launched = self.conclude(issued, done, analysers);
        if self.run.settings.takes_snapshots {
            self.snapshots.after(launch, &done.touched, |allocation| analysers.checker.name(call, allocation));
        }
        launched
    }

    fn library_call(
        &mut self,
        call: Call,
        library: &LibraryCall,
        order: &Order,
        analysers: &mut Analysers,
    ) -> Duration {
        let Analysers { checker, nans, .. } = analysers;
        checker.library_call(call, library, order);
        self.watch.show_errors(checker.findings_so_far());
        let outcome = self.libraries.run(self.run, call, library);
        if outcome.was_skipped {
            checker.stop_checking_initialization();
        }
        self.validity.library_call(call.memory, library, outcome.was_skipped, self.launches_issued + 1);
        for to in library.writes() {
            nans.iter_mut().for_each(|nans| nans.transfer(call.memory, to, None));
        }
        self.timeline.library_call();
        let reads = library.reads().map(|region| extent_of(region, false));
        self.host_calls.touched(order, reads.chain(library.writes().map(|region| extent_of(region, true))).collect());
        outcome.duration
    }

    fn event(&mut self, call: Call, event: Event, Analysers { checker, nans, .. }: &mut Analysers) {
        self.peak_allocated = self.peak_allocated.max(call.memory.allocated());
        match event {
            Event::Transfer { to, from, order } => {
                if let Some(from) = from.filter(|_| self.run.settings.takes_snapshots) {
                    self.snapshots.transfer(call.memory, to, from, |allocation| checker.name(call, allocation));
                }
                self.timeline.transfer(call, to, from);
                self.validity.transfer(call.memory, to, from);
                nans.iter_mut().for_each(|nans| nans.transfer(call.memory, to, from));
                let sides = from.map(|from| extent_of(from, false)).into_iter().chain([extent_of(to, true)]);
                self.host_calls.touched(order, sides.collect());
            }
            Event::Placed { order, start, end, held_back } => {
                self.timeline.place(call, order, start, end);
                if self.is_timed {
                    self.host_calls.placed(call, order, start.nanoseconds..end.nanoseconds, held_back);
                }
            }
            Event::Allocated { start } => self.host_calls.allocated(call, start),
            Event::Freed { start, .. } => self.host_calls.freed(start),
            Event::Called(cost) if self.is_timed => self.host_calls.called(&self.run.settings.gpu, call, cost),
            _ => {}
        }
        if self.validity.host_has_seen {
            self.short_cuts.note_host_has_wrong_data(checker.findings_so_far());
        }
        checker.event(call, event);
    }
}

fn extent_of(region: Region, writes: bool) -> warpsight_engine::Extent {
    warpsight_engine::Extent { range: region.start..region.start + region.span(), reads: !writes, writes }
}

impl Monitor for ProcessProfile<'_> {
    fn launch<'a>(
        &'a self,
        call: Call<'a>,
        program: &'a Arc<Program>,
        launch: &'a Launch<'a>,
        order: &'a Order,
        waiter: &'a Waiter,
    ) -> Running<'a> {
        Box::pin(async move {
            let framework = self.records.borrow().run.settings.filter.framework_of(call, &program.kernel.name);
            let place = framework.is_none().then(|| self.records.borrow().choose(&program.kernel.name)).flatten();
            let issued = Issued { call, program, launch, order, chosen: place.is_some(), framework };
            let fate = self.records.borrow_mut().begin(issued, &mut self.analysers.borrow_mut().checker);
            let done = match fate {
                Fate::Skipped => None,
                Fate::Reused(earlier) => Some(earlier),
                Fate::Runs(planned) => Some(self.run_launch(issued, *planned, waiter).await),
            };
            let mut records = self.records.borrow_mut();
            let launched = records.finish(issued, done.as_deref(), &mut self.analysers.borrow_mut());
            records.end_after(place);
            launched
        })
    }

    fn library_call(&self, call: Call, library: &LibraryCall, order: &Order) -> Duration {
        self.records.borrow_mut().library_call(call, library, order, &mut self.analysers.borrow_mut())
    }

    fn event(&self, call: Call, event: Event) {
        self.records.borrow_mut().event(call, event, &mut self.analysers.borrow_mut());
    }

    fn watches_host(&self) -> bool {
        self.analysers.borrow().checker.checks_races()
    }
}
