//! What the engine tells analyses: one event per warp, never one per lane.

use crate::memory::{Contents, Pattern};
use crate::registers::{Registers, Slot, WarpView};
use std::ops::Range;
use warpsight_gpu::banks::{self, Direction};
use warpsight_gpu::{Cost, copies, sectors};
use warpsight_lanes::{Mask, Row};
use warpsight_sass::isa::{Action, MemoryOp, Route, Scope, Space, Update};

/// A warp of the current block, at an index into the code's sites.
#[derive(Clone, Copy, Debug, Hash)]
pub struct At {
    pub warp: usize,
    pub site: usize,
}

/// Valid accesses by lanes of one warp. A generic instruction whose lanes go to several spaces,
/// or any whose lanes go to several allocations, makes one of these for each.
pub struct Access<'a> {
    pub at: At,
    pub op: &'a MemoryOp,
    pub space: Space,
    /// The lowest address, within the space.
    pub origin: u64,
    pub pattern: &'a Pattern,
    /// The rank of the cluster's other block, if it goes to that one's shared memory.
    pub peer: Option<u32>,
    /// On [`Route::Bulk`], the lane that all of it is done for.
    pub issuer: usize,
    /// On [`Route::Async`], the low words of the addresses on the copy's other side.
    pub(crate) other_side: Slot,
    pub(crate) contents: Contents<'a>,
    pub(crate) registers: &'a Registers,
    pub(crate) values: &'a [Slot; 8],
}

