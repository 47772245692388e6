//! CUDA Fortran, through the translator's parser. Macros are not expanded, and other files are not read.

use crate::{Expr, ExprKind, Operator, Span, Statement, StatementKind, Storage, Variable};
use std::collections::HashSet;
use warpsight_fortran::reader::{self, Form, Line};
use warpsight_fortran::syntax::{self, Control, Declaration, Kind, Node};
use warpsight_fortran::{File, parse};

/// Without the module that declares it, `a(i)` could be an element or a call. These are taken as calls.
const FUNCTIONS: &str = "abs sqrt rsqrt exp log log10 sin cos tan asin acos atan atan2 sinh cosh tanh erf mod modulo \
    min max sign int nint floor ceiling real dble float cmplx merge iand ior ieor ishft size sum ballot";

pub fn statements(path: &str, text: &str) -> Vec<Statement> {
    let file = File { name: path.into(), text: text.into(), form: Form::of(path).unwrap_or(Form::Free) };
    let parsed: Vec<_> = reader::statements(&file).into_iter().map(parse::statement).collect();
    let mut reader = Reader::default();
    for statement in &parsed {
        match &statement.kind {
            Kind::Header(header) => reader.procedures.extend([header.name.clone()]),
            Kind::Interface(name) => reader.procedures.extend(name.clone()),
            Kind::Declaration(declaration) => {
                let arrays = declaration.names.iter().filter(|it| !bounds(declaration, it).is_empty());
                reader.arrays.extend(arrays.map(|it| it.name.clone()));
            }
            _ => {}
        }
    }
    for statement in &parsed {
        reader.statement(&statement.line, &statement.kind, 0);
        reader.previous_end = span(&statement.line, &(0..statement.line.text.len())).end;
        while statement.line.label.is_some()
            && reader.open.last().is_some_and(|it| it.last_label == statement.line.label)
        {
            reader.close(reader.previous_end);
        }
    }
    while !reader.open.is_empty() {
        reader.close(text.len());
    }
    reader.statements
}

#[derive(Default)]
struct Reader {
    statements: Vec<Statement>,
    open: Vec<Open>,
    previous_end: usize,
    arrays: HashSet<String>,
    procedures: HashSet<String>,
}

/// A procedure, branch or loop, with the block that statements now go in.
struct Open {
    outer: usize,
    block: usize,
    last_label: Option<u32>,
    dummies: Vec<String>,
    /// An `else if` ends with the `if` that it is in.
    is_chained: bool,
}

/// Where a part of a statement is in the file.
fn span(line: &Line, part: &Span) -> Span {
    let origin = |at: usize| line.origins.get(at).or(line.origins.last()).map_or(0, |&origin| origin as usize);
    origin(part.start)..origin(part.end.saturating_sub(1).max(part.start)) + 1
}

fn bounds<'a>(declaration: &'a Declaration, declared: &'a syntax::Declared) -> &'a [syntax::Expr] {
    let common = declaration.attributes.iter().find(|it| it.name == "dimension" && declared.bounds.is_empty());
    common.map_or(&declared.bounds, |dimension| &dimension.arguments)
}

impl Reader {
    fn add(&mut self, kind: StatementKind, parent: Option<usize>, span: Span, expressions: Vec<Expr>) -> usize {
        let index = self.statements.len();
        self.statements.push(Statement { kind, index, parent, span, expressions, declares: Vec::new() });
        index
    }

    fn begin(&mut self, kind: StatementKind, whole: Span, expressions: Vec<Expr>) -> &mut Open {
        let outer = self.add(kind, self.open.last().map(|it| it.block), whole.clone(), expressions);
        let block = self.add(StatementKind::Block, Some(outer), whole.end..whole.end, Vec::new());
        self.open.push(Open { outer, block, last_label: None, dummies: Vec::new(), is_chained: false });
        self.open.last_mut().expect("it was just pushed")
    }

