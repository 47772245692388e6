//! Shared-memory banks, as on Maxwell and later: 32 banks of 4 bytes. [`crate::rules`] has the older ones.
//!
//! An access is served in phases: the whole warp up to 4 bytes a lane, half-warps at 8,
//! quarter-warps at 16. A phase costs the largest number of different words in one bank. The rule
//! matches an H100's totals on the patterns of the conformance suite, at every width.

use crate::Cost;
use crate::rules::Rules;
use warpsight_lanes::{ALL, LANES, Mask, Row, each, mask_where, vectorized};

pub const BANKS: u32 = 32;
pub const BANK_BYTES: u32 = 4;
/// A swap or a try reads and compares, and then writes.
pub const SWAP_PASSES: u8 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Load,
    Store,
    /// Lanes with one address take turns.
    Update,
    /// An update that reads, compares and then writes: two passes a turn.
    CompareAndSwap,
    /// One try of a loop: each phase serves a single turn, and the lanes that lose come again.
    Try,
}

/// Wavefronts: the passes through the banks that an access to these byte addresses takes.
pub fn wavefronts(addresses: &Row, mask: Mask, bytes: u32, direction: Direction) -> Cost {
    vectorized(
        #[inline(always)]
        || {
            let unit = bytes.max(BANK_BYTES);
            let units = addresses.map(|address| address >> unit.trailing_zeros());
            let units_per_turn = BANKS * BANK_BYTES / unit;
            let phase_lanes = phase_lanes(addresses, mask, bytes, direction);
            let mut actual = 0;
            for start in (0..LANES as u32).step_by(phase_lanes as usize) {
                let phase = mask & (ALL >> (LANES as u32 - phase_lanes) << start);
                actual += deepest_bank(&units, phase, units_per_turn, direction);
            }
            let ideal = actual.min(mask.count_ones().div_ceil(phase_lanes));
            let passes =
                if matches!(direction, Direction::CompareAndSwap | Direction::Try) { SWAP_PASSES.into() } else { 1 };
            Cost { actual: actual * passes, ideal: ideal * passes }
        },
    )
}

/// A try serves one lane of each queue. Each bank has one for each half of the warp if the access is wide.
#[inline(always)]
pub fn try_queue(lane: usize, address: u32, is_wide: bool) -> u32 {
    let half = u32::from(is_wide && lane >= LANES / 2);
    half * BANKS + Rules::Volta.bank(address)
}

/// The lanes served together. A wide load's phases merge in pairs when neighbours share addresses.
#[inline(always)]
pub fn phase_lanes(addresses: &Row, mask: Mask, bytes: u32, direction: Direction) -> u32 {
    let lanes = BANKS * BANK_BYTES / bytes.max(BANK_BYTES);
    if direction != Direction::Load || bytes <= BANK_BYTES {
        return lanes;
    }
    let merges = partners_agree::<1>(addresses, mask, 0x5555_5555) || partners_agree::<2>(addresses, mask, 0x3333_3333);
    lanes << u32::from(merges)
}

#[inline(always)]
fn partners_agree<const APART: usize>(addresses: &Row, mask: Mask, lower_lanes: Mask) -> bool {
    mask_where(|lane| addresses[lane] != addresses[lane ^ APART]) & mask & mask >> APART & lower_lanes == 0
}

#[inline(always)]
fn deepest_bank(units: &Row, phase: Mask, units_per_turn: u32, direction: Direction) -> u32 {
    let banks = units.map(|unit| unit & (units_per_turn - 1));
    let used =
        banks.map(|bank| 1u32.wrapping_shl(bank)).select(phase, &Row::ZERO).0.iter().fold(0, |all, bit| all | bit);
    let served = match direction {
        _ if used.count_ones() == phase.count_ones() => phase,
        Direction::Update | Direction::CompareAndSwap => phase,
        Direction::Try => return u32::from(phase != 0),
        _ => units.distinct(phase),
    };
    if used.count_ones() == served.count_ones() {
        return u32::from(phase != 0);
    }
    let mut depths = [0u8; BANKS as usize];
    each(served).for_each(|lane| depths[(banks[lane] % BANKS) as usize] += 1);
    depths.into_iter().fold(0, u8::max).into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use std::collections::BTreeSet;

    fn strided(stride: u32, bytes: u32, direction: Direction) -> Cost {
        wavefronts(&Row::from_fn(|lane| lane as u32 * stride), ALL, bytes, direction)
    }

    #[test]
    fn worked_examples() {
        assert_eq!(strided(128, 4, Direction::Load), Cost { actual: 32, ideal: 1 });
        assert_eq!(strided(132, 4, Direction::Load), Cost { actual: 1, ideal: 1 });
        assert_eq!(strided(8, 8, Direction::Store), Cost { actual: 2, ideal: 2 });
        assert_eq!(strided(0, 16, Direction::Load), Cost { actual: 2, ideal: 2 });
        assert_eq!(strided(0, 4, Direction::Update), Cost { actual: 32, ideal: 1 });
        assert_eq!(strided(0, 4, Direction::CompareAndSwap), Cost { actual: 64, ideal: 2 });
        assert_eq!(strided(0, 8, Direction::Try), Cost { actual: 4, ideal: 4 });
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_store_costs_the_deepest_bank_of_each_phase(elements in prop::array::uniform32(0u32..200), mask: u32, width in 0..5u32) {
            let bytes = 1 << width;
            let lanes: Vec<_> = (0..LANES).collect();
            let deepest = |phase: &[usize]| {
                let words: BTreeSet<_> = (phase.iter().filter(|&&lane| mask >> lane & 1 == 1))
                    .flat_map(|&lane| (0..bytes).map(move |byte| (elements[lane] * bytes + byte) / 4))
                    .collect();
                (0..BANKS).map(|bank| words.iter().filter(|&word| word % BANKS == bank).count() as u32).max().unwrap()
            };
            let expected: u32 = lanes.chunks(128 / bytes.max(4) as usize).map(deepest).sum();
            prop_assert_eq!(wavefronts(&Row(elements).map(|at| at * bytes), mask, bytes, Direction::Store).actual, expected);
        }
    }
}
