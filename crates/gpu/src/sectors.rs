//! Global and local memory move in 32-byte sectors, four to a cache line.

use crate::Cost;
use warpsight_lanes::{Mask, Row, vectorized};

pub const SECTOR_BYTES: u32 = 32;
pub const LINE_BYTES: u32 = 128;

/// The sectors that an access to these byte addresses touches.
pub fn global(addresses: &Row, mask: Mask, bytes: u32) -> Cost {
    let actual = units(addresses, mask, SECTOR_BYTES);
    Cost { actual, ideal: actual.min((mask.count_ones() * bytes).div_ceil(SECTOR_BYTES)) }
}

/// Local memory interleaves the lanes' words, so eight lanes at one address share a sector.
pub fn local(addresses: &Row, mask: Mask, bytes: u32) -> Cost {
    let (words, lane_groups) =
        (bytes.div_ceil(4), mask.to_le_bytes().into_iter().filter(|&group| group != 0).count() as u32);
    Cost { actual: units(&interleaved(addresses), mask, SECTOR_BYTES) * words, ideal: lane_groups * words }
}

/// Where local addresses lie in a warp's part of memory, which has one word of each lane in turn.
pub fn interleaved(addresses: &Row) -> Row {
    Row::from_fn(|lane| (addresses[lane] / 4).wrapping_mul(LINE_BYTES) + 4 * lane as u32)
}

/// How many aligned units of this many bytes, a power of two, the addresses fall in.
pub fn units(addresses: &Row, mask: Mask, unit_bytes: u32) -> u32 {
    vectorized(
        #[inline(always)]
        || {
            let units = addresses.map(|address| address >> unit_bytes.trailing_zeros()).select(mask, &Row::ZERO);
            if units.0.into_iter().fold(0, u32::max) >= u32::BITS {
                return units.distinct(mask).count_ones();
            }
            let bits = units.map(|unit| 1u32.wrapping_shl(unit)).select(mask, &Row::ZERO);
            bits.0.into_iter().fold(0, |all, bit| all | bit).count_ones()
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use warpsight_lanes::ALL;

    #[test]
    fn worked_examples() {
        let floats = |start: u32, stride: u32| Row::from_fn(|lane| start + stride * lane as u32);
        assert_eq!(global(&floats(0, 4), ALL, 4), Cost { actual: 4, ideal: 4 });
        assert_eq!(global(&floats(4, 4), ALL, 4), Cost { actual: 5, ideal: 4 });
        assert_eq!(global(&floats(0, 64), ALL, 4), Cost { actual: 32, ideal: 4 });
        assert_eq!(local(&floats(16, 0), ALL, 16), Cost { actual: 16, ideal: 16 });
        assert_eq!(local(&floats(0, 4), ALL, 4), Cost { actual: 32, ideal: 4 });
    }
}
