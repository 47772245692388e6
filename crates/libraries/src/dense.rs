//! Matrices on the host, and their product.

use crate::Workers;
use matrixmultiply::CGemmOption::Standard;
use num_complex::{Complex32, Complex64};
use num_traits::NumAssign;

/// The columns of a product that one thread takes at a time. No sum depends on it.
const COLUMNS_AT_A_TIME: usize = 512;

/// What the host computes in.
pub trait Number: NumAssign + Copy + Send + Sync + 'static {
    fn from_parts(real: f64, imaginary: f64) -> Self;
    fn real(self) -> f64;
    fn imaginary(self) -> f64;

    /// # Safety
    /// The factors must hold every element that their steps reach, and `out` must have `m` by `n` elements.
    unsafe fn multiply(sizes: [usize; 3], a: Factor<Self>, b: Factor<Self>, out: *mut Self);

    fn from_real(real: f64) -> Self {
        Self::from_parts(real, 0.0)
    }

    fn conjugate(self) -> Self {
        Self::from_parts(self.real(), -self.imaginary())
    }

    /// BLAS's cheap measure of a complex number's size.
    fn size(self) -> f64 {
        self.real().abs() + self.imaginary().abs()
    }
}

/// The first element, and the steps to the next row and column.
pub struct Factor<T>(*const T, isize, isize);

macro_rules! real_number {
    ($type:ty, $gemm:ident) => {
        impl Number for $type {
            fn from_parts(real: f64, _: f64) -> Self {
                real as $type
            }

            fn real(self) -> f64 {
                self.into()
            }

            fn imaginary(self) -> f64 {
                0.0
            }

            unsafe fn multiply([m, k, n]: [usize; 3], a: Factor<Self>, b: Factor<Self>, out: *mut Self) {
                // SAFETY: the caller vouches for the sizes.
                unsafe { matrixmultiply::$gemm(m, k, n, 1.0, a.0, a.1, a.2, b.0, b.1, b.2, 0.0, out, 1, m as isize) }
            }
        }
    };
}

macro_rules! complex_number {
    ($type:ty, $gemm:ident) => {
        impl Number for $type {
            fn from_parts(real: f64, imaginary: f64) -> Self {
                Self::new(real as _, imaginary as _)
            }

            fn real(self) -> f64 {
                self.re.into()
            }

            fn imaginary(self) -> f64 {
                self.im.into()
            }

            unsafe fn multiply([m, k, n]: [usize; 3], a: Factor<Self>, b: Factor<Self>, out: *mut Self) {
                let gemm = matrixmultiply::$gemm;
                let (plain, one, zero) = (Standard, [1.0, 0.0], [0.0, 0.0]);
                let (left, right, out) = (a.0.cast(), b.0.cast(), out.cast());
                // SAFETY: the caller vouches for the sizes, and a `Complex` is laid out as an array of two.
                unsafe { gemm(plain, plain, m, k, n, one, left, a.1, a.2, right, b.1, b.2, zero, out, 1, m as isize) }
            }
        }
    };
}

real_number!(f32, sgemm);
real_number!(f64, dgemm);
complex_number!(Complex32, cgemm);
complex_number!(Complex64, zgemm);

/// It always has `rows * columns` values.
#[derive(Clone)]
pub struct Dense<T> {
    values: Vec<T>,
    rows: usize,
    columns: usize,
    by_rows: bool,
}

impl<T: Number> Dense<T> {
    pub fn zeros(rows: usize, columns: usize) -> Self {
        Dense { values: vec![T::zero(); rows * columns], rows, columns, by_rows: false }
    }

    pub fn from_fn(rows: usize, columns: usize, mut value: impl FnMut(usize, usize) -> T) -> Self {
        let mut matrix = Dense::zeros(rows, columns);
        matrix.update(|row, column, _| value(row, column));
        matrix
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    /// In the order of storage, which for a vector is its own.
    pub fn values(&self) -> &[T] {
        &self.values
    }

    pub fn values_mut(&mut self) -> &mut [T] {
        &mut self.values
    }

    /// No value moves.
    pub fn transposed(self) -> Self {
        Dense { values: self.values, rows: self.columns, columns: self.rows, by_rows: !self.by_rows }
    }

    pub fn conjugated(mut self) -> Self {
        self.values.iter_mut().for_each(|value| *value = value.conjugate());
        self
    }

    /// The same matrix, stored column after column.
    pub fn by_columns(self) -> Self {
        if self.by_rows && self.rows > 1 && self.columns > 1 {
            Dense::from_fn(self.rows, self.columns, |row, column| self[(row, column)])
        } else {
            Dense { by_rows: false, ..self }
        }
    }

    /// Replaces each value by a function of its row, its column and itself.
    pub fn update(&mut self, mut new: impl FnMut(usize, usize, T) -> T) {
        let length = if self.by_rows { self.columns } else { self.rows };
        for (outer, line) in self.values.chunks_mut(length.max(1)).enumerate() {
            for (inner, value) in line.iter_mut().enumerate() {
                let (row, column) = if self.by_rows { (outer, inner) } else { (inner, outer) };
                *value = new(row, column, *value);
            }
        }
    }

    pub fn swap_rows(&mut self, first: usize, second: usize) {
        for column in 0..self.columns {
            let (from, to) = (self.position(first, column), self.position(second, column));
            self.values.swap(from, to);
        }
    }

    fn position(&self, row: usize, column: usize) -> usize {
        if self.by_rows { row * self.columns + column } else { column * self.rows + row }
    }

    fn columns_from(&self, first: usize) -> Factor<T> {
        let (row_step, column_step) = (self.position(1, 0), self.position(0, 1));
        Factor(self.values[first * column_step..].as_ptr(), row_step as isize, column_step as isize)
    }

    pub fn times(&self, other: &Dense<T>, workers: Workers) -> Dense<T> {
        assert_eq!(self.columns, other.rows);
        let mut product = Dense::zeros(self.rows, other.columns);
        if product.values.is_empty() || self.columns == 0 {
            return product;
        }
        let pieces = product.values.chunks_mut(COLUMNS_AT_A_TIME * self.rows).enumerate();
        workers.for_each(pieces, |(number, piece)| {
            let sizes = [self.rows, self.columns, piece.len() / self.rows];
            let right = other.columns_from(number * COLUMNS_AT_A_TIME);
            // SAFETY: each matrix has all its values, the inner sizes agree, and the piece has whole columns.
            unsafe { T::multiply(sizes, self.columns_from(0), right, piece.as_mut_ptr()) }
        });
        product
    }
}

impl<T: Number> std::ops::Index<(usize, usize)> for Dense<T> {
    type Output = T;

    fn index(&self, (row, column): (usize, usize)) -> &T {
        &self.values[self.position(row, column)]
    }
}

impl<T: Number> std::ops::IndexMut<(usize, usize)> for Dense<T> {
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut T {
        let position = self.position(row, column);
        &mut self.values[position]
    }
}
