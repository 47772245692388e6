//! Each stream is a queue of jobs. A job runs as soon as all that it waits for has run, which is nearly always at once.

mod clock;
mod order;
mod streams;
mod tasks;
mod waiter;

pub use clock::Moment;
pub(crate) use clock::{Resource, Resources};
pub use order::Order;
pub(crate) use streams::{NON_BLOCKING, Point, Points, Start, Streams, have_run, legacy_stream};
pub(crate) use tasks::{HostTask, HostTasks, TaskKind};
pub use waiter::Waiter;

use crate::protocol::StreamId;
use crate::runtime::Runtime;
use crate::status::Answer;
use crate::work::{Step, Work};
use crate::{Event, HeldBack, Origin, Running};
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::time::{Duration, Instant};

pub(crate) struct Job<'a> {
    pub point: Rc<Point>,
    after: Points,
    /// A kernel's children and a conditional node's body come to the front as they are known.
    pub steps: VecDeque<Step>,
    /// For the first step.
    pub wait: Option<Wait<'a>>,
    /// The grid barrier of the cooperative launch that is running, or 0.
    pub grid_workspace: u64,
    /// When the host issued it, and the call that had kept the host until then.
    issued: (Moment, Option<Rc<Origin>>),
    /// How many of `after` are its own stream's or the legacy stream's doing, and not an event's.
    implied: usize,
    /// When its next step is ready, once it has started.
    now: Option<Moment>,
    /// When it would have been ready but for this call.
    held_back: Option<(Moment, Rc<Origin>)>,
}

pub(crate) enum Wait<'a> {
    Kernel(Running<'a>),
    HostTask(u64),
    Value,
}

/// The jobs that could not run at once, by stream.
#[derive(Default)]
pub(crate) struct Queues<'a>(BTreeMap<u64, VecDeque<Job<'a>>>);

impl Queues<'_> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn waits(&self) -> impl Iterator<Item = &Wait<'_>> {
        self.0.values().filter_map(|queue| queue.front()?.wait.as_ref())
    }

    /// Whether some job waits for memory to change, which nothing announces.
    pub fn polls(&self) -> bool {
        self.waits().any(|wait| !matches!(wait, Wait::HostTask(_)))
    }

    pub fn has_waiting_kernel(&self) -> bool {
        self.waits().any(|wait| matches!(wait, Wait::Kernel(_)))
    }
}

impl Job<'_> {
    fn start(&mut self) {
        let (issued, last_wait) = self.issued.clone();
        let mut ready = Moment::default();
        let mut hindrance = (issued, last_wait);
        for (index, point) in self.after.drain(..).enumerate() {
            let end = point.end.get().unwrap_or_default();
            if index >= self.implied || point.order.stream == self.point.order.stream {
                ready = ready.later(end);
            } else if end.nanoseconds > hindrance.0.nanoseconds {
                hindrance = (hindrance.0.later(end), Some(point.origin.clone()));
            } else {
                hindrance.0 = hindrance.0.later(end);
            }
        }
        self.now = Some(ready.later(hindrance.0));
        self.held_back = hindrance.1.map(|call| (ready, call));
    }
}

impl<'a> Runtime<'a> {
    /// Puts a step on a stream, or with none only a mark. It also waits for `others`.
    pub(crate) fn enqueue(&mut self, stream: StreamId, others: Points, step: Option<Step>) -> Answer<Rc<Point>> {
        let start = match step.as_ref().map(|step| &step.work) {
            Some(Work::Launch(launch)) if launch.may_start_early => Start::EarlyLaunch,
            Some(Work::Launch(_)) => Start::Launch,
            _ => Start::Other,
        };
        let mut after = self.streams.frontier(stream);
        let implied = after.len();
        after.extend(others);
        let origin = step.as_ref().map_or(&self.caller.origin, |step| &step.origin).clone();
        let point = self.streams.issue(stream, &after, origin, start)?;
        let mut job = Job {
            point: point.clone(),
            after,
            steps: step.into_iter().collect(),
            wait: None,
            grid_workspace: 0,
            issued: (self.streams.now, self.streams.last_wait.clone()),
            implied,
            now: None,
            held_back: None,
        };
        if !self.run_job(&mut job) {
            self.queues.0.entry(stream.0).or_default().push_back(job);
        }
        Ok(point)
    }

    /// Runs the queued jobs that can run, oldest first. With `polls`, each that waits for memory gets one turn.
    pub(crate) fn advance(&mut self, mut polls: bool) {
        loop {
            let heads = self.queues.0.iter().filter_map(|(&stream, queue)| Some((queue.front()?, stream)));
            let is_due = |job: &Job| polls || matches!(job.wait, None | Some(Wait::HostTask(_)));
            let due = heads.filter(|(job, _)| is_due(job)).map(|(job, stream)| (job.point.order.serial, stream));
            let due: BTreeMap<_, _> = due.collect();
            let ended = due.into_values().filter(|&stream| self.run_head(stream)).count();
            if ended == 0 {
                return;
            }
            polls = false;
        }
    }

    fn run_head(&mut self, stream: u64) -> bool {
        let Some(mut queue) = self.queues.0.remove(&stream) else { return false };
        let has_ended = queue.pop_front_if(|job| self.run_job(job)).is_some();
        if !queue.is_empty() {
            self.queues.0.insert(stream, queue);
        }
        has_ended
    }

    /// Returns whether it has ended.
    fn run_job(&mut self, job: &mut Job<'a>) -> bool {
        if job.now.is_none() {
            if !have_run(&job.after) {
                return false;
            }
            job.start();
        }
        while let Some(step) = job.steps.pop_front() {
            let outcome = self.run_step(job, &step);
            if job.wait.is_some() {
                job.steps.push_front(step);
                return false;
            }
            if let Err(failure) = outcome {
                self.report(&step.origin, failure);
            }
            self.last_work = Instant::now();
        }
        job.point.end.set(job.now);
        true
    }

    /// Gives the step that has just run its place on the clock.
    pub(crate) fn place(&mut self, job: &mut Job, step: &Step, resource: Option<Resource>, duration: Duration) {
        let free_at = self.resources.free_at(step.device, resource);
        let start = job.now.unwrap_or_default().later(free_at);
        let end = start.after(duration);
        self.resources.occupy(step.device, resource, end);
        job.now = Some(end);
        let hindrance = job.held_back.take();
        let held_back = hindrance.as_ref().and_then(|(ready, by)| {
            let nanoseconds = start.nanoseconds - ready.later(free_at).nanoseconds;
            (nanoseconds > 0).then_some(HeldBack { by, nanoseconds })
        });
        self.tell_of(&step.origin, Event::Placed { order: &job.point.order, start, end, held_back });
    }
}
