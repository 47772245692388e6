//! Lanes of a warp want different words from one bank of shared memory.
//!
//! Shared memory has 32 banks, each 4 bytes wide, and word `i` lies in bank `i % 32`. A bank serves one
//! word a pass, so lanes that want different words of one bank take turns. Lanes that want the same word
//! share a pass. A warp of 8-byte values needs two passes, and one of 16-byte values four: that is the
//! width of the type, and no conflict. Conflicts cost time and never change a result.
//!
//! ```cuda
//! __shared__ float tile[32][32];
//! out[i] = tile[threadIdx.x][threadIdx.y];  // every lane is in one bank: 32 passes
//! ```
//!
//! Pad the rows (`tile[32][33]`), or XOR the column with the row, which needs no more memory. warpsight
//! tries both against all the array's accesses, and offers the cheapest that works.
//!
//! Older GPUs differ. Tesla has 16 banks and serves half-warps. Kepler's banks are 8 bytes wide: in its default 4-byte
//! mode, doubles conflict when a warp crosses a 256-byte row, and 8-byte mode cures that.

use super::older_banks;
use crate::case::{Case, Traffic, finding, stride};
use crate::repairs::layouts::Array;
use std::collections::BTreeMap;
use warpsight_gpu::banks::BANK_BYTES;
use warpsight_gpu::rules::Rules;
use warpsight_report::{Access, AccessKind, Finding, LanePattern, Metric, Space};

const MOST_LINES: usize = 6;

pub(crate) fn check(case: &Case, _: &[Finding]) -> Vec<Finding> {
    let rules = case.rules();
    let mut by_array = BTreeMap::<_, Vec<_>>::new();
    for (place, access) in case.accesses(Space::Shared).filter(|(_, access)| !takes_turns(access)) {
        by_array
            .entry(access.patterns.first().and_then(|it| it.variable.as_deref()))
            .or_default()
            .push((place, access));
    }
    let of_array = |(name, accesses): (Option<&str>, Vec<_>)| {
        let lines = Traffic::by_line(
            accesses.iter().copied().filter(|(_, access): &(_, &Access)| access.actual > access.ideal),
        );
        let worst = lines.first()?;
        let (pattern, [actual, ideal]) = (worst.worst.patterns.first()?, worst.each());
        let what = name.map_or("shared memory".into(), |name| format!("`{name}`"));
        // An average over launches in both of Kepler's modes would describe neither.
        let is_mixed = (1..case.kernel.launches).contains(&(case.kernel.metrics.get(Metric::EightByteLaunches) as u64));
        let (actual, mode) = match is_mixed {
            true => (pattern.actual.to_string(), format!("in {}-byte mode, ", rules.bank_bytes())),
            false => (actual, String::new()),
        };
        let message = format!("{mode}each {} of {what} takes {actual} passes where {ideal} would do", worst.worst.kind);
        let is_it = |element: &warpsight_source::Expr| {
            element.array().zip(name).is_some_and(|(a, b)| case.language().same_name(a, b))
        };
        let locations =
            lines.iter().take(MOST_LINES).map(|line| line.location(is_it, label(rules, line.worst))).collect();
        let mut finding = finding(message, locations, case.gain_from_ideal(Space::Shared, &lines));

        let array = name.and_then(|name| Array::find(case, worst.place, name, &accesses));
        finding.notes.push(picture(rules, pattern));
        let older_cause = older_banks::cause(rules, worst.worst, pattern);
        finding.notes.push(older_cause.unwrap_or_else(|| cause(rules, pattern, &what, array.as_ref())));
        if let Rules::Tesla { .. } = rules {
            finding
                .notes
                .push("this GPU has 16 banks, and serves each half-warp and each 4 bytes of a value apart".into());
        } else if worst.worst.bytes > if matches!(rules, Rules::Kepler { .. }) { 2 * BANK_BYTES } else { BANK_BYTES } {
            finding.notes.push(format!(
                "{ideal} of the passes are only the width of the {}-byte values, and no conflict",
                worst.worst.bytes
            ));
        }
        if let Some(help) = older_banks::help(case, worst.worst, pattern) {
            return Some(Finding { help: Some(help), ..finding });
        }
        finding.notes.extend(older_banks::reminder(rules, worst.worst));
        (finding.help, finding.fix) = match array.and_then(|array| array.best_layout(case)) {
            Some((help, fix)) => (Some(help), fix),
            None => (Some(general_help(case, pattern)), None),
        };
        Some(finding)
    };
    by_array.into_iter().filter_map(of_array).collect()
}

