//! Batches of LU factorisations, and what uses them.

use super::arguments::Arguments;
use crate::element::{Format, Type};
use crate::message::Decoded;
use crate::operand::Operand;
use crate::operations::{Factorization, Inverse, LuSolve};

/// So many for each entry of the batch.
fn integers(arguments: &Arguments, name: &'static str, count: u64) -> Operand {
    Operand::vector(name, Type::real(Format::I32), arguments.word(name), count).strided(count as i64)
}

fn unless_null(operand: Operand) -> Option<Operand> {
    Some(operand).filter(|operand| operand.address != 0)
}

pub fn getrf(arguments: &Arguments) -> Decoded {
    let n = arguments.size("n")?;
    arguments.accept(Factorization {
        a: arguments.matrix("A", n, n)?,
        pivots: unless_null(integers(arguments, "PivotArray", n)),
        info: unless_null(integers(arguments, "infoArray", 1)),
    })
}

pub fn getrs(arguments: &Arguments) -> Decoded {
    let n = arguments.size("n")?;
    arguments.accept(LuSolve {
        factors: arguments.transposed("A", "trans", n, n)?,
        pivots: unless_null(integers(arguments, "PivotArray", n)),
        b: arguments.matrix("B", n, arguments.size("nrhs")?)?,
    })
}

pub fn invert(arguments: &Arguments) -> Decoded {
    let n = arguments.size("n")?;
    arguments.accept(Inverse {
        a: arguments.matrix("A", n, n)?,
        is_factored: arguments.has("PivotArray"),
        pivots: unless_null(integers(arguments, "PivotArray", n)),
        result: arguments.matrix("C", n, n)?,
        info: integers(arguments, "infoArray", 1),
    })
}
