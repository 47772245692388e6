//! Variables, their elements, sections and components. Every array is a flat, column-major run of C++.

use super::body::Body;
use super::value::Number::{self, Code, Known};
use super::value::{Value, index_mark};
use crate::symbols::Type;
use crate::syntax::{Argument, Node};
use crate::{Step, unsupported};

#[derive(Clone, Debug)]
pub struct Axis {
    pub lower: Number,
    pub extent: Option<Number>,
    /// In elements.
    pub stride: Number,
}

#[derive(Clone, Debug)]
pub struct Place {
    pub ty: Type,
    /// A scalar itself, or a pointer to an array.
    pub base: String,
    pub offset: Number,
    pub axes: Vec<Axis>,
    /// The component of each element, as in `a(:)%x`.
    pub suffix: String,
    /// Whether an offset may need more than 32 bits.
    pub is_large: bool,
    /// The C++ variable that holds it, if it is a whole pointer or allocatable which device code may change.
    pub descriptor: Option<String>,
    /// Whether it was passed, if it is a whole optional argument.
    pub presence: Option<String>,
}

impl Place {
    pub fn new(ty: Type, base: String, axes: Vec<Axis>) -> Place {
        let count = axes.iter().map(|axis| axis.extent.clone()).collect::<Option<Vec<_>>>();
        let is_large = count.and_then(|it| Number::product(&it).known()).is_none_or(|count| count > i32::MAX.into());
        Place { ty, base, offset: Known(0), axes, suffix: String::new(), is_large, descriptor: None, presence: None }
    }

    /// An array without gaps, from each dimension's lower bound and extent.
    pub fn dense(ty: Type, base: String, shape: impl IntoIterator<Item = (Number, Option<Number>)>) -> Place {
        let mut next = Known(1);
        let axis = |(lower, extent): (Number, Option<Number>)| {
            let stride = next.clone();
            next = match (&next, &extent) {
                (Code(_), Some(extent)) => Code(format!("((long long){next} * {extent})")),
                (_, extent) => next.times(extent.as_ref().unwrap_or(&Known(1))),
            };
            Axis { lower, extent, stride }
        };
        Place::new(ty, base, shape.into_iter().map(axis).collect())
    }

    pub fn with_bounds(ty: Type, base: String, bounds: &[(i64, i64)]) -> Place {
        let pair = |&(lower, upper)| (Known(lower), Some(Number::count(&Known(lower), &Known(upper), &Known(1))));
        Place::dense(ty, base, bounds.iter().map(pair))
    }

    /// The array that a `ws::View` describes.
    pub fn viewed(ty: Type, view: &str, rank: usize, is_contiguous: bool) -> Place {
        let axis = |at| {
            let field = |name| Code(format!("{view}.axis[{at}].{name}"));
            let stride = if at == 0 && is_contiguous { Known(1) } else { field("stride") };
            Axis { lower: field("lower"), extent: Some(field("extent")), stride }
        };
        Place::new(ty, format!("{view}.data"), (0..rank).map(axis).collect())
    }

    fn scaled(&self, index: Number, stride: &Number) -> Number {
        let widens = self.is_large && *stride != Known(1) && index != Known(0);
        if widens { Code(format!("(long long){index}")) } else { index }.times(stride)
    }

    pub fn pointer(&self) -> String {
        format!("({} + {})", self.base, self.offset)
    }

    pub fn value(self) -> Value {
        let terms = self.axes.iter().enumerate().map(|(at, axis)| self.scaled(Code(index_mark(at)), &axis.stride));
        let offset = terms.fold(self.offset.clone(), |sum, term| sum.plus(&term));
        let code =
            if self.axes.is_empty() { self.base.clone() } else { format!("{}[{offset}]{}", self.base, self.suffix) };
        let extents = self.axes.iter().map(|axis| axis.extent.clone()).collect();
        Value { ty: self.ty, code, extents, setup: String::new(), place: Some(self) }
    }

    /// The conditions under which it has no gaps: none if that is certain, `None` if it certainly has.
    pub fn contiguity(&self) -> Option<Vec<String>> {
        let dense = Place::dense(self.ty, String::new(), self.axes.iter().map(|axis| (Known(1), axis.extent.clone())));
        let mut conditions = Vec::new();
        for (ours, dense) in self.axes.iter().zip(&dense.axes) {
            match (&ours.stride, &dense.stride) {
                (left, right) if left == right || ours.extent == Some(Known(1)) => {}
                (Known(_), Known(_)) => return None,
                (left, right) => {
                    conditions.push(format!("({left} == {right} || {} <= 1)", ours.extent.clone().unwrap_or(Known(2))))
                }
            }
        }
        self.suffix.is_empty().then_some(conditions)
    }
}

impl Body<'_, '_> {
    pub fn subscripted(&mut self, mut place: Place, subscripts: &[Argument]) -> Step<Place> {
        let axes = std::mem::take(&mut place.axes);
        place.descriptor = None;
        place.presence = None;
        if subscripts.len() != axes.len() {
            return Err(format!("an array of rank {} has {} subscripts", axes.len(), subscripts.len()));
        }
        for (axis, subscript) in axes.iter().zip(subscripts) {
            let first = if let Node::Range(parts) = &subscript.value.node {
                let [start, end, step] =
                    parts.each_ref().map(|part| part.as_ref().map(|part| self.number(part)).transpose());
                let (start, step) = (start?.unwrap_or(axis.lower.clone()), step?.unwrap_or(Known(1)));
                let upper = axis.extent.as_ref().map(|extent| axis.lower.minus(&Known(1)).plus(extent));
                let end = end?.or(upper).ok_or("the last upper bound of an assumed-size array must be given")?;
                let extent = Some(Number::count(&start, &end, &step));
                place.axes.push(Axis { lower: Known(1), extent, stride: axis.stride.times(&step) });
                start
            } else {
                self.number(&subscript.value)?
            };
            place.offset = place.offset.plus(&place.scaled(first.minus(&axis.lower), &axis.stride));
        }
        if place.axes.is_empty() {
            place = Place::new(place.ty, format!("{}[{}]{}", place.base, place.offset, place.suffix), Vec::new());
        }
        Ok(place)
    }

    pub fn member(&mut self, mut place: Place, name: &str) -> Step<Place> {
        let component = self.program.component(place.ty, name);
        if let Some(component) = component.filter(|component| component.is_deferred()) {
            if !place.axes.is_empty() {
                return Err(format!("`{name}` is allocatable, so it can't be taken from a whole array"));
            }
            let view = format!("{}._{name}.view()", place.base);
            return Ok(Place::viewed(component.ty, &view, component.bounds.len(), component.is("allocatable")));
        }
        let (ty, bounds) = match (place.ty, component) {
            (Type::Complex(kind), _) if name == "re" || name == "im" => (Type::Real(kind), Vec::new()),
            (_, Some(component)) => (component.ty, self.program.constant_bounds(component).unwrap_or_default()),
            _ => return Err(format!("{} has no data component `{name}`", self.program.describe(place.ty))),
        };
        if place.axes.is_empty() {
            return Ok(Place::with_bounds(ty, format!("{}._{name}", place.base), &bounds));
        }
        if !bounds.is_empty() {
            return unsupported("an array component of an array section in device code");
        }
        place.axes.iter_mut().for_each(|axis| axis.lower = Known(1));
        Ok(Place { ty, suffix: format!("{}._{name}", place.suffix), descriptor: None, presence: None, ..place })
    }
}
