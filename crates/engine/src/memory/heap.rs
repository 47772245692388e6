//! What `malloc` and `new` give to device code.

use super::{Allocation, AllocationKind};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard};

const ALIGNMENT: u64 = 16;
/// Left unused after each block, so that running off its end is noticed. A GPU's own heap spends about as much.
const GAP: u64 = 64;

pub struct Heap {
    /// Twice the limit, and used in a circle, so that a stale pointer is recognised for long.
    pub range: Range<u64>,
    blocks: Mutex<Blocks>,
}

#[derive(Clone)]
struct Blocks {
    by_start: BTreeMap<u64, Allocation>,
    next: u64,
    available: u64,
}

fn room_for(bytes: u64) -> u64 {
    bytes.next_multiple_of(ALIGNMENT) + GAP
}

impl Heap {
    pub fn new(range: Range<u64>) -> Heap {
        let blocks = Blocks { by_start: BTreeMap::new(), next: range.start, available: (range.end - range.start) / 2 };
        Heap { range, blocks: Mutex::new(blocks) }
    }

    fn lock(&self) -> MutexGuard<'_, Blocks> {
        self.blocks.lock().expect("no holder panics")
    }

    /// Forgets all that `work` allocates and frees.
    pub fn restored_after<T>(&self, work: impl FnOnce() -> T) -> T {
        let before = self.lock().clone();
        let result = work();
        *self.lock() = before;
        result
    }

    pub fn allocate(&self, bytes: u64) -> Option<u64> {
        let blocks = &mut *self.lock();
        let room = (bytes < blocks.available).then(|| room_for(bytes)).filter(|&room| room <= blocks.available)?;
        let gap_from = |mut start: u64| {
            let earlier = blocks.by_start.range(..start).next_back();
            for taken in
                earlier.into_iter().chain(blocks.by_start.range(start..)).map(|(_, it)| it).filter(|it| !it.freed)
            {
                if start + room <= taken.start {
                    break;
                }
                start = start.max(taken.start + room_for(taken.bytes));
            }
            (start + room <= self.range.end).then_some(start)
        };
        let start = gap_from(blocks.next).or_else(|| gap_from(self.range.start))?;
        blocks.by_start.extract_if(start..start + room, |_, _| true).for_each(drop);
        blocks.by_start.insert(start, Allocation { start, bytes, kind: AllocationKind::Heap, freed: false });
        (blocks.next, blocks.available) = (start + room, blocks.available - room);
        Some(start)
    }

    /// Returns false unless a live block starts there.
    pub fn free(&self, start: u64) -> bool {
        let blocks = &mut *self.lock();
        let Some(block) = blocks.by_start.get_mut(&start).filter(|block| !block.freed) else { return false };
        block.freed = true;
        blocks.available += room_for(block.bytes);
        true
    }

    /// The block, live or freed, that an address in the heap lies in or follows.
    pub fn block_at(&self, address: u64) -> Option<Allocation> {
        self.range.contains(&address).then(|| Some(self.lock().by_start.range(..=address).next_back()?.1.clone()))?
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn live_blocks_never_overlap_however_the_heap_is_churned() {
        let (heap, mut random, mut live) =
            (Heap::new(4096..4096 + (1 << 14)), fastrand::Rng::with_seed(1), Vec::<Range<u64>>::new());
        for _ in 0..5000 {
            let bytes = random.u64(1..600);
            match heap.allocate(bytes) {
                Some(start) => {
                    assert!(
                        start % ALIGNMENT == 0 && live.iter().all(|it| it.end <= start || start + bytes <= it.start)
                    );
                    live.push(start..start + bytes);
                }
                None => {
                    let start = live.swap_remove(random.usize(..live.len())).start;
                    assert!(heap.free(start) && !heap.free(start) && heap.block_at(start).unwrap().freed);
                }
            }
        }
        assert_eq!(heap.allocate(u64::MAX), None);
    }
}
