//! Follows undefined values through a block's registers. A warp that has none costs nothing.

use super::tainted::Tainted;
use super::{Example, Found, From, Origin, logic, matrices, stack};
use crate::Tools;
use std::collections::HashMap;
use std::sync::atomic::AtomicU8;
use warpsight_engine::{At, Launch, WarpView};
use warpsight_lanes::{ALL, LANES, Mask, Row, first, has, mask_where};
use warpsight_sass::isa::{
    Action, ExchangeOp, FloatOp, Instruction, IntegerOp, Keep, MatrixOp, Op, Pred, Reg, Route, Src, Tiles,
};

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Taint {
    pub lanes: Mask,
    /// The lanes in which it is more than a copy.
    pub computed: Mask,
    /// The lanes in which it was read along with defined bytes, as padding is.
    pub incidental: Mask,
    /// A bit for each of the block's origins.
    pub origins: u64,
}

impl Taint {
    pub fn within(self, lanes: Mask) -> Taint {
        let origins = if self.lanes & lanes == 0 { 0 } else { self.origins };
        Taint {
            lanes: self.lanes & lanes,
            computed: self.computed & lanes,
            incidental: self.incidental & lanes,
            origins,
        }
    }

    pub fn or(self, other: Taint) -> Taint {
        let Taint { lanes, computed, incidental, origins } = other;
        Taint {
            lanes: self.lanes | lanes,
            computed: self.computed | computed,
            incidental: self.incidental | incidental,
            origins: self.origins | origins,
        }
    }

    pub fn computed(self) -> Taint {
        Taint { computed: self.lanes, ..self }
    }

    /// Each lane takes the taint of its source lane.
    pub fn gathered(self, source: impl Fn(usize) -> usize) -> Taint {
        let gather = |mask: Mask| mask_where(|lane| has(mask, source(lane)));
        Taint {
            lanes: gather(self.lanes),
            computed: gather(self.computed),
            incidental: gather(self.incidental),
            origins: self.origins,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    Reg(Reg),
    Pred(u8),
}

pub struct Tracker<'a> {
    pub(super) launch: &'a Launch<'a>,
    pub(super) tools: Tools,
    pub(super) marks: bool,
    pub found: Found,
    block: u64,
    registers: Vec<Tainted>,
    /// A bit for each warp that has a tainted register.
    tainted_warps: u32,
    origins: Vec<(Origin, Example)>,
    /// The words that the current store or shuffle takes.
    pub(super) outgoing: [Taint; 4],
    /// Which bytes of each shared word have been written.
    pub(super) shared_states: Vec<AtomicU8>,
    /// All of them, as of the last barrier, and how many stores have come since.
    pub(super) is_shared_written: bool,
    pub(super) shared_stores: u64,
    /// Shared words that hold an undefined value, as a taint of all lanes.
    pub(super) shared_taints: HashMap<u32, Taint>,
    /// By warp.
    pub(super) stacks: Vec<Vec<stack::Word>>,
    pub(super) stack_top: u32,
}

impl<'a> Tracker<'a> {
    pub fn new(launch: &'a Launch, tools: Tools, marks: bool) -> Self {
        Tracker {
            launch,
            tools,
            marks,
            found: Found::default(),
            block: 0,
            registers: vec![Tainted::default(); launch.warps_per_block()],
            tainted_warps: 0,
            origins: Vec::new(),
            outgoing: Default::default(),
            shared_states: bytemuck::zeroed_vec(launch.shared_limit() as usize / 4),
            is_shared_written: false,
            shared_stores: 0,
            shared_taints: HashMap::new(),
            stacks: vec![Vec::new(); launch.warps_per_block()],
            stack_top: launch.stack_range().end,
        }
    }

    pub fn start_block(&mut self, block: u64) {
        (self.block, self.tainted_warps) = (block, 0);
        self.registers.iter_mut().for_each(Tainted::clear);
        self.origins.clear();
        self.shared_states.iter_mut().for_each(|state| *state.get_mut() = 0);
        self.is_shared_written = false;
        self.shared_taints.clear();
        self.stacks.iter_mut().for_each(Vec::clear);
        // Cooperative groups clear their barriers bit by bit, from whatever is there.
        self.written_by_peer(self.launch.reserved_range());
    }

