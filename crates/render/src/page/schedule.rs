//! The timelines: the modelled one, and a real GPU's if the run was measured.

use super::launches::Launches;
use super::ratio;
use crate::names::ShortNames;
use crate::timeline;
use serde::Serialize;
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashMap};
use warpsight_report::measured::{Activity, Measured};
use warpsight_report::timeline::{Operation, OperationKind};
use warpsight_report::{Basis, Location, Metric, Report};

/// An operation, and the mangled name of its kernel.
type Work<'a> = (Operation, Option<&'a str>);

#[derive(Serialize)]
struct Bar {
    start: u64,
    duration: u64,
    group: usize,
    stream: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    launch: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    call: Option<Location>,
}

/// The launches of one kernel, or the transfers of one kind.
#[derive(Default)]
struct Group {
    count: u64,
    time: f64,
    longest: u64,
    bytes: f64,
}

pub fn all(report: &Report, names: &ShortNames, launches: &Launches) -> Vec<Value> {
    let mut schedules = Vec::new();
    let mut add = |name: &str, work: Vec<Work>, omitted: u64| {
        if !work.is_empty() {
            let mut schedule = schedule(report, names, launches, work);
            schedule["name"] = json!(name);
            schedule["omitted"] = json!(omitted);
            schedules.push(schedule);
        }
    };
    let real = report.measured.as_ref().and_then(|measured| Some((measured, measured.activity.as_ref()?)));
    let real = real.filter(|(_, activity)| !activity.timeline.is_empty());
    if let Some((measured, activity)) = real {
        let all = activity.totals.iter().map(|work| work.count).fold(0, u64::saturating_add);
        add("measured", measured_work(measured, activity), all.saturating_sub(activity.timeline.len() as u64));
    }
    if real.is_none() || !report.is_measured_alone() {
        let modelled = timeline::of(report);
        let name = match report.basis.get(&Metric::Duration) {
            _ if !modelled.timed => "order only",
            Some(Basis::Measured) => "one after another",
            _ => "modelled",
        };
        let kernel = |operation: &Operation| Some(&*report.launches.get(operation.launch?)?.kernel);
        let work = modelled.operations.iter().map(|operation| (operation.clone(), kernel(operation)));
        add(name, work.collect(), modelled.omitted);
    }
    schedules
}

fn measured_work<'a>(measured: &'a Measured, activity: &Activity) -> Vec<Work<'a>> {
    let work = activity.timeline.iter().map(|span| {
        let operation = Operation {
            kind: span.kind,
            process: span.process,
            stream: span.stream,
            start: span.start,
            duration: span.duration,
            bytes: span.bytes,
            ..Operation::default()
        };
        (operation, span.kernel.and_then(|index| measured.times.get(index)).map(|times| &*times.kernel))
    });
    work.collect()
}

fn schedule(report: &Report, names: &ShortNames, launches: &Launches, mut work: Vec<Work>) -> Value {
    work.sort_by_key(|(operation, _)| operation.start);
    let mut groups = BTreeMap::<_, Group>::new();
    let mut streams = BTreeMap::new();
    for (operation, kernel) in &work {
        let group = groups.entry((operation.kind, *kernel)).or_default();
        group.count += 1;
        group.time += operation.duration as f64;
        group.longest = group.longest.max(operation.duration);
        group.bytes += operation.bytes as f64;
        streams.entry((operation.process, operation.stream)).or_insert_with(|| stream_name(operation));
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by(|(_, a), (_, b)| b.time.total_cmp(&a.time));
    let group_indices: BTreeMap<_, _> = groups.iter().map(|(key, _)| *key).zip(0..).collect();
    let stream_indices: HashMap<_, _> = streams.keys().copied().zip(0..).collect();

    let whole = groups.iter().map(|(_, group)| group.time).sum();
    let kernels = timeline::kernel_indices(report);
    let groups = groups.iter().map(|&((kind, kernel), ref group)| {
        json!({
            "title": kernel.map_or(kind.description(), |kernel| names.get(kernel)),
            "kernel": kernel.and_then(|kernel| kernels.get(kernel)),
            "is_launch": kind == OperationKind::Launch,
            "count": group.count,
            "time": group.time,
            "share": ratio(group.time, whole),
            "mean": group.time / group.count as f64,
            "longest": group.longest,
            "bytes": group.bytes,
        })
    });
    let end = work.iter().map(|(operation, _)| operation.start.saturating_add(operation.duration)).fold(1, u64::max);
    let bars = work.into_iter().map(|(operation, kernel)| Bar {
        start: operation.start,
        duration: operation.duration,
        group: group_indices[&(operation.kind, kernel)],
        stream: stream_indices[&(operation.process, operation.stream)],
        launch: operation.launch.and_then(|launch| launches.row_of(launch)),
        bytes: Some(operation.bytes).filter(|&bytes| bytes > 0),
        call: operation.call,
    });
    json!({
        "end": end,
        "groups": Vec::from_iter(groups),
        "streams": Vec::from_iter(streams.values()),
        "operations": Vec::from_iter(bars),
    })
}

fn stream_name(operation: &Operation) -> String {
    let stream = match operation.stream {
        0 => "Default stream".into(),
        stream => format!("Stream {stream}"),
    };
    match u64::from(operation.process) {
        0 => stream,
        process => format!("Process {}: {stream}", process + 1),
    }
}
