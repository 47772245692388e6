//! Gives each variable that device code names a place.

use super::body::{Body, RESULT, local_name};
use super::line_directive;
use super::place::Place;
use super::pointers::{descriptor_type, referent};
use super::tables;
use super::value::Number::{self, Code, Known};
use super::value::Value;
use crate::constant::element_count;
use crate::symbols::{GLOBAL, Memory, Type, Variable, VariableId, limits};
use crate::syntax::{Expr, Kind, Node};
use crate::{Step, unsupported};

type Shape = Vec<(Number, Option<Number>)>;

impl Body<'_, '_> {
    pub fn declared_type(&mut self, variable: &Variable) -> Step<String> {
        if variable.ty == Type::Unknown && !variable.is_typed {
            return Err(format!("`{}` has no type, and `implicit none` is in force", variable.written));
        }
        let ty = self.device.type_name(variable.ty).map_err(|why| format!("{why} (for `{}`)", variable.written))?;
        Ok(if variable.is("volatile") { format!("volatile {ty}") } else { ty })
    }

    pub fn variable(&mut self, id: VariableId) -> Step<Value> {
        let variable = &self.program.variables[id];
        if let Some(value) = variable.value {
            return self.integer_literal(value, variable.ty);
        }
        if let Some(place) = self.places.get(&id) {
            return Ok(place.clone().value());
        }
        if !self.declaring.insert(id) {
            return Err(format!("the declaration of `{}` depends on itself", variable.written));
        }
        let using_scope = std::mem::replace(&mut self.scope, variable.scope);
        let place = self.declare(id, variable);
        self.scope = using_scope;
        self.places.insert(id, place?);
        self.variable(id)
    }

    /// A scalar that has only an implicit type.
    pub fn undeclared(&mut self, name: &str) -> Step<Value> {
        if !self.undeclared.contains_key(name) {
            let ty = self.program.implicit_type(self.scope, name).ok_or_else(|| format!("`{name}` is not declared"))?;
            let place = if self.captures.is_some() {
                self.capture_scalar(name, ty, Memory::Host)?
            } else {
                self.prologue += &format!("{} _u_{name};\n", self.device.type_name(ty)?);
                Place::new(ty, format!("_u_{name}"), Vec::new())
            };
            self.undeclared.insert(name.into(), place);
        }
        Ok(self.undeclared[name].clone().value())
    }

    fn add_to_prologue(&mut self, variable: &Variable, code: &str) {
        self.prologue += &format!("{}{code}\n", line_directive(&self.program.statements[variable.statement].line));
    }

