//! Writes the host's half as standard Fortran.
//!
//! A device variable stays an ordinary variable, with a twin in device memory that the support library
//! finds by its address. So allocation, sections, bounds and argument passing remain the Fortran
//! compiler's work. We add a copy from the twin before a statement reads one, and to it after one writes.

mod actions;
mod declarations;
mod extensions;
mod foreign;
mod generics;
mod launches;
mod libraries;
mod purity;
mod transfers;

use crate::device::Device;
use crate::reader::Line;
use crate::symbols::{Program, ScopeId};
use crate::syntax::{Kind, Span, Statement};
use crate::{Error, GENERATED, Step, unsupported};
use std::collections::{BTreeMap, BTreeSet, HashSet};

pub const CUDAFOR: &str = include_str!("../../support/cudafor.F90");

struct Host<'a> {
    program: &'a Program,
    device: &'a Device<'a>,
    tags: &'a BTreeMap<ScopeId, generics::Tag>,
    text: String,
    /// Scopes whose executable part has begun.
    started: HashSet<ScopeId>,
    impure: BTreeSet<ScopeId>,
    binders: Vec<String>,
}

pub struct Half {
    pub text: String,
    /// The procedures that give modules' device data its twins.
    pub binders: Vec<String>,
    pub weak_procedures: Vec<String>,
}

const USE_SUPPORT: &str = "use wsf_support";

/// One statement being rewritten.
struct Rewrite<'a> {
    program: &'a Program,
    tags: &'a BTreeMap<ScopeId, generics::Tag>,
    scope: ScopeId,
    text: &'a str,
    before: Vec<String>,
    edits: Vec<(Span, String)>,
    after: Vec<String>,
}

pub fn translate(program: &Program, device: &Device) -> Result<Half, Error> {
    let tags = &generics::tags(program);
    let impure = purity::impure_procedures(program);
    let mut host =
        Host { program, device, tags, impure, text: String::new(), started: HashSet::new(), binders: Vec::new() };
    let mut at = program.first_own;
    while let Some(statement) = program.statements.get(at) {
        at = 1 + host.statement(at, statement).map_err(|message| statement.line.error(message))?;
    }
    // A kernel in C++ has only an interface so far, and perhaps several.
    let mut weak_procedures = Vec::new();
    for &id in &device.kernels {
        let scope = &program.scopes[id];
        if scope.is_interface_body && !weak_procedures.contains(&scope.header.name) {
            host.stub(id, true).map_err(|message| program.statements[scope.first].line.error(message))?;
            weak_procedures.push(scope.header.name.clone());
        }
    }
    let mut uses = USE_SUPPORT.to_owned();
    // gfortran finds `c_ptr` ambiguous if it first meets it as a module's private type.
    if !program.scopes.iter().any(|scope| scope.names.contains_key("c_ptr")) {
        uses.insert_str(0, "use, intrinsic :: iso_c_binding, only: c_ptr; ");
    }
    // That module is large, and each module that uses it passes it on.
    if host.text.contains("wsf_foreign_") || host.text.contains("wsf_library_") {
        uses += "; use wsf_foreign";
    }
    let text = host.text.replace(&format!("\n{USE_SUPPORT}\n"), &format!("\n{uses}\n"));
    Ok(Half { text, binders: host.binders, weak_procedures })
}

impl<'a> Host<'a> {
    fn write(&mut self, line: &Line, code: &str) {
        let code = extensions::with_short_names(code);
        self.text += &format!("# {} \"{}\"\n{code}\n", line.number.max(1), line.file);
    }

    /// Writes code that reports must not take for the user's.
    fn generated(&mut self, code: &str) {
        let code = extensions::with_short_names(code);
        // The number only has to be unique. By it, an error here is traced to the user's statement before it.
        self.text += &format!("# {} \"{GENERATED}/host.f90\"\n{code}\n", self.text.len() + 1);
    }

