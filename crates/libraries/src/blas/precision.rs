//! Which types a product may mix, and what it computes in.

use super::not_supported;
use crate::element::{Format, Type};
use crate::{Refusal, Units};

/// `cublasComputeType_t`
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Compute {
    Half,
    Single,
    /// Tensor cores may round single-precision inputs.
    FastSingle(Units),
    Double,
    Integer,
}

impl Compute {
    /// Before CUDA 11 a `cudaDataType` stood here, which the library still takes.
    pub fn numbered(number: u64) -> Result<Compute, Refusal> {
        Ok(match number as i32 {
            64 | 65 | 2 => Compute::Half,
            68 | 69 | 78 | 0 | 4 => Compute::Single,
            74 | 75 => Compute::FastSingle(Units::Tensor16Bit),
            77 => Compute::FastSingle(Units::TensorTf32),
            70 | 71 | 79 | 1 | 5 => Compute::Double,
            72 | 73 | 10 => Compute::Integer,
            other => return Err(not_supported(format!("{other} is not a cublasComputeType_t"))),
        })
    }

    pub fn of(format: Format) -> Compute {
        match format {
            Format::F16 => Compute::Half,
            Format::F64 => Compute::Double,
            _ => Compute::Single,
        }
    }

    pub fn format(self) -> Format {
        match self {
            Compute::Half => Format::F16,
            Compute::Single | Compute::FastSingle(_) => Format::F32,
            Compute::Double => Format::F64,
            Compute::Integer => Format::I32,
        }
    }

    pub fn units(self, input: Type) -> Units {
        match (input.format, self) {
            (Format::F64, _) => Units::TensorDouble,
            (Format::F32, Compute::FastSingle(units)) => units,
            (Format::F32, _) => Units::Single,
            (Format::F16 | Format::Bf16, _) => Units::Tensor16Bit,
            _ => Units::Tensor8Bit,
        }
    }

    pub fn check(self, a: Type, b: Type, result: Type) -> Result<(), Refusal> {
        use Format::*;
        let formats_fit = match (self.format(), a.format, result.format) {
            (F16, F16, F16) | (F64, F64, F64) | (F32, F32 | I8, F32) => true,
            (F32, F16, F16 | F32) | (F32, Bf16, Bf16 | F32) | (I32, I8, I32) => !a.is_complex,
            _ => false,
        };
        if formats_fit && a == b && a.is_complex == result.is_complex { Ok(()) } else { Err(self.misfit(a, b, result)) }
    }

    pub fn misfit(self, a: Type, b: Type, result: Type) -> Refusal {
        let compute = Type::real(self.format());
        not_supported(format!(
            "the library has no product of {a} and {b} that computes in {compute} and gives {result}"
        ))
    }
}
