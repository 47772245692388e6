//! Making, ending and waiting for streams.

use crate::Status;
use crate::costs::{self, CallKind};
use crate::protocol::{Bytes, StreamId, calls, record};
use crate::runtime::Runtime;
use crate::schedule::{NON_BLOCKING, Points, have_run};
use crate::status::{Answer, Failure, require};
use std::time::Duration;

/// The range of stream priorities since Volta.
pub(crate) const GREATEST_PRIORITY: i32 = -5;
/// The host's own time is not modelled, so one that has been away this much longer than the work takes finds it done.
const LONG_ABSENCE: Duration = Duration::from_millis(50);

calls!(
    create_stream,
    destroy_stream,
    describe_stream,
    stream_device,
    set_stream_attribute,
    stream_attribute,
    copy_stream_attributes,
    synchronize_stream,
    query_stream
);

record! {
    struct StreamDescription {
        id: u64,
        flags: u32,
        priority: i32,
    }
}

impl Runtime<'_> {
    pub(crate) fn create_stream(&mut self, flags: u32, priority: i32) -> Answer<StreamId> {
        require(flags <= NON_BLOCKING, "its flags are neither cudaStreamDefault nor cudaStreamNonBlocking")?;
        let id = StreamId(self.new_handle());
        self.streams.add(id, self.caller.device, flags).priority = priority.clamp(GREATEST_PRIORITY, 0);
        Ok(id)
    }

    fn destroy_stream(&mut self, stream: StreamId) -> Answer<()> {
        let stream = self.resolve(stream)?;
        if self.streams.get(stream)?.is_default {
            return Status::INVALID_HANDLE.because("a default stream can't be destroyed");
        }
        self.captures.forget_stream(stream);
        self.streams.remove(stream);
        Ok(())
    }

    fn describe_stream(&mut self, stream: StreamId, asks_flags: bool) -> Answer<StreamDescription> {
        let id = self.resolve(stream)?;
        if asks_flags && self.captures.is_capturing(id) {
            self.refuse_if_capturing(id)?;
        }
        let stream = self.streams.get(id)?;
        Ok(StreamDescription { id: id.0, flags: stream.flags, priority: stream.priority })
    }

    fn stream_device(&mut self, stream: StreamId) -> Answer<i32> {
        let stream = self.resolve(stream)?;
        Ok(self.streams.get(stream)?.device as i32)
    }

    fn set_stream_attribute(&mut self, stream: StreamId, attribute: u32, value: Bytes) -> Answer<()> {
        let stream = self.resolve(stream)?;
        self.streams.get(stream)?.attributes.insert(attribute, value);
        Ok(())
    }

    fn stream_attribute(&mut self, stream: StreamId, attribute: u32) -> Answer<Bytes> {
        let stream = self.resolve(stream)?;
        Ok(self.streams.get(stream)?.attributes.get(&attribute).cloned().unwrap_or_default())
    }

    fn copy_stream_attributes(&mut self, to: StreamId, from: StreamId) -> Answer<()> {
        let (to, from) = (self.resolve(to)?, self.resolve(from)?);
        self.streams.get(to)?.attributes = self.streams.get(from)?.attributes.clone();
        Ok(())
    }

    fn stream_to_wait_for(&mut self, stream: StreamId) -> Answer<StreamId> {
        let stream = self.resolve(stream)?;
        self.refuse_if_capturing(stream)?;
        self.refuse_during_capture()?;
        Ok(stream)
    }

    pub(crate) fn synchronize_stream(&mut self, stream: StreamId) -> Answer<()> {
        let stream = if self.caller.awaits.is_none() { self.stream_to_wait_for(stream)? } else { stream };
        self.charge(CallKind::Wait, 0, costs::IDLE_WAIT);
        self.wait_for(|runtime| runtime.streams.frontier(stream))
    }

    pub(crate) fn query_stream(&mut self, stream: StreamId) -> Answer<()> {
        let stream = self.stream_to_wait_for(stream)?;
        self.query(self.streams.frontier(stream))
    }

    /// Work that the clock shows as running is not ready when first asked about. Asking again stands for waiting.
    pub(crate) fn query(&mut self, points: Points) -> Answer<()> {
        let now = self.streams.now;
        let mut is_ready = have_run(&points);
        for point in points.iter().filter(|point| !point.order.is_awaited()) {
            let end = point.end.get().unwrap_or_default();
            let left = Duration::from_nanos(end.nanoseconds.saturating_sub(now.nanoseconds));
            let is_over = now.later(end) == now || self.last_work.elapsed() > left + LONG_ABSENCE;
            is_ready &= point.was_asked_about.replace(true) || is_over;
        }
        if !is_ready {
            return Err(Failure::Negative(Status::NOT_READY));
        }
        self.note_wait(&points);
        Ok(())
    }
}
