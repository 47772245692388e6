//! The observer that records chosen blocks, and finds the last writes to chosen addresses.

use crate::number::Scalar;
use crate::recorder::{Recorder, Recording, writing_lanes};
use crate::undo::UndoLog;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use warpsight_engine::{Access, At, Observer, Program, Sync, WarpView};
use warpsight_lanes::{LANES, Mask, each, mask_where};
use warpsight_sass::isa::{Action, Format, MemoryOp, Space, Update};

/// A run that is to be undone stops when its log is this large.
const MOST_UNDONE_BYTES: usize = 1 << 29;

/// One lane's store or atomic in global memory.
#[derive(Clone, Copy, Debug)]
pub struct Write {
    pub block: u64,
    pub at: At,
    pub lane: usize,
    /// One of the bytes that it writes.
    pub address: u64,
    /// Its place among the block's writes, from 1.
    pub ordinal: u64,
}

impl Write {
    pub fn thread(&self) -> u32 {
        (self.at.warp * LANES + self.lane) as u32
    }
}

/// A byte whose last write is wanted.
pub struct Watched {
    pub address: u64,
    /// Only writes by other blocks count, and only until this block reads the byte and finds this value in it.
    pub read_by: Option<(u64, u8)>,
    is_read: AtomicBool,
}

impl Watched {
    pub fn new(address: u64, read_by: Option<(u64, u8)>) -> Watched {
        Watched { address, read_by, is_read: false.into() }
    }

    /// The lanes of an access that have the byte.
    fn lanes(&self, access: &Access) -> Mask {
        mask_where(|lane| self.offset(access, lane) < access.op.bytes.into()) & access.pattern.mask
    }

    fn offset(&self, access: &Access, lane: usize) -> u64 {
        self.address.wrapping_sub(access.address(lane))
    }

    fn is_under(&self, access: &Access) -> bool {
        self.address.wrapping_sub(access.origin) < access.pattern.span.into()
    }
}

#[derive(Clone, Copy)]
pub struct Hit {
    /// The last write or, where atomics add, the one that adds most.
    pub write: Write,
    /// Up to eight bytes from the address on, and how many. An atomic has none.
    pub stored: Option<(u64, u8)>,
    /// How many atomics the launch has applied there.
    pub atomics: u64,
    /// The size of what an atomic adds.
    pub term: Option<f64>,
    order: u64,
}

impl Hit {
    fn then(self, later: Hit) -> Hit {
        let is_larger = self.term.zip(later.term).is_some_and(|(own, laters)| own.total_cmp(&laters).is_gt());
        Hit { atomics: self.atomics + later.atomics, order: later.order, ..if is_larger { self } else { later } }
    }
}

/// The size of what an atomic adds, given its bits from a number's start on.
fn term(op: &MemoryOp, bits: u64) -> Option<f64> {
    let scalar = match op.action {
        Action::Atomic { update: Update::Add, .. } => Scalar::integer(op.bytes.min(8), true),
        Action::Atomic { update: Update::AddSingle, .. } => Scalar::Float(Format::F32),
        Action::Atomic { update: Update::AddDouble, .. } => Scalar::Float(Format::F64),
        Action::Atomic { update: Update::AddHalves(format), .. } => Scalar::Float(format),
        _ => return None,
    };
    Some(scalar.value(bits).abs())
}

/// For each watched byte.
#[derive(Clone, Default)]
pub struct Hits(pub(crate) Vec<Option<Hit>>);

/// What the probes of one launch share.
#[derive(Default)]
pub struct Plan {
    /// Each block to record, and after how many of its writes to stop.
    pub(crate) recorded: Vec<(u64, u64)>,
    pub(crate) watched: Vec<Watched>,
    /// Present if the run is only for the recordings, and will be undone.
    pub(crate) undo: Option<Mutex<UndoLog>>,
    /// Such a run has done what it was for.
    pub(crate) is_over: AtomicBool,
    pub(crate) hits_so_far: AtomicU64,
}

impl Plan {
    /// Whether an earlier launch that did the same can stand for this one.
    pub fn allows_reuse(&self) -> bool {
        self.recorded.is_empty() && self.watched.iter().all(|watched| watched.read_by.is_none())
    }

    pub fn probe<'a>(&'a self, program: &'a Program) -> Probe<'a> {
        let hits = Hits(vec![None; self.watched.len()]);
        Probe {
            plan: self,
            program,
            block: 0,
            writes: 0,
            last_write: 0,
            is_reader: false,
            recorder: None,
            recordings: Vec::new(),
            hits,
        }
    }
}

pub struct Probe<'a> {
    plan: &'a Plan,
    program: &'a Program,
    block: u64,
    writes: u64,
    last_write: u64,
    is_reader: bool,
    recorder: Option<Recorder<'a>>,
    recordings: Vec<(u64, Recording)>,
    hits: Hits,
}

