//! Arithmetic that has a much cheaper form.
//!
//! A GPU has no instruction for division, `sqrt`, `pow`, `sin` or `cos`: each is tens to hundreds of
//! instructions. The compiler leaves them as written where the cheaper form rounds differently.
//!
//! | Written | Cheaper | Rounding |
//! |---|---|---|
//! | `sin(x)` and `cos(x)` | `sincos(x, &s, &c)` | The same |
//! | `pow(x, 2)` | `x * x` | May change |
//! | `a / sqrt(b)` | `a * rsqrt(b)` | Changes |
//! | `a / d` and `b / d`, or `a / d` in a loop | One `1 / d`, then products | Changes |
//! | `a / b / c` | `a / (b * c)` | Changes |
//! | `i / n` and `i % n` with `n` known only at run time | A constant `n`, or a 2-D or 3-D grid | The same |
//!
//! Where single precision or a fast intrinsic such as `__expf` would pay, that is only ever a note, as
//! only you know what accuracy you need. `warpsight fix --allow-rounding` tries the rewrites.

use crate::case::{Case, Place, finding};
use crate::repairs::rewrites::{self, Rewrite};
use warpsight_report::words::counted;
use warpsight_report::{Finding, Metric, Safety, Severity};
use warpsight_source::{Expr, ExprKind, Number, Operator};

/// Integer divisions and precise functions are everywhere, so they are named only if they cost this much.
const NOTABLE_DIVISION: f64 = 0.03;
const NOTABLE_PRECISION: f64 = 0.2;

pub(crate) fn check(case: &Case, _: &[Finding]) -> Vec<Finding> {
    let places = case.places();
    let rewritten = rewrites::all(&places).into_iter().map(|Rewrite { message, help, uses, saves, fix }| {
        let gain = case.gain_from_arithmetic(uses.iter().map(|&(place, _)| (place, saves / expensive_parts(place))));
        let locations = uses.iter().map(|(place, expr)| place.location_of(&expr.span, "")).collect();
        let rounds = fix.as_ref().is_none_or(|fix| fix.safety != Safety::Safe);
        let notes = rounds
            .then(|| "this may change the last bit of the result, which is why the compiler does not do it".into());
        Finding { notes: notes.into_iter().collect(), help: Some(help), fix, ..finding(message, locations, gain) }
    });
    let mut findings: Vec<_> =
        rewritten.chain(places.iter().filter_map(|&place| integer_division(case, place))).collect();
    let is_named = |place: &Place| {
        findings.iter().flat_map(|it| &it.locations).any(|at| (&*at.file, at.line) == (place.file, place.line))
    };
    findings.extend(lower_precision(case, places.iter().copied().filter(|place| !is_named(place)).collect()));
    findings
}

/// How many costly operations share the line's time.
fn expensive_parts(place: Place) -> f64 {
    let is_expensive = |expr: &&Expr| matches!(expr.kind, ExprKind::Binary(Operator::Divide)) || is_math_call(expr);
    place.expressions().filter(is_expensive).count().max(1) as f64
}

fn is_math_call(expr: &Expr) -> bool {
    matches!(&expr.kind, ExprKind::Call(name) if rewrites::math_function(name).is_some())
}

fn integer_division(case: &Case, place: Place) -> Option<Finding> {
    let count = Some(case.metric(place, Metric::IntegerDivisions) as u64).filter(|&count| count > 0)?;
    let by_variable = |expr: &&Expr| {
        let operands = expr.binary(Operator::Divide).or(expr.binary(Operator::Remainder));
        operands.is_some_and(|(_, by)| {
            place.source.constant(by).is_none() && place.source.number_type(by).is_none_or(|it| it == Number::Integer)
        })
    };
    let division = place.expressions().find(by_variable)?;
    // The reciprocal of a divisor that never changes is taken once, and the rest is still ten instructions.
    let gain = Some(case.gain_from_arithmetic([(place, 0.8)])).filter(|gain| gain.share > NOTABLE_DIVISION)?;
    let is_wide = |part: &Expr| {
        part.name().and_then(|name| place.source.variable(name, part.span.start)?.1.element_bytes()) == Some(8)
    };
    let narrower = if division.walk().any(is_wide) { "; 32-bit integers are cheaper too" } else { "" };
    Some(Finding {
        notes: vec![format!(
            "the GPU has no integer divider: this line runs {}, for {}",
            counted(case.metric(place, Metric::Instructions) as u64, "instruction"),
            counted(count, "reciprocal")
        )],
        help: Some(format!(
            "take coordinates from a 2-D or 3-D grid and not from a flat index, or make the divisor a compile-time constant{narrower}"
        )),
        ..finding(
            "integer division by a value that is known only at run time".into(),
            vec![place.location_of(&division.span, "")],
            gain,
        )
    })
}

fn lower_precision(case: &Case, mut places: Vec<Place>) -> Option<Finding> {
    places.retain(|place| place.expressions().any(is_math_call));
    places.sort_by(|a, b| case.metric(*b, Metric::Instructions).total_cmp(&case.metric(*a, Metric::Instructions)));
    let gain = Some(case.gain_from_arithmetic(places.iter().map(|&place| (place, 0.6))))
        .filter(|gain| gain.share > NOTABLE_PRECISION)?;
    let help = match places.iter().any(|&place| case.metric(place, Metric::Fp64Instructions) > 0.0) {
        true => "if seven digits will do, use single precision here",
        false => {
            "if errors of a few units in the last place will do, use __expf, __logf, __sinf and the like, or --use_fast_math"
        }
    };
    let locations = places
        .iter()
        .take(2)
        .filter_map(|place| Some(place.location_of(&place.expressions().find(|it| is_math_call(it))?.span, "")))
        .collect();
    Some(Finding {
        severity: Severity::Note,
        help: Some(help.into()),
        ..finding("precise math functions take much of the kernel's time".into(), locations, gain)
    })
}
