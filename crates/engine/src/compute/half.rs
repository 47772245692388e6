use super::float::{as_multiply_add, extremum};
use super::operand::{Halves, Input, Verdict, pred, pred_out};
use super::quick_half::{self, OUT_OF_RANGE, widen};
use super::rounding::{HALF_NAN, canonical, from_half, odd_sum, saturated, to_half};
use super::{Handler, copy};
use crate::registers::{Dst, Layout, Registers};
use warpsight_lanes::{Mask, Row, mask_where};
use warpsight_sass::isa::*;

pub fn half(op: HalfOp, l: &mut Layout) -> Handler {
    match op {
        HalfOp::Arithmetic { dst, what, format, mode, relu, .. } => {
            let [a, b, c] = as_multiply_add(what, 0x1_0001 * to_half(1.0, format, mode.rounding), mode.rounding);
            let compute = move |a, b, c| multiply_add([a, b, c], format, mode, relu);
            // The compiler loads constants with `-0 * 0 + c` when the other pipes are busy.
            if let Value::Immediate(bits) = c.value
                && (a, b) == (Src { negate: true, ..Src::ZERO }, Src::ZERO)
            {
                let folded = compute(0x8000, 0, bits & 0xffff) | compute(0x8000, 0, bits >> 16) << 16;
                return copy(dst, Value::Immediate(folded), false, l);
            }
            let (dst, a, b, c) = (l.dst(dst), l.halves(a), l.halves(b), l.halves(c));
            let exactly = lanewise!(dst, [a, b, c] => {
                let low = multiply_add([a[0], b[0], c[0]], format, mode, relu);
                low | multiply_add([a[1], b[1], c[1]], format, mode, relu) << 16
            });
            match format {
                _ if mode != FloatMode::default() || relu => exactly,
                Format::F16 => quick_multiply_add::<false>(dst, [a, b, c], exactly),
                _ => quick_multiply_add::<true>(dst, [a, b, c], exactly),
            }
        }
        HalfOp::AddToSingle { dst, a, b, flush } => {
            let (a, b) = (l.halves(a), l.halves(b));
            lanewise!(l.dst(dst), [a, b] => canonical(single(a[0], Format::F16, flush) + single(b[0], Format::F16, flush)))
        }
        HalfOp::MinMax { dst, a, b, c, format, how } => {
            let (signs_a, signs_b, signs) = (l.plain(a), l.plain(b), 0x8000 * u32::from(how.xor_sign));
            let (a, b, c, min) = (l.halves(a), l.halves(b), l.halves(c), pred(how.min));
            lanewise!(l.dst(dst), [a, b, c, min, signs_a, signs_b] => {
                let signed = |chosen: u32, differences: u32| chosen | if chosen == HALF_NAN { 0 } else { differences & signs };
                let low = signed(extreme_half([a[0], b[0], c[0]], min, format, how), signs_a ^ signs_b);
                let high = signed(extreme_half([a[1], b[1], c[1]], min, format, how), (signs_a ^ signs_b) >> 16);
                low | high << 16
            })
        }
        HalfOp::Set { dst, a, b, format, test, flush, as_float } => {
            let (dst, pair, verdict) = (l.dst(dst), [l.halves(a), l.halves(b)], Verdict::from(test));
            let truth = Row::splat(if as_float { to_half(1.0, format, Rounding::Nearest) } else { 0xffff });
            handler!(|r, mask| {
                let [low, high] = compare(r, pair, verdict, format, flush);
                let (low, high) = (truth.select(low, &Row::ZERO), truth.select(high, &Row::ZERO));
                r.write(dst, mask, Row::from_fn(|lane| low[lane] | high[lane] << 16))
            })
        }
        HalfOp::Compare { dsts, a, b, format, test, flush } => {
            let (dsts, pair, verdict) = (dsts.map(pred_out), [l.halves(a), l.halves(b)], Verdict::from(test));
            handler!(|r, mask| {
                let [low, high] = compare(r, pair, verdict, format, flush);
                r.set(dsts[0], mask, low);
                r.set(dsts[1], mask, high);
            })
        }
    }
}

fn quick_multiply_add<const BFLOAT: bool>(dst: Dst, [a, b, c]: [Halves; 3], exactly: Handler) -> Handler {
    handler!(|r, mask| {
        let (a, b, c) = (a.read(r), b.read(r), c.read(r));
        let mut halves = [Row::ZERO; 2];
        for (half, results) in halves.iter_mut().enumerate() {
            *results = Row::from_fn(
                #[inline(always)]
                |lane| quick_half::multiply_add::<BFLOAT>(a(lane)[half], b(lane)[half], c(lane)[half]),
            );
        }
        let [low, high] = &halves;
        if mask_where(|lane| (low[lane] | high[lane]) & OUT_OF_RANGE != 0) & mask == 0 {
            r.write(dst, mask, Row::from_fn(|lane| low[lane] | high[lane] << 16))
        } else {
            exactly(r, mask)
        }
    })
}

#[inline(always)]
fn single(bits: u32, format: Format, flush: bool) -> f32 {
    let bits = flushed(bits, flush);
    if format == Format::F16 { widen::<false>(bits) } else { widen::<true>(bits) }
}

#[inline(always)]
fn extreme_half([a, b, c]: [u32; 3], min: bool, format: Format, how: Extremum) -> u32 {
    let of_two = extremum(single(a, format, how.flush), single(b, format, how.flush), min, how);
    let chosen = extremum(of_two, single(c, format, how.flush), min, how);
    if format == Format::F16 { quick_half::narrow::<false>(chosen) } else { quick_half::narrow::<true>(chosen) }
}

#[inline(always)]
fn flushed(bits: u32, flush: bool) -> u32 {
    if flush && bits & 0x7c00 == 0 { bits & 0x8000 } else { bits }
}

#[inline(always)]
fn value(bits: u32, format: Format, flush: bool) -> f64 {
    from_half(flushed(bits, flush), format)
}

#[inline(always)]
fn multiply_add([a, b, c]: [u32; 3], format: Format, mode: FloatMode, relu: bool) -> u32 {
    let FloatMode { rounding, flush, saturate } = mode;
    let exact = odd_sum(value(a, format, flush) * value(b, format, flush), value(c, format, flush), rounding);
    let exact = if saturate { saturated(exact) } else { exact };
    flushed(to_half(if relu && exact <= 0.0 { 0.0 } else { exact }, format, rounding), flush)
}

#[inline(always)]
fn compare(registers: &Registers, [a, b]: [Halves; 2], verdict: Verdict, format: Format, flush: bool) -> [Mask; 2] {
    let (a, b) = (widened(registers, a, format, flush), widened(registers, b, format, flush));
    let low = verdict.relate_floats(|lane| f32::from_bits(a[0][lane]), |lane| f32::from_bits(b[0][lane]));
    let high = verdict.relate_floats(|lane| f32::from_bits(a[1][lane]), |lane| f32::from_bits(b[1][lane]));
    [verdict.combine(registers, low), verdict.combine(registers, high)]
}

/// The low halves and the high ones, as singles.
#[inline(always)]
fn widened(registers: &Registers, halves: Halves, format: Format, flush: bool) -> [Row; 2] {
    let halves = halves.read(registers);
    let low = Row::from_fn(
        #[inline(always)]
        |lane| single(halves(lane)[0], format, flush).to_bits(),
    );
    let high = Row::from_fn(
        #[inline(always)]
        |lane| single(halves(lane)[1], format, flush).to_bits(),
    );
    [low, high]
}
