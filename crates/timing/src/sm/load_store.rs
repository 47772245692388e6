//! Shared memory and L1. They take instructions in the order of their issue, so a full path to L2 holds up them all.

use super::backing::{Backing, Server};
use super::cache::Cache;
use super::l1_data::DataStage;
use crate::step::Kind;
use crate::trace::Touch;
use std::collections::VecDeque;
use warpsight_gpu::sectors::{LINE_BYTES, SECTOR_BYTES};
use warpsight_gpu::timing::LoadStore;

/// An instruction's way through a unit.
#[derive(Clone, Copy)]
pub struct Served {
    /// When its operands are read, when it leaves the unit, and when its result is there.
    pub read: u64,
    pub left: u64,
    pub done: u64,
    /// For how long it keeps others from the unit, and how much of that is its own passes.
    pub held: f64,
    pub passes: f64,
}

/// A global or local access.
pub struct Request<'a> {
    pub kind: Kind,
    pub passes: u8,
    pub lines: &'a [Touch],
    /// For a local access, the first line of the warp's stack.
    pub stack: Option<u64>,
    pub bypasses_l1: bool,
    /// A store that travels with the one before it.
    pub merges: bool,
}

pub struct LoadStoreUnit<'a> {
    timing: &'a LoadStore,
    pipeline: Server,
    /// When each of the last instructions leaves the pipeline.
    leaving: VecDeque<u64>,
    /// `wgmma` reads shared memory in the cycles that the pipeline leaves free.
    matrix_reads: Server,
    data: DataStage,
    l1_lines: u32,
    /// Made at its first use, as many small launches never need it.
    l1: Option<Cache>,
    port: Server,
    /// TMA, and its time for each line that it reads.
    bulk: Server,
    bulk_interval: f64,
    /// When L2 takes each of the last sectors sent.
    sent: VecDeque<f64>,
    pub backing: Backing<'a>,
    pub sectors: u64,
    pub sectors_hit: u64,
}

impl<'a> LoadStoreUnit<'a> {
    pub fn new(timing: &'a LoadStore, bulk_interval: f64, l1_bytes: u32, backing: Backing<'a>) -> Self {
        LoadStoreUnit {
            timing,
            pipeline: Server::default(),
            leaving: VecDeque::new(),
            matrix_reads: Server::default(),
            data: DataStage::default(),
            l1_lines: l1_bytes / LINE_BYTES,
            l1: None,
            port: Server::default(),
            bulk: Server::default(),
            bulk_interval,
            sent: VecDeque::new(),
            backing,
            sectors: 0,
            sectors_hit: 0,
        }
    }

    pub fn shared(&mut self, now: u64, passes: u8) -> Served {
        let start = self.pipeline.serve(now as f64, passes.into()) as u64;
        self.data.take(start as f64, passes.into());
        let done = start + self.timing.shared_latency + self.timing.pass_latency * u64::from(passes.max(1) - 1);
        self.served(now, done, passes.into(), passes.into())
    }

    /// Returns when a `wgmma`'s operands have been read.
    pub fn read_matrices(&mut self, now: u64, passes: u8) -> u64 {
        self.matrix_reads.serve(now as f64, passes.into()) as u64 + u64::from(passes)
    }

    /// For the passes of a load or a store. What a copy writes to shared memory is not seen to delay them.
    pub fn delay_matrix_reads(&mut self, now: u64, passes: f64) {
        if self.matrix_reads.free_at > now as f64 {
            self.matrix_reads.free_at += passes;
        }
    }

    /// It needs no memory, so it is done once it is out of its queue.
    pub fn thread_register(&mut self, now: u64, passes: u8) -> Served {
        let served = self.shared(now, passes);
        Served { done: served.read + self.timing.shared_latency, left: served.read, ..served }
    }

    /// For the instruction that has just taken the pipeline. It left its queue when there was room behind.
    fn served(&mut self, now: u64, done: u64, held: f64, passes: f64) -> Served {
        let left = self.pipeline.free_at as u64;
        self.leaving.push_back(left);
        let room_at = if self.leaving.len() > self.timing.pipeline { self.leaving.pop_front() } else { None };
        Served { read: room_at.unwrap_or(0).max(now + 1), left, done, held, passes }
    }

    pub fn fence(&mut self, now: u64, device: bool) -> Served {
        let served = self.shared(now, 1);
        if !device {
            return served;
        }
        let sent = self.port.serve(served.left as f64, self.timing.fence_interval);
        let taken = self.sent.back().map_or(sent, |taken| taken.max(sent));
        Served { done: taken as u64 + self.timing.fence_latency, ..served }
    }

    pub fn invalidate(&mut self) {
        self.l1.iter_mut().for_each(Cache::clear);
    }

    pub fn can_merge(&self, earlier: &[Touch], later: &[Touch]) -> bool {
        let same = |(a, b): (&Touch, &Touch)| a.line == b.line && b.sectors & !a.sectors == 0;
        earlier.len() == later.len()
            && earlier.iter().zip(later).all(same)
            && earlier.iter().map(|touch| touch.sectors.count_ones()).sum::<u32>() <= self.timing.merged_sectors
    }

