//! Gives an executable graph the work of another graph of its shape. Nodes pair up in the order of their making.

use super::Graphs;
use crate::protocol::{GraphId, NodeId};
use crate::status::Answer;
use crate::work::Work;
use std::collections::HashMap;

/// Each has the first node of the new graph that does not fit, if one is to blame.
#[derive(Debug, PartialEq)]
pub(crate) enum Misfit {
    Topology(NodeId),
    NodeType(NodeId),
}

impl Graphs {
    pub fn compare(&self, graph: GraphId, other: GraphId) -> Result<(), Misfit> {
        if self.nodes_of(graph).count() != self.nodes_of(other).count() {
            return Err(Misfit::Topology(NodeId(0)));
        }
        let pairs = || self.nodes_of(graph).zip(self.nodes_of(other));
        let partners: HashMap<_, _> = pairs().map(|((own, _), (theirs, _))| (own, theirs)).collect();
        for ((_, node), (blamed, twin)) in pairs() {
            let (work, new_work) = (&node.step.work, &twin.step.work);
            if !node.after.iter().map(|before| &partners[before]).eq(&twin.after) {
                return Err(Misfit::Topology(blamed));
            }
            if work.node_type() != new_work.node_type() {
                return Err(Misfit::NodeType(blamed));
            }
            if work.bodies().len() != new_work.bodies().len() {
                return Err(Misfit::Topology(blamed));
            }
            work.bodies()
                .iter()
                .zip(new_work.bodies())
                .try_for_each(|(&body, &new_body)| self.compare(body, new_body))?;
        }
        Ok(())
    }

    /// The two must have been compared.
    pub fn take_work(&mut self, graph: GraphId, other: GraphId) -> Answer<()> {
        self.graph(graph)?.first_values = self.graph(other)?.first_values.clone();
        for (id, theirs) in self.graph(graph)?.nodes.clone().into_iter().zip(self.graph(other)?.nodes.clone()) {
            let mut step = self.node(theirs)?.step.clone();
            let own = self.node(id)?.step.work.clone();
            for (&body, &new_body) in own.bodies().iter().zip(step.work.bodies()) {
                self.take_work(body, new_body)?;
            }
            match (&mut step.work, own) {
                (Work::Conditional(new), Work::Conditional(old)) => new.bodies = old.bodies,
                (work, child @ Work::Graph(_)) => *work = child,
                _ => {}
            }
            self.node(id)?.step = step;
        }
        Ok(())
    }
}
