//! Pointers and allocatables in device code. An array's is a `ws::View`, and a scalar's a C++ pointer.

use super::body::Body;
use super::place::Place;
use super::value::Number::{self, Known};
use super::value::Value;
use crate::symbols::{LOGICAL, Type, Variable, limits};
use crate::syntax::{Argument, Expr, Node};
use crate::{Step, unsupported};

/// What a pointer or an allocatable refers to now, given the C++ variable that holds it.
pub fn referent(variable: &Variable, descriptor: String) -> Place {
    let is_contiguous = variable.is("allocatable") || variable.is("contiguous");
    let place = match variable.bounds.len() {
        0 => Place::new(variable.ty, format!("(*{descriptor})"), Vec::new()),
        rank => Place::viewed(variable.ty, &descriptor, rank, is_contiguous),
    };
    Place { descriptor: Some(descriptor), ..place }
}

pub fn descriptor_type(ty: &str, rank: usize) -> String {
    if rank == 0 { format!("{ty} *") } else { format!("ws::View<{ty}, {rank}>") }
}

fn address(place: &Place) -> String {
    if place.axes.is_empty() { format!("(&{})", place.base) } else { place.pointer() }
}

/// A `ws::View` of an array, with the lower bounds that the place has.
pub fn view_of(ty: &str, place: &Place) -> Step<String> {
    let mut axes = String::new();
    for axis in &place.axes {
        let extent = axis.extent.as_ref().ok_or("an assumed-size array has no shape to pass")?;
        axes += &format!("{{{}, {extent}, {}}}, ", axis.lower, axis.stride);
    }
    Ok(format!("ws::View<{ty}, {}>{{({ty} *){}, {{{axes}}}}}", place.axes.len(), place.pointer()))
}

impl Body<'_, '_> {
    /// The place of a pointer or an allocatable that device code may change, and its descriptor.
    fn changeable(&mut self, variable: &Expr) -> Step<(Place, String)> {
        let place = self.value(variable)?.place;
        let found = place.and_then(|place| Some((place.clone(), place.descriptor?)));
        found.map_or_else(|| unsupported("allocating or pointing anything but a local or a dummy in device code"), Ok)
    }

    /// Lower bounds and extents, from `(lower:upper, ...)`.
    fn given_shape(&mut self, bounds: &[Argument]) -> Step<Vec<(Number, Option<Number>)>> {
        let mut shape = Vec::new();
        for (lower, upper) in bounds.iter().map(|bound| limits(&bound.value)) {
            let lower = lower.map_or(Ok(Known(1)), |lower| self.number(lower))?;
            let upper = upper.map(|upper| self.number(upper)).transpose()?;
            let extent = upper.map(|upper| Number::count(&lower, &upper, &Known(1)).at_least_zero());
            shape.push((lower, extent));
        }
        Ok(shape)
    }

    pub fn point(&mut self, left: &Expr, right: &Expr) -> Step<String> {
        let (pointer, bounds) = match &left.node {
            Node::Apply(pointer, bounds) => (&**pointer, &bounds[..]),
            _ => (left, &[][..]),
        };
        let (own, descriptor) = self.changeable(pointer)?;
        if matches!(&right.node, Node::Apply(callee, _) if callee.name() == Some("null")) {
            return Ok(format!("{descriptor} = {{}};"));
        }
        let mut target = self.value(right)?.place.ok_or("a pointer's target must be a variable")?;
        if target.ty != own.ty {
            return Err("a pointer and its target must have one type".into());
        }
        if !target.axes.is_empty() && !target.suffix.is_empty() {
            return unsupported("pointing at a component of an array's elements in device code");
        }
        let shape = self.given_shape(bounds)?;
        if shape.iter().any(|(_, extent)| extent.is_some()) {
            let stride = target.axes.first().ok_or("the target must be an array")?.stride.clone();
            target = Place::dense(own.ty, target.pointer(), shape);
            target.axes.iter_mut().for_each(|axis| axis.stride = axis.stride.times(&stride));
        } else {
            target.axes.iter_mut().zip(shape).for_each(|(axis, (lower, _))| axis.lower = lower);
        }
        if target.axes.len() != own.axes.len() {
            return Err("a pointer and its target must have one rank".into());
        }
        let ty = self.device.type_name(own.ty)?;
        let value = if own.axes.is_empty() { format!("({ty} *){}", address(&target)) } else { view_of(&ty, &target)? };
        Ok(format!("{descriptor} = {value};"))
    }

