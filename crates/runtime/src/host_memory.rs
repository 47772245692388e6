//! The memory that both sides can reach, and which of it unfinished work uses.
//!
//! The stand-in protects the pages that such work uses, so the host's first touch is seen. A page that other data
//! shares is left alone where the work has whole pages too, and is given up when that data is touched.

use crate::protocol::{choice, record};
use crate::{Order, Origin, Region};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;
use std::sync::{Arc, LazyLock};
use warpsight_engine::Program;

/// Past these, the oldest watches of a buffer are dropped, and further buffers are not watched.
const MOST_WATCHES: usize = 128;
const MOST_WATCHED_BUFFERS: usize = 4096;

// SAFETY: `sysconf` takes no pointer.
pub(crate) static PAGE: LazyLock<u64> = LazyLock::new(|| unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64);

choice! {
    enum Permission {
        Nothing,
        Read,
        ReadWrite,
    }
}

record! {
    /// Whole pages of the host's addresses.
    struct Protection {
        start: u64,
        bytes: u64,
        permission: Permission,
        /// It is there to see the host's next touch.
        is_watch: bool,
    }
}

/// Bytes that a copy or a launch uses, and that the host has not waited for.
pub struct Watch {
    /// For a launch, it runs from the first address that one instruction touched to the last.
    pub region: Region,
    pub writes: bool,
    pub order: Order,
    pub origin: Rc<Origin>,
    /// A launch's kernel and site.
    pub site: Option<(Arc<Program>, usize)>,
}

impl Watch {
    fn range(&self) -> Range<u64> {
        self.region.start..self.region.start + self.region.span()
    }

    /// The first of these bytes that the host must not touch in this way.
    fn first_conflict(&self, bytes: &Range<u64>, writes: bool) -> Option<u64> {
        let first = bytes.start.max(self.region.start);
        ((writes || self.writes) && first < bytes.end && self.region.contains(first)).then_some(first)
    }
}

/// All its addresses are the device's.
struct Visible {
    range: Range<u64>,
    /// Add it to get the host's addresses.
    to_host: u64,
    /// The pages that are the same on both sides.
    pages: Range<u64>,
    watches: Vec<Watch>,
    given_up: BTreeSet<u64>,
    protected: Vec<Protection>,
}

/// Memory of the program's own that `cudaHostRegister` has pinned.
#[derive(Clone)]
pub(crate) struct Registration {
    pub host: Range<u64>,
    pub on_device: u64,
    /// Its start.
    pub allocation: u64,
}

#[derive(Default)]
pub(crate) struct HostMemory {
    by_start: BTreeMap<u64, Visible>,
    /// By the host's start.
    pub registrations: BTreeMap<u64, Registration>,
    watched: BTreeSet<u64>,
    changed: BTreeSet<u64>,
    unsent: Vec<Protection>,
}

pub(crate) fn pages_over(bytes: &Range<u64>) -> Range<u64> {
    bytes.start / *PAGE * *PAGE..bytes.end.next_multiple_of(*PAGE)
}

pub(crate) fn pages_within(bytes: &Range<u64>) -> Range<u64> {
    let start = bytes.start.next_multiple_of(*PAGE);
    start..start.max(bytes.end / *PAGE * *PAGE)
}

impl Visible {
    fn protection(&self, pages: Range<u64>, permission: Permission) -> Option<Protection> {
        let (start, end) = (pages.start.max(self.pages.start), pages.end.min(self.pages.end));
        (start < end).then(|| Protection {
            start: start.wrapping_add(self.to_host),
            bytes: end - start,
            permission,
            is_watch: false,
        })
    }

    /// Later ones override earlier ones.
    fn protections(&self) -> Vec<Protection> {
        let mut all = Vec::new();
        for (writes, permission) in [(false, Permission::Read), (true, Permission::Nothing)] {
            let watches = self.watches.iter().filter(|watch| watch.writes == writes);
            let mut runs: Vec<_> = watches.map(|watch| self.pages_of(watch.range())).collect();
            runs.sort_by_key(|run| run.start);
            runs.dedup_by(|later, earlier| {
                let touches = later.start <= earlier.end;
                if touches {
                    earlier.end = earlier.end.max(later.end);
                }
                touches
            });
            all.extend(runs.into_iter().filter_map(|run| self.protection(run, permission)));
        }
        let given_up = self.given_up.iter().filter(|_| !self.watches.is_empty());
        all.extend(given_up.filter_map(|&page| self.protection(page..page + *PAGE, Permission::ReadWrite)));
        all.into_iter().map(|protection| Protection { is_watch: true, ..protection }).collect()
    }

