//! Moves a warp's data between rows and memory, in the way that its pattern allows.

use super::Window;
use super::pattern::{HALF, Pattern, Shape};
use warpsight_lanes::{LANES, Row, each};

pub trait Bytes {
    /// 1, 2 or 4 bytes.
    fn word(&self, at: u32, bytes: u8) -> u32;
    fn run(&self, at: u32) -> [u32; HALF];
}

pub trait BytesMut: Bytes {
    fn set_word(&mut self, at: u32, bytes: u8, value: u32);
    fn set_run(&mut self, at: u32, words: [u32; HALF]);
    /// Changes 4 or 8 bytes in one step, and returns their old value.
    fn update(&mut self, at: u32, wide: bool, change: impl Fn(u64) -> u64) -> u64;
}

#[inline(always)]
fn chunk<const N: usize>(memory: &[u8], at: u32) -> [u8; N] {
    memory[at as usize..at as usize + N].try_into().expect("the slice has N bytes")
}

impl Bytes for [u8] {
    #[inline(always)]
    fn word(&self, at: u32, bytes: u8) -> u32 {
        match bytes {
            1 => self[at as usize].into(),
            2 => u16::from_le_bytes(chunk(self, at)).into(),
            _ => u32::from_le_bytes(chunk(self, at)),
        }
    }

    #[inline(always)]
    fn run(&self, at: u32) -> [u32; HALF] {
        let (run, mut words) = (chunk::<{ 4 * HALF }>(self, at), [0; HALF]);
        for (word, bytes) in words.iter_mut().zip(run.as_chunks().0) {
            *word = u32::from_le_bytes(*bytes);
        }
        words
    }
}

impl BytesMut for [u8] {
    #[inline(always)]
    fn set_word(&mut self, at: u32, bytes: u8, value: u32) {
        let at = at as usize;
        match bytes {
            1 => self[at] = value as u8,
            2 => self[at..at + 2].copy_from_slice(&(value as u16).to_le_bytes()),
            _ => self[at..at + 4].copy_from_slice(&value.to_le_bytes()),
        }
    }

    #[inline(always)]
    fn set_run(&mut self, at: u32, words: [u32; HALF]) {
        for (bytes, word) in self[at as usize..at as usize + 4 * HALF].as_chunks_mut().0.iter_mut().zip(words) {
            *bytes = word.to_le_bytes();
        }
    }

    #[inline(always)]
    fn update(&mut self, at: u32, wide: bool, change: impl Fn(u64) -> u64) -> u64 {
        let old = if wide { u64::from_le_bytes(chunk(self, at)) } else { self.word(at, 4).into() };
        let new = change(old);
        self.set_word(at, 4, new as u32);
        if wide {
            self.set_word(at + 4, 4, (new >> 32) as u32);
        }
        old
    }
}

/// The memory under an access, for an observer to look at.
#[derive(Clone, Copy)]
pub enum Contents<'a> {
    Global(Window<'a>),
    Shared(&'a [u8]),
    Private,
}

impl Contents<'_> {
    pub fn read(&self, at: u32, bytes: u8) -> Option<u32> {
        match self {
            Contents::Global(window) => Some(window.word(at, bytes)),
            Contents::Shared(memory) => Some(memory.word(at, bytes)),
            Contents::Private => None,
        }
    }
}

/// Loads `WORDS` words a lane, or fewer than 4 `bytes`. Idle lanes get any value.
#[inline(always)]
pub fn load<const WORDS: usize>(memory: &(impl Bytes + ?Sized), pattern: &Pattern, bytes: u8) -> [Row; WORDS] {
    let mut rows = [Row::ZERO; WORDS];
    for (half, shape) in pattern.halves.into_iter().enumerate() {
        let first = half * HALF;
        match shape {
            Shape::Run(start) if bytes >= 4 => {
                let mut runs = [[0; HALF]; WORDS];
                for (index, run) in runs.iter_mut().enumerate() {
                    *run = memory.run(start + (4 * HALF * index) as u32);
                }
                for (word, row) in rows.iter_mut().enumerate() {
                    for lane in 0..HALF {
                        row[first + lane] = runs.as_flattened()[lane * WORDS + word];
                    }
                }
            }
            Shape::Same(at) => {
                for (word, row) in rows.iter_mut().enumerate() {
                    row.0[first..first + HALF].fill(memory.word(at + 4 * word as u32, bytes));
                }
            }
            _ => {
                for lane in first..first + HALF {
                    for (word, row) in rows.iter_mut().enumerate() {
                        row[lane] = memory.word(pattern.offsets[lane] + 4 * word as u32, bytes);
                    }
                }
            }
        }
    }
    rows
}

/// Where lanes collide, the last to take its turn wins.
#[inline(always)]
pub fn store<const WORDS: usize>(
    memory: &mut (impl BytesMut + ?Sized),
    pattern: &Pattern,
    bytes: u8,
    rows: &[Row; WORDS],
    first_turn: usize,
) {
    let mut rest = pattern.mask;
    for (half, shape) in pattern.halves.into_iter().enumerate() {
        if let (Shape::Run(start), 4..) = (shape, bytes) {
            for index in 0..WORDS {
                let mut run = [0; HALF];
                for (place, word) in run.iter_mut().enumerate() {
                    let at = index * HALF + place;
                    *word = rows[at % WORDS][half * HALF + at / WORDS];
                }
                memory.set_run(start + (4 * HALF * index) as u32, run);
            }
            rest &= !(0xffff << (half * HALF));
        }
    }
    for lane in in_order(rest, first_turn) {
        for (word, row) in rows.iter().enumerate() {
            memory.set_word(pattern.offsets[lane] + 4 * word as u32, bytes, row[lane]);
        }
    }
}

/// The lanes of `mask`, in a round that starts at lane `first_turn`.
#[inline(always)]
pub fn in_order(mask: u32, first_turn: usize) -> impl Iterator<Item = usize> {
    each(mask.rotate_right(first_turn as u32)).map(move |lane| (lane + first_turn) % LANES)
}
