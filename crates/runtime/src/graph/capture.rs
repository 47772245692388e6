//! Stream capture: work goes into a graph, and events become its edges. What it forbids is as an H100 has it.

use crate::Status;
use crate::protocol::{Bytes, GraphId, NodeId, StreamId};
use crate::runtime::Runtime;
use crate::schedule::NON_BLOCKING;
use crate::status::{Answer, Failure, require};
use crate::work::Work;
use std::collections::{BTreeMap, HashMap};

/// In the order of `cudaStreamCaptureMode`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Mode {
    #[default]
    Global,
    ThreadLocal,
    Relaxed,
}

pub(crate) struct Capture {
    pub graph: GraphId,
    owns_graph: bool,
    first_stream: StreamId,
    device: usize,
    mode: Mode,
    thread: u64,
    pub is_invalidated: bool,
}

/// A point in a capture: the nodes that whatever comes next depends on.
#[derive(Clone)]
pub(crate) struct Frontier {
    pub capture: u64,
    pub nodes: Vec<NodeId>,
}

#[derive(Default)]
pub(crate) struct Captures {
    pub by_number: BTreeMap<u64, Capture>,
    pub frontiers: BTreeMap<StreamId, Frontier>,
    pub thread_modes: HashMap<u64, Mode>,
    count: u64,
}

impl Frontier {
    pub fn join(&mut self, nodes: &[NodeId]) {
        for node in nodes {
            if !self.nodes.contains(node) {
                self.nodes.push(*node);
            }
        }
    }
}

impl Captures {
    pub fn frontier(&self, stream: StreamId) -> Option<&Frontier> {
        self.frontiers.get(&stream)
    }

    pub fn is_capturing(&self, stream: StreamId) -> bool {
        self.frontiers.contains_key(&stream)
    }

    pub fn invalidate(&mut self, stream: StreamId) {
        if let Some(frontier) = self.frontiers.get(&stream) {
            self.invalidate_capture(frontier.capture);
        }
    }

    pub fn invalidate_capture(&mut self, number: u64) {
        self.by_number.entry(number).and_modify(|capture| capture.is_invalidated = true);
    }

    /// For an event's.
    pub fn require_active(&self, frontier: &Frontier) -> Answer<()> {
        let is_active = self.by_number.get(&frontier.capture).is_some_and(|capture| !capture.is_invalidated);
        require(
            is_active,
            "the event was last recorded in a capture that is over; a graph records only external events",
        )
    }

    pub fn forget_stream(&mut self, stream: StreamId) {
        self.frontiers.remove(&stream);
        self.by_number.retain(|_, capture| capture.first_stream != stream);
        self.frontiers.retain(|_, frontier| self.by_number.contains_key(&frontier.capture));
    }

    /// Invalidates those that forbid a call. Returns whether there are any.
    fn forbid(&mut self, forbids: impl Fn(&Capture) -> bool) -> bool {
        let forbidding = self.by_number.values_mut().filter(|capture| forbids(capture));
        forbidding.map(|capture| capture.is_invalidated = true).count() > 0
    }
}

