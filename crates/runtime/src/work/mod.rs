//! What a stream or a graph's node can do, and doing it when its turn comes.

mod launch;
mod transfer;

pub(crate) use launch::KernelLaunch;
pub(crate) use transfer::{Copy, Fill, LastFill, Staging};

use crate::graph::Conditional;
use crate::protocol::{EventId, GraphId, StreamId};
use crate::runtime::Runtime;
use crate::schedule::{HostTask, Job, TaskKind, Wait};
use crate::status::Answer;
use crate::{Event, Origin, Region, Status};
use std::rc::Rc;
use warpsight_engine::Prospect;

#[derive(Clone)]
pub(crate) struct Step {
    pub work: Work,
    pub device: usize,
    pub origin: Rc<Origin>,
}

#[derive(Clone)]
pub(crate) enum Work {
    Nothing,
    Launch(Rc<KernelLaunch>),
    Copy(Copy),
    Fill(Fill),
    HostFunction {
        kind: TaskKind,
        function: u64,
        data: u64,
        stream: StreamId,
    },
    /// These two are for graphs. On a stream, an event is only a mark.
    Record(EventId),
    Await(EventId),
    /// A graph's allocation, at addresses that it has reserved.
    Allocate {
        start: u64,
        bytes: u64,
    },
    Free(u64),
    Values(Rc<[ValueOperation]>),
    Graph(GraphId),
    Conditional(Conditional),
}

/// A write of a word of memory, or a wait for one.
#[derive(Clone, Copy)]
pub(crate) struct ValueOperation {
    pub address: u64,
    pub bytes: u64,
    pub value: u64,
    /// `None` for a write.
    pub comparison: Option<Comparison>,
}

/// In the order of `CUstreamWaitValue_flags`.
#[derive(Clone, Copy)]
pub(crate) enum Comparison {
    AtLeast,
    Equal,
    And,
    Nor,
}

impl Comparison {
    fn holds(self, found: u64, value: u64, bytes: u64) -> bool {
        let shift = 64 - 8 * bytes;
        let (found, value) = (found << shift, value << shift);
        match self {
            Comparison::AtLeast => found.wrapping_sub(value) as i64 >= 0,
            Comparison::Equal => found == value,
            Comparison::And => found & value != 0,
            Comparison::Nor => !(found | value) >> shift != 0,
        }
    }
}

impl<'a> Runtime<'a> {
    /// If it leaves the job waiting, it is called again with the same step.
    pub(crate) fn run_step(&mut self, job: &mut Job<'a>, step: &Step) -> Answer<()> {
        match job.wait.take() {
            Some(Wait::Kernel(running)) => return self.go_on_with_launch(job, step, running),
            Some(Wait::HostTask(number)) => {
                job.wait = (!self.tasks.is_done(number)).then_some(Wait::HostTask(number));
                return Ok(());
            }
            Some(Wait::Value) | None => {}
        }
        match &step.work {
            &Work::HostFunction { kind, function, data, stream }
                if kind == TaskKind::Callback || self.sticky.is_none() =>
            {
                self.let_host_hear_from(job);
                let status = self.sticky.map_or(0, Status::code);
                let task = HostTask { kind, function, data, stream, status, ..HostTask::default() };
                job.wait = Some(Wait::HostTask(self.tasks.add(task)));
                Ok(())
            }
            _ if self.sticky.is_some() || self.monitor.is_stopping() => Ok(()),
            Work::Nothing | Work::HostFunction { .. } | Work::Record(_) | Work::Await(_) => Ok(()),
            Work::Launch(launch) => self.start_launch(job, step, launch),
            Work::Copy(copy) => self.run_copy(job, step, copy),
            Work::Fill(fill) => self.run_fill(job, step, fill),
            &Work::Allocate { start, bytes } => self.run_graph_allocation(job, step, start, bytes),
            &Work::Free(start) => {
                self.release(start, &step.origin, Some(&job.point.order));
                Ok(())
            }
            Work::Values(operations) => self.run_values(job, step, operations),
            &Work::Graph(graph) => self.unfold_graph(job, step, graph),
            Work::Conditional(conditional) => self.unfold_conditional(job, step, conditional),
        }
    }

    /// The job tells the host something, which may be that its earlier work is done.
    fn let_host_hear_from(&mut self, job: &Job) {
        self.host_memory.forget_watches(|watch| job.point.order.follows(&watch.order));
    }

    fn note_signal(&mut self, job: &Job, step: &Step) {
        self.let_host_hear_from(job);
        self.tell_of(&step.origin, Event::Signalled(&job.point.order));
    }

    fn run_values(&mut self, job: &mut Job, step: &Step, operations: &[ValueOperation]) -> Answer<()> {
        if let [_, _, ..] = operations {
            let alone = |operation: &ValueOperation| Step { work: Work::Values([*operation].into()), ..step.clone() };
            operations.iter().rev().for_each(|operation| job.steps.push_front(alone(operation)));
            return Ok(());
        }
        let Some(&ValueOperation { address, bytes, value, comparison }) = operations.first() else { return Ok(()) };
        let word = Region::linear(address, bytes);
        self.check_region(word, "address", true)?;
        let Some(comparison) = comparison else {
            self.tell_of(&step.origin, Event::WrittenElsewhere(word));
            self.memory.write(address, &value.to_le_bytes()[..bytes as usize]);
            if self.host_memory.is_visible(address) {
                self.note_signal(job, step);
            }
            return Ok(());
        };
        let mut found = [0; 8];
        found[..bytes as usize].copy_from_slice(&self.memory.read(address, bytes).unwrap_or(vec![0; bytes as usize]));
        if comparison.holds(u64::from_le_bytes(found), value, bytes) {
            self.host_memory.forget_watches(|_| true);
            self.tell_of(&step.origin, Event::SignalSeen);
        } else if self.waiter.prospect.get() == Some(Prospect::Unanswered) {
            self.sticky = Some(Status::LAUNCH_TIMEOUT);
            return Status::LAUNCH_TIMEOUT
                .because("the host waits for this stream, and nothing is left to write the value");
        } else {
            job.wait = Some(Wait::Value);
        }
        Ok(())
    }
}
