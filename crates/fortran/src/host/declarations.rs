//! The specification part: CUDA's attributes go, twins are made, and device procedures leave a stub.

use super::generics::TAG;
use super::{Host, Rewrite};
use crate::symbols::{Memory, Program, Scope, ScopeId, Type, Variable, VariableId};
use crate::syntax::{Kind, Node, Statement};
use crate::token::tokens;
use crate::{Step, unsupported};

const CUDA_ATTRIBUTES: [&str; 7] = ["attributes", "device", "constant", "managed", "unified", "pinned", "shared"];
const DEVICE_MODULES: [&str; 2] = ["cudadevice", "cooperative_groups"];

/// The `flags` of `wsf_attach`, as in twins.h.
pub fn twin_flags(program: &Program, ty: Type, memory: Memory, has_value: bool) -> Step<u8> {
    let (is_managed, has_addresses) = (memory == Memory::Managed, program.holds_arrays(ty));
    if has_addresses && !is_managed {
        return unsupported("device data of a type with allocatable or pointer components, unless it is `managed`");
    }
    let has_defaults = matches!(ty, Type::Derived(ty) if program.variables_of(ty).any(|(_, it)| it.initial.is_some()));
    Ok(u8::from(is_managed) | u8::from(has_value || has_defaults) << 1 | u8::from(has_addresses) << 2)
}

impl Rewrite<'_> {
    /// nvfortran lets a program or a module share its name with something else, and gfortran doesn't.
    fn clashes(&self, name: &str) -> bool {
        self.program.scopes.iter().any(|scope| !scope.is_built_in && scope.names.contains_key(name))
    }

    /// Returns false if it is not a specification.
    pub fn specification(&mut self, kind: &Kind) -> bool {
        let (whole, scope) = (0..self.text.len(), &self.program.scopes[self.scope]);
        match kind {
            Kind::Header(header) => {
                let ours = header.prefixes.iter().filter(|prefix| prefix.name == "attributes");
                self.edits.extend(ours.map(|prefix| (prefix.span.clone(), String::new())));
                let dummies_end = self.text[header.name_span.end..].find(')').map(|at| header.name_span.end + at);
                if let Some(end) = dummies_end.filter(|_| self.tags.contains_key(&self.scope)) {
                    self.edits.push((end..end, format!(", {TAG}")));
                }
                if !scope.is_procedure() && self.clashes(&header.name) {
                    self.edits.push((header.name_span.clone(), format!("{}_unit", header.name)));
                }
            }
            Kind::End(what) if (what == "program" || what == "module") && self.clashes(&scope.header.name) => {
                self.edits.push((whole, "end".into()));
            }
            Kind::Use(used) if DEVICE_MODULES.contains(&used.module.as_str()) => {
                self.edits.push((whole, String::new()))
            }
            Kind::Use(used) if self.clashes(&used.module) => {
                self.edits.push((used.module_span.clone(), format!("{}_unit", used.module)));
            }
            Kind::Declaration(declaration) => {
                for attribute in declaration.attributes.iter().filter(|it| CUDA_ATTRIBUTES.contains(&it.name.as_str()))
                {
                    let span = if declaration.ty.is_some() { attribute.span.clone() } else { whole.clone() };
                    self.edits.push((span, String::new()));
                }
            }
            _ => return is_specification(kind),
        }
        true
    }
}

fn is_specification(kind: &Kind) -> bool {
    use Kind::*;
    matches!(
        kind,
        Header(_)
            | Use(_)
            | Implicit(_)
            | Declaration(_)
            | TypeDefinition(..)
            | Interface(_)
            | Procedures(_)
            | Specification(_)
    ) || matches!(kind, End(what) if ["type", "interface", "enum"].contains(&what.as_str()))
}

fn needs_twin(scope: &Scope, variable: &Variable) -> bool {
    variable.memory != Memory::Host
        && !variable.is_deferred()
        && !variable.is("parameter")
        && !scope.is_passed(&variable.name)
}

