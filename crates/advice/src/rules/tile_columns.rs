//! The part of `narrow-access` that is about shared memory: a thread reads a column of a tile, one word at a time.
//!
//! That pays only where many lanes want the same words. Then a load of 16 bytes takes no more wavefronts than one of 4.

use crate::case::{Case, Traffic, finding};
use crate::gain::Part;
use std::collections::BTreeSet;
use warpsight_report::experiment::Change;
use warpsight_report::{Access, AccessKind, Finding, Space};

const WORD_BYTES: u32 = 4;
const WORDS_IN_WIDEST: usize = 4;
/// So many different 16-byte values fit in one wavefront.
const FEW_ADDRESSES: usize = 8;

/// With the changes that its gain is for.
pub(super) fn check(case: &Case) -> Option<(Finding, Vec<Change>)> {
    let is_broadcast_word = |access: &Access| {
        let addresses =
            access.patterns.first().map(|pattern| BTreeSet::from_iter(pattern.lanes.iter().flatten()).len());
        access.kind == AccessKind::Load
            && access.bytes == WORD_BYTES
            && addresses.is_some_and(|addresses| addresses <= FEW_ADDRESSES)
            && !case.code().address_is_loaded(access)
    };
    let lines = Traffic::by_line(case.accesses(Space::Shared).filter(|(_, access)| is_broadcast_word(access)));
    let (line, row_bytes) =
        lines.iter().filter_map(|line| Some((line, row_bytes(line)?))).max_by_key(|(line, _)| line.requests)?;
    if !case.is_worth_playing(Part::memory(Space::Shared), [line.place]) {
        return None;
    }
    let joined = |access: &&Access| Change::FewerAccesses {
        at: line.place.target_of(access),
        space: Space::Shared,
        removed: 1.0 - 1.0 / WORDS_IN_WIDEST as f64,
    };
    let changes: Vec<_> = line.accesses.iter().map(joined).collect();
    let gain = case.experiment(&changes).filter(|gain| gain.share >= super::WORTH_A_STEP)?;

    let name = line.worst.patterns.first()?.variable.as_deref();
    let tile = name.map_or("a shared tile".into(), |name| format!("`{name}`"));
    let label = format!("a thread's {} values are {row_bytes} bytes apart", line.accesses.len());
    let location = |line: &Traffic| line.location(|element| name.is_none() || element.array() == name, label.clone());
    let found = Finding {
        help: Some(format!("store {tile} transposed, so that a thread's values are neighbours and load as one float4")),
        ..finding(
            format!("each thread reads a column of {tile} 4 bytes at a time, where it could read 16"),
            Traffic::with_callers([line].into_iter(), location),
            gain,
        )
    };
    Some((found, changes))
}

/// How far apart a lane's loads on the line are, if there are several and they are evenly spaced but not neighbours.
fn row_bytes(line: &Traffic) -> Option<u64> {
    let first_lane = |access: &&Access| access.patterns.first()?.lanes.first().copied()?;
    let offsets = Vec::from_iter(line.accesses.iter().map(first_lane).collect::<Option<BTreeSet<_>>>()?);
    let steps: BTreeSet<_> = offsets.windows(2).map(|pair| pair[1] - pair[0]).collect();
    let is_column = offsets.len() >= WORDS_IN_WIDEST && offsets.len() == line.accesses.len() && steps.len() == 1;
    steps.first().copied().filter(|&step| is_column && step > WORD_BYTES.into())
}
