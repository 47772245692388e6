//! A buffer's stamps, which start out as one for each 32-byte sector.
//!
//! Most stores are by consecutive lanes to consecutive addresses that no other thread touches. One stamp then stands
//! for all the lanes in a sector, in an eighth of the memory. The first access of any other kind gives its whole page
//! a stamp for each word, for good.

use super::stamp::{BYTES, LAST_LAUNCH, LAUNCH_SHIFT, Layout, Stamp, WRITE};
use crate::shadow::zeroed;
use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU64};
use warpsight_engine::{Access, Pattern};
use warpsight_lanes::{LANES, each};
use warpsight_sass::isa::Route;

const SECTOR_BYTES: usize = 32;
const SECTOR_WORDS: usize = SECTOR_BYTES / 4;
const PAGE_BYTES: usize = 4096;
const HALF: usize = LANES / 2;

/// The states of a page.
const BY_SECTOR: u8 = 0;
const CHANGING: u8 = 1;
const BY_WORD: u8 = 2;

/// Each pair of slots is the last write, then a reader.
pub struct Stamps {
    words: [Box<[AtomicU64]>; 2],
    /// That of a sector's first lane, with the log of a lane's width in place of its bytes.
    sectors: [Box<[AtomicU64]>; 2],
    pages: Box<[AtomicU8]>,
    /// By launch, where its stamps have the thread.
    thread_shifts: Box<[AtomicU8]>,
}

/// An access that covers whole sectors, with its lanes in order.
#[derive(Clone, Copy)]
pub struct SectorAccess {
    /// The first sector and its stamp, for the whole warp or for each half.
    runs: [(usize, Stamp); 2],
    run_count: usize,
    sectors_a_run: usize,
    /// From one sector's stamp to the next.
    step: u64,
    thread_shift: u32,
}

impl SectorAccess {
    /// `offset` is that of the access's origin in its buffer, and `stamp` is lane 0's.
    #[inline(always)]
    pub fn of(access: &Access, offset: usize, stamp: Stamp, layout: Layout) -> Option<SectorAccess> {
        let (pattern, bytes) = (access.pattern, usize::from(access.op.bytes));
        if pattern.runs() != pattern.mask || access.op.route == Route::Bulk || access.op.is_atomic() {
            return None;
        }
        let (lanes, first_lanes, run_count) = match pattern.mask {
            _ if pattern.is_contiguous() => (LANES, [0, 0], 1),
            0xffff => (HALF, [0, 0], 1),
            0xffff_0000 => (HALF, [HALF, HALF], 1),
            _ => (HALF, [0, HALF], 2),
        };
        let [low, high] = first_lanes;
        let starts = [offset + pattern.offsets[low] as usize, offset + pattern.offsets[high] as usize];
        let run_bytes = lanes * bytes;
        let halves_overlap = run_count == 2 && starts[0].abs_diff(starts[1]) < run_bytes;
        if !(starts[0] | starts[1] | run_bytes).is_multiple_of(SECTOR_BYTES) || halves_overlap {
            return None;
        }
        let (width_shift, thread_shift) = (bytes.trailing_zeros(), layout.thread_shift);
        let stamp_of = |lane: usize| (stamp + ((lane as u64) << thread_shift)) | u64::from(width_shift);
        Some(SectorAccess {
            runs: [(starts[0] / SECTOR_BYTES, stamp_of(low)), (starts[1] / SECTOR_BYTES, stamp_of(high))],
            run_count,
            sectors_a_run: run_bytes / SECTOR_BYTES,
            step: (SECTOR_BYTES as u64 >> width_shift) << thread_shift,
            thread_shift,
        })
    }

    /// Calls `visit` with each of its slots, and its stamp for that.
    #[inline(always)]
    fn each_slot(&self, slots: &[AtomicU64], mut visit: impl FnMut(&AtomicU64, Stamp)) {
        for &(first, mut stamp) in &self.runs[..self.run_count] {
            for slot in &slots[first..first + self.sectors_a_run] {
                visit(slot, stamp);
                stamp += self.step;
            }
        }
    }
}

