//! Finds the cheaper forms of floating-point arithmetic, and the edits that give them.

use super::edits::fix;
use crate::case::Place;
use warpsight_report::{Edit, Fix, Safety};
use warpsight_source::{Expr, ExprKind, Language, Number, Operator, Statement, StatementKind};

const MATH_FUNCTIONS: &str = "sin cos tan sincos sinpi cospi asin acos atan atan2 sinh cosh tanh asinh acosh atanh exp exp2 exp10 expm1 \
    log log2 log10 log1p pow sqrt cbrt hypot erf erfc erfinv normcdf lgamma tgamma fmod remainder";
/// Beyond this, the products' errors add up.
const HIGHEST_POWER: f64 = 4.0;

pub struct Rewrite<'a> {
    pub message: String,
    pub help: String,
    pub uses: Vec<Use<'a>>,
    /// The part of each use's cost that goes.
    pub saves: f64,
    pub fix: Option<Fix>,
}

type Use<'a> = (Place<'a>, &'a Expr);

/// The function's name without its `f`, if it is a costly one.
pub fn math_function(name: &str) -> Option<&'static str> {
    let name = name.to_lowercase();
    MATH_FUNCTIONS.split_whitespace().find(|&known| name == known || name.strip_suffix('f') == Some(known))
}

fn call_of<'a>(expr: &'a Expr, function: &str) -> Option<&'a [Expr]> {
    expr.call().filter(|(name, _)| math_function(name) == Some(function)).map(|(_, arguments)| arguments)
}

pub fn all<'a>(places: &[Place<'a>]) -> Vec<Rewrite<'a>> {
    let uses = places.iter().flat_map(|&place| {
        place.expressions().filter(|it| it.kind != ExprKind::Parenthesized).map(move |expr| (place, expr))
    });
    let uses: Vec<_> = uses
        .filter(|(_, expr)| {
            matches!(expr.kind, ExprKind::Call(_) | ExprKind::Binary(Operator::Divide | Operator::Power))
        })
        .collect();
    let alone = uses.iter().filter_map(|&it| {
        small_power(it).or_else(|| over_root(it)).or_else(|| divided_twice(it)).or_else(|| sine_and_cosine(it, &uses))
    });
    alone.chain(same_divisors(&uses)).collect()
}

/// A floating-point division's operands and precision.
fn division<'a>((place, expr): Use<'a>) -> Option<(&'a Expr, &'a Expr, Number)> {
    let (numerator, divisor) = expr.binary(Operator::Divide)?;
    Some((numerator, divisor, place.source.number_type(expr).filter(|&it| it != Number::Integer)?))
}

/// Only C++ is edited.
fn rounding_fix(place: Place, edits: Vec<Edit>) -> Option<Fix> {
    fix(Safety::ChangesRounding, edits).filter(|_| place.source.language == Language::Cpp)
}

fn one(precision: Number) -> &'static str {
    if precision == Number::Single { "1.0f" } else { "1.0" }
}

fn type_name(precision: Number) -> &'static str {
    if precision == Number::Single { "float" } else { "double" }
}

fn small_power((place, expr): Use) -> Option<Rewrite> {
    let (base, exponent) = match call_of(expr, "pow") {
        Some([base, exponent]) => (base, exponent),
        // A Fortran compiler expands a whole exponent by itself.
        _ => expr.binary(Operator::Power).filter(|(_, exponent)| matches!(exponent.kind, ExprKind::Real { .. }))?,
    };
    let power = match exponent.unparenthesized().kind {
        ExprKind::Real { value, .. } => value,
        _ => place.source.constant(exponent)? as f64,
    };
    let product = match power {
        0.5 => format!("sqrt({})", place.text(base)),
        _ if power.fract() == 0.0 && (2.0..=HIGHEST_POWER).contains(&power) => {
            format!("({})", vec![place.operand(base); power as usize].join(" * "))
        }
        _ => return None,
    };
    let keeps_meaning = base.is_pure() && place.source.number_type(base).is_some_and(|it| it != Number::Integer);
    Some(Rewrite {
        message: format!("a general power is computed for the exponent {power}"),
        help: format!("write `{product}`"),
        uses: vec![(place, expr)],
        saves: 0.95,
        fix: rounding_fix(place, vec![place.replace(expr.span.clone(), product)]).filter(|_| keeps_meaning),
    })
}

