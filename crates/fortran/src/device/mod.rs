//! Writes CUDA C++ for kernels, for `!$cuf kernel do` loops, and for what they call and use.
//!
//! Kernels, shared arrays and module data keep the names that the user wrote, since reports show them.
//! Every other name starts with an underscore, which no Fortran name does.

mod arrays;
mod body;
mod calls;
mod cuda;
mod expression;
mod intrinsics;
mod loop_kernel;
mod masks;
mod place;
mod pointers;
mod random;
mod statement;
mod tables;
mod transformations;
mod value;
mod variables;

pub use loop_kernel::{LoopKernel, Passing};

use crate::constant::element_count;
use crate::reader::Line;
use crate::symbols::{GLOBAL, Key, Memory, Program, ScopeId, Type, VariableId};
use crate::syntax::Kind;
use crate::{Error, GENERATED, Step, unsupported};
use body::Body;
use std::collections::{BTreeMap, BTreeSet};

/// Names that C++ or CUDA's headers have taken. Ours get an underscore at the end.
const RESERVED: &str = "alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl concept \
    const constexpr continue decltype default defined delete do double else enum explicit export extern false float for \
    friend goto if inline int long main mutable namespace new noexcept not not_eq nullptr operator or or_eq private \
    protected public register requires restrict return short signed sizeof static struct switch template this throw \
    true try typedef typeid typename typeof union unsigned using virtual void volatile while xor xor_eq ws std dim3 \
    uint ulong ushort size_t stdin stdout stderr timezone daylight signgam abort exit free sincos printf NULL \
    int2 int3 int4 float2 float3 float4 double2 double3 double4 threadIdx blockIdx blockDim gridDim warpSize";
const DEEPEST_TYPE: usize = 32;

pub struct Device<'a> {
    program: &'a Program,
    headers: String,
    kept_names: BTreeSet<String>,
    types: BTreeSet<ScopeId>,
    /// Types and data, each after what it needs.
    declarations: String,
    definitions: String,
    wanted: Vec<ScopeId>,
    /// The address of each kernel, as C++.
    kernel_addresses: Vec<(Key, String)>,
    kernel_names: BTreeSet<String>,
    /// The kernels that need a stub from these files: their own, and those in C++.
    pub kernels: Vec<ScopeId>,
    /// By the statement of the directive.
    pub loops: BTreeMap<usize, LoopKernel>,
    /// Module variables that device code names, with their C++ names.
    pub symbols: Vec<(VariableId, String)>,
}

fn line_directive(line: &Line) -> String {
    format!("#line {} \"{}\"\n", line.number.max(1), line.file)
}

impl<'a> Device<'a> {
    pub fn new(program: &'a Program) -> Self {
        Device {
            program,
            headers: String::new(),
            kept_names: BTreeSet::new(),
            types: BTreeSet::new(),
            declarations: String::new(),
            definitions: String::new(),
            wanted: Vec::new(),
            kernel_addresses: Vec::new(),
            kernel_names: BTreeSet::new(),
            kernels: Vec::new(),
            loops: BTreeMap::new(),
            symbols: Vec::new(),
        }
    }

    pub fn translate_kernels(&mut self) -> Result<(), Error> {
        let program = self.program;
        for (id, scope) in program.scopes.iter().enumerate() {
            let is_own_kernel = scope.header.is_kernel() && program.is_own(id);
            if is_own_kernel && !scope.is_interface_body {
                self.kernels.push(id);
                Body::new(self, id).procedure()?;
            } else if let Some(name) = program.foreign_name(id).filter(|_| is_own_kernel) {
                self.kernels.push(id);
                let line = &program.statements[scope.first].line;
                Body::new(self, id).foreign(name).map_err(|message| line.error(message))?;
            } else if self.is_exported(id) {
                self.procedure_name(id);
            }
        }
        let mut at = program.first_own;
        while let Some(statement) = program.statements.get(at) {
            let scope = program.scope_of[at];
            if let Kind::LoopKernel(depth, _, clauses) = &statement.kind
                && program.enclosing(scope).all(|outer| program.scopes[outer].header.runs_on_host())
            {
                let kernel = Body::new(self, scope).loop_kernel(at, depth.as_ref(), clauses.as_ref())?;
                let directive = std::mem::replace(&mut at, kernel.last);
                self.loops.insert(directive, kernel);
            }
            at += 1;
        }
        if program.is_unit {
            self.define_module_data();
        }
        let mut done = 0;
        while let Some(&procedure) = self.wanted.get(done) {
            Body::new(self, procedure).procedure()?;
            done += 1;
        }
        Ok(())
    }

