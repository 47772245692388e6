//! A kernel's definition in C++, with the arguments of its template.

use crate::case::{Case, Place};
use warpsight_source::{Expr, Function, Source, Span, Statement, StatementKind, Variable, list_after};

#[derive(Clone, Copy)]
pub struct Definition<'a> {
    /// Where it starts.
    pub place: Place<'a>,
    pub function: &'a Function,
    pub statement: &'a Statement,
    /// As the report has it, such as `tiled<float, 32>`.
    name: &'a str,
}

impl<'a> Definition<'a> {
    /// `None` in other languages, and for a kernel that a macro defines.
    pub fn of(case: &Case<'a>) -> Option<Definition<'a>> {
        let name = case.kernel.name.as_str();
        let bare = bare_name(name)?;
        case.places().into_iter().find_map(|place| {
            let source = place.source;
            let line = source.line_span(place.line);
            let function = source.functions.iter().find(|function| {
                let span = &source.statements[function.statement].span;
                function.is_kernel && function.name == bare && span.start < line.end && line.start < span.end
            })?;
            let statement = &source.statements[function.statement];
            let place = Place { line: source.line_of(statement.span.start), ..place };
            Some(Definition { place, function, statement, name })
        })
    }

    pub fn source(self) -> &'a Source {
        self.place.source
    }

    pub fn span(self) -> &'a Span {
        &self.statement.span
    }

    pub fn holds(self, place: Place) -> bool {
        let line = place.source.line_span(place.line);
        place.file == self.place.file && self.span().start < line.end && line.start < self.span().end
    }

    /// `None` if it is compiled only under some condition.
    pub fn first_statement(self) -> Option<&'a Statement> {
        let body = self.source().within(self.statement).find(|inner| inner.kind == StatementKind::Block)?;
        let first = self.source().within(body).find(|inner| !self.source().slice(&inner.span).starts_with('#'))?;
        let mut lines_before = self.source().slice(&(body.span.start..first.span.start)).lines();
        let is_condition =
            |line: &str| line.trim_start().strip_prefix('#').is_some_and(|rest| rest.trim_start().starts_with("if"));
        (!lines_before.any(is_condition)).then_some(first)
    }

    /// The argument that a parameter of its template has in this kernel.
    pub fn template_argument(self, parameter: &str) -> Option<&'a str> {
        let position = self.function.template_parameters.iter().position(|known| known.name == parameter)?;
        let arguments = list_after(self.name, self.name.find('<')?)?;
        self.name.get(arguments.items.get(position)?.clone())
    }

    /// The value of a constant expression in its body.
    pub fn constant(self, expr: &Expr) -> Option<u64> {
        // An argument may be written `(unsigned int)3` or `3ul`.
        let number = |name: &str| {
            let argument = self.template_argument(name)?;
            argument.rsplit(')').next()?.trim_end_matches(['u', 'l']).parse().ok()
        };
        self.source().constant_given(expr, &number)
    }

    /// Whether, in every launch, nothing else that the kernel was given pointed into a parameter's allocation.
    pub fn is_alone(self, case: &Case, parameter: &Variable) -> bool {
        let Some(position) = self.function.position_of(parameter) else { return false };
        let is_plain_pointer = self.source().slice(&self.function.parameters[position]).matches('*').count() == 1;
        // An edit changes every instance of a template.
        let mut instances = case.report.kernels.iter().filter(|other| bare_name(&other.name) == bare_name(self.name));
        is_plain_pointer && instances.all(|instance| !instance.aliased_parameters.contains(&(position as u32)))
    }
}

/// Without its namespaces and its template's arguments.
fn bare_name(name: &str) -> Option<&str> {
    name.split('<').next()?.rsplit("::").next()
}

#[cfg(test)]
mod tests {
    use super::super::fixture::Fixture;
    use super::*;
    use warpsight_report::Kernel;

    #[test]
    fn a_pointer_is_not_alone_if_it_overlaps_in_another_instance() {
        let mut fixture = Fixture::new("k<float>", "template <class T> __global__ void k(T *a, T *b) { *a = *b; }");
        let is_alone = |fixture: &Fixture| {
            fixture.with_case(|case| {
                let kernel = Definition::of(case).unwrap();
                kernel.is_alone(case, &kernel.statement.declares[0])
            })
        };
        assert!(is_alone(&fixture));
        fixture.add_kernel(Kernel { name: "k<int>".into(), aliased_parameters: [0].into(), ..Kernel::default() });
        assert!(!is_alone(&fixture));
    }

    #[test]
    fn a_statement_under_a_condition_of_the_preprocessor_is_not_the_first() {
        let has_first =
            |text| Fixture::new("k", text).with_case(|case| Definition::of(case).unwrap().first_statement().is_some());
        assert!(has_first("__global__ void k(int *a) {\n*a = 1;\n}"));
        assert!(!has_first("__global__ void k(int *a) {\n#ifndef NDEBUG\n*a = 1;\n#endif\n*a = 2;\n}"));
    }
}
