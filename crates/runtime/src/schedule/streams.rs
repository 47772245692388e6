//! Streams: what each new operation must wait for, and what the host has waited for.

use super::order::{Awaited, Clock};
use super::{Moment, Order};
use crate::protocol::{Bytes, StreamId};
use crate::status::Answer;
use crate::{Origin, Status};
use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

pub const NON_BLOCKING: u32 = 1;

/// An operation in a stream, which later ones and the host can wait for.
pub struct Point {
    pub order: Order,
    pub origin: Rc<Origin>,
    pub is_launch: bool,
    /// Set once it has run.
    pub end: Cell<Option<Moment>>,
    /// The host has been told that it is not done yet.
    pub was_asked_about: Cell<bool>,
}

pub type Points = Vec<Rc<Point>>;

pub fn have_run(points: &[Rc<Point>]) -> bool {
    points.iter().all(|point| point.end.get().is_some())
}

#[derive(Default)]
pub struct Stream {
    pub device: usize,
    pub flags: u32,
    pub priority: i32,
    /// A default stream can't be destroyed, and outlives a reset.
    pub is_default: bool,
    /// Hints, which are remembered and change nothing.
    pub attributes: BTreeMap<u32, Bytes>,
    last: Option<Rc<Point>>,
    awaited: Awaited,
}

pub struct Streams {
    streams: HashMap<StreamId, Stream>,
    /// For each device, the last operation of each blocking stream since the legacy stream's last.
    blocking: Vec<BTreeMap<u64, Rc<Point>>>,
    /// The last operation of each stream that the host may not have caught up with.
    pending: BTreeMap<u64, Rc<Point>>,
    non_blocking_streams: usize,
    serial: u64,
    /// The host's time, which moves only when it waits, and the call that last moved it.
    pub now: Moment,
    pub last_wait: Option<Rc<Origin>>,
    pub has_news: bool,
}

/// Its handle is below all that the program is given.
pub fn legacy_stream(device: usize) -> StreamId {
    StreamId(0x10 + device as u64)
}

impl Streams {
    pub fn new(devices: usize) -> Self {
        let legacy = |device| (legacy_stream(device), Stream { device, is_default: true, ..Stream::default() });
        Streams {
            streams: (0..devices).map(legacy).collect(),
            blocking: vec![BTreeMap::new(); devices],
            pending: BTreeMap::new(),
            non_blocking_streams: 0,
            serial: 0,
            now: Moment::default(),
            last_wait: None,
            has_news: false,
        }
    }

    pub fn add(&mut self, id: StreamId, device: usize, flags: u32) -> &mut Stream {
        self.non_blocking_streams += usize::from(flags & NON_BLOCKING != 0);
        self.streams.entry(id).or_insert(Stream { device, flags, ..Stream::default() })
    }

    /// Its work goes on.
    pub fn remove(&mut self, id: StreamId) {
        let removed = self.streams.remove(&id);
        self.non_blocking_streams -= usize::from(removed.is_some_and(|stream| stream.flags & NON_BLOCKING != 0));
    }

    pub fn reset(&mut self, device: usize) {
        let own = self.streams.iter().filter(|(_, stream)| stream.device == device && !stream.is_default);
        let own: Vec<_> = own.map(|(&id, _)| id).collect();
        own.into_iter().for_each(|id| self.remove(id));
    }

    pub fn get(&mut self, id: StreamId) -> Answer<&mut Stream> {
        let missing = || Status::INVALID_HANDLE.because("the stream was destroyed, or never created");
        self.streams.get_mut(&id).map_or_else(missing, Ok)
    }

    pub fn is_legacy(&self, id: StreamId) -> bool {
        self.streams.get(&id).is_some_and(|stream| id == legacy_stream(stream.device))
    }

    /// What the stream's next operation waits for: its own last, and then those that the legacy stream brings in.
    pub fn frontier(&self, id: StreamId) -> Points {
        let Some(stream) = self.streams.get(&id) else { return Vec::new() };
        let legacy = legacy_stream(stream.device);
        let mut points = Vec::from_iter(stream.last.clone());
        if id == legacy {
            points.extend(self.blocking[stream.device].values().cloned());
        } else if stream.flags & NON_BLOCKING == 0 {
            points.extend(self.streams[&legacy].last.clone());
        }
        points.retain(|point| !point.order.is_awaited());
        points
    }

    /// The last operations of all the device's streams.
    pub fn frontier_of_device(&self, device: usize) -> Points {
        self.pending.values().filter(|point| point.order.device == device).cloned().collect()
    }

