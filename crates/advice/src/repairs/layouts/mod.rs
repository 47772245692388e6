//! Searches paddings and XOR swizzles of a shared array against all of its accesses.

use crate::case::{Case, Place, addresses, stride};
use crate::repairs::edits::fix;
use warpsight_gpu::BlockNeeds;
use warpsight_gpu::banks::Direction;
use warpsight_gpu::rules::Rules;
use warpsight_report::words::counted;
use warpsight_report::{Access, AccessKind, Edit, Fix, MovedLanes, Safety};
use warpsight_source::{Expr, Language, Statement, Storage, Variable};

const WIDEST_PADDING: u64 = 32;
/// A layout that leaves more than this share of the conflicts is not offered.
const MOST_LEFT: f64 = 0.6;

/// A shared array of two or more dimensions.
pub struct Array<'a> {
    place: Place<'a>,
    declaration: &'a Statement,
    variable: &'a Variable,
    accesses: Vec<&'a Access>,
    bytes: u64,
    element_bytes: u64,
    pub row_bytes: u64,
    rules: Rules,
}

#[derive(Clone, Copy)]
enum Layout {
    Padded {
        elements: u64,
    },
    /// The column is XORed with `(row >> skip) % groups << keep`, where the groups fill a row.
    Swizzled {
        skip: u32,
        keep: u32,
    },
}

