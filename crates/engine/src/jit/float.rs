//! The common single-precision instructions.

use super::emitter::{Emitter, OUTCOME, TESTED, Vectors};
use super::integer::XOR;
use crate::compute::as_multiply_add;
use crate::compute::rounding::SINGLE_NAN;
use iced_x86::{Code, RoundingControl};
use warpsight_sass::isa::{FloatMode, FloatOp, Relation, Rounding, Src};

const AND: Code = Code::EVEX_Vpandd_zmm_k1z_zmm_zmmm512b32;
pub const COMPARE: Code = Code::EVEX_Vcmpps_kr_k1_zmm_zmmm512b32_imm8_sae;
pub const UNORDERED: u32 = 3;
const SIGN: u32 = 1 << 31;

pub fn emit(e: &mut Emitter, op: FloatOp) -> Option<()> {
    match op {
        FloatOp::Single { dst, what, mode: FloatMode { rounding, flush: false, saturate: false }, scale: 0 } => {
            let operands = as_multiply_add(what, 1f32.to_bits(), rounding).map(|src| signed(e, src));
            let result = e.multiply_add(operands, rounding_control(rounding));
            e.compare(TESTED, COMPARE, result, result, UNORDERED);
            let nan = e.constant(SINGLE_NAN);
            let canonical = e.select(TESTED, nan, result);
            e.write(dst, canonical);
        }
        FloatOp::Compare { dsts, a, b, test, flush: false, double: false } => {
            let (a, b) = (signed(e, a), signed(e, b));
            e.compare(TESTED, COMPARE, a, b, relation_code(test.relation));
            e.join(TESTED, OUTCOME);
            e.conclude(dsts, test);
        }
        FloatOp::Select { dst, a, b, take_a, flush: false } => {
            let (a, b) = (signed(e, a), signed(e, b));
            e.read_predicate(take_a, TESTED);
            let chosen = e.select(TESTED, a, b);
            e.write(dst, chosen);
        }
        _ => return None,
    }
    Some(())
}

pub fn signed(e: &mut Emitter, src: Src) -> Vectors {
    if src.value == Src::ZERO.value {
        return e.constant(if src.negate { SIGN } else { 0 });
    }
    let value = e.plain(src);
    let value = if src.absolute { e.with_constant(AND, value, !SIGN) } else { value };
    if src.negate { e.with_constant(XOR, value, SIGN) } else { value }
}

pub fn rounding_control(rounding: Rounding) -> RoundingControl {
    match rounding {
        Rounding::Nearest => RoundingControl::None,
        Rounding::Zero => RoundingControl::RoundTowardZero,
        Rounding::Down => RoundingControl::RoundDown,
        Rounding::Up => RoundingControl::RoundUp,
    }
}

/// The predicate of `VCMPPS` that holds for just these outcomes.
fn relation_code(Relation { less, equal, greater, unordered }: Relation) -> u32 {
    let ordered = [0x0b, 0x11, 0x00, 0x12, 0x1e, 0x0c, 0x1d, 0x07];
    let or_unordered = [UNORDERED, 0x19, 0x08, 0x1a, 0x16, 0x04, 0x15, 0x0f];
    let outcomes = usize::from(less) | usize::from(equal) << 1 | usize::from(greater) << 2;
    if unordered { or_unordered[outcomes] } else { ordered[outcomes] }
}
