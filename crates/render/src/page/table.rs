//! A list in which equal rows are kept once. Loops repeat launches and lane patterns, and the page must stay small.

use serde_json::Value;
use std::collections::HashMap;

#[derive(Default)]
pub struct Table {
    rows: Vec<Value>,
    indices: HashMap<String, usize>,
}

impl Table {
    /// Adds the row if it is new.
    pub fn index_of(&mut self, row: Value) -> usize {
        *self.indices.entry(row.to_string()).or_insert_with(|| {
            self.rows.push(row);
            self.rows.len() - 1
        })
    }

    pub fn into_rows(self) -> Vec<Value> {
        self.rows
    }
}
