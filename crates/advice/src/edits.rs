//! Changes to source text that keep its layout.

use crate::case::Place;
use warpsight_report::{Edit, Fix, Safety};
use warpsight_source::{Expr, ExprKind, Span, Statement, StatementKind, words};

pub fn fix(safety: Safety, mut edits: Vec<Edit>) -> Option<Fix> {
    edits.sort();
    edits.dedup();
    let apart = edits.windows(2).all(|pair| pair[0].file != pair[1].file || pair[0].end <= pair[1].start);
    (apart && !edits.is_empty()).then_some(Fix { safety, edits, moved: Vec::new(), assumes: None })
}

impl Place<'_> {
    pub fn replace(self, span: Span, text: impl Into<String>) -> Edit {
        Edit { file: self.file.into(), start: span.start, end: span.end, text: text.into() }
    }

    pub fn insert(self, at: usize, text: impl Into<String>) -> Edit {
        self.replace(at..at, text)
    }

    /// What goes between two statements at this one's level: a new line and its indentation, or a space within a line.
    fn separator(self, statement: &Statement) -> String {
        let line = self.source.line_span(self.source.line_of(statement.span.start));
        let before = self.source.slice(&(line.start..statement.span.start));
        let line_end = if self.source.slice(&line).ends_with("\r\n") { "\r\n" } else { "\n" };
        if before.trim().is_empty() {
            format!("{line_end}{before}")
        } else {
            self.source.language.separator_within_line().into()
        }
    }

    /// `None` unless the statement is in a block.
    pub fn insert_before(self, statement: &Statement, lines: &[String]) -> Option<Edit> {
        self.source.statements.get(statement.parent?).filter(|parent| parent.kind == StatementKind::Block)?;
        let separator = self.separator(statement);
        Some(self.insert(statement.span.start, lines.join(&separator) + &separator))
    }

    /// After any comment that ends the statement's last line.
    pub fn insert_after(self, statement: &Statement, line: &str) -> Edit {
        let last = self.source.line_span(self.source.line_of(statement.span.end.saturating_sub(1)));
        let rest = self.source.slice(&(statement.span.end..last.end)).trim_end();
        let separator = self.separator(statement);
        let is_comment = separator.contains('\n') && ["//", "!"].iter().any(|mark| rest.trim_start().starts_with(mark));
        self.insert(statement.span.end + if is_comment { rest.len() } else { 0 }, separator + line)
    }

    /// Its text, in parentheses unless it binds tightly.
    pub fn operand(self, expr: &Expr) -> String {
        use ExprKind::*;
        match expr.kind {
            Name(_) | Integer(_) | Real { .. } | Call(_) | Index | Member(_) | Parenthesized => self.text(expr).into(),
            _ => format!("({})", self.text(expr)),
        }
    }

    /// A name that the file does not use yet.
    pub fn fresh_name(self, stem: &str) -> String {
        let is_free = |name: &String| !words(&self.source.text).any(|word| word.eq_ignore_ascii_case(name));
        let numbered = (2..).map(|number| format!("{stem}{number}"));
        std::iter::once(stem.into()).chain(numbered).find(is_free).expect("the numbers never end")
    }
}
