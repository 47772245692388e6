//! One value in a trace, and what holds it.

use crate::number::{NonFinite, Scalar, bytes_of, to_double};
use crate::probe::Write;
use crate::trace::Trace;
use warpsight_sass::isa::{Format, Part, Pred, Reg, Space, Src, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Holder {
    /// As this step left it.
    Register {
        step: usize,
        register: Reg,
    },
    Predicate {
        step: usize,
    },
    /// An immediate, a parameter or another constant, as this step names it.
    Constant {
        step: usize,
        value: Value,
    },
    Load {
        transfer: usize,
    },
    Store {
        transfer: usize,
    },
    /// It was made before the trace begins, or never.
    Unknown,
}

/// At most a word. A double goes by its high word, which the low one always accompanies.
#[derive(Clone, Copy, Debug)]
pub struct Datum {
    pub holder: Holder,
    pub lane: usize,
    /// In bytes, within the register or the lane's access.
    pub offset: u8,
    pub bytes: u8,
    /// If its reader takes it as a float.
    pub format: Option<Format>,
    /// Of a double, all 64.
    pub bits: u64,
}

/// How a reader takes a word.
#[derive(Clone, Copy)]
pub struct View {
    pub offset: u8,
    pub bytes: u8,
    pub format: Option<Format>,
}

impl View {
    pub const WORD: View = View { offset: 0, bytes: 4, format: None };

    /// `half` chooses between two 16-bit floats.
    pub fn float(format: Format, half: u8) -> View {
        let bytes = bytes_of(format).min(4);
        View { offset: if bytes == 2 { 2 * half } else { 0 }, bytes, format: Some(format) }
    }

    /// Takes the datum's bits from a word. That is the high one of a double.
    pub fn cut(self, word: u32) -> u64 {
        if self.format == Some(Format::F64) {
            return u64::from(word) << 32;
        }
        u64::from(word) >> (8 * self.offset) & !0 >> (64 - 8 * self.bytes)
    }
}

impl Datum {
    /// The predicate that a step sets.
    pub fn outcome(step: usize, lane: usize) -> Datum {
        Datum { holder: Holder::Predicate { step }, lane, offset: 0, bytes: 1, format: None, bits: 0 }
    }

    pub fn key(&self) -> (Holder, usize, u8) {
        (self.holder, self.lane, self.offset)
    }

    pub fn view(&self) -> View {
        View { offset: self.offset % 4, bytes: self.bytes, format: self.format }
    }

    pub fn scalar(&self) -> Scalar {
        self.format.map_or(Scalar::integer(self.bytes.next_power_of_two(), self.bytes == 4), Scalar::Float)
    }

    pub fn float(&self) -> Option<f64> {
        Some(to_double(self.bits, self.format?))
    }

    pub fn non_finite(&self) -> Option<NonFinite> {
        NonFinite::of(self.float()?)
    }

    pub fn show(&self) -> String {
        self.scalar().show(self.bits)
    }

    /// Where the whole number starts, within the lane's access.
    pub fn start(&self) -> u8 {
        if self.format == Some(Format::F64) { self.offset.saturating_sub(4) } else { self.offset }
    }

    /// The same bits, taken another way.
    pub fn viewed(&self, view: View) -> Datum {
        let word = (self.bits as u32) << (8 * (self.offset % 4));
        let offset = self.offset / 4 * 4 + view.offset;
        Datum { offset, bytes: view.bytes, format: view.format, bits: view.cut(word), ..*self }
    }
}

/// The high word of a pair.
pub fn next_word(value: Value) -> Value {
    match value {
        Value::Reg(register) => Value::Reg(register.plus(1)),
        Value::Constant { bank, offset } => Value::Constant { bank, offset: offset.wrapping_add(4) },
        Value::Immediate(_) => Value::Immediate(0),
    }
}

impl Trace<'_> {
    /// An operand, as a step sees it in a lane.
    pub fn operand(&self, reader: usize, lane: usize, value: Value, view: View) -> Datum {
        let (holder, word) = match value {
            Value::Reg(register) if register != Reg::Zero => match self.definition(reader, register, lane) {
                Some(step) => (Holder::Register { step, register }, self.result(step, register).map(|row| row[lane])),
                None => (Holder::Unknown, None),
            },
            _ => (Holder::Constant { step: reader, value }, self.constant(value)),
        };
        let View { offset, bytes, format } = view;
        Datum { holder, lane, offset, bytes, format, bits: view.cut(word.unwrap_or(0)) }
    }

    /// `half` is that of the result, where the instruction makes two.
    pub fn float_operand(&self, reader: usize, lane: usize, src: Src, format: Format, half: u8) -> Datum {
        let half = match src.part {
            Part::Half(chosen) => chosen,
            Part::TimesI => 1 - half,
            _ => half,
        };
        let view = View::float(format, half);
        if format != Format::F64 || matches!(src.value, Value::Immediate(_)) {
            return self.operand(reader, lane, src.value, view);
        }
        let high = self.operand(reader, lane, next_word(src.value), view);
        Datum { bits: high.bits | self.operand(reader, lane, src.value, View::WORD).bits, ..high }
    }

    pub fn condition(&self, reader: usize, lane: usize, predicate: Pred) -> Option<Datum> {
        self.predicate_definition(reader, predicate, lane).map(|step| Datum::outcome(step, lane))
    }

    /// A number at an offset within what a lane has loaded or stored.
    pub fn in_transfer(&self, transfer: usize, lane: usize, offset: u8, scalar: Scalar) -> Datum {
        let holder = match self.transfer(transfer).writes {
            true => Holder::Store { transfer },
            false => Holder::Load { transfer },
        };
        let width = self.transfer(transfer).op.bytes;
        let bytes = scalar.bytes().min(width - offset);
        let bits = self.moved(transfer, lane, offset) & !0 >> (64 - 8 * bytes);
        let format = scalar.format().filter(|_| bytes == scalar.bytes());
        let offset = if format == Some(Format::F64) { offset + 4 } else { offset };
        Datum { holder, lane, offset, bytes: bytes.min(4), format, bits }
    }

    /// The numbers that the block has stored as an earlier run of it did.
    pub fn stored_like(&self, write: &Write, scalar: Scalar) -> impl DoubleEndedIterator<Item = Datum> {
        self.stores_like(write).map(move |transfer| {
            let offset = (write.address - self.address(transfer, write.lane)) as u8;
            self.in_transfer(transfer, write.lane, offset, scalar)
        })
    }

    /// The space and the address of a number that is loaded or stored.
    pub fn address_of(&self, datum: &Datum) -> Option<(Space, u64)> {
        let (Holder::Load { transfer } | Holder::Store { transfer }) = datum.holder else { return None };
        let address = self.address(transfer, datum.lane) + u64::from(datum.offset);
        let low_word = if datum.format == Some(Format::F64) { 4 } else { 0 };
        Some((self.transfer(transfer).space, address.saturating_sub(low_word)))
    }

    /// The step that made it, or moved it last.
    pub fn step_of(&self, datum: &Datum) -> Option<usize> {
        match datum.holder {
            Holder::Register { step, .. } | Holder::Predicate { step } | Holder::Constant { step, .. } => Some(step),
            Holder::Load { transfer } | Holder::Store { transfer } => Some(self.transfer(transfer).step),
            Holder::Unknown => None,
        }
    }
}
