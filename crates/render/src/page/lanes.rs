//! Sorts a warp's lanes into the wavefronts or cache lines that serve them.
//!
//! It has no rule of its own about which lanes collide. It asks the GPU's rules what each set of lanes would cost, and
//! puts each lane in the first wavefront that it makes no dearer.

use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};
use warpsight_gpu::banks::{BANK_BYTES, Direction};
use warpsight_gpu::rules::Rules;
use warpsight_gpu::sectors::{self, LINE_BYTES, SECTOR_BYTES};
use warpsight_lanes::{ALL, LANES, Mask, Row, each, first, mask_where};
use warpsight_report::{Access, AccessKind, Space};

const WORD_BYTES: u32 = BANK_BYTES;
/// A saved report may claim any width.
const MOST_BYTES: u32 = 32;

/// One warp's access.
pub struct Request {
    space: Space,
    kind: AccessKind,
    bytes: u32,
    addresses: Row,
    mask: Mask,
}

#[derive(Serialize)]
pub struct Drawing {
    pub cost: u32,
    summary: String,
    columns: u32,
    column_name: &'static str,
    row_name: &'static str,
    /// The columns that one sector spans, if rows are cache lines.
    sector_columns: Option<u32>,
    rows: Vec<DrawnRow>,
}

/// A wavefront, or a cache line.
#[derive(Clone, Default, Serialize)]
struct DrawnRow {
    cells: Vec<Cell>,
    /// It is needed only because lanes collide.
    is_extra: bool,
    /// Those of a cache line that are moved.
    sectors: BTreeSet<u32>,
}

#[derive(Clone, Serialize)]
struct Cell {
    column: u32,
    span: u32,
    lanes: Vec<usize>,
}

impl Request {
    pub fn new(access: &Access, offsets: &[Option<u64>], alignment: u32) -> Request {
        let offset = |lane: usize| offsets.get(lane).copied().flatten();
        Request {
            space: access.space,
            kind: access.kind,
            bytes: access.bytes.clamp(1, MOST_BYTES).next_power_of_two(),
            addresses: Row::from_fn(|lane| offset(lane).map_or(0, |offset| alignment.wrapping_add(offset as u32))),
            mask: mask_where(|lane| offset(lane).is_some()),
        }
    }

    /// The report does not say which variant of an instruction ran, so the first that has the counted cost is drawn.
    pub fn draw(&self, rules: &[Rules], counted: u32) -> Drawing {
        let directions: &[_] = match (self.space, self.kind) {
            (Space::Global | Space::Local, _) => return self.in_cache_lines(),
            (Space::Constant, _) => return self.in_constant_memory(rules[0]),
            // A load whose phases do not merge is served as a store is.
            (_, AccessKind::Load) => &[Direction::Store, Direction::Load],
            (_, AccessKind::Store) => &[Direction::Store],
            (_, AccessKind::Atomic) => {
                &[Direction::Update, Direction::Store, Direction::CompareAndSwap, Direction::Try]
            }
        };
        let mut variants = rules.iter().flat_map(|&rules| directions.iter().map(move |&direction| (rules, direction)));
        let fitting = variants.find(|&(rules, direction)| {
            rules.shared(&self.addresses, self.mask, self.bytes, direction).actual == counted
        });
        let (rules, direction) = fitting.unwrap_or((rules[0], directions[0]));
        self.in_banks(rules, direction)
    }

    fn in_banks(&self, rules: Rules, direction: Direction) -> Drawing {
        let cost = |lanes| rules.shared(&self.addresses, lanes, self.bytes, direction).actual;
        let phase_lanes = rules.phase_lanes(&self.addresses, self.mask, self.bytes, direction);
        let banks = self.addresses.map(|address| rules.bank(address));
        let span = self.bytes.div_ceil(rules.bank_bytes());
        let rows = self.wavefronts(cost, phase_lanes, &banks, span);
        let used = banks.distinct(self.mask).count_ones() * span;
        Drawing {
            cost: rows.len() as u32,
            summary: format!("{} go to {}.", self.lanes(), counted(used, "bank")),
            columns: rules.banks(),
            column_name: "bank",
            row_name: "wavefront",
            sector_columns: None,
            rows,
        }
    }

    fn in_constant_memory(&self, rules: Rules) -> Drawing {
        let cost = |lanes| rules.constant(&self.addresses, lanes, self.bytes).actual;
        let phase_lanes = LANES as u32 / rules.constant(&Row::ZERO, ALL, self.bytes).actual;
        let rows = self.wavefronts(cost, phase_lanes, &words(&self.addresses), self.bytes.div_ceil(WORD_BYTES));
        let addresses = self.addresses.distinct(self.mask).count_ones();
        Drawing {
            cost: rows.len() as u32,
            summary: format!("{} want {}.", self.lanes(), counted(addresses, "address")),
            columns: LINE_BYTES / WORD_BYTES,
            column_name: "word",
            row_name: "wavefront",
            sector_columns: None,
            rows,
        }
    }

