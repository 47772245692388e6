//! Conversions between singles and 32-bit integers, which every integer division has.

use super::emitter::{Emitter, TESTED};
use super::float::{COMPARE, UNORDERED, rounding_control, signed};
use iced_x86::Code::*;
use warpsight_sass::isa::{ConvertOp, Format, Rounding};

const AT_LEAST: u32 = 0x1d;

pub fn emit(e: &mut Emitter, op: ConvertOp) -> Option<()> {
    match op {
        ConvertOp::FromInteger { dst, src, to: Format::F32, from, rounding, .. } if from.bits == 32 => {
            let code =
                if from.signed { EVEX_Vcvtdq2ps_zmm_k1z_zmmm512b32_er } else { EVEX_Vcvtudq2ps_zmm_k1z_zmmm512b32_er };
            let src = e.plain(src);
            let single = e.convert(code, src, rounding_control(rounding));
            e.write(dst, single);
        }
        // A denormal gives 0 in these two directions, flushed or not.
        ConvertOp::ToInteger { dst, src, to, from: Format::F32, mode }
            if to.bits == 32 && (!mode.flush || matches!(mode.rounding, Rounding::Zero | Rounding::Nearest)) =>
        {
            let (src, zero, rounding) = (signed(e, src), e.constant(0), rounding_control(mode.rounding));
            let whole = if to.signed {
                let whole = e.convert(EVEX_Vcvtps2dq_zmm_k1z_zmmm512b32_er, src, rounding);
                let (limit, largest) = (e.constant(2147483648f32.to_bits()), e.constant(i32::MAX as u32));
                e.compare(TESTED, COMPARE, src, limit, AT_LEAST);
                let clamped = e.select(TESTED, largest, whole);
                e.compare(TESTED, COMPARE, src, src, UNORDERED);
                e.select(TESTED, zero, clamped)
            } else {
                // For a NaN, this gives its second operand.
                let raised = e.binary(EVEX_Vmaxps_zmm_k1z_zmm_zmmm512b32_sae, src, zero);
                e.convert(EVEX_Vcvtps2udq_zmm_k1z_zmmm512b32_er, raised, rounding)
            };
            e.write(dst, whole);
        }
        _ => return None,
    }
    Some(())
}
