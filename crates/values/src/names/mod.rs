//! Names the memory that a launch uses, as its source does.

mod array;
mod parameters;

pub use array::Array;
pub use parameters::Parameter;

use crate::datum::{Datum, Holder};
use crate::number::{Element, Scalar, little_endian};
use crate::trace::Trace;
use array::Notation;
use warpsight_engine::{Allocation, AllocationKind, Launch};
use warpsight_report::words::number;
use warpsight_sass::isa::{Space, Value};
use warpsight_source::{Language, Source, Sources, Storage};

pub struct Names<'a> {
    launch: &'a Launch<'a>,
    source: Option<&'a Source>,
    /// Where the kernel's declarations are all visible.
    end_of_kernel: usize,
    pub parameters: Vec<Parameter>,
}

/// One number in memory.
#[derive(Clone)]
pub struct Named {
    /// Such as `tile[3][4]`.
    pub text: String,
    /// Such as `tile`.
    pub array: String,
    pub address: u64,
    pub scalar: Scalar,
}

/// A bare position would read as a value.
pub fn shown_name(name: &str) -> String {
    if name.parse::<usize>().is_ok() { format!("parameter_{name}") } else { name.into() }
}

impl<'a> Names<'a> {
    pub fn of(launch: &'a Launch<'a>, sources: &'a mut Sources) -> Self {
        let code = &launch.program.code;
        let outermost = code.sites[..code.body_length()].iter().find_map(|site| site.lines.last());
        let source = outermost.and_then(|at| Some((sources.get(&at.file)?, at)));
        let function =
            source.and_then(|(source, at)| source.function_at(source.line_span(at.line).end.checked_sub(2)?));
        Names {
            launch,
            source: source.map(|(source, _)| source),
            end_of_kernel: function.map_or(0, |function| function.span.end - 1),
            parameters: parameters::of(launch, source),
        }
    }

    /// A parameter by its name or position, or a module's variable.
    pub fn find(&self, name: &str) -> Option<Array> {
        let language = self.source.map_or(Language::Cpp, |source| source.language);
        let by_position = name.parse().ok().and_then(|position: usize| self.parameters.get(position));
        match by_position.or_else(|| self.parameters.iter().find(|it| language.same_name(&it.name, name))) {
            Some(parameter) => parameter.array.clone(),
            None => {
                let mut variables = self.launch.memory.live().filter_map(|allocation| self.variable(allocation));
                variables.find(|array| language.same_name(&array.name, name))
            }
        }
    }

    fn variable(&self, allocation: &Allocation) -> Option<Array> {
        let AllocationKind::Variable(name) = &allocation.kind else { return None };
        Some(self.declared(name, allocation.start, |storage| storage != Storage::Parameter))
    }

    fn declared(&self, name: &str, start: u64, is_its_storage: impl Fn(Storage) -> bool) -> Array {
        let flat = Array::flat(name, start, None);
        let Some(source) = self.source else { return flat };
        let before = source.statements.iter().rev().filter(|statement| statement.span.start < self.end_of_kernel);
        let mut variables = before.flat_map(|statement| &statement.declares);
        let Some(variable) =
            variables.find(|it| source.language.same_name(&it.name, name) && is_its_storage(it.storage))
        else {
            return flat;
        };
        Array {
            element: Element::named(&variable.element).filter(|_| !variable.is_pointer),
            axes: parameters::declared_axes(source, variable, &|_| None).unwrap_or_default(),
            notation: if source.language == Language::Fortran { Notation::Fortran } else { Notation::Cpp },
            is_scalar: variable.span.len() == name.len() && variable.extents.is_empty() && !variable.is_pointer,
            ..flat
        }
    }

    /// Of several parameters that point to one place, the one that `line` has is meant.
    fn array_at(&self, space: Space, address: u64, line: &str) -> Option<Array> {
        if let Space::Constant(bank) = space {
            let (name, start) = self.launch.module.constant_at(bank, address)?;
            return Some(self.declared(&name, start, |storage| storage == Storage::Constant));
        }
        if space == Space::Shared {
            let variable = self.launch.program.shared_variable_at(address as u32)?;
            return Some(self.declared(&variable.name, variable.start.into(), |storage| storage == Storage::Shared));
        }
        let allocation = self.launch.memory.holding(address, 1).filter(|_| space == Space::Global)?;
        let arrays = self.parameters.iter().filter_map(|parameter| parameter.array.as_ref());
        let is_on_line = |array: &Array| warpsight_source::words(line).any(|word| word == array.name);
        let within = arrays.filter(|array| allocation.range().contains(&array.start));
        let nearest = within.min_by_key(|array| (address.wrapping_sub(array.start), !is_on_line(array)));
        nearest.cloned().or_else(|| self.variable(allocation))
    }

