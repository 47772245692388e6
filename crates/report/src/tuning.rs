//! What `warpsight tune` found. Times are in nanoseconds.

use crate::is_default;
use crate::timing::Bound;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The rest of the report is the run of the best variant.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Tuning {
    /// The real GPU whose times rank the variants. Without one, the modelled times do.
    #[serde(skip_serializing_if = "is_default")]
    pub measured_on: Option<String>,
    /// The sound ones first, fastest first. Then come those with other results or a failure.
    pub variants: Vec<Variant>,
    /// What the comparison left out, and what else the reader should know.
    #[serde(skip_serializing_if = "is_default")]
    pub notes: Vec<String>,
}

/// One combination of values.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Variant {
    /// Every variant has the same names, in the same order.
    pub settings: Vec<Setting>,
    /// Over all its analysed launches. `None` if none ran.
    pub modelled_nanoseconds: Option<f64>,
    #[serde(skip_serializing_if = "is_default")]
    pub measured_nanoseconds: Option<MeasuredTime>,
    /// The best variant's time is 1. It is by the time that ranks them, and only sound variants have it.
    pub relative_time: Option<f64>,
    /// The one that takes longest comes first.
    pub kernels: Vec<VariantKernel>,
    pub results: Results,
    /// How the results differ, or why they were not compared.
    #[serde(skip_serializing_if = "is_default")]
    pub results_note: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub failure: Option<Failure>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Setting {
    /// A macro or a constant. For a lone kernel, also `block`, `grid` or `shared-bytes`.
    pub name: String,
    pub value: String,
}

/// Over several runs of the program.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MeasuredTime {
    pub median: f64,
    pub least: f64,
    pub most: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct VariantKernel {
    pub name: String,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub modelled_nanoseconds: f64,
    pub bound: Bound,
    /// Per thread.
    pub registers: u32,
    /// Per block, static and dynamic.
    pub shared_bytes: u32,
    /// Theoretical, from 0 to 1.
    pub occupancy: f64,
}

/// How what a variant computes compares with the reference.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Results {
    /// It is the first combination that ran without a failure.
    Reference,
    Identical,
    /// Its floats differ as little as another order of summing would make them.
    Rounding,
    Different,
    #[default]
    NotCompared,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Failure {
    pub kind: FailureKind,
    /// One line, such as the compiler's first error.
    pub message: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum FailureKind {
    Build,
    /// The checks found an error.
    Errors,
    /// The program failed, launched no chosen kernel, or met something that is not supported.
    #[default]
    Run,
    /// The budget ran out, or the search was interrupted.
    NotRun,
}

impl Tuning {
    pub fn best(&self) -> Option<&Variant> {
        self.variants.first().filter(|variant| variant.is_sound())
    }
}

impl Variant {
    /// It ran without a failure, and nothing shows that it computes something else.
    pub fn is_sound(&self) -> bool {
        self.failure.is_none() && self.results != Results::Different
    }

    /// "TILE=16 PAD=1"
    pub fn label(&self) -> String {
        let settings: Vec<_> = self.settings.iter().map(|Setting { name, value }| format!("{name}={value}")).collect();
        settings.join(" ")
    }
}

impl Results {
    pub fn description(self) -> &'static str {
        match self {
            Results::Reference => "reference",
            Results::Identical => "identical",
            Results::Rounding => "same but for rounding",
            Results::Different => "results differ",
            Results::NotCompared => "not compared",
        }
    }
}

impl FailureKind {
    pub fn description(self) -> &'static str {
        match self {
            FailureKind::Build => "does not build",
            FailureKind::Errors => "has errors",
            FailureKind::Run => "fails",
            FailureKind::NotRun => "not run",
        }
    }
}
