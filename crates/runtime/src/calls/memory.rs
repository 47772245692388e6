//! Allocation, registered host memory, and questions about pointers.

use crate::costs::{self, CallKind, MemoryKind};
use crate::host_memory::{PAGE, Registration, pages_within};
use crate::protocol::{calls, choice, record};
use crate::runtime::{Buffer, Runtime};
use crate::status::{Answer, bad_pointer, require};
use crate::{Event, Order, Origin, Status};
use std::ops::Range;
use warpsight_engine::AllocationKind;

/// `cudaMallocPitch` rounds rows up to the texture alignment.
const PITCH_UNIT: u64 = 512;
const PORTABLE: u32 = 1;
const MAPPED: u32 = 2;

calls!(
    allocate,
    allocate_rows,
    free,
    memory_info,
    describe_pointer,
    host_flags,
    device_pointer_of,
    register_host_memory;
    survive_faults: unregister_host_memory
);

choice! {
    /// In the order of `cudaMemoryType`.
    enum MemoryType {
        Unregistered,
        Host,
        Device,
        Managed,
    }
}

record! {
    struct Rows {
        start: u64,
        pitch: u64,
    }
}

record! {
    struct MemoryInfo {
        available: u64,
        total: u64,
    }
}

record! {
    struct PointerDescription {
        memory_type: MemoryType,
        device: i32,
        on_device: u64,
        on_host: u64,
        /// Those of its allocation.
        start: u64,
        bytes: u64,
    }
}

record! {
    /// The stand-in makes the host's `shared` pages the device's own, and keeps the other bytes in step.
    struct Registered {
        on_device: u64,
        shared_start: u64,
        shared_bytes: u64,
    }
}

