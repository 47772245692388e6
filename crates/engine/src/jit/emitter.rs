//! Writes the AVX-512 code of one run. A row is two vectors, and a predicate two mask registers or one integer.
//!
//! Every result is stored at once, and is also kept for later instructions. What is kept is right in the active lanes.

use super::{Surroundings, run_handler};
use crate::compute::next_word;
use crate::execute::IndexStep;
use crate::registers::{Dst, Layout, Registers, Slot};
use iced_x86::Code::{self, *};
use iced_x86::Register::{
    self, EAX, ECX, ESI, K1, K2, K3, K4, K5, K6, K7, R8, R9, R9D, R10, R10D, R11D, RAX, RCX, RDI, RDX, RSI, ZMM0, ZMM1,
};
use iced_x86::{Encoder, IcedError, Instruction, MemoryOperand, RoundingControl};
use std::mem::offset_of;
use warpsight_lanes::Row;
use warpsight_sass::isa::{Logic, Pred, Reg, Src, Test, Value};

/// The arguments of [`super::Entry`].
const ROWS: Register = RDI;
const POOL: Register = RSI;
const REGISTERS: Register = RDX;
const ACTIVE: Register = ECX;
const SURROUNDINGS: Register = R8;
/// The active lanes in which the guard holds.
const ENABLED: Register = R9D;
/// An odd number of them, so that the stack is aligned for a call.
const SAVED: [Register; 7] = [RDI, RSI, RDX, RCX, R8, R9, RAX];

/// The outcome of a test, a bit a lane. The others hold such bits for a moment.
pub const OUTCOME: Register = EAX;
pub const SPARE: Register = R10D;
const OPERAND: Register = R11D;

pub type Masks = [Register; 2];
pub const TESTED: Masks = [K1, K2];
pub const CARRIED: Masks = [K3, K4];
const ACTIVE_MASKS: Masks = [K5, K6];
const EVEN_LANES: Register = K7;

const PAIRS: usize = 16;
const VECTOR_BYTES: u32 = 64;

/// A row in the CPU's registers.
#[derive(Clone, Copy)]
pub struct Vectors([Register; 2]);

pub struct Emitter<'a> {
    layout: &'a mut Layout,
    encoder: Encoder,
    is_whole_warp: bool,
    is_guarded: bool,
    has_active_masks: bool,
    /// By pair of vectors. The oldest is taken next, and no instruction uses so many that it loses its own.
    last_used: [u32; PAIRS],
    kept: Vec<(Slot, Vectors)>,
    time: u32,
}

fn at(base: Register, offset: usize) -> MemoryOperand {
    MemoryOperand::with_base_displ(base, offset as i64)
}

fn predicate_place(pred: Pred) -> MemoryOperand {
    at(REGISTERS, Registers::PREDICATES_OFFSET + 4 * usize::from(pred.index))
}

fn pair_of(vectors: Vectors) -> usize {
    (vectors.0[0] as usize - ZMM0 as usize) / 2
}

impl<'a> Emitter<'a> {
    pub fn new(layout: &'a mut Layout, is_whole_warp: bool) -> Self {
        Emitter {
            layout,
            encoder: Encoder::new(64),
            is_whole_warp,
            is_guarded: false,
            has_active_masks: false,
            last_used: [0; PAIRS],
            kept: Vec::new(),
            time: 0,
        }
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.put(Ok(Instruction::with(VEX_Vzeroupper)));
        self.put(Ok(Instruction::with(Retnq)));
        self.encoder.take_buffer()
    }

    fn put(&mut self, instruction: Result<Instruction, IcedError>) {
        self.put_masked(instruction, Register::None);
    }

    fn put_masked(&mut self, instruction: Result<Instruction, IcedError>, mask: Register) {
        let mut instruction = instruction.expect("the operands suit the instruction");
        instruction.set_op_mask(mask);
        self.encoder.encode(&instruction, 0).expect("the instruction can be encoded");
    }

    fn put_rounded(&mut self, mut instruction: Result<Instruction, IcedError>, rounding: RoundingControl) {
        instruction.iter_mut().for_each(|instruction| instruction.set_rounding_control(rounding));
        self.put(instruction);
    }

    fn used(&mut self, vectors: Vectors) -> [Register; 2] {
        self.time += 1;
        self.last_used[pair_of(vectors)] = self.time;
        vectors.0
    }

    fn fresh(&mut self) -> Vectors {
        let pair = (0..PAIRS).min_by_key(|&pair| self.last_used[pair]).unwrap_or_default();
        self.kept.retain(|&(_, vectors)| pair_of(vectors) != pair);
        let vectors = Vectors([ZMM0 + 2 * pair as u32, ZMM1 + 2 * pair as u32]);
        self.used(vectors);
        vectors
    }

