//! Loads, stores and atomics: where each lane's address leads, and whether it may go there.

use super::cluster::News;
use super::repeat::Repeat;
use super::transfer::Transfer;
use super::warp::Warp;
use super::{LOCAL_WINDOW, Machine, RANK_SHIFT, SHARED_WINDOW, STACK_TOP};
use crate::memory::{Contents, Memory, Mover, Operands, Pattern, Window};
use crate::registers::{Layout, Registers, Slot};
use crate::{Access, At, BadAccess, Extent, FaultKind, Observer, Touched};
use std::ops::Range;
use warpsight_lanes::{Mask, Row, each, mask_where, vectorized};
use warpsight_sass::isa::{Action, Address, MemoryOp, Reg, Space, Update};

/// `cudaMalloc` aligns to this, so a GPU rarely notices an access this close to a buffer.
const SLIGHT_GLOBAL_BYTES: u64 = 512;

#[derive(Clone, Copy)]
pub(crate) struct MemoryStep {
    pub(super) op: MemoryOp,
    /// Its place among the [`SiteMemory`]s.
    pub(super) index: usize,
    pub(super) address: AddressRows,
    pub(super) operands: Operands,
    /// Where a copy keeps the addresses on its other side.
    pub(super) other_side: Slot,
    pub(super) mover: &'static Mover,
    /// Its space, if it may take the short way.
    pub(super) repeats_in: Option<Space>,
}

#[derive(Clone, Copy)]
pub(crate) struct AddressRows {
    pub(super) base: [Slot; 2],
    uniform: [Slot; 2],
    pub(super) shift: u32,
    offset: i64,
}

/// What a memory instruction remembers of its last run.
#[derive(Clone, Default)]
pub(super) struct SiteMemory {
    pub pattern: Pattern,
    pub repeat: Repeat,
    allocation: Range<u64>,
    origin: u64,
    /// Its site, and what it has touched of `allocation`.
    touched: Option<(usize, Extent)>,
}

impl SiteMemory {
    /// No two steps' patterns ever have one version.
    pub fn new(index: usize) -> Self {
        let mut site = SiteMemory::default();
        site.pattern.version = (index as u64) << 40;
        site
    }

    /// Notes a global access of the present pattern, and gives the memory under it.
    #[inline(always)]
    pub fn open<'m>(&mut self, memory: &'m Memory, origin: u64) -> Window<'m> {
        if let Some((_, Extent { range, .. })) = &mut self.touched {
            range.start = range.start.min(origin);
            range.end = range.end.max(origin + u64::from(self.pattern.span));
        }
        let window = memory.window(origin, self.pattern.span);
        // Warps stride evenly, and often across pages, where the CPU's own prefetcher stops.
        window.prefetch(origin.wrapping_sub(std::mem::replace(&mut self.origin, origin)) as isize);
        window
    }

    /// Turns to the allocation that holds the present pattern at `origin`, if one does.
    #[cold]
    fn move_to(&mut self, memory: &Memory, origin: u64, site: usize, op: &MemoryOp, touched: &mut Touched) {
        self.add_to(touched, memory);
        let allocation = memory.extent(origin, self.pattern.span.into());
        let reads = !matches!(op.action, Action::Store { .. });
        let extent = Extent { range: origin..origin, reads, writes: op.writes() };
        self.touched = allocation.is_some().then_some((site, extent));
        self.allocation = allocation.unwrap_or_default();
    }

    /// Turns to no allocation, so that the next access is checked in full.
    pub fn leave(&mut self, memory: &Memory, touched: &mut Touched) {
        self.add_to(touched, memory);
        self.touched = None;
        self.allocation = 0..0;
        self.repeat.lanes = 0;
    }

    pub fn add_to(&self, touched: &mut Touched, memory: &Memory) {
        if let Some((site, extent)) = &self.touched
            && let Some(allocation) = memory.holding(extent.range.start, 1)
        {
            touched.add(allocation.start, *site, extent);
        }
    }
}

impl AddressRows {
    pub fn new(address: Address, long: bool, l: &mut Layout) -> Self {
        let mut pair = |reg: Reg, wide| [l.reg(reg), l.reg(if wide { reg.plus(1) } else { Reg::Zero })];
        AddressRows {
            base: pair(address.base, address.wide),
            uniform: pair(address.uniform, long),
            shift: address.scale.trailing_zeros(),
            offset: address.offset.into(),
        }
    }

