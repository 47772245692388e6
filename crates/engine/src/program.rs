//! A kernel made ready to run: each instruction's operands and handler are chosen once.

use crate::compute;
use crate::driver_layout::{INDEXED_ON_BLACKWELL, as_on_sm_90};
use crate::execute::{CompoundStep, ControlStep, ExchangeStep, IndexStep, MemoryStep, SystemStep};
use crate::jit::{Compiled, Run};
use crate::launch::{driver, is_known_driver_constant};
use crate::module::USER_BANK;
use crate::provenance::Constant;
use crate::registers::{Layout, PredIn, Registers, Slot};
use std::collections::BTreeSet;
use std::sync::OnceLock;
use warpsight_gpu::Gpu;
use warpsight_lanes::LaneFn;
use warpsight_sass::isa::{
    Action, ControlOp, CopyOp, Instruction, JumpKind, MatrixOp, MemoryOp, Op, Pred, Reg, Space, SpecialRegister,
    SystemOp, Value,
};
use warpsight_sass::{Code, Kernel, SharedVariable};

pub struct Program {
    pub kernel: Kernel,
    pub code: Code,
    pub shared_variables: Vec<SharedVariable>,
    /// Without the driver's reserve.
    pub static_shared_bytes: u32,
    pub reads_clock: bool,
    pub(crate) may_grow_stack: bool,
    pub(crate) uses_heap: bool,
    pub(crate) uses_device_runtime: bool,
    pub(crate) constants_read: Vec<ConstantRead>,
    /// It asks where the shared memory is that the driver reserves.
    pub(crate) uses_reserve: bool,
    pub(crate) takes_parameters_address: bool,
    pub(crate) steps: Vec<Step>,
    pub(crate) compiled: Option<Compiled>,
    pub(crate) layout: Layout,
    pub(crate) memory_steps: usize,
    /// By site, those that it reads at a fixed address.
    pub(crate) constants: Vec<Vec<Constant>>,
    pub(crate) store_bases: OnceLock<Option<BTreeSet<Constant>>>,
}

/// A read of `__constant__` variables: of one word, or of some part of the variable that holds the offset.
pub(crate) struct ConstantRead {
    pub site: usize,
    pub offset: u16,
    pub is_indexed: bool,
}

pub(crate) struct Step {
    pub guard: Option<PredIn>,
    /// How many steps from here on only compute or access memory, under this same guard. 0 for any other step.
    pub stretch: u32,
    /// How many of those only compute, before any other comes.
    pub computing: u32,
    /// The compiled code of the steps from here on, if there is any.
    pub run: Option<Run>,
    pub work: Work,
}

impl Step {
    pub fn new(guard: Pred, work: Work) -> Step {
        let guard = (guard != Pred::TRUE).then(|| guard.into());
        Step { guard, stretch: 0, computing: 0, run: None, work }
    }
}

pub(crate) enum Work {
    /// Touches only registers.
    Compute(LaneFn<Registers>),
    Memory(Box<MemoryStep>),
    Index(IndexStep),
    Control(Box<ControlStep>),
    Other(Box<OtherStep>),
}

pub(crate) struct OtherStep {
    /// As [`warpsight_sass::Site::sync`].
    pub sync: Option<Option<Slot>>,
    pub work: OtherWork,
}

pub(crate) enum OtherWork {
    Exchange(ExchangeStep),
    System(SystemStep),
    Compound(CompoundStep),
    Unsupported(String),
}

impl Program {
    /// The variable that a shared address lies in or follows.
    pub fn shared_variable_at(&self, address: u32) -> Option<&SharedVariable> {
        self.shared_variables.iter().rfind(|variable| variable.start <= address)
    }

