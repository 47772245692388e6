//! Starting, ending and asking about stream capture.

use crate::Status;
use crate::graph::Mode;
use crate::protocol::{GraphId, NodeId, StreamId, calls, record};
use crate::runtime::Runtime;
use crate::status::{Answer, Failure};

calls!(begin_capture, end_capture, describe_capture, update_capture; survive_faults: exchange_capture_mode);

record! {
    struct CaptureDescription {
        /// `cudaStreamCaptureStatus`
        status: u32,
        id: u64,
        graph: GraphId,
        nodes: Vec<NodeId>,
    }
}

fn mode_numbered(number: u32) -> Answer<Mode> {
    let mode = [Mode::Global, Mode::ThreadLocal, Mode::Relaxed].get(number as usize).copied();
    mode.map_or_else(|| Status::INVALID_VALUE.because(format!("{number} is no cudaStreamCaptureMode")), Ok)
}

impl Runtime<'_> {
    pub(crate) fn begin_capture(
        &mut self,
        stream: StreamId,
        graph: GraphId,
        after: Vec<NodeId>,
        mode: u32,
    ) -> Answer<()> {
        let stream = self.resolve(stream)?;
        self.start_capture(stream, graph, after, mode_numbered(mode)?)
    }

    pub(crate) fn end_capture(&mut self, stream: StreamId) -> Answer<GraphId> {
        let stream = self.resolve(stream)?;
        self.finish_capture(stream)
    }

    fn describe_capture(&mut self, stream: StreamId) -> Answer<CaptureDescription> {
        let stream = self.resolve(stream)?;
        // Libraries ask this to learn whether they may use the stream, so it is no finding.
        if self.capturing_behind(stream).is_some() {
            return Err(Failure::Quiet(Status::CAPTURE_IMPLICIT));
        }
        let Some(frontier) = self.captures.frontier(stream) else { return Ok(CaptureDescription::default()) };
        let capture = &self.captures.by_number[&frontier.capture];
        let status = if capture.is_invalidated { 2 } else { 1 };
        Ok(CaptureDescription { status, id: frontier.capture, graph: capture.graph, nodes: frontier.nodes.clone() })
    }

    fn update_capture(&mut self, stream: StreamId, nodes: Vec<NodeId>, replaces: bool) -> Answer<()> {
        let stream = self.resolve(stream)?;
        let Some(frontier) = self.captures.frontiers.get_mut(&stream) else {
            return Status::ILLEGAL_STATE.because("the stream is not capturing");
        };
        if replaces {
            frontier.nodes.clear();
        }
        frontier.join(&nodes);
        Ok(())
    }

    fn exchange_capture_mode(&mut self, mode: u32) -> Answer<u32> {
        let earlier = self.captures.thread_modes.insert(self.caller.thread, mode_numbered(mode)?);
        Ok(earlier.unwrap_or_default() as u32)
    }
}
