//! The symbol table: scopes, and what names mean in them.

use crate::syntax::{Expr, Header, Node, Statement};
use std::collections::{BTreeMap, BTreeSet};

pub type ScopeId = usize;
pub type VariableId = usize;
/// Names a kernel, a variable or a procedure to the support library. Every unit computes the same one.
pub type Key = u64;

/// FNV-1a, cut to fit a signed integer.
pub fn key_of(name: &str) -> Key {
    name.bytes().fold(0xcbf2_9ce4_8422_2325, |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
        >> 1
}

/// Numbers are kinds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Type {
    Integer(u8),
    Real(u8),
    Complex(u8),
    Logical(u8),
    Character,
    Derived(ScopeId),
    /// Not declared, or beyond us. That matters only if device code needs it.
    #[default]
    Unknown,
}

pub const INTEGER: Type = Type::Integer(4);
pub const LOGICAL: Type = Type::Logical(4);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Memory {
    #[default]
    Host,
    Device,
    Constant,
    Managed,
    Shared,
}

impl Memory {
    /// Whether the host must copy to read or write it.
    pub fn is_remote(self) -> bool {
        matches!(self, Memory::Device | Memory::Constant)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Variable {
    pub name: String,
    pub written: String,
    pub scope: ScopeId,
    pub statement: usize,
    pub ty: Type,
    /// A derived type's name in the declaration.
    pub type_name: Option<String>,
    pub is_typed: bool,
    pub bounds: Vec<Expr>,
    pub memory: Memory,
    /// `value`, `pointer` and so on. `intent(in)` is `in`.
    pub attributes: Vec<String>,
    pub initial: Option<Expr>,
    /// An integer parameter's value.
    pub value: Option<i64>,
    /// A real parameter's value and kind.
    pub real_value: Option<(f64, u8)>,
    /// A list of integer parameters, and the subscript of the first.
    pub elements: Vec<i64>,
    pub first_index: i64,
    /// Constant bounds, as they were known at the declaration.
    pub shape: Option<Vec<(i64, i64)>>,
}

impl Variable {
    pub fn is(&self, attribute: &str) -> bool {
        self.attributes.iter().any(|it| it == attribute)
    }

    /// Whether its bounds are those it is allocated or pointed with.
    pub fn is_deferred(&self) -> bool {
        self.is("allocatable") || self.is("pointer")
    }

    /// Whether its shape travels with it.
    pub fn has_descriptor(&self) -> bool {
        self.bounds.iter().any(|bound| matches!(bound.node, Node::Range([_, None, _])))
    }

    pub fn is_assumed_size(&self) -> bool {
        self.bounds.last().is_some_and(|bound| limits(bound).1.is_some_and(|upper| matches!(upper.node, Node::Star)))
    }
}

/// The lower and upper bound, where they are written.
pub fn limits(bound: &Expr) -> (Option<&Expr>, Option<&Expr>) {
    match &bound.node {
        Node::Range([lower, upper, _]) => (lower.as_deref(), upper.as_deref()),
        _ => (None, Some(bound)),
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entity {
    Variable(VariableId),
    Type(ScopeId),
    Procedure(ScopeId),
    /// One of a generic's procedures, which may be defined further down, by its name in that scope.
    Specific(ScopeId, String),
}

#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// For a construct or a type, only the keyword and any name.
    pub header: Header,
    pub written: String,
    pub parent: Option<ScopeId>,
    pub first: usize,
    pub last: usize,
    pub names: BTreeMap<String, Vec<Entity>>,
    /// In the order of declaration.
    pub variables: Vec<VariableId>,
    /// By first letter.
    pub implicit: [Option<Type>; 26],
    /// Names declared `public` (true) or `private`. The empty name holds the default.
    pub access: BTreeMap<String, bool>,
    pub saves_all: bool,
    pub is_interface_body: bool,
    pub is_extension: bool,
    pub holds_arrays: bool,
    pub is_built_in: bool,
    /// Whether a default real has 8 bytes.
    pub doubles: bool,
}

impl Scope {
    pub fn is(&self, keyword: &str) -> bool {
        self.header.keyword == keyword
    }

    pub fn is_procedure(&self) -> bool {
        self.is("subroutine") || self.is("function")
    }

    pub fn exports(&self, name: &str) -> bool {
        *self.access.get(name).or(self.access.get("")).unwrap_or(&true)
    }

    pub fn result_name(&self) -> Option<&String> {
        self.is("function").then(|| self.header.result.as_ref().unwrap_or(&self.header.name))
    }

    /// Whether this is a dummy argument or the result.
    pub fn is_passed(&self, name: &String) -> bool {
        self.header.dummies.contains(name) || self.result_name() == Some(name)
    }
}

/// Holds the program's top-level units.
pub const GLOBAL: ScopeId = 0;

#[derive(Default)]
pub struct Program {
    pub statements: Vec<Statement>,
    /// The scope of each statement. Those that open and close one are inside it.
    pub scope_of: Vec<ScopeId>,
    /// The statements before this one are of modules that are built in, or were compiled before.
    pub first_own: usize,
    /// Whether other Fortran files may be linked with these.
    pub is_unit: bool,
    /// Every module that a `use` names.
    pub used_modules: BTreeSet<String>,
    /// Those among them that the host's half must not name.
    pub omitted_modules: BTreeSet<String>,
    pub scopes: Vec<Scope>,
    pub variables: Vec<Variable>,
    pub modules: BTreeMap<String, ScopeId>,
    /// Procedures outside any module.
    pub externals: BTreeMap<String, ScopeId>,
}

/// What a designator such as `a(i, :)%b` stands for.
#[derive(Clone, Copy)]
pub struct Data<'a> {
    /// The variable or component named last.
    pub last: &'a Variable,
    pub rank: usize,
    pub memory: Memory,
}

impl Program {
    /// A scope and those around it, innermost first.
    pub fn enclosing(&self, scope: ScopeId) -> impl Iterator<Item = ScopeId> {
        std::iter::successors(Some(scope), |&scope| self.scopes[scope].parent)
    }

    /// Whether a scope is in the files being translated.
    pub fn is_own(&self, scope: ScopeId) -> bool {
        self.scopes[scope].first >= self.first_own
    }

    /// The program, module or external procedure that holds a scope.
    pub fn outermost(&self, scope: ScopeId) -> Option<ScopeId> {
        self.enclosing(scope).find(|&outer| self.scopes[outer].parent == Some(GLOBAL))
    }

    /// An interface body has the key of the procedure that it describes.
    pub fn scope_key(&self, id: ScopeId) -> Key {
        let scope = &self.scopes[id];
        match scope.parent {
            Some(parent) if parent != GLOBAL && !scope.is_interface_body => {
                key_of(&format!("{} {}", self.scope_key(parent), scope.header.name))
            }
            _ => key_of(scope.header.binding.as_ref().unwrap_or(&scope.header.name)),
        }
    }

    pub fn variable_key(&self, variable: &Variable) -> Key {
        key_of(&format!("{} {}", self.scope_key(variable.scope), variable.name))
    }

    /// The kind of a default real.
    pub fn real_kind(&self, scope: ScopeId) -> u8 {
        if self.scopes[scope].doubles { 8 } else { 4 }
    }

    pub fn lookup(&self, scope: ScopeId, name: &str) -> &[Entity] {
        self.enclosing(scope).find_map(|scope| self.scopes[scope].names.get(name)).map_or(&[], Vec::as_slice)
    }

    pub fn variable_id(&self, scope: ScopeId, name: &str) -> Option<VariableId> {
        self.lookup(scope, name).iter().find_map(|it| if let Entity::Variable(id) = it { Some(*id) } else { None })
    }

    pub fn variable(&self, scope: ScopeId, name: &str) -> Option<&Variable> {
        self.variable_id(scope, name).map(|id| &self.variables[id])
    }

    pub fn variables_of(&self, scope: ScopeId) -> impl Iterator<Item = (VariableId, &Variable)> {
        self.scopes[scope].variables.iter().map(|&id| (id, &self.variables[id]))
    }

    pub fn dummies(&self, procedure: ScopeId) -> impl Iterator<Item = (VariableId, &Variable)> {
        let names = self.scopes[procedure].header.dummies.iter();
        names.filter_map(move |name| self.variable_id(procedure, name)).map(|id| (id, &self.variables[id]))
    }

    pub fn result(&self, function: ScopeId) -> Option<&Variable> {
        self.variable(function, self.scopes[function].result_name()?)
    }

    pub fn derived_type(&self, scope: ScopeId, name: &str) -> Option<ScopeId> {
        let find = |scope: &ScopeId| {
            let entities = self.scopes[*scope].names.get(name)?;
            entities.iter().find_map(|it| if let Entity::Type(id) = it { Some(*id) } else { None })
        };
        // Device code knows `dim3` without a `use`.
        self.enclosing(scope).find_map(|scope| find(&scope)).or_else(|| self.modules.get("cudafor").and_then(find))
    }

    pub fn component(&self, ty: Type, name: &str) -> Option<&Variable> {
        let Type::Derived(ty) = ty else { return None };
        self.variables_of(ty).map(|(_, component)| component).find(|component| component.name == name)
    }

    /// Whether a type has allocatable or pointer components, at any depth.
    pub fn holds_arrays(&self, ty: Type) -> bool {
        matches!(ty, Type::Derived(scope) if self.scopes[scope].holds_arrays)
    }

    /// The procedures that a name may call: several if it is generic.
    pub fn procedures(&self, scope: ScopeId, name: &str) -> Vec<ScopeId> {
        let direct = |entity: &Entity| if let Entity::Procedure(id) = entity { Some(*id) } else { None };
        let mut found = Vec::new();
        for entities in self.enclosing(scope).filter_map(|scope| self.scopes[scope].names.get(name)) {
            for entity in entities {
                let procedure = match entity {
                    Entity::Specific(scope, name) => self.lookup(*scope, name).iter().find_map(direct),
                    _ => direct(entity),
                };
                found.extend(procedure.filter(|procedure| !found.contains(procedure)));
            }
            // Only a generic adds to one of the same name further out.
            if !entities.iter().any(|entity| matches!(entity, Entity::Specific(..))) {
                break;
            }
        }
        found
    }

    /// The procedure itself, or the one that an interface body describes.
    pub fn definition(&self, procedure: ScopeId) -> Option<ScopeId> {
        let scope = &self.scopes[procedure];
        if scope.is_interface_body { self.externals.get(&scope.header.name).copied() } else { Some(procedure) }
    }

    /// The C name of a procedure that only an interface describes.
    pub fn foreign_name(&self, procedure: ScopeId) -> Option<&String> {
        self.scopes[procedure].header.binding.as_ref().filter(|_| self.definition(procedure).is_none())
    }

    pub fn implicit_type(&self, scope: ScopeId, name: &str) -> Option<Type> {
        *self.scopes[scope].implicit.get(usize::from(name.bytes().next()?.checked_sub(b'a')?))?
    }

    /// `None` if it is not a designator of a declared variable.
    pub fn data(&self, scope: ScopeId, expr: &Expr) -> Option<Data<'_>> {
        match &expr.node {
            Node::Name(name) => {
                self.variable(scope, name).map(|last| Data { last, rank: last.bounds.len(), memory: last.memory })
            }
            Node::Member(base, name) => {
                let base = self.data(scope, base)?;
                let Some(last) = self.component(base.last.ty, name) else {
                    return matches!(base.last.ty, Type::Complex(_)).then_some(base);
                };
                let memory = if last.memory == Memory::Host { base.memory } else { last.memory };
                Some(Data { last, rank: base.rank + last.bounds.len(), memory })
            }
            Node::Apply(base, subscripts) => {
                let base = self.data(scope, base).filter(|base| !base.last.bounds.is_empty())?;
                let kept = subscripts.iter().filter(|it| self.is_section_subscript(scope, &it.value)).count();
                Some(Data { rank: base.rank.saturating_sub(base.last.bounds.len()) + kept, ..base })
            }
            _ => None,
        }
    }

    pub fn is_section_subscript(&self, scope: ScopeId, subscript: &Expr) -> bool {
        match &subscript.node {
            Node::Range(_) | Node::Constructor(..) => true,
            Node::Binary(..) | Node::Unary(..) | Node::Group(_) => {
                subscript.children().into_iter().any(|child| self.is_section_subscript(scope, child))
            }
            _ => self.data(scope, subscript).is_some_and(|data| data.rank > 0),
        }
    }

    pub fn describe(&self, ty: Type) -> String {
        match ty {
            Type::Integer(kind) => format!("integer({kind})"),
            Type::Real(kind) => format!("real({kind})"),
            Type::Complex(kind) => format!("complex({kind})"),
            Type::Logical(kind) => format!("logical({kind})"),
            Type::Character => "character".into(),
            Type::Derived(scope) => format!("type({})", self.scopes[scope].written),
            Type::Unknown => "an unknown type".into(),
        }
    }
}
