//! Sequences in which the compiler means more than its instructions say one by one.

use crate::isa::*;
use crate::{INSTRUCTION_BYTES, Site};
use std::sync::Arc;

/// Before sm_90, diverged lanes shuffle and vote by meeting in one subroutine. Ours are in different copies of it,
/// so they must act as one from there until they return.
pub fn make_collective(subroutine: &mut [Site]) {
    for site in subroutine {
        if let Op::Control(ControlOp::WarpSync { kind: kind @ WarpSyncKind::Plain, .. }) =
            &mut Arc::make_mut(&mut site.instruction).op
        {
            *kind = WarpSyncKind::Collective;
        }
    }
}

/// Before sm_90, a reduction is recorded with the full mask. The `WARPSYNC` just before it has the source's.
pub fn restore_reduction_masks(sites: &mut [Site]) {
    for at in 1..sites.len() {
        if let Op::Exchange(ExchangeOp::Reduce { .. }) = sites[at].instruction.op
            && let Op::Control(ControlOp::WarpSync { members, .. }) = sites[at - 1].instruction.op
            && sites[at].sync == Some(Some(Value::Immediate(!0)))
        {
            sites[at].sync = Some(Some(members.value));
        }
    }
}

/// Before sm_90, an operation whose mask is a constant or a uniform register may be recorded with the full mask. A
/// branch before it has tested the real one, which sm_75 does not spell out, so all of those lanes are there.
pub fn drop_masks_behind_tests(sites: &mut [Site]) {
    let first_address = sites.first().map_or(0, |site| site.address);
    for at in 0..sites.len() {
        let Op::Control(ControlOp::BranchOnConvergence { target, members, if_converged }) = sites[at].instruction.op
        else {
            continue;
        };
        let start =
            if if_converged { (target.wrapping_sub(first_address) / INSTRUCTION_BYTES) as usize } else { at + 1 };
        if matches!(members.reg(), Some(Reg::Uniform(_)) | None) {
            let converged =
                sites.iter_mut().skip(start).take_while(|site| !matches!(site.instruction.op, Op::Control(_)));
            for site in converged.filter(|site| site.sync == Some(Some(Value::Immediate(!0)))) {
                site.sync = Some(None);
            }
        }
    }
}

/// Where it knows that the lanes run together, the compiler moves an exchange of the source above earlier loads, or
/// below later stores. Each site has its line of the PTX in `ptx_lines`.
pub fn mark_reordered(sites: &mut [Site], ptx_lines: &[Option<usize>]) {
    let leaves = |op: &Op| {
        use ControlOp::{Branch, Call, Exit, Jump};
        matches!(op, Op::Control(Branch { .. } | Call { .. } | Exit { .. } | Jump { .. }))
    };
    let mut latest_above = None;
    for (site, &line) in sites.iter_mut().zip(ptx_lines).filter(|(_, line)| line.is_some()) {
        match &site.instruction.op {
            Op::Exchange(_) if site.sync.is_some() => latest_above = latest_above.max(line),
            Op::Memory(op) if !op.writes() => site.is_reordered = line < latest_above,
            op if leaves(op) => latest_above = None,
            _ => {}
        }
    }
    let mut earliest_below = Some(usize::MAX);
    for (site, &line) in sites.iter_mut().zip(ptx_lines).filter(|(_, line)| line.is_some()).rev() {
        match &site.instruction.op {
            Op::Exchange(_) if site.sync.is_some() => earliest_below = earliest_below.min(line),
            Op::Memory(op) if op.writes() => site.is_reordered = line > earliest_below,
            op if leaves(op) => earliest_below = Some(usize::MAX),
            _ => {}
        }
    }
}
