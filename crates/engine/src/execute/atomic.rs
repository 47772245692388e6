//! Atomic updates. Lanes take turns.

use crate::compute::rounding::{canonical, flushed, from_half, odd_sum, to_half};
use crate::compute::with_nan_payload;
use crate::memory::{BytesMut, Pattern, in_order};
use warpsight_gpu::banks::{BANK_BYTES, BANKS};
use warpsight_lanes::Row;
use warpsight_sass::isa::{IntType, Rounding, Update};

/// Returns each lane's result, and whether memory changed. `operands` are the operand's two words,
/// then those of the expected value.
#[inline(never)]
pub fn apply(
    memory: &mut (impl BytesMut + ?Sized),
    pattern: &Pattern,
    update: Update,
    wide: bool,
    operands: [&Row; 4],
    first_turn: usize,
) -> ([Row; 2], bool) {
    let (mut results, mut changed, mut banks_tried) = ([Row::ZERO; 2], false, 0u64);
    for lane in in_order(pattern.mask, first_turn) {
        let join = |low: usize| u64::from(operands[low + 1][lane]) << 32 | u64::from(operands[low][lane]);
        let (at, operand, expected) = (pattern.offsets[lane], join(0), join(2));
        let spins = matches!(update, Update::CompareAndStore { .. });
        // The halves of a warp are served apart when the access is wide.
        let half = if wide { (lane / 16) as u32 } else { 0 };
        let bank = 1 << (half * BANKS + at / BANK_BYTES % BANKS);
        if spins && banks_tried & bank != 0 {
            continue;
        }
        banks_tried |= bank;
        let old = memory.update(at, wide, |old| updated(update, old, operand, expected));
        changed = changed || updated(update, old, operand, expected) != old;
        let result = if spins { u64::from(old == expected) } else { old };
        (results[0][lane], results[1][lane]) = (result as u32, (result >> 32) as u32);
    }
    (results, changed)
}

#[inline(always)]
fn updated(update: Update, old: u64, operand: u64, expected: u64) -> u64 {
    let bias = |ty: IntType| u64::from(ty.signed) << (ty.bits - 1);
    let single = |bits: u64| flushed(f32::from_bits(bits as u32), true);
    match update {
        Update::Add => old.wrapping_add(operand),
        Update::Count => old + 1,
        Update::AddSingle => canonical(flushed(single(old) + single(operand), true)).into(),
        Update::AddDouble => {
            let (old, operand) = (f64::from_bits(old), f64::from_bits(operand));
            // Unlike DADD, the memory system does not make a NaN quiet.
            [operand, old]
                .into_iter()
                .find(|value| value.is_nan())
                .map_or(with_nan_payload(old + operand, [0.0; 3]), f64::to_bits)
        }
        Update::AddHalves(format) => [0, 16].into_iter().fold(0, |both, shift| {
            let half = |bits: u64| from_half((bits >> shift) as u32, format);
            both | u64::from(to_half(odd_sum(half(old), half(operand), Rounding::Nearest), format, Rounding::Nearest))
                << shift
        }),
        Update::Min(ty) => (old ^ bias(ty)).min(operand ^ bias(ty)) ^ bias(ty),
        Update::Max(ty) => (old ^ bias(ty)).max(operand ^ bias(ty)) ^ bias(ty),
        Update::Increment if old >= operand => 0,
        Update::Increment => old + 1,
        Update::Decrement if old == 0 || old > operand => operand,
        Update::Decrement => old - 1,
        Update::And => old & operand,
        Update::Or => old | operand,
        Update::Xor => old ^ operand,
        Update::Exchange => operand,
        Update::CompareAndSwap { .. } | Update::CompareAndStore { .. } if old == expected => operand,
        Update::CompareAndSwap { .. } | Update::CompareAndStore { .. } => old,
    }
}
