//! A warp's registers, and where each operand lives.
//!
//! Every operand is a row of 32 values. Uniform registers are rows with equal lanes. Immediates
//! and constant-bank words are rows in a pool that is filled once per launch. So one handler
//! serves every form of an instruction, on both datapaths.

use std::collections::HashMap;
use std::sync::Arc;
use warpsight_lanes::{ALL, Mask, Row};
use warpsight_sass::isa::{Pred, Reg, Value};

/// A row to read.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slot {
    index: u32,
    pooled: bool,
}

/// A row to write.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dst {
    index: u32,
    /// All lanes for a uniform register, which is written whole.
    always: Mask,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct PredIn {
    index: u8,
    flip: Mask,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct PredOut {
    index: u8,
    always: Mask,
}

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
}

impl Layout {
    pub fn slot(&mut self, value: Value) -> Slot {
        match value {
            Value::Reg(reg) if reg != Reg::Zero => Slot { index: self.dst(reg).index, pooled: false },
            _ => {
                let index = *self.pool_indices.entry(value).or_insert_with(|| {
                    self.pool.push(value);
                    self.pool.len() as u32 - 1
                });
                Slot { index, pooled: true }
            }
        }
    }

    pub fn forget_constants_from(&mut self, first: usize) {
        for value in self.pool.drain(first..) {
            self.pool_indices.remove(&value);
        }
    }

    pub fn reg(&mut self, reg: Reg) -> Slot {
        self.slot(Value::Reg(reg))
    }

    pub fn dst(&mut self, reg: Reg) -> Dst {
        let next = self.registers.len() as u32 + 1;
        let index = if reg == Reg::Zero { DISCARDED_ROW } else { *self.registers.entry(reg).or_insert(next) };
        Dst { index, always: if matches!(reg, Reg::Uniform(_)) { ALL } else { 0 } }
    }

    pub fn existing_dst(&self, reg: Reg) -> Option<Dst> {
        Some(Dst { index: *self.registers.get(&reg)?, always: 0 })
    }

    pub fn wide_dst(&mut self, reg: Reg) -> [Dst; 2] {
        [0, 1].map(|word| self.dst(reg.plus(word)))
    }
}

pub(crate) struct Registers {
    rows: Box<[Row]>,
    pool: Arc<[Row]>,
    predicates: [Mask; Pred::COUNT],
}

impl Registers {
    pub fn new(layout: &Layout, pool: Arc<[Row]>) -> Self {
        let mut predicates = [0; Pred::COUNT];
        predicates[usize::from(Pred::TRUE.index)] = ALL;
        Registers { rows: vec![Row::ZERO; layout.registers.len() + 1].into(), pool, predicates }
    }

    #[inline(always)]
    pub fn row(&self, slot: Slot) -> &Row {
        let rows: &[Row] = if slot.pooled { &self.pool } else { &self.rows };
        &rows[slot.index as usize]
    }

    #[inline(always)]
    pub fn write(&mut self, dst: Dst, mask: Mask, value: Row) {
        let (row, mask) = (&mut self.rows[dst.index as usize], mask | dst.always);
        if mask == ALL {
            *row = value;
        } else {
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

    pub fn predicate(&self, pred: Pred) -> Mask {
        self.registers.test(pred.into())
    }
}
