//! Routines on a matrix and vectors. The parameters that a routine has say whether its matrix is full, a band or packed.

use super::arguments::Arguments;
use crate::message::Decoded;
use crate::operand::{Operand, Scalar};
use crate::operations::{Mirror, Product, TriangularSolve};

fn times_vector(arguments: &Arguments, a: Operand) -> Decoded {
    // With an empty matrix the library returns at once, and does not scale y.
    let (rows, columns) = if a.is_empty() { (0, 0) } else { a.sizes() };
    let x = arguments.vector("x", columns)?;
    let y = arguments.vector("y", rows)?;
    arguments.accept(Product::new(arguments.scalar("alpha")?, a, x, arguments.scalar("beta")?, y))
}

pub fn gemv(arguments: &Arguments) -> Decoded {
    let transposition = arguments.transposition("trans")?;
    let a = arguments.matrix("A", arguments.size("m")?, arguments.size("n")?)?;
    times_vector(arguments, transposition.apply(a))
}

pub fn symv(arguments: &Arguments) -> Decoded {
    times_vector(arguments, arguments.symmetric("A", arguments.size("n")?)?)
}

pub fn trmv(arguments: &Arguments) -> Decoded {
    let n = arguments.size("n")?;
    let x = arguments.vector("x", n)?;
    arguments.accept(Product::new(Scalar::ONE, arguments.triangular("A", n)?, x.clone(), Scalar::ZERO, x))
}

pub fn trsv(arguments: &Arguments) -> Decoded {
    let n = arguments.size("n")?;
    arguments.accept(TriangularSolve {
        alpha: Scalar::ONE,
        a: arguments.triangular("A", n)?,
        b: arguments.vector("x", n)?,
    })
}

fn outer_product(arguments: &Arguments, conjugated: bool) -> Decoded {
    let (m, n) = (arguments.size("m")?, arguments.size("n")?);
    let x = arguments.vector("x", m)?;
    let y = Operand { conjugated, ..arguments.vector("y", n)?.transpose() };
    arguments.accept(Product::new(arguments.scalar("alpha")?, x, y, Scalar::ONE, arguments.matrix("A", m, n)?))
}

pub fn ger(arguments: &Arguments) -> Decoded {
    outer_product(arguments, false)
}

pub fn conjugate_ger(arguments: &Arguments) -> Decoded {
    outer_product(arguments, true)
}

/// An update of rank 1 or, with `y`, of rank 2.
pub fn syr(arguments: &Arguments) -> Decoded {
    let n = arguments.size("n")?;
    let a = arguments.symmetric("A", n)?;
    let x = arguments.vector("x", n)?;
    let (alpha, other, mirror) = match (arguments.has("y"), arguments.routine.is_hermitian()) {
        (false, false) => (arguments.scalar("alpha")?, "x", Mirror::None),
        (false, true) => (arguments.real_scalar("alpha")?, "x", Mirror::None),
        (true, false) => (arguments.scalar("alpha")?, "y", Mirror::Transpose),
        (true, true) => (arguments.scalar("alpha")?, "y", Mirror::ConjugateTranspose),
    };
    let row = arguments.mirrored(arguments.vector(other, n)?);
    arguments.accept(Product { mirror, ..Product::new(alpha, x, row, Scalar::ONE, a) })
}
