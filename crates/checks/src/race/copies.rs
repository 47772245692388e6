//! Asynchronous copies into shared memory. Until one is waited for, any access to its target races with it,
//! even by the thread that started it.

use super::cells::{Cells, Touch};
use super::stamp::{BYTES, Stamp};
use super::{Cause, Found, Pair};
use warpsight_lanes::{LANES, Mask};

/// Older copies that nothing has waited for are taken as done.
const MOST_COPIES: usize = 1 << 13;

#[derive(Default)]
pub struct InFlight {
    /// For each cell, the copy on its way there.
    stamps: Vec<Stamp>,
    /// For each cell, that copy's batch.
    batch_of_cells: Vec<u32>,
    copies: Vec<Copy>,
    /// How many batches each warp has ended.
    batches: [u32; LANES],
    /// How many of those it has waited for.
    awaited: [u32; LANES],
}

pub struct Copy {
    pub touch: Touch,
    pub agreed: Mask,
    warp: usize,
    /// A bulk copy into shared memory is in no batch.
    batch: Option<u32>,
    /// The mbarrier that will tell of its end, and whether that has ended a phase since.
    barrier: Option<(u32, bool)>,
}

impl InFlight {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.copies.is_empty()
    }

    pub fn forget(&mut self) {
        if !self.is_empty() {
            *self = InFlight::default();
        }
    }

    pub fn start(&mut self, cells: &Cells, touch: Touch, agreed: Mask, warp: usize, bulk: bool) {
        if self.copies.len() == MOST_COPIES {
            let mut older = 0..MOST_COPIES / 2;
            self.land(cells, |_| older.next().is_some());
        }
        self.stamps.resize(cells.last.len(), 0);
        self.batch_of_cells.resize(cells.last.len(), 0);
        let batch = (!bulk).then_some(self.batches[warp]);
        cells.each_cell(&touch, |cell, stamp, _, _| {
            self.stamps[cell] = stamp;
            self.batch_of_cells[cell] = batch.unwrap_or(u32::MAX);
        });
        self.copies.push(Copy { touch, agreed, warp, batch, barrier: None });
    }

    #[inline(never)]
    pub fn check(&self, cells: &Cells, touch: &Touch, warp: usize, block: u64, found: &mut Found) {
        cells.each_cell(
            touch,
            #[inline(always)]
            |cell, new, _, _| {
                if self.stamps[cell] & new & BYTES != 0 {
                    let (pair, example) = cells.describe(self.stamps[cell], new, cell, block);
                    let has_waited = self.batch_of_cells[cell] < self.awaited[warp];
                    let cause = if has_waited { Cause::OthersCopy } else { Cause::UnawaitedCopy };
                    found.add(Pair { cause, ..pair }, example, 1);
                }
            },
        );
    }

    pub fn end_batch(&mut self, warp: usize) {
        self.batches[warp] = self.batches[warp].saturating_add(1);
    }

    /// Returns the copies that are now done.
    pub fn await_batches(&mut self, cells: &Cells, warp: usize, pending: u8) -> Vec<Copy> {
        let first_pending = self.batches[warp].saturating_sub(pending.into());
        self.awaited[warp] = self.awaited[warp].max(first_pending);
        self.land(cells, |copy| copy.warp == warp && copy.batch.is_some_and(|batch| batch < first_pending))
    }

    pub fn entrust(&mut self, warp: usize, barrier: u32) {
        self.copies
            .iter_mut()
            .filter(|copy| copy.warp == warp)
            .for_each(|copy| _ = copy.barrier.get_or_insert((barrier, false)));
    }

    pub fn end_phase(&mut self, barrier: u32) {
        self.copies
            .iter_mut()
            .filter_map(|copy| copy.barrier.as_mut())
            .for_each(|(own, ended)| *ended |= *own == barrier);
    }

    pub fn see_phase(&mut self, cells: &Cells, barrier: u32) {
        self.land(cells, |copy| copy.barrier == Some((barrier, true)));
    }

    fn land(&mut self, cells: &Cells, mut is_done: impl FnMut(&Copy) -> bool) -> Vec<Copy> {
        let done: Vec<_> = self.copies.extract_if(.., |copy| is_done(copy)).collect();
        for copy in &done {
            cells
                .each_cell(&copy.touch, |cell, stamp, _, _| self.stamps[cell] *= u64::from(self.stamps[cell] != stamp));
        }
        done
    }
}
