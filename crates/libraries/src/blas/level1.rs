//! Routines on vectors.

use super::arguments::Arguments;
use super::not_supported;
use crate::Refusal;
use crate::element::{Format, Type};
use crate::message::Decoded;
use crate::operand::{Operand, Scalar};
use crate::operations::{Product, Reduction, Rotation, Statistic, Sum, Turn};

/// A negative length is no error here.
fn vector(arguments: &Arguments, name: &'static str) -> Result<Operand, Refusal> {
    arguments.vector(name, arguments.size("n").unwrap_or(0))
}

/// A routine on one vector takes it as empty unless its increment is positive.
fn only_vector(arguments: &Arguments) -> Result<Operand, Refusal> {
    if arguments.integer("incx") > 0 { vector(arguments, "x") } else { arguments.vector("x", 0) }
}

fn result(arguments: &Arguments) -> Result<Operand, Refusal> {
    arguments.vector("result", 1)
}

pub fn axpy(arguments: &Arguments) -> Decoded {
    let y = vector(arguments, "y")?;
    let terms = vec![(arguments.scalar("alpha")?, vector(arguments, "x")?), (Scalar::ONE, y.clone())];
    arguments.accept(Sum::new(terms, y))
}

pub fn scal(arguments: &Arguments) -> Decoded {
    let x = only_vector(arguments)?;
    arguments.accept(Sum { terms: vec![(arguments.scalar("alpha")?, x.clone())], result: x, drops_zero_terms: false })
}

pub fn copy(arguments: &Arguments) -> Decoded {
    arguments.accept(Sum::new(vec![(Scalar::ONE, vector(arguments, "x")?)], vector(arguments, "y")?))
}

fn dot_with(arguments: &Arguments, row: Operand) -> Decoded {
    arguments.accept(Product::new(Scalar::ONE, row, vector(arguments, "y")?, Scalar::ZERO, result(arguments)?))
}

pub fn dot(arguments: &Arguments) -> Decoded {
    dot_with(arguments, vector(arguments, "x")?.transpose())
}

pub fn conjugate_dot(arguments: &Arguments) -> Decoded {
    dot_with(arguments, vector(arguments, "x")?.transpose().conjugate())
}

pub fn nrm2(arguments: &Arguments) -> Decoded {
    arguments.accept(Reduction { statistic: Statistic::Norm, x: only_vector(arguments)?, result: result(arguments)? })
}

pub fn asum(arguments: &Arguments) -> Decoded {
    let x = only_vector(arguments)?;
    if x.ty.format == Format::F16 {
        return Err(not_supported("the library has no such sum of f16"));
    }
    arguments.accept(Reduction { statistic: Statistic::SumOfSizes, x, result: result(arguments)? })
}

fn find_index(arguments: &Arguments, statistic: Statistic) -> Decoded {
    let format = if arguments.routine.is_wide { Format::I64 } else { Format::I32 };
    let result = Operand::vector("result", Type::real(format), arguments.word("index"), 1);
    arguments.accept(Reduction { statistic, x: only_vector(arguments)?, result })
}

pub fn amax(arguments: &Arguments) -> Decoded {
    find_index(arguments, Statistic::IndexOfLargest)
}

pub fn amin(arguments: &Arguments) -> Decoded {
    find_index(arguments, Statistic::IndexOfSmallest)
}

fn rotate(arguments: &Arguments, turn: Turn) -> Decoded {
    arguments.accept(Rotation { turn, x: vector(arguments, "x")?, y: vector(arguments, "y")? })
}

pub fn swap(arguments: &Arguments) -> Decoded {
    rotate(arguments, Turn::Swap)
}

pub fn rot(arguments: &Arguments) -> Decoded {
    rotate(arguments, Turn::Givens { cosine: arguments.real_scalar("c")?, sine: arguments.scalar("s")? })
}

pub fn rotm(arguments: &Arguments) -> Decoded {
    let ty = arguments.type_of("param")?;
    let parameters = (0..5).map(|index| arguments.scalar_at("param", ty, index));
    rotate(arguments, Turn::Modified(parameters.collect::<Result<_, _>>()?))
}
