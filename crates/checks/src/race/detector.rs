//! One resident block's part of the race check.

mod flags;
mod narrow;
mod peers;

pub use peers::StartingClusters;

use super::async_reads::{self, PendingReads, Reader};
use super::cells::{Cells, Touch};
use super::clocks::Clocks;
use super::copies::InFlight;
use super::deferred::DeferredReads;
use super::sectors::SectorAccess;
use super::stamp::{BYTES, LAST_LAUNCH, Layout, Stamp, WRITE};
use super::{Cause, Example, Found, LaunchRaces, Other, Pair, Signals};
use crate::shadow::Shadow;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use warpsight_engine::{Access, At, Launch, Signal, Sync};
use warpsight_lanes::{LANES, Mask, Row, each, mask_where, vectorized};
use warpsight_sass::isa::{CopyOp, MatrixOp, Op, Route, Scope, Space};

pub struct Detector<'a> {
    launch: &'a Launch<'a>,
    races: &'a LaunchRaces,
    pub found: Found,
    pub signals: Signals,
    block: u64,
    clocks: Clocks,
    /// Per memory site: a pattern's version, the first lane at each address, and the second.
    lanes: Vec<(u64, Mask, Mask)>,
    shared: SharedMemory,
    in_flight: InFlight,
    pending_reads: PendingReads,
    /// `None` unless the launch has clusters.
    peers: Option<peers::Peers>,
    /// The mbarriers that plain loads test all lie in here.
    barrier_span: Range<u64>,
    /// The lanes of the present atomic that may be taking a lock.
    taking: Mask,
    agreed: Mask,
    /// The present store, if it needs only stamps for its sectors.
    sector_store: Option<SectorAccess>,
    /// The global words whose old values the block's last atomics returned, the latest first. 0 is none.
    tickets: [u64; 8],
}

struct SharedMemory {
    stamps: [Vec<AtomicU64>; 2],
    layout: Layout,
    /// Takes a launch's place in the stamps, and so makes those of earlier blocks spent.
    generation: u64,
    /// All that has been written since the last barrier lies in here.
    written: Range<u64>,
    deferred: DeferredReads,
    deferred_span: Range<u64>,
}

const NOTHING: Range<u64> = Range { start: u64::MAX, end: 0 };

#[inline(always)]
fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start < b.end && b.start < a.end
}

#[inline(always)]
fn widen(hull: &mut Range<u64>, part: &Range<u64>) {
    *hull = hull.start.min(part.start)..hull.end.max(part.end);
}

impl SharedMemory {
    #[inline(always)]
    fn cells<'c>(&'c self, clocks: &'c Clocks, launch: &'c LaunchRaces) -> Cells<'c> {
        let [last, read] = &self.stamps;
        Cells {
            last,
            read,
            has_readers: true,
            shared: true,
            start: 0,
            cell_shift: launch.shared_cell_shift,
            layout: self.layout,
            clocks,
            launch,
        }
    }

    fn forget_since_barrier(&mut self) {
        (self.written, self.deferred_span) = (NOTHING, NOTHING);
        self.deferred.forget();
    }

    #[inline(never)]
    fn stamp_deferred(&mut self, clocks: &Clocks, launch: &LaunchRaces) {
        let mut deferred = std::mem::take(&mut self.deferred);
        vectorized(
            #[inline(always)]
            || deferred.stamp(&self.cells(clocks, launch)),
        );
        self.deferred = deferred;
        self.deferred_span = NOTHING;
    }
}

