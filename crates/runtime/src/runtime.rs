//! All the state of one process's GPUs, and what every call has in common.

use crate::calls::arrays::Arrays;
use crate::calls::devices::Device;
use crate::calls::events::CudaEvent;
use crate::calls::managed::Advice;
use crate::calls::pools::Pools;
use crate::costs::{self, CallKind, Cost};
use crate::graph::{Captures, Graphs};
use crate::host_memory::HostMemory;
use crate::modules::Modules;
use crate::protocol::{EventId, StreamId};
use crate::schedule::{HostTasks, Points, Queues, Resources, Streams, have_run, legacy_stream};
use crate::status::{Answer, Failure};
use crate::work::{LastFill, Step, Work};
use crate::{Compiler, Event, HostProcess, Machine, Monitor, Origin, Status, Waiter};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Instant;
use warpsight_engine::Memory;
use warpsight_gpu::Gpu;

/// `cudaStreamLegacy` and `cudaStreamPerThread`
const LEGACY: StreamId = StreamId(1);
const PER_THREAD: StreamId = StreamId(2);
/// Below this are CUDA's own names for default streams, and the legacy streams.
const FIRST_HANDLE: u64 = 0x1000;

pub(crate) struct Runtime<'a> {
    pub gpu: &'a Gpu,
    pub compiler: &'a dyn Compiler,
    pub monitor: &'a dyn Monitor,
    pub host: &'a HostProcess<'a>,
    pub waiter: &'a Waiter,
    pub caller: Caller,
    pub devices: Vec<Device>,
    /// A kernel that waits keeps the allocations as it found them.
    pub memory: Rc<Memory>,
    /// By start.
    pub buffers: HashMap<u64, Buffer>,
    /// By the start of a managed allocation or variable.
    pub advice: HashMap<u64, Advice>,
    pub host_memory: HostMemory,
    pub pools: Pools,
    pub arrays: Arrays,
    pub modules: Modules,
    pub streams: Streams,
    /// By thread and device.
    thread_streams: HashMap<(u64, usize), StreamId>,
    pub events: HashMap<EventId, CudaEvent>,
    pub queues: Queues<'a>,
    pub resources: Resources,
    pub tasks: HostTasks,
    pub graphs: Graphs,
    pub captures: Captures,
    last_handle: u64,
    pub launches_block: bool,
    /// When a step last ended.
    pub last_work: Instant,
    /// A kernel's failure, which every later call returns until a reset.
    pub sticky: Option<Status>,
    /// What kernels have written for stdout and stderr, which appears when the host next waits.
    pub printed: [Vec<u8>; 2],
    pub exit_began: Option<Instant>,
}

/// What the runtime knows of an allocation that the program made.
#[derive(Default)]
pub(crate) struct Buffer {
    pub device: usize,
    /// It is reserved addresses, which belong to no context and so outlive a reset.
    pub is_reservation: bool,
    /// The other devices that have been given access to it alone.
    pub guests: Vec<usize>,
    pub host_flags: u32,
    pub last_fill: Option<LastFill>,
}

/// The call in progress.
#[derive(Default)]
pub(crate) struct Caller {
    pub thread: u64,
    pub device: usize,
    pub is_per_thread: bool,
    pub origin: Rc<Origin>,
    /// It is the stand-in's own thread.
    pub is_helper: bool,
    /// What it found unfinished when it was first made.
    pub awaits: Option<Points>,
    pub has_waited: bool,
    /// In nanoseconds, if it found any unfinished work.
    pub waited: Option<u64>,
    pub charge: Option<(CallKind, u64, u64)>,
}

impl Caller {
    pub fn cost(&self) -> Option<Cost> {
        let (kind, bytes, overhead) = self.charge?;
        let overhead = overhead + self.waited.map_or(0, |_| costs::WAIT);
        Some(Cost { kind, bytes, overhead, waited: self.waited.unwrap_or(0), has_waited: self.waited.is_some() })
    }
}

