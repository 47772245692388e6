//! The analyses of one process.

use crate::analysis::{Analyses, Done, Extent};
use crate::budget::{Decision, Planner, Policy};
use crate::course::Course;
use crate::frameworks::Operators;
use crate::kernel::KernelProfile;
use crate::libraries::Libraries;
use crate::progress::Watch;
use crate::reuse::{Before, Key, Recordings};
use crate::short_cuts::ShortCuts;
use crate::timeline::Recorder;
use crate::validity::Validity;
use crate::{CacheControl, Run, Snapshots};
use std::collections::HashMap;
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use warpsight_checks::{Checker, Seen, Tools};
use warpsight_engine::{FaultKind, Launch, Program, Sample};
use warpsight_report::{self as report, Analysis, Ending, Framework, Report};
use warpsight_runtime::{Call, Event, Launched, LibraryCall, Monitor, Order};
use warpsight_timing::Model;
use warpsight_values::nan;
use warpsight_values::print::{Printer, Reach};

/// Later launches count only in their kernel's totals.
const MOST_LAUNCHES_LISTED: usize = 10_000;

pub struct ProcessProfile<'a> {
    run: &'a Run<'a>,
    checker: Checker,
    nans: Option<nan::Checker>,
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
    model: Option<Model>,
    timeline: Recorder,
    libraries: Libraries,
    operators: Operators,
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
        let model = settings.analyses.contains(&Analysis::Stalls).then(|| Model::new(settings.cache_control));
        let budget = settings.budget.filter(|budget| budget.policy != Policy::Exact);
        ProcessProfile {
            run,
            checker: Checker::new(tools),
            nans: (settings.traces_nans && settings.analyses.contains(&Analysis::Checks)).then(nan::Checker::default),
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
            model,
            libraries: Libraries::new(run),
            operators: Operators::new(&settings.gpu),
        }
    }

    pub fn printers_reach(&self) -> Option<Reach> {
        self.printer.as_ref().map(|printer| printer.reach)
    }

    pub fn add_to(self, report: &mut Report) -> Snapshots {
        let (mut findings, gaps) = self.checker.finish();
        self.short_cuts.doubt_later_errors(&mut findings);
        report.findings.extend(findings);
        report.findings.extend(self.nans.into_iter().flat_map(nan::Checker::finish));
        report.gaps.extend(gaps);
        self.short_cuts.add_to(report, self.validity.lost_at);
        report.peak_allocated_bytes = report.peak_allocated_bytes.max(self.peak_allocated);
        self.timeline.add_to(report);
        self.libraries.add_to(report);
        self.operators.add_to(report);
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

    /// `None` if the launch is skipped.
    fn run_or_reuse(&mut self, issued: Issued) -> Option<Arc<Done>> {
        let Issued { call, program, launch, order, chosen, .. } = issued;
        let settings = self.run.settings;
        if self.planner.as_ref().is_some_and(|planner| planner.omits(launch)) {
            return None;
        }
        let sampled_blocks = self.sampled_blocks(issued);
        // With warm caches, a launch's time depends on all that came before it.
        let has_history = self.model.is_some() && settings.cache_control == CacheControl::Keep;
        let key = (settings.reuses && !has_history).then(|| Key::of(launch)).flatten();
        let is_first = self.planner.as_ref().is_some_and(|planner| planner.is_first(launch));
        let serves = |earlier: &Done| {
            (earlier.figures.is_some() == chosen || chosen && self.planner.is_some() && !is_first)
                && (earlier.extent != Extent::Whole) == sampled_blocks.is_some()
                && earlier.repeatable.as_ref().is_some_and(|checks| self.checker.can_repeat(checks, order))
        };
        let before = match key.as_ref().map(|key| self.recordings.reuse(key, launch.memory, serves)) {
            Some(Ok(earlier)) => {
                earlier.repeatable.iter().for_each(|checks| self.checker.repeat(call, checks, order));
                self.short_cuts.reused += 1;
                return Some(earlier);
            }
            Some(Err(before)) => before,
            None => Before::default(),
        };

        let (course, analysed) = match self.decide(issued, sampled_blocks) {
            Decision::Analyse(course) => (course, true),
            Decision::Compute(course) => (course, false),
            Decision::Skip => return None,
        };
        if let Course::Sample(_) = course {
            self.checker.stop_checking_initialization();
        }
        let analyses = Analyses {
            settings,
            checker: &mut self.checker,
            // Blocks that did not run leave zeros, which make NaNs of their own.
            nans: self.nans.as_mut().filter(|_| self.validity.is_intact()),
            model: self.model.as_mut(),
            watch: &self.watch,
            cancelled: &self.run.interrupt.stopping,
        };
        let done = Arc::new(analyses.run(call, program, launch, order, course, analysed));
        let written = done.touched.by_site().filter(|(_, extent)| extent.writes);
        written.for_each(|(_, extent)| launch.memory.note_change(extent.range.start));
        if let Some(planner) = self.planner.as_mut().filter(|_| analysed) {
            planner.note_analysed(launch, done.took);
        }
        if let Some(key) = key.filter(|_| done.repeatable.is_some()) {
            self.recordings.record(key, launch, &done.touched, before, done.instructions, done.clone());
        }
        Some(done)
    }

    fn note_cut_short(&mut self, launch: &Launch) {
        self.validity.cut_short(self.launches_issued, launch);
        self.checker.stop_checking_initialization();
        self.watch.hide_errors();
    }

    /// Reports on a launch that has run, or has been reused.
    fn conclude(&mut self, issued: Issued, done: &Done) -> Launched {
        let Issued { call, launch, chosen, .. } = issued;
        let is_steered = self.validity.follow(launch, &done.touched);
        let mut faults = done.faults.clone();
        let mut seen = done.seen.clone();
        let mut stderr = done.stderr.clone();
        if is_steered {
            self.short_cuts.steered.extend(chosen.then(|| launch.program.kernel.name.clone()));
            faults.retain(|fault| matches!(fault.kind, FaultKind::Unsupported { .. }));
            seen = Seen::default();
            stderr.clear();
        }
        self.checker.report(call, launch, seen, &faults);
        self.nans.iter_mut().for_each(|nans| nans.launched(launch.memory, &done.touched));
        self.watch.show_errors(self.checker.findings_so_far());

        let has_failed = faults.iter().any(|fault| fault.kind.fails_launch());
        let is_ending = self.run.interrupt.stopping.load(Relaxed);
        match done.extent {
            Extent::Sampled(_) => {
                self.short_cuts.sampled += 1;
                self.note_cut_short(launch);
            }
            Extent::Partial if !has_failed && !is_ending => self.note_cut_short(launch),
            Extent::Partial | Extent::Whole => {}
        }

        let estimate = done.figures.as_ref().filter(|_| chosen).and_then(|figures| figures.estimate.as_ref());
        let of_operator = issued.framework.map(|owner| self.operators.add(owner, &launch.program.kernel.name, done));
        let modelled = estimate.map(|estimate| estimate.duration()).or(of_operator);
        if chosen {
            self.record(issued, done, modelled.unwrap_or_default(), is_steered);
        }
        // The clock must not mix modelled time with ours, so a launch that the model skips takes none.
        let duration = if self.model.is_some() { modelled.unwrap_or_default() } else { done.took };
        Launched { faults, stdout: done.stdout.clone(), stderr, duration }
    }

    fn record(&mut self, issued: Issued, done: &Done, modelled: Duration, on_invalid_data: bool) {
        let Issued { call, program, launch, order, .. } = issued;
        let Some(figures) = &done.figures else {
            self.short_cuts.unanalysed += 1;
            return;
        };
        let place = Some(self.launches.len()).filter(|&index| index < MOST_LAUNCHES_LISTED);
        self.timeline.launch(call, launch, order, place, modelled);
        let index = *self.kernel_indices.entry(Arc::as_ptr(program) as usize).or_insert(self.kernels.len());
        if index == self.kernels.len() {
            self.kernels.push(KernelProfile::new(program.clone()));
        }
        let kernel = &mut self.kernels[index];
        let listed = kernel.add(launch, done.extent, &figures.counts, figures.estimate.as_deref());
        match place {
            Some(_) => self.launches.push(report::Launch { on_invalid_data, ranges: call.ranges.to_vec(), ..listed }),
            None => kernel.has_unlisted_launch = true,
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

    fn skip(&mut self, launch: &Launch) -> Launched {
        self.short_cuts.skipped += 1;
        self.note_cut_short(launch);
        Launched { faults: Vec::new(), stdout: Vec::new(), stderr: Vec::new(), duration: Duration::ZERO }
    }
}

impl Monitor for ProcessProfile<'_> {
    fn launch(&mut self, call: Call, program: &Arc<Program>, launch: &Launch, order: &Order) -> Launched {
        let (settings, kernel) = (self.run.settings, &program.kernel.name);
        let framework = settings.filter.framework_of(call, kernel);
        let place = framework.is_none().then(|| self.choose(kernel)).flatten();
        let issued = Issued { call, program, launch, order, chosen: place.is_some(), framework };
        self.launches_issued += 1;
        if settings.takes_snapshots {
            self.snapshots.before(launch.memory, |allocation| self.checker.name(call, allocation));
        }
        if let Some(printer) = self.printer.as_mut().filter(|_| issued.chosen)
            && let Some(text) = printer.launch(launch, self.launches_issued)
        {
            // If no one reads stderr any more, the run still matters.
            let _ = std::io::stderr().write_all(text.as_bytes());
        }
        let Some(done) = self.run_or_reuse(issued) else {
            self.end_after(place);
            return self.skip(launch);
        };
        let launched = self.conclude(issued, &done);
        if settings.takes_snapshots {
            self.snapshots.after(launch, &done.touched, |allocation| self.checker.name(call, allocation));
        }
        self.end_after(place);
        launched
    }

    fn library_call(&mut self, call: Call, library: &LibraryCall, order: &Order) -> Duration {
        self.checker.library_call(call, library, order);
        self.watch.show_errors(self.checker.findings_so_far());
        let outcome = self.libraries.run(self.run, call, library);
        if outcome.was_skipped {
            self.checker.stop_checking_initialization();
        }
        self.validity.library_call(call.memory, library, outcome.was_skipped, self.launches_issued + 1);
        for to in library.writes() {
            self.nans.iter_mut().for_each(|nans| nans.transfer(call.memory, to, None));
        }
        outcome.duration
    }

    fn event(&mut self, call: Call, event: Event) {
        self.peak_allocated = self.peak_allocated.max(call.memory.allocated());
        if let Event::Transfer { to, from, order, .. } = event {
            self.timeline.transfer(&self.run.settings.gpu, call, order, to, from);
            self.validity.transfer(call.memory, to, from);
            self.nans.iter_mut().for_each(|nans| nans.transfer(call.memory, to, from));
        }
        if self.validity.host_has_seen {
            self.short_cuts.note_host_has_wrong_data(self.checker.findings_so_far());
        }
        self.checker.event(call, event);
    }
}