impl<'a> Detector<'a> {
    pub fn new(launch: &'a Launch, races: &'a LaunchRaces) -> Self {
        let shared = SharedMemory {
            stamps: Default::default(),
            layout: Layout::new(1, races.sites.len()).expect("one block leaves room for any code"),
            generation: LAST_LAUNCH,
            written: NOTHING,
            deferred: DeferredReads::new(races.sites.len()),
            deferred_span: NOTHING,
        };
        Detector {
            launch,
            races,
            found: Found::default(),
            block: 0,
            clocks: Clocks::default(),
            lanes: vec![(0, 0, 0); races.sites.len()],
            shared,
            in_flight: InFlight::default(),
            signals: Signals::default(),
            pending_reads: PendingReads::default(),
            peers: None,
            barrier_span: NOTHING,
            taking: 0,
            agreed: 0,
            sector_store: None,
            tickets: Default::default(),
        }
    }

    pub fn start_block(&mut self, block: u64) {
        self.block = block;
        self.tickets = Default::default();
        self.in_flight.forget();
        self.pending_reads.forget();
        if self.launch.cluster_shape().count() > 1 {
            self.peers = Some(self.races.starting_clusters.join(self.launch, block));
        }
        self.clocks.start(block, self.launch.warps_per_block());
        self.shared.forget_since_barrier();
        if self.shared.generation == LAST_LAUNCH {
            let is_used = !self.launch.shared_range().is_empty() || !self.launch.reserved_range().is_empty();
            let cells =
                if is_used { (self.launch.shared_limit() as usize >> self.races.shared_cell_shift) + 1 } else { 0 };
            (self.shared.stamps, self.shared.generation) = ([(); 2].map(|()| bytemuck::zeroed_vec(cells)), 0);
        }
        self.shared.generation += 1;
    }

    /// The first lane at each address, and the second.
    #[inline(always)]
    fn distinct_lanes(&mut self, access: &Access) -> (Mask, Mask) {
        let (known, pattern) = (&mut self.lanes[self.races.site_numbers[access.at.site] as usize], access.pattern);
        if pattern.is_contiguous() {
            return (pattern.mask, 0);
        }
        if known.0 != pattern.version {
            *known = vectorized(
                #[inline(always)]
                || {
                    let firsts = pattern.offsets.distinct(pattern.mask);
                    (
                        pattern.version,
                        firsts,
                        if firsts == pattern.mask { 0 } else { pattern.offsets.distinct(pattern.mask & !firsts) },
                    )
                },
            );
        }
        (known.1, known.2)
    }

    /// That of the access's first lane.
    #[inline(always)]
    fn stamp(&mut self, access: &Access, layout: Layout, launch: u64, block: u64) -> Stamp {
        let issuer = if access.op.route == Route::Bulk { access.issuer } else { 0 };
        let thread = (access.at.warp * LANES + issuer) as u32;
        let stamp = layout.stamp(launch, block, thread, self.clocks.now, self.races.site_numbers[access.at.site]);
        self.clocks.stamped = true;
        if access.op.writes() { stamp | WRITE } else { stamp }
    }

    #[inline(always)]
    fn touch(&mut self, access: &Access, layout: Layout, launch: u64, block: u64) -> Touch {
        let (firsts, seconds) = self.distinct_lanes(access);
        let lanes = if access.op.writes() { firsts } else { firsts | seconds };
        touch_of(access, lanes, self.stamp(access, layout, launch, block))
    }

    #[inline(always)]
    pub fn shared(&mut self, access: &Access) {
        let span = access.origin..access.origin + u64::from(access.pattern.span);
        if access.op.writes() || !self.in_flight.is_empty() || overlap(&self.shared.written, &span) {
            return self.check_shared(access, span);
        }
        self.defer(access, &span);
    }

    #[inline(always)]
    fn defer(&mut self, access: &Access, span: &Range<u64>) {
        if self.shared.deferred.is_full() {
            self.shared.stamp_deferred(&self.clocks, self.races);
        }
        let stamp = self.stamp(access, self.shared.layout, self.shared.generation, 0);
        let (site, pattern) = (self.races.site_numbers[access.at.site] as usize, access.pattern);
        let touch = || touch_of(access, pattern.mask, stamp);
        self.shared.deferred.add(site, pattern.version, access.origin as u32, stamp, touch);
        widen(&mut self.shared.deferred_span, span);
    }

