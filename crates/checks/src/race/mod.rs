//! Data races, by happens-before and not by the luck of a schedule.
//!
//! As in HiRace (arXiv 2401.04701), each word has state of constant size. Unlike there, it is two
//! stamps of real accesses, so that a finding can name both sides: the last write and one reader, or
//! two readers while nothing has written. [`clocks`] says whether a stamp is ordered before a thread.
//!
//! It can miss a race whose earlier access has been replaced in the two stamps by later ones, and one
//! between blocks that two host threads run within the same few nanoseconds. It takes a fence or a
//! flag of one lane to speak for its warp, and requires a fence on the reading side only of a lock.

mod async_reads;
mod cells;
mod clocks;
mod copies;
mod deferred;
mod detector;
mod element;
mod polls;
mod report;
mod runs;
mod sectors;
mod sites;
mod stamp;
mod streams;
mod unstamped;
mod volatile;

pub use detector::Detector;
pub use report::{STREAM_HELP, report};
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
    cause: Cause,
    /// Both sides are strong, so it is only a race to [`volatile`].
    is_volatile: bool,
    shared: bool,
    site: usize,
    other: Other,
}

/// Those that explain others come first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cause {
    /// One side is a copy that is still on its way.
    UnawaitedCopy,
    /// The same, where the other side has waited for its own copies of that batch.
    OthersCopy,
    /// One side is a `wgmma` or a bulk store that may still be reading.
    UnawaitedRead,
    /// No fence follows the taking of a lock, so a read may find an old value in the L1 cache.
    StaleUnderLock,
    BetweenPeers,
    Unordered,
    NoProxyFence,
    /// A load through the read-only cache may come after a write.
    ReadOnly,
    /// No fence follows the taking of a lock, where that did no harm in this run.
    UnfencedLock,
}

/// The words that threads of a launch have signalled through.
#[derive(Clone, Default)]
pub struct Signals {
    /// In global memory.
    flags: volatile::Words,
    /// The mbarriers that plain accesses start and test.
    barriers: volatile::Words,
}

impl Signals {
    pub fn merge(&mut self, other: &Signals) {
        self.flags.merge(&other.flags);
        self.barriers.merge(&other.barriers);
    }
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
