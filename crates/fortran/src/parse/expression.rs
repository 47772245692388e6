//! Expressions, by precedence climbing.

use super::Parser;
use crate::Step;
use crate::syntax::{Argument, Counter, Expr, Node};
use crate::token::Class;

/// Limits that keep every walk of a tree within the stack.
const DEEPEST: u32 = 100;
const HIGHEST: u32 = 400;

const NOT: u8 = 5;
const SUM: u8 = 8;
const POWER: u8 = 10;

fn precedence(operator: &str) -> Option<u8> {
    Some(match operator {
        ".eqv." | ".neqv." | ".xor." => 2,
        ".or." => 3,
        ".and." => 4,
        "==" | "/=" | "<" | "<=" | ">" | ">=" => 6,
        "//" => 7,
        "+" | "-" => SUM,
        "*" | "/" => 9,
        "**" => POWER,
        ".not." | ".true." | ".false." => return None,
        defined if defined.len() > 2 && defined.starts_with('.') => 1,
        _ => return None,
    })
}

impl Parser {
    fn node(&self, first: usize, node: Node) -> Step<Expr> {
        let mut expr = Expr { node, span: self.span_from(first), height: 0 };
        expr.height = expr.children().iter().map(|child| child.height + 1).max().unwrap_or(0);
        if expr.height > HIGHEST {
            Err(format!("an expression may chain at most {HIGHEST} operations"))
        } else {
            Ok(expr)
        }
    }

    pub(super) fn expression(&mut self) -> Step<Expr> {
        self.binding(0)
    }

    fn binding(&mut self, weakest: u8) -> Step<Expr> {
        if self.depth == DEEPEST {
            return Err(format!("an expression may nest at most {DEEPEST} deep"));
        }
        self.depth += 1;
        let expr = self.operations(weakest);
        self.depth -= 1;
        expr
    }

    fn symbol(&self) -> Option<String> {
        self.peek().filter(|token| token.class == Class::Symbol).map(|token| token.text.clone())
    }

    fn operations(&mut self, weakest: u8) -> Step<Expr> {
        let first = self.at;
        let prefix = self.symbol().and_then(|operator| match operator.as_str() {
            "+" | "-" => Some((operator, weakest.max(SUM + 1))),
            ".not." => Some((operator, NOT)),
            _ => (precedence(&operator) == Some(1)).then_some((operator, POWER + 1)),
        });
        let mut left = match prefix {
            Some((operator, strength)) => {
                self.at += 1;
                let operand = self.binding(strength)?;
                self.node(first, Node::Unary(operator, operand.into()))?
            }
            None => self.primary()?,
        };
        while let Some(operator) = self.symbol()
            && let Some(strength) = precedence(&operator).filter(|&strength| strength >= weakest)
            && !(operator == "/" && self.is_at(1, ")"))
        {
            self.at += 1;
            let right = self.binding(if strength == POWER { POWER } else { strength + 1 })?;
            left = self.node(first, Node::Binary(operator, left.into(), right.into()))?;
        }
        Ok(left)
    }

    fn primary(&mut self) -> Step<Expr> {
        let first = self.at;
        let Some(token) = self.peek().cloned() else { return self.expected("an expression") };
        let quoted = self.tokens.get(first + 1).filter(|next| next.class == Class::Text).map(|next| next.text.clone());
        self.at += 1;
        let node = match (token.class, token.text.as_str(), quoted) {
            (Class::Name, base @ ("b" | "o" | "z"), Some(digits)) => {
                self.at += 1;
                let radix = [("b", 2), ("o", 8)].iter().find(|(letter, _)| *letter == base).map_or(16, |it| it.1);
                Node::Bits(u64::from_str_radix(&digits, radix).map_err(|_| format!("`{digits}` is not a bit pattern"))?)
            }
            (Class::Name, ..) => {
                self.at = first;
                return self.designator();
            }
            (Class::Number, text, _) => match text.split_once('_') {
                Some((digits, kind)) => Node::Number(digits.into(), Some(kind.into())),
                None => Node::Number(token.text, None),
            },
            (Class::Text, ..) => Node::Text(token.text),
            (_, value @ (".true." | ".false."), _) => {
                self.at += usize::from(self.peek().is_some_and(|kind| kind.text.starts_with('_')));
                Node::Logical(value == ".true.")
            }
            (_, "*", _) => Node::Star,
            (_, "[", _) => self.constructor(&["]"])?,
            (_, "(", _) if self.eat("/") => self.constructor(&["/", ")"])?,
            (_, "(", _) => self.group()?,
            _ => {
                self.at = first;
                return self.expected("an expression");
            }
        };
        self.node(first, node)
    }

