//! The answer of `warpsight why`, and its text.

use std::fmt;

pub type NodeId = usize;

/// One element, at one time.
#[derive(Default)]
pub struct Node {
    /// Such as "out[298] = NaN".
    pub subject: String,
    /// Who wrote it, and how.
    pub lines: Vec<String>,
    pub children: Vec<NodeId>,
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

    fn write_node(&self, out: &mut fmt::Formatter, node: &Node, first: &str, indent: &str) -> fmt::Result {
        writeln!(out, "{first}{}", node.subject)?;
        let rail = if node.children.is_empty() { " " } else { "│" };
        node.lines.iter().try_for_each(|line| writeln!(out, "{indent}{rail}  {line}"))?;
        for (place, &child) in node.children.iter().enumerate() {
            let (branch, rail) =
                if place + 1 == node.children.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            self.write_node(out, &self.nodes[child], &format!("{indent}{branch}"), &format!("{indent}{rail}"))?;
        }
        Ok(())
    }
}

impl fmt::Display for Tree {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.nodes.first().into_iter().try_for_each(|root| self.write_node(out, root, "", ""))?;
        self.footnotes.iter().try_for_each(|footnote| writeln!(out, "note: {footnote}"))
    }
}