impl Access<'_> {
    /// Each lane's address, less a multiple of `alignment` (a power of two) that is the same for all.
    #[inline(always)]
    pub fn addresses(&self, alignment: u32) -> Row {
        let skew = self.origin as u32 & (alignment - 1);
        self.pattern.offsets.map(|offset| offset + skew)
    }

    #[inline(always)]
    pub fn address(&self, lane: usize) -> u64 {
        self.origin + u64::from(self.pattern.offsets[lane])
    }

    /// Sectors in global and local memory, wavefronts in shared memory, and passes in constant memory.
    /// Except on [`Route::Async`], it depends only on the pattern and on the origin's place in a 128-byte line.
    pub fn cost(&self) -> Cost {
        let (addresses, mask, bytes) = (&self.addresses(sectors::LINE_BYTES), self.pattern.mask, self.op.bytes.into());
        let other_side = self.registers.row(self.other_side);
        match self.space {
            Space::Global if self.op.route == (Route::Async { bypasses_l1: true }) => {
                copies::sectors_past_l1(addresses, other_side, mask)
            }
            Space::Shared if let Route::Async { bypasses_l1 } = self.op.route => {
                copies::wavefronts(other_side, addresses, mask, bytes, bypasses_l1)
            }
            Space::Global => sectors::global(addresses, mask, bytes),
            Space::Local => sectors::local(addresses, mask, bytes),
            Space::Constant(_) => Cost { actual: sectors::units(addresses, mask, bytes.max(4)), ideal: 1 },
            Space::Shared => {
                let direction = match self.op.action {
                    Action::Load { .. } if self.op.route == Route::Lanes => Direction::Load,
                    // Rows of a tile never share a phase.
                    Action::Load { .. } => Direction::Store,
                    Action::Store { .. } | Action::Atomic { update: Update::Count, .. } => Direction::Store,
                    Action::Atomic { update: Update::CompareAndSwap { .. }, .. } => Direction::CompareAndSwap,
                    Action::Atomic { update: Update::CompareAndStore { .. }, .. } => Direction::Try,
                    Action::Atomic { .. } => Direction::Update,
                };
                banks::wavefronts(addresses, mask, bytes, direction)
            }
        }
    }

    /// One word of what a store writes or an atomic applies, cut to the access's width.
    #[inline(always)]
    pub fn value(&self, lane: usize, word: usize) -> u32 {
        self.registers.row(self.values[word])[lane] & !0 >> (32 - 8 * self.op.bytes.min(4))
    }

    /// That word of all lanes, uncut.
    #[inline(always)]
    pub fn values(&self, word: usize) -> &Row {
        self.registers.row(self.values[word])
    }

    /// One word of what a compare-and-swap expects.
    pub fn expected(&self, lane: usize, word: usize) -> u32 {
        self.value(lane, 4 + word)
    }

    /// One word of what global or shared memory holds for a lane. Ask before the access.
    pub fn held(&self, lane: usize, word: usize) -> Option<u32> {
        self.contents.read(self.pattern.offsets[lane] + 4 * word as u32, self.op.bytes.min(4))
    }

    /// Appends what global memory holds at these offsets from the origin. Ask before the access.
    #[inline(always)]
    pub fn copy_held(&self, offsets: Range<u32>, bytes: &mut Vec<u8>) {
        if let Contents::Global(window) = self.contents {
            window.append_to(bytes, offsets);
        }
    }

    /// Whether global or shared memory holds that word already. Ask before the access.
    pub fn holds_value(&self, lane: usize, word: usize) -> bool {
        self.held(lane, word) == Some(self.value(lane, word))
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Sync<'a> {
    /// `lanes` have come to a block barrier. With no count of `threads` it is for the whole block.
    BarrierReached {
        id: u8,
        lanes: Mask,
        threads: Option<u32>,
    },
    /// The barrier has its `arrived` warps, and lets the `waiting` ones among them go on.
    BarrierOpened {
        id: u8,
        arrived: u32,
        waiting: u32,
        whole_block: bool,
    },
    /// A `_sync` operation of the source is carried out by `lanes`, of which each named `masks`.
    /// `present` adds the lanes that join in from other addresses. `live` have not exited.
    WarpOperation {
        lanes: Mask,
        present: Mask,
        live: Mask,
        masks: Option<&'a Row>,
    },
    /// A shuffle gave each of `lanes` the value of a source lane. Only the `present` ones had any.
    Shuffled {
        lanes: Mask,
        sources: &'a Row,
        present: Mask,
    },
    Fence {
        lanes: Mask,
        scope: Scope,
    },
    /// What makes a fence or an atomic an acquire beyond the block.
    L1Invalidated {
        lanes: Mask,
    },
    /// Bulk copies and `wgmma` will see the shared stores that are ordered before this.
    ProxyFence,
    /// A bulk copy or a `wgmma` for the lane `issuer` has been given these pieces of shared memory to read.
    /// We have read them, and a GPU may do so until it is waited for.
    ReadStarted {
        addresses: &'a Row,
        pieces: Mask,
        bytes: u8,
        issuer: usize,
    },
    /// The warp's `wgmma`s since the last of these make a batch.
    ProductsEnded,
    Exited {
        lanes: Mask,
    },
    /// The warp's asynchronous copies since the last of these make a batch.
    BatchEnded,
    /// All but so many of the warp's last batches are done.
    BatchesAwaited {
        pending: u8,
    },
    /// The warp has arrived at one of its own block's signals, or will have once its copies are done.
    Arrived {
        signal: Signal,
        after_copies: bool,
    },
    /// The warp has arrived at the mbarrier at this address in another block of the cluster.
    ArrivedAtPeer {
        rank: u32,
        barrier: u32,
    },
    PhaseEnded(Signal),
    /// The warp has found that the last phase is over.
    PhaseSeen(Signal),
    /// Another block of the cluster has written within these shared addresses.
    WrittenByPeer {
        start: u32,
        end: u32,
    },
    /// `cudaGridDependencySynchronize`
    EarlierGridsAwaited,
    /// A function of the device runtime has stored an eight-byte result for a lane.
    WrittenByDriver {
        space: Space,
        lane: usize,
        address: u64,
    },
    /// Device code has been given this part of the heap, or of the buffers for children's arguments.
    Allocated {
        start: u64,
        end: u64,
    },
}

/// A barrier at which arriving and waiting are apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Signal {
    /// The mbarrier at this shared address.
    Barrier(u32),
    Cluster,
}

