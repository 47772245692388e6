//! Finds the shared loads that wait for a flag.
//!
//! Machine code does not mark a `volatile` shared load, and `volatile` alone excuses nothing. But a
//! short loop that rereads one address and stores nothing can only be waiting for another thread.

use std::collections::HashSet;
use warpsight_sass::isa::{Action, ControlOp, Op, Reg, Space};
use warpsight_sass::{Code, Site, SourceLine};

const LONGEST_POLL: usize = 16;

/// By line, as the compiler peels the first round off such a loop.
pub fn polling_lines(code: &Code) -> HashSet<&SourceLine> {
    let loops = code.sites.iter().enumerate().filter_map(|(end, site)| match site.instruction.op {
        Op::Control(ControlOp::Branch { target, .. }) => code
            .target(end, target)
            .filter(|&start| start < end && end - start <= LONGEST_POLL)
            .map(|start| &code.sites[start..end]),
        _ => None,
    });
    loops.filter_map(poll_in).collect()
}

fn poll_in(body: &[Site]) -> Option<&SourceLine> {
    let mut accesses =
        body.iter().filter_map(|site| if let Op::Memory(op) = site.instruction.op { Some((site, op)) } else { None });
    let (site, op) = accesses.next().filter(|_| accesses.next().is_none())?;
    let changes = |reg: Reg| body.iter().any(|it| it.instruction.uses.writes.contains(&reg));
    let waits = body.iter().any(|it| matches!(it.instruction.op, Op::Control(ControlOp::Barrier { .. })));
    let rereads = matches!(op.action, Action::Load { .. })
        && op.space == Some(Space::Shared)
        && !changes(op.address.base)
        && !changes(op.address.uniform);
    site.line().filter(|_| rereads && !waits)
}
