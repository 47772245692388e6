//! The common integer instructions.

use super::emitter::{CARRIED, Emitter, OUTCOME, SPARE, TESTED, Vectors};
use crate::compute::next_word;
use iced_x86::Code::{self, *};
use warpsight_sass::isa::IntegerOp::{self, *};
use warpsight_sass::isa::{IntType, Keep, Logic, PermuteMode, Pred, Reg, Relation, Src, Upper, Value};

const ADD: Code = EVEX_Vpaddd_zmm_k1z_zmm_zmmm512b32;
const MULTIPLY: Code = EVEX_Vpmulld_zmm_k1z_zmm_zmmm512b32;
const OR: Code = EVEX_Vpord_zmm_k1z_zmm_zmmm512b32;
pub const XOR: Code = EVEX_Vpxord_zmm_k1z_zmm_zmmm512b32;
const LEFT: Code = EVEX_Vpslld_zmm_k1z_zmmm512b32_imm8;
const RIGHT: Code = EVEX_Vpsrld_zmm_k1z_zmmm512b32_imm8;
const SIGNED_RIGHT: Code = EVEX_Vpsrad_zmm_k1z_zmmm512b32_imm8;
const COMPARE_SIGNED: Code = EVEX_Vpcmpd_kr_k1_zmm_zmmm512b32_imm8;
const COMPARE: Code = EVEX_Vpcmpud_kr_k1_zmm_zmmm512b32_imm8;
const EQUAL: u32 = 0;
const LESS: u32 = 1;
const UNEQUAL: u32 = 4;
/// The truth table that takes the second input where the first is set, and otherwise the third.
const CHOOSE: u8 = 0xca;

pub fn emit(e: &mut Emitter, op: IntegerOp) -> Option<()> {
    match op {
        Move { dst, src, wide } => e.copy(dst, src.value, 1 + usize::from(wide)),
        Select { dst, a, b, take_a } => {
            let (a, b) = (e.plain(a), e.plain(b));
            e.read_predicate(take_a, TESTED);
            let chosen = e.select(TESTED, a, b);
            e.write(dst, chosen);
        }
        Add3 { dst, carry_out: [carry_out, Pred::TRUE], terms, carry_in } => {
            let mut sum = Sum::new(carry_out);
            terms.into_iter().for_each(|term| sum.add_source(e, term));
            sum.finish(e, dst, &carry_in);
        }
        Add { dst, a, b, packed: false } => {
            let mut sum = Sum::new(Pred::TRUE);
            sum.add_source(e, a);
            sum.add_source(e, b);
            sum.finish(e, dst, &[]);
        }
        MultiplyAdd { dst, a, b, c, carry_in, keep: Keep::Low, .. } => {
            let mut sum = Sum::new(Pred::TRUE);
            if a != Src::ZERO {
                let product = low_product(e, a, b);
                sum.add(e, product);
            }
            sum.add_source(e, c);
            sum.finish(e, dst, &[carry_in]);
        }
        MultiplyAdd { dst, carry_out: Pred::TRUE, a, b, c, carry_in: Pred::FALSE, signed, keep }
            if c == Src::plain(c.value) =>
        {
            let [low, high] = wide_multiply_add(e, [a, b, c], signed);
            if keep == Keep::Both {
                e.write(dst, low);
            }
            e.write(dst.plus(usize::from(keep == Keep::Both)), high);
        }
        ShiftAdd { dst, carry_out, a, b, upper, shift: shift @ 0..32, carry_in } => {
            let shifted = shifted_word(e, a, upper, shift);
            let mut sum = Sum::new(carry_out);
            sum.add_as(e, shifted, a);
            sum.add_source(e, b);
            sum.finish(e, dst, &[carry_in]);
        }
        FunnelShift { dst, low, shift: Src { value: Value::Immediate(by), .. }, high, right, wrap, keep_high, ty } => {
            let by = if wrap { by & (u32::from(ty.bits) - 1) } else { by.min(ty.bits.into()) };
            let result = funnel_shift(e, [low, high], by, right, keep_high, ty);
            e.write(dst, result);
        }
        Logic3 { dst, nonzero, inputs, table, or } => {
            let inputs = inputs.map(|input| e.plain(input));
            let bits = e.logic(inputs, table);
            if !nonzero.is_constant() {
                let zero = e.constant(0);
                e.compare(TESTED, COMPARE, bits, zero, UNEQUAL);
                e.join(TESTED, OUTCOME);
                e.combine(OUTCOME, Logic::Or, or);
                e.write_predicate(nonzero, OUTCOME);
            }
            e.write(dst, bits);
        }
        Compare { dsts, a, b, test, signed, low_words } => {
            let (a, b) = (e.plain(a), e.plain(b));
            e.compare(TESTED, if signed { COMPARE_SIGNED } else { COMPARE }, a, b, relation_code(test.relation));
            e.join(TESTED, OUTCOME);
            if let Some(low_words) = low_words {
                e.compare(TESTED, COMPARE, a, b, EQUAL);
                e.join(TESTED, SPARE);
                e.override_outcome(low_words);
            }
            e.conclude(dsts, test);
        }
        MinMax { dst, took_a: [Pred::TRUE, Pred::TRUE], a, b, third: None, min, ty, relu: false }
            if ty.bits == 32 && min.is_constant() && [a, b] == [a.value, b.value].map(Src::plain) =>
        {
            let code = match (min == Pred::TRUE, ty.signed) {
                (true, true) => EVEX_Vpminsd_zmm_k1z_zmm_zmmm512b32,
                (true, false) => EVEX_Vpminud_zmm_k1z_zmm_zmmm512b32,
                (false, true) => EVEX_Vpmaxsd_zmm_k1z_zmm_zmmm512b32,
                (false, false) => EVEX_Vpmaxud_zmm_k1z_zmm_zmmm512b32,
            };
            let (a, b) = (e.plain(a), e.plain(b));
            let extreme = e.binary(code, a, b);
            e.write(dst, extreme);
        }
        Permute {
            dst,
            low,
            selector: Src { value: Value::Immediate(selector), .. },
            high,
            mode: PermuteMode::Index,
        } => {
            let mut word = e.constant(0);
            for place in 0..4 {
                let nibble = selector >> (4 * place);
                let source = e.plain(if nibble & 4 == 0 { low } else { high });
                let top = e.shift(LEFT, source, 24 - 8 * (nibble & 3));
                let top = if nibble & 8 == 0 { top } else { e.shift(SIGNED_RIGHT, top, 7) };
                let (byte, field) = (e.shift(RIGHT, top, 24 - 8 * place), e.constant(0xff << (8 * place)));
                word = e.logic([field, byte, word], CHOOSE);
            }
            e.write(dst, word);
        }
        Absolute { dst, src } => {
            let src = e.plain(src);
            let size = e.unary(EVEX_Vpabsd_zmm_k1z_zmmm512b32, src);
            e.write(dst, size);
        }
        _ => return None,
    }
    Some(())
}

