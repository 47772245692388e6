//! The specification part: CUDA's attributes go, twins are made, and device procedures leave a stub.

use super::foreign::is_unchecked;
use super::generics::TAG;
use super::libraries::{is_library, is_translated};
use super::{Host, Rewrite, USE_SUPPORT};
use crate::symbols::{Memory, Program, Scope, ScopeId, Type, Variable, VariableId};
use crate::syntax::{Attribute, Declaration, Kind, Node, Statement, Use};
use crate::token::tokens;
use crate::{Step, unsupported};

const CUDA_ATTRIBUTES: [&str; 7] = ["attributes", "device", "constant", "managed", "unified", "pinned", "shared"];
const DEVICE_MODULES: [&str; 3] = ["cudadevice", "cooperative_groups", "libm"];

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
        let program = self.program;
        let module = program.modules.get(name).copied();
        // Every unit must give a module the same name, so there only what the module itself holds can count.
        let counts = |id| !program.is_unit || module.is_none() || program.outermost(id) == module;
        let mut scopes = program.scopes.iter().enumerate();
        scopes.any(|(id, scope)| !scope.is_built_in && scope.names.contains_key(name) && counts(id))
    }

    /// A `use` of a library, without the procedures that the translator provides.
    fn library_use(used: &Use) -> String {
        let kept = used.names.iter().filter(|(_, theirs)| !is_translated(theirs) && !theirs.starts_with("curand_"));
        let constants =
            used.names.iter().filter(|(_, theirs)| theirs.starts_with("curand_") && used.module == "curand");
        let names: Vec<_> = kept.chain(constants).map(|(ours, theirs)| format!("{ours} => {theirs}")).collect();
        format!("use {}, only: {}", used.module, names.join(", "))
    }

    /// nvfortran lets a name be made `public` twice.
    fn drop_repeated_access(&mut self, listing: &Declaration) {
        let (program, scope) = (self.program, &self.program.scopes[self.scope]);
        let wanted = access(&listing.attributes);
        let mut known = Vec::new();
        let mut is_earlier = true;
        for at in scope.first..scope.last {
            match &program.statements[at].kind {
                Kind::Declaration(other) if std::ptr::eq(other, listing) => is_earlier = false,
                Kind::Declaration(other)
                    if program.scope_of[at] == self.scope && access(&other.attributes) == wanted =>
                {
                    known.extend(other.names.iter().filter(|_| is_earlier || other.ty.is_some()).map(|it| &it.name));
                }
                Kind::TypeDefinition(ty, attributes) if access(attributes) == wanted => known.push(&ty.name),
                _ => {}
            }
        }
        let new = listing.names.iter().filter(|listed| !known.contains(&&listed.name));
        let new: Vec<_> = new.map(|listed| self.written(&listed.span)).collect();
        if new.len() < listing.names.len() {
            let text = if new.is_empty() {
                String::new()
            } else {
                format!("{} :: {}", wanted.unwrap_or_default(), new.join(", "))
            };
            self.edits.push((0..self.text.len(), text));
        }
    }

    fn is_users(&self, module: &str) -> bool {
        self.program.modules.get(module).is_some_and(|&id| !self.program.scopes[id].is_built_in)
    }

    fn is_ours(&self, module: &str) -> bool {
        (is_library(module) || module == "curand_device") && !self.is_users(module)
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
            Kind::Use(used)
                if DEVICE_MODULES.contains(&used.module.as_str())
                    || self.program.omitted_modules.contains(&used.module) =>
            {
                self.edits.push((whole, String::new()))
            }
            Kind::Use(used) if used.only && self.is_ours(&used.module) => {
                self.edits.push((whole, Self::library_use(used)));
            }
            Kind::Use(used) if self.is_users(&used.module) && self.clashes(&used.module) => {
                self.edits.push((used.module_span.clone(), format!("{}_unit", used.module)));
            }
            Kind::Declaration(declaration) if declaration.ty.is_none() && access(&declaration.attributes).is_some() => {
                self.drop_repeated_access(declaration);
            }
            Kind::Declaration(declaration) => {
                // nvfortran ignores `value` on what is not an argument.
                let has_dummy = declaration.names.iter().any(|declared| scope.is_passed(&declared.name));
                let is_dropped = |name: &str| CUDA_ATTRIBUTES.contains(&name) || name == "value" && !has_dummy;
                for attribute in declaration.attributes.iter().filter(|attribute| is_dropped(&attribute.name)) {
                    let span = if declaration.ty.is_some() { attribute.span.clone() } else { whole.clone() };
                    self.edits.push((span, String::new()));
                }
            }
            _ => return is_specification(kind),
        }
        true
    }
}

