use super::Handler;
use super::operand::{Input, Output, Verdict, pred, pred_out};
use super::rounding::{
    canonical, flushed, from_half, half_infinity, odd_sum, power_of_two, saturated, to_half, to_single,
};
use crate::registers::{Dst, Layout};
use rustc_apfloat::{Float, Round, ieee};
use warpsight_lanes::{LANES, Row, mask_where};
use warpsight_sass::isa::FloatOp::*;
use warpsight_sass::isa::*;
use warpsight_sfu as sfu;

pub fn float(op: FloatOp, l: &mut Layout) -> Handler {
    match op {
        Single { dst, what, mode, scale } => single(dst, what, mode, scale, l),
        Double { dst, what, rounding } => double(dst, what, rounding, l),
        Compare { dsts, a, b, test, double: true, .. } => {
            let (dsts, a, b, verdict) = (dsts.map(pred_out), l.double(a), l.double(b), Verdict::from(test));
            handler!(|r, mask| verdict.set(r, mask, dsts, verdict.relate_floats(a.read(r), b.read(r))))
        }
        Compare { dsts, a, b, test, flush, .. } => {
            let (dsts, a, b, verdict) = (dsts.map(pred_out), l.single(a), l.single(b), Verdict::from(test));
            handler!(|r, mask| {
                let (a, b) = (a.read(r), b.read(r));
                verdict.set(
                    r,
                    mask,
                    dsts,
                    verdict.relate_floats(|at| flushed(a(at), flush), |at| flushed(b(at), flush)),
                )
            })
        }
        Set { dst, a, b, test, flush } => {
            let (dst, a, b, verdict) = (l.dst(dst), l.single(a), l.single(b), Verdict::from(test));
            handler!(|r, mask| {
                let (a, b) = (a.read(r), b.read(r));
                let holds = verdict.relate_floats(|at| flushed(a(at), flush), |at| flushed(b(at), flush));
                r.write(dst, mask, Row::splat(1f32.to_bits()).select(verdict.combine(r, holds), &Row::ZERO))
            })
        }
        ChooseDouble { take_a, both_nan, a, b, min } => {
            let (a, b) = (l.double(a), l.double(b));
            lanewise!((pred_out(take_a), pred_out(both_nan)), [a, b] => {
                (!a.is_nan() & (b.is_nan() | (a.total_cmp(&b).is_lt() == min)), a.is_nan() & b.is_nan())
            })
        }
        MinMax { dst, a, b, how } => {
            let (signs_a, signs_b, signs) = (l.plain(a), l.plain(b), u32::from(how.xor_sign) << 31);
            let (a, b, min) = (l.single(a), l.single(b), pred(how.min));
            lanewise!(l.dst(dst), [a, b, min, signs_a, signs_b] => {
                let chosen = extremum(flushed(a, how.flush), flushed(b, how.flush), min, how);
                canonical(f32::from_bits(chosen.to_bits() | (signs_a ^ signs_b) & signs))
            })
        }
        MinMax3 { dst, inputs, how } => {
            let ([a, b, c], min) = (inputs.map(|input| l.single(input)), pred(how.min));
            lanewise!(l.dst(dst), [a, b, c, min] => {
                let [a, b, c] = [a, b, c].map(|value| flushed(value, how.flush));
                canonical(extremum(extremum(a, b, min, how), c, min, how))
            })
        }
        Select { dst, a, b, take_a, flush } => {
            let (a, b, take_a) = (l.single(a), l.single(b), pred(take_a));
            lanewise!(l.dst(dst), [a, b, take_a] => flushed(if take_a { a } else { b }, flush).to_bits())
        }
        CheckDivision { slow, a, b } => {
            let (a, b) = (l.single(a), l.single(b));
            lanewise!(pred_out(slow), [a, b] => needs_slow_division(a, b))
        }
        SpecialOfHalf { dst, src, format, tanh } => {
            let src = l.halves(src);
            lanewise!(l.dst(dst), [src] => {
                let single = (from_half(src[0], format) as f32).to_bits();
                to_half(f32::from_bits(if tanh { sfu::tanh(single) } else { sfu::ex2(single) }).into(), format, Rounding::Zero)
                    .max(if !tanh && format == Format::F16 && f32::from_bits(single) >= 16.0 { half_infinity(format) } else { 0 })
            })
        }
        Special { dst, src, function } => {
            let (dst, src) = (l.dst(dst), l.single(src));
            match function {
                SpecialFunction::Reciprocal => once_if_uniform!(dst, src, sfu::rcp),
                SpecialFunction::ReciprocalRoot => once_if_uniform!(dst, src, sfu::rsq),
                SpecialFunction::Root => once_if_uniform!(dst, src, sfu::sqrt),
                SpecialFunction::Exp2 => once_if_uniform!(dst, src, sfu::ex2),
                SpecialFunction::Log2 => once_if_uniform!(dst, src, sfu::lg2),
                SpecialFunction::Sin => once_if_uniform!(dst, src, sfu::sin),
                SpecialFunction::Cos => once_if_uniform!(dst, src, sfu::cos),
                SpecialFunction::Tanh => once_if_uniform!(dst, src, sfu::tanh),
                SpecialFunction::ReciprocalOfDouble => once_if_uniform!(dst, src, sfu::rcp64h),
                SpecialFunction::ReciprocalRootOfDouble => once_if_uniform!(dst, src, sfu::rsq64h),
            }
        }
    }
}

