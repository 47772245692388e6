//! Searches paddings and XOR swizzles of a shared array against all of its accesses.
//!
//! Both move whole units of the array's widest access, so that a `float4` or a row of `ldmatrix` stays aligned.

mod addresses;
mod array;
mod cost;
mod flat;
mod padding_constants;
mod rows;
#[cfg(test)]
mod tests;

pub use array::Array;
pub use cost::{copied_from, direction, least_wavefronts};

use super::edits::fix;
use crate::case::Case;
use cost::Layout;
use std::cmp::Reverse;
use std::ops::Range;
use warpsight_gpu::BlockNeeds;
use warpsight_report::words::{counted, list};
use warpsight_report::{Access, Edit, Fix, MovedLanes, Safety};

/// A layout that leaves more than this share of the conflicts is not offered.
const MOST_LEFT: f64 = 0.6;
/// A layout that adds instructions must save this many wavefronts a request. They also lengthen each access's wait.
const WORTH_INSTRUCTIONS: f64 = 3.0;

/// Another layout for some or all of an array.
struct Candidate {
    /// In bytes from the array's start.
    part: Range<u64>,
    layout: Layout,
    /// Such as "pad each row by 1 element".
    action: String,
    /// Empty if only a person can make the change.
    edits: Vec<Edit>,
    assumes: Option<String>,
    /// What its extra instructions cost, as wavefronts a request.
    overhead: f64,
}

impl Candidate {
    fn new(array: &Array, layout: Layout, action: String, edits: Vec<Edit>) -> Candidate {
        Candidate { part: 0..array.bytes, layout, action, edits, assumes: None, overhead: 0.0 }
    }

    fn added_bytes(&self) -> u64 {
        self.layout.added_bytes(self.part.end - self.part.start)
    }

    fn moved(&self, offset: u64) -> u64 {
        if self.part.contains(&offset) { self.part.start + self.layout.moved(offset - self.part.start) } else { offset }
    }
}

pub struct Relayout {
    pub help: String,
    pub fix: Option<Fix>,
    /// For each of the array's accesses, its wavefronts then as a share of those now.
    pub kept: Vec<f64>,
    pub added_bytes: u64,
}

pub fn best_layout<'a>(case: &Case<'a>, array: &Array<'a>) -> Option<Relayout> {
    let chosen = best_of_each_part(case, array, candidates(case, array));
    let moved = |offset| chosen.iter().find(|one| one.part.contains(&offset)).map_or(offset, |one| one.moved(offset));
    let left = array.conflicts(case, &moved) / array.conflicts(case, &|offset| offset);
    if chosen.is_empty() || left > MOST_LEFT {
        return None;
    }

    let result = match (100.0 * left).ceil() {
        0.0 => "no conflicts left".into(),
        percent => format!("{percent}% of the conflicts left"),
    };
    let added = chosen.iter().map(Candidate::added_bytes).sum();
    let cost = match [blocks_an_sm(case, 0), blocks_an_sm(case, added)] {
        _ if added == 0 => "no more memory".into(),
        [now, then] if now == then => format!("{} more, the same occupancy", counted(added, "byte")),
        [now, then] => format!("{} more, so {then} blocks an SM, not {now}", counted(added, "byte")),
    };
    let help = format!("{} ({result}; {cost})", list(chosen.iter().map(|one| &one.action)));

    let moved_lanes = |access: &&Access| {
        let lanes = access.patterns.first()?.lanes.iter().map(|lane| lane.map(moved));
        Some(MovedLanes { offset: access.offset, lanes: lanes.collect() })
    };
    let fix = fix(Safety::Safe, chosen.iter().flat_map(|one| one.edits.clone()).collect()).map(|fix| Fix {
        moved: array.accesses.iter().filter_map(moved_lanes).collect(),
        assumes: chosen.iter().find_map(|one| one.assumes.clone()),
        ..fix
    });
    Some(Relayout { help, fix, kept: array.shares_kept(case, &moved), added_bytes: added })
}

/// Those of the first kind that suits the code.
fn candidates<'a>(case: &Case<'a>, array: &Array<'a>) -> Vec<Candidate> {
    let by_subscripts = match array.variable.extents.len() {
        0 | 1 => flat::candidates(case, array),
        _ => rows::candidates(case, array),
    };
    if !by_subscripts.is_empty() {
        return by_subscripts;
    }
    let by_constants = padding_constants::candidates(case, array);
    if by_constants.is_empty() { rows::paddings_by_hand(array) } else { by_constants }
}

fn best_of_each_part(case: &Case, array: &Array, mut candidates: Vec<Candidate>) -> Vec<Candidate> {
    let before = array.conflicts(case, &|offset| offset);
    let requests: u64 = array.accesses.iter().map(|access| access.requests).sum();
    let cost = |one: &Candidate| array.conflicts(case, &|offset| one.moved(offset)) + one.overhead * requests as f64;
    let least_saving = |one: &Candidate| if one.overhead > 0.0 { WORTH_INSTRUCTIONS * requests as f64 } else { 0.0 };
    candidates.retain(|one| cost(one) + least_saving(one) < before);
    // On a tie the earlier wins, which is a padding: it costs no instructions.
    candidates.sort_by_cached_key(|one| (cost(one).round() as u64, Reverse(blocks_an_sm(case, one.added_bytes()))));

    let mut room = array.room(case);
    let mut chosen: Vec<Candidate> = Vec::new();
    for candidate in candidates {
        let clashes = |other: &Candidate| {
            let starts = |one: &Candidate| one.edits.first().map(|edit| edit.start);
            other.part == candidate.part || starts(other) == starts(&candidate)
        };
        if candidate.added_bytes() <= room && !chosen.iter().any(clashes) {
            room -= candidate.added_bytes();
            chosen.push(candidate);
        }
    }
    chosen.sort_by_key(|one| one.part.start);
    chosen
}

fn blocks_an_sm(case: &Case, added_bytes: u64) -> u32 {
    let needs = case.needs();
    case.gpu.occupancy(BlockNeeds { shared_bytes: needs.shared_bytes + added_bytes as u32, ..needs }).blocks()
}
