//! The accesses through which threads signal: flags, locks, and the mbarriers that plain loads test.

use super::Detector;
use crate::race::volatile::Role;
use std::sync::atomic::Ordering::SeqCst;
use warpsight_engine::{Access, At, Signal};
use warpsight_lanes::{LANES, Mask, each, has};
use warpsight_sass::isa::{Action, Route, Scope, Space, Update};
use warpsight_sass::{Qualifier, Site};

/// A flag is an address with its width from this bit up, so that its neighbours are other flags.
const WIDTH_SHIFT: u32 = 52;
/// In a cluster, a shared address has this bit, and its block's number from `BLOCK_SHIFT` up.
const IN_CLUSTER: u64 = 1 << 58;
const BLOCK_SHIFT: u32 = 18;
const WIDTHS: [u64; 5] = [1, 2, 4, 8, 16];

fn flag(address: u64, bytes: u64) -> u64 {
    address | bytes << WIDTH_SHIFT
}

/// Those of the given `widths` that share a byte with the access.
fn flags_under(address: u64, bytes: u64, widths: u8) -> impl Iterator<Item = u64> + Clone {
    let used = WIDTHS.into_iter().filter(move |width| width & u64::from(widths) != 0);
    used.flat_map(move |width| {
        (address & !(width - 1)..address + bytes).step_by(width as usize).map(move |start| flag(start, width))
    })
}

fn lanes(mask: Mask) -> impl Iterator<Item = usize> + Clone {
    (0..LANES).filter(move |&lane| has(mask, lane))
}

/// If the lane may be taking a lock, what that holds while it is free.
fn free_value(access: &Access, site: &Site, lane: usize) -> Option<u32> {
    let free = match access.op.action {
        _ if site.instruction.uses.writes.is_empty() => return None,
        Action::Atomic { update: Update::CompareAndSwap { .. }, .. } => access.value(lane, 4),
        Action::Atomic { update: Update::Exchange, .. } => 0,
        _ => return None,
    };
    (access.value(lane, 0) != free).then_some(free)
}

