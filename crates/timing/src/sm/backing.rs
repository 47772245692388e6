//! L2 and DRAM as one SM meets them. Every other SM is taken to ask as much, so this one gets its share of each rate.

use crate::hash::{AddressMap, fraction, mix};
use crate::step::Kind;
use crate::trace::{BlockTrace, Detail, FILL_BYTES, REGION_LINES, Touch};
use crate::workload::Workload;
use warpsight_gpu::timing::Memory;

/// The traced blocks may have missed most first touches. The few that they have then stand for no more than this.
const MOST_FETCH_WEIGHT: f64 = 2.0;

/// Something that serves requests one after another.
#[derive(Clone, Copy, Default)]
pub struct Server {
    pub free_at: f64,
}

impl Server {
    /// Returns when the request's turn comes.
    pub fn serve(&mut self, now: f64, cycles: f64) -> f64 {
        let start = self.free_at.max(now);
        self.free_at = start + cycles;
        start
    }
}

/// What requests have asked for. Cycles are at the whole GPU's peak.
#[derive(Clone, Copy, Default)]
pub struct Traffic {
    pub l2_cycles: f64,
    pub atomic_cycles: f64,
    pub l2_sectors: f64,
    pub bytes_read: f64,
    pub bytes_written: f64,
}

/// What this SM has done to a line in L2.
#[derive(Clone, Copy, Default)]
struct Seen {
    ready: f64,
    /// `Backing::filled` when it was last used.
    used: f64,
    halves: u8,
    dirty: u8,
}

struct Region {
    turns: Server,
    /// The atomics of all blocks here, for each of this SM's.
    contention: f64,
}

pub struct Backing<'a> {
    timing: &'a Memory,
    /// The SMs that share the GPU's rates.
    sharers: f64,
    /// The chance that a line has left L2, once L2's size in other data has come in after it.
    eviction: f64,
    /// Blocks that touch a line together all wait for it, but it is read once. These share its bytes among them.
    first_weights: [f64; 2],
    l2: Server,
    dram: Server,
    regions: AddressMap<Region>,
    seen: AddressMap<Seen>,
    /// The bytes that have come into L2, from all SMs.
    filled: f64,
    requests: u64,
    pub idle_at: f64,
    pub traffic: Traffic,
}

impl<'a> Backing<'a> {
    pub fn new(timing: &'a Memory, workload: &Workload, blocks: &[BlockTrace], sharers: f64) -> Self {
        let traced: u64 = blocks.iter().map(BlockTrace::instructions).sum();
        let part = traced as f64 / workload.instructions().max(1) as f64;
        let (mut firsts, mut own_atomics) = (AddressMap::<[u8; 2]>::default(), AddressMap::<f64>::default());
        for (note, lines) in blocks.iter().flat_map(|block| &block.warps).flat_map(|warp| warp.accesses()) {
            let kind = workload.steps[note.site as usize].kind;
            for touch in lines.iter().filter(|_| matches!(note.detail, Detail::Global { .. })) {
                if touch.first != 0 {
                    firsts.entry(touch.line).or_default()[usize::from(kind == Kind::Store)] |= touch.first;
                }
                if let Kind::Atomic { float } = kind {
                    *own_atomics.entry(touch.line / REGION_LINES).or_default() +=
                        f64::from(touch.turns) * timing.atomic_turn(float);
                }
            }
        }
        let weight = |writes: usize, all: u64| {
            let own: u32 = firsts.values().map(|halves| halves[writes].count_ones()).sum();
            (all as f64 * part / f64::from(own.max(1))).min(MOST_FETCH_WEIGHT)
        };
        let region = |(region, own): (u64, f64)| {
            let all = workload.atomic_cycles.get(&region).copied().unwrap_or(own);
            (
                region,
                Region {
                    turns: Server::default(),
                    contention: (all * part * sharers / own).max(1.0).min(sharers * 2.0),
                },
            )
        };
        Backing {
            timing,
            sharers,
            eviction: (1.0 - timing.l2_bytes as f64 / workload.footprint_bytes().max(1) as f64).max(0.0),
            first_weights: [weight(0, workload.global.fetched), weight(1, workload.global.written)],
            l2: Server::default(),
            dram: Server::default(),
            regions: own_atomics.into_iter().map(region).collect(),
            seen: AddressMap::default(),
            filled: 0.0,
            requests: 0,
            idle_at: 0.0,
            traffic: Traffic::default(),
        }
    }

    /// Returns when L2 takes the request, and when the data is back.
    pub fn read(&mut self, touch: &Touch, now: f64) -> (f64, f64) {
        let sectors = f64::from(touch.sectors.count_ones());
        let cycles = (sectors / self.timing.read_sectors_per_cycle).max(1.0 / self.timing.read_requests_per_cycle);
        let taken = self.enter(now, sectors, cycles);
        let hit = taken + pick(&self.timing.l2_latency, touch.line);
        (taken, hit.max(self.fetch(touch, taken)))
    }

