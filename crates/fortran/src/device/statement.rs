//! Executable statements. Each becomes one line of C++, under the user's line number.

use super::body::Body;
use super::line_directive;
use super::place::Place;
use super::value::{Number, Value};
use crate::symbols::{LOGICAL, Memory, Type, Variable};
use crate::syntax::{Argument, Control, Expr, Kind, Node, Statement};
use crate::{Error, Step, unsupported};
use std::ops::Range;

const DEEPEST_CONSTRUCT: usize = 100;
/// CUDA's `printf` takes no more.
const MOST_PRINTED: usize = 32;

/// An open `do`, `if`, `select`, `block` or `associate`.
pub struct Construct {
    keyword: &'static str,
    name: Option<String>,
    last_label: Option<u32>,
    /// The stem of its C++ labels and variables.
    stem: String,
    statement: usize,
    has_default: bool,
}

impl Body<'_, '_> {
    pub fn statements(&mut self, range: Range<usize>) -> Result<(), Error> {
        let (program, outside) = (self.program, self.constructs.len());
        for at in range {
            let statement = &program.statements[at];
            let mut scopes = program.enclosing(program.scope_of[at]).take_while(|&scope| scope != self.owner);
            if scopes.all(|scope| program.scopes[scope].is("block") || program.scopes[scope].is("associate")) {
                self.scope = program.scope_of[at];
                let code = self.labelled(at, statement).map_err(|message| statement.line.error(message))?;
                self.code +=
                    &if code.is_empty() { code } else { format!("{}{code}\n", line_directive(&statement.line)) };
            }
        }
        match self.constructs.get(outside) {
            Some(open) => {
                Err(program.statements[open.statement].line.error(format!("this `{}` has no end", open.keyword)))
            }
            None => Ok(()),
        }
    }

    fn labelled(&mut self, at: usize, statement: &Statement) -> Step<String> {
        let Some(label) = statement.line.label else { return self.statement(at, &statement.kind) };
        let mut code = format!("_label_{label}:; {}", self.statement(at, &statement.kind)?);
        while self.constructs.last().is_some_and(|open| open.last_label == Some(label)) {
            code += &self.close("do")?;
        }
        Ok(code)
    }

    pub fn open(&mut self, keyword: &'static str, at: usize, last_label: Option<u32>) -> Step<String> {
        if self.constructs.len() == DEEPEST_CONSTRUCT {
            return Err(format!("constructs may nest at most {DEEPEST_CONSTRUCT} deep"));
        }
        let (name, stem) = (self.program.statements[at].construct_name.clone(), self.fresh(keyword));
        self.constructs.push(Construct {
            keyword,
            name,
            last_label,
            stem: stem.clone(),
            statement: at,
            has_default: false,
        });
        Ok(stem)
    }

    pub fn innermost(&mut self, keyword: &str) -> Step<&mut Construct> {
        self.constructs
            .last_mut()
            .filter(|open| open.keyword == keyword)
            .ok_or_else(|| format!("no `{keyword}` is open here"))
    }

    pub fn close(&mut self, keyword: &str) -> Step<String> {
        let Construct { stem, has_default, .. } = self.innermost(keyword)?;
        let code = match keyword {
            "do" => format!("}} {stem}_cycle:; }} }} {stem}_exit:;"),
            "select" if *has_default => format!("}} else goto {stem}_default; }} {stem}_exit:;"),
            _ => format!("}} }} {stem}_exit:;"),
        };
        self.constructs.pop();
        match keyword {
            "where" => drop(self.masks.pop()),
            "forall" => drop(self.foralls.pop()),
            _ => {}
        }
        Ok(code)
    }

