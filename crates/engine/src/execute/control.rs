//! Branches, calls and the instructions at which lanes wait for each other.

use super::barrier::NAMED_BARRIERS;
use super::warp::{IN_CALL, Manner, Split, Wait, Warp};
use super::warpgroup::WARPS_IN_GROUP;
use super::{Machine, Next};
use crate::registers::{Dst, Layout, PredIn, PredOut, Slot};
use crate::{At, FaultKind, Observer, Sync};
use warpsight_lanes::{ALL, LANES, Mask, Row};
use warpsight_sass::Code;
use warpsight_sass::isa::{BarrierKind, ControlOp, Pred, Src, Value, WarpSyncKind};

pub(crate) struct ControlStep {
    /// Narrows the guard.
    when: PredIn,
    sync: Option<Option<Slot>>,
    action: Action,
}

#[derive(Clone, Copy)]
struct Target {
    address: u64,
    site: Option<usize>,
}

enum Action {
    Branch(Target),
    BranchTogether(Target),
    AwaitGroup,
    BranchOnConvergence {
        target: Target,
        members: Slot,
        flip: Mask,
        if_converged: bool,
    },
    Jump {
        address: [Slot; 2],
        base: u64,
    },
    Exit,
    ExpectRejoin(u8),
    Rejoin(u8),
    Leave(u8),
    SaveRejoin {
        dst: Dst,
        barrier: u8,
        clear: bool,
    },
    RestoreRejoin {
        barrier: u8,
        src: Slot,
    },
    WarpSync {
        members: Slot,
        kind: WarpSyncKind,
    },
    EndCollective,
    /// `__syncthreads`, which is common enough for a way of its own.
    WholeBlock,
    Barrier {
        id: Slot,
        threads: Slot,
        threads_shift: u32,
        kind: BarrierKind,
    },
    BarrierResult {
        count: Dst,
        holds: PredOut,
    },
    Yield {
        nanoseconds: Slot,
    },
    Trap,
}

/// Where lanes go that stay together.
pub(super) enum Course {
    Onward,
    To(usize),
    /// They may split or wait.
    Other,
}

impl ControlStep {
    pub fn new(
        op: ControlOp,
        site: usize,
        code: &Code,
        cooperates: bool,
        sync: Option<Option<Slot>>,
        l: &mut Layout,
    ) -> Self {
        use ControlOp as Op;
        let target = |address| Target { address, site: code.target(site, address) };
        let set = if cooperates || code.is_in_kernel_body(site) { 0 } else { IN_CALL };
        let action = match op {
            Op::Branch { target: address, .. } | Op::Call { target: address } => Action::Branch(target(address)),
            Op::BranchTogether { target: address } => Action::BranchTogether(target(address)),
            Op::BranchOnConvergence { target: address, members, if_converged } => {
                let flip = if members.invert { ALL } else { 0 };
                Action::BranchOnConvergence {
                    target: target(address),
                    members: l.slot(members.value),
                    flip,
                    if_converged,
                }
            }
            Op::Jump { address, base, .. } => Action::Jump { address: [l.reg(address), l.reg(address.plus(1))], base },
            Op::Exit { .. } => Action::Exit,
            Op::ExpectRejoin { barrier } => Action::ExpectRejoin(set + barrier),
            Op::Rejoin { barrier } => Action::Rejoin(set + barrier),
            Op::Leave { barrier, .. } => Action::Leave(set + barrier),
            Op::SaveRejoin { dst, barrier, clear } => {
                Action::SaveRejoin { dst: l.dst(dst), barrier: set + barrier, clear }
            }
            Op::RestoreRejoin { barrier, src } => {
                Action::RestoreRejoin { barrier: set + barrier, src: l.slot(src.value) }
            }
            Op::WarpSync { members, kind } => Action::WarpSync { members: l.slot(members.value), kind },
            Op::EndCollective => Action::EndCollective,
            Op::Barrier { id: Src { value: Value::Immediate(0), .. }, threads: None, kind: BarrierKind::Sync } => {
                Action::WholeBlock
            }
            Op::Barrier { id, threads, kind } => Action::Barrier {
                id: l.slot(id.value),
                threads: l.slot(threads.unwrap_or(Src::ZERO).value),
                // One register can hold both, with the count in its high half.
                threads_shift: if threads == Some(id) && id.reg().is_some() { 16 } else { 0 },
                kind,
            },
            Op::BarrierResult { count, holds } => Action::BarrierResult { count: l.dst(count), holds: holds.into() },
            Op::Yield => Action::Yield { nanoseconds: l.slot(Src::ZERO.value) },
            Op::Sleep { nanoseconds } => Action::Yield { nanoseconds: l.slot(nanoseconds.value) },
            Op::Trap => Action::Trap,
        };
        let when = match op {
            Op::Branch { when, .. } | Op::Exit { when } | Op::Leave { when, .. } => when,
            _ => Pred::TRUE,
        };
        ControlStep { when: when.into(), sync, action }
    }

