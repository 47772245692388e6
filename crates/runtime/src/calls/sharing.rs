//! Device memory that other processes or other addresses share, and the reserved addresses that it is mapped at.

use crate::protocol::{calls, record};
use crate::runtime::Runtime;
use crate::status::{Answer, bad_pointer, require};
use crate::{Event, Region, Status};
use warpsight_engine::AllocationKind;

const GRANULARITY: u64 = 2 << 20;

calls!(export_memory, reserve_addresses, check_granular, grant_access, granted_access; survive_faults: alias);

record! {
    struct Exported {
        start: u64,
        bytes: u64,
    }
}

impl Runtime<'_> {
    /// Returns the allocation that holds the pointer.
    fn export_memory(&mut self, address: u64) -> Answer<Exported> {
        let held = self.memory.holding(address, 1).filter(|it| it.kind == AllocationKind::Device);
        let Some((start, bytes)) = held.map(|it| (it.start, it.bytes)) else {
            return bad_pointer(address, "only device memory can be shared");
        };
        self.memory_mut().note_sharing(start);
        self.tell(Event::WrittenElsewhere(Region::linear(start, bytes)));
        Ok(Exported { start, bytes })
    }

    /// Makes part of an allocation show a file's pages. The checks can't see who wrote those, if it `has_contents`.
    fn alias(&mut self, start: u64, bytes: u64, path: String, offset: u64, has_contents: bool) -> Answer<()> {
        // An allocation owns the rest of its last 64 KiB.
        let end = self.memory.holding(start, 1).map(|it| it.range().end);
        let Some(end) = end.filter(|end| bytes <= end.next_multiple_of(1 << 16) - start) else {
            return bad_pointer(start, "the addresses were not reserved");
        };
        let file = std::fs::File::options().read(true).write(true).open(path);
        if let Err(error) = file.and_then(|file| self.memory_mut().alias(start, bytes, &file, offset)) {
            return Status::INVALID_VALUE.because(format!("the memory is too small, or its owner has ended ({error})"));
        }
        if has_contents {
            self.tell(Event::WrittenElsewhere(Region::linear(start, bytes.min(end - start))));
        }
        Ok(())
    }

    fn check_granular(&mut self, bytes: u64, offset: u64) -> Answer<()> {
        require(
            bytes != 0 && (bytes | offset).is_multiple_of(GRANULARITY),
            "a size or address is not a multiple of 2 MiB",
        )
    }

    /// A reservation is an allocation, so an access to an unmapped part of it is not noticed.
    fn reserve_addresses(&mut self, bytes: u64, alignment: u64) -> Answer<u64> {
        self.check_granular(bytes, 0)?;
        let alignment = alignment.max(GRANULARITY);
        let Some(room) = self.memory_mut().reserve(bytes.saturating_add(alignment)) else {
            return self.too_large(bytes);
        };
        let start =
            self.add_buffer(bytes, AllocationKind::Device, room.next_multiple_of(alignment), self.caller.device)?;
        self.buffers.entry(start).and_modify(|buffer| buffer.is_reservation = true);
        self.tell(Event::Allocated { start });
        Ok(start)
    }

    /// It holds for the whole reservation.
    fn grant_access(&mut self, address: u64, device: i32) -> Answer<()> {
        let device = self.device_numbered(device)?;
        let buffer = self.memory.holding(address, 1).and_then(|allocation| self.buffers.get_mut(&allocation.start));
        let Some(buffer) = buffer else { return bad_pointer(address, "the addresses were not reserved") };
        if !buffer.guests.contains(&device) {
            buffer.guests.push(device);
        }
        Ok(())
    }

    fn granted_access(&mut self, address: u64, device: i32) -> Answer<bool> {
        let device = self.device_numbered(device)?;
        let Some(buffer) = self.buffer_holding(address) else {
            return bad_pointer(address, "the addresses were not reserved");
        };
        Ok(buffer.guests.contains(&device))
    }
}
