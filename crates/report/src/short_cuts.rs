//! What a run did not do, to save time.

use crate::is_default;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ShortCuts {
    /// They did exactly what an earlier launch had done, so its results and figures were used. That changes nothing
    /// else in the report.
    #[serde(skip_serializing_if = "is_default")]
    pub reused_launches: u64,
    /// Under `--budget`, they ran but are in no figure, and were not checked.
    #[serde(skip_serializing_if = "is_default")]
    pub unanalysed_launches: u64,
    /// Under `--budget`, they did not run at all.
    #[serde(skip_serializing_if = "is_default")]
    pub skipped_launches: u64,
    /// The first launch that did not run in full, counting all of a process's from 1. Later data is not valid.
    #[serde(skip_serializing_if = "is_default")]
    pub invalid_from_launch: Option<u64>,
    /// Why warpsight ended the program, if it did.
    #[serde(skip_serializing_if = "is_default")]
    pub ended_by: Option<Ending>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    /// The time of `--budget` was up.
    Budget,
    /// `--kill`, after the last chosen launch.
    LastLaunch,
}

impl ShortCuts {
    /// Whether the figures or the checks miss something that the user asked about.
    pub fn left_something_out(&self) -> bool {
        self.unanalysed_launches > 0 || self.invalid_from_launch.is_some() || self.ended_by == Some(Ending::Budget)
    }
}