/// Each resident block has an observer of its own, which is then used again for later blocks.
/// Dispatch is static: an event that is ignored costs nothing.
#[expect(unused_variables)]
pub trait Observer: Send {
    /// It has a [`Observer::counts_repeat`] of its own.
    const COUNTS_REPEATS: bool = false;

    /// `block` counts through the grid, x first.
    fn block_started(&mut self, block: u64) {}

    fn block_ended(&mut self) {}

    /// The `active` lanes have run these consecutive sites, while the other `live` lanes waited.
    /// It comes after the other events of those sites, except that a barrier may open later.
    fn ran(&mut self, warp: usize, sites: Range<usize>, active: Mask, live: Mask) {}

    /// These active lanes skip these instructions, as their guard is false.
    fn predicated_off(&mut self, sites: Range<usize>, lanes: Mask) {}

    /// The same for compiled code, as sums over all of the observer's blocks, after the last: all such lanes, and
    /// those of them that were not a whole warp.
    fn were_predicated_off(&mut self, sites: Range<usize>, sums: [u64; 2]) {}

    /// The active lanes went `ways` ways. At a two-way branch, `taken` of them jumped.
    fn diverged(&mut self, at: At, ways: u32, active: Mask, taken: Mask, registers: WarpView) {}

    /// A plain load or store has its last pattern again. An observer that needs to know no more returns true, and
    /// is then spared [`Observer::accessing`] and [`Observer::accessed`].
    fn counts_repeat(&mut self, site: usize, space: Space, origin: u64, pattern: &Pattern) -> bool {
        false
    }

    /// Comes before memory is touched. With [`Observer::accessed`] it brackets the access, so that
    /// an observer can hold a lock across it.
    fn accessing(&mut self, access: &Access) {}

    fn accessed(&mut self, access: &Access) {}

    /// Whether [`Observer::accessed`] is wanted for the present access.
    fn awaits_access(&self) -> bool {
        false
    }

    fn synchronized(&mut self, at: At, event: Sync) {}

    /// Whether [`Observer::stepping`] is wanted for this warp's next instruction.
    fn follows(&self, warp: usize) -> bool {
        false
    }

    /// The `active` lanes are about to run an instruction, whose guard holds in the `enabled` ones.
    fn stepping(&mut self, at: At, active: Mask, enabled: Mask, registers: WarpView) {}
}

macro_rules! forward {
    ($($event:ident($($name:ident: $type:ty),*);)*) => {
        impl<A: Observer, B: Observer> Observer for (A, B) {
            $(#[inline(always)]
            fn $event(&mut self, $($name: $type),*) {
                self.0.$event($(Clone::clone(&$name)),*);
                self.1.$event($($name),*);
            })*

            #[inline(always)]
            fn follows(&self, warp: usize) -> bool {
                self.0.follows(warp) || self.1.follows(warp)
            }

            #[inline(always)]
            fn awaits_access(&self) -> bool {
                self.0.awaits_access() || self.1.awaits_access()
            }
        }

        impl<A: Observer> Observer for Option<A> {
            $(#[inline(always)]
            fn $event(&mut self, $($name: $type),*) {
                if let Some(observer) = self {
                    observer.$event($($name),*);
                }
            })*

            #[inline(always)]
            fn follows(&self, warp: usize) -> bool {
                self.as_ref().is_some_and(|observer| observer.follows(warp))
            }

            #[inline(always)]
            fn awaits_access(&self) -> bool {
                self.as_ref().is_some_and(Observer::awaits_access)
            }
        }
    };
}

forward! {
    block_started(block: u64);
    block_ended();
    ran(warp: usize, sites: Range<usize>, active: Mask, live: Mask);
    predicated_off(sites: Range<usize>, lanes: Mask);
    were_predicated_off(sites: Range<usize>, sums: [u64; 2]);
    diverged(at: At, ways: u32, active: Mask, taken: Mask, registers: WarpView);
    accessing(access: &Access);
    accessed(access: &Access);
    synchronized(at: At, event: Sync);
    stepping(at: At, active: Mask, enabled: Mask, registers: WarpView);
}