    fn constructor(&mut self, closing: &[&str]) -> Step<Node> {
        // Looking for `::` first keeps nested constructors from being parsed twice at each level.
        let ahead = self.tokens[self.at..].iter().take_while(|token| !["[", "]", "/", ","].contains(&&*token.text));
        let is_typed = (0..ahead.count()).any(|ahead| self.is_at(ahead, ":") && self.is_at(ahead + 1, ":"));
        let typed =
            |it: &mut Self| it.type_name().and_then(|ty| if it.eat_colons() { Ok(ty) } else { it.expected("") });
        let ty = if is_typed { self.attempt(typed) } else { None };
        let items = if self.is(closing[0]) { Vec::new() } else { self.list(Self::expression)? };
        closing.iter().try_for_each(|symbol| self.expect(symbol))?;
        Ok(Node::Constructor(ty.map(Box::new), items))
    }

    fn group(&mut self) -> Step<Node> {
        let mut items = vec![self.expression()?];
        while self.eat(",") {
            if self.is_at(1, "=") {
                let counter = self.counter()?;
                return self.expect(")").map(|()| Node::ImpliedDo(items, counter.into()));
            }
            items.push(self.expression()?);
        }
        self.expect(")").map(|()| Node::Group(items))
    }

    pub(super) fn counter(&mut self) -> Step<Counter> {
        let variable = self.name_expression()?;
        self.expect("=")?;
        let start = self.expression()?;
        self.expect(",")?;
        let end = self.expression()?;
        Ok(Counter { variable, start, end, step: if self.eat(",") { Some(self.expression()?) } else { None } })
    }

    pub(super) fn name_expression(&mut self) -> Step<Expr> {
        let name = self.name()?;
        self.node(self.at - 1, Node::Name(name))
    }

    pub(super) fn designator(&mut self) -> Step<Expr> {
        let first = self.at;
        let mut expr = self.name_expression()?;
        loop {
            let node = if self.is("(") {
                Node::Apply(expr.into(), self.arguments()?)
            } else if self.eat("%") {
                Node::Member(expr.into(), self.name()?)
            } else {
                return Ok(expr);
            };
            expr = self.node(first, node)?;
        }
    }

    pub(super) fn arguments(&mut self) -> Step<Vec<Argument>> {
        self.in_parentheses(Self::argument)
    }

    pub(super) fn argument(&mut self) -> Step<Argument> {
        let first = self.at;
        let keyword = if self.is_at(1, "=") { Some(self.name()?) } else { None };
        self.at += usize::from(keyword.is_some());
        Ok(Argument { keyword, value: self.subscript()?, span: self.span_from(first) })
    }

    /// An expression or a range.
    pub(super) fn subscript(&mut self) -> Step<Expr> {
        let first = self.at;
        let start = if self.is(":") { None } else { Some(self.expression()?) };
        match start {
            Some(plain) if !self.is(":") => Ok(plain),
            _ => {
                let mut parts = [start.map(Box::new), None, None];
                for part in &mut parts[1..] {
                    if self.eat(":") && ![":", ",", ")"].iter().any(|symbol| self.is(symbol)) {
                        *part = Some(self.expression()?.into());
                    }
                }
                self.node(first, Node::Range(parts))
            }
        }
    }
}
