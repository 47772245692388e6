//! 8-bit floats and tf32.

use super::rounding::{canonical, from_half, power_of_two, to_whole};
use warpsight_sass::isa::{Float8, Format, Rounding};

const NAN: u32 = 0x7f;

/// E5M2 is the top of a half. E4M3 has no infinity, and one NaN.
#[inline(always)]
pub fn from_float8(bits: u32, format: Float8) -> f64 {
    match format {
        Float8::E5M2 => from_half((bits & 0xff) << 8, Format::F16),
        Float8::E4M3 if bits & NAN == NAN => f64::NAN,
        Float8::E4M3 => from_half((bits & 0x80) << 8 | (bits & 0x7f) << 7, Format::F16) * 256.0,
    }
}

/// Rounds to the nearest finite value.
#[inline(always)]
pub fn to_float8(value: f64, format: Float8) -> u32 {
    let (fraction, bias, largest) = if format == Float8::E4M3 { (3, 7, 448.0) } else { (2, 15, 57344.0) };
    let size = value.abs().min(largest);
    let exponent = ((size.to_bits() >> 52) as i32 - 1023).max(1 - bias);
    // Adding this rounds to a whole number and leaves it in the low bits, and vectorises where `as` does not.
    let steps = (size * power_of_two(fraction - exponent) + power_of_two(52)).to_bits() as u32;
    let bits = (((exponent + bias - 1) as u32) << fraction) + steps;
    if value.is_nan() { NAN } else { bits | u32::from(value.is_sign_negative()) << 7 }
}

#[inline(always)]
pub fn to_tensor32(value: f32, rounding: Rounding) -> u32 {
    let size = to_whole(f64::from(value.abs().to_bits()) / 8192.0, rounding) as u32;
    if value.is_nan() { canonical(value) & !0x1fff } else { size << 13 | value.to_bits() & 1 << 31 }
}