    /// Whether it is a device procedure that another unit, or C++, may call by its name.
    fn is_exported(&self, id: ScopeId) -> bool {
        let scope = &self.program.scopes[id];
        let has_global_name = scope.parent == Some(GLOBAL) || scope.header.binding.is_some();
        let is_definition = self.program.is_own(id) && !scope.is_interface_body;
        self.program.is_unit && scope.header.has("device") && has_global_name && is_definition
    }

    /// Another unit's kernels may name any of it.
    fn define_module_data(&mut self) {
        let program = self.program;
        for &module in program.modules.values().filter(|&&module| program.is_own(module)) {
            for (id, variable) in program.variables_of(module) {
                if variable.memory != Memory::Host && !variable.is("parameter") {
                    // What device code can't have is refused in the unit that uses it.
                    let _ = self.symbol(id);
                }
            }
        }
    }

    pub fn needs_curand(&self) -> bool {
        self.headers.contains(random::HEADER)
    }

    fn include(&mut self, header: &str) {
        if !self.headers.contains(header) {
            self.headers += header;
        }
    }

    /// What the support library must be able to find: kernels, module data, and external procedures that take twins.
    fn registrations(&self, binders: &[String]) -> String {
        let program = self.program;
        let mut known = self.kernel_addresses.clone();
        for (id, name) in &self.symbols {
            let variable = &program.variables[*id];
            if program.is_own(variable.scope) {
                known.push((program.variable_key(variable), format!("(const void *)&{name}")));
            }
        }
        for (id, scope) in program.scopes.iter().enumerate().filter(|&(id, _)| program.is_unit && program.is_own(id)) {
            let has_global_name = scope.parent == Some(GLOBAL) || scope.header.binding.is_some();
            let takes_twins = program.dummies(id).any(|(_, dummy)| dummy.memory != Memory::Host);
            if has_global_name && takes_twins && !scope.is_interface_body && scope.header.runs_on_host() {
                known.push((program.scope_key(id), "\"Fortran\"".into()));
            }
        }
        let addresses = known.iter().map(|(key, address)| format!("wsf_register({key}LL, {address});\n"));
        addresses.chain(binders.iter().map(|binder| format!("wsf_register_binder({binder});\n"))).collect()
    }

    pub fn finish(self, binders: &[String]) -> String {
        let registrations = self.registrations(binders);
        if registrations.is_empty() && self.definitions.is_empty() {
            return String::new();
        }
        let undefined: String = self.kept_names.iter().map(|name| format!("#undef {name}\n")).collect();
        let binders: String = binders.iter().map(|binder| format!("extern \"C\" void {binder}();\n")).collect();
        format!(
            "{}#line 1 \"{GENERATED}/device.cuh\"\n{}{undefined}{}{}#line 1 \"{GENERATED}/tables.cu\"\n\
             {binders}__attribute__((constructor)) static void _register() {{\n{registrations}}}\n",
            self.headers,
            include_str!("../../support/device.cuh"),
            self.declarations,
            self.definitions,
        )
    }

    fn kept_name(&mut self, written: &str) -> String {
        let name = if RESERVED.split(' ').any(|word| word == written) { format!("{written}_") } else { written.into() };
        self.kept_names.insert(name.clone());
        name
    }

    /// Adds a kernel to the host's table, and returns its name and parameters.
    fn add_kernel(&mut self, key: Key, written: &str, mut parameters: Vec<String>) -> String {
        let mut name = self.kept_name(written);
        while !self.kernel_names.insert(name.clone()) {
            name.push('_');
        }
        // Another unit may have a kernel of this name. An empty last argument makes the two overloads.
        if self.program.is_unit {
            parameters.push(format!("ws::Unit<{}>", key as u32));
        }
        let parameters = parameters.join(", ");
        self.kernel_addresses.push((key, format!("(const void *)static_cast<void (*)({parameters})>({name})")));
        format!("{name}({parameters})")
    }

    /// The name of a device procedure, which will be translated in its turn.
    fn procedure_name(&mut self, procedure: ScopeId) -> String {
        if !self.wanted.contains(&procedure) {
            self.wanted.push(procedure);
        }
        match self.is_exported(procedure) {
            true => self.linked_name(procedure),
            false => format!("_p{procedure}_{}", self.program.scopes[procedure].header.name),
        }
    }

