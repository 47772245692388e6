//! Barriers in shared memory, which count arrivals and bytes.
//!
//! Compiled code builds and takes apart their 64 bits, so the layout is the hardware's. Each count is kept negated:
//! the arrivals of a phase from bit 1, the bytes to come from bit 21, and the arrivals to come from bit 43.
//! The top bit is the phase. On sm_80 to sm_89 the low 30 bits are the arrivals of a phase, and those to come are the
//! 31 bits below the phase, as in the toolkit's own emulation for older GPUs.

use super::access::AddressRows;
use super::warp::{Split, Wait, Warp};
use super::{Machine, RANK_SHIFT};
use crate::registers::{Dst, Layout, PredOut, Slot};
use crate::{At, BadAccess, FaultKind, Observer, Signal, Sync};
use warpsight_lanes::{LANES, Mask, Row, each};
use warpsight_sass::isa::{Address, BarrierAction, Space};

pub(crate) struct BarrierStep {
    address: AddressRows,
    action: Action,
}

enum Action {
    Start([Slot; 2]),
    Arrive {
        token: [Dst; 2],
        arrivals: Slot,
        bytes: Slot,
        completed: bool,
        leaves: bool,
        remote: bool,
        after_copies: bool,
    },
    ArriveOnAmpere {
        token: [Dst; 2],
        after_copies: bool,
    },
    Test {
        over: PredOut,
        token: Slot,
        waits: bool,
    },
}

#[derive(Clone, Copy, Default)]
pub(super) struct Arrival {
    arrivals: u32,
    /// Less those that are newly expected.
    bytes_come: u32,
    leaves: bool,
    after_copies: bool,
    on_ampere: bool,
}

impl Arrival {
    pub fn of_bytes(bytes_come: u32) -> Arrival {
        Arrival { bytes_come, after_copies: true, ..Arrival::default() }
    }

    fn apply_on_ampere(self, state: u64) -> u64 {
        let (expected, before) = (state as u32, (state >> 32) as u32);
        let mut pending = before.wrapping_add(self.arrivals);
        if (before ^ pending) >> 31 == 1 {
            // The count has one bit more here, so its sign is copied.
            pending = pending.wrapping_add(expected & 0x3fff_ffff | (expected & 0x2000_0000) << 1);
        }
        u64::from(pending) << 32 | u64::from(expected)
    }

    fn apply(self, state: u64) -> u64 {
        if self.on_ampere {
            return self.apply_on_ampere(state);
        }
        let added = |shift: u32, bits: u32, more: u32| ((state >> shift) + u64::from(more)) & ((1 << bits) - 1);
        let expected = added(1, 20, if self.leaves { self.arrivals } else { 0 });
        let (bytes, pending) = (added(21, 21, self.bytes_come), added(43, 20, self.arrivals));
        let ends = bytes == 0 && pending == 0;
        (state >> 63 ^ u64::from(ends)) << 63
            | if ends { expected } else { pending } << 43
            | bytes << 21
            | expected << 1
    }
}

impl BarrierStep {
    pub fn new(address: Address, action: BarrierAction, l: &mut Layout) -> Self {
        let action = match action {
            BarrierAction::Start { state } => Action::Start([l.reg(state), l.reg(state.plus(1))]),
            BarrierAction::Arrive { token, arrivals, bytes, completed, leaves, remote, after_copies } => {
                let (token, arrivals, bytes) = (l.wide_dst(token), l.slot(arrivals.value), l.slot(bytes.value));
                Action::Arrive { token, arrivals, bytes, completed, leaves, remote, after_copies }
            }
            BarrierAction::ArriveOnAmpere { token, after_copies } => {
                Action::ArriveOnAmpere { token: l.wide_dst(token), after_copies }
            }
            BarrierAction::Test { over, token, waits } => {
                Action::Test { over: over.into(), token: l.slot(token.value), waits }
            }
        };
        BarrierStep { address: AddressRows::new(address, false, l), action }
    }
}

