//! A kernel's parameters by the names and shapes that its source gives them, in each language.

use super::array::{Array, Axis, Notation, dense_axes};
use crate::number::{Element, little_endian};
use warpsight_engine::Launch;
use warpsight_sass::{SourceLine, names};
use warpsight_source::{Language, Source, Statement, StatementKind, Variable, arguments};

/// Numba passes an array as five words, of which the last is its address, then its extents and its strides in bytes.
const NUMBA_HEADER: usize = 5;
/// Triton adds two pointers of its own.
const TRITON_SCRATCH: usize = 2;

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    /// Its place among the bytes of all the parameters.
    pub bytes: std::ops::Range<u32>,
    /// Its type, if it is a number.
    pub element: Option<Element>,
    pub array: Option<Array>,
}

/// One that has no name is called by its position, from 0.
pub fn of(launch: &Launch, source: Option<(&Source, &SourceLine)>) -> Vec<Parameter> {
    let kernel = &launch.program.kernel;
    let types = names::parameter_types(&kernel.name).unwrap_or_default();
    let name = names::readable(&kernel.name);
    let name = name.split('<').next().and_then(|path| path.rsplit("::").next()).unwrap_or_default();
    let reader = Reader { launch, types };
    match source {
        Some((source, at)) if at.file.ends_with(".py") => reader.python(&python_names(source, name, at.line)),
        Some((source, at)) if let Some(function) = function_named(source, name, at.line) => match source.language {
            Language::Cpp => reader.cpp(&function.declares),
            Language::Fortran => reader.fortran(source, function, name),
        },
        _ => reader.cpp(&[]),
    }
}

fn function_named<'a>(source: &'a Source, name: &str, line: u32) -> Option<&'a Statement> {
    let line = source.line_span(line);
    source.statements.iter().find(|statement| {
        let is_there = statement.span.start < line.end && line.start < statement.span.end;
        statement.kind == StatementKind::Function && is_there && after_name(source, statement, name).is_some()
    })
}

/// A function's text from its first parameter on.
fn after_name<'a>(source: &'a Source, function: &Statement, name: &str) -> Option<&'a str> {
    let text = source.slice(&function.span);
    let header = text.split('{').next()?;
    let is_after_name = |&(at, _): &(usize, &str)| {
        let last_word = warpsight_source::words(&header[..at]).last();
        last_word.is_some_and(|word| source.language.same_name(word, name))
    };
    header.match_indices('(').find(is_after_name).map(|(at, _)| &text[at + 1..])
}

/// Without Triton's compile-time ones.
fn python_names(source: &Source, name: &str, line: u32) -> Vec<String> {
    let opening = format!("def {name}(");
    let start = source.slice(&(0..source.line_span(line).end)).rfind(&opening).or(source.text.find(&opening));
    let listed = start.and_then(|start| arguments(&source.text[start + opening.len()..], '#')).unwrap_or_default();
    let at_run_time = listed.iter().filter(|parameter| !parameter.contains("constexpr"));
    at_run_time.filter_map(|parameter| warpsight_source::words(parameter).next()).map(String::from).collect()
}

/// The arguments of `Array<float, 2, C>` or `ws::View<float, 2>`.
fn element_and_rank(ty: &str, template: &str) -> Option<(Option<Element>, usize)> {
    let mut arguments = ty.strip_prefix(template)?.trim_end_matches('>').split(',').map(str::trim);
    let element = Element::named(arguments.next()?);
    Some((element, arguments.next()?.trim_start_matches("(int)").parse().ok()?))
}

struct Reader<'a> {
    launch: &'a Launch<'a>,
    /// Empty if the kernel's name does not hold them.
    types: Vec<String>,
}