fn over_root((place, expr): Use) -> Option<Rewrite> {
    let (numerator, root) = expr.binary(Operator::Divide)?;
    let argument = call_of(root, "sqrt")?.first()?;
    let function = format!("r{}", root.call()?.0);
    Some(Rewrite {
        message: "a square root and a division, where one reciprocal root would do".into(),
        help: format!("multiply by {function}"),
        uses: vec![(place, expr)],
        saves: 1.3,
        fix: rounding_fix(
            place,
            vec![place.replace(numerator.span.end..root.span.end, format!(" * {function}({})", place.text(argument)))],
        ),
    })
}

fn divided_twice((place, expr): Use) -> Option<Rewrite> {
    let (inner, second, _) = division((place, expr))?;
    let (_, first, _) = division((place, inner)).filter(|_| inner.kind != ExprKind::Parenthesized)?;
    // The product of two integers could overflow.
    let is_real = |divisor| place.source.number_type(divisor).is_some_and(|it| it != Number::Integer);
    let product = format!("({} * {})", place.operand(first), place.operand(second));
    Some(Rewrite {
        message: "two divisions in a row, where one would do".into(),
        help: format!("divide once, by `{product}`"),
        uses: vec![(place, expr)],
        saves: 0.9,
        fix: rounding_fix(place, vec![place.replace(first.span.start..second.span.end, product)])
            .filter(|_| is_real(first) || is_real(second)),
    })
}

/// For a division whose slow path is taken because of its numerator.
pub fn by_reciprocal(place: Place, expr: &Expr) -> Option<Fix> {
    let (numerator, divisor, precision) =
        division((place, expr)).filter(|(numerator, ..)| !matches!(numerator.kind, ExprKind::Real { .. }))?;
    rounding_fix(
        place,
        vec![place.replace(
            numerator.span.end..divisor.span.end,
            format!(" * ({} / {})", one(precision), place.operand(divisor)),
        )],
    )
}

fn statement_of<'a>((place, expr): Use<'a>) -> Option<&'a Statement> {
    place.source.statements_on(place.line).filter(|it| it.span.contains(&expr.span.start)).last()
}

/// The statement before which `value` can be worked out once for all these uses, if it is the same in all of them.
fn common_start<'a>(uses: &[Use<'a>], value: &Expr) -> Option<&'a Statement> {
    let ((place, _), (last_place, last)) = (uses.first()?, uses.last()?);
    let source = place.source;
    let holds_last = |it: &&Statement| {
        it.parent.is_some_and(|parent| {
            source.statements[parent].kind == StatementKind::Block
                && source.statements[parent].span.contains(&last.span.start)
        })
    };
    let start = source.ancestors(statement_of(uses[0])?).find(holds_last).filter(|_| place.file == last_place.file)?;
    let end = source.ancestors(statement_of((*last_place, last))?).find(|it| it.parent == start.parent)?;
    // A load must not be moved out of the branch that guards it.
    let may_move = start.kind == StatementKind::Simple || value.walk().all(|it| it.kind != ExprKind::Index);
    let changes = source.changes_within(
        value,
        start.span.start..if end.kind == StatementKind::Simple { last.span.start } else { end.span.end },
    );
    (value.is_pure() && may_move && !changes).then_some(start)
}

