//! Lanes of a warp want different words from one bank of shared memory.
//!
//! Shared memory has 32 banks, each 4 bytes wide, and word `i` lies in bank `i % 32`. A bank serves one word a
//! wavefront, so each further word that is wanted of one bank costs another. Lanes that want the same word share a
//! wavefront. A warp of 8-byte values needs two wavefronts, and one of 16-byte values four: that is the width of the
//! type, and no conflict. Conflicts cost time and never change a result.
//!
//! ```cuda
//! __shared__ float tile[32][32];
//! out[i] = tile[threadIdx.x][threadIdx.y];  // every lane is in one bank: 32 wavefronts
//! ```
//!
//! Pad the rows (`tile[32][33]`), or XOR the column with the row, which needs no more memory. Both must move whole
//! units of the array's widest access, which is 16 bytes for a vector or for a row of `ldmatrix`. warpsight tries both
//! against all the array's accesses, and offers the cheapest that works.
//!
//! Older GPUs differ. Tesla has 16 banks and serves half-warps. Kepler's banks are 8 bytes wide: in its default 4-byte
//! mode, doubles conflict when a warp crosses a 256-byte row, and 8-byte mode cures that.

use super::{bank_causes, older_banks};
use crate::case::{Case, Place, Traffic, finding, stride};
use crate::gain::Part;
use crate::repairs::layouts::{Array, Relayout, best_layout, copied_from, least_wavefronts};
use std::collections::BTreeMap;
use warpsight_gpu::banks::BANK_BYTES;
use warpsight_gpu::rules::Rules;
use warpsight_gpu::sectors::LINE_BYTES;
use warpsight_report::experiment::Change;
use warpsight_report::{Access, AccessKind, Finding, Gain, LanePattern, Location, Metric, Space};
use warpsight_source::Expr;

const MOST_LINES: usize = 6;

pub(crate) fn check(case: &Case, _: &[Finding]) -> Vec<Finding> {
    let mut by_array = BTreeMap::<_, Vec<_>>::new();
    for (place, access) in case.accesses(Space::Shared).filter(|(_, access)| !is_contention(access)) {
        let name = access.patterns.first().and_then(|pattern| pattern.variable.as_deref());
        by_array.entry(name).or_default().push((place, access));
    }
    let mut findings = Vec::new();
    for (name, accesses) in by_array {
        let wasteful = accesses.iter().copied().filter(|(_, access)| access.actual > access.ideal);
        let (copies, conflicts): (Vec<_>, Vec<_>) = wasteful.partition(|(_, access)| is_slowed_by_source(case, access));
        findings.extend(of_layout(case, name, &accesses, &Traffic::by_line(conflicts)));
        findings.extend(of_copies(case, name, &Traffic::by_line(copies)));
    }
    findings
}

/// Atomics on one address are contention, which no layout helps.
fn is_contention(access: &Access) -> bool {
    access.kind == AccessKind::Atomic && access.patterns.first().is_some_and(super::atomic_contention::shares_addresses)
}

/// A `cp.async` that no layout of its target would make cheaper.
fn is_slowed_by_source(case: &Case, access: &Access) -> bool {
    let source = copied_from(case, access);
    let is_least = |pattern: &LanePattern| pattern.actual == least_wavefronts(access, pattern, source);
    source.is_some() && access.patterns.first().is_some_and(is_least)
}

fn quoted(name: Option<&str>) -> String {
    name.map_or("shared memory".into(), |name| format!("`{name}`"))
}

fn locations(case: &Case, name: Option<&str>, lines: &[Traffic]) -> Vec<Location> {
    let is_array = |element: &Expr| element.array().zip(name).is_some_and(|(a, b)| case.language().same_name(a, b));
    let location = |line: &Traffic| line.location(is_array, bank_causes::label(case.rules(), line.worst));
    Traffic::with_callers(lines.iter().take(MOST_LINES), location)
}

fn of_copies(case: &Case, name: Option<&str>, lines: &[Traffic]) -> Option<Finding> {
    let [actual, ideal] = lines.first()?.each();
    let message = format!("each copy into {} takes {actual} wavefronts where {ideal} would do", quoted(name));
    Some(Finding {
        notes: vec![format!(
            "cp.async takes a wavefront for each {LINE_BYTES}-byte line that it reads, so no padding helps"
        )],
        help: Some(format!("let neighbouring lanes copy {LINE_BYTES} contiguous bytes, with a tile that is that wide")),
        ..finding(message, locations(case, name, lines), case.gain_from_ideal(Space::Shared, lines))
    })
}

