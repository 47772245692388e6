//! `__constant__` variables that a copy writes while a kernel that reads them may be running on another stream.
//!
//! What a kernel reads is known from its code, and not from its run. So a part of an indexed array never counts, and
//! the finding is an error only if the copy covers all that the kernel can read.

use crate::Findings;
use crate::calls::host_locations;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use warpsight_engine::{AllocationKind, Launch, Program};
use warpsight_report::{Finding, Location, Severity, kind};
use warpsight_runtime::{Call, HostStack, Order, Region};
use warpsight_sass::names;

/// Of each, older ones that the host has still not waited for are forgotten.
const MOST_PENDING: usize = 64;

#[derive(Default)]
pub struct ConstantUses {
    readers: VecDeque<Reader>,
    writers: VecDeque<Writer>,
}

struct Reader {
    order: Order,
    stack: HostStack,
    program: Arc<Program>,
    /// Each with its site.
    reads: Vec<(usize, Range<u64>)>,
}

struct Writer {
    order: Order,
    stack: HostStack,
    api: String,
    bytes: Range<u64>,
}

fn keep<T>(pending: &mut VecDeque<T>, item: T) {
    pending.push_back(item);
    if pending.len() > MOST_PENDING {
        pending.pop_front();
    }
}

impl ConstantUses {
    pub fn launch(
        &mut self,
        call: Call,
        program: &Arc<Program>,
        launch: &Launch,
        order: &Order,
        findings: &mut Findings,
    ) {
        let reads = launch.constants_read();
        if reads.is_empty() {
            return;
        }
        let reader = Reader { order: order.clone(), stack: call.stack.clone(), program: program.clone(), reads };
        for writer in self.writers.iter().filter(|writer| order.may_overlap(&writer.order)) {
            report(call, &reader, writer, findings);
        }
        self.readers.retain(|earlier| !Arc::ptr_eq(&earlier.program, program) || !order.follows(&earlier.order));
        keep(&mut self.readers, reader);
    }

    pub fn transfer(&mut self, call: Call, to: Region, order: &Order, findings: &mut Findings) {
        if !call.memory.holding(to.start, 1).is_some_and(|it| matches!(it.kind, AllocationKind::Variable(_))) {
            return;
        }
        let bytes = to.start..to.start + to.span();
        let writer = Writer { order: order.clone(), stack: call.stack.clone(), api: call.api.into(), bytes };
        for reader in self.readers.iter().filter(|reader| order.may_overlap(&reader.order)) {
            report(call, reader, &writer, findings);
        }
        keep(&mut self.writers, writer);
    }
}

fn report(call: Call, reader: &Reader, writer: &Writer, findings: &mut Findings) {
    let is_written =
        |(_, read): &&(usize, Range<u64>)| writer.bytes.start <= read.start && read.end <= writer.bytes.end;
    let Some(&(site, _)) = reader.reads.iter().find(is_written) else { return };
    let kernel = &reader.program.kernel.name;
    let read = reader.program.code.sites[site].line().map(|at| Location::new(&at.file, at.line, "reads it"));
    let written = host_locations(call, &writer.stack, "writes it").into_iter().take(1);
    let launched = host_locations(call, &reader.stack, "its launch").into_iter().take(1);
    // A copy from pageable memory has nearly always landed when a later launch starts.
    let is_likely = reader.order.serial < writer.order.serial || writer.api.contains("Async");
    let is_certain = reader.reads.iter().all(|read| is_written(&read));
    findings.add(Finding {
        kind: kind::GLOBAL_RACE.into(),
        severity: if is_certain && is_likely { Severity::Error } else { Severity::Warning },
        kernel: Some(kernel.clone()),
        message: format!(
            "{} writes constant memory while `{}` may be reading it on another stream",
            writer.api,
            names::readable(kernel)
        ),
        locations: written.chain(read).chain(launched).collect(),
        notes: vec!["all streams share one copy of a `__constant__` variable".into()],
        help: Some("pass the value as an argument of the kernel, or order the two with a stream or an event".into()),
        count: 1,
        ..Finding::default()
    });
}
