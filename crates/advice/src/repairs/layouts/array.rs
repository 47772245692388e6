//! A shared array: its declaration, its accesses, and its sizes in this kernel.

use super::super::definition::Definition;
use super::{addresses, cost};
use crate::case::{Case, Place, stride};
use warpsight_report::words::counted;
use warpsight_report::{Access, LanePattern, Metric};
use warpsight_source::{Expr, ExprKind, Language, Operator, Source, Statement, Storage, Use, Variable, type_bytes};

/// Paddings are tried up to this many units.
const WIDEST_PADDING: u64 = 32;

pub struct Array<'a> {
    pub(super) place: Place<'a>,
    pub(super) declaration: &'a Statement,
    pub(super) variable: &'a Variable,
    /// `None` unless the array is declared in the kernel itself.
    pub(super) kernel: Option<Definition<'a>>,
    pub(super) accesses: Vec<&'a Access>,
    /// For each access.
    pub(super) copied_from: Vec<Option<&'a LanePattern>>,
    /// If it is dynamic, the most that a launch had.
    pub(super) bytes: u64,
    pub(super) is_dynamic: bool,
    pub(super) element_bytes: Option<u64>,
    /// `None` unless it has several dimensions.
    pub row_bytes: Option<u64>,
    /// In the source, whether that code ran or not.
    widest_cast: u64,
}

impl<'a> Array<'a> {
    pub fn find(case: &Case<'a>, name: &str, accesses: &[(Place<'a>, &'a Access)]) -> Option<Array<'a>> {
        let declared = |place: Place<'a>| {
            let line_end = place.source.line_span(place.line).end;
            let (declaration, variable) = place.source.variable(name, line_end.saturating_sub(1))?;
            (variable.storage == Storage::Shared).then_some((place, declaration, variable))
        };
        let places = accesses.iter().map(|&(place, _)| place).chain(case.places());
        let (place, declaration, variable) = places.into_iter().find_map(declared)?;
        let static_bytes = case.kernel.shared_arrays.get(name).copied();
        let holds_it =
            |kernel: &Definition| kernel.place.file == place.file && kernel.span().contains(&variable.span.start);
        let mut array = Array {
            place,
            declaration,
            variable,
            kernel: Definition::of(case).filter(holds_it),
            accesses: accesses.iter().map(|&(_, access)| access).collect(),
            copied_from: accesses.iter().map(|(_, access)| cost::copied_from(case, access)).collect(),
            bytes: static_bytes.or_else(|| dynamic_sizes(case).max()).filter(|&bytes| bytes > 0)?,
            is_dynamic: static_bytes.is_none(),
            element_bytes: None,
            row_bytes: None,
            widest_cast: widest_cast(case, place.source, declaration, variable),
        };
        array.element_bytes = array.find_element_bytes();
        array.row_bytes = array.find_row_bytes();
        Some(array)
    }