impl Host<'_> {
    /// Adds what belongs at the end of a specification part or of a module.
    pub fn before_statement(&mut self, at: usize, statement: &Statement) -> Step<()> {
        let (program, mut id) = (self.program, self.program.scope_of[at]);
        if matches!(statement.kind, Kind::Block | Kind::Associate(_)) {
            id = program.scopes[id].parent.unwrap_or(id);
        }
        let scope = &program.scopes[id];
        let is_statement_function = matches!(&statement.kind, Kind::Assign(left, _) if match &left.node {
            Node::Apply(name, arguments) => {
                name.name().is_some() && program.data(id, left).is_none() && arguments.iter().all(|it| it.value.name().is_some())
            }
            _ => false,
        });
        if is_specification(&statement.kind) || is_statement_function || scope.is("type") || scope.is("associate") {
            return Ok(());
        }
        let is_first = self.started.insert(id);
        if scope.is("module") && at == scope.last {
            self.module_binder(id, is_first)?;
        } else if is_first && !scope.is("module") && !scope.is_interface_body {
            if let Some((ty, _)) = self.tags.get(&id) {
                self.generated(&format!("{ty}, intent(in) :: {TAG}"));
            }
            let twinned: Vec<_> =
                program.variables_of(id).filter(|(_, variable)| needs_twin(scope, variable)).collect();
            // A twin is found by address, and the stack's addresses are reused.
            let is_on_stack =
                |it: &Variable| program.constant_bounds(it).is_some() && !it.is("save") && !scope.saves_all;
            for (_, variable) in twinned.iter().filter(|(_, it)| is_on_stack(it) && !scope.is("program")) {
                if scope.header.prefix("recursive").is_some() {
                    return unsupported(format_args!(
                        "`{}`, device data of fixed size in a recursive procedure",
                        variable.written
                    ));
                }
                self.write(&program.statements[variable.statement].line, &format!("save :: {}", variable.name));
            }
            twinned.into_iter().try_for_each(|(id, variable)| self.attach(id, variable))?;
        }
        Ok(())
    }

    fn symbol_number(&self, id: VariableId) -> Option<usize> {
        self.device.symbols.iter().position(|(known, _)| *known == id)
    }

    fn attach(&mut self, id: VariableId, variable: &Variable) -> Step<()> {
        let (program, name) = (self.program, &variable.name);
        if variable.memory == Memory::Shared {
            return Err(format!("`{}` is `shared`, which belongs in device code", variable.written));
        }
        let scope = &program.scopes[variable.scope];
        let is_in_data_statement = program.statements[scope.first..scope.last].iter().any(|it| {
            matches!(&it.kind, Kind::Specification(word) if word == "data")
                && tokens(&it.line.text).iter().any(|token| token.text == *name)
        });
        let flags =
            twin_flags(program, variable.ty, variable.memory, variable.initial.is_some() || is_in_data_statement)?;
        let symbol = self.symbol_number(id).map_or(-1, |number| number as i64);
        self.write(
            &program.statements[variable.statement].line,
            &format!("call wsf_attach({name}, {flags}, {symbol})"),
        );
        Ok(())
    }

    /// Only a module's own procedure can name all its variables. The library calls this one before each launch.
    fn module_binder(&mut self, module: ScopeId, lacks_contains: bool) -> Step<()> {
        let (program, binder) = (self.program, format!("wsf_bind_{module}"));
        if program.variables_of(module).all(|(_, variable)| variable.memory == Memory::Host) {
            return Ok(());
        }
        self.generated(&format!("{}subroutine {binder}() bind(c)", if lacks_contains { "contains\n" } else { "" }));
        for (id, variable) in program.variables_of(module) {
            if needs_twin(&program.scopes[module], variable) {
                self.attach(id, variable)?;
            } else if let Some(symbol) = self.symbol_number(id) {
                let (name, exists) = (&variable.name, if variable.is("pointer") { "associated" } else { "allocated" });
                self.generated(&format!(
                    "if ({exists}({name})) call wsf_bind_view({name}, lbound({name}, kind=8), {symbol})"
                ));
            }
        }
        self.generated("end subroutine");
        self.binders.push(binder);
        Ok(())
    }

    /// A kernel's stub launches it. A device procedure's keeps generics and `use` lists valid.
    pub fn stub(&mut self, id: ScopeId, has_body: bool) -> Step<()> {
        let (program, scope) = (self.program, &self.program.scopes[id]);
        let (header, line) = (&scope.header, &program.statements[scope.first].line);
        let prefix = ["elemental", "pure"].into_iter().find(|it| header.prefix(it).is_some() && !header.is_kernel());
        let result = header.result.as_ref().map(|name| format!(" result({name})")).unwrap_or_default();
        let dummies = header.dummies.join(", ");
        self.generated(&format!(
            "{} {} {}({dummies}){result}",
            prefix.unwrap_or_default(),
            header.keyword,
            header.name
        ));
        self.generated("use wsf_support");
        for at in (scope.first..scope.last).filter(|&at| program.scope_of[at] == id) {
            let Statement { kind, line, .. } = &program.statements[at];
            if matches!(kind, Kind::Use(_))
                || matches!(kind, Kind::Specification(word) if word == "import" && !has_body)
            {
                let mut rewrite = self.rewrite(at);
                rewrite.specification(kind);
                self.write(line, &rewrite.edited(0));
            }
        }
        for variable in program.dummies(id).map(|(_, dummy)| dummy).chain(program.result(id)) {
            self.write(line, &stub_declaration(program, scope, variable, prefix.is_some()));
        }
        match self.device.kernels.get(&id).filter(|_| has_body) {
            Some(number) => {
                for (_, dummy) in program.dummies(id) {
                    let name = &dummy.name;
                    self.generated(&match (dummy.is("value"), dummy.has_descriptor()) {
                        (true, _) if program.holds_arrays(dummy.ty) => {
                            return unsupported(format_args!(
                                "passing `{name}`, which has allocatable components, by value"
                            ));
                        }
                        (true, _) => format!("call wsf_pass_value({name})"),
                        (_, true) => format!("call wsf_pass_view({name})"),
                        _ => format!("call wsf_pass_address({name})"),
                    });
                }
                self.generated(&format!("call wsf_launch({number}, {})", u8::from(header.has("grid_global"))));
            }
            None if !has_body => {}
            None => self.write(
                line,
                &format!("error stop '{} is attributes(device), so the host cannot call it'", scope.written),
            ),
        }
        self.generated(&format!("end {}", header.keyword));
        Ok(())
    }
}

