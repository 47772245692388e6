use super::{IntType, Pred, Reg};

#[derive(Clone, Copy, Debug)]
pub struct MemoryOp {
    pub action: Action,
    /// `None` for a generic access, where each lane's address decides.
    pub space: Option<Space>,
    pub address: Address,
    /// Per lane: 1, 2, 4, 8 or 16.
    pub bytes: u8,
    /// The threads with which the access is coherent. `None` for an ordinary, weak access.
    pub scope: Option<Scope>,
    /// Goes through the read-only path (`__ldg`, `const __restrict__`).
    pub read_only: bool,
    pub route: Route,
}

/// How an access's data travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// To or from the registers of the lane that gives the address.
    Lanes,
    Tiles(super::Tiles),
    /// One side of a lane's asynchronous copy.
    Async {
        bypasses_l1: bool,
    },
    /// A unit moves a block for one thread or warp, and the lanes stand for pieces of it.
    Bulk,
    Texture,
}

impl MemoryOp {
    /// A load or a store that an instruction makes through hidden registers.
    pub fn staged(space: Space, writes: bool, bytes: u8, route: Route) -> MemoryOp {
        let action =
            if writes { Action::Store { src: Reg::STAGED } } else { Action::Load { dst: Reg::STAGED, signed: false } };
        let address = Address { base: Reg::STAGED_ADDRESS, wide: true, scale: 1, uniform: Reg::Zero, offset: 0 };
        MemoryOp { action, space: Some(space), address, bytes, scope: None, read_only: false, route }
    }

    /// Registers per lane.
    #[inline(always)]
    pub fn words(&self) -> usize {
        usize::from(self.bytes).div_ceil(4)
    }

    #[inline(always)]
    pub fn writes(&self) -> bool {
        !matches!(self.action, Action::Load { .. })
    }

    #[inline(always)]
    pub fn is_atomic(&self) -> bool {
        matches!(self.action, Action::Atomic { .. })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Space {
    Global,
    Shared,
    Local,
    Constant(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Block,
    Device,
    System,
}

/// `base * scale + uniform + offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub base: Reg,
    /// `base` is a pair of registers.
    pub wide: bool,
    pub scale: u8,
    /// A pair of registers in the global and generic spaces.
    pub uniform: Reg,
    pub offset: i32,
}

#[derive(Clone, Copy, Debug)]
pub enum Action {
    Load {
        dst: Reg,
        signed: bool,
    },
    Store {
        src: Reg,
    },
    /// With `dst` zero it is a reduction, which no one waits for. A generic one leaves `done` false
    /// where its space lacks the operation, and the code then falls back on a loop.
    Atomic {
        dst: Reg,
        done: Pred,
        src: Reg,
        update: Update,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    Add,
    /// This and `AddHalves` apply to each word of a wider access.
    AddSingle,
    AddDouble,
    AddHalves(super::Format),
    /// `ATOMS.POPC.INC`: adds one per lane, and lanes with one address share a pass.
    Count,
    Min(IntType),
    Max(IntType),
    Increment,
    Decrement,
    And,
    Or,
    Xor,
    Exchange,
    CompareAndSwap {
        expected: Reg,
    },
    /// `CAST.SPIN`: one lane per bank tries, and the result says whether it stored.
    CompareAndStore {
        expected: Reg,
    },
}

/// Instructions that ask about the machine or give it orders.
#[derive(Clone, Copy, Debug)]
pub enum SystemOp {
    /// `S2R` and `S2UR`, or `CS2R` if it has `fixed_latency`.
    ReadSpecial {
        dst: Reg,
        which: SpecialRegister,
        wide: bool,
        fixed_latency: bool,
    },
    /// `LEPC`
    CodeAddress {
        dst: Reg,
        address: u64,
    },
    /// `QSPC`: whether a generic address lies in `space`, which may be that of the `whole_cluster`.
    IsInSpace {
        dst: Pred,
        address: Address,
        space: Space,
        whole_cluster: bool,
    },
    /// `ELECT`: chooses one of the lanes in which `among` holds.
    Elect {
        chosen: Pred,
        lane: Reg,
        among: Pred,
    },
    /// `UCGABAR_ARV`, or `UCGABAR_WAIT` if it `waits`.
    ClusterBarrier {
        waits: bool,
    },
    /// `MEMBAR`
    Fence {
        scope: Scope,
    },
    /// `FENCE.VIEW.ASYNC`: bulk copies and `wgmma` will see the shared stores before it.
    ProxyFence,
    /// `ACQBULK`: waits for the grids that this one was allowed to start ahead of.
    AwaitEarlierGrids,
    /// `CCTL.IVALL`
    InvalidateL1,
    /// `CCTL.PF1` and `CCTL.PF2`
    Prefetch,
    /// `ERRBAR` and `CGAERRBAR`
    ErrorBarrier,
    /// `DEPBAR`: waits until a scoreboard has fallen to `pending`, and those of `also` to zero.
    AwaitScoreboard {
        scoreboard: u8,
        pending: u8,
        also: u8,
    },
    Nop,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SpecialRegister {
    Thread(usize),
    Block(usize),
    Lane,
    /// The lanes that stand in this relation to the reader.
    LaneMask(super::Relation),
    BlockInCluster,
    SharedWindowHigh,
    SharedSize,
    StackLimit,
    Sm,
    WarpSlot,
    WarpSlots,
    ClockLow,
    ClockHigh,
    TimerLow,
    TimerHigh,
}
