//! Routines on matrices.

use super::arguments::Arguments;
use super::invalid;
use super::precision::Compute;
use crate::element::Type;
use crate::message::Decoded;
use crate::operand::{Operand, Scalar};
use crate::operations::{DiagonalProduct, Mirror, Product, Sum, TriangularSolve};
use crate::{Refusal, Units};

pub fn gemm(arguments: &Arguments) -> Decoded {
    let (m, n, k) = (arguments.size("m")?, arguments.size("n")?, arguments.size("k")?);
    let a = arguments.transposed("A", "transa", m, k)?;
    let b = arguments.transposed("B", "transb", k, n)?;
    let c = arguments.matrix("C", m, n)?;
    let mut compute = if arguments.has("computeType") {
        Compute::numbered(arguments.word("computeType"))?
    } else {
        Compute::of(arguments.type_of("alpha")?.format)
    };
    if compute == Compute::Single && arguments.allows_tf32 {
        compute = Compute::FastSingle(Units::TensorTf32);
    }
    compute.check(a.ty, b.ty, c.ty)?;
    let scalar_type = Type { format: compute.format(), is_complex: c.ty.is_complex };
    let alpha = arguments.scalar_at("alpha", scalar_type, 0)?;
    let beta = arguments.scalar_at("beta", scalar_type, 0)?;
    arguments.accept(Product { units: compute.units(a.ty), ..Product::new(alpha, a, b, beta, c) })
}

/// The size of the square matrix that stands on the left or the right of an `m` by `n` one.
fn square_size(arguments: &Arguments) -> Result<u64, Refusal> {
    arguments.size(if arguments.is_on_the_right()? { "n" } else { "m" })
}

fn times_square(arguments: &Arguments, a: Operand, beta: Scalar) -> Decoded {
    let (m, n) = (arguments.size("m")?, arguments.size("n")?);
    let b = arguments.matrix("B", m, n)?;
    let (left, right) = if arguments.is_on_the_right()? { (b, a) } else { (a, b) };
    arguments.accept(Product::new(arguments.scalar("alpha")?, left, right, beta, arguments.matrix("C", m, n)?))
}

pub fn symm(arguments: &Arguments) -> Decoded {
    times_square(arguments, arguments.symmetric("A", square_size(arguments)?)?, arguments.scalar("beta")?)
}

pub fn trmm(arguments: &Arguments) -> Decoded {
    times_square(arguments, arguments.triangular("A", square_size(arguments)?)?, Scalar::ZERO)
}

pub fn trsm(arguments: &Arguments) -> Decoded {
    let a = arguments.triangular("A", square_size(arguments)?)?;
    let b = arguments.matrix("B", arguments.size("m")?, arguments.size("n")?)?;
    let (a, b) = if arguments.is_on_the_right()? { (a.transpose(), b.transpose()) } else { (a, b) };
    arguments.accept(TriangularSolve { alpha: arguments.scalar("alpha")?, a, b })
}

fn rank_k_update(arguments: &Arguments, mirror: Mirror) -> Decoded {
    let (n, k) = (arguments.size("n")?, arguments.size("k")?);
    let c = arguments.symmetric("C", n)?;
    let a = arguments.transposed("A", "trans", n, k)?;
    let b = if arguments.has("B") { arguments.transposed("B", "trans", n, k)? } else { a.clone() };
    let scalar = |name, is_real| if is_real { arguments.real_scalar(name) } else { arguments.scalar(name) };
    let is_hermitian = arguments.routine.is_hermitian();
    let alpha = scalar("alpha", is_hermitian && !arguments.has("B"))?;
    let beta = scalar("beta", is_hermitian)?;
    arguments.accept(Product { mirror, ..Product::new(alpha, a, arguments.mirrored(b), beta, c) })
}

pub fn syrk(arguments: &Arguments) -> Decoded {
    rank_k_update(arguments, Mirror::None)
}

pub fn syr2k(arguments: &Arguments) -> Decoded {
    rank_k_update(
        arguments,
        if arguments.routine.is_hermitian() { Mirror::ConjugateTranspose } else { Mirror::Transpose },
    )
}

pub fn geam(arguments: &Arguments) -> Decoded {
    let (m, n) = (arguments.size("m")?, arguments.size("n")?);
    let c = arguments.matrix("C", m, n)?;
    let mut terms = Vec::new();
    for (scalar, name, trans) in [("alpha", "A", "transa"), ("beta", "B", "transb")] {
        let term = arguments.transposed(name, trans, m, n)?;
        if term.address == c.address && !c.is_empty() && (term.transposed || term.step != c.step) {
            return Err(invalid(format!(
                "{name} is also C, so it can't be transposed or have another leading dimension"
            )));
        }
        terms.push((arguments.scalar(scalar)?, term));
    }
    arguments.accept(Sum::new(terms, c))
}

pub fn dgmm(arguments: &Arguments) -> Decoded {
    let (m, n) = (arguments.size("m")?, arguments.size("n")?);
    let a = arguments.matrix("A", m, n)?;
    let c = arguments.matrix("C", m, n)?;
    let (matrix, result) = if arguments.is_on_the_right()? { (a.transpose(), c.transpose()) } else { (a, c) };
    arguments.accept(DiagonalProduct { diagonal: arguments.vector("x", square_size(arguments)?)?, matrix, result })
}

fn copy_triangle(arguments: &Arguments, from: &'static str, to: &'static str) -> Decoded {
    let n = arguments.size("n")?;
    arguments.accept(Sum::new(vec![(Scalar::ONE, arguments.triangle(from, n)?)], arguments.triangle(to, n)?))
}

pub fn tpttr(arguments: &Arguments) -> Decoded {
    copy_triangle(arguments, "AP", "A")
}

pub fn trttp(arguments: &Arguments) -> Decoded {
    copy_triangle(arguments, "A", "AP")
}
