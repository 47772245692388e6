//! What advice may ask the timing model: how long would this kernel take with a problem removed?

/// The instructions of a source line, or one of them.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub file: String,
    pub line: u32,
    pub offset: Option<u64>,
}

/// What a repair does to the instructions that a kernel's warps ran. Shares run from 0 to 1.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// Shared and constant accesses take only this share of their wavefronts.
    FewerWavefronts { at: Target, kept: f64 },
    /// Global accesses are contiguous, and touch this many sectors each.
    Coalesced { at: Target, sectors: f64 },
    /// Global accesses move 16 bytes a lane, each in place of several. If `joins_any`, the lanes are contiguous and can
    /// be given any elements. Otherwise only accesses to the same sectors join.
    Widened { at: Target, joins_any: bool },
    /// Global loads of what the block has loaded before come from shared memory.
    Tiled { at: Target },
    /// Loads start a round of their loop earlier.
    Prefetched { at: Target },
    /// Loads start along with an earlier one, so that no warp waits for them alone.
    Batched { at: Target },
    /// Atomics in shared memory go to words that no other warp changes.
    PrivateToWarp { at: Target },
    /// This share of the accesses to this space is gone, but for those that bring new data to the block.
    FewerAccesses { at: Target, space: crate::Space, removed: f64 },
    /// This share of the arithmetic is gone.
    LessArithmetic { at: Target, removed: f64 },
    /// Doubles are floats, and the conversions are gone.
    SinglePrecision { at: Target },
    /// Each thread does the work of this many, with one wide access for theirs.
    ElementsPerThread(u32),
    /// A thread has this many registers.
    Registers(u32),
    /// A block has this many bytes of shared memory.
    SharedBytes(u32),
    /// Every SM gets the same share of the work.
    EvenlySpread,
}

pub trait Experiments {
    /// The share of its longest launch's time that the kernel would save. `None` if that can't be played again.
    fn saving(&self, kernel: &str, changes: &[Change]) -> Option<f64>;
}

/// For a report that has no traces behind it.
pub struct NoExperiments;

impl Experiments for NoExperiments {
    fn saving(&self, _: &str, _: &[Change]) -> Option<f64> {
        None
    }
}
