//! One L2 for the whole grid, played on a sample of its lines.
//!
//! Every block logs what it does to one 512-byte region in each 32 KiB. The log is put in the order that a GPU would
//! roughly follow, and played through a cache of the same share of L2's size. This is set sampling, with the reuse
//! distance in place of sets. It gives the DRAM traffic beyond first reads, how well that traffic uses DRAM's rows, and
//! how many SMs read a line together. It can miss what comes of blocks drifting apart within a wave.

use crate::hash::{AddressMap, fraction, mix};
use crate::touches::sectors_of;
use crate::trace::{FILL_BYTES, Touch};
use warpsight_gpu::sectors::{LINE_BYTES, SECTOR_BYTES};
use warpsight_gpu::timing::Timing;
use warpsight_sass::isa::{Action, MemoryOp};

const REGION_LINES: u64 = 4;
const ONE_REGION_IN: u64 = 64;
/// Beyond this, every other region is dropped from the sample.
const MOST_EVENTS: usize = 1 << 19;
const RECENT_EVENTS: usize = 32;
/// A block's repeat of an access within so many steps finds it cached, and is not logged.
pub const RECENT_STEPS: u32 = 8;
/// Accesses to a region find its row open if they are no more steps and blocks apart than this.
const ROW_STEPS: u32 = 2;
const ROW_BLOCKS: u32 = 32;

#[inline(always)]
pub fn is_sampled(line: u64) -> bool {
    let region = line / REGION_LINES;
    let chosen = (region / ONE_REGION_IN).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - ONE_REGION_IN.ilog2());
    region % ONE_REGION_IN == chosen
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Use {
    Read,
    Write,
    Update,
}

impl Use {
    pub fn of(op: &MemoryOp) -> Use {
        match op.action {
            Action::Load { .. } => Use::Read,
            Action::Store { .. } => Use::Write,
            Action::Atomic { .. } => Use::Update,
        }
    }
}

/// One access to one line. Events sort into the order in which they are played.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Event {
    pub wave: u32,
    /// The global accesses that its warp has made before.
    pub step: u32,
    pub line: u64,
    /// A hash of all the lines that the instruction touches.
    pub request: u32,
    pub block: u32,
    pub site: u32,
    /// A bit for each word of the line.
    pub words: u32,
    pub kind: Use,
}

impl Event {
    fn survives(&self, halvings: u32) -> bool {
        mix(self.line / REGION_LINES).trailing_zeros() >= halvings
    }
}

#[derive(Default)]
pub struct AccessLog {
    events: Vec<Event>,
    /// How often the sample has been halved.
    halvings: u32,
    /// Some of this block's events, by a hash of their lines.
    recent: [Option<Event>; RECENT_EVENTS],
}

impl AccessLog {
    pub fn start_block(&mut self) {
        self.recent.fill(None);
    }

    #[inline(never)]
    pub fn add(&mut self, mut event: Event) {
        if event.kind == Use::Read {
            // L2 reads whole half-lines, so it does not matter which of their words are wanted.
            let halves = Touch::halves(sectors_of(event.words));
            event.words = [0, 0xffff, 0xffff_0000, u32::MAX][usize::from(halves)];
        }
        let recent = &mut self.recent[mix(event.line << 2 | event.kind as u64) as usize % RECENT_EVENTS];
        let is_repeat = recent.is_some_and(|earlier| {
            (earlier.line, earlier.kind) == (event.line, event.kind)
                && event.words & !earlier.words == 0
                && event.step.wrapping_sub(earlier.step) < RECENT_STEPS
        });
        *recent = Some(event);
        if !is_repeat && event.survives(self.halvings) {
            self.events.push(event);
            self.shrink();
        }
    }

    /// The result is the same however the events were shared among logs.
    pub fn merge(&mut self, mut other: AccessLog) {
        self.halvings = self.halvings.max(other.halvings);
        self.events.append(&mut other.events);
        self.events.retain(|event| event.survives(self.halvings));
        self.shrink();
    }

    fn shrink(&mut self) {
        while self.events.len() > MOST_EVENTS {
            self.halvings += 1;
            self.events.retain(|event| event.survives(self.halvings));
        }
    }

