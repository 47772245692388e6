//! Array expressions, which become loops over one element's code.

use super::body::Body;
use super::place::Place;
use super::value::Number::{self, Code, Known};
use super::value::{Value, index_mark};
use crate::symbols::{INTEGER, LOGICAL, Type};
use crate::syntax::{Expr, Node, TypeName};
use crate::{Step, unsupported};

type Keywords<'a> = [(Option<&'a str>, Value)];

impl Body<'_, '_> {
    /// Combines scalars and arrays of one shape, element by element.
    pub fn elementwise(&mut self, values: Vec<Value>, ty: Type, code: impl FnOnce(&[String]) -> String) -> Step<Value> {
        let (has_array, mut result, mut codes) = (values.iter().any(Value::is_array), Value::default(), Vec::new());
        for value in values {
            result.setup += &value.setup;
            if has_array && !value.is_array() {
                let name = self.fresh("scalar");
                result.setup += &format!("const {} {name} = {}; ", self.device.type_name(value.ty)?, value.code);
                codes.push(name);
                continue;
            }
            if !result.is_array() {
                result.extents.clone_from(&value.extents);
            } else if result.extents.len() != value.extents.len() {
                return Err(format!(
                    "arrays of rank {} and {} don't conform",
                    result.extents.len(),
                    value.extents.len()
                ));
            }
            for (ours, theirs) in result.extents.iter_mut().zip(value.extents) {
                match (&ours, &theirs) {
                    (Some(Known(a)), Some(Known(b))) if a != b => {
                        return Err(format!("extents {a} and {b} don't conform"));
                    }
                    (_, Some(Known(_)) | None) => *ours = theirs,
                    _ => {}
                }
            }
            codes.push(value.code);
        }
        Ok(result.with(ty, code(&codes)))
    }

    /// Runs `statement`, which has `array`'s index marks, for each element in order.
    pub fn for_each(&mut self, array: &Value, mut statement: String) -> Step<String> {
        for (axis, extent) in array.extents.iter().enumerate() {
            let extent = extent.as_ref().ok_or("an assumed-size array can't be used whole")?;
            let (index, count) = (self.fresh("index"), self.fresh("count"));
            let inside = statement.replace(&index_mark(axis), &index);
            statement =
                format!("for (int {index} = 0, {count} = {extent}; {index} < {count}; {index}++) {{ {inside} }}");
        }
        Ok(format!("{{ {}{statement} }}", array.setup))
    }

    /// Assigns, given that writing `target` does not change `source`.
    pub fn store(&mut self, target: Value, source: Value) -> Step<String> {
        self.store_where(target, source, None)
    }

    pub fn store_where(&mut self, target: Value, source: Value, mask: Option<Value>) -> Step<String> {
        self.each_store(target, source, mask, |to, value| format!("{to} = {value};"))
    }

    /// Runs a statement for each element that an assignment would change, given that element and its new value.
    pub fn each_store(
        &mut self,
        target: Value,
        source: Value,
        mask: Option<Value>,
        statement: impl FnOnce(&str, &str) -> String,
    ) -> Step<String> {
        if (source.is_array() || mask.is_some()) && !target.is_array() {
            return Err("an array can't be assigned to a scalar".into());
        }
        let ty = target.ty;
        let values = [target, self.convert(source, ty)?].into_iter().chain(mask).collect();
        let each = self.elementwise(values, ty, |codes| {
            let guard = codes.get(2).map(|mask| format!("if ({mask}) ")).unwrap_or_default();
            guard + &statement(&codes[0], &codes[1])
        })?;
        self.for_each(&each, each.code.clone())
    }

    /// A copy of an array, as an expression of type `ws::Array` or, if its size varies, `ws::Automatic`.
    pub fn copy_of(&mut self, array: Value) -> Step<String> {
        let (name, ty) = (self.fresh("copy"), self.device.type_name(array.ty)?);
        let declaration = match array.constant_count() {
            Some(count) => format!("ws::Array<{ty}, {count}> {name}"),
            None => format!("ws::Automatic<{ty}> {name}({})", self.shape_inquiry("size", &array, None)?.code),
        };
        let target =
            Place::dense(array.ty, format!("{name}.at"), array.extents.iter().map(|it| (Known(1), it.clone())));
        Ok(format!("[&] {{ {declaration}; {} return {name}; }}()", self.store(target.value(), array)?))
    }