impl<'a> Runtime<'a> {
    pub fn new(
        machine: Machine<'a>,
        compiler: &'a dyn Compiler,
        monitor: &'a dyn Monitor,
        host: &'a HostProcess<'a>,
        waiter: &'a Waiter,
        memory: Memory,
    ) -> Self {
        Runtime {
            gpu: machine.gpu,
            compiler,
            monitor,
            host,
            waiter,
            caller: Caller::default(),
            devices: (0..machine.devices).map(|_| Device::default()).collect(),
            memory: Rc::new(memory),
            buffers: HashMap::new(),
            advice: HashMap::new(),
            host_memory: HostMemory::default(),
            pools: Pools::new(machine.devices),
            arrays: Arrays::default(),
            modules: Modules::default(),
            streams: Streams::new(machine.devices),
            thread_streams: HashMap::new(),
            events: HashMap::new(),
            queues: Queues::default(),
            resources: Resources::default(),
            tasks: HostTasks::default(),
            graphs: Graphs::default(),
            captures: Captures::default(),
            last_handle: FIRST_HANDLE,
            launches_block: false,
            last_work: Instant::now(),
            sticky: None,
            printed: Default::default(),
            exit_began: None,
        }
    }

    pub fn memory_mut(&mut self) -> &mut Memory {
        Rc::make_mut(&mut self.memory)
    }

    pub fn new_handle(&mut self) -> u64 {
        self.last_handle += 8;
        self.last_handle
    }

    pub fn tell(&self, event: Event) {
        self.tell_of(&self.caller.origin, event);
    }

    pub fn tell_of(&self, origin: &Origin, event: Event) {
        self.monitor.event(origin.call(self.host, &self.memory), event);
    }

    /// Returns the status that the program sees, and the reason, for a compiler's log.
    pub fn report(&self, origin: &Origin, failure: Failure) -> (u32, String) {
        let (status, reason, address) = match &failure {
            Failure::Refused { status, reason } => (origin.named(*status), reason, None),
            Failure::BadPointer { address, reason } => (origin.named(Status::INVALID_VALUE), reason, Some(*address)),
            Failure::Unsupported(why) | Failure::Incompatible(why) => (Status::NOT_SUPPORTED, why, None),
            Failure::Quiet(status) | Failure::Negative(status) => return (status.code(), String::new()),
            Failure::Blocked => return (Status::NOT_READY.code(), String::new()),
        };
        let event = match failure {
            Failure::Unsupported(_) => Event::Unsupported { what: reason },
            Failure::Incompatible(_) => Event::Incompatible { why: reason },
            _ => Event::Failed { status, reason, address },
        };
        self.tell_of(origin, event);
        (status.code(), reason.clone())
    }

    /// Notes what the call would cost the host, in nanoseconds and without any wait.
    pub fn charge(&mut self, kind: CallKind, bytes: u64, overhead: u64) {
        self.caller.charge = Some((kind, bytes, overhead));
    }

    pub fn step(&self, work: Work) -> Step {
        Step { work, device: self.caller.device, origin: self.caller.origin.clone() }
    }

    /// The stream that a handle means, which for a default stream depends on the caller.
    pub fn resolve(&mut self, stream: StreamId) -> Answer<StreamId> {
        let Caller { thread, device, is_per_thread, .. } = self.caller;
        match stream {
            PER_THREAD => {}
            StreamId(0) if is_per_thread => {}
            StreamId(0) | LEGACY => return Ok(legacy_stream(device)),
            StreamId(..FIRST_HANDLE) => return Status::INVALID_HANDLE.because("the stream was never created"),
            _ => return self.streams.get(stream).map(|_| stream),
        }
        if let Some(&own) = self.thread_streams.get(&(thread, device)) {
            return Ok(own);
        }
        let own = StreamId(self.new_handle());
        self.streams.add(own, device, 0).is_default = true;
        self.thread_streams.insert((thread, device), own);
        Ok(own)
    }

    /// Blocks the call until the points that it first found have run. A call may wait only once in this way.
    pub fn wait_for(&mut self, points: impl FnOnce(&Self) -> Points) -> Answer<()> {
        let points = self.caller.awaits.take().unwrap_or_else(|| points(self));
        if !have_run(&points) {
            self.caller.awaits = Some(points);
            return Err(Failure::Blocked);
        }
        self.note_wait(&points);
        Ok(())
    }

    /// The points must have run.
    pub fn note_wait(&mut self, points: &Points) {
        let before = self.streams.now;
        self.streams.host_learns(points, &self.caller.origin);
        self.caller.has_waited = true;
        if self.streams.now != before {
            *self.caller.waited.get_or_insert(0) += self.streams.now.nanoseconds - before.nanoseconds;
        }
    }
}
