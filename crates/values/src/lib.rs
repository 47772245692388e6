//! Traces a value back to where it began.
//!
//! Nothing is recorded while a launch runs at full speed. When there is a question, one block runs again and leaves a
//! trace of every instruction's results, and the answer is a backward slice of that (Agrawal and Horgan, "Dynamic
//! program slicing", 1990). Slices follow data, and the condition that chooses a constant. They do not follow branches
//! or the addresses of loads.

mod datum;
mod names;
pub mod nan;
mod number;
mod operands;
pub mod overflow;
pub mod print;
mod probe;
mod recorder;
mod rerun;
mod slice;
mod trace;
mod undo;
pub mod why;

pub use number::Element;
pub use probe::{Hits, Probe};

use warpsight_engine::Launch;
use warpsight_report::words::{coordinates, place};
use warpsight_sass::Site;

/// "thread 5 of block (1,2)"
fn thread_name(launch: &Launch, block: u64, thread: u32) -> String {
    let thread = coordinates(launch.block.coordinates(thread.into()));
    format!("thread {thread} of block {}", coordinates(launch.grid.coordinates(block)))
}

/// "app.cu:31"
fn place_of(site: &Site) -> String {
    site.line().map_or("a library's code".into(), |at| place(&at.file, at.line))
}
