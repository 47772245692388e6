//! A set-associative cache that evicts the line used least recently.

use crate::hash::mix;

const WAYS: usize = 8;

#[derive(Clone, Copy, Default)]
pub struct Line {
    /// When the last of its sectors arrives.
    pub ready: u64,
    /// A bit for each sector that is there or on its way. 0 in a line that has just been made.
    pub sectors: u8,
}

pub struct Cache {
    /// A tag is its line's number plus 1. Each set has the line used last first.
    sets: Vec<[(u64, Line); WAYS]>,
    hashed: bool,
}

impl Cache {
    /// Consecutive lines go to consecutive sets.
    pub fn in_order(lines: u32) -> Cache {
        Cache { sets: vec![Default::default(); (lines as usize / WAYS).max(1)], hashed: false }
    }

    pub fn hashed(lines: u32) -> Cache {
        Cache { hashed: true, ..Cache::in_order(lines) }
    }

    /// Finds the line, or makes room for it.
    pub fn entry(&mut self, line: u64) -> &mut Line {
        let count = self.sets.len() as u64;
        // Each turn of the sets starts somewhere else, which spreads strides and leaves dense data even.
        let start = if self.hashed { mix(line / count) >> 32 } else { 0 };
        let set = &mut self.sets[((line + start) % count) as usize];
        if set[0].0 != line + 1 {
            let found = set.iter().position(|way| way.0 == line + 1);
            let way = found.map_or((line + 1, Line::default()), |way| set[way]);
            set.copy_within(..found.unwrap_or(WAYS - 1), 1);
            set[0] = way;
        }
        &mut set[0].1
    }

    pub fn clear(&mut self) {
        self.sets.fill(Default::default());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_hits_if_it_fits_and_misses_if_it_is_twice_the_size() {
        for new in [Cache::in_order, Cache::hashed] {
            let hits = |lines: u64| {
                let mut cache = new(64);
                (0..2 * lines).filter(|turn| std::mem::replace(&mut cache.entry(turn % lines).sectors, 1) == 1).count()
            };
            assert_eq!([hits(64), hits(128)], [64, 0]);
        }
    }
}
