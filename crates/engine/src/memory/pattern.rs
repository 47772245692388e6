//! How a warp's addresses lie relative to each other.
//!
//! Most instructions repeat one pattern at moving origins. So each remembers its last, with its
//! extent and the quickest way to move its data, and observers remember its cost.

use warpsight_lanes::{Mask, Row, mask_where, vectorized};

pub(super) const HALF: usize = 16;

#[derive(Clone, Debug, Default)]
pub struct Pattern {
    /// Bytes from the lowest address. 0 in idle lanes.
    pub offsets: Row,
    pub mask: Mask,
    /// From the lowest address to the end of the highest access.
    pub span: u32,
    /// Changes whenever the pattern does. Never 0.
    pub version: u64,
    /// Of each lane's access.
    pub(crate) bytes: u8,
    /// The offset of the lowest lane.
    pub(crate) lead: u32,
    /// Every bit that is set in an offset.
    pub(crate) bits: u32,
    pub(crate) halves: [Shape; 2],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Shape {
    /// All 16 lanes, one after another from this offset.
    Run(u32),
    /// Every active lane at this offset.
    Same(u32),
    #[default]
    Scattered,
}

impl Pattern {
    /// Takes on the pattern of these 32-bit addresses, and returns the lowest.
    #[inline(always)]
    pub(crate) fn follow(&mut self, addresses: &Row, mask: Mask, bytes: u8) -> u32 {
        let (lowest, wraps) = addresses.first(mask).overflowing_sub(self.lead);
        let moved = mask_where(|lane| addresses[lane].wrapping_sub(lowest) != self.offsets[lane]) & mask;
        if mask == self.mask && bytes == self.bytes && moved == 0 && !wraps && lowest.checked_add(self.span).is_some() {
            return lowest;
        }
        self.change(addresses, mask, bytes)
    }

    #[inline(never)]
    fn change(&mut self, addresses: &Row, mask: Mask, bytes: u8) -> u32 {
        vectorized(
            #[inline(always)]
            || self.analyse(addresses, mask, bytes),
        )
    }

    #[inline(always)]
    fn analyse(&mut self, addresses: &Row, mask: Mask, bytes: u8) -> u32 {
        let lowest = addresses.select(mask, &Row::splat(!0)).0.into_iter().fold(!0, u32::min);
        let offsets = addresses.map(|address| address.wrapping_sub(lowest)).select(mask, &Row::ZERO);
        *self = Pattern {
            offsets,
            mask,
            span: offsets.0.into_iter().fold(0, u32::max).saturating_add(bytes.into()),
            version: self.version + 1,
            bytes,
            lead: offsets.first(mask),
            bits: offsets.0.into_iter().fold(0, |bits, offset| bits | offset),
            halves: [shape(&offsets, mask & 0xffff, bytes), shape(&offsets, mask & !0xffff, bytes)],
        };
        lowest
    }

    /// The lanes of each half of the warp in which they all follow each other with no gap.
    #[inline(always)]
    pub fn runs(&self) -> Mask {
        let lanes = |half: usize| if let Shape::Run(_) = self.halves[half] { 0xffff << (half * HALF) } else { 0 };
        lanes(0) | lanes(1)
    }

    /// Whether all 32 lanes follow each other with no gap.
    #[inline(always)]
    pub fn is_contiguous(&self) -> bool {
        matches!(self.halves, [Shape::Run(0), Shape::Run(middle)] if 2 * middle == self.span)
    }
}

#[inline(always)]
fn shape(offsets: &Row, half: Mask, bytes: u8) -> Shape {
    let start = offsets.first(half);
    let in_run = mask_where(|lane| offsets[lane].wrapping_sub(start) == (lane % HALF) as u32 * u32::from(bytes));
    if (in_run & half).count_ones() == HALF as u32 {
        Shape::Run(start)
    } else if offsets.equal_to(start) & half == half {
        Shape::Same(start)
    } else {
        Shape::Scattered
    }
}
