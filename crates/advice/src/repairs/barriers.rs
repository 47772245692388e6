//! Where a missing barrier belongs.

use super::edits::fix;
use super::reach::Reach;
use crate::case::{Case, Place};
use warpsight_report::words::list;
use warpsight_report::{Fix, Safety};
use warpsight_source::{Expr, Source, Statement, StatementKind};

/// Through how many calls we look for a branch that only some threads take.
const DEEPEST: u32 = 4;
const JUMPS: [&str; 4] = ["continue", "break", "goto", "cycle"];
const WAITS: [&str; 4] = ["__pipeline_wait_prior", "consumer_wait", "pipeline_consumer_wait_prior", "cp_async_wait"];

/// A line that takes part in a race.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub place: Place<'a>,
    pub writes: bool,
}

/// In the function that holds all the sides. Failing that, in the one that `calls` the helpers that hold them.
pub fn between<'a>(case: &Case<'a>, sides: &[Side<'a>], calls: &[Place<'a>]) -> Option<(String, Fix)> {
    let in_caller = |caller: &Place<'a>| {
        let is_there = |place: Place| place.file == caller.file && function_of(place) == function_of(*caller);
        let mut lifted: Vec<_> = sides.iter().copied().filter(|side| is_there(side.place)).collect();
        for &call in calls.iter().filter(|&&call| is_there(call)) {
            let reach = Reach::of(case, call.source, &call.source.line_span(call.line));
            let is_reached = |side: &Side| function_name(side.place).is_some_and(|helper| reach.has(helper));
            lifted.push(Side { place: call, writes: sides.iter().any(|side| side.writes && is_reached(side)) });
        }
        in_one_function(&lifted)
    };
    in_one_function(sides).or_else(|| calls.iter().find_map(in_caller))
}

/// After each wait for asynchronous copies that no barrier follows, in the functions of these lines.
pub fn after_waits<'a>(case: &Case<'a>, places: &[Place<'a>]) -> Option<(String, Fix)> {
    let mut edits = Vec::new();
    let mut lines = std::collections::BTreeSet::new();
    for &place in places {
        let source = place.source;
        let Some(function) = function_of(place).map(|index| &source.statements[index]) else { continue };
        for wait in source.within(function).filter(|statement| waits_for_copies(case, source, statement)) {
            let in_reached_block = |outer: &&Statement| {
                let parent = outer.parent.map(|parent| &source.statements[parent]);
                parent.is_some_and(|block| {
                    block.kind == StatementKind::Block && all_threads_reach(source, block, DEEPEST)
                })
            };
            let Some(last) = source.ancestors(wait).find(in_reached_block) else { continue };
            let next = source.statements[last.index + 1..].iter().find(|next| next.parent == last.parent);
            if next.is_none_or(|next| next.kind != StatementKind::Barrier) {
                edits.push(place.insert_after(last, source.language.barrier()));
                lines.insert(source.line_of(wait.span.start));
            }
        }
    }
    let lines = list(lines.into_iter().map(|line| format!("line {line}")));
    Some((format!("add a barrier after the wait in {lines}"), fix(Safety::Safe, edits)?))
}

fn waits_for_copies<'a>(case: &Case<'a>, source: &'a Source, statement: &Statement) -> bool {
    if statement.kind != StatementKind::Simple || source.slice(&statement.span).starts_with('#') {
        return false;
    }
    let reach = Reach::of(case, source, &statement.span);
    WAITS.iter().any(|wait| reach.has(wait)) || reach.has_text("cp.async.wait")
}

/// The place of its statement.
fn function_of(place: Place) -> Option<usize> {
    let statement = place.source.statements_on(place.line).last()?;
    Some(place.source.function_at(statement.span.start)?.index)
}

fn function_name<'a>(place: Place<'a>) -> Option<&'a str> {
    let index = function_of(place)?;
    Some(&place.source.functions.iter().find(|function| function.statement == index)?.name)
}

fn in_one_function<'a>(sides: &[Side<'a>]) -> Option<(String, Fix)> {
    let place = sides.first()?.place;
    let source = place.source;
    let chain = |side: &Side<'a>| {
        let innermost = source.statements_on(side.place.line).last().filter(|_| side.place.file == place.file)?;
        Some((source.ancestors(innermost).collect::<Vec<_>>(), side.writes))
    };
    let chains = sides.iter().map(chain).collect::<Option<Vec<_>>>()?;
    let holds_all =
        |block: &Statement| chains.iter().all(|(chain, _)| chain.iter().any(|outer| outer.index == block.index));
    let mut blocks = chains[0].0.iter().filter(|outer| outer.kind == StatementKind::Block && holds_all(outer));
    let block = blocks.find(|block| all_threads_reach(source, block, DEEPEST))?;

    let child = |chain: &[&'a Statement]| chain.iter().copied().find(|outer| outer.parent == Some(block.index));
    let mut parts: Vec<_> = chains.iter().filter_map(|(chain, writes)| Some((child(chain)?, *writes))).collect();
    parts.sort_by_key(|(statement, _)| statement.index);
    let (earliest, earliest_writes) = *parts.first()?;
    let later = || parts.iter().filter(|(statement, _)| statement.index > earliest.index);
    let next = later().find(|(_, writes)| *writes != earliest_writes).or(later().next());
    let is_separated = |next: &Statement| {
        let mut barriers = source.children(block).filter(|child| child.kind == StatementKind::Barrier);
        barriers.any(|barrier| (earliest.index..next.index).contains(&barrier.index))
    };

    let text = source.language.barrier();
    if let Some(&(next, _)) = next.filter(|(next, _)| !is_separated(next)) {
        let help = format!("add a barrier before line {}", source.line_of(next.span.start));
        return Some((help, fix(Safety::Safe, vec![place.insert_before(next, &[text.into()])?])?));
    }
    let last = source.children(block).last().filter(|last| last.kind != StatementKind::Barrier)?;
    source.statements.get(block.parent?).filter(|parent| parent.kind == StatementKind::Loop)?;
    let help = "add a barrier at the end of the loop, so that one round is over before the next starts";
    Some((help.into(), fix(Safety::Safe, vec![place.insert_after(last, text)])?))
}

