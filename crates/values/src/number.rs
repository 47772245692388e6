//! The types of numbers, and their bits as text.

use half::{bf16, f16};
use warpsight_sass::isa::{Format, IntType};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    Float(Format),
    Integer(IntType),
}

/// The type of an array's elements: a scalar, a vector of them, or a complex number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Element {
    pub(crate) scalar: Scalar,
    pub(crate) members: &'static [&'static str],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum NonFinite {
    Infinity,
    MinusInfinity,
    Nan,
}

const VECTOR: [&str; 4] = ["x", "y", "z", "w"];
const COMPLEX: [&str; 2] = ["re", "im"];

pub fn bytes_of(format: Format) -> u8 {
    match format {
        Format::F16 | Format::BF16 => 2,
        Format::F32 => 4,
        Format::F64 => 8,
    }
}

pub fn name_of(format: Format) -> &'static str {
    match format {
        Format::F16 => "half",
        Format::BF16 => "bfloat16",
        Format::F32 => "float",
        Format::F64 => "double",
    }
}

pub fn to_double(bits: u64, format: Format) -> f64 {
    match format {
        Format::F16 => f16::from_bits(bits as u16).to_f64(),
        Format::BF16 => bf16::from_bits(bits as u16).to_f64(),
        Format::F32 => f32::from_bits(bits as u32).into(),
        Format::F64 => f64::from_bits(bits),
    }
}

impl NonFinite {
    pub fn of(value: f64) -> Option<NonFinite> {
        match value {
            f64::INFINITY => Some(NonFinite::Infinity),
            f64::NEG_INFINITY => Some(NonFinite::MinusInfinity),
            _ => value.is_nan().then_some(NonFinite::Nan),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            NonFinite::Infinity => "inf",
            NonFinite::MinusInfinity => "-inf",
            NonFinite::Nan => "a NaN",
        }
    }
}

impl Scalar {
    pub fn integer(bytes: u8, signed: bool) -> Scalar {
        Scalar::Integer(IntType { bits: 8 * bytes, signed })
    }

    pub fn bytes(self) -> u8 {
        match self {
            Scalar::Float(format) => bytes_of(format),
            Scalar::Integer(ty) => ty.bits / 8,
        }
    }

    pub fn format(self) -> Option<Format> {
        match self {
            Scalar::Float(format) => Some(format),
            Scalar::Integer(_) => None,
        }
    }

    pub fn value(self, bits: u64) -> f64 {
        match self {
            Scalar::Float(format) => to_double(bits, format),
            Scalar::Integer(ty) => whole_number(bits, ty) as f64,
        }
    }

    /// With as many digits as tell it from its neighbours.
    pub fn show(self, bits: u64) -> String {
        let text = match self {
            Scalar::Integer(ty) => return whole_number(bits, ty).to_string(),
            Scalar::Float(Format::F64) => format!("{:?}", f64::from_bits(bits)),
            Scalar::Float(format) => format!("{:?}", to_double(bits, format) as f32),
        };
        text.strip_suffix(".0").unwrap_or(&text).to_owned()
    }

    /// By its name in C++, Fortran or NumPy, in lower case and with no spaces.
    fn named(name: &str) -> Option<Scalar> {
        let (name, signed) = match name.strip_prefix("unsigned").or(name.strip_prefix('u')) {
            Some(rest) => (rest, false),
            None => (name.trim_start_matches("signed"), true),
        };
        Some(match name {
            "float" | "float32" | "real" | "real(4)" | "real*4" => Scalar::Float(Format::F32),
            "double" | "float64" | "doubleprecision" | "real(8)" | "real*8" => Scalar::Float(Format::F64),
            "half" | "float16" => Scalar::Float(Format::F16),
            "nv_bfloat16" | "bfloat16" => Scalar::Float(Format::BF16),
            "char" | "bool" | "int8" | "int8_t" => Scalar::integer(1, signed),
            "short" | "int16" | "int16_t" => Scalar::integer(2, signed),
            "" | "int" | "int32" | "int32_t" | "integer" => Scalar::integer(4, signed),
            "long" | "longlong" | "int64" | "int64_t" => Scalar::integer(8, signed),
            "size_t" => Scalar::integer(8, false),
            _ => return None,
        })
    }
}

fn whole_number(bits: u64, ty: IntType) -> i128 {
    let spare = 64 - u32::from(ty.bits);
    if ty.signed { ((bits << spare) as i64 >> spare).into() } else { (bits << spare >> spare).into() }
}

impl From<Scalar> for Element {
    fn from(scalar: Scalar) -> Element {
        Element { scalar, members: &[] }
    }
}

impl Element {
    /// Such as `float const`, `__half2` or `ws::Complex<double>`.
    pub fn named(name: &str) -> Option<Element> {
        let words = name.split_whitespace().filter(|word| !["const", "volatile"].contains(word));
        let name = words.collect::<String>().to_lowercase();
        if let Some((template, part)) = name.split_once('<') {
            let scalar = Scalar::named(part.strip_suffix('>')?).filter(|_| template.ends_with("complex"))?;
            return Some(Element { scalar, members: &COMPLEX });
        }
        let name = name.rsplit("::").next().filter(|name| !name.is_empty())?.trim_start_matches('_');
        if let Some(scalar) = Scalar::named(name) {
            return Some(scalar.into());
        }
        let count = (2..=4).find(|count| name.ends_with(&count.to_string()))?;
        let scalar = Scalar::named(Some(&name[..name.len() - 1]).filter(|name| !name.is_empty())?)?;
        Some(Element { scalar, members: &VECTOR[..count] })
    }

    pub(crate) fn bytes(self) -> u64 {
        u64::from(self.scalar.bytes()) * self.members.len().max(1) as u64
    }
}

/// Of up to eight bytes.
pub fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn types_are_known_by_each_languages_names() {
        for (name, bytes, shown) in [
            ("float const", 4, "NaN"),
            ("unsigned char", 1, "255"),
            ("long long", 8, "-1"),
            ("uint4", 16, "4294967295"),
            ("__nv_bfloat162", 4, "NaN"),
            ("c10::Half", 2, "NaN"),
            ("ws::Complex<double>", 16, "NaN"),
        ] {
            let element = Element::named(name).unwrap();
            assert_eq!((element.bytes(), &*element.scalar.show(!0)), (bytes, shown), "{name}");
        }
        assert!(["Particle", "void", "", "2", "vector<int>"].iter().all(|name| Element::named(name).is_none()));
    }

    #[test]
    fn floats_are_short() {
        let show = |value: f32| Scalar::Float(Format::F32).show(value.to_bits().into());
        assert_eq!([100.0, 0.1, 3e38, f32::NEG_INFINITY].map(show), ["100", "0.1", "3e38", "-inf"]);
    }
}
