//! Single-precision code is carried out in double precision, because of a literal or a call.
//!
//! `0.5` is a double, so `x * 0.5` widens `x`, multiplies in double precision and narrows the result. The
//! conversions alone run at an eighth of the rate of float arithmetic on an H100, and most other GPUs
//! are far slower at doubles.
//!
//! ```cuda
//! level = level * 0.97 + x;  // should be 0.97f
//! ```
//!
//! Give each literal an `f`, and cast `M_PI` and the like to `float`. The result is then rounded as a
//! float at each step, so `warpsight fix` does this only with `--allow-rounding`.

use crate::case::{Case, Place, finding};
use crate::gain::Part;
use crate::python;
use crate::repairs::edits::fix;
use warpsight_report::experiment::Change;
use warpsight_report::words::counted;
use warpsight_report::{Finding, Metric, Safety};
use warpsight_source::{Expr, ExprKind, Language, Number, Span};

const MOST_LINES: usize = 6;

struct Culprit {
    span: Span,
    kind: CulpritKind,
}

enum CulpritKind {
    Literal,
    Constant,
    /// It has no mechanical repair.
    Other,
}

pub(crate) fn check(case: &Case, _: &[Finding]) -> Vec<Finding> {
    let doubles =
        |place: Place| case.metric(place, Metric::Fp64Instructions) + case.metric(place, Metric::Fp64Conversions);
    let converts = case.kernel.metrics.get(Metric::Fp64Conversions) > 0.0;
    let places = case.places().into_iter().filter(|&place| converts && doubles(place) > 0.0);
    let mut lines: Vec<_> =
        places.map(|place| (place, culprits(place))).filter(|(_, culprits)| !culprits.is_empty()).collect();
    lines.sort_by(|a, b| doubles(b.0).total_cmp(&doubles(a.0)));
    let Some((worst, blamed)) = lines.first() else { return Vec::new() };

    let edit = |place: Place, culprit: &Culprit| match culprit.kind {
        CulpritKind::Literal => Some(place.insert(culprit.span.end, "f")),
        CulpritKind::Constant => Some(place.insert(culprit.span.start, "(float)")),
        CulpritKind::Other => None,
    };
    let edits = lines.iter().flat_map(|(place, culprits)| culprits.iter().filter_map(|culprit| edit(*place, culprit)));
    let locations =
        lines.iter().take(MOST_LINES).map(|(place, culprits)| place.location_of(&culprits[0].span, "this is a double"));
    // Float instructions take the place of the double ones, and the conversions go.
    let spared = |place: Place| (2.0 * doubles(place) / case.metric(place, Metric::Instructions).max(1.0)).min(0.9);
    let estimate = case.gain(Part::ARITHMETIC, lines.iter().map(|&(place, _)| (place, spared(place))));
    let gain = case.replayed(lines.iter().map(|(place, _)| Change::SinglePrecision { at: place.target() }), estimate);
    let sum =
        |metric| counted(lines.iter().map(|&(place, _)| case.metric(place, metric)).sum::<f64>() as u64, "instruction");
    vec![Finding {
        notes: vec![format!(
            "{} convert, and {} compute in double precision",
            sum(Metric::Fp64Conversions),
            sum(Metric::Fp64Instructions)
        )],
        help: Some("make the constants and calls single precision; this changes rounding".into()),
        fix: fix(Safety::ChangesRounding, edits.collect()).filter(|_| case.language() == Language::Cpp),
        ..finding(
            format!("`{}` makes float arithmetic run in double precision", worst.source.slice(&blamed[0].span)),
            locations.collect(),
            gain,
        )
    }]
}

/// The double literals, constants and calls in a line whose variables are all floats or integers.
fn culprits(place: Place) -> Vec<Culprit> {
    if python::dialect(place.file, place.source).is_some() {
        return python::bare_float_literals(place)
            .into_iter()
            .map(|span| Culprit { span, kind: CulpritKind::Other })
            .collect();
    }
    let source = place.source;
    let is_constant = |expr: &Expr| {
        expr.name().is_some_and(|name| {
            source.variable(name, expr.span.start).is_none_or(|(_, it)| {
                it.is_constant
                    && it.storage != warpsight_source::Storage::Parameter
                    && source.value_of(expr).is_some_and(|it| it.walk().all(|it| it.name().is_none()))
            })
        })
    };
    let names = || source.expressions_on(place.line).filter(|it| matches!(it.kind, ExprKind::Name(_)));
    let of_type = |wanted| names().filter(move |name| source.number_type(name) == Some(wanted));
    if of_type(Number::Double).any(|name| !is_constant(name)) {
        return Vec::new();
    }
    let widens = |expr: &&Expr| match &expr.kind {
        ExprKind::Real { double, .. } => *double,
        ExprKind::Name(_) => source.number_type(expr) == Some(Number::Double),
        ExprKind::Call(_) => {
            source.number_type(expr) == Some(Number::Double)
                && expr.operands.iter().all(|it| source.number_type(it) != Some(Number::Double))
        }
        _ => false,
    };
    let culprit = |expr: &Expr| {
        let kind = match expr.kind {
            ExprKind::Real { .. } => CulpritKind::Literal,
            ExprKind::Name(_) => CulpritKind::Constant,
            _ => CulpritKind::Other,
        };
        Culprit { span: expr.span.clone(), kind }
    };
    place.expressions().filter(widens).map(culprit).collect()
}
