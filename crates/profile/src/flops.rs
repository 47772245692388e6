//! Counts floating-point sums and products.

use warpsight_counters::Counts;
use warpsight_engine::Program;
use warpsight_report::limits::Flops;
use warpsight_sass::isa::{
    Action, Arithmetic, Element, FloatOp, GroupMultiply, HalfOp, MatrixOp, MemoryOp, Op, Product, Reg, Update,
};

const LANES: u64 = 32;
const HALVES_IN_A_REGISTER: u64 = 2;

pub fn count(program: &Program, counts: &Counts) -> Flops {
    let mut flops = Flops::default();
    for (index, site) in program.code.sites.iter().enumerate() {
        let lanes = counts.enabled_lanes(index);
        match &site.instruction.op {
            Op::Float(FloatOp::Single { what, .. }) => flops.single += lanes * of_a_lane(what),
            Op::Float(FloatOp::Double { what, .. }) => flops.double += lanes * of_a_lane(what),
            Op::Half(HalfOp::Arithmetic { what, .. }) if !only_loads_a_constant(what) => {
                flops.half += lanes * HALVES_IN_A_REGISTER * of_a_lane(what);
            }
            Op::Matrix(MatrixOp::Multiply { product, .. } | MatrixOp::GroupMultiply(GroupMultiply { product, .. })) => {
                flops.tensor += lanes / LANES * of_a_warp(product);
            }
            _ => {}
        }
    }
    flops
}

/// Whether it has an instruction whose result is rounded, a float's atomic sum included.
pub fn can_round(program: &Program) -> bool {
    program.code.sites.iter().any(|site| match &site.instruction.op {
        Op::Float(FloatOp::Single { .. } | FloatOp::Double { .. }) => true,
        Op::Half(HalfOp::Arithmetic { what, .. }) => !only_loads_a_constant(what),
        Op::Matrix(MatrixOp::Multiply { product, .. } | MatrixOp::GroupMultiply(GroupMultiply { product, .. })) => {
            of_a_warp(product) > 0
        }
        Op::Memory(MemoryOp { action: Action::Atomic { update, .. }, .. }) => {
            matches!(update, Update::AddSingle | Update::AddDouble | Update::AddHalves(_))
        }
        _ => false,
    })
}

fn of_a_lane(what: &Arithmetic) -> u64 {
    if matches!(what, Arithmetic::MultiplyAdd(..)) { 2 } else { 1 }
}

fn of_a_warp(product: &Product) -> u64 {
    match product.inputs[0] {
        Element::Integer(_) | Element::Bit { .. } => 0,
        _ => 2 * (product.rows * product.columns * product.depth) as u64,
    }
}

/// ptxas moves a constant into a register as `0 * 0 + constant`, to use an idle pipe.
fn only_loads_a_constant(what: &Arithmetic) -> bool {
    matches!(what, Arithmetic::MultiplyAdd(a, b, _) if a.reg() == Some(Reg::Zero) && b.reg() == Some(Reg::Zero))
}
