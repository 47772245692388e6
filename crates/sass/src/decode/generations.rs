//! What sm_75 to sm_89, sm_100 and sm_120 spell otherwise than sm_90, and the instructions that only they have.
//!
//! No such GPU was asked. `conformance/other_gpus.py` checks the meanings by running their code against the H100's results.

use super::memory::address;
use super::reader::{Decoded, Reader, number};
use crate::isa::BlackwellOp::*;
use crate::isa::*;

const ZERO: Long = [Src::ZERO; 2];

/// `None` leaves the instruction, as sm_90 would spell it, to the other families.
pub fn decode(r: &mut Reader) -> Decoded<Option<Op>> {
    respell(r);
    let opcode = r.opcode;
    Ok(Some(match opcode {
        "RPCMOV" if r.flag("32") => Op::Integer(move_spare(r)?),
        // Only a launch with a preferred size of cluster has another value here.
        "CS2R" if r.has_operand(|word| word == "SR_CgaSize") && r.flag("32") => {
            let dst = r.dst()?;
            r.operand(Some)?;
            Op::Integer(IntegerOp::Move { dst, src: Src::ZERO, wide: false })
        }
        "R2UR" if r.next_is_pred() => {
            let differs = r.pred_dst()?;
            let also = if r.flag("OR") { differs } else { Pred::FALSE };
            Op::Exchange(ExchangeOp::ToUniformChecked { differs, dst: r.dst()?, src: r.src()?, also })
        }
        // An mbarrier of sm_80 to sm_89.
        "ATOMS" if r.flag("ARRIVE") && r.flag("64") => {
            let token = r.wide_dst(2)?;
            let address = address(r, false)?;
            let action = BarrierAction::ArriveOnAmpere { token, after_copies: false };
            Op::Copy(CopyOp::Barrier { address, action })
        }
        "ARRIVES" if !r.has("ARVCNT") && !r.has("TRANSCNT") && r.flag("LDGSTSBAR") && r.flag("64") => {
            let action = BarrierAction::ArriveOnAmpere { token: Reg::Zero, after_copies: true };
            Op::Copy(CopyOp::Barrier { address: address(r, false)?, action })
        }
        "HADD2" if r.has_operand(|word| word.ends_with(".F32")) => Op::Convert(narrowing_add(r)?),
        "FMNMX3" => Op::Float(FloatOp::MinMax3 {
            dst: r.dst()?,
            inputs: [r.float(Format::F32)?, r.float(Format::F32)?, r.float(Format::F32)?],
            how: Extremum { min: r.pred()?, flush: r.flag("FTZ"), keep_nan: r.flag("NAN"), xor_sign: false },
        }),
        "IADD" if !r.has("64") => Op::Integer(IntegerOp::Add3 {
            dst: r.dst()?,
            carry_out: [r.optional_pred_dst()?, Pred::TRUE],
            terms: [r.term()?, r.term()?, Src::ZERO],
            carry_in: [if r.flag("X") { r.pred()? } else { Pred::FALSE }, Pred::FALSE],
        }),
        _ => return Ok(blackwell(r)?.map(|op| Op::Integer(IntegerOp::Blackwell(op)))),
    }))
}

fn respell(r: &mut Reader) {
    match r.opcode {
        "LDCU" => r.opcode = "LDC",
        "CS2UR" => r.opcode = "CS2R",
        "CREDUX" => r.opcode = "REDUX",
        // sm_75 prints a scope on weak accesses too.
        "LD" | "ST" | "LDG" | "STG" if !r.has("STRONG") && !r.has("MMIO") => r.hints(&["SYS", "GPU", "CTA"]),
        // These only promise that all lanes agree.
        "LDS" | "BRA" => r.hints(&["U"]),
        "BSSY" | "BSYNC" | "BREAK" => r.hints(&["RECONVERGENT", "RELIABLE"]),
        "NANOSLEEP" => r.hints(&["WARP"]),
        "MOV" => r.hints(&["SPILL"]),
        "R2UR" => r.hints(&["FILL"]),
        "VIMNMX" | "VIMNMX3" | "VIADDMNMX" => r.hints(&["S32"]),
        "F2FP" if r.has("PACK_AB") && !["F16", "BF16", "TF32", "F32"].iter().any(|format| r.has(format)) => {
            r.imply("F16")
        }
        _ => {}
    }
}

/// Code borrows the return address as two spare registers.
fn move_spare(r: &mut Reader) -> Decoded<IntegerOp> {
    let word = |name: &str| ["Rpc.LO", "Rpc.HI"].iter().position(|&it| it == name);
    let spare = |r: &mut Reader| r.operand(word).map(|word| Reg::RETURN_ADDRESS.plus(word));
    Ok(if r.next_is(|word| word.starts_with("Rpc")) {
        IntegerOp::Move { dst: spare(r)?, src: r.src()?, wide: false }
    } else {
        IntegerOp::Move { dst: r.dst()?, src: Src::plain(Value::Reg(spare(r)?)), wide: false }
    })
}

/// sm_75 cuts a single down to a half by adding it to -0.
fn narrowing_add(r: &mut Reader) -> Decoded<ConvertOp> {
    let zero = |r: &mut Reader| r.operand(|word| (word == "-RZ.H0_H0").then_some(()));
    let (dst, zero_first) = (r.dst()?, r.next_is(|word| !word.ends_with(".F32")));
    if zero_first {
        zero(r)?;
    }
    r.drop_suffix(".F32");
    let src = r.float(Format::F32)?;
    if !zero_first {
        zero(r)?;
    }
    Ok(ConvertOp::PackHalves {
        dst,
        high: src,
        low: src,
        to: Format::F16,
        rounding: Rounding::Zero,
        relu: false,
        keep_finite: false,
    })
}

