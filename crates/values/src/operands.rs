//! Which operands of an instruction one of its results comes from, and as what type.

use crate::datum::{Datum, View, next_word};
use crate::trace::Trace;
use warpsight_lanes::each;
use warpsight_sass::isa::*;

/// The type of what an instruction computes, if that is a float. One that only chooses or moves has none.
pub fn result_format(op: &Op) -> Option<Format> {
    use SpecialFunction::{ReciprocalOfDouble, ReciprocalRootOfDouble};
    match *op {
        _ if moved_operand(op).is_some() => None,
        Op::Float(FloatOp::Double { .. }) => Some(Format::F64),
        Op::Float(FloatOp::Special { function: ReciprocalOfDouble | ReciprocalRootOfDouble, .. }) => Some(Format::F64),
        Op::Float(FloatOp::Single { .. } | FloatOp::Special { .. }) => Some(Format::F32),
        Op::Half(HalfOp::AddToSingle { .. }) | Op::Convert(ConvertOp::ToTensor32 { .. }) => Some(Format::F32),
        Op::Float(FloatOp::SpecialOfHalf { format, .. })
        | Op::Half(HalfOp::Arithmetic { format, .. })
        | Op::Convert(ConvertOp::RoundToWhole { format, .. }) => Some(format),
        Op::Convert(ConvertOp::Resize { to, .. } | ConvertOp::FromInteger { to, .. }) => Some(to),
        Op::Convert(ConvertOp::PackHalves { to, .. }) => Some(to),
        Op::Matrix(MatrixOp::Multiply { product, .. } | MatrixOp::GroupMultiply(GroupMultiply { product, .. })) => {
            format_of(product.result)
        }
        _ => None,
    }
}

fn format_of(element: Element) -> Option<Format> {
    match element {
        Element::Float(format) => Some(format),
        Element::Tensor32 => Some(Format::F32),
        _ => None,
    }
}

/// The operand of an instruction that only moves it. The compiler has several ways to do that.
pub fn moved_operand(op: &Op) -> Option<Value> {
    let is_zero = |src: Src| src.value == Src::ZERO.value;
    match *op {
        Op::Integer(IntegerOp::Move { src, .. }) | Op::Exchange(ExchangeOp::ToUniform { src, .. }) => Some(src.value),
        Op::Integer(IntegerOp::MultiplyAdd { a, b, c, keep: Keep::Low, carry_in: Pred::FALSE, .. })
            if (is_zero(a) || is_zero(b)) && c == Src::plain(c.value) =>
        {
            Some(c.value)
        }
        Op::Half(HalfOp::Arithmetic { what: Arithmetic::MultiplyAdd(a, b, c), .. }) if is_zero(a) && is_zero(b) => {
            Some(c.value)
        }
        Op::Memory(MemoryOp { space: Some(Space::Constant(bank)), address, bytes: 4.., .. })
            if (address.base, address.uniform) == (Reg::Zero, Reg::Zero) =>
        {
            Some(Value::Constant { bank, offset: address.offset.try_into().ok()? })
        }
        _ => None,
    }
}

pub fn terms(what: Arithmetic) -> Vec<Src> {
    match what {
        Arithmetic::Add(a, b) | Arithmetic::Multiply(a, b) => vec![a, b],
        Arithmetic::MultiplyAdd(a, b, c) if c.value == Src::ZERO.value => vec![a, b],
        Arithmetic::MultiplyAdd(a, b, c) => vec![a, b, c],
    }
}

/// The float operands of an instruction, with their format, for one half of its result.
fn float_operands(op: &Op, half: u8) -> Option<(Vec<Src>, Format)> {
    use Format::{F16, F32, F64};
    let low_or_high = |low, high| vec![if half == 0 { low } else { high }];
    Some(match *op {
        Op::Float(FloatOp::Single { what, .. }) => (terms(what), F32),
        Op::Float(FloatOp::Double { what, .. }) => (terms(what), F64),
        Op::Float(FloatOp::Compare { a, b, double, .. }) => (vec![a, b], if double { F64 } else { F32 }),
        Op::Float(FloatOp::ChooseDouble { a, b, .. }) => (vec![a, b], F64),
        Op::Float(FloatOp::Set { a, b, .. } | FloatOp::MinMax { a, b, .. } | FloatOp::CheckDivision { a, b, .. }) => {
            (vec![a, b], F32)
        }
        Op::Float(FloatOp::MinMax3 { inputs, .. }) => (inputs.into(), F32),
        Op::Float(FloatOp::Special { src, .. }) | Op::Convert(ConvertOp::ToTensor32 { src, .. }) => (vec![src], F32),
        Op::Float(FloatOp::SpecialOfHalf { src, format, .. }) => (vec![src], format),
        Op::Half(HalfOp::Arithmetic { what, format, .. }) => (terms(what), format),
        Op::Half(HalfOp::AddToSingle { a, b, .. }) => (vec![a, b], F16),
        Op::Half(HalfOp::MinMax { a, b, c, format, .. }) => (vec![a, b, c], format),
        Op::Half(HalfOp::Set { a, b, format, .. } | HalfOp::Compare { a, b, format, .. }) => (vec![a, b], format),
        Op::Convert(ConvertOp::Resize { src, from, .. } | ConvertOp::ToInteger { src, from, .. }) => (vec![src], from),
        Op::Convert(ConvertOp::RoundToWhole { src, format, .. }) => (vec![src], format),
        Op::Convert(ConvertOp::PackHalves { high, low, .. }) => (low_or_high(low, high), F32),
        _ => return None,
    })
}

