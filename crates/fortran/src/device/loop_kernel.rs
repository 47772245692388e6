//! `!$cuf kernel do`: a nest of loops becomes a kernel, and the data that it names becomes arguments.

use super::body::Body;
use super::line_directive;
use super::place::Place;
use super::value::{Number, Value};
use crate::symbols::{Key, Memory, Type, Variable, key_of};
use crate::syntax::{Clauses, Control, Counter, Expr, Kind, Node, Statement};
use crate::{Error, Step, unsupported};
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    Value,
    Address,
    View,
    /// With `+`, `*`, `max` or the like, and the variable's type.
    Reduction(&'static str, Type),
}

pub struct LoopKernel {
    pub key: Key,
    /// Host arrays, which OpenACC copies in before the loop and out after it.
    pub copied: Vec<String>,
    /// The last statement of the nest.
    pub last: usize,
    /// The statements of the loops that are spread over threads, innermost first.
    pub loops: Vec<usize>,
    /// As the host writes them. The limits of the loops come after these.
    pub arguments: Vec<(String, Passing)>,
}

#[derive(Default)]
pub struct Captures {
    pub directive: usize,
    pub innermost_loop: usize,
    reductions: BTreeMap<String, &'static str>,
    /// Components, such as `grid%cells`.
    places: BTreeMap<String, Place>,
    arguments: Vec<(String, Passing)>,
    parameters: Vec<String>,
    epilogue: String,
    /// Only an OpenACC loop has them.
    clauses: Option<Clauses>,
    copied: Vec<String>,
}

const REDUCTIONS: [(&str, &str); 9] = [
    ("+", "Sum"),
    ("*", "Product"),
    ("max", "Max"),
    ("min", "Min"),
    ("iand", "BitAnd"),
    ("ior", "BitOr"),
    ("ieor", "BitXor"),
    (".and.", "And"),
    (".or.", "BitOr"),
];

/// `a%b%c`, if it has no subscripts.
fn path(expr: &Expr) -> Option<String> {
    match &expr.node {
        Node::Name(name) => Some(name.clone()),
        Node::Member(base, name) => Some(format!("{}%{name}", path(base)?)),
        _ => None,
    }
}

fn uses(expr: &Expr, scalar: &str) -> bool {
    expr.any(&|part| path(part).as_deref() == Some(scalar))
}

/// The operation, if `expr` only combines `scalar` with other things.
fn combination(expr: &Expr, scalar: &str) -> Option<&'static str> {
    let (operator, operands) = match &expr.node {
        Node::Group(inner) if inner.len() == 1 => return combination(&inner[0], scalar),
        Node::Binary(minus, left, right) if minus == "-" && !uses(right, scalar) => ("+", vec![&**left]),
        Node::Binary(operator, left, right) => (operator.as_str(), vec![&**left, &**right]),
        Node::Apply(callee, arguments) => (callee.name()?, arguments.iter().map(|it| &it.value).collect()),
        _ => return None,
    };
    let operator = REDUCTIONS.iter().find(|it| it.0 == operator)?.0;
    let [only] = operands.into_iter().filter(|operand| uses(operand, scalar)).collect::<Vec<_>>()[..] else {
        return None;
    };
    (path(only).as_deref() == Some(scalar) || combination(only, scalar) == Some(operator)).then_some(operator)
}

/// The operation, if a statement uses `scalar` only to accumulate in it.
fn accumulation(kind: &Kind, scalar: &str) -> Option<&'static str> {
    match kind {
        Kind::Assign(left, right) if path(left).as_deref() == Some(scalar) => combination(right, scalar),
        Kind::If(test, _, action) if !uses(test, scalar) => accumulation(action, scalar),
        _ => None,
    }
}

fn counter(statement: &Statement) -> Option<(Option<u32>, &Counter)> {
    if let Kind::Do(label, Control::Counted(counter)) = &statement.kind { Some((*label, counter)) } else { None }
}

fn assigned_scalar(statement: &Statement) -> Option<String> {
    if let Kind::Assign(left, _) = &statement.kind { path(left) } else { None }
}

