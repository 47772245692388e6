//! Rounding in any direction and to any format, from round-to-nearest host arithmetic.
//!
//! A result is first made exact or rounded to odd in a double (Boldo and Melquiond, 2008). Rounding
//! that to a format at least two bits narrower equals rounding the exact result once.

use warpsight_sass::isa::{Format, Rounding};

/// The only NaN that single and half precision arithmetic gives.
pub const SINGLE_NAN: u32 = 0x7fff_ffff;
pub const HALF_NAN: u32 = 0x7fff;

#[inline(always)]
pub fn canonical(value: f32) -> u32 {
    if value.is_nan() { SINGLE_NAN } else { value.to_bits() }
}

#[inline(always)]
pub fn flushed(value: f32, flush: bool) -> f32 {
    let bits = value.to_bits();
    f32::from_bits(if flush & (bits & 0x7f80_0000 == 0) { bits & 1 << 31 } else { bits })
}

/// Clamps to 0..=1, with NaN and -0 becoming 0.
#[inline(always)]
pub fn saturated(value: f64) -> f64 {
    if value > 0.0 { value.min(1.0) } else { 0.0 }
}

/// The nearest double to `a + b`, and what it leaves out.
#[inline(always)]
pub fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let from_b = sum - a;
    (sum, (a - (sum - from_b)) + (b - from_b))
}

/// `a + b`, rounded to odd. `rounding` decides only the sign of a zero.
#[inline(always)]
pub fn odd_sum(a: f64, b: f64, rounding: Rounding) -> f64 {
    let (sum, error) = two_sum(a, b);
    let (bits, inexact) = (sum.to_bits(), error.abs() > 0.0);
    let truncated = bits - u64::from(inexact & (error.is_sign_negative() != sum.is_sign_negative()));
    let cancelled = (sum == 0.0) & (rounding == Rounding::Down);
    f64::from_bits(if cancelled { (a.to_bits() | b.to_bits()) & 1 << 63 } else { truncated | u64::from(inexact) })
}

/// Whether an inexact value of this sign rounds away from zero, when the direction is fixed.
#[inline(always)]
fn rounds_away(negative: bool, rounding: Rounding) -> bool {
    (negative & (rounding == Rounding::Down)) | (!negative & (rounding == Rounding::Up))
}

/// The change in its bits that takes `nearest` to the neighbour that `rounding` wants.
#[inline(always)]
pub fn correction(negative: bool, too_small: bool, too_large: bool, rounding: Rounding) -> i32 {
    let (away, fixed) = (rounds_away(negative, rounding), rounding != Rounding::Nearest);
    i32::from(too_small & away) - i32::from(too_large & !away & fixed)
}

#[inline(always)]
pub fn to_single(value: f64, rounding: Rounding) -> f32 {
    let nearest = value as f32;
    let (size, wanted) = (f64::from(nearest).abs(), value.abs());
    let step = correction(value.is_sign_negative(), size < wanted, size > wanted, rounding);
    f32::from_bits(nearest.to_bits().wrapping_add_signed(step))
}

#[inline(always)]
pub fn to_whole(value: f64, rounding: Rounding) -> f64 {
    match rounding {
        Rounding::Nearest => value.round_ties_even(),
        Rounding::Zero => value.trunc(),
        Rounding::Down => value.floor(),
        Rounding::Up => value.ceil(),
    }
}

#[inline(always)]
pub fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// Fraction bits and exponent bias of a 16-bit format.
#[inline(always)]
fn half_shape(format: Format) -> (i32, i32) {
    if format == Format::F16 { (10, 15) } else { (7, 127) }
}

#[inline(always)]
pub fn half_infinity(format: Format) -> u32 {
    if format == Format::F16 { 0x7c00 } else { 0x7f80 }
}

#[inline(always)]
pub fn from_half(bits: u32, format: Format) -> f64 {
    let ((fraction, bias), size) = (half_shape(format), bits & 0x7fff);
    let (exponent, infinity) = ((size >> fraction).max(1), half_infinity(format));
    let finite = f64::from(size - ((exponent - 1) << fraction)) * power_of_two(exponent as i32 - bias - fraction);
    let special = f64::INFINITY.to_bits() | u64::from(size.wrapping_sub(infinity)) << (52 - fraction);
    f64::from_bits((if size < infinity { finite.to_bits() } else { special }) | u64::from(bits >> 15 & 1) << 63)
}

#[inline(always)]
pub fn to_half(value: f64, format: Format, rounding: Rounding) -> u32 {
    let (fraction, bias) = half_shape(format);
    let exponent = ((value.to_bits() >> 52 & 0x7ff) as i32 - 1023).clamp(1 - bias, bias + 1);
    let steps = to_whole(value * power_of_two(fraction - exponent), rounding).abs().min(4096.0);
    let size = (((exponent + bias - 1) as u32) << fraction) + steps as u32;
    let overflows = (rounding == Rounding::Nearest) | rounds_away(value < 0.0, rounding) | value.is_infinite();
    let size = size.min(half_infinity(format) - u32::from(!overflows));
    if value.is_nan() { HALF_NAN } else { size | u32::from(value.is_sign_negative()) << 15 }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use rustc_apfloat::ieee::{Double, Half, Single};
    use rustc_apfloat::{Float, FloatConvert};

    fn any_rounding() -> impl Strategy<Value = Rounding> {
        prop::sample::select(&[Rounding::Nearest, Rounding::Zero, Rounding::Down, Rounding::Up][..])
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 20_000, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_fused_multiply_add_rounds_once(a: f32, b: f32, c: f32, rounding in any_rounding()) {
            let soft = |value: f32| Single::from_bits(value.to_bits().into());
            let expected = soft(a).mul_add_r(soft(b), soft(c), super::super::float::soft_rounding(rounding)).value;
            let got = to_single(odd_sum(f64::from(a) * f64::from(b), c.into(), rounding), rounding);
            prop_assume!(!expected.is_nan());
            prop_assert_eq!(u128::from(got.to_bits()), expected.to_bits());
        }

        #[test]
        fn halves_round_like_soft_floats(fraction in -2.0..2.0f64, exponent in -30..20, rounding in any_rounding()) {
            let value = fraction * power_of_two(exponent);
            let soft = Double::from_bits(value.to_bits().into());
            let expected: Half = soft.convert_r(super::super::float::soft_rounding(rounding), &mut false).value;
            let bits = to_half(value, Format::F16, rounding);
            prop_assert_eq!(u128::from(bits), expected.to_bits());
            prop_assert_eq!(to_half(from_half(bits, Format::F16), Format::F16, rounding), bits);
        }
    }
}
