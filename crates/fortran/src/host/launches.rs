//! Chevrons, and the launch that replaces a kernel loop.

use super::Rewrite;
use crate::Step;
use crate::device::{LoopKernel, Passing};
use crate::symbols::{Memory, Type};
use crate::syntax::{Argument, Chevrons, Control, Expr, Kind, Node, Statement};

/// The operations of `wsf_collect`, in the order of runtime.cpp's.
const OPERATIONS: [&str; 9] = ["+", "*", "max", "min", "iand", "ior", "ieor", ".and.", ".or."];

impl Rewrite<'_> {
    fn long(&self, expr: &Expr) -> String {
        if let Node::Star = expr.node { "wsf_any".into() } else { format!("wsf_long({})", self.written(&expr.span)) }
    }

    fn shape(&self, given: Option<&Expr>) -> Step<String> {
        let parts = match given.map(|expr| (expr, &expr.node)) {
            None | Some((_, Node::Star)) => return Ok("wsf_shape(wsf_any, wsf_any, wsf_any)".into()),
            Some((_, Node::Group(parts))) if parts.len() > 3 => {
                return Err("a grid or a block has at most 3 sizes".into());
            }
            Some((_, Node::Group(parts))) if parts.len() > 1 || matches!(parts[0].node, Node::Star) => parts,
            Some((expr, _)) => return Ok(format!("wsf_shape_of({})", self.written(&expr.span))),
        };
        let sizes = [0, 1, 2].map(|at| parts.get(at).map_or("1_8".into(), |part| self.long(part)));
        Ok(format!("wsf_shape({})", sizes.join(", ")))
    }

    fn configure(&mut self, chevrons: &Chevrons) -> Step<()> {
        let mut given = [None; 4];
        for (at, argument) in chevrons.arguments.iter().enumerate() {
            let at = argument.keyword.as_ref().map_or(Some(at), |keyword| (keyword == "stream").then_some(3));
            *at.and_then(|at| given.get_mut(at)).ok_or("expected `<<<grid, block, bytes, stream>>>`")? =
                Some(&argument.value);
            self.read(&argument.value)?;
        }
        let [bytes, stream] = [(given[2], "0_8"), (given[3], "wsf_any")]
            .map(|(it, default)| it.map_or(default.into(), |it| self.long(it)));
        self.before.push(format!(
            "call wsf_configure({}, {}, {bytes}, {stream})",
            self.shape(given[0])?,
            self.shape(given[1])?
        ));
        Ok(())
    }

    pub fn launch(&mut self, callee: &Expr, chevrons: &Chevrons, arguments: &[Argument]) -> Step<()> {
        let (program, name) = (self.program, self.written(&callee.span).to_owned());
        let mut kernels = self.callees(callee.name().unwrap_or_default());
        kernels.retain(|&it| program.scopes[it].header.is_kernel());
        let is_in_other_unit = program.is_unit && callee.name().is_some_and(|name| self.callees(name).is_empty());
        if kernels.is_empty() && !is_in_other_unit {
            return Err(format!(
                "`{name}` is not a kernel known here: it needs `attributes(global)`, and a module or an interface"
            ));
        }
        let is_undefined = |&kernel: &_| program.definition(kernel).is_none() && program.foreign_name(kernel).is_none();
        if !program.is_unit && kernels.iter().any(is_undefined) {
            return Err(format!("no file defines `{name}`"));
        }
        let is_open = |it: &Argument| it.value.any(&|part| matches!(part.node, Node::Star));
        let may_be_open = usize::from(kernels.iter().any(|&kernel| program.scopes[kernel].header.has("grid_global")));
        if chevrons.arguments.len() < 2 || chevrons.arguments.iter().skip(may_be_open).any(is_open) {
            return Err("a launch needs the sizes of its grid and its block".into());
        }
        for (at, argument) in arguments.iter().enumerate() {
            let by_value: Vec<_> =
                kernels.iter().filter_map(|&it| Some(self.dummy(it, at, argument)?.is("value"))).collect();
            let is_host = program.data(self.scope, &argument.value).is_none_or(|data| data.memory == Memory::Host);
            if is_host && !by_value.is_empty() && !by_value.contains(&true) {
                let written = self.written(&argument.value.span);
                return Err(format!(
                    "`{written}` is host data: `{name}` needs `device` or `managed` data there, or a `value` dummy"
                ));
            }
            if by_value.contains(&true) { self.read(&argument.value)? } else { self.refer(&argument.value)? }
        }
        self.edits.push((chevrons.span.clone(), String::new()));
        self.configure(chevrons)
    }

    pub fn loop_launch(mut self, directive: &Statement, kernel: &LoopKernel) -> Step<Vec<String>> {
        if let Kind::LoopKernel(_, chevrons, _) = &directive.kind {
            self.configure(chevrons)?;
        }
        for name in &kernel.copied {
            self.before.push(format!("call wsf_copy_in({name})"));
            self.after.push(format!("call wsf_copy_out({name})"));
        }
        if matches!(directive.kind, Kind::LoopKernel(.., Some(_))) {
            self.after.insert(0, "call wsf_wait()".into());
        }
        for (name, passing) in &kernel.arguments {
            self.before.push(match *passing {
                Passing::Value => format!("call wsf_pass_value({name})"),
                Passing::Address => format!("call wsf_pass_address({name})"),
                Passing::View => format!("call wsf_pass_view({name}, lbound({name}, kind=8))"),
                Passing::Reduction(operation, ty) => {
                    let operation = OPERATIONS.iter().position(|known| *known == operation).unwrap_or_default();
                    let parts = u8::from(matches!(ty, Type::Real(_))) + 2 * u8::from(matches!(ty, Type::Complex(_)));
                    self.after.push(format!("call wsf_collect({name}, {operation}, {parts})"));
                    format!("call wsf_pass_totals({name})")
                }
            });
        }
        for statement in kernel.loops.iter().map(|&at| &self.program.statements[at]) {
            let Kind::Do(_, Control::Counted(counter)) = &statement.kind else { continue };
            self.text = &statement.line.text;
            counter.limits().try_for_each(|limit| self.read(limit))?;
            let step = counter.step.as_ref().map_or("1_8".into(), |step| self.long(step));
            self.before.push(format!(
                "call wsf_pass_loop({}, {}, {step})",
                self.long(&counter.start),
                self.long(&counter.end)
            ));
        }
        Ok([self.before, vec![format!("call wsf_launch({}_8, 0)", kernel.key)], self.after].concat())
    }
}
