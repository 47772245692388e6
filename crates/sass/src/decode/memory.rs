use super::reader::{Decoded, Reader, constant, number, register, relation};
use crate::isa::*;

pub const CACHE_HINTS: &[&str] = &["EF", "EL", "EN", "EU", "LU", "NA", "LTC64B", "LTC128B", "LTC256B", "PRIVATE"];

pub fn decode(r: &mut Reader) -> Decoded<Option<Op>> {
    let space = match r.opcode {
        "LD" | "ST" | "ATOM" | "RED" => None,
        "LDG" | "STG" | "ATOMG" | "REDG" => Some(Space::Global),
        "LDS" | "STS" | "ATOMS" => Some(Space::Shared),
        "LDL" | "STL" => Some(Space::Local),
        "LDC" => return constant_load(r).map(Some),
        _ => return system(r),
    };
    let long = matches!(space, None | Some(Space::Global));
    if long && !r.flag("E") {
        return Err("32-bit address".into());
    }
    r.hints(CACHE_HINTS);
    let read_only = r.flag("CONSTANT");
    let scope = if r.flag("STRONG") || r.flag("MMIO") { Some(scope(r)?) } else { None };
    let (action, address, bytes) = if r.opcode.starts_with("LD") {
        let (bytes, signed) = width(r);
        (Action::Load { dst: r.wide_dst(words(bytes))?, signed }, address(r, long)?, bytes)
    } else if r.opcode.starts_with("ST") {
        let (address, (bytes, _)) = (address(r, long)?, width(r));
        (Action::Store { src: r.reg(words(bytes))? }, address, bytes)
    } else {
        atomic(r, long)?
    };
    let scope = scope.or(matches!(action, Action::Atomic { .. }).then_some(Scope::Block));
    Ok(Some(Op::Memory(MemoryOp { action, space, address, bytes, scope, read_only, route: Route::Lanes })))
}

fn words(bytes: u8) -> usize {
    usize::from(bytes).div_ceil(4)
}

pub fn width(r: &mut Reader) -> (u8, bool) {
    match r.int_type() {
        Some(ty) => (ty.bits / 8, ty.signed),
        None => (r.choice(&[("32", 4), ("64", 8), ("128", 16)]).unwrap_or(4), false),
    }
}

fn scope(r: &mut Reader) -> Decoded<Scope> {
    use Scope::*;
    r.required(&[("CTA", Block), ("SM", Block), ("GPU", Device), ("VC", Device), ("SYS", System)])
}

fn constant_load(r: &mut Reader) -> Decoded<Op> {
    let (bytes, signed) = width(r);
    let dst = r.wide_dst(words(bytes))?;
    let (bank, address) = r.operand(|word| constant(word).and_then(|(bank, sum)| Some((bank, terms(sum, false)?))))?;
    Ok(Op::Memory(MemoryOp {
        action: Action::Load { dst, signed },
        space: Some(Space::Constant(bank)),
        address: noted(r, address, false),
        bytes,
        scope: None,
        read_only: true,
        route: Route::Lanes,
    }))
}

/// A sum of floats, and its width.
pub fn float_update(r: &mut Reader) -> Decoded<Option<(Update, u8)>> {
    use Update::*;
    let float = r.choice(&[
        ("F32", (AddSingle, 4)),
        ("F32x2", (AddSingle, 8)),
        ("F32x4", (AddSingle, 16)),
        ("F64", (AddDouble, 8)),
        ("F16", (AddHalves(Format::F16), 4)),
        ("F16x2", (AddHalves(Format::F16), 4)),
        ("F16x4", (AddHalves(Format::F16), 8)),
        ("F16x8", (AddHalves(Format::F16), 16)),
        ("BF16", (AddHalves(Format::BF16), 4)),
        ("BF16x2", (AddHalves(Format::BF16), 4)),
        ("BF16x4", (AddHalves(Format::BF16), 8)),
        ("BF16x8", (AddHalves(Format::BF16), 16)),
    ]);
    if float.is_some() {
        r.required(&[("ADD", ())])?;
        r.hints(&["FTZ", "RN"]);
    }
    Ok(float)
}

