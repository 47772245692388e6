//! Says which lanes of a shared access collide, and why, from their addresses.

use crate::case::{addresses, stride};
use crate::repairs::layouts::{Array, direction};
use warpsight_gpu::banks::BANK_BYTES;
use warpsight_gpu::rules::{Conflict, Rules};
use warpsight_lanes::{LANES, Row, each, first, has};
use warpsight_report::words::counted;
use warpsight_report::{Access, LanePattern};

/// With the lanes' addresses.
fn worst_conflict(rules: Rules, access: &Access) -> Option<(Conflict, Row)> {
    let (addresses, mask) = addresses(access.patterns.first()?, |offset| offset);
    Some((rules.worst_conflict(&addresses, mask, access.bytes, direction(access))?, addresses))
}

pub fn label(rules: Rules, access: &Access) -> String {
    let Some(pattern) = access.patterns.first() else { return String::new() };
    let Some((Conflict { bank, lanes, depth }, _)) = worst_conflict(rules, access) else {
        return counted(pattern.actual.into(), "wavefront");
    };
    let lanes = lanes.count_ones();
    if depth as usize == pattern.lanes.iter().flatten().count() {
        format!("all {lanes} lanes hit one bank")
    } else if access.bytes > BANK_BYTES {
        format!("{depth}-way conflict: {lanes} lanes that are served together want {depth} values from the same banks")
    } else {
        format!("{depth}-way conflict: {lanes} lanes want {depth} different words of bank {bank}")
    }
}

pub fn picture(rules: Rules, pattern: &LanePattern) -> String {
    let (addresses, mask) = addresses(pattern, |offset| offset);
    let line = |figure: &dyn Fn(u32) -> u32| -> String {
        let cell = |lane| if has(mask, lane) { format!("{:3}", figure(addresses[lane])) } else { "  .".into() };
        (0..LANES).map(cell).collect()
    };
    let lanes: String = (0..LANES).map(|lane| format!("{lane:3}")).collect();
    let banks = line(&|address| rules.bank(address));
    let first_row = each(mask).map(|lane| rules.bank_row(addresses[lane])).min().unwrap_or(0);
    let rows = line(&|address| rules.bank_row(address) - first_row);
    let shows_rows = rules == Rules::Kepler { eight_byte_mode: false } && rows.len() == banks.len();
    format!("lane{lanes}\nbank{banks}") + &if shows_rows { format!("\nrow {rows}") } else { String::new() }
}

/// By the lanes' stride if that alone explains the conflict, and otherwise by two lanes that collide.
pub fn cause(rules: Rules, access: &Access, what: &str, array: Option<&Array>) -> Option<String> {
    let (conflict, addresses) = worst_conflict(rules, access)?;
    let one = first(conflict.lanes);
    let other = each(conflict.lanes).find(|&lane| rules.bank_row(addresses[lane]) != rules.bank_row(addresses[one]))?;
    let distance = u64::from(addresses[one].abs_diff(addresses[other]));
    let period = rules.bank_period();
    let rows = array.and_then(|array| Some((array.row_bytes?, array.row_noun())));

    let step = stride(access.patterns.first()?).map_or(0, i64::unsigned_abs);
    if step * (other - one) as u64 == distance {
        let apart = match rows {
            Some((bytes, row)) if bytes == step => format!("are in neighbouring {row}s of {what}, {step} bytes apart"),
            _ => format!("are {step} bytes apart"),
        };
        return Some(match other - one {
            1 => format!("neighbouring lanes {apart}: a multiple of {period} bytes, so they start in the same bank"),
            lanes => format!("neighbouring lanes {apart}, so every {lanes} lanes they come back to the same bank"),
        });
    }
    let apart = match rows {
        Some((bytes, row)) if distance.is_multiple_of(bytes) => {
            format!("{} of {what}, or {distance} bytes,", counted(distance / bytes, row))
        }
        _ => format!("{distance} bytes"),
    };
    let sharing =
        if conflict.lanes.count_ones() > conflict.depth { "; lanes that want the same word cost nothing" } else { "" };
    Some(format!("lanes {one} and {other} are {apart} apart, and the banks repeat every {period} bytes{sharing}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::repairs::fixture::Fixture;
    use warpsight_report::{AccessKind, Space};

    fn explained(bytes: u32, offset: impl Fn(u64) -> u64) -> [String; 2] {
        let mut fixture = Fixture::new("k", "");
        fixture.access(1, Space::Shared, AccessKind::Load, bytes, offset);
        let access = &fixture.kernel().accesses[0];
        [label(Rules::Volta, access), cause(Rules::Volta, access, "`tile`", None).unwrap()]
    }

    #[test]
    fn a_column_is_all_in_one_bank() {
        let [label, cause] = explained(4, |lane| lane * 128);
        assert_eq!(label, "all 32 lanes hit one bank");
        assert!(cause.contains("128 bytes apart: a multiple of 128 bytes"), "{cause}");
    }

    #[test]
    fn a_broadcast_of_two_words_is_a_two_way_conflict() {
        let [label, cause] = explained(4, |lane| lane / 16 * 256 + 8);
        assert_eq!(label, "2-way conflict: 32 lanes want 2 different words of bank 2");
        assert!(cause.starts_with("lanes 0 and 16 are 256 bytes apart") && cause.ends_with("cost nothing"), "{cause}");
    }

    #[test]
    fn wide_values_collide_only_within_a_phase() {
        let [label, cause] = explained(16, |lane| lane * 32);
        assert!(label.starts_with("2-way conflict: 2 lanes that are served together"), "{label}");
        assert!(cause.contains("every 4 lanes"), "{cause}");
    }
}
