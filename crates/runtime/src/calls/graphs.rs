//! Building and reading graphs. An edge's own data only lets a kernel start early, which it need not.

use super::submit::{Place, Target};
use crate::graph::{Choice, Conditional, UserObject};
use crate::protocol::{Bytes, EventId, GraphId, NodeId, UserObjectId, calls, record};
use crate::runtime::Runtime;
use crate::status::{Answer, require};
use crate::work::{KernelLaunch, Work};
use crate::{Region, Status};
use std::rc::Rc;
use warpsight_engine::AllocationKind;

const MOST_CASES: u32 = 1 << 16;

calls!(
    create_graph,
    clone_graph,
    find_in_clone,
    destroy_node,
    describe_node,
    graph_nodes,
    graph_edges,
    neighbours,
    change_edges,
    set_kernel_node_attributes,
    child_graph,
    create_condition,
    add_conditional,
    graph_as_dot,
    create_user_object,
    retain_user_object,
    graph_retains;
    survive_faults: destroy_graph, release_user_object, graph_releases
);

record! {
    /// Only the fields of its type mean anything.
    struct NodeDescription {
        node_type: u32,
        /// Empty if the node was captured from a call with other parameters.
        given: Bytes,
        launch: KernelLaunch,
        to: Region,
        from: Region,
        value: u32,
        element_bytes: u32,
        function: u64,
        data: u64,
        event: EventId,
        bodies: Vec<GraphId>,
    }
}

record! {
    struct Edges {
        from: Vec<NodeId>,
        to: Vec<NodeId>,
    }
}

