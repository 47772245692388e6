//! The accesses of compound instructions. Each goes the way of an ordinary load or store, through hidden registers,
//! so bounds, faults and observers treat it like any other.

use super::access::MemoryStep;
use super::warp::Warp;
use super::{Machine, RANK_SHIFT};
use crate::memory::Mover;
use crate::registers::{Dst, Layout, Registers, Slot};
use crate::{At, Observer, Sync};
use warpsight_lanes::{ALL, Mask, Row};
use warpsight_sass::isa::{MemoryOp, Reg, Route, Space};

pub(crate) struct Staging {
    /// For global and for shared memory, each with the pattern that it remembers.
    steps: [MemoryStep; 2],
    data: [(Dst, Slot); 4],
    addresses: [Dst; 3],
}

/// One staged access.
#[derive(Clone, Copy)]
pub(super) struct Move {
    pub op: MemoryOp,
    pub lanes: Mask,
    /// The low and the high words.
    pub addresses: [Row; 2],
}

impl Move {
    pub fn new(op: MemoryOp, lanes: Mask, address: impl Fn(usize) -> u64) -> Move {
        let word = |shift: u32| Row::from_fn(|lane| (address(lane) >> shift) as u32);
        Move { op, lanes, addresses: [word(0), word(32)] }
    }

    pub fn shared(op: MemoryOp, lanes: Mask, addresses: Row) -> Move {
        Move { op, lanes, addresses: [addresses, Row::ZERO] }
    }
}

impl Staging {
    /// `memory_steps` counts the steps that remember a pattern.
    pub fn new(memory_steps: &mut usize, l: &mut Layout) -> Self {
        let steps = [Space::Global, Space::Shared].map(|space| {
            let [load, store] = [false, true].map(|writes| MemoryOp::staged(space, writes, 16, Route::Bulk));
            *memory_steps += 1;
            let mut step = MemoryStep::new(load, *memory_steps - 1, l);
            step.operands.values = MemoryStep::new(store, 0, l).operands.values;
            step
        });
        let data = [0, 1, 2, 3].map(|word| (l.dst(Reg::STAGED.plus(word)), l.reg(Reg::STAGED.plus(word))));
        Staging { steps, data, addresses: [0, 1, 2].map(|word| l.dst(Reg::STAGED_ADDRESS.plus(word))) }
    }

    #[inline(always)]
    pub fn data(&self, registers: &Registers) -> [Row; 4] {
        self.data.map(|(_, slot)| *registers.row(slot))
    }

    #[inline(always)]
    pub fn set_data(&self, registers: &mut Registers, lanes: Mask, rows: [Row; 4]) {
        self.data.iter().zip(rows).for_each(|(&(dst, _), row)| registers.write(dst, lanes, row));
    }

    /// Gives the low words of the addresses on the other side of a copy, on which its cost depends.
    pub fn set_other_side(&self, registers: &mut Registers, addresses: Row) {
        registers.write(self.addresses[2], ALL, addresses);
    }
}

impl<O: Observer> Machine<'_, O> {
    #[inline(never)]
    pub(super) fn stage(&mut self, warp: &mut Warp, at: At, staging: &Staging, access: &Move) {
        let Move { op, lanes, addresses } = *access;
        if lanes == 0 {
            return;
        }
        let mover = Mover::of(op.bytes, op.writes());
        let step = MemoryStep { op, mover, ..staging.steps[usize::from(op.space == Some(Space::Shared))] };
        staging.addresses.iter().zip(addresses).for_each(|(&dst, row)| warp.registers.write(dst, ALL, row));
        self.access_anew(warp, at, &step, lanes);
        if op.route == Route::Bulk && op.space == Some(Space::Shared) && !op.writes() {
            let addresses = &addresses[0].map(|address| address & self.context.shared_mask);
            let event = Sync::ReadStarted { addresses, pieces: lanes, bytes: op.bytes, issuer: self.issuer };
            self.observer.synchronized(at, event);
        }
    }

    /// To the shared memory of the block that each address names.
    pub(super) fn stage_in_cluster(&mut self, warp: &mut Warp, at: At, staging: &Staging, access: &Move) {
        for (rank, lanes) in access.addresses[0].map(|address| address >> RANK_SHIFT).groups(access.lanes) {
            let address = access.addresses[0].first(lanes);
            self.in_block(rank, (at, lanes, address), |machine| {
                machine.stage(warp, at, staging, &Move { lanes, ..*access })
            });
        }
    }
}