    #[inline(always)]
    pub fn is_for_whole_block(&self) -> bool {
        matches!(self.action, Action::WholeBlock)
    }

    /// Carries out the common cases, in which the `active` lanes stay together. Doing that twice does no harm.
    #[inline(always)]
    pub(super) fn follow(&self, warp: &mut Warp, active: Mask, enabled: Mask) -> Course {
        let lanes = enabled & warp.registers.test(self.when);
        match self.action {
            Action::BranchOnConvergence { .. } => Course::Other,
            _ if lanes == 0 => Course::Onward,
            Action::Branch(Target { site: Some(site), .. }) if lanes == active => Course::To(site),
            Action::ExpectRejoin(barrier) => {
                warp.expect(barrier, lanes, Row::splat(lanes));
                Course::Onward
            }
            Action::Rejoin(barrier) if warp.are_all_present(lanes, barrier) => Course::Onward,
            _ => Course::Other,
        }
    }

    /// The site that it may branch to, if that is fixed.
    pub fn target(&self) -> Option<usize> {
        match self.action {
            Action::Branch(target) | Action::BranchTogether(target) | Action::BranchOnConvergence { target, .. } => {
                target.site
            }
            _ => None,
        }
    }

    pub fn await_group() -> Self {
        ControlStep { when: Pred::TRUE.into(), sync: None, action: Action::AwaitGroup }
    }
}

