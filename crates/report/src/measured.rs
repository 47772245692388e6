//! What a real GPU did. Times are in nanoseconds.

use crate::timeline::OperationKind;
use crate::{Basis, Kernel, Launch, Report, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Measured {
    pub gpu: String,
    /// Nothing was simulated, so the report's own `launches` and `kernels` hold measurements.
    pub alone: bool,
    /// The kernel that takes longest comes first.
    pub times: Vec<KernelTimes>,
    /// Nsight Compute's, if they stand beside simulated ones.
    #[serde(skip_serializing_if = "is_default")]
    pub launches: Vec<Launch>,
    #[serde(skip_serializing_if = "is_default")]
    pub kernels: Vec<Kernel>,
    /// An imported profile has none.
    #[serde(skip_serializing_if = "is_default")]
    pub activity: Option<Activity>,
    /// What could not be measured, and why.
    #[serde(skip_serializing_if = "is_default")]
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct KernelTimes {
    /// Mangled.
    pub kernel: String,
    pub name: String,
    /// With the caches as the program left them, or as Nsight Compute had them in an imported profile.
    pub as_run: Times,
    /// With L2 emptied before each launch.
    #[serde(skip_serializing_if = "is_default")]
    pub cold: Option<Times>,
    /// Which of these launches Nsight Compute counted, from 0, if it counted only one.
    #[serde(skip_serializing_if = "is_default")]
    pub profiled: Option<u64>,
    /// Times are those of all launches, and counts those of the profiled one.
    #[serde(skip_serializing_if = "is_default")]
    pub comparisons: Vec<Comparison>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Times {
    pub launches: u64,
    pub total: u64,
    pub least: u64,
    pub most: u64,
}

impl Times {
    pub fn add(&mut self, time: u64) {
        let least = if self.launches == 0 { time } else { self.least.min(time) };
        let total = self.total.saturating_add(time);
        *self = Times { launches: self.launches + 1, total, least, most: self.most.max(time) };
    }

    pub fn mean(&self) -> f64 {
        self.total as f64 / self.launches.max(1) as f64
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Comparison {
    /// A metric, or a stall reason for its share of the stalls.
    pub metric: String,
    pub label: String,
    pub simulated: f64,
    pub measured: f64,
    pub disagrees: bool,
}

/// The whole run as it happened, whatever launches were chosen for analysis.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Activity {
    /// From the start of the first operation to the end of the last.
    pub span: u64,
    /// The part of it in which anything ran.
    pub busy: u64,
    pub totals: Vec<Work>,
    /// Launches of a few microseconds that closely follow other work.
    pub short_launches: Times,
    /// The idle time just before those.
    pub idle_before_short_launches: u64,
    /// The first ones, in the order of their starts.
    pub timeline: Vec<Span>,
}

/// All the operations of one kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Work {
    pub kind: OperationKind,
    /// The host's side of these copies is not pinned.
    #[serde(skip_serializing_if = "is_default")]
    pub pageable: bool,
    pub count: u64,
    pub duration: u64,
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Span {
    pub kind: OperationKind,
    /// These two count up as they are first seen. Stream 0 is the default stream.
    #[serde(skip_serializing_if = "is_default")]
    pub process: u32,
    pub stream: u32,
    pub start: u64,
    pub duration: u64,
    /// Its kernel's index in `times`.
    #[serde(skip_serializing_if = "is_default")]
    pub kernel: Option<usize>,
    #[serde(skip_serializing_if = "is_default")]
    pub bytes: u64,
}

impl Report {
    pub fn is_measured_alone(&self) -> bool {
        self.measured.as_ref().is_some_and(|it| it.alone)
    }

    /// The word for how a metric is known.
    pub fn basis_of(&self, metric: crate::Metric, usually: Basis) -> &'static str {
        ["counted", "modelled", "sampled", "measured"][self.basis.get(&metric).copied().unwrap_or(usually) as usize]
    }
}

/// 12.3 µs
pub fn duration(nanoseconds: f64) -> String {
    match nanoseconds {
        ..1e6 => format!("{:.1} µs", nanoseconds / 1e3),
        ..1e9 => format!("{:.2} ms", nanoseconds / 1e6),
        _ => format!("{:.2} s", nanoseconds / 1e9),
    }
}