    pub fn nullify(&mut self, pointers: &[Argument]) -> Step<String> {
        pointers.iter().map(|pointer| Ok(format!("{} = {{}}; ", self.changeable(&pointer.value)?.1))).collect()
    }

    /// The objects of `allocate` or `deallocate`, and its `stat=`.
    fn objects<'e>(&mut self, arguments: &'e [Argument]) -> Step<(Vec<&'e Expr>, Option<String>)> {
        let mut objects = Vec::new();
        let mut status = None;
        for argument in arguments {
            match argument.keyword.as_deref() {
                None => objects.push(&argument.value),
                Some("stat") => status = Some(self.value(&argument.value)?.code),
                Some(other) => return unsupported(format_args!("`{other}=` in device code")),
            }
        }
        Ok((objects, status))
    }

    pub fn allocate(&mut self, arguments: &[Argument]) -> Step<String> {
        let (objects, status) = self.objects(arguments)?;
        let mut code = status.as_ref().map(|status| format!("{status} = 0; ")).unwrap_or_default();
        for object in objects {
            let (variable, bounds) = match &object.node {
                Node::Apply(variable, bounds) => (&**variable, &bounds[..]),
                _ => (object, &[][..]),
            };
            let (own, descriptor) = self.changeable(variable)?;
            let shape = self.given_shape(bounds)?;
            let extents: Option<Vec<_>> = shape.iter().map(|(_, extent)| extent.clone()).collect();
            let extents = extents.filter(|all| all.len() == own.axes.len()).ok_or("each dimension needs its bounds")?;
            let ty = self.device.type_name(own.ty)?;
            let memory = format!("ws::allocate<{ty}>({}, {})", Number::product(&extents), status.is_some());
            let value = if shape.is_empty() { memory } else { view_of(&ty, &Place::dense(own.ty, memory, shape))? };
            code += &format!("{descriptor} = {value}; ");
            if let Some(status) = &status {
                code += &format!("if (!{}) {status} = 1; ", address(&own));
            }
        }
        Ok(code)
    }

    pub fn deallocate(&mut self, arguments: &[Argument]) -> Step<String> {
        let (objects, status) = self.objects(arguments)?;
        let mut code = status.map(|status| format!("{status} = 0; ")).unwrap_or_default();
        for object in objects {
            code += &format!("ws::release({}); ", self.changeable(object)?.1);
        }
        Ok(code)
    }

    /// `present`, `allocated` and `associated`.
    pub fn status_inquiry(&mut self, name: &str, values: &[Value]) -> Step<Option<Value>> {
        let places: Option<Vec<_>> = values.iter().map(|value| value.place.as_ref()).collect();
        let code = match (name, places.as_deref()) {
            ("present", Some([dummy])) => dummy.presence.clone().ok_or("`present` needs an optional argument")?,
            ("allocated" | "associated", Some([pointer])) => format!("{} != nullptr", address(pointer)),
            ("associated", Some([pointer, target])) if pointer.ty == target.ty => {
                let mut tests = vec![format!("{0} != nullptr && {0} == {1}", address(pointer), address(target))];
                for (own, other) in pointer.axes.iter().zip(&target.axes) {
                    let extents = own.extent.as_ref().zip(other.extent.as_ref()).ok_or("the target has no shape")?;
                    tests.push(format!("{} == {} && {} == {}", extents.0, extents.1, own.stride, other.stride));
                }
                tests.join(" && ")
            }
            ("loc", Some([variable])) => {
                return Ok(Some(Value::scalar(Type::Integer(8), format!("((long long){})", address(variable)))));
            }
            _ => return Ok(None),
        };
        Ok(Some(Value::scalar(LOGICAL, format!("int({code})"))))
    }
}
