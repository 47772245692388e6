//! Generics that choose between procedures by whether their arguments are on the device.
//!
//! Without the `device` attribute those procedures look alike to gfortran. So each one that takes device data gets
//! one more argument, whose type stands for which of the others are on the device, and each call passes it.

use super::Rewrite;
use crate::symbols::{Entity, Memory, Program, ScopeId};
use crate::syntax::Argument;
use std::collections::BTreeMap;

pub const TAG: &str = "wsf_residence";
/// A type, and a value of it.
pub type Tag = (&'static str, &'static str);

const TAGS: [Tag; 8] = [
    ("logical(1)", ".true._1"),
    ("logical(2)", ".true._2"),
    ("logical(8)", ".true._8"),
    ("integer(1)", "0_1"),
    ("integer(2)", "0_2"),
    ("integer(16)", "0_16"),
    ("logical(16)", ".true._16"),
    ("complex(8)", "(0d0, 0d0)"),
];

pub fn tags(program: &Program) -> BTreeMap<ScopeId, Tag> {
    let residence = |id| program.dummies(id).map(|(_, it)| it.memory != Memory::Host).collect::<Vec<_>>();
    let types = |id| program.dummies(id).map(|(_, it)| (it.ty, it.bounds.len())).collect::<Vec<_>>();
    let mut tags = BTreeMap::new();
    let mut residences = Vec::new();
    for (id, scope) in program.scopes.iter().enumerate() {
        let declares =
            |entities: &[Entity]| entities.iter().any(|it| matches!(it, Entity::Specific(scope, _) if *scope == id));
        for (name, _) in scope.names.iter().filter(|(name, entities)| !name.contains('(') && declares(entities)) {
            let mut specifics = program.procedures(id, name);
            specifics.retain(|&it| program.scopes[it].header.runs_on_host() && !program.scopes[it].is_interface_body);
            let looks_like_another = |&a: &ScopeId| specifics.iter().any(|&b| a != b && types(a) == types(b));
            if !specifics.iter().any(looks_like_another) {
                continue;
            }
            // Every unit must give a procedure the same tag, whichever other modules it knows.
            if program.is_unit {
                residences.clear();
                specifics.retain(|&specific| program.outermost(specific) == program.outermost(id));
            }
            for (specific, own) in
                specifics.iter().map(|&it| (it, residence(it))).filter(|(_, own)| own.contains(&true))
            {
                let known = residences.iter().position(|it| *it == own);
                tags.extend(TAGS.get(known.unwrap_or(residences.len())).map(|&tag| (specific, tag)));
                residences.extend(known.is_none().then_some(own));
            }
        }
    }
    tags
}

impl Rewrite<'_> {
    /// Keeps those of `callees` that suit where the arguments are, and passes their tag.
    pub fn choose_by_residence(&mut self, callees: &mut Vec<ScopeId>, arguments: &[Argument]) {
        let Some(last) = arguments.last().filter(|_| callees.iter().any(|it| self.tags.contains_key(it))) else {
            return;
        };
        let memory = |expr| self.program.data(self.scope, expr).map_or(Memory::Host, |data| data.memory);
        // Managed data suits either, and prefers the device.
        let misfit = |&procedure: &ScopeId| {
            let each = arguments.iter().enumerate().map(|(at, argument)| {
                match (self.dummy(procedure, at, argument).map(|it| it.memory != Memory::Host), memory(&argument.value))
                {
                    (Some(false), Memory::Managed) => 1,
                    (Some(on_device), memory) if on_device == (memory != Memory::Host) => 0,
                    _ => arguments.len() + 1,
                }
            });
            each.sum::<usize>()
        };
        let least = callees.iter().map(misfit).min();
        callees.retain(|it| Some(misfit(it)) == least);
        if let Some((_, value)) = callees.iter().find_map(|it| self.tags.get(it)) {
            self.edits.push((last.span.end..last.span.end, format!(", {TAG}={value}")));
        }
    }
}
