//! CUDA C++, through tree-sitter. Macros are not expanded.

use crate::{Expr, ExprKind, Operator, Statement, StatementKind, Storage, Variable};
use tree_sitter::{Node, Parser};

/// What is nested deeper than this is left out, so that no input can overflow our stack.
const DEEPEST: usize = 200;

pub fn statements(text: &str) -> Vec<Statement> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_cuda::LANGUAGE.into()).expect("the grammar suits this tree-sitter");
    let mut reader = Reader { text, statements: Vec::new() };
    if let Some(tree) = parser.parse(text, None) {
        reader.visit(tree.root_node(), None, 0);
    }
    reader.statements
}

struct Reader<'a> {
    text: &'a str,
    statements: Vec<Statement>,
}

fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).filter(|child| child.kind() != "comment").collect()
}

impl Reader<'_> {
    fn text(&self, node: Node) -> &str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    fn visit(&mut self, node: Node, parent: Option<usize>, depth: usize) {
        let field = |name| node.child_by_field_name(name);
        let kind = match node.kind() {
            _ if depth > DEEPEST => return,
            "function_definition" => StatementKind::Function,
            "compound_statement" => StatementKind::Block,
            "if_statement" | "switch_statement" => StatementKind::Branch,
            "for_statement" | "for_range_loop" | "while_statement" | "do_statement" => StatementKind::Loop,
            "return_statement" => StatementKind::Return,
            "expression_statement" | "declaration" | "preproc_def" => StatementKind::Simple,
            _ => return children(node).into_iter().for_each(|child| self.visit(child, parent, depth + 1)),
        };
        let index = self.statements.len();
        let mut statement =
            Statement { kind, index, parent, span: node.byte_range(), expressions: Vec::new(), declares: Vec::new() };
        let mut inside = Vec::new();
        match kind {
            StatementKind::Function => {
                let declarator =
                    std::iter::successors(field("declarator"), |outer| outer.child_by_field_name("declarator"));
                let parameters =
                    declarator.filter_map(|it| it.child_by_field_name("parameters")).take(1).flat_map(children);
                parameters.for_each(|parameter| self.declaration(parameter, &mut statement));
                inside.extend(field("body"));
            }
            StatementKind::Block => inside = children(node),
            StatementKind::Branch | StatementKind::Loop => {
                let (declared, computed): (Vec<_>, _) =
                    field("initializer").into_iter().partition(|it| it.kind() == "declaration");
                let own = computed.into_iter().chain(["condition", "update", "right"].into_iter().filter_map(field));
                statement.expressions = own.map(|part| self.expression(part, depth)).collect();
                inside = declared
                    .into_iter()
                    .chain(["consequence", "alternative", "body"].into_iter().filter_map(field))
                    .collect();
            }
            _ if node.kind() == "declaration" => self.declaration(node, &mut statement),
            _ if node.kind() == "preproc_def" => self.definition(node, &mut statement),
            _ => statement.expressions = children(node).into_iter().map(|part| self.expression(part, depth)).collect(),
        }
        if statement
            .expressions
            .first()
            .and_then(Expr::call)
            .is_some_and(|(name, _)| ["__syncthreads", "sync"].contains(&name))
        {
            statement.kind = StatementKind::Barrier;
        }
        self.statements.push(statement);
        inside.into_iter().for_each(|child| self.visit(child, Some(index), depth + 1));
    }

    fn declaration(&self, node: Node, statement: &mut Statement) {
        let has = |within: Node, word: &str| {
            within.children(&mut within.walk()).any(|child| self.text(child).starts_with(word))
        };
        let storage = match node.kind() {
            "declaration" if has(node, "__shared__") => Storage::Shared,
            "declaration" if has(node, "__constant__") => Storage::Constant,
            "declaration" => Storage::Other,
            _ => Storage::Parameter,
        };
        for outermost in node.children_by_field_name("declarator", &mut node.walk()) {
            let inner =
                |outer: &Node<'_>| -> Option<usize> { outer.child_by_field_name("declarator").map(|it| it.id()) };
            let mut layers = vec![outermost];
            while let Some(&outer) =
                layers.last().filter(|outer| outer.kind().ends_with("_declarator") && layers.len() < DEEPEST)
            {
                let wanted = inner(&outer);
                match children(outer).into_iter().find(|child| wanted.is_none_or(|id| child.id() == id)) {
                    Some(next) => layers.push(next),
                    None => break,
                }
            }
            let Some(&name) = layers.last().filter(|name| name.kind() == "identifier") else { continue };
            let of_kind = |kind: &'static str| layers.iter().filter(move |layer| layer.kind() == kind);
            let pointers: Vec<_> = of_kind("pointer_declarator").chain(of_kind("reference_declarator")).collect();
            statement.declares.push(Variable {
                name: self.text(name).into(),
                span: name.start_byte()..of_kind("array_declarator").next().unwrap_or(&name).end_byte(),
                element: node.child_by_field_name("type").map_or("", |ty| self.text(ty)).into(),
                storage,
                is_pointer: !pointers.is_empty(),
                is_constant: has(node, "const"),
                is_restricted: pointers.iter().any(|&&pointer| has(pointer, "__restrict")),
                lower_bounds: Vec::new(),
                extents: of_kind("array_declarator")
                    .rev()
                    .filter_map(|it| Some(self.expression(it.child_by_field_name("size")?, 0)))
                    .collect(),
            });
            if let Some(value) = outermost.child_by_field_name("value") {
                let operands = [name, value].map(|part| self.expression(part, 0)).into();
                statement.expressions.push(Expr {
                    span: outermost.byte_range(),
                    kind: ExprKind::Assign(None),
                    operands,
                });
            }
        }
    }

    /// A macro counts as a constant. Its value is known if it is a plain number.
    fn definition(&self, node: Node, statement: &mut Statement) {
        let Some((name, value)) = node.child_by_field_name("name").zip(node.child_by_field_name("value")) else {
            return;
        };
        let literal = self.text(value).split("//").next().unwrap_or_default().trim().trim_matches(['(', ')']);
        let operands = vec![
            self.expression(name, 0),
            Expr { span: value.byte_range(), kind: number(literal), operands: Vec::new() },
        ];
        statement.expressions.push(Expr {
            span: name.start_byte()..value.end_byte(),
            kind: ExprKind::Assign(None),
            operands,
        });
        statement.declares.push(Variable {
            name: self.text(name).into(),
            span: name.byte_range(),
            element: String::new(),
            storage: Storage::Other,
            is_pointer: false,
            is_constant: true,
            is_restricted: false,
            lower_bounds: Vec::new(),
            extents: Vec::new(),
        });
    }

    fn expression(&self, node: Node, depth: usize) -> Expr {
        let field = |name| node.child_by_field_name(name);
        let symbol = field("operator").map_or("", |operator| self.text(operator));
        let listed = |name| field(name).map(children).unwrap_or_default();
        let last_name = |node: Node| {
            self.text(node).split('<').next().and_then(|path| path.rsplit([':', '.']).next()).unwrap_or_default().into()
        };
        let (kind, parts) = match node.kind() {
            _ if depth > DEEPEST => (ExprKind::Other, Vec::new()),
            "identifier" | "qualified_identifier" => (ExprKind::Name(last_name(node)), Vec::new()),
            "number_literal" => (number(self.text(node)), Vec::new()),
            "call_expression" => {
                (field("function").map_or(ExprKind::Other, |it| ExprKind::Call(last_name(it))), listed("arguments"))
            }
            "subscript_expression" => {
                (ExprKind::Index, field("argument").into_iter().chain(listed("indices")).collect())
            }
            "field_expression" => (
                field("field").map_or(ExprKind::Other, |it| ExprKind::Member(last_name(it))),
                field("argument").into_iter().collect(),
            ),
            "binary_expression" => (ExprKind::Binary(operator(symbol)), children(node)),
            "assignment_expression" => {
                (ExprKind::Assign(symbol.strip_suffix('=').filter(|it| !it.is_empty()).map(operator)), children(node))
            }
            "update_expression" => {
                (ExprKind::Assign(Some(operator(symbol.get(..1).unwrap_or_default()))), children(node))
            }
            "parenthesized_expression" | "condition_clause" => (ExprKind::Parenthesized, children(node)),
            "pointer_expression" if symbol == "&" => (ExprKind::AddressOf, children(node)),
            "conditional_expression" => (ExprKind::Choice, children(node)),
            "cast_expression" => (
                field("type").map_or(ExprKind::Other, |it| ExprKind::Call(self.text(it).into())),
                field("value").into_iter().collect(),
            ),
            _ => (ExprKind::Other, children(node)),
        };
        let mut operands: Vec<_> = parts.into_iter().map(|part| self.expression(part, depth + 1)).collect();
        if kind == ExprKind::Index && operands.first().is_some_and(|array| array.kind == ExprKind::Index) {
            let outer = operands.remove(0);
            operands.splice(..0, outer.operands);
        }
        Expr { span: node.byte_range(), kind, operands }
    }
}

