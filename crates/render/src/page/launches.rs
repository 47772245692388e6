//! The launches. Metrics' names are long and loops repeat a launch, so each is written once.

use super::table::Table;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use warpsight_report::{Metric, Report};

pub struct Launches {
    names: Vec<Metric>,
    distinct: Table,
    /// For each of the report's launches, its row in `distinct`.
    rows: Vec<usize>,
}

impl Launches {
    pub fn of(report: &Report) -> Launches {
        let mut launches = Launches { names: Vec::new(), distinct: Table::default(), rows: Vec::new() };
        let mut name_indices = BTreeMap::new();
        for launch in &report.launches {
            let mut metrics = Vec::new();
            for (metric, value) in launch.metrics.iter() {
                let name = *name_indices.entry(metric).or_insert_with(|| {
                    launches.names.push(metric);
                    launches.names.len() - 1
                });
                metrics.push((name, value));
            }
            launches.rows.push(launches.distinct.index_of(json!({
                "grid": launch.grid,
                "block": launch.block,
                "is_incomplete": launch.incomplete,
                "ranges": launch.ranges,
                "metrics": metrics,
            })));
        }
        launches
    }

    pub fn row_of(&self, launch: usize) -> Option<usize> {
        self.rows.get(launch).copied()
    }

    pub fn into_json(self) -> Value {
        json!({"names": self.names, "distinct": self.distinct.into_rows()})
    }
}
