//! Calls of cuBLAS and the other closed libraries, which are work in a stream like any other.

use crate::calls::submit::{Destination, Target};
use crate::costs::{self, CallKind};
use crate::protocol::{Bytes, NodeId, calls};
use crate::runtime::Runtime;
use crate::schedule::{Job, Resource};
use crate::status::{Answer, Failure};
use crate::work::{Step, Work};
use crate::{Call, Event, Region, Status};
use std::sync::atomic::AtomicBool;
use warpsight_engine::Memory;
pub use warpsight_libraries::{Access as LibraryAccess, Work as LibraryWork};
use warpsight_libraries::{Footprint, Refusal, Workers};

calls!(library_call);

/// A GPU rounds allocations up to this, so it survives a shorter overrun.
const UNNOTICED_OVERRUN: u64 = 512;

struct DeviceMemory<'a>(&'a Memory);

impl warpsight_libraries::Memory for DeviceMemory<'_> {
    fn holds(&self, address: u64, bytes: u64) -> bool {
        self.0.holding(address, bytes).is_some()
    }

    fn read(&self, address: u64, bytes: u64) -> Option<Vec<u8>> {
        self.0.read(address, bytes)
    }

    fn write(&self, address: u64, bytes: &[u8]) {
        self.0.write(address, bytes);
    }
}

impl From<Footprint> for Region {
    fn from(Footprint { start, width, height, pitch, depth, slice }: Footprint) -> Region {
        Region { start, width, height, depth, pitch, slice }
    }
}

/// A call that its stream has reached.
pub struct LibraryCall<'a> {
    pub work: &'a LibraryWork,
    pub accesses: Vec<LibraryAccess>,
    memory: &'a Memory,
}

impl<'a> LibraryCall<'a> {
    fn new(work: &'a LibraryWork, memory: &'a Memory) -> Self {
        LibraryCall { work, accesses: work.accesses(&DeviceMemory(memory)), memory }
    }

    /// Whether one live allocation has all its bytes.
    pub fn is_in_bounds(&self, access: &LibraryAccess) -> bool {
        self.memory.holding(access.footprint.start, access.footprint.span()).is_some()
    }

    /// What it reads, as far as that is in bounds.
    pub fn reads(&self) -> impl Iterator<Item = Region> {
        let accesses = self.accesses.iter().filter(|access| access.reads && self.is_in_bounds(access));
        accesses.map(|access| access.footprint.into())
    }

    pub fn writes(&self) -> impl Iterator<Item = Region> {
        let accesses = self.accesses.iter().filter(|access| access.writes && self.is_in_bounds(access));
        accesses.map(|access| access.footprint.into())
    }

    /// Does nothing if an access is out of bounds.
    pub fn compute(&self, threads: usize, cancelled: &AtomicBool) {
        if self.accesses.iter().all(|access| self.is_in_bounds(access)) {
            self.work.compute(&DeviceMemory(self.memory), Workers { threads, cancelled });
        }
    }

    /// The error that it would leave behind on a GPU.
    fn fault(&self) -> Option<Status> {
        let is_noticed = |access: &LibraryAccess| {
            let Footprint { start, .. } = access.footprint;
            let room = self.memory.holding(start, 1).map(|allocation| allocation.range().end - start);
            room.is_none_or(|room| access.footprint.span() > room + UNNOTICED_OVERRUN)
        };
        self.accesses.iter().any(is_noticed).then_some(Status::ILLEGAL_ADDRESS)
    }
}

impl Runtime<'_> {
    /// Checks a call when it is made.
    fn library_call(&mut self, target: Target, message: Bytes) -> Answer<NodeId> {
        let work = LibraryWork::decode(&message.0).map_err(|refusal| self.refuse_library_call(&message.0, refusal))?;
        let destination = self.destination(&target)?;
        if let Destination::Stream(_) = destination {
            self.charge(CallKind::Launch, 0, costs::LAUNCH);
        }
        self.submit(target, destination, Work::Library(work))
    }

    /// It is told of here, since the program gets a library's status and not CUDA's.
    fn refuse_library_call(&self, message: &[u8], refusal: Refusal) -> Failure {
        let function = warpsight_libraries::function_of(message);
        let call = Call { api: &function, ..self.caller.origin.call(self.host, &self.memory) };
        match refusal {
            Refusal::Mistake { status, reason } => {
                self.monitor.event(call, Event::LibraryFailed { status: &status, reason: &reason });
                let is_unsupported = status.ends_with("NOT_SUPPORTED");
                Failure::Negative(if is_unsupported { Status::NOT_SUPPORTED } else { Status::INVALID_VALUE })
            }
            Refusal::Unsupported(what) => {
                let what = what.replace("_v2", "");
                let caller = if what == function { "the call" } else { &function };
                let why = format!("warpsight has no stand-in for {what}, so {caller} fails");
                self.monitor.event(call, Event::Incompatible { why: &why });
                Failure::Negative(Status::NOT_SUPPORTED)
            }
        }
    }

    pub(crate) fn run_library_call(&mut self, job: &mut Job, step: &Step, work: &LibraryWork) -> Answer<()> {
        let memory = self.memory.clone();
        let library = LibraryCall::new(work, &memory);
        let call = Call { api: &work.function, ..step.origin.call(self.host, &memory) };
        let duration = self.monitor.library_call(call, &library, &job.point.order);
        self.sticky = self.sticky.or(library.fault());
        library.reads().for_each(|region| self.watch_transfer(job, step, region, false));
        library.writes().for_each(|region| self.watch_transfer(job, step, region, true));
        self.place(job, step, Some(Resource::Multiprocessors), duration);
        Ok(())
    }
}
