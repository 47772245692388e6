//! Where other architectures keep the driver's words of constant bank 0, as their compiled code shows.
//! A launch fills them in sm_90's places, and then moves them.

use crate::launch::driver::*;

/// An architecture's own offset, sm_90's, and the bytes.
type Place = (usize, usize, usize);

const TURING_TO_ADA: &[Place] = &[
    (0x0, BLOCK_DIM, DYNAMIC_SHARED_BYTES + 4),
    (0x50, USER_CONSTANTS, 8),
    (0x88, ENVIRONMENT, 128),
    (0x10c, SM_COUNT, 4),
    (0x114, RESERVED_SHARED_BYTES, 4),
    (0x118, CACHE_POLICY, 8),
    (0x120, RESERVE_END, 8),
];
const BLACKWELL: &[Place] = &[
    (0x9c, ENVIRONMENT + 12, 116),
    (0x120, USER_CONSTANTS, 8),
    (0x16c, RESERVED_SHARED_BYTES, 4),
    (0x250, ENVIRONMENT, 12),
    (0x278, RESERVE_END, 8),
    // A cluster's size along each axis. Then their reciprocals, the grid in clusters, and a cluster's blocks.
    (0x2a0, 0x144, 12),
    (0x2ac, DYNAMIC_SHARED_BYTES, 4),
    (0x2b0, 0x150, 12),
    (0x2c0, 0x15c, 12),
    (0x2cc, 0x188, 4),
    (0x2d0, SM_COUNT, 4),
    (0x2f8, LOCAL_WINDOW, 8),
    (0x358, CACHE_POLICY, 8),
    (0x360, BLOCK_DIM, 12),
    // Whether the launch asked for clusters.
    (0x36c, 0x140, 4),
    (0x370, GRID_DIM, 12),
    (0x37c, STACK_TOP, 4),
];
/// Blackwell's code reaches these through a register.
pub const INDEXED_ON_BLACKWELL: std::ops::Range<i32> = 0x250..0x2f0;

fn places(architecture: u32) -> Option<&'static [Place]> {
    match architecture {
        ..90 => Some(TURING_TO_ADA),
        90..100 => None,
        100.. => Some(BLACKWELL),
    }
}

pub fn as_on_sm_90(architecture: u32, offset: usize) -> Option<usize> {
    let Some(places) = places(architecture) else { return Some(offset) };
    let (own, sm_90, _) = places.iter().find(|&&(own, _, bytes)| (own..own + bytes).contains(&offset))?;
    Some(sm_90 + offset - own)
}

/// The bank does not hold its parameters yet.
pub fn move_from_sm_90(architecture: u32, bank: &mut Vec<u8>) {
    let Some(places) = places(architecture) else { return };
    let length = places.iter().map(|(own, _, bytes)| own + bytes).fold(bank.len(), usize::max);
    let filled = std::mem::replace(bank, vec![0; length]);
    for &(own, sm_90, bytes) in places {
        bank[own..own + bytes].copy_from_slice(&filled[sm_90..sm_90 + bytes]);
    }
}
