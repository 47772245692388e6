//! Data races, by happens-before and not by the luck of a schedule.
//!
//! As in HiRace (arXiv 2401.04701), each word has state of constant size. Unlike there, it is two
//! stamps of real accesses, so that a finding can name both sides: the last write and one reader, or
//! two readers while nothing has written. [`clocks`] says whether a stamp is ordered before a thread.
//!
//! It can miss a race whose earlier access has been replaced in the two stamps by later ones, and one
//! between blocks that two host threads run within the same few nanoseconds. It takes a fence or a
//! flag of one lane to speak for its warp, and does not require a fence on the reading side.

mod cells;
mod clocks;
mod copies;
mod deferred;
mod detector;
mod polls;
mod report;
mod runs;
mod sectors;
mod stamp;
mod streams;
mod unstamped;

pub use detector::Detector;
pub use report::report;
pub use sectors::Stamps;
pub use streams::{LaunchRaces, Record, StreamWork, Transfer};

use crate::findings::Tally;

pub type Found = Tally<Pair, Example>;

pub fn has_race_between_streams(found: &Found) -> bool {
    found.0.keys().any(|pair| !matches!(pair.other, Other::Site(_)))
}

/// The code on the two sides of a race.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pair {
    /// Both sides store one value.
    harmless: bool,
    /// False if one side is a copy that is still on its way. Such pairs come first, as they explain the others.
    awaited: bool,
    shared: bool,
    site: usize,
    other: Other,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Other {
    /// In this launch, and no later than `site`.
    Site(usize),
    Launch {
        number: u64,
        site: usize,
    },
    Transfer {
        serial: u64,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Example {
    address: u64,
    /// The block and thread at `site`, then at `other`.
    threads: [(u64, u32); 2],
}
