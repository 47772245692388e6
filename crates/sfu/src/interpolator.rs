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
pub fn interpolate(table: &[Segment], position: u32) -> i64 {
    let segment = &table[(position >> OFFSET_BITS) as usize];
    let offset = position & ((1 << OFFSET_BITS) - 1);
    segment.base
        + i64::from(segment.slope) * i64::from(offset)
        + i64::from(segment.curvature) * i64::from(truncated_square(offset))
}

/// About `offset² / 2^19`. The hardware's squarer merges each partial product with its mirror image and leaves
/// out those that weigh less than 2^19, with the carries they would have made.
const fn square_by_partial_products(offset: u32) -> u32 {
    let mut sum = 0;
    let mut bit = 10;
    while bit < OFFSET_BITS {
        if offset >> bit & 1 == 1 {
            let lower_bits = offset & ((1 << bit) - 1);
            sum += (1 << (2 * bit - 19)) + (lower_bits >> (18 - bit));
        }
        bit += 1;
    }
    sum
}

/// Every surviving partial product has a factor among the top 7 bits, so the square is linear in the low 10 bits
/// and splits into one small table for each of their nibbles. The lowest 2 bits never count.
static SQUARE_PARTS: [[[u16; 16]; 2]; 128] = {
    let mut parts = [[[0; 16]; 2]; 128];
    let mut entry = 0;
    while entry < 128 * 16 {
        let (top, nibble) = (entry / 16, entry % 16);
        let (high, low) = ((top as u32) << 10, nibble as u32);
        parts[top][0][nibble] = square_by_partial_products(high | low << 6) as u16;
        parts[top][1][nibble] = (square_by_partial_products(high | low << 2) - square_by_partial_products(high)) as u16;
        entry += 1;
    }
    parts
};

#[inline(always)]
fn truncated_square(offset: u32) -> u16 {
    let offset = offset as usize;
    let parts = &SQUARE_PARTS[offset >> 10];
    parts[0][offset >> 6 & 15] + parts[1][offset >> 2 & 15]
}
