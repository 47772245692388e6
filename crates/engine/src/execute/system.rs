//! Special registers, fences and hints.

use super::access::{AddressRows, space_of};
use super::warp::{Manner, Split, Warp};
use super::{Machine, RANK_SHIFT, SHARED_WINDOW};
use crate::registers::{Dst, Layout, PredIn, PredOut, Slot};
use crate::{At, Observer, Sync};
use warpsight_lanes::{ALL, LANES, Mask, Row, mask_where};
use warpsight_sass::isa::{Reg, Scope, Space, SpecialRegister, SystemOp};

/// `clock()` must not depend on which analyses are on, so it counts the warp's own instructions at this rate.
const CYCLES_PER_INSTRUCTION: u64 = 16;

pub(crate) enum SystemStep {
    ReadSpecial {
        dst: [Dst; 2],
        which: SpecialRegister,
    },
    Constant {
        dst: [Dst; 2],
        value: u64,
    },
    IsInSpace {
        dst: PredOut,
        address: AddressRows,
        space: Space,
        whole_cluster: bool,
    },
    Elect {
        chosen: PredOut,
        lane: Dst,
        among: PredIn,
    },
    Fence(Scope),
    ProxyFence,
    InvalidateL1,
    AwaitEarlierGrids,
    /// It changes only timing.
    Nothing,
}

/// Every kernel reads these, so they run within stretches.
pub(crate) enum IndexStep {
    Thread(Dst, u8),
    Block(Dst, u8),
    BlockInCluster(Dst),
}

impl IndexStep {
    pub fn new(op: SystemOp, l: &mut Layout) -> Option<Self> {
        let SystemOp::ReadSpecial { dst, which, wide, .. } = op else { return None };
        match which {
            SpecialRegister::Thread(axis) => Some(Self::Thread(l.dst(dst), axis as u8)),
            SpecialRegister::Block(axis) => Some(Self::Block(l.dst(dst), axis as u8)),
            SpecialRegister::BlockInCluster if !wide => Some(Self::BlockInCluster(l.dst(dst))),
            _ => None,
        }
    }
}

impl SystemStep {
    pub fn new(op: SystemOp, l: &mut Layout) -> Self {
        match op {
            SystemOp::ReadSpecial { dst, which, wide, .. } => {
                Self::ReadSpecial { dst: [l.dst(dst), l.dst(if wide { dst.plus(1) } else { Reg::Zero })], which }
            }
            SystemOp::CodeAddress { dst, address } => Self::Constant { dst: l.wide_dst(dst), value: address },
            SystemOp::IsInSpace { dst, address, space, whole_cluster } => {
                Self::IsInSpace { dst: dst.into(), address: AddressRows::new(address, true, l), space, whole_cluster }
            }
            SystemOp::Elect { chosen, lane, among } => {
                Self::Elect { chosen: chosen.into(), lane: l.dst(lane), among: among.into() }
            }
            SystemOp::ClusterBarrier { .. } => unreachable!("it is a compound step"),
            SystemOp::Fence { scope } => Self::Fence(scope),
            SystemOp::ProxyFence => Self::ProxyFence,
            SystemOp::InvalidateL1 => Self::InvalidateL1,
            SystemOp::AwaitEarlierGrids => Self::AwaitEarlierGrids,
            SystemOp::Prefetch | SystemOp::ErrorBarrier | SystemOp::AwaitScoreboard { .. } | SystemOp::Nop => {
                Self::Nothing
            }
        }
    }
}

/// `threadIdx` along each axis, for each warp of a block.
pub(super) fn thread_indices(launch: &crate::Launch) -> Vec<[Row; 3]> {
    let of =
        |warp: usize, axis: usize| Row::from_fn(|lane| launch.block.coordinates((warp * LANES + lane) as u64)[axis]);
    (0..launch.warps_per_block()).map(|warp| [0, 1, 2].map(|axis| of(warp, axis))).collect()
}

