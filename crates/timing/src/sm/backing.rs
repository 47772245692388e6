//! What lies behind one SM's L1. Every other SM is taken to ask as much, so this one gets its share of each rate.
//!
//! A request misses L2 if it is the grid's first for its data, or if its instruction has misses due from the sampled L2.

use super::cache::Cache;
use super::dram::Dram;
use crate::hash::{AddressMap, fraction, mix};
use crate::l2_sample::SiteTraffic;
use crate::step::Kind;
use crate::trace::{BlockTrace, Detail, FILL_BYTES, REGION_LINES, Touch};
use crate::workload::Workload;
use warpsight_gpu::Gpu;
use warpsight_gpu::sectors::{LINE_BYTES, SECTOR_BYTES};
use warpsight_gpu::timing::{HostLink, Memory, Translation};

/// The warps' stacks, as lines that no global address has.
pub const FIRST_STACK_LINE: u64 = 1 << 50;
/// An instruction's misses may run ahead of its requests by no more than it can ask for at once.
const MOST_BYTES_DUE: f64 = 2.0 * 32.0 * LINE_BYTES as f64;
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
    pub dram_cycles: f64,
    pub link_cycles: f64,
    /// In no unit: only its share of the whole matters.
    pub atomic_turns: f64,
    pub l2_sectors: f64,
    pub bytes_read: f64,
    pub bytes_written: f64,
}

/// What this SM has done to a line in L2.
#[derive(Clone, Copy, Default)]
struct Seen {
    ready: f64,
    halves: u8,
    /// These two are only of local memory. The first is `Backing::filled` when the line was last used.
    used: f64,
    dirty: u8,
}

pub struct Backing<'a> {
    timing: &'a Memory,
    workload: &'a Workload,
    /// The SMs that share the GPU's rates.
    sharers: f64,
    /// The chance that local memory has left L2, once L2's size in other data has come in after it.
    eviction: f64,
    /// Blocks that touch a line together all wait for it, but it is read once. This shares its bytes among them.
    first_weight: f64,
    /// The instruction being served.
    site: usize,
    /// By site, the part of its DRAM traffic in the grid that has fallen to this SM and is not yet made.
    due: Vec<SiteTraffic>,
    l2: Server,
    /// The TLB, and the page that was looked up last.
    pages: Cache,
    last_page: u64,
    translation: &'a Translation,
    dram: Dram<'a>,
    link: Server,
    link_timing: &'a HostLink,
    cycles_per_nanosecond: f64,
    /// The most contended regions, as one. Other SMs' turns there stretch this one's by `contention`.
    atomics: Server,
    contention: f64,
    seen: AddressMap<Seen>,
    /// The bytes that have come into L2, from all SMs.
    filled: f64,
    requests: u64,
    pub idle_at: f64,
    pub traffic: Traffic,
}

impl<'a> Backing<'a> {
    /// Atomics wait for those of other SMs only if they are `contended`.
    pub fn new(gpu: &'a Gpu, workload: &'a Workload, blocks: &[BlockTrace], sharers: f64, contended: bool) -> Self {
        let timing = &gpu.timing.memory;
        let traced: u64 = blocks.iter().map(BlockTrace::instructions).sum();
        let part = traced as f64 / workload.instructions().max(1) as f64;
        let (mut firsts, mut own_atomics) = (AddressMap::<u8>::default(), 0.0);
        for (note, lines) in blocks.iter().flat_map(|block| &block.warps).flat_map(|warp| warp.accesses()) {
            let kind = workload.steps[note.site as usize].kind;
            for touch in lines.iter().filter(|_| matches!(note.detail, Detail::Global { .. })) {
                if touch.first != 0 {
                    *firsts.entry(touch.line).or_default() |= touch.first;
                }
                if contended && let Kind::Atomic { float } = kind {
                    own_atomics += weighted_turns(timing, &workload.atomic_cycles, touch, float);
                }
            }
        }
        let own_firsts: u32 = firsts.values().map(|halves| halves.count_ones()).sum();
        Backing {
            timing,
            workload,
            sharers,
            eviction: (1.0 - timing.l2_bytes as f64 / workload.footprint_bytes().max(1) as f64).max(0.0),
            first_weight: (workload.global.fetched as f64 * part / f64::from(own_firsts.max(1))).min(MOST_FETCH_WEIGHT),
            site: 0,
            due: vec![SiteTraffic::default(); workload.steps.len()],
            l2: Server::default(),
            pages: Cache::hashed(gpu.timing.translation.pages),
            last_page: 0,
            translation: &gpu.timing.translation,
            dram: Dram::new(&gpu.timing, sharers),
            link: Server::default(),
            link_timing: &gpu.timing.host_link,
            cycles_per_nanosecond: f64::from(gpu.attributes.clock_rate) / 1e6,
            atomics: Server::default(),
            contention: if own_atomics > 0.0 {
                workload.global.atomic_cycles as f64 * part * sharers / own_atomics
            } else {
                0.0
            },
            seen: AddressMap::default(),
            filled: 0.0,
            requests: 0,
            idle_at: 0.0,
            traffic: Traffic::default(),
        }
    }