#[inline(always)]
fn needs_slow_division(numerator: f32, divisor: f32) -> bool {
    let a = (numerator.to_bits() >> 23 & 0xff) as i32 - 127;
    let b = (divisor.to_bits() >> 23 & 0xff) as i32 - 127;
    (a <= -103) | (a >= 128) | (b <= -126) | (b >= 125) | (a - b <= -125) | (a - b >= 127)
}

/// -0 is less than 0.
#[inline(always)]
pub(super) fn extremum(a: f32, b: f32, min: bool, how: Extremum) -> f32 {
    let take_a = if a.is_nan() | b.is_nan() { a.is_nan() == how.keep_nan } else { a.total_cmp(&b).is_lt() == min };
    if take_a { a } else { b }
}

/// As a product and an addend. Adding -0, or 0 when rounding down, changes nothing.
pub(crate) fn as_multiply_add(what: Arithmetic, one: u32, rounding: Rounding) -> [Src; 3] {
    match what {
        Arithmetic::Add(a, b) => [a, Src::plain(Value::Immediate(one)), b],
        Arithmetic::Multiply(a, b) => [a, b, Src { negate: rounding != Rounding::Down, ..Src::ZERO }],
        Arithmetic::MultiplyAdd(a, b, c) => [a, b, c],
    }
}

fn single(dst: Reg, what: Arithmetic, mode: FloatMode, scale: i8, l: &mut Layout) -> Handler {
    let (dst, [a, b, c]) = (l.dst(dst), as_multiply_add(what, 1f32.to_bits(), mode.rounding).map(|it| l.single(it)));
    if mode == FloatMode::default() && scale == 0 {
        if let [Some(a), Some(b), Some(c)] = [a, b, c].map(|operand| operand.plain()) {
            return lanewise!(dst, [a, b, c] => canonical(f32::from_bits(a).mul_add(f32::from_bits(b), f32::from_bits(c))));
        }
        return lanewise!(dst, [a, b, c] => canonical(a.mul_add(b, c)));
    }
    if mode == (FloatMode { saturate: true, ..FloatMode::default() }) && scale == 0 {
        return lanewise!(dst, [a, b, c] => {
            let nearest = a.mul_add(b, c);
            (if nearest > 0.0 { nearest.min(1.0) } else { 0.0 }).to_bits()
        });
    }
    if !mode.flush && !mode.saturate && scale == 0 {
        return by_rounding!(mode.rounding, ROUNDING => lanewise!(dst, [a, b, c] => {
            canonical(to_single(odd_sum(f64::from(a) * f64::from(b), c.into(), ROUNDING), ROUNDING))
        }));
    }
    if mode == (FloatMode { flush: true, ..FloatMode::default() }) && scale == 0 {
        // Only a result at the edge of the normal range needs the exact way.
        let exactly = rounded_single(dst, [a, b, c], mode, scale);
        return handler!(|r, mask| {
            let (a, b, c) = (a.read(r), b.read(r), c.read(r));
            let results = Row::from_fn(|lane| {
                canonical(flushed(flushed(a(lane), true).mul_add(flushed(b(lane), true), flushed(c(lane), true)), true))
            });
            if results.map(|bits| bits & !(1 << 31)).equal_to(f32::MIN_POSITIVE.to_bits()) & mask == 0 {
                r.write(dst, mask, results)
            } else {
                exactly(r, mask)
            }
        });
    }
    rounded_single(dst, [a, b, c], mode, scale)
}

