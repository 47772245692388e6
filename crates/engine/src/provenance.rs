//! What a kernel's code alone says of a launch: where it may write, and whether loaded data steers it.

use crate::flow::{self, Marks, Rules};
use crate::{AllocationKind, DEVICE_ADDRESSES, Launch, Program};
use std::collections::BTreeSet;
use std::ops::Range;
use warpsight_sass::isa::{Action, FloatOp, Instruction, Op, Space};

const POINTER_BYTES: u16 = 8;
const NEAR_DEVICE_ADDRESSES: Range<u64> = DEVICE_ADDRESSES.start - (1 << 40)..DEVICE_ADDRESSES.end;
/// The mark of what may be a pointer from memory. The others stand for constants, several to a mark if need be.
const LOADED: Marks = 1 << 63;

/// Eight bytes of constant memory, such as a parameter, as a bank and an offset.
pub(crate) type Constant = (u8, u16);

pub(crate) fn constant_at(bank: u8, offset: u16) -> Constant {
    (bank, offset / POINTER_BYTES * POINTER_BYTES)
}

fn mark_of((_, offset): Constant) -> Marks {
    1 << (offset / POINTER_BYTES % 63)
}

struct Pointers<'a>(&'a Program);

impl Rules for Pointers<'_> {
    fn source(&self, site: usize) -> Marks {
        let constants = self.0.constants[site].iter().fold(0, |marks, &constant| marks | mark_of(constant));
        let loads_pointer = match self.0.code.sites[site].instruction.op {
            _ if constants != 0 => false,
            Op::Memory(op) => {
                let is_followed = matches!(op.space, Some(Space::Shared | Space::Local));
                !is_followed && !matches!(op.action, Action::Store { .. }) && op.bytes >= POINTER_BYTES as u8
            }
            Op::Copy(_) | Op::Texture(_) => true,
            _ => false,
        };
        if loads_pointer { LOADED } else { constants }
    }

    fn passes_on(&self, instruction: &Instruction) -> bool {
        matches!(instruction.op, Op::Integer(_) | Op::Exchange(_) | Op::Float(FloatOp::Select { .. }))
    }

    fn follows_predicates(&self) -> bool {
        false
    }
}

/// The constants from which its global stores' addresses may be computed, or `None` if they may come from anywhere.
fn store_bases(program: &Program) -> Option<BTreeSet<Constant>> {
    let reaching = flow::analyse(&program.code, &Pointers(program))?;
    let mut marks = 0;
    for (site, reaching) in program.code.sites.iter().zip(reaching) {
        let op = &site.instruction.op;
        if op
            .access(Some(Space::Global))
            .is_some_and(|op| op.writes() && matches!(op.space, None | Some(Space::Global)))
        {
            marks |= if let Op::Memory(_) = op { reaching.address } else { LOADED };
        }
    }
    let constants = program.constants.iter().flatten().copied();
    (marks & LOADED == 0).then(|| constants.filter(|&constant| marks & mark_of(constant) != 0).collect())
}

/// The allocations that a launch may write to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Targets {
    Any,
    /// Their starts. Every variable of a module is a target too.
    Only(BTreeSet<u64>),
}

impl Targets {
    pub fn include(&self, start: u64, kind: &AllocationKind) -> bool {
        match self {
            Targets::Only(starts) => starts.contains(&start) || matches!(kind, AllocationKind::Variable(_)),
            Targets::Any => true,
        }
    }
}

impl Launch<'_> {
    /// It is a forecast: a store far out of bounds, or through a pointer that was loaded in halves, can go elsewhere.
    pub fn targets(&self) -> Targets {
        let Some(bases) = self.program.store_bases.get_or_init(|| store_bases(self.program)) else {
            return Targets::Any;
        };
        let banks = self.constant_banks();
        let pointer = |&(bank, offset): &Constant| {
            Some(u64::from_le_bytes(*banks.get(usize::from(bank))?.get(offset.into()..)?.first_chunk()?))
        };
        let mut starts = BTreeSet::new();
        for pointer in bases.iter().filter_map(pointer) {
            match self.memory.nearest(pointer).filter(|allocation| allocation.distance(pointer) == 0) {
                Some(allocation) => _ = starts.insert(allocation.start),
                // It may be a buffer's address less its first index.
                None if NEAR_DEVICE_ADDRESSES.contains(&pointer) => return Targets::Any,
                None => {}
            }
        }
        Targets::Only(starts)
    }
}

struct Loads<'a>(&'a BTreeSet<usize>);

impl Rules for Loads<'_> {
    fn source(&self, site: usize) -> Marks {
        self.0.contains(&site).into()
    }

    fn passes_on(&self, _: &Instruction) -> bool {
        true
    }

    fn follows_predicates(&self) -> bool {
        true
    }
}

impl Program {
    /// Whether what these sites load can decide a branch, an address, or whether an access is made.
    pub fn is_steered_by(&self, loads: &BTreeSet<usize>) -> bool {
        let Some(reaching) = flow::analyse(&self.code, &Loads(loads)) else { return true };
        self.code.sites.iter().zip(reaching).any(|(site, reaching)| match &site.instruction.op {
            Op::Control(_) => reaching.guard | reaching.operands != 0,
            op => op.access(None).is_some() && reaching.guard | reaching.address != 0,
        })
    }
}
