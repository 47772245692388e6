//! CUDA C++, through tree-sitter. Macros are not expanded, but one whose body is an expression is read as that.

mod outline;

use crate::{Expr, ExprKind, Function, Macro, Operator, Source, Statement, StatementKind, Storage, Variable};
use tree_sitter::{Node, Parser, Tree};

/// What is nested deeper than this is left out, so that no input can overflow our stack.
const DEEPEST: usize = 200;
/// The types of cooperative groups whose `sync` waits for a whole block, and the functions that return them.
const WHOLE_GROUPS: [&str; 6] =
    ["thread_block", "cluster_group", "grid_group", "this_thread_block", "this_cluster", "this_grid"];

/// Fills in all but the text.
pub fn read(source: &mut Source) {
    let Some(tree) = parse(&source.text) else { return };
    let mut reader = Reader::new(&source.text);
    reader.visit(tree.root_node(), None, 0);
    let Reader { statements, functions, macros, syncs, .. } = reader;
    source.words = outline::words(tree.root_node(), &source.text);
    source.statements = statements;
    source.functions = functions;
    source.macros = macros;
    for (index, group) in syncs {
        if spans_block(source, &group) {
            source.statements[index].kind = StatementKind::Barrier;
        }
    }
}

fn parse(text: &str) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_cuda::LANGUAGE.into()).expect("the grammar suits this tree-sitter");
    parser.parse(without_unknown_attributes(text), None)
}

/// The grammar would take these for declarations, so they become spaces.
fn without_unknown_attributes(text: &str) -> Vec<u8> {
    let mut bytes = text.as_bytes().to_vec();
    for attribute in ["__align__", "__maxnreg__", "__cluster_dims__", "__launch_bounds__"] {
        for (start, _) in text.match_indices(attribute) {
            let is_defined_here = text[..start].trim_end().ends_with("define");
            if let Some(list) = crate::list_after(text, start + attribute.len()).filter(|_| !is_defined_here) {
                let visible = bytes[start..list.span.end].iter_mut().filter(|byte| !b"\\\r\n".contains(byte));
                visible.for_each(|byte| *byte = b' ');
            }
        }
    }
    bytes
}

fn spans_block(source: &Source, group: &Expr) -> bool {
    let declared = group.name().and_then(|name| source.variable(name, group.span.start));
    let by_type = declared.is_some_and(|(_, variable)| {
        crate::words(&variable.element).last().is_some_and(|name| WHOLE_GROUPS.contains(&name))
    });
    by_type || source.value_of(group).unwrap_or(group).call().is_some_and(|(name, _)| WHOLE_GROUPS.contains(&name))
}

#[derive(Default)]
struct Reader<'a> {
    text: &'a str,
    statements: Vec<Statement>,
    functions: Vec<Function>,
    macros: Vec<Macro>,
    /// The statements that call `sync`, each with its group.
    syncs: Vec<(usize, Expr)>,
}

fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).filter(|child| child.kind() != "comment").collect()
}

impl<'a> Reader<'a> {
    fn new(text: &'a str) -> Self {
        Reader { text, ..Reader::default() }
    }

    /// `name` of `a::b.name<T>`.
    fn last_name(&self, node: Node) -> String {
        if let Some(member) = node.child_by_field_name("field") {
            return self.last_name(member);
        }
        let path = self.text(node).split('<').next().unwrap_or_default();
        path.rsplit(':').next().unwrap_or_default().trim().into()
    }

    /// `group` of the statement `group.sync();` or `sync(group);`.
    fn synchronized_group(&self, statement: Node) -> Option<Expr> {
        let call = statement.named_child(0)?;
        let function = call.child_by_field_name("function").filter(|&function| self.last_name(function) == "sync")?;
        let argument = || call.child_by_field_name("arguments")?.named_child(0);
        Some(self.expression(function.child_by_field_name("argument").or_else(argument)?, 0))
    }

    fn text(&self, node: Node) -> &str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    fn visit(&mut self, node: Node, parent: Option<usize>, depth: usize) {
        let field = |name| node.child_by_field_name(name);
        if matches!(node.kind(), "preproc_def" | "preproc_function_def") {
            self.macros.extend(self.macro_definition(node));
        }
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
                let declarator = outline::function_declarator(node);
                let parameters = declarator.and_then(|declarator| declarator.child_by_field_name("parameters"));
                for parameter in parameters.map(children).unwrap_or_default() {
                    self.declaration(parameter, &mut statement);
                }
                self.functions.extend(self.function(node, index));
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
        if kind == StatementKind::Simple {
            self.syncs.extend(self.synchronized_group(node).map(|group| (index, group)));
            if statement.expressions.first().and_then(Expr::call).is_some_and(|(name, _)| name == "__syncthreads") {
                statement.kind = StatementKind::Barrier;
            }
        }
        self.statements.push(statement);
        inside.into_iter().for_each(|child| self.visit(child, Some(index), depth + 1));
    }

