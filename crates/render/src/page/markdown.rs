//! The manual's Markdown as a tree of elements. The page builds them itself, and never parses markup.

use markdown::mdast::Node;
use markdown::{ParseOptions, to_mdast};
use serde_json::{Value, json};

pub fn tree(text: &str) -> Vec<Value> {
    children(&to_mdast(text, &ParseOptions::gfm()).expect("only MDX can have a syntax error"), false)
}

/// `is_header` is for the first row of a table, and its cells.
fn children(parent: &Node, is_header: bool) -> Vec<Value> {
    let is_table = matches!(parent, Node::Table(_));
    let nodes = parent.children().into_iter().flatten().enumerate();
    nodes.map(|(index, node)| element(node, is_header || is_table && index == 0)).collect()
}

fn element(node: &Node, is_header: bool) -> Value {
    let tag = match node {
        Node::Text(text) => return json!(text.value),
        Node::Html(html) => return json!(html.value),
        Node::InlineCode(code) => return json!({"tag": "code", "children": [code.value]}),
        Node::Code(code) => return json!({"tag": "pre", "language": code.lang, "children": [code.value]}),
        Node::Paragraph(_) => "p",
        Node::Heading(_) => "h3",
        Node::List(list) if list.ordered => "ol",
        Node::List(_) => "ul",
        Node::ListItem(_) => "li",
        Node::Emphasis(_) => "em",
        Node::Strong(_) => "strong",
        Node::Break(_) => "br",
        Node::Table(_) => "table",
        Node::TableRow(_) => "tr",
        Node::TableCell(_) if is_header => "th",
        Node::TableCell(_) => "td",
        // A link would lead to a page of the manual that is not here.
        _ => "span",
    };
    json!({"tag": tag, "children": children(node, is_header)})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_stays_text() {
        let code = json!({"tag": "code", "children": ["a|b"]});
        assert_eq!(tree("<b>`a|b`"), [json!({"tag": "p", "children": ["<b>", code]})]);
        let rows = &tree("| A |\n|---|\n| b |")[0]["children"];
        assert_eq!([0, 1].map(|row| rows[row]["children"][0]["tag"].clone()), ["th", "td"]);
    }
}
