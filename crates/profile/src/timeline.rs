//! Lists launches, copies and fills, where the runtime's clock places them.

use std::collections::HashMap;
use warpsight_engine::AllocationKind;
use warpsight_report::timeline::{Operation, OperationKind, Timeline};
use warpsight_report::{Location, Report};
use warpsight_runtime::{Call, HostStack, Moment, Order, Region};

const MOST_OPERATIONS: usize = 30_000;

#[derive(Default)]
pub struct Recorder {
    timeline: Timeline,
    /// The operation that is about to be placed, if it is to be listed.
    next: Option<Operation>,
    stream_numbers: HashMap<u64, u32>,
    lines: HashMap<HostStack, Option<Location>>,
}

impl Recorder {
    pub fn new(timed: bool) -> Self {
        Recorder { timeline: Timeline { timed, ..Timeline::default() }, ..Recorder::default() }
    }

    /// `listed` is its index among the process's launches. The timeline ends where that list does.
    pub fn launch(&mut self, listed: Option<usize>) {
        self.timeline.omitted += u64::from(listed.is_none());
        self.next = listed.map(|_| Operation { launch: listed, ..Operation::default() });
    }

    pub fn transfer(&mut self, call: Call, to: Region, from: Option<Region>) {
        let on_device =
            |region: Region| call.memory.holding(region.start, 1).is_some_and(|it| it.kind != AllocationKind::Pinned);
        let kind = match (from.map(on_device), on_device(to)) {
            (None, _) => OperationKind::Fill,
            (Some(true), true) => OperationKind::DeviceToDevice,
            (Some(false), true) => OperationKind::HostToDevice,
            (Some(true), false) => OperationKind::DeviceToHost,
            (Some(false), false) => OperationKind::HostToHost,
        };
        self.next = Some(Operation { kind, bytes: to.bytes(), ..Operation::default() });
    }

    pub fn place(&mut self, call: Call, order: &Order, start: Moment, end: Moment) {
        let read = |moment: Moment| if self.timeline.timed { moment.nanoseconds } else { moment.steps };
        let (start, end) = (read(start), read(end));
        self.timeline.end = self.timeline.end.max(end);
        let Some(operation) = self.next.take() else { return };
        if self.timeline.omitted > 0 || self.timeline.operations.len() == MOST_OPERATIONS {
            self.timeline.omitted += 1;
            return;
        }
        let next_number = self.stream_numbers.len() as u32 + 1;
        let is_default = order.is_on_legacy_stream && order.device == 0;
        let stream = if is_default { 0 } else { *self.stream_numbers.entry(order.stream).or_insert(next_number) };
        let line = || call.host.lines(call.stack).first().map(|at| Location::new(&at.file, at.line, call.api));
        let call = self.lines.entry(call.stack.clone()).or_insert_with(line).clone();
        let device = order.device as u32;
        self.timeline.operations.push(Operation { device, stream, start, duration: end - start, call, ..operation });
    }

    /// Before the process's launches are added.
    pub fn add_to(self, report: &mut Report) {
        let (whole, earlier_launches) = (&mut report.timeline, report.launches.len());
        let process = whole.operations.last().map_or(0, |last| last.process + 1);
        whole.timed = self.timeline.timed;
        whole.omitted += self.timeline.omitted;
        whole.end = whole.end.max(self.timeline.end);
        let renumbered = |it: Operation| Operation { process, launch: it.launch.map(|at| at + earlier_launches), ..it };
        whole.operations.extend(self.timeline.operations.into_iter().map(renumbered));
    }
}