    #[inline(never)]
    fn check_shared(&mut self, access: &Access, span: Range<u64>) {
        vectorized(
            #[inline(always)]
            || self.check_and_stamp_shared(access, span),
        )
    }

    #[inline(always)]
    fn check_and_stamp_shared(&mut self, access: &Access, span: Range<u64>) {
        let touch = self.touch(access, self.shared.layout, self.shared.generation, 0);
        let is_narrow_atomic = self.is_narrow_atomic(access);
        let memory = &mut self.shared;
        let is_copy = access.op.writes() && matches!(access.op.route, Route::Async { .. } | Route::Bulk);
        if !self.in_flight.is_empty() && !is_copy {
            let cells = memory.cells(&self.clocks, self.races);
            self.in_flight.check(&cells, &touch, access.at.warp, self.block, &mut self.found);
        }
        if access.op.writes() {
            if overlap(&memory.deferred_span, &span) {
                memory.stamp_deferred(&self.clocks, self.races);
            }
            widen(&mut memory.written, &span);
            let cells = memory.cells(&self.clocks, self.races);
            if !self.pending_reads.is_empty() {
                self.pending_reads.check_write(&cells, &touch, self.block, &mut self.found);
            }
            if is_narrow_atomic {
                narrow::check_and_stamp(&cells, access, touch.stamp, self.block, &mut self.found);
                return self.release(access);
            }
            let agreed = check_write(&cells, &touch, access, self.block, &mut self.found);
            cells.note_write(&touch, agreed, false);
            if is_copy {
                self.in_flight.start(&cells, touch, agreed, access.at.warp, access.op.route == Route::Bulk);
            }
            self.release(access);
        } else if overlap(&memory.written, &span) {
            memory.cells(&self.clocks, self.races).read(&touch, self.block, &mut self.found);
        } else {
            self.defer(access, &span);
        }
    }

    #[inline(never)]
    pub fn global(&mut self, access: &Access, shadow: &Shadow) {
        let may_poll = access.op.scope.is_some() && !access.op.writes();
        if !self.races.transfers.is_empty() && !may_poll {
            self.check_transfers(access);
        }
        let Some(layout) = self.races.layout else { return };
        if !access.op.writes() {
            shadow.note_reader();
        }
        if !self.check_sectors(access, shadow, layout) {
            vectorized(
                #[inline(always)]
                || self.check_words(access, shadow, layout),
            )
        }
    }

    /// Returns false if the access must be checked word by word.
    #[inline(always)]
    fn check_sectors(&mut self, access: &Access, shadow: &Shadow, layout: Layout) -> bool {
        self.sector_store = None;
        if access.op.scope.is_some() || access.op.read_only || !self.races.is_alone() {
            return false;
        }
        let stamp = self.stamp(access, layout, self.races.number, self.block);
        let sectors = SectorAccess::of(access, (access.origin - shadow.range.start) as usize, stamp, layout);
        let stamps = shadow.stamps();
        match sectors.filter(|sectors| stamps.is_free_for(sectors, shadow.has_readers())) {
            Some(sectors) if access.op.writes() => {
                self.agreed = 0;
                self.sector_store = Some(sectors);
                true
            }
            Some(sectors) => stamps.stamp(&sectors),
            None => false,
        }
    }

    #[inline(always)]
    fn check_words(&mut self, access: &Access, shadow: &Shadow, layout: Layout) {
        let touch = self.touch(access, layout, self.races.number, self.block);
        let cells = global_cells(access, shadow, layout, &self.clocks, self.races);
        if access.op.is_atomic() {
            let returns = !self.launch.program.code.sites[access.at.site].instruction.uses.writes.is_empty();
            if returns && !self.tickets.contains(&access.origin) {
                self.tickets.rotate_right(1);
                self.tickets[0] = access.origin;
            }
            if self.is_narrow_atomic(access) {
                narrow::check_and_stamp(&cells, access, touch.stamp, self.block, &mut self.found);
                return self.release(access);
            }
        } else if self.tickets[0] != 0 && self.tickets.contains(&access.origin) {
            cells.forget_others_atomic(access.origin, touch.stamp);
        }
        if access.op.writes() {
            self.agreed = check_write(&cells, &touch, access, self.block, &mut self.found);
            self.release(access);
        } else {
            cells.read(&touch, self.block, &mut self.found);
        }
    }