impl Stamps {
    pub fn new(words: usize) -> Stamps {
        let sectors = words.div_ceil(SECTOR_WORDS);
        Stamps {
            words: [zeroed(words), zeroed(words)],
            sectors: [zeroed(sectors), zeroed(sectors)],
            pages: zeroed((4 * words).div_ceil(PAGE_BYTES)),
            thread_shifts: zeroed(LAST_LAUNCH as usize + 1),
        }
    }

    #[inline(always)]
    fn is_by_sector(&self, access: &SectorAccess) -> bool {
        let state = |sector: usize| self.pages[sector * SECTOR_BYTES / PAGE_BYTES].load(Relaxed);
        let of_run = |first: usize| state(first) | state(first + access.sectors_a_run - 1);
        of_run(access.runs[0].0) | of_run(access.runs[1].0) == BY_SECTOR
    }

    /// Whether only earlier launches and the same threads have been there. No other launch may overlap this one.
    #[inline(always)]
    pub fn is_free_for(&self, access: &SectorAccess, has_readers: bool) -> bool {
        if !self.is_by_sector(access) {
            return false;
        }
        let owner = !0 << access.thread_shift | BYTES;
        let mut is_free = true;
        for slots in &self.sectors[..1 + usize::from(has_readers)] {
            access.each_slot(slots, |slot, new| {
                let difference = slot.load(Relaxed) ^ new;
                is_free &= (difference >> LAUNCH_SHIFT != 0) | (difference & owner == 0);
            });
        }
        is_free
    }

    /// Returns false if another thread has meanwhile changed the page, whose words must then be stamped.
    #[inline(always)]
    pub fn stamp(&self, access: &SectorAccess) -> bool {
        let stamp = access.runs[0].1;
        let thread_shift = &self.thread_shifts[(stamp >> LAUNCH_SHIFT) as usize];
        if thread_shift.load(Relaxed) == 0 {
            thread_shift.store(access.thread_shift as u8, Relaxed);
        }
        access.each_slot(&self.sectors[usize::from(stamp & WRITE == 0)], |slot, new| slot.store(new, Release));
        self.is_by_sector(access)
    }

    /// The slots of all words. Those that a pattern touches at this offset are right.
    #[inline(always)]
    pub fn words_under(&self, offset: usize, pattern: &Pattern, bytes: u8) -> [&[AtomicU64]; 2] {
        if pattern.span as usize <= PAGE_BYTES {
            self.keep_by_word(offset);
            self.keep_by_word(offset + pattern.span as usize - 1);
        } else {
            for lane in each(pattern.mask) {
                let start = offset + pattern.offsets[lane] as usize;
                self.keep_by_word(start);
                self.keep_by_word(start + usize::from(bytes) - 1);
            }
        }
        [&self.words[0], &self.words[1]]
    }

    /// The slots of one word.
    pub fn slots_of(&self, word: usize) -> [&AtomicU64; 2] {
        self.keep_by_word(4 * word);
        [&self.words[0][word], &self.words[1][word]]
    }

    /// What those slots hold, or would.
    pub fn of_word(&self, word: usize) -> [Stamp; 2] {
        if self.pages[4 * word / PAGE_BYTES].load(Acquire) == BY_WORD {
            return [0, 1].map(|slot| self.words[slot][word].load(Relaxed));
        }
        let [write, read] = [0, 1].map(|slot| self.sectors[slot][word / SECTOR_WORDS].load(Acquire));
        self.divide(write, read, word % SECTOR_WORDS)
    }

    pub fn forget(&self, words: Range<usize>) {
        words.flat_map(|word| self.slots_of(word)).for_each(|slot| slot.store(0, Relaxed));
    }

