//! Bank conflicts, wasted sectors and contended atomics, from counts and the source.

use crate::case::{Case, Place, Traffic, finding};
use std::collections::BTreeMap;
use warpsight_report::timing::Unit;
use warpsight_report::{AccessKind, Finding, Space};
use warpsight_source::{Expr, ExprKind, Storage};

type Check = fn(&Case) -> Vec<Finding>;

pub const RULES: [(&str, Check); 3] =
    [("bank-conflict", bank_conflicts), ("uncoalesced", uncoalesced), ("atomic-contention", atomics)];

const MOST_LINES: usize = 6;
/// Edges of an array cost about this much however it is read.
const TOLERATED: f64 = 1.1;
/// Below this share of the time, atomics are only doing their job.
const BUSY_ATOMICS: f64 = 0.25;
const NO_ADDRESSES: &str =
    "a GPU records no addresses: `warpsight run` on the source shows the lanes, and tries repairs";

/// On a line that is known to use shared memory, its only array needs no declaration.
fn is_shared(place: Place, element: &Expr) -> bool {
    let variable = element.array().and_then(|name| place.source.variable(name, element.span.start));
    let is_only = || place.expressions().filter_map(Expr::array).all(|name| Some(name) == element.array());
    variable.map_or_else(is_only, |(_, it)| it.storage == Storage::Shared)
}

fn bank_conflicts(case: &Case) -> Vec<Finding> {
    let mut by_array = BTreeMap::<_, Vec<_>>::new();
    for (place, access) in
        case.accesses(Space::Shared).filter(|(_, it)| it.actual > it.ideal && it.kind != AccessKind::Atomic)
    {
        let element = place.element(access.kind, |it| is_shared(place, it));
        by_array
            .entry(element.and_then(|it| Some((it.array()?, it.operands.len() - 1))))
            .or_default()
            .push((place, access));
    }
    let of_array = |(array, accesses): (Option<(&str, usize)>, Vec<_>)| {
        let (lines, name) = (Traffic::by_line(accesses), array.map(|(name, _)| name));
        let (what, [actual, ideal]) =
            (name.map_or("shared memory".into(), |name| format!("`{name}`")), lines[0].each());
        let location = |line: &Traffic| {
            line.location(|it| name.is_some() && it.array() == name, format!("{} wavefronts a request", line.each()[0]))
        };
        let help = match array {
            Some((_, 2..)) => {
                let widest = case.accesses(Space::Shared).map(|(_, access)| access.bytes).fold(4, u32::max);
                let dimension = case.language().fastest_subscript();
                format!(
                    "try padding the {dimension} dimension of {what} by {widest} bytes, the width of the widest access"
                )
            }
            _ => "let neighbouring lanes use neighbouring words, or leave a gap of one word after every 32".into(),
        };
        let message =
            format!("each {} of {what} takes {actual} wavefronts where {ideal} would do", lines[0].worst.kind);
        let (locations, gain) =
            (lines.iter().take(MOST_LINES).map(location).collect(), case.gain_from_ideal(Space::Shared, &lines));
        Finding { notes: vec![NO_ADDRESSES.into()], help: Some(help), ..finding(message, locations, gain) }
    };
    by_array.into_iter().map(of_array).chain(in_total(case, Space::Shared, Unit::Lsu, "wavefronts")).collect()
}

fn uncoalesced(case: &Case) -> Vec<Finding> {
    let lines =
        Traffic::by_line(case.accesses(Space::Global).filter(|(_, it)| it.actual as f64 > TOLERATED * it.ideal as f64));
    let Some(worst) = lines.first() else {
        return in_total(case, Space::Global, Unit::L2, "sectors").into_iter().collect();
    };
    let is_field =
        |it: &Expr| matches!(it.kind, ExprKind::Member(_)) && it.operands.iter().any(|it| it.kind == ExprKind::Index);
    let help = match worst.place.expressions().any(is_field) {
        true => "keep one array for each field, or align the struct to 16 bytes and load it whole".into(),
        false => format!(
            "give neighbouring lanes neighbouring elements: let {} step by one, or transpose through a shared tile",
            case.language().thread_x()
        ),
    };
    let location = |line: &Traffic| {
        line.location(|it| !is_shared(line.place, it), format!("{} sectors a request", line.each()[0]))
    };
    let [actual, ideal] = worst.each();
    let message = format!("each global {} touches {actual} sectors where {ideal} would do", worst.worst.kind);
    let (locations, gain) =
        (lines.iter().take(MOST_LINES).map(location).collect(), case.gain_from_ideal(Space::Global, &lines));
    vec![Finding { notes: vec![NO_ADDRESSES.into()], help: Some(help), ..finding(message, locations, gain) }]
}

fn atomics(case: &Case) -> Vec<Finding> {
    shared_atomics(case).into_iter().chain(global_atomics(case)).collect()
}

fn global_atomics(case: &Case) -> Option<Finding> {
    let used = case.kernel.timing.as_ref()?.utilisation.get(&Unit::Atomics).filter(|&&used| used > BUSY_ATOMICS)?;
    let lines = Traffic::by_line(case.accesses(Space::Global).filter(|(_, it)| it.kind == AccessKind::Atomic));
    let locations: Vec<_> = lines.iter().take(MOST_LINES).map(|line| line.place.location("")).collect();
    (!locations.is_empty()).then(|| Finding {
        notes: vec![format!("the busiest part of L2 serves atomics for {:.0}% of the time", 100.0 * used)],
        help: Some(
            "combine values within a warp and a block first, in shared memory, and send one atomic a block".into(),
        ),
        ..finding("atomics in global memory wait for each other".into(), locations, case.gain_of(0.9 * used))
    })
}

fn shared_atomics(case: &Case) -> Vec<Finding> {
    let contended =
        case.accesses(Space::Shared).filter(|(_, it)| it.kind == AccessKind::Atomic && it.actual > it.ideal);
    let explain = |line: &Traffic| {
        let [actual, ideal] = line.each();
        let message = format!("each atomic in shared memory takes {actual} wavefronts where {ideal} would do");
        Finding {
            notes: vec!["its lanes share addresses or banks, which counts can't tell apart".into()],
            help: Some("combine the lanes' values with shuffles first, or keep several copies of the bins".into()),
            ..finding(
                message,
                vec![line.place.location("")],
                case.gain_from_ideal(Space::Shared, std::slice::from_ref(line)),
            )
        }
    };
    Traffic::by_line(contended).iter().map(explain).collect()
}

/// For a profile that has a kernel's totals but not its instructions'.
fn in_total(case: &Case, space: Space, unit: Unit, noun: &str) -> Option<Finding> {
    let (actual, ideal) = (case.kernel.metrics.get(space.metrics().0), case.kernel.metrics.get(space.metrics().1));
    let used = case.kernel.timing.as_ref()?.utilisation.get(&unit).copied().unwrap_or(0.0);
    let message = format!("{space} accesses take {:.1} times the {noun} that would do", actual / ideal);
    let is_wasteful = case.kernel.lines.is_empty() && ideal > 0.0 && actual > TOLERATED * ideal;
    is_wasteful.then(|| finding(message, Vec::new(), case.gain_of(used * (1.0 - ideal / actual))))
}
