//! Intrinsics that rearrange an array, search it, or reduce it along one dimension.

use super::body::Body;
use super::value::Number::{self, Known};
use super::value::{Value, index_mark};
use crate::symbols::{INTEGER, Type};
use crate::syntax::{Argument, Expr, Node};
use crate::{Step, unsupported};

const REDUCTIONS: [&str; 8] = ["sum", "product", "maxval", "minval", "norm2", "any", "all", "count"];

/// The arguments in the order of `names`, or `None` if there is another.
fn ordered<'e, const N: usize>(arguments: &'e [Argument], names: [&str; N]) -> Option<[Option<&'e Expr>; N]> {
    let mut ordered = [None; N];
    for (at, argument) in arguments.iter().enumerate() {
        let at = argument.keyword.as_ref().map_or(Some(at), |keyword| names.iter().position(|name| name == keyword))?;
        *ordered.get_mut(at)? = Some(&argument.value);
    }
    Some(ordered)
}

/// Gives each axis's mark another code, all at once.
fn with_marks(code: &str, rank: usize, replacement: impl Fn(usize) -> String) -> String {
    let hidden = (0..rank).fold(code.to_owned(), |code, axis| code.replace(&index_mark(axis), &format!("@was{axis}@")));
    (0..rank).fold(hidden, |code, axis| code.replace(&format!("@was{axis}@"), &replacement(axis)))
}

/// The array that `reshape` takes its elements from, if it takes them in order.
pub fn reshaped_source(expr: &Expr) -> Option<&Expr> {
    let Node::Apply(callee, arguments) = &expr.node else { return None };
    ordered(arguments, ["source", "shape"]).filter(|_| callee.name() == Some("reshape"))?[0]
}

impl Body<'_, '_> {
    /// `None` if it is not one of them.
    pub fn transformation(&mut self, name: &str, arguments: &[Argument]) -> Step<Option<Value>> {
        let value = match name {
            "reshape" => match ordered(arguments, ["source", "shape"]) {
                Some([Some(source), Some(shape)]) => self.reshape(source, shape)?,
                _ => return unsupported("`reshape` with `pad` or `order` in device code"),
            },
            "spread"
                if let Some([Some(source), Some(dim), Some(count)]) =
                    ordered(arguments, ["source", "dim", "ncopies"]) =>
            {
                self.spread(source, dim, count)?
            }
            "cshift" if let Some([Some(array), Some(shift), dim]) = ordered(arguments, ["array", "shift", "dim"]) => {
                self.circular_shift(array, shift, dim)?
            }
            "maxloc" | "minloc" if let Some([Some(array), dim]) = ordered(arguments, ["array", "dim"]) => {
                self.location(name, array, dim)?
            }
            _ if REDUCTIONS.contains(&name) => return self.reduction_along(name, arguments),
            _ => return Ok(None),
        };
        Ok(Some(value))
    }

    fn axis(&self, dim: Option<&Expr>, rank: usize) -> Step<usize> {
        let Some(dim) = dim.map_or(Some(1), |dim| self.program.constant(self.scope, dim)) else {
            return unsupported("a `dim` that is not constant in device code");
        };
        let axis = usize::try_from(dim).ok().filter(|dim| (1..=rank).contains(dim));
        Ok(axis.ok_or_else(|| format!("the array has no dimension {dim}"))? - 1)
    }

    fn extents_of(&mut self, shape: &Expr) -> Step<Vec<Option<Number>>> {
        let variable = |expr: &Expr| self.program.variable(self.scope, expr.name()?);
        match &shape.node {
            Node::Constructor(_, items) => items.iter().map(|item| self.number(item).map(Some)).collect(),
            Node::Apply(callee, arguments) if callee.name() == Some("shape") && arguments.len() == 1 => {
                // A parameter may give its own shape, before it has a value.
                match variable(&arguments[0].value).and_then(|array| array.shape.as_ref()) {
                    Some(bounds) => {
                        Ok(super::place::Place::with_bounds(INTEGER, String::new(), bounds).value().extents)
                    }
                    None => Ok(self.value(&arguments[0].value)?.extents),
                }
            }
            _ => match variable(shape).filter(|list| !list.elements.is_empty()) {
                Some(list) => Ok(list.elements.iter().map(|&extent| Some(Known(extent))).collect()),
                None => unsupported("this shape for `reshape` in device code"),
            },
        }
    }

    fn reshape(&mut self, source: &Expr, shape: &Expr) -> Step<Value> {
        let source = self.value(source)?;
        if !source.is_array() {
            return Err("`reshape` needs an array".into());
        }
        let extents = self.extents_of(shape)?;
        let ty = source.ty;
        let copy = self.copy_of(source)?;
        Ok(self.held(ty, &copy, &extents))
    }

    fn spread(&mut self, source: &Expr, dim: &Expr, count: &Expr) -> Step<Value> {
        let mut source = self.value(source)?;
        let rank = source.extents.len();
        let new = self.axis(Some(dim), rank + 1)?;
        let code = with_marks(&source.code, rank, |axis| index_mark(axis + usize::from(axis >= new)));
        source.extents.insert(new, Some(self.number(count)?));
        let ty = source.ty;
        Ok(source.with(ty, code))
    }

    fn circular_shift(&mut self, array: &Expr, shift: &Expr, dim: Option<&Expr>) -> Step<Value> {
        let array = self.value(array)?;
        let axis = self.axis(dim, array.extents.len())?;
        let shift = self.number(shift)?;
        let extent = array.extents[axis].as_ref().ok_or("an assumed-size array can't be used whole")?;
        let mark = index_mark(axis);
        let code = array.code.replace(&mark, &format!("ws::modulo<long long>({mark} + {shift}, {extent})"));
        let ty = array.ty;
        Ok(array.with(ty, code))
    }

