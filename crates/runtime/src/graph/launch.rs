//! Launches a graph. Each chain of nodes goes on a stream of its own, so that the race check and the clock know which
//! nodes the edges leave unordered. What only shows while it runs, such as a conditional node's body, runs in series.

use super::{Choice, Conditional, Node};
use crate::Origin;
use crate::calls::events::Mark;
use crate::protocol::{ExecutableId, GraphId, NodeId, StreamId};
use crate::runtime::Runtime;
use crate::schedule::{Job, NON_BLOCKING, Point, Points};
use crate::status::{Answer, require};
use crate::work::{Step, ValueOperation, Work};
use std::collections::HashMap;
use std::rc::Rc;

/// `cudaGraphInstantiateFlagAutoFreeOnLaunch`
const FREES_ON_LAUNCH: u64 = 1;

/// One launch's use of its executable's streams.
struct Lanes {
    executable: ExecutableId,
    used: usize,
}

/// Nodes of which each depends on the one before.
struct Chain {
    stream: StreamId,
    last_node: NodeId,
    end: Rc<Point>,
}

impl Runtime<'_> {
    pub(crate) fn issue_executable(&mut self, id: ExecutableId, stream: StreamId) -> Answer<()> {
        let executable = self.graphs.executable(id)?;
        let (graph, flags, earlier) = (executable.graph, executable.flags, executable.last_launch.clone());
        let is_live = |start| self.pools.reserved.get(&start).is_some_and(|reserved| reserved.is_live);
        let unfreed = self.graphs.nodes_of(graph).filter_map(|(_, node)| match node.step.work {
            Work::Allocate { start, .. } if is_live(start) => Some(start),
            _ => None,
        });
        let unfreed: Vec<_> = unfreed.collect();
        require(
            unfreed.is_empty() || flags & FREES_ON_LAUNCH != 0,
            "what the graph's last launch allocated has not been freed",
        )?;

        self.enqueue(stream, Vec::from_iter(earlier), None)?;
        for start in unfreed {
            self.queue(stream, Work::Free(start))?;
        }
        if let Some(work) = self.first_values(graph) {
            self.queue(stream, work)?;
        }
        let end = self.issue_graph(graph, stream, Vec::new(), &mut Lanes { executable: id, used: 0 })?;
        self.graphs.executable(id)?.last_launch = Some(end);
        Ok(())
    }

    fn first_values(&mut self, graph: GraphId) -> Option<Work> {
        let mut writes = Vec::new();
        for part in self.graphs.with_bodies(graph) {
            let write = |(&address, &value): (&u64, &u32)| ValueOperation {
                address,
                bytes: 4,
                value: value.into(),
                comparison: None,
            };
            writes.extend(self.graphs.graph(part).ok()?.first_values.iter().map(write));
        }
        (!writes.is_empty()).then(|| Work::Values(writes.into()))
    }

    fn next_lane(&mut self, lanes: &mut Lanes, device: usize) -> Answer<StreamId> {
        lanes.used += 1;
        if let Some(&lane) = self.graphs.executable(lanes.executable)?.lanes.get(lanes.used - 1) {
            return Ok(lane);
        }
        let lane = StreamId(self.new_handle());
        self.streams.add(lane, device, NON_BLOCKING).is_default = true;
        self.graphs.executable(lanes.executable)?.lanes.push(lane);
        Ok(lane)
    }

    /// Returns its end, which is on the stream.
    fn issue_graph(&mut self, graph: GraphId, stream: StreamId, after: Points, lanes: &mut Lanes) -> Answer<Rc<Point>> {
        let start = self.enqueue(stream, after, None)?;
        let mut chains: Vec<Chain> = Vec::new();
        // Each node's chain and end.
        let mut issued = HashMap::<NodeId, (usize, Rc<Point>)>::new();
        for id in self.graphs.in_order(graph) {
            let node = self.graphs.node(id)?.clone();
            let continued = node
                .after
                .iter()
                .map(|before| issued[before].0)
                .find(|&chain| node.after.contains(&chains[chain].last_node));
            let lane = match continued {
                Some(chain) => chains[chain].stream,
                None if chains.is_empty() => stream,
                None => self.next_lane(lanes, start.order.device)?,
            };
            let mut after: Points = node.after.iter().map(|before| issued[before].1.clone()).collect();
            after.extend(node.after.is_empty().then(|| start.clone()));
            let end = self.issue_node(node, lane, after, lanes)?;
            issued.insert(id, (continued.unwrap_or(chains.len()), end.clone()));
            let chain = Chain { stream: lane, last_node: id, end };
            match continued {
                Some(index) => chains[index] = chain,
                None => chains.push(chain),
            }
        }
        self.enqueue(stream, chains.into_iter().map(|chain| chain.end).collect(), None)
    }

    fn issue_node(&mut self, node: Node, lane: StreamId, mut after: Points, lanes: &mut Lanes) -> Answer<Rc<Point>> {
        match node.step.work {
            _ if !node.is_enabled => return self.enqueue(lane, after, None),
            Work::Graph(child) => return self.issue_graph(child, lane, after, lanes),
            Work::Record(event) => {
                let point = self.enqueue(lane, after, None)?;
                self.event(event)?.mark = Mark::InStream(point.clone());
                return Ok(point);
            }
            Work::Await(event) => {
                if let Mark::InStream(point) = &self.event(event)?.mark {
                    after.push(point.clone());
                }
            }
            Work::Allocate { start, .. } => {
                _ = self.pools.reserved.entry(start).and_modify(|reserved| reserved.is_live = true)
            }
            Work::Free(start) => self.pools.note_free_issued(start),
            _ => {}
        }
        let step = as_launched(node.step, &self.caller.origin);
        self.enqueue(lane, after, Some(step))
    }

    /// Puts the graph's nodes next in the job.
    pub(crate) fn unfold_graph(&mut self, job: &mut Job, step: &Step, graph: GraphId) -> Answer<()> {
        for id in self.graphs.in_order(graph).into_iter().rev() {
            let node = self.graphs.node(id)?;
            if node.is_enabled {
                job.steps.push_front(as_launched(node.step.clone(), &step.origin));
            }
        }
        Ok(())
    }

    pub(crate) fn unfold_conditional(&mut self, job: &mut Job, step: &Step, conditional: &Conditional) -> Answer<()> {
        let value = self
            .memory
            .read(conditional.condition, 4)
            .and_then(|bytes| bytes.try_into().ok())
            .map_or(0, u32::from_le_bytes);
        let chosen = if conditional.choice == Choice::Switch { value as usize } else { (value == 0).into() };
        let Some(&body) = conditional.bodies.get(chosen) else { return Ok(()) };
        if conditional.choice == Choice::While {
            job.steps.push_front(step.clone());
        }
        self.unfold_graph(job, step, body)
    }
}

/// A node has the line where it was made, and the NVTX ranges of the launch.
fn as_launched(step: Step, launch: &Origin) -> Step {
    if step.origin.ranges == launch.ranges {
        return step;
    }
    let origin =
        Origin { api: step.origin.api.clone(), stack: step.origin.stack.clone(), ranges: launch.ranges.clone() };
    Step { origin: origin.into(), ..step }
}
