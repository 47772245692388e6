//! Executable statements on the host.

use super::Rewrite;
use super::declarations::twin_flags;
use crate::symbols::Memory;
use crate::syntax::{Argument, Control, Expr, Kind, Node};
use crate::token::{Class, tokens};
use crate::{Step, unsupported};

impl Rewrite<'_> {
    /// The statements that replace this one.
    pub fn executable(&mut self, kind: &Kind) -> Step<Vec<String>> {
        let Kind::If(test, start, action) = kind else {
            self.action(kind, 0)?;
            return Ok(self.lines(0));
        };
        self.read(test)?;
        let mut lines = std::mem::take(&mut self.before);
        self.action(action, *start)?;
        let (head, action) = (self.edited_part(0..*start), self.lines(*start));
        match &action[..] {
            [only] => lines.push(head + only),
            _ => lines.extend([head + "then"].into_iter().chain(action).chain(["end if".into()])),
        }
        Ok(lines)
    }

    fn lines(&mut self, start: usize) -> Vec<String> {
        [std::mem::take(&mut self.before), vec![self.edited(start)], std::mem::take(&mut self.after)].concat()
    }

    fn action(&mut self, kind: &Kind, start: usize) -> Step<()> {
        match kind {
            Kind::Assign(left, right) if self.allocation_call(left, right, start)? => {}
            Kind::Assign(left, right) => {
                self.read(right)?;
                self.write(left)?;
            }
            Kind::Call(callee, Some(chevrons), arguments) => self.launch(callee, chevrons, arguments)?,
            Kind::Call(callee, None, arguments) => self.call(callee, arguments, true)?,
            Kind::Allocate(arguments) => self.allocate(arguments)?,
            Kind::Open(arguments) => self.close_before_replacing(arguments),
            Kind::Point(left, right) => [left, right].into_iter().try_for_each(|side| self.refer(side))?,
            Kind::Associate(names) => {
                self.scope = self.program.scopes[self.scope].parent.unwrap_or(self.scope);
                names.iter().try_for_each(|(_, selector)| self.refer(selector))?;
            }
            Kind::Do(_, Control::While(test)) => {
                self.read(test)?;
                let keyword = self.text[..test.span.start].to_ascii_lowercase().rfind("while");
                if let Some(keyword) = keyword.filter(|_| !self.before.is_empty()) {
                    // Each test needs a fresh copy, so both move into the loop.
                    let exit = format!("if (.not. ({})) exit", self.edited_part(test.span.clone()));
                    self.after = self.before.drain(..).chain([exit]).collect();
                    self.edits.push((
                        self.text[..keyword].trim_end_matches([' ', ',']).len()..self.text.len(),
                        String::new(),
                    ));
                }
            }
            Kind::ElseIf(test) => {
                self.read(test)?;
                if !self.before.is_empty() {
                    return unsupported("device data in the condition of `else if`; copy it to the host first");
                }
            }
            Kind::Where(_, Some(assignment)) if let Kind::Assign(left, _) = &**assignment => {
                kind.expressions().into_iter().try_for_each(|expr| self.read(expr))?;
                self.write(left)?;
            }
            Kind::Where(..) | Kind::ElseWhere(_) | Kind::Forall(..) if self.concerns_device() => {
                return unsupported("device data in a `forall`, or a `where` construct, on the host");
            }
            Kind::Unknown(why) if self.concerns_device() => return Err(why.clone()),
            _ => kind.expressions().into_iter().try_for_each(|expr| self.read(expr))?,
        }
        Ok(())
    }

    /// Whether a statement that we can't parse would be wrong to pass on.
    fn concerns_device(&self) -> bool {
        let (program, words) = (self.program, tokens(self.text));
        let is_remote_component = |name: &str| {
            program
                .variables
                .iter()
                .any(|it| it.name == name && it.memory.is_remote() && program.scopes[it.scope].is("type"))
        };
        words.iter().enumerate().filter(|(_, word)| word.class != Class::Text).any(|(at, word)| {
            match word.text.as_str() {
                "<<<" | "!" => true,
                name if at > 0 && words[at - 1].text == "%" => is_remote_component(name),
                name => program.variable(self.scope, name).is_some_and(|it| it.memory.is_remote()),
            }
        })
    }

    /// Gives an object that has just been allocated its twin.
    pub fn attach(&mut self, object: &Expr, has_value: bool) -> Step<()> {
        if let Some(data) = self.program.data(self.scope, object).filter(|data| data.memory != Memory::Host) {
            let (name, flags) =
                (self.written(&object.span), twin_flags(self.program, data.last.ty, data.memory, has_value)?);
            let exists = if data.last.is("pointer") { "associated" } else { "allocated" };
            self.after.push(format!("if ({exists}({name})) call wsf_attach({name}, {flags}, -1_8)"));
        }
        Ok(())
    }

    /// Tells the support library which of the statement's allocations are of `pinned` variables.
    fn pin(&mut self, arguments: &[Argument]) {
        let is_pinned =
            |object: &Argument| self.program.data(self.scope, &object.value).is_some_and(|it| it.last.is("pinned"));
        let objects = arguments.iter().filter(|argument| argument.keyword.is_none()).take(63).enumerate();
        let bits: u64 = objects.filter(|(_, object)| is_pinned(object)).map(|(at, _)| 1 << at).sum();
        if bits != 0 {
            self.before.push(format!("call wsf_pin({bits}_8)"));
            self.after.insert(0, "call wsf_pin(0_8)".into());
        }
    }

    fn allocate(&mut self, arguments: &[Argument]) -> Step<()> {
        let has_source = arguments.iter().any(|it| it.keyword.as_deref() == Some("source"));
        for (at, argument) in arguments.iter().enumerate() {
            match (argument.keyword.as_deref(), &argument.value.node) {
                (None, Node::Apply(object, bounds)) => {
                    bounds.iter().try_for_each(|bound| self.read(&bound.value))?;
                    self.attach(object, has_source)?;
                }
                (None, _) => self.attach(&argument.value, has_source)?,
                (Some("pinned"), _) if at > 0 => {
                    self.edits.push((arguments[at - 1].span.end..argument.span.end, String::new()));
                    self.after.push(format!("{} = .true.", self.written(&argument.value.span)));
                }
                (Some("source"), _) => self.read(&argument.value)?,
                _ => {}
            }
        }
        self.pin(arguments);
        Ok(())
    }

    /// `istat = cudaMalloc(a, n)` and its kin are `allocate` and `deallocate` by other names.
    fn allocation_call(&mut self, status: &Expr, call: &Expr, start: usize) -> Step<bool> {
        let Node::Apply(callee, arguments) = &call.node else { return Ok(false) };
        let Some((object, rest)) = arguments.split_first() else { return Ok(false) };
        let Some(data) = self.program.data(self.scope, &object.value).filter(|data| data.last.is_deferred()) else {
            return Ok(false);
        };
        let (name, status) = (self.written(&object.value.span), self.written(&status.span));
        let statement = match callee.name() {
            _ if data.last.type_name.as_deref() == Some("c_devptr") && data.memory == Memory::Host => return Ok(false),
            Some("cudafree") => format!("deallocate({name}, stat={status})"),
            Some("cudamallocpitch") if data.rank == 2 && rest.len() == 3 => {
                let [pitch, width, height] = [0, 1, 2].map(|at| self.written(&rest[at].value.span));
                let statement = format!("allocate({name}({pitch}, {height}), stat={status})");
                self.before.push(format!("{pitch} = wsf_pitch(wsf_long({width}), storage_size({name}, kind=8) / 8)"));
                self.attach(&object.value, false)?;
                statement
            }
            Some("cudamalloc" | "cudamallocmanaged") if rest.len() >= data.rank => {
                let extents: Vec<_> = rest[..data.rank].iter().map(|it| self.written(&it.value.span)).collect();
                let statement = format!("allocate({name}({}), stat={status})", extents.join(", "));
                self.attach(&object.value, false)?;
                statement
            }
            _ => return Ok(false),
        };
        self.edits.push((start..self.text.len(), statement));
        Ok(true)
    }
}
