//! A routine's arguments, by their names in NVIDIA's documents.

use super::routines::Routine;
use super::{invalid, not_supported};
use crate::Refusal;
use crate::element::{Format, Type};
use crate::message::{Decoded, Pointee, Reader};
use crate::operand::{Batch, Operand, Scalar, Storage, Structure};
use crate::operations::Operation;
use std::sync::Arc;

/// `cublasMath_t`, without the flags above it.
const MATH_MODE_MASK: u64 = 15;
const TF32_MATH: u64 = 3;

pub struct Arguments {
    pub routine: Routine,
    pub allows_tf32: bool,
    scalars_on_device: bool,
    values: Vec<(&'static str, Pointee)>,
}

/// `cublasOperation_t`
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transposition {
    None,
    Transpose,
    ConjugateTranspose,
}

impl Transposition {
    pub fn numbered(name: &str, number: u64) -> Result<Transposition, Refusal> {
        match number as i32 {
            0 => Ok(Transposition::None),
            1 => Ok(Transposition::Transpose),
            2 => Ok(Transposition::ConjugateTranspose),
            other => Err(invalid(format!("{name} is {other}, which is not a cublasOperation_t"))),
        }
    }

    pub fn apply(self, operand: Operand) -> Operand {
        match self {
            Transposition::None => operand,
            Transposition::Transpose => operand.transpose(),
            Transposition::ConjugateTranspose => operand.transpose().conjugate(),
        }
    }
}

fn type_of_letter(letter: char) -> Type {
    match letter.to_ascii_uppercase() {
        'D' => Type::real(Format::F64),
        'C' => Type::complex(Format::F32),
        'Z' => Type::complex(Format::F64),
        'H' => Type::real(Format::F16),
        'T' => Type::real(Format::Bf16),
        _ => Type::real(Format::F32),
    }
}

impl Arguments {
    pub fn read(routine: Routine, message: &mut Reader) -> Result<Arguments, Refusal> {
        let [pointer_mode, math_mode] = message.words()?;
        let mut values = Vec::new();
        for name in routine.parameters.split(' ') {
            let value = if Routine::is_scalar(name) {
                message.pointee()?
            } else {
                Pointee { address: message.word()?, on_host: Vec::new() }
            };
            values.push((name, value));
        }
        let allows_tf32 = math_mode & MATH_MODE_MASK == TF32_MATH;
        Ok(Arguments { routine, allows_tf32, scalars_on_device: pointer_mode == 1, values })
    }

    /// Names differ in case from one routine to the next, as `Atype` and `xType` do.
    fn find_part(&self, prefix: &str, name: &str, suffix: &str) -> Option<(&'static str, u64)> {
        let wanted = [prefix, name, suffix].concat();
        let found = self.values.iter().find(|(known, _)| known.eq_ignore_ascii_case(&wanted));
        found.map(|(known, value)| (*known, value.address))
    }

    fn find(&self, name: &str) -> Option<&Pointee> {
        self.values.iter().find(|(known, _)| *known == name).map(|(_, value)| value)
    }

