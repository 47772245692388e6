//! One rule per file. A file's opening comment is the page that `warpsight explain` shows.

mod older_banks;

use crate::Case;
use warpsight_report::Finding;

pub struct Rule {
    pub kind: &'static str,
    /// It also gets what earlier rules found in the kernel.
    pub(crate) check: fn(&Case, &[Finding]) -> Vec<Finding>,
    pub source: &'static str,
}

macro_rules! rules {
    ($($module:ident $kind:literal)*) => {
        pub const ALL: &[Rule] = &[$(Rule { kind: $kind, check: $module::check, source: include_str!(concat!(stringify!($module), ".rs")) }),*];
    };
}

mod atomic_contention;
mod bank_conflict;
mod constant_serialized;
mod divergent_branch;
mod fp64_promotion;
mod local_memory;
mod low_occupancy;
mod slow_math;
mod small_grid;
mod stall;
mod uncoalesced;

rules! {
    bank_conflict "bank-conflict"
    uncoalesced "uncoalesced"
    divergent_branch "divergent-branch"
    slow_math "slow-math"
    fp64_promotion "fp64-promotion"
    local_memory "local-memory"
    constant_serialized "constant-serialized"
    atomic_contention "atomic-contention"
    low_occupancy "low-occupancy"
    small_grid "small-grid"
    stall "stall"
}
