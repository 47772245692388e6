//! The instruction and constant caches.

use super::cache::Cache;
use crate::hash::AddressMap;
use crate::step::constant_address;
use warpsight_gpu::timing::{Constant, Fetch};

pub const CODE_LINE_BYTES: u32 = 128;

pub struct Instructions<'a> {
    timing: &'a Fetch,
    near: Cache,
    /// `None` if the code fits it. A launch finds its code there, as `code_cold` and `jumps_cold` show.
    far: Option<Cache>,
    lines: u32,
}

impl<'a> Instructions<'a> {
    pub fn new(timing: &'a Fetch, code_bytes: u32) -> Self {
        let lines = code_bytes.div_ceil(CODE_LINE_BYTES);
        let near = Cache::in_order((timing.near_bytes / CODE_LINE_BYTES).min(lines.next_power_of_two()));
        let far = (code_bytes > timing.far_bytes).then(|| Cache::in_order(timing.far_bytes / CODE_LINE_BYTES));
        Instructions { timing, near, far, lines }
    }

    /// When the line that a warp enters is there. The lines after it are fetched too.
    pub fn fetch(&mut self, line: u32, now: u64, jumped: bool) -> u64 {
        let last = line + self.timing.lines_ahead;
        for ahead in if jumped { line + 1 } else { last }..=last.min(self.lines.saturating_sub(1)) {
            self.request(ahead, now);
        }
        self.request(line, now)
    }

    fn request(&mut self, line: u32, now: u64) -> u64 {
        let near = self.near.entry(line.into());
        if std::mem::replace(&mut near.sectors, 1) == 0 {
            let is_far =
                self.far.as_mut().is_some_and(|far| std::mem::replace(&mut far.entry(line.into()).sectors, 1) == 0);
            near.ready = now + if is_far { self.timing.far_miss } else { self.timing.near_miss };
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