    /// Reads an expression of type `ws::Array` as an array of this shape.
    pub fn held(&mut self, ty: Type, array: &str, extents: &[Option<Number>]) -> Value {
        let name = self.fresh("array");
        let value = Place::dense(ty, format!("{name}.at"), extents.iter().map(|it| (Known(1), it.clone()))).value();
        Value { setup: format!("const auto {name} = {array}; "), place: None, ..value }
    }

    pub fn constructor(&mut self, ty: Option<&TypeName>, items: &[Expr]) -> Step<Value> {
        let mut ty = ty.map(|name| self.program.resolve_type(self.scope, name));
        let (name, next) = (self.fresh("list"), self.fresh("next"));
        let (code, count) = self.append(items, &mut ty, &format!("{name}.at[{next}++]"))?;
        let ty = ty.ok_or("an empty array constructor needs a type")?;
        let list = format!("ws::Array<{}, {count}> {name}", self.device.type_name(ty)?);
        Ok(self.held(ty, &format!("[&] {{ {list}; int {next} = 0; {code} return {name}; }}()"), &[Some(Known(count))]))
    }

    fn append(&mut self, items: &[Expr], ty: &mut Option<Type>, slot: &str) -> Step<(String, i64)> {
        let (mut code, mut total) = (String::new(), Known(0));
        for item in items {
            let count = if let Node::ImpliedDo(inner, counter) = &item.node {
                let step = counter.step.as_ref().map_or(Ok(Known(1)), |step| self.number(step))?;
                let (start, end) = (self.number(&counter.start)?, self.number(&counter.end)?);
                let trips = Number::count(&start, &end, &step);
                let trip = self.fresh("trip");
                // The counter belongs to the constructor, and hides any variable of its name.
                let value = Value::scalar(INTEGER, format!("((int)({start} + {trip} * {step}))"));
                self.counters.push((counter.variable.name().unwrap_or_default().into(), value));
                let inside = self.append(inner, ty, slot);
                self.counters.pop();
                let (inside, count) = inside?;
                code += &format!("for (int {trip} = 0; {trip} < {trips}; {trip}++) {{ {inside} }}");
                trips.times(&Known(count))
            } else {
                let value = self.value(item)?;
                let value = self.convert(value.clone(), *ty.get_or_insert(value.ty))?;
                code += &self.for_each(&value, format!("{slot} = {};", value.code))?;
                value.constant_count().map_or(Code(String::new()), Known)
            };
            total = total.plus(&count);
        }
        total
            .known()
            .map_or_else(|| unsupported("an array constructor of unknown size in device code"), |it| Ok((code, it)))
    }

    /// `None` if `name` is not an intrinsic on whole arrays.
    pub fn array_intrinsic(&mut self, name: &str, arguments: &Keywords) -> Step<Option<Value>> {
        let (mut values, mask) = (arguments.iter().map(|(_, value)| value.clone()), arguments.get(1));
        let Some(mut array) = values.next().filter(Value::is_array) else { return Ok(None) };
        let ty = array.ty;
        let (start, step, ty) = match (name, ty) {
            ("dot_product", _) if arguments.len() == 2 => {
                let other = arguments[1].1.clone();
                let ty = ty.promoted(other.ty).ok_or("`dot_product` needs numbers")?;
                let pair = self.convert_all(vec![array, other], ty)?;
                let terms =
                    self.elementwise(pair, ty, |codes| format!("(ws::conjugate({}) * {})", codes[0], codes[1]))?;
                return self.array_intrinsic("sum", &[(None, terms)]);
            }
            ("transpose", _) if array.extents.len() == 2 => {
                let swapped = array.code.replace("@0@", "@t@").replace("@1@", "@0@").replace("@t@", "@1@");
                array.extents.reverse();
                return Ok(Some(array.with(ty, swapped)));
            }
            ("matmul", _) if arguments.len() == 2 => {
                return self.matrix_product(array, arguments[1].1.clone()).map(Some);
            }
            ("sum", _) if ty.promoted(ty).is_some() => ("ws::from_int<T>(0)", "R + E", ty),
            ("product", _) if ty.promoted(ty).is_some() => ("ws::from_int<T>(1)", "R * E", ty),
            ("maxval", Type::Integer(_) | Type::Real(_)) => ("ws::Limits<T>::lowest", "ws::larger<T>(R, E)", ty),
            ("minval", Type::Integer(_) | Type::Real(_)) => ("ws::Limits<T>::huge", "ws::smaller<T>(R, E)", ty),
            ("norm2", Type::Real(_)) => ("0", "R + ws::fixed_power<2>(E)", ty),
            ("any", Type::Logical(_)) => ("0", "R || E", LOGICAL),
            ("all", Type::Logical(_)) => ("1", "R && E", LOGICAL),
            ("count", Type::Logical(_)) => ("0", "R + (E != 0)", INTEGER),
            _ => return Ok(None),
        };
        let (result, type_name) = (self.fresh("total"), self.device.type_name(ty)?);
        let update = |element: &str| {
            format!("{result} = {};", step.replace('T', &type_name).replace('R', &result).replace('E', element))
        };
        let each = match mask {
            None => array.clone().with(ty, update(&array.code)),
            Some((_, mask)) if matches!(mask.ty, Type::Logical(_)) && arguments.len() == 2 => {
                self.elementwise(vec![array, mask.clone()], ty, |codes| {
                    format!("if ({}) {}", codes[1], update(&codes[0]))
                })?
            }
            Some(_) => return unsupported(format_args!("`{name}` along one dimension in device code")),
        };
        let (each, start) = (self.for_each(&each, each.code.clone())?, start.replace('T', &type_name));
        let code = format!("[&] {{ {type_name} {result} = {start}; {each} return {result}; }}()");
        Ok(Some(Value::scalar(ty, if name == "norm2" { format!("::sqrt({code})") } else { code })))
    }

