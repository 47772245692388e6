//! The integer constant expressions that kinds and bounds are made of.

use crate::symbols::{INTEGER, LOGICAL, Program, ScopeId, Type, Variable, limits};
use crate::syntax::{Argument, Expr, Node, TypeName};

/// Telling reals from integers walks a tree more than once, so it is tried only on low ones.
const SHALLOW: u32 = 10;

fn rounded(value: f64, kind: u8) -> f64 {
    if kind == 4 { f64::from(value as f32) } else { value }
}

impl Program {
    pub fn constant(&self, scope: ScopeId, expr: &Expr) -> Option<i64> {
        match &expr.node {
            Node::Number(digits, _) => digits.parse().ok(),
            Node::Bits(bits) => Some(*bits as i64),
            Node::Name(name) => self.variable(scope, name)?.value,
            Node::Group(items) if items.len() == 1 => self.constant(scope, &items[0]),
            Node::Unary(sign, operand) if sign == "+" => self.constant(scope, operand),
            Node::Unary(sign, operand) if sign == "-" => self.constant(scope, operand)?.checked_neg(),
            Node::Binary(operator, left, right) => {
                let (left, right) = (self.constant(scope, left)?, self.constant(scope, right)?);
                match operator.as_str() {
                    "+" => left.checked_add(right),
                    "-" => left.checked_sub(right),
                    "*" => left.checked_mul(right),
                    "/" => left.checked_div(right),
                    "**" => left.checked_pow(right.try_into().ok()?),
                    _ => None,
                }
            }
            Node::Apply(callee, arguments) if self.lookup(scope, callee.name()?).is_empty() => {
                self.constant_call(scope, callee.name()?, arguments)
            }
            Node::Apply(array, subscripts) if subscripts.len() == 1 => {
                let array = self.variable(scope, array.name()?)?;
                let index = self.constant(scope, &subscripts[0].value)?.checked_sub(array.first_index)?;
                array.elements.get(usize::try_from(index).ok()?).copied()
            }
            _ => None,
        }
    }

    /// A real constant's value, and its kind.
    pub fn real_constant(&self, scope: ScopeId, expr: &Expr) -> Option<(f64, u8)> {
        if expr.height >= SHALLOW {
            return None;
        }
        // Kind 0 stands for an integer.
        let operand = |expr| self.real_constant(scope, expr).or_else(|| Some((self.constant(scope, expr)? as f64, 0)));
        let (value, kind) = match &expr.node {
            Node::Number(digits, _) => match self.simple_type(scope, expr)? {
                Type::Real(kind) => (digits.replace('d', "e").parse().ok()?, kind),
                _ => return None,
            },
            Node::Name(name) => return self.variable(scope, name)?.real_value,
            Node::Group(items) if items.len() == 1 => self.real_constant(scope, &items[0])?,
            Node::Binary(operator, left, right) => {
                let ((left, left_kind), (right, right_kind)) = (operand(left)?, operand(right)?);
                let results = [("+", left + right), ("-", left - right), ("*", left * right), ("/", left / right)];
                (results.iter().find(|it| it.0 == operator)?.1, left_kind.max(right_kind))
            }
            Node::Apply(callee, arguments) if arguments.len() == 1 && self.lookup(scope, callee.name()?).is_empty() => {
                match callee.name()? {
                    "real" | "float" => (operand(&arguments[0].value)?.0, self.real_kind(scope)),
                    "dble" => (operand(&arguments[0].value)?.0, 8),
                    "sqrt" => operand(&arguments[0].value).map(|(value, kind)| (value.sqrt(), kind))?,
                    _ => return None,
                }
            }
            _ => return None,
        };
        (kind != 0).then_some((rounded(value, kind), kind))
    }

