//! Writes the host's half as standard Fortran.
//!
//! A device variable stays an ordinary variable, with a twin in device memory that the support library
//! finds by its address. So allocation, sections, bounds and argument passing remain the Fortran
//! compiler's work. We add a copy from the twin before a statement reads one, and to it after one writes.

mod actions;
mod declarations;
mod generics;
mod launches;
mod transfers;

use crate::device::Device;
use crate::reader::Line;
use crate::symbols::{GLOBAL, Program, ScopeId};
use crate::syntax::{Kind, Span, Statement};
use crate::{Error, GENERATED, Step, unsupported};
use std::collections::{BTreeMap, HashSet};

pub const CUDAFOR: &str = include_str!("../../support/cudafor.F90");

struct Host<'a> {
    program: &'a Program,
    device: &'a Device<'a>,
    tags: &'a BTreeMap<ScopeId, generics::Tag>,
    text: String,
    /// Scopes whose executable part has begun.
    started: HashSet<ScopeId>,
    binders: Vec<String>,
}

/// One statement being rewritten.
struct Rewrite<'a> {
    program: &'a Program,
    device: &'a Device<'a>,
    tags: &'a BTreeMap<ScopeId, generics::Tag>,
    scope: ScopeId,
    text: &'a str,
    before: Vec<String>,
    edits: Vec<(Span, String)>,
    after: Vec<String>,
}

pub fn translate(program: &Program, device: &Device) -> Result<String, Error> {
    let tags = &generics::tags(program);
    let mut host = Host { program, device, tags, text: String::new(), started: HashSet::new(), binders: Vec::new() };
    let mut at = program.first_of_user;
    while let Some(statement) = program.statements.get(at) {
        at = 1 + host.statement(at, statement).map_err(|message| statement.line.error(message))?;
    }
    // A kernel in C++ has only an interface so far, and perhaps several.
    let mut defined = HashSet::new();
    for (id, scope) in device.kernels.keys().map(|&id| (id, &program.scopes[id])) {
        if scope.is_interface_body && defined.insert(&scope.header.name) {
            host.stub(id, true).map_err(|message| program.statements[scope.first].line.error(message))?;
        }
    }
    host.generated("subroutine wsf_bind_modules() bind(c)");
    for binder in host.binders.clone() {
        host.generated(&format!(
            "block; interface; subroutine {binder}() bind(c); end; end interface; call {binder}(); end block"
        ));
    }
    host.generated("end subroutine");
    Ok(host.text)
}

impl<'a> Host<'a> {
    fn write(&mut self, line: &Line, code: &str) {
        self.text += &format!("# {} \"{}\"\n{code}\n", line.number.max(1), line.file);
    }

    /// Writes code that reports must not take for the user's.
    fn generated(&mut self, code: &str) {
        self.text += &format!("# 1 \"{GENERATED}/host.f90\"\n{code}\n");
    }

    fn rewrite(&self, at: usize) -> Rewrite<'a> {
        let (program, device, tags) = (self.program, self.device, self.tags);
        let (scope, text) = (program.scope_of[at], &program.statements[at].line.text);
        Rewrite { program, device, tags, scope, text, before: Vec::new(), edits: Vec::new(), after: Vec::new() }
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
        let outermost = self.program.enclosing(id).find(|&it| self.program.scopes[it].parent == Some(GLOBAL));
        if !matches!(statement.kind, Kind::Header(_)) && outermost.is_some_and(|it| self.program.scopes[it].first == at)
        {
            self.generated("use wsf_support");
        }
        self.before_statement(at, statement)?;
        if let Some(kernel) = self.device.loops.get(&at) {
            for code in self.rewrite(at).loop_launch(statement, kernel)? {
                self.write(line, &code);
            }
            return self.end_of_kernel_loop(at, kernel.last);
        }
        let mut rewrite = self.rewrite(at);
        let lines = match rewrite.specification(&statement.kind) {
            true => vec![rewrite.edited(0)],
            false => rewrite.executable(&statement.kind)?,
        };
        self.write_labelled(at, lines)?;
        if matches!(statement.kind, Kind::Header(_)) && outermost == Some(id) {
            self.generated("use wsf_support");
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
    fn end_of_kernel_loop(&mut self, directive: usize, last: usize) -> Step<usize> {
        let (first, end) = (&self.program.statements[directive + 1].line, &self.program.statements[last].line);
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

    /// The statement from `start` on, with the edits made there.
    fn edited(&mut self, start: usize) -> String {
        self.edited_part(start..self.text.len())
    }

    fn edited_part(&mut self, part: Span) -> String {
        self.edits.sort_by_key(|(span, _)| span.start);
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
