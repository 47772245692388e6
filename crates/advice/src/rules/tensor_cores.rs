//! A well-tiled matrix product runs on the float pipes, where tensor cores could do it.
//!
//! Tensor cores multiply small matrices at many times the rate of ordinary arithmetic. They take halves, bfloat16 or,
//! from compute capability 8.0, floats rounded to 10 bits (TF32), and they sum in single precision.
//!
//! ```cuda
//! sums[i][j] += a[i] * b[j];  // most of the kernel's instructions
//! ```
//!
//! Call cuBLAS or CUTLASS, or write the inner product with `wmma` or `mma`. Only you know whether the inputs can bear the
//! rounding, so this is always a note.

use crate::case::{Case, Place};
use warpsight_report::timing::Unit;
use warpsight_report::{Finding, Metric, Severity, Space};
use warpsight_sass::isa::{Arithmetic, FloatOp, Op};
use warpsight_source::{Expr, ExprKind, Operator};

/// Of the kernel's instructions.
const MOSTLY: f64 = 0.6;

pub(crate) fn check(case: &Case, _: &[Finding]) -> Vec<Finding> {
    let is_tiled = case.accesses(Space::Shared).next().is_some();
    if !is_tiled || case.kernel.timing.is_none() || case.used(Unit::Tensor) > 0.0 {
        return Vec::new();
    }
    let all = case.kernel.metrics.get(Metric::Instructions);
    let share = |place: Place| {
        let is_product = |op: &Op| matches!(op, Op::Float(FloatOp::Single { what: Arithmetic::MultiplyAdd(..), .. }));
        let products =
            case.code().on_line(place.file, place.line).filter(|instruction| is_product(&instruction.decoded.op));
        products.map(|instruction| instruction.count()).sum::<f64>() / all
    };
    let is_busy = |place: &Place| case.metric(*place, Metric::Instructions) >= MOSTLY * all && share(*place) >= MOSTLY;
    let Some(place) = case.places().into_iter().find(is_busy) else { return Vec::new() };
    let Some(product) = place.source.expressions_on(place.line).find(|expr| sums_products_of_elements(expr)) else {
        return Vec::new();
    };
    vec![Finding {
        severity: Severity::Note,
        message: "this looks like a matrix product, which tensor cores could do".into(),
        locations: vec![
            place.location_of(&product.span, format!("{:.0}% of the kernel's instructions", 100.0 * share(place))),
        ],
        help: Some("if the inputs can be rounded to halves or TF32, call cuBLAS or CUTLASS, or use wmma".into()),
        ..Finding::default()
    }]
}

/// `c[..] += a[..] * b[..]`
fn sums_products_of_elements(update: &Expr) -> bool {
    let is_element = |expr: &Expr| expr.walk().any(|part| part.kind == ExprKind::Index);
    let factors = update.operands.get(1).and_then(|amount| amount.binary(Operator::Multiply));
    update.kind == ExprKind::Assign(Some(Operator::Add))
        && update.target().is_some_and(is_element)
        && factors.is_some_and(|(left, right)| is_element(left) && is_element(right) && left.root() != right.root())
}
