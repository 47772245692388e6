//! Remembers what an observer has worked out from a site's lane pattern.

use crate::Access;

/// A loop often moves one pattern along in small steps. So once that is seen, a result is kept for each alignment.
#[derive(Clone, Default)]
pub struct ByPattern<T> {
    /// A power of two of them.
    entries: Vec<Entry<T>>,
}

#[derive(Clone, Default)]
struct Entry<T> {
    version: u64,
    /// The origin's place within the unit, and the unit.
    alignment: (u32, u32),
    value: T,
}

impl<T: Default> ByPattern<T> {
    /// `work_out` must depend only on the pattern, and on the origin's place in a `unit`, which is a power of two.
    #[inline(always)]
    pub fn get(&mut self, access: &Access, unit: u32, work_out: impl FnOnce(&mut T)) -> &T {
        let (version, skew) = (access.pattern.version, access.origin as u32 & (unit - 1));
        let width_shift = access.op.bytes.trailing_zeros();
        let alignments = (unit as usize >> width_shift).max(1);
        if self.entries.is_empty() {
            self.grow(1);
        } else if self.entries.len() < alignments {
            let first = &self.entries[0];
            if first.version == version && first.alignment.0 != skew {
                self.grow(alignments);
            }
        }
        let index = (skew as usize >> width_shift) & (self.entries.len() - 1);
        let entry = &mut self.entries[index];
        if (entry.version, entry.alignment) != (version, (skew, unit)) {
            entry.version = version;
            entry.alignment = (skew, unit);
            work_out(&mut entry.value);
        }
        &entry.value
    }

    #[cold]
    fn grow(&mut self, count: usize) {
        self.entries.resize_with(count, Entry::default);
    }
}
