//! What is wrong, where, and what to change.

use crate::is_default;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The kinds of finding. They are strings in a report, so that an older release can read a newer one's.
pub mod kind {
    pub const SHARED_RACE: &str = "shared-race";
    pub const GLOBAL_RACE: &str = "global-race";
    pub const HOST_RACE: &str = "host-race";
    pub const BARRIER_DIVERGENCE: &str = "barrier-divergence";
    pub const BAD_SYNC_MASK: &str = "bad-sync-mask";
    pub const OUT_OF_BOUNDS: &str = "out-of-bounds";
    pub const MISALIGNED: &str = "misaligned";
    pub const USE_AFTER_FREE: &str = "use-after-free";
    pub const UNINIT_SHARED: &str = "uninit-shared";
    pub const UNINIT_GLOBAL: &str = "uninit-global";
    pub const UNINIT_LOCAL: &str = "uninit-local";
    pub const NAN_ORIGIN: &str = "nan-origin";
    pub const API_ERROR: &str = "api-error";
    pub const DEADLOCK: &str = "deadlock";
    pub const SAMPLED: &str = "sampled";
    pub const ENDLESS_KERNEL: &str = "endless-kernel";
    pub const KERNEL_ABORT: &str = "kernel-abort";
    pub const LEAK: &str = "leak";
    pub const PRINTF_DROPPED: &str = "printf-dropped";
    pub const FLOAT_ATOMICS: &str = "float-atomics";
    pub const SCHEDULE_DEPENDENT: &str = "schedule-dependent";
    pub const SCHEDULE_INDEPENDENT: &str = "schedule-independent";
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    #[default]
    Error,
    Warning,
    Note,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Finding {
    pub kind: String,
    pub severity: Severity,
    /// Mangled. `None` for a finding about the host's code.
    pub kernel: Option<String>,
    pub message: String,
    /// The main one first.
    pub locations: Vec<Location>,
    #[serde(skip_serializing_if = "is_default")]
    pub notes: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub help: Option<String>,
    /// How often it happened.
    #[serde(skip_serializing_if = "is_default")]
    pub count: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub fix: Option<Fix>,
    #[serde(skip_serializing_if = "is_default")]
    pub gain: Option<Gain>,
    /// For a race within a launch, two threads that take part.
    #[serde(skip_serializing_if = "is_default")]
    pub racers: Vec<Racer>,
    /// For a race, what its two accesses lack.
    #[serde(skip_serializing_if = "is_default")]
    pub cause: Option<RaceCause>,
    /// Under pytest, the tests that met it.
    #[serde(skip_serializing_if = "is_default")]
    pub tests: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum RaceCause {
    /// Nothing orders two threads' accesses. A barrier or an atomic would.
    Unordered,
    /// The same, of accesses that the program made volatile instead.
    UnorderedVolatile,
    /// The same, between lanes of one warp, which do not run in lockstep.
    UnorderedInWarp,
    /// An asynchronous copy may still be on its way.
    UnawaitedCopy,
    /// The thread that started an asynchronous copy has waited for it, but no barrier has told the others.
    CopyAwaitedByAnotherThread,
    /// It needs a fence, a wait or a wider scope, and a block's barrier would not help.
    BeyondBarriers,
    /// One access is another stream's.
    BetweenStreams,
}

/// One side of a race.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Racer {
    /// Such as "thread 5 of block (1,2)".
    pub thread: String,
    /// Its label says what the thread does there, such as "read".
    pub at: Option<Location>,
}

/// What fixing a finding would save, modelled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Gain {
    /// Of the kernel's whole time. For the host's calls, of the whole run's.
    pub share: f64,
    /// Over all the kernel's launches.
    pub nanoseconds: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Location {
    pub file: String,
    pub line: u32,
    /// The bytes of the line that are meant, if not all.
    #[serde(skip_serializing_if = "is_default")]
    pub columns: Option<(u32, u32)>,
    #[serde(skip_serializing_if = "is_default")]
    pub label: String,
}

impl Location {
    pub fn new(file: &str, line: u32, label: impl Into<String>) -> Self {
        Location { file: file.into(), line, columns: None, label: label.into() }
    }
}

/// A mechanical repair.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Fix {
    pub safety: Safety,
    pub edits: Vec<Edit>,
    /// If it changes an array's layout, where the lanes of the array's accesses then go.
    #[serde(default, skip_serializing_if = "is_default")]
    pub moved: Vec<MovedLanes>,
    /// What held in this run, and must hold in every other for the repair to be as safe as it says.
    #[serde(default, skip_serializing_if = "is_default")]
    pub assumes: Option<String>,
}

/// The first lane pattern of an access, after a repair.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MovedLanes {
    /// That of the access.
    pub offset: Option<u64>,
    pub lanes: Vec<Option<u64>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Safety {
    /// A correct program's results stay the same.
    Safe,
    ChangesRounding,
    /// It shows the idea, and needs a person to finish it.
    DisplayOnly,
}

/// Replaces some bytes of a file's text in the report's `sources`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Edit {
    pub file: String,
    pub start: usize,
    pub end: usize,
    pub text: String,
}

/// Something that warpsight does not support, or could not check.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Gap {
    pub message: String,
    pub kernel: Option<String>,
    pub locations: Vec<Location>,
}
