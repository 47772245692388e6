//! Stream-ordered allocation. Addresses are not reused, so that stale pointers are caught, and a pool only keeps count.

use super::managed::Location;
use super::submit::{Destination, Target};
use crate::costs::{self, CallKind};
use crate::protocol::{NodeId, PoolId, calls, record};
use crate::runtime::Runtime;
use crate::schedule::Job;
use crate::status::{Answer, Failure, bad_pointer, require};
use crate::work::{Step, Work};
use crate::{Event, Status};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use warpsight_engine::AllocationKind;

/// `cudaMemPoolAttr`. The first three are policies of reuse.
const RELEASE_THRESHOLD: u32 = 4;
const RESERVED: u32 = 5;
const MOST_RESERVED: u32 = 6;
const USED: u32 = 7;
const MOST_USED: u32 = 8;
/// `cudaMemLocationTypeDevice`, `cudaMemAllocationTypePinned` and `cudaMemAccessFlagsProtReadWrite`
const ON_DEVICE: u32 = 1;
const PINNED: u32 = 1;
const READ_WRITE: u32 = 3;

calls!(
    allocate_in_stream,
    free_in_stream,
    create_pool,
    destroy_pool,
    default_pool,
    current_pool,
    set_current_pool,
    graph_pool,
    pool_attribute,
    set_pool_attribute,
    trim_pool,
    set_pool_access,
    pool_access
);

record! {
    struct Allocated {
        start: u64,
        node: NodeId,
    }
}

#[derive(Default)]
struct Pool {
    device: usize,
    /// What it gives out, if that is not device memory.
    visible_kind: Option<AllocationKind>,
    used: u64,
    most_used: u64,
    reserved: u64,
    most_reserved: u64,
    release_threshold: u64,
    policies_off: BTreeSet<u32>,
    guests: BTreeSet<usize>,
}

impl Pool {
    fn trim(&mut self, kept: u64) {
        self.reserved = self.reserved.min(kept).max(self.used);
    }
}

/// Addresses that a graph's allocation has in every launch.
pub(crate) struct Reserved {
    bytes: u64,
    /// As far as the calls so far go, whatever has run.
    pub is_live: bool,
}

pub(crate) struct Pools {
    all: HashMap<PoolId, Pool>,
    /// By device.
    current: Vec<PoolId>,
    /// Each allocation's pool and bytes, by its start.
    pooled: HashMap<u64, (PoolId, u64)>,
    pub reserved: BTreeMap<u64, Reserved>,
}

fn default_pool(device: usize) -> PoolId {
    PoolId(0x100 + 2 * device as u64)
}

fn graph_pool(device: usize) -> PoolId {
    PoolId(default_pool(device).0 + 1)
}

impl Pools {
    pub fn new(devices: usize) -> Self {
        let mut all = HashMap::new();
        for device in 0..devices {
            all.insert(default_pool(device), Pool { device, ..Pool::default() });
            all.insert(graph_pool(device), Pool { device, release_threshold: u64::MAX, ..Pool::default() });
        }
        Pools {
            all,
            current: (0..devices).map(default_pool).collect(),
            pooled: HashMap::new(),
            reserved: BTreeMap::new(),
        }
    }

    fn get(&mut self, id: PoolId) -> Answer<&mut Pool> {
        self.all
            .get_mut(&id)
            .map_or_else(|| Status::INVALID_VALUE.because("the pool was destroyed, or never created"), Ok)
    }

    fn add(&mut self, id: PoolId, start: u64, bytes: u64) -> Answer<()> {
        let pool = self.get(id)?;
        pool.used += bytes;
        pool.most_used = pool.most_used.max(pool.used);
        pool.reserved = pool.reserved.max(pool.used);
        pool.most_reserved = pool.most_reserved.max(pool.reserved);
        self.pooled.insert(start, (id, bytes));
        Ok(())
    }

