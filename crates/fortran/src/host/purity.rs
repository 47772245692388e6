//! nvfortran lets a `pure` procedure set a module's device data, and gfortran doesn't. Such a one loses the prefix.

use super::declarations::needs_twin;
use crate::symbols::{Memory, Program, ScopeId};
use crate::syntax::{Expr, Kind, Node, Statement};
use std::collections::BTreeSet;

fn statements(program: &Program, procedure: ScopeId) -> &[Statement] {
    let scope = &program.scopes[procedure];
    &program.statements[scope.first..scope.last]
}

/// A local with a twin counts too, as it must be saved.
fn has_side_effects(program: &Program, procedure: ScopeId) -> bool {
    let scope = &program.scopes[procedure];
    let sets_module_data = |statement: &Statement| {
        let Kind::Assign(left, _) = statement.kind.action() else { return false };
        let target = left.root().name().and_then(|name| program.variable(procedure, name));
        target.is_some_and(|target| target.memory != Memory::Host && program.scopes[target.scope].is("module"))
    };
    program.variables_of(procedure).any(|(_, local)| needs_twin(scope, local) && local.shape.is_some())
        || statements(program, procedure).iter().any(sets_module_data)
}

/// A call through a binding or a generic may reach any of them.
fn may_call(program: &Program, caller: ScopeId, callees: &BTreeSet<ScopeId>) -> bool {
    let has_subroutine =
        |module| callees.iter().any(|&id| program.scopes[id].is("subroutine") && program.outermost(id) == module);
    let names_one = |expr: &Expr| {
        expr.name().is_some_and(|name| program.procedures(caller, name).iter().any(|id| callees.contains(id)))
    };
    statements(program, caller).iter().any(|statement| match statement.kind.action() {
        Kind::Call(Expr { node: Node::Member(..), .. }, ..) if has_subroutine(program.outermost(caller)) => true,
        Kind::Call(callee, ..) if names_one(callee) => true,
        _ => statement.kind.expressions().iter().any(|expr| expr.any(&names_one)),
    })
}

/// The procedures that are called pure, and that gfortran must not be told so of.
pub fn impure_procedures(program: &Program) -> BTreeSet<ScopeId> {
    let is_called_pure = |&id: &ScopeId| {
        let scope = &program.scopes[id];
        scope.header.prefix("pure").is_some() && scope.header.runs_on_host() && !scope.is_interface_body
    };
    let (mut impure, mut pure): (BTreeSet<_>, BTreeSet<_>) =
        (0..program.scopes.len()).filter(is_called_pure).partition(|&id| has_side_effects(program, id));
    while !impure.is_empty() {
        let holds_one = |outer: ScopeId| impure.iter().any(|&id| program.scopes[id].parent == Some(outer));
        let found: Vec<_> =
            pure.iter().copied().filter(|&id| holds_one(id) || may_call(program, id, &impure)).collect();
        if found.is_empty() {
            break;
        }
        pure.retain(|id| !found.contains(id));
        impure.extend(found);
    }
    impure
}