    /// Whether [`Detector::accessed`] has work to do.
    #[inline(always)]
    pub fn awaits(&self, access: &Access) -> bool {
        let may_acquire = || access.op.is_atomic() || access.op.scope.is_some() || self.races.has_polls;
        self.races.watches_flags && may_acquire() || access.space == Space::Global && access.op.writes()
    }

    /// A global store is stamped only now, so that whoever sees the stamp also sees the value.
    #[inline(never)]
    pub fn accessed(&mut self, access: &Access, shadow: Option<&Shadow>) {
        if let (Some(sectors), Some(shadow)) = (self.sector_store.take(), shadow)
            && shadow.stamps().stamp(&sectors)
        {
            return;
        }
        vectorized(
            #[inline(always)]
            || self.stamp_and_acquire(access, shadow),
        )
    }

    #[inline(always)]
    fn stamp_and_acquire(&mut self, access: &Access, shadow: Option<&Shadow>) {
        if let (Some(shadow), Some(layout), true) = (shadow, self.races.layout, access.op.writes())
            && !self.is_narrow_atomic(access)
        {
            let touch = self.touch(access, layout, self.races.number, self.block);
            global_cells(access, shadow, layout, &self.clocks, self.races).note_write(
                &touch,
                self.agreed,
                access.op.is_atomic(),
            );
        }
        if self.races.watches_flags && (access.op.is_atomic() || !access.op.writes()) {
            self.watch_flags(access);
        }
    }

    /// After a fence, any shared store may be a flag, and in global memory any strong one.
    #[inline(always)]
    fn release(&mut self, access: &Access) {
        let shared = access.space == Space::Shared;
        if self.races.has_fences && (shared || access.op.scope.is_some()) {
            self.release_flags(access);
        }
    }

    fn check_transfers(&mut self, access: &Access) {
        let span = access.origin..access.origin + u64::from(access.pattern.span);
        for transfer in &self.races.transfers {
            for region in
                transfer.conflicting(access.op.writes()).filter(|it| overlap(&(it.start..it.start + it.span()), &span))
            {
                for lane in each(access.pattern.mask).filter(|&lane| region.contains(access.address(lane))) {
                    let pair = Pair {
                        harmless: false,
                        cause: Cause::Unordered,
                        is_volatile: false,
                        shared: false,
                        site: access.at.site,
                        other: Other::Transfer { serial: transfer.order.serial },
                    };
                    self.found.add(
                        pair,
                        Example {
                            address: access.address(lane),
                            threads: [(self.block, (access.at.warp * LANES + lane) as u32); 2],
                        },
                        1,
                    );
                }
            }
        }
    }

