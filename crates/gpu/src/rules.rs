//! How each generation serves a warp's memory access, from the CUDA Programming Guide's chapters on compute
//! capabilities. Only [`Rules::Volta`] was checked on hardware.

use crate::banks::{self, BANK_BYTES, BANKS, Direction};
use crate::sectors::{self, LINE_BYTES, SECTOR_BYTES};
use crate::{Cost, Gpu};
use warpsight_lanes::{ALL, LANES, Mask, Row, each, first};

/// Kepler's 32 banks are 8 bytes wide, so one pass can serve this many aligned bytes.
pub const KEPLER_ROW_BYTES: u32 = 256;
const HALF: u32 = LANES as u32 / 2;
const TESLA_BANKS: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rules {
    /// 1.x. Before 1.2, a half-warp coalesces only `in_order`.
    Tesla {
        in_order: bool,
    },
    Fermi,
    Kepler {
        eight_byte_mode: bool,
    },
    /// And Pascal.
    Maxwell,
    /// And all later ones.
    Volta,
}

/// What a global access moves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Transfer {
    pub sectors: Cost,
    /// As the generation's own profiler counts them: segments or lines up to Kepler, and sectors since.
    pub transactions: u32,
}

/// Lanes that are served together, and want different words of one bank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Conflict {
    pub bank: u32,
    pub lanes: Mask,
    /// The wavefronts that these lanes need. Those that want the same word share one.
    pub depth: u32,
}

impl Gpu {
    pub fn rules(&self, eight_byte_mode: bool) -> Rules {
        match self.capability() {
            capability @ ..20 => Rules::Tesla { in_order: capability < 12 },
            20..30 => Rules::Fermi,
            30..50 => Rules::Kepler { eight_byte_mode },
            50..70 => Rules::Maxwell,
            70.. => Rules::Volta,
        }
    }
}

impl Rules {
    pub fn banks(self) -> u32 {
        if matches!(self, Rules::Tesla { .. }) { TESLA_BANKS } else { BANKS }
    }

    /// The bytes that go to one bank before the next takes over.
    pub fn bank_bytes(self) -> u32 {
        if self == (Rules::Kepler { eight_byte_mode: true }) { 2 * BANK_BYTES } else { BANK_BYTES }
    }

    pub fn bank(self, address: u32) -> u32 {
        address / self.bank_bytes() % self.banks()
    }

    /// Addresses that are a multiple of this apart are in the same bank.
    pub fn bank_period(self) -> u32 {
        self.banks() * self.bank_bytes()
    }

    /// A bank serves the words of one row in one wavefront.
    pub fn bank_row(self, address: u32) -> u32 {
        address / if matches!(self, Rules::Kepler { .. }) { KEPLER_ROW_BYTES } else { self.bank_period() }
    }

    /// How many neighbouring lanes are served together. Only those can conflict.
    pub fn phase_lanes(self, addresses: &Row, mask: Mask, bytes: u32, direction: Direction) -> u32 {
        match self {
            Rules::Maxwell | Rules::Volta => banks::phase_lanes(addresses, mask, bytes, direction),
            Rules::Tesla { .. } => HALF,
            Rules::Fermi => (LINE_BYTES / bytes.max(4)).max(HALF),
            Rules::Kepler { .. } => KEPLER_ROW_BYTES / bytes.max(8),
        }
    }

    /// The first of the deepest conflicts in an access.
    pub fn worst_conflict(self, addresses: &Row, mask: Mask, bytes: u32, direction: Direction) -> Option<Conflict> {
        let takes_turns = !matches!(direction, Direction::Load | Direction::Store);
        let banks = addresses.map(|address| self.bank(address));
        let phases = parts(mask, self.phase_lanes(addresses, mask, bytes, direction));
        let conflicts = phases.flat_map(|phase| banks.groups(phase)).map(|(bank, lanes)| Conflict {
            bank,
            lanes,
            depth: self.deepest_bank(addresses, lanes, takes_turns),
        });
        conflicts.filter(|conflict| conflict.depth > 1).min_by_key(|conflict| std::cmp::Reverse(conflict.depth))
    }

    /// The wavefronts that an access to these byte addresses takes.
    pub fn shared(self, addresses: &Row, mask: Mask, bytes: u32, direction: Direction) -> Cost {
        let takes_turns = !matches!(direction, Direction::Load | Direction::Store);
        let deepest = |lanes| self.deepest_bank(addresses, lanes, takes_turns);
        let phased = |passes: &dyn Fn(Mask) -> u32| {
            let width = self.phase_lanes(addresses, mask, bytes, direction);
            let actual = parts(mask, width).map(passes).sum();
            Cost { actual, ideal: mask.count_ones().div_ceil(width).min(actual) }
        };
        match self {
            Rules::Maxwell | Rules::Volta => banks::wavefronts(addresses, mask, bytes, direction),
            // These loops are the sm_75 code's own, and no older GPU had the instruction.
            _ if direction == Direction::Try => banks::wavefronts(addresses, mask, bytes, direction),
            Rules::Tesla { .. } => {
                // A wider access is one request for each word, and all of them conflict alike.
                let (word, words) = (phased(&|half| tesla_steps(addresses, half, direction)), bytes.div_ceil(4));
                Cost { actual: word.actual * words, ideal: word.ideal * words }
            }
            Rules::Fermi if bytes == 16 => {
                let quarters = |half| parts(half, HALF / 2).map(deepest).max().unwrap_or(0);
                let actual = phased(&|half| if deepest(half) == 1 { 1 } else { 1 + quarters(half) }).actual;
                Cost { actual, ideal: mask.count_ones().div_ceil(HALF / 2).min(actual) }
            }
            Rules::Fermi | Rules::Kepler { .. } => phased(&deepest),
        }
    }