    // Rows.

    pub fn read(&mut self, value: Value) -> Vectors {
        let slot = self.layout.slot(value);
        self.read_slot(slot)
    }

    /// Without its negation or other changes.
    pub fn plain(&mut self, src: Src) -> Vectors {
        self.read(src.value)
    }

    pub fn constant(&mut self, bits: u32) -> Vectors {
        self.read(Value::Immediate(bits))
    }

    fn read_slot(&mut self, slot: Slot) -> Vectors {
        if let Some(&(_, vectors)) = self.kept.iter().find(|(known, _)| *known == slot) {
            self.used(vectors);
            return vectors;
        }
        let offset = slot.offset as usize;
        let vectors = if slot.pooled { self.broadcast(at(POOL, offset)) } else { self.load(ROWS, offset) };
        self.kept.push((slot, vectors));
        vectors
    }

    fn load(&mut self, base: Register, offset: usize) -> Vectors {
        let vectors = self.fresh();
        for (half, vector) in vectors.0.into_iter().enumerate() {
            let place = at(base, offset + half * VECTOR_BYTES as usize);
            self.put(Instruction::with2(EVEX_Vmovdqa32_zmm_k1z_zmmm512, vector, place));
        }
        vectors
    }

    fn broadcast(&mut self, word: MemoryOperand) -> Vectors {
        let [vector, _] = self.fresh().0;
        self.put(Instruction::with2(EVEX_Vpbroadcastd_zmm_k1z_xmmm32, vector, word));
        Vectors([vector; 2])
    }

    pub fn write(&mut self, dst: Reg, value: Vectors) {
        if dst != Reg::Zero {
            let dst = self.layout.dst(dst);
            self.write_row(dst, value);
        }
    }

    /// It changes [`TESTED`].
    fn write_row(&mut self, dst: Dst, mut value: Vectors) {
        self.used(value);
        if self.is_guarded {
            let old = self.read_slot(dst.slot());
            self.split(ENABLED, TESTED);
            value = self.select(TESTED, value, old);
        }
        let is_whole = self.is_whole_warp || dst.always() != 0;
        if !is_whole && !std::mem::replace(&mut self.has_active_masks, true) {
            self.split(ACTIVE, ACTIVE_MASKS);
        }
        for (half, vector) in value.0.into_iter().enumerate() {
            let place = at(ROWS, (dst.slot().offset + half as u32 * VECTOR_BYTES) as usize);
            let mask = if is_whole { Register::None } else { ACTIVE_MASKS[half] };
            self.put_masked(Instruction::with2(EVEX_Vmovdqa32_zmmm512_k1z_zmm, place, vector), mask);
        }
        self.kept.retain(|(known, _)| *known != dst.slot());
        self.kept.push((dst.slot(), value));
    }

    pub fn copy(&mut self, dst: Reg, first: Value, words: usize) {
        let sources = std::iter::successors(Some(first), |&value| Some(next_word(value))).take(words);
        let values: Vec<_> = sources.map(|value| self.read(value)).collect();
        values.into_iter().enumerate().for_each(|(word, value)| self.write(dst.plus(word), value));
    }

    pub fn read_index(&mut self, step: &IndexStep) {
        let of_block = |word: u8| at(SURROUNDINGS, offset_of!(Surroundings, block) + 4 * usize::from(word));
        let (dst, value) = match *step {
            IndexStep::Thread(dst, axis) => {
                self.put(Instruction::with2(
                    Mov_r64_rm64,
                    RAX,
                    at(SURROUNDINGS, offset_of!(Surroundings, thread_indices)),
                ));
                (dst, self.load(RAX, usize::from(axis) * size_of::<Row>()))
            }
            IndexStep::Block(dst, axis) => (dst, self.broadcast(of_block(axis))),
            IndexStep::BlockInCluster(dst) => (dst, self.broadcast(of_block(3))),
        };
        self.write_row(dst, value);
    }

    // Arithmetic. Each result gets registers of its own.

    fn each_half(&mut self, inputs: &[Vectors], mut emit: impl FnMut(&mut Self, Register, usize)) -> Vectors {
        inputs.iter().for_each(|&input| _ = self.used(input));
        let result = self.fresh();
        (0..2).for_each(|half| emit(self, result.0[half], half));
        result
    }

    pub fn unary(&mut self, code: Code, a: Vectors) -> Vectors {
        self.each_half(&[a], |e, result, half| e.put(Instruction::with2(code, result, a.0[half])))
    }

    pub fn convert(&mut self, code: Code, a: Vectors, rounding: RoundingControl) -> Vectors {
        self.each_half(&[a], |e, result, half| e.put_rounded(Instruction::with2(code, result, a.0[half]), rounding))
    }