    /// `maxloc` and `minloc`.
    fn location(&mut self, name: &str, array: &Expr, dim: Option<&Expr>) -> Step<Value> {
        let array = self.value(array)?;
        let rank = array.extents.len();
        if rank == 0 || !matches!(array.ty, Type::Integer(_) | Type::Real(_)) {
            return Err(format!("`{name}` needs an array of integers or reals"));
        }
        if dim.is_some_and(|dim| self.program.constant(self.scope, dim).is_none()) {
            return unsupported(format_args!("`{name}` with a mask, or a `dim` that is not constant, in device code"));
        }
        if dim.is_some() && rank > 1 {
            return unsupported(format_args!("`{name}` along one dimension of several in device code"));
        }
        let ty = self.device.type_name(array.ty)?;
        let (best, found) = (self.fresh("best"), self.fresh("found"));
        let beats = if name == "maxloc" { '>' } else { '<' };
        let record: String = (0..rank).map(|axis| format!("{found}.at[{axis}] = {} + 1; ", index_mark(axis))).collect();
        let element = &array.code;
        let search = self.for_each(
            &array,
            format!("if (!{found}.at[0] || {element} {beats} {best}) {{ {best} = {element}; {record}}}"),
        )?;
        let code = format!("[&] {{ ws::Array<int, {rank}> {found}{{}}; {ty} {best}{{}}; {search} return {found}; }}()");
        Ok(match dim {
            Some(_) => Value::scalar(INTEGER, format!("{code}.at[0]")),
            None => self.held(INTEGER, &code, &[Some(Known(rank as i64))]),
        })
    }

    /// `None` unless the reduction has a `dim`.
    fn reduction_along(&mut self, name: &str, arguments: &[Argument]) -> Step<Option<Value>> {
        let first = if ["any", "all", "count"].contains(&name) { "mask" } else { "array" };
        let Some([Some(array), Some(dim), mask]) = ordered(arguments, [first, "dim", "mask"]) else { return Ok(None) };
        if self.program.constant(self.scope, dim).is_none() {
            return Ok(None);
        }
        let mut operands =
            [Some(array), mask].into_iter().flatten().map(|it| self.value(it)).collect::<Step<Vec<_>>>()?;
        let mut extents = operands[0].extents.clone();
        let rank = extents.len();
        let along = self.axis(Some(dim), rank)?;
        let extent = extents.remove(along);
        // Each element of the result reduces a vector. The other axes' marks are set aside meanwhile.
        let aside = self.fresh("axis");
        let mut setup = String::new();
        for operand in operands.iter_mut().filter(|operand| operand.is_array()) {
            let kept = |axis: usize| format!("@{aside}_{}@", axis - usize::from(axis > along));
            operand.code =
                with_marks(&operand.code, rank, |axis| if axis == along { index_mark(0) } else { kept(axis) });
            operand.extents = vec![extent.clone()];
            setup += &std::mem::take(&mut operand.setup);
        }
        let operands: Vec<_> = operands.into_iter().map(|operand| (None, operand)).collect();
        let Some(reduced) = self.array_intrinsic(name, &operands)? else { return Ok(None) };
        let code =
            (0..rank).fold(reduced.code, |code, axis| code.replace(&format!("@{aside}_{axis}@"), &index_mark(axis)));
        Ok(Some(match extents.is_empty() {
            true => Value::scalar(reduced.ty, format!("[&] {{ {setup}return {code}; }}()")),
            false => Value { ty: reduced.ty, code, extents, setup, place: None },
        }))
    }

    /// `a(i, list)`, where a subscript is a vector. `None` if none is.
    pub fn gathered(&mut self, array: &Value, subscripts: &[Argument]) -> Step<Option<Value>> {
        let is_vector = |subscript: &Argument| {
            !matches!(subscript.value.node, Node::Range(_))
                && self.program.is_section_subscript(self.scope, &subscript.value)
        };
        let Some(place) = array.place.as_ref().filter(|_| subscripts.iter().any(is_vector)) else { return Ok(None) };
        let mut whole = subscripts.to_vec();
        let mut vectors = Vec::new();
        let mut axis = 0;
        for (at, subscript) in subscripts.iter().enumerate().take(place.axes.len()) {
            if self.program.is_section_subscript(self.scope, &subscript.value) {
                if !matches!(subscript.value.node, Node::Range(_)) {
                    vectors.push((axis, place.axes[at].lower.clone(), self.value(&subscript.value)?));
                    let first = Expr { node: Node::Number("0".into(), None), ..subscript.value.clone() };
                    whole[at].value.node = Node::Range([None, Some(first.into()), None]);
                }
                axis += 1;
            }
        }
        let mut section = self.subscripted(place.clone(), &whole)?.value();
        for (axis, lower, vector) in vectors {
            if vector.extents.len() != 1 || !matches!(vector.ty, Type::Integer(_)) {
                return Err("a vector subscript must be an integer array of rank 1".into());
            }
            let index = vector.code.replace(&index_mark(0), &index_mark(axis));
            section.code = section.code.replace(&index_mark(axis), &format!("({index} - {lower})"));
            section.extents[axis] = vector.extents[0].clone();
            section.setup += &vector.setup;
        }
        Ok(Some(Value { place: None, ..section }))
    }
}
