//! Shared memory that a `wgmma` or a bulk store has been told to read. Until that is waited for, any write there races
//! with it. And it reads through the async proxy, so it sees an ordinary store only after a proxy fence.

use super::cells::{Cells, Touch};
use super::stamp::{BYTES, LAUNCH_SHIFT, WRITE};
use super::{Cause, Found, Pair};
use warpsight_lanes::{LANES, each};
use warpsight_sass::isa::Op;

/// Past this many that nothing has waited for, all are taken as done.
const MOST_READS: usize = 1 << 13;
const PIECE_BYTES: usize = 16;

/// Each has batches and waits of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reader {
    Copy,
    Product,
}

#[derive(Default)]
pub struct PendingReads {
    reads: Vec<Read>,
    /// How many of them read in each piece of memory.
    counts: Vec<u32>,
    /// How many batches each warp has ended, for each reader.
    batches: [[u32; LANES]; 2],
}

struct Read {
    touch: Touch,
    reader: Reader,
    warp: usize,
    batch: u32,
}

fn addresses(touch: &Touch) -> impl Iterator<Item = usize> {
    each(touch.lanes).map(|lane| touch.origin as usize + touch.offsets[lane] as usize)
}

impl PendingReads {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.reads.is_empty()
    }

    pub fn forget(&mut self) {
        if !self.is_empty() {
            *self = PendingReads::default();
        }
    }

    pub fn start(&mut self, cells: &Cells, touch: Touch, reader: Reader, warp: usize) {
        if self.reads.len() == MOST_READS {
            self.forget();
        }
        self.counts.resize((cells.last.len() << cells.cell_shift).div_ceil(PIECE_BYTES), 0);
        addresses(&touch).for_each(|address| self.counts[address / PIECE_BYTES] += 1);
        self.reads.push(Read { touch, reader, warp, batch: self.batches[reader as usize][warp] });
    }

    pub fn end_batch(&mut self, reader: Reader, warp: usize) {
        let batches = &mut self.batches[reader as usize][warp];
        *batches = batches.saturating_add(1);
    }

    /// Calls `visit` with each read that is now done.
    pub fn await_batches(&mut self, reader: Reader, warp: usize, pending: u8, mut visit: impl FnMut(&Touch)) {
        let first_pending = self.batches[reader as usize][warp].saturating_sub(pending.into());
        let is_done = |read: &mut Read| read.reader == reader && read.warp == warp && read.batch < first_pending;
        for read in self.reads.extract_if(.., is_done) {
            addresses(&read.touch).for_each(|address| self.counts[address / PIECE_BYTES] -= 1);
            visit(&read.touch);
        }
    }

    #[inline(never)]
    pub fn check_write(&self, cells: &Cells, write: &Touch, block: u64, found: &mut Found) {
        for lane in each(write.lanes) {
            let start = write.origin as usize + write.offsets[lane] as usize;
            if self.counts[start / PIECE_BYTES] == 0 {
                continue;
            }
            let end = start + usize::from(write.bytes);
            let overlaps =
                |read: &&Read| addresses(&read.touch).any(|at| at < end && start < at + usize::from(read.touch.bytes));
            if let Some(read) = self.reads.iter().find(overlaps) {
                let stamp = write.stamp + (u64::from(lane as u8 & write.lane_bits) << cells.layout.thread_shift);
                let (pair, example) =
                    cells.describe(read.touch.stamp | BYTES, stamp | BYTES, start >> cells.cell_shift, block);
                found.add(Pair { cause: Cause::UnawaitedRead, ..pair }, example, 1);
            }
        }
    }
}

/// Finds the ordinary stores under an asynchronous read that no proxy fence has followed.
pub fn check_proxy_fence(cells: &Cells, read: &Touch, block: u64, found: &mut Found) {
    let (layout, launch) = (cells.layout, cells.launch);
    cells.each_cell(
        read,
        #[inline(always)]
        |cell, new, _, _| {
            let last = cells.last[cell].load(std::sync::atomic::Ordering::Relaxed);
            if last & WRITE == 0 || (last ^ new) >> LAUNCH_SHIFT != 0 {
                return;
            }
            let is_ordinary = || {
                let site = launch.sites[layout.site(last)].site;
                matches!(launch.program.code.sites[site].instruction.op, Op::Memory(_))
            };
            if !cells.clocks.is_behind_proxy_fence(layout.thread(last), layout.time(last)) && is_ordinary() {
                let (pair, example) = cells.describe(last, new, cell, block);
                found.add(Pair { cause: Cause::NoProxyFence, ..pair }, example, 1);
            }
        },
    );
}