fn of_layout<'a>(
    case: &Case<'a>,
    name: Option<&str>,
    accesses: &[(Place<'a>, &'a Access)],
    lines: &[Traffic<'a>],
) -> Option<Finding> {
    let rules = case.rules();
    let access = lines.first()?.worst;
    let pattern = access.patterns.first()?;
    let [actual, ideal] = lines[0].each();
    let what = quoted(name);
    // An average over launches in both of Kepler's modes would describe neither.
    let is_mixed = (1..case.kernel.launches).contains(&(case.kernel.metrics.get(Metric::EightByteLaunches) as u64));
    let (actual, mode) = match is_mixed {
        true => (pattern.actual.to_string(), format!("in {}-byte mode, ", rules.bank_bytes())),
        false => (actual, String::new()),
    };
    let message = format!("{mode}each {} of {what} takes {actual} wavefronts where {ideal} would do", access.kind);

    let array = name.and_then(|name| Array::find(case, name, accesses));
    let cause = older_banks::cause(rules, access, pattern);
    let cause = cause.or_else(|| bank_causes::cause(rules, access, &what, array.as_ref()));
    let mut notes: Vec<_> = [bank_causes::picture(rules, pattern)].into_iter().chain(cause).collect();
    if let Rules::Tesla { .. } = rules {
        notes.push("this GPU has 16 banks, and serves each half-warp and each 4 bytes of a value apart".into());
    } else if access.bytes > if matches!(rules, Rules::Kepler { .. }) { 2 * BANK_BYTES } else { BANK_BYTES } {
        notes.push(format!(
            "{ideal} of the wavefronts are only the width of the {}-byte values, and no conflict",
            access.bytes
        ));
    }

    let older_help = older_banks::help(case, access, pattern);
    notes.extend(older_banks::reminder(rules, access).filter(|_| older_help.is_none()));
    let relayout = array.filter(|_| older_help.is_none()).and_then(|array| best_layout(case, &array));
    let (help, fix, gain) = match relayout {
        Some(relayout) => {
            let gain = gain_of_layout(case, accesses, &relayout);
            (relayout.help, relayout.fix, gain)
        }
        None => {
            let help = older_help.unwrap_or_else(|| general_help(case, pattern, accesses));
            (help, None, case.gain_from_ideal(Space::Shared, lines))
        }
    };
    Some(Finding { notes, help: Some(help), fix, ..finding(message, locations(case, name, lines), gain) })
}

/// With the conflicts that it leaves, and the memory that it takes.
fn gain_of_layout(case: &Case, accesses: &[(Place, &Access)], relayout: &Relayout) -> Gain {
    let changed = || accesses.iter().zip(relayout.kept.iter().copied()).filter(|&(_, kept)| kept != 1.0);
    let savings = changed().map(|(&(place, access), kept)| {
        (place, (1.0 - kept) * access.actual as f64 / case.metric(place, Metric::Wavefronts).max(1.0))
    });
    let fewer = changed().map(|(&(place, access), kept)| Change::FewerWavefronts { at: place.target_of(access), kept });
    let grown = Change::SharedBytes(case.needs().shared_bytes + relayout.added_bytes as u32);
    let changes = fewer.chain((relayout.added_bytes > 0).then_some(grown));
    case.replayed(changes, case.gain(Part::memory(Space::Shared), savings))
}

fn general_help(case: &Case, pattern: &LanePattern, accesses: &[(Place, &Access)]) -> String {
    let (x, fastest) = (case.language().thread_x(), case.language().fastest_subscript());
    let unit = accesses.iter().map(|(_, access)| access.bytes).fold(BANK_BYTES, u32::max);
    let period = case.rules().bank_period();
    let [width, height, _] = case.kernel.block;
    match stride(pattern) {
        Some(bytes) if bytes != 0 && width < 32 && height > 1 => format!(
            "a warp covers several rows of this {width}-wide block: make the tile and the block 32 wide, and pad each row by {unit} bytes"
        ),
        None => format!(
            "if each thread has a part of its own, interleave the parts so that word k of thread t is at k * threads + t; with {x} as t, each lane then keeps to its own bank"
        ),
        _ => format!(
            "let neighbouring lanes use neighbouring words: put {x} in the {fastest} subscript, or leave a gap of {unit} bytes after every {period}"
        ),
    }
}