    fn pages_of(&self, bytes: Range<u64>) -> Range<u64> {
        let end = if bytes.end == self.range.end { bytes.end.next_multiple_of(*PAGE) } else { bytes.end };
        Some(pages_within(&(bytes.start..end))).filter(|whole| !whole.is_empty()).unwrap_or(pages_over(&bytes))
    }
}

impl HostMemory {
    /// Makes pinned or managed memory appear to the host, at its device address.
    pub fn expose(&mut self, range: Range<u64>) {
        if self.by_start.contains_key(&range.start) {
            return;
        }
        let visible = self.add(range.clone(), 0, pages_over(&range));
        let shown = visible.protection(visible.pages.clone(), Permission::ReadWrite);
        self.unsent.extend(shown);
    }

    /// `shared` are the host's pages that will be the device's own.
    pub fn register(&mut self, registration: Registration, shared: Range<u64>) {
        let to_host = registration.host.start.wrapping_sub(registration.on_device);
        let on_device = |address: u64| address.wrapping_sub(to_host);
        let range = registration.allocation..on_device(registration.host.end);
        let pages =
            if shared.is_empty() { range.start..range.start } else { on_device(shared.start)..on_device(shared.end) };
        self.add(range, to_host, pages);
        self.registrations.insert(registration.host.start, registration);
    }

    fn add(&mut self, range: Range<u64>, to_host: u64, pages: Range<u64>) -> &Visible {
        let visible =
            Visible { range, to_host, pages, watches: Vec::new(), given_up: BTreeSet::new(), protected: Vec::new() };
        self.by_start.entry(visible.range.start).or_insert(visible)
    }

    pub fn remove(&mut self, start: u64) {
        let Some(visible) = self.by_start.remove(&start) else { return };
        self.watched.remove(&start);
        if visible.to_host == 0 {
            self.unsent.extend(visible.protection(visible.pages.clone(), Permission::Nothing));
        } else {
            self.unsent.extend(visible.protected.into_iter().map(lifted));
            let host = start.wrapping_add(visible.to_host);
            self.registrations.extract_if(host..host + *PAGE, |_, it| it.allocation == start).for_each(drop);
        }
    }

    pub fn is_visible(&self, address: u64) -> bool {
        self.start_of(address).is_some()
    }

    fn start_of(&self, address: u64) -> Option<u64> {
        let (&start, visible) = self.by_start.range(..=address).next_back()?;
        (address < visible.range.end.max(visible.pages.end)).then_some(start)
    }

    pub fn registration_of(&self, address: u64) -> Option<&Registration> {
        let (_, registration) = self.registrations.range(..=address).next_back()?;
        registration.host.contains(&address).then_some(registration)
    }

    /// Any address but a registered one stays as it is.
    pub fn on_device(&self, address: u64) -> u64 {
        self.registration_of(address).map_or(address, |it| it.on_device + (address - it.host.start))
    }

    pub fn on_host(&self, address: u64) -> Option<u64> {
        self.start_of(address).map(|start| address.wrapping_add(self.by_start[&start].to_host))
    }

    pub fn watch(&mut self, watch: Watch) {
        let Some(start) = self.start_of(watch.region.start) else { return };
        if self.watched.len() >= MOST_WATCHED_BUFFERS && !self.watched.contains(&start) {
            return;
        }
        let Some(visible) = self.by_start.get_mut(&start) else { return };
        let is_replaced = |earlier: &Watch| {
            (earlier.region, earlier.writes) == (watch.region, watch.writes) && watch.order.follows(&earlier.order)
        };
        visible.watches.retain(|earlier| !is_replaced(earlier));
        if visible.watches.len() == MOST_WATCHES {
            visible.watches.remove(0);
        }
        visible.watches.push(watch);
        visible.given_up.clear();
        self.watched.insert(start);
        self.changed.insert(start);
    }

