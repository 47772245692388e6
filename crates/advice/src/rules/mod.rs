//! One rule per file. A file's opening comment is the page that `warpsight explain` shows.

mod bank_causes;
mod older_banks;
#[cfg(test)]
mod tests;
mod tile_columns;

use crate::{Case, grading};
use warpsight_report::{Finding, Severity};

/// Advice to restructure a kernel is given only if it would save this share of its time.
const WORTH_A_STEP: f64 = 0.05;
/// A kernel seldom gets nearer to a peak than this.
const REACHABLE: f64 = 0.8;

pub(crate) fn check_all(case: &Case) -> Vec<Finding> {
    let (mut findings, mut is_users_choice) = (Vec::new(), Vec::new());
    for rule in ALL {
        let found = (rule.check)(case, &findings);
        is_users_choice.extend(found.iter().map(|finding| finding.severity == Severity::Note));
        findings.extend(grading::graded(case, found, rule.kind));
    }
    grading::name_next_step(&mut findings, &is_users_choice);
    findings
}

fn has_warning(findings: &[Finding], kinds: &[&str]) -> bool {
    findings.iter().any(|finding| finding.severity == Severity::Warning && kinds.contains(&&*finding.kind))
}

/// Whether an earlier rule has found something worth doing.
fn has_a_step(findings: &[Finding]) -> bool {
    findings.iter().any(|finding| finding.gain.is_some_and(|gain| gain.share >= WORTH_A_STEP))
}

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

mod at_roof;
mod atomic_contention;
mod bank_conflict;
mod constant_serialized;
mod divergent_branch;
mod exposed_latency;
mod fp64_promotion;
mod local_memory;
mod low_occupancy;
mod low_reuse;
mod narrow_access;
mod redundant_access;
mod serial_section;
mod short_blocks;
mod slow_math;
mod small_grid;
mod stall;
mod tail_effect;
mod tensor_cores;
mod uncoalesced;

rules! {
    bank_conflict "bank-conflict"
    uncoalesced "uncoalesced"
    divergent_branch "divergent-branch"
    serial_section "serial-section"
    slow_math "slow-math"
    fp64_promotion "fp64-promotion"
    local_memory "local-memory"
    constant_serialized "constant-serialized"
    atomic_contention "atomic-contention"
    low_occupancy "low-occupancy"
    small_grid "small-grid"
    tail_effect "tail-effect"
    redundant_access "redundant-access"
    low_reuse "low-reuse"
    narrow_access "narrow-access"
    short_blocks "short-blocks"
    exposed_latency "exposed-latency"
    tensor_cores "tensor-cores"
    at_roof "at-roof"
    stall "stall"
}
