//! What has made an address bad, where that can be told.

use crate::Scene;
use crate::scene::{access_noun, memory_op};
use warpsight_report::{Finding, kind, words};
use warpsight_sass::Site;
use warpsight_sass::isa::Space;
use warpsight_source::Sources;

/// A result that did not fit in 32 bits, and has made an address bad.
#[derive(Clone)]
pub struct IndexOverflow {
    /// The sites of the access, and of the arithmetic.
    pub access: usize,
    pub site: usize,
    pub expression: String,
    pub exact: i64,
    /// Where the access would have gone.
    pub intended: u64,
}

pub fn blame_overflow(scene: &Scene, overflow: &IndexOverflow, finding: &mut Finding) {
    let IndexOverflow { site, expression, exact, intended, .. } = overflow;
    let wrapped = *exact as i32;
    let Some(buffer) = scene.call.memory.holding(*intended, 1) else { return };
    let noun = access_noun(scene.site(overflow.access), Space::Global);
    finding.message = format!("a 32-bit overflow takes this {noun} outside {}", scene.history.name(scene.call, buffer));
    finding.locations.extend(scene.location(*site, format!("{expression} is {exact}, which wraps to {wrapped}")));
    finding.notes.push(format!("without it, that would be at byte {}", words::number(intended - buffer.start)));
    finding.help =
        Some("compute the index in 64 bits: widen an operand first, and keep the result in a 64-bit type".into());
}

/// Triton's accesses take whole tiles, so one that may pass an edge needs a mask.
pub fn blame_missing_mask(site: &Site, sources: &mut Sources, finding: &mut Finding) {
    /// Each with the position of its mask.
    const ACCESSES: [(&str, usize); 3] = [("tl.load", 1), ("tl.store", 2), ("tl.atomic_", 2)];
    let Some(at) = site.line().filter(|at| at.file.ends_with(".py") && finding.kind == kind::OUT_OF_BOUNDS) else {
        return;
    };
    let Some(source) = sources.get(&at.file) else { return };
    let writes = memory_op(site).is_some_and(|op| op.writes());
    let line = source.line_span(at.line);
    let calls = ACCESSES.iter().filter(|(_, position)| (*position == 2) == writes).flat_map(|&(name, position)| {
        source.line(at.line).match_indices(name).map(move |(column, _)| (line.start + column, position))
    });
    let has_mask = |(start, position): (usize, usize)| {
        let (name, rest) = source.text[start..].split_once('(')?;
        let arguments = warpsight_source::arguments(rest, '#')?;
        let is_keyword = |argument: &String| {
            argument.split_once('=').is_some_and(|(word, _)| word.trim().chars().all(|c| c.is_alphabetic() || c == '_'))
        };
        let is_named =
            arguments.iter().any(|argument| argument.starts_with("mask") || argument.starts_with("boundary_check"));
        Some((name.to_owned(), is_named || arguments.get(position).is_some_and(|argument| !is_keyword(argument))))
    };
    let calls: Vec<_> = calls.filter_map(has_mask).collect();
    if let Some((name, _)) = calls.first().filter(|_| calls.iter().all(|(_, has_mask)| !has_mask)) {
        finding.notes.push(format!("this `{name}` has no mask, so it takes the whole tile"));
        finding.help = Some("give it `mask=`, true only for the elements that are inside the array".into());
    }
}
