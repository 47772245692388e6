//! Halves and bfloat16 through single precision, for rounding to nearest. [`super::rounding`] is their oracle.

use super::rounding::HALF_NAN;

const SIGN: u32 = 1 << 31;
/// From a half's exponent to a single's.
const REBIAS: u32 = (127 - 15) << 23;
const LEAST_NORMAL_HALF: u32 = REBIAS + (1 << 23);

#[inline(always)]
pub fn widen<const BFLOAT: bool>(bits: u32) -> f32 {
    if BFLOAT {
        return f32::from_bits(bits << 16);
    }
    let size = bits & 0x7fff;
    let denormal = (size as i32 as f32 / (1 << 24) as f32).to_bits();
    let normal = (size << 13) + if size < 0x7c00 { REBIAS } else { 2 * REBIAS };
    f32::from_bits(if size < 0x400 { denormal } else { normal } | (bits << 16 & SIGN))
}

#[inline(always)]
pub fn narrow<const BFLOAT: bool>(value: f32) -> u32 {
    let size = value.to_bits() & !SIGN;
    let rounded = if BFLOAT {
        (size + 0x7fff + (size >> 16 & 1)) >> 16
    } else {
        // A half's least denormal is the last bit of 0.5.
        let denormal = (value.abs() + 0.5).to_bits().wrapping_sub(0.5f32.to_bits());
        let normal = (size.wrapping_sub(REBIAS).wrapping_add(0xfff + (size >> 13 & 1)) >> 13).min(0x7c00);
        if size < LEAST_NORMAL_HALF { denormal } else { normal }
    };
    if value.is_nan() { HALF_NAN } else { rounded | (value.to_bits() & SIGN) >> 16 }
}

/// Set in a result of [`multiply_add`] that is not to be used.
pub const OUT_OF_RANGE: u32 = 1 << 16;

/// The product of two halves is exact in a single, and the sum is rounded to odd, if both are well within its range.
#[inline(always)]
pub fn multiply_add<const BFLOAT: bool>(a: u32, b: u32, c: u32) -> u32 {
    const TINY: f32 = f32::from_bits(27 << 23);
    const HUGE: f32 = f32::from_bits(252 << 23);
    let (a, b, c) = (widen::<BFLOAT>(a), widen::<BFLOAT>(b), widen::<BFLOAT>(c));
    let product = a * b;
    let sum = product + c;
    let from_c = sum - product;
    let error = (product - (sum - from_c)) + (c - from_c);
    let inexact = error != 0.0;
    let rounded_away = inexact & ((error.to_bits() ^ sum.to_bits()) & SIGN != 0);
    let odd = sum.to_bits().wrapping_sub(rounded_away.into()) | u32::from(inexact);
    let is_exact_product = (product.abs() >= TINY) | (a == 0.0) | (b == 0.0);
    let is_in_range = is_exact_product & (product.abs() < HUGE) & (c.abs() < HUGE);
    narrow::<BFLOAT>(f32::from_bits(odd)) | if is_in_range { 0 } else { OUT_OF_RANGE }
}

#[cfg(test)]
mod tests {
    use super::super::rounding::{from_half, odd_sum, to_half};
    use super::*;
    use warpsight_sass::isa::{Format, Rounding::Nearest};

    fn agrees_with_doubles<const BFLOAT: bool>(format: Format) {
        let mut random = fastrand::Rng::with_seed(1);
        for bits in 0..=0xffff {
            let (ours, exact) = (widen::<BFLOAT>(bits), from_half(bits, format));
            assert!(f64::from(ours).to_bits() == exact.to_bits() || ours.is_nan() && exact.is_nan(), "{bits:x}");

            let tie = if BFLOAT { 0x8000 } else { 0x1000 };
            let near = [tie - 1, tie, tie + 1, random.u32(..)].map(|step| ours.to_bits().wrapping_add(step));
            for value in near.map(f32::from_bits).into_iter().chain([ours, ours / 2.0]) {
                assert_eq!(narrow::<BFLOAT>(value), to_half(value.into(), format, Nearest), "{value:e}");
            }

            let b = random.u32(..=0xffff);
            let product = exact * from_half(b, format);
            let close = to_half(-product, format, Nearest).wrapping_add(random.u32(..0x1000)) & 0xffff;
            for c in [random.u32(..=0xffff), close, to_half(-product, format, Nearest), 0, 0x8000, 1] {
                let ours = multiply_add::<BFLOAT>(bits, b, c);
                let expected = to_half(odd_sum(product, from_half(c, format), Nearest), format, Nearest);
                assert!(ours == expected || ours & OUT_OF_RANGE != 0, "{bits:x} {b:x} {c:x}");
            }
        }
        assert_eq!(multiply_add::<BFLOAT>(0x4000, 0, 0x4000), 0x4000);
    }

    #[test]
    fn both_formats_agree_with_arithmetic_in_doubles() {
        agrees_with_doubles::<false>(Format::F16);
        agrees_with_doubles::<true>(Format::BF16);
    }
}
