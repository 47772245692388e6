//! What kernels did, by launch, instruction and line.

use crate::{Location, Metric, Metrics, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Launch {
    /// Mangled.
    pub kernel: String,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub metrics: Metrics,
    /// Those that ran. Only a kernel's first launches keep them.
    pub instructions: Vec<Instruction>,
    /// It was stopped before its end, by a fault or from outside.
    #[serde(skip_serializing_if = "is_default")]
    pub incomplete: bool,
    /// Its branches or addresses depend on data that blocks which did not run should have written.
    #[serde(skip_serializing_if = "is_default")]
    pub on_invalid_data: bool,
    /// The NVTX ranges that were open, outermost first.
    #[serde(skip_serializing_if = "is_default")]
    pub ranges: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Instruction {
    /// Bytes from the kernel's entry, or `None` in another section.
    pub offset: Option<u64>,
    pub sass: String,
    /// The user's line. In a subroutine that several lines call, it is the one that calls most.
    pub file: Option<String>,
    pub line: Option<u32>,
    pub metrics: Metrics,
}

/// All the analysed launches of one kernel.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Kernel {
    /// Mangled.
    pub kernel: String,
    pub name: String,
    pub launches: u64,
    /// Those of the launch that ran the most instructions.
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// Its launches by shape, in the order of their first launches. Empty in a report that does not say.
    #[serde(skip_serializing_if = "is_default")]
    pub shapes: Vec<crate::Shape>,
    /// Only what can be summed over launches.
    pub metrics: Metrics,
    pub lines: Vec<Line>,
    pub accesses: Vec<Access>,
    pub branches: Vec<Branch>,
    /// The size in bytes of each static `__shared__` variable.
    pub shared_arrays: std::collections::BTreeMap<String, u64>,
    /// The parameters, from 0, that in some launch pointed into a `__device__` variable or into another's allocation.
    #[serde(skip_serializing_if = "is_default")]
    pub aliased_parameters: std::collections::BTreeSet<u32>,
    /// Present if the timing model ran.
    #[serde(skip_serializing_if = "is_default")]
    pub timing: Option<crate::timing::Timing>,
    /// Those that ran, summed over all launches. Empty if there was one launch, and it is listed with its own.
    #[serde(skip_serializing_if = "is_default")]
    pub instructions: Vec<Instruction>,
    #[serde(skip_serializing_if = "is_default")]
    pub flops: Option<crate::limits::Flops>,
    #[serde(skip_serializing_if = "is_default")]
    pub occupancy_curves: Option<crate::limits::OccupancyCurves>,
}

/// The branches of one line, or of one kind of subroutine that it calls, at which warps split.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Branch {
    pub file: Option<String>,
    pub line: Option<u32>,
    /// The math operation that the branches lie inside, if they are not the user's own.
    #[serde(skip_serializing_if = "is_default")]
    pub operation: Option<String>,
    pub divergent: u64,
    /// Run, on any line, while lanes that parted here had not met again.
    pub instructions: u64,
    /// The lanes that waited because of these branches, summed over those instructions.
    pub waiting: u64,
}

/// A line's own instructions, or those of one kind of subroutine that it calls.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Line {
    pub file: Option<String>,
    pub line: Option<u32>,
    /// The subroutine's operation, such as "division".
    #[serde(skip_serializing_if = "is_default")]
    pub operation: Option<String>,
    /// The calls through which it is inlined where it runs most, innermost first.
    #[serde(skip_serializing_if = "is_default")]
    pub callers: Vec<Location>,
    pub metrics: Metrics,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Space {
    #[default]
    Global,
    Shared,
    Local,
    Constant,
}

impl Space {
    /// The metrics of an access's actual and ideal cost.
    pub fn metrics(self) -> (Metric, Metric) {
        match self {
            Space::Global => (Metric::GlobalSectors, Metric::IdealGlobalSectors),
            Space::Shared => (Metric::Wavefronts, Metric::IdealWavefronts),
            Space::Local => (Metric::LocalSectors, Metric::IdealLocalSectors),
            Space::Constant => (Metric::ConstantPasses, Metric::IdealConstantPasses),
        }
    }
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(["global", "shared", "local", "constant"][*self as usize])
    }
}

impl fmt::Display for AccessKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(["load", "store", "atomic"][*self as usize])
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum AccessKind {
    #[default]
    Load,
    Store,
    Atomic,
}

/// One memory instruction in one space.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Access {
    pub offset: Option<u64>,
    pub file: Option<String>,
    pub line: Option<u32>,
    /// The calls through which it is inlined, innermost first.
    #[serde(skip_serializing_if = "is_default")]
    pub callers: Vec<Location>,
    pub space: Space,
    pub kind: AccessKind,
    /// Per lane.
    pub bytes: u32,
    /// It is an atomic sum of floats, or the loop that stands for one.
    #[serde(skip_serializing_if = "is_default")]
    pub adds_floats: bool,
    pub requests: u64,
    /// Wavefronts in shared memory, passes in constant memory, and otherwise sectors.
    pub actual: u64,
    pub ideal: u64,
    /// A sample, with the pattern that wastes most first.
    pub patterns: Vec<LanePattern>,
}

impl Access {
    pub fn location(&self, label: impl Into<String>) -> Option<Location> {
        Some(Location::new(self.file.as_ref()?, self.line?, label))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LanePattern {
    /// The variable that the lanes are in, if it has a name.
    #[serde(skip_serializing_if = "is_default")]
    pub variable: Option<String>,
    /// Each lane's byte offset in that variable or allocation, or `None` if it is idle.
    pub lanes: Vec<Option<u64>>,
    /// Where the variable or allocation starts within a 128-byte line.
    pub alignment: u32,
    /// The warp's place in its block.
    pub warp: u32,
    /// How often the sample has this pattern, at any origin.
    pub seen: u64,
    pub actual: u32,
    pub ideal: u32,
}
