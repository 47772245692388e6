//! What the GPU allows, so that a kernel can be drawn against it without the GPU's description.

use crate::is_default;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The roofs of a roofline: theoretical rates of the whole GPU, per second. 0 is unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Peaks {
    pub dram_bytes: f64,
    pub warp_instructions: f64,
    pub single_flops: f64,
    pub double_flops: f64,
}

/// Counted sums and products, over the lanes that do them. A fused multiply-add is two.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Flops {
    pub single: u64,
    pub double: u64,
    /// Of 16-bit floats, outside the tensor cores.
    #[serde(skip_serializing_if = "is_default")]
    pub half: u64,
    /// Of floats of any width, in the tensor cores.
    #[serde(skip_serializing_if = "is_default")]
    pub tensor: u64,
}

impl Flops {
    pub fn total(&self) -> u64 {
        [self.single, self.double, self.half, self.tensor].into_iter().fold(0, u64::saturating_add)
    }
}

/// How many warps of a kernel fit on an SM as one of its needs varies.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct OccupancyCurves {
    /// The SM's warp slots.
    pub most_warps: u32,
    /// Per block.
    pub threads: Curve,
    /// Per thread.
    pub registers: Curve,
    /// Per block, static and dynamic.
    pub shared_bytes: Curve,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Curve {
    /// What the kernel needs as it is.
    pub now: u32,
    /// Each is a need, and the warps that fit if the kernel needs that much, or less but more than at the step before.
    pub steps: Vec<(u32, u32)>,
}
