//! Finds the device data that a host statement reads and writes, and copies it.

use super::{CUDAFOR, Rewrite};
use crate::symbols::{Memory, ScopeId, Variable};
use crate::syntax::{Argument, Expr, Node};
use crate::token::{Token, tokens};
use crate::{Step, unsupported};
use std::sync::LazyLock;

/// Intrinsics that don't look at their arguments' values.
const INQUIRIES: &str = "size shape lbound ubound allocated associated present kind sizeof c_sizeof storage_size rank \
    loc c_loc c_devloc is_contiguous huge tiny epsilon precision digits bit_size move_alloc c_f_pointer";

static CUDAFOR_WORDS: LazyLock<Vec<Token>> = LazyLock::new(|| CUDAFOR.lines().flat_map(tokens).collect());

impl<'a> Rewrite<'a> {
    fn is_remote(&self, expr: &Expr) -> bool {
        self.program.data(self.scope, expr).is_some_and(|data| data.memory.is_remote() && !data.last.is("value"))
    }

    fn fetch(&mut self, call: String) {
        if !self.before.contains(&call) {
            self.before.push(call);
        }
    }

    /// The whole device variable or component that a designator is part of.
    fn whole<'e>(&self, expr: &'e Expr) -> &'e Expr {
        let is_own_allocation = self.program.data(self.scope, expr).is_some_and(|data| data.last.is_deferred());
        match &expr.node {
            Node::Member(..) if is_own_allocation => expr,
            Node::Apply(base, _) | Node::Member(base, _) if self.is_remote(base) => self.whole(base),
            _ => expr,
        }
    }

    /// Whether a designator can be passed by itself: with no temporary, and no second call of a function.
    fn is_passable(&self, expr: &Expr) -> bool {
        let data = |expr: &Expr| self.program.data(self.scope, expr);
        match &expr.node {
            Node::Member(base, _) => data(base).is_some_and(|base| base.rank == 0) && self.is_passable(base),
            Node::Apply(base, subscripts) => {
                self.is_passable(base) && subscripts.iter().all(|it| self.is_plain_subscript(&it.value))
            }
            _ => true,
        }
    }

    fn is_plain_subscript(&self, expr: &Expr) -> bool {
        match self.program.data(self.scope, expr) {
            Some(data) => data.rank == 0 && self.is_passable(expr),
            None if matches!(expr.node, Node::Apply(..) | Node::Constructor(..)) => false,
            None => expr.children().into_iter().all(|child| self.is_plain_subscript(child)),
        }
    }

    pub fn read(&mut self, expr: &Expr) -> Step<()> {
        if self.program.data(self.scope, expr).is_some() {
            self.refer(expr)?;
            if self.is_remote(expr) && self.is_passable(expr) {
                self.fetch(format!("call wsf_fetch({})", self.written(&expr.span)));
            } else if self.is_remote(expr) {
                self.fetch(format!("call wsf_fetch_whole({})", self.written(&self.whole(expr).span)));
            }
            return Ok(());
        }
        match &expr.node {
            Node::Apply(callee, arguments) => self.call(callee, arguments, false),
            Node::ImpliedDo(items, counter) => {
                counter.limits().try_for_each(|limit| self.read(limit))?;
                items.iter().try_for_each(|item| self.read_for_every(item, counter.variable.name().unwrap_or_default()))
            }
            _ => expr.children().into_iter().try_for_each(|child| self.read(child)),
        }
    }

    /// Inside an implied `do`, whose counter has no value before the statement.
    fn read_for_every(&mut self, expr: &Expr, counter: &str) -> Step<()> {
        if self.is_remote(expr) {
            let whole = self.whole(expr);
            if whole.children().iter().any(|child| child.any(&|part| matches!(part.node, Node::Apply(..))))
                || whole.mentions(counter)
            {
                return unsupported("choosing a device array by a subscript inside an implied `do`");
            }
            self.fetch(format!("call wsf_fetch_whole({})", self.written(&whole.span)));
        }
        expr.children().into_iter().try_for_each(|child| self.read_for_every(child, counter))
    }

    /// Reads only what it takes to find a variable: its subscripts.
    pub fn refer(&mut self, expr: &Expr) -> Step<()> {
        match &expr.node {
            _ if self.program.data(self.scope, expr).is_none() => self.read(expr),
            Node::Member(base, _) => self.refer(base),
            Node::Apply(base, subscripts) => {
                self.refer(base).and_then(|()| subscripts.iter().try_for_each(|it| self.read(&it.value)))
            }
            _ => Ok(()),
        }
    }

    pub fn write(&mut self, target: &Expr) -> Step<()> {
        self.refer(target)?;
        let data = self.program.data(self.scope, target);
        // Assignment may allocate.
        if data.is_some_and(|data| data.last.is("allocatable")) && !matches!(target.node, Node::Apply(..)) {
            self.attach(target, false)?;
        }
        if self.is_remote(target) && self.is_passable(target) {
            self.after.push(format!("call wsf_send({})", self.written(&target.span)));
        } else if self.is_remote(target) {
            let whole = self.written(&self.whole(target).span).to_owned();
            self.fetch(format!("call wsf_fetch_whole({whole})"));
            self.after.push(format!("call wsf_send_whole({whole})"));
        }
        Ok(())
    }

    pub fn callees(&self, name: &str) -> Vec<ScopeId> {
        let known = self.program.procedures(self.scope, name);
        if known.is_empty() { self.program.externals.get(name).copied().into_iter().collect() } else { known }
    }

    pub fn dummy(&self, procedure: ScopeId, at: usize, argument: &Argument) -> Option<&'a Variable> {
        let name = argument.keyword.as_ref().or(self.program.scopes[procedure].header.dummies.get(at))?;
        self.program.variable(procedure, name)
    }

    pub fn call(&mut self, callee: &Expr, arguments: &[Argument], is_subroutine: bool) -> Step<()> {
        let (program, name) = (self.program, callee.name().unwrap_or_default());
        let (mut callees, variable) = (self.callees(name), program.variable(self.scope, name));
        self.choose_by_residence(&mut callees, arguments);
        let is_own = callees.is_empty() && program.lookup(self.scope, name).is_empty();
        if is_own && name.starts_with("cuda") && !is_subroutine || is_own && name.starts_with("cudaprofiler") {
            return self.runtime_call(callee, arguments);
        }
        if is_own && self.library_call(callee, arguments, is_subroutine)? {
            return Ok(());
        }
        if is_own && name == "random_number" {
            return arguments.iter().try_for_each(|harvest| self.write(&harvest.value));
        }
        if is_own && name == "c_f_pointer" {
            self.point_at_device(arguments);
        }
        let foreign = self.foreign_key(name, &callees, is_subroutine);
        if !callees.is_empty()
            && callees.iter().all(|&it| !program.scopes[it].header.runs_on_host())
            && program.derived_type(self.scope, name).is_none()
        {
            let needs = if program.scopes[callees[0]].header.is_kernel() {
                "`<<<grid, block>>>`"
            } else {
                "`attributes(host, device)`"
            };
            return Err(format!("`{}` needs {needs} to be called from the host", self.written(&callee.span)));
        }
        let is_indirect = name.is_empty()
            || variable.is_some()
            || program.scopes[self.scope].header.dummies.iter().any(|it| it == name);
        for (at, argument) in arguments.iter().enumerate() {
            // cudafor's `sum`, `maxval` and the like take a stream. Ours work on a copy.
            if is_own && !is_subroutine && at > 0 && argument.keyword.as_deref() == Some("stream") {
                self.before.push(format!("call wsf_wait({})", self.written(&argument.value.span)));
                self.before.rotate_right(1);
                self.edits.push((arguments[at - 1].span.end..argument.span.end, String::new()));
                continue;
            }
            let value = &argument.value;
            let dummies: Vec<_> = callees.iter().filter_map(|&callee| self.dummy(callee, at, argument)).collect();
            let is_inquiry = is_own
                && INQUIRIES.split(' ').any(|it| it == name)
                && (at == 0 || ["associated", "move_alloc", "c_f_pointer"].contains(&name));
            if let Some(key) = foreign.filter(|_| !is_inquiry)
                && self.pass_address(argument, &dummies, key)?
            {
                continue;
            }
            let takes_device = dummies.iter().any(|dummy| dummy.memory != Memory::Host || dummy.is("any memory"));
            if is_inquiry || is_indirect && callees.is_empty() || takes_device {
                self.refer(value)?;
            } else if self.is_remote(value) && dummies.iter().any(|dummy| !dummy.is("value") && !dummy.is("in")) {
                return Err(format!(
                    "`{}` is device data, and `{name}` takes host data there",
                    self.written(&value.span)
                ));
            } else {
                self.read(value)?;
            }
        }
        Ok(())
    }

    /// A device pointer that has been given a device address must point at the variable whose twin is there.
    fn point_at_device(&mut self, arguments: &[Argument]) {
        let Some(pointer) = arguments.get(1).map(|argument| &argument.value) else { return };
        if let Some(data) = self.program.data(self.scope, pointer).filter(|data| data.memory.is_remote()) {
            let name = self.written(&pointer.span);
            let shape = if data.rank == 0 { String::new() } else { format!(", shape({name}, kind=8)") };
            self.after.push(format!("call c_f_pointer(wsf_mirror({name}), {name}{shape})"));
        }
    }

    fn runtime_call(&mut self, callee: &Expr, arguments: &[Argument]) -> Step<()> {
        if !CUDAFOR_WORDS.iter().any(|word| Some(word.text.as_str()) == callee.name()) {
            return unsupported(format_args!("this call of `{}`", self.written(&callee.span)));
        }
        for argument in arguments {
            let kernels = argument.value.name().map(|name| self.callees(name)).unwrap_or_default();
            match kernels.first().filter(|&&kernel| self.program.scopes[kernel].header.is_kernel()) {
                Some(&kernel) => {
                    let address = format!("wsf_kernel({}_8)", self.program.scope_key(kernel));
                    self.edits.push((argument.value.span.clone(), address));
                }
                None => self.refer(&argument.value)?,
            }
        }
        Ok(())
    }
}
