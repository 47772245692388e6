//! Shared memory has no float atomics. Each is a loop that loads, adds and tries to store, and in a try only one lane
//! gets through each bank. A warp runs alone here, so its trace lacks the tries that it loses to other warps.

use crate::hash::AddressMap;
use crate::trace::{Detail, Touch};
use warpsight_engine::Access;
use warpsight_gpu::banks::{BANK_BYTES, BANKS, Direction, phase_lanes};
use warpsight_lanes::each;

/// Notes the lanes that enter such a loop. Returns the note, and the tries that they need with no other warp there.
pub fn begin(access: &Access, lines: &mut Vec<Touch>) -> (Detail, u8) {
    let (mask, bytes) = (access.pattern.mask, u32::from(access.op.bytes));
    let lanes_together = phase_lanes(&access.pattern.offsets, mask, bytes, Direction::Try) as usize;
    let first = lines.len();
    for lane in each(mask) {
        let address = access.address(lane);
        let bank = address as u32 / BANK_BYTES % BANKS;
        let queue = (lane / lanes_together).min(1) as u32 * BANKS + bank;
        let changes = (0..access.op.words()).any(|word| access.value(lane, word) != access.expected(lane, word));
        lines.push(Touch { line: address, sectors: queue as u8, turns: changes.into(), ..Touch::default() });
    }
    let tries = tries_alone(&lines[first..]);
    (Detail::Contest { lanes: mask.count_ones() as u8, tries }, tries)
}

fn tries_alone(lanes: &[Touch]) -> u8 {
    let (mut contest, mut changed_at) = (Contest::default(), AddressMap::default());
    contest.enter(lanes, 0);
    let mut tries = 1;
    while contest.try_once(&mut changed_at, tries.into()) {
        tries += 1;
    }
    tries
}

/// A warp's way through the loop.
#[derive(Default)]
pub struct Contest<'a> {
    lanes: &'a [Touch],
    /// A bit for each of those that has yet to store.
    pending: u32,
    traced_tries_left: u8,
    /// When the warp's last load read its data. It is never before the last try.
    pub loaded_at: u64,
}

impl<'a> Contest<'a> {
    pub fn enter(&mut self, lanes: &'a [Touch], traced_tries: u8) {
        self.lanes = lanes;
        self.pending = ((1u64 << lanes.len()) - 1) as u32;
        self.traced_tries_left = traced_tries;
    }

    /// A lane loses if its word has changed since the load. `changed_at` has that time by address, and this try's
    /// stores are there at `now`. Returns whether a try must follow that the trace does not have.
    pub fn try_once(&mut self, changed_at: &mut AddressMap<u64>, now: u64) -> bool {
        let mut queues_served = 0u64;
        for index in each(self.pending) {
            let Touch { line: address, sectors: queue, turns: changes, .. } = self.lanes[index];
            let is_first = queues_served >> queue & 1 == 0;
            queues_served |= 1 << queue;
            if is_first && changed_at.get(&address).is_none_or(|&time| time <= self.loaded_at) {
                self.pending &= !(1 << index);
                if changes != 0 {
                    changed_at.insert(address, now);
                }
            }
        }
        self.loaded_at = now;
        self.traced_tries_left = self.traced_tries_left.saturating_sub(1);
        self.pending != 0 && self.traced_tries_left == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lanes(addresses: &[u64], changes: bool) -> Vec<Touch> {
        let lane =
            |&line: &u64| Touch { line, sectors: (line / 4 % 32) as u8, turns: changes.into(), ..Touch::default() };
        addresses.iter().map(lane).collect()
    }

    /// Whether the second of two warps that loaded together must try again.
    fn loses(first: &[Touch], second: &[Touch]) -> bool {
        let mut changed_at = AddressMap::default();
        let [_, must_retry] = [first, second].map(|lanes| {
            let mut contest = Contest::default();
            contest.enter(lanes, 1);
            contest.try_once(&mut changed_at, 50)
        });
        must_retry
    }

    #[test]
    fn a_warp_loses_only_to_a_change_of_its_own_word() {
        assert!(loses(&lanes(&[0, 4], true), &lanes(&[4, 8], true)));
        assert!(!loses(&lanes(&[0, 4], true), &lanes(&[128, 8], true)));
        assert!(!loses(&lanes(&[0, 4], false), &lanes(&[4, 8], true)));
    }

    #[test]
    fn a_warp_alone_needs_a_try_for_each_lane_of_its_fullest_bank() {
        assert_eq!(tries_alone(&lanes(&[0; 32], true)), 32);
        assert_eq!(tries_alone(&lanes(&[0, 4, 128, 8, 256], true)), 3);
        assert_eq!(tries_alone(&lanes(&[0, 4, 8], true)), 1);
    }
}
