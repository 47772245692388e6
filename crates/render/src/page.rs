//! The report as one HTML file. Its code is in `../page`, and this gives it the data.

use crate::{Manual, repair, timeline};
use serde_json::{Map, Value, json};
use std::collections::{BTreeMap, HashMap};
use warpsight_report::stalls::Reason;
use warpsight_report::timing::Unit;
use warpsight_report::{Instruction, Launch, Metrics, Report};

macro_rules! joined {
    ($($name:literal)*) => { concat!($(include_str!(concat!("../page/", $name)), "\n"),*) };
}

const SHELL: &str = include_str!("../page/page.html");
const STYLE: &str = joined!("theme.css" "layout.css" "code.css" "charts.css");
const SCRIPT: &str = joined!(
    "dom.js" "words.js" "model.js" "highlight.js" "markdown.js" "snippets.js" "passes.js" "lanes.js" "race.js"
    "findings.js" "libraries.js" "overview.js" "schedule.js" "tracks.js" "timeline.js" "plot.js" "roofline.js" "occupancy.js"
    "memory.js" "stalls.js" "kernel.js" "rows.js" "heat.js" "source.js" "accesses.js" "main.js"
);

pub fn page(report: &Report, manual: Manual) -> String {
    // In JSON, `<` can only be in a string. Without it, nothing of the user's can end the element.
    let data = data(report, manual).replace('<', "\\u003c");
    SHELL.replace("/* style */", STYLE).replace("/* script */", SCRIPT).replacen("/* data */", &data, 1)
}

fn data(report: &Report, manual: Manual) -> String {
    let reasons = Reason::ALL.map(|it| {
        json!({"name": it.name(), "group": it.group().name(), "brief": it.brief(), "explanation": it.explanation()})
    });
    let repairs = report.findings.iter().map(|it| it.fix.as_ref().map(|fix| repair::hunks(report, fix)));
    let mut pages = BTreeMap::new();
    for finding in &report.findings {
        pages.entry(&finding.kind).or_insert_with(|| manual(&finding.kind));
    }
    let mut slim = report.clone();
    let launches = std::mem::take(&mut slim.launches);
    let indices = timeline::kernel_indices(report);
    for (index, instructions) in summed_instructions(&launches, &indices) {
        if slim.kernels[index].instructions.is_empty() {
            slim.kernels[index].instructions = instructions;
        }
    }
    slim.timeline = timeline::of(report).into_owned();
    let data = json!({
        "report": slim,
        "launches": packed(launches),
        "repairs": repairs.collect::<Vec<_>>(),
        "manual": pages,
        "reasons": reasons,
        "units": Map::from_iter(Unit::ALL.map(|unit| (unit.name().into(), unit.description().into()))),
        "version": env!("CARGO_PKG_VERSION"),
    });
    data.to_string()
}

/// By kernel, over the launches that keep theirs.
fn summed_instructions(launches: &[Launch], kernels: &HashMap<&str, usize>) -> HashMap<usize, Vec<Instruction>> {
    let mut sums = HashMap::<_, BTreeMap<_, Instruction>>::new();
    for (launch, &kernel) in launches.iter().filter_map(|launch| Some((launch, kernels.get(&*launch.kernel)?))) {
        for (place, it) in launch.instructions.iter().enumerate() {
            let key = (it.offset.is_none(), it.offset.unwrap_or(place as u64), &it.sass);
            let empty = || Instruction { metrics: Metrics::default(), ..it.clone() };
            sums.entry(kernel).or_default().entry(key).or_insert_with(empty).metrics.add_all(&it.metrics);
        }
    }
    sums.into_iter().map(|(kernel, sums)| (kernel, sums.into_values().collect())).collect()
}

/// Metrics' names are long and loops repeat a launch, so each name and each different launch is written once.
fn packed(launches: Vec<Launch>) -> Value {
    let (mut names, mut seen, mut distinct, mut order) = (BTreeMap::new(), HashMap::new(), Vec::new(), Vec::new());
    for mut launch in launches {
        let (metrics, mut values) = (std::mem::take(&mut launch.metrics), Vec::new());
        for (name, value) in metrics.iter() {
            let next = names.len();
            values.extend([json!(*names.entry(name.to_owned()).or_insert(next)), json!(value)]);
        }
        launch.instructions.clear();
        let mut launch = json!(launch);
        launch["metrics"] = values.into();
        order.push(*seen.entry(launch.to_string()).or_insert_with(|| {
            distinct.push(launch);
            distinct.len() - 1
        }));
    }
    json!({"names": names, "distinct": distinct, "order": order})
}
