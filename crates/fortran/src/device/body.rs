//! One C++ function in the making.

use super::loop_kernel::Captures;
use super::masks::{Forall, Mask};
use super::place::Place;
use super::pointers::descriptor_type;
use super::statement::Construct;
use super::value::{Number, Value};
use super::{Device, line_directive};
use crate::constant::element_count;
use crate::symbols::{Memory, Program, ScopeId, Variable, VariableId};
use crate::syntax::Kind;
use crate::{Error, Step, unsupported};
use std::collections::{HashMap, HashSet};

pub struct Body<'d, 'a> {
    pub device: &'d mut Device<'a>,
    pub program: &'a Program,
    /// The procedure, or the scope that holds a loop kernel.
    pub owner: ScopeId,
    /// Where names are looked up now.
    pub scope: ScopeId,
    pub places: HashMap<VariableId, Place>,
    pub undeclared: HashMap<String, Place>,
    /// Variables whose declarations are being translated, to catch one that needs itself.
    pub declaring: HashSet<VariableId>,
    /// Variables are declared here when they are first used.
    pub prologue: String,
    pub code: String,
    pub constructs: Vec<Construct>,
    /// The counters of the implied `do`s being translated.
    pub counters: Vec<(String, Value)>,
    pub masks: Vec<Mask>,
    pub foralls: Vec<Forall>,
    pub dynamic_shared_end: Number,
    /// Only in a loop kernel.
    pub captures: Option<Captures>,
    pub depth: usize,
    names_made: usize,
}

pub const RESULT: &str = "_result";

pub fn local_name(id: VariableId, variable: &Variable) -> String {
    format!("_v{id}_{}", variable.name)
}

impl<'d, 'a> Body<'d, 'a> {
    pub fn new(device: &'d mut Device<'a>, owner: ScopeId) -> Self {
        Body {
            program: device.program,
            device,
            owner,
            scope: owner,
            places: HashMap::new(),
            undeclared: HashMap::new(),
            declaring: HashSet::new(),
            prologue: String::new(),
            code: String::new(),
            constructs: Vec::new(),
            counters: Vec::new(),
            masks: Vec::new(),
            foralls: Vec::new(),
            dynamic_shared_end: Number::Known(0),
            captures: None,
            depth: 0,
            names_made: 0,
        }
    }

    pub fn fresh(&mut self, stem: &str) -> String {
        self.names_made += 1;
        format!("_{stem}_{}", self.names_made)
    }

    pub fn procedure(mut self) -> Result<(), Error> {
        let (program, scope) = (self.program, &self.program.scopes[self.owner]);
        let line = &program.statements[scope.first].line;
        let signature = self.signature().map_err(|message| line.error(message))?;
        // Dynamic shared arrays lie in the order of their declarations, used or not.
        let shared = program.variables_of(self.owner).filter(|(_, variable)| variable.memory == Memory::Shared);
        let result = scope.result_name().and_then(|name| program.variable_id(self.owner, name));
        for id in shared.map(|(id, _)| id).chain(result) {
            self.variable(id)
                .map_err(|message| program.statements[program.variables[id].statement].line.error(message))?;
        }
        let inside = scope.first + 1..scope.last;
        let contains =
            |&at: &usize| program.scope_of[at] == self.owner && matches!(program.statements[at].kind, Kind::Contains);
        self.statements(inside.start..inside.clone().find(contains).unwrap_or(inside.end))?;
        let end = &program.statements[scope.last].line;
        let label = end.label.map(|label| format!("_label_{label}: ")).unwrap_or_default();
        let ending = format!("{}{label}{} }}\n", line_directive(end), self.return_statement());
        if !scope.header.is_kernel() {
            self.device.declarations += &format!("{}{signature};\n", line_directive(line));
        }
        self.device.definitions +=
            &format!("{}{signature} {{\n{}{}{ending}", line_directive(line), self.prologue, self.code);
        Ok(())
    }

