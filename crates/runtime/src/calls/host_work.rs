//! Work that a stream shares with the host: functions, callbacks, and writes of and waits for words of memory.

use super::submit::Target;
use crate::Region;
use crate::protocol::{NodeId, StreamId, calls, record};
use crate::runtime::Runtime;
use crate::schedule::{HostTask, TaskKind};
use crate::status::{Answer, Failure, require};
use crate::work::{Comparison, ValueOperation, Work};

calls!(host_function, use_values; survive_faults: add_callback, next_host_task);

record! {
    struct ValueRequest {
        address: u64,
        bytes: u32,
        value: u64,
        waits: bool,
        flags: u32,
    }
}

impl Runtime<'_> {
    pub(crate) fn host_function(&mut self, target: Target, function: u64, data: u64) -> Answer<NodeId> {
        let destination = self.destination(&target)?;
        require(function != 0, "the function is a null pointer")?;
        self.submit(
            target,
            destination,
            Work::HostFunction { kind: TaskKind::Function, function, data, stream: StreamId(0) },
        )
    }

    fn add_callback(&mut self, stream: StreamId, function: u64, data: u64, flags: u32) -> Answer<()> {
        require(function != 0 && flags == 0, "the callback is a null pointer, or its flags are not 0")?;
        let resolved = self.resolve(stream)?;
        self.refuse_if_capturing(resolved)?;
        self.queue(resolved, Work::HostFunction { kind: TaskKind::Callback, function, data, stream }).map(drop)
    }

    /// `finished` is the number of the task that the stand-in's thread has just done, or 0.
    pub(crate) fn next_host_task(&mut self, finished: u64) -> Answer<HostTask> {
        self.caller.is_helper = true;
        if self.tasks.next_after(finished).is_none() {
            // What it has finished may let a stream reach its next task.
            self.advance(false);
        }
        self.caller.has_waited = true;
        self.tasks.next_after(finished).cloned().ok_or(Failure::Blocked)
    }

    pub(crate) fn use_values(&mut self, target: Target, requests: Vec<ValueRequest>) -> Answer<NodeId> {
        const COMPARISONS: [Comparison; 4] = [Comparison::AtLeast, Comparison::Equal, Comparison::And, Comparison::Nor];
        let destination = self.destination(&target)?;
        let mut operations = Vec::new();
        for ValueRequest { address, bytes, value, waits, flags } in requests {
            let (address, bytes) = (self.host_memory.on_device(address), u64::from(bytes));
            require(matches!(bytes, 4 | 8) && address.is_multiple_of(bytes), "the address is not aligned to its word")?;
            self.check_region(Region::linear(address, bytes), "address", true)?;
            let comparison = waits.then_some(COMPARISONS[flags as usize % COMPARISONS.len()]);
            operations.push(ValueOperation { address, bytes, value, comparison });
        }
        self.submit(target, destination, Work::Values(operations.into()))
    }
}
