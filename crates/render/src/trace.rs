//! The timeline in Chrome's trace event format, which Perfetto opens.

use crate::{dimensions, timeline};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use warpsight_report::measured::{Measured, Span};
use warpsight_report::timeline::Operation;
use warpsight_report::{Basis, Metric, Report};

/// In a microsecond, which the format counts.
const NANOSECONDS: f64 = 1e3;

pub fn trace(report: &Report) -> String {
    let (timeline, kernels) = (timeline::of(report), timeline::kernel_indices(report));
    let scale = if timeline.timed { NANOSECONDS } else { 1.0 };
    let ids = |operation: &Operation| ids(operation.process.into(), operation.stream);
    let slice = |operation: &Operation| {
        let launch = operation.launch.and_then(|index| report.launches.get(index));
        let (name, mut arguments) = match launch {
            Some(launch) => {
                let mut arguments = json!({"grid": dimensions(launch.grid), "block": dimensions(launch.block)});
                for name in [Metric::Registers, Metric::Instructions, Metric::Wavefronts, Metric::GlobalSectors] {
                    arguments[&*name.name()] = (launch.metrics.get(name) as u64).into();
                }
                (&**kernels.get(&*launch.kernel).map_or(&launch.kernel, |&at| &report.kernels[at].name), arguments)
            }
            None => (operation.kind.description(), json!({"bytes": operation.bytes})),
        };
        if let Some(call) = &operation.call {
            arguments["called at"] = format!("{}:{}", call.file, call.line).into();
        }
        let (process, thread) = ids(operation);
        json!({
            "ph": "X", "name": name, "cat": operation.kind, "pid": process, "tid": thread, "args": arguments,
            "ts": operation.start as f64 / scale, "dur": operation.duration as f64 / scale,
        })
    };
    let basis = match report.basis.get(&Metric::Duration) {
        _ if !timeline.timed => "order only, no times",
        Some(Basis::Measured) => "measured",
        _ => "modelled",
    };
    let real = report.measured.as_ref().and_then(|it| Some((it, it.activity.as_ref()?)));
    let operations = if real.is_some_and(|(it, _)| it.alone) { &[] } else { &timeline.operations[..] };
    let mut events = track_names(operations.iter().map(ids).collect(), &format!("{} ({basis})", report.gpu));
    events.extend(operations.iter().map(slice));
    let processes = operations.iter().map(|it| ids(it).0).max().unwrap_or(0);
    events.extend(
        real.into_iter().flat_map(|(measured, activity)| measured_events(measured, &activity.timeline, processes)),
    );
    json!({"traceEvents": events, "displayTimeUnit": "ns"}).to_string()
}

/// Viewers treat process and thread 0 as the system's idle task.
fn ids(process: u64, stream: u32) -> (u64, u64) {
    (process + 1, u64::from(stream) + 1)
}

fn track_names(tracks: BTreeSet<(u64, u64)>, gpu: &str) -> Vec<Value> {
    let names = tracks.into_iter().flat_map(|(process, thread)| {
        let stream = if thread == 1 { "Default stream".into() } else { format!("Stream {}", thread - 1) };
        [("process_name", gpu.into()), ("thread_name", stream)]
            .map(|(what, name)| json!({"ph": "M", "name": what, "pid": process, "tid": thread, "args": {"name": name}}))
    });
    names.collect()
}

/// Their processes come after the simulated ones.
fn measured_events(measured: &Measured, spans: &[Span], earlier_processes: u64) -> Vec<Value> {
    let ids = |span: &Span| ids(earlier_processes + u64::from(span.process), span.stream);
    let mut events = track_names(spans.iter().map(ids).collect(), &format!("{} (measured)", measured.gpu));
    events.extend(spans.iter().map(|span| {
        let name = span.kernel.and_then(|at| measured.times.get(at)).map_or(span.kind.description(), |it| &it.name);
        let arguments = if span.bytes > 0 { json!({"bytes": span.bytes}) } else { json!({}) };
        json!({
            "ph": "X", "name": name, "cat": span.kind, "pid": ids(span).0, "tid": ids(span).1, "args": arguments,
            "ts": span.start as f64 / NANOSECONDS, "dur": span.duration as f64 / NANOSECONDS,
        })
    }));
    events
}
