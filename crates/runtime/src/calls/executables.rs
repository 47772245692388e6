//! Making, changing and launching executable graphs.

use crate::costs::{self, CallKind};
use crate::graph::{Executable, Misfit};
use crate::protocol::{ExecutableId, GraphId, NodeId, StreamId, calls, record};
use crate::runtime::Runtime;
use crate::status::{Answer, require};
use crate::work::Work;

const ALL_FLAGS: u64 = 0xf;

calls!(
    instantiate,
    executable_flags,
    upload_graph,
    launch_graph,
    update_executable,
    enable_node,
    is_node_enabled;
    survive_faults: destroy_executable
);

record! {
    struct UpdateOutcome {
        /// `cudaGraphExecUpdateResult`
        result: u32,
        blamed: NodeId,
    }
}

impl Runtime<'_> {
    pub(crate) fn instantiate(&mut self, graph: GraphId, flags: u64) -> Answer<ExecutableId> {
        require(flags <= ALL_FLAGS, "it has a flag that does not exist")?;
        let has_cycle = |&part: &GraphId| self.graphs.in_order(part).len() < self.graphs.nodes_of(part).count();
        require(!self.graphs.with_bodies(graph).iter().any(has_cycle), "the graph has a cycle")?;
        let graph = self.copy_graph(graph, 0)?;
        let id = ExecutableId(self.new_handle());
        self.graphs.executables.insert(id, Executable { graph, flags, lanes: Vec::new(), last_launch: None });
        Ok(id)
    }

    fn destroy_executable(&mut self, id: ExecutableId) -> Answer<()> {
        let executable = self.graphs.executable(id)?;
        let (graph, lanes) = (executable.graph, std::mem::take(&mut executable.lanes));
        self.graphs.executables.remove(&id);
        lanes.into_iter().for_each(|lane| self.streams.remove(lane));
        self.graphs.retired.push(graph);
        self.drop_retired_graphs();
        Ok(())
    }

    pub(crate) fn drop_retired_graphs(&mut self) {
        if self.queues.is_empty() {
            std::mem::take(&mut self.graphs.retired).into_iter().for_each(|graph| self.drop_graph(graph));
        }
    }

    fn executable_flags(&mut self, id: ExecutableId) -> Answer<u64> {
        Ok(self.graphs.executable(id)?.flags)
    }

    fn upload_graph(&mut self, id: ExecutableId, stream: StreamId) -> Answer<()> {
        self.graphs.executable(id)?;
        self.resolve(stream).map(drop)
    }

    pub(crate) fn launch_graph(&mut self, id: ExecutableId, stream: StreamId) -> Answer<()> {
        let stream = self.resolve(stream)?;
        self.refuse_if_capturing(stream)?;
        self.issue_executable(id, stream)?;
        self.charge(CallKind::GraphLaunch, 0, costs::GRAPH_LAUNCH);
        Ok(())
    }

    /// A program tries an update, and instantiates anew if it fails, so a failure is no finding.
    pub(crate) fn update_executable(&mut self, id: ExecutableId, other: GraphId) -> Answer<UpdateOutcome> {
        let graph = self.graphs.executable(id)?.graph;
        self.graphs.graph(other)?;
        match self.graphs.compare(graph, other) {
            Ok(()) => self.graphs.take_work(graph, other).map(|()| UpdateOutcome::default()),
            Err(Misfit::Topology(blamed)) => Ok(UpdateOutcome { result: 2, blamed }),
            Err(Misfit::NodeType(blamed)) => Ok(UpdateOutcome { result: 3, blamed }),
        }
    }

    fn switchable_node(&mut self, id: ExecutableId, original: NodeId) -> Answer<&mut bool> {
        let node = self.graphs.node_in(id, original)?;
        let node = self.graphs.node(node)?;
        let is_switchable = matches!(node.step.work, Work::Launch(_) | Work::Copy(_) | Work::Fill(_));
        require(is_switchable, "only a kernel, a copy or a fill can be disabled")?;
        Ok(&mut node.is_enabled)
    }

    fn enable_node(&mut self, id: ExecutableId, original: NodeId, is_enabled: bool) -> Answer<()> {
        *self.switchable_node(id, original)? = is_enabled;
        Ok(())
    }

    fn is_node_enabled(&mut self, id: ExecutableId, original: NodeId) -> Answer<bool> {
        self.switchable_node(id, original).copied()
    }
}