impl Probe<'_> {
    /// The recordings, by block.
    pub(crate) fn into_recordings(mut self) -> Vec<(u64, Recording)> {
        self.stop_recording();
        self.recordings
    }

    fn stop_recording(&mut self) {
        if let Some(recorder) = self.recorder.take() {
            self.recordings.push((self.block, recorder.finish()));
            self.plan.is_over.store(true, Relaxed);
        }
    }

    #[inline(never)]
    fn record(&mut self, access: &Access) {
        self.recorder.iter_mut().for_each(|recorder| recorder.access(access));
    }

    #[inline(never)]
    fn writing(&mut self, access: &Access) {
        self.writes += 1;
        if let Some(log) = &self.plan.undo {
            let mut log = log.lock().expect("no holder panics");
            log.note(access);
            self.plan.is_over.fetch_or(log.size() > MOST_UNDONE_BYTES, Relaxed);
        }
        for (index, watched) in self.plan.watched.iter().enumerate() {
            if watched.is_under(access) {
                self.look_for_hit(access, index);
            }
        }
        if self.writes == self.last_write {
            self.stop_recording();
        }
    }

    fn look_for_hit(&mut self, access: &Access, index: usize) {
        let watched = &self.plan.watched[index];
        if watched.is_read.load(Relaxed) || watched.read_by.is_some_and(|(reader, _)| reader == self.block) {
            return;
        }
        let is_atomic = access.op.is_atomic();
        for lane in each(writing_lanes(access) & watched.lanes(access)) {
            let offset = watched.offset(access, lane) as u8;
            let words = (0..access.op.words()).rev().map(|word| u128::from(access.value(lane, word)));
            let bits = (words.fold(0, |all, word| all << 32 | word) >> (8 * offset)) as u64;
            if !is_atomic && watched.read_by.is_some_and(|(_, byte)| bits as u8 != byte) {
                continue;
            }
            let hit = Hit {
                write: Write { block: self.block, at: access.at, lane, address: watched.address, ordinal: self.writes },
                stored: (!is_atomic).then_some((bits, (access.op.bytes - offset).min(8))),
                atomics: is_atomic.into(),
                term: term(access.op, bits),
                order: self.plan.hits_so_far.fetch_add(1, Relaxed),
            };
            self.hits.0[index] = Some(self.hits.0[index].map_or(hit, |earlier| earlier.then(hit)));
        }
    }

    /// Comes before a load or an atomic of a block that some watched byte is `read_by`.
    #[inline(never)]
    fn reading(&self, access: &Access) {
        for watched in self.plan.watched.iter().filter(|watched| watched.is_under(access)) {
            let held = |lane: usize| {
                let offset = watched.offset(access, lane) as usize;
                access.held(lane, offset / 4).map(|word| (self.block, (word >> (8 * (offset % 4))) as u8))
            };
            if watched.read_by.is_some() && each(watched.lanes(access)).any(|lane| held(lane) == watched.read_by) {
                watched.is_read.store(true, Relaxed);
            }
        }
    }
}

impl Observer for Probe<'_> {
    fn block_started(&mut self, block: u64) {
        let ends = self.plan.recorded.iter().filter(|&&(wanted, _)| wanted == block).map(|&(_, end)| end);
        let last_write = ends.max();
        self.block = block;
        self.writes = 0;
        self.is_reader =
            self.plan.watched.iter().any(|watched| watched.read_by.is_some_and(|(reader, _)| reader == block));
        self.last_write = last_write.unwrap_or(0);
        self.recorder = last_write.map(|_| Recorder::new(self.program));
    }

    fn block_ended(&mut self) {
        self.stop_recording();
    }

    #[inline(always)]
    fn accessing(&mut self, access: &Access) {
        if self.recorder.is_some() {
            self.record(access);
        }
        if self.is_reader && access.space == Space::Global && !matches!(access.op.action, Action::Store { .. }) {
            self.reading(access);
        }
        if access.space == Space::Global && access.op.writes() {
            self.writing(access);
        }
    }

    #[inline(always)]
    fn synchronized(&mut self, _: At, event: Sync) {
        if let (Some(recorder), Sync::Shuffled { sources, .. }) = (&mut self.recorder, event) {
            recorder.shuffled(sources);
        }
    }

    #[inline(always)]
    fn follows(&self, _: usize) -> bool {
        self.recorder.is_some()
    }

    #[inline(never)]
    fn stepping(&mut self, at: At, _: Mask, enabled: Mask, registers: WarpView) {
        self.recorder.iter_mut().for_each(|recorder| recorder.step(at, enabled, registers));
    }
}

impl Hits {
    /// Within one run, plans that watch anything watch the same.
    pub fn answers(&self, plan: &Plan) -> bool {
        self.0.len() == plan.watched.len()
    }

    pub fn of(plan: &Plan, probes: &[Probe]) -> Hits {
        let last = |index: usize| {
            let mut hits: Vec<_> = probes.iter().filter_map(|probe| probe.hits.0[index]).collect();
            hits.sort_by_key(|hit| hit.order);
            hits.into_iter().reduce(Hit::then)
        };
        Hits((0..plan.watched.len()).map(last).collect())
    }
}