pub fn integer_update(r: &mut Reader, ty: IntType) -> Decoded<Update> {
    use Update::*;
    if !matches!(ty.bits, 32 | 64) {
        return Err("unknown width".into());
    }
    r.required(&[
        ("ADD", Add),
        ("MIN", Min(ty)),
        ("MAX", Max(ty)),
        ("INC", Increment),
        ("DEC", Decrement),
        ("AND", And),
        ("OR", Or),
        ("XOR", Xor),
    ])
}

fn atomic(r: &mut Reader, long: bool) -> Decoded<(Action, Address, u8)> {
    use Update::*;
    let float = float_update(r)?;
    let (bytes, signed) = float.map_or_else(|| width(r), |(_, bytes)| (bytes, false));
    if bytes < 4 {
        return Err("unknown width".into());
    }
    let done = r.optional_pred_dst()?;
    // On Blackwell, a shared `CAST.SPIN` has only the predicate for its result.
    let is_test = r.opcode == "ATOMS" && r.has("CAST") && r.next_is(|word| word.starts_with('['));
    let dst = if r.opcode.starts_with("RED") || is_test { Reg::Zero } else { r.wide_dst(words(bytes))? };
    let address = address(r, long)?;
    let update = match float {
        Some((update, _)) => update,
        None if r.flag("POPC") && r.flag("INC") => Count,
        None if r.flag("CAS") => CompareAndSwap { expected: r.reg(words(bytes))? },
        None if bytes <= 8 && r.flag("CAST") && r.flag("SPIN") => CompareAndStore { expected: r.reg(words(bytes))? },
        None if r.flag("EXCH") => Exchange,
        None => integer_update(r, IntType { bits: 8 * bytes, signed })?,
    };
    let src = if update == Count { Reg::Zero } else { r.reg(words(bytes))? };
    Ok((Action::Atomic { dst, done, src, update }, address, bytes))
}

pub fn address(r: &mut Reader, long: bool) -> Decoded<Address> {
    // The descriptor in `desc[UR4][R2.64]` holds only a cache policy.
    let address = r.operand(|word| {
        let (descriptor, sum) = word.strip_suffix(']')?.rsplit_once('[')?;
        terms(sum, long).filter(|_| descriptor.is_empty() || descriptor.starts_with("desc["))
    })?;
    Ok(noted(r, address, long))
}

fn noted(r: &mut Reader, address: Address, long: bool) -> Address {
    r.note_read(address.base, 1 + usize::from(address.wide));
    r.note_read(address.uniform, 1 + usize::from(long));
    address
}

fn terms(sum: &str, long: bool) -> Option<Address> {
    let mut address = Address { base: Reg::Zero, wide: long, scale: 1, uniform: Reg::Zero, offset: 0 };
    for term in sum.split('+') {
        let (name, suffix) = term.split_once('.').unwrap_or((term, ""));
        match suffix {
            "" | "64" | "reuse" => {}
            "U32" => address.wide = false,
            "X4" | "X8" | "X16" if !long => address.scale = suffix[1..].parse().ok()?,
            _ => return None,
        }
        match register(name) {
            Some(Reg::Zero) => {}
            Some(reg @ Reg::Uniform(_)) => address.uniform = reg,
            Some(reg) => address.base = reg,
            None => address.offset = number(name)? as i32,
        }
    }
    Some(address)
}