    /// Puts an operation on a stream, after these points, which must include its frontier.
    pub fn issue(&mut self, id: StreamId, after: &[Rc<Point>], origin: Rc<Origin>, start: Start) -> Answer<Rc<Point>> {
        let stream = self.get(id)?;
        let (device, awaited, is_blocking) = (stream.device, stream.awaited.clone(), stream.flags & NON_BLOCKING == 0);
        let previous = stream.last.clone();
        let legacy = legacy_stream(device);
        self.serial += 1;

        let mut clock = Clock::default();
        for Order { stream, serial, after, awaited, legacy: theirs, .. } in after.iter().map(|point| &point.order) {
            clock.join(after);
            let is_implied = *stream == id.0 || theirs.as_ref().is_some_and(|&(theirs, _)| theirs == id.0);
            if !is_implied {
                clock.learn(*stream, *serial, awaited);
            }
        }
        let prerequisite = previous.as_ref().filter(|previous| start == Start::EarlyLaunch && previous.is_launch);
        let mut order = Order {
            device,
            stream: id.0,
            serial: self.serial,
            is_on_legacy_stream: id == legacy,
            is_exclusive: false,
            prerequisite: prerequisite.map(|previous| previous.order.serial),
            is_alone: false,
            after: clock,
            awaited,
            legacy: (is_blocking && id != legacy).then(|| (legacy.0, self.streams[&legacy].awaited.clone())),
        };
        let follows_lone_work = previous.is_some_and(|it| it.order.is_alone && it.order.serial + 1 == order.serial);
        order.is_alone =
            order.prerequisite.is_none() && have_run(after) && (follows_lone_work || self.all_precede(&order));
        // Every blocking stream waits for the legacy stream, even one that is created later.
        order.is_exclusive =
            order.is_alone && id == legacy && self.non_blocking_streams == 0 && self.blocking.len() == 1;

        let is_launch = start != Start::Other;
        let point =
            Rc::new(Point { order, origin, is_launch, end: Cell::new(None), was_asked_about: Cell::new(false) });
        if id == legacy {
            // This operation stands for them from now on.
            for stream in std::mem::take(&mut self.blocking[device]).keys() {
                self.pending.remove(stream);
            }
        } else if is_blocking {
            self.blocking[device].insert(id.0, point.clone());
        }
        self.pending.insert(id.0, point.clone());
        self.get(id)?.last = Some(point.clone());
        Ok(point)
    }

    fn all_precede(&self, order: &Order) -> bool {
        self.pending.values().all(|point| !order.may_overlap(&point.order))
    }

    /// The host has waited for these, which must have run.
    pub fn host_learns(&mut self, points: &[Rc<Point>], call: &Rc<Origin>) {
        for point in points.iter().filter(|point| !point.order.is_awaited()) {
            let Order { stream, serial, awaited, after, .. } = &point.order;
            for (stream, serial, awaited) in after.entries().chain([(*stream, *serial, awaited)]) {
                awaited.advance(serial);
                self.forget_if_awaited(stream);
            }
            let then = self.now.later(point.end.get().unwrap_or_default());
            if std::mem::replace(&mut self.now, then) != then {
                self.last_wait = Some(call.clone());
            }
            self.has_news = true;
        }
    }

    fn forget_if_awaited(&mut self, stream: u64) {
        if let Some(last) = self.pending.get(&stream).filter(|last| last.order.is_awaited()) {
            self.blocking[last.order.device].remove(&stream);
            self.pending.remove(&stream);
        }
    }
}

/// What an operation is, as far as programmatic dependent launch goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    Launch,
    /// It may start before the launch ahead of it has ended.
    EarlyLaunch,
    Other,
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use std::collections::BTreeSet;

    /// The legacy stream, two blocking streams and two that are not.
    const IDS: [StreamId; 5] = [StreamId(0x10), StreamId(0x100), StreamId(0x101), StreamId(0x102), StreamId(0x103)];

    /// Each operation with its stream, and all that it follows.
    type Known = Vec<(usize, BTreeSet<usize>)>;

    fn implied(known: &Known, stream: usize) -> BTreeSet<usize> {
        let waits_for = |other: usize| other == stream || stream.min(other) == 0 && stream.max(other) <= 2;
        known.iter().filter(|(other, _)| waits_for(*other)).flat_map(|(_, all)| all.iter().copied()).collect()
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn the_clocks_agree_with_plain_sets(steps in prop::collection::vec((0..5usize, 0..6u8, any::<usize>()), 1..40)) {
            let mut streams = Streams::new(1);
            for (index, &id) in IDS.iter().enumerate().skip(1) {
                streams.add(id, 0, u32::from(index > 2));
            }
            let (mut points, mut known, mut host) = (Points::new(), Known::new(), BTreeSet::new());
            for (stream, action, choice) in steps {
                let (mut after, mut all) = (streams.frontier(IDS[stream]), implied(&known, stream));
                if action == 0 {
                    streams.host_learns(&after, &Rc::default());
                    host.extend(all);
                    continue;
                }
                if action == 1 && !points.is_empty() {
                    after.push(points[choice % points.len()].clone());
                    all.extend(&known[choice % points.len()].1);
                }
                let point = streams.issue(IDS[stream], &after, Rc::default(), Start::Other).unwrap();
                point.end.set(Some(Moment::default()));
                for (index, earlier) in points.iter().enumerate() {
                    let is_unordered = !all.contains(&index) && !host.contains(&index);
                    prop_assert_eq!(point.order.may_overlap(&earlier.order), is_unordered);
                    prop_assert!(!(is_unordered && point.order.is_alone()));
                }
                all.insert(points.len());
                known.push((stream, all));
                points.push(point);
            }
        }
    }
}
