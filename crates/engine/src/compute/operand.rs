//! Operands as typed values per lane.

use crate::registers::{Dst, Layout, PredIn, PredOut, Registers, Slot};
use warpsight_lanes::{ALL, LANES, Mask, Row, mask_where, spread};
use warpsight_sass::isa::{Format, Logic, Part, Pred, Reg, Relation, Src, Test, Value};

pub trait Input<T>: Copy {
    fn read(self, registers: &Registers) -> impl Fn(usize) -> T + use<Self, T>;
}

pub trait Output<T>: Copy {
    fn write(self, registers: &mut Registers, mask: Mask, value: impl Fn(usize) -> T);
}

/// An integer that may be negated or inverted.
#[derive(Clone, Copy)]
pub struct Term {
    slot: Slot,
    flip: u32,
    /// Completes a negation. A sum that has carries adds it in full width.
    pub one: u32,
}

impl Term {
    pub fn plain(self) -> Option<Slot> {
        Some(self.slot).filter(|_| self.flip == 0)
    }
}

/// A [`Term`] before its `one` is added.
#[derive(Clone, Copy)]
pub struct Flipped(pub Term);

/// Float bits whose signs may be cleared and flipped.
#[derive(Clone, Copy)]
pub struct Signed {
    slot: Slot,
    keep: u32,
    flip: u32,
}

#[derive(Clone, Copy)]
pub struct Single(Signed);

impl Single {
    pub fn plain(self) -> Option<Slot> {
        Some(self.0.slot).filter(|_| (self.0.keep, self.0.flip) == (!0, 0))
    }
}

#[derive(Clone, Copy)]
pub struct Double(Slot, Signed);

impl Double {
    pub fn unmodified(self) -> Double {
        Double(self.0, Signed { keep: !0, flip: 0, ..self.1 })
    }
}

/// 64 bits, before any `one` is added.
#[derive(Clone, Copy)]
pub struct Long(pub Term, Term);

/// Two 16-bit floats, low one first.
#[derive(Clone, Copy)]
pub struct Halves(Signed, [u32; 2]);

impl Layout {
    pub(super) fn plain(&mut self, src: Src) -> Slot {
        self.slot(src.value)
    }

    pub(super) fn term(&mut self, src: Src) -> Term {
        Term { slot: self.plain(src), flip: if src.negate || src.invert { !0 } else { 0 }, one: src.negate.into() }
    }

    pub(super) fn long(&mut self, src: Src) -> Long {
        let high = match src.value {
            Value::Immediate(low) => Value::Immediate((low as i32 >> 31) as u32),
            value => next_word(value),
        };
        Long(self.term(src), self.term(Src { value: high, ..src }))
    }

    fn signed(&mut self, src: Src, signs: u32) -> Signed {
        let when = |chosen: bool| if chosen { signs } else { 0 };
        Signed { slot: self.plain(src), keep: !when(src.absolute), flip: when(src.negate) }
    }

    pub(super) fn single(&mut self, src: Src) -> Single {
        Single(self.signed(src, 1 << 31))
    }

    pub(super) fn double(&mut self, src: Src) -> Double {
        let (low, high) = match src.value {
            Value::Immediate(_) => (Value::Reg(Reg::Zero), src.value),
            value => (value, next_word(value)),
        };
        Double(self.slot(low), self.signed(Src { value: high, ..src }, 1 << 31))
    }

    pub(super) fn halves(&mut self, src: Src) -> Halves {
        let shifts = match src.part {
            Part::Half(half) => [16 * u32::from(half); 2],
            Part::TimesI => [16, 0],
            _ => [0, 16],
        };
        let signed = self.signed(src, 0x8000_8000);
        Halves(Signed { flip: signed.flip ^ u32::from(src.part == Part::TimesI) << 31, ..signed }, shifts)
    }

    /// A float of any format, as raw bits.
    pub(super) fn float_bits(&mut self, src: Src, format: Format) -> FloatBits {
        let zero = self.signed(Src::ZERO, 0);
        match format {
            Format::F64 => {
                let Double(low, high) = self.double(src);
                FloatBits { low: Signed { slot: low, ..zero }, high, shift: 0 }
            }
            Format::F32 => FloatBits { low: self.single(src).0, high: zero, shift: 0 },
            Format::F16 | Format::BF16 => {
                let Halves(low, [shift, _]) = self.halves(src);
                FloatBits { low, high: zero, shift }
            }
        }
    }
}

#[derive(Clone, Copy)]
pub struct FloatBits {
    low: Signed,
    high: Signed,
    shift: u32,
}

pub fn next_word(value: Value) -> Value {
    match value {
        Value::Reg(reg) => Value::Reg(reg.plus(1)),
        Value::Constant { bank, offset } => Value::Constant { bank, offset: offset.wrapping_add(4) },
        Value::Immediate(_) => Value::Immediate(0),
    }
}

macro_rules! input {
    ($operand:ty => $value:ty, |$self:ident, $registers:ident| $lanes:expr, |$read:pat_param, $lane:ident| $one:expr) => {
        impl Input<$value> for $operand {
            #[inline(always)]
            fn read($self, $registers: &Registers) -> impl Fn(usize) -> $value + use<> {
                let $read = $lanes;
                #[inline(always)]
                move |$lane| $one
            }
        }
    };
}