    pub fn binary(&mut self, code: Code, a: Vectors, b: Vectors) -> Vectors {
        self.each_half(&[a, b], |e, result, half| e.put(Instruction::with3(code, result, a.0[half], b.0[half])))
    }

    pub fn with_constant(&mut self, code: Code, a: Vectors, bits: u32) -> Vectors {
        self.used(a);
        let constant = self.constant(bits);
        self.binary(code, a, constant)
    }

    /// A shift by 32 or more leaves nothing, or the sign.
    pub fn shift(&mut self, code: Code, a: Vectors, by: u32) -> Vectors {
        if by == 0 {
            return a;
        }
        self.each_half(&[a], |e, result, half| e.put(Instruction::with3(code, result, a.0[half], by)))
    }

    pub fn select(&mut self, masks: Masks, chosen: Vectors, other: Vectors) -> Vectors {
        self.each_half(&[chosen, other], |e, result, half| {
            let blend =
                Instruction::with3(EVEX_Vpblendmd_zmm_k1z_zmm_zmmm512b32, result, other.0[half], chosen.0[half]);
            e.put_masked(blend, masks[half]);
        })
    }

    /// Adds 1 in the lanes of `masks`.
    pub fn increment(&mut self, masks: Masks, a: Vectors) -> Vectors {
        self.used(a);
        let one = self.constant(1);
        self.each_half(&[a, one], |e, result, half| {
            e.put(Instruction::with2(EVEX_Vmovdqa32_zmm_k1z_zmmm512, result, a.0[half]));
            let add = Instruction::with3(EVEX_Vpaddd_zmm_k1z_zmm_zmmm512b32, result, a.0[half], one.0[half]);
            e.put_masked(add, masks[half]);
        })
    }

    pub fn logic(&mut self, [a, b, c]: [Vectors; 3], table: u8) -> Vectors {
        self.each_half(&[a, b, c], |e, result, half| {
            let code = EVEX_Vpternlogd_zmm_k1z_zmm_zmmm512b32_imm8;
            e.put(Instruction::with2(EVEX_Vmovdqa32_zmm_k1z_zmmm512, result, a.0[half]));
            e.put(Instruction::with4(code, result, b.0[half], c.0[half], u32::from(table)));
        })
    }

    pub fn multiply_add(&mut self, [a, b, c]: [Vectors; 3], rounding: RoundingControl) -> Vectors {
        self.each_half(&[a, b, c], |e, result, half| {
            e.put(Instruction::with2(EVEX_Vmovdqa32_zmm_k1z_zmmm512, result, a.0[half]));
            let fused = Instruction::with3(EVEX_Vfmadd213ps_zmm_k1z_zmm_zmmm512b32_er, result, b.0[half], c.0[half]);
            e.put_rounded(fused, rounding);
        })
    }

    /// The high words of products. `code` multiplies the even lanes into 64 bits.
    pub fn high_product(&mut self, code: Code, a: Vectors, b: Vectors) -> Vectors {
        const ODD_WORDS: u32 = 0b11_11_01_01;
        let even = self.binary(code, a, b);
        let odd_a = self.shift(EVEX_Vpsrlq_zmm_k1z_zmmm512b64_imm8, a, 32);
        let odd_b = self.shift(EVEX_Vpsrlq_zmm_k1z_zmmm512b64_imm8, b, 32);
        let result = self.binary(code, odd_a, odd_b);
        self.put(Instruction::with2(Mov_r32_imm32, OPERAND, 0x5555));
        self.put(Instruction::with2(VEX_Kmovd_kr_r32, EVEN_LANES, OPERAND));
        for half in 0..2 {
            let merge =
                Instruction::with3(EVEX_Vpshufd_zmm_k1z_zmmm512b32_imm8, result.0[half], even.0[half], ODD_WORDS);
            self.put_masked(merge, EVEN_LANES);
        }
        result
    }

    // Predicates.

    pub fn compare(&mut self, masks: Masks, code: Code, a: Vectors, b: Vectors, relation: u32) {
        let (a, b) = (self.used(a), self.used(b));
        (0..2).for_each(|half| self.put(Instruction::with4(code, masks[half], a[half], b[half], relation)));
    }

    pub fn unite(&mut self, masks: Masks, more: Masks) {
        (0..2).for_each(|half| self.put(Instruction::with3(VEX_Korw_kr_kr_kr, masks[half], masks[half], more[half])));
    }

    /// It changes the masks.
    pub fn join(&mut self, [low, high]: Masks, bits: Register) {
        self.put(Instruction::with3(VEX_Kunpckwd_kr_kr_kr, low, high, low));
        self.put(Instruction::with2(VEX_Kmovd_r32_kr, bits, low));
    }

