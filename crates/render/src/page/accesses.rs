//! A kernel's memory instructions, each with the drawings of its sampled requests.

use super::lanes::{Drawing, Request};
use super::table::Table;
use super::{ratio, totals};
use serde_json::{Value, json};
use warpsight_gpu::Gpu;
use warpsight_gpu::rules::Rules;
use warpsight_report::{Access, AccessKind, Kernel, LanePattern, Metric, Report, Space};

/// `None` for a report that does not say which GPU it is of, or one newer than this release.
pub struct RulesOfGpu(Option<Gpu>);

impl RulesOfGpu {
    pub fn of(report: &Report) -> RulesOfGpu {
        RulesOfGpu(Gpu::named(&format!("sm_{}", report.capability)))
    }

    /// On Kepler, a kernel's launches may have used either size of bank.
    fn candidates(&self, kernel: &Kernel) -> Vec<Rules> {
        let Some(gpu) = &self.0 else { return vec![Rules::Volta] };
        let mut rules = vec![gpu.rules(kernel.metrics.get(Metric::EightByteLaunches) > 0.0), gpu.rules(false)];
        rules.dedup();
        rules
    }
}

/// "load of `tile`"
pub fn name(access: &Access) -> String {
    match access.patterns.first().and_then(|pattern| pattern.variable.as_ref()) {
        Some(variable) => format!("{} of `{variable}`", access.kind),
        None => format!("{} {}", access.space, access.kind),
    }
}

pub fn wasted(access: &Access) -> u64 {
    access.actual.saturating_sub(access.ideal)
}

pub fn of_kernel(report: &Report, kernel: &Kernel, gpu: &RulesOfGpu, drawings: &mut Table) -> Vec<Value> {
    let rules = gpu.candidates(kernel);
    let findings = report.findings.iter().filter(|finding| finding.kernel.as_ref() == Some(&kernel.kernel));
    let moved: Vec<_> = findings.filter_map(|finding| finding.fix.as_ref()).flat_map(|fix| &fix.moved).collect();
    let mut rows = Vec::new();
    for access in &kernel.accesses {
        let is_movable = access.space == Space::Shared && access.offset.is_some();
        let moved = moved.iter().find(|moved| is_movable && moved.offset == access.offset);
        let mut patterns = Vec::new();
        for (index, pattern) in access.patterns.iter().enumerate() {
            let written = Request::new(access, &pattern.lanes, pattern.alignment).draw(&rules, pattern.actual);
            let better = match moved.filter(|_| index == 0) {
                Some(moved) => {
                    let repaired = Request::new(access, &moved.lanes, pattern.alignment);
                    Some(("After the repair", repaired.draw(&rules, pattern.ideal)))
                }
                None => ideal(access, pattern, &rules),
            };
            let better = better.map(|(title, drawing)| {
                json!({"title": title, "cost": drawing.cost, "drawing": drawings.index_of(json!(drawing))})
            });
            patterns.push(json!({
                "warp": pattern.warp,
                "cost": pattern.actual,
                "ideal": pattern.ideal,
                "is_average": access.requests.checked_mul(pattern.actual.into()) == Some(access.actual),
                "drawing": drawings.index_of(json!(written)),
                "better": better,
            }));
        }
        rows.push(json!({
            "name": name(access),
            "offset": access.offset,
            "file": access.file,
            "line": access.line,
            "space": access.space,
            "unit": totals::unit(access.space),
            "bytes": access.bytes,
            "requests": access.requests,
            "cost": totals::cost(access.actual as f64, access.ideal as f64),
            "average": ratio(access.actual as f64, access.requests as f64),
            "wasted": wasted(access),
            "patterns": patterns,
        }));
    }
    rows
}

/// The same lanes as they would ideally be, if they are not so already.
fn ideal(access: &Access, pattern: &LanePattern, rules: &[Rules]) -> Option<(&'static str, Drawing)> {
    if pattern.actual <= pattern.ideal || access.kind == AccessKind::Atomic {
        return None;
    }
    let (title, stride) = match access.space {
        Space::Shared | Space::Global => ("If the lanes were side by side", access.bytes.into()),
        Space::Local | Space::Constant => ("If the lanes were at one address", 0),
    };
    let mut offsets = (0u64..).map(|position| position * stride);
    let lanes: Vec<_> = pattern.lanes.iter().map(|lane| lane.and_then(|_| offsets.next())).collect();
    Some((title, Request::new(access, &lanes, 0).draw(rules, pattern.ideal)))
}
