//! Paddings and swizzles of an array that has two or more dimensions.

use super::addresses::{reached_by_address, reached_by_element};
use super::cost::{Layout, Swizzle};
use super::{Array, Candidate};
use crate::case::Case;
use warpsight_report::Edit;
use warpsight_source::{Expr, ExprKind, Language};

/// `wmma` needs the length of a row to be a multiple of this.
const FRAGMENT_ROW_BYTES: u64 = 16;

/// How the code comes to the array's elements.
#[derive(Default)]
struct Uses<'a> {
    elements: Vec<&'a Expr>,
    /// The lengths of a row that are passed to `wmma`.
    leading_dimensions: Vec<&'a Expr>,
    /// Whether some code counts on a row's order, or has subscripts that can't be written twice.
    needs_order: bool,
}

/// Empty if some code may count on the length of a row.
pub fn candidates<'a>(case: &Case<'a>, array: &Array<'a>) -> Vec<Candidate> {
    let Some((row_bytes, uses)) = array.row_bytes.zip(uses(case, array)) else { return Vec::new() };
    let suits_fragments = |bytes: &u64| uses.leading_dimensions.is_empty() || bytes.is_multiple_of(FRAGMENT_ROW_BYTES);
    let paddings = array.paddings().filter(suits_fragments).map(|padding_bytes| {
        let lengths = array.variable.extents.last().into_iter().chain(uses.leading_dimensions.iter().copied());
        let edits = lengths.map(|length| padded(array, length, padding_bytes)).collect();
        Candidate::new(array, Layout::Padded { row_bytes, padding_bytes }, array.pad_each_row(padding_bytes), edits)
    });
    paddings.chain(swizzles(case, array, &uses).unwrap_or_default()).collect()
}

/// For an array whose uses we can't all follow.
pub fn paddings_by_hand(array: &Array) -> Vec<Candidate> {
    let Some(row_bytes) = array.row_bytes else { return Vec::new() };
    let candidate = |padding_bytes| {
        let pad = array.pad_each_row(padding_bytes);
        let action = format!("{pad}, also in the code that reaches `{}` through a pointer", array.variable.name);
        Candidate::new(array, Layout::Padded { row_bytes, padding_bytes }, action, Vec::new())
    };
    array.paddings().map(candidate).collect()
}

fn uses<'a>(case: &Case<'a>, array: &Array<'a>) -> Option<Uses<'a>> {
    let source = array.source();
    let dimensions = array.variable.extents.len();
    let columns = array.variable.extents.last()?;
    let is_row_length = |expr: &Expr| {
        expr.same_as(columns) || array.constant(expr).is_some_and(|value| Some(value) == array.size(dimensions - 1))
    };
    let mut uses = Uses { needs_order: source.language == Language::Fortran, ..Uses::default() };
    for name in source.uses(array.declaration, array.variable)? {
        let (element, _) = name.parent().filter(|(outer, place)| outer.expr.kind == ExprKind::Index && *place == 0)?;
        let subscripts = &element.expr.operands[1..];
        let reached = match dimensions.checked_sub(subscripts.len()) {
            None | Some(0) => reached_by_element(case, source, &element)?,
            Some(1) => reached_by_address(case, source, &element)?,
            _ => return None,
        };

        // A pointer to the first row is most likely one to all of them.
        let is_anywhere = reached.has_unseen_macro || !reached.subscripts.is_empty();
        let is_fixed_row = array.constant(&subscripts[dimensions - 2]).is_some();
        let leaves_row = reached.subscripts.iter().flat_map(|subscript| subscript.walk()).any(is_row_length);
        if is_anywhere && is_fixed_row || leaves_row || !reached.leading_dimensions.iter().copied().all(is_row_length) {
            return None;
        }
        uses.needs_order |= !reached.subscripts.is_empty()
            || !reached.leading_dimensions.is_empty()
            || subscripts.len() != dimensions
            || element.statement.is_none()
            || !subscripts.iter().all(Expr::is_pure);
        uses.leading_dimensions.extend(reached.leading_dimensions);
        uses.elements.push(element.expr);
    }
    Some(uses)
}

fn padded(array: &Array, length: &Expr, bytes: u64) -> Edit {
    let text = match (&length.kind, array.element_bytes, array.source().language) {
        (ExprKind::Integer(size), Some(element), Language::Fortran) => (size + bytes / element).to_string(),
        (_, None, Language::Fortran) => format!("{} + 1", array.place.text(length)),
        _ => array.longer(length, bytes),
    };
    array.place.replace(length.span.clone(), text)
}

fn swizzles(case: &Case, array: &Array, uses: &Uses) -> Option<Vec<Candidate>> {
    let (row_bytes, element_bytes) = array.row_bytes.zip(array.element_bytes).filter(|_| !uses.needs_order)?;
    let columns = array.variable.extents.last()?;
    let dimensions = array.variable.extents.len();
    let rows = if dimensions == 2 { u64::MAX } else { array.size(dimensions - 2)? };
    let candidate = |swizzle: Swizzle| {
        let edit = |element: &&Expr| {
            let [row, column] = [dimensions - 1, dimensions].map(|position| &element.operands[position]);
            let mut shift = swizzle.text(&array.place.operand(row), 1, element_bytes);
            // With another length, the XOR could leave the row.
            if array.may_vary(columns) {
                shift =
                    format!("{} % {} ? 0 : {shift}", array.place.operand(columns), swizzle.run_bytes() / element_bytes);
            }
            array.place.replace(column.span.clone(), format!("{} ^ ({shift})", array.place.operand(column)))
        };
        let edits = uses.elements.iter().map(edit).collect();
        Candidate::new(array, Layout::Swizzled(swizzle), "XOR each column with its row".into(), edits)
    };
    Some(Swizzle::all(case, array, row_bytes, rows, row_bytes).into_iter().map(candidate).collect())
}
