//! Moves a warp's data between registers and memory, in the quickest way that its pattern allows.
//!
//! The bounds are checked once, for the pattern's span. Every access is volatile and needs no alignment, as other
//! threads may be changing the bytes. A lane's 8 or 16 bytes move at once: CUB's scans pass a flag and a value in them.

use super::pattern::{HALF, Pattern, Shape};
use super::{Window, in_order};
use crate::registers::{Dst, Registers, Slot};
use std::mem::transmute_copy;
use std::sync::LazyLock;
use warpsight_lanes::{MoveFn, boxed_move, each};

#[cfg(target_arch = "x86_64")]
type Vector = std::arch::x86_64::__m512i;
#[cfg(not(target_arch = "x86_64"))]
type Vector = [u128; 4];

#[cfg(target_arch = "x86_64")]
type Quad = std::arch::x86_64::__m128i;
#[cfg(not(target_arch = "x86_64"))]
type Quad = u128;

#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Unaligned<T>(T);

/// The registers of an access.
#[derive(Clone, Copy)]
pub(crate) struct Operands {
    pub dsts: [Dst; 4],
    /// Four words that are stored, then four that an atomic expects.
    pub values: [Slot; 8],
    /// Of a load of less than a word.
    pub signed: bool,
}

/// A load or a store of one width.
pub(crate) struct Mover {
    bytes: u8,
    stores: bool,
    work: MoveFn<Registers, Operands, Pattern>,
}

impl Mover {
    pub fn of(bytes: u8, stores: bool) -> &'static Mover {
        static ALL: LazyLock<[[Mover; 2]; 5]> =
            LazyLock::new(|| [both::<1, 1>(), both::<2, 1>(), both::<4, 1>(), both::<4, 2>(), both::<4, 4>()]);
        &ALL[(bytes.trailing_zeros() as usize).min(4)][usize::from(stores)]
    }

    /// Where lanes collide, the last to take its turn wins, in a round that starts at lane `first_turn`.
    #[inline(always)]
    pub fn run(
        &self,
        registers: &mut Registers,
        operands: &Operands,
        pattern: &Pattern,
        window: Window,
        first_turn: usize,
    ) {
        assert!(pattern.bytes == self.bytes && pattern.span <= window.bytes());
        (self.work)(registers, operands, pattern, window.start(), first_turn)
    }

    pub fn load_from(&self, registers: &mut Registers, operands: &Operands, pattern: &Pattern, memory: &[u8]) {
        assert!(!self.stores && pattern.bytes == self.bytes && pattern.span as usize <= memory.len());
        (self.work)(registers, operands, pattern, memory.as_ptr().cast_mut(), 0)
    }
}

/// A lane moves `WORDS` units, of `UNIT` bytes each.
fn both<const UNIT: u8, const WORDS: usize>() -> [Mover; 2] {
    // SAFETY, for both: the callers above have checked that the pattern's span lies in the memory at `start`.
    let load = boxed_move(
        #[inline(always)]
        |registers: &mut Registers, operands: &Operands, pattern: &Pattern, start, _| unsafe {
            load_half::<UNIT, WORDS, 0>(registers, operands, pattern, start);
            load_half::<UNIT, WORDS, 1>(registers, operands, pattern, start);
        },
    );
    let store = boxed_move(
        #[inline(always)]
        |registers: &mut Registers, operands: &Operands, pattern: &Pattern, start, first_turn| unsafe {
            store::<UNIT, WORDS>(registers, operands, pattern, start, first_turn)
        },
    );
    let bytes = UNIT * WORDS as u8;
    [Mover { bytes, stores: false, work: load }, Mover { bytes, stores: true, work: store }]
}

#[inline(always)]
unsafe fn read<T: Copy>(start: *mut u8, at: usize) -> T {
    // SAFETY: the caller's.
    unsafe { start.add(at).cast::<Unaligned<T>>().read_volatile().0 }
}

#[inline(always)]
unsafe fn write<T: Copy>(start: *mut u8, at: usize, value: T) {
    // SAFETY: the caller's.
    unsafe { start.add(at).cast::<Unaligned<T>>().write_volatile(Unaligned(value)) }
}

