//! D = alpha A B + beta C, for matrices and vectors of any structure.

use super::{Epilogue, Operation, flops_on, plain_units};
use crate::Units;
use crate::dense::{Dense, Number};
use crate::element::Format;
use crate::operand::{Entry, Operand, Scalar, Structure, Uses};
use num_complex::{Complex32, Complex64};

/// For the updates of rank 2, which add the product's mirror image too.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mirror {
    None,
    Transpose,
    ConjugateTranspose,
}

pub struct Product {
    pub alpha: Scalar,
    pub a: Operand,
    pub b: Operand,
    pub beta: Scalar,
    pub c: Operand,
    pub d: Operand,
    pub mirror: Mirror,
    pub epilogue: Option<Epilogue>,
    pub units: Units,
}

impl Product {
    /// The result replaces C.
    pub fn new(alpha: Scalar, a: Operand, b: Operand, beta: Scalar, c: Operand) -> Product {
        let units = plain_units(&a);
        Product { alpha, a, b, beta, d: c.clone(), c, mirror: Mirror::None, epilogue: None, units }
    }

    fn compute_in<T: Number>(&self, entry: Entry) {
        let (rows, columns) = self.d.sizes();
        let (rows, columns) = (rows as usize, columns as usize);
        let mut result = Dense::<T>::zeros(rows, columns);
        if !self.alpha.is_zero(entry.memory) {
            result = self.a.load(entry).times(&self.b.load(entry), entry.workers);
            let alpha = self.alpha.load_for::<T>(entry, rows);
            result.update(|row, _, value| alpha[row] * value);
        }
        if entry.workers.is_cancelled() {
            return;
        }
        if self.mirror != Mirror::None {
            let mut image = result.clone().transposed();
            if self.mirror == Mirror::ConjugateTranspose {
                image = image.conjugated();
            }
            result.update(|row, column, value| value + image[(row, column)]);
        }
        if let Some(epilogue) = &self.epilogue {
            epilogue.scale_product(entry, &mut result);
        }
        if !self.beta.is_zero(entry.memory) {
            let c = self.c.load::<T>(entry);
            let beta = self.beta.load_for::<T>(entry, rows);
            let scale = self.epilogue.as_ref().map_or(T::one(), |epilogue| epilogue.c_scale.load(entry));
            result.update(|row, column, value| value + beta[row] * scale * c[(row, column)]);
        }
        if let Some(epilogue) = &self.epilogue {
            epilogue.finish(entry, self, &mut result);
        }
        self.d.store(entry, result);
    }
}

impl Operation for Product {
    fn declare(&self, uses: &mut Uses) {
        if self.d.is_empty() {
            return;
        }
        uses.scaled(&self.alpha, &[&self.a, &self.b]);
        uses.scaled(&self.beta, &[&self.c]);
        uses.writes(&self.d);
        if let Some(epilogue) = &self.epilogue {
            epilogue.declare(uses);
        }
    }

    fn compute(&self, entry: Entry) {
        if self.d.is_empty() {
            return;
        }
        // Doubles hold sums of integers exactly, and keep a long dot product as accurate as a GPU's tree of sums.
        let is_double = matches!(self.d.ty.format, Format::F64 | Format::I32 | Format::I8) || self.d.sizes() == (1, 1);
        match (is_double, self.d.ty.is_complex) {
            (false, false) => self.compute_in::<f32>(entry),
            (true, false) => self.compute_in::<f64>(entry),
            (false, true) => self.compute_in::<Complex32>(entry),
            (true, true) => self.compute_in::<Complex64>(entry),
        }
    }

    fn flops(&self) -> f64 {
        let is_mirrored = |factor: &Operand| matches!(factor.structure, Structure::Symmetric | Structure::Hermitian);
        let density = |factor: &Operand| (factor.density() * if is_mirrored(factor) { 2.0 } else { 1.0 }).min(1.0);
        let products = if self.mirror == Mirror::None { 1.0 } else { 2.0 };
        flops_on(&self.d, products * self.a.sizes().1 as f64 * density(&self.a) * density(&self.b))
    }

    fn units(&self) -> Units {
        self.units
    }

    fn shape(&self) -> String {
        let (rows, columns) = self.d.sizes();
        format!("{rows}x{columns}x{}, {}", self.a.sizes().1, self.a.ty)
    }
}
