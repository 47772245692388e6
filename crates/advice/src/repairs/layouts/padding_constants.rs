//! Code that works out its own addresses often has a constant for the padding, as in `row * (WIDTH + PAD)`.
//! Raising that constant changes the layout everywhere at once.

use super::super::definition::Definition;
use super::cost::Layout;
use super::flat::assigned_pointer;
use super::{Array, Candidate};
use crate::case::{Case, Place};
use std::ops::Range;
use warpsight_report::Edit;
use warpsight_source::{Expr, ExprKind, Operator, Source, Statement, Variable};

/// `WIDTH + PAD`
struct RowLength<'a> {
    name: &'a str,
    padding: u64,
    elements: u64,
}

pub fn candidates<'a>(case: &Case<'a>, array: &Array<'a>) -> Vec<Candidate> {
    let Some((kernel, element_bytes)) = array.kernel.zip(array.element_bytes) else { return Vec::new() };
    let mut candidates = Vec::new();
    for (part, row) in parts(kernel, array, element_bytes).unwrap_or_default() {
        for padding_bytes in array.paddings() {
            let raised = row.padding + padding_bytes / element_bytes;
            let Some(edits) = raise(case, kernel, array, &row, raised) else { break };
            let layout = Layout::Padded { row_bytes: row.elements * element_bytes, padding_bytes };
            let action = format!("raise `{}` from {} to {raised}", row.name, row.padding);
            let assumes = Some(format!("`{}` is only ever a padding", row.name));
            candidates.push(Candidate { part: part.clone(), assumes, ..Candidate::new(array, layout, action, edits) });
        }
    }
    candidates
}

/// The array's tiles, each with its bytes. A dynamic array is cut up by the pointers into it.
fn parts<'a>(
    kernel: Definition<'a>,
    array: &Array<'a>,
    element_bytes: u64,
) -> Option<Vec<(Range<u64>, RowLength<'a>)>> {
    if let [_, .., columns] = &array.variable.extents[..] {
        return Some(vec![(0..array.bytes, row_length(kernel, columns)?)]);
    }
    let mut starts = Vec::new();
    for name in kernel.source().uses(array.declaration, array.variable)? {
        let (declaration, pointer) = assigned_pointer(array, &name)?;
        let elements = match name.parent() {
            Some((outer, 0)) if matches!(outer.expr.kind, ExprKind::Index | ExprKind::Binary(Operator::Add)) => {
                kernel.constant(outer.expr.operands.get(1)?)?
            }
            _ => 0,
        };
        starts.push((elements.checked_mul(element_bytes)?, row_length_with(kernel, declaration, pointer)));
    }
    starts.sort_by_key(|&(start, _)| start);
    let ends: Vec<_> = starts.iter().skip(1).map(|&(start, _)| start).chain([array.bytes]).collect();
    let parts = starts.into_iter().zip(ends).filter(|((start, _), end)| start < end);
    Some(parts.filter_map(|((start, row), end)| Some((start..end, row?))).collect())
}

/// The first that shares a statement with a pointer, or with a variable that holds its address.
fn row_length_with<'a>(
    kernel: Definition<'a>,
    declaration: &'a Statement,
    pointer: &'a Variable,
) -> Option<RowLength<'a>> {
    let source = kernel.source();
    let mut names = vec![&pointer.name];
    for statement in source.within(kernel.statement).filter(|later| later.index > declaration.index) {
        if !names.iter().any(|name| source.mentions(&statement.head(), name)) {
            continue;
        }
        match statement.all_expressions().find_map(|expr| row_length(kernel, expr)) {
            // That is where the next tile starts.
            Some(_)
                if statement.declares.iter().any(|next| next.is_pointer && is_constant_offset(kernel, statement)) => {}
            Some(row) => return Some(row),
            None => names.extend(statement.declares.iter().map(|holder| &holder.name)),
        }
    }
    None
}

fn is_constant_offset(kernel: Definition, statement: &Statement) -> bool {
    let value = statement.expressions.first().and_then(|assignment| assignment.operands.get(1));
    value.and_then(|value| value.binary(Operator::Add)).is_some_and(|(_, offset)| kernel.constant(offset).is_some())
}

