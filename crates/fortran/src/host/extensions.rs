//! Rewrites what nvfortran lets through, and gfortran doesn't, as standard Fortran.

use super::Rewrite;
use crate::symbols::{INTEGER, Memory, Type, key_of};
use crate::syntax::{Argument, Control, Declaration, Expr, Kind, Node};
use crate::token::{Class, Token, tokens};
use crate::typing::LOGICAL_OPERATORS;

/// Functions of `cudafor` that may be named without parentheses.
const WITHOUT_ARGUMENTS: [&str; 7] = [
    "cudadevicesynchronize",
    "cudathreadsynchronize",
    "cudadevicereset",
    "cudathreadexit",
    "cudagetlasterror",
    "cudapeekatlasterror",
    "cudaforgetdefaultstream",
];
/// Intrinsics whose two arguments must have one kind.
const OF_ONE_KIND: [&str; 4] = ["iand", "ior", "ieor", "sign"];

/// gfortran takes no longer name.
const LONGEST_NAME: usize = 63;

/// A longer name keeps its start, and gets a hash for the rest.
pub fn with_short_names(code: &str) -> String {
    let mut code = code.to_owned();
    let is_long = |word: &Token| word.class == Class::Name && word.text.len() > LONGEST_NAME;
    for word in tokens(&code).into_iter().rev().filter(is_long) {
        code.replace_range(word.span, &format!("{:.40}_{:x}", word.text, key_of(&word.text)));
    }
    code
}