fn blackwell(r: &mut Reader) -> Decoded<Option<BlackwellOp>> {
    let long_type = |r: &mut Reader| r.choice(&[("S64", true), ("U64", false)]);
    let opcode = r.opcode;
    Ok(Some(match opcode {
        "IADD" | "IADD3" if r.flag("64") => {
            let (dst, carry_out, has_three) = (r.wide_dst(2)?, r.optional_pred_dst()?, opcode == "IADD3");
            if has_three && r.next_is_pred() {
                // A third term could carry twice.
                unused(r, Pred::TRUE)?;
            }
            let terms = [term(r)?, term(r)?, if has_three { term(r)? } else { ZERO }];
            let carry_in = if r.flag("X") { r.pred()? } else { Pred::FALSE };
            if has_three && r.next_is_pred() {
                unused(r, Pred::FALSE)?;
            }
            AddLong { dst, carry_out, terms, carry_in }
        }
        "MOV" if r.flag("64") => SelectLong { dst: r.wide_dst(2)?, a: long(r)?, b: ZERO, take_a: Pred::TRUE },
        "SEL" if r.flag("64") => SelectLong { dst: r.wide_dst(2)?, a: long(r)?, b: long(r)?, take_a: r.pred()? },
        "ISETP" if let Some(signed) = long_type(r) => {
            CompareLong { dsts: [r.pred_dst()?, r.pred_dst()?], a: long(r)?, b: long(r)?, test: r.test()?, signed }
        }
        "IMNMX" if let Some(signed) = long_type(r) => {
            unused(r, Pred::TRUE)?;
            unused(r, Pred::TRUE)?;
            let op = MinMaxLong { dst: r.wide_dst(2)?, a: long(r)?, b: long(r)?, min: r.pred()?, signed };
            unused(r, Pred::FALSE)?;
            op
        }
        "VIADD" if let Some(ty) = element_type(r) => {
            AddPacked { dst: r.dst()?, a: r.term()?, b: r.term()?, ty, saturate: r.flag("ISAT") }
        }
        "VIMNMX" if let Some(signed) = r.choice(&[("S8x4", true), ("U8x4", false)]) => {
            MinMaxBytes { dst: r.dst()?, a: r.src()?, b: r.src()?, min: r.pred()?, signed, relu: r.flag("RELU") }
        }
        _ => return Ok(None),
    }))
}

fn element_type(r: &mut Reader) -> Option<IntType> {
    let types = [("S32", 32), ("U32", 32), ("S16x2", 16), ("U16x2", 16), ("S8x4", 8), ("U8x4", 8)];
    r.choice(&types.map(|(name, bits)| (name, IntType { bits, signed: name.starts_with('S') })))
}

/// A predicate whose use we have never seen.
fn unused(r: &mut Reader, idle: Pred) -> Decoded<()> {
    if r.pred()? == idle { Ok(()) } else { Err("unknown form".into()) }
}

fn term(r: &mut Reader) -> Decoded<Long> {
    if r.next_is(|word| number(word).is_some()) {
        let bits = r.number()?;
        return Ok([bits, bits >> 32].map(|word| Src::plain(Value::Immediate(word as u32))));
    }
    let low = r.wide_term(2)?;
    let high = match low.value {
        Value::Constant { bank, offset } => Value::Constant { bank, offset: offset.wrapping_add(4) },
        _ => Value::Reg(low.reg().unwrap_or(Reg::Zero).plus(1)),
    };
    Ok([low, Src::plain(high)])
}

fn long(r: &mut Reader) -> Decoded<Long> {
    Some(term(r)?).filter(|[low, _]| *low == Src::plain(low.value)).ok_or_else(|| "unknown form".into())
}

#[cfg(test)]
mod tests {
    use crate::decode;
    use crate::isa::*;

    #[test]
    fn other_spellings_mean_what_sm_90s_do() {
        for (other, sm_90) in [
            ("LDG.E.64.CONSTANT.SYS R2, [R4+0x8]", "LDG.E.64.CONSTANT R2, desc[UR4][R4.64+0x8]"),
            ("LDG.E.STRONG.SYS R2, [R4]", "LDG.E.STRONG.SYS R2, desc[UR4][R4.64]"),
            ("LDCU.64 UR4, c[0x0][0x358]", "ULDC.64 UR4, c[0x0][0x358]"),
            ("HADD2 R6, R4, c[0x0] [0x170]", "HADD2 R6, R4, c[0x0][0x170]"),
            ("F2FP.PACK_AB R8, R7, R0", "F2FP.F16.F32.PACK_AB R8, R7, R0"),
            ("BSYNC.RECONVERGENT B6", "BSYNC B6"),
        ] {
            let [other, sm_90] = [other, sm_90].map(|text| decode(text, 0, 0));
            assert!(!matches!(other.op, Op::Unsupported(_)), "{other:?}");
            assert_eq!((format!("{:?}", other.op), other.uniform), (format!("{:?}", sm_90.op), sm_90.uniform));
        }
    }

    #[test]
    fn forms_that_were_never_seen_are_refused() {
        for text in [
            "IMNMX.S64 P0, PT, R2, R2, R6, PT, !PT",
            "SEL.64 R2, -R4, R6, P0",
            "HADD2 R6, R4.F32, R5",
            "UTCHMMA gdesc[UR4]",
        ] {
            assert!(matches!(decode(text, 0, 0).op, Op::Unsupported(_)), "{text}");
        }
    }
}