impl Runtime<'_> {
    pub(crate) fn create_graph(&mut self, flags: u32) -> Answer<GraphId> {
        require(flags == 0, "its flags must be 0")?;
        self.new_graph(0)
    }

    fn destroy_graph(&mut self, graph: GraphId) -> Answer<()> {
        require(self.graphs.graph(graph)?.depth == 0, "the graph belongs to a node of another")?;
        self.drop_graph(graph);
        Ok(())
    }

    fn refuse_if_it_allocates(&self, graph: GraphId, what: &str) -> Answer<()> {
        if self.graphs.nodes_of(graph).any(|(_, node)| node.step.work.is_allocation_or_free()) {
            return Status::NOT_SUPPORTED.because(format!("a graph that allocates or frees memory can't {what}"));
        }
        Ok(())
    }

    fn clone_graph(&mut self, graph: GraphId) -> Answer<GraphId> {
        self.refuse_if_it_allocates(graph, "be cloned")?;
        self.copy_graph(graph, 0)
    }

    fn find_in_clone(&mut self, node: NodeId, clone: GraphId) -> Answer<NodeId> {
        let copy = self.graphs.graph(clone)?.copies.get(&node).copied().filter(|&copy| self.graphs.node(copy).is_ok());
        copy.map_or_else(|| Status::INVALID_VALUE.because("the clone has no copy of the node"), Ok)
    }

    fn destroy_node(&mut self, id: NodeId) -> Answer<()> {
        if self.graphs.node(id)?.step.work.is_allocation_or_free() {
            return Status::NOT_SUPPORTED.because("an allocation's or a free's node can't be destroyed");
        }
        self.remove_node(id)
    }

    /// `wanted` is the type that it must have, or negative.
    fn describe_node(&mut self, id: NodeId, wanted: i32) -> Answer<NodeDescription> {
        let node = self.graphs.node(id)?;
        let work = &node.step.work;
        require(wanted < 0 || work.node_type() == wanted as u32, "the node is of another type")?;
        let (node_type, given, bodies) = (work.node_type(), node.given.clone(), work.bodies().into());
        let plain = NodeDescription { node_type, given, bodies, ..NodeDescription::default() };
        Ok(match *work {
            Work::Launch(ref launch) => NodeDescription { launch: KernelLaunch::clone(launch), ..plain },
            Work::Copy(ref copy) => NodeDescription { to: copy.to, from: copy.from, ..plain },
            Work::Fill(fill) => {
                NodeDescription { to: fill.to, value: fill.value, element_bytes: fill.element_bytes, ..plain }
            }
            Work::HostFunction { function, data, .. } => NodeDescription { function, data, ..plain },
            Work::Record(event) | Work::Await(event) => NodeDescription { event, ..plain },
            Work::Allocate { start, bytes } => NodeDescription { to: Region::linear(start, bytes), ..plain },
            Work::Free(start) => NodeDescription { to: Region::linear(start, 0), ..plain },
            _ => plain,
        })
    }

    pub(crate) fn graph_nodes(&mut self, graph: GraphId, only_roots: bool) -> Answer<Vec<NodeId>> {
        self.graphs.graph(graph)?;
        Ok(self
            .graphs
            .nodes_of(graph)
            .filter(|(_, node)| !only_roots || node.after.is_empty())
            .map(|(id, _)| id)
            .collect())
    }

    pub(crate) fn graph_edges(&mut self, graph: GraphId) -> Answer<Edges> {
        self.graphs.graph(graph)?;
        let (from, to) = self
            .graphs
            .nodes_of(graph)
            .flat_map(|(id, node)| node.after.iter().map(move |&before| (before, id)))
            .unzip();
        Ok(Edges { from, to })
    }

    /// The nodes that it depends on, or its `dependents`.
    fn neighbours(&mut self, id: NodeId, dependents: bool) -> Answer<Vec<NodeId>> {
        let node = self.graphs.node(id)?;
        if !dependents {
            return Ok(node.after.clone());
        }
        let graph = node.graph;
        Ok(self.graphs.nodes_of(graph).filter(|(_, other)| other.after.contains(&id)).map(|(other, _)| other).collect())
    }

    pub(crate) fn change_edges(&mut self, graph: GraphId, edges: Edges, adds: bool) -> Answer<()> {
        self.graphs.graph(graph)?;
        for (from, to) in edges.from.into_iter().zip(edges.to) {
            self.graphs.require_within(graph, &[from, to])?;
            let after = &mut self.graphs.node(to)?.after;
            if adds {
                require(from != to && !after.contains(&from), "the edge exists already, or is a loop")?;
                after.push(from);
            } else {
                require(after.contains(&from), "there is no such edge")?;
                after.retain(|&before| before != from);
            }
        }
        Ok(())
    }

    fn set_kernel_node_attributes(&mut self, id: NodeId, attributes: KernelLaunch) -> Answer<()> {
        let Work::Launch(launch) = &mut self.graphs.node(id)?.step.work else {
            return Status::INVALID_VALUE.because("the node is of another type");
        };
        Rc::make_mut(launch).take_attributes(&attributes);
        Ok(())
    }

    /// Adds a copy of the child as a node, or gives such a node the child's work.
    fn child_graph(&mut self, target: Target, child: GraphId) -> Answer<NodeId> {
        self.graphs.graph(child)?;
        if target.place == Place::NewNode {
            self.refuse_if_it_allocates(child, "be a child")?;
            let depth = self.graphs.graph(target.graph)?.depth + 1;
            let copy = self.copy_graph(child, depth)?;
            return self.add_node(target.graph, target.after, Work::Graph(copy), target.given);
        }
        let node = self.node_to_change(&target)?;
        match self.graphs.node(node)?.step.work.clone() {
            Work::Graph(own) if self.graphs.compare(own, child).is_ok() => {
                self.graphs.take_work(own, child).map(|()| node)
            }
            _ => Status::INVALID_VALUE.because("the node has no child graph of that shape"),
        }
    }

    /// Returns the device address of the word that kernels set to steer a conditional node.
    fn create_condition(&mut self, graph: GraphId, first_value: u32, is_reset: bool) -> Answer<u64> {
        self.graphs.graph(graph)?;
        let Some(start) = self.memory_mut().allocate(4, AllocationKind::Variable("a graph's condition".into())) else {
            return self.too_large(4);
        };
        self.graphs.graph(graph)?.first_values.extend(is_reset.then_some((start, first_value)));
        Ok(start)
    }

    fn add_conditional(&mut self, target: Target, condition: u64, choice: u32, count: u32) -> Answer<NodeId> {
        let choices = [(Choice::If, 2), (Choice::While, 1), (Choice::Switch, MOST_CASES)];
        let chosen = choices.get(choice as usize).filter(|(_, most)| (1..=*most).contains(&count));
        let Some(&(choice, _)) = chosen.filter(|_| self.memory.holding(condition, 4).is_some()) else {
            return Status::INVALID_VALUE.because("the condition's handle, its type, or the number of bodies is wrong");
        };
        let depth = self.graphs.graph(target.graph)?.depth + 1;
        let bodies = (0..count).map(|_| self.new_graph(depth)).collect::<Answer<_>>()?;
        self.add_node(
            target.graph,
            target.after,
            Work::Conditional(Conditional { condition, choice, bodies }),
            target.given,
        )
    }

    fn graph_as_dot(&mut self, graph: GraphId) -> Answer<String> {
        let Edges { from, to } = self.graph_edges(graph)?;
        let mut text = String::from("digraph dot {\n");
        for (id, node) in self.graphs.nodes_of(graph) {
            let label = match &node.step.work {
                Work::Launch(launch) => &self.modules.kernel(launch.kernel)?.kernel.name,
                _ => &node.step.origin.api,
            };
            text += &format!("{} [label={label:?}];\n", id.0);
        }
        text.extend(from.iter().zip(&to).map(|(from, to)| format!("{} -> {};\n", from.0, to.0)));
        Ok(text + "}\n")
    }

    fn create_user_object(&mut self, data: u64, destructor: u64, references: u32, flags: u32) -> Answer<UserObjectId> {
        let reason = "it needs a destructor, a first reference, and the flag cudaUserObjectNoDestructorSync";
        require(destructor != 0 && references > 0 && flags == 1, reason)?;
        let id = UserObjectId(self.new_handle());
        self.graphs.objects.insert(id, UserObject { data, destructor, references: references.into() });
        Ok(id)
    }

    fn retain_user_object(&mut self, id: UserObjectId, count: u32) -> Answer<()> {
        self.graphs.object(id)?.references += u64::from(count);
        Ok(())
    }

    fn release_user_object(&mut self, id: UserObjectId, count: u32) -> Answer<()> {
        require(self.graphs.object(id)?.references >= count.into(), "the object has fewer references than that")?;
        self.drop_references(id, count.into());
        Ok(())
    }

    /// The references are new, unless the caller `moves` its own.
    fn graph_retains(&mut self, graph: GraphId, id: UserObjectId, count: u32, moves: bool) -> Answer<()> {
        self.graphs.graph(graph)?;
        self.retain_user_object(id, if moves { 0 } else { count })?;
        *self.graphs.graph(graph)?.objects.entry(id).or_default() += u64::from(count);
        Ok(())
    }

    fn graph_releases(&mut self, graph: GraphId, id: UserObjectId, count: u32) -> Answer<()> {
        let objects = &mut self.graphs.graph(graph)?.objects;
        let left = objects.get(&id).and_then(|held| held.checked_sub(count.into()));
        match left {
            None => return Status::INVALID_VALUE.because("the graph has fewer references than that"),
            Some(0) => objects.remove(&id),
            Some(left) => objects.insert(id, left),
        };
        self.drop_references(id, count.into());
        Ok(())
    }
}