fn relation_code(Relation { less, equal, greater, .. }: Relation) -> u32 {
    [3, LESS, EQUAL, 2, 6, UNEQUAL, 5, 7][usize::from(less) | usize::from(equal) << 1 | usize::from(greater) << 2]
}

/// Terms, and in [`CARRIED`] whether adding any of them carried.
struct Sum {
    total: Option<Vectors>,
    carry_out: Pred,
    has_carries: bool,
    /// Each negated term is inverted, and adds 1 at the end.
    ones: u32,
}

impl Sum {
    fn new(carry_out: Pred) -> Sum {
        Sum { total: None, carry_out, has_carries: false, ones: 0 }
    }

    fn add(&mut self, e: &mut Emitter, term: Vectors) {
        let Some(before) = self.total else { return self.total = Some(term) };
        let total = e.binary(ADD, before, term);
        self.total = Some(total);
        if self.carry_out.is_constant() {
            return;
        }
        if std::mem::replace(&mut self.has_carries, true) {
            e.compare(TESTED, COMPARE, total, term, LESS);
            e.unite(CARRIED, TESTED);
        } else {
            e.compare(CARRIED, COMPARE, total, term, LESS);
        }
    }

    /// Negated or inverted as `src` is.
    fn add_as(&mut self, e: &mut Emitter, term: Vectors, src: Src) {
        let term = if src.negate || src.invert { e.with_constant(XOR, term, !0) } else { term };
        self.ones += u32::from(src.negate);
        self.add(e, term);
    }

    fn add_source(&mut self, e: &mut Emitter, src: Src) {
        if src != Src::ZERO {
            let term = e.plain(src);
            self.add_as(e, term, src);
        }
    }