/// Only the type and the rank matter, and the bounds may name things that the host lacks.
fn stub_declaration(program: &Program, scope: &Scope, variable: &Variable, is_pure: bool) -> String {
    let is_result = scope.result_name() == Some(&variable.name);
    let ty = match (variable.ty, &variable.type_name) {
        (Type::Derived(ty), _) if program.scopes[ty].is_built_in && !scope.header.is_kernel() => "integer".into(),
        (Type::Derived(_), Some(name)) => format!("type({name})"),
        (Type::Unknown, _) => "character".into(),
        (ty, _) => program.describe(ty),
    };
    let intent = match () {
        _ if is_result => "",
        _ if variable.is("value") => ", value",
        _ if variable.is("in") || scope.is("function") => ", intent(in)",
        _ if is_pure || !scope.header.is_kernel() && (variable.is("out") || variable.is("inout")) => ", intent(inout)",
        _ => "",
    };
    let mut bounds = vec![if variable.has_descriptor() && !is_result { ":" } else { "1" }; variable.bounds.len()];
    if let Some(last @ &mut "1") = bounds.last_mut().filter(|_| !is_result) {
        *last = "*";
    }
    let contiguous = if variable.is("contiguous") { ", contiguous" } else { "" };
    let bounds = if bounds.is_empty() { String::new() } else { format!("({})", bounds.join(",")) };
    format!("{ty}{intent}{contiguous} :: {}{bounds}", variable.name)
}