    #[inline(always)]
    pub fn follows(&self, warp: usize) -> bool {
        has(self.tainted_warps, warp)
    }

    /// The taint of a new undefined value. A block's 64th origin stands in for all later ones.
    pub(super) fn originate(&mut self, at: At, from: From, lanes: Mask, address: u64) -> Taint {
        let (origin, thread) = (Origin { site: at.site, from }, (at.warp * LANES + first(lanes)) as u32);
        let index = self.origins.iter().position(|(known, _)| *known == origin).unwrap_or_else(|| {
            self.origins.truncate(u64::BITS as usize - 1);
            self.origins.push((origin, Example { block: self.block, thread, address, used_at: 0 }));
            self.origins.len() - 1
        });
        Taint { lanes, origins: 1 << index, ..Taint::default() }
    }

    /// Notes a use of the value or, with `copied_to`, a copy of it into that allocation.
    pub(super) fn blame(&mut self, at: At, taint: Taint, copied_to: Option<u64>) {
        for (_, &(origin, example)) in
            self.origins.iter().enumerate().filter(|(index, _)| taint.origins >> index & 1 == 1)
        {
            self.found.add(
                (origin, copied_to),
                Example { used_at: at.site, ..example },
                taint.lanes.count_ones().into(),
            );
        }
    }

    #[inline(always)]
    pub(super) fn get(&self, warp: usize, place: Place) -> Taint {
        self.registers[warp].get(place)
    }

    pub(super) fn set(&mut self, warp: usize, place: Place, lanes: Mask, taint: Taint) {
        let uniform = matches!(place, Place::Reg(Reg::Uniform(_)) | Place::Pred(Pred::FIRST_UNIFORM..));
        let new = if uniform && lanes != 0 {
            taint.gathered(|_| first(lanes)).within(ALL)
        } else {
            self.get(warp, place).within(!lanes).or(taint.within(lanes))
        };
        let registers = &mut self.registers[warp];
        registers.set(place, new);
        self.tainted_warps = self.tainted_warps & !(1 << warp) | u32::from(!registers.is_empty()) << warp;
    }

    pub fn step(&mut self, at: At, active: Mask, enabled: Mask, view: WarpView) {
        let Instruction { guard, op, uses, .. } = &*self.launch.program.code.sites[at.site].instruction;
        self.forget_staged(at.warp);
        if let Op::Matrix(op) = *op {
            return self.step_matrix(at, op);
        }
        if !self.registers[at.warp].meets(guard, uses) {
            self.outgoing = Default::default();
            return;
        }
        let of_reg = |reg: Reg| self.get(at.warp, Place::Reg(reg)).within(enabled);
        let of_src = |src: Src| of_reg(src.reg().unwrap_or(Reg::Zero));
        let of_pred = |pred: &Pred| self.get(at.warp, Place::Pred(pred.index));
        let predicates =
            uses.predicate_reads.iter().map(of_pred).fold(Taint::default(), Taint::or).within(enabled).computed();
        let inputs = uses.reads.iter().map(|&reg| of_reg(reg)).fold(predicates, Taint::or).computed();
        let steering = of_pred(guard).within(active).computed();

        let (mut used, mut outgoing) = (Taint::default(), [Taint::default(); 4]);
        let result = match *op {
            Op::Integer(
                IntegerOp::Move { src, .. } | IntegerOp::MultiplyAdd { a: Src::ZERO, c: src, keep: Keep::Low, .. },
            ) => of_src(src),
            Op::Integer(IntegerOp::Select { a, b, take_a, .. }) | Op::Float(FloatOp::Select { a, b, take_a, .. }) => {
                let chosen = view.predicate(take_a);
                of_src(a).within(chosen).or(of_src(b).within(!chosen)).or(predicates)
            }
            Op::Integer(IntegerOp::Blackwell(warpsight_sass::isa::BlackwellOp::SelectLong {
                a, b, take_a, ..
            })) => {
                let (chosen, of_long) = (view.predicate(take_a), |[low, high]: [Src; 2]| of_src(low).or(of_src(high)));
                of_long(a).within(chosen).or(of_long(b).within(!chosen)).or(predicates)
            }
            // Bit-fields and bit masks on the stack are given their values a few bits at a time.
            Op::Integer(IntegerOp::Logic3 { .. }) if self.is_from_stack(inputs) => Taint::default(),
            // It packs fields, so the word is as defined as its best part.
            Op::Integer(IntegerOp::Permute { low, high, .. }) => {
                let undefined =
                    |src: Src| if src.reg().is_some_and(|reg| reg != Reg::Zero) { of_src(src).lanes } else { ALL };
                of_src(low).or(of_src(high)).within(undefined(low) & undefined(high))
            }
            Op::Memory(memory) if let Action::Store { src } = memory.action => {
                outgoing = [0, 1, 2, 3].map(|word| match memory.route {
                    Route::Tiles(tiles) => matrices::of_stored_word(tiles, word, |tile| of_reg(src.plus(tile))),
                    _ => of_reg(src.plus(word)),
                });
                used = steering.or(of_reg(memory.address.base)).or(of_reg(memory.address.uniform));
                Taint::default()
            }
            Op::Memory(_) | Op::Control(_) | Op::Copy(_) => {
                used = steering.or(inputs);
                Taint::default()
            }
            Op::Exchange(ExchangeOp::Shuffle { src, .. }) => {
                outgoing[0] = of_src(src);
                Taint::default()
            }
            Op::Exchange(_) => inputs.gathered(|_| first(inputs.lanes)),
            _ => inputs.within(!logic::settled_lanes(op, view, |src| of_src(src).lanes, |pred| of_pred(&pred).lanes)),
        };
        self.outgoing = outgoing;
        self.blame(at, used, None);
        let steered = if used.lanes == 0 { steering } else { Taint::default() };
        let written = uses
            .writes
            .iter()
            .map(|&reg| Place::Reg(reg))
            .chain(uses.predicate_writes.iter().map(|pred| Place::Pred(pred.index)));
        written.for_each(|place| self.set(at.warp, place, enabled | steered.lanes, result.or(steered)));
    }