    pub fn synchronized(&mut self, at: At, event: Sync) {
        match event {
            Sync::BarrierReached { id, threads: Some(_), .. } => {
                if let Op::Matrix(MatrixOp::AwaitGroup { pending }) =
                    self.launch.program.code.sites[at.site].instruction.op
                {
                    self.await_reads(Reader::Product, at, pending);
                }
                self.clocks.arrive(at.warp, id);
            }
            Sync::BarrierOpened { id, waiting, whole_block, .. } => {
                self.clocks.open_barrier(id, waiting, whole_block);
                if whole_block {
                    self.shared.forget_since_barrier();
                }
            }
            Sync::WarpOperation { lanes, present, live, masks } => {
                let orders_memory = !matches!(self.launch.program.code.sites[at.site].instruction.op, Op::Exchange(_));
                let mut meet =
                    |members: Mask| self.clocks.warp_meets(at.warp, members, live & !members == 0, orders_memory);
                match masks {
                    Some(masks) => masks.groups(lanes).for_each(|(mask, group)| meet(mask & present | group)),
                    None => meet(present),
                }
            }
            Sync::Fence { lanes, scope } => {
                self.clocks.fence_locks(at.warp, lanes, scope);
                self.clocks.fence(at.warp, scope);
            }
            Sync::L1Invalidated { lanes } => self.clocks.fence_locks(at.warp, lanes, Scope::Device),
            Sync::EarlierGridsAwaited if self.races.order.prerequisite.is_some() => {
                self.clocks.await_prerequisite(at.warp)
            }
            Sync::ProxyFence => self.clocks.proxy_fence(at.warp),
            Sync::ReadStarted { addresses, pieces, bytes, issuer } => {
                self.start_read(at, addresses, pieces, bytes, issuer)
            }
            Sync::ProductsEnded => self.pending_reads.end_batch(Reader::Product, at.warp),
            Sync::ArrivedAtPeer { rank, barrier } => self.arrive_at_peer(at, rank, barrier),
            Sync::BatchEnded => {
                self.in_flight.end_batch(at.warp);
                self.pending_reads.end_batch(Reader::Copy, at.warp);
            }
            Sync::BatchesAwaited { pending } => self.await_batches(at, pending),
            Sync::Arrived { signal, after_copies } => {
                self.clocks.signal(at.warp, signal);
                if let (Signal::Barrier(address), true) = (signal, self.races.kernel.has_polled_barriers) {
                    self.note_polled_barrier(address.into());
                }
                match signal {
                    Signal::Barrier(address) if after_copies => self.in_flight.entrust(at.warp, address),
                    Signal::Barrier(_) => {}
                    Signal::Cluster => {
                        self.clocks.release(at.warp, false, self.cluster_flag(), Some(&self.races.published))
                    }
                }
            }
            Sync::PhaseEnded(signal) => {
                self.clocks.end_phase(signal);
                if let Signal::Barrier(address) = signal {
                    self.in_flight.end_phase(address);
                }
            }
            Sync::PhaseSeen(signal) => self.see_phase(at, signal),
            _ => {}
        }
    }

    fn see_phase(&mut self, at: At, signal: Signal) {
        self.clocks.see_phase(at.warp, signal);
        match signal {
            Signal::Barrier(address) => {
                self.in_flight.see_phase(&self.shared.cells(&self.clocks, self.races), address);
                if self.peers.is_some() {
                    self.see_peers_arrivals(at, address);
                }
            }
            Signal::Cluster => self.clocks.acquire(at.warp, false, self.cluster_flag(), Some(&self.races.published)),
        }
    }

    /// For global memory, a cluster's barrier is a flag at an address that no memory has.
    fn cluster_flag(&self) -> std::iter::Once<u64> {
        std::iter::once(!self.launch.cluster_of_block(self.block))
    }

    /// The copies' writes happen now, so a barrier before this does not order them.
    fn await_batches(&mut self, at: At, pending: u8) {
        let (memory, now) = (&mut self.shared, self.clocks.now);
        for copy in self.in_flight.await_batches(&memory.cells(&self.clocks, self.races), at.warp, pending) {
            let touch = Touch { stamp: memory.layout.at_time(copy.touch.stamp, now), ..copy.touch };
            let reach = touch.offsets.0.into_iter().fold(0, u32::max) + u32::from(touch.bytes);
            widen(&mut memory.written, &(touch.origin..touch.origin + u64::from(reach)));
            memory.cells(&self.clocks, self.races).note_write(&touch, copy.agreed, false);
            self.clocks.stamped = true;
        }
        self.await_reads(Reader::Copy, at, pending);
    }