    /// Starts another side of the open branch.
    fn next_side(&mut self, start: usize) {
        if let Some(&Open { outer, block, .. }) = self.open.last() {
            self.statements[block].span.end = self.previous_end;
            let block = self.add(StatementKind::Block, Some(outer), start..start, Vec::new());
            let top = self.open.len() - 1;
            self.open[top].block = block;
        }
    }

    fn close(&mut self, end: usize) {
        while let Some(open) = self.open.pop() {
            (self.statements[open.outer].span.end, self.statements[open.block].span.end) = (end, end);
            if !open.is_chained {
                break;
            }
        }
    }

    fn statement(&mut self, line: &Line, kind: &Kind, start: usize) {
        let (whole, parent) = (span(line, &(start..line.text.len())), self.open.last().map(|it| it.block));
        let own =
            |reader: &Self, parts: &[&syntax::Expr]| parts.iter().map(|part| reader.expression(line, part)).collect();
        match kind {
            Kind::Header(header) if header.keyword == "module" => {
                self.begin(StatementKind::Block, whole, Vec::new());
            }
            Kind::Header(header) => {
                self.begin(StatementKind::Function, whole, Vec::new()).dummies = header.dummies.clone()
            }
            Kind::Block | Kind::Associate(_) | Kind::TypeDefinition(..) => {
                self.begin(StatementKind::Block, whole, Vec::new());
            }
            Kind::IfThen(test) | Kind::Select(test) => {
                self.begin(StatementKind::Branch, whole, own(self, &[test]));
            }
            Kind::ElseIf(test) => {
                self.next_side(whole.start);
                self.begin(StatementKind::Branch, whole, own(self, &[test])).is_chained = true;
            }
            Kind::Else | Kind::Case(_) => self.next_side(whole.end),
            Kind::Do(label, control) => {
                let mut expressions: Vec<_> = own(self, &kind.expressions());
                if let Control::Counted(counter) = control {
                    let operands = vec![self.expression(line, &counter.variable), expressions.remove(0)];
                    let span = operands[0].span.start..operands[1].span.end;
                    expressions.insert(0, Expr { span, kind: ExprKind::Assign(None), operands });
                }
                self.begin(StatementKind::Loop, whole, expressions).last_label = *label;
            }
            Kind::End(what) if !["interface", "enum", "where", "forall"].contains(&what.as_str()) => {
                self.close(whole.end)
            }
            Kind::If(test, start, action) => {
                // Its side is no block: nothing can be put beside the action.
                let outer = self.add(StatementKind::Branch, parent, whole.clone(), own(self, &[test]));
                self.open.push(Open { outer, block: outer, last_label: None, dummies: Vec::new(), is_chained: false });
                self.statement(line, action, *start);
                self.close(whole.end);
            }
            Kind::Declaration(declaration) if declaration.ty.is_some() => self.declaration(line, declaration, whole),
            Kind::Declaration(declaration) => self.later_attributes(declaration),
            Kind::Assign(left, right) => {
                let assignment =
                    Expr { span: whole.clone(), kind: ExprKind::Assign(None), operands: own(self, &[left, right]) };
                self.add(StatementKind::Simple, parent, whole, vec![assignment]);
            }
            Kind::Call(callee, ..) => {
                let name = callee.name().unwrap_or_default();
                let operands =
                    kind.expressions().into_iter().map(|it| by_reference(self.expression(line, it))).collect();
                let call = Expr { span: whole.clone(), kind: ExprKind::Call(name.into()), operands };
                self.add(
                    if name == "syncthreads" { StatementKind::Barrier } else { StatementKind::Simple },
                    parent,
                    whole,
                    vec![call],
                );
            }
            Kind::Return => drop(self.add(StatementKind::Return, parent, whole, Vec::new())),
            Kind::Unknown(_) if line.text.to_lowercase().starts_with("do ") => {
                self.begin(StatementKind::Loop, whole, Vec::new());
            }
            Kind::Unknown(_) if line.text.to_lowercase().starts_with("select") => {
                self.begin(StatementKind::Branch, whole, Vec::new());
            }
            _ => drop(self.add(StatementKind::Simple, parent, whole, own(self, &kind.expressions()))),
        }
    }

