//! A comparison as a page: the new run's own, which opens on what changed.

use super::lines::{Line, LineChange};
use super::measure::{Measure, change};
use super::{Comparison, Gate, KernelChange, kernel_name};
use crate::{Manual, page};
use serde_json::{Value, json};
use warpsight_report::Finding;
use warpsight_report::words::place;

impl Comparison<'_> {
    pub fn page(&self, gate: &Gate, manual: Manual) -> String {
        let failures = self.failures(gate);
        let new_index = |finding: &&Finding| self.new.findings.iter().position(|own| std::ptr::eq(own, *finding));
        let gone = self.gone_findings.iter().map(|finding| {
            let at = finding.locations.first().map(|at| place(&at.file, at.line));
            let place = Vec::from_iter(kernel_name(self.old, finding).into_iter().chain(at.as_deref())).join(" · ");
            json!({"severity": finding.severity, "message": finding.message, "place": place})
        });
        let measures = Measure::ALL.map(|it| json!({"name": it.name(), "basis": it.basis([self.old, self.new])}));
        let mut data = page::data(self.new, manual);
        data["comparison"] = json!({
            "passed": gate.is_set().then_some(failures.is_empty()),
            "failures": failures,
            "cautions": Vec::from_iter(self.cautions()),
            "measures": measures,
            "totals": Measure::ALL.map(|measure| figure(measure, self.totals(measure).map(Some), false)),
            "kernels": Vec::from_iter(self.kernels.iter().map(|kernel| kernel.row(gate))),
            "new_findings": Vec::from_iter(self.new_findings.iter().filter_map(new_index)),
            "gone_findings": Vec::from_iter(gone),
            // Rooflines of different GPUs have different roofs.
            "old_rooflines": if self.old.peaks == self.new.peaks { page::rooflines(self.old) } else { Vec::new() },
        });
        page::html(&data)
    }

    fn totals(&self, measure: Measure) -> [f64; 2] {
        [0, 1].map(|side| {
            self.kernels
                .iter()
                .filter_map(|kernel| kernel.sides[side])
                .fold(0.0, |sum, totals| sum + totals.figures.get(measure))
        })
    }
}

impl KernelChange<'_> {
    fn row(&self, gate: &Gate) -> Value {
        let figures = Measure::ALL.map(|measure| {
            let values = self.sides.map(|side| side.map(|totals| totals.figures.get(measure)));
            let is_over_limit =
                values[0].zip(values[1]).is_some_and(|(old, new)| gate.is_exceeded(measure, [old, new]));
            figure(measure, values, is_over_limit)
        });
        json!({
            "name": self.name,
            "old_index": self.sides[0].map(|totals| totals.index),
            "new_index": self.sides[1].map(|totals| totals.index),
            "launches": self.sides.map(|side| side.map(|totals| totals.launches)),
            "has_changed": self.has_changed(gate),
            "figures": figures,
            "lines": Vec::from_iter(self.lines.iter().map(line_row)),
        })
    }
}

fn figure(measure: Measure, [old, new]: [Option<f64>; 2], is_over_limit: bool) -> Value {
    json!({
        "is_time": measure == Measure::Time,
        "old": old,
        "new": new,
        "change": old.zip(new).map(|(old, new)| change(old, new)),
        "is_over_limit": is_over_limit,
    })
}

fn line_row(line: &LineChange) -> Value {
    let side = |line: Line| {
        let (file, number) = line.place.unzip();
        json!({"file": file, "line": number, "text": line.text})
    };
    json!({
        "old": line.0[0].map(side),
        "new": line.0[1].map(side),
        "figures": Measure::COUNTED.map(|measure| figure(measure, line.values(measure).map(Some), false)),
    })
}