    pub fn has(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    pub fn word(&self, name: &str) -> u64 {
        self.find(name).map_or(0, |value| value.address)
    }

    fn signed(&self, word: u64) -> i64 {
        if self.routine.is_wide { word as i64 } else { (word as i32).into() }
    }

    pub fn integer(&self, name: &str) -> i64 {
        self.signed(self.word(name))
    }

    pub fn size(&self, name: &str) -> Result<u64, Refusal> {
        let size = self.integer(name);
        size.try_into().map_err(|_| invalid(format!("{name} is {size}, and must not be negative")))
    }

    /// The first or the second value of an enumeration that has two.
    pub fn is_second(&self, name: &str) -> Result<bool, Refusal> {
        match self.word(name) as i32 {
            0 => Ok(false),
            1 => Ok(true),
            other => Err(invalid(format!("{name} is {other}, which is not one of its type's two values"))),
        }
    }

    pub fn is_on_the_right(&self) -> Result<bool, Refusal> {
        self.is_second("side")
    }

    pub fn transposition(&self, name: &str) -> Result<Transposition, Refusal> {
        Transposition::numbered(name, self.word(name))
    }

    pub fn type_of(&self, name: &str) -> Result<Type, Refusal> {
        let typed_as = if name == "c" || name == "s" { "cs" } else { name };
        if let Some((parameter, number)) = self.find_part("", typed_as, "type") {
            let unknown = || not_supported(format!("{parameter} is {}, a type that it does not take", number as i32));
            return Type::numbered(number).ok_or_else(unknown);
        }
        let is_scalar = Routine::is_scalar(name) || name == "result";
        let letters: Vec<_> = self.routine.prefix.chars().map(type_of_letter).collect();
        Ok(match letters[..] {
            [_, scalar, _] if is_scalar => scalar,
            [_, _, output] if name == "y" => output,
            [input, _, _] | [input] => input,
            [_, data] if self.routine.prefix.starts_with('I') => data,
            // As in `Csscal` and `Scnrm2`.
            [first, _] => Type { is_complex: !is_scalar, ..first },
            _ => Type::real(Format::F32),
        })
    }

    pub fn scalar_at(&self, name: &'static str, ty: Type, index: u64) -> Result<Scalar, Refusal> {
        let pointee = self.find(name).cloned().unwrap_or_default();
        Scalar::behind(name, &pointee, ty, index, self.scalars_on_device).map_err(invalid)
    }

    pub fn scalar(&self, name: &'static str) -> Result<Scalar, Refusal> {
        self.scalar_at(name, self.type_of(name)?, 0)
    }

    pub fn real_scalar(&self, name: &'static str) -> Result<Scalar, Refusal> {
        self.scalar_at(name, self.type_of(name)?.real_part(), 0)
    }

    fn batch(&self, name: &str) -> Batch {
        match self.find_part("stride", name, "") {
            Some((_, stride)) => Batch::Strided(stride as i64),
            None if self.has("batchCount") => Batch::Pointers,
            None => Batch::Strided(0),
        }
    }

    pub fn vector(&self, name: &'static str, length: u64) -> Result<Operand, Refusal> {
        let mut vector = Operand::vector(name, self.type_of(name)?, self.word(name), length);
        if let Some((step_name, step)) = self.find_part("inc", name, "") {
            vector.step = self.signed(step);
            vector.step_name = step_name;
        }
        Operand { batch: self.batch(name), ..vector }.checked()
    }

    /// One with no leading dimension is packed.
    fn stored(
        &self,
        name: &'static str,
        rows: u64,
        columns: u64,
        band: Option<(u64, u64)>,
    ) -> Result<Operand, Refusal> {
        let mut matrix = Operand::matrix(name, self.type_of(name)?, self.word(name), rows, columns);
        matrix.batch = self.batch(name);
        let Some((step_name, step)) = self.find_part("ld", name, "") else {
            return Operand { storage: Storage::Packed, ..matrix }.checked();
        };
        matrix.step = self.signed(step);
        matrix.step_name = step_name;
        let (mut least, mut noun) = (rows.max(1), "rows");
        if let Some((below, above)) = band {
            matrix.storage = Storage::Band;
            matrix.diagonals = (below, above);
            least = below.saturating_add(above).saturating_add(1);
            noun = "diagonals";
        }
        if u64::try_from(matrix.step).map_or(true, |step| step < least) {
            return Err(invalid(format!(
                "{step_name} is {}, and must be at least {least}, the number of {noun} of {name} as it is stored, \
                 column by column",
                matrix.step
            )));
        }
        matrix.checked()
    }

    pub fn matrix(&self, name: &'static str, rows: u64, columns: u64) -> Result<Operand, Refusal> {
        let band = if self.has("kl") { Some((self.size("kl")?, self.size("ku")?)) } else { None };
        self.stored(name, rows, columns, band)
    }

    /// The sizes are those after the transposition that the parameter `trans` asks for.
    pub fn transposed(&self, name: &'static str, trans: &str, rows: u64, columns: u64) -> Result<Operand, Refusal> {
        let transposition = self.transposition(trans)?;
        let (rows, columns) = if transposition == Transposition::None { (rows, columns) } else { (columns, rows) };
        Ok(transposition.apply(self.matrix(name, rows, columns)?))
    }

    /// The part of a square matrix that `uplo` names, with zeros elsewhere.
    pub fn triangle(&self, name: &'static str, size: u64) -> Result<Operand, Refusal> {
        let is_upper = self.is_second("uplo")?;
        let diagonals = |count| if is_upper { (0, count) } else { (count, 0) };
        if self.has("k") && self.has("x") {
            return self.stored(name, size, size, Some(diagonals(self.size("k")?)));
        }
        Ok(Operand { diagonals: diagonals(Operand::ALL), ..self.stored(name, size, size, None)? })
    }

    /// As `uplo`, `diag` and `trans` describe it.
    pub fn triangular(&self, name: &'static str, size: u64) -> Result<Operand, Refusal> {
        let structure = if self.is_second("diag")? { Structure::UnitDiagonal } else { Structure::Zeros };
        Ok(self.transposition("trans")?.apply(Operand { structure, ..self.triangle(name, size)? }))
    }

    /// Or Hermitian, as the routine's name says.
    pub fn symmetric(&self, name: &'static str, size: u64) -> Result<Operand, Refusal> {
        let structure = if self.routine.is_hermitian() { Structure::Hermitian } else { Structure::Symmetric };
        Ok(Operand { structure, ..self.triangle(name, size)? })
    }

    /// The transpose or, in a Hermitian routine, the conjugate transpose.
    pub fn mirrored(&self, operand: Operand) -> Operand {
        if self.routine.is_hermitian() { operand.transpose().conjugate() } else { operand.transpose() }
    }

    pub fn accept(&self, operation: impl Operation + 'static) -> Decoded {
        let entries = if self.has("batchCount") { self.size("batchCount")? } else { 1 };
        Ok((Arc::new(operation), entries))
    }
}
