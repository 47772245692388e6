//! The engine's faults as findings.

use crate::addresses::{describe_local, describe_shared};
use crate::causes::{IndexOverflow, blame_missing_mask, blame_overflow};
use crate::scene::{access_noun, memory_op};
use crate::{Findings, Scene};
use std::collections::BTreeMap;
use warpsight_engine::{BadAccess, Fault, FaultKind, WarpPosition};
use warpsight_report::{Finding, Gap, Location, kind, words};
use warpsight_runtime::Status;
use warpsight_sass::isa::{ControlOp, Op, Space, SystemOp};
use warpsight_source::Sources;

pub fn report(
    scene: &Scene,
    fault: &Fault,
    overflows: &[IndexOverflow],
    sources: &mut Sources,
    findings: &mut Findings,
) {
    let thread = scene.thread(fault.block, fault.thread);
    let here = |kind, message: &str| Finding {
        locations: scene.locations(fault.site, &thread),
        ..scene.finding(kind, message.into())
    };
    let mut finding = match &fault.kind {
        FaultKind::Access(access) => {
            let mut finding = bad_access(scene, fault, access);
            match overflows.iter().find(|overflow| overflow.access == fault.site) {
                Some(overflow) => blame_overflow(scene, overflow, &mut finding),
                None => blame_missing_mask(scene.site(fault.site), sources, &mut finding),
            }
            finding
        }
        FaultKind::Assertion { condition } => here(kind::KERNEL_ABORT, &format!("the assertion `{condition}` fails")),
        FaultKind::Misuse { what } => here(kind::KERNEL_ABORT, what),
        FaultKind::Trap => here(kind::KERNEL_ABORT, "the kernel traps"),
        FaultKind::BadJump { address } => {
            here(kind::KERNEL_ABORT, &format!("the kernel jumps to {address:#x}, which is not code"))
        }
        FaultKind::Deadlock { warps } => deadlock(scene, fault, warps),
        FaultKind::Endless { warps } => Finding {
            locations: positions(scene, warps),
            help: Some("look at what the loop's condition depends on: nothing changes it".into()),
            ..scene
                .finding(kind::ENDLESS_KERNEL, "the kernel is endless: it keeps coming back to the same state".into())
        },
        FaultKind::OverBudget { budget, warps } => Finding {
            locations: positions(scene, warps),
            help: Some("if the kernel is only long, raise the budget with --max-instructions".into()),
            ..scene.finding(
                kind::ENDLESS_KERNEL,
                format!(
                    "the kernel seems endless: no block has finished in {}",
                    words::counted(*budget, "instruction")
                ),
            )
        },
        FaultKind::Unsupported { what } => {
            return findings.add_gap(Gap {
                message: format!(
                    "warpsight does not support {what} yet, so the launch stops with cudaErrorNotSupported"
                ),
                kernel: Some(scene.launch.program.kernel.name.clone()),
                locations: scene.locations(fault.site, ""),
            });
        }
    };
    finding.notes.push(match Status::of_fault(&fault.kind) {
        Some(status) => format!("the launch fails with {}", status.name()),
        None => "a GPU would usually let this pass unnoticed, so the launch goes on without this access".into(),
    });
    let of_threads =
        !matches!(fault.kind, FaultKind::Deadlock { .. } | FaultKind::Endless { .. } | FaultKind::OverBudget { .. });
    findings.add(Finding { count: if of_threads { fault.count } else { 1 }, ..finding });
}

