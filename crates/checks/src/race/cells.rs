//! Checks one warp's access against the stamps of the words that it touches, and leaves its own.

use super::clocks::{Clocks, Unfenced};
use super::runs::Run;
use super::sites::MemorySite;
use super::stamp::{AGREED, BYTES, LAUNCH_SHIFT, Layout, Stamp, WRITE};
use super::volatile;
use super::{Cause, Example, Found, LaunchRaces, Other, Pair};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use warpsight_engine::Access;
use warpsight_lanes::{LANES, Mask, Row, each};
use warpsight_sass::isa::Scope;

/// The stamps of an allocation, or of a block's shared memory.
pub struct Cells<'a> {
    /// The last write. While no write matters any more, it holds a second reader.
    pub last: &'a [AtomicU64],
    pub read: &'a [AtomicU64],
    /// False if no read has been stamped here, so that `read` need not be touched.
    pub has_readers: bool,
    pub shared: bool,
    /// The address of cell 0.
    pub start: u64,
    /// A cell covers this power of two in bytes.
    pub cell_shift: u32,
    pub layout: Layout,
    pub clocks: &'a Clocks,
    pub launch: &'a LaunchRaces,
}

/// Where some lanes of a warp read or write.
#[derive(Clone, Copy)]
pub struct Touch {
    pub offsets: Row,
    pub origin: u64,
    pub lanes: Mask,
    pub bytes: u8,
    /// That of lane 0, without its bytes.
    pub stamp: Stamp,
    /// 31, or 0 if all lanes act for the thread in `stamp`.
    pub lane_bits: u8,
    /// As [`warpsight_engine::Pattern::runs`].
    pub runs: Mask,
}

impl Touch {
    /// Two readers of a word are all that its stamps can hold.
    #[inline(always)]
    pub fn two_lanes_of_each_address(&self) -> Mask {
        let firsts = self.offsets.distinct(self.lanes);
        if firsts == self.lanes { firsts } else { firsts | self.offsets.distinct(self.lanes & !firsts) }
    }
}

