//! Streams and events, and the order that they guarantee, as vector clocks over streams.
//!
//! The host has one clock for all its threads: what one has waited for, all are taken to know.

use crate::Status;
use crate::status::Failure;
use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

const LEGACY: u64 = 0;
const NON_BLOCKING: u64 = 1;
/// Below this, handles are CUDA's own names for default streams.
const FIRST_HANDLE: u64 = 0x100;

/// For each stream, the last of its operations that is known to be done, unless the host knows so too.
type Clock = BTreeMap<u64, u64>;

/// An operation's place among the others.
#[derive(Clone, Debug, Default)]
pub struct Order {
    pub stream: u64,
    /// Counts all operations, from 1.
    pub serial: u64,
    /// The earlier operations that may still be running when this one starts, as spans of serials, in order of stream.
    concurrent: Vec<(u64, u64)>,
    /// The oldest operation that may be running at all.
    pub oldest_pending: u64,
    /// No other operation can overlap it, unless on a non-blocking stream that does not exist yet.
    pub is_exclusive: bool,
}

impl Order {
    /// Whether every earlier operation is done when it starts.
    pub fn is_alone(&self) -> bool {
        self.concurrent.is_empty()
    }

    pub fn may_overlap(&self, earlier: &Order) -> bool {
        let found = self.concurrent.binary_search_by_key(&earlier.stream, |&(stream, _)| stream);
        found.is_ok_and(|index| earlier.serial > self.concurrent[index].1)
    }
}

#[derive(Default)]
struct Stream {
    flags: u64,
    priority: u64,
    clock: Clock,
    /// A thread's default stream outlives a reset.
    permanent: bool,
}

#[derive(Default)]
struct Event {
    timed: bool,
    recorded: Option<(Clock, Duration)>,
}

pub(crate) struct Streams {
    streams: HashMap<u64, Stream>,
    events: HashMap<u64, Event>,
    /// For each stream that the host has not caught up with: the last operation that it knows is done, and the last issued.
    pending: BTreeMap<u64, (u64, u64)>,
    /// The work of all blocking streams, which the legacy stream waits for.
    blocking: Clock,
    next_handle: u64,
    serial: u64,
    pub now: Duration,
}

fn join(clock: &mut Clock, other: &Clock) {
    for (&stream, &serial) in other {
        let known = clock.entry(stream).or_default();
        *known = serial.max(*known);
    }
}

impl Streams {
    pub fn new() -> Self {
        Streams {
            streams: [(LEGACY, Stream { permanent: true, ..Stream::default() })].into(),
            events: HashMap::new(),
            pending: BTreeMap::new(),
            blocking: Clock::new(),
            next_handle: FIRST_HANDLE,
            serial: 0,
            now: Duration::ZERO,
        }
    }

    pub fn reset(&mut self) {
        self.synchronize();
        self.streams.retain(|_, stream| stream.permanent);
        self.events.clear();
    }

    fn new_handle(&mut self) -> u64 {
        self.next_handle += 8;
        self.next_handle
    }

    pub fn create_stream(&mut self, flags: u64, priority: u64, permanent: bool) -> u64 {
        let handle = self.new_handle();
        self.streams.insert(handle, Stream { flags, priority, clock: Clock::new(), permanent });
        handle
    }

    pub fn create_event(&mut self, timed: bool) -> u64 {
        let handle = self.new_handle();
        self.events.insert(handle, Event { timed, recorded: None });
        handle
    }

    fn stream(&mut self, handle: u64) -> Result<&mut Stream, Failure> {
        let missing = || Status::INVALID_HANDLE.because("the stream was destroyed, or never created");
        self.streams.get_mut(&handle).map_or_else(missing, Ok)
    }

    fn event(&mut self, handle: u64) -> Result<&mut Event, Failure> {
        let missing = || Status::INVALID_HANDLE.because("the event was destroyed, or never created");
        self.events.get_mut(&handle).map_or_else(missing, Ok)
    }

    pub fn info(&mut self, handle: u64) -> Result<[u64; 2], Failure> {
        self.stream(handle).map(|stream| [stream.flags, stream.priority])
    }

    pub fn destroy_stream(&mut self, handle: u64) -> Result<(), Failure> {
        if self.stream(handle)?.permanent {
            return Status::INVALID_HANDLE.because("a default stream can't be destroyed");
        }
        self.streams.remove(&handle);
        Ok(())
    }

    pub fn destroy_event(&mut self, handle: u64) -> Result<(), Failure> {
        self.event(handle)?;
        self.events.remove(&handle);
        Ok(())
    }

    /// Destroys those of these streams and events that still exist.
    pub fn release(&mut self, handles: &[u64]) {
        for handle in handles {
            self.streams.remove(handle);
            self.events.remove(handle);
        }
    }

    pub fn is_recorded(&mut self, event: u64) -> Result<bool, Failure> {
        Ok(self.event(event)?.recorded.is_some())
    }

    /// What the stream's next operation waits for.
    fn clock(&mut self, handle: u64) -> Result<Clock, Failure> {
        let stream = self.stream(handle)?;
        let (mut clock, blocks) = (stream.clock.clone(), stream.flags & NON_BLOCKING == 0);
        if blocks {
            join(&mut clock, if handle == LEGACY { &self.blocking } else { &self.streams[&LEGACY].clock });
        }
        clock.retain(|stream, serial| self.pending.get(stream).is_some_and(|&(done, _)| *serial > done));
        Ok(clock)
    }

