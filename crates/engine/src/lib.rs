//! Runs GPU machine code on the CPU: a warp at a time, its 32 lanes in SIMD, blocks across threads.
//!
//! The engine knows no analysis. It tells an [`Observer`] what happened, and does no I/O.

mod compute;
mod driver_layout;
mod execute;
mod fault;
pub mod flow;
mod grid;
mod jit;
mod launch;
mod memory;
mod module;
mod observer;
mod program;
mod provenance;
mod registers;
mod sample;
mod tensor_map;
pub mod texture;
mod touched;

pub use execute::{ChildShape, DeviceCall, DeviceWork};
pub use fault::{BadAccess, Fault, FaultKind, WarpPosition};
pub use grid::{Execution, Options, Outcome, Prepared, Progress, Prospect, Share, Status, Turn};
pub use launch::{Dim3, Launch};
pub use memory::{Allocation, AllocationKind, ByPattern, DEVICE_ADDRESSES, Digest, Memory, Pattern, Version};
pub use module::{LoadError, Module, Variable};
pub use observer::{Access, At, Observer, Signal, Sync};
pub use program::Program;
pub use provenance::Targets;
pub use registers::WarpView;
pub use sample::{Sample, Stratum};
pub use touched::{Extent, Touched};