    fn finish(mut self, e: &mut Emitter, dst: Reg, carry_in: &[Pred]) {
        let mut carry_in = carry_in.iter().filter(|&&carry| carry != Pred::FALSE).peekable();
        let lacks_carries = !self.carry_out.is_constant() && !self.has_carries;
        if self.ones > 0 || carry_in.peek().is_some() || self.total.is_none() || lacks_carries {
            let mut last = e.constant(self.ones);
            for &carry in carry_in {
                e.read_predicate(carry, TESTED);
                last = e.increment(TESTED, last);
            }
            self.total = self.total.or_else(|| Some(e.constant(0)));
            self.add(e, last);
        }
        if self.has_carries {
            e.join(CARRIED, OUTCOME);
            e.write_predicate(self.carry_out, OUTCOME);
        }
        self.total.into_iter().for_each(|total| e.write(dst, total));
    }
}

fn as_shift(factor: Src) -> Option<u32> {
    match factor.value {
        Value::Immediate(size @ 1..0x8000_0000) if size.is_power_of_two() => Some(size.trailing_zeros()),
        _ => None,
    }
}

fn low_product(e: &mut Emitter, a: Src, b: Src) -> Vectors {
    let a = e.plain(a);
    if let Some(by) = as_shift(b) {
        return e.shift(LEFT, a, by);
    }
    let b = e.plain(b);
    e.binary(MULTIPLY, a, b)
}

fn wide_multiply_add(e: &mut Emitter, [a, b, c]: [Src; 3], signed: bool) -> [Vectors; 2] {
    let factor = e.plain(a);
    let high = match as_shift(b) {
        Some(by) => e.shift(if signed { SIGNED_RIGHT } else { RIGHT }, factor, 32 - by),
        None => {
            let code = if signed { EVEX_Vpmuldq_zmm_k1z_zmm_zmmm512b64 } else { EVEX_Vpmuludq_zmm_k1z_zmm_zmmm512b64 };
            let other = e.plain(b);
            e.high_product(code, factor, other)
        }
    };
    let low = low_product(e, a, b);
    if c == Src::ZERO {
        return [low, high];
    }
    let addend_high = e.read(match c.value {
        Value::Immediate(low) => Value::Immediate((low as i32 >> 31) as u32),
        value => next_word(value),
    });
    let high = e.binary(ADD, high, addend_high);
    let addend_low = e.plain(c);
    let low = e.binary(ADD, low, addend_low);
    e.compare(CARRIED, COMPARE, low, addend_low, LESS);
    [low, e.increment(CARRIED, high)]
}

/// The low word of `a` shifted left, or the high word of `upper:a`.
fn shifted_word(e: &mut Emitter, a: Src, upper: Option<Upper>, by: u32) -> Vectors {
    let low = e.plain(a);
    match upper {
        None => e.shift(LEFT, low, by),
        Some(Upper::Sign) => e.shift(SIGNED_RIGHT, low, 32 - by),
        Some(Upper::Word(high)) => window(e, [a, high], 32 - by),
    }
}

/// The 32 bits of `high:low` from bit `start`, which is at most 32.
fn window(e: &mut Emitter, [low, high]: [Src; 2], start: u32) -> Vectors {
    let mut part = |src: Src, code: Code, by: u32| {
        (src.value != Src::ZERO.value && by < 32).then(|| {
            let word = e.plain(src);
            e.shift(code, word, by)
        })
    };
    match (part(low, RIGHT, start), part(high, LEFT, 32 - start)) {
        (Some(low), Some(high)) => e.binary(OR, low, high),
        (Some(only), None) | (None, Some(only)) => only,
        (None, None) => e.constant(0),
    }
}

fn funnel_shift(e: &mut Emitter, [low, high]: [Src; 2], by: u32, right: bool, keep_high: bool, ty: IntType) -> Vectors {
    // Where the result starts in `high:low`.
    let start = if right { by as i32 } else { -(by as i32) } + 32 * i32::from(keep_high);
    match start {
        ..0 => {
            let low = e.plain(low);
            e.shift(LEFT, low, start.unsigned_abs())
        }
        0..=32 => window(e, [low, high], start as u32),
        _ => {
            let high = e.plain(high);
            e.shift(if ty.signed { SIGNED_RIGHT } else { RIGHT }, high, start as u32 - 32)
        }
    }
}