    pub fn forget_watches(&mut self, is_over: impl Fn(&Watch) -> bool) {
        self.watched.retain(|start| {
            let Some(Visible { watches, .. }) = self.by_start.get_mut(start) else { return false };
            let before = watches.len();
            watches.retain(|watch| !is_over(watch));
            self.changed.extend((watches.len() < before).then_some(start));
            !watches.is_empty()
        });
    }

    /// Lets the host touch these device addresses. Returns the latest work that this conflicts with, and where.
    pub fn allow(&mut self, bytes: Range<u64>, writes: bool) -> Option<(u64, Watch)> {
        let start = self.start_of(bytes.start)?;
        let visible = self.by_start.get_mut(&start)?;
        let conflicts = |watch: &mut Watch| watch.first_conflict(&bytes, writes).is_some();
        let latest = visible.watches.extract_if(.., conflicts).last();
        let pages = pages_over(&bytes);
        let forbidding = visible.watches.iter().filter(|watch| writes || watch.writes);
        let runs: Vec<_> = forbidding.map(|watch| visible.pages_of(watch.range())).collect();
        for run in runs {
            visible.given_up.extend((run.start.max(pages.start)..run.end.min(pages.end)).step_by(*PAGE as usize));
        }
        self.changed.insert(start);
        if visible.protected.is_empty() {
            self.unsent.extend(visible.protection(pages, Permission::ReadWrite));
        }
        latest.and_then(|watch| Some((watch.first_conflict(&bytes, writes)?, watch)))
    }

    /// Whether we may have protected the page at this device address.
    pub fn may_protect(&self, address: u64) -> bool {
        self.start_of(address).is_some_and(|start| self.by_start[&start].pages.contains(&address))
    }

    /// What the stand-in must change, in order.
    pub fn take_protections(&mut self) -> Vec<Protection> {
        let mut changes = std::mem::take(&mut self.unsent);
        for start in std::mem::take(&mut self.changed) {
            let Some(visible) = self.by_start.get_mut(&start) else { continue };
            let wanted = visible.protections();
            if wanted != visible.protected {
                changes.extend(std::mem::replace(&mut visible.protected, wanted.clone()).into_iter().map(lifted));
                changes.extend(wanted);
            }
        }
        changes
    }
}

fn lifted(protection: Protection) -> Protection {
    Protection { permission: Permission::ReadWrite, is_watch: false, ..protection }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: u64 = 1 << 40;

    fn watching(offsets: Range<u64>, writes: bool) -> HostMemory {
        let mut memory = HostMemory::default();
        memory.expose(START..START + 8 * *PAGE);
        memory.take_protections();
        let region = Region::linear(START + offsets.start, offsets.end - offsets.start);
        memory.watch(Watch { region, writes, order: Order::default(), origin: Rc::default(), site: None });
        memory
    }

    #[test]
    fn a_page_that_other_data_shares_is_spared_unless_it_is_the_only_one() {
        let protected = |offsets| watching(offsets, true).take_protections().remove(0);
        assert_eq!(
            protected(8..3 * *PAGE + 8),
            Protection { start: START + *PAGE, bytes: 2 * *PAGE, permission: Permission::Nothing, is_watch: true }
        );
        assert_eq!(
            protected(8..16),
            Protection { start: START, bytes: *PAGE, permission: Permission::Nothing, is_watch: true }
        );
    }

    #[test]
    fn only_a_conflict_is_returned_but_every_touch_is_allowed() {
        let touch = |work_writes, offset: u64, writes| {
            let mut memory = watching(8..16, work_writes);
            memory.take_protections();
            let conflicts = memory.allow(START + offset..START + offset + 1, writes).is_some();
            (conflicts, memory.take_protections().pop().map(|last| last.permission))
        };
        assert_eq!(touch(true, 8, false), (true, Some(Permission::ReadWrite)));
        assert_eq!(touch(true, 16, false), (false, Some(Permission::ReadWrite)));
        assert_eq!(touch(false, 15, true), (true, Some(Permission::ReadWrite)));
        assert_eq!(touch(false, 8, false), (false, None));
    }
}
