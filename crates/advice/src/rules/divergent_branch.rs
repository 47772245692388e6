//! The lanes of a warp go different ways, and each side waits while the other runs.
//!
//! The branch may be the program's own, or a loop whose lanes need different numbers of rounds. A short
//! branch becomes predicates: no lane jumps, but those on the other side idle. And it may be hidden:
//! division, `sqrt`, `pow`, `sin` and others have a slow path for unusual inputs.
//!
//! ```cuda
//! out[i] = q[i] / r;  // lanes whose q[i] is zero take the slow path
//! ```
//!
//! Group the data so that a warp's 32 lanes agree, or keep the unusual inputs out of the function. Most
//! short divergence inside a math function is harmless, and is only a note.

use crate::case::{Case, Place, finding};
use crate::gain::Part;
use crate::repairs::rewrites;
use warpsight_report::words::{average, counted};
use warpsight_report::{Branch, Finding, Metric};
use warpsight_sass::isa::{Op, SystemOp};
use warpsight_source::{Expr, ExprKind, Statement, StatementKind};

/// Branches and predicates that idle less than these shares of a kernel's lanes are not mentioned.
const NOTABLE_BRANCH: f64 = 0.005;
const NOTABLE_PREDICATES: f64 = 0.1;
/// Lanes that wait while one works.
const ALL_BUT_ONE: f64 = 30.0;

pub(crate) fn check(case: &Case, _: &[Finding]) -> Vec<Finding> {
    let slots = 32.0 * case.kernel.metrics.get(Metric::Instructions);
    let mut by_line: Vec<(Place, Branch)> = Vec::new();
    for (place, branch) in case.kernel.branches.iter().filter_map(|it| Some((case.place(&it.file, it.line)?, it))) {
        match by_line.last_mut().filter(|(last, _)| *last == place) {
            Some((_, sum)) => {
                sum.operation =
                    if branch.waiting > sum.waiting { branch.operation.clone() } else { sum.operation.take() };
                (sum.divergent, sum.waiting, sum.instructions) = (
                    sum.divergent + branch.divergent,
                    sum.waiting + branch.waiting,
                    sum.instructions.max(branch.instructions),
                );
            }
            None => by_line.push((place, branch.clone())),
        }
    }
    let is_election = |place: Place, branch: &Branch| {
        branch.operation.is_none()
            && branch.waiting as f64 > ALL_BUT_ONE * branch.instructions as f64
            && elects(case, place)
    };
    let notable = by_line.iter().filter(|(place, branch)| {
        branch.waiting as f64 > NOTABLE_BRANCH * slots && !is_election(*place, branch) && !only_retries(case, *place)
    });
    notable.map(|(place, branch)| explain(case, *place, branch, slots)).chain(predicated(case, slots)).collect()
}

/// Whether the line's only branch is in the loop that stands for an atomic, which `atomic-contention` explains.
fn only_retries(case: &Case, place: Place) -> bool {
    let mut instructions = case.code().on_line(place.file, place.line);
    let mut statements = place.source.statements_on(place.line);
    instructions.any(|instruction| instruction.decoded.op.access(None).is_some_and(|op| op.is_swap()))
        && !statements.any(|statement| matches!(statement.kind, StatementKind::Branch | StatementKind::Loop))
}

/// Whether the line picks one thread by its place, as `if (threadIdx.x == 0)` does. No grouping of data changes that.
fn elects(case: &Case, place: Place) -> bool {
    let mut instructions = case.code().on_line(place.file, place.line);
    if instructions.any(|instruction| matches!(instruction.decoded.op, Op::System(SystemOp::Elect { .. }))) {
        return true;
    }
    let own = place.source.statements_on(place.line).filter(|statement| statement.kind != StatementKind::Block).last();
    match own {
        Some(statement) if statement.kind == StatementKind::Loop => false,
        Some(statement) => {
            place.source.ancestors(statement).any(|outer| picks_by_place(place, outer)) || {
                // The branch is inside a library's function, such as one that starts a bulk copy.
                statement.kind == StatementKind::Simple
                    && place
                        .expressions()
                        .any(|expr| expr.call().is_some_and(|(name, _)| rewrites::math_function(name).is_none()))
            }
        }
        None => false,
    }
}