    pub(super) fn source(&self) -> &'a Source {
        self.place.source
    }

    pub fn row_noun(&self) -> &'static str {
        if self.source().language == Language::Fortran { "column" } else { "row" }
    }

    pub(super) fn constant(&self, expr: &Expr) -> Option<u64> {
        self.kernel.map_or_else(|| self.source().constant(expr), |kernel| kernel.constant(expr))
    }

    /// Whether an expression may have another value where the same code is used again.
    pub(super) fn may_vary(&self, expr: &Expr) -> bool {
        self.source().constant(expr).is_none()
    }

    pub(super) fn size(&self, dimension: usize) -> Option<u64> {
        let in_template = || self.constant(self.variable.extents.get(dimension)?).filter(|_| self.kernel.is_some());
        self.source().size(self.variable, dimension).or_else(in_template).filter(|&size| size > 0)
    }

    fn product_of_sizes(&self, mut dimensions: std::ops::Range<usize>) -> Option<u64> {
        dimensions.try_fold(1u64, |product, dimension| product.checked_mul(self.size(dimension)?))
    }

    pub(super) fn bytes_of_type(&self, name: &str) -> Option<u64> {
        type_bytes(self.kernel.and_then(|kernel| kernel.template_argument(name)).unwrap_or(name))
    }

    fn find_element_bytes(&self) -> Option<u64> {
        let by_type = match self.source().language {
            Language::Cpp => self.bytes_of_type(&self.variable.element),
            Language::Fortran => self.variable.element_bytes(),
        };
        let elements = self.product_of_sizes(0..self.variable.extents.len()).filter(|_| !self.is_dynamic);
        by_type.or(elements.filter(|&count| self.bytes.is_multiple_of(count)).map(|count| self.bytes / count))
    }

    fn find_row_bytes(&self) -> Option<u64> {
        let inner = self.variable.extents.len().checked_sub(1).filter(|&inner| inner > 0 && !self.is_dynamic)?;
        let by_columns = self.size(inner).zip(self.element_bytes).and_then(|(count, bytes)| count.checked_mul(bytes));
        let by_rows = self.product_of_sizes(0..inner).map(|rows| self.bytes / rows);
        // Where the sizes are in a header that we lack, the stride of the conflict is the row.
        let conflicting = self.accesses.iter().filter(|access| access.actual > access.ideal);
        let by_stride = conflicting.filter_map(|access| stride(access.patterns.first()?)).map(i64::unsigned_abs).max();
        let fits = |&row_bytes: &u64| {
            row_bytes > 0
                && self.bytes.is_multiple_of(row_bytes)
                && row_bytes.is_multiple_of(self.element_bytes.unwrap_or(1))
        };
        by_columns.or(by_rows).or(by_stride).filter(fits)
    }

    /// The least that can be moved.
    pub(super) fn unit_bytes(&self) -> u64 {
        let widest = self.accesses.iter().map(|access| u64::from(access.bytes)).fold(self.widest_cast.max(1), u64::max);
        let element = self.element_bytes.unwrap_or(1);
        (1..=widest).map(|count| count * element).find(|bytes| bytes.is_multiple_of(widest)).unwrap_or(widest)
    }

    pub(super) fn paddings(&self) -> impl Iterator<Item = u64> {
        let unit_bytes = self.unit_bytes();
        (1..=WIDEST_PADDING).map(move |units| units * unit_bytes)
    }

    /// The text of an expression that is so many bytes of elements longer.
    pub(super) fn longer(&self, length: &Expr, bytes: u64) -> String {
        let is_sum = length.binary(Operator::Add).is_some();
        let old = if is_sum { self.place.text(length).into() } else { self.place.operand(length) };
        match self.element_bytes {
            Some(element) => format!("{old} + {}", bytes / element),
            None => format!("{old} + {bytes} / sizeof({})", self.variable.element),
        }
    }

    pub(super) fn pad_each_row(&self, bytes: u64) -> String {
        let amount = self.element_bytes.map_or(counted(bytes, "byte"), |element| counted(bytes / element, "element"));
        format!("pad each {} by {amount}", self.row_noun())
    }

    /// By how many bytes it can grow.
    pub(super) fn room(&self, case: &Case) -> u64 {
        let attributes = &case.gpu.attributes;
        let static_bytes: u64 = case.kernel.shared_arrays.values().sum();
        let used = static_bytes + dynamic_sizes(case).max().unwrap_or(0);
        let has_opted_in = used > attributes.max_shared_memory_per_block.into()
            || self.source().text.contains("cudaFuncAttributeMaxDynamicSharedMemorySize");
        let room = |limit: u32, used: u64| u64::from(limit).saturating_sub(used);
        match (has_opted_in, self.is_dynamic) {
            (true, true) => room(attributes.max_shared_memory_per_block_optin, used),
            (true, false) => room(attributes.max_shared_memory_per_block, static_bytes),
            (false, _) => room(attributes.max_shared_memory_per_block, used),
        }
    }
}

fn widest_cast<'a>(case: &Case<'a>, source: &'a Source, declaration: &'a Statement, variable: &Variable) -> u64 {
    let reached = |name: &Use<'a>| match name.parent() {
        Some((element, 0)) if element.expr.kind == ExprKind::Index => {
            let is_whole_element = element.expr.operands.len() > variable.extents.len();
            let follow = if is_whole_element { addresses::reached_by_element } else { addresses::reached_by_address };
            follow(case, source, &element)
        }
        _ => addresses::reached_by_address(case, source, name),
    };
    let uses = source.uses(declaration, variable).unwrap_or_default();
    uses.iter().filter_map(reached).map(|reached| reached.widest_cast).max().unwrap_or(0)
}

pub(super) fn dynamic_sizes(case: &Case) -> impl Iterator<Item = u64> {
    case.launches().map(|launch| launch.metrics.get(Metric::DynamicShared) as u64)
}
