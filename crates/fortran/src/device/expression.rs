//! Expressions, with Fortran's types and conversions made explicit.

use super::body::Body;
use super::value::{Number, Value};
use crate::symbols::{INTEGER, LOGICAL, Type};
use crate::syntax::{Argument, Expr, Node};
use crate::typing::LOGICAL_OPERATORS;
use crate::{Step, unsupported};

/// The parser limits one expression. This also counts the declarations that it leads to.
const DEEPEST: usize = 500;
const LONGEST_CODE: usize = 1 << 20;

impl Body<'_, '_> {
    pub fn value(&mut self, expr: &Expr) -> Step<Value> {
        if self.depth == DEEPEST {
            return Err(format!("expressions and the declarations that they use may nest at most {DEEPEST} deep"));
        }
        self.depth += 1;
        let value = match &expr.node {
            Node::Binary(operator, left, right) => self.operation(operator, &[left, right]),
            _ => self.translate(expr),
        };
        self.depth -= 1;
        match value {
            Ok(value) if value.code.len() + value.setup.len() > LONGEST_CODE => {
                Err("an expression is too large".into())
            }
            value => value,
        }
    }

    #[inline(never)]
    fn translate(&mut self, expr: &Expr) -> Step<Value> {
        if let Some(captured) = self.captured_component(expr)? {
            return Ok(captured);
        }
        match &expr.node {
            Node::Number(digits, _) => self.literal(expr, digits),
            Node::Bits(bits) => match u32::try_from(*bits) {
                Ok(_) => Ok(Value::scalar(INTEGER, format!("ws::Bits{{{bits}u}}"))),
                Err(_) => self.integer_literal(*bits as i64, Type::Integer(8)),
            },
            Node::Logical(truth) => Ok(Value::scalar(LOGICAL, u8::from(*truth).to_string())),
            Node::Name(name) if let Some((_, value)) = self.counters.iter().rfind(|(own, _)| own == name) => {
                Ok(value.clone())
            }
            Node::Name(name) => match self.program.variable_id(self.scope, name) {
                Some(id) => self.variable(id),
                None if !self.program.lookup(self.scope, name).is_empty() => Err(format!("`{name}` is not a variable")),
                None => self.built_in_variable(name)?.map_or_else(|| self.undeclared(name), Ok),
            },
            Node::Member(base, name) => {
                if let Some(coordinate) = self.coordinate(base, name) {
                    return Ok(coordinate);
                }
                let place = self.value(base)?.place.ok_or("only a variable has components")?;
                Ok(self.member(place, name)?.value())
            }
            Node::Apply(base, arguments) => self.apply(base, arguments),
            Node::Unary(operator, operand) => self.operation(operator, &[operand]),
            Node::Binary(operator, left, right) => self.operation(operator, &[left, right]),
            Node::Group(items) => match &items[..] {
                [inner] => Ok(Value { place: None, ..self.value(inner)? }),
                [re, im] => {
                    let (re, im) = (self.value(re)?, self.value(im)?);
                    let ty = re.ty.promoted(im.ty).and_then(|ty| ty.promoted(Type::Complex(4)));
                    self.complex(re, im, ty.ok_or("the parts of a complex number must be numbers")?)
                }
                _ => Err("a list in parentheses is not an expression".into()),
            },
            Node::Constructor(ty, items) => self.constructor(ty.as_deref(), items),
            Node::Text(_) => unsupported("character data in device code, except as an item of `print`"),
            Node::ImpliedDo(..) => unsupported("an implied `do` here in device code"),
            Node::Range(_) | Node::Star => Err("expected an expression".into()),
        }
    }