/// Atomics on one address are contention, which no layout helps.
fn takes_turns(access: &Access) -> bool {
    access.kind == AccessKind::Atomic && access.patterns.first().is_some_and(super::atomic_contention::shares_addresses)
}

fn bank(rules: Rules, pattern: &LanePattern, offset: u64) -> u64 {
    (u64::from(pattern.alignment) + offset) / u64::from(rules.bank_bytes()) % u64::from(rules.banks())
}

fn label(rules: Rules, access: &Access) -> String {
    let Some(pattern) = access.patterns.first() else { return String::new() };
    let banks: std::collections::BTreeSet<_> =
        pattern.lanes.iter().flatten().map(|&offset| bank(rules, pattern, offset)).collect();
    match (pattern.lanes.iter().flatten().count(), banks.len()) {
        (lanes, 1) => format!("all {lanes} lanes hit one bank"),
        (lanes, banks) => format!(
            "{}-way conflict: {lanes} lanes start in {banks} banks",
            pattern.actual.div_ceil(pattern.ideal.max(1))
        ),
    }
}

fn picture(rules: Rules, pattern: &LanePattern) -> String {
    let row = |cell: &dyn Fn(usize, Option<u64>) -> Option<u64>| -> String {
        let cells = pattern
            .lanes
            .iter()
            .enumerate()
            .map(|(lane, &offset)| cell(lane, offset).map_or("  .".into(), |value| format!("{value:3}")));
        cells.collect()
    };
    let (lanes, banks) = (row(&|lane, _| Some(lane as u64)), row(&|_, offset| Some(bank(rules, pattern, offset?))));
    let first_row = pattern.lanes.iter().flatten().map(|&offset| older_banks::row(pattern, offset)).min().unwrap_or(0);
    let rows = row(&|_, offset| Some(older_banks::row(pattern, offset?) - first_row));
    let shows_rows = rules == Rules::Kepler { eight_byte_mode: false } && rows.len() == banks.len();
    format!("lane{lanes}\nbank{banks}") + &if shows_rows { format!("\nrow {rows}") } else { String::new() }
}

fn cause(rules: Rules, pattern: &LanePattern, what: &str, array: Option<&Array>) -> String {
    let (banks, turn) = (rules.banks(), u64::from(rules.banks() * rules.bank_bytes()));
    let Some(stride) = stride(pattern).map(i64::unsigned_abs).filter(|&stride| stride > 0) else {
        return "the lanes' addresses follow no single stride".into();
    };
    let apart = match array.filter(|array| array.row_bytes == stride) {
        Some(array) => {
            format!("neighbouring lanes are in neighbouring {}s of {what}, {stride} bytes apart", array.row_noun())
        }
        None => format!("neighbouring lanes are {stride} bytes apart"),
    };
    match turn >> stride.trailing_zeros().min(turn.trailing_zeros()) {
        1 => format!("{apart}: a whole number of turns of the {banks} banks, so each comes back to the same bank"),
        period if period < banks.into() => format!("{apart}, so every {period} lanes they come back to the same bank"),
        _ => format!("{apart}, but the warp spans several rows, whose banks overlap"),
    }
}

fn general_help(case: &Case, pattern: &LanePattern) -> String {
    let (x, fastest) = (case.language().thread_x(), case.language().fastest_subscript());
    match stride(pattern) {
        Some(_) if case.kernel.block[0] < 32 && case.kernel.block[1] > 1 => {
            format!(
                "a warp covers several rows of this {}-wide block: make the tile and the block 32 wide, and pad the tile by one",
                case.kernel.block[0]
            )
        }
        Some(_) => format!(
            "let neighbouring lanes use neighbouring words: put {x} in the {fastest} subscript, or leave a gap of one word after every 32"
        ),
        None => format!(
            "if each thread has a part of its own, interleave the parts so that word k of thread t is at k * threads + t; with {x} as t, each lane then keeps to its own bank"
        ),
    }
}
