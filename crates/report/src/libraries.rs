//! Work that is not the user's own kernels: calls of closed libraries, and the kernels of frameworks.

use crate::words::{counted, list};
use crate::{Finding, Location, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How the name of the range starts that stands for pytest's current test.
const TEST_RANGE: &str = "pytest: ";
const LAUNCHED_HERE: &str = "launched from here";
const TESTS_NAMED: usize = 3;

/// The calls of one function with the same sizes. They are computed on the host, so they have no counters, and their
/// last bits may differ from a GPU's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LibraryCalls {
    /// Such as `cublasSgemm`.
    pub function: String,
    /// Such as "64x32x16, f32", which for a product is m, n, k and the inputs' type.
    pub shape: String,
    pub calls: u64,
    /// Under `--budget`, so many of them were not computed.
    #[serde(skip_serializing_if = "is_default")]
    pub skipped: u64,
    /// These three are sums over the calls. The operations are by the textbook count.
    pub flops: f64,
    pub bytes: u64,
    /// Modelled by a roofline.
    pub nanoseconds: f64,
    /// The line of the first.
    #[serde(skip_serializing_if = "is_default")]
    pub call: Option<Location>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Framework {
    #[default]
    PyTorch,
    CuPy,
}

/// The launches of a framework's own kernels for one operator. They ran unanalysed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Operator {
    pub framework: Framework,
    /// Made from the kernels' names, such as `layer_norm`.
    pub name: String,
    pub launches: u64,
    /// Warp instructions, counted.
    pub instructions: u64,
    /// Modelled by a roofline.
    pub nanoseconds: f64,
}

/// The test that pytest was running, by a launch's or a call's ranges.
pub fn test_among(ranges: &[String]) -> Option<&str> {
    ranges.iter().find_map(|range| range.strip_prefix(TEST_RANGE))
}

impl Finding {
    /// Names the Python line that launched its kernel, and the tests that met it, unless it does already.
    pub fn add_origin(&mut self, launch: Option<&Location>, tests: &[String]) {
        if let Some(launch) = launch.filter(|_| self.kernel.is_some()) {
            let names_it =
                |at: &Location| at.label == LAUNCHED_HERE || (&at.file, at.line) == (&launch.file, launch.line);
            if !self.locations.iter().any(names_it) {
                self.locations.push(Location::new(&launch.file, launch.line, LAUNCHED_HERE));
            }
        }
        if self.tests.is_empty() && !tests.is_empty() {
            self.tests = tests.into();
            let others = tests.len().saturating_sub(TESTS_NAMED) as u64;
            let named = tests.iter().take(TESTS_NAMED).map(|test| format!("`{test}`"));
            let named = list(named.chain((others > 0).then(|| counted(others, "other"))));
            self.notes.push(format!("during the {} {named}", if tests.len() == 1 { "test" } else { "tests" }));
        }
    }
}