/// A padding is a named constant, smaller than the width, that the kernel only ever adds.
fn row_length<'a>(kernel: Definition<'a>, sum: &'a Expr) -> Option<RowLength<'a>> {
    let (width, added) = sum.binary(Operator::Add)?;
    let name = added.name()?;
    let (width, padding) = kernel.constant(width).zip(kernel.constant(added)).filter(|(width, added)| added < width)?;
    let source = kernel.source();
    let is_added = |at: usize| source.text[..at].trim_end().ends_with('+');
    let is_declared = |at: usize| source.variable(name, at).is_some_and(|(_, found)| found.span.start == at);
    mentions(kernel, name).all(|at| is_added(at) || is_declared(at)).then_some(RowLength {
        name,
        padding,
        elements: width + padding,
    })
}

fn mentions<'a>(kernel: Definition<'a>, name: &'a str) -> impl Iterator<Item = usize> {
    let words = kernel.source().words_in(kernel.span());
    words.filter(move |&(_, word)| word == name).map(|(at, _)| at)
}

fn raise(case: &Case, kernel: Definition, array: &Array, row: &RowLength, raised: u64) -> Option<Vec<Edit>> {
    let source = kernel.source();
    if kernel.template_argument(row.name).is_none() {
        let (declaration, _) = source.variable(row.name, mentions(kernel, row.name).last()?)?;
        // A launch must be able to see it, to size the array.
        let is_seen_by_host = declaration.parent.is_none();
        if is_seen_by_host && !case.sources.values().all(|home| is_only_added(home, row.name)) {
            return None;
        }
        let literal = literal_in(source, declaration, row).filter(|_| !array.is_dynamic || is_seen_by_host)?;
        return Some(vec![kernel.place.replace(literal.span.clone(), raised.to_string())]);
    }
    if !array.is_dynamic {
        let more = format!(" + {}", raised - row.padding);
        return Some(mentions(kernel, row.name).map(|at| kernel.place.insert(at + row.name.len(), &more)).collect());
    }

    // The launch sizes the array, so the constant that it passes to the template must change.
    let mut edits = Vec::new();
    for (file, home) in case.sources {
        let place = Place { file, line: 0, source: home };
        let passed = home.statements.iter().filter(|statement| sizes_a_launch(home, statement, kernel, row.name));
        let literals = passed.filter_map(|statement| literal_in(home, statement, row));
        edits.extend(literals.map(|literal| place.replace(literal.span.clone(), raised.to_string())));
    }
    Some(edits).filter(|edits| !edits.is_empty())
}

/// Other code may use a file's constant as a bound or a distance.
fn is_only_added(source: &Source, name: &str) -> bool {
    let is_harmless = |at: usize| {
        let before = source.text[..at].trim_end();
        let is_declared = source.variable(name, at).is_some_and(|(_, found)| found.span.start == at);
        is_declared || before.ends_with('+') || ["define", "ifndef", "ifdef"].iter().any(|word| before.ends_with(word))
    };
    source.words_in(&(0..source.text.len())).filter(|&(_, word)| word == name).all(|(at, _)| is_harmless(at))
}

/// The number with which a statement declares the padding, if it is the one that ran.
fn literal_in<'a>(source: &Source, statement: &'a Statement, row: &RowLength) -> Option<&'a Expr> {
    statement.declares.iter().find(|variable| variable.name == row.name && variable.is_constant)?;
    let assignment = statement.expressions.iter().find(|expr| expr.target().and_then(Expr::name) == Some(row.name))?;
    assignment.operands.get(1).filter(|value| source.constant(value) == Some(row.padding))
}

/// Whether a statement declares the name for code that names the kernel, and adds the name to something too.
fn sizes_a_launch(source: &Source, statement: &Statement, kernel: Definition, name: &str) -> bool {
    if statement.declares.iter().all(|variable| variable.name != name) {
        return false;
    }
    let scope = source.scope(statement);
    let macros = source.macros_in(&scope);
    let texts: Vec<_> = macros.iter().map(|expanded| &expanded.body).chain([&scope]).collect();
    let words = || texts.iter().flat_map(|text| source.words_in(text));
    words().any(|(_, word)| word == kernel.function.name)
        && words().any(|(at, word)| word == name && source.text[..at].trim_end().ends_with('+'))
}
