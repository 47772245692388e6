//! Which repair suits a race, and how a lost update is made atomic.

use super::barriers;
use super::edits::fix;
use crate::case::{Case, Place};
use warpsight_report::{AccessKind, Finding, Fix, RaceCause, Safety, Severity, Space, kind};
use warpsight_source::{ExprKind, Language, Operator, StatementKind};

pub fn attach(case: &Case, finding: &mut Finding) {
    let Some((help, fix)) = repair(case, finding) else { return };
    // These two causes have a lesson that the repair does not tell.
    let is_instructive = matches!(finding.cause, Some(RaceCause::UnorderedVolatile | RaceCause::UnorderedInWarp));
    finding.notes.extend(finding.help.replace(help).filter(|_| is_instructive));
    finding.fix = Some(fix);
}

fn repair(case: &Case, finding: &Finding) -> Option<(String, Fix)> {
    let space = match &*finding.kind {
        _ if finding.severity != Severity::Error => return None,
        kind::SHARED_RACE => Space::Shared,
        kind::GLOBAL_RACE => Space::Global,
        _ => return None,
    };
    let places = finding.locations.iter().filter_map(|at| case.place(&Some(at.file.clone()), Some(at.line)));
    let kinds_at = |place| case.accesses(space).filter(move |&(at, _)| at == place).map(|(_, access)| access.kind);
    let (accesses, calls): (Vec<_>, Vec<_>) = places.partition(|&place| kinds_at(place).next().is_some());
    let sides: Vec<_> = accesses
        .iter()
        .map(|&place| barriers::Side { place, writes: kinds_at(place).any(|kind| kind != AccessKind::Load) })
        .collect();

    match finding.cause? {
        RaceCause::CopyAwaitedByAnotherThread => barriers::after_waits(case, &[accesses, calls].concat()),
        RaceCause::Unordered | RaceCause::UnorderedVolatile | RaceCause::UnorderedInWarp => match accesses[..] {
            [only] if let Some(fix) = make_atomic(only) => Some(("make the update atomic".to_owned(), fix)),
            _ if space == Space::Shared || case.kernel.grid == [1; 3] => barriers::between(case, &sides, &calls),
            _ => None,
        },
        RaceCause::UnawaitedCopy | RaceCause::BeyondBarriers | RaceCause::BetweenStreams => None,
    }
}

/// `x[i] += v`, `x[i] = x[i] + v` or `x[i]++`, where `v` does not read `x`.
fn make_atomic(place: Place) -> Option<Fix> {
    let statement = place
        .source
        .statements_on(place.line)
        .filter(|it| it.kind == StatementKind::Simple && it.declares.is_empty())
        .last()?;
    let [update] = &statement.expressions[..] else { return None };
    let (target, ExprKind::Assign(operator)) = (update.target()?, &update.kind) else { return None };
    let (operator, amount) = match (*operator, update.operands.get(1)) {
        (Some(operator), amount) => (operator, amount),
        (None, sum) => {
            [Operator::Add, Operator::Subtract].into_iter().find_map(|operator| match sum?.binary(operator)? {
                (own, amount) if own.same_as(target) => Some((operator, Some(amount))),
                (amount, own) if own.same_as(target) && operator == Operator::Add => Some((operator, Some(amount))),
                _ => None,
            })?
        }
    };
    if amount.is_some_and(|amount| amount.walk().any(|part| part.name().is_some() && part.name() == target.root())) {
        return None;
    }
    let amount = match operator {
        Operator::Add => amount.map_or("1".into(), |amount| place.text(amount).into()),
        Operator::Subtract => format!("-{}", amount.map_or("1".into(), |amount| place.operand(amount))),
        _ => return None,
    };
    let (call, safety) = match place.source.language {
        Language::Cpp => {
            let pointer = place.text(target).strip_prefix('*').map_or(format!("&{}", place.text(target)), String::from);
            (format!("atomicAdd({pointer}, {amount})"), Safety::Safe)
        }
        // The function's result needs a variable.
        Language::Fortran => (format!("old = atomicAdd({}, {amount})", place.text(target)), Safety::DisplayOnly),
    };
    fix(safety, vec![place.replace(update.span.clone(), call)])
}
