//! The manual's Markdown as a tree of elements. The page builds them itself, and never parses markup.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};
use serde_json::{Value, json};

pub fn tree(markdown: &str) -> Vec<Value> {
    children(&mut Parser::new_ext(markdown, Options::ENABLE_TABLES), false)
}

/// Reads to the end of the element that is open.
fn children(events: &mut Parser, is_table_head: bool) -> Vec<Value> {
    let mut nodes = Vec::new();
    while let Some(event) = events.next() {
        nodes.push(match event {
            Event::End(_) => break,
            Event::Start(tag) => element(&tag, is_table_head, children(events, tag == Tag::TableHead)),
            Event::Code(code) => json!({"tag": "code", "children": [*code]}),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => json!(*text),
            _ => json!(" "),
        });
    }
    nodes
}

fn element(tag: &Tag, is_table_head: bool, children: Vec<Value>) -> Value {
    let name = match tag {
        Tag::CodeBlock(CodeBlockKind::Fenced(language)) => {
            return json!({"tag": "pre", "language": **language, "children": children});
        }
        Tag::CodeBlock(_) => "pre",
        Tag::Paragraph | Tag::HtmlBlock => "p",
        Tag::Heading { .. } => "h3",
        Tag::List(None) => "ul",
        Tag::List(Some(_)) => "ol",
        Tag::Item => "li",
        Tag::Emphasis => "em",
        Tag::Strong => "strong",
        Tag::Table(_) => "table",
        Tag::TableHead | Tag::TableRow => "tr",
        Tag::TableCell if is_table_head => "th",
        Tag::TableCell => "td",
        // A link would lead to a page of the manual that is not here.
        _ => "span",
    };
    json!({"tag": name, "children": children})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_stays_text() {
        let code = json!({"tag": "code", "children": ["a|b"]});
        assert_eq!(tree("<b>`a|b`"), [json!({"tag": "p", "children": ["<b>", code]})]);
        assert_eq!(tree("| A |\n|---|\n| b |")[0]["children"][0]["children"][0]["tag"], "th");
    }
}