input!(Slot => u32, |self, r| *r.row(self), |row, lane| row[lane]);
input!(PredIn => bool, |self, r| spread(r.test(self)), |row, lane| row[lane] != 0);
input!(Flipped => u32, |self, r| *r.row(self.0.slot), |row, lane| row[lane] ^ self.0.flip);
input!(Term => u32, |self, r| Flipped(self).read(r), |flipped, lane| flipped(lane).wrapping_add(self.one));
input!(Signed => u32, |self, r| *r.row(self.slot), |row, lane| row[lane] & self.keep ^ self.flip);
input!(Single => f32, |self, r| self.0.read(r), |bits, lane| f32::from_bits(bits(lane)));
input!(Halves => [u32; 2], |self, r| self.0.read(r), |bits, lane| [bits(lane) >> self.1[0] & 0xffff, bits(lane) >> self.1[1] & 0xffff]);
input!(Long => u64, |self, r| joined(Flipped(self.0).read(r), Flipped(self.1).read(r)), |pairs, lane| pairs[lane]);
input!(Double => f64, |self, r| joined(self.0.read(r), self.1.read(r)), |pairs, lane| f64::from_bits(pairs[lane]));
input!(FloatBits => u64, |self, r| (self.low.read(r), self.high.read(r)), |(low, high), lane| join(low(lane) >> self.shift, high(lane)));

#[inline(always)]
pub fn join(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

/// Written so, it takes one shuffle a vector.
#[inline(always)]
fn joined(low: impl Fn(usize) -> u32, high: impl Fn(usize) -> u32) -> [u64; LANES] {
    let mut pairs = [[0; 2]; LANES];
    for (lane, pair) in pairs.iter_mut().enumerate() {
        *pair = [low(lane), high(lane)];
    }
    bytemuck::cast(pairs)
}

impl Output<u32> for Dst {
    #[inline(always)]
    fn write(self, registers: &mut Registers, mask: Mask, value: impl Fn(usize) -> u32) {
        registers.write(self, mask, Row::from_fn(value));
    }
}

impl Output<u64> for [Dst; 2] {
    #[inline(always)]
    fn write(self, registers: &mut Registers, mask: Mask, value: impl Fn(usize) -> u64) {
        let mut values = [0; LANES];
        for (lane, both) in values.iter_mut().enumerate() {
            *both = value(lane);
        }
        let pairs: [[u32; 2]; LANES] = bytemuck::cast(values);
        registers.write(self[0], mask, Row::from_fn(|lane| pairs[lane][0]));
        registers.write(self[1], mask, Row::from_fn(|lane| pairs[lane][1]));
    }
}

impl Output<bool> for PredOut {
    #[inline(always)]
    fn write(self, registers: &mut Registers, mask: Mask, value: impl Fn(usize) -> bool) {
        registers.set(self, mask, mask_where(value));
    }
}

impl<X, Y, A: Output<X>, B: Output<Y>> Output<(X, Y)> for (A, B) {
    #[inline(always)]
    fn write(self, registers: &mut Registers, mask: Mask, value: impl Fn(usize) -> (X, Y)) {
        self.0.write(
            registers,
            mask,
            #[inline(always)]
            |lane| value(lane).0,
        );
        self.1.write(
            registers,
            mask,
            #[inline(always)]
            |lane| value(lane).1,
        );
    }
}

/// Turns the outcomes of a comparison into a [`Test`]'s result, for all lanes at once.
#[derive(Clone, Copy)]
pub struct Verdict {
    relation: [Mask; 4],
    logic: Logic,
    with: PredIn,
}

impl From<Test> for Verdict {
    fn from(Test { relation, logic, with }: Test) -> Self {
        let Relation { less, equal, greater, unordered } = relation;
        Verdict {
            relation: [less, equal, greater, unordered].map(|holds| ALL * Mask::from(holds)),
            logic,
            with: with.into(),
        }
    }
}

impl Verdict {
    #[inline(always)]
    pub fn relate(&self, less: Mask, equal: Mask, greater: Mask) -> Mask {
        let [on_less, on_equal, on_greater, on_unordered] = self.relation;
        less & on_less | equal & on_equal | greater & on_greater | !(less | equal | greater) & on_unordered
    }

    #[inline(always)]
    pub fn relate_floats<T: PartialOrd>(&self, a: impl Fn(usize) -> T, b: impl Fn(usize) -> T) -> Mask {
        self.relate(
            mask_where(
                #[inline(always)]
                |lane| a(lane) < b(lane),
            ),
            mask_where(
                #[inline(always)]
                |lane| a(lane) == b(lane),
            ),
            mask_where(
                #[inline(always)]
                |lane| a(lane) > b(lane),
            ),
        )
    }

    #[inline(always)]
    pub fn combine(&self, registers: &Registers, holds: Mask) -> Mask {
        let with = registers.test(self.with);
        match self.logic {
            Logic::And => holds & with,
            Logic::Or => holds | with,
            Logic::Xor => holds ^ with,
        }
    }

    /// The second predicate gets the opposite outcome.
    #[inline(always)]
    pub fn set(&self, registers: &mut Registers, mask: Mask, dsts: [PredOut; 2], holds: Mask) {
        let (first, second) = (self.combine(registers, holds), self.combine(registers, !holds));
        registers.set(dsts[1], mask, second);
        registers.set(dsts[0], mask, first);
    }
}

pub fn pred(pred: Pred) -> PredIn {
    pred.into()
}

pub fn pred_out(pred: Pred) -> PredOut {
    pred.into()
}
