//! Metrics carry Nsight Compute's names. Those that Nsight lacks start with `warpsight__`.

use serde::{Deserialize, Serialize, Serializer};
use std::borrow::Cow;
use std::collections::BTreeMap;

pub const INSTRUCTIONS: &str = "inst_executed";
pub const ACTIVE_THREADS: &str = "thread_inst_executed";
pub const ENABLED_THREADS: &str = "thread_inst_executed_true";
/// Instructions run while other lanes of the warp wait their turn.
pub const INSTRUCTIONS_DIVERGED: &str = "warpsight__inst_executed_diverged";
/// The lanes that wait, summed over those instructions.
pub const WAITING_THREADS: &str = "warpsight__thread_inst_waiting";
pub const DIVERGENT_BRANCHES: &str = "smsp__branch_targets_threads_divergent";
pub const WAVEFRONTS: &str = "memory_l1_wavefronts_shared";
pub const IDEAL_WAVEFRONTS: &str = "memory_l1_wavefronts_shared_ideal";
pub const GLOBAL_SECTORS: &str = "memory_l2_theoretical_sectors_global";
pub const IDEAL_GLOBAL_SECTORS: &str = "memory_l2_theoretical_sectors_global_ideal";
pub const GLOBAL_TAGS: &str = "memory_l1_tag_requests_global";
pub const LOCAL_SECTORS: &str = "memory_l2_theoretical_sectors_local";
pub const IDEAL_LOCAL_SECTORS: &str = "warpsight__sectors_local_ideal";
/// Constant memory serves one address at a time.
pub const CONSTANT_PASSES: &str = "warpsight__passes_constant";
pub const IDEAL_CONSTANT_PASSES: &str = "warpsight__passes_constant_ideal";

/// Lanes that a predicate switches off while others of the warp do the work.
pub const PARTLY_PREDICATED: &str = "warpsight__thread_inst_predicated_off_partly";
pub const FP64_INSTRUCTIONS: &str = "warpsight__inst_executed_fp64";
/// Between single and double precision.
pub const FP64_CONVERSIONS: &str = "warpsight__inst_executed_fp64_conversion";
/// The reciprocals with which divisions by a run-time integer start.
pub const INTEGER_DIVISIONS: &str = "warpsight__inst_executed_integer_division";

pub const BRANCHES: &str = "smsp__inst_executed_op_branch.sum";
/// Kepler: the passes that shared accesses would take in the other bank size.
pub const WAVEFRONTS_IN_OTHER_MODE: &str = "warpsight__wavefronts_shared_other_bank_size";
/// Kepler: 1 for each launch in 8-byte mode.
pub const EIGHT_BYTE_LAUNCHES: &str = "warpsight__launches_eight_byte_banks";
pub const THEORETICAL_OCCUPANCY: &str = "sm__maximum_warps_per_active_cycle_pct";

pub const REGISTERS: &str = "launch__registers_per_thread";
pub const STATIC_SHARED: &str = "launch__shared_mem_per_block_static";
pub const DYNAMIC_SHARED: &str = "launch__shared_mem_per_block_dynamic";
pub const BARRIERS: &str = "launch__barrier_count";
/// In percent, and missing if the program has no preference. 0% is given as 1%, which chooses the same size.
pub const PREFERRED_CARVEOUT: &str = "launch__preferred_carveout_pct";

/// Under `--sample` or `--budget`: the blocks that ran, and those that did not.
pub const BLOCKS_SAMPLED: &str = "warpsight__blocks_sampled";
pub const BLOCKS_LEFT_OUT: &str = "warpsight__blocks_left_out";

/// The metric that says how far a sampled one may be from the true count.
pub fn margin(metric: &str) -> String {
    format!("{metric}.margin")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Basis {
    Counted,
    Modelled,
    Sampled,
    Measured,
}

/// A missing metric is 0.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Metrics(BTreeMap<Cow<'static, str>, f64>);

impl Metrics {
    pub fn get(&self, name: &str) -> f64 {
        self.0.get(name).copied().unwrap_or(0.0)
    }

    pub fn add(&mut self, name: impl Into<Cow<'static, str>>, amount: f64) {
        if amount != 0.0 && amount.is_finite() {
            *self.0.entry(name.into()).or_default() += amount;
        }
    }

    /// Keeps even a 0, for a metric that someone will look for.
    pub fn set(&mut self, name: impl Into<Cow<'static, str>>, value: f64) {
        self.0.insert(name.into(), value);
    }

    pub fn count(&mut self, name: impl Into<Cow<'static, str>>, count: u64) {
        self.add(name, count as f64);
    }

    pub fn add_all(&mut self, other: &Metrics) {
        other.0.iter().for_each(|(name, &amount)| self.add(name.clone(), amount));
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, f64)> {
        self.0.iter().map(|(name, &value)| (&**name, value))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Counts are written as integers.
impl Serialize for Metrics {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        #[serde(untagged)]
        enum Number {
            Whole(u64),
            Real(f64),
        }
        let number =
            |value: f64| if value as u64 as f64 == value { Number::Whole(value as u64) } else { Number::Real(value) };
        serializer.collect_map(self.iter().map(|(name, value)| (name, number(value))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_are_saved_as_integers_and_read_back() {
        let mut metrics = Metrics::default();
        metrics.count("a", 3);
        metrics.add("b", 0.5);
        metrics.count("none", 0);
        let json = serde_json::to_string(&metrics).unwrap();
        assert_eq!(json, r#"{"a":3,"b":0.5}"#);
        assert_eq!(serde_json::from_str::<Metrics>(&json).unwrap(), metrics);
    }
}
