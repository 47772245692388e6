//! The report of a run. Analyses write it, advice and renderers only read it, and it is the JSON format.
//!
//! A saved report must open in every later release: add fields with defaults, and never rename one.

pub mod experiment;
mod finding;
pub mod host;
mod libraries;
pub mod limits;
pub mod measured;
mod metric;
mod narrow;
mod profile;
pub mod saved;
mod shape;
mod short_cuts;
pub mod stalls;
pub mod timeline;
pub mod timing;
pub mod tuning;
pub mod why;
pub mod words;

pub use finding::{Edit, Finding, Fix, Gain, Gap, Location, MovedLanes, RaceCause, Racer, Safety, Severity, kind};
pub use libraries::{Framework, LibraryCalls, Operator, test_among};
pub use metric::{Basis, MemoryCount, MemoryOperation, Metric, Metrics};
pub use profile::{Access, AccessKind, Branch, Instruction, Kernel, LanePattern, Launch, Line, Space};
pub use shape::{MOST_SHAPES, Shape};
pub use short_cuts::{Ending, ShortCuts};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Report {
    pub format: u32,
    /// The GPU that was simulated.
    pub gpu: String,
    /// Its compute capability, as 35 for 3.5. 0 in a report that does not say.
    pub capability: u32,
    /// The same program on the further GPUs of `--gpu`, without sources or launches' instructions.
    #[serde(skip_serializing_if = "is_default")]
    pub other_gpus: Vec<Report>,
    pub analyses: Vec<Analysis>,
    /// The first file or the command that was given. Empty in a report that does not say.
    #[serde(skip_serializing_if = "is_default")]
    pub program: String,
    /// How many of its processes used CUDA. 0 also in a report that does not say.
    #[serde(skip_serializing_if = "is_default")]
    pub processes: u32,
    pub exit: Exit,
    /// In order. Past a limit, launches count only in their kernel's totals.
    pub launches: Vec<Launch>,
    /// In the order of their first launches.
    pub kernels: Vec<Kernel>,
    /// In the order of their first calls.
    #[serde(skip_serializing_if = "is_default")]
    pub library_calls: Vec<LibraryCalls>,
    /// The launches of frameworks' own kernels, which are in no other list or sum.
    #[serde(skip_serializing_if = "is_default")]
    pub operators: Vec<Operator>,
    /// The kernels' metrics, over the whole run.
    pub totals: Metrics,
    /// The most device, pinned and managed memory that a process held at once.
    pub peak_allocated_bytes: u64,
    /// Errors first.
    pub findings: Vec<Finding>,
    /// What warpsight could not do. These are not the program's faults.
    pub gaps: Vec<Gap>,
    #[serde(skip_serializing_if = "is_default")]
    pub short_cuts: ShortCuts,
    /// What a real GPU did.
    #[serde(skip_serializing_if = "is_default")]
    pub measured: Option<measured::Measured>,
    /// How each metric is known.
    #[schemars(with = "BTreeMap<String, Basis>")]
    pub basis: BTreeMap<Metric, Basis>,
    /// The text of the user's files that are named, by path.
    pub sources: BTreeMap<String, String>,
    pub timeline: timeline::Timeline,
    /// The dearest first. Present if times are modelled.
    #[serde(skip_serializing_if = "is_default")]
    pub host_calls: Vec<host::HostCall>,
    #[serde(skip_serializing_if = "is_default")]
    pub peaks: Option<limits::Peaks>,
    /// The variants that `warpsight tune` compared.
    #[serde(skip_serializing_if = "is_default")]
    pub tuning: Option<tuning::Tuning>,
    /// The answer of `warpsight why`. Such a report has no launches.
    #[serde(skip_serializing_if = "is_default")]
    pub why: Option<why::ValueTree>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Analysis {
    Counters,
    Checks,
    Stalls,
}

/// How the program ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Exit {
    Status(i32),
    Signal(i32),
}

impl Default for Exit {
    fn default() -> Self {
        Exit::Status(0)
    }
}

impl Report {
    /// Drops each finding of which a line has the comment `warpsight: allow(KIND)`, perhaps among other kinds.
    pub fn drop_allowed_findings(&mut self) {
        let allows = |at: &Location, kind: &str| {
            let (_, rest) = self.source_line(&at.file, at.line)?.split_once("warpsight: allow(")?;
            Some(rest.split_once(')')?.0.split(',').any(|allowed| allowed.trim() == kind))
        };
        let kept = self.findings.iter().filter(|it| !it.locations.iter().any(|at| allows(at, &it.kind) == Some(true)));
        self.findings = kept.cloned().collect();
    }

    /// Why the figures and checks may miss part of the program, as the rest of a sentence about the run.
    pub fn shortfall(&self) -> Option<&'static str> {
        let short_cuts = &self.short_cuts;
        Some(match short_cuts.ended_by {
            _ if matches!(self.exit, Exit::Signal(_)) => "was ended by a signal",
            Some(Ending::Budget) => "was ended by --budget",
            Some(Ending::LastLaunch) => "was ended by --kill",
            None if short_cuts.left_something_out() => "left out blocks or launches to save time",
            None if self.launches.iter().any(|launch| launch.incomplete) => "has a launch that was stopped early",
            None if !self.gaps.is_empty() => "met something that is not supported",
            None => return None,
        })
    }

    pub fn source_line(&self, file: &str, line: u32) -> Option<&str> {
        self.sources.get(file)?.lines().nth(line.checked_sub(1)? as usize)
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