    /// Records what can be known of a parameter's value.
    pub fn evaluate(&self, parameter: &mut Variable) -> Option<()> {
        let (scope, initial) = (parameter.scope, parameter.initial.as_ref()?);
        match (parameter.ty, &parameter.bounds[..], &initial.node) {
            (Type::Integer(_), [], _) => parameter.value = self.constant(scope, initial),
            (Type::Integer(_), [bound], Node::Constructor(_, items)) => {
                parameter.first_index = limits(bound).0.map_or(Some(1), |lower| self.constant(scope, lower))?;
                parameter.elements = items.iter().map(|item| self.constant(scope, item)).collect::<Option<_>>()?;
            }
            (Type::Real(kind), [], _) => {
                let value = self
                    .real_constant(scope, initial)
                    .map(|it| it.0)
                    .or_else(|| Some(self.constant(scope, initial)? as f64))?;
                parameter.real_value = Some((rounded(value, kind), kind));
            }
            _ => {}
        }
        Some(())
    }

    fn constant_call(&self, scope: ScopeId, name: &str, arguments: &[Argument]) -> Option<i64> {
        if name == "int_ptr_kind" {
            return Some(8);
        }
        let first = &arguments.first()?.value;
        let numbers = || arguments.iter().map(|it| self.constant(scope, &it.value)).collect::<Option<Vec<_>>>();
        match name {
            "precision" | "range" => {
                let is_double =
                    self.simple_type(scope, first).filter(|ty| matches!(ty, Type::Real(4 | 8)))? == Type::Real(8);
                let [single, double] = if name == "range" { [37, 307] } else { [6, 15] };
                return Some(if is_double { double } else { single });
            }
            "kind" => return self.simple_type(scope, first)?.kind().map(i64::from),
            "int" | "nint" | "floor" | "ceiling" if arguments.len() == 1 => {
                let Some((value, _)) = self.real_constant(scope, first) else { return self.constant(scope, first) };
                let rounded = [("nint", value.round()), ("floor", value.floor()), ("ceiling", value.ceil())];
                return Some(rounded.iter().find(|it| it.0 == name).map_or(value, |it| it.1) as i64);
            }
            "size" => {
                let shape = self.variable(scope, first.name()?)?.shape.as_ref()?;
                return match arguments.get(1) {
                    Some(dim) if dim.keyword.as_deref() == Some("kind") => None,
                    Some(dim) => element_count(
                        shape
                            .get(usize::try_from(self.constant(scope, &dim.value)?).ok()?.checked_sub(1)?..)?
                            .get(..1)?,
                    ),
                    None => element_count(shape),
                };
            }
            _ => {}
        }
        match (name, &numbers()?[..]) {
            ("selected_int_kind", &[digits]) => {
                [(2, 1), (4, 2), (9, 4), (18, 8)].iter().find(|it| digits <= it.0).map(|it| it.1)
            }
            ("selected_real_kind", numbers) => {
                let is_range = |at: usize| arguments[at].keyword.as_ref().map_or(at == 1, |keyword| keyword == "r");
                let fits = |digits, range| {
                    (0..numbers.len()).all(|at| numbers[at] <= if is_range(at) { range } else { digits })
                };
                [(6, 37, 4), (15, 307, 8)].iter().find(|it| fits(it.0, it.1)).map(|it| it.2)
            }
            _ if arguments.iter().any(|it| it.keyword.is_some()) => None,
            ("min", numbers) => numbers.iter().min().copied(),
            ("max", numbers) => numbers.iter().max().copied(),
            ("abs", &[number]) => number.checked_abs(),
            ("mod", &[left, right]) => left.checked_rem(right),
            ("ishft" | "shiftl", &[number @ 0..0x8000, count @ 0..=16]) => Some(number << count),
            ("ishft", &[number @ 0..=i64::MAX, count @ -31..0]) => Some(number >> -count),
            _ => None,
        }
    }