    /// The most rows that these lanes want of one bank.
    fn deepest_bank(self, addresses: &Row, lanes: Mask, takes_turns: bool) -> u32 {
        // Aligned accesses of one width that start in different banks share none, so the first word decides.
        let bank = |lane: usize| self.bank(addresses[lane]) as usize;
        let cells = Row::from_fn(|lane| self.bank_row(addresses[lane]) * BANKS + bank(lane) as u32);
        let served = if takes_turns { turns(addresses, &cells, lanes) } else { cells.distinct(lanes) };
        let mut depths = [0; BANKS as usize];
        each(served).for_each(|lane| depths[bank(lane)] += 1);
        depths.into_iter().max().unwrap_or(0)
    }

    /// `through_l1` is for an ordinary load, which Fermi fetches in whole lines.
    pub fn global(self, addresses: &Row, mask: Mask, bytes: u32, through_l1: bool) -> Transfer {
        let width = match self {
            Rules::Tesla { .. } => HALF,
            Rules::Volta => LANES as u32,
            _ => LINE_BYTES / bytes.max(4),
        };
        let mut whole = Transfer::default();
        for lanes in parts(mask, width) {
            let (touched, lines) =
                (sectors::global(addresses, lanes, bytes), sectors::units(addresses, lanes, LINE_BYTES));
            let needed = (lanes.count_ones() * bytes).div_ceil(SECTOR_BYTES);
            let (moved, least, transactions) = match self {
                Rules::Tesla { in_order: true } if bytes >= 4 && is_in_order(addresses, lanes, bytes) => {
                    (bytes / 2, bytes / 2, (HALF * bytes).div_ceil(LINE_BYTES))
                }
                Rules::Tesla { in_order: true } => (HALF, bytes.max(4) / 2, HALF),
                Rules::Tesla { in_order: false } => {
                    let (moved, transactions) = shrunken_segments(addresses, lanes, bytes);
                    (moved, needed.next_power_of_two(), transactions)
                }
                Rules::Fermi if through_l1 => (lines * LINE_BYTES / SECTOR_BYTES, LINE_BYTES / SECTOR_BYTES, lines),
                Rules::Fermi | Rules::Kepler { .. } => (touched.actual, touched.ideal, lines),
                Rules::Maxwell | Rules::Volta => (touched.actual, touched.ideal, touched.actual),
            };
            whole.sectors.actual += moved;
            whole.sectors.ideal += least.min(moved);
            whole.transactions += transactions;
        }
        whole
    }

    /// Constant memory serves one address a pass.
    pub fn constant(self, addresses: &Row, mask: Mask, bytes: u32) -> Cost {
        let requests = || parts(mask, if matches!(self, Rules::Tesla { .. }) { HALF } else { LANES as u32 });
        let actual = requests().map(|lanes| sectors::units(addresses, lanes, bytes.max(4))).sum();
        Cost { actual, ideal: requests().count() as u32 }
    }
}

/// The active lanes of each run of `width`, where there are any.
fn parts(mask: Mask, width: u32) -> impl Iterator<Item = Mask> {
    let starts = (0..LANES as u32).step_by(width as usize);
    starts.map(move |start| mask & (ALL >> (LANES as u32 - width) << start)).filter(|&lanes| lanes != 0)
}

/// The lanes of an atomic that need a pass: one for each cell, and each that repeats another's address.
fn turns(addresses: &Row, cells: &Row, lanes: Mask) -> Mask {
    cells.distinct(lanes) | lanes & !addresses.distinct(lanes)
}

/// Each step broadcasts one word, and serves one lane of every other bank. Which ones is unspecified: we take the lowest.
fn tesla_steps(addresses: &Row, half: Mask, direction: Direction) -> u32 {
    let words = addresses.map(|address| address / BANK_BYTES);
    let banks = words.map(|word| word % TESLA_BANKS);
    let (mut left, mut steps) = (if direction == Direction::Store { addresses.distinct(half) } else { half }, 0);
    while left != 0 {
        let broadcast = if direction == Direction::Load { words.equal_to(words[first(left)]) } else { 0 };
        left &= !(broadcast | banks.distinct(left));
        steps += 1;
    }
    steps
}

/// Whether lane k of the half-warp has word k of one aligned segment.
fn is_in_order(addresses: &Row, half: Mask, bytes: u32) -> bool {
    let starts = Row::from_fn(|lane| addresses[lane].wrapping_sub(lane as u32 % HALF * bytes));
    let start = starts.first(half);
    start.is_multiple_of((HALF * bytes).min(LINE_BYTES)) && starts.equal_to(start) & half == half
}

/// The sectors and the transactions of 1.2 and 1.3: one for each segment, halved while only one half is used.
fn shrunken_segments(addresses: &Row, half: Mask, bytes: u32) -> (u32, u32) {
    let segments = addresses.map(|address| address / (SECTOR_BYTES * bytes).min(LINE_BYTES));
    segments.groups(half).fold((0, 0), |(moved, transactions), (_, lanes)| {
        let fits = |&size: &u32| sectors::units(addresses, lanes, size * SECTOR_BYTES) == 1;
        (moved + [1, 2].into_iter().find(fits).unwrap_or(4), transactions + 1)
    })
}

#[cfg(test)]
mod tests;
