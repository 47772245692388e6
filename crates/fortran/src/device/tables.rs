//! Computes the elements of an array parameter, so that it is a table in memory and not work for each thread.

use super::transformations::reshaped_source;
use crate::symbols::{Program, ScopeId, Type};
use crate::syntax::{Argument, Expr, Node};

/// Bounds the time that a table takes, in operations.
const MOST_STEPS: usize = 5_000_000;
const DEEPEST_PARAMETER: usize = 16;

#[derive(Clone, Copy)]
enum Scalar {
    Integer(i64),
    /// With its kind.
    Real(f64, u8),
}

impl Scalar {
    fn real(value: f64, kind: u8) -> Scalar {
        Scalar::Real(if kind == 4 { f64::from(value as f32) } else { value }, kind)
    }

    /// An integer's kind is 0, so that any real's prevails.
    fn parts(self) -> (f64, u8) {
        match self {
            Scalar::Integer(value) => (value as f64, 0),
            Scalar::Real(value, kind) => (value, kind),
        }
    }

    fn converted(self, ty: Type) -> Option<Scalar> {
        match (self, ty) {
            (Scalar::Integer(_), Type::Integer(_)) => Some(self),
            (Scalar::Real(value, _), Type::Integer(_)) => Some(Scalar::Integer(value as i64)),
            (_, Type::Real(kind @ (4 | 8))) => Some(Scalar::real(self.parts().0, kind)),
            _ => None,
        }
    }
}

fn arithmetic(operator: &str, left: Scalar, right: Scalar) -> Option<Scalar> {
    if let (Scalar::Integer(left), Scalar::Integer(right)) = (left, right) {
        return Some(Scalar::Integer(match operator {
            "+" => left.checked_add(right)?,
            "-" => left.checked_sub(right)?,
            "*" => left.checked_mul(right)?,
            "/" => left.checked_div(right)?,
            "mod" => left.checked_rem(right)?,
            "**" => left.checked_pow(right.try_into().ok()?)?,
            _ => return None,
        }));
    }
    let kind = left.parts().1.max(right.parts().1);
    let [left, right] = [left, right].map(|operand| Scalar::real(operand.parts().0, kind).parts().0);
    let value = match operator {
        "+" => left + right,
        "-" => left - right,
        "*" => left * right,
        "/" => left / right,
        "**" => left.powf(right),
        _ => return None,
    };
    Some(Scalar::real(value, kind))
}

struct Tabulator<'a> {
    program: &'a Program,
    /// The counters of the implied `do`s around the expression.
    counters: Vec<(&'a str, i64)>,
    steps: usize,
    depth: usize,
}

/// C++ literals, or `None` if an element is beyond us.
pub fn elements<'a>(program: &'a Program, scope: ScopeId, initial: &'a Expr, ty: Type) -> Option<Vec<String>> {
    let mut tabulator = Tabulator { program, counters: Vec::new(), steps: 0, depth: 0 };
    let mut values = Vec::new();
    tabulator.append(scope, reshaped_source(initial).unwrap_or(initial), &mut values)?;
    let literal = |value: Scalar| match value.converted(ty)? {
        Scalar::Integer(value) => Some(format!("{value}LL")),
        Scalar::Real(value, _) => value.is_finite().then(|| format!("{value:e}")),
    };
    values.into_iter().map(literal).collect()
}

impl<'a> Tabulator<'a> {
    fn append(&mut self, scope: ScopeId, item: &'a Expr, values: &mut Vec<Scalar>) -> Option<()> {
        match &item.node {
            Node::Constructor(None, items) => items.iter().try_for_each(|item| self.append(scope, item, values))?,
            Node::ImpliedDo(items, counter) => {
                let start = self.integer(scope, &counter.start)?;
                let end = self.integer(scope, &counter.end)?;
                let step = counter.step.as_ref().map_or(Some(1), |step| self.integer(scope, step))?;
                for trip in 0..end.checked_sub(start)?.checked_add(step)?.checked_div(step)? {
                    self.spend()?;
                    self.counters.push((counter.variable.name()?, start + trip * step));
                    items.iter().try_for_each(|item| self.append(scope, item, values))?;
                    self.counters.pop();
                }
            }
            _ => values.push(self.scalar(scope, item)?),
        }
        Some(())
    }

