//! The calls that the stand-in can make, by topic. Statuses are those of an H100 with CUDA 13.0.

pub mod arrays;
mod attributes;
pub mod bank_size;
pub mod cache_preference;
mod capture;
pub mod clusters;
pub mod copies;
pub mod devices;
pub mod events;
mod executables;
mod graphs;
mod host_work;
mod kernels;
pub mod managed;
pub mod memory;
pub mod pools;
mod private;
mod process;
mod sharing;
mod streams;
pub mod submit;
mod textures;

use crate::protocol::Entry;

/// A call's number is its place here.
pub(crate) fn table() -> Vec<&'static Entry> {
    let topics = [
        arrays::CALLS,
        attributes::CALLS,
        capture::CALLS,
        copies::CALLS,
        devices::CALLS,
        events::CALLS,
        executables::CALLS,
        graphs::CALLS,
        host_work::CALLS,
        kernels::CALLS,
        managed::CALLS,
        memory::CALLS,
        pools::CALLS,
        process::CALLS,
        sharing::CALLS,
        streams::CALLS,
        submit::CALLS,
        textures::CALLS,
    ];
    topics.into_iter().flatten().collect()
}