    /// Asynchronous reads last until now, too.
    fn await_reads(&mut self, reader: Reader, at: At, pending: u8) {
        let (cells, now) = (self.shared.cells(&self.clocks, self.races), self.clocks.now);
        let mut has_read = false;
        self.pending_reads.await_batches(reader, at.warp, pending, |touch| {
            cells.note_read(&Touch { stamp: cells.layout.at_time(touch.stamp, now), ..*touch });
            has_read = true;
        });
        self.clocks.stamped |= has_read;
    }

    fn start_read(&mut self, at: At, addresses: &Row, pieces: Mask, bytes: u8, issuer: usize) {
        let (memory, valid) = (&self.shared, self.launch.shared_range());
        let is_valid = |address: u32| {
            valid.contains(&address) && address.is_multiple_of(bytes.into()) && address + u32::from(bytes) <= valid.end
        };
        let lanes = pieces & mask_where(|lane| is_valid(addresses[lane]));
        let (thread, site) = ((at.warp * LANES + issuer) as u32, self.races.site_numbers[at.site]);
        let stamp = memory.layout.stamp(memory.generation, 0, thread, self.clocks.now, site);
        let touch = Touch { offsets: *addresses, origin: 0, lanes, bytes, stamp, lane_bits: 0, runs: 0 };
        let cells = memory.cells(&self.clocks, self.races);
        async_reads::check_proxy_fence(&cells, &touch, self.block, &mut self.found);
        let op = &self.launch.program.code.sites[at.site].instruction.op;
        match op {
            Op::Matrix(_) => self.pending_reads.start(&cells, touch, Reader::Product, at.warp),
            // Only the other block learns when this one is done.
            Op::Copy(CopyOp::Bulk { to: (Space::Shared, _), .. }) => {}
            _ => self.pending_reads.start(&cells, touch, Reader::Copy, at.warp),
        }
    }
}

#[inline(always)]
fn touch_of(access: &Access, lanes: Mask, stamp: Stamp) -> Touch {
    let is_bulk = access.op.route == Route::Bulk;
    Touch {
        offsets: access.pattern.offsets,
        origin: access.origin,
        lanes,
        bytes: access.op.bytes,
        lane_bits: if is_bulk { 0 } else { LANES as u8 - 1 },
        runs: if is_bulk { 0 } else { access.pattern.runs() },
        stamp,
    }
}

#[inline(always)]
fn global_cells<'c>(
    access: &Access,
    shadow: &'c Shadow,
    layout: Layout,
    clocks: &'c Clocks,
    launch: &'c LaunchRaces,
) -> Cells<'c> {
    let offset = (access.origin - shadow.range.start) as usize;
    let [last, read] = shadow.stamps().words_under(offset, access.pattern, access.op.bytes);
    let has_readers = shadow.has_readers();
    Cells { last, read, has_readers, shared: false, start: shadow.range.start, cell_shift: 2, layout, clocks, launch }
}

/// Also checks the lanes of one store against each other. Returns the lanes whose value others agree on.
#[inline(always)]
fn check_write(cells: &Cells, touch: &Touch, access: &Access, block: u64, found: &mut Found) -> Mask {
    let mut agreed = cells.check_write(touch, access, block, found);
    if access.op.scope.is_none() {
        for lane in each(access.pattern.mask & !touch.lanes) {
            let first = warpsight_lanes::first(touch.offsets.equal_to(touch.offsets[lane]) & touch.lanes);
            let same = (0..access.op.words()).all(|word| access.value(lane, word) == access.value(first, word));
            let [old, new] =
                [first, lane].map(|lane| (touch.stamp + ((lane as u64) << cells.layout.thread_shift)) | BYTES);
            agreed |= Mask::from(same) << first;
            cells.report(
                old,
                new,
                ((access.address(lane) - cells.start) >> cells.cell_shift) as usize,
                same,
                block,
                found,
            );
        }
    }
    agreed
}