    fn rewrite(&self, at: usize) -> Rewrite<'a> {
        let (program, tags) = (self.program, self.tags);
        let (scope, text) = (program.scope_of[at], &program.statements[at].line.text);
        Rewrite { program, tags, scope, text, before: Vec::new(), edits: Vec::new(), after: Vec::new() }
    }

    /// Returns the last statement that it has dealt with.
    fn statement(&mut self, at: usize, statement: &Statement) -> Step<usize> {
        let (id, line) = (self.program.scope_of[at], &statement.line);
        let scope = &self.program.scopes[id];
        let opens_unit = scope.first == at && (scope.is("program") || matches!(statement.kind, Kind::Header(_)));
        if opens_unit && !scope.header.runs_on_host() {
            self.stub(id, !scope.is_interface_body)?;
            return Ok(scope.last);
        }
        let outermost = self.program.outermost(id);
        if !matches!(statement.kind, Kind::Header(_)) && outermost.is_some_and(|it| self.program.scopes[it].first == at)
        {
            self.generated(USE_SUPPORT);
        }
        if matches!(statement.kind, Kind::Hint | Kind::IgnoredChecks(_)) {
            return Ok(at);
        }
        self.before_statement(at, statement)?;
        if let Some(kernel) = self.device.loops.get(&at) {
            let outermost = kernel.loops.last().copied().unwrap_or(at + 1);
            for before in at + 1..outermost {
                self.statement(before, &self.program.statements[before])?;
            }
            for code in self.rewrite(at).loop_launch(statement, kernel)? {
                self.write(line, &code);
            }
            return self.end_of_kernel_loop(outermost, kernel.last);
        }
        let mut rewrite = self.rewrite(at);
        if let Some(prefix) = scope.header.prefix("pure").filter(|_| scope.first == at && self.impure.contains(&id)) {
            rewrite.edits.push((prefix.span.clone(), "impure".into()));
        }
        rewrite.standardize_names();
        rewrite.standardize(&statement.kind);
        let lines = match rewrite.specification(&statement.kind) {
            true => vec![rewrite.edited(0)],
            false => rewrite.executable(&statement.kind)?,
        };
        self.write_labelled(at, lines)?;
        if matches!(statement.kind, Kind::Header(_)) && outermost == Some(id) {
            self.generated(USE_SUPPORT);
        }
        Ok(at)
    }

    fn has_loop_ending_at(&self, label: u32, before: usize) -> bool {
        let unit = self.program.scopes[self.program.scope_of[before]].first;
        self.program.statements[unit..before]
            .iter()
            .any(|it| matches!(it.kind, Kind::Do(Some(last), _) if last == label))
    }

    /// A loop around the kernel's may end at the same label.
    fn end_of_kernel_loop(&mut self, outermost: usize, last: usize) -> Step<usize> {
        let (first, end) = (&self.program.statements[outermost].line, &self.program.statements[last].line);
        if first.label.is_some() {
            return unsupported("a label on the `do` of a kernel loop");
        }
        if let Some(label) = end.label {
            self.write(end, &format!("{label} continue"));
        }
        Ok(last)
    }

    fn write_labelled(&mut self, at: usize, mut lines: Vec<String>) -> Step<()> {
        let line = &self.program.statements[at].line;
        match (line.label, &mut lines[..]) {
            (None, _) => {}
            (Some(label), [only]) => *only = format!("{label} {only}"),
            (Some(label), _) if self.has_loop_ending_at(label, at) => {
                let scope = &self.program.scopes[self.program.scope_of[at]];
                let jumps_here = |it: &Statement| matches!(it.kind.action(), Kind::Goto(target) if *target == label);
                if self.program.statements[scope.first..scope.last].iter().any(jumps_here) {
                    return unsupported("a jump to the last statement of a loop, if that copies device data");
                }
                lines.push(format!("{label} continue"));
            }
            (Some(label), _) => lines.insert(0, format!("{label} continue")),
        }
        lines.iter().filter(|code| !code.is_empty()).for_each(|code| self.write(line, code));
        Ok(())
    }
}

impl Rewrite<'_> {
    fn written(&self, span: &Span) -> &str {
        &self.text[span.clone()]
    }

    fn insert(&mut self, at: usize, text: &str) {
        self.edits.push((at..at, text.into()));
    }

    /// The statement from `start` on, with the edits made there.
    fn edited(&mut self, start: usize) -> String {
        self.edited_part(start..self.text.len())
    }

    fn edited_part(&mut self, part: Span) -> String {
        self.edits.sort_by_key(|(span, _)| (span.start, !span.is_empty()));
        let (mut text, mut at) = (String::new(), part.start);
        for (span, replacement) in &self.edits {
            if span.start >= at && span.end <= part.end {
                text = text + &self.text[at..span.start] + replacement;
                at = span.end;
            }
        }
        text + &self.text[at..part.end]
    }
}