impl<O: Observer> Machine<'_, O> {
    /// `onward` is the active lanes at the next site.
    #[inline(always)]
    pub(super) fn control(
        &mut self,
        warp: &mut Warp,
        at: At,
        onward: Split,
        step: &ControlStep,
        enabled: Mask,
    ) -> Next {
        let lanes = enabled & warp.registers.test(step.when);
        let (chosen, others) = (Split { lanes, ..onward }, Split { lanes: onward.lanes & !lanes, ..onward });
        let others_go_on = if others.lanes == 0 { Next::Stop } else { Next::Go(others) };
        match step.action {
            Action::BranchOnConvergence { target, members, flip, if_converged } => {
                let converged = (warp.registers.row(members).first(onward.lanes) ^ flip) & warp.live & !lanes == 0;
                if converged == if_converged {
                    return self.go_to(warp, at, onward, target);
                }
                self.note_warp_operation(warp, at, onward.lanes, onward.lanes, step.sync);
            }
            _ if lanes == 0 => {}
            Action::BranchTogether(target) => return self.go_to(warp, at, onward, target),
            Action::WholeBlock => {
                self.reach_barrier(warp, at, chosen, 0, None, BarrierKind::Sync);
                return others_go_on;
            }
            Action::AwaitGroup => {
                let (id, threads) =
                    (NAMED_BARRIERS + (at.warp / WARPS_IN_GROUP) as u8, (WARPS_IN_GROUP * LANES) as u32);
                self.reach_barrier(warp, at, chosen, id, Some(threads), BarrierKind::Sync);
                return others_go_on;
            }
            Action::Branch(target) if others.lanes == 0 => return self.go_to(warp, at, chosen, target),
            Action::Branch(target) => {
                self.observer.diverged(at, 2, onward.lanes, lanes, self.view(warp));
                let Next::Go(taken) = self.go_to(warp, at, chosen, target) else { return others_go_on };
                let taken_first =
                    self.random.as_mut().map_or(lanes.count_ones() < others.lanes.count_ones(), |random| random.bool());
                warp.resume(if taken_first { others } else { taken });
                return Next::Go(if taken_first { taken } else { others });
            }
            Action::Jump { address, base } => {
                self.jump(warp, at, Split { manner: Manner::Ordinary, ..chosen }, others, address, base);
                return others_go_on;
            }
            Action::Exit => {
                self.observer.synchronized(at, Sync::Exited { lanes });
                self.leave_cluster(warp, at, lanes);
                warp.exit(lanes);
                return others_go_on;
            }
            Action::ExpectRejoin(barrier) => warp.expect(barrier, lanes, Row::splat(lanes)),
            Action::Rejoin(barrier) => {
                if warp.rejoin(chosen, barrier) {
                    return others_go_on;
                }
            }
            Action::Leave(barrier) => warp.leave(barrier, lanes),
            Action::SaveRejoin { dst, barrier, clear } => {
                warp.registers.write(dst, lanes, warp.rejoin_masks[usize::from(barrier)]);
                if clear {
                    warp.expect(barrier, lanes, Row::ZERO);
                }
            }
            Action::RestoreRejoin { barrier, src } => warp.expect(barrier, lanes, *warp.registers.row(src)),
            Action::WarpSync { members, kind } => {
                let members = *warp.registers.row(members);
                let first = members.first(lanes);
                let chosen = Split {
                    manner: if kind == WarpSyncKind::Collective { Manner::Collective } else { chosen.manner },
                    ..chosen
                };
                warp.members = members.select(lanes, &warp.members);
                self.note_warp_operation(warp, at, lanes, lanes | first & warp.live, step.sync);
                if lanes == onward.lanes && first & warp.live & !lanes == 0 && members.equal_to(first) & lanes == lanes
                {
                    return Next::Go(chosen);
                }
                let ways = members.distinct(lanes).count_ones();
                if ways > 1 && kind != WarpSyncKind::Plain {
                    self.observer.diverged(at, ways, lanes, 0, self.view(warp));
                }
                warp.wait(
                    Split {
                        manner: if kind == WarpSyncKind::Exclusive { Manner::Exclusive } else { chosen.manner },
                        ..chosen
                    },
                    Wait::WarpSync(kind),
                );
                return others_go_on;
            }
            Action::EndCollective => return Next::Go(Split { manner: Manner::Ordinary, ..onward }),
            Action::Barrier { id, threads, threads_shift, kind } => {
                let id = warp.registers.row(id).first(lanes) as u8 & 0xf;
                let threads =
                    Some(warp.registers.row(threads).first(lanes) >> threads_shift & 0xfff).filter(|&n| n != 0);
                self.reach_barrier(warp, at, chosen, id, threads, kind);
                return others_go_on;
            }
            Action::BarrierResult { count, holds } => {
                warp.registers.write(count, lanes, Row::splat(warp.barrier_result.0));
                warp.registers.set(holds, lanes, if warp.barrier_result.1 { ALL } else { 0 });
            }
            Action::Yield { nanoseconds } => {
                let kilohertz = u64::from(self.context.launch.gpu.attributes.clock_rate);
                warp.slept += u64::from(warp.registers.row(nanoseconds).first(lanes)) * kilohertz / 1_000_000;
                warp.give_way(onward);
                return Next::Stop;
            }
            Action::Trap => {
                self.fault(at, lanes, FaultKind::Trap);
                return Next::Stop;
            }
        }
        Next::Go(onward)
    }

    #[inline(always)]
    fn go_to(&mut self, warp: &mut Warp, at: At, onward: Split, target: Target) -> Next {
        match target.site {
            Some(site) => Next::Go(Split { site, ..onward }),
            None => self.call_external(warp, at, onward, target.address),
        }
    }

    fn jump(&mut self, warp: &mut Warp, at: At, chosen: Split, others: Split, address: [Slot; 2], base: u64) {
        let [low, high] = address.map(|slot| *warp.registers.row(slot));
        let mut ways = u32::from(others.lanes != 0);
        let mut groups = [(0, 0); LANES];
        let count = groups.iter_mut().zip(low.groups(chosen.lanes)).map(|(place, group)| *place = group).count();
        groups[..count].sort_by_key(|&(_, lanes)| std::cmp::Reverse(lanes.count_ones()));
        for &(low, lanes) in &groups[..count] {
            let address = base.wrapping_add(u64::from(high.first(lanes)) << 32 | u64::from(low));
            let site = self.context.launch.program.code.target(at.site, address);
            if let Next::Go(split) = self.go_to(warp, at, Split { lanes, ..chosen }, Target { address, site }) {
                warp.resume(split);
            }
            ways += 1;
        }
        if ways > 1 {
            self.observer.diverged(at, ways, chosen.lanes | others.lanes, 0, self.view(warp));
        }
    }
}