    pub fn at(&self, space: Space, address: u64, seen_as: Scalar, line: &str) -> Named {
        if let Some(mut array) = self.array_at(space, address, line) {
            array.name = shown_name(&array.name);
            let (text, address, scalar) = array.number_at(address, seen_as);
            return Named { text, array: array.name, address, scalar };
        }
        let (start, array) = match (space, self.launch.memory.holding(address, 1)) {
            (Space::Global, Some(allocation)) => {
                (allocation.start, format!("a {}-byte buffer", number(allocation.bytes)))
            }
            (Space::Global, None) => (0, "global memory".into()),
            (Space::Shared, _) => (self.launch.shared_range().start.into(), "shared memory".into()),
            (Space::Local, _) => (self.launch.stack_range().start.into(), "the thread's stack".into()),
            (Space::Constant(_), _) => (0, "constant memory".into()),
        };
        let text = format!("byte {} of {array}", number(address.saturating_sub(start)));
        Named { text, array, address, scalar: seen_as }
    }

    /// A load or a store, and the same as the whole number that its array has there.
    pub fn in_memory(&self, trace: &Trace, datum: &Datum) -> Option<(Named, Datum)> {
        let (Holder::Load { transfer } | Holder::Store { transfer }) = datum.holder else { return None };
        let (space, address) = trace.address_of(datum)?;
        let at = trace.site(trace.transfer(transfer).step).line();
        let line = self.source.zip(at).map_or("", |(source, at)| source.line(at.line));
        let named = self.at(space, address, datum.scalar(), line);
        let offset = named.address.wrapping_sub(trace.address(transfer, datum.lane));
        let is_all_there =
            offset.saturating_add(named.scalar.bytes().into()) <= trace.transfer(transfer).op.bytes.into();
        // Loads of these spaces are known only by what their readers saw.
        let is_recorded = matches!(space, Space::Global | Space::Shared);
        let is_reinterpreted = datum.format.is_some() && datum.format != named.scalar.format();
        if is_all_there && is_recorded && !is_reinterpreted {
            return Some((named.clone(), trace.in_transfer(transfer, datum.lane, offset as u8, named.scalar)));
        }
        Some((Named { address, scalar: datum.scalar(), ..named }, *datum))
    }

    /// "alpha = 2", if the datum is a parameter that is a number, or is in a `__constant__` variable.
    pub fn parameter(&self, trace: &Trace, datum: &Datum) -> Option<String> {
        if let Holder::Constant { value: Value::Constant { bank: bank @ 1.., offset }, .. } = datum.holder {
            let named = self.at(Space::Constant(bank), offset.into(), datum.scalar(), "");
            let address = self.launch.constant_memory().start + named.address;
            let bytes = self.launch.memory.read(address, named.scalar.bytes().into())?;
            return Some(format!("{} = {}", named.text, named.scalar.show(little_endian(&bytes))));
        }
        let offset = trace.parameter_offset(datum)?;
        let parameter = self.parameters.iter().find(|it| it.bytes.contains(&offset) && it.array.is_none())?;
        let bytes = self.launch.parameters.get(parameter.bytes.start as usize..parameter.bytes.end as usize)?;
        let value = match parameter.element.filter(|element| element.members.is_empty()) {
            Some(element) => element.scalar.show(little_endian(bytes)),
            None if bytes.len() == usize::from(datum.scalar().bytes()) => datum.show(),
            None => return None,
        };
        Some(format!("{} = {value}", shown_name(&parameter.name)))
    }

    /// "x[3] = 100", or just "100" if it has no name.
    pub fn with_value(&self, trace: &Trace, datum: &Datum) -> String {
        let named = |datum: Datum| match trace.address_of(&datum) {
            Some((Space::Global | Space::Shared, _)) => {
                let (named, datum) = self.in_memory(trace, &datum)?;
                Some(format!("{} = {}", named.text, named.scalar.show(datum.bits)))
            }
            _ => self.parameter(trace, &datum),
        };
        trace.copies_of(*datum).find_map(named).unwrap_or_else(|| datum.show())
    }
}
