//! Checks copies and fills, and decides when the host waits for them, as "API synchronization behavior" has it.

use super::submit::{Destination, Place, Target};
use crate::costs::{self, CallKind};
use crate::protocol::{ArrayId, Bytes, NodeId, StreamId, calls, choice, record};
use crate::runtime::Runtime;
use crate::schedule::have_run;
use crate::status::{Answer, Failure, require};
use crate::work::{Copy, Fill, Staging, Work};
use crate::{Moment, Region, Status};

/// The driver puts so many pageable bytes straight into a stream.
const STAGED_AT_ONCE: u64 = 64 << 10;

calls!(copy, fill);

record! {
    /// One end of a copy: an array, or else rows of memory.
    struct Side {
        array: ArrayId,
        pointer: u64,
        pitch: u64,
        /// In each slice.
        rows: u64,
        at: [u64; 3],
    }
}

choice! {
    /// What widths count where a side is an array.
    enum Unit {
        Elements,
        Bytes,
        /// The old calls, which give no pitch, run on from one row into the next.
        BytesAcrossRows,
    }
}

record! {
    struct CopyRequest {
        to: Side,
        from: Side,
        extent: [u64; 3],
        /// `cudaMemcpyKind`
        kind: u32,
        unit: Unit,
        /// The source's rows, once they have been asked for.
        staged: Bytes,
    }
}

choice! {
    /// What the calling thread must do before it returns.
    enum Duty {
        None,
        Copy,
        /// Ask again with the source's rows.
        Stage,
    }
}

record! {
    struct CopyAnswer {
        node: NodeId,
        duty: Duty,
        to: Region,
        from: Region,
    }
}

