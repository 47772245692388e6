//! Paddings and swizzles of an array that has one dimension, static or dynamic, with the pointers into it.

use super::addresses::reached_by_element;
use super::array::dynamic_sizes;
use super::cost::{Layout, Swizzle};
use super::{Array, Candidate};
use crate::case::Case;
use warpsight_report::Edit;
use warpsight_source::{Expr, ExprKind, Language, Operator, Statement, Use, Variable, is_cast};

/// A swizzled subscript takes a few instructions, and its constant part no longer comes free.
const SWIZZLE_OVERHEAD: f64 = 0.5;

/// The subscripted uses of an array, also through pointers.
struct Elements<'a> {
    /// The array, or the one pointer that gives its bytes a type.
    root: (&'a Statement, &'a Variable),
    elements: Vec<&'a Expr>,
    has_pointers: bool,
}

/// Empty unless every use of the array is understood.
pub fn candidates<'a>(case: &Case<'a>, array: &Array<'a>) -> Vec<Candidate> {
    let Some(elements) = elements(case, array).filter(|_| array.source().language == Language::Cpp) else {
        return Vec::new();
    };
    let paddings = paddings(case, array, &elements).unwrap_or_default();
    paddings.into_iter().chain(swizzles(case, array, &elements).unwrap_or_default()).collect()
}

fn elements<'a>(case: &Case<'a>, array: &Array<'a>) -> Option<Elements<'a>> {
    let source = array.source();
    let root = retyped(array).unwrap_or((array.declaration, array.variable));
    let mut pointers = vec![root];
    let mut elements = Vec::new();
    let mut next = 0;
    while let Some(&(declaration, variable)) = pointers.get(next) {
        for name in source.uses(declaration, variable)? {
            name.statement?;
            if let Some(pointer) = assigned_pointer(array, &name) {
                if pointer.1.element != root.1.element {
                    return None;
                }
                if pointers.iter().all(|(_, known)| known.span != pointer.1.span) {
                    pointers.push(pointer);
                }
            } else if !name.is_assigned() || next == 0 {
                let (element, _) =
                    name.parent().filter(|(outer, at)| outer.expr.kind == ExprKind::Index && *at == 0)?;
                let reached = reached_by_element(case, source, &element)?;
                if !reached.subscripts.is_empty() || !reached.leading_dimensions.is_empty() {
                    return None;
                }
                elements.push(element.expr);
            }
        }
        next += 1;
    }

    let is_ours = |part: &Expr| pointers.iter().any(|(_, pointer)| part.name() == Some(&pointer.name));
    let always_points_here = |&(declaration, pointer): &(&'a Statement, &'a Variable)| {
        let mut assignments = source.assignments(&pointer.name, declaration);
        assignments.all(|assignment| {
            assignment.kind != ExprKind::Assign(None)
                || assignment.operands[1..].iter().flat_map(Expr::walk).any(is_ours)
        })
    };
    pointers[1..].iter().all(always_points_here).then_some(Elements {
        root,
        elements,
        has_pointers: pointers.len() > 1,
    })
}

/// `p` of `T *p = (T *)array;`, if that is the array's only use.
fn retyped<'a>(array: &Array<'a>) -> Option<(&'a Statement, &'a Variable)> {
    let [only] = &array.source().uses(array.declaration, array.variable)?[..] else { return None };
    let (cast, _) = only.parent().filter(|(outer, _)| outer.expr.call().is_some_and(|(name, _)| is_cast(name)))?;
    cast.parent().filter(|(outer, _)| outer.expr.kind == ExprKind::Assign(None))?;
    assigned_pointer(array, only)
}

