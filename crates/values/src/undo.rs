//! What global memory held before a block wrote to it.

use warpsight_engine::{Access, Memory};
use warpsight_lanes::each;

#[derive(Default)]
pub struct UndoLog {
    /// The address and the length of each piece of `bytes`, oldest first.
    pieces: Vec<(u64, u32)>,
    bytes: Vec<u8>,
}

impl UndoLog {
    /// Comes before the access.
    #[inline(always)]
    pub fn note(&mut self, access: &Access) {
        let width = u32::from(access.op.bytes);
        if access.pattern.span <= access.pattern.mask.count_ones() * width {
            return self.note_piece(access, 0, access.pattern.span);
        }
        for lane in each(access.pattern.mask) {
            self.note_piece(access, access.pattern.offsets[lane], width);
        }
    }

    #[inline(always)]
    fn note_piece(&mut self, access: &Access, offset: u32, length: u32) {
        self.pieces.push((access.origin + u64::from(offset), length));
        access.copy_held(offset..offset + length, &mut self.bytes);
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.bytes.len() + size_of_val(&self.pieces[..])
    }

    pub fn clear(&mut self) {
        self.pieces.clear();
        self.bytes.clear();
    }

    /// Puts the old bytes back, and returns the log that undoes that.
    pub fn roll_back(&self, memory: &Memory) -> UndoLog {
        let mut redo = UndoLog::default();
        let mut end = self.bytes.len();
        for &(address, length) in self.pieces.iter().rev() {
            end -= length as usize;
            let Some(allocation) = memory.holding(address, 1) else { continue };
            // A narrow atomic takes the whole word in which a buffer ends.
            let length = u64::from(length).min(allocation.range().end - address);
            redo.pieces.push((address, length as u32));
            redo.bytes.extend(memory.read(address, length).expect("the allocation holds these bytes"));
            memory.write(address, &self.bytes[end..end + length as usize]);
        }
        redo
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use warpsight_engine::AllocationKind;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), cases: 32, ..ProptestConfig::default() })]

        #[test]
        fn overlapping_writes_are_undone_and_redone(writes in prop::collection::vec((0..24u64, 1..8u32, 1..255u8), 0..12)) {
            let mut memory = Memory::within(1 << 20, 1 << 20).unwrap();
            let start = memory.allocate(32, AllocationKind::Device).unwrap();
            let mut log = UndoLog::default();
            for (offset, length, byte) in writes {
                log.pieces.push((start + offset, length));
                log.bytes.extend(memory.read(start + offset, length.into()).unwrap());
                memory.write(start + offset, &vec![byte; length as usize]);
            }
            let written = memory.read(start, 32);
            let redo = log.roll_back(&memory);
            prop_assert_eq!(memory.read(start, 32), Some(vec![0; 32]));
            redo.roll_back(&memory);
            prop_assert_eq!(memory.read(start, 32), written);
        }
    }
}