    pub fn forget(&mut self, start: u64) {
        if let Some((id, bytes)) = self.pooled.remove(&start)
            && let Some(pool) = self.all.get_mut(&id)
        {
            pool.used -= bytes;
            pool.trim(pool.release_threshold);
        }
    }

    pub fn note_free_issued(&mut self, start: u64) {
        self.reserved.entry(start).and_modify(|reserved| reserved.is_live = false);
    }

    pub fn end_of_reserved(&self, address: u64) -> Option<u64> {
        let (start, reserved) = self.reserved.range(..=address).next_back()?;
        Some(start + reserved.bytes).filter(|&end| address < end)
    }

    /// Whether another device may reach an allocation. `None` unless it is from a pool that can say.
    pub fn grants(&self, start: u64, device: usize) -> Option<bool> {
        let (id, _) = self.pooled.get(&start)?;
        Some(self.reserved.contains_key(&start) || self.all.get(id)?.guests.contains(&device))
    }
}

impl Runtime<'_> {
    /// With no pool, it is the current one of the stream's device.
    pub(crate) fn allocate_in_stream(&mut self, target: Target, pool: PoolId, bytes: u64) -> Answer<Allocated> {
        let destination = self.destination(&target)?;
        let Destination::Stream(stream) = destination else {
            let Some(start) = self.memory_mut().reserve(bytes) else { return self.too_large(bytes) };
            self.pools.reserved.insert(start, Reserved { bytes, is_live: false });
            return Ok(Allocated { start, node: self.submit(target, destination, Work::Allocate { start, bytes })? });
        };
        self.refuse_during_capture()?;
        let id = if pool == PoolId(0) { self.pools.current[self.streams.get(stream)?.device] } else { pool };
        let Pool { device, ref visible_kind, .. } = *self.pools.get(id)?;
        let visible_kind = visible_kind.clone();
        if bytes == 0 {
            return Ok(Allocated::default());
        }
        let start = self.add_buffer(bytes, visible_kind.clone().unwrap_or(AllocationKind::Device), 0, device)?;
        if visible_kind.is_some() {
            self.host_memory.expose(start..start + bytes);
        }
        self.pools.add(id, start, bytes)?;
        let point = self.enqueue(stream, Vec::new(), None)?;
        self.charge(CallKind::Pooled, bytes, costs::POOLED_ALLOCATION);
        self.tell(Event::Allocated { start });
        self.tell(Event::AllocatedInStream { start, order: &point.order });
        Ok(Allocated { start, node: NodeId(0) })
    }

    pub(crate) fn run_graph_allocation(&mut self, job: &Job, step: &Step, start: u64, bytes: u64) -> Answer<()> {
        if bytes == 0 {
            return Ok(());
        }
        self.add_buffer(bytes, AllocationKind::Device, start, step.device)?;
        self.pools.add(graph_pool(step.device), start, bytes)?;
        self.tell_of(&step.origin, Event::Allocated { start });
        self.tell_of(&step.origin, Event::AllocatedInStream { start, order: &job.point.order });
        Ok(())
    }

    pub(crate) fn free_in_stream(&mut self, target: Target, start: u64) -> Answer<NodeId> {
        let destination = self.destination(&target)?;
        let is_graphs = self.pools.reserved.get(&start).map(|reserved| reserved.is_live);
        match destination {
            _ if start == 0 => return Ok(NodeId(0)),
            Destination::Stream(_) => self.refuse_during_capture()?,
            _ if is_graphs.is_none() => return bad_pointer(start, "a graph can free only what a graph has allocated"),
            _ => return self.submit(target, destination, Work::Free(start)),
        }
        if is_graphs != Some(true) && !self.pools.pooled.contains_key(&start) {
            self.freeable(start, false)?;
        }
        self.pools.note_free_issued(start);
        self.charge(CallKind::Pooled, 0, costs::POOLED_ALLOCATION);
        self.submit(target, destination, Work::Free(start))
    }

    /// `kind` is a `cudaMemAllocationType`.
    fn create_pool(&mut self, kind: u32, location: Location) -> Answer<PoolId> {
        require(matches!(kind, 1 | 2), "the pool's type of allocation is not valid")?;
        let device = if location.kind == ON_DEVICE { self.device_numbered(location.id)? } else { self.caller.device };
        let visible_kind = match (kind, location.kind) {
            (PINNED, ON_DEVICE) => None,
            (PINNED, _) => Some(AllocationKind::Pinned),
            _ => Some(AllocationKind::Managed),
        };
        let id = PoolId(self.new_handle());
        self.pools.all.insert(id, Pool { device, visible_kind, ..Pool::default() });
        Ok(id)
    }

    fn destroy_pool(&mut self, id: PoolId) -> Answer<()> {
        let device = self.pools.get(id)?.device;
        require(id != default_pool(device), "the default pool can't be destroyed")?;
        self.pools.all.remove(&id);
        if self.pools.current[device] == id {
            self.pools.current[device] = default_pool(device);
        }
        Ok(())
    }

    fn default_pool(&mut self, device: i32) -> Answer<PoolId> {
        self.device_numbered(device).map(default_pool)
    }

    fn graph_pool(&mut self, device: i32) -> Answer<PoolId> {
        self.device_numbered(device).map(graph_pool)
    }

    fn current_pool(&mut self, device: i32) -> Answer<PoolId> {
        Ok(self.pools.current[self.device_numbered(device)?])
    }

    fn set_current_pool(&mut self, device: i32, id: PoolId) -> Answer<()> {
        let device = self.device_numbered(device)?;
        require(self.pools.get(id)?.device == device, "the pool is another device's")?;
        self.pools.current[device] = id;
        Ok(())
    }

    pub(crate) fn pool_attribute(&mut self, id: PoolId, which: u32) -> Answer<u64> {
        let pool = self.pools.get(id)?;
        match which {
            1..RELEASE_THRESHOLD => Ok((!pool.policies_off.contains(&which)).into()),
            RELEASE_THRESHOLD => Ok(pool.release_threshold),
            RESERVED => Ok(pool.reserved),
            MOST_RESERVED => Ok(pool.most_reserved),
            USED => Ok(pool.used),
            MOST_USED => Ok(pool.most_used),
            _ => Status::INVALID_VALUE.because("there is no such attribute"),
        }
    }

    fn set_pool_attribute(&mut self, id: PoolId, which: u32, value: u64) -> Answer<()> {
        let pool = self.pools.get(id)?;
        match (which, value) {
            (1..RELEASE_THRESHOLD, 0) => _ = pool.policies_off.insert(which),
            (1..RELEASE_THRESHOLD, _) => _ = pool.policies_off.remove(&which),
            (RELEASE_THRESHOLD, _) => pool.release_threshold = value,
            (MOST_RESERVED, 0) => pool.most_reserved = pool.reserved,
            (MOST_USED, 0) => pool.most_used = pool.used,
            _ => return Status::INVALID_VALUE.because("this attribute can't be set, or can only be set to 0"),
        }
        Ok(())
    }

    fn trim_pool(&mut self, id: PoolId, kept: u64) -> Answer<()> {
        self.pools.get(id)?.trim(kept);
        Ok(())
    }

    fn set_pool_access(&mut self, id: PoolId, location: Location, flags: u32) -> Answer<()> {
        if location.kind != ON_DEVICE {
            return Err(Failure::Unsupported("the host's access to a pool".into()));
        }
        let device = self.device_numbered(location.id)?;
        let guests = &mut self.pools.get(id)?.guests;
        if flags == 0 {
            guests.remove(&device);
        } else {
            guests.insert(device);
        }
        Ok(())
    }

    fn pool_access(&mut self, id: PoolId, device: i32) -> Answer<u32> {
        let device = self.device_numbered(device)?;
        let pool = self.pools.get(id)?;
        Ok(if pool.device == device || pool.guests.contains(&device) { READ_WRITE } else { 0 })
    }
}