/// The statement that ends the loop which `first` starts.
fn end_of_loop(statements: &[Statement], first: usize) -> Option<usize> {
    let mut open = Vec::new();
    (first..statements.len()).find(|&at| {
        match &statements[at].kind {
            Kind::Do(label, _) => open.push(*label),
            Kind::End(what) if what == "do" => drop(open.pop()),
            _ => {}
        }
        while statements[at].line.label.is_some() && open.last() == Some(&statements[at].line.label) {
            open.pop();
        }
        open.is_empty()
    })
}

impl Body<'_, '_> {
    pub fn loop_kernel(
        mut self,
        directive: usize,
        depth: Option<&Expr>,
        clauses: Option<&Clauses>,
    ) -> Result<LoopKernel, Error> {
        let (program, statements) = (self.program, &self.program.statements);
        let line = &statements[directive].line;
        let depth =
            depth.map_or(Some(1), |depth| program.constant(self.scope, depth)).filter(|it| (1..=3).contains(it));
        let depth = depth.ok_or_else(|| line.error("a kernel can be made of 1, 2 or 3 loops"))? as usize;
        let loops = self.nested_loops(directive, depth);
        let body = loops[depth - 1] + 1;
        let ends = loops.iter().map(|&at| counter(statements.get(at)?).and_then(|_| end_of_loop(statements, at)));
        let ends = ends.collect::<Option<Vec<_>>>().filter(|ends| ends.windows(2).all(|pair| pair[0] <= pair[1] + 1));
        let ends =
            ends.ok_or_else(|| line.error(format!("{depth} tightly nested `do` loops with counters must follow")))?;
        let private = clauses.map_or(&[][..], |clauses| &clauses.private);
        let is_array = |name: &&String| program.variable(self.scope, name).is_some_and(|it| !it.bounds.is_empty());
        if let Some(array) = private.iter().find(is_array) {
            return Err(line.error(format!("warpsight does not support the private array `{array}`")));
        }
        let reductions = self.reductions(loops[0] + 1..ends[0] + 1, private)?;
        let mut between = (loops[0]..body).filter_map(|at| Some((at, assigned_scalar(&statements[at])?)));
        if let Some((at, scalar)) = between.find(|(_, scalar)| reductions.contains_key(scalar)) {
            return Err(statements[at]
                .line
                .error(format!("the reduction in `{scalar}` must be in the innermost loop")));
        }
        self.captures = Some(Captures {
            directive,
            innermost_loop: body - 1,
            reductions,
            clauses: clauses.cloned(),
            ..Captures::default()
        });
        let mut limits = Vec::new();
        let mut translated = loops[0];
        for (&at, axis) in loops.iter().zip(["x", "y", "z"][..depth].iter().rev()) {
            self.statements(translated..at)?;
            translated = at + 1;
            let code = self.spread_loop(at, axis, loops[0]).map_err(|message| statements[at].line.error(message))?;
            self.code += &format!("{}{code}\n", line_directive(&statements[at].line));
            limits.insert(0, format!("ws::Loop _loop_{axis}"));
        }
        self.statements(body..ends[0] + 1)?;

        let Captures { arguments, parameters, epilogue, copied, .. } = self.captures.take().unwrap_or_default();
        let first = program.outermost(self.owner).map_or(0, |unit| program.scopes[unit].first);
        let key = key_of(&format!("{} {} {}", program.scope_key(self.owner), line.file, directive - first));
        let unit =
            program.enclosing(self.owner).map(|scope| &program.scopes[scope].written).find(|name| !name.is_empty());
        let name = format!("{}_{}", unit.map_or("main", String::as_str), line.number);
        let head = self.device.add_kernel(key, &name, [parameters, limits].concat());
        let bounds =
            self.block_threads(directive).map(|threads| format!("__launch_bounds__({threads}) ")).unwrap_or_default();
        let at = line_directive(line);
        self.device.definitions +=
            &format!("{at}__global__ void {bounds}{head} {{\n{}{}{at}{epilogue} }}\n", self.prologue, self.code);
        Ok(LoopKernel { key, copied, last: ends[0], loops: loops.into_iter().rev().collect(), arguments })
    }

