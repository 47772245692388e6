//! Shared memory and L1. They serve instructions in the order of their issue, so a full path to L2 holds up them all.

use super::backing::{Backing, Server};
use super::cache::Cache;
use crate::step::Kind;
use crate::trace::Touch;
use std::collections::VecDeque;
use warpsight_gpu::sectors::LINE_BYTES;
use warpsight_gpu::timing::LoadStore;

/// When an instruction leaves its queue and when its result is there.
#[derive(Clone, Copy)]
pub struct Served {
    pub dequeued: u64,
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
}

pub struct LoadStoreUnit<'a> {
    timing: &'a LoadStore,
    pipeline: Server,
    l1_lines: u32,
    /// Made at its first use, as many small launches never need it.
    l1: Option<Cache>,
    port: Server,
    /// When L2 takes each of the last sectors sent.
    sent: VecDeque<f64>,
    pub backing: Backing<'a>,
    pub sectors: u64,
    pub sectors_hit: u64,
}

impl<'a> LoadStoreUnit<'a> {
    pub fn new(timing: &'a LoadStore, l1_bytes: u32, backing: Backing<'a>) -> Self {
        let (pipeline, port, sent) = Default::default();
        let l1_lines = l1_bytes / LINE_BYTES;
        LoadStoreUnit { timing, pipeline, l1_lines, l1: None, port, sent, backing, sectors: 0, sectors_hit: 0 }
    }

    pub fn shared(&mut self, now: u64, passes: u8) -> Served {
        let start = self.pipeline.serve(now as f64, passes.into()) as u64;
        let done = start + self.timing.shared_latency + self.timing.pass_latency * u64::from(passes.max(1) - 1);
        Served { dequeued: start + u64::from(passes), done, held: passes.into(), passes: passes.into() }
    }

    pub fn fence(&mut self, now: u64, device: bool) -> Served {
        let served = self.shared(now, 1);
        let sent = served.dequeued.max(self.sent.back().map_or(0, |&taken| taken as u64));
        Served { done: if device { sent + self.timing.fence_latency } else { served.done }, ..served }
    }

    pub fn invalidate(&mut self) {
        self.l1.iter_mut().for_each(Cache::clear);
    }

    pub fn cached(&mut self, now: u64, request: Request) -> Served {
        let lookups = (request.lines.len() as u32).div_ceil(self.timing.lines_per_cycle);
        let passes = f64::from(lookups.max(request.passes.into())).max(self.timing.global_interval);
        let start = self.pipeline.free_at.max(now as f64);
        let (mut clock, mut done) = (start, start + self.timing.l1_latency as f64 + passes - 1.0);
        for touch in request.lines {
            let touch = Touch { line: touch.line + request.stack.unwrap_or(0), ..*touch };
            done = done.max(self.line(&request, touch, &mut clock));
        }
        self.pipeline.free_at = clock.max(start + passes);
        let held = self.pipeline.free_at - start;
        Served { dequeued: self.pipeline.free_at as u64, done: done as u64, held, passes }
    }

    fn l1(&mut self) -> &mut Cache {
        self.l1.get_or_insert_with(|| Cache::hashed(self.l1_lines))
    }

    /// Returns when the line's data is there, and moves the pipeline's `clock` past any wait to send its request.
    fn line(&mut self, request: &Request, touch: Touch, clock: &mut f64) -> f64 {
        let (timing, sectors) = (self.timing, touch.sectors.count_ones());
        self.sectors += u64::from(sectors);
        if request.kind != Kind::Load {
            let sent = self.send(clock, f64::from(sectors).max(timing.write_request_cycles), sectors);
            let (taken, done) = if let Kind::Atomic { float } = request.kind {
                self.backing.update(&touch, sent, float)
            } else {
                // Stores go through to L2, and leave a copy.
                let line = self.l1().entry(touch.line);
                let hit = line.sectors & touch.sectors;
                line.sectors |= touch.sectors;
                self.sectors_hit += u64::from(hit.count_ones());
                (self.backing.write(&touch, sent, request.stack.is_some()), 0.0)
            };
            self.await_l2(taken, sectors);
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
