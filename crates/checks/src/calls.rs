//! CUDA calls that fail, whether or not the program looks at their status.

use crate::scene::CALLER;
use crate::{Findings, History};
use std::collections::BTreeMap;
use warpsight_report::words::counted;
use warpsight_report::{Finding, Gap, Location, Severity, kind};
use warpsight_runtime::{Call, Event, HostStack};

/// The call's own line, and so many of its callers.
const CALLERS_SHOWN: usize = 2;

pub fn host_locations(call: Call, stack: &HostStack, label: &str) -> Vec<Location> {
    let labels = std::iter::once(label).chain(std::iter::repeat_n(CALLER, CALLERS_SHOWN));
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
        Event::Incompatible { why } => {
            findings.add_gap(Gap { message: why.into(), kernel: None, locations: host_locations(call, call.stack, "") })
        }
        Event::NoPeerAccess { program, site, address, device, owner } => {
            let access = program.code.sites[site].line().map(|at| Location::new(&at.file, at.line, ""));
            findings.add(Finding {
                kind: kind::OUT_OF_BOUNDS.into(),
                kernel: Some(program.kernel.name.clone()),
                message: format!(
                    "a kernel on device {device} touches the memory of device {owner}, without peer access"
                ),
                locations: access.into_iter().chain(host_locations(call, call.stack, "its launch")).collect(),
                notes: vec![format!("the first such byte is {}", history.describe(call, address, 1))],
                help: Some(format!(
                    "call cudaDeviceEnablePeerAccess({owner}, 0) while device {device} is current, or for a pool's \
                     memory cudaMemPoolSetAccess"
                )),
                count: 1,
                ..Finding::default()
            })
        }
        Event::PrintfDropped { kernel, limit } => findings.add(Finding {
            kind: kind::PRINTF_DROPPED.into(),
            severity: Severity::Warning,
            kernel: Some(kernel.into()),
            message: format!(
                "`printf` output past the first {} of this launch was dropped",
                counted(limit as u64, "byte")
            ),
            locations: host_locations(call, call.stack, ""),
            help: Some("print less, or raise the limit with cudaDeviceSetLimit(cudaLimitPrintfFifoSize, ...)".into()),
            count: 1,
            ..Finding::default()
        }),
        _ => {}
    }
}

pub fn report_leaks(call: Call, history: &History, findings: &mut Findings) {
    let mut by_stack = BTreeMap::<_, (u64, u64)>::new();
    for allocation in call.memory.live() {
        if let Some(stack) = history.allocated_at(allocation.start) {
            let (count, bytes) = by_stack.entry(stack).or_default();
            (*count, *bytes) = (*count + 1, *bytes + allocation.bytes);
        }
    }
    let (count, bytes) = by_stack.values().fold((0, 0), |sum, leak| (sum.0 + leak.0, sum.1 + leak.1));
    if count > 0 {
        let outermost = |(stack, (_, bytes)): (&&HostStack, &(u64, u64))| {
            host_locations(call, stack, "").pop().map(|at| ((at.file, at.line), *bytes))
        };
        let mut by_line = BTreeMap::<_, u64>::new();
        by_stack.iter().filter_map(outermost).for_each(|(line, bytes)| *by_line.entry(line).or_default() += bytes);
        findings.add(Finding {
            kind: kind::LEAK.into(),
            severity: Severity::Note,
            message: format!(
                "the program ends without freeing {} in {}",
                counted(bytes, "byte"),
                counted(count, "allocation")
            ),
            locations: by_line
                .into_iter()
                .map(|((file, line), bytes)| Location::new(&file, line, counted(bytes, "byte")))
                .collect(),
            ..Finding::default()
        });
    }
}