fn bad_access(scene: &Scene, fault: &Fault, &BadAccess { space, address, misaligned, .. }: &BadAccess) -> Finding {
    let (site, launch) = (scene.site(fault.site), scene.launch);
    let bytes = memory_op(site).map_or(1, |op| op.bytes.into());
    let place = match space {
        Space::Global => scene.history.describe_miss(scene.call, launch, address, bytes),
        Space::Shared if let Some(rank) = absent_block(launch, address as u32) => {
            let why = if u64::from(rank) < launch.cluster_shape().count() {
                "which has exited"
            } else {
                "which the cluster does not have"
            };
            format!("in the shared memory of the block of rank {rank}, {why}")
        }
        Space::Shared => describe_shared(launch, address as u32, bytes),
        Space::Local => describe_local(launch, address as u32, bytes),
        Space::Constant(_) => format!("at byte {address} of constant memory, past its last variable"),
    };
    let freed = space == Space::Global
        && (launch.memory.heap_block(address).as_ref().or(launch.memory.nearest(address)))
            .is_some_and(|it| it.freed && it.range().contains(&address));
    let dynamic = space == Space::Shared
        && launch.program.shared_variable_at(address as u32).is_some_and(|it| it.bytes.is_none());
    let (kind, help) = match space {
        _ if misaligned => (
            kind::MISALIGNED,
            Some(format!("an access of {bytes} bytes needs an address that is a multiple of {bytes}")),
        ),
        _ if freed => (kind::USE_AFTER_FREE, Some("free the buffer only after its last use".into())),
        _ if dynamic => (
            kind::OUT_OF_BOUNDS,
            Some(format!(
                "the launch gives {} of dynamic shared memory: pass the array's size in bytes as the third value in <<<...>>>",
                words::counted(launch.dynamic_shared_bytes.into(), "byte")
            )),
        ),
        Space::Local if address < launch.stack_range().start.into() => (
            kind::OUT_OF_BOUNDS,
            Some("if this is recursion, cudaDeviceSetLimit(cudaLimitStackSize, ...) makes the stack larger".into()),
        ),
        _ => (kind::OUT_OF_BOUNDS, None),
    };
    let message =
        format!("a {}{bytes}-byte {} {place}", if misaligned { "misaligned " } else { "" }, access_noun(site, space));
    Finding {
        locations: scene.locations(fault.site, scene.thread(fault.block, fault.thread)),
        help,
        ..scene.finding(kind, message)
    }
}

/// An address in another block faults only if there is no such block.
fn absent_block(launch: &warpsight_engine::Launch, address: u32) -> Option<u32> {
    (launch.cluster.is_some() && launch.shared_range().contains(&(address & 0xff_ffff))).then_some(address >> 24)
}

fn deadlock(scene: &Scene, fault: &Fault, warps: &[WarpPosition]) -> Finding {
    let at_barrier =
        |at: &WarpPosition| matches!(scene.site(at.site).instruction.op, Op::Control(ControlOp::Barrier { .. }));
    let at_signal = |at: &WarpPosition| {
        matches!(scene.site(at.site).instruction.op, Op::Copy(_) | Op::System(SystemOp::ClusterBarrier { .. }))
    };
    let (kind, cause) = match warps.iter().filter(|at| at_barrier(at)).count() {
        _ if warps.iter().any(at_signal) => {
            (kind::DEADLOCK, "threads wait at a barrier for arrivals or bytes that never come")
        }
        0 => (kind::BAD_SYNC_MASK, "lanes wait for others in their mask that never come"),
        count if count == warps.len() => {
            (kind::BARRIER_DIVERGENCE, "threads wait at barriers that the others never reach")
        }
        _ => (kind::DEADLOCK, "some threads wait at a barrier, and others for those threads"),
    };
    let block = words::coordinates(scene.launch.grid.coordinates(fault.block));
    Finding { locations: positions(scene, warps), ..scene.finding(kind, format!("deadlock in block {block}: {cause}")) }
}

/// Each line where warps of one block are.
fn positions(scene: &Scene, warps: &[WarpPosition]) -> Vec<Location> {
    let mut by_line = BTreeMap::<_, Vec<_>>::new();
    for at in warps {
        by_line.entry((at.blocked, scene.site(at.site).line())).or_default().push(at);
    }
    let location = |here: Vec<&WarpPosition>| {
        let threads = here.iter().map(|at| u64::from(at.lanes.count_ones())).sum();
        let first = format!("{} of warp {}", words::lanes(here[0].lanes), here[0].warp);
        let state = if here[0].blocked { "waiting" } else { "running" };
        scene.location(here[0].site, format!("{} {state} here, such as {first}", words::counted(threads, "thread")))
    };
    by_line.into_values().filter_map(location).collect()
}
