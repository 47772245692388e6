//! A warp's registers, and where each operand lives.
//!
//! Every operand is a row of 32 values. Uniform registers are rows with equal lanes. Immediates
//! and constant-bank words are rows in a pool that is filled once per launch. So one handler
//! serves every form of an instruction, on both datapaths.

use crate::provenance::{Constant, constant_at};
use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use warpsight_lanes::{ALL, Mask, Row};
use warpsight_sass::isa::{Pred, Reg, Value};

/// A row to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Slot {
    /// In bytes, as is a [`Dst`]'s.
    pub offset: u32,
    pub pooled: bool,
}

/// A row to write.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dst {
    offset: u32,
    /// All lanes for a uniform register, which is written whole.
    always: Mask,
}

impl Dst {
    pub fn slot(self) -> Slot {
        Slot { offset: self.offset, pooled: false }
    }

    #[inline(always)]
    pub fn always(self) -> Mask {
        self.always
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PredIn {
    index: u8,
    flip: Mask,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct PredOut {
    index: u8,
    always: Mask,
}

const ROW_BYTES: u32 = size_of::<Row>() as u32;
/// Writes to `RZ` and `PT` land here.
const DISCARDED_ROW: u32 = 0;
const DISCARDED_PREDICATE: u8 = Pred::COUNT as u8 - 1;

impl From<Pred> for PredIn {
    fn from(pred: Pred) -> Self {
        PredIn { index: pred.index, flip: if pred.negated { ALL } else { 0 } }
    }
}

impl From<Pred> for PredOut {
    fn from(pred: Pred) -> Self {
        let index = if pred.is_constant() { DISCARDED_PREDICATE } else { pred.index };
        PredOut { index, always: if index >= Pred::FIRST_UNIFORM { ALL } else { 0 } }
    }
}

/// Gives rows to the registers and constants that a kernel really uses.
#[derive(Default)]
pub(crate) struct Layout {
    registers: HashMap<Reg, u32>,
    pool_indices: HashMap<Value, u32>,
    pub pool: Vec<Value>,
    /// The constants that have been asked for since this was last taken.
    pub constants: Vec<Constant>,
}

impl Layout {
    pub fn slot(&mut self, value: Value) -> Slot {
        if let Value::Constant { bank, offset } = value {
            self.constants.push(constant_at(bank, offset));
        }
        match value {
            Value::Reg(reg) if reg != Reg::Zero => Slot { offset: self.dst(reg).offset, pooled: false },
            _ => {
                let index = *self.pool_indices.entry(value).or_insert_with(|| {
                    self.pool.push(value);
                    self.pool.len() as u32 - 1
                });
                Slot { offset: index * ROW_BYTES, pooled: true }
            }
        }
    }

    pub fn forget_constants_from(&mut self, first: usize) {
        for value in &mut self.pool[first..] {
            self.pool_indices.remove(&std::mem::replace(value, Value::Immediate(0)));
        }
    }

    pub fn reg(&mut self, reg: Reg) -> Slot {
        self.slot(Value::Reg(reg))
    }

    pub fn dst(&mut self, reg: Reg) -> Dst {
        let next = self.registers.len() as u32 + 1;
        let index = if reg == Reg::Zero { DISCARDED_ROW } else { *self.registers.entry(reg).or_insert(next) };
        Dst { offset: index * ROW_BYTES, always: if matches!(reg, Reg::Uniform(_)) { ALL } else { 0 } }
    }

    pub fn existing_dst(&self, reg: Reg) -> Option<Dst> {
        Some(Dst { offset: self.registers.get(&reg)? * ROW_BYTES, always: 0 })
    }

    pub fn wide_dst(&mut self, reg: Reg) -> [Dst; 2] {
        [0, 1].map(|word| self.dst(reg.plus(word)))
    }
}

/// Its rows are reached unchecked. A [`Layout`] only grows, every slot comes from one, and a program's steps run only
/// on registers that were made for its finished layout.
pub(crate) struct Registers {
    rows: Box<[Row]>,
    pool: Arc<[Row]>,
    predicates: [Mask; Pred::COUNT],
}

impl Registers {
    pub const PREDICATES_OFFSET: usize = std::mem::offset_of!(Registers, predicates);

    pub fn new(layout: &Layout, pool: Arc<[Row]>) -> Self {
        assert_eq!(pool.len(), layout.pool.len());
        let mut predicates = [0; Pred::COUNT];
        predicates[usize::from(Pred::TRUE.index)] = ALL;
        Registers { rows: vec![Row::ZERO; layout.registers.len() + 1].into(), pool, predicates }
    }

    /// Of its rows and of the pool, for compiled code.
    #[inline(always)]
    pub fn addresses(&mut self) -> (*mut Row, *const Row) {
        (self.rows.as_mut_ptr(), self.pool.as_ptr())
    }

    pub fn hash_state(&self, hasher: &mut impl Hasher) {
        self.rows.iter().for_each(|row| row.0.hash(hasher));
        self.predicates.hash(hasher);
    }

    #[inline(always)]
    pub fn row(&self, slot: Slot) -> &Row {
        let rows: &[Row] = if slot.pooled { &self.pool } else { &self.rows };
        debug_assert!(slot.offset < size_of_val(rows) as u32);
        // SAFETY: as the type says.
        unsafe { &*rows.as_ptr().byte_add(slot.offset as usize) }
    }

    #[inline(always)]
    fn row_mut(&mut self, dst: Dst) -> &mut Row {
        debug_assert!(dst.offset < size_of_val(&*self.rows) as u32);
        // SAFETY: as the type says.
        unsafe { &mut *self.rows.as_mut_ptr().byte_add(dst.offset as usize) }
    }

    #[inline(always)]
    pub fn half_mut(&mut self, dst: Dst, side: usize) -> &mut [u32; 16] {
        &mut self.row_mut(dst).0.as_chunks_mut().0[side]
    }

    #[inline(always)]
    pub fn write(&mut self, dst: Dst, mask: Mask, value: Row) {
        let (row, mask) = (self.row_mut(dst), mask | dst.always);
        if mask == ALL {
            *row = value;
        } else {
            std::hint::cold_path();
            *row = value.select(mask, row);
        }
    }

    #[inline(always)]
    pub fn test(&self, pred: PredIn) -> Mask {
        self.predicates[usize::from(pred.index) % Pred::COUNT] ^ pred.flip
    }

    #[inline(always)]
    pub fn set(&mut self, pred: PredOut, mask: Mask, value: Mask) {
        let (bits, mask) = (&mut self.predicates[usize::from(pred.index) % Pred::COUNT], mask | pred.always);
        *bits = value & mask | *bits & !mask;
    }
}

/// Lets an observer read a warp's registers.
#[derive(Clone, Copy)]
pub struct WarpView<'a> {
    pub(crate) registers: &'a Registers,
    pub(crate) layout: &'a Layout,
}

impl WarpView<'_> {
    /// `None` if the kernel never uses it.
    pub fn value(&self, value: Value) -> Option<&Row> {
        match value {
            Value::Reg(reg) if reg != Reg::Zero => self.registers.rows.get(*self.layout.registers.get(&reg)? as usize),
            _ => self.registers.pool.get(*self.layout.pool_indices.get(&value)? as usize),
        }
    }

    /// Every immediate and constant that the kernel names, with its value.
    pub fn constants(&self) -> impl Iterator<Item = (Value, u32)> {
        self.layout.pool.iter().zip(self.registers.pool.iter()).map(|(&value, row)| (value, row[0]))
    }

    pub fn predicate(&self, pred: Pred) -> Mask {
        self.registers.test(pred.into())
    }
}