    fn declaration(&mut self, line: &Line, declaration: &Declaration, whole: Span) {
        let has = |word: &str| has_attribute(declaration, word);
        let type_end = declaration
            .attributes
            .first()
            .map(|it| it.span.start)
            .or(declaration.names.first().map(|it| it.span.start));
        let element = line.text[..type_end.unwrap_or(0)].trim_end_matches([' ', ':']);
        let index = self.add(StatementKind::Simple, self.open.last().map(|it| it.block), whole, Vec::new());
        for declared in &declaration.names {
            let is_dummy = self.open.last().is_some_and(|it| it.dummies.contains(&declared.name));
            let end =
                declared.bounds.last().and_then(|last| Some(last.span.end + line.text[last.span.end..].find(')')? + 1));
            let upper = |bound: &syntax::Expr| match &bound.node {
                Node::Range([_, upper, _]) => upper.as_ref().map(|upper| self.expression(line, upper)),
                _ => Some(self.expression(line, bound)),
            };
            let slowest_first = || bounds(declaration, declared).iter().rev();
            let extents = slowest_first().filter_map(upper).collect();
            self.statements[index].declares.push(Variable {
                name: declared.name.clone(),
                span: span(line, &(declared.span.start..end.unwrap_or(declared.span.end))),
                element: element.into(),
                storage: storage(declaration).unwrap_or(if is_dummy { Storage::Parameter } else { Storage::Other }),
                is_pointer: is_dummy && !has("value"),
                is_constant: has("parameter") || has("in"),
                // Fortran's arguments may not overlap.
                is_restricted: is_dummy,
                extents,
                lower_bounds: slowest_first().map(|bound| lower_bound(line, bound)).collect(),
            });
            if let Some(initial) = &declared.initial {
                let name = Expr {
                    span: span(line, &declared.span),
                    kind: ExprKind::Name(declared.name.clone()),
                    operands: Vec::new(),
                };
                let (span, operands) =
                    (span(line, &(declared.span.start..initial.span.end)), vec![name, self.expression(line, initial)]);
                self.statements[index].expressions.push(Expr { span, kind: ExprKind::Assign(None), operands });
            }
        }
    }

    /// As in `attributes(shared) :: tile`.
    fn later_attributes(&mut self, declaration: &Declaration) {
        let (Some(storage), Some(open)) = (storage(declaration), self.open.last()) else { return };
        let variables = self.statements[open.block..].iter_mut().flat_map(|statement| &mut statement.declares);
        variables
            .filter(|it| declaration.names.iter().any(|named| named.name == it.name))
            .for_each(|it| it.storage = storage);
    }

    fn is_function(&self, name: &str) -> bool {
        let is_known =
            FUNCTIONS.split(' ').any(|it| it == name) || name.starts_with("atomic") || name.starts_with("__");
        !self.arrays.contains(name) && (is_known || self.procedures.contains(name))
    }

    fn expression(&self, line: &Line, expr: &syntax::Expr) -> Expr {
        let mut parts = expr.children();
        let kind = match &expr.node {
            // Rules know CUDA's own variables by their usual spelling.
            Node::Name(name) => {
                let usual = ["threadIdx", "blockIdx", "blockDim", "gridDim"]
                    .into_iter()
                    .find(|it| it.eq_ignore_ascii_case(name));
                ExprKind::Name(usual.unwrap_or(name).into())
            }
            Node::Number(digits, kind) => match (digits.parse(), digits.replace('d', "e").parse()) {
                (Ok(whole), _) => ExprKind::Integer(whole),
                (_, Ok(value)) => {
                    ExprKind::Real { value, double: digits.contains('d') || kind.as_deref() == Some("8") }
                }
                _ => ExprKind::Other,
            },
            Node::Apply(callee, _) => match callee.name().filter(|name| self.is_function(name)) {
                Some(name) => {
                    parts.remove(0);
                    if name == "mod" { ExprKind::Binary(Operator::Remainder) } else { ExprKind::Call(name.into()) }
                }
                None if parts.iter().any(|part| matches!(part.node, Node::Range(_))) => ExprKind::Other,
                None => {
                    parts[1..].reverse();
                    ExprKind::Index
                }
            },
            Node::Member(_, name) => ExprKind::Member(name.clone()),
            Node::Binary(symbol, ..) => ExprKind::Binary(match symbol.as_str() {
                "+" => Operator::Add,
                "-" => Operator::Subtract,
                "*" => Operator::Multiply,
                "/" => Operator::Divide,
                "**" => Operator::Power,
                _ => Operator::Other,
            }),
            Node::Group(inner) if inner.len() == 1 => ExprKind::Parenthesized,
            _ => ExprKind::Other,
        };
        let is_users = matches!(&kind, ExprKind::Call(name) if self.procedures.contains(name));
        let operands = parts.into_iter().map(|part| self.expression(line, part));
        let operands = operands.map(|operand| if is_users { by_reference(operand) } else { operand }).collect();
        Expr { span: span(line, &expr.span), kind, operands }
    }
}