    fn declare(&mut self, id: VariableId, variable: &Variable) -> Step<Place> {
        let (program, name) = (self.program, local_name(id, variable));
        let scope = &program.scopes[variable.scope];
        if let Some(initial) = variable.initial.as_ref().filter(|_| variable.is("parameter")) {
            return self.named_constant(variable, name, initial);
        }
        let is_module_constant = scope.is("module") && variable.memory == Memory::Constant;
        if self.captures.as_ref().is_some_and(|it| scope.first < it.directive) && !is_module_constant {
            // `use` may have renamed it.
            let mut names = program.enclosing(self.owner).flat_map(|scope| program.scopes[scope].names.keys());
            let local = names.find(|name| program.variable_id(self.owner, name) == Some(id));
            return self.capture(local.unwrap_or(&variable.name), variable, variable.memory);
        }
        if scope.is("module") {
            return self.module_data(id, variable);
        }
        if !program.enclosing(variable.scope).any(|scope| scope == self.owner) || variable.scope == GLOBAL {
            return unsupported(format_args!("using `{}` of the enclosing procedure in device code", variable.written));
        }
        let ty = self.declared_type(variable)?;
        if scope.header.dummies.contains(&variable.name) {
            let presence = variable.is("optional").then(|| presence(variable, &name));
            return Ok(Place { presence, ..self.dummy(variable, name)? });
        }
        if variable.is("pointer") && !variable.is("save") || variable.is("allocatable") && scope.is_procedure() {
            return Ok(self.deferred_local(variable, &ty, name));
        }
        let is_saved = variable.initial.is_some() || variable.is("save");
        if variable.is_deferred() || is_saved && (variable.memory == Memory::Shared || self.outlives_calls(variable)) {
            let name = &variable.written;
            return unsupported(format_args!(
                "`{name}`, a saved local that keeps a value between calls, in device code"
            ));
        }
        let is_shared = variable.memory == Memory::Shared;
        let Some(bounds) = program.constant_bounds(variable) else {
            let varies = |part: &Expr| match &part.node {
                Node::Name(name) => {
                    program.variable(variable.scope, name).map_or(name.ends_with("dim"), |it| !it.is("parameter"))
                }
                node => matches!(node, Node::Star),
            };
            if !variable.bounds.iter().any(|bound| bound.any(&varies)) {
                return unsupported(format_args!("the constant expression in the bounds of `{}`", variable.written));
            }
            return if is_shared {
                self.dynamic_shared(variable, &ty, name)
            } else {
                self.automatic(variable, &ty, name)
            };
        };
        let (declaration, base) = if scope.result_name() == Some(&variable.name) {
            let base = if bounds.is_empty() { RESULT.into() } else { format!("{RESULT}.at") };
            (format!("{} {RESULT};", self.result_type(variable)?), base)
        } else {
            let name = if is_shared { self.device.kept_name(&variable.written) } else { name };
            let space = if is_shared { "__shared__ " } else { "" };
            (format!("{space}{ty} {name}{};", dimension(&bounds)?), name)
        };
        let place = Place::with_bounds(variable.ty, base, &bounds);
        let defaults = match &variable.initial {
            _ if is_shared => String::new(),
            Some(initial) => self.value(initial).and_then(|initial| self.store(place.clone().value(), initial))?,
            None => self.default_initialization(&place)?,
        };
        self.add_to_prologue(variable, &(declaration + &defaults));
        Ok(place)
    }

    /// Whether a saved local is assigned after it may have been read. Any other can be each thread's own.
    fn outlives_calls(&self, variable: &Variable) -> bool {
        let scope = &self.program.scopes[variable.scope];
        let name = variable.name.as_str();
        let kinds = self.program.statements[scope.first..scope.last].iter().map(|statement| &statement.kind);
        let users: Vec<_> = kinds.filter(|kind| kind.expressions().iter().any(|expr| expr.mentions(name))).collect();
        let assigns = |kind: &&Kind| matches!(kind.action(), Kind::Assign(left, _) if left.root().name() == Some(name));
        let is_set_first = matches!(users.first(), Some(Kind::Assign(left, right)) if left.name() == Some(name) && !right.mentions(name));
        users.iter().any(assigns) && !is_set_first
    }

    fn deferred_local(&mut self, variable: &Variable, ty: &str, name: String) -> Place {
        let descriptor = descriptor_type(ty, variable.bounds.len());
        let mut declaration = format!("{descriptor} {name}{{}};");
        if variable.is("allocatable") {
            declaration += &format!(" const ws::Owner<{descriptor}> {name}_owner{{{name}}};");
        }
        self.add_to_prologue(variable, &declaration);
        referent(variable, name)
    }

    /// A local array whose size is known only on entry. As with nvfortran, it is on the device's heap.
    fn automatic(&mut self, variable: &Variable, ty: &str, name: String) -> Step<Place> {
        if variable.scope != self.owner {
            return unsupported(format_args!("`{}`, whose size is not constant, in a `block`", variable.written));
        }
        let shape = self.shape(variable)?;
        let extents: Option<Vec<_>> = shape.iter().map(|(_, extent)| Some(extent.as_ref()?.at_least_zero())).collect();
        let extents =
            extents.ok_or_else(|| format!("`{}` is not an argument, so it needs bounds", variable.written))?;
        let place = Place { is_large: false, ..Place::dense(variable.ty, format!("{name}.at"), shape) };
        let defaults = self.default_initialization(&place)?;
        let count = Number::product(&extents);
        self.add_to_prologue(variable, &format!("const ws::Automatic<{ty}> {name}({count}); {defaults}"));
        Ok(place)
    }

