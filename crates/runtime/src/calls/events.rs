//! Events: marks in streams, or under capture the edges of a graph.

use super::submit::{Destination, Place, Target};
use crate::costs::{self, CallKind};
use crate::graph::Frontier;
use crate::protocol::{EventId, NodeId, StreamId, calls};
use crate::runtime::Runtime;
use crate::schedule::{Point, Points};
use crate::status::{Answer, require};
use crate::work::Work;
use crate::{Event, Status};
use std::rc::Rc;

const DISABLE_TIMING: u32 = 2;
const INTERPROCESS: u32 = 4;
const ALL_FLAGS: u32 = 7;

calls!(
    create_event,
    destroy_event,
    record_event,
    await_event,
    record_device_event,
    await_event_on_device,
    synchronize_event,
    query_event,
    elapsed_time,
    export_event
);

pub(crate) struct CudaEvent {
    pub device: usize,
    flags: u32,
    pub mark: Mark,
}

#[derive(Clone)]
pub(crate) enum Mark {
    None,
    InStream(Rc<Point>),
    InCapture(Frontier),
}

impl Runtime<'_> {
    pub(crate) fn create_event(&mut self, flags: u32) -> Answer<EventId> {
        require(flags <= ALL_FLAGS, "it has a flag that does not exist")?;
        require(
            flags & (INTERPROCESS | DISABLE_TIMING) != INTERPROCESS,
            "cudaEventInterprocess needs cudaEventDisableTiming",
        )?;
        let id = EventId(self.new_handle());
        self.events.insert(id, CudaEvent { device: self.caller.device, flags, mark: Mark::None });
        Ok(id)
    }

    pub(crate) fn event(&mut self, id: EventId) -> Answer<&mut CudaEvent> {
        let missing = || Status::INVALID_HANDLE.because("the event was destroyed, or never created");
        self.events.get_mut(&id).map_or_else(missing, Ok)
    }

    fn destroy_event(&mut self, event: EventId) -> Answer<()> {
        self.event(event)?;
        self.events.remove(&event);
        Ok(())
    }

    /// Another process's wait for it is taken to be over at once.
    fn export_event(&mut self, event: EventId) -> Answer<()> {
        if self.event(event)?.flags & INTERPROCESS == 0 {
            return Status::INVALID_HANDLE.because("the event was not created with cudaEventInterprocess");
        }
        Ok(())
    }

    /// An event is a node of a graph only if it is external.
    fn event_destination(&mut self, target: &Target, event: EventId, flags: u32) -> Answer<(Destination, bool)> {
        self.event(event)?;
        require(flags <= 1, "it has a flag that does not exist")?;
        let destination = self.destination(target)?;
        if flags != 0 && matches!(destination, Destination::Stream(_)) {
            return Status::ILLEGAL_STATE.because("an event can be external only on a stream that is capturing");
        }
        Ok((destination, flags != 0 || target.place != Place::Stream))
    }

    pub(crate) fn record_event(&mut self, target: Target, event: EventId, flags: u32) -> Answer<NodeId> {
        let mark = match self.event_destination(&target, event, flags)? {
            (Destination::Capture(stream), false) => {
                self.captures.frontier(stream).cloned().map_or(Mark::None, Mark::InCapture)
            }
            (Destination::Stream(stream), _) => {
                if self.streams.get(stream)?.device != self.event(event)?.device {
                    return Status::INVALID_HANDLE.because("the event and the stream are different devices'");
                }
                Mark::InStream(self.enqueue(stream, Vec::new(), None)?)
            }
            (destination, _) => return self.submit(target, destination, Work::Record(event)),
        };
        self.event(event)?.mark = mark;
        Ok(NodeId(0))
    }

    pub(crate) fn await_event(&mut self, target: Target, event: EventId, flags: u32) -> Answer<NodeId> {
        let (destination, is_node) = self.event_destination(&target, event, flags)?;
        let (Destination::Stream(stream) | Destination::Capture(stream), false) = (destination, is_node) else {
            return self.submit(target, destination, Work::Await(event));
        };
        match (self.event(event)?.mark.clone(), destination) {
            (Mark::None, _) => {}
            (Mark::InCapture(frontier), _) => self.join_capture(stream, &frontier)?,
            (Mark::InStream(_), Destination::Capture(_)) => {
                self.captures.invalidate(stream);
                return Status::CAPTURE_ISOLATION.because("the event was recorded outside the capture");
            }
            (Mark::InStream(point), _) => drop(self.enqueue(stream, vec![point], None)?),
        }
        Ok(NodeId(0))
    }

    /// It marks all the work of a device.
    fn record_device_event(&mut self, event: EventId) -> Answer<()> {
        let device = self.event(event)?.device;
        let stream = StreamId(self.new_handle());
        self.streams.add(stream, device, crate::schedule::NON_BLOCKING);
        let point = self.enqueue(stream, self.streams.frontier_of_device(device), None);
        self.streams.remove(stream);
        self.event(event)?.mark = Mark::InStream(point?);
        Ok(())
    }

    /// All later work comes after the event, as the host waits for it.
    fn await_event_on_device(&mut self, event: EventId) -> Answer<()> {
        self.synchronize_event(event)
    }

    /// What it marks. `spoils` says whether asking this under capture invalidates the capture.
    fn marked(&mut self, event: EventId, spoils: bool) -> Answer<Points> {
        match self.event(event)?.mark.clone() {
            Mark::None => Ok(Vec::new()),
            Mark::InStream(point) => Ok(vec![point]),
            Mark::InCapture(frontier) => {
                self.captures.require_active(&frontier)?;
                if spoils {
                    self.captures.invalidate_capture(frontier.capture);
                }
                Status::CAPTURED_EVENT
                    .because("the event was last recorded under capture, so it is only an edge of the graph")
            }
        }
    }

    pub(crate) fn synchronize_event(&mut self, event: EventId) -> Answer<()> {
        let mut points = Vec::new();
        if self.caller.awaits.is_none() {
            points = self.marked(event, true)?;
            self.refuse_during_capture()?;
        }
        self.charge(CallKind::Wait, 0, costs::IDLE_WAIT);
        self.wait_for(|_| points)
    }

    pub(crate) fn query_event(&mut self, event: EventId) -> Answer<()> {
        let points = self.marked(event, true)?;
        self.refuse_during_capture()?;
        self.query(points)
    }

    /// In milliseconds.
    pub(crate) fn elapsed_time(&mut self, start: EventId, end: EventId) -> Answer<f32> {
        let points = [self.marked(start, false)?, self.marked(end, false)?].concat();
        if (self.event(start)?.flags | self.event(end)?.flags) & DISABLE_TIMING != 0 {
            return Status::INVALID_HANDLE.because("an event was created with cudaEventDisableTiming");
        }
        if self.event(start)?.device != self.event(end)?.device {
            return Status::INVALID_HANDLE.because("the events are different devices'");
        }
        let [first, second] = &points[..] else {
            return Status::INVALID_HANDLE.because("an event has not been recorded");
        };
        let ends = [first, second].map(|point| point.end.get().unwrap_or_default().nanoseconds as f64);
        // A program that asks again until it succeeds is polling, which is a way to wait.
        let is_polling = points.iter().all(|point| point.order.is_awaited() || point.was_asked_about.get());
        if !is_polling {
            self.tell(Event::EarlyElapsedTime);
        }
        self.query(points)?;
        Ok(((ends[1] - ends[0]) * 1e-6) as f32)
    }
}
