//! Where a layout puts each byte, and what the accesses then cost.

use super::Array;
use crate::case::{Case, addresses};
use warpsight_gpu::banks::Direction;
use warpsight_gpu::copies;
use warpsight_gpu::rules::Rules;
use warpsight_lanes::Row;
use warpsight_report::{Access, AccessKind, LanePattern, Space};

/// A swizzle is tried with runs of up to this many rows sharing one shift.
const MOST_ROWS_ALIKE: u64 = 16;

#[derive(Clone, Copy)]
pub enum Layout {
    Padded { row_bytes: u64, padding_bytes: u64 },
    Swizzled(Swizzle),
}

/// A byte's place in its row is XORed with `row / rows_alike % shifts * unit_bytes`.
#[derive(Clone, Copy)]
pub struct Swizzle {
    pub row_bytes: u64,
    /// After these, the row's number starts again.
    pub rows: u64,
    pub rows_alike: u64,
    pub shifts: u64,
    pub unit_bytes: u64,
}

impl Swizzle {
    /// Those that keep each byte within its aligned run of `within_bytes`, and within the banks' period.
    pub fn all(case: &Case, array: &Array, row_bytes: u64, rows: u64, within_bytes: u64) -> Vec<Swizzle> {
        let unit_bytes = array.unit_bytes();
        let run_bytes = (within_bytes & within_bytes.wrapping_neg()).min(case.rules().bank_period().into());
        let shifts = run_bytes / unit_bytes;
        let counts = (0..=MOST_ROWS_ALIKE.ilog2()).filter(|_| shifts > 1 && unit_bytes.is_power_of_two());
        counts.map(|bits| Swizzle { row_bytes, rows, rows_alike: 1 << bits, shifts, unit_bytes }).collect()
    }

    /// What a subscript is XORed with, given the text of one that counts `per_row` for each row.
    pub fn text(self, counter: &str, per_row: u64, element_bytes: u64) -> String {
        let unless_one = |operator, number| if number == 1 { String::new() } else { format!(" {operator} {number}") };
        let divided = unless_one("/", per_row * self.rows_alike);
        format!("{counter}{divided} % {}{}", self.shifts, unless_one("*", self.unit_bytes / element_bytes))
    }

    pub fn run_bytes(self) -> u64 {
        self.shifts * self.unit_bytes
    }
}

impl Layout {
    pub fn moved(self, offset: u64) -> u64 {
        match self {
            Layout::Padded { row_bytes, padding_bytes } => offset + offset / row_bytes * padding_bytes,
            Layout::Swizzled(Swizzle { row_bytes, rows, rows_alike, shifts, unit_bytes }) => {
                offset ^ (offset / row_bytes % rows / rows_alike % shifts * unit_bytes)
            }
        }
    }

    pub fn added_bytes(self, bytes: u64) -> u64 {
        match self {
            Layout::Padded { row_bytes, padding_bytes } => bytes.div_ceil(row_bytes) * padding_bytes,
            Layout::Swizzled(_) => 0,
        }
    }
}

impl Array<'_> {
    /// The wavefronts beyond the least, over all requests, if each byte were `moved`.
    pub(super) fn conflicts(&self, case: &Case, moved: &dyn Fn(u64) -> u64) -> f64 {
        let rules = case.rules();
        let of_access = |(access, source): (&&Access, &Option<&LanePattern>)| {
            let extra = |pattern: &LanePattern| {
                let least = least_wavefronts(access, pattern, *source);
                wavefronts(rules, access, pattern, *source, moved).saturating_sub(least)
            };
            access.requests as f64 * mean(access, extra)
        };
        self.accesses.iter().zip(&self.copied_from).map(of_access).sum()
    }

    /// For each access, its wavefronts then as a share of those now.
    pub(super) fn shares_kept(&self, case: &Case, moved: &dyn Fn(u64) -> u64) -> Vec<f64> {
        let rules = case.rules();
        let of_access = |(access, source): (&&Access, &Option<&LanePattern>)| {
            let each = |moved| mean(access, |pattern| wavefronts(rules, access, pattern, *source, moved)).max(1.0);
            each(moved) / each(&std::convert::identity)
        };
        self.accesses.iter().zip(&self.copied_from).map(of_access).collect()
    }
}

/// Over the sample of an access's requests.
fn mean(access: &Access, figure: impl Fn(&LanePattern) -> u32) -> f64 {
    let seen: u64 = access.patterns.iter().map(|pattern| pattern.seen).sum();
    let sum: u64 = access.patterns.iter().map(|pattern| pattern.seen * u64::from(figure(pattern))).sum();
    sum as f64 / seen.max(1) as f64
}

pub fn direction(access: &Access) -> Direction {
    if access.kind == AccessKind::Load { Direction::Load } else { Direction::Store }
}

/// The lanes in global memory of an instruction that stores to shared memory what it loads from there: `cp.async`.
pub fn copied_from<'a>(case: &Case<'a>, store: &Access) -> Option<&'a LanePattern> {
    store.offset.filter(|_| store.kind == AccessKind::Store)?;
    let mut same_instruction = case.kernel.accesses.iter().filter(|other| other.offset == store.offset);
    same_instruction.find(|other| other.space == Space::Global && other.kind == AccessKind::Load)?.patterns.first()
}

/// With the best layout. A copy also needs one for each line of global memory that it reads.
pub fn least_wavefronts(access: &Access, pattern: &LanePattern, copied_from: Option<&LanePattern>) -> u32 {
    let Some(source) = copied_from else { return pattern.ideal };
    let side_by_side = Row::from_fn(|lane| lane as u32 * access.bytes);
    copy_wavefronts(access, pattern, source, &side_by_side).min(pattern.actual).max(pattern.ideal)
}

fn wavefronts(
    rules: Rules,
    access: &Access,
    pattern: &LanePattern,
    copied_from: Option<&LanePattern>,
    moved: &dyn Fn(u64) -> u64,
) -> u32 {
    let (to, mask) = addresses(pattern, moved);
    match copied_from {
        Some(source) => copy_wavefronts(access, pattern, source, &to),
        None => rules.shared(&to, mask, access.bytes, direction(access)).actual,
    }
}

fn copy_wavefronts(access: &Access, pattern: &LanePattern, source: &LanePattern, to: &Row) -> u32 {
    let (from, _) = addresses(source, |offset| offset);
    let (before, mask) = addresses(pattern, |offset| offset);
    // The report does not say whether the copy bypasses L1, but its count does.
    let bypasses_l1 = access.bytes == 16 && copies::wavefronts(&from, &before, mask, 16, true).actual == pattern.actual;
    copies::wavefronts(&from, to, mask, access.bytes, bypasses_l1).actual
}
