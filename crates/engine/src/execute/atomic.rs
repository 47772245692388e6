//! Atomic updates. Lanes take turns.

use super::access::space_of;
use super::{Machine, RANK_SHIFT};
use crate::Observer;
use crate::compute::rounding::{canonical, flushed, from_half, odd_sum, to_half};
use crate::compute::with_nan_payload;
use crate::memory::{BytesMut, Pattern, in_order};
use std::sync::Mutex;
use warpsight_gpu::banks;
use warpsight_lanes::{Mask, Row, mask_where};
use warpsight_sass::isa::{Action, IntType, MemoryOp, Rounding, Space, Update};

/// The host has no atomics of 16 bytes, so those take turns at this.
static WIDEST: Mutex<()> = Mutex::new(());

impl<O: Observer> Machine<'_, O> {
    /// The lanes whose generic address leads to memory that has this atomic. The others fall back on a loop.
    #[inline(never)]
    pub(super) fn lanes_with_atomic(&self, op: &MemoryOp, low: &Row, high: &Row) -> Mask {
        let Action::Atomic { update, .. } = op.action else { return 0 };
        let is_of_integers = !matches!(update, Update::AddSingle | Update::AddDouble | Update::AddHalves(_));
        let is_swap = matches!(update, Update::Exchange | Update::CompareAndSwap { .. });
        let is_in_own_block = is_swap || is_of_integers && op.bytes == 4;
        mask_where(|lane| match space_of(high[lane]) {
            Space::Global => true,
            Space::Shared if low[lane] >> RANK_SHIFT == self.rank => is_in_own_block,
            // An H100 has no other 64-bit atomic there, and its fallback then loses updates.
            Space::Shared => is_in_own_block || update == Update::Add,
            Space::Local | Space::Constant(_) => false,
        })
    }
}

/// Returns each lane's result, and whether memory changed. `operands` are the operand's four words,
/// then those of the expected value.
#[inline(never)]
pub fn apply(
    memory: &mut (impl BytesMut + ?Sized),
    pattern: &Pattern,
    update: Update,
    words: usize,
    operands: [&Row; 8],
    first_turn: usize,
) -> ([Row; 4], bool) {
    let (mut results, mut changed, mut banks_tried) = ([Row::ZERO; 4], false, 0u64);
    let wide = words > 1 && !matches!(update, Update::AddSingle | Update::AddHalves(_));
    let _turn = (wide && words == 4).then(|| WIDEST.lock());
    for lane in in_order(pattern.mask, first_turn) {
        let join = |low: usize| {
            u64::from(if wide { operands[low + 1][lane] } else { 0 }) << 32 | u64::from(operands[low][lane])
        };
        let (at, spins) = (pattern.offsets[lane], matches!(update, Update::CompareAndStore { .. }));
        let bank = 1 << banks::try_queue(lane, at, wide);
        if spins && banks_tried & bank != 0 {
            continue;
        }
        banks_tried |= bank;
        let differs = words == 4
            && matches!(update, Update::CompareAndSwap { .. })
            && (0..4).any(|word| memory.word(at + 4 * word as u32, 4) != operands[4 + word][lane]);
        let mut word = 0;
        while word < words {
            let new = |old| if differs { old } else { updated(update, old, join(word), join(4 + word)) };
            let old = memory.update(at + 4 * word as u32, wide, new);
            changed = changed || new(old) != old;
            let result = if spins { u64::from(old == join(4)) } else { old };
            results[word][lane] = result as u32;
            if wide {
                results[word + 1][lane] = (result >> 32) as u32;
            }
            word += 1 + usize::from(wide);
        }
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