fn system(r: &mut Reader) -> Decoded<Option<Op>> {
    use SystemOp::*;
    let opcode = r.opcode;
    let op = match opcode {
        "S2R" | "S2UR" | "CS2R" => {
            let fixed_latency = r.opcode == "CS2R";
            let wide = fixed_latency && !r.flag("32");
            let dst = r.wide_dst(1 + usize::from(wide))?;
            match r.operand(|word| if word == "SRZ" { Some(None) } else { special_register(word).map(Some) })? {
                Some(which) => ReadSpecial { dst, which, wide, fixed_latency },
                None => return Ok(Some(Op::Integer(IntegerOp::Move { dst, src: Src::ZERO, wide }))),
            }
        }
        "LEPC" => {
            CodeAddress { dst: r.wide_dst(2)?, address: if r.remaining() > 0 { r.number()? as u64 } else { r.address } }
        }
        "QSPC" if r.flag("E") => {
            let whole_cluster = r.flag("D");
            let spaces = [("G", Space::Global), ("S", Space::Shared), ("L", Space::Local)];
            let (dst, space) = (r.pred_dst()?, if whole_cluster { Space::Shared } else { r.required(&spaces)? });
            r.operand(|word| (word == "RZ").then_some(()))?;
            IsInSpace { dst, address: address(r, true)?, space, whole_cluster }
        }
        "CGABAR_ARV" | "CGABAR_WAIT" => ClusterBarrier { waits: opcode == "CGABAR_WAIT" },
        "ELECT" => Elect { chosen: r.pred_dst()?, lane: r.dst()?, among: r.pred()? },
        // Every warp has all its registers, so a request for more is granted.
        "SETMAXREG" if r.flag("TRY_ALLOC") => {
            let dsts = [r.pred_dst()?, Pred::TRUE];
            r.ignore_rest(Nop);
            return Ok(Some(Op::Integer(IntegerOp::PredicateLogic3 {
                dsts,
                inputs: [Bit::Pred(Pred::TRUE); 3],
                tables: [0xff; 2],
            })));
        }
        "FENCE" if r.has("ASYNC") && !r.has("G") => return Ok(Some(r.ignore_rest(ProxyFence))),
        // Copies are done as they are issued, and a launch starts after the one before has ended.
        "SETMAXREG" | "FENCE" | "PREEXIT" => return Ok(Some(r.ignore_rest(Nop))),
        "ACQBULK" => return Ok(Some(r.ignore_rest(AwaitEarlierGrids))),
        "MEMBAR" => {
            r.required(&[("SC", ()), ("ALL", ())])?;
            Fence { scope: scope(r)? }
        }
        "CCTL" if r.flag("IVALL") => InvalidateL1,
        "CCTL" => {
            r.required(&[("PF1", ()), ("PF2", ()), ("IV", ()), ("DML2", ()), ("RML2", ()), ("PML2", ())])?;
            let long = r.flag("E");
            address(r, long)?;
            Prefetch
        }
        "ERRBAR" | "CGAERRBAR" => ErrorBarrier,
        "DEPBAR" => {
            let counted = r
                .flag("LE")
                .then(|| r.operand(|word| word.strip_prefix("SB")?.parse().ok().filter(|&index| index < 6)));
            let (scoreboard, pending) =
                counted.map_or(Ok((0, u8::MAX)), |index| Decoded::Ok((index?, r.number()? as u8)))?;
            let mut also = 0;
            while r.remaining() > 0 {
                also |= 1
                    << r.operand(|word| word.trim_matches(['{', '}']).parse::<u8>().ok().filter(|&index| index < 6))?;
            }
            AwaitScoreboard { scoreboard, pending, also }
        }
        "NOP" => Nop,
        _ => return Ok(None),
    };
    Ok(Some(Op::System(op)))
}

fn special_register(word: &str) -> Option<SpecialRegister> {
    use SpecialRegister::*;
    let name = word.strip_prefix("SR_")?;
    let axis = |prefix| ["X", "Y", "Z"].iter().position(|&axis| name.strip_prefix(prefix) == Some(axis));
    Some(match name {
        "LANEID" => Lane,
        "CgaCtaId" => BlockInCluster,
        "SWINHI" => SharedWindowHigh,
        "SMEMSZ" => SharedSize,
        "LMEMHIOFF" => StackLimit,
        "VIRTUALSMID" => Sm,
        "VIRTID" => WarpSlot,
        "VIRTCFG" => WarpSlots,
        "CLOCKLO" => ClockLow,
        "CLOCKHI" => ClockHigh,
        "GLOBALTIMERLO" => TimerLow,
        "GLOBALTIMERHI" => TimerHigh,
        _ => {
            let lanes = || name.strip_suffix("MASK").and_then(relation).map(LaneMask);
            return axis("TID.").map(Thread).or(axis("CTAID.").map(Block)).or_else(lanes);
        }
    })
}
