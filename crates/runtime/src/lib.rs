//! The CUDA runtime that a host program runs against.
//!
//! The program loads a thin stand-in for `libcudart` and `libcuda` ([`stand_in_sources`]), which forwards its calls
//! here. Each stream is a queue. Work runs as soon as it can, so a run is repeatable, and stays queued only behind a
//! kernel that polls, a host function or a wait for a value. A [`Monitor`] is told of it, with the order that streams
//! and events guarantee.

mod calls;
pub mod costs;
pub mod descendants;
mod graph;
mod host;
mod host_memory;
mod images;
mod listings;
mod modules;
mod monitor;
mod process;
mod protocol;
mod region;
mod room;
mod runtime;
mod schedule;
mod server;
mod status;
#[cfg(test)]
mod tests;
mod work;

pub use host::{HostProcess, HostStack, Origin};
pub use host_memory::Watch;
pub use images::machine_code;
pub use monitor::{Assembly, Call, Compiler, Event, HeldBack, Launched, Monitor, PoolChange, Running};
pub use process::{Interrupt, Machine, run};
pub use region::Region;
pub use room::host_memory_bytes;
pub use schedule::{Moment, Order, Waiter};
pub use status::Status;

/// The stand-in's source files, by name: all of the folder `stand-in`, and its side of the protocol.
pub fn stand_in_sources() -> Vec<(&'static str, &'static str)> {
    const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/stand_in.rs"));
    static PROTOCOL: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| protocol::header(&calls::table()));
    FILES.iter().copied().chain([("protocol.h", PROTOCOL.as_str())]).collect()
}
