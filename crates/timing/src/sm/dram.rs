//! One SM's share of DRAM, whose latency grows with its load.
//!
//! Requests from all SMs meet at random in DRAM's banks, so they wait well before DRAM is at its peak. The `loaded`
//! microbenchmarks follow the mean wait of an M/M/1 queue, which grows as load / (1 - load).

use super::backing::Server;
use crate::hash::mix;
use warpsight_gpu::timing::Timing;

/// The load is averaged over this many cycles: a few round trips, so that it does not swing with them.
const LOAD_WINDOW: f64 = 3000.0;
/// Nearer the peak than this, the queue for the peak rate itself makes the wait.
const HIGHEST_LOAD: f64 = 0.85;
/// The lines of such a stretch share their latency, as `loaded` with 4 and 16 lines shows.
const STRETCH_LINES: u64 = 32;

pub struct Dram<'a> {
    timing: &'a Timing,
    sharers: f64,
    server: Server,
    /// The recent shares of DRAM's time that reads and writes have taken, as of `updated_at`.
    read_load: f64,
    write_load: f64,
    updated_at: f64,
}

impl<'a> Dram<'a> {
    pub fn new(timing: &'a Timing, sharers: f64) -> Self {
        Dram { timing, sharers, server: Server::default(), read_load: 0.0, write_load: 0.0, updated_at: 0.0 }
    }

    /// `cycles` are at the whole GPU's peak. Returns when the data reaches the SM.
    pub fn read(&mut self, now: f64, cycles: f64, line: u64) -> f64 {
        let start = self.server.serve(now, cycles * self.sharers);
        self.advance(start);
        self.read_load += cycles * self.sharers / LOAD_WINDOW;
        let latencies = &self.timing.memory.dram_latency;
        start + latencies[mix(line / STRETCH_LINES) as usize % latencies.len()] as f64 + self.mean_wait()
    }

    /// Returns when the store that needs the room can go on, which waits only once DRAM is far behind.
    pub fn write(&mut self, now: f64, cycles: f64) -> f64 {
        let start = self.server.serve(now, cycles * self.sharers);
        self.advance(start);
        self.write_load += cycles * self.sharers / LOAD_WINDOW;
        now.max(start - self.timing.memory.dram_latency[0] as f64)
    }

    fn advance(&mut self, now: f64) {
        let decay = ((self.updated_at - now) / LOAD_WINDOW).exp();
        self.read_load *= decay;
        self.write_load *= decay;
        self.updated_at = now;
    }

    fn mean_wait(&self) -> f64 {
        let waits = &self.timing.dram;
        let load = self.read_load + self.write_load;
        let mixing = (2.0 * self.write_load / load.max(f64::MIN_POSITIVE)).min(1.0);
        let at_half_load = waits.wait_among_reads + mixing * (waits.wait_among_writes - waits.wait_among_reads);
        let load = load.min(HIGHEST_LOAD);
        at_half_load * load / (1.0 - load)
    }
}
