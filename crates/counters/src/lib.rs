//! Counts, exactly, what each instruction does: executions, lanes, divergence, bank conflicts and sectors.

mod extrapolate;
mod observer;
mod older;
mod samples;
mod tables;

pub use observer::Counters;
pub use tables::{callers, counted_as};

use samples::Samples;
use warpsight_engine::{Launch, Program};
use warpsight_report::Space;

const SPACES: [Space; 4] = [Space::Global, Space::Shared, Space::Local, Space::Constant];

/// What a kernel did in one launch or in several, by site.
#[derive(Clone)]
pub struct Counts {
    sites: Vec<SiteCounts>,
    /// Whether Kepler's banks were 8 bytes wide, in one launch.
    eight_byte_banks: bool,
    margins: extrapolate::Margins,
}

#[derive(Clone, Default)]
struct SiteCounts {
    executed: u64,
    active: u64,
    predicated_off: u64,
    partly_predicated: u64,
    executed_diverged: u64,
    waiting: u64,
    divergent: u64,
    caused: Caused,
    /// By [`SPACES`]. Empty unless it touched memory.
    traffic: Vec<Traffic>,
}

/// What a branch's splits have cost.
#[derive(Clone, Copy, Default)]
struct Caused {
    instructions: u64,
    waiting: u64,
}

impl Caused {
    fn add(&mut self, more: Caused) {
        self.instructions += more.instructions;
        self.waiting += more.waiting;
    }
}

#[derive(Clone, Default)]
struct Traffic {
    requests: u64,
    actual: u64,
    ideal: u64,
    tags: u64,
    /// What the lanes asked for.
    bytes: u64,
    older: older::Figures,
    samples: Samples,
}

impl Counts {
    pub fn new(program: &Program) -> Counts {
        let sites = vec![SiteCounts::default(); program.code.sites.len()];
        Counts { sites, eight_byte_banks: false, margins: Default::default() }
    }

    /// The result is the same however the blocks were shared among the observers.
    pub fn of_launch(launch: &Launch, observers: impl IntoIterator<Item = Counters>) -> Counts {
        let mut counts = Counts { eight_byte_banks: launch.rules.bank_bytes() == 8, ..Counts::new(launch.program) };
        observers.into_iter().for_each(|observer| observer.add_to(&mut counts));
        counts.settle(launch);
        counts
    }

    fn settle(&mut self, launch: &Launch) {
        self.sites.iter_mut().flat_map(|site| &mut site.traffic).for_each(|traffic| traffic.samples.settle(launch));
    }

    pub fn add(&mut self, other: &Counts) {
        self.margins.add(&other.margins);
        for (site, more) in self.sites.iter_mut().zip(&other.sites).filter(|(_, more)| more.has_counts()) {
            site.add(more);
            for (traffic, more) in site.traffic.iter_mut().zip(&more.traffic) {
                traffic.samples.keep_costlier(&more.samples, more.actual - more.ideal);
            }
        }
    }

    pub fn executed(&self, site: usize) -> u64 {
        self.sites[site].executed
    }

    /// The lanes that were active and that no predicate switched off, summed over the site's executions.
    pub fn enabled_lanes(&self, site: usize) -> u64 {
        self.sites[site].active.saturating_sub(self.sites[site].predicated_off)
    }
}

impl SiteCounts {
    fn has_counts(&self) -> bool {
        self.executed > 0 || !self.traffic.is_empty()
    }

    fn add(&mut self, more: &SiteCounts) {
        self.executed += more.executed;
        self.active += more.active;
        self.predicated_off += more.predicated_off;
        self.partly_predicated += more.partly_predicated;
        self.executed_diverged += more.executed_diverged;
        self.waiting += more.waiting;
        self.divergent += more.divergent;
        self.caused.add(more.caused);
        more.traffic.iter().enumerate().for_each(|(space, more)| self.traffic_in(space).add(more));
    }

    fn traffic_in(&mut self, space: usize) -> &mut Traffic {
        self.traffic.resize_with(SPACES.len(), Traffic::default);
        &mut self.traffic[space]
    }
}

impl Traffic {
    fn add(&mut self, more: &Traffic) {
        self.requests += more.requests;
        self.actual += more.actual;
        self.ideal += more.ideal;
        self.tags += more.tags;
        self.bytes += more.bytes;
        self.older.add(more.older, 1);
    }
}