    pub(crate) fn new(kernel: Kernel, code: Code, shared_variables: Vec<SharedVariable>, gpu: &Gpu) -> Program {
        let (reserved, architecture) = (gpu.first_shared_address(), gpu.architecture());
        let (mut layout, mut memory_steps) = (Layout::default(), 0);
        let ends_of_batches =
            code.sites.iter().filter(|site| matches!(site.instruction.op, Op::Copy(CopyOp::EndBatch)));
        let batch_scoreboards = ends_of_batches
            .filter_map(|site| site.instruction.schedule.write_barrier.or(site.instruction.schedule.read_barrier))
            .fold(0, |all, it| all | 1 << it);
        let cooperates = code.sites.iter().any(|site| relies_on_convergence(&site.instruction));
        let mut steps = Vec::with_capacity(code.sites.len());
        let mut constants_read = Vec::new();
        let mut constants = Vec::with_capacity(code.sites.len());
        for (index, site) in code.sites.iter().enumerate() {
            let known_constants = layout.pool.len();
            let sync = site.sync.map(|mask| mask.map(|mask| layout.slot(mask)));
            let other = |work| Work::Other(Box::new(OtherStep { sync, work }));
            let unsupported = |why: &str| other(OtherWork::Unsupported(format!("`{}` ({why})", site.instruction.text)));
            let compound = CompoundStep::new(&site.instruction.op, batch_scoreboards, &mut memory_steps, &mut layout);
            let mut work = match site.instruction.op {
                _ if let Some(compound) = compound => other(OtherWork::Compound(compound)),
                Op::Matrix(MatrixOp::Multiply { dst, a, b, c, product }) => {
                    Work::Compute(compute::matrix::multiply(dst, [a, b, c], product, &mut layout))
                }
                Op::Matrix(MatrixOp::Transpose { dst, src }) => {
                    Work::Compute(compute::matrix::transpose(dst, src, &mut layout))
                }
                Op::Matrix(MatrixOp::AwaitGroup { .. }) => Work::Control(Box::new(ControlStep::await_group())),
                Op::Matrix(MatrixOp::GroupMultiply(_)) | Op::Copy(_) | Op::Texture(_) => {
                    unreachable!("it is a compound step")
                }
                Op::Integer(op) => Work::Compute(compute::integer(op, &mut layout)),
                Op::Float(op) => Work::Compute(compute::float(op, &mut layout)),
                Op::Half(op) => Work::Compute(compute::half(op, &mut layout)),
                Op::Convert(op) => Work::Compute(compute::convert(op, &mut layout)),
                Op::Memory(op) => match fixed_constant(op) {
                    Some((dst, constant)) if op.bytes == 16 => {
                        Work::Compute(compute::copy_four(dst, constant, &mut layout))
                    }
                    Some((dst, constant)) => Work::Compute(compute::copy(dst, constant, op.bytes == 8, &mut layout)),
                    None => {
                        memory_steps += 1;
                        Work::Memory(Box::new(MemoryStep::new(op, memory_steps - 1, &mut layout)))
                    }
                },
                Op::Control(op) => {
                    Work::Control(Box::new(ControlStep::new(op, index, &code, cooperates, sync, &mut layout)))
                }
                Op::Exchange(op) => other(OtherWork::Exchange(ExchangeStep::new(op, &mut layout))),
                Op::System(op) if let Some(index) = IndexStep::new(op, &mut layout) => Work::Index(index),
                Op::System(op) => other(OtherWork::System(SystemStep::new(op, &mut layout))),
                Op::Unsupported(ref why) => unsupported(why),
            };
            let indexed = indexed_driver_constant(&site.instruction.op).filter(|_| architecture >= 100);
            let mut read = layout.pool[known_constants..].iter().copied().chain(indexed);
            if read.any(|value| is_unknown_driver_constant(value, &kernel, architecture)) {
                layout.forget_constants_from(known_constants);
                work = unsupported("it reads a value of the driver's that we do not know");
            }
            for &value in &layout.pool[known_constants..] {
                if let Value::Constant { bank: USER_BANK, offset } = value {
                    constants_read.push(ConstantRead { site: index, offset, is_indexed: false });
                }
            }
            if let Op::Memory(op) = site.instruction.op
                && op.space == Some(Space::Constant(USER_BANK))
                && matches!(work, Work::Memory(_))
                && let Ok(offset) = op.address.offset.try_into()
            {
                constants_read.push(ConstantRead { site: index, offset, is_indexed: true });
            }
            constants.push(std::mem::take(&mut layout.constants));
            steps.push(Step::new(site.instruction.guard, work));
        }
        let instructions: Vec<_> = code.sites.iter().map(|site| &*site.instruction).collect();
        let compiled = Compiled::new(&mut steps, &instructions, &mut layout);
        measure_stretches(&mut steps, &code);
        let may_grow_stack = code.sites.iter().any(|site| {
            matches!(site.instruction.op, Op::Control(ControlOp::Jump { kind: JumpKind::Return, .. }))
                && site.operation.is_none()
                || moves_stack_by_variable(&site.instruction)
        });
        let reads_clock = code.sites.iter().any(|site| reads_clock(&site.instruction.op));
        let static_shared_bytes = kernel.shared_bytes.saturating_sub(reserved);
        let indexed = code.sites.iter().filter_map(|site| indexed_driver_constant(&site.instruction.op));
        let driver_words: BTreeSet<_> = (layout.pool.iter().copied().chain(indexed.filter(|_| architecture >= 100)))
            .filter_map(|value| match value {
                Value::Constant { bank: 0, offset } => as_on_sm_90(architecture, offset.into()),
                _ => None,
            })
            .collect();
        Program {
            uses_heap: false,
            uses_device_runtime: false,
            constants_read,
            uses_reserve: driver_words.contains(&driver::RESERVE_START),
            takes_parameters_address: driver_words.contains(&driver::PARAMETERS),
            kernel,
            code,
            shared_variables,
            static_shared_bytes,
            reads_clock,
            may_grow_stack,
            steps,
            compiled,
            layout,
            memory_steps,
            constants,
            store_bases: OnceLock::new(),
        }
    }
}

