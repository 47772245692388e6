//! What a C++ file has besides statements: the headings of its functions, its macros, and its words.

use super::{Reader, children, parse};
use crate::{Expr, Function, Macro, Span, TemplateParameter};
use tree_sitter::Node;

impl Reader<'_> {
    /// `statement` is the place that the function's own will have.
    pub(super) fn function(&self, node: Node, statement: usize) -> Option<Function> {
        let declarator = function_declarator(node)?;
        let name = declarator.child_by_field_name("declarator")?;
        let heading = node.start_byte()..node.child_by_field_name("body")?.start_byte();
        let template = node.parent().filter(|parent| parent.kind() == "template_declaration");
        let template_parameters = template.and_then(|template| template.child_by_field_name("parameters"));
        let parameters = declarator.child_by_field_name("parameters").map(children).unwrap_or_default();
        Some(Function {
            statement,
            name: self.last_name(name),
            is_kernel: crate::words(self.text.get(heading.clone())?).any(|word| word == "__global__"),
            heading,
            parameters: parameters.iter().map(Node::byte_range).collect(),
            template_parameters: template_parameters
                .map(children)
                .unwrap_or_default()
                .into_iter()
                .map(|parameter| self.template_parameter(parameter))
                .collect(),
        })
    }

    fn template_parameter(&self, node: Node) -> TemplateParameter {
        let named = node.child_by_field_name("declarator").or(node.child_by_field_name("name"));
        let name = named.or(children(node).last().copied());
        TemplateParameter {
            name: name.map_or("", |name| self.text(name)).into(),
            default: node.child_by_field_name("default_value").map(|value| self.expression(value, 0)),
        }
    }

    pub(super) fn macro_definition(&self, node: Node) -> Option<Macro> {
        let body = node.child_by_field_name("value")?.byte_range();
        let parameters = node.child_by_field_name("parameters").map(children).unwrap_or_default();
        Some(Macro {
            name: self.text(node.child_by_field_name("name")?).into(),
            parameters: parameters.into_iter().map(|parameter| self.text(parameter).into()).collect(),
            value: expression_in(self.text, &body),
            body,
        })
    }
}

pub(super) fn function_declarator(definition: Node) -> Option<Node> {
    // A reference's declarator gives its inner one no field name.
    let inner = |outer: &Node<'_>| outer.child_by_field_name("declarator").map(|inner| inner.id());
    let mut node = definition.child_by_field_name("declarator")?;
    while node.child_by_field_name("parameters").is_none() {
        let wanted = inner(&node);
        node = children(node).into_iter().find(|child| wanted.is_none_or(|id| child.id() == id))?;
    }
    Some(node)
}

/// tree-sitter leaves a macro's body as text, so it is parsed apart.
pub(super) fn expression_in(text: &str, body: &Span) -> Option<Expr> {
    const OPENING: &str = "int _ = (";
    let written = text.get(body.clone())?.split("//").next()?.trim_end().trim_end_matches(';');
    let wrapped = format!("{OPENING}{written});");
    let tree = parse(&wrapped).filter(|tree| !tree.root_node().has_error())?;
    let declaration = tree.root_node().named_child(0).filter(|_| tree.root_node().named_child_count() == 1)?;
    let parenthesized = declaration.child_by_field_name("declarator")?.child_by_field_name("value")?;
    let inner = *children(parenthesized).first().filter(|_| parenthesized.kind() == "parenthesized_expression")?;
    let mut value = Reader::new(&wrapped).expression(inner, 0);
    let mut pending = vec![&mut value];
    while let Some(part) = pending.pop() {
        part.span = body.start + part.span.start - OPENING.len()..body.start + part.span.end - OPENING.len();
        pending.extend(&mut part.operands);
    }
    Some(value)
}

/// Names and keywords in order, also in macros and in what could not be parsed. A member counts only if it is called.
pub(super) fn words(root: Node, text: &str) -> Vec<Span> {
    let mut spans = Vec::new();
    let mut cursor = root.walk();
    loop {
        let node = cursor.node();
        let is_text = matches!(node.kind(), "comment" | "string_literal" | "raw_string_literal" | "char_literal");
        if !is_text && cursor.goto_first_child() {
            continue;
        }
        let is_data_member = node.kind() == "field_identifier"
            && !text.get(node.end_byte()..).is_some_and(|rest| rest.trim_start().starts_with('('));
        if !is_text && !is_data_member {
            let code = text.get(node.byte_range()).unwrap_or_default().split("//").next().unwrap_or_default();
            let names = crate::words(code).filter(|word| !word.starts_with(|first: char| first.is_ascii_digit()));
            spans.extend(names.map(|word| {
                let start = word.as_ptr().addr() - text.as_ptr().addr();
                start..start + word.len()
            }));
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return spans;
            }
        }
    }
}