    fn apply(&mut self, base: &Expr, arguments: &[Argument]) -> Step<Value> {
        if let Some(name) = base.name()
            && self.program.variable(self.scope, name).is_none_or(|variable| variable.bounds.is_empty())
        {
            return self.function(name, arguments);
        }
        if let Node::Member(object, name) = &base.node
            && self.program.data(self.scope, object).is_some()
            && self.program.data(self.scope, base).is_none()
        {
            return unsupported(format_args!("the type-bound procedure `{name}` in device code"));
        }
        let array = self.value(base)?;
        if let Some(gathered) = self.gathered(&array, arguments)? {
            return Ok(gathered);
        }
        let place = array.place.ok_or("only an array has subscripts")?;
        Ok(self.subscripted(place, arguments)?.value())
    }

    fn literal(&mut self, expr: &Expr, digits: &str) -> Step<Value> {
        let ty = self.program.simple_type(self.scope, expr).ok_or("the kind of a number is not a known constant")?;
        if let Type::Integer(_) = ty {
            return self.integer_literal(digits.parse().map_err(|_| format!("{digits} is too large"))?, ty);
        }
        self.device.type_name(ty)?;
        Ok(Value::scalar(ty, digits.replace('d', "e") + if ty == Type::Real(4) { "f" } else { "" }))
    }

    pub fn integer_literal(&mut self, number: i64, ty: Type) -> Step<Value> {
        if ty == INTEGER && i32::try_from(number.saturating_neg()).is_err() && i32::try_from(number).is_err() {
            return Err(format!("{number} is too large for a default integer"));
        }
        Ok(Value::scalar(ty, format!("(({}){number}LL)", self.device.type_name(ty)?)))
    }

    /// An integer scalar, such as a subscript.
    pub fn number(&mut self, expr: &Expr) -> Step<Number> {
        if let Some(known) = self.program.constant(self.scope, expr) {
            return Ok(Number::Known(known));
        }
        match self.value(expr)? {
            value if value.is_array() => unsupported("an array where one integer is needed, in device code"),
            Value { ty: Type::Integer(_), code, .. } => Ok(Number::Code(code)),
            value => Err(format!("expected an integer, found {}", self.program.describe(value.ty))),
        }
    }

    pub fn scalar_of(&mut self, expr: &Expr, ty: Type) -> Step<String> {
        match self.value(expr)? {
            value if value.is_array() => Err("expected a scalar, found an array".into()),
            value => Ok(self.convert(value, ty)?.code),
        }
    }

    /// As by assignment.
    pub fn convert(&mut self, value: Value, to: Type) -> Step<Value> {
        if value.ty == to {
            return Ok(value);
        }
        let (name, code) = (self.device.type_name(to)?, &value.code);
        let code = match (value.ty, to) {
            (Type::Complex(_), Type::Integer(_) | Type::Real(_)) => format!("(({name}){code}._re)"),
            (_, Type::Complex(_)) if value.ty.promoted(to).is_some() => format!("ws::to_complex<{name}>({code})"),
            (Type::Logical(_), Type::Logical(_)) => format!("(({name}){code})"),
            // As with nvfortran, an odd integer is true.
            (Type::Integer(_), Type::Logical(_)) => format!("(({name})({code} & 1))"),
            _ if value.ty.promoted(to).is_some() => format!("(({name}){code})"),
            (from, to) => {
                return Err(format!("expected {}, found {}", self.program.describe(to), self.program.describe(from)));
            }
        };
        Ok(value.with(to, code))
    }

    pub fn complex(&mut self, re: Value, im: Value, ty: Type) -> Step<Value> {
        let part = Type::Real(ty.kind().unwrap_or(4));
        let (name, parts) = (self.device.type_name(ty)?, vec![self.convert(re, part)?, self.convert(im, part)?]);
        self.elementwise(parts, ty, |parts| format!("({name}{{{}}})", parts.join(", ")))
    }

    fn operation(&mut self, operator: &str, operands: &[&Expr]) -> Step<Value> {
        let mut values = Vec::new();
        for operand in operands {
            values.push(self.value(operand)?);
        }
        self.operation_on(operator, operands, values)
    }