    /// Declares a kernel or a device function that CUDA C++, or another unit, defines.
    pub fn foreign(mut self, name: &str) -> Step<()> {
        let (program, parameters) = (self.program, self.parameters()?.join(", "));
        let result = program.result(self.owner).map_or(Ok("void".into()), |result| self.result_type(result))?;
        let is_in_cpp = program.scopes[self.owner].header.binding.is_some();
        if is_in_cpp && program.dummies(self.owner).any(|(_, dummy)| dummy.has_descriptor()) {
            return unsupported(format_args!("passing an assumed-shape array to `{name}`, which is in C++"));
        }
        let is_kernel = program.scopes[self.owner].header.is_kernel();
        let space = if is_kernel { "__global__" } else { "__device__" };
        let declaration = format!("extern \"C\" {space} {result} {name}({parameters});\n");
        if !self.device.declarations.contains(&declaration) {
            self.device.declarations += &declaration;
        }
        if is_kernel {
            self.device.kernel_addresses.push((program.scope_key(self.owner), format!("(const void *){name}")));
        }
        Ok(())
    }

    fn parameters(&mut self) -> Step<Vec<String>> {
        self.program.dummies(self.owner).map(|(id, dummy)| self.parameter(id, dummy)).collect()
    }

    pub fn return_statement(&self) -> String {
        if self.program.scopes[self.owner].is("function") { format!("return {RESULT};") } else { "return;".into() }
    }

    fn signature(&mut self) -> Step<String> {
        let (program, scope) = (self.program, &self.program.scopes[self.owner]);
        if scope.header.prefix("cluster_dims").is_some() {
            return unsupported("thread block clusters (`cluster_dims`)");
        }
        let parameters = self.parameters()?;
        if !scope.header.is_kernel() {
            let result = program.result(self.owner).map_or(Ok("void".into()), |result| self.result_type(result))?;
            let linkage = if self.device.is_exported(self.owner) { "extern \"C\"" } else { "static" };
            let name = self.device.procedure_name(self.owner);
            return Ok(format!("{linkage} __device__ {result} {name}({})", parameters.join(", ")));
        }
        if scope.is("function") {
            return Err("a kernel must be a subroutine".into());
        }
        let mut bounds = String::new();
        if let Some(given) = scope.header.prefix("launch_bounds") {
            let numbers = given.arguments.iter().map(|it| program.constant(self.owner, it).map(|it| it.to_string()));
            let numbers = numbers.collect::<Option<Vec<_>>>().ok_or("`launch_bounds` needs constants")?;
            bounds = format!("__launch_bounds__({}) ", numbers.join(", "));
        }
        let head = self.device.add_kernel(program.scope_key(self.owner), &scope.written, parameters);
        Ok(format!("__global__ void {bounds}{head}"))
    }

    fn parameter(&mut self, id: VariableId, dummy: &Variable) -> Step<String> {
        let refused = ["external", "procedure", "class"].into_iter().find(|it| dummy.is(it));
        if let Some(attribute) = refused {
            return unsupported(format_args!("the {attribute} argument `{}` in device code", dummy.written));
        }
        let (ty, name) = (self.declared_type(dummy)?, local_name(id, dummy));
        Ok(match dummy.bounds.len() {
            rank if dummy.is_deferred() && self.program.scopes[self.owner].header.is_kernel() => {
                format!("{} {name}", descriptor_type(&ty, rank))
            }
            rank if dummy.is_deferred() => format!("{} *{name}", descriptor_type(&ty, rank)),
            0 if dummy.is("value") && dummy.is("optional") => format!("ws::Optional<{ty}> {name}"),
            0 if dummy.is("value") => format!("{ty} {name}"),
            _ if dummy.is("value") => {
                return unsupported(format_args!("passing the array `{}` by value", dummy.written));
            }
            rank if dummy.has_descriptor() => format!("ws::View<{ty}, {rank}> {name}"),
            _ => format!("{ty} *{name}"),
        })
    }

    pub fn result_type(&mut self, result: &Variable) -> Step<String> {
        let ty = self.declared_type(result)?;
        match self.program.constant_bounds(result).and_then(|bounds| element_count(&bounds)) {
            Some(_) if result.bounds.is_empty() && !result.is_deferred() => Ok(ty),
            Some(count) if !result.is_deferred() => Ok(format!("ws::Array<{ty}, {count}>")),
            _ => {
                unsupported(format_args!("the result `{}`, whose size is not constant, in device code", result.written))
            }
        }
    }
}
