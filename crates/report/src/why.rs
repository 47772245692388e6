//! The answer of `warpsight why`: a tree of values, each made from those below it.

use crate::{Location, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ValueTree {
    /// In reading order: the element that was asked about comes first, and each value's inputs follow it.
    pub values: Vec<TracedValue>,
    /// What the tree leaves out.
    #[serde(skip_serializing_if = "is_default")]
    pub notes: Vec<String>,
}

/// One element, at one time.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TracedValue {
    /// 0 for the first. A value is an input of the nearest earlier one that is less deep.
    pub depth: u8,
    /// Such as "in[169] = NaN, loaded at softmax.cu:16".
    pub subject: String,
    /// Who wrote it, and how.
    pub history: Vec<String>,
    /// The lines that those name, labelled "loaded", "written" or with the cause of a NaN.
    #[serde(skip_serializing_if = "is_default")]
    pub locations: Vec<Location>,
}
