//! Keeps in registers the elements of global memory that a loop updates in every round.

use super::definition::Definition;
use super::edits::{fix, never_overlaps};
use super::reach::Reach;
use crate::case::{Case, Place};
use warpsight_report::{Edit, Fix, Safety};
use warpsight_source::{Expr, ExprKind, Operator, Source, Statement, StatementKind, Storage, Use, Variable};

const JUMPS: [&str; 4] = ["return", "break", "continue", "goto"];

/// `for (counter = first; condition; step) body`
struct Loop<'a> {
    statement: &'a Statement,
    start: &'a Expr,
    declares_counter: bool,
    condition: &'a Expr,
    body: &'a Statement,
}

pub fn accumulator(case: &Case, place: Place) -> Option<Fix> {
    let kernel = Definition::of(case).filter(|kernel| kernel.holds(place))?;
    let source = kernel.source();
    let around = Loop::around(source, place.line)?;
    let span = &around.statement.span;
    let macros = source.macros_in(span);
    let mut texts = macros.iter().map(|expanded| &expanded.body).chain([span]);
    let jumps = texts.any(|text| JUMPS.iter().any(|jump| source.mentions(text, jump)));
    if jumps || !Reach::of(case, source, span).only_computes_or_calls(&[]) {
        return None;
    }

    // The compiler may credit the load to any line of the loop.
    let targets = source.within(around.statement).flat_map(Statement::all_expressions).filter_map(Expr::target);
    let mut pointers: Vec<_> = targets
        .filter(|target| target.name().is_none())
        .filter_map(|target| source.variable(target.root()?, target.span.start))
        .collect();
    pointers.sort_by_key(|(_, pointer)| pointer.span.start);
    pointers.dedup_by_key(|(_, pointer)| pointer.span.start);

    let mut elements = Vec::new();
    let mut parameters = Vec::new();
    for (declaration, pointer) in pointers {
        let Some(parameter) = only_way_to_parameter(case, kernel, &around, declaration, pointer) else { continue };
        let Some(updated) = updated_elements(source, &around, declaration, pointer) else { continue };
        elements.extend(updated);
        parameters.extend(Some(parameter).filter(|parameter| !parameter.is_restricted));
    }
    let fix = fix(Safety::Safe, edits(place, &around, &elements)?).filter(|_| !elements.is_empty())?;
    Some(Fix { assumes: (!parameters.is_empty()).then(|| never_overlaps(&parameters)), ..fix })
}

impl<'a> Loop<'a> {
    /// The innermost.
    fn around(source: &'a Source, line: u32) -> Option<Loop<'a>> {
        let innermost = source.statements_on(line).last()?;
        let statement = source.ancestors(innermost).find(|outer| outer.kind == StatementKind::Loop)?;
        let parts: Vec<_> = source.children(statement).collect();
        let (start, condition, body) = match (&parts[..], &statement.expressions[..]) {
            ([declaration, body], [condition, _]) if declaration.declares.len() == 1 => {
                (declaration.expressions.first()?, condition, body)
            }
            ([body], [start, condition, _]) => (start, condition, body),
            _ => return None,
        };
        let is_simple = start.kind == ExprKind::Assign(None) && start.target()?.name().is_some();
        let assigns = |expr: &Expr| expr.walk().any(|part| part.target().is_some());
        let can_repeat = !assigns(condition) && !assigns(start.operands.get(1)?);
        (is_simple && can_repeat).then_some(Loop {
            statement,
            start,
            declares_counter: parts.len() == 2,
            condition,
            body,
        })
    }

    /// Whether a use is met in every round.
    fn always_meets(&self, element: &Use) -> bool {
        let is_at_top = element.statement.is_some_and(|statement| {
            statement.kind == StatementKind::Simple
                && (statement.index == self.body.index
                    || statement.parent == Some(self.body.index) && self.body.kind == StatementKind::Block)
        });
        is_at_top && !element.is_within(|kind| matches!(kind, ExprKind::Choice | ExprKind::Binary(Operator::Other)))
    }

    /// The condition of the first round. Without it, an element that the loop never touches would be read.
    fn first_condition(&self, place: Place) -> String {
        let mut text = place.text(self.condition).to_owned();
        let [counter, first] = &self.start.operands[..] else { return text };
        // An unsigned start would make the comparison unsigned, where a signed counter does not.
        let declared = counter.name().and_then(|name| place.source.variable(name, self.condition.span.start));
        let start_text = match declared {
            Some((_, counter))
                if !counter.is_pointer && counter.element != "auto" && !matches!(first.kind, ExprKind::Integer(_)) =>
            {
                format!("({}){}", counter.element, place.operand(first))
            }
            _ => place.operand(first),
        };
        let is_counter = |part: &&Expr| self.declares_counter && part.kind == counter.kind;
        for part in self.condition.walk().filter(is_counter).collect::<Vec<_>>().into_iter().rev() {
            let start = part.span.start - self.condition.span.start;
            text.replace_range(start..start + part.span.len(), &start_text);
        }
        text
    }
}

/// The parameter that a pointer points into, if no other name in the loop leads to the same allocation.
fn only_way_to_parameter<'a>(
    case: &Case,
    kernel: Definition<'a>,
    around: &Loop,
    declaration: &'a Statement,
    pointer: &'a Variable,
) -> Option<&'a Variable> {
    let source = kernel.source();
    let [parameter] = parameters_behind(source, declaration, pointer)[..] else { return None };
    let others = source.words_in(&around.statement.span).filter_map(|(at, word)| source.variable(word, at));
    let mut behind_others = others
        .filter(|(_, other)| other.span != pointer.span)
        .flat_map(|(declaration, other)| parameters_behind(source, declaration, other));
    let is_volatile = source.mentions(&(declaration.span.start..pointer.span.start), "volatile");
    let is_usable = pointer.is_pointer && !is_volatile && !around.statement.span.contains(&pointer.span.start);
    (is_usable && kernel.is_alone(case, parameter) && behind_others.all(|other| other.span != parameter.span))
        .then_some(parameter)
}