    fn statement(&mut self, at: usize, kind: &Kind) -> Step<String> {
        Ok(match kind {
            Kind::Assign(left, right) => self.assignment(left, right, self.chosen_elements())?,
            Kind::Where(mask, assignment) => {
                self.declare_open_indices();
                self.where_statement(at, mask, assignment.as_deref())?
            }
            Kind::ElseWhere(mask) => self.else_where(mask.as_ref())?,
            Kind::Forall(indices, assignment) => self.forall(at, indices, assignment.as_deref())?,
            Kind::Call(_, Some(_), _) => return unsupported("launching a kernel from device code"),
            Kind::Call(callee, None, arguments) => match callee.name() {
                Some(name) => self.subroutine(name, arguments)?,
                None => return unsupported("type-bound procedures in device code"),
            },
            Kind::If(test, _, action) => {
                format!("if ({}) {{ {} }}", self.scalar_of(test, LOGICAL)?, self.statement(at, action)?)
            }
            Kind::IfThen(test) => {
                self.open("if", at, None)?;
                format!("{{ if ({}) {{", self.scalar_of(test, LOGICAL)?)
            }
            Kind::ElseIf(test) => {
                self.innermost("if")?;
                format!("}} else if ({}) {{", self.scalar_of(test, LOGICAL)?)
            }
            Kind::Else => self.innermost("if").map(|_| "} else {".into())?,
            Kind::Do(last_label, control) => self.do_loop(at, *last_label, control)?,
            Kind::Select(selector) => {
                let (stem, selector) = (self.open("select", at, None)?, self.value(selector)?);
                if selector.is_array() || !matches!(selector.ty, Type::Integer(_) | Type::Logical(_)) {
                    return Err("`select case` needs an integer or a logical".into());
                }
                format!("{{ const auto {stem} = {}; if (false) {{", selector.code)
            }
            Kind::Case(values) => self.case(values)?,
            Kind::Block => self.open("block", at, None).map(|_| "{ {".into())?,
            Kind::Associate(names) => self.associate(at, names)?,
            Kind::End(what) if what == "interface" || what == "enum" => String::new(),
            Kind::End(what) => self.close(what)?,
            Kind::Exit(name) => self.jump("exit", name)?,
            Kind::Cycle(name) => self.jump("cycle", name)?,
            Kind::Goto(label) => format!("goto _label_{label};"),
            Kind::Return if self.captures.is_some() => return Err("a kernel loop can't `return`".into()),
            Kind::Return => self.return_statement(),
            Kind::Stop => "__trap();".into(),
            Kind::Output(control, items) => self.print(control, items)?,
            Kind::Specification(keyword)
                if ["common", "data", "equivalence", "pointer"].contains(&keyword.as_str()) =>
            {
                return unsupported(format_args!("the `{keyword}` statement in device code"));
            }
            Kind::Allocate(arguments) => self.allocate(arguments)?,
            Kind::Deallocate(arguments) => self.deallocate(arguments)?,
            Kind::Nullify(pointers) => self.nullify(pointers)?,
            Kind::Point(left, right) => self.point(left, right)?,
            // An inner OpenACC loop may run in order.
            Kind::LoopKernel(.., Some(_)) => String::new(),
            Kind::LoopKernel(..) => return Err("`!$cuf kernel do` belongs in host code".into()),
            Kind::Open(_) => return unsupported("files in device code"),
            Kind::Unknown(why) => return Err(why.clone()),
            _ => String::new(),
        })
    }

