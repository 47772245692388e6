//! Tells whether an allocation has changed, without reading it.

use super::{AllocationKind, DEVICE_ADDRESSES, Memory};
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Memory is read for a digest in pieces that fit a CPU's cache.
const PIECE_BYTES: u64 = 1 << 18;

/// No two states of any allocations have the same one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version(u64);

pub type Digest = blake3::Hash;

#[derive(Clone, Default)]
pub(super) struct Versions {
    clock: Arc<Mutex<Clock>>,
    /// The starts of the device allocations that other processes or other addresses show too.
    shared: HashSet<u64>,
}

#[derive(Default)]
struct Clock {
    now: u64,
    by_start: HashMap<u64, Version>,
    births: HashMap<u64, Version>,
}

impl Versions {
    fn clock(&self) -> MutexGuard<'_, Clock> {
        self.clock.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn change(&self, start: u64) {
        let mut clock = self.clock();
        clock.now += 1;
        let version = Version(clock.now);
        clock.by_start.insert(start, version);
        clock.births.entry(start).or_insert(version);
    }

    pub fn forget(&mut self, start: u64) {
        self.clock().by_start.remove(&start);
        self.clock().births.remove(&start);
        self.shared.remove(&start);
    }
}

impl Memory {
    /// Whoever writes to device memory, other than through [`Memory::write`], must call this.
    pub fn note_change(&self, address: u64) {
        self.holding(address, 1).into_iter().for_each(|allocation| self.versions.change(allocation.start));
    }

    /// From now on, the allocation that holds this address can change unseen.
    pub fn note_sharing(&mut self, address: u64) {
        let start = self.holding(address, 1).map(|allocation| allocation.start);
        self.versions.shared.extend(start);
    }

    /// Whether the host or another process can write there at any time.
    pub fn is_shared(&self, address: u64) -> bool {
        self.holding(address, 1).is_some_and(|allocation| {
            matches!(allocation.kind, AllocationKind::Pinned | AllocationKind::Managed)
                || self.versions.shared.contains(&allocation.start)
        })
    }

    /// That of the allocation that holds this address, or `None` if it can change unseen.
    pub fn version(&self, address: u64) -> Option<Version> {
        let allocation = self.holding(address, 1)?;
        let is_private = allocation.kind == AllocationKind::Device && !self.is_shared(address);
        self.versions.clock().by_start.get(&allocation.start).copied().filter(|_| is_private)
    }

    /// Tells the allocation that holds this address from others that have been there.
    pub fn birth(&self, address: u64) -> Option<Version> {
        self.versions.clock().births.get(&self.holding(address, 1)?.start).copied()
    }

    /// `None` unless one allocation holds all the bytes.
    pub fn digest(&self, range: &Range<u64>) -> Option<Digest> {
        self.holding(range.start, range.end - range.start)?;
        let mut hasher = blake3::Hasher::new();
        for start in range.clone().step_by(PIECE_BYTES as usize) {
            hasher.update(&self.arena.read(start - DEVICE_ADDRESSES.start, PIECE_BYTES.min(range.end - start)));
        }
        Some(hasher.finalize())
    }
}
