//! The two floating-point layouts that the unit reads and writes.

use crate::interpolator::SUM_FRACTION_BITS;

pub const SIGN: u32 = 0x8000_0000;
/// The only NaN that the unit produces, in both layouts.
pub const NAN: u32 = 0x7fff_ffff;

/// A sign bit, an exponent and `FRACTION_BITS` bits of fraction in one word.
pub struct Format<const FRACTION_BITS: u32>;
pub type Single = Format<23>;
pub type DoubleHighWord = Format<20>;

impl<const FRACTION_BITS: u32> Format<FRACTION_BITS> {
    const BIAS: i32 = (1 << (30 - FRACTION_BITS)) - 1;
    pub const MIN_NORMAL: u32 = 1 << FRACTION_BITS;
    pub const ONE: u32 = (Self::BIAS as u32) << FRACTION_BITS;
    pub const INFINITY: u32 = SIGN - Self::MIN_NORMAL;

    /// The unbiased exponent.
    #[inline(always)]
    pub fn exponent(x: u32) -> i32 {
        ((x & !SIGN) >> FRACTION_BITS) as i32 - Self::BIAS
    }

    /// The fraction, widened to 23 bits.
    #[inline(always)]
    pub fn fraction(x: u32) -> u32 {
        (x & (Self::MIN_NORMAL - 1)) << (23 - FRACTION_BITS)
    }

    /// True of denormals too, which the unit reads as zeros.
    #[inline(always)]
    pub fn is_zero(x: u32) -> bool {
        x & !SIGN < Self::MIN_NORMAL
    }

    #[inline(always)]
    pub fn is_nan(x: u32) -> bool {
        x & !SIGN > Self::INFINITY
    }

    /// The low 32 bits of `|x| * 2^fraction_bits`, truncated.
    #[inline(always)]
    pub fn to_fixed(x: u32, fraction_bits: i32) -> u32 {
        let significand = u64::from(Self::fraction(x) | 1 << 23) << 32;
        let shift = 32 + 23 - fraction_bits - Self::exponent(x);
        (significand >> shift.clamp(0, 63)) as u32
    }

    /// `sum * 2^scale` for a non-negative interpolator sum, truncated, and zero if that is denormal.
    #[inline(always)]
    pub fn from_sum(sum: i64, scale: i32) -> u32 {
        let leading_bit = (sum as u64 | 1).ilog2();
        let significand = ((sum as u64) << (63 - leading_bit) >> (63 - FRACTION_BITS)) as u32;
        let exponent = leading_bit as i32 - SUM_FRACTION_BITS as i32 + scale + Self::BIAS;
        if sum == 0 || exponent <= 0 { 0 } else { ((exponent as u32 - 1) << FRACTION_BITS) + significand }
    }
}
