//! What the timing model says of a kernel as a whole.

use crate::stalls::Reason;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

macro_rules! units {
    ($($unit:ident $name:literal $description:literal)*) => {
        /// A part of the GPU that has a peak rate.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        pub enum Unit {
            $(#[doc = $description] #[serde(rename = $name)] $unit,)*
        }

        impl Unit {
            pub const COUNT: usize = [$($name),*].len();
            pub const ALL: [Unit; Unit::COUNT] = [$(Unit::$unit),*];

            pub fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }

            pub fn description(self) -> &'static str {
                [$($description),*][self as usize]
            }
        }
    };
}

units! {
    Issue "issue" "instruction issue"
    Alu "alu" "the integer and logic pipe"
    Fma "fma" "the float and multiply pipes"
    Fp64 "fp64" "the double-precision pipe"
    Xu "xu" "the special-function and conversion pipe"
    Uniform "uniform" "the uniform pipe"
    Adu "adu" "the unit for indexed constants, barriers and indirect jumps"
    Lsu "lsu" "shared memory and L1"
    L2 "l2" "L2 bandwidth"
    Dram "dram" "DRAM bandwidth"
    Atomics "atomics" "atomics that take turns at one place"
    BlockLaunch "block_launch" "the rate at which blocks can start"
    Tensor "tensor" "the tensor cores"
    Texture "texture" "the texture unit"
    HostLink "host_link" "the link to mapped host memory"
}

/// Modelled, over all the analysed launches of a kernel. Shares run from 0 to 1.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Timing {
    pub bound: Bound,
    /// Says what bounds the kernel.
    pub sentence: String,
    /// Each reason's share of the stalled warp-cycles.
    pub stalls: BTreeMap<Reason, f64>,
    /// Each unit's use against its peak, leaving out the fixed cost of launching.
    pub utilisation: BTreeMap<Unit, f64>,
    /// The share of the time that is the fixed cost of launching.
    pub launch_overhead: f64,
    pub l1_hit_rate: f64,
    pub l2_hit_rate: f64,
    pub occupancy: Occupancy,
    /// What the time leans on that the model is known to get wrong.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub caveats: BTreeSet<Caveat>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Caveat {
    /// It uses managed memory, whose page faults are not modelled.
    ManagedMemory,
    /// It loops on a compare-and-swap, whose retries between warps are not modelled.
    RetriedAtomics,
    /// It polls memory that other blocks write, and that wait is not modelled.
    WaitsForBlocks,
    /// Much of the time is `printf`, whose calls queue on a GPU.
    Printf,
    /// A few blocks have far more work than the rest, so the time depends on which SMs they share.
    UnevenBlocks,
    /// Warps wait for code that does not fit the instruction caches.
    LongCode,
}

impl Caveat {
    pub fn sentence(self) -> &'static str {
        match self {
            Caveat::ManagedMemory => {
                "Page faults are not included: managed memory that the host touched last adds about 0.1 ms a megabyte."
            }
            Caveat::RetriedAtomics => {
                "May be several times too low: it loops on a compare-and-swap, and retries between warps are not modelled."
            }
            Caveat::WaitsForBlocks => "May be too low: blocks wait for each other, and that wait is not modelled.",
            Caveat::Printf => "May be far too low: on a GPU, calls of printf from many threads queue.",
            Caveat::UnevenBlocks => {
                "May be far off: a few blocks have most of the work, and they may not be traced, or may share an SM."
            }
            Caveat::LongCode => "May be too low: the code outgrows the instruction caches.",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Bound {
    /// Most of the time is the fixed cost of launching.
    #[default]
    Launch,
    /// This unit is near its peak.
    Throughput(Unit),
    /// No unit is near its peak, and warps mostly wait for this.
    Latency(Reason),
}

/// All but `achieved` are those of the longest launch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Occupancy {
    /// The share of an SM's warp slots that the kernel could fill.
    pub theoretical: f64,
    /// The share that it fills while an SM is active.
    pub achieved: f64,
    /// What sets `theoretical`.
    pub limiter: Limiter,
    pub blocks_per_sm: u32,
    /// The grid over the blocks that the GPU holds at once. Below 1, the grid is too small to fill it.
    pub waves: f64,
    /// The share of the SMs that get a block.
    pub sms_used: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Limiter {
    #[default]
    Warps,
    Registers,
    SharedMemory,
    BlockSlots,
    Barriers,
}

impl Unit {
    /// Each SM has its own.
    pub fn is_in_sm(self) -> bool {
        !matches!(self, Unit::L2 | Unit::Dram | Unit::Atomics | Unit::BlockLaunch | Unit::HostLink)
    }
}

impl Limiter {
    pub fn description(self) -> &'static str {
        ["warp slots", "registers", "shared memory", "block slots", "named barriers"][self as usize]
    }
}

impl Timing {
    /// Not Selected aside, as it is no problem.
    pub fn top_stall(&self) -> Option<(Reason, f64)> {
        let stalls = self.stalls.iter().filter(|(reason, _)| **reason != Reason::NotSelected);
        stalls.max_by(|a, b| a.1.total_cmp(b.1)).map(|(&reason, &share)| (reason, share))
    }

    pub fn busiest_unit(&self) -> Option<(Unit, f64)> {
        self.utilisation.iter().max_by(|a, b| a.1.total_cmp(b.1)).map(|(&unit, &share)| (unit, share))
    }
}
