//! Allocations, copies and fills. We check a transfer, and the stand-in then does it.

use crate::device::Device;
use crate::status::Failure;
use crate::transfer_time::{Route, transfer_time};
use crate::wire::{Reply, Request};
use crate::{Event, PoolChange, Region, Status};
use warpsight_engine::{AllocationKind, DEVICE_ADDRESSES, Version};

/// `cudaMemoryType`
const UNREGISTERED: u64 = 0;
const HOST: u64 = 1;
const DEVICE: u64 = 2;
const MANAGED: u64 = 3;

/// The last fill of an allocation, and the version that it left.
#[derive(PartialEq, Eq)]
pub(crate) struct Fill {
    to: Region,
    value: u64,
    element_bytes: u64,
    version: Version,
}

impl Device<'_> {
    pub fn allocate(&mut self, request: &Request) -> Result<Reply, Failure> {
        let [bytes, ty, reserved, is_reservation] = request.words();
        if bytes == 0 {
            return Ok([0].into());
        }
        let kind = match ty {
            HOST => AllocationKind::Pinned,
            MANAGED => AllocationKind::Managed,
            _ => AllocationKind::Device,
        };
        if self.memory.holding(reserved, 1).is_some() {
            return Status::INVALID_VALUE.because("what the graph's last launch allocated here has not been freed");
        }
        let start = if reserved == 0 {
            self.memory.allocate(bytes, kind)
        } else {
            self.memory.allocate_at(reserved, bytes, kind)
        };
        let Some(start) = start else { return self.too_large(bytes) };
        self.reservations.extend((is_reservation != 0).then_some(start));
        self.tell(request, Event::Allocated { start });
        Ok([start].into())
    }

    /// The word that kernels set to steer a graph's conditional node.
    pub fn create_condition(&mut self) -> Result<Reply, Failure> {
        let start = self.memory.allocate(4, AllocationKind::Variable("a graph's condition".into()));
        start.map_or_else(|| self.too_large(4), |start| Ok([start].into()))
    }

    /// Chooses an address for a later allocation.
    pub fn reserve(&mut self, bytes: u64, alignment: u64) -> Result<Reply, Failure> {
        match self.memory.reserve(bytes.saturating_add(alignment)) {
            Some(start) => Ok([start.next_multiple_of(alignment.max(1))].into()),
            None => self.too_large(bytes),
        }
    }

    fn too_large(&self, bytes: u64) -> Result<Reply, Failure> {
        let available = self.memory.available();
        let bound = crate::room::bound(&self.memory);
        Status::MEMORY_ALLOCATION.because(format!("it asks for {bytes} bytes, and {available} are free ({bound})"))
    }

    /// Answers with how many bytes the host had mapped.
    pub fn free(&mut self, request: &Request) -> Result<Reply, Failure> {
        let [address, pinned, ordered, stream] = request.words();
        if address == 0 {
            return Ok([0].into());
        }
        let refusal = |reason: &str| Err(Failure::BadPointer { address, reason: reason.into() });
        let Some(allocation) = self.memory.holding(address, 0).filter(|it| it.start == address).cloned() else {
            return refusal("the pointer is not the start of a live allocation");
        };
        match (&allocation.kind, pinned != 0) {
            (AllocationKind::Device | AllocationKind::Managed, false) | (AllocationKind::Pinned, true) => {}
            (AllocationKind::Variable(_), _) => return refusal("a variable can't be freed"),
            (_, true) => return refusal("this memory needs cudaFree"),
            (_, false) => return refusal("pinned memory needs cudaFreeHost"),
        }
        let order = if ordered != 0 { Some(self.streams.issue(stream)?) } else { None };
        if order.is_none() {
            self.streams.synchronize();
        }
        self.memory.free(address);
        self.reservations.remove(&address);
        self.fills.remove(&address);
        self.tell(request, Event::Freed { start: address, ordered: order.as_ref() });
        Ok([if allocation.kind == AllocationKind::Device { 0 } else { allocation.bytes }].into())
    }

    pub fn change_pool(&mut self, request: &Request) -> Result<(), Failure> {
        use PoolChange::*;
        /// By the numbers that NVTX gives its calls.
        const CHANGES: [PoolChange; 6] = [AddPool, RemovePool, ResetPool, AddRegion, ResizeRegion, RemoveRegion];
        let [call, start, bytes] = request.words();
        let &change = CHANGES.get(call as usize).ok_or_else(|| Failure::Unsupported("this NVTX call".into()))?;
        self.tell(request, Event::Pool { change, start, bytes });
        Ok(())
    }

    pub fn pointer_type(&self, address: u64) -> u64 {
        self.memory.holding(address, 1).map_or(UNREGISTERED, |allocation| match allocation.kind {
            AllocationKind::Pinned => HOST,
            AllocationKind::Managed => MANAGED,
            AllocationKind::Device | AllocationKind::Heap | AllocationKind::Variable(_) => DEVICE,
        })
    }

    pub fn copy(&mut self, request: &Request) -> Result<(), Failure> {
        let [to, to_pitch, to_slice, from, from_pitch, from_slice, width, height, depth, kind, is_async, stream] =
            request.words();
        let to = Region { start: to, width, height, depth, pitch: to_pitch, slice: to_slice };
        let from = Region { start: from, pitch: from_pitch, slice: from_slice, ..to };
        // `cudaMemcpyKind`: host to host, host to device, device to host, device to device, or inferred.
        let (from_device, to_device) = match kind {
            0 | 4 => (false, false),
            1 => (false, true),
            2 => (true, false),
            3 => (true, true),
            _ => return Status::INVALID_DIRECTION.because(format!("{kind} is not a cudaMemcpyKind")),
        };
        if to.is_empty() {
            return Ok(());
        }
        self.check_region(to, "destination", to_device)?;
        self.check_region(from, "source", from_device)?;
        let order = self.streams.issue(stream)?;
        self.tell(request, Event::Transfer { to, from: Some(from), order: &order });
        self.memory.note_change(to.start);
        let [from_type, to_type] = [from, to].map(|region| self.pointer_type(region.start));
        let route = match (from_type, to_type) {
            (DEVICE | MANAGED, DEVICE | MANAGED) => Route::OnDevice,
            (UNREGISTERED, _) | (_, UNREGISTERED) => Route::Pageable,
            _ => Route::Pinned,
        };
        self.streams.now += transfer_time(self.gpu, route, to.bytes());
        let host_waits = to_type == UNREGISTERED || is_async == 0 && (from_type, to_type) != (DEVICE, DEVICE);
        if host_waits { self.streams.synchronize_stream(stream) } else { Ok(()) }
    }

    /// Answers with whether the memory holds this already, as when a benchmark flushes the cache in every round.
    pub fn fill(&mut self, request: &Request) -> Result<Reply, Failure> {
        let [start, pitch, slice, width, height, depth, stream, value, element_bytes] = request.words();
        let to = Region { start, width, height, depth, pitch, slice };
        if to.is_empty() {
            return Ok([1].into());
        }
        self.check_region(to, "destination", true)?;
        let order = self.streams.issue(stream)?;
        self.tell(request, Event::Transfer { to, from: None, order: &order });
        self.streams.now += transfer_time(self.gpu, Route::Fill, to.bytes());

        let allocation = self.memory.holding(start, 1).map_or(start, |allocation| allocation.start);
        let this_fill = || self.memory.version(start).map(|version| Fill { to, value, element_bytes, version });
        if this_fill().is_some_and(|fill| self.fills.get(&allocation) == Some(&fill)) {
            return Ok([1].into());
        }
        self.memory.note_change(start);
        self.fills.extend(this_fill().map(|fill| (allocation, fill)));
        Ok([0].into())
    }

    fn check_region(&self, region: Region, role: &str, must_be_device: bool) -> Result<(), Failure> {
        let Region { start, width, pitch, .. } = region;
        if width > pitch {
            return Status::INVALID_PITCH
                .because(format!("rows of {width} bytes are wider than the {role}'s pitch of {pitch}"));
        }
        let reason = match self.memory.holding(start, 1).map(|allocation| allocation.range().end - start) {
            Some(room) if region.span() <= room => return Ok(()),
            Some(room) => format!("it covers {} bytes, and the {role} has only {room}", region.span()),
            None if start != 0 && !must_be_device && !DEVICE_ADDRESSES.contains(&start) => return Ok(()),
            None => format!("the {role} is not device memory"),
        };
        Err(Failure::BadPointer { address: start, reason })
    }
}