/// The operands of the common integer instructions, which may be parameters. Others are known only by their registers.
fn integer_operands(op: &Op) -> Vec<Src> {
    match *op {
        Op::Integer(IntegerOp::Add3 { terms, .. } | IntegerOp::Logic3 { inputs: terms, .. }) => terms.into(),
        Op::Integer(IntegerOp::MultiplyAdd { a, b, c, .. }) => vec![a, b, c],
        Op::Integer(IntegerOp::Add { a, b, .. } | IntegerOp::ShiftAdd { a, b, .. }) => vec![a, b],
        Op::Integer(IntegerOp::Compare { a, b, .. } | IntegerOp::MinMax { a, b, .. }) => vec![a, b],
        Op::Convert(ConvertOp::FromInteger { src, .. }) => vec![src],
        _ => Vec::new(),
    }
}

impl Trace<'_> {
    /// What a step computes a result from. `half` says which 16 bits of it are meant.
    pub fn operands(&self, step: usize, lane: usize, half: u8) -> Vec<Datum> {
        let op = self.op(step);
        let uses = &self.site(step).instruction.uses;
        let mut operands = match (op, float_operands(op, half)) {
            (Op::Float(FloatOp::Special { src, .. }), _) if result_format(op) == Some(Format::F64) => {
                vec![self.operand(step, lane, src.value, View::float(Format::F64, 0))]
            }
            (_, Some((sources, format))) => {
                sources.into_iter().map(|src| self.float_operand(step, lane, src, format, half)).collect()
            }
            (Op::Exchange(_), _) => {
                let in_lane = |lane| uses.reads.iter().map(move |&read| (lane, Value::Reg(read)));
                let reads = each(self.step(step).lanes).flat_map(in_lane);
                reads.map(|(lane, value)| self.operand(step, lane, value, View::WORD)).collect()
            }
            _ => {
                let constants = integer_operands(op).into_iter().filter(|src| src.reg().is_none()).map(|src| src.value);
                let values = uses.reads.iter().map(|&register| Value::Reg(register)).chain(constants);
                values.map(|value| self.operand(step, lane, value, View::WORD)).collect()
            }
        };
        let voters = if let Op::Exchange(_) = op { self.step(step).lanes } else { 1 << lane };
        for lane in each(voters) {
            operands.extend(uses.predicate_reads.iter().filter_map(|&read| self.condition(step, lane, read)));
        }
        operands
    }

    /// The same part of the same word of an operand that is moved whole.
    pub fn moved_from(&self, step: usize, result: &Datum, word: usize, value: Value) -> Datum {
        let value = (0..word).fold(value, |value, _| next_word(value));
        let moved = self.operand(step, result.lane, value, result.view());
        let low_word = if result.format == Some(Format::F64) { result.bits & u64::from(u32::MAX) } else { 0 };
        Datum { bits: moved.bits | low_word, ..moved }
    }

    /// Every number in a lane's registers of a matrix.
    pub fn elements(&self, step: usize, lane: usize, first: Reg, words: usize, element: Element) -> Vec<Datum> {
        let src = |word| Src::plain(Value::Reg(first.plus(word)));
        let Some(format) = format_of(element) else {
            return (0..words).map(|word| self.operand(step, lane, src(word).value, View::WORD)).collect();
        };
        let places = (0..32 * words).step_by(element.bits()).map(|bit| (bit / 32, (bit % 32 / 16) as u8));
        places.map(|(word, half)| self.float_operand(step, lane, src(word), format, half)).collect()
    }

    /// The row of A, the column of B and the addend, for one number in a word of a tensor-core product.
    pub fn product_operands(&self, step: usize, result: &Datum, word: usize) -> Vec<Datum> {
        let (a, b, c, product) = match *self.op(step) {
            Op::Matrix(MatrixOp::Multiply { a, b, c, product, .. }) => (Some(a), Some(b), c, product),
            Op::Matrix(MatrixOp::GroupMultiply(GroupMultiply { a, c, product, .. })) => (a, None, c, product),
            _ => return Vec::new(),
        };
        let [a_words, b_words, _] = product.registers();
        let words_each = product.result.bits().div_ceil(32);
        let number = match product.result.bits() {
            16 => 2 * word + usize::from(result.offset / 2),
            _ => word / words_each,
        };
        // A lane has two neighbouring numbers in each of its rows, which are eight apart.
        let row_groups = product.rows / 8;
        let own_group = number / 2 % row_groups;
        let column = result.lane % 4 * 2 + number % 2;
        let mut operands = Vec::new();
        for part in 0..4 {
            let in_row = (0..a_words).step_by(words_each).filter(|word| word / words_each % row_groups == own_group);
            for (first, word) in a.iter().flat_map(|&a| in_row.clone().map(move |word| (a, word))) {
                let lane = result.lane / 4 * 4 + part;
                operands.extend(self.elements(step, lane, first.plus(word), words_each, product.inputs[0]));
            }
            operands
                .extend(b.iter().flat_map(|&b| self.elements(step, 4 * column + part, b, b_words, product.inputs[1])));
        }
        operands.extend(self.all_loaded(step, !0, format_of(product.inputs[1])));
        operands.push(self.moved_from(step, result, word, Value::Reg(c)));
        operands
    }
}
