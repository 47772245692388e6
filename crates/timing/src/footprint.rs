//! What all the blocks of a launch do to global memory: who touches each half-line first, and where atomics pile up.
//!
//! Only minima and sums are kept, so the result does not depend on the order in which blocks run.

use crate::hash::{AddressMap, fraction, mix};
use crate::l2_sample::RECENT_STEPS;
use crate::trace::{AtomicCycles, FILL_BYTES, REGION_LINES, Touch, atomic_region};
use std::collections::{BTreeSet, VecDeque};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use warpsight_engine::{AllocationKind, Memory};

pub const PAGE_LINES: u64 = 256;
const HALVES: usize = 2 * PAGE_LINES as usize;
const REGIONS: usize = (PAGE_LINES / REGION_LINES) as usize;
const RECENT_PAGES: usize = 1024;
const RECENT_ACCESSES: usize = 64;
const NEVER: u32 = u32::MAX;
/// Atomic work is summed in whole fractions of a cycle, as a sum of floats would depend on its order.
const TICKS_PER_CYCLE: f64 = 128.0;

/// Orders accesses roughly as a GPU would: by the block's wave, then by the accesses that the warp has made.
#[derive(Clone, Copy)]
pub struct Stamp(pub u32);

impl Stamp {
    const PROGRESS_BITS: u32 = 16;
    const LAST_PROGRESS: u32 = (1 << Stamp::PROGRESS_BITS) - 1;

    #[inline(always)]
    pub fn new(wave: u32, accesses: u32) -> Stamp {
        let wave = wave.min((NEVER >> Stamp::PROGRESS_BITS) - 1);
        Stamp(wave << Stamp::PROGRESS_BITS | accesses.min(Stamp::LAST_PROGRESS))
    }

    fn wave(self) -> u32 {
        self.0 >> Stamp::PROGRESS_BITS
    }
}

pub struct Page {
    /// The first read and the first write of each line, with a stamp for each of its halves.
    first: [[AtomicU64; PAGE_LINES as usize]; 2],
    atomic_ticks: OnceLock<Box<AtomicTicks>>,
}

struct AtomicTicks {
    regions: [AtomicU64; REGIONS],
    lines: [AtomicU64; PAGE_LINES as usize],
}

impl AtomicTicks {
    /// For how long atomics at this line of the page are held up: by its region or by itself.
    fn cycles(&self, line: u64) -> f64 {
        let region = self.regions[atomic_region(line) as usize].load(Relaxed);
        region.max(self.lines[line as usize].load(Relaxed)) as f64 / TICKS_PER_CYCLE
    }
}

impl Page {
    #[inline(always)]
    pub fn touch(&self, line: u64, halves: u8, stamp: Stamp, writes: bool) {
        let first = &self.first[usize::from(writes)][(line % PAGE_LINES) as usize];
        // The halves that it does not touch get `NEVER`.
        let low = stamp.0 | u32::from(halves & 1 == 0).wrapping_neg();
        let high = stamp.0 | u32::from(halves & 2 == 0).wrapping_neg();
        let earlier = |old: u64| {
            let new = u64::from(high.min((old >> 32) as u32)) << 32 | u64::from(low.min(old as u32));
            (new != old).then_some(new)
        };
        _ = first.fetch_update(Relaxed, Relaxed, earlier);
    }

    pub fn add_atomic_work(&self, line: u64, cycles: AtomicCycles) {
        let ticks = self.atomic_ticks.get_or_init(|| {
            let regions = [const { AtomicU64::new(0) }; REGIONS];
            Box::new(AtomicTicks { regions, lines: [const { AtomicU64::new(0) }; PAGE_LINES as usize] })
        });
        let line = line % PAGE_LINES;
        ticks.regions[atomic_region(line) as usize].fetch_add((cycles.region * TICKS_PER_CYCLE) as u64, Relaxed);
        if cycles.line > 0.0 {
            ticks.lines[line as usize].fetch_add((cycles.line * TICKS_PER_CYCLE) as u64, Relaxed);
        }
    }

    #[inline(always)]
    fn stamps(&self, half: usize) -> [u32; 2] {
        let [reads, writes] = &self.first;
        let shift = half % 2 * 32;
        [(reads[half / 2].load(Relaxed) >> shift) as u32, (writes[half / 2].load(Relaxed) >> shift) as u32]
    }

    fn totals(&self, kept: Option<&KeptPage>) -> Totals {
        let mut totals = Totals::default();
        for (line, (reads, writes)) in self.first[0].iter().zip(&self.first[1]).enumerate() {
            if reads.load(Relaxed) & writes.load(Relaxed) == u64::MAX {
                continue;
            }
            for half in [2 * line, 2 * line + 1] {
                let [read, written] = self.stamps(half);
                totals.touched += u64::from(read.min(written) != NEVER);
                totals.fetched += u64::from(read != NEVER && read <= written && !kept.is_some_and(|it| it.has(half)));
            }
        }
        totals
    }
}

