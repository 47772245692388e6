//! Graphs, and the executable graphs that are copied from them.

mod capture;
mod launch;
mod update;

pub(crate) use capture::{Captures, Frontier, Mode};
pub(crate) use update::Misfit;

use crate::Status;
use crate::protocol::{Bytes, ExecutableId, GraphId, NodeId, StreamId, UserObjectId};
use crate::runtime::Runtime;
use crate::schedule::{HostTask, Point};
use crate::status::{Answer, require};
use crate::work::{Step, Work};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

/// How deep graphs may lie within graphs.
const DEEPEST_NESTING: usize = 256;

#[derive(Default)]
pub(crate) struct Graphs {
    graphs: HashMap<GraphId, Graph>,
    nodes: HashMap<NodeId, Node>,
    pub executables: HashMap<ExecutableId, Executable>,
    pub objects: HashMap<UserObjectId, UserObject>,
    /// Those of destroyed executables, which queued work may still need.
    pub retired: Vec<GraphId>,
}

#[derive(Default)]
pub(crate) struct Graph {
    /// In the order of their making.
    pub nodes: Vec<NodeId>,
    /// The conditions that each launch starts by setting, by their device addresses.
    pub first_values: BTreeMap<u64, u32>,
    /// In a copy: each node's own copy, those of the bodies included.
    pub copies: HashMap<NodeId, NodeId>,
    /// Its references to each.
    pub objects: BTreeMap<UserObjectId, u64>,
    /// How many graphs it lies within.
    pub depth: usize,
}

#[derive(Clone)]
pub(crate) struct Node {
    pub graph: GraphId,
    pub step: Step,
    pub after: Vec<NodeId>,
    pub is_enabled: bool,
    pub given: Bytes,
}

#[derive(Clone)]
pub(crate) struct Conditional {
    /// The device address of its value.
    pub condition: u64,
    pub choice: Choice,
    pub bodies: Rc<[GraphId]>,
}

/// In the order of `cudaGraphConditionalNodeType`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Choice {
    If,
    While,
    Switch,
}

pub(crate) struct Executable {
    pub graph: GraphId,
    pub flags: u64,
    /// Streams of its own, for the branches that may run side by side.
    pub lanes: Vec<StreamId>,
    /// A launch waits for the one before it, whatever their streams.
    pub last_launch: Option<Rc<Point>>,
}

pub(crate) struct UserObject {
    pub data: u64,
    pub destructor: u64,
    pub references: u64,
}

impl Work {
    /// Its `cudaGraphNodeType`.
    pub fn node_type(&self) -> u32 {
        match self {
            Work::Launch(_) => 0,
            Work::Copy(_) => 1,
            Work::Fill(_) => 2,
            Work::HostFunction { .. } => 3,
            Work::Graph(_) => 4,
            Work::Nothing => 5,
            Work::Await(_) => 6,
            Work::Record(_) => 7,
            Work::Allocate { .. } => 10,
            Work::Free(_) => 11,
            Work::Values(_) => 12,
            Work::Conditional(_) => 13,
        }
    }

    pub fn bodies(&self) -> &[GraphId] {
        match self {
            Work::Graph(child) => std::slice::from_ref(child),
            Work::Conditional(conditional) => &conditional.bodies,
            _ => &[],
        }
    }

    pub fn is_allocation_or_free(&self) -> bool {
        matches!(self, Work::Allocate { .. } | Work::Free(_))
    }
}

fn stale<T>(what: &str) -> Answer<T> {
    Status::INVALID_VALUE.because(format!("the {what} was destroyed, or never created"))
}

impl Graphs {
    pub fn graph(&mut self, id: GraphId) -> Answer<&mut Graph> {
        self.graphs.get_mut(&id).map_or_else(|| stale("graph"), Ok)
    }

    pub fn node(&mut self, id: NodeId) -> Answer<&mut Node> {
        self.nodes.get_mut(&id).map_or_else(|| stale("node"), Ok)
    }

    pub fn executable(&mut self, id: ExecutableId) -> Answer<&mut Executable> {
        self.executables.get_mut(&id).map_or_else(|| stale("executable graph"), Ok)
    }

    pub fn object(&mut self, id: UserObjectId) -> Answer<&mut UserObject> {
        self.objects.get_mut(&id).map_or_else(|| stale("object"), Ok)
    }

    /// Empty for a graph that does not exist.
    pub fn nodes_of(&self, graph: GraphId) -> impl Iterator<Item = (NodeId, &Node)> {
        self.graphs.get(&graph).into_iter().flat_map(|graph| &graph.nodes).map(|id| (*id, &self.nodes[id]))
    }

    /// The graph, and all that lie within it.
    pub fn with_bodies(&self, graph: GraphId) -> Vec<GraphId> {
        let bodies = self.nodes_of(graph).flat_map(|(_, node)| node.step.work.bodies());
        std::iter::once(graph).chain(bodies.flat_map(|&body| self.with_bodies(body))).collect()
    }

    /// The node of an executable graph that was made from this one.
    pub fn node_in(&mut self, executable: ExecutableId, original: NodeId) -> Answer<NodeId> {
        let graph = self.executable(executable)?.graph;
        let copy = self.graph(graph)?.copies.get(&original).copied();
        copy.map_or_else(|| Status::INVALID_VALUE.because("the node is not in this graph"), Ok)
    }

