//! The few operations that all the libraries' functions come down to.

mod epilogue;
mod numbers;
mod product;
mod sum;
mod systems;
mod vectors;

pub use epilogue::{Activation, BiasGradient, Epilogue};
pub use numbers::Numbers;
pub use product::{Mirror, Product};
pub use sum::{DiagonalProduct, Sum};
pub use systems::{Factorization, Inverse, LuSolve, TriangularSolve};
pub use vectors::{Reduction, Rotation, Statistic, Turn};

use crate::Units;
use crate::element::Format;
use crate::operand::{Entry, Operand, Uses};

pub trait Operation: Send + Sync {
    fn declare(&self, uses: &mut Uses);
    fn compute(&self, entry: Entry);
    /// For one entry of the batch.
    fn flops(&self) -> f64;
    fn units(&self) -> Units;
    fn shape(&self) -> String;
}

/// Calls a generic method with `f64` or its complex number, whichever suits an operand.
macro_rules! in_double {
    ($operand:expr, $self:ident.$method:ident($entry:expr)) => {
        if $operand.ty.is_complex {
            $self.$method::<num_complex::Complex64>($entry)
        } else {
            $self.$method::<f64>($entry)
        }
    };
}
use in_double;

pub fn plain_units(operand: &Operand) -> Units {
    if operand.ty.format == Format::F64 { Units::Double } else { Units::Single }
}

fn shape_of(operand: &Operand) -> String {
    match operand.sizes() {
        (length, 1) => format!("{length}, {}", operand.ty),
        (rows, columns) => format!("{rows}x{columns}, {}", operand.ty),
    }
}

/// For so many multiply-adds on each element of an operand.
fn flops_on(operand: &Operand, multiply_adds: f64) -> f64 {
    let each = if operand.ty.is_complex { 8.0 } else { 2.0 };
    each * multiply_adds * operand.rows as f64 * operand.columns as f64 * operand.density()
}
