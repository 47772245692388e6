//! What can be told of an expression without running it. `None` means that we can't tell.

use crate::{Expr, ExprKind, Function, Operator, Source, Span, Statement, Storage, Variable};

/// How many names are followed to their values.
const MOST_STEPS: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Number {
    Integer,
    Single,
    Double,
}

fn scalar(name: &str) -> Option<(Number, u64)> {
    let name: String = name.to_lowercase().replace("unsigned", "").replace("std::", "").split_whitespace().collect();
    Some(match name.trim_start_matches('u') {
        "float" | "real" | "real(4)" | "real*4" | "real(kind=4)" => (Number::Single, 4),
        "double" | "doubleprecision" | "real(8)" | "real*8" | "real(kind=8)" => (Number::Double, 8),
        "char" | "bool" | "int8_t" => (Number::Integer, 1),
        "short" | "int16_t" => (Number::Integer, 2),
        "" | "int" | "int32_t" | "integer" | "integer(4)" => (Number::Integer, 4),
        "long" | "longlong" | "int64_t" | "size_t" | "integer(8)" => (Number::Integer, 8),
        _ => return None,
    })
}

/// The size of one of C's or CUDA's own types.
pub fn type_bytes(name: &str) -> Option<u64> {
    let name = name.trim().trim_start_matches("const ").trim_start_matches("__").trim_start_matches("nv_");
    let of_scalar = |name: &str| match name {
        // These are a typedef or a template's parameter, and not Fortran's types.
        "" | "u" | "real" | "integer" => None,
        _ if name.contains(char::is_uppercase) => None,
        "half" | "bfloat16" => Some(2),
        "fp8_e4m3" | "fp8_e5m2" => Some(1),
        _ => scalar(name).map(|(_, bytes)| bytes),
    };
    let of_vector = || {
        let (element, count) = name.split_at_checked(name.len().checked_sub(1)?)?;
        Some(of_scalar(element)? * count.parse().ok().filter(|count: &u64| (1..=4).contains(count))?)
    };
    of_scalar(name).or_else(of_vector)
}

/// Whether a call by this name only converts its argument.
pub fn is_cast(name: &str) -> bool {
    name.ends_with("_cast") || name.ends_with('*') || type_bytes(name).is_some()
}

/// Whether a function of C's or CUDA's only computes a value from its arguments.
pub fn only_computes(name: &str) -> bool {
    const INTRINSICS: &str = "make_ __float __double __half __bfloat __int __uint __ll __low __high __hadd __hsub __hmul \
        __hfma __hmax __hmin __fadd __fsub __fmul __fma __fdiv __frcp __fsqrt __frsqrt __dadd __dmul __mul __umul __popc \
        __clz __ffs __brev __byte_perm __saturate __ldg __ldc";
    is_cast(name)
        || scalar(name).is_some()
        || returns_like_argument(name.trim_start_matches("__"))
        || INTRINSICS.split(' ').any(|prefix| name.starts_with(prefix))
}

impl Variable {
    pub fn element_bytes(&self) -> Option<u64> {
        scalar(&self.element).map(|(_, bytes)| bytes).filter(|_| !self.element.is_empty())
    }
}

impl Expr {
    /// Evaluating it again, or earlier, changes nothing. Only calls of standard functions are known to be so.
    pub fn is_pure(&self) -> bool {
        self.walk().all(|part| match &part.kind {
            ExprKind::Assign(_) | ExprKind::Assembly => false,
            ExprKind::Call(name) => only_computes(name),
            _ => true,
        })
    }

    /// `threadIdx` along this axis, or any.
    pub fn is_thread_index(&self, axis: Option<&str>) -> bool {
        let inner = self.unparenthesized();
        matches!(&inner.kind, ExprKind::Member(member) if axis.is_none_or(|axis| member.eq_ignore_ascii_case(axis)))
            && inner.root().is_some_and(|name| name.eq_ignore_ascii_case("threadIdx"))
    }
}

fn returns_like_argument(function: &str) -> bool {
    const NAMES: &str = "sin cos tan asin acos atan atan2 sinh cosh tanh exp exp2 log log2 log10 pow sqrt rsqrt cbrt abs fabs fmin fmax min max floor ceil fma erf";
    NAMES.split(' ').any(|known| function.eq_ignore_ascii_case(known) || function.strip_suffix('f') == Some(known))
}

