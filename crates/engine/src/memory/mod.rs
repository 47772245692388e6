//! Device memory: one sparse shared file that the host program maps too, and the allocations in it.

mod arena;
mod by_pattern;
mod bytes;
mod heap;
mod movers;
mod pattern;
mod versions;

pub(crate) use arena::Window;
pub use by_pattern::ByPattern;
pub(crate) use bytes::{Bytes, BytesMut, Contents, in_order};
pub(crate) use movers::{Mover, Operands};
pub use pattern::Pattern;
pub use versions::{Digest, Version};

use crate::execute::ParameterBuffers;
use crate::texture::Texture;
use arena::Arena;
use heap::Heap;
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::sync::Arc;

/// Linux leaves this range empty, so a host process can map managed memory at its device address.
pub const DEVICE_ADDRESSES: Range<u64> = 0x2000_0000_0000..0x2400_0000_0000;
/// Allocations start at a multiple of this, with at least as much unused between them.
const SPACING: u64 = 1 << 16;
const FREED_REMEMBERED: usize = 1 << 16;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AllocationKind {
    Device,
    Pinned,
    Managed,
    /// From `malloc` or `new` in device code.
    Heap,
    /// A module's, by name.
    Variable(Arc<str>),
}

#[derive(Clone, Debug)]
pub struct Allocation {
    pub start: u64,
    pub bytes: u64,
    pub kind: AllocationKind,
    pub freed: bool,
}

impl Allocation {
    pub fn range(&self) -> Range<u64> {
        self.start..self.start + self.bytes
    }

    /// In bytes, and 0 within it.
    pub fn distance(&self, address: u64) -> u64 {
        self.start.saturating_sub(address) + address.saturating_sub(self.range().end)
    }
}

/// A clone shares the bytes, and keeps the allocations as they were.
#[derive(Clone)]
pub struct Memory {
    arena: Arena,
    /// Freed ones stay, and addresses are reused as late as possible, so that a stale pointer is recognised.
    allocations: BTreeMap<u64, Allocation>,
    freed: VecDeque<u64>,
    next: u64,
    /// Of the addresses that are mapped.
    end: u64,
    capacity: u64,
    available: u64,
    pub(crate) heap: Option<Arc<Heap>>,
    pub(crate) child_parameters: Option<Arc<ParameterBuffers>>,
    /// Where kernels that take their parameters' address find them, or 0.
    pub(crate) parameters: u64,
    /// By handle, less 1.
    textures: Vec<Option<Texture>>,
    textures_destroyed: u64,
    versions: versions::Versions,
}

impl Memory {
    pub fn new(capacity: u64) -> std::io::Result<Memory> {
        Memory::within(DEVICE_ADDRESSES.end - DEVICE_ADDRESSES.start, capacity)
    }

    /// Uses only the first `address_bytes` of the [`DEVICE_ADDRESSES`].
    pub fn within(address_bytes: u64, capacity: u64) -> std::io::Result<Memory> {
        Ok(Memory {
            arena: Arena::new(address_bytes)?,
            allocations: BTreeMap::new(),
            freed: VecDeque::new(),
            next: DEVICE_ADDRESSES.start + SPACING,
            end: DEVICE_ADDRESSES.start + address_bytes,
            capacity,
            available: capacity,
            heap: None,
            child_parameters: None,
            parameters: 0,
            textures: Vec::new(),
            textures_destroyed: 0,
            versions: Default::default(),
        })
    }

