//! Launches, copies and fills, placed as early as their streams allow.

use crate::{Location, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The GPU's work, modelled. The host's own time is left out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Timeline {
    /// Times are in nanoseconds. Otherwise no time was modelled, and each operation takes one step.
    pub timed: bool,
    /// Each process's, in the order in which they ran here.
    pub operations: Vec<Operation>,
    /// How many came after the limit of those listed.
    pub omitted: u64,
    /// When the last work ends, listed or not. 0 in a report that does not say.
    #[serde(skip_serializing_if = "is_default")]
    pub end: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Operation {
    pub kind: OperationKind,
    /// Counts from 0. Each process's times start at 0.
    #[serde(skip_serializing_if = "is_default")]
    pub process: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub device: u32,
    /// 0 is the first device's default stream, and the others count up as they are first used.
    pub stream: u32,
    pub start: u64,
    pub duration: u64,
    /// Its index in the report's `launches`.
    #[serde(skip_serializing_if = "is_default")]
    pub launch: Option<usize>,
    #[serde(skip_serializing_if = "is_default")]
    pub bytes: u64,
    /// The host's line, labelled with the CUDA call.
    #[serde(skip_serializing_if = "is_default")]
    pub call: Option<Location>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum OperationKind {
    #[default]
    Launch,
    HostToDevice,
    DeviceToHost,
    DeviceToDevice,
    HostToHost,
    Fill,
}

impl OperationKind {
    pub fn description(self) -> &'static str {
        ["Launch", "Copy to device", "Copy to host", "Copy on device", "Copy on host", "Fill"][self as usize]
    }
}