    #[inline(always)]
    fn keep_by_word(&self, offset: usize) {
        if self.pages[offset / PAGE_BYTES].load(Acquire) != BY_WORD {
            self.divide_page(offset / PAGE_BYTES);
        }
    }

    #[cold]
    fn divide_page(&self, page: usize) {
        let state = &self.pages[page];
        if state.compare_exchange(BY_SECTOR, CHANGING, AcqRel, Acquire).is_err() {
            while state.load(Acquire) != BY_WORD {
                std::thread::yield_now();
            }
            return;
        }
        let first = page * PAGE_BYTES / SECTOR_BYTES;
        for sector in first..self.sectors[0].len().min(first + PAGE_BYTES / SECTOR_BYTES) {
            let (write, read) = (self.sectors[0][sector].load(Acquire), self.sectors[1][sector].load(Acquire));
            for place in (0..SECTOR_WORDS).take_while(|_| write | read != 0) {
                for (slots, stamp) in self.words.iter().zip(self.divide(write, read, place)) {
                    // Memory that is never written costs nothing.
                    if stamp != 0 {
                        slots[sector * SECTOR_WORDS + place].store(stamp, Relaxed);
                    }
                }
            }
        }
        state.store(BY_WORD, Release);
    }

    /// The stamps of the word at this place in a sector.
    #[inline(always)]
    fn divide(&self, write: Stamp, read: Stamp, place: usize) -> [Stamp; 2] {
        let (first_byte, last_byte) = (4 * place, 4 * place + 3);
        // As with words, a second reader takes the place of a write that no longer matters.
        let has_two_readers = read != 0 && read & BYTES < 2 && (write ^ read) >> LAUNCH_SHIFT != 0;
        let last = if has_two_readers { self.of_byte(read, first_byte) } else { self.of_byte(write, last_byte) };
        [last, self.of_byte(read, last_byte)]
    }

    /// The stamp of the lane that touched this byte of the sector.
    #[inline(always)]
    fn of_byte(&self, sector: Stamp, byte: usize) -> Stamp {
        if sector == 0 {
            return 0;
        }
        let width_shift = sector & BYTES;
        let thread_shift = self.thread_shifts[(sector >> LAUNCH_SHIFT) as usize].load(Relaxed);
        let width = (1usize << width_shift).min(4);
        let bytes = ((1 << width) - 1) << ((byte % 4) & !(width - 1));
        ((sector & !BYTES) + ((byte as u64 >> width_shift) << thread_shift)) | bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sectors_stamp_gives_each_word_that_of_its_last_lane() {
        let layout = Layout::new(100, 10).unwrap();
        for width_shift in 0..5u32 {
            let (stamps, stamp) = (Stamps::new(2048), layout.stamp(3, 7, 64, 5, 2) | WRITE);
            let access = SectorAccess {
                runs: [(127, stamp | u64::from(width_shift)); 2],
                run_count: 1,
                sectors_a_run: 1 << width_shift,
                step: (32 >> width_shift) << layout.thread_shift,
                thread_shift: layout.thread_shift,
            };
            assert!(stamps.is_free_for(&access, true) && stamps.stamp(&access) && stamps.is_free_for(&access, true));
            let other = SectorAccess { runs: [(127, access.runs[0].1 + (32 << layout.thread_shift)); 2], ..access };
            assert!(!stamps.is_free_for(&other, true));

            for index in 0..SECTOR_WORDS << width_shift {
                let (word, lane) = (127 * SECTOR_WORDS + index, (4 * index as u32 + 3) >> width_shift);
                let bytes = [0b1000, 0b1100, BYTES, BYTES, BYTES][width_shift as usize];
                let expected = [layout.stamp(3, 7, 64 + lane, 5, 2) | WRITE | bytes, 0];
                assert_eq!(stamps.of_word(word), expected);
                assert_eq!(stamps.slots_of(word).map(|slot| slot.load(Relaxed)), expected);
            }
            assert!(!stamps.is_free_for(&access, true));
        }
    }
}
