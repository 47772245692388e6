//! What the runtime tells its owner, and asks of it.

use crate::costs::Cost;
use crate::{HostProcess, HostStack, Moment, Order, Origin, Region, Status, Waiter, Watch};
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;
use warpsight_engine::{DeviceCall, Fault, Launch, Memory, Program, Touched};

/// The toolkit's part in loading a module.
pub trait Compiler: Sync {
    /// Of the whole cubin, or only of the sections that hold the symbols with these indices.
    fn listing(&self, cubin: &[u8], symbols: Option<&[usize]>) -> Result<String, String>;
    fn is_users(&self, file: &str) -> bool;
    fn assemble(&self, ptx: &[u8], how: Assembly) -> Result<Vec<u8>, String>;
    /// Takes relocatable cubins, and the host's objects and libraries that hold some.
    fn link(&self, objects: &[Vec<u8>], architecture: u32) -> Result<Vec<u8>, String>;
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Assembly {
    /// 90 for sm_90.
    pub architecture: u32,
    pub relocatable: bool,
    pub most_registers: Option<u64>,
}

/// A launch in progress. It is pending only while it gives way through its [`Waiter`].
pub type Running<'a> = Pin<Box<dyn Future<Output = Launched> + 'a>>;

/// Watches one process. It is told of other work while a launch waits.
pub trait Monitor: Send {
    /// Runs the kernel, with whatever observers it likes.
    fn launch<'a>(
        &'a self,
        call: Call<'a>,
        program: &'a Arc<Program>,
        launch: &'a Launch<'a>,
        order: &'a Order,
        waiter: &'a Waiter,
    ) -> Running<'a>;

    fn event(&self, call: Call, event: Event);

    /// The run is being ended, so queued work is dropped.
    fn is_stopping(&self) -> bool {
        false
    }

    /// Whether it wants [`Event::HostAccess`].
    fn watches_host(&self) -> bool {
        false
    }
}

/// The CUDA call in progress, or the one that queued the work in progress.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub api: &'a str,
    pub stack: &'a HostStack,
    /// The NVTX ranges that are open, outermost first.
    pub ranges: &'a [String],
    pub host: &'a HostProcess<'a>,
    pub memory: &'a Memory,
}

#[derive(Default)]
pub struct Launched {
    pub faults: Vec<Fault>,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// How far the clock that events read moves on.
    pub duration: Duration,
    pub touched: Arc<Touched>,
    pub device_calls: Vec<DeviceCall>,
}

/// A call that kept work from starting, though that work's own stream was ready.
#[derive(Clone, Copy)]
pub struct HeldBack<'a> {
    pub by: &'a Origin,
    pub nanoseconds: u64,
}

pub enum Event<'a> {
    Allocated {
        start: u64,
    },
    /// Follows [`Event::Allocated`] for memory that may be used only after this point in a stream.
    AllocatedInStream {
        start: u64,
        order: &'a Order,
    },
    /// `ordered` is set for a free that does not wait for the device.
    Freed {
        start: u64,
        ordered: Option<&'a Order>,
    },
    /// A copy or, with nothing `from`, a fill. It is about to be done. Either region may be the host's.
    Transfer {
        to: Region,
        from: Option<Region>,
        order: &'a Order,
    },
    /// These bytes count as written, and race with nothing: another process shares them, or a stream signals by them.
    WrittenElsewhere(Region),
    /// The work has used memory to signal, so anything that comes later may follow it and all that it follows.
    Signalled(&'a Order),
    /// A stream's wait for a word of memory is over, so it may follow any work that has run.
    SignalSeen,
    /// Where the work that was last told of lies on the modelled clock.
    Placed {
        order: &'a Order,
        start: Moment,
        end: Moment,
        held_back: Option<HeldBack<'a>>,
    },
    /// A call is over, and this is what it would have cost the host.
    Called(Cost),
    /// The call is a place where the host touched memory that unfinished work uses. `address` is the device's.
    HostAccess {
        address: u64,
        writes: bool,
        watch: &'a Watch,
    },
    /// The host has asked for an event's time, and has not waited for that event.
    EarlyElapsedTime,
    /// The launch's access at this site reached another device's memory, without peer access.
    NoPeerAccess {
        program: &'a Program,
        site: usize,
        address: u64,
        device: usize,
        owner: usize,
    },
    /// The program has described a memory pool with NVTX.
    Pool {
        change: PoolChange,
        start: u64,
        bytes: u64,
    },
    /// `address` is the pointer to blame, if one is.
    Failed {
        status: Status,
        reason: &'a str,
        address: Option<u64>,
    },
    Unsupported {
        what: &'a str,
    },
    /// The program needs what warpsight will never have. `why` is a whole message.
    Incompatible {
        why: &'a str,
    },
    /// A launch of this kernel printed more than the `limit` in bytes, and the rest is lost.
    PrintfDropped {
        kernel: &'a str,
        limit: usize,
    },
    /// The process has gone, and the call is empty. It is `orderly` unless it crashed or a kernel had failed.
    Ended {
        orderly: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PoolChange {
    AddPool,
    RemovePool,
    /// All its regions are given back.
    ResetPool,
    AddRegion,
    ResizeRegion,
    RemoveRegion,
}