    fn is_from_stack(&self, taint: Taint) -> bool {
        let mut origins = self.origins.iter().enumerate().filter(|(index, _)| taint.origins >> index & 1 == 1);
        origins.all(|(_, (origin, _))| origin.from == From::Local)
    }

    fn forget_staged(&mut self, warp: usize) {
        (0..4).for_each(|word| self.registers[warp].set(Place::Reg(Reg::STAGED.plus(word)), Taint::default()));
        self.tainted_warps &= !(u32::from(self.registers[warp].is_empty()) << warp);
    }

    fn step_matrix(&mut self, at: At, op: MatrixOp) {
        let of = |reg| self.get(at.warp, Place::Reg(reg));
        let (dst, results): (_, Vec<_>) = match op {
            MatrixOp::Multiply { dst, a, b, c, product } => (
                dst,
                (0..product.registers()[2])
                    .map(|register| matrices::of_product(&product, [a, b, c], register, of))
                    .collect(),
            ),
            MatrixOp::Transpose { dst, src } => (
                dst,
                vec![of(src).gathered(|lane| Tiles { count: 1, transposed: true }.holder(lane / 4, lane % 4 * 2).0)],
            ),
            MatrixOp::GroupMultiply(op) => (op.dst, vec![Taint::default(); op.product.registers()[2]]),
            MatrixOp::AwaitGroup { .. } => return,
        };
        results
            .into_iter()
            .enumerate()
            .for_each(|(word, taint)| self.set(at.warp, Place::Reg(dst.plus(word)), ALL, taint));
    }

    pub fn shuffled(&mut self, at: At, lanes: Mask, sources: &Row, present: Mask) {
        if present == ALL && self.outgoing[0].lanes == 0 {
            return;
        }
        let mut taint = std::mem::take(&mut self.outgoing)[0].gathered(|lane| sources[lane] as usize);
        let absent = mask_where(|lane| !has(present, sources[lane] as usize)) & lanes;
        if absent != 0 && self.tools.synchronization {
            taint = taint.or(self.originate(at, From::AbsentLane, absent, sources.first(absent).into()).computed());
        }
        if let Op::Exchange(ExchangeOp::Shuffle { dst, .. }) = self.launch.program.code.sites[at.site].instruction.op {
            self.set(at.warp, Place::Reg(dst), lanes, taint);
        }
    }
}
