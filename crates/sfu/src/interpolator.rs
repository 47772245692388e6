//! The quadratic interpolator that all the functions share.

/// Coefficients and sums are fixed-point numbers with this many fraction bits.
pub const SUM_FRACTION_BITS: u32 = 40;
/// The width of a position within a segment.
pub const OFFSET_BITS: u32 = 17;

pub struct Segment {
    base: i64,
    slope: i32,
    curvature: i32,
}

impl Segment {
    pub const fn new(base: i64, slope: i32, curvature: i32) -> Self {
        Self { base, slope, curvature }
    }
}

/// Evaluates a table at `position`: a segment number followed by `OFFSET_BITS` bits of offset.
#[inline(always)]
pub fn interpolate<const SEGMENTS: usize>(table: &[Segment; SEGMENTS], position: u32) -> i64 {
    let segment = &table[((position >> OFFSET_BITS) as usize).min(SEGMENTS - 1)];
    let offset = position & ((1 << OFFSET_BITS) - 1);
    segment.base
        + i64::from(segment.slope) * i64::from(offset)
        + i64::from(segment.curvature) * i64::from(truncated_square(offset))
}

/// About `offset² / 2^19`. The hardware's squarer merges each partial product with its mirror image and leaves
/// out those that weigh less than 2^19, with the carries they would have made.
#[inline(always)]
fn truncated_square(offset: u32) -> u32 {
    let mut sum = 0;
    for bit in 10..OFFSET_BITS {
        let lower_bits = offset & ((1 << bit) - 1);
        let products = (1 << (2 * bit - 19)) + (lower_bits >> (18 - bit));
        sum += if offset >> bit & 1 == 1 { products } else { 0 };
    }
    sum
}