/// `public` or `private`.
fn access(attributes: &[Attribute]) -> Option<&str> {
    attributes.iter().map(|attribute| attribute.name.as_str()).find(|name| ["public", "private"].contains(name))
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

pub fn needs_twin(scope: &Scope, variable: &Variable) -> bool {
    variable.memory != Memory::Host
        && (variable.is_typed || variable.ty != Type::Unknown)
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
        } else if is_first && scope.is_interface_body {
            for (_, dummy) in program.dummies(id).filter(|(_, dummy)| is_unchecked(dummy)) {
                self.generated(&format!("!GCC$ ATTRIBUTES NO_ARG_CHECK :: {}", dummy.name));
            }
        } else if is_first && !scope.is("module") && !scope.is("submodule") {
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

    /// The key of a variable that device code has a symbol for.
    fn symbol_key(&self, id: VariableId) -> Option<String> {
        let has_symbol = self.device.symbols.iter().any(|(known, _)| *known == id);
        has_symbol.then(|| format!("{}_8", self.program.variable_key(&self.program.variables[id])))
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
        let symbol = self.symbol_key(id).unwrap_or("-1_8".into());
        self.write(
            &program.statements[variable.statement].line,
            &format!("call wsf_attach({name}, {flags}, {symbol})"),
        );
        Ok(())
    }

    /// Only a module's own procedure can name all its variables. The library calls this one before each launch.
    fn module_binder(&mut self, module: ScopeId, lacks_contains: bool) -> Step<()> {
        let (program, binder) = (self.program, format!("wsf_bind_{:x}", self.program.scope_key(module)));
        if program.variables_of(module).all(|(_, variable)| variable.memory == Memory::Host) {
            return Ok(());
        }
        self.generated(&format!("{}subroutine {binder}() bind(c)", if lacks_contains { "contains\n" } else { "" }));
        for (id, variable) in program.variables_of(module) {
            if needs_twin(&program.scopes[module], variable) {
                self.attach(id, variable)?;
            } else if let Some(symbol) = self.symbol_key(id) {
                let (name, exists) = (&variable.name, if variable.is("pointer") { "associated" } else { "allocated" });
                self.generated(&format!(
                    "if ({exists}({name})) call wsf_bind_view({name}, lbound({name}, kind=8), {symbol})"
                ));
                self.generated(&format!("if (.not. {exists}({name})) call wsf_unbind_view({symbol})"));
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
        let prefix = ["elemental", "pure"].into_iter().find(|it| header.prefix(it).is_some());
        let result = header.result.as_ref().map(|name| format!(" result({name})")).unwrap_or_default();
        let dummies = header.dummies.join(", ");
        self.generated(&format!(
            "{} {} {}({dummies}){result}",
            prefix.unwrap_or_default(),
            header.keyword,
            header.name
        ));
        self.generated(USE_SUPPORT);
        for at in (scope.first..scope.last).filter(|&at| program.scope_of[at] == id) {
            let Statement { kind, line, .. } = &program.statements[at];
            if matches!(kind, Kind::Use(_))
                || matches!(kind, Kind::Specification(word) if word == "import" && !has_body)
            {
                let mut rewrite = self.rewrite(at);
                rewrite.standardize_names();
                rewrite.specification(kind);
                self.write(line, &rewrite.edited(0));
            }
        }
        for variable in program.dummies(id).map(|(_, dummy)| dummy).chain(program.result(id)) {
            self.write(line, &stub_declaration(program, scope, variable, prefix.is_some()));
        }
        match header.is_kernel() && has_body {
            true => {
                for (_, dummy) in program.dummies(id) {
                    let name = &dummy.name;
                    self.generated(&match (dummy.is("value"), dummy.has_descriptor()) {
                        (true, _) if program.holds_arrays(dummy.ty) => {
                            return unsupported(format_args!(
                                "passing `{name}`, which has allocatable components, by value"
                            ));
                        }
                        (true, _) if dummy.is("optional") => {
                            format!("call wsf_pass_optional({name}, storage_size({name}) / 8)")
                        }
                        (true, _) => format!("call wsf_pass_value({name})"),
                        (_, true) if dummy.is_deferred() => {
                            let exists = if dummy.is("pointer") { "associated" } else { "allocated" };
                            format!(
                                "if ({exists}({name})) then; call wsf_pass_view({name}, lbound({name}, kind=8)); \
                                 else; call wsf_pass_view(); end if"
                            )
                        }
                        (_, true) => format!("call wsf_pass_view({name})"),
                        _ => format!("call wsf_pass_address({name})"),
                    });
                }
                self.generated(&format!(
                    "call wsf_launch({}_8, {})",
                    program.scope_key(id),
                    u8::from(header.has("grid_global"))
                ));
            }
            false if !has_body => {}
            false => self.write(
                line,
                &format!("error stop '{} is attributes(device), so the host cannot call it'", scope.written),
            ),
        }
        self.generated(&format!("end {}", header.keyword));
        Ok(())
    }
}

fn is_only_on_device(program: &Program, ty: ScopeId) -> bool {
    program.outermost(ty).is_some_and(|module| DEVICE_MODULES.contains(&program.scopes[module].header.name.as_str()))
}

/// Only the type and the rank matter, and the bounds may name things that the host lacks.
fn stub_declaration(program: &Program, scope: &Scope, variable: &Variable, is_pure: bool) -> String {
    let is_result = scope.result_name() == Some(&variable.name);
    let ty = match (variable.ty, &variable.type_name) {
        (Type::Derived(ty), _) if is_only_on_device(program, ty) => "integer".into(),
        (Type::Derived(_), Some(name)) => format!("type({name})"),
        (Type::Unknown, _) => "character".into(),
        (ty, _) => program.describe(ty),
    };
    let intent = match () {
        _ if is_result => "",
        // A launch with no interface passes every argument by reference.
        _ if variable.is("value") && scope.header.is_kernel() => ", intent(in)",
        _ if variable.is("value") => ", value",
        _ if variable.is("in") || scope.is("function") => ", intent(in)",
        _ if is_pure || !scope.header.is_kernel() && (variable.is("out") || variable.is("inout")) => ", intent(inout)",
        _ => "",
    };
    let mut bounds = vec![if variable.has_descriptor() && !is_result { ":" } else { "1" }; variable.bounds.len()];
    if let Some(last @ &mut "1") = bounds.last_mut().filter(|_| !is_result) {
        *last = "*";
    }
    let kept = ["contiguous", "optional", "pointer", "allocatable"].into_iter().filter(|word| variable.is(word));
    let attributes: String = kept.filter(|_| !is_result).map(|word| format!(", {word}")).collect();
    let bounds = if bounds.is_empty() { String::new() } else { format!("({})", bounds.join(",")) };
    format!("{ty}{intent}{attributes} :: {}{bounds}", variable.name)
}