    /// Returns when L2 takes the request.
    pub fn write(&mut self, touch: &Touch, now: f64, is_local: bool) -> f64 {
        let (timing, sectors, has_gaps) = (self.timing, f64::from(touch.sectors.count_ones()), touch.turns != 0);
        let rate = if has_gaps { timing.partial_sectors_per_cycle } else { timing.write_sectors_per_cycle };
        let taken = self.enter(now, sectors, (sectors / rate).max(1.0 / timing.write_requests_per_cycle));
        if self.eviction == 0.0 {
            return taken;
        }
        let (halves, (mut seen, is_old)) = (Touch::halves(touch.sectors), self.recall(touch));
        let count = |halves: u8| f64::from(halves.count_ones()) * FILL_BYTES as f64;
        let bytes = match (is_old, is_local) {
            (true, _) => count(halves),
            (_, true) => count(halves & !seen.dirty),
            _ => count(touch.first & !seen.dirty) * self.first_weights[1],
        };
        self.filled += count(halves & !seen.halves) * self.sharers;
        (seen.halves, seen.dirty) = (seen.halves | halves, seen.dirty | halves);
        self.seen.insert(touch.line, seen);
        if bytes == 0.0 {
            return taken;
        }
        // To make room, L2 writes other data back. The store waits only once DRAM is far behind.
        self.traffic.bytes_written += bytes * self.eviction;
        let written = self.dram.serve(taken, bytes * self.eviction * self.sharers / timing.dram_bytes_per_cycle);
        taken.max(written - pick(&timing.dram_latency, touch.line))
    }

    /// Returns when L2 takes the request, and when its result is back.
    pub fn update(&mut self, touch: &Touch, now: f64, float: bool) -> (f64, f64) {
        let sectors = f64::from(touch.sectors.count_ones());
        let mut taken = self.enter(now, sectors, sectors / self.timing.atomic_sectors_per_cycle);
        let cycles = f64::from(touch.turns) * self.timing.atomic_turn(float);
        self.traffic.atomic_cycles += cycles;
        if let Some(region) = self.regions.get_mut(&(touch.line / REGION_LINES)) {
            taken = region.turns.serve(taken, cycles * region.contention);
            self.idle_at = self.idle_at.max(region.turns.free_at);
        }
        (taken, (taken + self.timing.atomic_latency as f64).max(self.fetch(touch, taken)))
    }

    fn enter(&mut self, now: f64, sectors: f64, cycles: f64) -> f64 {
        self.traffic.l2_sectors += sectors;
        self.traffic.l2_cycles += cycles;
        self.requests += 1;
        let taken = self.l2.serve(now, cycles * self.sharers);
        self.idle_at = self.idle_at.max(self.l2.free_at);
        taken
    }

    /// What is known of the line, and whether it was last used so long ago that it may have left.
    fn recall(&self, touch: &Touch) -> (Seen, bool) {
        let seen = self.seen.get(&touch.line);
        let is_old = seen.map_or(touch.stale, |seen| self.filled - seen.used > self.timing.l2_bytes as f64);
        (Seen { used: self.filled, ..seen.copied().unwrap_or_default() }, is_old)
    }

    /// When what has to come from DRAM would reach the SM.
    fn fetch(&mut self, touch: &Touch, now: f64) -> f64 {
        if touch.first == 0 && self.eviction == 0.0 {
            return self.seen.get(&touch.line).map_or(0.0, |seen| seen.ready);
        }
        let (halves, (mut seen, is_old)) = (Touch::halves(touch.sectors), self.recall(touch));
        let first = touch.first & !seen.halves;
        let missing = if is_old && fraction(self.requests) < self.eviction {
            f64::from(halves.count_ones())
        } else {
            f64::from(first.count_ones()) * self.first_weights[0]
        };
        if missing > 0.0 {
            let bytes = missing * FILL_BYTES as f64;
            let start = self.dram.serve(now, bytes * self.sharers / self.timing.dram_bytes_per_cycle);
            seen.ready = start + pick(&self.timing.dram_latency, touch.line);
            self.traffic.bytes_read += bytes;
            self.filled += bytes * self.sharers;
        }
        seen.halves |= halves;
        self.seen.insert(touch.line, seen);
        seen.ready
    }
}

/// A latency depends on where in L2 the line lives.
fn pick(latencies: &[u64], line: u64) -> f64 {
    latencies.get(mix(line / REGION_LINES) as usize % latencies.len().max(1)).map_or(0.0, |&latency| latency as f64)
}