    /// What all lanes add to their base.
    #[inline(always)]
    pub fn added(&self, registers: &Registers) -> u64 {
        let uniform = u64::from(registers.row(self.uniform[1])[0]) << 32 | u64::from(registers.row(self.uniform[0])[0]);
        uniform.wrapping_add_signed(self.offset)
    }

    #[inline(always)]
    pub fn added_low(&self, registers: &Registers) -> u32 {
        registers.row(self.uniform[0])[0].wrapping_add(self.offset as u32)
    }

    #[inline(always)]
    pub fn low(&self, registers: &Registers) -> Row {
        let added = self.added_low(registers);
        registers.row(self.base[0]).map(|base| (base << self.shift).wrapping_add(added))
    }

    /// The low and the high words.
    #[inline(always)]
    pub fn compute(&self, registers: &Registers) -> [Row; 2] {
        let (added, low, high) = (self.added(registers), self.low(registers), registers.row(self.base[1]));
        [
            low,
            Row::from_fn(|lane| {
                high[lane].wrapping_add((added >> 32) as u32).wrapping_add((low[lane] < added as u32).into())
            }),
        ]
    }
}

impl MemoryStep {
    pub fn new(op: MemoryOp, index: usize, l: &mut Layout) -> Self {
        let word = |reg: Reg, word: usize| if word < op.words() { reg.plus(word) } else { Reg::Zero };
        let (dst, src, expected) = match op.action {
            Action::Load { dst, .. } => (dst, Reg::Zero, Reg::Zero),
            Action::Store { src } => (Reg::Zero, src, Reg::Zero),
            Action::Atomic {
                dst,
                src,
                update: Update::CompareAndSwap { expected } | Update::CompareAndStore { expected },
                ..
            } => (dst, src, expected),
            Action::Atomic { dst, src, .. } => (dst, src, Reg::Zero),
        };
        MemoryStep {
            op,
            index,
            address: AddressRows::new(op.address, matches!(op.space, None | Some(Space::Global)), l),
            operands: Operands {
                dsts: [0, 1, 2, 3].map(|index| l.dst(word(dst, index))),
                values: std::array::from_fn(|index| l.reg(word(if index < 4 { src } else { expected }, index % 4))),
                signed: matches!(op.action, Action::Load { signed: true, .. }),
            },
            other_side: l.reg(Reg::STAGED_ADDRESS.plus(2)),
            mover: Mover::of(op.bytes, op.writes()),
            repeats_in: op.space.filter(|space| matches!(space, Space::Shared | Space::Global) && !op.is_atomic()),
        }
    }
}

/// The space of a generic address with this high word.
#[inline(always)]
pub(super) fn space_of(high: u32) -> Space {
    match u64::from(high) << 32 {
        SHARED_WINDOW => Space::Shared,
        LOCAL_WINDOW => Space::Local,
        _ => Space::Global,
    }
}

