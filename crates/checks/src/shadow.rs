//! What the checks remember about each word of global memory: at most 19 bytes, in pages that exist only once touched.

use crate::race::Stamps;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use warpsight_engine::{AllocationKind, Memory};

pub struct Shadow {
    pub range: Range<u64>,
    /// The host can write it unseen, or has written all of it.
    pub initialized: AtomicBool,
    /// It is `initialized` only because every word's state says so.
    pub was_settled: AtomicBool,
    /// Some word may hold a copy of an uninitialised value.
    pub poisoned: AtomicBool,
    pub host_visible: bool,
    states: OnceLock<Box<[AtomicU8]>>,
    stamps: OnceLock<Stamps>,
    has_readers: AtomicBool,
    has_room: OnceLock<bool>,
    /// The number of the last launch that left stamps here.
    pub stamped_by: AtomicU64,
    pub kind: AllocationKind,
}

/// A clone shares each allocation's shadow.
#[derive(Clone, Default)]
pub struct Shadows {
    by_start: BTreeMap<u64, Arc<Shadow>>,
    /// Allocations up to here have been looked at for variables.
    scanned: u64,
    /// The size of a buffer whose stamps would not have fitted in this machine, or 0.
    pub too_large: Arc<AtomicU64>,
}

/// Zeros that cost nothing until touched, in huge pages if the system has them.
pub fn zeroed<T: bytemuck::Zeroable>(count: usize) -> Box<[T]> {
    const HUGE_PAGE: usize = 2 << 20;
    let cells: Box<[T]> = bytemuck::zeroed_slice_box(count);
    let range = cells.as_ptr_range();
    let start = (range.start as usize).next_multiple_of(HUGE_PAGE);
    if let Some(bytes) = (range.end as usize).checked_sub(start).filter(|&bytes| bytes >= HUGE_PAGE) {
        // SAFETY: the range lies within `cells`, and this advice changes no content.
        unsafe { libc::madvise(start as *mut _, bytes / HUGE_PAGE * HUGE_PAGE, libc::MADV_HUGEPAGE) };
    }
    cells
}

impl Shadow {
    pub fn words(&self) -> usize {
        (self.range.end - self.range.start).div_ceil(4) as usize
    }

    /// The words that hold these bytes.
    pub fn words_of(&self, bytes: &Range<u64>) -> Range<usize> {
        ((bytes.start - self.range.start) / 4) as usize..(bytes.end - self.range.start).div_ceil(4) as usize
    }

    /// For memory that has a new owner.
    pub fn forget(&self, bytes: &Range<u64>) {
        self.stamps.get().into_iter().for_each(|stamps| stamps.forget(self.words_of(bytes)));
    }

    /// Which bytes of each word have been written.
    #[inline(always)]
    pub fn states(&self) -> &[AtomicU8] {
        self.states.get_or_init(|| zeroed(self.words()))
    }

    #[inline(always)]
    pub fn stamps(&self) -> &Stamps {
        self.stamps.get_or_init(|| Stamps::new(self.words()))
    }

    /// Whether the second slots may hold anything.
    #[inline(always)]
    pub fn has_readers(&self) -> bool {
        self.has_readers.load(Relaxed)
    }

    #[inline(always)]
    pub fn note_reader(&self) {
        if !self.has_readers() {
            self.has_readers.store(true, Relaxed);
        }
    }

    pub fn has_stamps(&self) -> bool {
        self.stamps.get().is_some()
    }
}

impl Shadows {
    pub fn add(&mut self, memory: &Memory, start: u64) {
        let Some(allocation) = memory.holding(start, 0) else { return };
        let shadow = Shadow {
            range: allocation.range(),
            initialized: (allocation.kind != AllocationKind::Device).into(),
            was_settled: false.into(),
            poisoned: false.into(),
            host_visible: matches!(allocation.kind, AllocationKind::Pinned | AllocationKind::Managed),
            states: OnceLock::new(),
            stamps: OnceLock::new(),
            has_readers: false.into(),
            has_room: OnceLock::new(),
            stamped_by: 0.into(),
            kind: allocation.kind.clone(),
        };
        self.by_start.insert(start, Arc::new(shadow));
    }

    /// Modules make their variables without an event.
    pub fn add_variables(&mut self, memory: &Memory) {
        for allocation in memory.live_from(self.scanned) {
            if !self.by_start.contains_key(&allocation.start) && matches!(allocation.kind, AllocationKind::Variable(_))
            {
                self.add(memory, allocation.start);
            }
            self.scanned = allocation.start + 1;
        }
    }

    /// Whether a buffer's stamps fit beside all the buffers and the stamps that there are.
    #[inline(always)]
    pub fn has_room_for(&self, shadow: &Shadow) -> bool {
        const SMALL_WORDS: usize = 4 << 20;
        /// A word and its state, and then its two stamps too.
        const BYTES_A_WORD: [u64; 2] = [5, 21];
        *shadow.has_room.get_or_init(|| {
            let bytes = |it: &Arc<Shadow>| {
                it.words() as u64 * BYTES_A_WORD[usize::from(it.has_stamps() || it.range == shadow.range)]
            };
            let fits = shadow.words() < SMALL_WORDS
                || self.by_start.values().map(bytes).sum::<u64>() < warpsight_runtime::host_memory_bytes() / 10 * 9;
            self.too_large.fetch_max(if fits { 0 } else { shadow.range.end - shadow.range.start }, Relaxed);
            fits
        })
    }

    pub fn remove(&mut self, start: u64) {
        self.by_start.remove(&start);
    }

    pub fn holding(&self, address: u64) -> Option<&Shadow> {
        self.by_start
            .range(..=address)
            .next_back()
            .map(|(_, shadow)| &**shadow)
            .filter(|shadow| address < shadow.range.end)
    }

    pub fn forget_stamps(&mut self) {
        for shadow in self.by_start.values_mut() {
            match Arc::get_mut(shadow) {
                Some(shadow) => shadow.stamps = OnceLock::new(),
                // A launch that waits is still using it.
                None => shadow.forget(&shadow.range),
            }
        }
    }
}
