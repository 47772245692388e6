//! An atomic of 8 or 16 bits swaps its whole word, but touches only the bytes that it changes.

use super::{Detector, touch_of};
use crate::race::Found;
use crate::race::cells::{Cells, Touch};
use crate::race::stamp::Stamp;
use warpsight_engine::Access;
use warpsight_lanes::mask_where;

impl Detector<'_> {
    /// With no narrower access in the kernel, the whole word gives the same races.
    #[inline(always)]
    pub(super) fn is_narrow_atomic(&self, access: &Access) -> bool {
        access.op.is_swap() && access.op.bytes == 4 && self.races.kernel.has_narrow_accesses
    }
}

/// Both happen before the access, while the registers still hold its operands.
#[inline(never)]
pub fn check_and_stamp(cells: &Cells, access: &Access, stamp: Stamp, block: u64, found: &mut Found) {
    for byte in 0..4 {
        let changes = |lane| (access.value(lane, 0) ^ access.value(lane, 4)) >> (8 * byte) & 0xff != 0;
        let whole = touch_of(access, access.pattern.mask & mask_where(changes), stamp);
        let touch = Touch { origin: whole.origin + byte, bytes: 1, runs: 0, ..whole };
        cells.check_write(&touch, access, block, found);
        cells.note_write(&touch, 0, false);
    }
}