impl<'a> Detector<'a> {
    fn site(&self, at: At) -> &'a Site {
        &self.launch.program.code.sites[at.site]
    }

    /// What to add to a shared address of this block or of a peer, to tell it from those of other blocks.
    pub(super) fn cluster_base(&self, peer: Option<u32>) -> u64 {
        let launch = self.launch;
        let block = peer.map(|rank| launch.block_of_cluster(launch.cluster_of_block(self.block), rank.into()));
        IN_CLUSTER | block.unwrap_or(self.block) << BLOCK_SHIFT
    }

    /// What to add to its addresses, and whether other blocks can signal through them.
    fn reach(&self, access: &Access) -> (u64, bool) {
        let site = self.races.sites[self.races.site_numbers[access.at.site] as usize];
        match access.space {
            Space::Shared if self.peers.is_some() => {
                let is_volatile = self.site(access.at).qualifier == Qualifier::Volatile;
                (self.cluster_base(access.peer), site.scope.is_some() || site.polls || is_volatile)
            }
            Space::Shared => (0, false),
            _ => (0, site.scope >= Some(Scope::Device)),
        }
    }

    /// Comes before the write.
    #[inline(never)]
    pub(super) fn release_flags(&mut self, access: &Access) {
        if matches!(access.op.route, Route::Bulk | Route::Async { .. }) {
            return;
        }
        let (shared, warp, published) = (access.space == Space::Shared, access.at.warp, &*self.races.published);
        let (base, reaches_device) = self.reach(access);
        let flag_of = move |lane: usize| flag(base + access.address(lane), access.op.bytes.into());
        let may_unlock =
            matches!(access.op.action, Action::Store { .. } | Action::Atomic { update: Update::Exchange, .. });
        let (mut releasing, _) = self.distinct_lanes(access);
        self.taking = 0;
        for lane in each(if access.op.is_atomic() || self.clocks.has_locks() { access.pattern.mask } else { 0 }) {
            let (thread, value) = (warp * LANES + lane, access.value(lane, 0));
            if may_unlock && self.clocks.unlock(thread, shared, flag_of(lane), value, (published, reaches_device)) {
                releasing &= !(1 << lane);
            } else if let Some(free) = free_value(access, self.site(access.at), lane) {
                self.clocks.try_lock(thread, flag_of(lane), free);
                self.taking |= 1 << lane;
            }
        }
        self.clocks.release(warp, shared, lanes(releasing).map(flag_of), reaches_device.then_some(published));
    }

    /// Comes after the access, which may be any.
    #[inline(never)]
    pub(super) fn watch_flags(&mut self, access: &Access) {
        let (races, kernel) = (self.races, &self.races.kernel);
        let site = races.sites[races.site_numbers[access.at.site] as usize];
        if kernel.has_polled_barriers && access.space == Space::Shared && !access.op.writes() {
            self.test_barriers(access);
        }
        if !(access.op.is_atomic() || !access.op.writes() && (site.scope.is_some() || site.polls)) {
            return;
        }
        let (firsts, _) = self.distinct_lanes(access);
        let reads_data = matches!(site.role, Some(Role::Read | Role::ReadAmongFences | Role::Update));
        let returns = !self.site(access.at).instruction.uses.writes.is_empty();
        if kernel.has_volatile_data && access.space == Space::Global && returns && !reads_data {
            each(firsts).for_each(|lane| self.signals.flags.add(access.address(lane), access.op.bytes));
        }
        if kernel.has_fences {
            self.acquire_flags(access, firsts);
        }
        if access.space == Space::Global && site.scope >= Some(Scope::Device) {
            let flags =
                lanes(firsts).flat_map(|lane| flags_under(access.address(lane), access.op.bytes.into(), u8::MAX));
            for other in &races.publishers {
                self.clocks.acquire_from_launch(access.at.warp, other.number, flags.clone(), &other.published);
            }
        }
    }

    fn acquire_flags(&mut self, access: &Access, firsts: Mask) {
        let (shared, warp, published) = (access.space == Space::Shared, access.at.warp, &*self.races.published);
        let (base, reaches_device) = self.reach(access);
        let device = reaches_device.then_some(published);
        let (bytes, widths) = (access.op.bytes.into(), self.races.kernel.flag_widths[usize::from(shared)]);
        let flags = lanes(firsts).flat_map(|lane| flags_under(base + access.address(lane), bytes, widths));
        self.clocks.acquire(warp, shared, flags.clone(), device);
        if published.has_unlocks.load(SeqCst) {
            self.clocks.acquire_unlocks(warp, shared, flags, device, access.op.is_atomic() && self.taking != 0);
        }
        // An acquire within the block leaves no trace in machine code.
        if matches!(self.site(access.at).qualifier, Qualifier::Acquire | Qualifier::Unknown) {
            self.clocks.fence_locks(warp, access.pattern.mask, Scope::Block);
        }
    }

    /// Whether the phase is over shows only in later instructions, so a test always learns of the last that has ended.
    fn test_barriers(&mut self, access: &Access) {
        let span = access.origin..access.origin + u64::from(access.pattern.span);
        if super::overlap(&self.barrier_span, &span) {
            for lane in each(self.distinct_lanes(access).0) {
                self.see_phase(access.at, Signal::Barrier(access.address(lane) as u32 & !7));
            }
        }
    }

    pub(super) fn note_polled_barrier(&mut self, address: u64) {
        const BYTES: u8 = 8;
        self.signals.barriers.add(address, BYTES);
        super::widen(&mut self.barrier_span, &(address..address + u64::from(BYTES)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_read_meets_the_flags_that_it_overlaps_and_no_neighbour() {
        let under = |address, bytes, widths| flags_under(address, bytes, widths).collect::<Vec<_>>();
        assert_eq!(under(12, 4, 4 | 8), [flag(12, 4), flag(8, 8)]);
        assert_eq!(under(8, 8, 4), [flag(8, 4), flag(12, 4)]);
        assert_eq!(under(9, 1, 1), [flag(9, 1)]);
    }
}