    fn set_clock(&mut self, handle: u64, clock: Clock) -> Result<(), Failure> {
        if self.stream(handle)?.flags & NON_BLOCKING == 0 {
            join(&mut self.blocking, &clock);
        }
        self.stream(handle)?.clock = clock;
        Ok(())
    }

    /// Puts an operation on a stream.
    pub fn issue(&mut self, stream: u64) -> Result<Order, Failure> {
        let mut clock = self.clock(stream)?;
        self.serial += 1;
        let serial = self.serial;
        let unordered = |(&other, &(done, issued)): (&u64, &(u64, u64))| {
            let done = clock.get(&other).map_or(done, |&known| known.max(done));
            (done < issued).then_some((other, done))
        };
        let concurrent: Vec<_> = self.pending.iter().filter_map(unordered).collect();
        // Every blocking stream waits for the legacy stream, even one that is created later.
        let are_serial = stream == LEGACY && self.streams.values().all(|stream| stream.flags & NON_BLOCKING == 0);
        let is_exclusive = are_serial && concurrent.is_empty();
        self.pending.entry(stream).or_insert((serial - 1, 0)).1 = serial;
        let oldest_pending = self.pending.values().map(|&(done, _)| done + 1).min().unwrap_or(serial);
        clock.insert(stream, serial);
        self.set_clock(stream, clock)?;
        Ok(Order { stream, serial, concurrent, oldest_pending, is_exclusive })
    }

    fn host_learns(&mut self, clock: &Clock) {
        self.pending.retain(|stream, (done, issued)| {
            *done = clock.get(stream).map_or(*done, |&known| known.max(*done));
            done < issued
        });
        self.blocking.retain(|stream, _| self.pending.contains_key(stream));
    }

    pub fn synchronize(&mut self) {
        self.pending.clear();
        self.blocking.clear();
    }

    pub fn synchronize_stream(&mut self, stream: u64) -> Result<(), Failure> {
        self.clock(stream).map(|clock| self.host_learns(&clock))
    }

    fn recorded(&mut self, event: u64) -> Result<Clock, Failure> {
        Ok(self.event(event)?.recorded.as_ref().map(|(clock, _)| clock.clone()).unwrap_or_default())
    }

    pub fn synchronize_event(&mut self, event: u64) -> Result<(), Failure> {
        self.recorded(event).map(|clock| self.host_learns(&clock))
    }

    pub fn record(&mut self, stream: u64, event: u64) -> Result<(), Failure> {
        let (clock, now) = (self.clock(stream)?, self.now);
        self.event(event)?.recorded = Some((clock.clone(), now));
        self.set_clock(stream, clock)
    }

    pub fn wait(&mut self, stream: u64, event: u64) -> Result<(), Failure> {
        let mut clock = self.clock(stream)?;
        join(&mut clock, &self.recorded(event)?);
        self.set_clock(stream, clock)
    }

    /// In nanoseconds.
    pub fn elapsed(&mut self, start: u64, end: u64) -> Result<i64, Failure> {
        let mut time = |event| match self.event(event)? {
            Event { timed: false, .. } => {
                Status::INVALID_HANDLE.because("an event was created with cudaEventDisableTiming")
            }
            Event { recorded: None, .. } => Status::INVALID_HANDLE.because("an event has not been recorded"),
            Event { recorded: Some((_, time)), .. } => Ok(time.as_nanos() as i64),
        };
        Ok(time(end)? - time(start)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn issue(streams: &mut Streams, stream: u64) -> Order {
        streams.issue(stream).ok().unwrap()
    }

    #[test]
    fn only_events_and_waits_order_two_streams() {
        let mut streams = Streams::new();
        let ([a, b], event) = ([0; 2].map(|_| streams.create_stream(0, 0, false)), streams.create_event(true));
        let first = issue(&mut streams, a);
        assert!(streams.record(a, event).is_ok());
        let second = issue(&mut streams, a);
        assert!(!second.may_overlap(&first) && issue(&mut streams, b).may_overlap(&first));
        assert!(streams.wait(b, event).is_ok());
        let waited = issue(&mut streams, b);
        assert!(!waited.may_overlap(&first) && waited.may_overlap(&second));
        assert!(streams.synchronize_stream(a).is_ok());
        assert!(!issue(&mut streams, b).may_overlap(&second));
    }

    #[test]
    fn the_legacy_stream_orders_only_blocking_streams() {
        let mut streams = Streams::new();
        let [blocking, free] = [0, NON_BLOCKING].map(|flags| streams.create_stream(flags, 0, false));
        let [on_blocking, on_free, on_legacy] = [blocking, free, LEGACY].map(|stream| issue(&mut streams, stream));
        assert!(!on_legacy.may_overlap(&on_blocking) && on_legacy.may_overlap(&on_free));
        assert!(
            !issue(&mut streams, blocking).may_overlap(&on_legacy) && issue(&mut streams, free).may_overlap(&on_legacy)
        );
    }
}