impl Runtime<'_> {
    /// It is at the `reserved` address if that is not 0.
    pub(crate) fn add_buffer(&mut self, bytes: u64, kind: AllocationKind, reserved: u64, device: usize) -> Answer<u64> {
        let is_on_device = kind == AllocationKind::Device;
        let start = match reserved {
            _ if is_on_device && bytes > self.available_on(device) => None,
            0 => self.memory_mut().allocate(bytes, kind),
            _ => self.memory_mut().allocate_at(reserved, bytes, kind),
        };
        let Some(start) = start else { return self.too_large(bytes) };
        self.buffers.insert(start, Buffer { device, host_flags: MAPPED, ..Buffer::default() });
        self.devices[device].allocated += if is_on_device { bytes } else { 0 };
        Ok(start)
    }

    fn available_on(&self, device: usize) -> u64 {
        self.memory.available().min(self.gpu.memory_bytes.saturating_sub(self.devices[device].allocated))
    }

    pub(crate) fn too_large<T>(&self, bytes: u64) -> Answer<T> {
        let (available, bound) = (self.available_on(self.caller.device), crate::room::bound(&self.memory));
        Status::MEMORY_ALLOCATION.because(format!("it asks for {bytes} bytes, and {available} are free ({bound})"))
    }

    /// The allocation is gone at once. It is `ordered` in a stream, or else the device has been waited for.
    pub(crate) fn release(&mut self, start: u64, origin: &Origin, ordered: Option<&Order>) {
        let (Some(buffer), Some(allocation)) = (self.buffers.remove(&start), self.memory.holding(start, 0).cloned())
        else {
            return;
        };
        if allocation.kind == AllocationKind::Device {
            self.devices[buffer.device].allocated =
                self.devices[buffer.device].allocated.saturating_sub(allocation.bytes);
        }
        self.pools.forget(start);
        self.advice.remove(&start);
        self.host_memory.remove(start);
        self.memory_mut().free(start);
        self.tell_of(origin, Event::Freed { start, ordered });
    }

    pub(crate) fn allocate(&mut self, bytes: u64, memory_type: MemoryType, flags: u32) -> Answer<u64> {
        self.refuse_during_capture()?;
        let (kind, costs_as, has_valid_flags) = match memory_type {
            MemoryType::Host => (AllocationKind::Pinned, MemoryKind::Pinned, flags < 8),
            MemoryType::Managed => (AllocationKind::Managed, MemoryKind::Managed, matches!(flags, 1 | 2)),
            _ => (AllocationKind::Device, MemoryKind::Device, true),
        };
        require(has_valid_flags, "it has a flag that does not exist, or lacks one that it needs")?;
        if bytes == 0 {
            return Ok(0);
        }
        let start = self.add_buffer(bytes, kind, 0, self.caller.device)?;
        if costs_as != MemoryKind::Device {
            self.host_memory.expose(start..start + bytes);
        }
        if let (MemoryType::Host, Some(buffer)) = (memory_type, self.buffers.get_mut(&start)) {
            buffer.host_flags |= flags & !PORTABLE;
        }
        self.charge(CallKind::Allocation, bytes, costs::allocation_times(costs_as, bytes)[0]);
        self.tell(Event::Allocated { start });
        Ok(start)
    }

    fn allocate_rows(&mut self, width: u64, height: u64, depth: u64) -> Answer<Rows> {
        let pitch = width.checked_next_multiple_of(PITCH_UNIT).unwrap_or(u64::MAX);
        let start = self.allocate(pitch.saturating_mul(height).saturating_mul(depth), MemoryType::Device, 0)?;
        Ok(Rows { start, pitch })
    }

    /// The allocation that starts at this address, if this sort of call can free it.
    pub(crate) fn freeable(&self, start: u64, is_for_host: bool) -> Answer<(MemoryKind, u64)> {
        let Some(allocation) = self.memory.holding(start, 0).filter(|it| it.start == start) else {
            return bad_pointer(start, "the pointer is not the start of a live allocation");
        };
        let is_registered = self.host_memory.on_host(start).is_some_and(|on_host| on_host != start);
        match (&allocation.kind, is_for_host) {
            _ if is_registered => bad_pointer(start, "registered memory needs cudaHostUnregister"),
            (AllocationKind::Device, false) => Ok((MemoryKind::Device, allocation.bytes)),
            (AllocationKind::Managed, false) => Ok((MemoryKind::Managed, allocation.bytes)),
            (AllocationKind::Pinned, true) => Ok((MemoryKind::Pinned, allocation.bytes)),
            (AllocationKind::Variable(_), _) => bad_pointer(start, "a variable can't be freed"),
            (_, true) => bad_pointer(start, "this memory needs cudaFree"),
            (_, false) => bad_pointer(start, "pinned memory needs cudaFreeHost"),
        }
    }

    pub(crate) fn free(&mut self, start: u64, is_for_host: bool) -> Answer<()> {
        if self.caller.awaits.is_none() {
            self.refuse_during_capture()?;
        }
        if start == 0 {
            return Ok(());
        }
        let (kind, bytes) = self.freeable(start, is_for_host)?;
        self.wait_and_release(start, kind, bytes)
    }

    fn wait_and_release(&mut self, start: u64, kind: MemoryKind, bytes: u64) -> Answer<()> {
        self.wait_for_all_devices()?;
        self.charge(CallKind::Free, bytes, costs::allocation_times(kind, bytes)[1]);
        self.pools.note_free_issued(start);
        self.release(start, &self.caller.origin.clone(), None);
        Ok(())
    }

    fn memory_info(&mut self) -> Answer<MemoryInfo> {
        Ok(MemoryInfo { available: self.available_on(self.caller.device), total: self.gpu.memory_bytes })
    }

    pub(crate) fn memory_type(&self, address: u64) -> MemoryType {
        match self.memory.holding(self.host_memory.on_device(address), 1).map(|allocation| &allocation.kind) {
            None if self.pools.end_of_reserved(address).is_some() => MemoryType::Device,
            None => MemoryType::Unregistered,
            Some(AllocationKind::Pinned) => MemoryType::Host,
            Some(_) if self.host_memory.is_visible(address) => MemoryType::Managed,
            Some(_) => MemoryType::Device,
        }
    }

    pub(crate) fn describe_pointer(&mut self, pointer: u64) -> Answer<PointerDescription> {
        /// `cudaInvalidDeviceId`
        const NO_DEVICE: i32 = -2;
        let (memory_type, on_device) = (self.memory_type(pointer), self.host_memory.on_device(pointer));
        if memory_type == MemoryType::Unregistered {
            return Ok(PointerDescription { device: NO_DEVICE, on_host: pointer, ..PointerDescription::default() });
        }
        let registered = self.host_memory.registration_of(pointer).map(|registration| registration.host.clone());
        let whole = registered.or(self.memory.holding(on_device, 1).map(|it| it.range())).unwrap_or_default();
        Ok(PointerDescription {
            memory_type,
            device: self.buffer_holding(on_device).map_or(self.caller.device, |buffer| buffer.device) as i32,
            on_device,
            on_host: self.host_memory.on_host(on_device).unwrap_or(0),
            start: whole.start,
            bytes: whole.end - whole.start,
        })
    }

    fn host_flags(&mut self, pointer: u64) -> Answer<u32> {
        let on_device = self.host_memory.on_device(pointer);
        match self.buffer_holding(on_device).filter(|_| self.host_memory.is_visible(on_device)) {
            Some(buffer) => Ok(buffer.host_flags),
            None => bad_pointer(pointer, "the memory is neither pinned nor registered"),
        }
    }

    fn device_pointer_of(&mut self, pointer: u64, flags: u32) -> Answer<u64> {
        require(flags == 0, "its flags must be 0")?;
        if self.memory_type(pointer) != MemoryType::Host {
            return bad_pointer(pointer, "the memory is neither pinned nor registered");
        }
        Ok(self.host_memory.on_device(pointer))
    }

    /// The whole pages of these bytes if they are the program's alone, which can be swapped for the device's.
    fn swappable_pages(&self, bytes: &Range<u64>) -> Answer<Range<u64>> {
        let mut mappings = self.host.mappings();
        mappings.retain(|(addresses, _)| addresses.start < bytes.end && bytes.start < addresses.end);
        let readable = mappings.iter().filter(|(_, about)| about.starts_with('r'));
        let covered: u64 = readable.map(|(it, _)| it.end.min(bytes.end) - it.start.max(bytes.start)).sum();
        require(covered == bytes.end - bytes.start, "the host does not have all of this memory")?;
        let is_private = mappings.iter().all(|(_, about)| about.starts_with("rw-p") && !about.ends_with("[stack]"));
        Ok(if is_private { pages_within(bytes) } else { 0..0 })
    }

    fn register_host_memory(&mut self, pointer: u64, bytes: u64, flags: u32) -> Answer<Registered> {
        self.refuse_during_capture()?;
        require(
            pointer != 0 && bytes != 0 && flags < 16,
            "it has a null pointer, no bytes, or a flag that does not exist",
        )?;
        let host = pointer..pointer.saturating_add(bytes);
        let last_before_end = self.host_memory.registrations.range(..host.end).next_back();
        if last_before_end.is_some_and(|(_, other)| other.host.end > pointer) {
            return Status::ALREADY_REGISTERED.because("the memory is registered already");
        }
        require(self.memory_type(pointer) == MemoryType::Unregistered, "the memory is CUDA's own")?;
        let shared = self.swappable_pages(&host)?;
        let offset = pointer % *PAGE;
        let allocation = self.add_buffer(offset + bytes, AllocationKind::Pinned, 0, self.caller.device)?;
        let on_device = allocation + offset;
        self.host_memory.register(Registration { host, on_device, allocation }, shared.clone());
        self.charge(CallKind::Allocation, bytes, costs::allocation_times(MemoryKind::Registered, bytes)[0]);
        self.tell(Event::Allocated { start: allocation });
        Ok(Registered { on_device, shared_start: shared.start, shared_bytes: shared.end - shared.start })
    }

    /// The stand-in asks twice: to wait for the device, and once it has `taken_back` the pages.
    fn unregister_host_memory(&mut self, pointer: u64, taken_back: bool) -> Answer<()> {
        let Some(Registration { host, allocation, .. }) = self.host_memory.registration_of(pointer).cloned() else {
            require(
                pointer != 0 && self.memory_type(pointer) == MemoryType::Unregistered,
                "the memory was not registered",
            )?;
            return Status::NOT_REGISTERED.because("the memory is not registered");
        };
        require(host.start == pointer, "the pointer is not the one that was registered")?;
        if taken_back {
            return self.wait_and_release(allocation, MemoryKind::Registered, host.end - host.start);
        }
        self.wait_for_all_devices()
    }

    /// Any device may be using memory that is about to go.
    fn wait_for_all_devices(&mut self) -> Answer<()> {
        let devices = 0..self.devices.len();
        self.wait_for(|runtime| devices.flat_map(|device| runtime.streams.frontier_of_device(device)).collect())
    }
}
