//! A thread stores or loads the same address again and again, because another pointer might point there too.
//!
//! Unless it is told otherwise, the compiler must assume that any store may change what any other pointer reads. So it
//! keeps a sum in memory, loads a value again after each store, and starts no load before the store above it.
//!
//! ```cuda
//! for (int k = 0; k < n; k++) out[i] += in[k * n + i];  // a store in every round
//! ```
//!
//! Keep the sum in a variable and store it once. If the arrays never overlap, say so with `const __restrict__`.

use crate::case::{Case, Place, Traffic, finding};
use crate::gain::Part;
use crate::repairs;
use warpsight_report::experiment::Change;
use warpsight_report::words::counted;
use warpsight_report::{Access, AccessKind, Finding, Severity, Space};
use warpsight_source::{Expr, ExprKind};

const MOST_LINES: usize = 4;
const MOSTLY: f64 = 0.5;
/// These have repairs that cost the user nothing, so a small gain is worth a note.
const NOTABLE: f64 = 0.02;

pub(crate) fn check(case: &Case, _: &[Finding]) -> Vec<Finding> {
    let code = case.code();
    let has_stores = case.accesses(Space::Global).any(|(_, access)| access.kind == AccessKind::Store);
    let repeated: Vec<_> =
        case.accesses(Space::Global).filter(|(_, access)| code.repeated_share(access) >= MOSTLY).collect();
    let overwritten: Vec<_> = repeated.iter().copied().filter(|(_, access)| access.kind == AccessKind::Store).collect();
    let held_back: Vec<_> = case
        .accesses(Space::Global)
        .filter(|&(place, access)| {
            code.repeated_share(access) < MOSTLY && is_held_back(case, place, access, &overwritten)
        })
        .collect();
    let places = Traffic::by_line(repeated.iter().chain(&held_back).copied()).into_iter().map(|line| line.place);
    if !has_stores || !case.is_worth_playing(Part::memory(Space::Global), places) {
        return Vec::new();
    }

    let removals = repeated.iter().map(|&(place, access)| Change::FewerAccesses {
        at: place.target_of(access),
        space: Space::Global,
        removed: code.repeated_share(access),
    });
    let early_loads = held_back.iter().map(|&(place, access)| Change::Batched { at: place.target_of(access) });
    let gain = case.experiment(&removals.chain(early_loads).collect::<Vec<_>>());
    let Some(gain) = gain.filter(|gain| gain.share >= NOTABLE) else { return Vec::new() };

    let restrict =
        "if the arrays never overlap, say so with `const __restrict__`, or load the values into variables first";
    let (shown, message, label, help) = if !overwritten.is_empty() {
        let help = "if no other pointer reaches it meanwhile, keep it in a variable, and store it once after the loop";
        (&overwritten, "a running result is kept in global memory", "each store overwrites the last", help)
    } else if !repeated.is_empty() {
        (
            &repeated,
            "a value is loaded again after each store, which might have changed it",
            "the same address again",
            restrict,
        )
    } else {
        (
            &held_back,
            "loads wait for the stores before them, which might change their data",
            "can't start early",
            restrict,
        )
    };
    let mut lines = Traffic::by_line(shown.iter().copied());
    lines.sort_by_key(|line| std::cmp::Reverse(line.requests));
    let accumulator =
        lines.first().filter(|_| !overwritten.is_empty()).and_then(|line| repairs::accumulator(case, line.place));
    let (help, fix) = match accumulator {
        Some(fix) => (help, Some(fix)),
        None => repairs::restrict(case).map_or((help, None), |fix| (restrict, Some(fix))),
    };
    let location = |line: &Traffic| line.location(|_| true, format!("{label}: {}", counted(line.requests, "request")));
    let locations = Traffic::with_callers(lines.iter().take(MOST_LINES), location);
    let mut found = Finding { help: Some(help.into()), fix, ..finding(message.into(), locations, gain) };
    if found.fix.is_none() && case.kernel.aliased_parameters.iter().next().is_some() {
        found.severity = Severity::Note;
        found
            .notes
            .push("in this run, some of the kernel's pointers were into one allocation, so they may overlap".into());
    }
    vec![found]
}

/// A load from the very array that is stored to would wait all the same, and so would hold the others up.
fn is_held_back(case: &Case, place: Place, load: &Access, overwritten: &[(Place, &Access)]) -> bool {
    let Some(store) = case.code().store_before(load) else { return false };
    if overwritten.iter().any(|(_, access)| access.offset == store.offset) {
        return true;
    }
    let stored = case.place(&store.file, store.line).and_then(|place| place.element(AccessKind::Store, |_| true));
    let Some(stored) = stored.and_then(Expr::root) else { return false };
    let is_only_written = |element: &Expr| {
        let assigns = |update: &Expr| {
            update.kind == ExprKind::Assign(None)
                && update.target().is_some_and(|target| target.span.start == element.span.start)
        };
        place.expressions().any(assigns)
    };
    let mut elements =
        place.expressions().filter(|expr| expr.kind == ExprKind::Index && !is_only_written(expr)).peekable();
    elements.peek().is_some() && elements.all(|element| element.root() != Some(stored))
}
