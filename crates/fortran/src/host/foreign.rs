//! Device data as an argument of a procedure that no file here defines, such as a C function or MPI's.
//!
//! Such a procedure needs the twin's address. A function of `foreign.F90` returns a pointer to that, with the type and
//! the rank that the interface expects. Another unit's Fortran needs the variable's own address, and only the linked
//! program knows which it is, so the function also takes the procedure's key.

use super::Rewrite;
use crate::symbols::{Key, Memory, ScopeId, Type, Variable, key_of};
use crate::syntax::{Argument, Expr};
use crate::{Step, unsupported};

const HIGHEST_RANK: usize = 7;

impl Rewrite<'_> {
    /// The key of a procedure that is linked in from elsewhere, if this is a call of one.
    pub fn foreign_key(&self, name: &str, callees: &[ScopeId], is_subroutine: bool) -> Option<Key> {
        let program = self.program;
        let is_dummy =
            program.enclosing(self.scope).any(|scope| program.scopes[scope].header.dummies.iter().any(|it| it == name));
        let variable = program.variable(self.scope, name);
        if name.is_empty() || is_dummy || variable.is_some_and(|variable| variable.is("pointer")) {
            return None;
        }
        let Some(&first) = callees.first() else {
            let is_external = variable.is_some_and(|variable| variable.ty != Type::Character);
            return (is_subroutine || is_external).then(|| key_of(name));
        };
        let is_elsewhere =
            |&id: &ScopeId| program.definition(id).is_none() && program.scopes[id].header.prefix("module").is_none();
        callees.iter().all(is_elsewhere).then(|| program.scope_key(first))
    }

    /// Returns false if the argument goes as it would to Fortran.
    pub fn pass_address(&mut self, argument: &Argument, dummies: &[&Variable], callee: Key) -> Step<bool> {
        let value: &Expr = &argument.value;
        let Some(data) = self.program.data(self.scope, value).filter(|data| !data.last.is("value")) else {
            return Ok(false);
        };
        let wants_device = dummies.iter().any(|dummy| dummy.memory != Memory::Host);
        let needs_address = data.memory.is_remote() || data.memory == Memory::Managed && wants_device;
        let is_for_fortran =
            dummies.iter().any(|dummy| dummy.has_descriptor() || dummy.is_deferred() || dummy.is("value"));
        if !needs_address || is_for_fortran {
            return Ok(false);
        }
        let is_sequence = data.rank == 0 && !dummies.is_empty() && dummies.iter().all(|dummy| !dummy.bounds.is_empty());
        let rank = if is_sequence { 1 } else { data.rank };
        let ty = match data.last.ty {
            Type::Integer(kind @ (1 | 2 | 4 | 8)) => format!("integer{kind}"),
            Type::Logical(kind @ (1 | 4)) => format!("logical{kind}"),
            Type::Real(kind @ (4 | 8)) => format!("real{kind}"),
            Type::Complex(kind @ (4 | 8)) => format!("complex{kind}"),
            // An interface is made to take these unchecked.
            _ if dummies.iter().all(|dummy| is_unchecked(dummy)) => "integer1".into(),
            other => {
                let ty = self.program.describe(other);
                return unsupported(format_args!("passing device data of {ty} to this procedure"));
            }
        };
        if rank > HIGHEST_RANK {
            return unsupported(format_args!("passing a device array of rank {rank} to this procedure"));
        }
        self.edits.insert(0, (value.span.start..value.span.start, format!("wsf_foreign_{ty}_{rank}(")));
        self.insert(value.span.end, &format!(", {callee}_8)"));
        if data.memory == Memory::Managed {
            self.take_back_managed();
        }
        self.refer(value).map(|()| true)
    }

    pub fn take_back_managed(&mut self) {
        let call = "call wsf_take_back()".to_owned();
        if !self.after.contains(&call) {
            self.after.insert(0, call);
        }
    }
}

/// Whether a dummy of an interface takes an argument of any type and rank.
pub fn is_unchecked(dummy: &Variable) -> bool {
    let is_opaque =
        dummy.memory != Memory::Host && matches!(dummy.ty, Type::Derived(_) | Type::Unknown) && dummy.is_typed;
    let is_address = !dummy.is("value") && !dummy.has_descriptor() && !dummy.is_deferred() && !dummy.is("out");
    is_address && (is_opaque || dummy.is("any type"))
}
