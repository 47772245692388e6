//! The host's CUDA calls, summed by line, with their modelled times.

use crate::{Location, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Times are in nanoseconds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct HostCall {
    pub api: String,
    pub kind: CallKind,
    /// The innermost of the user's lines, and then the one that called it, if they are known.
    pub lines: Vec<Location>,
    pub calls: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub bytes: u64,
    /// What the calls themselves take.
    pub overhead: u64,
    /// How many of them found unfinished work and waited for it, and for how long.
    #[serde(skip_serializing_if = "is_default")]
    pub waits: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub waited: u64,
    /// What a change would save, by the way of changing it.
    #[serde(skip_serializing_if = "is_default")]
    pub savings: Savings,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum CallKind {
    Allocation,
    Free,
    /// A stream-ordered allocation or free.
    Pooled,
    #[default]
    Launch,
    GraphLaunch,
    Copy,
    PageableCopy,
    Fill,
    Wait,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Savings {
    /// If the host's memory were pinned.
    pub by_pinning: u64,
    /// If the launches that end sooner than the next can be made were in a graph.
    pub by_graph: u64,
    pub short_launches: u64,
    /// If the calls did not hold back independent work on other streams.
    pub by_overlap: u64,
    pub held_back: u64,
}

impl HostCall {
    pub fn time(&self) -> u64 {
        self.overhead + self.waited
    }
}