impl Source {
    /// The values that are given to a variable anywhere in its scope.
    pub fn assignments<'a>(&'a self, name: &'a str, declaration: &'a Statement) -> impl Iterator<Item = &'a Expr> {
        let end = self.scope(declaration).end;
        // A loop's step comes before the declaration of its counter.
        let is_loop = |&parent: &usize| self.statements[parent].kind == crate::StatementKind::Loop;
        let first = declaration.parent.filter(is_loop).unwrap_or(declaration.index);
        let statements = self.statements[first..].iter().take_while(move |it| it.span.start < end);
        let is_it = move |target: &Expr| target.name().is_some_and(|it| self.language.same_name(it, name));
        statements.flat_map(Statement::all_expressions).filter(move |it| it.target().is_some_and(is_it))
    }

    /// What a name stands for, if it is given a value once and for all.
    pub fn value_of<'a>(&'a self, expr: &'a Expr) -> Option<&'a Expr> {
        let (declaration, variable) = self.variable(expr.name()?, expr.span.start)?;
        let mut assignments = self.assignments(&variable.name, declaration);
        let only = assignments
            .next()
            .filter(|it| it.kind == ExprKind::Assign(None) && variable.storage != Storage::Parameter)?;
        only.operands
            .get(1)
            .filter(|value| value.span.end <= expr.span.start && (variable.is_constant || assignments.next().is_none()))
    }

    pub fn constant(&self, expr: &Expr) -> Option<u64> {
        self.constant_given(expr, &|_| None)
    }

    /// The same, where some names have known values.
    pub fn constant_given(&self, expr: &Expr, known: &dyn Fn(&str) -> Option<u64>) -> Option<u64> {
        self.evaluate(expr, known, MOST_STEPS)
    }

    /// The number of elements along one of a variable's `extents`.
    pub fn size(&self, variable: &Variable, dimension: usize) -> Option<u64> {
        let lower = variable.lower_bounds.get(dimension).map_or(Some(1), |lower| *lower)?;
        self.constant(variable.extents.get(dimension)?)?.checked_add_signed(1i64.checked_sub(lower)?)
    }

    fn evaluate(&self, expr: &Expr, known: &dyn Fn(&str) -> Option<u64>, steps: u32) -> Option<u64> {
        match (&expr.unparenthesized().kind, &expr.unparenthesized().operands[..]) {
            (ExprKind::Integer(value), _) => Some(*value),
            (ExprKind::Name(name), _) => {
                known(name).or_else(|| self.evaluate(self.value_of(expr)?, known, steps.checked_sub(1)?))
            }
            (ExprKind::Binary(operator), [left, right]) => {
                let (left, right) = (self.evaluate(left, known, steps)?, self.evaluate(right, known, steps)?);
                match operator {
                    Operator::Add => left.checked_add(right),
                    Operator::Subtract => left.checked_sub(right),
                    Operator::Multiply => left.checked_mul(right),
                    Operator::Divide => left.checked_div(right),
                    Operator::Remainder => left.checked_rem(right),
                    Operator::ShiftLeft => left.checked_shl(right.try_into().ok()?),
                    Operator::ShiftRight => left.checked_shr(right.try_into().ok()?),
                    Operator::Power | Operator::Other => None,
                }
            }
            _ => None,
        }
    }

    pub fn number_type(&self, expr: &Expr) -> Option<Number> {
        self.infer(expr, MOST_STEPS)
    }

    fn infer(&self, expr: &Expr, steps: u32) -> Option<Number> {
        let widest = |operands: &[Expr]| {
            let types: Vec<_> = operands.iter().map(|it| self.infer(it, steps)).collect();
            types
                .iter()
                .all(Option::is_some)
                .then(|| types.iter().max().copied()?)?
                .or(types.contains(&Some(Number::Double)).then_some(Number::Double))
        };
        match &expr.kind {
            ExprKind::Integer(_) => Some(Number::Integer),
            ExprKind::Real { double, .. } => Some(if *double { Number::Double } else { Number::Single }),
            ExprKind::Name(name) => match self.variable(name, expr.span.start) {
                Some((_, it)) if it.element.is_empty() || it.element == "auto" => {
                    self.infer(self.value_of(expr)?, steps.checked_sub(1)?)
                }
                Some((_, it)) => scalar(&it.element).map(|(number, _)| number),
                None => (name.starts_with("M_") && name.to_uppercase() == *name).then_some(Number::Double),
            },
            ExprKind::Member(_) => match expr.root()? {
                "threadIdx" | "blockIdx" | "blockDim" | "gridDim" => Some(Number::Integer),
                name => scalar(self.variable(name, expr.span.start)?.1.element.strip_suffix(['2', '3', '4'])?)
                    .map(|(number, _)| number),
            },
            ExprKind::Call(name) if returns_like_argument(name) && name.ends_with('f') && name != "erf" => {
                Some(Number::Single)
            }
            ExprKind::Call(name) if ["min", "max", "abs"].contains(&&**name) => widest(&expr.operands),
            ExprKind::Call(name) if returns_like_argument(name) => {
                widest(&expr.operands).map(|it| if it == Number::Integer { Number::Double } else { it })
            }
            ExprKind::Call(name) => scalar(name).map(|(number, _)| number),
            ExprKind::Binary(Operator::Other) | ExprKind::AddressOf | ExprKind::Assembly => None,
            ExprKind::Binary(_) => widest(&expr.operands),
            ExprKind::Choice => widest(expr.operands.get(1..)?),
            ExprKind::Index | ExprKind::Dereference | ExprKind::Parenthesized | ExprKind::Assign(_) => {
                self.infer(expr.operands.first()?, steps)
            }
            ExprKind::Other => self.infer(expr.operands.first().filter(|_| expr.operands.len() == 1)?, steps),
        }
    }

    /// Whether it may differ between the threads of a block, along this axis or any.
    pub fn depends_on_thread(&self, expr: &Expr, axis: Option<&str>) -> bool {
        let (mut pending, mut seen) = (vec![expr], std::collections::HashSet::new());
        while let Some(expr) = pending.pop() {
            for part in expr.walk() {
                if part.is_thread_index(axis) || axis.is_none() && self.asks_for_thread(part) {
                    return true;
                }
                let variable = part.name().and_then(|name| self.variable(name, part.span.start));
                if let Some((declaration, variable)) = variable.filter(|(_, it)| seen.insert(it.span.start)) {
                    pending.extend(self.assignments(&variable.name, declaration));
                    pending.extend(self.arguments_for(declaration, variable));
                }
            }
        }
        false
    }

    /// A call that gives the thread's rank, or of a helper or a macro that reads `threadIdx`.
    fn asks_for_thread(&self, expr: &Expr) -> bool {
        let ExprKind::Call(name) = &expr.kind else { return false };
        let helpers = self.functions.iter().filter(|function| function.name == *name);
        let macros = self.macros.iter().filter(|known| known.name == *name);
        let mut bodies =
            helpers.map(|helper| &self.statements[helper.statement].span).chain(macros.map(|known| &known.body));
        matches!(&**name, "thread_rank" | "thread_index" | "meta_group_rank")
            || bodies.any(|body| self.mentions(body, "threadIdx"))
    }

    /// This file's calls of a function, each with its statement.
    pub fn calls_of<'a>(&'a self, function: &'a Function) -> impl Iterator<Item = (&'a Statement, &'a Expr)> {
        let all = self.statements.iter().flat_map(|outer| outer.all_expressions().map(move |expr| (outer, expr)));
        all.filter(|(_, expr)| matches!(&expr.kind, ExprKind::Call(name) if *name == function.name))
    }

    /// What the calls of a helper pass for one of its parameters.
    fn arguments_for(&self, declaration: &Statement, parameter: &Variable) -> Vec<&Expr> {
        let helper = self.functions.iter().find(|function| function.statement == declaration.index);
        let Some(helper) = helper.filter(|function| !function.is_kernel) else { return Vec::new() };
        let position = helper.position_of(parameter);
        self.calls_of(helper).filter_map(|(_, call)| call.operands.get(position?)).collect()
    }

    /// Whether a statement in this span may change the value of an expression, or declares a part of it.
    pub fn changes_within(&self, value: &Expr, span: Span) -> bool {
        let is_part = |name: &str| value.walk().any(|it| it.name().is_some_and(|it| self.language.same_name(it, name)));
        let reads_memory = value.walk().any(|it| it.kind == ExprKind::Index);
        let mut statements = self.statements.iter().filter(|it| span.contains(&it.span.start));
        statements.any(|statement| {
            let changes = |expr: &Expr| match &expr.kind {
                ExprKind::Assign(_) | ExprKind::AddressOf => {
                    expr.span.end <= span.end && expr.operands.first().and_then(Expr::root).is_some_and(is_part)
                }
                ExprKind::Call(_) => !expr.is_pure() && expr.operands.iter().filter_map(Expr::name).any(is_part),
                _ => false,
            };
            reads_memory && statement.kind == crate::StatementKind::Barrier
                || statement.declares.iter().any(|it| it.span.start < span.end && is_part(&it.name))
                || statement.all_expressions().any(changes)
        })
    }
}