    /// Each node follows its dependencies. Those on a cycle are left out.
    pub fn in_order(&self, graph: GraphId) -> Vec<NodeId> {
        let mut waiting = HashMap::new();
        let mut dependents = HashMap::<_, Vec<_>>::new();
        for (id, node) in self.nodes_of(graph) {
            waiting.insert(id, node.after.len());
            node.after.iter().for_each(|&before| dependents.entry(before).or_default().push(id));
        }
        let mut order: Vec<_> =
            self.nodes_of(graph).filter(|(_, node)| node.after.is_empty()).map(|(id, _)| id).collect();
        let mut next = 0;
        while let Some(&done) = order.get(next) {
            for dependent in dependents.remove(&done).unwrap_or_default() {
                let left = waiting.entry(dependent).or_insert(1);
                *left -= 1;
                order.extend((*left == 0).then_some(dependent));
            }
            next += 1;
        }
        order
    }

    pub fn with_ancestors(&self, nodes: &[NodeId]) -> HashSet<NodeId> {
        let (mut all, mut unvisited) = (HashSet::new(), nodes.to_vec());
        while let Some(id) = unvisited.pop() {
            if all.insert(id) {
                unvisited.extend(self.nodes.get(&id).into_iter().flat_map(|node| &node.after));
            }
        }
        all
    }

    pub fn require_within(&self, graph: GraphId, nodes: &[NodeId]) -> Answer<()> {
        let is_within = |id| self.nodes.get(id).is_some_and(|node| node.graph == graph);
        require(nodes.iter().all(is_within), "a node is not in the graph")
    }
}

impl Runtime<'_> {
    pub(crate) fn new_graph(&mut self, depth: usize) -> Answer<GraphId> {
        require(
            depth <= DEEPEST_NESTING,
            &format!("graphs would lie more than {DEEPEST_NESTING} deep within each other"),
        )?;
        let id = GraphId(self.new_handle());
        self.graphs.graphs.insert(id, Graph { depth, ..Graph::default() });
        Ok(id)
    }

    pub(crate) fn add_node(&mut self, graph: GraphId, after: Vec<NodeId>, work: Work, given: Bytes) -> Answer<NodeId> {
        self.graphs.graph(graph)?;
        self.graphs.require_within(graph, &after)?;
        require(HashSet::<&NodeId>::from_iter(&after).len() == after.len(), "a dependency is given twice")?;
        let node = Node { graph, step: self.step(work), after, is_enabled: true, given };
        self.insert_node(node)
    }

    fn insert_node(&mut self, node: Node) -> Answer<NodeId> {
        let id = NodeId(self.new_handle());
        self.graphs.graph(node.graph)?.nodes.push(id);
        self.graphs.nodes.insert(id, node);
        Ok(id)
    }

    pub(crate) fn change_node(&mut self, id: NodeId, mut work: Work, given: Bytes) -> Answer<()> {
        let node = self.graphs.node(id)?;
        require(node.step.work.node_type() == work.node_type(), "the node is of another type")?;
        require(!work.is_allocation_or_free(), "an allocation's or a free's node can't be changed")?;
        // A kernel's attributes are set by calls of their own.
        if let (Work::Launch(old), Work::Launch(new)) = (&node.step.work, &mut work) {
            Rc::make_mut(new).take_attributes(old);
        }
        node.step.work = work;
        node.given = given;
        Ok(())
    }

    pub(crate) fn remove_node(&mut self, id: NodeId) -> Answer<()> {
        let graph = self.graphs.node(id)?.graph;
        let nodes = &mut self.graphs.graph(graph)?.nodes;
        nodes.retain(|&other| other != id);
        for other in nodes.clone() {
            self.graphs.node(other)?.after.retain(|&before| before != id);
        }
        self.drop_node(id);
        Ok(())
    }

    fn drop_node(&mut self, id: NodeId) {
        if let Some(node) = self.graphs.nodes.remove(&id) {
            node.step.work.bodies().iter().for_each(|&body| self.drop_graph(body));
        }
    }

    pub(crate) fn drop_graph(&mut self, id: GraphId) {
        let Some(graph) = self.graphs.graphs.remove(&id) else { return };
        graph.nodes.into_iter().for_each(|node| self.drop_node(node));
        graph.objects.into_iter().for_each(|(object, count)| self.drop_references(object, count));
    }

    pub(crate) fn drop_references(&mut self, id: UserObjectId, count: u64) {
        let Some(object) = self.graphs.objects.get_mut(&id) else { return };
        object.references = object.references.saturating_sub(count);
        if object.references == 0 {
            self.tasks.add(HostTask { function: object.destructor, data: object.data, ..HostTask::default() });
            self.graphs.objects.remove(&id);
        }
    }

    pub(crate) fn copy_graph(&mut self, original: GraphId, depth: usize) -> Answer<GraphId> {
        let Graph { nodes, first_values, objects, .. } = self.graphs.graph(original)?;
        let (nodes, first_values, objects) = (nodes.clone(), first_values.clone(), objects.clone());
        let graph = self.new_graph(depth)?;
        let mut copies = HashMap::new();
        for &id in &nodes {
            let mut node = Node { graph, ..self.graphs.node(id)?.clone() };
            let mut bodies = Vec::new();
            for &body in node.step.work.bodies() {
                let copy = self.copy_graph(body, depth + 1)?;
                copies.extend(&self.graphs.graph(copy)?.copies);
                bodies.push(copy);
            }
            match &mut node.step.work {
                Work::Graph(child) => *child = bodies[0],
                Work::Conditional(conditional) => conditional.bodies = bodies.into(),
                _ => {}
            }
            copies.insert(id, self.insert_node(node)?);
        }
        for id in nodes {
            self.graphs.node(copies[&id])?.after.iter_mut().for_each(|before| *before = copies[before]);
        }
        for (&object, count) in &objects {
            self.graphs.object(object)?.references += count;
        }
        let copy = self.graphs.graph(graph)?;
        copy.first_values = first_values;
        copy.objects = objects;
        copy.copies = copies;
        Ok(graph)
    }
}