    pub fn cached(&mut self, now: u64, request: Request) -> Served {
        let (timing, is_load) = (self.timing, request.kind == Kind::Load);
        let lookups = (request.lines.len() as u32).div_ceil(timing.lines_per_cycle).max(1);
        let lookup_cycles = f64::from(lookups).max(timing.global_interval);
        let passes = lookup_cycles.max(request.passes.into());
        let free_at = self.pipeline.free_at.max(now as f64);
        let start =
            if is_load { self.data.room_at(free_at, timing.waiting_lookups.saturating_sub(lookups)) } else { free_at };

        let (mut clock, mut arrival) = (start, 0.0_f64);
        for touch in request.lines {
            let touch = Touch { line: touch.line + request.stack.unwrap_or(0), ..*touch };
            arrival = arrival.max(self.line(&request, touch, &mut clock));
        }

        let replays = u64::from(request.passes.max(1) - 1);
        let latency = timing.l1_latency + u64::from(lookups - 1) + timing.pass_latency * replays;
        let turn = self.data.take(start, passes);
        let mut done = arrival.max(if is_load { turn } else { start } + latency as f64);
        let cycles = if is_load && arrival > start {
            if replays > 0 {
                let read = self.data.book(now, arrival as u64, passes as u64);
                done = done.max((read - 1 + timing.pass_latency.saturating_sub(1) * replays) as f64);
            }
            self.data.add_waiting(done, lookups);
            self.delay_lines(&request, start as u64, turn as u64);
            // Only the wavefronts that come of bank conflicts are put off.
            let sectors: u32 = request.lines.iter().map(|touch| touch.sectors.count_ones()).sum();
            (f64::from(sectors * SECTOR_BYTES) / f64::from(LINE_BYTES)).clamp(lookup_cycles, passes)
        } else {
            // It takes turns with the waiting loads whose data has come.
            passes + (turn - start).min(passes)
        };
        self.pipeline.free_at = clock.max(start + cycles);
        self.served(now, done as u64, passes.max(self.pipeline.free_at - free_at), passes)
    }

    /// The lines that a load waits for are not there for later loads until it has had its `turn`.
    fn delay_lines(&mut self, request: &Request, now: u64, turn: u64) {
        if request.bypasses_l1 || turn <= now {
            return;
        }
        for touch in request.lines {
            let line = self.l1().entry(touch.line + request.stack.unwrap_or(0));
            if line.ready > now {
                line.ready = line.ready.max(turn);
            }
        }
    }

    /// Part of a TMA copy. It goes past L1, and holds up no other instruction.
    pub fn bulk(&mut self, now: u64, kind: Kind, lines: &[Touch]) -> Served {
        let mut done = now as f64;
        for touch in lines {
            let ended = if kind == Kind::Load {
                let sent = self.bulk.serve(now as f64, self.bulk_interval);
                self.backing.read(touch, sent).1
            } else {
                let sent = self.port.serve(now as f64, self.write_cycles(touch));
                self.backing.write(touch, sent)
            };
            done = done.max(ended);
        }
        Served { read: now + 1, left: now + 1, done: done as u64, held: 0.0, passes: lines.len() as f64 }
    }

    /// A store takes a cycle for each sector, and one more to say which bytes it leaves as they were.
    fn write_cycles(&self, touch: &Touch) -> f64 {
        f64::from(touch.sectors.count_ones() + u32::from(touch.turns != 0)).max(self.timing.write_request_cycles)
    }

    fn l1(&mut self) -> &mut Cache {
        self.l1.get_or_insert_with(|| Cache::hashed(self.l1_lines))
    }

    /// Returns when the line's data is there, and moves the pipeline's `clock` past any wait to send its request.
    fn line(&mut self, request: &Request, touch: Touch, clock: &mut f64) -> f64 {
        let (timing, sectors) = (self.timing, touch.sectors.count_ones());
        self.sectors += u64::from(sectors);
        if request.merges {
            self.sectors_hit += u64::from(sectors);
            return 0.0;
        }
        if request.kind != Kind::Load {
            // Lanes of an atomic that share an address travel one after another.
            let size = if request.kind == Kind::Store { sectors } else { touch.turns.into() };
            let cycles = match request.kind {
                Kind::Store => self.write_cycles(&touch),
                // The update of a lone sector fits in the request itself, as `add_lines` shows.
                _ => f64::from(size + u32::from(sectors > 1)).max(timing.atomic_request_cycles),
            };
            let sent = self.send(clock, cycles, size);
            let (taken, done) = if let Kind::Atomic { float } = request.kind {
                self.backing.update(&touch, sent, float)
            } else {
                // Stores go through to L2, and leave a copy.
                let line = self.l1().entry(touch.line);
                let hit = line.sectors & touch.sectors;
                line.sectors |= touch.sectors;
                self.sectors_hit += u64::from(hit.count_ones());
                let taken = self.backing.write(&touch, sent);
                (taken, taken)
            };
            self.await_l2(taken, size);
            return done;
        }
        let line = if request.bypasses_l1 { Default::default() } else { *self.l1().entry(touch.line) };
        let missing = touch.sectors & !line.sectors;
        self.sectors_hit += u64::from(sectors - missing.count_ones());
        if missing == 0 {
            return line.ready as f64;
        }
        let sent = self.send(clock, (f64::from(missing.count_ones()) / timing.read_sectors_per_cycle).max(1.0), 1);
        let (taken, back) = self.backing.read(&Touch { sectors: missing, ..touch }, sent);
        self.await_l2(taken, 1);
        let ready = line.ready.max(back as u64);
        if !request.bypasses_l1 {
            *self.l1().entry(touch.line) = super::cache::Line { ready, sectors: line.sectors | missing };
        }
        ready as f64
    }

    /// Waits for room on the way to L2, and returns when the request leaves the SM.
    fn send(&mut self, clock: &mut f64, cycles: f64, room: u32) -> f64 {
        while self.sent.len() + room as usize > self.timing.buffered_sectors
            && let Some(taken) = self.sent.pop_front()
        {
            *clock = clock.max(taken);
        }
        self.port.serve(*clock, cycles)
    }

    fn await_l2(&mut self, taken: f64, room: u32) {
        self.sent.extend(std::iter::repeat_n(taken, room as usize));
    }
}