fn picks_by_place(place: Place, statement: &Statement) -> bool {
    let reads_data = |expr: &Expr| {
        let is_loaded = |part: &Expr| matches!(part.kind, ExprKind::Index | ExprKind::Dereference);
        expr.walk()
            .any(|part| is_loaded(part) || place.source.value_of(part).is_some_and(|value| value.walk().any(is_loaded)))
    };
    let is_elected = |condition: &Expr| {
        let names_election = place.text(condition).to_lowercase().contains("elect");
        let compares =
            ["==", ".eq.", "!"].iter().any(|operator| place.text(condition).to_lowercase().contains(operator));
        names_election || compares && !reads_data(condition)
    };
    statement.kind == StatementKind::Branch && statement.expressions.iter().any(is_elected)
}

fn explain(case: &Case, place: Place, branch: &Branch, slots: f64) -> Finding {
    let own = place
        .source
        .statements_on(place.line)
        .filter(|it| matches!(it.kind, StatementKind::Branch | StatementKind::Loop));
    let own = own
        .filter(|it| {
            it.expressions.iter().any(|it| place.source.depends_on_thread(it, None))
                || place.expressions().all(|it| it.call().is_none())
        })
        .last();
    let (waiting, runs) =
        (average(branch.waiting as f64 / branch.instructions as f64), counted(branch.instructions, "instruction"));
    let figures =
        format!("warps split {}, and {runs} then run while {waiting} lanes wait", counted(branch.divergent, "time"));
    let hidden = hidden_in(place, branch).filter(|_| own.is_none() || branch.operation.is_some());

    // A slow path can be avoided whole. Of the program's own branches, only the idling can.
    let (lines, spared): (Vec<_>, _) = match hidden {
        Some(_) => (vec![place], branch.instructions as f64 / case.metric(place, Metric::Instructions).max(1.0)),
        None => (case.places(), branch.waiting as f64 / slots),
    };
    let savings = lines.into_iter().map(|line| (line, spared.min(1.0)));
    // A trace can't be regrouped by case, so the gain from the program's own branches is an estimate.
    let gain = if hidden.is_some() { case.gain_from_arithmetic(savings) } else { case.gain(Part::ARITHMETIC, savings) };
    let (message, location, help, fix) = match (&hidden, own) {
        (Some((name, expr)), _) => {
            let (inputs, help) = slow_path(name);
            let location = expr.map_or_else(|| place.location(inputs), |expr| place.location_of(&expr.span, inputs));
            (
                format!("a branch hidden in {name} diverges"),
                location,
                help,
                expr.and_then(|expr| rewrites::by_reciprocal(place, expr)),
            )
        }
        (None, Some(statement)) if statement.kind == StatementKind::Loop => (
            "the lanes of a warp need different numbers of rounds of this loop".into(),
            place.location_of(&statement.head(), "a warp runs until its slowest lane is done"),
            "sort or bin the work by its length, or let a whole warp share each long piece",
            None,
        ),
        (None, statement) => (
            "the lanes of a warp go different ways at this branch".into(),
            statement.map_or_else(|| place.location(""), |it| place.location_of(&it.head(), "differs within a warp")),
            "make the condition the same for 32 neighbouring threads: group the data by case, or branch on the warp's index",
            None,
        ),
    };
    Finding { notes: vec![figures], help: Some(help.into()), fix, ..finding(message, vec![location], gain) }
}

/// The operation that hides the branch, and where the line has it.
fn hidden_in<'a>(place: Place<'a>, branch: &Branch) -> Option<(String, Option<&'a Expr>)> {
    let operation = branch.operation.as_deref();
    let named = |expr: &&Expr| {
        let function = expr
            .call()
            .filter(|_| expr.kind != ExprKind::Parenthesized)
            .and_then(|(name, _)| rewrites::math_function(name));
        function.is_some_and(|function| operation.is_none_or(|operation| operation.contains(&function[..3])))
    };
    let division =
        || place.expressions().filter(|it| it.kind == ExprKind::Binary(warpsight_source::Operator::Divide)).last();
    match (place.expressions().find(named), operation) {
        (Some(call), _) => Some((format!("`{}`", call.call()?.0), Some(call))),
        (None, Some("division")) => Some(("a division".into(), division())),
        (None, operation) => Some((operation?.into(), None)),
    }
}

