//! Each function's argument reduction and special cases.

use crate::format::{DoubleHighWord, Format, NAN, SIGN, Single};
use crate::interpolator::{OFFSET_BITS, SUM_FRACTION_BITS, interpolate};
use crate::tables;

const SUM_ONE: i64 = 1 << SUM_FRACTION_BITS;
const FRACTION_MASK: u32 = (1 << 23) - 1;

/// `MUFU.RCP`: 1/x.
#[inline(always)]
pub fn rcp(x: u32) -> u32 {
    Single::reciprocal(x)
}

/// `MUFU.RCP64H`: 1/x, from the high word of a double to the high word of a double.
#[inline(always)]
pub fn rcp64h(x: u32) -> u32 {
    DoubleHighWord::reciprocal(x)
}

/// `MUFU.RSQ`: 1/√x.
#[inline(always)]
pub fn rsq(x: u32) -> u32 {
    Single::reciprocal_root(x)
}

/// `MUFU.RSQ64H`: 1/√x, from the high word of a double to the high word of a double.
#[inline(always)]
pub fn rsq64h(x: u32) -> u32 {
    DoubleHighWord::reciprocal_root(x)
}

impl<const FRACTION_BITS: u32> Format<FRACTION_BITS> {
    #[inline(always)]
    fn reciprocal(x: u32) -> u32 {
        if Self::is_nan(x) {
            return NAN;
        }
        if Self::is_zero(x) {
            return x & SIGN | Self::INFINITY;
        }
        // With 128 segments only 16 bits are left for the offset. Infinity needs no case: it underflows.
        let position = Self::fraction(x) << 1;
        let sum = if position == 0 { SUM_ONE } else { interpolate(&tables::RCP, position) };
        x & SIGN | Self::from_sum(sum, -Self::exponent(x))
    }

    #[inline(always)]
    fn reciprocal_root(x: u32) -> u32 {
        if Self::is_zero(x) {
            return x & SIGN | Self::INFINITY;
        }
        if x >= Self::INFINITY {
            return if x == Self::INFINITY { 0 } else { NAN };
        }
        let position = Self::root_position(x);
        let sum = if position == 0 { SUM_ONE } else { interpolate(&tables::RSQ, position) };
        Self::from_sum(sum, -(Self::exponent(x) >> 1))
    }

    /// The tables of the roots span [1, 4): even exponents first, then odd ones.
    #[inline(always)]
    fn root_position(x: u32) -> u32 {
        (Self::exponent(x) as u32 & 1) << 23 | Self::fraction(x)
    }
}

/// `MUFU.SQRT`: √x.
#[inline(always)]
pub fn sqrt(x: u32) -> u32 {
    if Single::is_zero(x) {
        return x & SIGN;
    }
    if x >= Single::INFINITY {
        return if x == Single::INFINITY { x } else { NAN };
    }
    Single::from_sum(interpolate(&tables::SQRT, Single::root_position(x)), Single::exponent(x) >> 1)
}

/// `MUFU.EX2`: 2^x.
#[inline(always)]
pub fn ex2(x: u32) -> u32 {
    let negative = x & SIGN != 0;
    if Single::is_nan(x) {
        return NAN;
    }
    if Single::exponent(x) >= 7 {
        return if negative { 0 } else { Single::INFINITY };
    }
    let magnitude = Single::to_fixed(x, 23);
    // Negation is a ones' complement, one unit too low, except for whole numbers.
    let negated = (!magnitude).wrapping_add(u32::from(magnitude & FRACTION_MASK == 0));
    let fixed = if negative { negated } else { magnitude };
    Single::from_sum(interpolate(&tables::EX2, fixed & FRACTION_MASK), fixed as i32 >> 23)
}

/// `MUFU.LG2`: log₂ x.
#[inline(always)]
pub fn lg2(x: u32) -> u32 {
    /// The exponent is added in a word that has only 36 fraction bits.
    const DROPPED_BITS: i64 = (1 << (SUM_FRACTION_BITS - 36)) - 1;
    if Single::is_zero(x) {
        return SIGN | Single::INFINITY;
    }
    if x >= Single::INFINITY {
        return if x == Single::INFINITY { x } else { NAN };
    }
    if x == Single::ONE {
        return 0;
    }
    let sum = i64::from(Single::exponent(x)) * SUM_ONE + interpolate(&tables::LG2, Single::fraction(x));
    let (sign, magnitude) = if sum < 0 { (SIGN, !sum) } else { (0, sum) };
    sign | Single::from_sum(magnitude & !DROPPED_BITS, 0)
}

/// `MUFU.SIN`: sin 2πx. The argument is in revolutions.
#[inline(always)]
pub fn sin(x: u32) -> u32 {
    sine_wave(x, 0, x & SIGN)
}

/// `MUFU.COS`: cos 2πx. The argument is in revolutions.
#[inline(always)]
pub fn cos(x: u32) -> u32 {
    sine_wave(x, 1, 0)
}

/// The sine of `|x|` revolutions plus `quadrants_ahead` right angles, with `sign` flipped in.
#[inline(always)]
fn sine_wave(x: u32, quadrants_ahead: u32, sign: u32) -> u32 {
    if x & !SIGN >= Single::INFINITY {
        return NAN;
    }
    let angle = Single::to_fixed(x, 25);
    let quadrant = (angle >> 23) + quadrants_ahead;
    let position = if quadrant & 1 == 0 { angle } else { !angle } & FRACTION_MASK;
    (sign ^ (quadrant >> 1 << 31)) | Single::from_sum(interpolate(&tables::SIN, position), 0)
}

/// `MUFU.TANH`: tanh x. Unlike the other functions, it keeps denormals.
#[inline(always)]
pub fn tanh(x: u32) -> u32 {
    const LOWEST_EXPONENT: i32 = -8;
    /// The first segment of each binade and the log₂ of its number of segments.
    const BINADES: [(u32, u32); 11] =
        [(0, 0), (1, 0), (2, 0), (3, 1), (5, 1), (7, 2), (11, 2), (15, 2), (19, 3), (27, 4), (43, 3)];
    let Ok(binade) = usize::try_from(Single::exponent(x) - LOWEST_EXPONENT) else {
        return x;
    };
    let Some(&(first_segment, segment_bits)) = BINADES.get(binade) else {
        return if Single::is_nan(x) { NAN } else { x & SIGN | Single::ONE };
    };
    let position = (first_segment << OFFSET_BITS) + (Single::fraction(x) >> (23 - OFFSET_BITS - segment_bits));
    x & SIGN | Single::from_sum(interpolate(&tables::TANH, position), 0)
}
