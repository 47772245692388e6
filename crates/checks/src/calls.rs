//! CUDA calls that fail, whether or not the program looks at their status.

use crate::{Findings, History};
use warpsight_report::{Finding, Gap, Location, kind};
use warpsight_runtime::{Call, Event, HostStack};

/// The call's own line, and so many of its callers.
const CALLERS_SHOWN: usize = 2;

pub fn host_locations(call: Call, stack: &HostStack, label: &str) -> Vec<Location> {
    let labels = std::iter::once(label).chain(std::iter::repeat_n("called from here", CALLERS_SHOWN));
    call.host.lines(stack).iter().zip(labels).map(|(at, label)| Location::new(&at.file, at.line, label)).collect()
}

pub fn report(call: Call, event: &Event, history: &History, findings: &mut Findings) {
    match *event {
        Event::Failed { status, reason, address } => findings.add(Finding {
            kind: kind::API_ERROR.into(),
            message: format!("{} fails with {}: {reason}", call.api, status.name()),
            locations: host_locations(call, call.stack, ""),
            notes: address
                .map(|address| format!("the pointer is {}", history.describe(call, address, 1)))
                .into_iter()
                .collect(),
            count: 1,
            ..Finding::default()
        }),
        Event::Unsupported { what } => findings.add_gap(Gap {
            message: format!("warpsight does not support {what} yet, so the call returns cudaErrorNotSupported"),
            kernel: None,
            locations: host_locations(call, call.stack, ""),
        }),
        _ => {}
    }
}