    /// The grid touches `growth` times the data of the blocks that ran. `sites` is the size of the code.
    pub fn play(mut self, timing: &Timing, sites: usize, growth: f64, is_cached: impl Fn(u64) -> bool) -> L2Outcome {
        self.events.retain(|event| is_cached(event.line));
        self.events.sort_unstable();
        let mut cache = SampledCache {
            timing,
            weight: growth * ONE_REGION_IN as f64 * f64::from(self.halvings).exp2(),
            lines: AddressMap::default(),
            last_uses: Counts(vec![0; self.events.len() + 1]),
            read_rows: Rows::default(),
            write_rows: Rows::default(),
            sites: vec![SiteTraffic::default(); sites],
        };
        for (index, event) in self.events.iter().enumerate() {
            cache.play(index, event);
        }
        cache.write_back_old_lines();
        note_merged_reads(&self.events, timing.memory.merged_reads, &mut cache.sites);
        // DRAM loses time in turning from writes to reads, so only writes among reads cost more.
        let mixing = (cache.read_rows.bytes / cache.write_rows.bytes.max(1.0)).min(1.0);
        let write_cost = cache.write_rows.cost() * (1.0 + mixing * (timing.dram.write_cost - 1.0));
        L2Outcome { read_cost: cache.read_rows.cost(), write_cost, sites: cache.sites }
    }
}

/// What one instruction causes in the whole grid.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SiteTraffic {
    /// Read from DRAM, though some block had touched them before.
    pub bytes_reread: f64,
    pub bytes_written: f64,
    /// Read from DRAM to complete sectors that it leaves partly written.
    pub bytes_completed: f64,
    /// The share of its reads that L2 serves along with another SM's.
    pub merged_share: f64,
}

#[derive(Clone, Debug, Default)]
pub struct L2Outcome {
    pub sites: Vec<SiteTraffic>,
    /// DRAM's time for a byte, over that for one of a long run.
    pub read_cost: f64,
    pub write_cost: f64,
}

#[derive(Clone, Copy, Default)]
struct Line {
    /// The index of its last event.
    last_use: usize,
    /// These two have a bit per sector.
    valid: u8,
    ever_touched: u8,
    dirty_words: u32,
    writer: u32,
}

struct SampledCache<'a> {
    timing: &'a Timing,
    /// The lines of the grid that one of the sample stands for.
    weight: f64,
    lines: AddressMap<Line>,
    /// 1 at each event that is its line's last so far.
    last_uses: Counts,
    read_rows: Rows,
    write_rows: Rows,
    sites: Vec<SiteTraffic>,
}

impl SampledCache<'_> {
    fn play(&mut self, index: usize, event: &Event) {
        let mut line = Line::default();
        if let Some(&known) = self.lines.get(&event.line) {
            line = known;
            let age = self.age(&line);
            self.last_uses.add(line.last_use, -1);
            let coin = fraction(mix(event.line / REGION_LINES) ^ u64::from(event.wave) << 32 ^ u64::from(event.step));
            // Whole lines that are written again stay in proportion to the room, as `passes` shows. Those of
            // `scattered` do not.
            let luck = if line.dirty_words == u32::MAX { 1.0 - coin } else { 1.0 };
            if age * luck > 1.0 {
                self.write_back(&mut line);
            }
            if line.dirty_words == 0 && age - 1.0 > coin * (self.timing.memory.l2_reach - 1.0) {
                line.valid = 0;
            }
        }
        let sectors = sectors_of(event.words);
        if event.kind != Use::Write {
            let missing = whole_halves(sectors & !line.valid);
            let reread = missing & whole_halves(line.ever_touched);
            self.sites[event.site as usize].bytes_reread += self.weight * bytes_of(reread);
            self.read_rows.transfer(event, bytes_of(missing), self.timing);
            line.valid |= missing;
        }
        if event.kind != Use::Read {
            self.write_rows.transfer(event, bytes_of(sectors & !sectors_of(line.dirty_words)), self.timing);
            line.dirty_words |= event.words;
            line.valid |= !sectors_of(!line.dirty_words) & ALL_SECTORS;
            line.writer = event.site;
        }
        line.ever_touched |= sectors;
        line.last_use = index;
        self.last_uses.add(index, 1);
        self.lines.insert(event.line, line);
    }

    /// The other data used since the line was, over what L2 is sure to hold.
    fn age(&self, line: &Line) -> f64 {
        let newer_lines = self.lines.len() as f64 - f64::from(self.last_uses.sum_through(line.last_use));
        newer_lines * self.weight * f64::from(LINE_BYTES) / self.timing.memory.l2_bytes as f64
    }

    fn write_back(&mut self, line: &mut Line) {
        let dirty = sectors_of(std::mem::take(&mut line.dirty_words));
        let traffic = &mut self.sites[line.writer as usize];
        traffic.bytes_written += self.weight * bytes_of(dirty);
        traffic.bytes_completed += self.weight * bytes_of(dirty & !line.valid);
        line.valid |= dirty;
    }

    /// What is written last is still in L2 when the launch ends.
    fn write_back_old_lines(&mut self) {
        let mut old: Vec<_> =
            self.lines.values().filter(|line| line.dirty_words != 0 && self.age(line) > 1.0).copied().collect();
        old.sort_unstable_by_key(|line| line.last_use);
        old.iter_mut().for_each(|line| self.write_back(line));
    }
}