    /// With a mask, only of the elements where that is true.
    pub fn assignment(&mut self, left: &Expr, right: &Expr, mask: Option<Value>) -> Step<String> {
        self.declare_open_indices();
        let name = left.root().name().unwrap_or_default();
        let variable = self.program.variable(self.scope, name);
        if matches!(&left.node, Node::Apply(base, _) if base.name().is_some())
            && variable.is_none_or(|it| it.bounds.is_empty())
        {
            return unsupported(format_args!("statement functions in device code, and `{name}` is not an array"));
        }
        let (target, mut source) = (self.value(left)?, self.value(right)?);
        let is_fixed = variable.is_some_and(|it| it.is("parameter") || it.is("in") || it.memory == Memory::Constant);
        if target.place.is_none() && target.is_array() && !is_fixed {
            return unsupported("assigning through a vector subscript in device code");
        }
        if target.place.is_none() || is_fixed {
            return Err(format!("`{name}` can't be assigned to here"));
        }
        if let Some(call) = self.defined_operation("assignment(=)", &[target.clone(), source.clone()])? {
            if mask.is_some() || !self.foralls.is_empty() {
                return unsupported("defined assignment in a `where` or a `forall` in device code");
            }
            return self.for_each(&call, format!("{};", call.code));
        }
        if let Some(update) = self.reduction_in_array(name, &target, right)? {
            return Ok(update);
        }
        if self.program.holds_arrays(target.ty) {
            return unsupported("assigning a type with allocatable or pointer components in device code");
        }
        if !self.foralls.is_empty() {
            return self.for_all_indices(left, target, source, mask);
        }
        if source.is_array() && self.may_overlap(&target, &source, left, right) {
            let (ty, extents) = (source.ty, source.extents.clone());
            let copy = self.copy_of(source)?;
            source = self.held(ty, &copy, &extents);
        }
        self.store_where(target, source, mask)
    }

    /// Whether the source reads elements of the target other than the one being written.
    pub fn may_overlap(&self, target: &Value, source: &Value, left: &Expr, right: &Expr) -> bool {
        let is_alias = |expr: &Expr| {
            let variable = expr.name().and_then(|name| self.program.variable(self.scope, name));
            variable.is_some_and(|it| self.program.scopes[it.scope].is("associate"))
        };
        let base = target.place.as_ref().map_or("", |place| &place.base);
        let others = source.code.replace(&target.code, "");
        let written = left.root().name().and_then(|name| self.program.variable(self.scope, name));
        let may_be_same = |expr: &Expr| {
            let read = expr.name().and_then(|name| self.program.variable(self.scope, name));
            written.zip(read).is_some_and(|(written, read)| {
                let points_at = |a: &Variable, b: &Variable| a.is("pointer") && (b.is("pointer") || b.is("target"));
                written.name != read.name && (points_at(written, read) || points_at(read, written))
            })
        };
        others.contains(&format!("{base}[")) || left.any(&is_alias) || right.any(&is_alias) || right.any(&may_be_same)
    }

    fn do_loop(&mut self, at: usize, last_label: Option<u32>, control: &Control) -> Step<String> {
        let stem = self.open("do", at, last_label)?;
        let counter = match control {
            Control::Forever => return Ok("{ for (;;) { {".into()),
            Control::While(test) => return Ok(format!("{{ while ({}) {{ {{", self.scalar_of(test, LOGICAL)?)),
            Control::Concurrent(indices) => return self.concurrent_loop(indices),
            Control::Counted(counter) => counter,
        };
        let Value { ty: ty @ Type::Integer(_), code: index, place: Some(_), .. } = self.value(&counter.variable)?
        else {
            return Err("a loop's counter must be an integer variable".into());
        };
        let (start, end) = (self.scalar_of(&counter.start, ty)?, self.scalar_of(&counter.end, ty)?);
        let step = counter.step.as_ref().map_or(Ok(Number::Known(1)), |step| self.number(step))?;
        Ok(format!(
            "{{ const auto {stem}_end = {end}; const auto {stem}_step = {step}; for ({index} = {start}; \
             {stem}_step > 0 ? {index} <= {stem}_end : {index} >= {stem}_end; {index} += {stem}_step) {{ {{"
        ))
    }

    fn case(&mut self, values: &[Expr]) -> Step<String> {
        let select = self.innermost("select")?;
        let stem = select.stem.clone();
        if values.is_empty() {
            // The default may come before other cases, so it is reached by a jump from after them.
            select.has_default = true;
            return Ok(format!("}} else if (false) {{ {stem}_default:;"));
        }
        let mut tests = Vec::new();
        for value in values {
            let mut compare = |symbol, limit: Option<&Expr>| match limit {
                Some(limit) => self.value(limit).map(|limit| format!("{stem} {symbol} {}", limit.code)),
                None => Ok("true".into()),
            };
            tests.push(match &value.node {
                Node::Range([low, high, _]) => {
                    format!("({} && {})", compare(">=", low.as_deref())?, compare("<=", high.as_deref())?)
                }
                _ => compare("==", Some(value))?,
            });
        }
        Ok(format!("}} else if ({}) {{", tests.join(" || ")))
    }

