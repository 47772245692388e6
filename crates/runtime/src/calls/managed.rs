//! Advice on managed memory. It never migrates here, so advice is checked and remembered, for each allocation whole.

use super::memory::MemoryType;
use crate::Status;
use crate::protocol::{StreamId, calls, record};
use crate::runtime::Runtime;
use crate::status::{Answer, bad_pointer, require};
use std::collections::BTreeSet;

/// `cudaMemLocationType`
const ON_DEVICE: u32 = 1;
const ON_HOST: u32 = 2;
const ON_CURRENT_NODE: u32 = 4;
/// `cudaCpuDeviceId` and `cudaInvalidDeviceId`
const CPU: i32 = -1;
const NO_DEVICE: i32 = -2;
const ATTACH_SINGLE: u32 = 4;

calls!(prefetch, advise, range_attribute, attach, discard);

record! {
    #[derive(Copy)]
    struct Location {
        kind: u32,
        id: i32,
    }
}

/// Places are devices, or the [`CPU`].
#[derive(Default)]
pub(crate) struct Advice {
    is_read_mostly: bool,
    preferred: Option<i32>,
    accessed_by: BTreeSet<i32>,
    last_prefetch: Option<i32>,
}

impl Runtime<'_> {
    fn place_of(&self, location: Location) -> Answer<i32> {
        match location.kind {
            ON_DEVICE => self.device_numbered(location.id).map(|_| location.id),
            ON_HOST..=ON_CURRENT_NODE => Ok(CPU),
            _ => Status::INVALID_VALUE.because("the location has no valid type"),
        }
    }

    /// Returns its allocation's start.
    fn check_managed(&self, start: u64, bytes: u64) -> Answer<u64> {
        require(bytes != 0, "it covers no bytes")?;
        match self.memory.holding(start, bytes) {
            _ if self.memory_type(start) != MemoryType::Managed => bad_pointer(start, "the memory is not managed"),
            None => bad_pointer(start, &format!("{bytes} bytes from there do not fit in the allocation")),
            Some(allocation) => Ok(allocation.start),
        }
    }

    fn advice(&mut self, start: u64, bytes: u64) -> Answer<&mut Advice> {
        let allocation = self.check_managed(start, bytes)?;
        Ok(self.advice.entry(allocation).or_default())
    }

    fn prefetch(&mut self, start: u64, bytes: u64, location: Location, flags: u32, stream: StreamId) -> Answer<()> {
        let stream = self.resolve(stream)?;
        self.refuse_if_capturing(stream)?;
        require(start != 0 && flags == 0, "the pointer is null, or its flags are not 0")?;
        let place = self.place_of(location)?;
        self.advice(start, bytes)?.last_prefetch = Some(place);
        self.enqueue(stream, Vec::new(), None).map(drop)
    }

    /// Its contents become undefined, which they may by staying as they are.
    fn discard(&mut self, start: u64, bytes: u64, stream: StreamId) -> Answer<()> {
        let stream = self.resolve(stream)?;
        self.refuse_if_capturing(stream)?;
        self.check_managed(start, bytes).map(drop)
    }

    /// `which` is a `cudaMemoryAdvise`.
    fn advise(&mut self, start: u64, bytes: u64, which: u32, location: Location) -> Answer<()> {
        let place = self.place_of(location).or_else(|_| Status::INVALID_VALUE.because("there is no such location"));
        let advice = self.advice(start, bytes)?;
        match which {
            1 | 2 => advice.is_read_mostly = which == 1,
            3 => advice.preferred = Some(place?),
            4 => advice.preferred = None,
            5 => _ = advice.accessed_by.insert(place?),
            6 => _ = advice.accessed_by.remove(&place?),
            _ => return Status::INVALID_VALUE.because(format!("{which} is no cudaMemoryAdvise")),
        }
        Ok(())
    }

    /// `which` is a `cudaMemRangeAttribute`, and `room` the bytes for the answer.
    fn range_attribute(&mut self, start: u64, bytes: u64, which: u32, room: u64) -> Answer<Vec<i32>> {
        const ACCESSED_BY: u32 = 3;
        let advice = self.advice(start, bytes)?;
        let fits = room == 4 || which == ACCESSED_BY && room.is_multiple_of(4) && (1..1 << 16).contains(&room);
        require(fits, "the size of the place for its result is wrong")?;
        let kind = |place: Option<i32>| place.map_or(0, |place| if place == CPU { ON_HOST } else { ON_DEVICE }) as i32;
        let mut values = match which {
            1 => vec![advice.is_read_mostly.into()],
            2 | 6 => Vec::from_iter(advice.preferred),
            ACCESSED_BY => advice.accessed_by.iter().copied().collect(),
            4 | 8 => Vec::from_iter(advice.last_prefetch),
            5 => vec![kind(advice.preferred)],
            7 => vec![kind(advice.last_prefetch)],
            _ => return Status::INVALID_VALUE.because(format!("{which} is no cudaMemRangeAttribute")),
        };
        values.resize(room as usize / 4, NO_DEVICE);
        Ok(values)
    }

    fn attach(&mut self, stream: StreamId, start: u64, bytes: u64, flags: u32) -> Answer<()> {
        let stream = self.resolve(stream)?;
        self.refuse_if_capturing(stream)?;
        self.refuse_during_capture()?;
        require(
            matches!(flags, 1 | 2 | ATTACH_SINGLE),
            "its flags are not one of cudaMemAttachGlobal, Host and Single",
        )?;
        require(
            flags != ATTACH_SINGLE || !self.streams.is_legacy(stream),
            "memory can't be attached to the default stream alone",
        )?;
        let allocation = self.check_managed(start, 1)?;
        let is_whole =
            allocation == start && self.memory.holding(start, 1).is_some_and(|it| bytes == 0 || bytes == it.bytes);
        require(is_whole, "only a whole allocation can be attached")
    }
}