fn operator(symbol: &str) -> Operator {
    match symbol {
        "+" => Operator::Add,
        "-" => Operator::Subtract,
        "*" => Operator::Multiply,
        "/" => Operator::Divide,
        "%" => Operator::Remainder,
        _ => Operator::Other,
    }
}

fn number(literal: &str) -> ExprKind {
    let literal = literal.replace('\'', "").to_ascii_lowercase();
    let whole = literal.trim_end_matches(['u', 'l']);
    let integer =
        whole.strip_prefix("0x").map_or_else(|| whole.parse().ok(), |digits| u64::from_str_radix(digits, 16).ok());
    let real = || literal.trim_end_matches('f').parse().ok().filter(|_| literal.contains(['.', 'e']));
    integer
        .map(ExprKind::Integer)
        .or_else(|| Some(ExprKind::Real { value: real()?, double: !literal.ends_with('f') }))
        .unwrap_or(ExprKind::Other)
}

#[cfg(test)]
mod tests {
    use crate::*;

    const KERNEL: &str = "__global__ void k(const float *__restrict__ in, float *out) {\n\
        __shared__ float tile[ROWS][2 * 16], *p;\n\
        for (int i = 0; i < 4; i++) {\n\
        tile[i][threadIdx.x] += std::sin(in[i]) * 0.5;  \n\
        __syncthreads();\n\
        }\n}\n";

