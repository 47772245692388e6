//! Finds races, bad accesses, uninitialised reads and broken synchronisation.
//!
//! `docs/checks.md` says what each check knows and what it can miss.

mod addresses;
mod calls;
mod causes;
mod constants;
mod faults;
mod findings;
mod host_races;
mod neighbours;
mod observer;
mod pools;
mod race;
mod scene;
mod shadow;
mod stream_ordered;
mod sync;
mod uninit;

pub use causes::IndexOverflow;
pub use observer::{Checks, LaunchChecks};

use addresses::History;
use findings::Findings;
use scene::Scene;
use shadow::Shadows;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use stream_ordered::Use;
use warpsight_engine::{Allocation, Fault, Launch, Program, Touched};
use warpsight_report::{Finding, Gap};
use warpsight_runtime::{Call, Event, Order};
use warpsight_source::Sources;

/// The checks to run, as compute-sanitizer groups them. Faults and failed calls are reported whatever these are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tools {
    pub memory: bool,
    pub races: bool,
    pub uninitialized: bool,
    pub synchronization: bool,
}

impl Tools {
    pub const ALL: Tools = Tools { memory: true, races: true, uninitialized: true, synchronization: true };
}

/// Checks one process.
#[derive(Default)]
pub struct Checker {
    tools: Tools,
    history: History,
    findings: Findings,
    sources: Sources,
    shadows: Arc<Shadows>,
    pools: Arc<pools::Pools>,
    lifetimes: stream_ordered::Lifetimes,
    constants: constants::ConstantUses,
    streams: race::StreamWork,
    carried: uninit::Carried,
    /// How often memory that was defined or allowed may have ceased to be.
    undefinings: u64,
}

impl Checker {
    pub fn new(tools: Tools) -> Self {
        Checker { tools, ..Checker::default() }
    }

    pub fn event(&mut self, call: Call, event: Event) {
        self.history.note(call, &event);
        calls::report(call, &event, &self.history, &mut self.findings);
        match event {
            Event::Allocated { start } => Arc::make_mut(&mut self.shadows).add(call.memory, start),
            Event::AllocatedInStream { start, order } if self.tools.races => {
                self.lifetimes.allocated(call, start, order)
            }
            Event::Freed { start, ordered } => {
                if let Some(freed) = self.shadows.holding(start) {
                    Arc::make_mut(&mut self.pools).forget(freed.range.clone());
                }
                Arc::make_mut(&mut self.shadows).remove(start);
                self.lifetimes.freed(call, start, ordered, &mut self.findings);
            }
            Event::WrittenElsewhere(region) => uninit::mark_written(&self.shadows, region),
            Event::Signalled(order) => self.streams.forget(|other| order.follows(other)),
            Event::SignalSeen => self.streams.forget(|_| true),
            Event::HostAccess { address, writes, watch } => {
                let touch = host_races::Touch { address, writes, watch };
                host_races::report(call, touch, &self.streams, &self.shadows, &self.history, &mut self.findings);
            }
            Event::EarlyElapsedTime if self.tools.races => host_races::report_early_time(call, &mut self.findings),
            Event::Pool { change, start, bytes } => {
                Arc::make_mut(&mut self.pools).change(call, change, start, bytes);
                self.undefinings += 1;
            }
            Event::Transfer { to, from, order } => {
                if self.tools.memory && !self.pools.is_empty() {
                    from.into_iter()
                        .chain([to])
                        .for_each(|side| self.pools.check_transfer(call, side, &mut self.findings));
                }
                if self.tools.races {
                    let transfer = race::Transfer::new(call, to, from, order);
                    self.streams.transfer(call, transfer, &self.shadows, &self.history, &mut self.findings);
                    self.constants.transfer(call, to, order, &mut self.findings);
                    let user =
                        || Use { order: order.clone(), stack: call.stack.clone(), api: call.api.into(), kernel: None };
                    for side in from.into_iter().chain([to]) {
                        self.lifetimes.used(call, side.start, user, &self.history, &mut self.findings);
                    }
                }
                if self.tools.uninitialized {
                    let undefines = uninit::transfer(
                        call,
                        to,
                        from,
                        &self.shadows,
                        &mut self.carried,
                        &self.history,
                        &mut self.findings,
                    );
                    self.undefinings += u64::from(undefines);
                }
            }
            Event::Ended { orderly: true } if self.tools.memory => {
                calls::report_leaks(call, &self.history, &mut self.findings)
            }
            _ => {}
        }
    }

    /// What the observers of a launch share. One that is not `analysed` still marks what it initialises.
    pub fn begin(
        &mut self,
        call: Call,
        program: &Arc<Program>,
        launch: &Launch,
        order: &Order,
        analysed: bool,
    ) -> Option<LaunchChecks> {
        let tools = if analysed { self.tools } else { Tools::default() };
        if tools == Tools::default() && !self.tools.uninitialized {
            return None;
        }
        let shadows = Arc::make_mut(&mut self.shadows);
        shadows.add_variables(launch.memory);
        let races = tools.races.then(|| self.streams.launch(call, program, launch, order, shadows, &mut self.findings));
        let (shadows, pools) = (self.shadows.clone(), self.pools.clone());
        Some(LaunchChecks { shadows, pools, tools, marks: self.tools.uninitialized, races })
    }