/// The pages that one observer has used, which it finds without a lock.
pub struct KnownPages<'a> {
    all: &'a Pages,
    pages: Vec<Arc<Page>>,
    indices: AddressMap<usize>,
    /// Some of `indices`, by a hash of the page's number. No page has the number 0.
    recent: Box<[(u64, usize); RECENT_PAGES]>,
    /// Some recent accesses, by a hash of the half-lines that they touched, within one block.
    accesses: Box<[RecentAccess; RECENT_ACCESSES]>,
}

#[derive(Clone, Copy, Default)]
struct RecentAccess {
    key: u64,
    /// How many accesses the warp had made when it was last news, and when it last came.
    noted_at: u32,
    seen_at: u32,
}

impl<'a> KnownPages<'a> {
    pub fn new(all: &'a Pages) -> Self {
        KnownPages {
            all,
            pages: Vec::new(),
            indices: AddressMap::default(),
            recent: Box::new([(0, 0); RECENT_PAGES]),
            accesses: Box::new([RecentAccess::default(); RECENT_ACCESSES]),
        }
    }

    /// So that what [`KnownPages::is_news`] says of a block does not depend on the blocks before it.
    pub fn forget_accesses(&mut self) {
        self.accesses.fill(RecentAccess::default());
    }

    /// False if these same half-lines were touched no later and are still in use, as they are when each lane walks
    /// along a row. The warp has made `step` accesses.
    #[inline(always)]
    pub fn is_news(&mut self, digest: u64, base: u64, step: u32) -> bool {
        let key = digest ^ mix(base);
        let known = &mut self.accesses[key as usize % RECENT_ACCESSES];
        let is_news = known.key != key || known.noted_at > step || known.seen_at.abs_diff(step) > RECENT_STEPS;
        *known = RecentAccess { key, noted_at: if is_news { step } else { known.noted_at }, seen_at: step };
        is_news
    }

    #[inline(always)]
    pub fn holding(&mut self, line: u64) -> &Page {
        let number = line / PAGE_LINES;
        let place = (number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - RECENT_PAGES.ilog2())) as usize;
        if self.recent[place].0 != number {
            self.recent[place] = (number, self.index_of(number));
        }
        &self.pages[self.recent[place].1]
    }

    #[inline(never)]
    fn index_of(&mut self, number: u64) -> usize {
        *self.indices.entry(number).or_insert_with(|| {
            self.pages.push(self.all.get(number));
            self.pages.len() - 1
        })
    }
}

/// Shared by the observers of a launch.
#[derive(Default)]
pub struct Pages(Mutex<AddressMap<Arc<Page>>>);

impl Pages {
    pub fn get(&self, page: u64) -> Arc<Page> {
        let new = || {
            let first = [const { [const { AtomicU64::new(u64::MAX) }; PAGE_LINES as usize] }; 2];
            Arc::new(Page { first, atomic_ticks: OnceLock::new() })
        };
        self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(page).or_insert_with(new).clone()
    }

    /// For each block that has run, the grid has `scale`.
    pub fn finish(self, scale: f64, memory: &Memory) -> Footprint {
        let pages = self.0.into_inner().unwrap_or_else(PoisonError::into_inner);
        let growth = if scale > 1.0 { growth_by_page(&pages, scale, memory) } else { AddressMap::default() };
        let start_of = |number: u64| number * HALVES as u64 * FILL_BYTES;
        let kind_of = |number: u64| memory.holding(start_of(number), 1).map(|buffer| &buffer.kind);
        let is_managed = |number: u64| match kind_of(number) {
            // Of the variables, the host sees only the `__managed__` ones.
            Some(AllocationKind::Variable(_)) => memory.is_shared(start_of(number)),
            kind => kind == Some(&AllocationKind::Managed),
        };
        let uses_managed = pages.keys().copied().any(is_managed);
        let in_host =
            pages.keys().copied().filter(|&number| kind_of(number) == Some(&AllocationKind::Pinned)).collect();
        Footprint { pages, scale, growth, in_host, uses_managed }
    }
}

/// How much more of each page's buffer the grid touches than its sample does, if blocks share data only when the
/// buffer's size forces them to.
fn growth_by_page(pages: &AddressMap<Arc<Page>>, scale: f64, memory: &Memory) -> AddressMap<f64> {
    // Allocations lie further apart than a page is long.
    let buffer_of = |number: u64| memory.holding(number * HALVES as u64 * FILL_BYTES, 1);
    let mut touched = AddressMap::<f64>::default();
    for (&number, page) in pages {
        let halves = page.totals(None).touched;
        buffer_of(number).into_iter().for_each(|buffer| *touched.entry(buffer.start).or_default() += halves as f64);
    }
    let growth = |number: u64| {
        let buffer = buffer_of(number)?;
        let room = buffer.bytes.div_ceil(FILL_BYTES) as f64;
        Some((number, (room / touched[&buffer.start]).clamp(1.0, scale)))
    };
    pages.keys().copied().filter_map(growth).collect()
}