    /// Apart from the recursion, so that a long chain of operations takes little stack.
    #[inline(never)]
    fn operation_on(&mut self, operator: &str, operands: &[&Expr], mut values: Vec<Value>) -> Step<Value> {
        if let Some(defined) = self.defined_operation(&format!("operator({operator})"), &values)? {
            return Ok(defined);
        }
        let has_logical = values.iter().any(|value| matches!(value.ty, Type::Logical(_)));
        if LOGICAL_OPERATORS.contains(&operator) && (has_logical || operator == ".not.") {
            values = self.convert_all(values, LOGICAL)?;
        }
        let types: Vec<_> = values.iter().map(|value| value.ty).collect();
        let (first, last) = (types[0], types[types.len() - 1]);
        let are_logical = types.iter().all(|ty| matches!(ty, Type::Logical(_)));
        let logic = |pattern: &'static str| move |codes: &[String]| fill(pattern, codes);
        match (operator, first.promoted(last)) {
            (".not.", _) if are_logical => self.elementwise(values, LOGICAL, logic("int(!$0)")),
            (".and.", _) if are_logical => self.elementwise(values, LOGICAL, logic("int($0 && $1)")),
            (".or.", _) if are_logical => self.elementwise(values, LOGICAL, logic("int($0 || $1)")),
            (".and." | ".or." | ".xor.", Some(ty @ Type::Integer(_))) => {
                let symbol = [(".and.", "&"), (".or.", "|")].iter().find(|it| it.0 == operator).map_or("^", |it| it.1);
                let values = self.convert_all(values, ty)?;
                self.elementwise(values, ty, |codes| format!("({} {symbol} {})", codes[0], codes[1]))
            }
            (".eqv." | "==", _) if are_logical => self.elementwise(values, LOGICAL, logic("int(!$0 == !$1)")),
            (".neqv." | ".xor." | "/=", _) if are_logical => {
                self.elementwise(values, LOGICAL, logic("int(!$0 != !$1)"))
            }
            ("**", Some(ty)) => self.power(values, ty, self.program.constant(self.scope, operands[1])),
            ("+" | "-" | "*" | "/", Some(ty)) => {
                let (values, name) = (self.convert_all(values, ty)?, self.device.type_name(ty)?);
                let sign = if values.len() == 1 { operator } else { "" };
                self.elementwise(values, ty, |codes| {
                    format!("(({name})({sign}{}))", codes.join(&format!(" {operator} ")))
                })
            }
            ("==" | "/=" | "<" | "<=" | ">" | ">=", Some(ty))
                if !matches!(ty, Type::Complex(_)) || operator == "==" || operator == "/=" =>
            {
                let (values, symbol) = (self.convert_all(values, ty)?, operator.replace('/', "!"));
                self.elementwise(values, LOGICAL, |codes| format!("int({} {symbol} {})", codes[0], codes[1]))
            }
            _ => {
                let types: Vec<_> = types.iter().map(|&ty| self.program.describe(ty)).collect();
                Err(format!("`{operator}` is not defined in device code for {}", types.join(" and ")))
            }
        }
    }

    pub fn convert_all(&mut self, values: Vec<Value>, ty: Type) -> Step<Vec<Value>> {
        values.into_iter().map(|value| self.convert(value, ty)).collect()
    }

    fn power(&mut self, mut values: Vec<Value>, ty: Type, constant: Option<i64>) -> Step<Value> {
        if !matches!(values[1].ty, Type::Integer(_)) {
            let values = self.convert_all(values, ty)?;
            return self.elementwise(values, ty, |codes| fill("ws::real_power($0, $1)", codes));
        }
        values[0] = self.convert(values[0].clone(), ty)?;
        self.elementwise(values, ty, |codes| match constant {
            Some(exponent @ 0..=64) => format!("ws::fixed_power<{exponent}>({})", codes[0]),
            _ => fill("ws::whole_power($0, $1)", codes),
        })
    }
}

/// Puts code in the place of `$0` to `$9`.
pub fn fill(pattern: &str, codes: &[String]) -> String {
    let mut pieces = pattern.split('$');
    let head = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(head, |text, piece| text + &codes[usize::from(piece.as_bytes()[0] - b'0')] + &piece[1..])
}