impl<O: Observer> Machine<'_, O> {
    #[inline(always)]
    pub(super) fn read_index(&self, warp: &mut Warp, step: &IndexStep, lanes: Mask) {
        match *step {
            IndexStep::Thread(dst, axis) => {
                warp.registers.write(dst, lanes, self.context.thread_indices[warp.index][usize::from(axis)])
            }
            IndexStep::Block(dst, axis) => {
                warp.registers.write(dst, lanes, Row::splat(self.coordinates[usize::from(axis)]))
            }
            IndexStep::BlockInCluster(dst) => warp.registers.write(dst, lanes, Row::splat(self.rank)),
        }
    }

    #[inline(always)]
    pub(super) fn system(
        &mut self,
        warp: &mut Warp,
        split: Split,
        step: &SystemStep,
        lanes: Mask,
        sync: Option<Option<Slot>>,
    ) {
        let at = At { warp: warp.index, site: split.site };
        match *step {
            SystemStep::ReadSpecial { dst, which: SpecialRegister::Lane } => {
                warp.registers.write(dst[0], lanes, Row::from_fn(|lane| lane as u32));
            }
            SystemStep::ReadSpecial { dst, which: SpecialRegister::LaneMask(relation) } => {
                let when = |holds: bool, lanes: Mask| if holds { lanes } else { 0 };
                let masks = Row::from_fn(|lane| {
                    when(relation.less, !(ALL << lane))
                        | when(relation.equal, 1 << lane)
                        | when(relation.greater, ALL << lane << 1)
                });
                warp.registers.write(dst[0], lanes, masks);
            }
            SystemStep::ReadSpecial { dst, which } => write_wide(warp, dst, lanes, self.special_register(warp, which)),
            SystemStep::Constant { dst, value } => write_wide(warp, dst, lanes, value),
            SystemStep::IsInSpace { dst, ref address, space, whole_cluster } => {
                let [low, high] = address.compute(&warp.registers);
                let any_block = whole_cluster || space != Space::Shared;
                let holds =
                    |lane: usize| space_of(high[lane]) == space && (any_block || low[lane] >> RANK_SHIFT == self.rank);
                warp.registers.set(dst, lanes, mask_where(holds));
            }
            SystemStep::Elect { chosen, lane, among } => {
                let candidates = lanes & warp.registers.test(among);
                warp.registers.set(chosen, lanes, candidates & candidates.wrapping_neg());
                warp.registers.write(lane, lanes, Row::splat(candidates.trailing_zeros()));
            }
            SystemStep::Fence(scope) => self.observer.synchronized(at, Sync::Fence { lanes, scope }),
            SystemStep::ProxyFence => self.observer.synchronized(at, Sync::ProxyFence),
            SystemStep::InvalidateL1 => self.observer.synchronized(at, Sync::L1Invalidated { lanes }),
            SystemStep::AwaitEarlierGrids => self.observer.synchronized(at, Sync::EarlierGridsAwaited),
            SystemStep::Nothing => {
                let from_elsewhere =
                    if split.manner == Manner::Collective { warp.members.first(lanes) & warp.live } else { 0 };
                self.note_warp_operation(warp, at, lanes, lanes | from_elsewhere, sync);
            }
        }
    }

    /// A register that is the same in every lane.
    #[inline(always)]
    fn special_register(&self, warp: &Warp, which: SpecialRegister) -> u64 {
        use SpecialRegister::*;
        let launch = self.context.launch;
        let cycles = warp.executed * CYCLES_PER_INSTRUCTION + warp.slept;
        let nanoseconds = || cycles * 1_000_000 / u64::from(launch.gpu.attributes.clock_rate);
        match which {
            SharedWindowHigh => SHARED_WINDOW >> 32,
            SharedSize => launch.gpu.shared_footprint(launch.needs().shared_bytes).into(),
            StackLimit => launch.stack_range().start.into(),
            Sm => self.index % u64::from(launch.gpu.attributes.multi_processor_count),
            WarpSlot => (warp.index as u64) << 8,
            WarpSlots => u64::from(launch.gpu.max_warps_per_sm()) << 8,
            ClockLow => cycles,
            ClockHigh => cycles >> 32,
            TimerLow => nanoseconds(),
            TimerHigh => nanoseconds() >> 32,
            BlockInCluster => self.rank.into(),
            Thread(_) | Block(_) | Lane | LaneMask(_) => 0,
        }
    }
}

#[inline(always)]
fn write_wide(warp: &mut Warp, dst: [Dst; 2], lanes: Mask, value: u64) {
    warp.registers.write(dst[0], lanes, Row::splat(value as u32));
    warp.registers.write(dst[1], lanes, Row::splat((value >> 32) as u32));
}
