//! Calls of the user's own procedures, operators and structure constructors.

use super::body::Body;
use super::place::Place;
use super::pointers::view_of;
use super::value::{Number, Value};
use crate::symbols::{ScopeId, Type, Variable};
use crate::syntax::Argument;
use crate::{Step, unsupported};

pub type Actual<'a> = (Option<&'a str>, Value);

/// Arguments in the order of the dummies. An optional one may be absent.
type Matched = Vec<Option<Value>>;

/// Puts arguments in the order of `names`.
fn in_order<'n>(names: impl Iterator<Item = &'n Variable>, actuals: &[Actual]) -> Step<Vec<Option<Value>>> {
    let names: Vec<_> = names.map(|variable| variable.name.as_str()).collect();
    let mut ordered = vec![None; names.len()];
    for (at, (keyword, value)) in actuals.iter().enumerate() {
        let at = keyword.map_or(Some(at), |keyword| names.iter().position(|name| *name == keyword));
        *at.and_then(|at| ordered.get_mut(at)).ok_or("there is an argument too many")? = Some(value.clone());
    }
    Ok(ordered)
}

impl Body<'_, '_> {
    pub fn actuals<'e>(&mut self, arguments: &'e [Argument]) -> Step<Vec<Actual<'e>>> {
        arguments.iter().map(|it| Ok((it.keyword.as_deref(), self.value(&it.value)?))).collect()
    }

    fn candidates(&self, name: &str) -> Vec<ScopeId> {
        let (program, owner) = (self.program, &self.program.scopes[self.owner]);
        let mut found = program.procedures(self.scope, name);
        if found.is_empty() && owner.header.name == name && owner.is_procedure() && self.captures.is_none() {
            found.push(self.owner);
        }
        found
    }

    pub fn function(&mut self, name: &str, arguments: &[Argument]) -> Step<Value> {
        let (candidates, ty) = (self.candidates(name), self.program.derived_type(self.scope, name));
        if candidates.is_empty() && ty.is_none() {
            return self.intrinsic(name, arguments);
        }
        let actuals = self.actuals(arguments)?;
        match (self.choose(name, &candidates, &actuals), ty) {
            (Ok((procedure, _)), _) if self.program.result(procedure).is_none() => {
                Err(format!("`{name}` is not a function"))
            }
            (Ok((procedure, values)), _) => self.invoke(procedure, values),
            (Err(_), Some(ty)) => self.structure_constructor(ty, &actuals),
            (Err(why), None) => Err(why),
        }
    }

    pub fn subroutine(&mut self, name: &str, arguments: &[Argument]) -> Step<String> {
        let (candidates, actuals) = (self.candidates(name), self.actuals(arguments)?);
        if candidates.is_empty() {
            return self.cuda_subroutine(name, actuals.into_iter().map(|(_, value)| value).collect());
        }
        let (procedure, values) = self.choose(name, &candidates, &actuals)?;
        if self.program.result(procedure).is_some() {
            return Err(format!("`{name}` is a function, so it can't follow `call`"));
        }
        let call = self.invoke(procedure, values)?;
        self.for_each(&call, format!("{};", call.code))
    }

    /// `None` if the user has not defined this operator or assignment for these operands.
    pub fn defined_operation(&mut self, name: &str, operands: &[Value]) -> Step<Option<Value>> {
        let candidates = self.candidates(name);
        if candidates.is_empty() {
            return Ok(None);
        }
        let actuals: Vec<_> = operands.iter().map(|value| (None, value.clone())).collect();
        let chosen = self.choose(name, &candidates, &actuals).ok();
        let is_host_only = |&it: &ScopeId| self.matched(it, &actuals).is_ok();
        if chosen.is_none() && candidates.iter().any(is_host_only) {
            return Err(format!("`{name}` is defined for these operands only on the host"));
        }
        chosen.map(|(procedure, values)| self.invoke(procedure, values)).transpose()
    }

    fn choose(&self, name: &str, candidates: &[ScopeId], actuals: &[Actual]) -> Step<(ScopeId, Matched)> {
        let attempt = |&procedure: &ScopeId| {
            let header = &self.program.scopes[procedure].header;
            if !header.has("device") {
                return Err(format!("`{name}` needs `attributes(device)` to be called here"));
            }
            let values = self.matched(procedure, actuals).map_err(|why| format!("in the call of `{name}`, {why}"))?;
            Ok((procedure, values))
        };
        if let [only] = candidates {
            return attempt(only);
        }
        // An exact rank wins over an elemental call or an element that starts a sequence.
        let is_exact = |(procedure, values): &(ScopeId, Matched)| {
            self.program
                .dummies(*procedure)
                .zip(values)
                .all(|((_, dummy), value)| value.as_ref().is_none_or(|value| dummy.bounds.len() == value.extents.len()))
        };
        let is_elemental =
            |(procedure, _): &(ScopeId, _)| self.program.scopes[*procedure].header.prefix("elemental").is_some();
        let matches = || candidates.iter().filter_map(|it| attempt(it).ok());
        let found = matches().find(is_exact).or_else(|| matches().find(is_elemental));
        found.ok_or_else(|| format!("no device procedure of the generic `{name}` takes these arguments"))
    }

    fn matched(&self, procedure: ScopeId, actuals: &[Actual]) -> Step<Matched> {
        let (program, dummies) = (self.program, || self.program.dummies(procedure).map(|(_, dummy)| dummy));
        let is_elemental = program.scopes[procedure].header.prefix("elemental").is_some();
        let check = |(dummy, value): (&Variable, Option<Value>)| {
            let name = &dummy.written;
            let value = match value {
                None if dummy.is("optional") => return Ok(None),
                value => value.ok_or_else(|| format!("`{name}` is missing"))?,
            };
            let is_element = value.place.is_some() && value.code.ends_with(']');
            let fits = match dummy.bounds.len() {
                0 => is_elemental || !value.is_array(),
                rank if dummy.has_descriptor() => rank == value.extents.len(),
                _ => value.is_array() || is_element,
            };
            if value.ty != dummy.ty {
                return Err(format!(
                    "`{name}` is {} but gets {}",
                    program.describe(dummy.ty),
                    program.describe(value.ty)
                ));
            }
            if fits {
                Ok(Some(value))
            } else {
                Err(format!("`{name}` has rank {} but gets {}", dummy.bounds.len(), value.extents.len()))
            }
        };
        dummies().zip(in_order(dummies(), actuals)?).map(check).collect()
    }

    fn invoke(&mut self, declared: ScopeId, values: Matched) -> Step<Value> {
        let program = self.program;
        let (procedure, name) = match (program.definition(declared), program.foreign_name(declared)) {
            (Some(procedure), _) => (procedure, self.device.procedure_name(procedure)),
            (_, binding) if binding.is_some() || program.is_unit => {
                let name = self.device.linked_name(declared);
                Body::new(self.device, declared).foreign(&name)?;
                (declared, format!("::{name}"))
            }
            _ => return Err(format!("no file defines `{}`", program.scopes[declared].written)),
        };
        let result = program.result(procedure);
        let ty = result.map_or(Type::Unknown, |result| result.ty);
        let is_spread = |((_, dummy), value): ((_, &Variable), &Option<Value>)| {
            dummy.bounds.is_empty() && value.as_ref().is_some_and(Value::is_array)
        };
        let is_elementwise = program.dummies(procedure).zip(&values).any(is_spread);
        let mut wrappers = Vec::new();
        let mut passed = Vec::new();
        for ((_, dummy), value) in program.dummies(procedure).zip(values) {
            let (wrapper, value) = self.argument(dummy, value, is_elementwise)?;
            wrappers.push(wrapper);
            passed.push(value);
        }
        let call = self.elementwise(passed, ty, |codes| {
            let arguments: Vec<_> =
                wrappers.iter().zip(codes).map(|([before, after], code)| format!("{before}{code}{after}")).collect();
            format!("{name}({})", arguments.join(", "))
        })?;
        let Some(result) = result.filter(|result| !result.bounds.is_empty()) else { return Ok(call) };
        self.result_type(result)?;
        let shape = Place::with_bounds(ty, String::new(), &program.constant_bounds(result).unwrap_or_default()).value();
        Ok(self.held(ty, &call.code, &shape.extents))
    }

    /// What goes before and after an argument's code, and the argument.
    fn argument(&mut self, dummy: &Variable, value: Option<Value>, is_elementwise: bool) -> Step<([String; 2], Value)> {
        let Some(value) = value else {
            return Ok((["{".into(), "}".into()], Value::scalar(dummy.ty, String::new())));
        };
        let ty = self.declared_type(dummy)?;
        let place = value.place.as_ref();
        let presence = place.and_then(|place| place.presence.clone()).filter(|_| dummy.is("optional"));
        let is_variable = place.is_some() && (value.is_array() || !is_elementwise);
        let (before, after, value) = match () {
            _ if dummy.is_deferred() => {
                let Some(descriptor) = place.and_then(|place| place.descriptor.clone()) else {
                    return unsupported(format_args!("passing anything but a local or a dummy as `{}`", dummy.written));
                };
                ("&".into(), "", Value::scalar(value.ty, descriptor))
            }
            _ if !dummy.bounds.is_empty() => (String::new(), "", self.array_argument(dummy, &ty, value)?),
            _ if dummy.is("value") && dummy.is("optional") => (format!("ws::Optional<{ty}>{{"), ", true}", value),
            _ if dummy.is("value") => ("(".into(), ")", value),
            _ if is_variable => (format!("({ty} *)&("), ")", value),
            _ => (format!("ws::temporary<{}>(", self.device.type_name(dummy.ty)?), ")", value),
        };
        let wrapper = match presence {
            None => [before, after.into()],
            Some(presence) => [format!("ws::if_present({presence}, [&] {{ return {before}"), format!("{after}; }})")],
        };
        Ok((wrapper, value))
    }

    /// A pointer or a view, as a scalar.
    fn array_argument(&mut self, dummy: &Variable, ty: &str, value: Value) -> Step<Value> {
        if !value.is_array() {
            return Ok(Value::scalar(value.ty, format!("({ty} *)&{}", value.code)));
        }
        let takes_gaps = dummy.has_descriptor() && !dummy.is("contiguous");
        let shape: Vec<_> = value.extents.iter().map(|extent| (Number::Known(1), extent.clone())).collect();
        let place = match value.place.clone() {
            Some(place) if takes_gaps && place.suffix.is_empty() => place,
            Some(place) if place.contiguity().is_some_and(|conditions| conditions.is_empty()) => place,
            Some(place) => Place::dense(value.ty, self.packed(&place, &value, dummy)?, shape),
            None => Place::dense(value.ty, format!("ws::temporary({})->at", self.copy_of(value)?), shape),
        };
        let code = if dummy.has_descriptor() { view_of(ty, &place)? } else { format!("({ty} *){}", place.pointer()) };
        Ok(Value::scalar(place.ty, code))
    }

    /// The address of a copy of a section, if that has gaps. It is copied back at the end of the statement.
    fn packed(&mut self, place: &Place, value: &Value, dummy: &Variable) -> Step<String> {
        let ty = self.device.type_name(place.ty)?;
        let mut axes = String::new();
        for axis in &place.axes {
            let extent = axis.extent.as_ref().ok_or("an assumed-size array with gaps can't be passed")?;
            axes += &format!("{{{extent}, {} * (long long)sizeof(*{})}}, ", axis.stride, place.base);
        }
        let room = value.constant_count().unwrap_or(0);
        let first = format!("({ty} *)&{}[{}]{}", place.base, place.offset, place.suffix);
        let (copies_in, copies_out) = (!dummy.is("out"), !dummy.is("in"));
        Ok(format!("ws::Packed<{ty}, {}, {room}>({first}, {{{axes}}}, {copies_in}, {copies_out}).at", place.axes.len()))
    }

    fn structure_constructor(&mut self, scope: ScopeId, actuals: &[Actual]) -> Step<Value> {
        let (ty, program, name) = (Type::Derived(scope), self.program, self.fresh("made"));
        let components = || program.variables_of(scope).map(|(_, component)| component);
        let mut code = format!("{} {name}; ", self.device.type_name(ty)?);
        for (component, given) in components().zip(in_order(components(), actuals)?) {
            let value = match (given, &component.initial) {
                (Some(value), _) => value,
                (None, Some(initial)) => {
                    let using_scope = std::mem::replace(&mut self.scope, scope);
                    let value = self.value(initial);
                    self.scope = using_scope;
                    value?
                }
                (None, None) => return Err(format!("the component `{}` needs a value", component.written)),
            };
            let member = self.member(Place::new(ty, name.clone(), Vec::new()), &component.name)?;
            code += &self.store(member.value(), value)?;
        }
        Ok(Value::scalar(ty, format!("[&] {{ {code} return {name}; }}()")))
    }
}
