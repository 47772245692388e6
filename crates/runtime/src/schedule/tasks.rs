//! What only the program's own process can do for a stream. One thread of the stand-in takes these in turn.

use crate::Region;
use crate::protocol::{StreamId, choice, record};
use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// The call that queued a task waits this long for it, so that runs repeat. A longer one may be waiting for that caller.
const GRACE: Duration = Duration::from_millis(50);

choice! {
    enum TaskKind {
        Function,
        /// Unlike a function, it also runs after a kernel has failed, and is told so.
        Callback,
        /// To or from pageable memory.
        Copy,
    }
}

record! {
    struct HostTask {
        number: u64,
        kind: TaskKind,
        function: u64,
        data: u64,
        stream: StreamId,
        status: u32,
        to: Region,
        from: Region,
    }
}

#[derive(Default)]
pub struct HostTasks {
    unfinished: VecDeque<HostTask>,
    pub count: u64,
    /// When the first of them came first.
    since: Option<Instant>,
}

impl HostTasks {
    /// Returns its number, which counts from 1.
    pub fn add(&mut self, task: HostTask) -> u64 {
        self.count += 1;
        self.unfinished.push_back(HostTask { number: self.count, ..task });
        self.since.get_or_insert_with(Instant::now);
        self.count
    }

    pub fn next_after(&mut self, finished: u64) -> Option<&HostTask> {
        if self.unfinished.pop_front_if(|task| task.number == finished).is_some() {
            self.since = self.unfinished.front().map(|_| Instant::now());
        }
        self.unfinished.front()
    }

    pub fn is_done(&self, number: u64) -> bool {
        self.unfinished.front().is_none_or(|task| task.number > number)
    }

    pub fn is_idle(&self) -> bool {
        self.unfinished.is_empty()
    }

    /// How much longer the present task is waited for.
    pub fn grace_left(&self) -> Option<Duration> {
        GRACE.checked_sub(self.since?.elapsed())
    }
}
