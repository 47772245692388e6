//! The CUDA runtime that a host program runs against.
//!
//! The program loads a thin stand-in for `libcudart` and `libcuda` ([`STAND_IN`]), which forwards its calls here.
//! Both map the device's memory, so copies never cross the socket. Work is done as it is issued, and
//! a [`Monitor`] is told of it, with the order that streams and events would have guaranteed.

mod bank_size;
mod cache_preference;
mod clusters;
pub mod descendants;
mod device;
mod host;
mod images;
mod kernels;
mod library_calls;
mod listings;
mod memory;
mod monitor;
mod private;
mod process;
mod room;
mod sharing;
mod status;
mod streams;
mod textures;
mod transfer_time;
mod wire;

pub use host::{HostProcess, HostStack};
pub use images::machine_code;
pub use library_calls::{LibraryAccess, LibraryCall, LibraryWork};
pub use monitor::{Assembly, Call, Compiler, Event, Launched, Monitor, PoolChange, Region};
pub use process::{Interrupt, run};
pub use room::host_memory_bytes;
pub use status::Status;
pub use streams::Order;
pub use transfer_time::{Route, transfer_time};

/// The stand-in's source files, by name: all of the folder `stand-in`.
pub const STAND_IN: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/stand_in.rs"));
