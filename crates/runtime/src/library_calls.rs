//! Calls of cuBLAS and the other closed libraries, which are work in a stream like any other.

use crate::status::Failure;
use crate::{Call, Event, Order, Region, Status};
use std::sync::atomic::AtomicBool;
use warpsight_engine::Memory;
pub use warpsight_libraries::{Access as LibraryAccess, Work as LibraryWork};
use warpsight_libraries::{Footprint, Refusal, Workers};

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
    pub(crate) fn new(work: &'a LibraryWork, memory: &'a Memory) -> Self {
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

    /// For a monitor that takes no interest in libraries, and sees each result as a fill.
    pub(crate) fn run_as_fills(&self, order: &Order, mut tell: impl FnMut(Event)) {
        self.writes().for_each(|to| tell(Event::Transfer { to, from: None, order }));
        self.compute(std::thread::available_parallelism().map_or(1, usize::from), &AtomicBool::new(false));
    }

    /// The error that it would leave behind on a GPU.
    pub(crate) fn fault(&self) -> Option<Status> {
        let is_noticed = |access: &LibraryAccess| {
            let Footprint { start, .. } = access.footprint;
            let room = self.memory.holding(start, 1).map(|allocation| allocation.range().end - start);
            room.is_none_or(|room| access.footprint.span() > room + UNNOTICED_OVERRUN)
        };
        self.accesses.iter().any(is_noticed).then_some(Status::ILLEGAL_ADDRESS)
    }
}

/// Checks a call when it is made. A refusal is told of here, since it has a library's status and not CUDA's.
pub(crate) fn accept(call: Call, message: &[u8], tell: impl FnOnce(Call, Event)) -> Result<LibraryWork, Failure> {
    let function = warpsight_libraries::function_of(message);
    let call = Call { api: &function, ..call };
    LibraryWork::decode(message).map_err(|refusal| match refusal {
        Refusal::Mistake { status, reason } => {
            tell(call, Event::LibraryFailed { status: &status, reason: &reason });
            Failure::Quiet(if status.ends_with("NOT_SUPPORTED") {
                Status::NOT_SUPPORTED
            } else {
                Status::INVALID_VALUE
            })
        }
        Refusal::Unsupported(what) => {
            let what = what.replace("_v2", "");
            let caller = if what == function { "the call" } else { &function };
            tell(
                call,
                Event::Incompatible { why: &format!("warpsight has no stand-in for {what}, so {caller} fails") },
            );
            Failure::Quiet(Status::NOT_SUPPORTED)
        }
    })
}