    /// Offset 0 of this file is the first of the [`DEVICE_ADDRESSES`].
    pub fn file(&self) -> BorrowedFd<'_> {
        self.arena.file()
    }

    pub fn address_bytes(&self) -> u64 {
        self.end - DEVICE_ADDRESSES.start
    }

    pub fn allocated(&self) -> u64 {
        self.capacity - self.available
    }

    pub fn available(&self) -> u64 {
        self.available
    }

    /// The new memory holds zeros.
    pub fn allocate(&mut self, bytes: u64, kind: AllocationKind) -> Option<u64> {
        let start = self.reserve(bytes)?;
        self.allocate_at(start, bytes, kind)
    }

    /// Addresses that no allocation will take until all others have been used.
    pub fn reserve(&mut self, bytes: u64) -> Option<u64> {
        let room = (bytes <= self.available).then(|| bytes.next_multiple_of(SPACING) + SPACING)?;
        let start = self.gap(self.next, room).or_else(|| self.gap(DEVICE_ADDRESSES.start + SPACING, room))?;
        self.next = start + room;
        Some(start)
    }

    pub fn allocate_at(&mut self, start: u64, bytes: u64, kind: AllocationKind) -> Option<u64> {
        let remaining = self.available.checked_sub(bytes)?;
        let room = bytes.next_multiple_of(SPACING) + SPACING;
        self.gap(start, room).filter(|&free| free == start && self.holding(start, 1).is_none())?;
        let stale: Vec<_> = self.allocations.range(start..start + room).map(|(&start, _)| start).collect();
        for start in stale {
            self.allocations.remove(&start);
        }
        self.allocations.insert(start, Allocation { start, bytes, kind, freed: false });
        self.available = remaining;
        self.versions.change(start);
        Some(start)
    }

    /// Makes whole pages of device memory those of a file, from an offset on.
    pub fn alias(&mut self, start: u64, bytes: u64, file: &std::fs::File, offset: u64) -> std::io::Result<()> {
        self.note_sharing(start);
        self.arena.alias(start.wrapping_sub(DEVICE_ADDRESSES.start), bytes, file, offset)
    }

    fn gap(&self, mut start: u64, room: u64) -> Option<u64> {
        for taken in self.allocations.range(start..).map(|(_, it)| it).filter(|it| !it.freed) {
            if start + room <= taken.start {
                break;
            }
            start = taken.range().end.next_multiple_of(SPACING) + SPACING;
        }
        (start + room <= self.end).then_some(start)
    }

    pub fn free(&mut self, start: u64) {
        self.clear(start);
        let Some(allocation) = self.allocations.get_mut(&start).filter(|it| !it.freed) else { return };
        allocation.freed = true;
        self.available += allocation.bytes;
        self.freed.push_back(start);
        self.versions.forget(start);
        if self.freed.len() > FREED_REMEMBERED
            && let Some(oldest) =
                self.freed.pop_front().filter(|start| self.allocations.get(start).is_some_and(|it| it.freed))
        {
            self.allocations.remove(&oldest);
        }
    }

    /// Sets an allocation to zeros and gives its pages back.
    pub fn clear(&self, start: u64) {
        if let Some(allocation) = self.allocations.get(&start) {
            self.note_change(start);
            self.arena.discard(start - DEVICE_ADDRESSES.start, allocation.bytes.next_multiple_of(SPACING));
        }
    }

    pub fn live(&self) -> impl Iterator<Item = &Allocation> {
        self.live_from(0)
    }

    pub fn live_from(&self, address: u64) -> impl Iterator<Item = &Allocation> {
        self.allocations.range(address..).map(|(_, allocation)| allocation).filter(|allocation| !allocation.freed)
    }

    /// The live allocation that holds all of these bytes.
    pub fn holding(&self, address: u64, bytes: u64) -> Option<&Allocation> {
        let (_, allocation) = self.allocations.range(..=address).next_back()?;
        (!allocation.freed && address.checked_add(bytes)? <= allocation.range().end).then_some(allocation)
    }

    /// As [`Memory::holding`], but in the heap it is the block.
    pub(crate) fn extent(&self, address: u64, bytes: u64) -> Option<Range<u64>> {
        match self.heap_block(address) {
            Some(block) => Some(block.range()).filter(|range| !block.freed && address + bytes <= range.end),
            None => self.holding(address, bytes).map(Allocation::range),
        }
    }

    /// The block, live or freed, that an address in the heap lies in or follows.
    pub fn heap_block(&self, address: u64) -> Option<Allocation> {
        self.heap.as_ref()?.block_at(address)
    }

    /// Forgets all that `work` allocates and frees in the heap.
    pub fn with_heap_restored<T>(&self, work: impl FnOnce() -> T) -> T {
        match &self.heap {
            Some(heap) => heap.restored_after(work),
            None => work(),
        }
    }

    /// Sets aside what a driver would for this program. A heap keeps the size that it first had.
    pub fn provide_for(&mut self, program: &crate::Program, heap_limit: u64) {
        const MOST_PARAMETER_BYTES: u64 = 1 << 15;
        if program.uses_heap && self.heap.is_none() {
            let bytes = heap_limit.saturating_mul(2);
            let start = self.allocate(bytes, AllocationKind::Variable("the device heap".into()));
            self.heap = start.map(|start| Arc::new(Heap::new(start..start + bytes)));
        }
        if program.uses_device_runtime && self.child_parameters.is_none() {
            let start = self.allocate(ParameterBuffers::BYTES, AllocationKind::Variable("children's arguments".into()));
            self.child_parameters = start.map(|start| Arc::new(ParameterBuffers::new(start)));
        }
        if program.takes_parameters_address && self.parameters == 0 {
            let kind = AllocationKind::Variable("the kernel's parameters".into());
            self.parameters = self.allocate(MOST_PARAMETER_BYTES, kind).unwrap_or(0);
        }
    }

    /// Whether [`Memory::provide_for`] would change nothing.
    pub fn has_provided_for(&self, program: &crate::Program) -> bool {
        (self.heap.is_some() || !program.uses_heap)
            && (self.child_parameters.is_some() || !program.uses_device_runtime)
            && (self.parameters != 0 || !program.takes_parameters_address)
    }

    /// Forgets the heap and all texture objects, as a reset of the device does.
    pub fn reset_objects(&mut self) {
        self.heap.take().into_iter().for_each(|heap| self.free(heap.range.start));
        self.textures.fill(None);
        self.textures_destroyed += 1;
    }

    /// Returns its handle, which is never used again.
    pub fn add_texture(&mut self, texture: Texture) -> u64 {
        self.textures.push(Some(texture));
        self.textures.len() as u64
    }

    pub fn remove_texture(&mut self, handle: u64) -> Option<Texture> {
        self.textures_destroyed += 1;
        self.textures.get_mut(handle.checked_sub(1)? as usize)?.take()
    }

    /// While this stays the same, so does every texture that has been used.
    pub fn textures_destroyed(&self) -> u64 {
        self.textures_destroyed
    }

    pub(crate) fn texture(&self, handle: u32) -> Option<&Texture> {
        self.textures.get(handle.checked_sub(1)? as usize)?.as_ref()
    }

    /// The allocation, live or freed, that a bad device address was most likely meant for.
    pub fn nearest(&self, address: u64) -> Option<&Allocation> {
        let near = [self.allocations.range(..=address).next_back(), self.allocations.range(address..).next()];

        near.into_iter()
            .flatten()
            .map(|(_, it)| it)
            .min_by_key(|it| it.distance(address))
            .filter(|_| DEVICE_ADDRESSES.contains(&address))
    }

    pub fn read(&self, address: u64, bytes: u64) -> Option<Vec<u8>> {
        self.holding(address, bytes)?;
        Some(self.arena.read(address - DEVICE_ADDRESSES.start, bytes))
    }

    /// Does nothing unless one allocation holds all the bytes.
    pub fn write(&self, address: u64, bytes: &[u8]) {
        if self.holding(address, bytes.len() as u64).is_some() {
            self.note_change(address);
            self.arena.write(address - DEVICE_ADDRESSES.start, bytes);
        }
    }

    /// Both runs of bytes must lie within the device's addresses. They may overlap.
    pub fn copy(&self, to: u64, from: u64, bytes: u64) {
        self.arena.copy(to - DEVICE_ADDRESSES.start, from - DEVICE_ADDRESSES.start, bytes);
    }

    /// Repeats an element over bytes that lie within the device's addresses.
    pub fn fill(&self, to: u64, element: &[u8], bytes: u64) {
        self.arena.fill(to - DEVICE_ADDRESSES.start, element, bytes);
    }

    #[inline(always)]
    pub(crate) fn window(&self, address: u64, bytes: u32) -> Window<'_> {
        self.arena.window(address - DEVICE_ADDRESSES.start, bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn freed_addresses_are_recognised_and_only_reused_when_the_space_runs_out() {
        let size = 1 << 40;
        let mut memory = Memory::new(2 * size).unwrap();
        let kept = memory.allocate(8, AllocationKind::Device).unwrap();
        memory.write(kept, &[1, 2]);
        let starts = [(); 4].map(|()| {
            let start = memory.allocate(size, AllocationKind::Device).unwrap();
            memory.free(start);
            assert!(memory.holding(start, 1).is_none() && memory.nearest(start + 9).unwrap().freed);
            start
        });
        assert!(starts[..3].is_sorted() && starts[3] == starts[0]);
        assert_eq!(memory.read(kept, 3), Some(vec![1, 2, 0]));
        assert_eq!(memory.allocate(2 * size, AllocationKind::Device), None);
    }
}