impl<'a> Array<'a> {
    pub fn find(
        case: &Case<'a>,
        used_at: Place<'a>,
        name: &str,
        accesses: &[(Place<'a>, &'a Access)],
    ) -> Option<Array<'a>> {
        let declared = |place: Place<'a>| {
            let found = place.source.variable(name, place.source.line_span(place.line).end.saturating_sub(1));
            found
                .filter(|(_, it)| it.storage == Storage::Shared)
                .map(|(declaration, variable)| (place, declaration, variable))
        };
        let (place, declaration, variable) =
            declared(used_at).or_else(|| case.places().into_iter().find_map(declared))?;
        let inner = variable.extents.len().checked_sub(1).filter(|&inner| inner > 0)?;
        let accesses: Vec<_> = accesses.iter().map(|&(_, access)| access).collect();
        let bytes = *case.kernel.shared_arrays.get(name)?;
        let size = |dimension| place.source.size(variable, dimension).filter(|&size| size > 0);
        let element_bytes = variable.element_bytes().unwrap_or(accesses.iter().map(|it| it.bytes).min()?.into());
        // Where the source's sizes are unknown, as in a template, the stride of the conflict is the row.
        let conflicting = accesses
            .iter()
            .filter(|it| it.actual > it.ideal)
            .filter_map(|it| stride(it.patterns.first()?))
            .map(i64::unsigned_abs);
        let rows = || (0..inner).try_fold(1u64, |rows, dimension| rows.checked_mul(size(dimension)?));
        let row_bytes = size(inner)
            .map(|columns| columns * element_bytes)
            .or_else(|| Some(bytes / rows()?))
            .or(conflicting.max())?;
        let fits = row_bytes >= element_bytes && row_bytes % element_bytes == 0 && bytes % row_bytes == 0;
        fits.then_some(Array {
            place,
            declaration,
            variable,
            accesses,
            bytes,
            element_bytes,
            row_bytes,
            rules: case.rules(),
        })
    }

    pub fn row_noun(&self) -> &'static str {
        if self.place.source.language == Language::Fortran { "column" } else { "row" }
    }

    fn columns(&self) -> u64 {
        self.row_bytes / self.element_bytes
    }

    fn moved(&self, offset: u64, layout: Layout) -> u64 {
        let row = offset / self.row_bytes;
        match layout {
            Layout::Padded { elements } => offset + row * elements * self.element_bytes,
            Layout::Swizzled { skip, keep } => {
                row * self.row_bytes
                    + ((offset % self.row_bytes)
                        ^ ((((row >> skip) % (self.columns() >> keep)) << keep) * self.element_bytes))
            }
        }
    }

    /// The passes beyond the ideal, over all requests. `None` if a wide access would lose its alignment.
    fn conflicts(&self, layout: Layout) -> Option<f64> {
        let mut extra = 0.0;
        for access in &self.accesses {
            let seen: u64 = access.patterns.iter().map(|pattern| pattern.seen).sum();
            for pattern in &access.patterns {
                let (addresses, mask) = addresses(pattern, |offset| self.moved(offset, layout));
                let whole = match layout {
                    Layout::Padded { elements } => elements * self.element_bytes,
                    Layout::Swizzled { keep, .. } => self.element_bytes << keep,
                };
                if whole % u64::from(access.bytes) != 0 {
                    return None;
                }
                let direction = if access.kind == AccessKind::Load { Direction::Load } else { Direction::Store };
                let cost = self.rules.shared(&addresses, mask, access.bytes, direction);
                extra +=
                    f64::from(cost.actual - cost.ideal) * pattern.seen as f64 / seen as f64 * access.requests as f64;
            }
        }
        Some(extra)
    }

    /// The advice, and its edits if they can be made.
    pub fn best_layout(&self, case: &Case) -> Option<(String, Option<Fix>)> {
        let (needs, limit) = (case.needs(), case.gpu.attributes.max_shared_memory_per_block);
        let added = |layout| {
            if let Layout::Padded { elements } = layout {
                self.bytes / self.row_bytes * elements * self.element_bytes
            } else {
                0
            }
        };
        let blocks = |added: u64| {
            case.gpu.occupancy(BlockNeeds { shared_bytes: needs.shared_bytes + added as u32, ..needs }).blocks()
        };
        let static_bytes: u64 = case.kernel.shared_arrays.values().sum();
        let paddings = (1..=WIDEST_PADDING)
            .map(|elements| Layout::Padded { elements })
            .filter(|&it| static_bytes + added(it) <= limit.into());
        let can_swizzle = self.columns().is_power_of_two()
            && self.variable.extents.len() == 2
            && self.place.source.language == Language::Cpp;
        let bits = if can_swizzle { self.columns().trailing_zeros() } else { 0 };
        let swizzles = (0..bits).flat_map(|keep| (0..5).map(move |skip| Layout::Swizzled { skip, keep }));

        // On a tie, the earlier wins: a padding is one edit, and costs no instructions.
        let tried =
            paddings.chain(swizzles).filter_map(|layout| Some((self.conflicts(layout)?.round() as u64, layout)));
        let (left, layout) = tried.min_by_key(|&(left, layout)| (left, std::cmp::Reverse(blocks(added(layout)))))?;
        let before = self.conflicts(Layout::Padded { elements: 0 })?;
        if left as f64 > MOST_LEFT * before {
            return None;
        }
        let result = if left == 0 {
            "no conflicts left".into()
        } else {
            format!("{:.0}% of the conflicts left", 100.0 * left as f64 / before)
        };
        let (help, edits) = match layout {
            Layout::Padded { elements } => {
                let occupancy = match [blocks(0), blocks(added(layout))] {
                    [now, then] if now == then => "the same occupancy".into(),
                    [now, then] => format!("so {then} blocks an SM, not {now}"),
                };
                let cost = format!("{} more, {occupancy}", counted(added(layout), "byte"));
                let end = self.variable.extents.last()?;
                let padded = match (&end.kind, self.place.source.language) {
                    (warpsight_source::ExprKind::Integer(size), Language::Fortran) => (size + elements).to_string(),
                    _ => format!(
                        "{} + {elements}",
                        if end.binary(warpsight_source::Operator::Add).is_some() {
                            self.place.text(end).into()
                        } else {
                            self.place.operand(end)
                        }
                    ),
                };
                (
                    format!("pad each {} by {} ({result}; {cost})", self.row_noun(), counted(elements, "element")),
                    vec![self.place.replace(end.span.clone(), padded)],
                )
            }
            Layout::Swizzled { skip, keep } => {
                (format!("XOR each column with its row ({result}; no more memory)"), self.swizzle(skip, keep))
            }
        };
        let safety = if self.is_only_subscripted() { Safety::Safe } else { Safety::DisplayOnly };
        let moved = self.accesses.iter().filter_map(|access| self.moved_lanes(access, layout)).collect();
        Some((help, fix(safety, edits).map(|fix| Fix { moved, ..fix })))
    }

    fn moved_lanes(&self, access: &Access, layout: Layout) -> Option<MovedLanes> {
        let lanes = access.patterns.first()?.lanes.iter().map(|lane| lane.map(|offset| self.moved(offset, layout)));
        Some(MovedLanes { offset: access.offset, lanes: lanes.collect() })
    }

    fn uses(&self) -> impl Iterator<Item = &'a Expr> {
        let (source, start) = (self.place.source, self.declaration.span.end);
        let end = self.declaration.parent.map_or(usize::MAX, |scope| source.statements[scope].span.end);
        source
            .statements
            .iter()
            .filter(move |it| (start..end).contains(&it.span.start))
            .flat_map(Statement::all_expressions)
    }

    fn is_element(&self, expr: &Expr) -> bool {
        expr.array().is_some_and(|name| self.place.source.language.same_name(name, &self.variable.name))
            && expr.operands.len() == self.variable.extents.len() + 1
    }

    /// Code that takes a pointer into the array may count on its layout.
    fn is_only_subscripted(&self) -> bool {
        let mentions = self.uses().filter(|it| matches!(&it.kind, warpsight_source::ExprKind::Name(name) if self.place.source.language.same_name(name, &self.variable.name))).count();
        let escapes = |expr: &Expr| {
            expr.kind == warpsight_source::ExprKind::AddressOf && expr.operands.iter().any(|it| self.is_element(it))
        };
        let for_atomics = self
            .uses()
            .filter_map(Expr::call)
            .filter(|(name, arguments)| name.starts_with("atomic") && arguments.first().is_some_and(escapes));
        let plain = self.uses().filter(|it| self.is_element(it) && it.operands.iter().all(Expr::is_pure)).count();
        mentions == plain && self.uses().filter(|it| escapes(it)).count() == for_atomics.count()
    }

    fn swizzle(&self, skip: u32, keep: u32) -> Vec<Edit> {
        let edit = |element: &Expr| {
            let (row, column) = (self.place.operand(&element.operands[1]), &element.operands[2]);
            let row = if skip == 0 { row } else { format!("{row} / {}", 1 << skip) };
            let scale = if keep == 0 { String::new() } else { format!(" * {}", 1 << keep) };
            self.place.replace(
                column.span.clone(),
                format!("{} ^ ({row} % {}{scale})", self.place.operand(column), self.columns() >> keep),
            )
        };
        self.uses().filter(|it| self.is_element(it)).map(edit).collect()
    }
}