    fn associate(&mut self, at: usize, names: &[(String, Expr)]) -> Step<String> {
        let (inner, mut code) = (self.scope, String::from("{ { "));
        self.open("associate", at, None)?;
        self.scope = self.program.scopes[inner].parent.unwrap_or(inner);
        for (name, selector) in names {
            let (value, alias) = (self.value(selector)?, self.fresh("alias"));
            let place = match value.place {
                None if value.is_array() => {
                    return unsupported("associating a name with an array expression in device code");
                }
                Some(place) if !place.axes.is_empty() => {
                    code += &format!("const auto {alias} = {}; ", place.pointer());
                    let mut place = Place { base: alias, offset: Number::Known(0), descriptor: None, ..place };
                    for number in
                        place.axes.iter_mut().flat_map(|axis| axis.extent.iter_mut().chain([&mut axis.stride]))
                    {
                        if let Number::Code(computed) = number {
                            let name = self.fresh("bound");
                            code += &format!("const auto {name} = {}; ", std::mem::replace(computed, name.clone()));
                        }
                    }
                    place
                }
                place => {
                    code += &format!("auto {}{alias} = {}; ", if place.is_some() { "&" } else { "" }, value.code);
                    Place::new(value.ty, alias, Vec::new())
                }
            };
            self.places.extend(self.program.variable_id(inner, name).map(|id| (id, place)));
        }
        Ok(code)
    }

    fn jump(&self, word: &str, name: &Option<String>) -> Step<String> {
        let is_target = |open: &&Construct| {
            (open.keyword == "do" || word == "exit" && name.is_some()) && (name.is_none() || open.name == *name)
        };
        let target =
            self.constructs.iter().rev().find(is_target).ok_or_else(|| format!("there is no such loop to `{word}`"))?;
        if self.captures.as_ref().is_some_and(|it| word == "exit" && target.statement <= it.innermost_loop) {
            return Err("a kernel loop can't be left by `exit`".into());
        }
        Ok(format!("goto {}_{word};", target.stem))
    }

    fn print(&mut self, control: &[Argument], items: &[Expr]) -> Step<String> {
        if !control.iter().all(|it| matches!(it.value.node, Node::Star)) {
            return unsupported("output with a format or a unit in device code; use `print *`");
        }
        let (mut format, mut arguments) = (String::from(" "), Vec::new());
        for item in items {
            if let Node::Text(text) = &item.node {
                format += &text.replace('%', "%%").bytes().map(|byte| format!("\\{byte:03o}")).collect::<String>();
                continue;
            }
            let value = self.value(item)?;
            let code = &value.code;
            let (field, codes) = match value.ty {
                _ if value.is_array() => return unsupported("printing a whole array in device code"),
                Type::Integer(8) => (" %23lld", vec![code.clone()]),
                Type::Integer(_) => (" %11d", vec![format!("(int){code}")]),
                Type::Real(4) => (" %#14.7g", vec![code.clone()]),
                Type::Real(_) => (" %#24.16g", vec![code.clone()]),
                Type::Complex(_) => (" (%#.7g,%#.7g)", vec![format!("{code}._re"), format!("{code}._im")]),
                Type::Logical(_) => ("  %c", vec![format!("{code} ? 'T' : 'F'")]),
                _ => return unsupported("printing a derived type in device code"),
            };
            format += field;
            arguments.extend(codes.into_iter().map(|code| format!(", {code}")));
        }
        if arguments.len() > MOST_PRINTED {
            return unsupported(format_args!("printing more than {MOST_PRINTED} numbers at once in device code"));
        }
        Ok(format!("::printf(\"{format}\\n\"{});", arguments.concat()))
    }
}