impl Runtime<'_> {
    fn region_of(&self, side: &Side, request: &CopyRequest, element_bytes: u64) -> Answer<Region> {
        let [width, height, depth] = request.extent;
        let width = width.saturating_mul(element_bytes);
        let ([mut x, y, z], mut pointer, mut pitch, mut rows) = (side.at, side.pointer, side.pitch, side.rows);
        if side.array != ArrayId(0) {
            let array = self.arrays.get(side.array)?;
            (pointer, pitch, rows) = (array.start, array.pitch(), array.size[1].max(1));
            x = x.saturating_mul(element_bytes);
            let fits = x.saturating_add(width) <= pitch
                && y.saturating_add(height) <= rows
                && z.saturating_add(depth) <= array.size[2].max(1);
            let hint = if request.unit == Unit::Elements { ", whose widths count elements and not bytes" } else { "" };
            require(
                fits || request.unit == Unit::BytesAcrossRows,
                &format!("the copy does not fit in the array{hint}"),
            )?;
        }
        let slice = pitch.wrapping_mul(rows);
        let offset = x.wrapping_add(pitch.wrapping_mul(y)).wrapping_add(slice.wrapping_mul(z));
        let pitch = if request.unit == Unit::BytesAcrossRows { width } else { pitch };
        Ok(Region {
            start: self.host_memory.on_device(pointer.wrapping_add(offset)),
            width,
            height,
            depth,
            pitch,
            slice,
        })
    }

    /// The destination, and the source.
    fn regions_of(&self, request: &CopyRequest) -> Answer<[Region; 2]> {
        // Host to host, host to device, device to host, device to device, or inferred.
        let (from_device, to_device) = match request.kind {
            0 | 4 => (false, false),
            1 => (false, true),
            2 => (true, false),
            3 => (true, true),
            kind => return Status::INVALID_DIRECTION.because(format!("{kind} is not a cudaMemcpyKind")),
        };
        let array = [request.to.array, request.from.array].into_iter().find(|&array| array != ArrayId(0));
        let element_bytes = match array.filter(|_| request.unit == Unit::Elements) {
            Some(array) => self.arrays.get(array)?.format.texel_bytes(),
            None => 1,
        };
        let to = self.region_of(&request.to, request, element_bytes)?;
        let from = self.region_of(&request.from, request, element_bytes)?;
        if !to.is_empty() {
            self.check_region(to, "destination", to_device)?;
            self.check_region(from, "source", from_device)?;
        }
        Ok([to, from])
    }

    fn is_device_memory(&self, region: Region) -> bool {
        !self.is_pageable(region) && !self.host_memory.is_visible(region.start)
    }

    pub(crate) fn copy(&mut self, target: Target, request: CopyRequest) -> Answer<CopyAnswer> {
        let destination = self.destination(&target)?;
        let [to, from] = self.regions_of(&request)?;
        let answer = |duty| Ok(CopyAnswer { duty, to, from, node: NodeId(0) });
        let work = |staging| Work::Copy(Copy { to, from, staging });
        let Destination::Stream(stream) = destination else {
            let node = self.submit(target, destination, work(Staging::HelperThread))?;
            return Ok(CopyAnswer { node, ..CopyAnswer::default() });
        };
        if to.is_empty() {
            return answer(Duty::None);
        }

        let is_synchronous = target.place == Place::Synchronous;
        let is_pageable = self.is_pageable(to) || self.is_pageable(from);
        let is_upload = self.is_pageable(from) && self.is_device_memory(to);
        let waits_for_copy = self.is_pageable(to)
            || self.is_on_host(to) && self.is_on_host(from)
            || is_synchronous && !is_upload && !(self.is_device_memory(to) && self.is_device_memory(from));
        // A pageable source is staged once the stream is idle, and the call may return before the bytes have landed.
        let waits_for_stream = waits_for_copy || is_synchronous && is_upload;
        let frontier = self.streams.frontier(stream);
        let staging = match have_run(&frontier) {
            _ if !request.staged.0.is_empty() => Staging::Staged(request.staged.0.into()),
            false if waits_for_stream => return Err(Failure::Blocked),
            false if is_pageable => return answer(Duty::Stage),
            _ => Staging::Caller,
        };
        let duty = if is_pageable && matches!(staging, Staging::Caller) { Duty::Copy } else { Duty::None };
        if waits_for_stream {
            self.note_wait(&frontier);
        }
        let point = self.queue(stream, work(staging))?;
        if waits_for_copy {
            self.note_wait(&vec![point]);
        } else if let Some(end) = point.end.get().filter(|_| is_pageable && to.bytes() > STAGED_AT_ONCE) {
            self.keep_host_until(end);
        }
        let kind = if is_pageable { CallKind::PageableCopy } else { CallKind::Copy };
        self.charge(kind, to.bytes(), costs::ASYNCHRONOUS_COPY);
        answer(duty)
    }

    /// Staging keeps the host for about as long as the copy takes, but it learns nothing from that.
    fn keep_host_until(&mut self, end: Moment) {
        *self.caller.waited.get_or_insert(0) += end.nanoseconds.saturating_sub(self.streams.now.nanoseconds);
        self.streams.now = self.streams.now.later(end);
        self.streams.last_wait = Some(self.caller.origin.clone());
    }

    /// The region's width counts elements, and its pitch is 0 for a single row.
    pub(crate) fn fill(&mut self, target: Target, region: Region, value: u32, element_bytes: u32) -> Answer<NodeId> {
        let destination = self.destination(&target)?;
        require(matches!(element_bytes, 1 | 2 | 4), "an element must have 1, 2 or 4 bytes")?;
        require(region.start.is_multiple_of(element_bytes.into()), "the destination is not aligned to its elements")?;
        let width = region.width.saturating_mul(element_bytes.into());
        let pitch = if region.height == 1 && region.pitch == 0 { width } else { region.pitch };
        let to = Region { start: self.host_memory.on_device(region.start), width, pitch, ..region };
        if !to.is_empty() {
            require(width <= pitch, &format!("rows of {width} bytes are wider than the pitch of {pitch}"))?;
            self.check_region(to, "destination", true)?;
        }
        let work = Work::Fill(Fill { to, value, element_bytes });
        match destination {
            Destination::Stream(_) if to.is_empty() => Ok(NodeId(0)),
            Destination::Stream(stream) => self.fill_in(stream, target.place, to, work).map(|()| NodeId(0)),
            _ => self.submit(target, destination, work),
        }
    }

    fn fill_in(&mut self, stream: StreamId, place: Place, to: Region, work: Work) -> Answer<()> {
        let waits = place == Place::Synchronous && self.host_memory.is_visible(to.start);
        if waits && !have_run(&self.streams.frontier(stream)) {
            return Err(Failure::Blocked);
        }
        let point = self.queue(stream, work)?;
        if waits {
            self.note_wait(&vec![point]);
        }
        self.charge(CallKind::Fill, to.bytes(), costs::FILL);
        Ok(())
    }
}
