use super::{Address, Pred, Reg, Space, Src, Update};

/// Copies that go on beside the thread that starts them, and the mbarriers that tell of their end.
#[derive(Clone, Copy, Debug)]
pub enum CopyOp {
    /// `LDGSTS`: each lane copies from global to shared memory, or writes zeros unless `reads` holds.
    /// With `shortened`, the low bits of `from` count the bytes at the end that are zeros.
    Lanes { to: Address, from: Address, bytes: u8, reads: Pred, shortened: bool, bypasses_l1: bool },
    /// `LDGDEPBAR` and `UTMACMDFLUSH`: raises its scoreboard until the copies so far are done.
    EndBatch,
    /// `UBLKCP` and `UBLKRED`. An mbarrier's address follows a shared `to`. `size` counts 16 bytes in its low half,
    /// and in its high half names the blocks of a `multicast`.
    Bulk { to: (Space, Reg), from: (Space, Reg), size: Reg, multicast: bool, reduce: Option<(Update, u8)> },
    /// `UTMALDG`, `UTMASTG` and `UTMAREDG`: a box of the tensor that a map describes. `operands` are the shared
    /// address, for a load an mbarrier's address, and the box's corner.
    Box { operands: Reg, map: Reg, rank: u8, way: BoxWay },
    /// `STAS` and `REDAS`: writes to any block of the cluster, and tells the mbarrier in the register after the address.
    Send { to: Address, src: Reg, bytes: u8, update: Option<Update> },
    /// `SYNCS` and `ARRIVES`
    Barrier { address: Address, action: BarrierAction },
}

#[derive(Clone, Copy, Debug)]
pub enum BoxWay {
    /// `multicast` names the blocks that get it.
    Load {
        multicast: Option<Reg>,
    },
    Store,
    /// The map says of which type the elements are.
    Reduce(Update),
}

#[derive(Clone, Copy, Debug)]
pub enum BarrierAction {
    /// Gives it a state.
    Start { state: Reg },
    /// `bytes` more are expected or, if `completed`, have come. `leaves` for good. `token` gets the state before.
    /// One that is `after_copies` waits for the warp's copies.
    Arrive { token: Reg, arrivals: Src, bytes: Src, completed: bool, leaves: bool, remote: bool, after_copies: bool },
    /// `ATOMS.ARRIVE` and `ARRIVES` of sm_80 to sm_89, which count no bytes. Plain accesses start and test the barrier.
    ArriveOnAmpere { token: Reg, after_copies: bool },
    /// Whether the phase in the top bit of `token` is over.
    Test { over: Pred, token: Src, waits: bool },
}
