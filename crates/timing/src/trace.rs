//! What the warps of a chosen block did, in the detail that timing needs.

use std::ops::Range;
use warpsight_gpu::timing::Memory;

/// Half a line: what L2 reads from DRAM at a time.
pub const FILL_BYTES: u64 = 64;

/// Atomics take turns in one part of L2. Of eight aligned lines, alternate pairs share a part, as `atomic_4_lines`,
/// `atomic_8_lines` and `atomic_32_lines` show.
pub fn atomic_region(line: u64) -> u64 {
    line / 8 * 2 + line / 2 % 2
}

/// The lines that share one [`atomic_region`].
pub const REGION_LINES: u64 = 4;

/// How much a block has run. Both count warp instructions, and a global access once for each line that it touches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Work {
    pub total: u64,
    pub longest_warp: u64,
}

impl Work {
    pub fn of(warps: impl Iterator<Item = u64> + Clone) -> Work {
        Work { total: warps.clone().sum(), longest_warp: warps.max().unwrap_or(0) }
    }
}

#[derive(Clone, Debug, Default)]
pub struct BlockTrace {
    pub block: u64,
    pub warps: Vec<WarpTrace>,
    /// All that it ran, which is more than its traces hold if they were cut.
    pub work: Work,
}

#[derive(Clone, Debug, Default)]
pub struct WarpTrace {
    /// Stretches of consecutive sites, none of them empty.
    pub runs: Vec<Range<u32>>,
    /// In the order of their instructions.
    pub notes: Vec<Note>,
    /// Those of the notes, one after another.
    pub lines: Vec<Touch>,
    pub instructions: u64,
    /// The lines of its global accesses, beyond one for each.
    pub extra_lines: u64,
}

/// What one instruction did that its site does not tell.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Note {
    pub run: u32,
    pub site: u32,
    pub detail: Detail,
}

#[derive(Clone, Copy, Debug, Hash)]
pub enum Detail {
    Shared {
        passes: u8,
    },
    Global {
        passes: u8,
        lines: u8,
    },
    /// Its lines count from the top of the warp's own stack.
    Local {
        passes: u8,
        lines: u8,
    },
    /// Its lines are addresses in the constant space.
    Constant {
        passes: u8,
        lines: u8,
    },
    /// The first try of a loop that stands for an atomic in shared memory, of which the trace has so many `tries`. It
    /// has a line for each lane that stores: the address, the bank as `sectors`, and as `turns` whether it changes the word.
    Contest {
        lanes: u8,
        tries: u8,
    },
    /// The targets of a branch, or the values in a `MATCH`.
    Ways(u8),
    /// The whole warp is at a barrier. No count of `warps` means the whole block.
    Arrival {
        barrier: u8,
        warps: Option<u8>,
    },
    Sleep {
        cycles: u32,
    },
    /// It arrives in a phase of an mbarrier or of the cluster's barrier. A block's phases are numbered together.
    Signal {
        phase: u32,
    },
    /// It finds a phase over that had so many of those.
    Await {
        phase: u32,
        arrivals: u32,
    },
    /// An experiment has taken it out.
    Removed,
}

/// One request's part of a 128-byte line.
#[derive(Clone, Copy, Debug, Default)]
pub struct Touch {
    pub line: u64,
    /// When it happened, as [`crate::footprint::Stamp`] has it.
    pub stamp: u32,
    /// A bit per sector.
    pub sectors: u8,
    /// For an atomic, the updates of sectors that it takes. For a store, whether it leaves part of a sector as it was.
    pub turns: u8,
    /// A bit for each half of the line that no block had touched before.
    pub first: u8,
    /// It is in mapped host memory.
    pub in_host: bool,
}

pub struct AtomicCycles {
    pub region: f64,
    pub line: f64,
}

impl Touch {
    /// For how long an atomic takes its region, and its line.
    pub fn atomic_cycles(&self, timing: &Memory, float: bool) -> AtomicCycles {
        let line = if float { timing.float_atomic_cycles(self.turns, self.sectors.count_ones()) } else { 0.0 };
        AtomicCycles { region: f64::from(self.turns) * timing.atomic_turn, line }
    }

    /// A bit for each half of the line that `sectors` lie in.
    #[inline(always)]
    pub fn halves(sectors: u8) -> u8 {
        u8::from(sectors & 0b11 != 0) | u8::from(sectors & 0b1100 != 0) << 1
    }
}

impl Detail {
    pub fn lines(self) -> usize {
        match self {
            Detail::Global { lines, .. } | Detail::Local { lines, .. } | Detail::Constant { lines, .. } => lines.into(),
            Detail::Contest { lanes, .. } => lanes.into(),
            _ => 0,
        }
    }
}

impl WarpTrace {
    pub fn append(&mut self, next: WarpTrace) {
        let earlier_runs = self.runs.len() as u32;
        self.notes.extend(next.notes.into_iter().map(|note| Note { run: earlier_runs + note.run, ..note }));
        self.runs.extend(next.runs);
        self.lines.extend(next.lines);
        self.instructions += next.instructions;
        self.extra_lines += next.extra_lines;
    }
}

impl BlockTrace {
    pub fn instructions(&self) -> u64 {
        self.warps.iter().map(|warp| warp.instructions).sum()
    }

    pub fn traced_work(&self) -> Work {
        Work::of(self.warps.iter().map(|warp| warp.instructions + warp.extra_lines))
    }

    pub fn is_cut(&self) -> bool {
        self.traced_work().total < self.work.total
    }
}