    /// The requests that follow are this instruction's. Each time that it runs brings its share of its DRAM traffic.
    pub fn begin_instruction(&mut self, site: usize) {
        self.site = site;
        let Some(all) = self.workload.l2.sites.get(site) else { return };
        let share = 1.0 / self.workload.executed[site].max(1) as f64;
        let due = &mut self.due[site];
        due.bytes_reread =
            (due.bytes_reread + share * all.bytes_reread).min(MOST_BYTES_DUE.max(share * all.bytes_reread));
        due.bytes_written += share * all.bytes_written;
        due.bytes_completed += share * all.bytes_completed;
        due.merged_share = all.merged_share;
    }

    /// Returns when L2 takes the request, and when the data is back.
    pub fn read(&mut self, touch: &Touch, now: f64) -> (f64, f64) {
        if touch.in_host {
            return self.cross_link(touch, now);
        }
        let sectors = f64::from(touch.sectors.count_ones());
        let cycles = (sectors / self.timing.read_sectors_per_cycle).max(1.0 / self.timing.read_requests_per_cycle);
        let taken = self.enter(touch, now, cycles * (1.0 - self.due[self.site].merged_share));
        let hit = taken + pick(&self.timing.l2_latency, touch.line);
        (taken, hit.max(self.fetch(touch, taken)))
    }

    /// Returns when L2 takes the request.
    pub fn write(&mut self, touch: &Touch, now: f64) -> f64 {
        if touch.in_host {
            return self.cross_link(touch, now).0;
        }
        let taken = self.enter(touch, now, self.timing.write_cycles(touch.sectors.count_ones(), touch.turns != 0));
        if is_local(touch) {
            self.due[self.site].bytes_written += self.write_local(touch);
        }
        self.write_back(taken)
    }

    /// Returns the bytes that DRAM must take for it.
    fn write_local(&mut self, touch: &Touch) -> f64 {
        if self.eviction == 0.0 {
            return 0.0;
        }
        let halves = Touch::halves(touch.sectors);
        let (mut seen, is_old) = self.recall_local(touch);
        if is_old {
            seen = Seen { used: seen.used, ..Seen::default() };
        }
        let bytes = bytes_of(halves & !seen.dirty) * self.eviction;
        self.filled += bytes_of(halves & !seen.halves) * self.sharers;
        seen.halves |= halves;
        seen.dirty |= halves;
        self.seen.insert(touch.line, seen);
        bytes
    }

    /// To make room, L2 writes other data back. Returns when the request that needs the room can go on.
    fn write_back(&mut self, now: f64) -> f64 {
        let due = &mut self.due[self.site];
        let written = std::mem::take(&mut due.bytes_written);
        let completed = std::mem::take(&mut due.bytes_completed);
        if written == 0.0 {
            return now;
        }
        self.traffic.bytes_written += written;
        self.traffic.bytes_read += completed;
        let cycles = (written + completed) / self.timing.dram_bytes_per_cycle * self.workload.l2.write_cost.max(1.0);
        self.traffic.dram_cycles += cycles;
        self.dram.write(now, cycles)
    }

    /// L2 keeps nothing of the host's memory. Returns when the link takes the request, and when an answer is back.
    fn cross_link(&mut self, touch: &Touch, now: f64) -> (f64, f64) {
        let bytes = (touch.sectors.count_ones() * SECTOR_BYTES).max(self.link_timing.least_request_bytes);
        let cycles = f64::from(bytes) / self.link_timing.gigabytes_per_second * self.cycles_per_nanosecond;
        self.traffic.link_cycles += cycles;
        let taken = self.link.serve(now, cycles * self.sharers);
        self.idle_at = self.idle_at.max(self.link.free_at);
        (taken, taken + self.link_timing.latency_nanoseconds * self.cycles_per_nanosecond)
    }

