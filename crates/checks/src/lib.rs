//! Finds races, bad accesses, uninitialised reads and broken synchronisation.

mod addresses;
mod calls;
mod faults;
mod findings;
mod scene;

use addresses::History;
use findings::Findings;
use scene::Scene;
use warpsight_engine::{Fault, Launch};
use warpsight_report::{Finding, Gap};
use warpsight_runtime::{Call, Event};

/// Checks one process.
#[derive(Default)]
pub struct Checker {
    history: History,
    findings: Findings,
}

impl Checker {
    pub fn event(&mut self, call: Call, event: Event) {
        self.history.note(call, &event);
        calls::report(call, &event, &self.history, &mut self.findings);
    }

    /// Reports what the engine itself found, which it does whichever analyses are on.
    pub fn faults(&mut self, call: Call, launch: &Launch, faults: &[Fault]) {
        let scene = Scene { call, launch, history: &self.history };
        faults.iter().for_each(|fault| faults::report(&scene, fault, &mut self.findings));
    }

    pub fn finish(self) -> (Vec<Finding>, Vec<Gap>) {
        self.findings.into_lists()
    }
}