impl Cells<'_> {
    /// Calls `visit` with each cell, the stamp for it, and the lane and the word of the lane's value.
    #[inline(always)]
    pub fn each_cell(&self, touch: &Touch, mut visit: impl FnMut(usize, Stamp, usize, usize)) {
        let (from, cell_bytes) = ((touch.origin - self.start) as usize, 1usize << self.cell_shift);
        let cells = usize::from(touch.bytes) >> self.cell_shift;
        let (lane_bits, thread_shift, cell_shift) =
            (u64::from(touch.lane_bits), self.layout.thread_shift, self.cell_shift);
        let place = |lane: usize| {
            (from + touch.offsets[lane] as usize, touch.stamp + ((lane as u64 & lane_bits) << thread_shift))
        };
        if cells == 1 {
            for lane in each(touch.lanes) {
                let (at, stamp) = place(lane);
                visit(at >> cell_shift, stamp | BYTES, lane, 0);
            }
            return;
        }
        for lane in each(touch.lanes) {
            let (at, stamp) = place(lane);
            let bytes = if cells == 0 { ((1 << touch.bytes) - 1) << (at % cell_bytes) } else { BYTES };
            for part in 0..cells.max(1) {
                visit((at >> cell_shift) + part, stamp | bytes, lane, part * cell_bytes / 4);
            }
        }
    }

    /// A short [`Cells::is_spent`], for launches that no other overlaps.
    #[inline(always)]
    fn spent_when_alone(&self) -> impl Fn(Stamp, Stamp) -> bool + use<> {
        let (times, floor) = self.layout.time_field(if self.shared { self.clocks.floor } else { 0 });
        move |old, new| ((old ^ new) >> LAUNCH_SHIFT != 0) | (old & times < floor)
    }

    /// Calls `visit` with each run of the touch whose cells no other thread has a claim on. Returns the other lanes.
    #[inline(always)]
    fn each_free_run(&self, touch: &Touch, narrow: bool, visit: impl Fn(&Run)) -> Mask {
        let (is_spent, mut others) = (self.spent_when_alone(), touch.lanes);
        for side in 0..2 {
            if let Some(run) = Run::of(self, touch, side, narrow)
                && run.is_free_in(self.last, &is_spent)
                && (!self.has_readers || run.is_free_in(self.read, &is_spent))
            {
                visit(&run);
                others &= !run.lanes;
            } else if touch.lanes & 0xffff != 0 {
                // The high lanes must come after the low ones.
                break;
            }
        }
        others
    }

    /// Stamps the reads that need no look at the clocks, which are nearly all. Returns the lanes of the others.
    #[inline(always)]
    fn read_plainly(&self, touch: &Touch) -> Mask {
        let (layout, is_spent, lasts, firsts) = (self.layout, self.spent_when_alone(), self.last, self.read);
        if !self.shared && (!self.launch.is_alone() || self.clocks.knows_other_blocks(layout.thread(touch.stamp))) {
            return touch.lanes;
        }
        let lanes = self.each_free_run(
            touch,
            false,
            #[inline(always)]
            |run| run.stamp(firsts),
        );
        let mut others = 0;
        self.each_cell(
            &Touch { lanes, ..*touch },
            #[inline(always)]
            |cell, new, lane, _| {
                let (last, first) = (lasts[cell].load(Relaxed), firsts[cell].load(Relaxed));
                let is_free = is_spent(last, new);
                if !is_free && last & WRITE != 0 {
                    others |= 1 << lane;
                } else if is_spent(first, new) || layout.same_thread(first, new) && new & BYTES == BYTES {
                    firsts[cell].store(new, Relaxed);
                } else if layout.same_block(first, new) {
                    others |= 1 << lane;
                } else if is_free {
                    lasts[cell].store(new, Relaxed);
                } else if layout.same_block(first, last) {
                    others |= 1 << lane;
                }
            },
        );
        others
    }

    /// The lanes whose cells hold anything that a write could race with.
    #[inline(always)]
    fn contested(&self, touch: &Touch) -> Mask {
        let (layout, is_spent, lasts, firsts) = (self.layout, self.spent_when_alone(), self.last, self.read);
        if !self.shared && !self.launch.is_alone() {
            return touch.lanes;
        }
        let scattered = self.each_free_run(touch, true, |_| ());
        let mut lanes = 0;
        self.each_cell(
            &Touch { lanes: scattered, ..*touch },
            #[inline(always)]
            |cell, new, lane, _| {
                let is_past = |old: Stamp| is_spent(old, new) | layout.same_thread(old, new);
                let is_free =
                    is_past(lasts[cell].load(Relaxed)) & (!self.has_readers || is_past(firsts[cell].load(Relaxed)));
                lanes |= Mask::from(!is_free) << lane;
            },
        );
        lanes
    }

    /// Whether no access from now on can race with it.
    #[inline(always)]
    fn is_spent(&self, old: Stamp, new: Stamp) -> bool {
        if (old ^ new) >> LAUNCH_SHIFT != 0 {
            return self.shared || !self.launch.overlaps(old >> LAUNCH_SHIFT);
        }
        self.shared && self.layout.time(old) < self.clocks.floor
    }

    #[inline(always)]
    fn is_ordered(&self, old: Stamp, new: Stamp) -> bool {
        let layout = self.layout;
        if self.is_spent(old, new) || layout.same_thread(old, new) {
            return true;
        }
        let (thread, earlier, time) = (layout.thread(new), layout.thread(old), layout.time(old));
        if layout.same_block(old, new) {
            time == layout.last_time() || self.clocks.knows(thread, earlier, time, old & WRITE == 0)
        } else if (old ^ new) >> LAUNCH_SHIFT == 0 {
            self.clocks.knows_of_block(thread, layout.block(old), earlier, time, &self.launch.published)
        } else {
            self.clocks.knows_other_blocks(thread) && self.follows_other_launch(old, new)
        }
    }

    #[cold]
    fn follows_other_launch(&self, old: Stamp, new: Stamp) -> bool {
        let (other, layout) = self.owner(old, new);
        let thread = self.layout.thread(new);
        let access = (layout.block(old), layout.thread(old), layout.time(old));
        self.launch.order.prerequisite == Some(other.order.serial) && self.clocks.has_awaited_prerequisite(thread)
            || self.clocks.knows_of_launch(thread, other.number, access, &other.published)
    }

    #[inline(always)]
    fn conflicts(&self, old: Stamp, new: Stamp) -> bool {
        old & new & BYTES != 0 && !self.is_ordered(old, new) && !self.may_be_unordered(old, new)
    }

    #[inline(never)]
    fn may_be_unordered(&self, old: Stamp, new: Stamp) -> bool {
        let [theirs, ours] = self.sites(old, new);
        // The load that starts a narrow atomic leaves the bytes beside its own as they are.
        let reads_around = |load: &MemorySite, stamp, other: &MemorySite| {
            load.may_be_narrower && stamp & WRITE == 0 && other.bytes < 4
        };
        if reads_around(theirs, old, ours) || reads_around(ours, new, theirs) || self.is_in_place(old, new) {
            return true;
        }
        // In the source, an exchange between the lanes comes after this read and before the write.
        let is_read_then_write = old & WRITE == 0 && (theirs.is_reordered || ours.is_reordered);
        if is_read_then_write && self.layout.same_block(old, new) && self.layout.thread(old ^ new) < LANES as u32 {
            return true;
        }
        let is_suspect =
            || !self.shared && (old ^ new) >> LAUNCH_SHIFT == 0 && volatile::are_suspect((theirs, old), (ours, new));
        self.are_both_strong(old, new) && !is_suspect()
    }

    /// CUB's single-pass kernels can work in place. A block reads its tile, and passes a barrier, before it sets the
    /// flag that later blocks wait for, so they need no fence to overwrite it. It also reads the last element of the
    /// tile before, which that tile's block can only overwrite with the same value.
    fn is_in_place(&self, old: Stamp, new: Stamp) -> bool {
        let (read, write) = if old & WRITE == 0 { (old, new) } else { (new, old) };
        let (reader, writer) = (self.layout.block(read), self.layout.block(write));
        self.launch.kernel.looks_back
            && (old ^ new) >> LAUNCH_SHIFT == 0
            && read & WRITE == 0
            && (reader < writer || reader == writer + 1)
    }

    fn are_both_strong(&self, old: Stamp, new: Stamp) -> bool {
        let [theirs, ours] = self.sites(old, new);
        theirs.is_atomic_with(ours, if self.layout.same_block(old, new) { Scope::Block } else { Scope::Device })
    }

    #[inline(always)]
    fn sites(&self, old: Stamp, new: Stamp) -> [&MemorySite; 2] {
        let (theirs, their_layout) = self.owner(old, new);
        [&theirs.sites[their_layout.site(old)], &self.launch.sites[self.layout.site(new)]]
    }

    fn cause(&self, old: Stamp, new: Stamp) -> Cause {
        let layout = self.layout;
        let block = (!layout.same_block(old, new)).then(|| layout.block(old));
        let earlier = (block, layout.thread(old), layout.time(old));
        let is_cached_read = new & WRITE == 0 && self.sites(old, new)[1].scope.is_none();
        match self.clocks.missing_fence(layout.thread(new), earlier, &self.launch.published) {
            _ if (old ^ new) >> LAUNCH_SHIFT != 0 => Cause::Unordered,
            Some(Unfenced::Later) if block.is_some() && is_cached_read => Cause::StaleUnderLock,
            Some(_) => Cause::UnfencedLock,
            // The compiler may have moved the load above the barrier that was meant to order it.
            None if block.is_none() && self.sites(old, new).iter().any(|site| site.read_only) => Cause::ReadOnly,
            None => Cause::Unordered,
        }
    }

    fn owner(&self, old: Stamp, new: Stamp) -> (&super::streams::Record, Layout) {
        match self.launch.overlapping(old >> LAUNCH_SHIFT).filter(|_| (old ^ new) >> LAUNCH_SHIFT != 0) {
            Some(record) => (record, record.layout.unwrap_or(self.layout)),
            None => (self.launch, self.layout),
        }
    }

    #[cold]
    pub fn report(&self, old: Stamp, new: Stamp, cell: usize, harmless: bool, block: u64, found: &mut Found) {
        let (pair, example) = self.describe(old, new, cell, block);
        found.add(Pair { harmless, ..pair }, example, 1);
    }

    #[cold]
    pub fn describe(&self, old: Stamp, new: Stamp, cell: usize, block: u64) -> (Pair, Example) {
        let (owner, layout) = self.owner(old, new);
        let side = |record: &super::streams::Record, layout: Layout, stamp| {
            (
                record.sites[layout.site(stamp)].site,
                (if self.shared { block } else { layout.block(stamp) }, layout.thread(stamp)),
            )
        };
        let (ours, theirs) = (side(self.launch, self.layout, new), side(owner, layout, old));
        let (ours, theirs, other) = match owner.number == self.launch.number {
            true => (ours.max(theirs), ours.min(theirs), Other::Site(ours.0.min(theirs.0))),
            false => (ours, theirs, Other::Launch { number: owner.number, site: theirs.0 }),
        };
        let address = self.start + ((cell as u64) << self.cell_shift) + u64::from((old & new & BYTES).trailing_zeros());
        let (cause, is_volatile) = (self.cause(old, new), self.are_both_strong(old, new));
        (
            Pair { harmless: false, cause, is_volatile, shared: self.shared, site: ours.0, other },
            Example { address, threads: [ours.1, theirs.1] },
        )
    }

    #[inline(always)]
    pub fn read(&self, touch: &Touch, block: u64, found: &mut Found) {
        let lanes = self.read_plainly(touch);
        if lanes != 0 {
            self.read_with_clocks(&Touch { lanes, ..*touch }, block, found);
        }
    }

    #[inline(never)]
    fn read_with_clocks(&self, touch: &Touch, block: u64, found: &mut Found) {
        let is_read_only = self.launch.sites[self.layout.site(touch.stamp)].read_only;
        self.each_cell(
            touch,
            #[inline(always)]
            |cell, new, _, _| {
                let last = self.last[cell].load(Relaxed);
                if last & WRITE != 0 && self.conflicts(last, new) {
                    // A thread may read back what it and others all stored. Its own warp has then stored last.
                    let own_warp = self.layout.thread(last ^ new) < LANES as u32 || !self.layout.same_block(last, new);
                    self.report(last, new, cell, last & AGREED != 0 && own_warp, block, found);
                } else if is_read_only
                    && last & WRITE != 0
                    && last & new & BYTES != 0
                    && (last ^ new) >> LAUNCH_SHIFT == 0
                    && !self.is_in_place(last, new)
                {
                    let (pair, example) = self.describe(last, new, cell, block);
                    found.add(Pair { cause: Cause::ReadOnly, ..pair }, example, 1);
                }
                self.note_reader(cell, last, new);
            },
        );
    }

    /// For a read that is known to race with no earlier write.
    #[inline(always)]
    pub fn note_read(&self, touch: &Touch) {
        let lanes = self.each_free_run(
            touch,
            false,
            #[inline(always)]
            |run| run.stamp(self.read),
        );
        self.each_cell(
            &Touch { lanes, ..*touch },
            #[inline(always)]
            |cell, new, _, _| self.note_reader(cell, self.last[cell].load(Relaxed), new),
        );
    }

    /// Keeps the readers that a later write is least likely to be ordered after.
    #[inline(always)]
    fn note_reader(&self, cell: usize, last: Stamp, new: Stamp) {
        let first = self.read[cell].load(Relaxed);
        // Higher fields lie further apart: lanes, then warps, then blocks.
        let distance = |a: Stamp, b: Stamp| ((a ^ b) >> self.layout.thread_shift).checked_ilog2();
        if self.is_ordered(first, new) {
            let same_moment = (first ^ new) & !BYTES == 0;
            self.read[cell].store(if same_moment { first | new } else { new }, Relaxed);
        } else if self.is_spent(last, new) {
            self.last[cell].store(new, Relaxed);
        } else if last & WRITE != 0 {
            if self.layout.same_thread(first, last) {
                self.read[cell].store(new, Relaxed);
            }
        } else if self.layout.same_block(first, last) && distance(first, new) > distance(first, last)
            || (last ^ new) >> LAUNCH_SHIFT != 0
        {
            self.last[cell].store(new, Relaxed);
        }
    }

    /// Returns the lanes whose value was there already, from an unordered store.
    #[inline(always)]
    pub fn check_write(&self, touch: &Touch, access: &Access, block: u64, found: &mut Found) -> Mask {
        match self.contested(touch) {
            0 => 0,
            lanes => self.check_with_clocks(&Touch { lanes, ..*touch }, access, block, found),
        }
    }

    #[inline(never)]
    fn check_with_clocks(&self, touch: &Touch, access: &Access, block: u64, found: &mut Found) -> Mask {
        let mut agreed = 0;
        self.each_cell(
            touch,
            #[inline(always)]
            |cell, new, lane, word| {
                let (last, reader) = (self.last[cell].load(Relaxed), self.read[cell].load(Relaxed));
                let mut harmless = false;
                if self.conflicts(last, new) {
                    harmless = last & WRITE != 0 && !access.op.is_atomic() && access.holds_value(lane, word);
                    agreed |= Mask::from(harmless) << lane;
                    self.report(last, new, cell, harmless, block, found);
                }
                if self.conflicts(reader, new) {
                    self.report(reader, new, cell, harmless, block, found);
                }
            },
        );
        agreed
    }

    /// A block that has seen other blocks' atomics on a word comes after them there, as when the last one resets a counter.
    #[cold]
    pub fn forget_others_atomic(&self, address: u64, new: Stamp) {
        let cell = &self.last[((address - self.start) >> self.cell_shift) as usize];
        let last = cell.load(Relaxed);
        let is_others = (last ^ new) >> LAUNCH_SHIFT == 0 && !self.layout.same_block(last, new);
        if is_others && self.launch.sites[self.layout.site(last)].scope >= Some(Scope::Device) {
            cell.store(0, Relaxed);
        }
    }

    /// An atomic leaves another block's atomic in place, which saves fighting over the cache line.
    #[inline(always)]
    pub fn note_write(&self, touch: &Touch, agreed: Mask, atomic: bool) {
        let mut lanes = touch.lanes;
        for side in (0..2).take_while(|_| !atomic && agreed == 0) {
            if let Some(run) = Run::of(self, touch, side, true) {
                run.stamp(self.last);
                lanes &= !run.lanes;
            }
        }
        self.each_cell(
            &Touch { lanes, ..*touch },
            #[inline(always)]
            |cell, new, lane, _| {
                if atomic {
                    let last = self.last[cell].load(Relaxed);
                    if (last ^ new) >> LAUNCH_SHIFT == 0
                        && self.layout.site(last) == self.layout.site(new)
                        && !self.layout.same_block(last, new)
                    {
                        return;
                    }
                }
                self.last[cell].store(new | (u64::from(agreed >> lane & 1) * AGREED), Relaxed);
            },
        );
    }
}