pub struct Footprint {
    pages: AddressMap<Arc<Page>>,
    scale: f64,
    /// Empty unless only a sample ran.
    growth: AddressMap<f64>,
    /// The pages of mapped host memory.
    in_host: BTreeSet<u64>,
    pub uses_managed: bool,
}

/// In half-lines, but for the atomics.
#[derive(Clone, Copy, Debug, Default, Hash)]
pub struct Totals {
    pub touched: u64,
    /// Read before anything wrote them, and not left in L2 by an earlier launch.
    pub fetched: u64,
    /// For how long the most contended region is taken.
    pub atomic_cycles: u64,
}

impl Footprint {
    pub fn totals(&self, kept: &Kept) -> Totals {
        let mut totals = Totals::default();
        for (&number, page) in self.pages.iter().filter(|(number, _)| !self.in_host.contains(number)) {
            let own = page.totals(kept.pages.get(&number));
            let grown = |halves: u64| (halves as f64 * self.growth(number)).round() as u64;
            totals.touched += grown(own.touched);
            totals.fetched += grown(own.fetched);
            if let Some(ticks) = page.atomic_ticks.get() {
                let busiest = (0..PAGE_LINES).map(|line| ticks.cycles(line)).fold(0.0, f64::max);
                totals.atomic_cycles = totals.atomic_cycles.max((busiest * self.sharing(number)) as u64);
            }
        }
        totals
    }

    pub fn is_in_host(&self, line: u64) -> bool {
        self.in_host.contains(&(line / PAGE_LINES))
    }

    /// How much more the grid touches than the blocks that ran.
    pub fn mean_growth(&self) -> f64 {
        // Whole numbers, as a sum of floats would depend on the map's order.
        let percents: u64 = self.growth.values().map(|growth| (100.0 * growth) as u64).sum();
        (percents as f64 / (100 * self.growth.len().max(1)) as f64).max(1.0)
    }

    fn growth(&self, page: u64) -> f64 {
        self.growth.get(&page).copied().unwrap_or(1.0)
    }

    /// The blocks of the grid that use what one of the sample does.
    fn sharing(&self, page: u64) -> f64 {
        self.scale / self.growth(page)
    }

    /// Says where a touch's data is, and which halves it is the first to read.
    pub fn place(&self, touch: &mut Touch, writes: bool, kept: &Kept) {
        touch.in_host = self.is_in_host(touch.line);
        let number = touch.line / PAGE_LINES;
        let Some(page) = self.pages.get(&number).filter(|_| !writes && !touch.in_host) else { return };
        // A block of an earlier wave, outside the sample, may have come first.
        if Stamp(touch.stamp).wave() > 0 && fraction(touch.line) * self.sharing(number) > 1.0 {
            return;
        }
        for half in (0..2).filter(|half| Touch::halves(touch.sectors) >> half & 1 == 1) {
            let index = (touch.line % PAGE_LINES) as usize * 2 + half;
            let [read, written] = page.stamps(index);
            let is_kept = kept.pages.get(&number).is_some_and(|page| page.has(index));
            if touch.stamp <= read.min(written) && !is_kept {
                touch.first |= 1 << half;
            }
        }
    }

    /// For how long the atomics of all blocks take this line or its region.
    pub fn atomic_cycles(&self, line: u64) -> f64 {
        let ticks = self.pages.get(&(line / PAGE_LINES)).and_then(|page| page.atomic_ticks.get());
        ticks.map_or(0.0, |ticks| ticks.cycles(line % PAGE_LINES)) * self.sharing(line / PAGE_LINES)
    }
}

/// What earlier launches have left in L2. Whole pages leave it, those that came first going first.
#[derive(Default)]
pub struct Kept {
    pages: AddressMap<KeptPage>,
    order: VecDeque<u64>,
    halves: u64,
}

#[derive(Default)]
struct KeptPage([u64; HALVES / 64]);

impl KeptPage {
    fn has(&self, half: usize) -> bool {
        self.0[half / 64] >> (half % 64) & 1 == 1
    }

    fn count(&self) -> u64 {
        self.0.iter().map(|word| u64::from(word.count_ones())).sum()
    }
}

impl Kept {
    /// L2 has room for `capacity` half-lines.
    pub fn add(&mut self, footprint: &Footprint, capacity: u64) {
        let mut pages: Vec<_> = footprint.pages.iter().collect();
        // L2 does not evict in order of address, so what stays of a large launch is spread over it.
        pages.sort_by(|a, b| fraction(*a.0).total_cmp(&fraction(*b.0)).then(a.0.cmp(b.0)));
        for (&number, page) in pages {
            let kept = self.pages.entry(number).or_insert_with(|| {
                self.order.push_back(number);
                KeptPage::default()
            });
            self.halves -= kept.count();
            for half in (0..HALVES).filter(|&half| page.stamps(half) != [NEVER; 2]) {
                kept.0[half / 64] |= 1 << (half % 64);
            }
            self.halves += kept.count();
        }
        while self.halves > capacity
            && let Some(oldest) = self.order.pop_front()
        {
            self.halves -= self.pages.remove(&oldest).map_or(0, |page| page.count());
        }
    }
}
