use super::{Logic, Pred, Reg, Src};

/// Targets are code addresses.
#[derive(Clone, Copy, Debug)]
pub enum ControlOp {
    /// `BRA`
    Branch {
        target: u64,
        when: Pred,
    },
    /// `BRA.U.ANY`: all lanes jump if the guard holds in any.
    BranchTogether {
        target: u64,
    },
    /// `BRA.DIV` and `BRA.CONV`: branches on whether all of `members` are here.
    BranchOnConvergence {
        target: u64,
        members: Src,
        if_converged: bool,
    },
    /// `CALL` to a known function.
    Call {
        target: u64,
    },
    /// `BRX`, `RET` and `CALL` through a pair of registers, which `base` is added to.
    Jump {
        address: Reg,
        base: u64,
        kind: JumpKind,
    },
    Exit {
        when: Pred,
    },
    /// `BSSY`: names the lanes that will meet again.
    ExpectRejoin {
        barrier: u8,
    },
    /// `BSYNC`
    Rejoin {
        barrier: u8,
    },
    /// `BREAK`: these lanes will not come.
    Leave {
        barrier: u8,
        when: Pred,
    },
    /// `BMOV` to a register.
    SaveRejoin {
        dst: Reg,
        barrier: u8,
        clear: bool,
    },
    /// `BMOV` from a register.
    RestoreRejoin {
        barrier: u8,
        src: Src,
    },
    /// `WARPSYNC`
    WarpSync {
        members: Src,
        kind: WarpSyncKind,
    },
    EndCollective,
    /// `BAR`. With no count of `threads`, it is for the whole block.
    Barrier {
        id: Src,
        threads: Option<Src>,
        kind: BarrierKind,
    },

    /// `B2R.RESULT`
    BarrierResult {
        count: Reg,
        holds: Pred,
    },
    Yield,
    /// `NANOSLEEP`
    Sleep {
        nanoseconds: Src,
    },
    /// `BPT.TRAP`
    Trap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JumpKind {
    Table,
    Call,
    Return,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WarpSyncKind {
    Plain,
    /// Lanes with different masks go on apart.
    Exclusive,
    /// Until `ENDCOLLECTIVE`, the members act as one even from different addresses.
    Collective,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BarrierKind {
    Sync,
    Arrive,
    /// Waits, and counts the threads in which `vote` holds. The result holds if `all` or else any do.
    Reduce {
        vote: Pred,
        all: bool,
    },
}

/// Instructions that pass values between the lanes of a warp.
#[derive(Clone, Copy, Debug)]
pub enum ExchangeOp {
    /// `SHFL`
    Shuffle { dst: Reg, in_range: Pred, src: Src, lane: Src, bounds: Src, mode: ShuffleMode },
    /// `VOTE` and `VOTEU`
    Vote { ballot: Reg, holds: Pred, vote: Pred, mode: VoteMode },
    /// `MATCH`
    Match { dst: Reg, all_same: Pred, src: Src, wide: bool, all: bool },
    /// `REDUX`
    Reduce { dst: Reg, src: Src, how: Reduction },
    /// `R2UR` with a predicate, which holds where a lane's value is not the one taken, or where `also` holds.
    ToUniformChecked { dst: Reg, differs: Pred, src: Src, also: Pred },
    /// `R2UR`
    ToUniform { dst: Reg, src: Src },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShuffleMode {
    Index,
    Up,
    Down,
    Butterfly,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VoteMode {
    Any,
    All,
    Same,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    Sum,
    Min { signed: bool },
    Max { signed: bool },
    Bits(Logic),
}