    fn spend(&mut self) -> Option<()> {
        self.steps += 1;
        (self.steps < MOST_STEPS).then_some(())
    }

    fn integer(&mut self, scope: ScopeId, expr: &'a Expr) -> Option<i64> {
        if let Scalar::Integer(value) = self.scalar(scope, expr)? { Some(value) } else { None }
    }

    fn scalar(&mut self, scope: ScopeId, expr: &'a Expr) -> Option<Scalar> {
        self.spend()?;
        match &expr.node {
            Node::Number(digits, _) => match self.program.simple_type(scope, expr)? {
                Type::Real(4) => Some(Scalar::Real(digits.parse::<f32>().ok()?.into(), 4)),
                Type::Real(kind) => Some(Scalar::Real(digits.replace('d', "e").parse().ok()?, kind)),
                _ => digits.parse().ok().map(Scalar::Integer),
            },
            Node::Name(name) => self.named(scope, name),
            Node::Group(items) if items.len() == 1 => self.scalar(scope, &items[0]),
            Node::Unary(sign, operand) => {
                let factor = [("+", 1), ("-", -1)].into_iter().find(|(known, _)| known == sign)?.1;
                arithmetic("*", Scalar::Integer(factor), self.scalar(scope, operand)?)
            }
            Node::Binary(operator, left, right) => {
                arithmetic(operator, self.scalar(scope, left)?, self.scalar(scope, right)?)
            }
            Node::Apply(callee, arguments) if self.program.lookup(scope, callee.name()?).is_empty() => {
                self.intrinsic(scope, callee.name()?, arguments)
            }
            _ => None,
        }
    }

    fn named(&mut self, scope: ScopeId, name: &str) -> Option<Scalar> {
        if let Some((_, value)) = self.counters.iter().rfind(|(counter, _)| *counter == name) {
            return Some(Scalar::Integer(*value));
        }
        let parameter = self.program.variable(scope, name).filter(|it| it.is("parameter") && it.bounds.is_empty())?;
        if parameter.value.is_some() || self.depth == DEEPEST_PARAMETER {
            return parameter.value.map(Scalar::Integer);
        }
        let outer = std::mem::take(&mut self.counters);
        self.depth += 1;
        let value = self.scalar(parameter.scope, parameter.initial.as_ref()?);
        self.depth -= 1;
        self.counters = outer;
        value?.converted(parameter.ty)
    }

    fn intrinsic(&mut self, scope: ScopeId, name: &str, arguments: &'a [Argument]) -> Option<Scalar> {
        let first = self.scalar(scope, &arguments.first()?.value)?;
        let function = match (name, &arguments[1..]) {
            ("real", []) => return first.converted(Type::Real(self.program.real_kind(scope))),
            ("real", [kind]) => return first.converted(Type::Real(self.integer(scope, &kind.value)?.try_into().ok()?)),
            ("dble", []) => return first.converted(Type::Real(8)),
            ("int", _) => return first.converted(Type::Integer(8)),
            ("mod", [divisor]) => return arithmetic("mod", first, self.scalar(scope, &divisor.value)?),
            ("sqrt", []) => f64::sqrt,
            ("exp", []) => f64::exp,
            ("log", []) => f64::ln,
            ("sin", []) => f64::sin,
            ("cos", []) => f64::cos,
            ("atan", []) => f64::atan,
            ("acos", []) => f64::acos,
            _ => return None,
        };
        let Scalar::Real(value, kind) = first else { return None };
        Some(Scalar::real(function(value), kind))
    }
}