/// The inputs that take the slow path, and how to avoid it. The limits are those in the compiler's code.
fn slow_path(name: &str) -> (&'static str, &'static str) {
    let has = |parts: &[&str]| parts.iter().any(|part| name.to_lowercase().contains(part));
    match () {
        _ if has(&["`sin", "`cos", "`tan", "sin, cos"]) => (
            "lanes with a huge argument (105615 or more as a float, 2^31 as a double) take a slow path",
            "keep the angle small: subtract whole turns first, or count in half turns with sinpi and cospi",
        ),
        _ if has(&["integer"]) => {
            ("lanes whose operands need more than 32 bits take a slow path", "use 32-bit integers where the values fit")
        }
        _ if has(&["division", "reciprocal"]) => (
            "lanes whose numerator is zero or tiny, or whose operands are extreme, take a slow path",
            "multiply by the reciprocal, which has no numerator to be zero; this changes rounding",
        ),
        _ if has(&["sqrt"]) => (
            "lanes with a zero, denormal, negative or infinite argument take a slow path",
            "keep the argument positive, as with max(x, a tiny value)",
        ),
        _ => (
            "it takes different paths for different ranges of its argument",
            "sort the data by size, or use a fast intrinsic if its accuracy will do",
        ),
    }
}

fn predicated<'a>(case: &Case<'a>, slots: f64) -> Vec<Finding> {
    type Losses<'a> = Vec<(Place<'a>, f64)>;
    let mut by_branch: Vec<(Place, &Statement, Losses)> = Vec::new();
    for place in case.places() {
        let varies = |it: &&Statement| {
            it.kind == StatementKind::Branch && it.expressions.iter().any(|it| place.source.depends_on_thread(it, None))
        };
        let Some(branch) =
            place.source.statements_on(place.line).last().and_then(|it| place.source.ancestors(it).find(varies))
        else {
            continue;
        };
        let idled = (place, case.metric(place, Metric::PartlyPredicated));
        match by_branch.iter_mut().find(|(_, it, _)| std::ptr::eq(*it, branch)) {
            Some((_, _, lines)) => lines.push(idled),
            None => by_branch.push((place, branch, vec![idled])),
        }
    }
    let is_one_lane = |lines: &Losses| {
        let guarded = |&(line, _): &(Place, f64)| {
            let instructions = case.code().on_line(line.file, line.line).map(|instruction| &instruction.listed.metrics);
            instructions
                .filter(|metrics| metrics.get(Metric::PartlyPredicated) > 0.0)
                .map(|metrics| metrics.get(Metric::EnabledThreads))
                .sum::<f64>()
        };
        lines.iter().map(|(_, idled)| idled).sum::<f64>() > ALL_BUT_ONE * lines.iter().map(guarded).sum::<f64>()
    };
    let explain = |(place, branch, lines): (Place, &Statement, Losses<'a>)| {
        let share = Some(lines.iter().map(|(_, idled)| idled).sum::<f64>() / slots)
            .filter(|&share| share > NOTABLE_PREDICATES)?;
        if picks_by_place(place, branch) && is_one_lane(&lines) {
            return None;
        }
        let idle_share =
            |&(line, idled): &(Place<'a>, f64)| (line, idled / case.metric(line, Metric::ActiveThreads).max(1.0));
        let gain = case.gain_from_arithmetic(lines.iter().map(idle_share));
        Some(Finding {
            notes: vec![format!(
                "no warp jumps, but {:.0}% of the kernel's lanes are switched off here",
                100.0 * share
            )],
            help: Some(
                "make the condition the same for 32 neighbouring threads, so that whole warps can skip the work".into(),
            ),
            ..finding(
                "predicates idle the lanes on the other side of this branch".into(),
                vec![place.location_of(&branch.head(), "differs within a warp")],
                gain,
            )
        })
    };
    by_branch.into_iter().filter_map(explain).collect()
}
