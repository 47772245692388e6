//! The answer of `warpsight why`, while it grows.

use warpsight_report::Location;
use warpsight_report::why::{TracedValue, ValueTree};
use warpsight_sass::Site;

pub type NodeId = usize;

/// One element, at one time.
#[derive(Default)]
pub struct Node {
    /// Such as "out[298] = NaN".
    pub subject: String,
    /// Who wrote it, and how.
    pub lines: Vec<String>,
    pub locations: Vec<Location>,
    pub children: Vec<NodeId>,
    /// 1 at the root.
    pub depth: u32,
}

/// Its first node is the root.
#[derive(Default)]
pub struct Tree {
    pub nodes: Vec<Node>,
    pub footnotes: Vec<String>,
}

impl Tree {
    pub fn add_child(&mut self, parent: NodeId, subject: String) -> NodeId {
        let child = self.nodes.len();
        self.nodes.push(Node { subject, depth: self.nodes[parent].depth + 1, ..Node::default() });
        self.nodes[parent].children.push(child);
        child
    }

    pub fn say(&mut self, node: NodeId, line: impl Into<String>) {
        self.nodes[node].lines.push(line.into());
    }

    pub fn add_footnote(&mut self, text: &str) {
        if !self.footnotes.iter().any(|known| known == text) {
            self.footnotes.push(text.into());
        }
    }

    /// Notes a line that the node's text names.
    pub fn locate(&mut self, node: NodeId, site: &Site, label: &str) {
        self.nodes[node].locations.extend(site.line().map(|at| Location::new(&at.file, at.line, label)));
    }

    pub fn finish(mut self) -> ValueTree {
        let mut values = Vec::new();
        let mut pending = Vec::from_iter((!self.nodes.is_empty()).then_some(0));
        while let Some(next) = pending.pop() {
            let Node { subject, lines, locations, children, depth } = std::mem::take(&mut self.nodes[next]);
            let depth = u8::try_from(depth - 1).unwrap_or(u8::MAX);
            values.push(TracedValue { depth, subject, history: lines, locations });
            pending.extend(children.into_iter().rev());
        }
        ValueTree { values, notes: self.footnotes }
    }
}