impl<O: Observer> Machine<'_, O> {
    /// Returns false if the lanes must wait, and will come again.
    pub(super) fn mbarrier(&mut self, warp: &mut Warp, split: Split, step: &BarrierStep, lanes: Mask) -> bool {
        let (at, addresses) = (At { warp: warp.index, site: split.site }, step.address.low(&warp.registers));
        let own = addresses.map(|address| address & self.context.shared_mask);
        match step.action {
            Action::Start(state) => {
                let [low, high] = state.map(|slot| *warp.registers.row(slot));
                for (address, lanes) in own.groups(lanes) {
                    if let Some(state) = self.barrier_at(at, lanes, address) {
                        *state = (u64::from(high.first(lanes)) << 32 | u64::from(low.first(lanes))).to_le_bytes();
                    }
                }
            }
            Action::Arrive { token, arrivals, bytes, completed, leaves, remote, after_copies } => {
                let (arrivals, bytes, mut states) =
                    (*warp.registers.row(arrivals), *warp.registers.row(bytes), Row::ZERO);
                for lane in each(lanes) {
                    let bytes_come = if completed { bytes[lane] } else { bytes[lane].wrapping_neg() };
                    let arrival =
                        Arrival { arrivals: arrivals[lane], bytes_come, leaves, after_copies, on_ampere: false };
                    let address = if remote { addresses[lane] } else { own[lane] | self.rank << RANK_SHIFT };
                    states[lane] = (self.arrive_at(at, 1 << lane, address, arrival) >> 32) as u32;
                }
                warp.registers.write(token[0], lanes, Row::ZERO);
                warp.registers.write(token[1], lanes, states);
            }
            Action::ArriveOnAmpere { token, after_copies } => {
                let arrival = Arrival { arrivals: 1, after_copies, on_ampere: true, ..Arrival::default() };
                let mut states = [0; LANES];
                for lane in each(lanes) {
                    states[lane] = self.arrive_at(at, 1 << lane, own[lane], arrival);
                }
                warp.registers.write(token[0], lanes, Row::from_fn(|lane| states[lane] as u32));
                warp.registers.write(token[1], lanes, Row::from_fn(|lane| (states[lane] >> 32) as u32));
            }
            Action::Test { over, token, waits } => {
                let mut passed = 0;
                for (address, group) in own.groups(lanes) {
                    let phase = self.barrier_at(at, group, address).map(|state| u32::from(state[7] >> 7));
                    let tokens = warp.registers.row(token).map(|token| token >> 31);
                    let through = group & !phase.map_or(0, |phase| tokens.equal_to(phase));
                    if through != 0 {
                        self.observer.synchronized(at, Sync::PhaseSeen(Signal::Barrier(address)));
                    }
                    passed |= through;
                }
                // A GPU suspends the warp too, up to a time limit. Ours runs out when nothing else can move.
                if passed == 0 && waits && !std::mem::take(&mut warp.timed_out) {
                    warp.wait(split, Wait::Signal);
                    return false;
                }
                if passed != lanes {
                    warp.turn_ends = 0;
                }
                warp.timed_out = false;
                warp.registers.set(over, lanes, passed);
            }
        }
        true
    }

    /// At a barrier in any block of the cluster. Returns its state before.
    pub(super) fn arrive_at(&mut self, at: At, lanes: Mask, address: u32, arrival: Arrival) -> u64 {
        let (mut before, offset) = (0, address & self.context.shared_mask);
        self.in_block(address >> RANK_SHIFT, (at, lanes, address), |machine| {
            let Some(state) = machine.barrier_at(at, lanes, offset) else { return };
            before = u64::from_le_bytes(*state);
            let (after, signal) = (arrival.apply(before), Signal::Barrier(offset));
            *state = after.to_le_bytes();
            let event = match machine.peer {
                Some(rank) => Sync::ArrivedAtPeer { rank, barrier: offset },
                None => Sync::Arrived { signal, after_copies: arrival.after_copies },
            };
            machine.observer.synchronized(at, event);
            if (before ^ after) >> 63 == 1 {
                machine.announce(machine.peer.unwrap_or(machine.rank), at, super::cluster::News::PhaseEnded(signal));
            }
        });
        before
    }

    fn barrier_at(&mut self, at: At, lanes: Mask, address: u32) -> Option<&mut [u8; 8]> {
        let (range, misaligned) = (&self.context.shared_range, !address.is_multiple_of(8));
        if misaligned || address < range.start || address.saturating_add(8) > range.end {
            let access = BadAccess { space: Space::Shared, address: address.into(), misaligned, slight: false };
            self.fault(at, lanes, FaultKind::Access(access));
            return None;
        }
        self.shared[address as usize..].first_chunk_mut()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_phase_ends_when_all_arrivals_and_bytes_have_come() {
        let two = (1u64 << 20) - 2;
        let (start, arrival) = (two << 43 | two << 1, Arrival { arrivals: 1, ..Arrival::default() });
        let arrived = arrival.apply(Arrival { bytes_come: 64u32.wrapping_neg(), ..arrival }.apply(start));
        let partly = Arrival::of_bytes(48).apply(arrived);
        assert_eq!([arrived >> 63, partly >> 63], [0, 0]);
        assert_eq!(Arrival::of_bytes(16).apply(partly), 1 << 63 | start);
    }
}
