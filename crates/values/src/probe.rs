//! The observer that records chosen blocks, and finds the last writes to chosen addresses.

use crate::recorder::{Recorder, Recording, writing_lanes};
use crate::undo::UndoLog;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use warpsight_engine::{Access, At, Observer, Program, Sync, WarpView};
use warpsight_lanes::{LANES, Mask, mask_where};
use warpsight_sass::isa::Space;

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
#[derive(Clone, Copy)]
pub struct Watched {
    pub address: u64,
    /// Only a write that this block could have read counts: another block's, which is atomic or has this byte.
    pub read_by: Option<(u64, u8)>,
}

#[derive(Clone, Copy)]
pub struct Hit {
    pub write: Write,
    /// Up to eight bytes from the address on, and how many. An atomic has none.
    pub stored: Option<(u64, u8)>,
    /// How many atomics the launch has applied there.
    pub atomics: u64,
    order: u64,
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
        Probe { plan: self, program, block: 0, writes: 0, last_write: 0, recorder: None, recordings: Vec::new(), hits }
    }
}

pub struct Probe<'a> {
    plan: &'a Plan,
    program: &'a Program,
    block: u64,
    writes: u64,
    last_write: u64,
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
            if watched.address.wrapping_sub(access.origin) < access.pattern.span.into() {
                self.look_for_hit(access, index);
            }
        }
        if self.writes == self.last_write {
            self.stop_recording();
        }
    }

    fn look_for_hit(&mut self, access: &Access, index: usize) {
        let Watched { address, read_by } = self.plan.watched[index];
        let offset_in = |lane: usize| address.wrapping_sub(access.address(lane));
        let lanes = writing_lanes(access) & mask_where(|lane| offset_in(lane) < access.op.bytes.into());
        let Some(lane) = lanes.checked_ilog2().map(|lane| lane as usize) else { return };
        let words = (0..access.op.words()).rev().map(|word| u128::from(access.value(lane, word)));
        let bits = (words.fold(0, |all, word| all << 32 | word) >> (8 * offset_in(lane))) as u64;
        let stored = (!access.op.is_atomic()).then_some((bits, (access.op.bytes - offset_in(lane) as u8).min(8)));
        if let Some((reader, byte)) = read_by
            && (reader == self.block || stored.is_some() && bits as u8 != byte)
        {
            return;
        }
        let earlier_atomics = self.hits.0[index].map_or(0, |hit| hit.atomics);
        self.hits.0[index] = Some(Hit {
            write: Write { block: self.block, at: access.at, lane, address, ordinal: self.writes },
            stored,
            atomics: earlier_atomics + if stored.is_none() { lanes.count_ones().into() } else { 0 },
            order: self.plan.hits_so_far.fetch_add(1, Relaxed),
        });
    }
}

impl Observer for Probe<'_> {
    fn block_started(&mut self, block: u64) {
        let ends = self.plan.recorded.iter().filter(|&&(wanted, _)| wanted == block).map(|&(_, end)| end);
        let last_write = ends.max();
        self.block = block;
        self.writes = 0;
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
            let hits = probes.iter().filter_map(|probe| probe.hits.0[index]);
            let atomics = hits.clone().map(|hit| hit.atomics).sum();
            hits.max_by_key(|hit| hit.order).map(|hit| Hit { atomics, ..hit })
        };
        Hits((0..plan.watched.len()).map(last).collect())
    }
}