    /// Returns when L2 takes the request, and when its result is back.
    pub fn update(&mut self, touch: &Touch, now: f64, float: bool) -> (f64, f64) {
        if touch.in_host {
            return self.cross_link(touch, now);
        }
        let sectors = f64::from(touch.sectors.count_ones());
        let mut taken = self.enter(touch, now, sectors / self.timing.atomic_sectors_per_cycle);
        let turns = weighted_turns(self.timing, &self.workload.atomic_cycles, touch, float);
        self.traffic.atomic_turns += turns;
        taken = self.atomics.serve(taken, turns * self.contention);
        self.idle_at = self.idle_at.max(self.atomics.free_at);
        let done = (taken + self.timing.atomic_latency as f64).max(self.fetch(touch, taken));
        (self.write_back(taken), done)
    }

    /// The least time that the request takes of a path that all SMs share, for its page to be translated.
    fn translation_cycles(&mut self, touch: &Touch) -> f64 {
        let page = touch.line * u64::from(LINE_BYTES) / u64::from(self.translation.page_bytes);
        if is_local(touch) || std::mem::replace(&mut self.last_page, page) == page {
            return 0.0;
        }
        let is_known = std::mem::replace(&mut self.pages.entry(page).sectors, 1) == 1;
        if is_known { 0.0 } else { 1.0 / self.translation.misses_per_cycle }
    }

    fn enter(&mut self, touch: &Touch, now: f64, cycles: f64) -> f64 {
        let cycles = cycles.max(self.translation_cycles(touch));
        self.traffic.l2_sectors += f64::from(touch.sectors.count_ones());
        self.traffic.l2_cycles += cycles;
        self.requests += 1;
        let taken = self.l2.serve(now, cycles * self.sharers);
        self.idle_at = self.idle_at.max(self.l2.free_at);
        taken
    }

    /// What is known of the line, and whether it was last used so long ago that it may have left.
    fn recall_local(&self, touch: &Touch) -> (Seen, bool) {
        let seen = self.seen.get(&touch.line);
        let is_old = seen.is_some_and(|seen| self.filled - seen.used > self.timing.l2_bytes as f64);
        (Seen { used: self.filled, ..seen.copied().unwrap_or_default() }, is_old)
    }

    /// When what has to come from DRAM would reach the SM.
    fn fetch(&mut self, touch: &Touch, now: f64) -> f64 {
        let halves = Touch::halves(touch.sectors);
        let may_have_left = is_local(touch) && self.eviction > 0.0;
        let is_due = self.due[self.site].bytes_reread >= bytes_of(halves);
        if touch.first == 0 && !may_have_left && !is_due {
            return self.seen.get(&touch.line).map_or(0.0, |seen| seen.ready);
        }
        let (mut seen, is_old) = self.recall_local(touch);
        let first = touch.first & !seen.halves;
        let bytes = if may_have_left {
            if is_old && fraction(self.requests) < self.eviction { bytes_of(halves) } else { 0.0 }
        } else if first == 0 && is_due {
            self.due[self.site].bytes_reread -= bytes_of(halves);
            bytes_of(halves)
        } else {
            bytes_of(first) * self.first_weight
        };
        if bytes > 0.0 {
            let cycles = bytes / self.timing.dram_bytes_per_cycle * self.workload.l2.read_cost.max(1.0);
            seen.ready = self.dram.read(now, cycles, touch.line);
            self.traffic.bytes_read += bytes;
            self.traffic.dram_cycles += cycles;
            self.filled += bytes * self.sharers;
        }
        seen.halves |= halves;
        self.seen.insert(touch.line, seen);
        seen.ready
    }
}

fn is_local(touch: &Touch) -> bool {
    touch.line >= FIRST_STACK_LINE
}

fn bytes_of(halves: u8) -> f64 {
    f64::from(halves.count_ones()) * FILL_BYTES as f64
}

/// An atomic's time in its region, weighted by how busy all blocks keep that region.
fn weighted_turns(timing: &Memory, line_cycles: &AddressMap<f64>, touch: &Touch, float: bool) -> f64 {
    let cycles = touch.atomic_cycles(timing, float);
    cycles.region.max(cycles.line) * line_cycles.get(&touch.line).unwrap_or(&0.0)
}

/// A latency depends on where in L2 the line lives.
fn pick(latencies: &[u64], line: u64) -> f64 {
    latencies.get(mix(line / REGION_LINES) as usize % latencies.len().max(1)).map_or(0.0, |&latency| latency as f64)
}