/// In a helper, all threads must also reach each of its calls.
fn all_threads_reach(source: &Source, statement: &Statement, depth: u32) -> bool {
    let varies = |condition: &Expr| source.depends_on_thread(condition, None);
    let is_around = |index: usize| source.ancestors(statement).any(|outer| outer.index == index);
    let helpers = source.functions.iter().filter(|function| !function.is_kernel && is_around(function.statement));
    let mut calls = helpers.flat_map(|helper| source.calls_of(helper));
    let mut around = source.ancestors(statement).filter(|outer| outer.index != statement.index);
    !around.any(|outer| outer.expressions.iter().any(varies) || is_left_by_some(source, outer))
        && calls.all(|(call, _)| depth > 0 && all_threads_reach(source, call, depth - 1))
}

/// Whether it is a loop that only some threads leave, or cut a round of.
fn is_left_by_some(source: &Source, outer: &Statement) -> bool {
    let is_taken_by_some = |jump: usize| {
        let inside: Vec<_> = source.within(outer).filter(|inner| inner.span.contains(&jump)).collect();
        let varies = |inner: &&Statement| inner.expressions.iter().any(|part| source.depends_on_thread(part, None));
        inside.iter().all(|inner| inner.kind != StatementKind::Loop)
            && inside.iter().filter(|inner| inner.kind == StatementKind::Branch).any(varies)
    };
    let mut jumps = source.words_in(&outer.span).filter(|(_, word)| JUMPS.contains(word));
    outer.kind == StatementKind::Loop && jumps.any(|(at, _)| is_taken_by_some(at))
}

#[cfg(test)]
mod tests {
    use super::super::fixture::Fixture;
    use super::*;

    /// The first side writes.
    fn with_barrier(text: &str, sides: [u32; 2], calls: &[u32]) -> Option<String> {
        Fixture::new("k", text).repaired(|case| {
            let sides = sides.map(|line| Side { place: Fixture::line(case, line), writes: line == sides[0] });
            let calls: Vec<_> = calls.iter().map(|&line| Fixture::line(case, line)).collect();
            Some(between(case, &sides, &calls)?.1)
        })
    }

    const HELPER: &str =
        "__device__ void turn(float *s, int t) {\n  if (t < 32) {\n    s[t] = 1;\n    x = s[t + 1];\n  }\n}\n";

    #[test]
    fn a_barrier_in_a_helper_must_be_reached_by_all_threads() {
        let called = |body: &str| with_barrier(&format!("{HELPER}__global__ void k() {{ {body} }}"), [3, 4], &[]);
        assert!(called("turn(s, blockIdx.x);").unwrap().contains("__syncthreads();\n    x = s"));
        assert_eq!(called("turn(s, threadIdx.x);"), None);
        assert_eq!(called("if (threadIdx.x) turn(s, blockIdx.x);"), None);
    }

    #[test]
    fn no_barrier_goes_in_a_loop_that_only_some_threads_leave() {
        let after = |condition: &str| {
            let body = format!("for (;;) {{\n  if ({condition}) continue;\n  s[threadIdx.x] = 1;\n  x = s[0];\n}}");
            with_barrier(&format!("__global__ void k(int n) {{\n{body}\n}}"), [4, 5], &[])
        };
        assert!(after("blockIdx.x >= n").is_some());
        assert_eq!(after("threadIdx.x >= n"), None);
    }

    #[test]
    fn a_race_between_two_helpers_gets_its_barrier_between_their_calls() {
        let text = "__device__ void put(float *s) {\n  s[threadIdx.x] = 1;\n}\n__device__ float get(float *s) {\n  return s[0];\n}\n\
            __global__ void k() {\n  put(s);\n  x = get(s);\n}";
        assert!(with_barrier(text, [2, 5], &[8, 9]).unwrap().contains("put(s);\n  __syncthreads();\n  x = get(s);"));
    }

    #[test]
    fn a_wait_for_copies_gets_a_barrier_where_all_threads_come() {
        let text = "#define WAIT() asm volatile(\"cp.async.wait_all;\")\n__global__ void k() {\n  \
            __pipeline_wait_prior(1);\n  __syncthreads();\n  if (threadIdx.x < 8) WAIT();\n  x = s[0];\n}";
        let repaired = Fixture::new("k", text).repaired(|case| Some(after_waits(case, &[Fixture::line(case, 6)])?.1));
        assert_eq!(repaired.unwrap(), text.replace("WAIT();\n  x", "WAIT();\n  __syncthreads();\n  x"));
    }
}