    fn matrix_product(&mut self, left: Value, right: Value) -> Step<Value> {
        let ty = left.ty.promoted(right.ty).ok_or("`matmul` needs numbers")?;
        let (left, right) = (self.convert(left, ty)?, self.convert(right, ty)?);
        let (inner, mark) = (self.fresh("inner"), index_mark);
        let (a, b) = match (left.extents.len(), right.extents.len()) {
            (2, 1 | 2) => (left.code.replace(&mark(1), &inner), right.code.replace(&mark(0), &inner)),
            (1, 2) => {
                (left.code.replace(&mark(0), &inner), right.code.replace(&mark(0), &inner).replace(&mark(1), &mark(0)))
            }
            _ => return Err("`matmul` needs a matrix, and a matrix or a vector".into()),
        };
        let count = right.extents[0].as_ref().ok_or("an assumed-size array can't be used whole")?;
        let (name, sum) = (self.device.type_name(ty)?, self.fresh("sum"));
        let code = format!(
            "[&] {{ {name} {sum} = ws::from_int<{name}>(0); for (int {inner} = 0; {inner} < {count}; {inner}++) \
             {sum} = {sum} + {a} * {b}; return {sum}; }}()"
        );
        let extents = [&left.extents[..left.extents.len() - 1], &right.extents[1..]].concat();
        Ok(Value { ty, code, extents, setup: left.setup + &right.setup, place: None })
    }

    /// `size`, `lbound`, `ubound` and `shape`.
    pub fn shape_inquiry(&mut self, name: &str, array: &Value, dimension: Option<&Expr>) -> Step<Value> {
        let figure = |axis: usize| {
            let lower = array.place.as_ref().map_or(Known(1), |place| place.axes[axis].lower.clone());
            let extent = array.extents[axis].as_ref().ok_or("the last extent of an assumed-size array is unknown");
            Ok(match name {
                "lbound" => lower,
                "ubound" => lower.minus(&Known(1)).plus(&extent?.at_least_zero()),
                _ => extent?.at_least_zero(),
            })
        };
        let all = || (0..array.extents.len()).map(figure).collect::<Step<Vec<_>>>();
        let list = |figures: Vec<Number>| {
            let figures: Vec<_> = figures.iter().map(|it| format!("(long long){it}")).collect();
            format!("(ws::Array<long long, {}>{{{{{}}}}})", figures.len(), figures.join(", "))
        };
        let code = match dimension.map(|dimension| self.number(dimension)).transpose()? {
            _ if !array.is_array() => return Err(format!("`{name}` needs an array")),
            Some(Known(axis)) if (1..=array.extents.len() as i64).contains(&axis) => {
                figure(axis as usize - 1)?.to_string()
            }
            Some(Known(axis)) => return Err(format!("the array has no dimension {axis}")),
            Some(axis) => format!("{}.at[{axis} - 1]", list(all()?)),
            None if name == "size" => Number::product(&all()?).to_string(),
            None => return Ok(self.held(Type::Integer(8), &list(all()?), &[Some(Known(array.extents.len() as i64))])),
        };
        Ok(Value::scalar(Type::Integer(8), format!("((long long){code})")))
    }
}