    /// The name by which units know an external device procedure.
    fn linked_name(&self, procedure: ScopeId) -> String {
        let header = &self.program.scopes[procedure].header;
        header.binding.clone().unwrap_or_else(|| format!("_external_{}", header.name))
    }

    fn type_name(&mut self, ty: Type) -> Step<String> {
        self.nested_type_name(ty, 0)
    }

    fn nested_type_name(&mut self, ty: Type, depth: usize) -> Step<String> {
        let name = match ty {
            Type::Integer(1) | Type::Logical(1) => "signed char",
            Type::Integer(2) | Type::Logical(2) => "short",
            Type::Integer(4) | Type::Logical(4) => "int",
            Type::Integer(8) | Type::Logical(8) => "long long",
            Type::Real(4) => "float",
            Type::Real(8) => "double",
            Type::Complex(4) => "ws::Complex<float>",
            Type::Complex(8) => "ws::Complex<double>",
            Type::Derived(_) if depth == DEEPEST_TYPE => {
                return Err(format!("types may nest at most {DEEPEST_TYPE} deep"));
            }
            Type::Derived(scope) => return self.structure(scope, depth),
            _ => return unsupported(format_args!("data of {} in device code", self.program.describe(ty))),
        };
        Ok(name.into())
    }

    /// gfortran lays a type out as C does.
    fn structure(&mut self, scope: ScopeId, depth: usize) -> Step<String> {
        let (program, name) = (self.program, format!("_t{scope}"));
        if let Some(state) =
            random::state_type(&program.scopes[scope].written).filter(|_| program.scopes[scope].is_built_in)
        {
            self.include(random::HEADER);
            return Ok(state.into());
        }
        if self.types.contains(&scope) {
            return Ok(name);
        }
        if program.scopes[scope].is_extension {
            return unsupported("extended types in device code");
        }
        let mut members = String::new();
        for (_, component) in program.variables_of(scope) {
            if component.is_deferred() && !component.bounds.is_empty() {
                let (ty, rank) = (self.nested_type_name(component.ty, depth + 1)?, component.bounds.len());
                members += &format!("ws::Descriptor<{ty}, {rank}> _{}; ", component.name);
                continue;
            }
            let count = program.constant_bounds(component).and_then(|bounds| element_count(&bounds));
            let Some(count) = count.filter(|_| !component.is_deferred()) else {
                return unsupported(format_args!(
                    "the size or the attributes of the component `{}` in device code",
                    component.written
                ));
            };
            let extent = if component.bounds.is_empty() { String::new() } else { format!("[{count}]") };
            members += &format!("{} _{}{extent}; ", self.nested_type_name(component.ty, depth + 1)?, component.name);
        }
        self.types.insert(scope);
        self.declarations += &format!("struct {name} {{ {members}}};\n");
        Ok(name)
    }

    /// The name of a module's variable, or of its descriptor if it is allocatable.
    fn symbol(&mut self, id: VariableId) -> Step<String> {
        if let Some((_, name)) = self.symbols.iter().find(|(known, _)| *known == id) {
            return Ok(name.clone());
        }
        let variable = &self.program.variables[id];
        let (ty, name) = (self.type_name(variable.ty)?, self.kept_name(&variable.written));
        let space = if variable.memory == Memory::Constant { "__constant__" } else { "__device__" };
        let count = self.program.constant_bounds(variable).and_then(|bounds| element_count(&bounds));
        let declaration = match (variable.bounds.len(), count) {
            (0, _) if variable.is_deferred() => return unsupported("a module's allocatable scalar in device code"),
            (rank, _) if variable.is_deferred() => format!("__constant__ ws::View<{ty}, {rank}> {name}"),
            (0, _) => format!("{space} {ty} {name}"),
            (_, Some(count)) => format!("{space} {ty} {name}[{}]", count.max(1)),
            (_, None) => return unsupported(format_args!("the expressions in the bounds of `{}`", variable.written)),
        };
        self.declarations += &line_directive(&self.program.statements[variable.statement].line);
        let module = format!("_m{:x}", self.program.scope_key(variable.scope));
        let linkage = if self.program.is_own(variable.scope) { "" } else { "extern " };
        self.declarations += &format!("namespace {module} {{ {linkage}{declaration}; }}\n");
        self.symbols.push((id, format!("{module}::{name}")));
        self.symbol(id)
    }
}