    fn wavefronts(&self, cost: impl Fn(Mask) -> u32, phase_lanes: u32, columns: &Row, span: u32) -> Vec<DrawnRow> {
        let mut groups: Vec<Mask> = Vec::new();
        for lane in each(self.mask).map(|lane| 1 << lane) {
            let alone = cost(lane);
            match groups.iter_mut().find(|group| cost(**group | lane) == alone) {
                Some(group) => *group |= lane,
                None => groups.push(lane),
            }
        }
        let phase = |group: Mask| first(group) as u32 / phase_lanes;
        let mut rows = Vec::new();
        for (index, &group) in groups.iter().enumerate() {
            let row = DrawnRow {
                cells: cells(columns, group, span),
                is_extra: groups[..index].iter().any(|&earlier| phase(earlier) == phase(group)),
                ..DrawnRow::default()
            };
            // Some instructions take several wavefronts even for one lane.
            rows.extend(std::iter::repeat_n(row, cost(group) as usize));
        }
        rows
    }

    fn in_cache_lines(&self) -> Drawing {
        let (parts, span): (Vec<Row>, _) = if self.space == Space::Local {
            let word = |word| sectors::interleaved(&self.addresses.map(|at| at.wrapping_add(word * WORD_BYTES)));
            ((0..self.bytes.div_ceil(WORD_BYTES)).map(word).collect(), 1)
        } else {
            (vec![self.addresses], self.bytes.div_ceil(WORD_BYTES))
        };
        let mut lines = BTreeMap::<_, DrawnRow>::new();
        for (part, addresses) in parts.iter().enumerate() {
            for (line, lanes) in addresses.map(|address| address / LINE_BYTES).groups(self.mask) {
                let row = lines.entry((line, part)).or_default();
                row.cells = cells(&words(addresses), lanes, span);
                row.sectors = each(lanes).map(|lane| addresses[lane] % LINE_BYTES / SECTOR_BYTES).collect();
            }
        }
        let cost = lines.values().map(|row| row.sectors.len() as u32).sum();
        Drawing {
            cost,
            summary: format!("{} move {}.", self.lanes(), counted(cost * SECTOR_BYTES, "byte")),
            columns: LINE_BYTES / WORD_BYTES,
            column_name: "word",
            row_name: "cache line",
            sector_columns: Some(SECTOR_BYTES / WORD_BYTES),
            rows: lines.into_values().collect(),
        }
    }

    /// "32 lanes of 4 bytes"
    fn lanes(&self) -> String {
        format!("{} of {}", counted(self.mask.count_ones(), "lane"), counted(self.bytes, "byte"))
    }
}

fn counted(count: u32, noun: &str) -> String {
    warpsight_report::words::counted(count.into(), noun)
}

/// Each lane's word within its cache line.
fn words(addresses: &Row) -> Row {
    addresses.map(|address| address % LINE_BYTES / WORD_BYTES)
}

fn cells(columns: &Row, lanes: Mask, span: u32) -> Vec<Cell> {
    columns.groups(lanes).map(|(column, lanes)| Cell { column, span, lanes: each(lanes).collect() }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const RULES: [Rules; 5] = [
        Rules::Tesla { in_order: false },
        Rules::Fermi,
        Rules::Kepler { eight_byte_mode: false },
        Rules::Kepler { eight_byte_mode: true },
        Rules::Volta,
    ];

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_drawing_has_the_counted_cost_and_every_lane(
            elements in prop::array::uniform32(0u32..100), mask in 1u32.., width in 0..5u32, pairs: bool,
        ) {
            let bytes = 1 << width;
            let addresses = Row::from_fn(|lane| bytes * elements[lane & !usize::from(pairs)]);
            let check = |space, kind, rules: Rules, counted: u32| {
                let drawing = Request { space, kind, bytes, addresses, mask }.draw(&[rules], counted);
                let cells = drawing.rows.iter().flat_map(|row| &row.cells);
                let lanes = cells.flat_map(|cell| &cell.lanes).fold(0, |all, lane| all | 1 << lane);
                assert_eq!((drawing.cost, lanes), (counted, mask), "{space} {kind} on {rules:?}");
            };
            for rules in RULES {
                // Fermi's 16-byte accesses cost one more than their collisions explain, and the page says so.
                if rules != Rules::Fermi || bytes < 16 {
                    check(Space::Shared, AccessKind::Store, rules, rules.shared(&addresses, mask, bytes, Direction::Store).actual);
                }
                check(Space::Constant, AccessKind::Load, rules, rules.constant(&addresses, mask, bytes).actual);
            }
            for (kind, direction) in [
                (AccessKind::Load, Direction::Load),
                (AccessKind::Atomic, Direction::Update),
                (AccessKind::Atomic, Direction::CompareAndSwap),
                (AccessKind::Atomic, Direction::Try),
            ] {
                check(Space::Shared, kind, Rules::Volta, Rules::Volta.shared(&addresses, mask, bytes, direction).actual);
            }
            check(Space::Global, AccessKind::Load, Rules::Volta, sectors::global(&addresses, mask, bytes).actual);
            check(Space::Local, AccessKind::Load, Rules::Volta, sectors::local(&addresses, mask, bytes).actual);
        }
    }
}
