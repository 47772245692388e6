//! The figures of an instruction, a line, a launch or a kernel.

mod names;

pub use names::{MemoryCount, MemoryOperation, Metric};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Basis {
    Counted,
    Modelled,
    Sampled,
    Measured,
}

/// Zeros are not stored. `Report::basis` lists the metrics that a run has at all.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Metrics(BTreeMap<Metric, f64>);

impl Metrics {
    pub fn get(&self, metric: Metric) -> f64 {
        self.0.get(&metric).copied().unwrap_or(0.0)
    }

    pub fn add(&mut self, metric: Metric, amount: f64) {
        if amount != 0.0 && amount.is_finite() {
            *self.0.entry(metric).or_default() += amount;
        }
    }

    /// Keeps even a 0, for a metric that someone will look for.
    pub fn set(&mut self, metric: Metric, value: f64) {
        self.0.insert(metric, value);
    }

    pub fn count(&mut self, metric: Metric, count: u64) {
        self.add(metric, count as f64);
    }

    pub fn add_all(&mut self, other: &Metrics) {
        other.iter().for_each(|(metric, amount)| self.add(metric, amount));
    }

    pub fn iter(&self) -> impl Iterator<Item = (Metric, f64)> {
        self.0.iter().map(|(&metric, &value)| (metric, value))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Serialize for Metric {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.name())
    }
}

impl<'de> Deserialize<'de> for Metric {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Metric::named(&String::deserialize(deserializer)?))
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
        serializer.collect_map(self.iter().map(|(metric, value)| (metric, number(value))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_are_saved_as_integers_and_read_back() {
        let mut metrics = Metrics::default();
        metrics.count(Metric::Instructions, 3);
        metrics.add(Metric::named("imported"), 0.5);
        metrics.count(Metric::Wavefronts, 0);
        let json = serde_json::to_string(&metrics).unwrap();
        assert_eq!(json, r#"{"inst_executed":3,"imported":0.5}"#);
        assert_eq!(serde_json::from_str::<Metrics>(&json).unwrap(), metrics);
    }
}
