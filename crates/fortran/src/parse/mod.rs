//! A recursive-descent parser for one statement at a time.

mod declaration;
mod directive;
mod expression;
mod statement;

use crate::reader::{self, Directives, Include, Line};
use crate::syntax::{Kind, Span, Statement};
use crate::token::{Class, Token, tokens};
use crate::{Error, File, Step};

pub(crate) fn file(file: &File, directives: Directives, include: Include) -> Result<Vec<Statement>, Error> {
    Ok(reader::read(file, directives, include)?.into_iter().map(statement).collect())
}

/// Never fails: what can't be parsed is `Kind::Unknown`.
pub fn statement(line: Line) -> Statement {
    let mut parser = Parser { tokens: tokens(&line.text), at: 0, depth: 0 };
    let is_named = parser.is_name() && parser.is_at(1, ":") && !parser.is_at(2, ":");
    let construct_name = is_named.then(|| parser.tokens[0].text.clone());
    parser.at = if is_named { 2 } else { 0 };
    let kind = parser.statement().and_then(|kind| parser.finish().map(|()| kind));
    Statement { line, construct_name, kind: kind.unwrap_or_else(Kind::Unknown) }
}

struct Parser {
    tokens: Vec<Token>,
    at: usize,
    depth: u32,
}

impl Parser {
    fn peek(&self) -> Option<&Token> {
        self.tokens.get(self.at)
    }

    fn is_done(&self) -> bool {
        self.peek().is_none()
    }

    fn is_name(&self) -> bool {
        self.peek().is_some_and(|token| token.class == Class::Name)
    }

    fn is_at(&self, ahead: usize, text: &str) -> bool {
        self.tokens.get(self.at + ahead).is_some_and(|token| token.class != Class::Text && token.text == text)
    }

    fn is(&self, text: &str) -> bool {
        self.is_at(0, text)
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.is(text);
        self.at += usize::from(found);
        found
    }

    /// Takes keywords that may be written apart or together, such as `go to`.
    fn eat_pair(&mut self, first: &str, second: &str) -> bool {
        let apart = self.is(first) && self.is_at(1, second);
        self.at += if apart { 2 } else { 0 };
        apart || self.eat(&format!("{first}{second}"))
    }

    fn eat_colons(&mut self) -> bool {
        self.eat_pair(":", ":")
    }

    fn expected<T>(&self, what: &str) -> Step<T> {
        let found = self.peek().map_or("the end of the statement".into(), |token| format!("`{}`", token.text));
        Err(format!("expected {what}, found {found}"))
    }

    fn expect(&mut self, text: &str) -> Step<()> {
        if self.eat(text) { Ok(()) } else { self.expected(&format!("`{text}`")) }
    }

    fn finish(&self) -> Step<()> {
        if self.is_done() { Ok(()) } else { self.expected("the end of the statement") }
    }

    fn skip_rest(&mut self) {
        self.at = self.tokens.len();
    }

    fn name(&mut self) -> Step<String> {
        if !self.is_name() {
            return self.expected("a name");
        }
        self.at += 1;
        Ok(self.tokens[self.at - 1].text.clone())
    }

    fn digits<T: std::str::FromStr>(&mut self) -> Option<T> {
        let number = self.peek().filter(|token| token.class == Class::Number)?.text.parse().ok()?;
        self.at += 1;
        Some(number)
    }

    /// From the token numbered `first` to the last one taken.
    fn span_from(&self, first: usize) -> Span {
        let taken = &self.tokens[first..self.at];
        taken.first().zip(taken.last()).map_or(0..0, |(first, last)| first.span.start..last.span.end)
    }

    /// Tries a rule, and takes nothing if it fails.
    fn attempt<T>(&mut self, rule: impl FnOnce(&mut Self) -> Step<T>) -> Option<T> {
        let start = self.at;
        rule(self).inspect_err(|_| self.at = start).ok()
    }

    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Step<T>) -> Step<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn in_parentheses<T>(&mut self, item: impl FnMut(&mut Self) -> Step<T>) -> Step<Vec<T>> {
        self.expect("(")?;
        let items = if self.is(")") { Vec::new() } else { self.list(item)? };
        self.expect(")").map(|()| items)
    }
}
