//! Where work goes: onto a stream, into the graph that the stream captures, or into a graph's node.

use crate::Status;
use crate::costs::{self, CallKind};
use crate::protocol::{Bytes, ExecutableId, GraphId, NodeId, StreamId, calls, choice, record};
use crate::runtime::Runtime;
use crate::schedule::Point;
use crate::status::Answer;
use crate::work::{KernelLaunch, Work};
use std::rc::Rc;

calls!(launch, submit_nothing);

choice! {
    enum Place {
        Stream,
        /// The default stream, for a call whose name has no `Async`.
        Synchronous,
        NewNode,
        Node,
        ExecutableNode,
    }
}

record! {
    /// Only the fields of its place mean anything.
    struct Target {
        place: Place,
        stream: StreamId,
        graph: GraphId,
        after: Vec<NodeId>,
        executable: ExecutableId,
        node: NodeId,
        /// A node's parameters as the program gave them, which it can ask for again.
        given: Bytes,
    }
}

/// A target that has been checked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Destination {
    Stream(StreamId),
    Capture(StreamId),
    Graph,
}

impl Runtime<'_> {
    pub(crate) fn destination(&mut self, target: &Target) -> Answer<Destination> {
        if !matches!(target.place, Place::Stream | Place::Synchronous) {
            return Ok(Destination::Graph);
        }
        let stream = self.resolve(target.stream)?;
        if target.place == Place::Synchronous {
            self.refuse_if_capturing(stream)?;
        }
        Ok(if self.takes_captured_work(stream)? { Destination::Capture(stream) } else { Destination::Stream(stream) })
    }

    /// Returns the node that it has made, if any.
    pub(crate) fn submit(&mut self, target: Target, destination: Destination, work: Work) -> Answer<NodeId> {
        match destination {
            Destination::Stream(stream) => self.queue(stream, work).map(|_| NodeId(0)),
            Destination::Capture(stream) => self.capture(stream, work, target.given),
            Destination::Graph if target.place == Place::NewNode => {
                self.add_node(target.graph, target.after, work, target.given)
            }
            Destination::Graph => {
                let node = self.node_to_change(&target)?;
                self.change_node(node, work, target.given).map(|()| node)
            }
        }
    }

    pub(crate) fn queue(&mut self, stream: StreamId, work: Work) -> Answer<Rc<Point>> {
        let step = self.step(work);
        self.enqueue(stream, Vec::new(), Some(step))
    }

    pub(crate) fn node_to_change(&mut self, target: &Target) -> Answer<NodeId> {
        if target.place == Place::ExecutableNode {
            self.graphs.node_in(target.executable, target.node)
        } else {
            Ok(target.node)
        }
    }

    fn submit_nothing(&mut self, target: Target) -> Answer<NodeId> {
        let destination = self.destination(&target)?;
        self.submit(target, destination, Work::Nothing)
    }

    pub(crate) fn launch(&mut self, target: Target, launch: KernelLaunch) -> Answer<NodeId> {
        let destination = self.destination(&target)?;
        let checked = self.check_launch(&launch);
        if let (Destination::Capture(stream), Err(_)) = (destination, &checked) {
            self.captures.invalidate(stream);
        }
        checked?;
        let Destination::Stream(stream) = destination else {
            return self.submit(target, destination, Work::Launch(launch.into()));
        };
        let (owner, device) = (self.streams.get(stream)?.device, self.caller.device);
        if owner != device {
            return Status::INVALID_HANDLE
                .because(format!("the stream is device {owner}'s, and device {device} is current"));
        }
        self.program(launch.kernel, device)?;
        self.charge(CallKind::Launch, 0, costs::LAUNCH);
        let point = self.queue(stream, Work::Launch(launch.into()))?;
        if self.launches_block && point.end.get().is_some() {
            self.note_wait(&vec![point]);
        }
        Ok(NodeId(0))
    }
}
