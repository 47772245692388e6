//! The instruction and constant caches.

use super::cache::Cache;
use crate::hash::AddressMap;
use crate::step::constant_address;
use warpsight_gpu::timing::{Constant, Fetch, Timing};

pub const CODE_LINE_BYTES: u32 = 128;

pub struct Instructions<'a> {
    timing: &'a Fetch,
    near: Cache,
    /// `None` if the code fits it.
    far: Option<Cache>,
    /// By line, whether it is still only in DRAM.
    cold: Vec<bool>,
    dram_latency: u64,
    lines: u32,
    free_at: u64,
}

impl<'a> Instructions<'a> {
    pub fn new(timing: &'a Timing, code_bytes: u32, warm: bool) -> Self {
        let latencies = &timing.memory.dram_latency;
        let dram_latency = latencies.iter().sum::<u64>() / latencies.len().max(1) as u64;
        let timing = &timing.fetch;
        let lines = code_bytes.div_ceil(CODE_LINE_BYTES);
        let near = Cache::in_order((timing.near_bytes / CODE_LINE_BYTES).min(lines.next_power_of_two()));
        let mut far = (code_bytes > timing.far_bytes).then(|| Cache::in_order(timing.far_bytes / CODE_LINE_BYTES));
        let preloaded = timing.preloaded_bytes / CODE_LINE_BYTES;
        if let Some(far) = &mut far {
            (0..preloaded.min(lines)).for_each(|line| far.entry(line.into()).sectors = 1);
        }
        let cold = (0..lines).map(|line| !warm && line >= preloaded).collect();
        Instructions { timing, near, far, cold, dram_latency, lines, free_at: 0 }
    }

    /// When the line that a warp enters is there. The lines after it are fetched too.
    pub fn fetch(&mut self, line: u32, now: u64, jumped: bool) -> u64 {
        let (ready, near, lines) = (self.request(line, now), line + self.timing.lines_after_jump, self.lines);
        let (first, far) = if jumped { (line + 1, None) } else { (near, Some(line + self.timing.lines_ahead)) };
        for ahead in (first..=near).chain(far).filter(|&ahead| ahead < lines) {
            self.request(ahead, now);
        }
        ready
    }

    fn request(&mut self, line: u32, now: u64) -> u64 {
        let near = self.near.entry(line.into());
        if std::mem::replace(&mut near.sectors, 1) == 0 {
            let is_far =
                self.far.as_mut().is_some_and(|far| std::mem::replace(&mut far.entry(line.into()).sectors, 1) == 0);
            let start = self.free_at.max(now);
            self.free_at = start + self.timing.line_interval;
            let latency = if self.cold.get_mut(line as usize).is_some_and(std::mem::take) {
                self.dram_latency
            } else if is_far {
                self.timing.far_miss
            } else {
                self.timing.near_miss
            };
            near.ready = start + latency;
        }
        near.ready
    }
}

/// Constants that an instruction names and those that `LDC` loads have a near cache each.
#[derive(Clone, Copy)]
pub enum Path {
    Immediate,
    Indexed,
}

pub struct Constants<'a> {
    timing: &'a Constant,
    near: [Cache; 2],
    /// When each piece arrives in the far cache, which holds them all.
    far: AddressMap<u64>,
    warm: bool,
}

impl<'a> Constants<'a> {
    pub fn new(timing: &'a Constant, warm: bool) -> Self {
        let near = [(); 2].map(|_| Cache::in_order(timing.near_bytes / timing.line_bytes));
        Constants { timing, near, far: AddressMap::default(), warm }
    }

    /// When the constant is in the near cache.
    pub fn read(&mut self, path: Path, address: u32, now: u64) -> u64 {
        let near = self.near[path as usize].entry((address / self.timing.line_bytes).into());
        if std::mem::replace(&mut near.sectors, 1) == 0 {
            // A launch brings its parameters with it, as `one_parameter` shows.
            let is_there = self.warm || address < constant_address(1, 0);
            let piece = u64::from(address / self.timing.fill_bytes);
            let far = if is_there { 0 } else { *self.far.entry(piece).or_insert(now + self.timing.far_miss) };
            near.ready = far.max(now + self.timing.near_miss);
        }
        near.ready
    }
}
