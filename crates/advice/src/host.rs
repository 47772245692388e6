//! Advice on the host's time. The pages of these findings are in `pages/host.md`.

use warpsight_report::host::{CallKind, HostCall};
use warpsight_report::measured::duration;
use warpsight_report::words::{counted, number};
use warpsight_report::{Finding, Gain, Location, Report, Severity};

/// So many calls from one line make a loop.
const MANY_CALLS: u64 = 20;
const MANY_LAUNCHES: u64 = 100;
/// A smaller copy takes longer to start than to move.
const SMALL_COPY_BYTES: u64 = 32 << 10;
/// In nanoseconds. Less is not worth a note, and less than a millisecond is not worth a warning.
const WORTH_A_NOTE: u64 = 200_000;
const WORTH_A_WARNING: u64 = 1_000_000;

pub const KINDS: [&str; 6] =
    ["allocation-in-loop", "wait-in-loop", "small-copies", "pageable-copy", "short-launches", "serial-streams"];

struct Advice {
    kind: &'static str,
    message: String,
    help: &'static str,
    saved: u64,
}

pub fn check(report: &Report) -> Vec<Finding> {
    if !report.timeline.timed {
        return Vec::new();
    }
    // The GPU's work and the calls overlap, so this errs on the side of a small share.
    let whole = report.timeline.end + report.host_calls.iter().map(|call| call.overhead).sum::<u64>();
    let rules = [allocation_in_loop, wait_in_loop, small_copies, pageable_copy, short_launches, serial_streams];
    let mut findings = Vec::new();
    for call in report.host_calls.iter().filter(|call| !call.lines.is_empty()) {
        let worthwhile =
            rules.iter().filter_map(|rule| rule(call, report)).filter(|advice| advice.saved >= WORTH_A_NOTE);
        findings.extend(worthwhile.filter_map(|advice| finding(call, advice, whole)));
    }
    findings
}

fn finding(call: &HostCall, Advice { kind, message, help, saved }: Advice, whole: u64) -> Option<Finding> {
    let share = saved as f64 / whole.max(saved) as f64;
    let matters = share >= crate::grading::WORTH_A_WARNING && saved >= WORTH_A_WARNING;
    let labelled = |(at, label): (&Location, &str)| Location { label: label.into(), ..at.clone() };
    (share >= crate::grading::WORTH_FIXING).then(|| Finding {
        kind: kind.into(),
        severity: if matters { Severity::Warning } else { Severity::Note },
        message,
        locations: call.lines.iter().zip(["", "called from here"]).map(labelled).collect(),
        help: Some(help.into()),
        count: call.calls,
        gain: Some(Gain { share, nanoseconds: saved as f64 }),
        ..Finding::default()
    })
}

fn is_copy(call: &HostCall) -> bool {
    matches!(call.kind, CallKind::Copy | CallKind::PageableCopy)
}

fn allocation_in_loop(call: &HostCall, _: &Report) -> Option<Advice> {
    (call.savings.repeats + 1 >= MANY_CALLS).then(|| Advice {
        kind: "allocation-in-loop",
        message: format!("{} is called {} times here, and allocating and freeing again takes {}", call.api, number(call.calls), duration(call.savings.by_reuse as f64)),
        help: "allocate once and reuse the buffer, or use cudaMallocAsync and cudaFreeAsync, which do not wait for the device",
        saved: call.savings.by_reuse,
    })
}

fn wait_in_loop(call: &HostCall, _: &Report) -> Option<Advice> {
    (call.kind == CallKind::Wait && call.waits >= MANY_LAUNCHES).then(|| Advice {
        kind: "wait-in-loop",
        message: format!("{} leaves the GPU idle {} times, for {} in all", call.api, number(call.waits), duration(call.overhead as f64)),
        help: "unless the host needs a result or a time in every round, wait once after the loop: a stream keeps its work in order",
        saved: call.overhead,
    })
}

fn small_copies(call: &HostCall, _: &Report) -> Option<Advice> {
    let each = call.bytes / call.calls.max(1);
    (is_copy(call) && call.calls >= MANY_CALLS && each < SMALL_COPY_BYTES).then(|| Advice {
        kind: "small-copies",
        message: format!("{} makes {} copies of {} on average, whose calls take {}", call.api, number(call.calls), counted(each, "byte"), duration(call.overhead as f64)),
        help: "gather them into one copy, keep the data on the GPU between rounds, or pass a small input as an argument of the kernel",
        saved: call.overhead,
    })
}

/// Pinning a buffer costs more than one copy of it saves, so it pays only for one that is copied again and again.
fn pageable_copy(call: &HostCall, _: &Report) -> Option<Advice> {
    const COPIES_THAT_PAY: u64 = 16;
    let saved = call.savings.by_pinning;
    (call.kind == CallKind::PageableCopy
        && call.calls >= COPIES_THAT_PAY
        && call.bytes / call.calls >= SMALL_COPY_BYTES)
        .then(|| Advice {
            kind: "pageable-copy",
            message: format!(
                "{} copies pageable memory {} times, which takes {} longer than pinned memory would",
                call.api,
                number(call.calls),
                duration(saved as f64)
            ),
            help: "allocate the host's buffer once with cudaMallocHost, or pin it with cudaHostRegister",
            saved,
        })
}

fn short_launches(call: &HostCall, _: &Report) -> Option<Advice> {
    let count = call.savings.short_launches;
    (count >= MANY_LAUNCHES).then(|| Advice {
        kind: "short-launches",
        message: format!("{} each end sooner than the host can make the next", counted(count, "launch")),
        help: "fuse these kernels, give each more work, or launch them as a CUDA graph",
        saved: call.savings.by_graph,
    })
}

fn serial_streams(call: &HostCall, _: &Report) -> Option<Advice> {
    let help = match call.kind {
        CallKind::Wait => "wait once, after all the streams have their work",
        CallKind::Free => "free after the loop, or use cudaFreeAsync: cudaFree waits for the whole device",
        CallKind::PageableCopy => "copy with cudaMemcpyAsync from pinned memory, on the work's own stream",
        _ => "put this on the work's own stream: the default stream waits for all blocking streams, and they for it",
    };
    let count = call.savings.held_back;
    (count > 0).then(|| Advice {
        kind: "serial-streams",
        message: format!(
            "{} keeps streams from overlapping: it holds back {} on independent data",
            call.api,
            counted(count, "operation")
        ),
        help,
        saved: call.savings.by_overlap,
    })
}
