//! Uninitialised reads, reported only when the value is used.
//!
//! As in Valgrind's Memcheck (Seward and Nethercote, 2005), a read of unwritten memory taints its
//! register, and the taint follows the value. It is an error when it steers a branch or an address,
//! when something computed from it reaches global memory, or when a plain copy of it reaches the host.
//! A shuffle from a lane that takes no part gives such a value too.
//!
//! Taint is per register, not per bit: a word with any written byte counts as written.

mod logic;
mod matrices;
mod memory;
mod stack;
mod taint;
mod tainted;

pub use memory::{mark_written, settle, transfer};
pub use taint::Tracker;

use crate::addresses::{describe_local, describe_shared};
use crate::findings::Tally;
use crate::scene::memory_op;
use crate::{Findings, Scene};
use std::collections::BTreeMap;
use warpsight_report::{Finding, kind};

/// Where an undefined value came from.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin {
    site: usize,
    from: From,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum From {
    Shared,
    Global,
    Local,
    /// A word of the allocation with this start, into which a kernel had copied an undefined value.
    Poisoned(u64),
    AbsentLane,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Example {
    block: u64,
    thread: u32,
    /// For a shuffle, the lane that was read.
    address: u64,
    used_at: usize,
}

/// Each origin, with the allocation that its value was copied to if it was not yet used.
pub type Found = Tally<(Origin, Option<u64>), Example>;

/// The findings that wait for a use of what was copied into an allocation, by its start.
#[derive(Default)]
pub struct Carried(BTreeMap<u64, Vec<Finding>>);

pub fn report(scene: &Scene, found: Found, carried: &mut Carried, findings: &mut Findings) {
    let mut entries: Vec<_> = found.0.into_iter().collect();
    entries.sort_by_key(|((_, copied_to), _)| copied_to.is_none());
    for ((origin, copied_to), (example, count)) in entries {
        let earlier = if let From::Poisoned(start) = origin.from { carried.0.get(&start).cloned() } else { None };
        let causes = earlier.unwrap_or_else(|| vec![Finding { count, ..finding(scene, origin, example) }]);
        for cause in causes {
            match copied_to.map(|start| carried.0.entry(start).or_default()) {
                Some(waiting) if waiting.iter().any(|it| it.locations == cause.locations) => {}
                Some(waiting) => waiting.push(cause),
                None => findings.add(cause),
            }
        }
    }
}

fn finding(
    scene: &Scene,
    Origin { site, from }: Origin,
    Example { block, thread, address, used_at }: Example,
) -> Finding {
    let bytes = memory_op(scene.site(site)).map_or(4, |op| op.bytes.min(4).into());
    let (kind, message, help) = match from {
        From::Shared => (
            kind::UNINIT_SHARED,
            format!("a read of uninitialised shared memory, {}", describe_shared(scene.launch, address as u32, bytes)),
            "shared memory starts undefined in every block: write each element, then wait at a barrier, before reading it",
        ),
        From::Global | From::Poisoned(_) => (
            kind::UNINIT_GLOBAL,
            format!("a read of uninitialised memory, {}", scene.history.describe(scene.call, address, bytes)),
            "cudaMalloc does not clear memory: fill the buffer first, with cudaMemset, a copy or a kernel",
        ),
        From::Local => (
            kind::UNINIT_LOCAL,
            format!(
                "a read of an uninitialised local array or structure, {}",
                describe_local(scene.launch, address as u32, bytes)
            ),
            "a thread's own arrays start undefined: give each element a value before reading it",
        ),
        From::AbsentLane => (
            kind::BAD_SYNC_MASK,
            format!("a shuffle reads lane {address}, which takes no part in it, and the undefined value is used"),
            "let every lane of the warp make the call, with a neutral value where it has none",
        ),
    };
    let used = scene.site(used_at).line().filter(|&at| Some(at) != scene.site(site).line());
    Finding {
        locations: scene.locations(site, scene.thread(block, thread)),
        notes: used
            .map(|at| format!("the value matters at {}", warpsight_report::words::place(&at.file, at.line)))
            .into_iter()
            .collect(),
        help: Some(help.into()),
        ..scene.finding(kind, message)
    }
}