impl Rewrite<'_> {
    /// Names of nvfortran's for what standard Fortran has too.
    pub fn standardize_names(&mut self) {
        let words = tokens(self.text);
        for (at, word) in words.iter().enumerate().filter(|(_, word)| word.class == Class::Name) {
            let (last, standard) = match word.text.as_str() {
                "c_devptr" => (word, "c_ptr"),
                "c_null_devptr" => (word, "c_null_ptr"),
                "int_ptr_kind" if let Some(closing) = words.get(at + 2).filter(|it| it.text == ")") => (closing, "8"),
                _ => continue,
            };
            if self.program.lookup(self.scope, &word.text).is_empty() {
                self.edits.push((word.span.start..last.span.end, standard.into()));
            }
        }
    }

    pub fn standardize(&mut self, kind: &Kind) {
        match kind {
            Kind::If(test, _, action) => {
                self.condition(test);
                self.standardize(action);
            }
            Kind::IfThen(test) | Kind::ElseIf(test) | Kind::Do(_, Control::While(test)) => self.condition(test),
            Kind::Assign(left, right) => {
                self.expression(left, None);
                self.expression(right, self.type_of(left));
            }
            Kind::Declaration(declaration) => self.initial_values(declaration),
            _ => kind.expressions().into_iter().for_each(|expr| self.expression(expr, None)),
        }
    }

    /// nvfortran replaces a file that its unit still has open.
    pub fn close_before_replacing(&mut self, open: &[Argument]) {
        let given = |keyword: &str| open.iter().find(|argument| argument.keyword.as_deref() == Some(keyword));
        let status = given("status").map(|status| &status.value.node);
        let replaces = matches!(status, Some(Node::Text(status)) if status.eq_ignore_ascii_case("replace"));
        let unit = given("unit").or(open.first().filter(|first| first.keyword.is_none())).map(|unit| &unit.value);
        if let Some(unit) = unit.filter(|unit| replaces && !unit.any(&|part| matches!(part.node, Node::Apply(..)))) {
            self.before.push(format!("close ({})", self.written(&unit.span)));
        }
    }

    fn type_of(&self, expr: &Expr) -> Option<Type> {
        self.program.type_of(self.scope, expr)
    }

    fn initial_values(&mut self, declaration: &Declaration) {
        for declared in &declaration.names {
            let ty = self.program.variable(self.scope, &declared.name).map(|variable| variable.ty);
            declared.initial.iter().for_each(|initial| self.expression(initial, ty));
        }
    }

    /// Writes `before` and `after` around an expression, which is itself made standard.
    fn surround(&mut self, expr: &Expr, before: &str, after: &str) {
        self.insert(expr.span.start, before);
        if !matches!(expr.node, Node::Bits(_)) {
            self.expression(expr, None);
        }
        self.insert(expr.span.end, after);
    }

    /// An odd integer is true.
    fn condition(&mut self, test: &Expr) {
        match &test.node {
            _ if matches!(self.type_of(test), Some(Type::Integer(_))) => self.surround(test, "btest(", ", 0)"),
            Node::Group(inner) if inner.len() == 1 => self.condition(&inner[0]),
            Node::Unary(operator, _) | Node::Binary(operator, ..) if self.is_logical_operator(operator) => {
                test.children().into_iter().for_each(|operand| self.condition(operand));
            }
            _ => self.expression(test, None),
        }
    }

    fn is_logical_operator(&self, operator: &str) -> bool {
        LOGICAL_OPERATORS.contains(&operator)
            && self.program.lookup(self.scope, &format!("operator({operator})")).is_empty()
    }

    /// `wanted` is the type that the value is about to be given.
    fn expression(&mut self, expr: &Expr, wanted: Option<Type>) {
        match &expr.node {
            Node::Name(name) if WITHOUT_ARGUMENTS.contains(&name.as_str()) => {
                if self.program.lookup(self.scope, name).is_empty() {
                    self.insert(expr.span.end, "()");
                }
            }
            Node::Apply(callee, arguments) => self.application(callee, arguments),
            Node::Constructor(None, items) => self.constructor(items, wanted),
            Node::Binary(operator, left, right) => self.operation(operator, left, right),
            _ => expr.children().into_iter().for_each(|child| self.expression(child, wanted)),
        }
    }

    /// An expression in which a hexadecimal constant stands for an integer like `model`.
    fn operand(&mut self, expr: &Expr, model: Option<Type>) {
        let Node::Bits(bits) = expr.node else { return self.expression(expr, None) };
        let kind = match model {
            Some(Type::Integer(kind)) => kind,
            _ if u32::try_from(bits).is_ok() => 4,
            _ => 8,
        };
        self.surround(expr, "int(", &format!(", {kind})"));
    }

    fn operation(&mut self, operator: &str, left: &Expr, right: &Expr) {
        let is_logical = |expr| matches!(self.type_of(expr), Some(Type::Logical(_)));
        if (operator == "==" || operator == "/=") && is_logical(left) && is_logical(right) {
            self.surround(left, "(", "");
            let equivalence = if operator == "==" { " .eqv. " } else { " .neqv. " };
            self.edits.push((left.span.end..right.span.start, equivalence.into()));
            return self.surround(right, "", ")");
        }
        for (own, other) in [(left, right), (right, left)] {
            let model = if matches!(own.node, Node::Bits(_)) { self.type_of(other) } else { None };
            self.operand(own, model);
        }
    }

    fn constructor(&mut self, items: &[Expr], wanted: Option<Type>) {
        let Some(first) = items.first() else { return };
        let length = |item: &Expr| if let Node::Text(text) = &item.node { Some(text.len()) } else { None };
        if let Some(longest) = items.iter().map(length).try_fold(0, |longest, own| Some(own?.max(longest))) {
            return self.insert(first.span.start, &format!("character({longest}) :: "));
        }
        // The items are converted to the type of the first, as in `[0.5, 1]`.
        let common = self.type_of(first);
        for item in items {
            match (common, self.type_of(item)) {
                (Some(Type::Real(kind)), Some(own @ (Type::Integer(_) | Type::Real(_)))) if Some(own) != common => {
                    self.surround(item, "real(", &format!(", {kind})"));
                }
                _ => self.operand(item, common.or(wanted).or(Some(INTEGER))),
            }
        }
    }

    /// Whether gfortran lets `c_loc` take it.
    fn is_target(&self, designator: &Expr) -> bool {
        let data = self.program.data(self.scope, designator);
        data.is_none_or(|data| data.last.is("target") || data.last.is("pointer") || data.last.ty == Type::Unknown)
            || matches!(&designator.node, Node::Member(base, _) | Node::Apply(base, _) if self.is_target(base))
    }

    fn application(&mut self, callee: &Expr, arguments: &[Argument]) {
        let intrinsic = callee.name().filter(|name| self.program.lookup(self.scope, name).is_empty());
        let data = arguments.first().and_then(|first| self.program.data(self.scope, &first.value));
        match (intrinsic, arguments) {
            (Some("allocated"), _) if data.is_some_and(|data| data.last.is("pointer")) => {
                self.edits.push((callee.span.clone(), "associated".into()));
            }
            (Some("c_loc"), [variable])
                if data.is_some_and(|data| data.memory == Memory::Device || !self.is_target(&variable.value)) =>
            {
                self.edits.push((callee.span.clone(), "wsf_location".into()));
            }
            (Some(name), [first, second]) if OF_ONE_KIND.contains(&name) => {
                let types = [first, second].map(|argument| self.type_of(&argument.value));
                let (conversion, kind) = match types {
                    [Some(Type::Integer(a)), Some(Type::Integer(b))] if a != b => ("int(", a.max(b)),
                    [Some(Type::Real(a)), Some(Type::Real(b))] if a != b => ("real(", a.max(b)),
                    _ => return arguments.iter().for_each(|argument| self.expression(&argument.value, None)),
                };
                let after = format!(", {kind})");
                return arguments.iter().for_each(|argument| self.surround(&argument.value, conversion, &after));
            }
            _ if callee.name().is_none() => self.expression(callee, None),
            _ => {}
        }
        arguments.iter().for_each(|argument| self.expression(&argument.value, None));
    }
}
