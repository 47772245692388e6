use super::Handler;
use super::integer::field;
use super::narrow::{from_float8, to_float8, to_tensor32};
use super::quick_half;
use super::rounding::*;
use crate::registers::{Dst, Layout};
use warpsight_sass::isa::ConvertOp::*;
use warpsight_sass::isa::Format::*;
use warpsight_sass::isa::*;

pub fn convert(op: ConvertOp, l: &mut Layout) -> Handler {
    match op {
        Resize { dst, src, to: F64, from: F32, mode } => {
            let src = l.single(src);
            lanewise!(l.wide_dst(dst), [src] => f64::from(flushed(src, mode.flush)).to_bits())
        }
        Resize { dst, src, to: F32, from: F64, mode } => {
            let src = l.double(src);
            lanewise!(l.dst(dst), [src] => flushed(to_single(src, mode.rounding), mode.flush).to_bits())
        }
        Resize { dst, src, to, from: F64, mode } if to != F64 => {
            let src = l.double(src);
            lanewise!(l.dst(dst), [src] => if src.is_nan() { narrowed_nan(src, to) } else { to_half(src, to, mode.rounding) })
        }
        Resize { dst, src, to, from, mode } => {
            let src = l.float_bits(src, from);
            lanewise!(result(dst, to == F64, l), [src] => encode(decode(src, from, mode.flush), to, mode.rounding))
        }
        RoundToWhole { dst, src, format: F32, mode } => {
            let src = l.single(src);
            lanewise!(l.dst(dst), [src] => canonical(to_whole(flushed(src, mode.flush).into(), mode.rounding) as f32))
        }
        RoundToWhole { dst, src, format, mode } => {
            let src = l.float_bits(src, format);
            lanewise!(result(dst, format == F64, l), [src] => {
                encode(to_whole(decode(src, format, mode.flush), mode.rounding), format, Rounding::Nearest)
            })
        }
        ToInteger { dst, src, to, from: F32, mode } if to.bits <= 32 => {
            let (dst, src, range) = (l.dst(dst), l.single(src), range(to));
            by_rounding!(mode.rounding, ROUNDING => lanewise!(dst, [src] => {
                to_integer(flushed(src, mode.flush).into(), range, ROUNDING).unwrap_or(0)
            }))
        }
        ToInteger { dst, src, to, from, mode } => {
            let src = l.float_bits(src, from);
            let on_nan = if from == F64 || to.bits == 64 { 1 << (to.bits - 1) } else { 0 };
            if to.bits == 64 {
                return lanewise!(l.wide_dst(dst), [src] => {
                    let whole = to_whole(decode(src, from, mode.flush), mode.rounding);
                    if whole.is_nan() { on_nan } else if to.signed { whole as i64 as u64 } else { whole as u64 }
                });
            }
            let range = range(to);
            lanewise!(l.dst(dst), [src] => to_integer(decode(src, from, mode.flush), range, mode.rounding).unwrap_or(on_nan as u32))
        }
        FromInteger { dst, src, to, from, rounding, .. } if from.bits == 64 => {
            let src = l.long(src);
            lanewise!(result(dst, to == F64, l), [src] => {
                let (high, low) = (field((src >> 32) as u32, 0, 32, from.signed) as f64 * power_of_two(32), f64::from(src as u32));
                if to == F64 { directed_sum(high, low, rounding) } else { encode(odd_sum(high, low, Rounding::Nearest), to, rounding) }
            })
        }
        FromInteger { dst, src, to: F32, from, rounding, .. } if from.bits == 32 => {
            let (dst, src) = (l.dst(dst), l.plain(src));
            match (rounding, from.signed) {
                (Rounding::Nearest, true) => lanewise!(dst, [src] => (src as i32 as f32).to_bits()),
                (Rounding::Nearest, false) => lanewise!(dst, [src] => (src as f32).to_bits()),
                (_, true) => lanewise!(dst, [src] => to_single((src as i32).into(), rounding).to_bits()),
                (_, false) => lanewise!(dst, [src] => to_single(src.into(), rounding).to_bits()),
            }
        }
        FromInteger { dst, src, to, from, rounding, .. } => {
            let start = match src.part {
                Part::Byte(byte) => 8 * u32::from(byte),
                Part::Half(half) => 16 * u32::from(half),
                _ => 0,
            };
            let (src, exact) = (l.plain(src), move |word| field(word, start, from.bits.into(), from.signed) as f64);
            match to {
                F32 => lanewise!(l.dst(dst), [src] => to_single(exact(src), rounding).to_bits()),
                F64 => lanewise!(l.wide_dst(dst), [src] => exact(src).to_bits()),
                F16 | BF16 => lanewise!(l.dst(dst), [src] => to_half(exact(src), to, rounding)),
            }
        }
        PackHalves { dst, high, low, to, rounding: Rounding::Nearest, relu: false, keep_finite: false } => {
            let (dst, high, low) = (l.dst(dst), l.single(high), l.single(low));
            if to == F16 {
                lanewise!(dst, [high, low] => quick_half::narrow::<false>(high) << 16 | quick_half::narrow::<false>(low))
            } else {
                lanewise!(dst, [high, low] => quick_half::narrow::<true>(high) << 16 | quick_half::narrow::<true>(low))
            }
        }
        PackHalves { dst, high, low, to, rounding, relu, keep_finite } => {
            let (high, low) = (l.single(high), l.single(low));
            let narrow = move |value: f32| {
                let bits = to_half(rectified(value.into(), relu), to, rounding);
                bits - u32::from(keep_finite && bits & 0x7fff == half_infinity(to))
            };
            lanewise!(l.dst(dst), [high, low] => narrow(high) << 16 | narrow(low))
        }
        ToFloat8 { dst, high, low, from, rest, format, relu } => {
            let (high, low, rest) = (l.float_bits(high, from), l.float_bits(low, from), l.halves(rest));
            let narrow = move |bits| to_float8(rectified(decode(bits, from, false), relu), format);
            lanewise!(l.dst(dst), [high, low, rest] => rest[0] << 16 | narrow(high) << 8 | narrow(low))
        }
        FromFloat8 { dst, src, format, relu } => {
            let widen = |bits| to_half(rectified(from_float8(bits as u32, format), relu), F16, Rounding::Nearest);
            let (src, halves) = (l.halves(src), std::array::from_fn::<u32, 256, _>(widen));
            lanewise!(l.dst(dst), [src] => halves[(src[0] >> 8 & 0xff) as usize] << 16 | halves[(src[0] & 0xff) as usize])
        }
        ToTensor32 { dst, src, rounding, relu } => {
            let src = l.single(src);
            lanewise!(l.dst(dst), [src] => to_tensor32(if relu && src <= 0.0 { 0.0 } else { src }, rounding))
        }
        PackBytes { dst, high, low, rest, to, rounding } => {
            let (high, low, rest, range) = (l.single(high), l.single(low), l.plain(rest), range(to));
            let byte = move |value: f32| to_integer(value.into(), range, rounding).unwrap_or(0) & 0xff;
            lanewise!(l.dst(dst), [high, low, rest] => rest << 16 | byte(high) << 8 | byte(low))
        }
    }
}

