//! Checks and stamps half a warp at once, where its lanes access consecutive addresses that no other thread has.

use super::cells::{Cells, Touch};
use super::stamp::{BYTES, Stamp};
use std::sync::atomic::AtomicU64;
use warpsight_lanes::shadow::{load_words, store_words};
use warpsight_lanes::{LANES, Mask};

const HALF: usize = LANES / 2;
const CHUNK: usize = 4;

/// The cells under 16 lanes that follow each other.
pub struct Run {
    pub lanes: Mask,
    first_cell: usize,
    cells: usize,
    /// That of its first lane, with the bytes that a cell's last lane touches.
    stamp: Stamp,
    cell_shift: u32,
    width_shift: u32,
    thread_shift: u32,
}

impl Run {
    /// `side` is 0 for the low lanes. With `narrow`, several lanes may share a cell.
    #[inline(always)]
    pub fn of(cells: &Cells, touch: &Touch, side: usize, narrow: bool) -> Option<Run> {
        let lanes: Mask = 0xffff << (side * HALF);
        let (cell_bytes, bytes) = (1 << cells.cell_shift, usize::from(touch.bytes));
        let start = (touch.origin - cells.start) as usize + touch.offsets[side * HALF] as usize;
        let is_run = touch.runs & touch.lanes & lanes == lanes
            && (bytes >= cell_bytes || narrow && start.is_multiple_of(cell_bytes));
        let last_bytes = if bytes >= cell_bytes { BYTES } else { ((1 << bytes) - 1) << (cell_bytes - bytes) };
        is_run.then(|| Run {
            lanes,
            first_cell: start >> cells.cell_shift,
            cells: (HALF * bytes) >> cells.cell_shift,
            stamp: (touch.stamp + (((side * HALF) as u64) << cells.layout.thread_shift)) | last_bytes,
            cell_shift: cells.cell_shift,
            width_shift: bytes.trailing_zeros(),
            thread_shift: cells.layout.thread_shift,
        })
    }

    #[inline(always)]
    fn chunks<'c>(&self, slots: &'c [AtomicU64]) -> &'c [[AtomicU64; CHUNK]] {
        slots[self.first_cell..self.first_cell + self.cells].as_chunks().0
    }

    /// Each cell gets the stamp of the last lane that touches it.
    #[inline(always)]
    fn stamps(&self, chunk: usize) -> [Stamp; CHUNK] {
        let mut stamps = [0; CHUNK];
        for (index, stamp) in stamps.iter_mut().enumerate() {
            let last_byte = (((chunk * CHUNK + index + 1) as u64) << self.cell_shift) - 1;
            *stamp = self.stamp + (last_byte >> self.width_shift << self.thread_shift);
        }
        stamps
    }

    /// Whether every old stamp in these slots is spent, or is the same thread's and no other lane shares its cell.
    #[inline(always)]
    pub fn is_free_in(&self, slots: &[AtomicU64], is_spent: impl Fn(Stamp, Stamp) -> bool) -> bool {
        let is_wide = self.width_shift >= self.cell_shift;
        let mut taken = [0u64; CHUNK];
        for (chunk, cells) in self.chunks(slots).iter().enumerate() {
            let (old, new) = (load_words(cells), self.stamps(chunk));
            for index in 0..CHUNK {
                let is_own = is_wide & ((old[index] ^ new[index]) >> self.thread_shift == 0);
                taken[index] |= u64::from(!(is_own | is_spent(old[index], new[index])));
            }
        }
        taken == [0; CHUNK]
    }

    #[inline(always)]
    pub fn stamp(&self, slots: &[AtomicU64]) {
        for (chunk, cells) in self.chunks(slots).iter().enumerate() {
            store_words(cells, self.stamps(chunk));
        }
    }
}