/// The pointers among the parameters from which a variable may have got an address.
fn parameters_behind<'a>(source: &'a Source, declaration: &'a Statement, start: &'a Variable) -> Vec<&'a Variable> {
    let mut seen: Vec<&Variable> = Vec::new();
    let mut pending = vec![(declaration, start)];
    while let Some((declaration, variable)) = pending.pop() {
        let may_hold_address = variable.is_pointer || variable.element == "auto";
        if !may_hold_address || seen.iter().any(|known| known.span == variable.span) {
            continue;
        }
        seen.push(variable);
        let parts = source.assignments(&variable.name, declaration).flat_map(Expr::walk);
        pending.extend(parts.filter_map(|part| source.variable(part.name()?, part.span.start)));
    }
    seen.retain(|variable| variable.storage == Storage::Parameter);
    seen
}

/// The uses of each element that the loop writes through a pointer. `None` unless all stay put and are apart.
fn updated_elements<'a>(
    source: &'a Source,
    around: &Loop,
    declaration: &'a Statement,
    pointer: &Variable,
) -> Option<Vec<Vec<Use<'a>>>> {
    let span = &around.statement.span;
    let mut elements: Vec<Vec<Use>> = Vec::new();
    for found in source.uses(declaration, pointer)? {
        found.statement?;
        if !span.contains(&found.expr.span.start) {
            continue;
        }
        let element = found.with_selectors();
        let is_addressed = element.parent().is_some_and(|(outer, _)| match &outer.expr.kind {
            ExprKind::Call(name) => !warpsight_source::only_computes(name),
            kind => *kind == ExprKind::AddressOf,
        });
        let subscripts = element.expr.walk().filter(|part| part.kind == ExprKind::Index);
        let mut subscripts = subscripts.flat_map(|index| &index.operands[1..]);
        let moves = subscripts.any(|subscript| !subscript.is_pure() || source.changes_within(subscript, span.clone()));
        if element.expr.span == found.expr.span
            || is_addressed
            || moves
            || !around.body.span.contains(&found.expr.span.start)
        {
            return None;
        }
        match elements.iter_mut().find(|uses| uses[0].expr.same_as(element.expr)) {
            Some(uses) => uses.push(element),
            None => elements.push(vec![element]),
        }
    }

    // Different subscripts may be the same element, but different members never are.
    let paths: Vec<_> = elements.iter().map(|uses| members(uses[0].expr)).collect();
    let overlaps = |(index, path): (usize, &Vec<&str>)| {
        paths[..index].iter().any(|other| other.starts_with(path) || path.starts_with(other))
    };
    if paths.iter().enumerate().any(overlaps) {
        return None;
    }

    elements.retain(|uses| uses.iter().any(Use::is_assigned));
    elements.iter().all(|uses| is_updated_in_every_round(around, uses)).then_some(elements)
}

fn members(element: &Expr) -> Vec<&str> {
    let selectors = std::iter::successors(Some(element), |outer| outer.operands.first());
    let mut names: Vec<_> = selectors
        .filter_map(|selector| if let ExprKind::Member(name) = &selector.kind { Some(&**name) } else { None })
        .collect();
    names.reverse();
    names
}

