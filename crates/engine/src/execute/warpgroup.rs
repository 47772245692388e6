//! `wgmma`. Each warp makes its 16 rows as it issues the instruction. The four meet where they wait for the results,
//! so that none can hand a buffer back while another has yet to read it.

use super::Machine;
use super::staging::{Move, Staging};
use super::warp::Warp;
use crate::compute::dot::{COLUMNS, DEPTH_WORDS, Factor, ROWS, Words};
use crate::compute::matrix::{accumulate, dsts, fragment, slots};
use crate::registers::{Dst, Layout, Slot};
use crate::tensor_map::swizzled;
use crate::{At, Observer, Sync};
use warpsight_lanes::{ALL, LANES, Mask, Row};
use warpsight_sass::isa::{Action, GroupMultiply, MemoryOp, Reg, Route, Space};

pub const WARPS_IN_GROUP: usize = 4;

pub(crate) struct GroupStep {
    op: GroupMultiply,
    dst: Vec<Dst>,
    a: Option<Vec<Slot>>,
    c: Vec<Slot>,
    descriptors: Vec<Slot>,
}

impl GroupStep {
    pub fn new(op: GroupMultiply, l: &mut Layout) -> Self {
        let [a_words, _, c_words] = op.product.registers();
        let (dst, c, descriptors) = (dsts(op.dst, c_words, l), slots(op.c, c_words, l), slots(op.descriptors, 4, l));
        GroupStep { op, dst, a: op.a.map(|a| slots(a, a_words, l)), c, descriptors }
    }
}

/// Where a matrix lies in shared memory, as the PTX manual's matrix descriptor has it.
#[derive(Clone, Copy)]
struct Matrix {
    start: u32,
    leading: u32,
    stride: u32,
    first_row: u32,
    /// The width of the swizzle, or 16 with none.
    span: u32,
    transposed: bool,
}

impl Matrix {
    fn new([low, high]: [u32; 2], transposed: bool) -> Matrix {
        let [start, leading, stride] = [low, low >> 16, high].map(|field| (field & 0x3fff) << 4);
        Matrix {
            start,
            leading,
            stride,
            first_row: high >> 17 & 7,
            span: [16, 128, 64, 32][high as usize >> 30],
            transposed,
        }
    }

    /// Eight rows of A or columns of B lie in 16 pieces of 16 bytes: each a half of one, or if transposed a term of all.
    fn piece(&self, eight: u32, piece: u32) -> u32 {
        let (within, half, across) = (piece % 8 * self.span, piece / 8, self.span / 16);
        let offset = match (self.transposed, across) {
            (_, 1) => eight * self.stride + half * self.leading,
            (false, _) => eight * self.stride + half * 16,
            (true, _) => eight % across * 16 + eight / across * self.leading + half * self.stride,
        };
        swizzled(self.start + offset + within, self.span, self.first_row)
    }

    fn words(&self, pieces: &[Row; 4]) -> Words<ROWS> {
        std::array::from_fn(|line| {
            let (first, line) = (line / 8 * 16, line % 8);
            let term = |term: usize| pieces[line / 2][first + term] >> (line % 2 * 16) & 0xffff;
            std::array::from_fn::<_, DEPTH_WORDS, _>(|word| match self.transposed {
                true => term(2 * word) | term(2 * word + 1) << 16,
                false => pieces[word % 4][first + word / 4 * 8 + line],
            })
        })
    }
}

impl<O: Observer> Machine<'_, O> {
    pub(super) fn multiply_in_group(
        &mut self,
        warp: &mut Warp,
        at: At,
        staging: &Staging,
        step: &GroupStep,
        lanes: Mask,
    ) {
        let GroupMultiply { product, negated, transposed, adds_c, .. } = &step.op;
        let word = |index: usize| warp.registers.row(step.descriptors[index])[0];
        let [a, b] = [0, 1].map(|side| Matrix::new([word(2 * side), word(2 * side + 1)], transposed[side]));
        let adds_c = warp.registers.test((*adds_c).into()) != 0;
        self.issuer = warpsight_lanes::first(lanes);
        let a = match &step.a {
            Some(slots) => fragment(&warp.registers, slots, ROWS),
            None => self.read_matrix(warp, at, staging, &a, 2 * (at.warp % WARPS_IN_GROUP), 2),
        };
        let (a, tiles) = (Factor::new(product, 0, a, negated[0]), product.columns / COLUMNS);
        let per_tile = step.dst.len() / tiles;
        for first in (0..tiles).step_by(2) {
            let words = self.read_matrix(warp, at, staging, &b, first, (tiles - first).min(2));
            for (tile, &words) in (first..tiles).zip(words.as_chunks::<COLUMNS>().0) {
                let (b, own) = (Factor::new(product, 1, words, negated[1]), tile * per_tile..(tile + 1) * per_tile);
                let c = if adds_c { &step.c[own.clone()] } else { &[] };
                accumulate(&mut warp.registers, lanes, product, (&a, &b), c, &step.dst[own]);
            }
        }
        if step.op.ends_batch {
            self.observer.synchronized(at, Sync::ProductsEnded);
        }
    }

    /// One or two `eights` of rows or columns.
    fn read_matrix(
        &mut self,
        warp: &mut Warp,
        at: At,
        staging: &Staging,
        matrix: &Matrix,
        first: usize,
        eights: usize,
    ) -> Words<ROWS> {
        let addresses = Row::from_fn(|lane| matrix.piece((first + lane / 16) as u32, lane as u32 % 16));
        let action = Action::Load { dst: Reg::Zero, signed: false };
        let op = MemoryOp { action, ..MemoryOp::staged(Space::Shared, false, 16, Route::Bulk) };
        self.stage(warp, at, staging, &Move::shared(op, ALL >> (LANES - 16 * eights), addresses));
        matrix.words(&staging.data(&warp.registers))
    }
}