const ALL_SECTORS: u8 = 0b1111;

/// The sectors of the half-lines that these lie in.
fn whole_halves(sectors: u8) -> u8 {
    const _: () = assert!(FILL_BYTES == 2 * SECTOR_BYTES as u64);
    [0, 0b0011, 0b1100, ALL_SECTORS][usize::from(Touch::halves(sectors))]
}

fn bytes_of(sectors: u8) -> f64 {
    f64::from(sectors.count_ones() * SECTOR_BYTES)
}

/// DRAM's time for transfers in one direction, where each row that is opened takes a least time.
#[derive(Default)]
struct Rows {
    /// By region: its last transfer, and the bytes that it can still move within that least time.
    open: AddressMap<(Event, f64)>,
    bytes: f64,
    /// In bytes at the peak rate.
    time: f64,
}

impl Rows {
    fn transfer(&mut self, event: &Event, bytes: f64, timing: &Timing) {
        if bytes == 0.0 {
            return;
        }
        let region = event.line / REGION_LINES;
        let is_near = |(last, _): &&(Event, f64)| {
            last.wave == event.wave
                && event.step - last.step <= ROW_STEPS
                && event.block.abs_diff(last.block) <= ROW_BLOCKS
        };
        let spare = self.open.get(&region).filter(is_near).map(|&(_, spare)| spare).unwrap_or_else(|| {
            self.time += f64::from(timing.dram.row_bytes);
            f64::from(timing.dram.row_bytes)
        });
        self.bytes += bytes;
        self.time += (bytes - spare).max(0.0);
        self.open.insert(region, (*event, (spare - bytes).max(0.0)));
    }

    fn cost(&self) -> f64 {
        (self.time / self.bytes.max(1.0)).max(1.0)
    }
}

/// Blocks of a wave that make the same request at the same step are served together, up to `most_merged` at a time.
fn note_merged_reads(events: &[Event], most_merged: f64, sites: &mut [SiteTraffic]) {
    let mut reads = vec![0.0; sites.len()];
    let key = |event: &Event| (event.wave, event.step, event.line, event.request, event.kind);
    for together in events.chunk_by(|a, b| key(a) == key(b)).filter(|together| together[0].kind == Use::Read) {
        let blocks = together.chunk_by(|a, b| a.block == b.block).count();
        let merged_share = 1.0 - 1.0 / (blocks as f64).min(most_merged).max(1.0);
        for event in together {
            reads[event.site as usize] += 1.0;
            sites[event.site as usize].merged_share += merged_share;
        }
    }
    for (site, reads) in sites.iter_mut().zip(reads) {
        site.merged_share /= f64::max(reads, 1.0);
    }
}

/// A Fenwick tree.
struct Counts(Vec<i32>);

impl Counts {
    fn add(&mut self, index: usize, change: i32) {
        let mut node = index + 1;
        while node < self.0.len() {
            self.0[node] += change;
            node += 1 << node.trailing_zeros();
        }
    }

    fn sum_through(&self, index: usize) -> i32 {
        let (mut node, mut sum) = (index + 1, 0);
        while node > 0 {
            sum += self.0[node];
            node &= node - 1;
        }
        sum
    }
}

#[cfg(test)]
mod tests;
