//! Shared memory has no float atomics. Each is a loop that loads, adds and tries to store, and in a try only one lane
//! gets through each bank. A warp runs alone here, so its trace lacks the tries that it loses to other warps.

use crate::hash::AddressMap;
use crate::trace::{Detail, Note, Touch, WarpTrace};
use warpsight_engine::Access;
use warpsight_gpu::banks;
use warpsight_lanes::{Mask, Row, each};

/// Gathers a warp's tries into one note for each time that it enters such a loop.
#[derive(Clone, Copy, Default)]
pub struct Tries {
    /// The lanes that did not get through the last try. Some may never come again, as in a maximum.
    losers: Mask,
    /// The index of the loop's note, and the number of lines that the trace then had.
    note: usize,
    lines: usize,
}

impl Tries {
    pub fn note(&mut self, access: &Access, trace: &mut WarpTrace) {
        let (site, mask) = (access.at.site as u32, access.pattern.mask);
        let is_open = |note: &Note| note.site == site && matches!(note.detail, Detail::Contest { .. });
        let goes_on = mask & !self.losers == 0
            && trace.lines.len() == self.lines
            && trace.notes.get(self.note).is_some_and(is_open);
        if !goes_on {
            self.note = trace.notes.len();
            trace.notes.push(Note {
                run: trace.runs.len() as u32,
                site,
                detail: Detail::Contest { lanes: 0, tries: 0 },
            });
        }

        let winners = winners(access);
        trace.lines.extend(each(winners).map(|lane| touch(access, lane)));
        if let Detail::Contest { lanes, tries } = &mut trace.notes[self.note].detail {
            *lanes += winners.count_ones() as u8;
            *tries += 1;
        }
        self.losers = mask & !winners;
        self.lines = trace.lines.len();
    }
}

fn queue(access: &Access, lane: usize) -> u8 {
    banks::try_queue(lane, access.address(lane) as u32, access.op.words() > 1) as u8
}

fn winners(access: &Access) -> Mask {
    let queues = Row::from_fn(|lane| queue(access, lane).into());
    access.pattern.offsets.distinct(queues.distinct(access.pattern.mask))
}

fn touch(access: &Access, lane: usize) -> Touch {
    let changes = (0..access.op.words()).any(|word| access.value(lane, word) != access.expected(lane, word));
    Touch { line: access.address(lane), sectors: queue(access, lane), turns: changes.into(), ..Touch::default() }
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
    fn a_warp_alone_needs_only_its_traced_tries() {
        let (lanes, mut changed_at) = (lanes(&[0; 32], true), AddressMap::default());
        let mut contest = Contest::default();
        contest.enter(&lanes, 32);
        for round in 0..32 {
            assert!(!contest.try_once(&mut changed_at, 100 * round));
        }
        assert_eq!(contest.pending, 0);
    }
}