    /// The size of a block that the directive fixes. The kernel must leave registers for that many threads.
    fn block_threads(&self, directive: usize) -> Option<i64> {
        let Kind::LoopKernel(_, chevrons, _) = &self.program.statements[directive].kind else { return None };
        let block = &chevrons.arguments.get(1).filter(|block| block.keyword.is_none())?.value;
        let sizes = if let Node::Group(sizes) = &block.node { &sizes[..] } else { std::slice::from_ref(block) };
        let threads =
            sizes.iter().try_fold(1i64, |all, size| all.checked_mul(self.program.constant(self.owner, size)?));
        threads.filter(|threads| (1..=1024).contains(threads))
    }

    /// Where the loops must be. Scalars may be set between them, which each thread does for itself.
    fn nested_loops(&self, directive: usize, depth: usize) -> Vec<usize> {
        let program = self.program;
        let sets_scalar = |at: usize| match program.statements.get(at).map(|statement| &statement.kind) {
            Some(Kind::Assign(left, _)) if left.name().is_some() => {
                program.data(self.scope, left).is_none_or(|data| data.rank == 0 && data.memory == Memory::Host)
            }
            _ => false,
        };
        let next = |outer: &usize| (outer + 1..).find(|&at| !sets_scalar(at));
        // Assignments before the first loop are the host's.
        let is_assignment =
            |at: usize| matches!(program.statements.get(at), Some(Statement { kind: Kind::Assign(..), .. }));
        let first = (directive + 1..).find(|&at| !is_assignment(at));
        std::iter::successors(first, next).take(depth).collect()
    }

    /// `a(i) = a(i) + x`, where an OpenACC loop reduces the array `a`.
    pub fn reduction_in_array(&mut self, name: &str, target: &Value, right: &Expr) -> Step<Option<String>> {
        let clauses = self.captures.as_ref().and_then(|captures| captures.clauses.as_ref());
        let is_array = self.program.variable(self.scope, name).is_some_and(|variable| !variable.bounds.is_empty());
        if !is_array || !clauses.is_some_and(|clauses| clauses.reduced.iter().any(|reduced| reduced == name)) {
            return Ok(None);
        }
        let mut first = right;
        while let Node::Binary(operator, left, other) = &first.node
            && (operator == "+" || operator == "-")
            && !other.mentions(name)
        {
            first = left;
        }
        let is_plain = !target.is_array() && matches!(target.ty, Type::Integer(4 | 8) | Type::Real(_));
        if !is_plain || self.value(first)?.code != target.code {
            return unsupported(format_args!("a reduction in the array `{name}` other than a sum in one element"));
        }
        let term = self.scalar_of(right, target.ty)?.replacen(&target.code, "0", 1);
        let ty = self.device.type_name(target.ty)?;
        Ok(Some(format!("ws::atomic_add<{ty}>(&{}, {term});", target.code)))
    }

    fn spread_loop(&mut self, at: usize, axis: &str, outermost: usize) -> Step<String> {
        let statements = &self.program.statements;
        let (label, ours) = counter(&statements[at]).ok_or("expected a loop")?;
        let counters = statements[outermost..at].iter().filter_map(|it| path(&counter(it)?.1.variable));
        let mut varying = counters.chain(statements[outermost..at].iter().filter_map(assigned_scalar));
        if varying.any(|name| ours.limits().any(|limit| limit.mentions(&name))) {
            return Err("the limits of a kernel's loops can't depend on each other's counters".into());
        }
        let Value { ty: ty @ Type::Integer(_), code: index, .. } = self.value(&ours.variable)? else {
            return Err("a loop's counter must be an integer variable".into());
        };
        let step = ours.step.as_ref().map_or(Some(1), |step| self.program.constant(self.scope, step));
        let step = step.map_or(Number::Code(format!("_loop_{axis}.step")), Number::Known);
        // Most threads make one trip, so unrolling would only add a division to count them.
        let (trip, ty) = (self.open("do", at, label)?, self.device.type_name(ty)?);
        Ok(format!(
            "{{ _Pragma(\"unroll 1\") for (long long {trip} = blockIdx.{axis} * (long long)blockDim.{axis} + threadIdx.{axis}; \
             {trip} < _loop_{axis}.trips; {trip} += (long long)gridDim.{axis} * blockDim.{axis}) {{ {{ \
             {index} = ({ty})_loop_{axis}.start + ({ty}){trip} * {step};"
        ))
    }

