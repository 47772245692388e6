//! The user's source as statements and expressions, whatever its language.
//!
//! Checks and advice see only this model. A front end per language fills it, and may leave out what
//! it does not understand: a rule that finds nothing still has its line to point at.

mod cpp;
mod fortran;
mod meaning;
mod model;
mod text;
mod uses;

pub use meaning::{Number, is_cast, only_computes, type_bytes};
pub use model::{
    Expr, ExprKind, Function, Language, Macro, Operator, Span, Statement, StatementKind, Storage, TemplateParameter,
    Variable,
};
pub use text::{List, arguments, list_after, words};
pub use uses::Use;

use std::collections::BTreeMap;

pub fn read(path: &str) -> std::io::Result<String> {
    Ok(text_of(&std::fs::read(path)?))
}

/// Bytes that are not UTF-8, as in a Latin-1 comment, become U+FFFD. A lone CR ends a line for the compiler, so it
/// becomes LF.
pub fn text_of(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    let between_crlf: Vec<_> = text.split("\r\n").map(|part| part.replace('\r', "\n")).collect();
    between_crlf.join("\r\n")
}

pub struct Source {
    pub text: String,
    pub language: Language,
    /// In source order, each after its parent.
    pub statements: Vec<Statement>,
    /// Only C++ has these three.
    pub functions: Vec<Function>,
    pub macros: Vec<Macro>,
    words: Vec<Span>,
    line_starts: Vec<usize>,
}

/// Parses each file once, when it is first wanted.
#[derive(Default)]
pub struct Sources(BTreeMap<String, Option<Source>>);

impl Sources {
    pub fn get(&mut self, path: &str) -> Option<&Source> {
        self.0.entry(path.into()).or_insert_with(|| Some(Source::parse(path, read(path).ok()?))).as_ref()
    }
}

impl Source {
    pub fn parse(path: &str, text: String) -> Source {
        let language = Language::of(path);
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        let mut source = Source {
            text,
            language,
            statements: Vec::new(),
            functions: Vec::new(),
            macros: Vec::new(),
            words: Vec::new(),
            line_starts,
        };
        match language {
            Language::Cpp => cpp::read(&mut source),
            Language::Fortran => source.statements = fortran::statements(path, &source.text),
        }
        source
    }

    pub fn line_of(&self, offset: usize) -> u32 {
        self.line_starts.partition_point(|&start| start <= offset) as u32
    }

    /// With its line end.
    pub fn line_span(&self, line: u32) -> Span {
        let start = |line: usize| self.line_starts.get(line).copied().unwrap_or(self.text.len());
        start(line.saturating_sub(1) as usize)..start(line as usize)
    }

    pub fn line(&self, line: u32) -> &str {
        self.slice(&self.line_span(line))
    }

    pub fn slice(&self, span: &Span) -> &str {
        self.text.get(span.clone()).unwrap_or_default()
    }

    /// The statements whose own expressions or declarations touch a line.
    pub fn statements_on(&self, line: u32) -> impl Iterator<Item = &Statement> {
        let within = self.line_span(line);
        self.statements.iter().filter(move |statement| {
            let head = statement.head();
            head.start < within.end && within.start < head.end
        })
    }

    /// Every expression in the statements on a line, outermost first.
    pub fn expressions_on(&self, line: u32) -> impl Iterator<Item = &Expr> {
        self.statements_on(line).flat_map(Statement::all_expressions)
    }

    /// The statement itself, then those around it.
    pub fn ancestors<'a>(&'a self, statement: &'a Statement) -> impl Iterator<Item = &'a Statement> {
        std::iter::successors(Some(statement), |inner| self.statements.get(inner.parent?))
    }

    /// The statements inside this one, at any depth.
    pub fn within<'a>(&'a self, outer: &'a Statement) -> impl Iterator<Item = &'a Statement> {
        self.statements[outer.index + 1..].iter().take_while(|inner| inner.span.start < outer.span.end)
    }

    /// The statements directly inside this one.
    pub fn children<'a>(&'a self, outer: &'a Statement) -> impl Iterator<Item = &'a Statement> {
        self.within(outer).filter(|inner| inner.parent == Some(outer.index))
    }

    pub fn function_at(&self, offset: usize) -> Option<&Statement> {
        self.statements.iter().rfind(|it| it.kind == StatementKind::Function && it.span.contains(&offset))
    }

    /// The declaration that a name at this offset refers to.
    pub fn variable(&self, name: &str, offset: usize) -> Option<(&Statement, &Variable)> {
        let is_visible = |statement: &&Statement| {
            let scope =
                if statement.kind == StatementKind::Function { Some(statement.index) } else { statement.parent };
            statement.span.start <= offset && scope.is_none_or(|scope| self.statements[scope].span.contains(&offset))
        };
        let visible = self.statements.iter().rev().filter(is_visible);
        visible
            .flat_map(|it| it.declares.iter().map(move |variable| (it, variable)))
            .find(|(_, it)| self.language.same_name(&it.name, name))
    }
}
