//! What the runtime tells its owner, and asks of it.

use crate::{HostProcess, HostStack, Order, Status};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;
use warpsight_engine::{Fault, Launch, Memory, Program};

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

/// Watches one process.
pub trait Monitor: Send {
    /// Runs the kernel, with whatever observers it likes.
    fn launch(&mut self, call: Call, program: &Arc<Program>, launch: &Launch, order: &Order) -> Launched;
    fn event(&mut self, call: Call, event: Event);
    fn library_call(&mut self, call: Call, library: &crate::LibraryCall, order: &Order) -> Duration {
        library.run_as_fills(order, |event| self.event(call, event));
        Duration::ZERO
    }
}

/// The CUDA call in progress.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub api: &'a str,
    pub stack: &'a HostStack,
    /// The NVTX ranges that are open, outermost first.
    pub ranges: &'a [String],
    pub host: &'a HostProcess<'a>,
    pub memory: &'a Memory,
}

pub struct Launched {
    pub faults: Vec<Fault>,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// How far the clock that events read moves on.
    pub duration: Duration,
}

pub enum Event<'a> {
    Allocated {
        start: u64,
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
    LibraryFailed {
        status: &'a str,
        reason: &'a str,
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

/// Rows of bytes, in slices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    pub start: u64,
    pub width: u64,
    pub height: u64,
    pub depth: u64,
    pub pitch: u64,
    pub slice: u64,
}

impl Region {
    pub fn is_empty(&self) -> bool {
        self.width == 0 || self.height == 0 || self.depth == 0
    }

    pub fn bytes(&self) -> u64 {
        self.width.saturating_mul(self.height).saturating_mul(self.depth)
    }

    /// From the first byte to past the last.
    pub fn span(&self) -> u64 {
        let before_last = |count: u64, step: u64| count.saturating_sub(1).saturating_mul(step);
        before_last(self.depth, self.slice)
            .saturating_add(before_last(self.height, self.pitch))
            .saturating_add(self.width)
    }

    pub fn rows(self) -> impl Iterator<Item = Range<u64>> {
        let starts = (0..self.depth)
            .flat_map(move |z| (0..self.height).map(move |y| self.start + z * self.slice + y * self.pitch));
        starts.map(move |start| start..start + self.width)
    }

    pub fn contains(&self, address: u64) -> bool {
        let offset = address.wrapping_sub(self.start);
        let in_slice = if self.depth > 1 { offset % self.slice.max(1) } else { offset };
        offset < self.span() && in_slice / self.pitch.max(1) < self.height && in_slice % self.pitch.max(1) < self.width
    }
}
