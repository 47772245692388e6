//! Where a missing barrier belongs, and which lost update should be atomic.

use super::edits::fix;
use crate::case::{Case, Place};
use warpsight_report::{AccessKind, Finding, Fix, RaceCause, Safety, Severity, Space, kind};
use warpsight_source::{Expr, ExprKind, Language, Operator, Source, Statement, StatementKind};

pub fn attach(case: &Case, finding: &mut Finding) {
    let space = match &*finding.kind {
        kind::SHARED_RACE => Space::Shared,
        kind::GLOBAL_RACE => Space::Global,
        _ => return,
    };
    let places = finding.locations.iter().filter_map(|at| case.place(&Some(at.file.clone()), Some(at.line)));
    let places: Vec<_> = places.filter(|&place| case.accesses(space).any(|(it, _)| it == place)).collect();
    let writes = |place: Place| case.accesses(space).any(|(it, access)| it == place && access.kind != AccessKind::Load);
    let repair = match places[..] {
        _ if finding.severity != Severity::Error => None,
        _ if !matches!(finding.cause, Some(RaceCause::Unordered | RaceCause::UnorderedVolatile)) => None,
        [only] if let Some(fix) = make_atomic(only) => Some(("make the update atomic".to_owned(), fix)),
        _ if space == Space::Shared || case.kernel.grid == [1; 3] => barrier(&places, writes),
        _ => None,
    };
    if let Some((help, fix)) = repair {
        finding.notes.extend(finding.help.replace(help).filter(|general| general.contains("volatile")));
        finding.fix = Some(fix);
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

fn barrier<'a>(places: &[Place<'a>], writes: impl Fn(Place) -> bool) -> Option<(String, Fix)> {
    let (first, source) = (*places.first()?, places.first()?.source);
    let chain =
        |place: &Place<'a>| Some(source.ancestors(source.statements_on(place.line).last()?).collect::<Vec<_>>());
    let chains: Vec<_> = places
        .iter()
        .filter(|it| it.file == first.file)
        .filter_map(|place| Some((chain(place)?, writes(*place))))
        .collect();
    let holds_all =
        |block: &&&Statement| chains.iter().all(|(chain, _)| chain.iter().any(|it| it.index == block.index));
    let block = chains
        .first()?
        .0
        .iter()
        .filter(holds_all)
        .find(|it| it.kind == StatementKind::Block && all_threads_reach(source, it))?;

    let child = |chain: &[&'a Statement]| chain.iter().copied().find(|it| it.parent == Some(block.index));
    let mut sides: Vec<_> = chains.iter().filter_map(|(chain, writes)| Some((child(chain)?, *writes))).collect();
    sides.sort_by_key(|(statement, _)| statement.index);
    let (earliest, earliest_writes) = *sides.first()?;
    let later = || sides.iter().filter(|(statement, _)| statement.index > earliest.index);
    let next =
        later().find(|(_, writes)| *writes != earliest_writes).or(later().next()).map(|&(statement, _)| statement);
    let children: Vec<_> = source.within(block).filter(|it| it.parent == Some(block.index)).collect();
    let is_separated = |next: &&Statement| {
        children.iter().any(|it| it.kind == StatementKind::Barrier && (earliest.index..next.index).contains(&it.index))
    };
    let text = source.language.barrier();
    let (help, edit) = match next.filter(|next| !is_separated(next)) {
        Some(next) => (
            format!("add a barrier before line {}", source.line_of(next.span.start)),
            first.insert_before(next, &[text.into()])?,
        ),
        None => {
            let last = children.last().filter(|last| last.kind != StatementKind::Barrier)?;
            source.statements.get(block.parent?).filter(|parent| parent.kind == StatementKind::Loop)?;
            (
                "add a barrier at the end of the loop, so that one round is over before the next starts".into(),
                first.insert_after(last, text),
            )
        }
    };
    Some((help, fix(Safety::Safe, vec![edit])?))
}

fn all_threads_reach(source: &Source, block: &Statement) -> bool {
    let varies = |condition: &Expr| source.depends_on_thread(condition, None);
    !source.ancestors(block).any(|outer| outer.expressions.iter().any(varies))
}