    pub fn checks_races(&self) -> bool {
        self.tools.races
    }

    /// Checks a launch, whether it has run or been reused, against what other streams allocate and write for it.
    pub fn check_order(
        &mut self,
        call: Call,
        program: &Arc<Program>,
        launch: &Launch,
        order: &Order,
        touched: &Touched,
    ) {
        if !self.tools.races {
            return;
        }
        self.constants.launch(call, program, launch, order, &mut self.findings);
        for (site, extent) in touched.by_site().filter(|_| !self.lifetimes.is_empty()).collect::<Vec<_>>() {
            let kernel = || Some((program.kernel.name.clone(), program.code.sites[site].line().cloned()));
            let user =
                || Use { order: order.clone(), stack: call.stack.clone(), api: call.api.into(), kernel: kernel() };
            self.lifetimes.used(call, extent.range.start, user, &self.history, &mut self.findings);
        }
    }

    /// Brings the shadows up to date. Unless the launch could find something else next time, returns what a
    /// repeat of it needs.
    pub fn end(
        &mut self,
        call: Call,
        checks: Option<LaunchChecks>,
        seen: &Seen,
        touched: &Arc<Touched>,
    ) -> Option<Repeatable> {
        let races = checks.and_then(|checks| checks.races);
        let has_raced = race::has_race_between_streams(&seen.races);
        races.iter().for_each(|races| races.end(call, touched, has_raced, &self.shadows, &mut self.findings));
        if self.tools.uninitialized {
            uninit::settle(touched, &self.shadows);
        }
        let met_undefined = !seen.uninit.0.is_empty();
        self.undefinings += u64::from(met_undefined);
        let record = races.map(|races| races.record);
        (!has_raced && !met_undefined).then_some(Repeatable { record, undefinings: self.undefinings })
    }

    /// Whether the checks would find just what they did, if the launch ran again on the same data.
    pub fn can_repeat(&self, earlier: &Repeatable, order: &Order) -> bool {
        earlier.undefinings == self.undefinings
            && earlier.record.as_ref().is_none_or(|record| self.streams.can_repeat(record, order, &self.shadows))
    }

    /// In place of [`Checker::begin`] and [`Checker::end`].
    pub fn repeat(&mut self, call: Call, earlier: &Repeatable, order: &Order) {
        earlier.record.iter().for_each(|record| self.streams.repeat(call, record, order, &self.shadows));
    }

    /// Reports what the observers found, and the engine's own faults.
    pub fn report(&mut self, call: Call, launch: &Launch, seen: Seen, faults: &[Fault]) {
        let scene = Scene { call, launch, history: &self.history };
        pools::report(&scene, &self.pools, seen.pools.clone(), &mut self.findings);
        seen.report(&scene, faults, &self.streams, &mut self.sources, &mut self.carried, &mut self.findings);
    }

    /// What [`Checker::report`] would make of a launch that is still running.
    pub fn preview(&self, call: Call, launch: &Launch, seen: Seen, faults: &[Fault]) -> Vec<Finding> {
        let scene = Scene { call, launch, history: &self.history };
        let mut findings = Findings::default();
        seen.report(&scene, faults, &self.streams, &mut Sources::default(), &mut Default::default(), &mut findings);
        findings.into_lists().0
    }

    pub fn findings_so_far(&self) -> &[Finding] {
        self.findings.so_far()
    }

    /// For when blocks are left out: what they leave unwritten is no fault of the program's.
    pub fn stop_checking_initialization(&mut self) {
        self.tools.uninitialized = false;
    }

    pub fn finish(mut self) -> (Vec<Finding>, Vec<Gap>) {
        if let bytes @ 1.. = self.shadows.too_large.load(Relaxed) {
            let message = format!(
                "a buffer of {} bytes was not checked for races: that takes four times its size, and this machine has \
                 too little memory",
                warpsight_report::words::number(bytes)
            );
            self.findings.add_gap(Gap { message, ..Gap::default() });
        }
        self.findings.into_lists()
    }

    /// "the 4000-byte buffer allocated at app.cu:31"
    pub fn name(&self, call: Call, allocation: &Allocation) -> String {
        self.history.name(call, allocation)
    }
}

/// What the observers of a launch have found.
#[derive(Clone, Default)]
pub struct Seen {
    /// The causes of bad addresses.
    pub overflows: Vec<IndexOverflow>,
    extents: neighbours::Extents,
    pools: pools::Found,
    sync: sync::Found,
    races: race::Found,
    signals: race::Signals,
    uninit: uninit::Found,
}

impl Seen {
    fn report(
        self,
        scene: &Scene,
        faults: &[Fault],
        streams: &race::StreamWork,
        sources: &mut Sources,
        carried: &mut uninit::Carried,
        findings: &mut Findings,
    ) {
        faults.iter().for_each(|fault| faults::report(scene, fault, &self.overflows, sources, findings));
        neighbours::report(scene, &self.extents, sources, findings);
        sync::report(scene, self.sync, sources, findings);
        race::report(scene, self.races, &self.signals, streams, sources, findings);
        uninit::report(scene, self.uninit, carried, findings);
    }
}

/// What the checks need to let a launch that has run stand for a later one.
#[derive(Clone)]
pub struct Repeatable {
    record: Option<Arc<race::Record>>,
    undefinings: u64,
}
