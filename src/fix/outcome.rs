//! What became of each repair.

use std::fmt;
use std::path::PathBuf;
use warpsight_report::Finding;

/// One repair that was tried.
#[derive(Clone, Debug)]
pub struct Attempt {
    /// As it was found with the earlier repairs in place.
    pub finding: Finding,
    /// Why it was dropped. `None` if it was kept.
    pub objection: Option<Objection>,
    /// Of one that was kept, such as "modelled 2.20x, from 33.1 µs to 15.0 µs".
    pub gain: Option<String>,
}

/// Why a repair was dropped.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Objection {
    /// The file is no longer what the finding was made for.
    FileChanged,
    /// With the compiler's first complaint.
    DoesNotBuild(String),
    /// The build read this file, and not its edited copy.
    EditNotUsed(PathBuf),
    /// With the error's message.
    NewError(String),
    /// With what warpsight does not support.
    CannotRun(String),
    /// It was meant to fix an error.
    ErrorRemains,
    /// With how the program then ends.
    EndsOtherwise(String),
    /// With the buffer that differs, and by how much.
    ChangesResults(String),
    /// The same, in a sample of the blocks, where it may only have moved work from one block to another.
    ChangesSample(String),
    /// This buffer differs even between two runs without the repair.
    Unrepeatable(String),
    /// With the change of the kernel's modelled time, as a share of it.
    NotFaster(f64),
    /// The GPU has no timing model, and no count falls.
    NoLessWork,
    /// With what was measured.
    NoMeasuredGain(String),
}

impl fmt::Display for Objection {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Objection::FileChanged => write!(f, "its file has changed meanwhile"),
            Objection::DoesNotBuild(complaint) => write!(f, "it does not build: {complaint}"),
            Objection::EditNotUsed(file) => {
                write!(f, "the build reads {} itself and not its copy: name its folder with -I", file.display())
            }
            Objection::NewError(message) => write!(f, "it brings a new error: {message}"),
            Objection::CannotRun(gap) => write!(f, "warpsight can't run the result: {gap}"),
            Objection::ErrorRemains => write!(f, "the error remains"),
            Objection::EndsOtherwise(ending) => write!(f, "the program then ends with another status: {ending}"),
            Objection::ChangesResults(buffer) => write!(f, "it changes {buffer}"),
            Objection::ChangesSample(buffer) => {
                write!(f, "it changes {buffer}; if it only moves work between blocks, a whole run would show that")
            }
            Objection::Unrepeatable(buffer) => {
                write!(f, "its results can't be checked: {buffer} differs from run to run even without it")
            }
            Objection::NotFaster(change) if *change < 0.0 => {
                write!(f, "it does not help enough: the modelled time falls by only {:.1}%", -100.0 * change)
            }
            Objection::NotFaster(change) => {
                write!(f, "it does not help: the modelled time changes by {:+.1}%", 100.0 * change)
            }
            Objection::NoLessWork => write!(f, "it does not help: no count falls"),
            Objection::NoMeasuredGain(times) => write!(f, "the GPU shows no gain beyond the noise: {times}"),
        }
    }
}

/// Why nothing was tried for a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle {
    /// Its repair needs [`FixOptions::allows_rounding`](crate::FixOptions::allows_rounding).
    ChangesRounding,
    /// The budget ran out.
    OutOfTime,
    /// The limit on attempts was reached.
    TooManyAttempts,
    /// The job was stopped.
    Interrupted,
    /// Its repair only shows the idea.
    NeedsAPerson,
    /// It has no mechanical repair.
    NoRepair,
}