impl<O: Observer> Machine<'_, O> {
    #[inline(never)]
    pub(super) fn access_anew(&mut self, warp: &mut Warp, at: At, step: &MemoryStep, lanes: Mask) {
        vectorized(
            #[inline(always)]
            || {
                let Some((lanes, space, low, high)) = self.resolve(warp, at, step, lanes) else { return };
                if !self.try_access(warp, at, step, lanes, space, &low, high) {
                    self.access_apart(warp, at, step, lanes);
                }
            },
        )
    }

    /// The lanes to serve, their space and their addresses, unless these have several high words.
    #[inline(always)]
    fn resolve(
        &mut self,
        warp: &mut Warp,
        at: At,
        step: &MemoryStep,
        mut lanes: Mask,
    ) -> Option<(Mask, Space, Row, u32)> {
        if let Some(space) = step.op.space.filter(|&space| space != Space::Global) {
            let kept = if space == Space::Shared { self.context.shared_mask } else { !0 };
            return Some((lanes, space, step.address.low(&warp.registers).map(|address| address & kept), 0));
        }
        let [low, high] = step.address.compute(&warp.registers);
        if let Action::Atomic { done, .. } = step.op.action
            && !done.is_constant()
        {
            let served = self.lanes_with_atomic(&step.op, &low, &high);
            warp.registers.set(done.into(), lanes, served);
            lanes &= served;
        }
        let first = high.first(lanes);
        let may_be_remote = self.context.shared_mask != !0 && space_of(first) == Space::Shared;
        if lanes == 0 || high.equal_to(first) & lanes != lanes || may_be_remote {
            self.access_apart(warp, at, step, lanes);
            return None;
        }
        Some((lanes, step.op.space.unwrap_or(space_of(first)), low, first))
    }

    /// Does nothing and returns false unless all `lanes` are valid and in one allocation.
    #[inline(always)]
    #[expect(clippy::too_many_arguments)]
    fn try_access(
        &mut self,
        warp: &mut Warp,
        at: At,
        step: &MemoryStep,
        lanes: Mask,
        space: Space,
        low: &Row,
        high: u32,
    ) -> bool {
        let site = &mut self.sites[step.index];
        site.repeat.lanes = 0;
        let lowest = site.pattern.follow(low, lanes, step.op.bytes);
        let span = u64::from(site.pattern.span);
        let origin = if space == Space::Global { u64::from(high) << 32 | u64::from(lowest) } else { lowest.into() };
        let within = |range: &Range<u64>| range.start <= origin && origin.saturating_add(span) <= range.end;
        if (lowest | site.pattern.bits) & (u32::from(step.op.bytes) - 1) != 0 {
            return false;
        }
        let valid = if space != Space::Global {
            self.valid_range(space, &step.op)
        } else {
            if !within(&site.allocation) {
                site.move_to(self.context.launch.memory, origin, at.site, &step.op, &mut self.touched);
            }
            site.allocation.clone()
        };
        if !within(&valid) {
            return false;
        }
        let site = &mut self.sites[step.index];
        site.repeat = Repeat::of(&site.pattern, &valid);
        self.perform(warp, at, step, space, origin);
        true
    }

    #[inline(always)]
    fn valid_range(&self, space: Space, op: &MemoryOp) -> Range<u64> {
        let widened = |range: &Range<u32>| range.start.into()..range.end.into();
        match space {
            Space::Shared => widened(&self.context.shared_range),
            Space::Local if op.is_atomic() => 0..0,
            Space::Local => widened(&self.context.stack_range),
            Space::Constant(bank) => 0..self.context.banks.get(usize::from(bank)).map_or(0, |bank| bank.len() as u64),
            Space::Global => 0..0,
        }
    }

    /// Serves the lanes block by block of the cluster.
    #[inline(never)]
    fn access_apart(&mut self, warp: &mut Warp, at: At, step: &MemoryStep, lanes: Mask) {
        let ([low, high], kept) = (step.address.compute(&warp.registers), self.context.shared_mask);
        let shared = mask_where(|lane| step.op.space.unwrap_or(space_of(high[lane])) == Space::Shared);
        let addresses = [low.map(|address| address & kept).select(shared, &low), high];
        let anywhere = if step.op.space.is_none() && kept != !0 { shared & lanes } else { 0 };
        self.access_in_turns(warp, at, step, lanes & !anywhere, &addresses);
        for (rank, lanes) in low.map(|address| address >> RANK_SHIFT).groups(anywhere) {
            self.in_block(rank, (at, lanes, low.first(lanes)), |machine| {
                machine.access_in_turns(warp, at, step, lanes, &addresses)
            });
        }
    }

    /// Serves the lanes allocation by allocation, and faults those that have none.
    #[inline(never)]
    fn access_in_turns(&mut self, warp: &mut Warp, at: At, step: &MemoryStep, mut lanes: Mask, addresses: &[Row; 2]) {
        let [low, high] = addresses;
        let (memory, bytes) = (self.context.launch.memory, u64::from(step.op.bytes));
        while lanes != 0 {
            let lane = warpsight_lanes::first(lanes);
            let space = step.op.space.unwrap_or(space_of(high[lane]));
            let address = |lane: usize| {
                u64::from(if space == Space::Global { high[lane] } else { 0 }) << 32 | u64::from(low[lane])
            };
            let range = memory.extent(address(lane), bytes).filter(|_| space == Space::Global);
            let range = range.unwrap_or(self.valid_range(space, &step.op));
            // A pattern's offsets have 31 bits.
            let fits = |other: usize| {
                step.op.space.unwrap_or(space_of(high[other])) == space
                    && address(other) >> 31 == address(lane) >> 31
                    && address(other).is_multiple_of(bytes)
                    && range.start <= address(other)
                    && address(other).saturating_add(bytes) <= range.end
            };
            if fits(lane) {
                let group = each(lanes).filter(|&other| fits(other)).fold(0, |group, other| group | 1 << other);
                self.try_access(warp, at, step, group, space, low, high[lane]);
                lanes &= !group;
            } else if address(lane).is_multiple_of(bytes)
                && let group @ 1.. = self.access_margin(warp, at, step, lanes, (space, address(lane)), addresses)
            {
                lanes &= !group;
            } else {
                let (address, misaligned) = (address(lane), !address(lane).is_multiple_of(bytes));
                let slight = !misaligned && self.is_slight(space, address);
                self.fault(at, 1 << lane, FaultKind::Access(BadAccess { space, address, misaligned, slight }));
                step.operands.dsts.iter().for_each(|&dst| warp.registers.write(dst, 1 << lane, Row::ZERO));
                lanes &= !(1 << lane);
            }
        }
    }

    fn is_slight(&self, space: Space, address: u64) -> bool {
        let launch = self.context.launch;
        match space {
            Space::Global => launch.memory.nearest(address).is_some_and(|near| {
                !near.freed
                    && (near.start - SLIGHT_GLOBAL_BYTES..near.range().end + SLIGHT_GLOBAL_BYTES).contains(&address)
            }),
            Space::Shared => address < launch.gpu.shared_footprint(launch.needs().shared_bytes).into(),
            Space::Local => address.abs_diff(STACK_TOP.into()) < launch.stack_limit.into(),
            Space::Constant(_) => true,
        }
    }

    #[inline(never)]
    pub(super) fn perform_repeat(&mut self, warp: &mut Warp, at: At, step: &MemoryStep, space: Space, origin: u64) {
        vectorized(
            #[inline(always)]
            || self.perform(warp, at, step, space, origin),
        )
    }

    #[inline(always)]
    pub(super) fn perform(&mut self, warp: &mut Warp, at: At, step: &MemoryStep, space: Space, origin: u64) {
        let (op, first_turn) = (&step.op, if step.op.writes() { self.first_turn() } else { 0 });
        let site = &mut self.sites[step.index];
        let contents = match space {
            Space::Global => Contents::Global(site.open(self.context.launch.memory, origin)),
            Space::Shared => Contents::Shared(&self.shared[origin as usize..]),
            Space::Local | Space::Constant(_) => Contents::Private,
        };
        let pattern = &site.pattern;
        // Made anew after the transfer, as it borrows what that changes.
        macro_rules! access {
            ($contents:expr) => {
                Access {
                    at,
                    op,
                    space,
                    origin,
                    pattern,
                    peer: self.peer,
                    issuer: self.issuer,
                    other_side: step.other_side,
                    contents: $contents,
                    registers: &warp.registers,
                    values: &step.operands.values,
                }
            };
        }
        self.observer.accessing(&access!(contents));
        let transfer = Transfer { step, pattern, first_turn };
        match (contents, space) {
            (Contents::Global(window), _) => {
                let changed = transfer.global(window, &mut warp.registers);
                self.made_progress |= changed;
                self.changed_global_memory |= changed;
                self.polled |= op.scope.is_some();
            }
            (_, Space::Constant(bank)) => {
                let bank = &self.context.banks[usize::from(bank)][origin as usize..];
                step.mover.load_from(&mut warp.registers, &step.operands, pattern, bank)
            }
            (_, Space::Shared) => transfer.shared(&mut self.shared[origin as usize..], &mut warp.registers),

            _ => transfer.stack(warp, origin as u32),
        }
        if self.observer.awaits_access() {
            self.observer.accessed(&access!(Contents::Private));
        }
        if let Some(rank) = self.peer.filter(|_| op.writes()) {
            let written = origin as u32..origin as u32 + pattern.span;
            self.announce(rank, at, News::Written(written));
        }
    }
}