fn measure_stretches(steps: &mut [Step], code: &Code) {
    let mut next = (None, 0, 0);
    for (step, site) in steps.iter_mut().zip(&code.sites).rev() {
        let changes_guard =
            site.instruction.uses.predicate_writes.iter().any(|pred| pred.index == site.instruction.guard.index);
        step.stretch = match step.work {
            Work::Compute(_) | Work::Memory(_) | Work::Index(_) if step.guard == next.0 && !changes_guard => next.1 + 1,
            Work::Compute(_) | Work::Memory(_) | Work::Index(_) => 1,
            Work::Control(_) | Work::Other(_) => 0,
        };
        if let Work::Compute(_) = step.work {
            step.computing = step.stretch.min(next.2 + 1);
        }
        // A stretch ends where compiled code can take over.
        next = if step.run.is_some() { (None, 0, 0) } else { (step.guard, step.stretch, step.computing) };
    }
}

/// A load of whole words from a constant address is a move from the pool.
pub(crate) fn fixed_constant(op: MemoryOp) -> Option<(Reg, Value)> {
    let (Action::Load { dst, .. }, Some(Space::Constant(bank))) = (op.action, op.space) else { return None };
    let fixed = op.address.base == Reg::Zero && op.address.uniform == Reg::Zero && op.bytes >= 4;
    Some((dst, Value::Constant { bank, offset: op.address.offset.try_into().ok().filter(|_| fixed)? }))
}

fn indexed_driver_constant(op: &Op) -> Option<Value> {
    let Op::Memory(MemoryOp { space: Some(Space::Constant(0)), address, .. }) = op else { return None };
    INDEXED_ON_BLACKWELL.contains(&address.offset).then_some(Value::Constant { bank: 0, offset: address.offset as u16 })
}

fn is_unknown_driver_constant(value: Value, kernel: &Kernel, architecture: u32) -> bool {
    matches!(value, Value::Constant { bank: 0, offset }
        if u32::from(offset) < kernel.parameter_base && !as_on_sm_90(architecture, offset.into()).is_some_and(is_known_driver_constant))
}

/// As `alloca` does.
fn moves_stack_by_variable(instruction: &Instruction) -> bool {
    const STACK_POINTER: Reg = Reg::Lane(1);
    let is_variable = |&register: &Reg| matches!(register, Reg::Lane(_)) && register != STACK_POINTER;
    instruction.uses.writes.contains(&STACK_POINTER) && instruction.uses.reads.iter().any(is_variable)
}

/// Whether its result can depend on which lanes run together.
fn relies_on_convergence(instruction: &Instruction) -> bool {
    matches!(instruction.op, Op::Exchange(_) | Op::Control(ControlOp::Barrier { .. }))
        || instruction.uniform && !instruction.uses.reads.is_empty()
}

fn reads_clock(op: &Op) -> bool {
    use SpecialRegister::{ClockHigh, ClockLow, TimerHigh, TimerLow};
    matches!(op, Op::System(SystemOp::ReadSpecial { which: ClockLow | ClockHigh | TimerLow | TimerHigh, .. }))
}