impl Reader<'_> {
    fn count(&self) -> usize {
        self.launch.program.kernel.parameters.len()
    }

    /// Up to eight bytes of the parameter at a position.
    fn word(&self, position: usize, word: usize) -> Option<u64> {
        let parameter = self.launch.program.kernel.parameters.get(position)?;
        let bytes = self.launch.parameters.get(parameter.offset as usize..)?.get(..parameter.bytes as usize)?;
        bytes.chunks(8).nth(word).map(little_endian)
    }

    fn plain(&self, position: usize, name: Option<&str>, ty: Option<&str>) -> Parameter {
        let place = self.launch.program.kernel.parameters[position];
        let name = name.map_or(position.to_string(), String::from);
        let pointee = ty.and_then(|ty| ty.trim_end_matches(" restrict").strip_suffix('*'));
        let is_pointer = |&address: &u64| {
            place.bytes == 8 && (pointee.is_some() || self.launch.memory.holding(address, 0).is_some())
        };
        let start = self.word(position, 0).filter(is_pointer);
        let array = start.map(|start| Array::flat(&name, start, pointee.and_then(Element::named)));
        Parameter { name, bytes: place.offset..place.offset + place.bytes, element: ty.and_then(Element::named), array }
    }

    fn cpp(&self, declared: &[Variable]) -> Vec<Parameter> {
        let parameter = |position: usize| {
            let variable = declared.get(position).filter(|_| declared.len() == self.count());
            let written = variable.map(|it| format!("{}{}", it.element, if it.is_pointer { "*" } else { "" }));
            let ty = self.types.get(position).or(written.as_ref());
            self.plain(position, variable.map(|variable| &*variable.name), ty.map(String::as_str))
        };
        (0..self.count()).map(parameter).collect()
    }

    fn python(&self, names: &[String]) -> Vec<Parameter> {
        if self.types.is_empty() {
            return self.triton(names);
        }
        let mut parameters = Vec::new();
        let mut position = 0;
        for (index, ty) in self.types.iter().enumerate() {
            let name = names.get(index).cloned().unwrap_or(index.to_string());
            let Some((element, rank)) = element_and_rank(ty, "Array<") else {
                // Any other type takes an unknown number of positions.
                if Element::named(ty).is_none() || position >= self.count() {
                    break;
                }
                parameters.push(self.plain(position, Some(&name), Some(ty)));
                position += 1;
                continue;
            };
            let Some(array) = self.numba_array(position, &name, element, rank) else { break };
            parameters
                .push(Parameter { array: Some(array), ..self.plain(position + NUMBA_HEADER - 1, Some(&name), None) });
            position += NUMBA_HEADER + 2 * rank;
        }
        parameters
    }

    fn numba_array(&self, position: usize, name: &str, element: Option<Element>, rank: usize) -> Option<Array> {
        let field = |field: usize| self.word(position + field, 0).map(|word| word as i64);
        let item_bytes = field(NUMBA_HEADER - 2)?;
        let axis = |axis: usize| {
            let stride = field(NUMBA_HEADER + rank + axis)?.checked_div(item_bytes)?;
            Some(Axis { lower: 0, extent: field(NUMBA_HEADER + axis), stride })
        };
        let axes = (0..rank).map(axis).collect::<Option<_>>()?;
        Some(Array { axes, notation: Notation::Python, ..Array::flat(name, field(NUMBA_HEADER - 1)? as u64, element) })
    }

    /// Triton leaves out an integer that is 1, so then only the names before the first integer are sure.
    fn triton(&self, names: &[String]) -> Vec<Parameter> {
        let leading_pointers = (0..self.count()).take_while(|&at| self.plain(at, None, None).array.is_some()).count();
        let sure = if names.len() + TRITON_SCRATCH == self.count() { names.len() } else { leading_pointers };
        let name = |position: usize| names.get(position).filter(|_| position < sure).map(String::as_str);
        (0..self.count()).map(|position| self.plain(position, name(position), None)).collect()
    }

    fn fortran(&self, source: &Source, function: &Statement, name: &str) -> Vec<Parameter> {
        let listed = after_name(source, function, name).and_then(|text| arguments(text, '!')).unwrap_or_default();
        let names: Vec<_> = listed.iter().filter_map(|dummy| warpsight_source::words(dummy).next()).collect();
        if names.len() != self.count() {
            return self.cpp(&[]);
        }
        let plain =
            |position: usize| self.plain(position, Some(names[position]), self.types.get(position).map(|ty| &**ty));
        let value_of = |name: &str| {
            let position = names.iter().position(|known| known.eq_ignore_ascii_case(name))?;
            match plain(position).array {
                Some(reference) => self.launch.memory.read(reference.start, 4).map(|bytes| little_endian(&bytes)),
                None => self.word(position, 0),
            }
        };
        let parameter = |position: usize| {
            let mut parameter = plain(position);
            let Some((_, variable)) = source.variable(names[position], function.span.end - 1) else { return parameter };
            if let Some(array) = self.assumed_shape(position, variable) {
                parameter.array = Some(array);
            } else if let Some(array) = &mut parameter.array {
                array.notation = Notation::Fortran;
                array.axes = declared_axes(source, variable, &value_of).unwrap_or_default();
            }
            parameter
        };
        (0..self.count()).map(parameter).collect()
    }

    /// Our translation passes its address, then a lower bound, an extent and a stride for each axis.
    fn assumed_shape(&self, position: usize, variable: &Variable) -> Option<Array> {
        let (element, rank) = element_and_rank(self.types.get(position)?, "ws::View<")?;
        let axis = |axis: usize| {
            let field = |field: usize| self.word(position, 1 + 3 * axis + field).map(|word| word as i64);
            let lower = *variable.lower_bounds.iter().rev().nth(axis)?;
            Some(Axis { lower: lower?, extent: field(1), stride: field(2)? })
        };
        let axes = (0..rank).map(axis).collect::<Option<_>>().unwrap_or_default();
        Some(Array {
            axes,
            notation: Notation::Fortran,
            ..Array::flat(&variable.name, self.word(position, 0)?, element)
        })
    }
}

/// In the order in which its subscripts are written.
pub fn declared_axes(source: &Source, variable: &Variable, known: &dyn Fn(&str) -> Option<u64>) -> Option<Vec<Axis>> {
    let bounds = variable.extents.iter().enumerate().rev().map(|(dimension, upper)| {
        let upper = source.constant_given(upper, known).map(|upper| upper as i64);
        match variable.lower_bounds.get(dimension) {
            Some(&lower) => (lower, lower.zip(upper).map(|(lower, upper)| upper.saturating_sub(lower) + 1)),
            None => (Some(0), upper),
        }
    });
    let mut axes = dense_axes(bounds)?;
    if source.language == Language::Cpp {
        axes.reverse();
    }
    Some(axes)
}