fn rounded_single(dst: Dst, [a, b, c]: [super::operand::Single; 3], mode: FloatMode, scale: i8) -> Handler {
    let (FloatMode { rounding, flush, saturate }, scale) = (mode, power_of_two(scale.into()));
    lanewise!(dst, [a, b, c] => {
        let wide = |value| f64::from(flushed(value, flush));
        let exact = odd_sum(wide(a) * wide(b) * scale, wide(c), rounding);
        let exact = if saturate { saturated(exact) } else { exact };
        // A result is tiny if it would be so with an unbounded exponent, even where it rounds up to a normal.
        let tiny = flush & (to_single(2.0 * exact, rounding).abs() < 2.0 * f32::MIN_POSITIVE);
        canonical(to_single(if tiny { 0f64.copysign(exact) } else { exact }, rounding))
    })
}

fn double(dst: Reg, what: Arithmetic, rounding: Rounding, l: &mut Layout) -> Handler {
    let one = (1f64.to_bits() >> 32) as u32;
    let (dst, [a, b, c]) = (l.wide_dst(dst), as_multiply_add(what, one, rounding).map(|it| l.double(it)));
    // A NaN keeps its sign through `-` and `| |`.
    let [raw_a, raw_b, raw_c] = [a, b, c].map(|operand| operand.unmodified());
    let exactly = lanewise!(dst, [a, b, c, raw_a, raw_b, raw_c] => {
        let result = if rounding == Rounding::Nearest { a.mul_add(b, c) } else { directed_multiply_add([a, b, c], rounding) };
        with_nan_payload(result, [raw_b, raw_c, raw_a])
    });
    if rounding != Rounding::Nearest {
        return exactly;
    }
    handler!(|r, mask| {
        let (a, b, c, mut results) = (a.read(r), b.read(r), c.read(r), [0.0; LANES]);
        for (lane, result) in results.iter_mut().enumerate() {
            *result = a(lane).mul_add(b(lane), c(lane));
        }
        if mask_where(|lane| results[lane].is_nan()) & mask == 0 {
            dst.write(r, mask, |lane| results[lane].to_bits())
        } else {
            exactly(r, mask)
        }
    })
}

#[inline(always)]
pub(super) fn fused_double([a, b, c]: [f64; 3], rounding: Rounding) -> u64 {
    let result =
        if rounding == Rounding::Nearest { a.mul_add(b, c) } else { directed_multiply_add([a, b, c], rounding) };
    with_nan_payload(result, [b, c, a])
}

#[cold]
fn directed_multiply_add(operands: [f64; 3], rounding: Rounding) -> f64 {
    let [a, b, c] = operands.map(|value| ieee::Double::from_bits(value.to_bits().into()));
    f64::from_bits(a.mul_add_r(b, c, soft_rounding(rounding)).value.to_bits() as u64)
}

/// A double NaN is the first NaN among `inputs`, made quiet.
#[inline(always)]
pub(crate) fn with_nan_payload(result: f64, inputs: [f64; 3]) -> u64 {
    const QUIET: u64 = 1 << 51;
    let [first, second, third] = inputs;
    let or = |value: f64, other: u64| if value.is_nan() { value.to_bits() } else { other };
    if result.is_nan() {
        or(first, or(second, or(third, f64::NEG_INFINITY.to_bits()))) | QUIET
    } else {
        result.to_bits()
    }
}

pub(super) fn soft_rounding(rounding: Rounding) -> Round {
    match rounding {
        Rounding::Nearest => Round::NearestTiesToEven,
        Rounding::Zero => Round::TowardZero,
        Rounding::Down => Round::TowardNegative,
        Rounding::Up => Round::TowardPositive,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn divisions_take_the_slow_path_where_an_h100_does() {
        for line in include_str!("../../../../conformance/probes/division_check.h100.txt").lines() {
            let fields: Vec<u32> = line.split(' ').map(|field| field.parse().unwrap()).collect();
            let is_fast = |divisor: &u32| {
                !super::needs_slow_division(f32::from_bits(fields[0] << 23), f32::from_bits(divisor << 23))
            };
            let recorded = if let [_, first, last] = fields[..] { first..last + 1 } else { 0..0 };
            assert!((0..256).filter(is_fast).eq(recorded), "{line}");
        }
    }
}