fn lower_bound(line: &Line, bound: &syntax::Expr) -> Option<i64> {
    let Node::Range([Some(lower), ..]) = &bound.node else { return Some(1) };
    line.text[lower.span.clone()].replace(' ', "").parse().ok()
}

/// A procedure gets an element's address, and may reach its neighbours through that.
fn by_reference(argument: Expr) -> Expr {
    match argument.kind {
        ExprKind::Index => Expr { span: argument.span.clone(), kind: ExprKind::AddressOf, operands: vec![argument] },
        _ => argument,
    }
}

fn has_attribute(declaration: &Declaration, word: &str) -> bool {
    declaration.attributes.iter().any(|it| {
        it.name == word || it.name != "dimension" && it.arguments.iter().any(|argument| argument.name() == Some(word))
    })
}

fn storage(declaration: &Declaration) -> Option<Storage> {
    let kinds = [("shared", Storage::Shared), ("constant", Storage::Constant)];
    kinds.into_iter().find(|(word, _)| has_attribute(declaration, word)).map(|(_, storage)| storage)
}

#[cfg(test)]
mod tests {
    use crate::*;

    const KERNEL: &str = "attributes(global) subroutine k(a)\r\n\
        real(8), intent(in) :: a(*)\r\n\
        REAL, SHARED :: Tile(-1:n + 2, ROWS)\r\n\
        do i = 1, 4\r\n\
        tile(THREADIDX%X, & ! é\r\n\
        & i) = sin(a(i)) * 0.5d0\r\n\
        if (i > 1) call syncthreads()\r\n\
        end do\r\nend\r\n";

    #[test]
    fn reads_declarations_subscripts_and_nesting() {
        let source = Source::parse("k.cuf", KERNEL.into());
        let element = source.expressions_on(5).find(|it| it.array() == Some("tile")).unwrap();
        let written: Vec<_> = element.operands.iter().map(|it| source.slice(&it.span)).collect();
        assert_eq!(written, ["tile", "i", "THREADIDX%X"]);
        let (_, tile) = source.variable("tile", element.span.start).unwrap();
        assert_eq!((tile.storage, source.slice(&tile.span)), (Storage::Shared, "Tile(-1:n + 2, ROWS)"));
        assert_eq!(tile.extents.iter().map(|it| source.slice(&it.span)).collect::<Vec<_>>(), ["ROWS", "n + 2"]);
        assert_eq!(tile.lower_bounds, [Some(1), Some(-1)]);
        let (_, input) = source.variable("A", element.span.start).unwrap();
        assert!(input.is_constant && input.storage == Storage::Parameter && input.element == "real(8)");
        assert!(source.expressions_on(6).any(|it| it.kind == ExprKind::Call("sin".into())));
        assert!(source.expressions_on(6).any(|it| it.kind == ExprKind::Real { value: 0.5, double: true }));
        let kinds: Vec<_> = source.ancestors(source.statements_on(7).last().unwrap()).map(|it| it.kind).collect();
        use StatementKind::*;
        assert_eq!(kinds, [Barrier, Branch, Block, Loop, Block, Function]);
    }
}
