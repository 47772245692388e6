//! Device memory that other processes or other addresses share.

use crate::device::Device;
use crate::status::Failure;
use crate::wire::{Reply, Request};
use crate::{Event, Region, Status};
use warpsight_engine::AllocationKind;

impl Device<'_> {
    /// Answers with the allocation that holds a pointer.
    pub fn export(&mut self, request: &Request) -> Result<Reply, Failure> {
        let [address] = request.words();
        let held = self.memory.holding(address, 1).filter(|it| it.kind == AllocationKind::Device);
        let Some((start, bytes)) = held.map(|it| (it.start, it.bytes)) else {
            return Err(Failure::BadPointer { address, reason: "only device memory can be shared".into() });
        };
        self.memory.note_sharing(start);
        self.written_elsewhere(request, start, bytes)?;
        Ok([start, bytes].into())
    }

    /// Makes part of an allocation show a file's pages.
    pub fn alias(&mut self, request: &Request) -> Result<(), Failure> {
        let [start, bytes, offset, has_contents] = request.words();
        // An allocation owns the rest of its last 64 KiB.
        let end = self.memory.holding(start, 1).map(|it| it.range().end);
        let Some(end) = end.filter(|end| bytes <= end.next_multiple_of(1 << 16) - start) else {
            return Err(Failure::BadPointer { address: start, reason: "the addresses were not reserved".into() });
        };
        let file = std::fs::File::options().read(true).write(true).open(&*request.text());
        if let Err(error) = file.and_then(|file| self.memory.alias(start, bytes, &file, offset)) {
            return Status::INVALID_VALUE.because(format!("the memory is too small, or its owner has ended ({error})"));
        }
        if has_contents != 0 { self.written_elsewhere(request, start, bytes.min(end - start)) } else { Ok(()) }
    }

    /// The checks see one process and one address, so they take shared memory as written.
    fn written_elsewhere(&mut self, request: &Request, start: u64, bytes: u64) -> Result<(), Failure> {
        self.streams.synchronize();
        let to = Region { start, width: bytes, height: 1, depth: 1, pitch: bytes, slice: 0 };
        let order = self.streams.issue(0)?;
        self.tell(request, Event::Transfer { to, from: None, order: &order });
        self.streams.synchronize();
        Ok(())
    }
}