    fn default_initialization(&mut self, place: &Place) -> Step<String> {
        let (Type::Derived(ty), mut code) = (place.ty, String::new()) else { return Ok(String::new()) };
        let model = if place.axes.is_empty() { place.base.clone() } else { self.fresh("model") };
        let element = Place::new(place.ty, model.clone(), Vec::new());
        for (_, component) in self.program.variables_of(ty) {
            let member = self.member(element.clone(), &component.name)?;
            let using_scope = std::mem::replace(&mut self.scope, ty);
            let assignment = match &component.initial {
                Some(initial) => self.value(initial).and_then(|initial| self.store(member.value(), initial)),
                None => self.default_initialization(&member),
            };
            self.scope = using_scope;
            code += &assignment?;
        }
        if !code.is_empty() && !place.axes.is_empty() {
            let (name, copies) =
                (self.device.type_name(place.ty)?, self.store(place.clone().value(), element.value())?);
            code = format!("{{ {name} {model}; {code} {copies} }}");
        }
        Ok(code)
    }

    fn named_constant(&mut self, variable: &Variable, name: String, initial: &Expr) -> Step<Place> {
        let ty = self.declared_type(variable)?;
        let Some(bounds) = self.program.constant_bounds(variable) else {
            return unsupported(format_args!("the bounds of the parameter `{}` in device code", variable.written));
        };
        // A table goes in global memory, so that indexing it needs no copy on each thread's stack.
        let elements = tables::elements(self.program, variable.scope, initial, variable.ty);
        if let Some(elements) = elements.filter(|all| element_count(&bounds) == Some(all.len() as i64))
            && !bounds.is_empty()
            && !elements.is_empty()
        {
            let table = format!("{name}_at_{}", self.device.declarations.len());
            let elements: Vec<_> = elements.iter().map(|element| format!("({ty}){element}")).collect();
            self.device.declarations +=
                &format!("static __device__ const {ty} {table}[] = {{{}}};\n", elements.join(", "));
            return Ok(Place::with_bounds(variable.ty, table, &bounds));
        }
        let place = Place::with_bounds(variable.ty, name.clone(), &bounds);
        let initial = self.value(initial)?;
        let assignment = self.store(place.clone().value(), initial)?;
        self.add_to_prologue(variable, &format!("{ty} {name}{}; {assignment}", dimension(&bounds)?));
        Ok(place)
    }

    fn module_data(&mut self, id: VariableId, variable: &Variable) -> Step<Place> {
        if matches!(variable.memory, Memory::Host | Memory::Shared) {
            return Err(format!("`{}` is host data: it needs `device`, `constant` or `managed`", variable.written));
        }
        let (mut name, ty) = (self.device.symbol(id)?, self.declared_type(variable)?);
        let mut place = match self.program.constant_bounds(variable) {
            Some(bounds) => Place::with_bounds(variable.ty, std::mem::take(&mut name), &bounds),
            None => Place::viewed(variable.ty, &name, variable.bounds.len(), variable.is("allocatable")),
        };
        if variable.is("volatile") {
            let base = place.base;
            place.base =
                if place.axes.is_empty() { format!("(*({ty} *)&{base})") } else { format!("(({ty} *){base})") };
        }
        Ok(place)
    }

    fn dummy(&mut self, variable: &Variable, name: String) -> Step<Place> {
        if variable.is_deferred() {
            let is_copy = self.program.scopes[variable.scope].header.is_kernel();
            return Ok(referent(variable, if is_copy { name } else { format!("(*{name})") }));
        }
        if variable.is("value") && variable.is("optional") {
            return Ok(Place::new(variable.ty, format!("{name}.value"), Vec::new()));
        }
        if variable.bounds.is_empty() {
            return Ok(Place::new(
                variable.ty,
                if variable.is("value") { name } else { format!("(*{name})") },
                Vec::new(),
            ));
        }
        let shape = self.shape(variable)?;
        if !variable.has_descriptor() {
            return Ok(Place::dense(variable.ty, name, shape));
        }
        let mut place = Place::viewed(variable.ty, &name, shape.len(), variable.is("contiguous"));
        place.axes.iter_mut().zip(shape).for_each(|(axis, (lower, _))| axis.lower = lower);
        Ok(place)
    }