/// `p` of `p = name`, `p = name + i` or `p = &name[i]`, with or without a cast of the whole.
pub(super) fn assigned_pointer<'a>(array: &Array<'a>, name: &Use<'a>) -> Option<(&'a Statement, &'a Variable)> {
    let mut address = name.clone();
    if let Some((element, 0)) = name.parent().filter(|(outer, _)| outer.expr.kind == ExprKind::Index) {
        address = element.parent().filter(|(outer, _)| outer.expr.kind == ExprKind::AddressOf)?.0;
    }
    let mut is_cast_yet = false;
    loop {
        let (outer, position) = address.parent()?;
        match &outer.expr.kind {
            ExprKind::Binary(Operator::Add) if !is_cast_yet => {}
            ExprKind::Call(name) if is_cast(name) => is_cast_yet = true,
            ExprKind::Assign(None) if position == 1 => {
                let target = outer.expr.target()?;
                return array
                    .source()
                    .variable(target.name()?, target.span.start)
                    .filter(|(_, found)| found.is_pointer);
            }
            _ => return None,
        }
        address = outer;
    }
}

/// The operands of a chain of one operator, past parentheses.
fn operands(expr: &Expr, operator: Operator) -> Vec<&Expr> {
    match expr.binary(operator) {
        Some((left, right)) => [operands(left, operator), operands(right, operator)].concat(),
        None => vec![expr],
    }
}

/// For a static array whose subscripts all have the form `row * WIDTH + column`.
fn paddings(case: &Case, array: &Array, uses: &Elements) -> Option<Vec<Candidate>> {
    let size =
        array.variable.extents.first().filter(|_| !uses.has_pointers && uses.root.1.span == array.variable.span)?;
    let element_bytes = array.element_bytes?;
    let terms = operands(uses.elements.first()?.operands.get(1)?, Operator::Add);
    let factors = terms.into_iter().filter(|term| term.binary(Operator::Multiply).is_some());
    let mut candidates = Vec::new();
    for width in factors.flat_map(|term| operands(term, Operator::Multiply)) {
        let Some(columns) = array.constant(width).filter(|&columns| columns > 1) else { continue };
        let row_bytes = columns.saturating_mul(element_bytes);
        let widths: Option<Vec<_>> = uses
            .elements
            .iter()
            .map(|element| widths_in(case, array, element.operands.get(1)?, width, columns))
            .collect();
        let Some(widths) = widths.filter(|_| array.bytes.is_multiple_of(row_bytes)) else { continue };
        for padding_bytes in array.paddings() {
            let longer = format!("({})", array.longer(width.unparenthesized(), padding_bytes));
            let replace = |old: &Expr| array.place.replace(old.span.clone(), &longer);
            let resize = match operands(size, Operator::Multiply).into_iter().rfind(|factor| factor.same_as(width)) {
                Some(factor) => replace(factor),
                None => {
                    let rows = format!("{} / {}", array.place.operand(size), array.place.operand(width));
                    array.place.replace(size.span.clone(), format!("{rows} * {longer}"))
                }
            };
            let edits = widths.iter().flatten().map(|old| replace(old)).chain([resize]).collect();
            let layout = Layout::Padded { row_bytes, padding_bytes };
            let assumes = Some(format!("no subscript's column reaches `{}`", array.place.text(width)));
            candidates
                .push(Candidate { assumes, ..Candidate::new(array, layout, array.pad_each_row(padding_bytes), edits) });
        }
    }
    Some(candidates)
}

/// Where a subscript multiplies by the width. `None` if it never does, or if the rest may be more than a row.
fn widths_in<'a>(case: &Case, array: &Array, subscript: &'a Expr, width: &Expr, columns: u64) -> Option<Vec<&'a Expr>> {
    let mut widths = Vec::new();
    let mut last_column = 0u64;
    for term in operands(subscript, Operator::Add) {
        match operands(term, Operator::Multiply).into_iter().rfind(|factor| factor.same_as(width)) {
            Some(factor) => widths.push(factor),
            None => last_column = last_column.saturating_add(known_reach(case, array, term, 0)),
        }
    }
    let is_in_first_row = array.constant(subscript).is_some();
    (last_column < columns && (is_in_first_row || !widths.is_empty())).then_some(widths)
}