    /// Each scalar that the loop assigns is either a reduction, or private to an iteration.
    fn reductions(
        &self,
        body: std::ops::Range<usize>,
        private: &[String],
    ) -> Result<BTreeMap<String, &'static str>, Error> {
        let (program, mut reductions) = (self.program, BTreeMap::new());
        for at in body.clone() {
            let Kind::Assign(left, _) = program.statements[at].kind.action() else { continue };
            let data = program.data(program.scope_of[at], left);
            let Some(scalar) = path(left).filter(|_| data.is_none_or(|data| data.rank == 0)) else { continue };
            if private.contains(&scalar) {
                continue;
            }
            let is_user = |it: &&Statement| it.kind.expressions().iter().any(|expr| uses(expr, &scalar));
            let users: Vec<_> = program.statements[body.clone()].iter().filter(is_user).collect();
            let operator = accumulation(&users[0].kind, &scalar);
            let reads = users[0].kind.expressions().into_iter().filter(|expr| uses(expr, &scalar)).count();
            let is_set_first = match users[0].kind.action() {
                Kind::Assign(left, _) => reads == 1 && path(left).as_ref() == Some(&scalar),
                other => matches!(other, Kind::Call(..)),
            };
            if let Some(operator) =
                operator.filter(|_| users.iter().all(|it| accumulation(&it.kind, &scalar) == operator))
            {
                reductions.insert(scalar, operator);
            } else if !is_set_first
                && data.is_none_or(|data| data.memory == Memory::Host)
                && !self.is_carried_by_inner_loop(&scalar, &body)
            {
                let message = format!(
                    "`{scalar}` carries a value between iterations, and is not a reduction such as `s = s + x`"
                );
                return Err(users[0].line.error(message));
            } else if data.is_none_or(|data| data.memory == Memory::Host) && self.is_a_result(&scalar, &users, body.end)
            {
                let message = format!("the host can't see what a kernel loop assigns to `{scalar}`: make it `device`");
                return Err(users[0].line.error(message));
            }
        }
        Ok(reductions)
    }

    /// Whether a scalar passes values between the rounds of a loop that each thread runs.
    fn is_carried_by_inner_loop(&self, scalar: &str, body: &std::ops::Range<usize>) -> bool {
        let statements = &self.program.statements;
        let is_user = |at: &usize| statements[*at].kind.expressions().iter().any(|expr| uses(expr, scalar));
        let Some(first) = body.clone().find(is_user) else { return false };
        let encloses =
            |at: usize| matches!(statements[at].kind, Kind::Do(..)) && end_of_loop(statements, at) > Some(first);
        let is_set_again = |at: usize| match statements[at].kind.action() {
            Kind::Assign(left, right) => path(left).as_deref() == Some(scalar) && !uses(right, scalar),
            _ => false,
        };
        let sets_it = body.clone().any(is_set_again);
        (body.start..first).any(encloses) && sets_it
    }

    /// Whether the loop only sets a scalar, as with a flag, and the host goes on to read it.
    fn is_a_result(&self, scalar: &str, users: &[&Statement], after: usize) -> bool {
        let only_sets = |it: &Statement| {
            let mentions = it.kind.expressions().into_iter().filter(|expr| uses(expr, scalar)).count();
            matches!(it.kind.action(), Kind::Assign(left, _) if mentions == 1 && path(left).as_deref() == Some(scalar))
        };
        let mut rest = self.program.statements.iter().take(self.program.scopes[self.owner].last).skip(after);
        let next_user = rest.find(|it| it.kind.expressions().iter().any(|expr| uses(expr, scalar)));
        users.iter().all(|it| only_sets(it)) && next_user.is_some_and(|it| !only_sets(it))
    }

    /// A component of a variable on the host is passed by itself.
    pub fn captured_component(&mut self, expr: &Expr) -> Step<Option<Value>> {
        let (Some(captures), Node::Member(base, _)) = (&self.captures, &expr.node) else { return Ok(None) };
        let program = self.program;
        let (Some(text), Some(data), Some(whole)) =
            (path(expr), program.data(self.scope, expr), program.data(self.scope, base))
        else {
            return Ok(None);
        };
        let is_outer = program.data(self.scope, expr.root()).is_some_and(|root| {
            !root.last.is("parameter") && program.scopes[root.last.scope].first < captures.directive
        });
        let is_resident = data.memory != Memory::Host && (whole.memory == Memory::Host || data.last.is_deferred());
        // A structure that could go to the device goes whole, so that it can also be assigned whole.
        let stays_behind = whole.memory == Memory::Host
            && (program.holds_arrays(whole.last.ty) || self.device.type_name(whole.last.ty).is_err());
        if !is_outer || whole.rank > 0 || !is_resident && !stays_behind && !captures.reductions.contains_key(&text) {
            return Ok(None);
        }
        let place =
            captures.places.get(&text).cloned().map_or_else(|| self.capture(&text, data.last, data.memory), Ok)?;
        self.captures.get_or_insert_default().places.insert(text, place.clone());
        Ok(Some(place.value()))
    }

    fn add_argument(&mut self, text: &str, passing: Passing, declaration: &str) -> String {
        let (name, captures) = (self.fresh("argument"), self.captures.get_or_insert_default());
        captures.arguments.push((text.into(), passing));
        captures.parameters.push(format!("{declaration} {name}"));
        name
    }

    pub fn capture(&mut self, text: &str, variable: &Variable, memory: Memory) -> Step<Place> {
        let (ty, rank) = (self.declared_type(variable)?, variable.bounds.len());
        if rank == 0 {
            return self.capture_scalar(text, variable.ty, memory);
        }
        let is_openacc = self.captures.as_ref().is_some_and(|captures| captures.clauses.is_some());
        if memory == Memory::Host && is_openacc && !variable.is_assumed_size() {
            self.captures.get_or_insert_default().copied.push(text.into());
        } else if memory == Memory::Host {
            return Err(format!("`{text}` is a host array: a kernel loop needs it to be `device` or `managed`"));
        }
        Ok(match self.program.constant_bounds(variable) {
            Some(bounds) => {
                Place::with_bounds(variable.ty, self.add_argument(text, Passing::Address, &format!("{ty} *")), &bounds)
            }
            None => {
                let view = self.add_argument(text, Passing::View, &format!("ws::View<{ty}, {rank}>"));
                let mut place =
                    Place::viewed(variable.ty, &view, rank, variable.is("allocatable") || !variable.has_descriptor());
                if variable.is_assumed_size() {
                    place.axes[rank - 1].extent = None;
                }
                place
            }
        })
    }

    pub fn capture_scalar(&mut self, text: &str, ty: Type, memory: Memory) -> Step<Place> {
        let name = self.device.type_name(ty)?;
        if memory == Memory::Host && self.program.holds_arrays(ty) {
            return Err(format!("`{text}` has allocatable components, so a kernel loop needs it to be `managed`"));
        }
        let reduction = self.captures.as_ref().and_then(|captures| captures.reductions.get(text));
        let base = match reduction.and_then(|operator| REDUCTIONS.iter().find(|it| it.0 == *operator)) {
            Some(_) if ty.kind().is_none() => {
                return unsupported(format_args!("a reduction over the derived type of `{text}`"));
            }
            Some((operator, combiner)) => {
                let totals = self.add_argument(text, Passing::Reduction(operator, ty), &format!("{name} *"));
                self.prologue += &format!("{name} {totals}_own = ws::{combiner}::identity<{name}>();\n");
                self.captures.get_or_insert_default().epilogue +=
                    &format!("ws::reduce<ws::{combiner}>({totals}_own, {totals}); ");
                format!("{totals}_own")
            }
            None if memory == Memory::Host => self.add_argument(text, Passing::Value, &name),
            None => format!("(*{})", self.add_argument(text, Passing::Address, &format!("{name} *"))),
        };
        Ok(Place::new(ty, base, Vec::new()))
    }
}