    /// The type of a literal or a variable.
    pub fn simple_type(&self, scope: ScopeId, expr: &Expr) -> Option<Type> {
        match &expr.node {
            Node::Number(digits, kind) => {
                let kind = match kind {
                    Some(kind) => kind.parse().ok().or_else(|| self.variable(scope, kind)?.value?.try_into().ok())?,
                    None if digits.contains('d') => 8,
                    None if digits.contains(['.', 'e']) => self.real_kind(scope),
                    None => 4,
                };
                Some(if digits.contains(['.', 'e', 'd']) { Type::Real(kind) } else { Type::Integer(kind) })
            }
            Node::Logical(_) => Some(LOGICAL),
            Node::Unary(_, operand) => self.simple_type(scope, operand),
            Node::Group(parts) => {
                parts.iter().filter_map(|part| self.simple_type(scope, part)).max_by_key(|ty| ty.kind())
            }
            _ => self.data(scope, expr).map(|data| data.last.ty),
        }
    }

    /// The lower and upper bound of each dimension.
    pub fn constant_bounds(&self, variable: &Variable) -> Option<Vec<(i64, i64)>> {
        let value = |expr| self.constant(variable.scope, expr);
        let pair = |bound| {
            let (lower, upper) = limits(bound);
            Some((lower.map_or(Some(1), value)?, value(upper?)?))
        };
        variable.bounds.iter().map(pair).collect()
    }

    pub fn resolve_type(&self, scope: ScopeId, name: &TypeName) -> Type {
        let kind = match (&name.parameter, name.bytes) {
            (Some(kind), _) => self.constant(scope, kind),
            (None, Some(bytes)) => Some(if name.keyword == "complex" { bytes / 2 } else { bytes }),
            (None, None) if name.keyword == "real" || name.keyword == "complex" => Some(self.real_kind(scope).into()),
            (None, None) => Some(4),
        };
        let kind = kind.and_then(|kind| u8::try_from(kind).ok());
        let derived = || self.derived_type(scope, name.parameter.as_ref()?.name()?);
        let ty = match name.keyword.as_str() {
            "integer" => kind.map(Type::Integer),
            "real" => kind.map(Type::Real),
            "complex" => kind.map(Type::Complex),
            "logical" => kind.map(Type::Logical),
            "byte" => Some(Type::Integer(1)),
            "doubleprecision" => Some(Type::Real(8)),
            "doublecomplex" => Some(Type::Complex(8)),
            "character" => Some(Type::Character),
            _ => derived().map(Type::Derived),
        };
        ty.unwrap_or_default()
    }
}

pub fn element_count(bounds: &[(i64, i64)]) -> Option<i64> {
    let extent = |&(lower, upper): &(i64, i64)| Some(upper.checked_sub(lower)?.checked_add(1)?.max(0));
    bounds.iter().try_fold(1i64, |count, pair| count.checked_mul(extent(pair)?))
}

impl Type {
    pub fn kind(self) -> Option<u8> {
        match self {
            Type::Integer(kind) | Type::Real(kind) | Type::Complex(kind) | Type::Logical(kind) => Some(kind),
            _ => None,
        }
    }

    pub fn with_kind(self, kind: u8) -> Type {
        match self {
            Type::Integer(_) => Type::Integer(kind),
            Type::Real(_) => Type::Real(kind),
            Type::Complex(_) => Type::Complex(kind),
            Type::Logical(_) => Type::Logical(kind),
            other => other,
        }
    }

    /// The type of arithmetic on two numbers.
    pub fn promoted(self, other: Type) -> Option<Type> {
        use Type::{Complex, Integer, Real};
        match (self, other) {
            (Integer(a), Integer(b)) => Some(Integer(a.max(b))),
            (Integer(_), wider @ (Real(_) | Complex(_))) | (wider @ (Real(_) | Complex(_)), Integer(_)) => Some(wider),
            (Real(a), Real(b)) => Some(Real(a.max(b))),
            (Real(a) | Complex(a), Real(b) | Complex(b)) => Some(Complex(a.max(b))),
            _ => None,
        }
    }

    /// The type of a name that starts with this letter, counted from `a`, when nothing says otherwise.
    pub fn by_default(letter: usize, doubles: bool) -> Type {
        let real = Type::Real(if doubles { 8 } else { 4 });
        if (b'i'..=b'n').contains(&(b'a' + letter as u8)) { INTEGER } else { real }
    }
}