/// The most that an expression comes to through constants and thread indices. All else counts as 0.
fn known_reach(case: &Case, array: &Array, expr: &Expr, depth: u32) -> u64 {
    const DEEPEST: u32 = 8;
    let reach = |part| if depth < DEEPEST { known_reach(case, array, part, depth + 1) } else { 0 };
    let mut sizes = ["x", "y", "z"].into_iter().zip(case.kernel.block);
    if let Some((_, size)) = sizes.find(|(axis, _)| expr.is_thread_index(Some(axis))) {
        return u64::from(size).saturating_sub(1);
    }
    let expr = expr.unparenthesized();
    array.constant(expr).unwrap_or_else(|| match (&expr.kind, &expr.operands[..]) {
        (ExprKind::Name(_), _) => array.source().value_of(expr).map_or(0, reach),
        (ExprKind::Binary(Operator::Add), [left, right]) => reach(left).saturating_add(reach(right)),
        (ExprKind::Binary(Operator::Multiply), [left, right]) => reach(left).saturating_mul(reach(right)),
        (ExprKind::Binary(Operator::Divide), [left, right]) => reach(left).checked_div(reach(right)).unwrap_or(0),
        (ExprKind::Binary(Operator::Remainder), [left, right]) => reach(left).min(reach(right).saturating_sub(1)),
        _ => 0,
    })
}

/// Every subscript goes through one function, which shuffles each run of elements within itself.
fn swizzles(case: &Case, array: &Array, uses: &Elements) -> Option<Vec<Candidate>> {
    let (declaration, root) = uses.root;
    array.source().function_at(declaration.span.start)?;
    let is_retyped = root.span != array.variable.span;
    let element_bytes = if is_retyped { array.bytes_of_type(&root.element)? } else { array.element_bytes? };
    let name = array.place.fresh_name(&format!("{}_index", root.name));
    let subscripts = uses.elements.iter().map(|element| through_function(array, element, &root.name, &name));
    let subscripts = subscripts.collect::<Option<Vec<_>>>()?.concat();

    let row_bytes = u64::from(case.rules().bank_period());
    let sizes = dynamic_sizes(case).filter(|_| array.is_dynamic).fold(array.bytes, |bits, size| bits | size);
    let candidate = |swizzle: Swizzle| {
        let run = swizzle.run_bytes() / element_bytes;
        let mut index = format!("i ^ ({})", swizzle.text("i", row_bytes / element_bytes, element_bytes));
        // With another size, the XOR could leave the array.
        if let Some(size) = array.variable.extents.first().filter(|size| array.may_vary(size)) {
            index = format!("{} % {run} ? i : {index}", array.place.operand(size));
        }
        let function = format!("const auto {name} = [](unsigned i) {{ return {index}; }};");
        let edits = subscripts.iter().cloned().chain([array.place.insert_after(declaration, &function)]).collect();
        let action = "XOR the low bits of each subscript with higher ones".into();
        let assumes = format!("every launch has a multiple of {run} elements of dynamic shared memory, as in this run");
        Candidate {
            assumes: array.is_dynamic.then_some(assumes),
            overhead: SWIZZLE_OVERHEAD,
            ..Candidate::new(array, Layout::Swizzled(swizzle), action, edits)
        }
    };
    let all = Swizzle::all(case, array, row_bytes, u64::MAX, sizes).into_iter();
    Some(all.filter(|swizzle| swizzle.unit_bytes.is_multiple_of(element_bytes)).map(candidate).collect())
}

/// `root[i]` becomes `root[function(i)]`, and `p[i]` becomes `root[function(p - root + i)]`.
fn through_function(array: &Array, element: &Expr, root: &str, function: &str) -> Option<Vec<Edit>> {
    let [pointer, subscript, ..] = &element.operands[..] else { return None };
    let place = array.place;
    if pointer.name() == Some(root) {
        return Some(vec![
            place.insert(subscript.span.start, format!("{function}(")),
            place.insert(subscript.span.end, ")"),
        ]);
    }
    let is_tight = place.operand(subscript) == place.text(subscript);
    let (opening, closing) = if is_tight { ("", ")") } else { ("(", "))") };
    let start = format!("{root}[{function}({} - {root} + {opening}", pointer.name()?);
    Some(vec![
        place.replace(element.span.start..subscript.span.start, start),
        place.insert(subscript.span.end, closing),
    ])
}
