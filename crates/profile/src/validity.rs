//! Follows the wrong data that blocks which did not run leave behind, buffer by buffer.

use std::collections::{BTreeSet, HashMap};
use warpsight_engine::{AllocationKind, Launch, Memory, Targets, Touched};
use warpsight_runtime::{LibraryCall, Region};

#[derive(Default)]
pub struct Validity {
    /// The first launch that did not run in full, counting all from 1, and its kernel.
    pub lost_at: Option<(u64, String)>,
    /// The starts of the allocations that may hold wrong data.
    wrong: BTreeSet<u64>,
    /// The host may have seen some, so all that it sends is suspect.
    pub host_has_seen: bool,
    /// By kernel, and the sites that loaded wrong data.
    steered: HashMap<(String, BTreeSet<usize>), bool>,
}

impl Validity {
    pub fn is_intact(&self) -> bool {
        self.lost_at.is_none()
    }

    fn is_wrong(&self, memory: &Memory, address: u64) -> bool {
        match memory.holding(address, 1) {
            Some(allocation) => {
                self.wrong.contains(&allocation.start) || self.host_has_seen && memory.is_shared(address)
            }
            None => self.host_has_seen,
        }
    }

    fn spoil(&mut self, memory: &Memory, address: u64) {
        let allocation = memory.holding(address, 1);
        self.wrong.extend(allocation.map(|allocation| allocation.start));
        self.host_has_seen |= allocation.is_none() || memory.is_shared(address);
    }

    pub fn transfer(&mut self, memory: &Memory, to: Region, from: Option<Region>) {
        if self.is_intact() {
            return;
        }
        if from.is_some_and(|from| self.is_wrong(memory, from.start)) {
            self.spoil(memory, to.start);
        } else if memory.holding(to.start, 1).is_some_and(|allocation| allocation.bytes == to.bytes()) {
            self.wrong.remove(&to.start);
        }
    }

    /// `number` is that of the next launch.
    pub fn library_call(&mut self, memory: &Memory, library: &LibraryCall, was_skipped: bool, number: u64) {
        if was_skipped {
            self.lost_at.get_or_insert_with(|| (number, library.work.function.clone()));
        }
        if was_skipped || !self.is_intact() && library.reads().any(|from| self.is_wrong(memory, from.start)) {
            library.writes().for_each(|to| self.spoil(memory, to.start));
        }
    }

    /// For a launch of which some blocks did not run.
    pub fn cut_short(&mut self, number: u64, launch: &Launch) {
        self.lost_at.get_or_insert_with(|| (number, launch.program.kernel.name.clone()));
        self.spoil_targets(launch);
    }

    fn spoil_targets(&mut self, launch: &Launch) {
        let (targets, constants) = (launch.targets(), launch.constant_memory());
        let is_target = |start: u64, kind: &AllocationKind| match &targets {
            _ if constants.contains(&start) => false,
            Targets::Only(starts) if matches!(kind, AllocationKind::Variable(_)) => starts.contains(&start),
            targets => targets.include(start, kind),
        };
        for allocation in launch.memory.live().filter(|allocation| is_target(allocation.start, &allocation.kind)) {
            self.spoil(launch.memory, allocation.start);
        }
    }

    /// Passes wrong data on to what a launch wrote. Returns whether it can have changed the launch's branches or
    /// addresses.
    pub fn follow(&mut self, launch: &Launch, touched: &Touched) -> bool {
        if self.is_intact() {
            return false;
        }
        let loads =
            touched.by_site().filter(|(_, extent)| extent.reads && self.is_wrong(launch.memory, extent.range.start));
        let loads: BTreeSet<_> = loads.map(|(site, _)| site).collect();
        if loads.is_empty() {
            return false;
        }
        for (_, extent) in touched.by_site().filter(|(_, extent)| extent.writes) {
            self.spoil(launch.memory, extent.range.start);
        }
        let known = self.steered.entry((launch.program.kernel.name.clone(), loads));
        let is_steered = *known.or_insert_with_key(|(_, loads)| launch.program.is_steered_by(loads));
        if is_steered {
            self.spoil_targets(launch);
        }
        is_steered
    }
}
