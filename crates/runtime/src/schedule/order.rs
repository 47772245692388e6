//! The order that streams and events guarantee, as vector clocks over streams.
//!
//! Clocks share their structure, and knowing an operation of the legacy stream stands for knowing all earlier work on
//! blocking streams. So many streams cost no more than their operations. The host has one clock for all its threads:
//! what one has waited for, all are taken to know.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// For each stream, the serial of its last operation that is known to be done.
#[derive(Clone, Debug, Default)]
pub(super) struct Clock(rpds::RedBlackTreeMapSync<u64, (u64, Awaited)>);

impl Clock {
    fn get(&self, stream: u64) -> u64 {
        self.0.get(&stream).map_or(0, |&(serial, _)| serial)
    }

    pub fn learn(&mut self, stream: u64, serial: u64, awaited: &Awaited) {
        if self.get(stream) < serial && !awaited.covers(serial) {
            self.0.insert_mut(stream, (serial, awaited.clone()));
        }
    }

    pub fn join(&mut self, other: &Clock) {
        let smaller =
            if other.0.size() > self.0.size() { std::mem::replace(self, other.clone()) } else { other.clone() };
        smaller.entries().for_each(|(stream, serial, awaited)| self.learn(stream, serial, awaited));
    }

    pub fn entries(&self) -> impl Iterator<Item = (u64, u64, &Awaited)> {
        self.0.iter().map(|(&stream, (serial, awaited))| (stream, *serial, awaited))
    }
}

/// The serial of a stream's last operation that the host has waited for.
#[derive(Clone, Debug, Default)]
pub(super) struct Awaited(Arc<AtomicU64>);

impl Awaited {
    pub fn advance(&self, serial: u64) {
        self.0.fetch_max(serial, Relaxed);
    }

    fn covers(&self, serial: u64) -> bool {
        self.0.load(Relaxed) >= serial
    }
}

/// An operation's place among the others. A kernel's children have their parent's.
#[derive(Clone, Debug, Default)]
pub struct Order {
    pub device: usize,
    pub stream: u64,
    /// Counts all operations, from 1.
    pub serial: u64,
    pub is_on_legacy_stream: bool,
    /// No other operation can overlap it, unless on a non-blocking stream that does not exist yet.
    pub is_exclusive: bool,
    /// The serial of the launch that this one may start ahead of, by programmatic dependent launch.
    pub prerequisite: Option<u64>,
    pub(super) is_alone: bool,
    pub(super) after: Clock,
    pub(super) awaited: Awaited,
    /// For a blocking stream, the legacy stream of its device.
    pub(super) legacy: Option<(u64, Awaited)>,
}

impl Order {
    /// If so, every other operation that has run is done when it starts.
    pub fn is_alone(&self) -> bool {
        self.is_alone
    }

    /// Whether the host has waited for it by now.
    pub fn is_awaited(&self) -> bool {
        self.awaited.covers(self.serial) || self.legacy.as_ref().is_some_and(|(_, legacy)| legacy.covers(self.serial))
    }

    fn knows(&self, stream: u64, serial: u64) -> bool {
        serial <= if stream == self.stream { self.serial } else { self.after.get(stream) }
    }

    /// Whether the other has ended when this one ends.
    pub fn follows(&self, other: &Order) -> bool {
        self.knows(other.stream, other.serial)
            || other.legacy.as_ref().is_some_and(|&(legacy, _)| self.knows(legacy, other.serial))
    }

    pub fn may_overlap(&self, earlier: &Order) -> bool {
        !earlier.is_awaited() && (self.prerequisite == Some(earlier.serial) || !self.follows(earlier))
    }
}
