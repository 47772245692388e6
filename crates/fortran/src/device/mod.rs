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
mod place;
mod statement;
mod value;
mod variables;

pub use loop_kernel::{LoopKernel, Passing};

use crate::constant::element_count;
use crate::reader::Line;
use crate::symbols::{Memory, Program, ScopeId, Type, VariableId};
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
    /// The address of each kernel, as C++. The host launches one by its place here.
    kernel_addresses: Vec<String>,
    kernel_names: BTreeSet<String>,
    pub kernels: BTreeMap<ScopeId, usize>,
    /// By the statement of the directive.
    pub loops: BTreeMap<usize, LoopKernel>,
    /// Module variables that device code names, with their C++ names. The host binds one by its place here.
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
            kernels: BTreeMap::new(),
            loops: BTreeMap::new(),
            symbols: Vec::new(),
        }
    }

    pub fn translate_kernels(&mut self) -> Result<(), Error> {
        let program = self.program;
        for (id, scope) in program.scopes.iter().enumerate() {
            if scope.header.is_kernel() && !scope.is_interface_body {
                self.kernels.insert(id, self.kernel_addresses.len());
                Body::new(self, id).procedure()?;
            } else if let Some(name) = program.foreign_name(id).filter(|_| !scope.header.runs_on_host()) {
                self.kernels.extend(scope.header.is_kernel().then_some((id, self.kernel_addresses.len())));
                Body::new(self, id)
                    .foreign(name)
                    .map_err(|message| program.statements[scope.first].line.error(message))?;
            }
        }
        for (at, statement) in program.statements.iter().enumerate() {
            if let Kind::LoopKernel(depth, _) = &statement.kind {
                let kernel = Body::new(self, program.scope_of[at]).loop_kernel(at, depth.as_ref())?;
                self.loops.insert(at, kernel);
            }
        }
        let mut done = 0;
        while let Some(&procedure) = self.wanted.get(done) {
            Body::new(self, procedure).procedure()?;
            done += 1;
        }
        Ok(())
    }

    pub fn finish(self) -> String {
        let undefined: String = self.kept_names.iter().map(|name| format!("#undef {name}\n")).collect();
        let kernels: String = self.kernel_addresses.iter().map(|address| format!("{address}, ")).collect();
        let symbols: String = self.symbols.iter().map(|(_, name)| format!("(const void *)&{name}, ")).collect();
        format!(
            "{}#line 1 \"{GENERATED}/device.cuh\"\n{}{undefined}{}{}#line 1 \"{GENERATED}/tables.cu\"\n\
             const void *wsf_kernels[] = {{{kernels}nullptr}};\nconst void *wsf_symbols[] = {{{symbols}nullptr}};\n",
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

    /// Adds a kernel to the host's table, and returns its name.
    fn add_kernel(&mut self, written: &str, parameters: &str) -> String {
        let mut name = self.kept_name(written);
        while !self.kernel_names.insert(name.clone()) {
            name.push('_');
        }
        self.kernel_addresses.push(format!("(const void *)static_cast<void (*)({parameters})>({name})"));
        name
    }

    /// The name of a device procedure, which will be translated in its turn.
    fn procedure_name(&mut self, procedure: ScopeId) -> String {
        if !self.wanted.contains(&procedure) {
            self.wanted.push(procedure);
        }
        format!("_p{procedure}_{}", self.program.scopes[procedure].header.name)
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
        self.declarations += &format!("namespace _m{} {{ {declaration}; }}\n", variable.scope);
        self.symbols.push((id, format!("_m{}::{name}", variable.scope)));
        self.symbol(id)
    }
}