#[inline(always)]
fn rectified(value: f64, relu: bool) -> f64 {
    if relu && value <= 0.0 { 0.0 } else { value }
}

fn result(dst: Reg, wide: bool, l: &mut Layout) -> [Dst; 2] {
    [l.dst(dst), l.dst(if wide { dst.plus(1) } else { Reg::Zero })]
}

/// A double NaN keeps its sign and the top of its payload.
fn narrowed_nan(nan: f64, to: Format) -> u32 {
    let fraction_bits = half_infinity(to).trailing_zeros();
    let payload = (nan.to_bits() << 12 | 1 << 63) >> (64 - fraction_bits);
    u32::from(nan.is_sign_negative()) << 15 | half_infinity(to) | payload as u32
}

fn range(ty: IntType) -> (f64, f64) {
    (ty.min() as f64, ty.max() as f64)
}

#[inline(always)]
fn to_integer(value: f64, (least, most): (f64, f64), rounding: Rounding) -> Option<u32> {
    // Adding this leaves a whole number's two's complement in the low bits, and vectorises where `as` does not.
    const SHIFTER: f64 = (3u64 << 51) as f64;
    let whole = to_whole(value, rounding);
    let raised = if whole > least { whole } else { least };
    let clamped = if raised < most { raised } else { most };
    (!value.is_nan()).then_some((clamped + SHIFTER).to_bits() as u32)
}

#[inline(always)]
fn directed_sum(a: f64, b: f64, rounding: Rounding) -> u64 {
    let (nearest, error) = two_sum(a, b);
    let outward = if nearest < 0.0 { -error } else { error };
    nearest.to_bits().wrapping_add_signed(correction(nearest < 0.0, outward > 0.0, outward < 0.0, rounding).into())
}

#[inline(always)]
fn decode(bits: u64, format: Format, flush: bool) -> f64 {
    match format {
        F64 => f64::from_bits(bits),
        F32 => flushed(f32::from_bits(bits as u32), flush).into(),
        F16 | BF16 => from_half(bits as u32, format),
    }
}

#[inline(always)]
fn encode(value: f64, format: Format, rounding: Rounding) -> u64 {
    match format {
        F64 => super::with_nan_payload(value, [value; 3]),
        F32 => canonical(to_single(value, rounding)).into(),
        F16 | BF16 => to_half(value, format, rounding).into(),
    }
}