    fn declaration(&self, node: Node, statement: &mut Statement) {
        let has = |within: Node, word: &str| within.children(&mut within.walk()).any(|child| self.text(child) == word);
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
                is_constant: has(node, "const") || has(node, "constexpr"),
                is_restricted: pointers
                    .iter()
                    .any(|&&pointer| has(pointer, "__restrict__") || has(pointer, "__restrict")),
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

    /// A macro counts as a constant. Its value is known if it is an expression.
    fn definition(&self, node: Node, statement: &mut Statement) {
        let Some((name, value)) = node.child_by_field_name("name").zip(node.child_by_field_name("value")) else {
            return;
        };
        let unknown = Expr { span: value.byte_range(), kind: ExprKind::Other, operands: Vec::new() };
        let parsed = outline::expression_in(self.text, &value.byte_range());
        let operands = vec![self.expression(name, 0), parsed.map_or(unknown, |value| value.unparenthesized().clone())];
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

    fn size_of_type(&self, size_of: Node) -> Option<u64> {
        let operand = size_of.child_by_field_name("type").or(size_of.child_by_field_name("value"))?;
        crate::type_bytes(self.text(operand).trim_matches(['(', ')']))
    }

    fn expression(&self, node: Node, depth: usize) -> Expr {
        let field = |name| node.child_by_field_name(name);
        let symbol = field("operator").map_or("", |operator| self.text(operator));
        let listed = |name| field(name).map(children).unwrap_or_default();
        let last_name = |node: Node| self.last_name(node);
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
            "pointer_expression" => (ExprKind::Dereference, children(node)),
            "gnu_asm_expression" => (ExprKind::Assembly, children(node)),
            "sizeof_expression" if let Some(bytes) = self.size_of_type(node) => (ExprKind::Integer(bytes), Vec::new()),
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
        "<<" => Operator::ShiftLeft,
        ">>" => Operator::ShiftRight,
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
    fn only_the_keyword_makes_a_constant() {
        let text = "void k(constraint *a, float *const b, const float *c) { int constant; constexpr int e = 1; }";
        let source = Source::parse("k.cu", text.into());
        let constants = source.statements.iter().flat_map(|statement| &statement.declares);
        let names: Vec<_> = constants.filter(|variable| variable.is_constant).map(|variable| &*variable.name).collect();
        assert_eq!(names, ["c", "e"]);
    }

    #[test]
    fn only_a_group_of_whole_blocks_has_a_barrier() {
        let text = "void k(cg::thread_block &given, cg::thread_block_tile<32> tile) {\n\
            auto block = cg::this_thread_block(); auto warp = cg::tiled_partition<32>(cg::this_thread_block());\n\
            block.sync(); cg::sync(block); given.sync(); cg::this_grid().sync();\n\
            warp.sync(); cg::sync(warp); tile.sync(); sync();\n}";
        let source = Source::parse("k.cu", text.into());
        let barriers = |line| source.statements_on(line).filter(|found| found.kind == StatementKind::Barrier).count();
        assert_eq!([barriers(3), barriers(4)], [4, 0]);
    }

    #[test]
    fn reads_templates_and_the_values_of_macros() {
        let text = "#define SIDE (1 << 4) // a comment\n#define AREA SIDE * SIDE\n\
            template <class T, const int PAD = 2> __global__ void __launch_bounds__(256, 2) k(T *a, int) {\n\
            __shared__ __align__(16) half t[AREA / sizeof(half)]; }";
        let source = Source::parse("k.cu", text.into());
        let [kernel] = &source.functions[..] else { panic!("one function") };
        assert_eq!((&*kernel.name, kernel.is_kernel, kernel.parameters.len()), ("k", true, 2));
        let names: Vec<_> = kernel.template_parameters.iter().map(|parameter| &*parameter.name).collect();
        assert_eq!(names, ["T", "PAD"]);
        let (_, tile) = source.variable("t", text.len() - 1).unwrap();
        assert_eq!(
            (tile.storage, type_bytes(&tile.element), source.size(tile, 0)),
            (Storage::Shared, Some(2), Some(128))
        );
    }

    #[test]
    fn deep_nesting_is_cut_off() {
        let text = format!("void f() {{ x = {}1{}; }}", "(".repeat(20_000), ")".repeat(20_000));
        assert!(Source::parse("k.cu", text).expressions_on(1).count() < 300);
    }
}
