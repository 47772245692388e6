//! Statements that do things.

use super::Parser;
use crate::syntax::{Chevrons, Control, Counter, Expr, Indices, Kind, Node};
use crate::{Step, unsupported};

const ENDED: &str = "program module subroutine function type interface do if select block associate where forall enum \
    blockdata submodule procedure";

impl Parser {
    pub(super) fn statement(&mut self) -> Step<Kind> {
        if self.eat("!") {
            return self.directive();
        }
        // Fortran reserves no words, so `if(1) = 2` has to be tried as an assignment first.
        if let Some(assignment) = self.assignment() {
            return assignment;
        }
        if let Some(kind) = self.specification()? {
            return Ok(kind);
        }
        if let Some(end) = self.end() {
            return Ok(end);
        }
        Ok(if self.eat("contains") {
            Kind::Contains
        } else if self.eat("if") {
            let test = self.condition()?;
            if self.is("then") && self.at + 1 == self.tokens.len() {
                self.skip_rest();
                return Ok(Kind::IfThen(test));
            }
            let start = self.peek().map_or(0, |token| token.span.start);
            Kind::If(test, start, self.assignment().unwrap_or_else(|| self.action())?.into())
        } else if self.eat_pair("else", "if") {
            let test = self.condition()?;
            self.expect("then")?;
            self.name().ok();
            Kind::ElseIf(test)
        } else if self.eat_pair("else", "where") {
            let mask = if self.is("(") { Some(self.condition()?) } else { None };
            self.name().ok();
            Kind::ElseWhere(mask)
        } else if self.eat("else") {
            self.name().ok();
            Kind::Else
        } else if self.eat_pair("do", "while") {
            Kind::Do(None, Control::While(self.condition()?))
        } else if self.eat("do") {
            self.do_statement()?
        } else if self.eat_pair("select", "case") {
            Kind::Select(self.condition()?)
        } else if self.eat("case") {
            let values = if self.eat("default") { Vec::new() } else { self.in_parentheses(Self::subscript)? };
            self.name().ok();
            Kind::Case(values)
        } else if self.eat("block") {
            Kind::Block
        } else if self.eat("associate") {
            Kind::Associate(self.in_parentheses(|it| {
                let name = it.name()?;
                it.expect("=>")?;
                Ok((name, it.expression()?))
            })?)
        } else {
            self.action()?
        })
    }

    fn assignment(&mut self) -> Option<Step<Kind>> {
        let assigns = |it: &mut Self| {
            it.designator().and_then(|left| if it.is("=") || it.is("=>") { Ok(left) } else { it.expected("") })
        };
        let left = self.attempt(assigns)?;
        let points = self.is("=>");
        self.at += 1;
        Some(self.expression().map(|right| if points { Kind::Point(left, right) } else { Kind::Assign(left, right) }))
    }

    fn end(&mut self) -> Option<Kind> {
        let what = ENDED.split(' ').find(|what| self.eat_pair("end", what));
        let what = what.or_else(|| (self.is("end") && self.at + 1 == self.tokens.len()).then_some(""))?;
        let what = if what == "block" && self.is("data") { "blockdata" } else { what };
        self.skip_rest();
        Some(Kind::End(what.into()))
    }

    pub(super) fn condition(&mut self) -> Step<Expr> {
        self.expect("(")?;
        let test = self.expression()?;
        self.expect(")").map(|()| test)
    }

    fn do_statement(&mut self) -> Step<Kind> {
        let label = self.digits();
        self.eat(",");
        let control = if self.is_done() {
            Control::Forever
        } else if self.is_at(1, "=") {
            Control::Counted(self.counter()?.into())
        } else if self.eat("concurrent") {
            let indices = self.indices()?;
            // Each iteration runs by itself, so it is no matter which variables are `local`.
            self.skip_rest();
            Control::Concurrent(indices)
        } else {
            self.expect("while")?;
            Control::While(self.condition()?)
        };
        Ok(Kind::Do(label, control))
    }

    /// `(i = 1:n, j = 1:m:2, mask)`
    fn indices(&mut self) -> Step<Indices> {
        self.expect("(")?;
        self.attempt(|parser| parser.type_name().and_then(|_| parser.expect(":")).and_then(|()| parser.expect(":")));
        let mut indices = Indices::default();
        while self.is_at(1, "=") {
            let variable = self.name_expression()?;
            self.at += 1;
            let Node::Range([Some(start), Some(end), step]) = self.subscript()?.node else {
                return Err("expected a range such as `1:n`".into());
            };
            indices.counters.push(Counter { variable, start: *start, end: *end, step: step.map(|step| *step) });
            self.eat(",");
        }
        if !self.is(")") {
            indices.mask = Some(self.expression()?);
        }
        self.expect(")").map(|()| indices)
    }

    /// The assignment of a one-line `where` or `forall`.
    fn masked_assignment(&mut self) -> Step<Option<Box<Kind>>> {
        if self.is_done() {
            return Ok(None);
        }
        self.assignment().unwrap_or_else(|| self.expected("an assignment")).map(|kind| Some(kind.into()))
    }

    /// What may follow a one-line `if`, other than an assignment.
    fn action(&mut self) -> Step<Kind> {
        if self.eat_pair("go", "to") {
            return self.digits().map_or_else(|| unsupported("a computed `go to` here"), |label| Ok(Kind::Goto(label)));
        }
        if self.eat_pair("error", "stop") || self.eat("stop") {
            self.skip_rest();
            return Ok(Kind::Stop);
        }
        let keyword = self.name().or_else(|_| self.expected("a statement"))?;
        Ok(match keyword.as_str() {
            "call" => self.call()?,
            "exit" => Kind::Exit(self.name().ok()),
            "cycle" => Kind::Cycle(self.name().ok()),
            "continue" => Kind::Continue,
            "return" => Kind::Return,
            "allocate" => Kind::Allocate(self.arguments()?),
            "deallocate" => Kind::Deallocate(self.arguments()?),
            "open" => Kind::Open(self.arguments()?),
            "nullify" => Kind::Nullify(self.arguments()?),
            "where" => Kind::Where(self.condition()?, self.masked_assignment()?),
            "forall" => Kind::Forall(self.indices()?, self.masked_assignment()?),
            "print" | "write" => {
                let control = if keyword == "print" { vec![self.argument()?] } else { self.arguments()? };
                self.eat(",");
                Kind::Output(control, if self.is_done() { Vec::new() } else { self.list(Self::expression)? })
            }
            _ => return unsupported(format_args!("a statement that starts with `{keyword}` here")),
        })
    }

    fn call(&mut self) -> Step<Kind> {
        let callee = self.designator()?;
        if self.is("<<<") {
            let chevrons = self.chevrons()?;
            return Ok(Kind::Call(callee, Some(chevrons), if self.is("(") { self.arguments()? } else { Vec::new() }));
        }
        Ok(match callee.node {
            Node::Apply(callee, arguments) => Kind::Call(*callee, None, arguments),
            _ => Kind::Call(callee, None, Vec::new()),
        })
    }

    pub(super) fn chevrons(&mut self) -> Step<Chevrons> {
        let first = self.at;
        self.expect("<<<")?;
        let arguments = self.list(Self::argument)?;
        self.expect(">>>")?;
        Ok(Chevrons { arguments, span: self.span_from(first) })
    }
}