/// It is read before it is written, so the load that we add is one that the loop made.
fn is_updated_in_every_round(around: &Loop, uses: &[Use]) -> bool {
    let is_overwritten = |element: &Use| {
        element.is_assigned() && element.parent().is_some_and(|(outer, _)| outer.expr.kind == ExprKind::Assign(None))
    };
    let statement_of = |element: &Use| element.statement.map(|statement| statement.index);
    let mut first_uses = uses.iter().filter(|element| statement_of(element) == statement_of(&uses[0]));
    first_uses.any(|element| !is_overwritten(element) && around.always_meets(element))
        && uses.iter().any(|element| element.is_assigned() && around.always_meets(element))
}

fn edits(place: Place, around: &Loop, elements: &[Vec<Use>]) -> Option<Vec<Edit>> {
    let mut edits = Vec::new();
    let mut loads = Vec::new();
    let mut stores = Vec::new();
    for uses in elements {
        let element = uses[0].expr;
        let stem = [vec![element.root()?], members(element), vec!["value"]].concat().join("_");
        let name = place.fresh_name(&stem);
        loads.push(format!("auto {name} = {};", place.text(element)));
        stores.push(format!("{} = {name};", place.text(element)));
        edits.extend(uses.iter().map(|element| place.replace(element.expr.span.clone(), &name)));
    }
    let condition = around.first_condition(place);
    let condition =
        if around.declares_counter { condition } else { format!("{}, {condition}", place.text(around.start)) };
    let wrapping = place.wrap(around.statement, &format!("if ({condition})"), &loads, &stores)?;
    // A line may start within an element that is replaced.
    let is_apart = |wrap: &Edit| !edits.iter().any(|edit| edit.start < wrap.start && wrap.start < edit.end);
    let wrapping: Vec<_> = wrapping.into_iter().filter(is_apart).collect();
    Some([edits, wrapping].concat())
}

#[cfg(test)]
mod tests {
    use super::super::fixture::Fixture;
    use super::*;

    /// The body's second line is in the loop.
    fn repaired(body: &str, aliased: &[u32]) -> Option<String> {
        let text = format!("__global__ void k(float *c, const float *a, Pair *p, int n, int i) {{\n{body}\n}}");
        let mut fixture = Fixture::new("k", &text);
        fixture.kernel().aliased_parameters = aliased.iter().copied().collect();
        fixture.repaired(|case| accumulator(case, Fixture::line(case, 3)))
    }

    fn in_loop(body: &str) -> Option<String> {
        repaired(&format!("  for (int k = 0; k < n; k++) {{\n    {body}\n  }}"), &[])
    }

    #[test]
    fn a_sum_is_loaded_and_stored_once_and_only_if_the_loop_runs() {
        let text = repaired("  #pragma unroll 4\n  for (int k = i + 1; k < n; k++) c[i] += a[k];", &[]).unwrap();
        let expected = "  if ((int)(i + 1) < n) {\n    auto c_value = c[i];\n    #pragma unroll 4\n    \
            for (int k = i + 1; k < n; k++) c_value += a[k];\n    c[i] = c_value;\n  }\n";
        assert!(text.contains(expected), "{text}");
    }

    #[test]
    fn members_and_local_pointers_are_followed() {
        let text = in_loop("float t = p[i].re + a[k]; p[i].re = t; p[i].im -= t;").unwrap();
        assert!(text.contains("float t = p_re_value + a[k]; p_re_value = t; p_im_value -= t;"), "{text}");
        let text = repaired("  float *row = c + i * n; int k;\n  for (k = 0; k < n; k++) *row += a[k];", &[]).unwrap();
        assert!(text.contains("if (k = 0, k < n) {\n    auto row_value = *row;"), "{text}");
    }

    #[test]
    fn an_element_that_anything_else_may_touch_stays_in_memory() {
        assert!(in_loop("c[i] += a[k];").is_some());
        for body in [
            "c[i] += c[k];",
            "c[i] += a[k]; c[n] += 1;",
            "c[k] += a[k];",
            "c[i] += a[k]; i++;",
            "c[i] += a[k]; c++;",
            "c[i] += a[k]; __syncthreads();",
            "c[i] += a[k]; unknown();",
            "c[i] += a[k]; if (k == 3) return;",
            "if (a[k] > 0) c[i] += a[k];",
            "c[i] = a[k];",
            "c[i] += a[k]; p[i].re += sqrtf(*&c[i]); p[k].im = 0;",
        ] {
            assert_eq!(in_loop(body), None, "{body}");
        }
        assert_eq!(repaired("  for (int k = 0; k < n; k++)\n    c[i] += a[k];", &[0, 1]), None);
        assert_eq!(repaired("  float *rest = c + 1;\n  for (int k = 0; k < n; k++) c[i] += rest[k];", &[]), None);
    }
}
