//! The types of elements in device memory, and their conversions.

use crate::dense::Number;
use half::{bf16, f16};
use std::fmt::{self, Display, Formatter};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    F64,
    F32,
    F16,
    Bf16,
    E4m3,
    E5m2,
    I8,
    U8,
    I32,
    I64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub format: Format,
    pub is_complex: bool,
}

impl Type {
    pub const fn real(format: Format) -> Type {
        Type { format, is_complex: false }
    }

    pub const fn complex(format: Format) -> Type {
        Type { format, is_complex: true }
    }

    /// From a `cudaDataType`.
    pub fn numbered(number: u64) -> Option<Type> {
        Some(match number as i32 {
            0 => Type::real(Format::F32),
            1 => Type::real(Format::F64),
            2 => Type::real(Format::F16),
            3 => Type::real(Format::I8),
            4 => Type::complex(Format::F32),
            5 => Type::complex(Format::F64),
            6 => Type::complex(Format::F16),
            7 => Type::complex(Format::I8),
            10 => Type::real(Format::I32),
            14 => Type::real(Format::Bf16),
            15 => Type::complex(Format::Bf16),
            28 => Type::real(Format::E4m3),
            29 => Type::real(Format::E5m2),
            _ => return None,
        })
    }

    pub fn real_part(self) -> Type {
        Type::real(self.format)
    }

    pub fn is_fp8(self) -> bool {
        matches!(self.format, Format::E4m3 | Format::E5m2)
    }

    pub fn bytes(self) -> u64 {
        let part = match self.format {
            Format::F64 | Format::I64 => 8,
            Format::F32 | Format::I32 => 4,
            Format::F16 | Format::Bf16 => 2,
            Format::E4m3 | Format::E5m2 | Format::I8 | Format::U8 => 1,
        };
        if self.is_complex { 2 * part } else { part }
    }

    pub fn decode<T: Number>(self, bytes: &[u8], values: &mut [T]) {
        match self.format {
            Format::F64 => self.decode_with(bytes, values, f64::from_le_bytes),
            Format::F32 => self.decode_with(bytes, values, |part| f32::from_le_bytes(part).into()),
            Format::F16 => self.decode_with(bytes, values, |part| f16::from_le_bytes(part).into()),
            Format::Bf16 => self.decode_with(bytes, values, |part| bf16::from_le_bytes(part).to_f32().into()),
            Format::E4m3 => self.decode_with(bytes, values, |[bits]| E4M3.decode(bits)),
            Format::E5m2 => self.decode_with(bytes, values, |[bits]| f16::from_le_bytes([0, bits]).into()),
            Format::I8 => self.decode_with(bytes, values, |part| i8::from_le_bytes(part).into()),
            Format::U8 => self.decode_with(bytes, values, |part| u8::from_le_bytes(part).into()),
            Format::I32 => self.decode_with(bytes, values, |part| i32::from_le_bytes(part).into()),
            Format::I64 => self.decode_with(bytes, values, |part| i64::from_le_bytes(part) as f64),
        }
    }

    fn decode_with<T: Number, const N: usize>(self, bytes: &[u8], values: &mut [T], convert: impl Fn([u8; N]) -> f64) {
        let parts = bytes.as_chunks::<N>().0;
        if self.is_complex {
            for (value, &[real, imaginary]) in values.iter_mut().zip(parts.as_chunks().0) {
                *value = T::from_parts(convert(real), convert(imaginary));
            }
        } else {
            for (value, &part) in values.iter_mut().zip(parts) {
                *value = T::from_parts(convert(part), 0.0);
            }
        }
    }

    /// Rounds to nearest. The 8-bit formats saturate.
    pub fn encode<T: Number>(self, values: &[T]) -> Vec<u8> {
        match self.format {
            Format::F64 => self.encode_with(values, f64::to_le_bytes),
            Format::F32 => self.encode_with(values, |part| (part as f32).to_le_bytes()),
            Format::F16 => self.encode_with(values, |part| f16::from_f32(part as f32).to_le_bytes()),
            Format::Bf16 => self.encode_with(values, |part| bf16::from_f32(part as f32).to_le_bytes()),
            Format::E4m3 => self.encode_with(values, |part| [E4M3.encode(part)]),
            Format::E5m2 => self.encode_with(values, |part| [E5M2.encode(part)]),
            Format::I8 => self.encode_with(values, |part| (part.round_ties_even() as i8).to_le_bytes()),
            Format::U8 => self.encode_with(values, |part| [part as u8]),
            Format::I32 => self.encode_with(values, |part| (part.round_ties_even() as i64 as i32).to_le_bytes()),
            Format::I64 => self.encode_with(values, |part| (part as i64).to_le_bytes()),
        }
    }

    fn encode_with<T: Number, const N: usize>(self, values: &[T], convert: impl Fn(f64) -> [u8; N]) -> Vec<u8> {
        let parts: Vec<_> = if self.is_complex {
            values.iter().flat_map(|value| [convert(value.real()), convert(value.imaginary())]).collect()
        } else {
            values.iter().map(|value| convert(value.real())).collect()
        };
        parts.into_flattened()
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let format = format!("{:?}", self.format).to_lowercase();
        write!(f, "{}{format}", if self.is_complex { "complex " } else { "" })
    }
}

struct Fp8 {
    fraction_bits: i32,
    least_exponent: i32,
    largest_bits: u8,
}

const E4M3: Fp8 = Fp8 { fraction_bits: 3, least_exponent: -6, largest_bits: 0x7e };
const E5M2: Fp8 = Fp8 { fraction_bits: 2, least_exponent: -14, largest_bits: 0x7b };
const FP8_NAN: u8 = 0x7f;
const FP8_SIGN: u8 = 0x80;

impl Fp8 {
    /// All past the largest number is taken as NaN.
    fn decode(&self, bits: u8) -> f64 {
        let magnitude = i32::from(bits & !FP8_SIGN);
        if magnitude > self.largest_bits.into() {
            return f64::NAN;
        }
        let binade = ((magnitude >> self.fraction_bits) - 1).max(0);
        let steps = magnitude - (binade << self.fraction_bits);
        let value = f64::from(steps) * 2f64.powi(self.least_exponent + binade - self.fraction_bits);
        if bits & FP8_SIGN == 0 { value } else { -value }
    }

    fn encode(&self, value: f64) -> u8 {
        if value.is_nan() {
            return FP8_NAN;
        }
        let magnitude = value.abs().min(self.decode(self.largest_bits));
        let exponent = ((magnitude.to_bits() >> 52) as i32 - 1023).max(self.least_exponent);
        let steps = (magnitude * 2f64.powi(self.fraction_bits - exponent)).round_ties_even() as i32;
        let bits = (((exponent - self.least_exponent) << self.fraction_bits) + steps) as u8;
        if value.is_sign_negative() { bits | FP8_SIGN } else { bits }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fp8_round_trips_rounds_to_even_and_saturates() {
        for format in [E4M3, E5M2] {
            for bits in 0..format.largest_bits {
                let (value, next) = (format.decode(bits), format.decode(bits + 1));
                assert_eq!(format.encode(-value), bits | FP8_SIGN);
                assert_eq!(format.encode((value + next) / 2.0), bits + bits % 2);
            }
        }
        assert_eq!(E4M3.decode(E4M3.encode(1e9)), 448.0);
        assert_eq!(E5M2.decode(E5M2.encode(f64::INFINITY)), 57344.0);
    }
}