    #[test]
    fn reads_declarations_subscripts_and_nesting() {
        let source = Source::parse("k.cu", KERNEL.into());
        let element = source.expressions_on(4).find(|it| it.array() == Some("tile")).unwrap();
        assert_eq!(
            element.operands.iter().map(|it| source.slice(&it.span)).collect::<Vec<_>>(),
            ["tile", "i", "threadIdx.x"]
        );
        let (_, tile) = source.variable("tile", element.span.start).unwrap();
        assert_eq!((tile.storage, tile.is_pointer), (Storage::Shared, false));
        assert_eq!(tile.extents.iter().map(|it| source.slice(&it.span)).collect::<Vec<_>>(), ["ROWS", "2 * 16"]);
        let (_, input) = source.variable("in", element.span.start).unwrap();
        assert!(input.is_pointer && input.is_constant && input.is_restricted && input.storage == Storage::Parameter);
        assert!(source.expressions_on(4).any(|it| it.kind == ExprKind::Call("sin".into())));
        assert!(source.expressions_on(4).any(|it| it.kind == ExprKind::Real { value: 0.5, double: true }));
        let kinds: Vec<_> = source.ancestors(source.statements_on(5).next().unwrap()).map(|it| it.kind).collect();
        use StatementKind::*;
        assert_eq!(kinds, [Barrier, Block, Loop, Block, Function]);
    }

    #[test]
    fn deep_nesting_is_cut_off() {
        let text = format!("void f() {{ x = {}1{}; }}", "(".repeat(20_000), ")".repeat(20_000));
        assert!(Source::parse("k.cu", text).expressions_on(1).count() < 300);
    }
}
