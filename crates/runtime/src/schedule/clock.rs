//! The modelled clock that events and the timeline read. Work starts as soon as what it waits for is done.

use std::collections::HashMap;
use std::time::Duration;

/// A time, and the same as if each operation took one step, for when no times are modelled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Moment {
    pub nanoseconds: u64,
    pub steps: u64,
}

impl Moment {
    pub fn later(self, other: Moment) -> Moment {
        Moment { nanoseconds: self.nanoseconds.max(other.nanoseconds), steps: self.steps.max(other.steps) }
    }

    pub fn after(self, duration: Duration) -> Moment {
        Moment { nanoseconds: self.nanoseconds.saturating_add(duration.as_nanos() as u64), steps: self.steps + 1 }
    }
}

/// What serves one operation of a device at a time, whatever their streams.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Resource {
    Multiprocessors,
    LinkToDevice,
    LinkToHost,
}

#[derive(Default)]
pub struct Resources(HashMap<(usize, Resource), Moment>);

impl Resources {
    pub fn free_at(&self, device: usize, resource: Option<Resource>) -> Moment {
        resource.and_then(|resource| self.0.get(&(device, resource))).copied().unwrap_or_default()
    }

    pub fn occupy(&mut self, device: usize, resource: Option<Resource>, until: Moment) {
        self.0.extend(resource.map(|resource| ((device, resource), until)));
    }
}
