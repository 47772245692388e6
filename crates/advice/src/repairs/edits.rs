//! Changes to source text that keep its layout.

use crate::case::Place;
use warpsight_report::words::list;
use warpsight_report::{Edit, Fix, Safety};
use warpsight_source::{Expr, ExprKind, Span, Statement, StatementKind, Variable, words};

pub fn fix(safety: Safety, mut edits: Vec<Edit>) -> Option<Fix> {
    edits.sort();
    edits.dedup();
    let apart = edits.windows(2).all(|pair| pair[0].file != pair[1].file || pair[0].end <= pair[1].start);
    (apart && !edits.is_empty()).then_some(Fix { safety, edits, moved: Vec::new(), assumes: None })
}

/// What a repair assumes of these pointers.
pub fn never_overlaps(pointers: &[&Variable]) -> String {
    let names = list(pointers.iter().map(|pointer| format!("`{}`", pointer.name)));
    format!("no other pointer reaches the memory of {names}; in this run, no other argument did")
}

impl<'a> Place<'a> {
    pub fn replace(self, span: Span, text: impl Into<String>) -> Edit {
        Edit { file: self.file.into(), start: span.start, end: span.end, text: text.into() }
    }

    pub fn insert(self, at: usize, text: impl Into<String>) -> Edit {
        self.replace(at..at, text)
    }

    /// The text of a statement's line before it, if that is only indentation.
    fn indentation(self, statement: &Statement) -> Option<&'a str> {
        let line = self.source.line_span(self.source.line_of(statement.span.start));
        Some(self.source.slice(&(line.start..statement.span.start))).filter(|before| before.trim().is_empty())
    }

    /// What goes between two statements at this one's level: a new line and its indentation, or a space within a line.
    fn separator(self, statement: &Statement) -> String {
        let has_crlf = self.source.line(self.source.line_of(statement.span.start)).ends_with("\r\n");
        match self.indentation(statement) {
            Some(indentation) => format!("{}{indentation}", if has_crlf { "\r\n" } else { "\n" }),
            None => self.source.language.separator_within_line().into(),
        }
    }

    /// The edit that puts text, with the separator that follows it, before a statement and before its `#pragma`.
    fn prepend(self, statement: &Statement, text: String, separator: &str) -> Edit {
        let own = self.source.line_of(statement.span.start);
        let is_pragma = |line: &u32| self.source.line(*line).trim_start().starts_with("#pragma");
        let first_pragma = (1..own).rev().take_while(is_pragma).last();
        match first_pragma.zip(self.indentation(statement)) {
            Some((line, indentation)) => {
                let line_end = separator.trim_end_matches([' ', '\t']);
                self.insert(self.source.line_span(line).start, format!("{indentation}{text}{line_end}"))
            }
            None => self.insert(statement.span.start, text + separator),
        }
    }

    /// `None` unless the statement is in a block.
    pub fn insert_before(self, statement: &Statement, lines: &[String]) -> Option<Edit> {
        self.source.statements.get(statement.parent?).filter(|parent| parent.kind == StatementKind::Block)?;
        let separator = self.separator(statement);
        Some(self.prepend(statement, lines.join(&separator), &separator))
    }

    /// Puts a C++ statement into `heading { before statement after }`. `None` if an `else` follows it.
    pub fn wrap(self, statement: &Statement, heading: &str, before: &[String], after: &[String]) -> Option<Vec<Edit>> {
        if self
            .source
            .words_in(&(statement.span.end..usize::MAX))
            .next()
            .is_some_and(|(at, word)| word == "else" && !self.source.slice(&(statement.span.end..at)).contains('}'))
        {
            return None;
        }
        let step = self.indentation(statement).map_or("", |_| self.indentation_step());
        let outer = self.separator(statement);
        let inner = format!("{outer}{step}");
        let opening = self.prepend(statement, format!("{heading} {{{inner}{}", before.join(&inner)), &inner);
        let closing = self.insert(statement.span.end, format!("{inner}{}{outer}}}", after.join(&inner)));

        let first_line = self.source.line_of(opening.start) + u32::from(opening.start == statement.span.start);
        let mut edits = vec![opening, closing];
        for line in first_line..=self.source.line_of(statement.span.end) {
            let start = self.source.line_span(line).start;
            let text = self.source.line(line);
            if text.trim().is_empty() || text.starts_with('#') || step.is_empty() {
                continue;
            }
            if start == edits[0].start {
                edits[0].text.push_str(step);
            } else {
                edits.push(self.insert(start, step));
            }
        }
        Some(edits)
    }

    /// The file's shallowest indentation of a statement.
    fn indentation_step(self) -> &'a str {
        let indentations = self.source.statements.iter().filter_map(|statement| self.indentation(statement));
        indentations.filter(|found| !found.is_empty()).min_by_key(|found| found.len()).unwrap_or("    ")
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