#[inline(always)]
unsafe fn load_half<const UNIT: u8, const WORDS: usize, const SIDE: usize>(
    registers: &mut Registers,
    operands: &Operands,
    pattern: &Pattern,
    start: *mut u8,
) {
    let dsts = &operands.dsts[..WORDS];
    // SAFETY, here and below: a shape or an offset names bytes within the pattern's span, and any bits are words.
    let words = |at: u32| -> [u32; WORDS] {
        let at = at as usize;
        unsafe {
            match (UNIT, WORDS, operands.signed) {
                (1, _, false) => [read::<u8>(start, at).into(); WORDS],
                (1, _, true) => [read::<i8>(start, at) as u32; WORDS],
                (2, _, false) => [read::<u16>(start, at).into(); WORDS],
                (2, _, true) => [read::<i16>(start, at) as u32; WORDS],
                (_, 2, _) => transmute_copy(&read::<u64>(start, at)),
                (_, 4, _) => transmute_copy(&read::<Quad>(start, at)),
                _ => [read::<u32>(start, at); WORDS],
            }
        }
    };
    let lanes = pattern.mask & 0xffff << (SIDE * HALF);
    match pattern.halves[SIDE] {
        Shape::Run(at) if UNIT == 4 => {
            let mut runs = [[0; HALF]; WORDS];
            for (index, run) in runs.iter_mut().enumerate() {
                *run =
                    unsafe { std::mem::transmute::<Vector, [u32; HALF]>(read(start, at as usize + 4 * HALF * index)) };
            }
            for (word, &dst) in dsts.iter().enumerate() {
                for (lane, value) in registers.half_mut(dst, SIDE).iter_mut().enumerate() {
                    *value = runs.as_flattened()[lane * WORDS + word];
                }
            }
        }
        Shape::Same(at) if (lanes | dsts[0].always()) >> (SIDE * HALF) & 0xffff == 0xffff => {
            for (word, &dst) in words(at).into_iter().zip(dsts) {
                *registers.half_mut(dst, SIDE) = [word; HALF];
            }
        }
        _ if WORDS == 1 && lanes.count_ones() == HALF as u32 => {
            for (lane, value) in registers.half_mut(dsts[0], SIDE).iter_mut().enumerate() {
                *value = words(pattern.offsets[SIDE * HALF + lane])[0];
            }
        }
        _ => {
            for lane in each(lanes) {
                for (word, &dst) in words(pattern.offsets[lane]).into_iter().zip(dsts) {
                    registers.half_mut(dst, SIDE)[lane % HALF] = word;
                }
            }
        }
    }
}

#[inline(always)]
unsafe fn store<const UNIT: u8, const WORDS: usize>(
    registers: &Registers,
    operands: &Operands,
    pattern: &Pattern,
    start: *mut u8,
    first_turn: usize,
) {
    let (mut rest, rows): (_, [_; WORDS]) =
        (pattern.mask, std::array::from_fn(|word| registers.row(operands.values[word])));
    for (half, shape) in pattern.halves.into_iter().enumerate() {
        if let (Shape::Run(at), 4) = (shape, UNIT) {
            for index in 0..WORDS {
                let mut run = [0; HALF];
                for (place, word) in run.iter_mut().enumerate() {
                    let at = index * HALF + place;
                    *word = rows[at % WORDS][half * HALF + at / WORDS];
                }
                // SAFETY, here and below: a shape or an offset names bytes within the pattern's span.
                unsafe {
                    write(start, at as usize + 4 * HALF * index, std::mem::transmute::<[u32; HALF], Vector>(run))
                };
            }
            rest &= !(0xffff << (half * HALF));
        }
    }
    for lane in in_order(rest, first_turn) {
        let (at, words) = (pattern.offsets[lane] as usize, rows.map(|row| row[lane]));
        match (UNIT, WORDS) {
            (1, _) => unsafe { write(start, at, words[0] as u8) },
            (2, _) => unsafe { write(start, at, words[0] as u16) },
            (_, 2) => unsafe { write::<u64>(start, at, transmute_copy(&words)) },
            (_, 4) => unsafe { write::<Quad>(start, at, transmute_copy(&words)) },
            _ => unsafe { write(start, at, words[0]) },
        }
    }
}