fn sine_and_cosine<'a>(sine: Use<'a>, all: &[Use<'a>]) -> Option<Rewrite<'a>> {
    let (place, angle) = (sine.0, call_of(sine.1, "sin")?.first()?);
    let pair_with = |&cosine: &Use<'a>| {
        call_of(cosine.1, "cos")?.first().filter(|other| other.same_as(angle))?;
        let mut pair = [sine, cosine];
        pair.sort_by_key(|(_, call)| call.span.start);
        Some((cosine, common_start(&pair, angle)?))
    };
    let (cosine, start) = all.iter().find_map(pair_with)?;
    let edits = place.source.number_type(sine.1).and_then(|precision| {
        let [s, c] = ["sine", "cosine"].map(|name| place.fresh_name(name));
        let function = if precision == Number::Single { "sincosf" } else { "sincos" };
        let lines =
            [format!("{} {s}, {c};", type_name(precision)), format!("{function}({}, &{s}, &{c});", place.text(angle))];
        Some(vec![
            place.insert_before(start, &lines)?,
            place.replace(sine.1.span.clone(), s),
            place.replace(cosine.1.span.clone(), c),
        ])
    });
    Some(Rewrite {
        message: format!("the sine and the cosine of `{}` are computed apart", place.text(angle)),
        help: "sincos gives both for little more than the cost of one".into(),
        uses: vec![sine, cosine],
        saves: 0.35,
        fix: edits.and_then(|edits| fix(Safety::Safe, edits)).filter(|_| place.source.language == Language::Cpp),
    })
}

fn same_divisors<'a>(all: &[Use<'a>]) -> Vec<Rewrite<'a>> {
    let mut groups: Vec<(&Expr, Number, Vec<Use>)> = Vec::new();
    for &it in all {
        let Some((_, divisor, precision)) =
            division(it).filter(|(_, by, _)| call_of(by, "sqrt").is_none() && !is_power_of_two(by))
        else {
            continue;
        };
        let joins = |(known, of, uses): &&mut (&Expr, Number, Vec<Use>)| {
            known.same_as(divisor) && *of == precision && common_start(&[uses[0], it], known).is_some()
        };
        match groups.iter_mut().find(joins) {
            Some((_, _, uses)) => uses.push(it),
            None => groups.push((divisor, precision, vec![it])),
        }
    }
    let rewrite = |(divisor, precision, uses): (&Expr, Number, Vec<Use<'a>>)| {
        let (place, first) = (uses[0].0, common_start(&uses, divisor)?);
        let is_steady =
            |it: &&Statement| it.kind == StatementKind::Loop && !place.source.changes_within(divisor, it.span.clone());
        let outermost_loop = place
            .source
            .ancestors(first)
            .filter(is_steady)
            .last()
            .filter(|_| divisor.walk().all(|it| it.kind != ExprKind::Index));
        let when = match outermost_loop {
            _ if uses.len() > 1 => format!("{} times", uses.len()),
            Some(_) => "in every round of a loop".into(),
            None if matches!(divisor.kind, ExprKind::Real { .. }) => "although it is a constant".into(),
            None => return None,
        };
        let name = place.fresh_name(&divisor.name().map_or("reciprocal".into(), |name| format!("inverse_{name}")));
        let declaration =
            format!("const {} {name} = {} / {};", type_name(precision), one(precision), place.operand(divisor));
        let product =
            |(_, expr): &Use| place.replace(expr.operands[0].span.end..expr.operands[1].span.end, format!(" * {name}"));
        let edits = place
            .insert_before(outermost_loop.unwrap_or(first), &[declaration])
            .map(|edit| uses.iter().map(product).chain([edit]).collect());
        Some(Rewrite {
            message: format!("the code divides by `{}` {when}", place.text(divisor)),
            help: "take the reciprocal once, and multiply".into(),
            saves: if outermost_loop.is_some() || uses.len() == 1 { 0.9 } else { 1.0 - 1.0 / uses.len() as f64 },
            fix: edits.and_then(|edits| rounding_fix(place, edits)),
            uses,
        })
    };
    groups.into_iter().filter_map(rewrite).collect()
}

/// The compiler turns such a division into an exact product.
fn is_power_of_two(divisor: &Expr) -> bool {
    match divisor.unparenthesized().kind {
        ExprKind::Integer(value) => value.is_power_of_two(),
        ExprKind::Real { value, .. } => value.to_bits() << 12 == 0,
        _ => false,
    }
}
