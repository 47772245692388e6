//! Sorts the lanes of an access into lines and sectors.

use crate::hash::mix;
use crate::trace::Touch;
use std::cell::OnceCell;
use warpsight_engine::Access;
use warpsight_gpu::banks::{self, Direction};
use warpsight_gpu::sectors::{LINE_BYTES, SECTOR_BYTES};
use warpsight_lanes::{LANES, Mask, Row, each, mask_where, vectorized};
use warpsight_sass::isa::{Action, MemoryOp, Route};

const SECTORS: usize = (LINE_BYTES / SECTOR_BYTES) as usize;

/// The lines of a global access, counted from that of its origin.
#[derive(Clone, Default)]
pub struct Lines {
    pub touches: Vec<Touch>,
    /// For each of those, a bit for each word that it touches.
    pub words: Vec<u32>,
    /// Of the half-lines, and of whether they are written.
    pub digest: u64,
    passes: OnceCell<u8>,
}

impl Lines {
    #[inline(never)]
    pub fn describe(&mut self, access: &Access) {
        global(&access.addresses(LINE_BYTES), access.pattern.mask, access.op, &mut self.touches, &mut self.words);
        let digest = |touch: &Touch| mix(touch.line << 2 | u64::from(Touch::halves(touch.sectors)));
        self.digest = self.touches.iter().map(digest).fold(access.op.writes().into(), u64::wrapping_add);
        self.passes = OnceCell::new();
    }

    /// L1 keeps its data in the banks of shared memory.
    pub fn passes(&self, access: &Access) -> u8 {
        // A lane's copy has its passes counted where it is written.
        if let Route::Async { .. } = access.op.route {
            return 1;
        }
        let direction = if access.op.writes() { Direction::Store } else { Direction::Load };
        let (mask, bytes) = (access.pattern.mask, access.op.bytes.into());
        *self
            .passes
            .get_or_init(|| banks::wavefronts(&access.addresses(LINE_BYTES), mask, bytes, direction).actual as u8)
    }
}

/// Replaces `lines` with those of these addresses, in the order of their lowest lanes.
fn global(addresses: &Row, mask: Mask, op: &MemoryOp, lines: &mut Vec<Touch>, line_words: &mut Vec<u32>) {
    lines.clear();
    line_words.clear();
    let lane_words = (1u32 << op.words()) - 1;
    vectorized(
        #[inline(always)]
        || {
            let leaders = addresses.map(|address| address / LINE_BYTES).leaders(mask);
            // By leader, a bit for each word of its line.
            let mut words = [0u32; LANES];
            for lane in each(mask) {
                words[leaders[lane] as usize % LANES] |= lane_words << (addresses[lane] % LINE_BYTES / 4);
            }
            let stored = if let Action::Store { .. } = op.action { addresses.distinct(mask) } else { 0 };
            for leader in each(mask_where(|lane| leaders[lane] == lane as u32) & mask) {
                let sectors = sectors_of(words[leader]);
                line_words.push(words[leader]);
                let turns = match op.action {
                    Action::Load { .. } => 0,
                    Action::Store { .. } => {
                        let written = (leaders.equal_to(leader as u32) & stored).count_ones() * u32::from(op.bytes);
                        u8::from(written < sectors.count_ones() * SECTOR_BYTES)
                    }
                    Action::Atomic { .. } => atomic_turns(addresses, leaders.equal_to(leader as u32) & mask),
                };
                lines.push(Touch { line: (addresses[leader] / LINE_BYTES).into(), sectors, turns, ..Touch::default() });
            }
        },
    );
}

/// From a bit for each word of a line to a bit for each sector.
#[inline(always)]
pub fn sectors_of(words: u32) -> u8 {
    let by_sector = words.to_le_bytes();
    (0..SECTORS).fold(0, |all, sector| all | u8::from(by_sector[sector] != 0) << sector)
}

/// A sector is updated once for each lane that shares its most popular address.
#[inline(always)]
fn atomic_turns(addresses: &Row, lanes: Mask) -> u8 {
    let (mut by_word, mut by_sector) = ([0u8; LINE_BYTES as usize / 4], [0u8; SECTORS]);
    for offset in each(lanes).map(|lane| addresses[lane] % LINE_BYTES) {
        let (word, sector) = (&mut by_word[offset as usize / 4], &mut by_sector[(offset / SECTOR_BYTES) as usize]);
        *word += 1;
        *sector = (*sector).max(*word);
    }
    by_sector.iter().sum()
}

/// Adds the lines of a local access whose lanes start so far below the top of the stack.
/// A line holds one word of every lane.
pub fn local(depths: &Row, mask: Mask, op: &MemoryOp, lines: &mut Vec<Touch>) {
    for (word, lanes) in depths.map(|depth| depth / 4).groups(mask) {
        let groups = lanes.to_le_bytes();
        let sectors = (0..SECTORS).fold(0, |all, sector| all | u8::from(groups[sector] != 0) << sector);
        let turns = u8::from(op.bytes < 4 || groups.iter().any(|&group| group != 0 && group != u8::MAX));
        let line = |later: usize| u64::from(word).saturating_sub(later as u64);
        lines.extend((0..op.words()).map(|later| Touch { line: line(later), sectors, turns, ..Touch::default() }));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use warpsight_gpu::sectors;
    use warpsight_lanes::ALL;
    use warpsight_sass::isa::Op;

    fn lines_of(text: &str, addresses: &Row, mask: Mask) -> Vec<Touch> {
        let Op::Memory(op) = warpsight_sass::decode(text, 0, 0).op else { panic!("{text}") };
        let mut lines = Vec::new();
        global(addresses, mask, &op, &mut lines, &mut Vec::new());
        lines
    }

    #[test]
    fn lines_hold_the_sectors_that_the_counters_count() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..500 {
            let (words, mask) = (1 << random.u32(0..12), random.u32(1..));
            let addresses = Row::from_fn(|_| 4 * random.u32(..words));
            let lines = lines_of("LDG.E R0, desc[UR4][R2.64]", &addresses, mask);
            let ours: u32 = lines.iter().map(|touch| touch.sectors.count_ones()).sum();
            assert_eq!(ours, sectors::global(&addresses, mask, 4).actual);
            assert_eq!(lines.len() as u32, sectors::units(&addresses, mask, LINE_BYTES));
        }
    }

    #[test]
    fn atomics_take_turns_by_address_and_stores_notice_gaps() {
        let turns = |text, stride: u32| lines_of(text, &Row::from_fn(|lane| stride * lane as u32), ALL)[0].turns;
        let (add, store) = ("REDG.E.ADD.STRONG.GPU desc[UR4][R2.64], R7", "STG.E desc[UR4][R2.64], R7");
        assert_eq!([turns(add, 0), turns(add, 4), turns(store, 4), turns(store, 8)], [32, 4, 0, 1]);
    }
}