impl Runtime<'_> {
    /// Fails a call that might wait for captured work, which never runs.
    pub(crate) fn refuse_during_capture(&mut self) -> Answer<()> {
        let thread = self.caller.thread;
        let own_mode = self.captures.thread_modes.get(&thread).copied().unwrap_or_default();
        let forbids = |capture: &Capture| match own_mode {
            Mode::Relaxed => false,
            _ if capture.thread == thread => capture.mode != Mode::Relaxed,
            _ => capture.mode == Mode::Global && own_mode == Mode::Global,
        };
        if self.captures.forbid(forbids) {
            return Status::CAPTURE_UNSUPPORTED
                .because("it is not allowed while a graph is captured, unless in relaxed mode");
        }
        Ok(())
    }

    pub(crate) fn refuse_on_capturing_device(&mut self) -> Answer<()> {
        let device = self.caller.device;
        if self.captures.forbid(|capture| capture.device == device) {
            return Status::CAPTURE_UNSUPPORTED
                .because("it is not allowed while one of the device's streams is capturing");
        }
        Ok(())
    }

    /// For the legacy stream, a blocking stream that captures, which it would have to wait for.
    pub(crate) fn capturing_behind(&mut self, stream: StreamId) -> Option<StreamId> {
        let device = self.streams.get(stream).ok()?.device;
        let is_legacy = self.streams.is_legacy(stream);
        let mut capturing = self.captures.frontiers.keys().copied().filter(|_| is_legacy);
        capturing
            .find(|&other| self.streams.get(other).is_ok_and(|it| it.device == device && it.flags & NON_BLOCKING == 0))
    }

    fn refuse_implicit_wait(&mut self, stream: StreamId) -> Answer<()> {
        let Some(other) = self.capturing_behind(stream) else { return Ok(()) };
        self.captures.invalidate(other);
        Status::CAPTURE_IMPLICIT.because("it uses the default stream while a blocking stream is capturing")
    }

    /// For a call that can't be captured.
    pub(crate) fn refuse_if_capturing(&mut self, stream: StreamId) -> Answer<()> {
        if self.captures.is_capturing(stream) {
            self.captures.invalidate(stream);
            return Status::CAPTURE_UNSUPPORTED.because("it is not allowed on a stream that is capturing");
        }
        self.refuse_implicit_wait(stream)
    }

    /// Whether work for the stream goes into a graph. It fails if the work can go nowhere.
    pub(crate) fn takes_captured_work(&mut self, stream: StreamId) -> Answer<bool> {
        match self.captures.frontier(stream) {
            None => self.refuse_implicit_wait(stream).map(|()| false),
            Some(frontier) if self.captures.by_number[&frontier.capture].is_invalidated => {
                Err(Failure::Quiet(Status::CAPTURE_INVALIDATED))
            }
            Some(_) => Ok(true),
        }
    }

    pub(crate) fn capture(&mut self, stream: StreamId, work: Work, given: Bytes) -> Answer<NodeId> {
        let Frontier { capture, nodes } = self.captures.frontiers[&stream].clone();
        let node = self.add_node(self.captures.by_number[&capture].graph, nodes, work, given)?;
        self.captures.frontiers.insert(stream, Frontier { capture, nodes: vec![node] });
        Ok(node)
    }

    /// The stream waits for an event that was recorded there.
    pub(crate) fn join_capture(&mut self, stream: StreamId, recorded: &Frontier) -> Answer<()> {
        self.captures.require_active(recorded)?;
        if self.streams.is_legacy(stream) {
            self.captures.invalidate_capture(recorded.capture);
            return Status::CAPTURE_IMPLICIT.because("the default stream can't join a capture");
        }
        let frontier =
            self.captures.frontiers.entry(stream).or_insert(Frontier { capture: recorded.capture, nodes: Vec::new() });
        if frontier.capture != recorded.capture {
            self.captures.invalidate(stream);
            return Status::CAPTURE_MERGE.because("the event belongs to another capture");
        }
        frontier.join(&recorded.nodes);
        Ok(())
    }

    /// With no graph, it makes one.
    pub(crate) fn start_capture(
        &mut self,
        stream: StreamId,
        graph: GraphId,
        after: Vec<NodeId>,
        mode: Mode,
    ) -> Answer<()> {
        if self.streams.is_legacy(stream) {
            return Status::CAPTURE_UNSUPPORTED.because("the legacy default stream can't capture");
        }
        if self.captures.is_capturing(stream) {
            return Status::ILLEGAL_STATE.because("the stream is capturing already");
        }
        let owns_graph = graph == GraphId(0);
        let graph = if owns_graph { self.new_graph(0)? } else { self.graphs.graph(graph).map(|_| graph)? };
        self.graphs.require_within(graph, &after)?;
        let (device, thread) = (self.streams.get(stream)?.device, self.caller.thread);
        self.captures.count += 1;
        let capture = Capture { graph, owns_graph, first_stream: stream, device, mode, thread, is_invalidated: false };
        self.captures.by_number.insert(self.captures.count, capture);
        self.captures.frontiers.insert(stream, Frontier { capture: self.captures.count, nodes: after });
        Ok(())
    }

    pub(crate) fn finish_capture(&mut self, stream: StreamId) -> Answer<GraphId> {
        let Some(Frontier { capture: number, nodes }) = self.captures.frontier(stream).cloned() else {
            return Status::ILLEGAL_STATE.because("the stream is not capturing");
        };
        if self.captures.by_number[&number].first_stream != stream {
            self.captures.invalidate_capture(number);
            return Status::CAPTURE_UNMATCHED.because("the capture began on another stream");
        }
        let joined = self.graphs.with_ancestors(&nodes);
        let ends = self.captures.frontiers.extract_if(.., |_, frontier| frontier.capture == number);
        let unjoined = ends.flat_map(|(_, frontier)| frontier.nodes).filter(|node| !joined.contains(node)).count();
        let Some(capture) = self.captures.by_number.remove(&number) else { return Ok(GraphId(0)) };
        let outcome = if capture.is_invalidated {
            Err(Failure::Quiet(Status::CAPTURE_INVALIDATED))
        } else if capture.mode != Mode::Relaxed && capture.thread != self.caller.thread {
            Status::CAPTURE_WRONG_THREAD.because("the capture began on another thread, and its mode is not relaxed")
        } else if unjoined > 0 {
            Status::CAPTURE_UNJOINED.because("another stream has work that this one has not waited for")
        } else {
            Ok(capture.graph)
        };
        if outcome.is_err() && capture.owns_graph {
            self.drop_graph(capture.graph);
        }
        outcome
    }
}