    /// Lower bounds and extents, as they are on entry.
    fn shape(&mut self, variable: &Variable) -> Step<Shape> {
        let mut shape = Vec::new();
        for (lower, upper) in variable.bounds.iter().map(limits) {
            let lower = lower.map_or(Ok(Known(1)), |lower| self.on_entry(variable, lower))?;
            let upper = upper.filter(|upper| !matches!(upper.node, Node::Star)).map(|it| self.on_entry(variable, it));
            let extent = upper.transpose()?.map(|upper| Number::count(&lower, &upper, &Known(1)));
            shape.push((lower, extent));
        }
        Ok(shape)
    }

    fn on_entry(&mut self, variable: &Variable, bound: &Expr) -> Step<Number> {
        let number = self.number(bound)?;
        if number.known().is_some() {
            return Ok(number);
        }
        let name = self.fresh("bound");
        self.add_to_prologue(variable, &format!("const auto {name} = {number};"));
        Ok(Code(name))
    }

    /// Arrays with bounds follow each other. Assumed-size ones all start after them.
    fn dynamic_shared(&mut self, variable: &Variable, ty: &str, name: String) -> Step<Place> {
        if !self.program.scopes[variable.scope].header.is_kernel() && !variable.is_assumed_size() {
            return unsupported(format_args!("the automatic shared array `{}` outside a kernel", variable.written));
        }
        if variable.is_assumed_size() {
            let is_automatic = |it: &Variable| it.memory == Memory::Shared && !it.is_assumed_size();
            for (id, _) in self.program.variables_of(variable.scope).filter(|(_, it)| is_automatic(it)) {
                self.variable(id)?;
            }
        }
        // They all start at one address, so a report could not tell several symbols apart.
        let is_dynamic = |array: &Variable| array.memory == Memory::Shared && array.shape.is_none();
        let arrays = self.program.variables_of(variable.scope).filter(|(_, array)| is_dynamic(array));
        let names: Vec<_> = arrays.map(|(_, array)| array.written.as_str()).collect();
        let memory =
            self.device.kept_name(&if names.is_empty() { variable.written.clone() } else { names.join("_or_") });
        let shape = self.shape(variable)?;
        self.device.declarations +=
            &format!("namespace _dynamic {{ extern __shared__ __align__(16) char {memory}[]; }}\n");
        let start = format!("ws::aligned<{ty}>({})", self.dynamic_shared_end);
        self.add_to_prologue(variable, &format!("{ty} *{name} = ({ty} *)(_dynamic::{memory} + {start});"));
        if let Some(extents) = shape.iter().map(|(_, extent)| extent.clone()).collect::<Option<Vec<_>>>() {
            self.dynamic_shared_end = Code(format!("({start} + sizeof({ty}) * {})", Number::product(&extents)));
        }
        Ok(Place { is_large: false, ..Place::dense(variable.ty, name, shape) })
    }
}

/// The test of whether an optional argument was passed.
fn presence(dummy: &Variable, name: &str) -> String {
    match () {
        _ if dummy.is("value") => format!("{name}.is_present"),
        _ if dummy.has_descriptor() && !dummy.is_deferred() => format!("({name}.data != nullptr)"),
        _ => format!("({name} != nullptr)"),
    }
}

fn dimension(bounds: &[(i64, i64)]) -> Step<String> {
    let count = element_count(bounds).ok_or("an array is too large")?;
    Ok(if bounds.is_empty() { String::new() } else { format!("[{}]", count.max(1)) })
}