    fn split(&mut self, bits: Register, [low, high]: Masks) {
        self.put(Instruction::with2(VEX_Kmovd_kr_r32, low, bits));
        self.put(Instruction::with3(VEX_Kshiftrd_kr_kr_imm8, high, low, 16));
    }

    fn read_bits(&mut self, pred: Pred, bits: Register) {
        self.put(Instruction::with2(Mov_r32_rm32, bits, predicate_place(pred)));
        if pred.negated {
            self.put(Instruction::with1(Not_rm32, bits));
        }
    }

    pub fn read_predicate(&mut self, pred: Pred, masks: Masks) {
        self.read_bits(pred, OPERAND);
        self.split(OPERAND, masks);
    }

    pub fn combine(&mut self, bits: Register, logic: Logic, with: Pred) {
        let (code, neutral) = match logic {
            Logic::And => (And_r32_rm32, Pred::TRUE),
            Logic::Or => (Or_r32_rm32, Pred::FALSE),
            Logic::Xor => (Xor_r32_rm32, Pred::FALSE),
        };
        if with != neutral {
            self.read_bits(with, OPERAND);
            self.put(Instruction::with2(code, bits, OPERAND));
        }
    }

    /// In the lanes of [`SPARE`], replaces the outcome with a predicate.
    pub fn override_outcome(&mut self, pred: Pred) {
        self.read_bits(pred, OPERAND);
        self.put(Instruction::with2(Xor_r32_rm32, OPERAND, OUTCOME));
        self.put(Instruction::with2(And_r32_rm32, OPERAND, SPARE));
        self.put(Instruction::with2(Xor_r32_rm32, OUTCOME, OPERAND));
    }

    /// It changes `bits`.
    pub fn write_predicate(&mut self, dst: Pred, bits: Register) {
        if dst.is_constant() {
            return;
        }
        if dst.index >= Pred::FIRST_UNIFORM || self.is_whole_warp && !self.is_guarded {
            return self.put(Instruction::with2(Mov_rm32_r32, predicate_place(dst), bits));
        }
        self.put(Instruction::with2(Xor_r32_rm32, bits, predicate_place(dst)));
        self.put(Instruction::with2(And_r32_rm32, bits, self.enabled()));
        self.put(Instruction::with2(Xor_rm32_r32, predicate_place(dst), bits));
    }

    /// Sets a comparison's predicates from [`OUTCOME`]. The second gets the opposite outcome.
    pub fn conclude(&mut self, [first, second]: [Pred; 2], test: Test) {
        if !second.is_constant() {
            self.put(Instruction::with2(Mov_r32_rm32, SPARE, OUTCOME));
            self.put(Instruction::with1(Not_rm32, SPARE));
            self.combine(SPARE, test.logic, test.with);
        }
        self.combine(OUTCOME, test.logic, test.with);
        self.write_predicate(second, SPARE);
        self.write_predicate(first, OUTCOME);
    }

    // Guards and calls.

    fn enabled(&self) -> Register {
        if self.is_guarded { ENABLED } else { ACTIVE }
    }

    pub fn drop_guard(&mut self) {
        self.is_guarded = false;
    }

    /// Also adds the lanes in which it fails to the sums for the stretch of this number.
    pub fn take_guard(&mut self, guard: Pred, stretch: usize) {
        self.is_guarded = true;
        self.read_bits(guard, ENABLED);
        self.put(Instruction::with2(And_r32_rm32, ENABLED, ACTIVE));
        self.put(Instruction::with3(VEX_Andn_r32_r32_rm32, EAX, ENABLED, ACTIVE));
        self.put(Instruction::with2(Popcnt_r32_rm32, EAX, EAX));
        self.put(Instruction::with2(Mov_r64_rm64, R10, at(SURROUNDINGS, offset_of!(Surroundings, predicated_off))));
        self.put(Instruction::with2(Add_rm64_r64, at(R10, 16 * stretch), RAX));
        self.put(Instruction::with2(And_rm32_imm8, EAX, 31));
        self.put(Instruction::with2(Add_rm64_r64, at(R10, 16 * stretch + 8), RAX));
    }

    pub fn call_handler(&mut self, site: usize) {
        SAVED.into_iter().for_each(|register| self.put(Instruction::with1(Push_r64, register)));
        self.put(Instruction::with2(Mov_r64_rm64, RDI, SURROUNDINGS));
        self.put(Instruction::with2(Mov_r32_imm32, ESI, site as u32));
        self.put(Instruction::with2(Mov_r32_rm32, ECX, self.enabled()));
        self.put(Instruction::with2(Mov_r64_imm64, RAX, run_handler as *const () as u64));
        self.put(Instruction::with1(Call_rm64, RAX));
        SAVED.into_iter().rev().for_each(|register| self.put(Instruction::with1(Pop_r64, register)));
        self.kept.clear();
        self.has_active_masks = false;
    }
}
