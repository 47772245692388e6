//! What each instruction asks of the SM: its unit, its operands' banks and its constants.

use warpsight_gpu::timing::Timing;
use warpsight_sass::isa::*;
use warpsight_sass::{Code, INSTRUCTION_BYTES};

/// What must have room before an instruction can issue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Port {
    None,
    Alu,
    /// Either of the two float pipes.
    Float,
    /// The one of them that can also multiply integers.
    Multiplier,
    Double,
    Uniform,
    Tensor,
    Special,
    Address,
    Shared,
    Global,
    Texture,
}

impl Port {
    pub const COUNT: usize = Port::Texture as usize + 1;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Plain,
    /// `IMAD.WIDE` and `IMAD.HI`
    WideMultiply,
    Load,
    Store,
    Atomic {
        float: bool,
    },
    /// `LDC`
    Constant,
    /// `S2R` of what differs between lanes.
    ThreadRegister,
    Reduce,
    Barrier {
        waits: bool,
    },
    Branch,
    IndirectJump {
        calls: bool,
    },
    Rejoin,
    Fence {
        device: bool,
    },
    InvalidateL1,
    Sleep,
    /// `DMMA`, whose result comes through a scoreboard.
    DoubleMultiply,
    /// `wgmma`, with this warp's share of the passes through shared memory.
    GroupMultiply {
        passes: u8,
    },
    /// Its result is there when the warp's copies so far are done.
    AfterCopies,
    ClusterBarrier,
}

/// No instruction can name it, so it is free to count batches of `wgmma`.
pub const GROUP_SCOREBOARD: u8 = 7;

#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub port: Port,
    pub kind: Kind,
    /// The cycles for which it takes up its unit, where the trace does not say.
    pub interval: u8,
    pub stall: u8,
    pub yields: bool,
    pub write_barrier: Option<u8>,
    pub read_barrier: Option<u8>,
    pub wait_mask: u8,
    /// A scoreboard, and how many results may still be on their way there.
    pub awaited_count: Option<(u8, u8)>,
    /// It starts a copy that the warp does not wait for.
    pub copies: bool,
    /// The registers that it reads from each bank: all, and those that the reuse cache does not hold.
    pub bank_reads: [[u8; 2]; 2],
    /// The fixed constant that it names, as [`constant_address`] has it.
    pub constant: Option<u32>,
    /// A load that must see other SMs' writes.
    pub bypasses_l1: bool,
    /// Bytes from the lowest instruction.
    pub address: u32,
}

pub fn constant_address(bank: u8, offset: u32) -> u32 {
    u32::from(bank) << 16 | offset & 0xffff
}

pub fn steps(code: &Code, timing: &Timing) -> Vec<Step> {
    let lowest = code.sites.iter().map(|site| site.address).min().unwrap_or(0);
    let step = |(index, site): (usize, &warpsight_sass::Site)| {
        let before = index.checked_sub(1).map(|before| &code.sites[before]);
        let before = before.filter(|before| before.address + INSTRUCTION_BYTES == site.address);
        Step::new(&site.instruction, before.map(|it| &*it.instruction), (site.address - lowest) as u32, timing)
    };
    code.sites.iter().enumerate().map(step).collect()
}

impl Step {
    pub fn new(instruction: &Instruction, before: Option<&Instruction>, address: u32, timing: &Timing) -> Step {
        let (port, kind, interval) = demand(instruction, timing);
        let Schedule { stall, yields, mut write_barrier, read_barrier, mut wait_mask, .. } = instruction.schedule;
        let mut awaited_count = None;
        match instruction.op {
            Op::System(SystemOp::AwaitScoreboard { scoreboard, pending, also }) => {
                (wait_mask, awaited_count) = (wait_mask | also, Some((scoreboard, pending)))
            }
            Op::Matrix(MatrixOp::AwaitGroup { pending }) => awaited_count = Some((GROUP_SCOREBOARD, pending)),
            Op::Matrix(MatrixOp::GroupMultiply(op)) if op.ends_batch => write_barrier = Some(GROUP_SCOREBOARD),
            _ => {}
        }
        let access = instruction.op.access(Some(Space::Global));
        let copies = matches!(instruction.op, Op::Copy(_)) && access.is_some();
        let is_math = matches!(port, Port::Alu | Port::Float | Port::Multiplier | Port::Double);
        let bank_reads = [None, before].map(|before| if is_math { bank_reads(instruction, before) } else { [0; 2] });
        let pause = if kind == Kind::WideMultiply { timing.math.wide_multiply_pause } else { 0 };
        let (constant, stall) = (fixed_constant(&instruction.op), stall.max(1) + pause);
        let bypasses_l1 = access.is_some_and(|op| {
            op.scope > Some(Scope::Block) || matches!(op.route, Route::Bulk | Route::Async { bypasses_l1: true })
        });
        Step {
            awaited_count,
            copies,
            bypasses_l1,
            port,
            kind,
            interval,
            stall,
            yields,
            write_barrier,
            read_barrier,
            wait_mask,
            bank_reads,
            constant,
            address,
        }
    }
}

fn demand(instruction: &Instruction, timing: &Timing) -> (Port, Kind, u8) {
    let math = |port| (port, Kind::Plain, timing.math.interval);
    let double_interval = timing.math.double_interval.unwrap_or(timing.math.interval);
    let special = (Port::Special, Kind::Plain, timing.math.special_interval);
    let address = |kind| (Port::Address, kind, timing.address_unit.interval);
    let free = |kind| (Port::None, kind, 0);
    match instruction.op {
        Op::Memory(op) => match (op.space, op.action) {
            (Some(Space::Constant(_)), _) if instruction.uniform => (Port::Uniform, Kind::Plain, 1),
            (Some(Space::Constant(_)), _) => address(Kind::Constant),
            (space, action) => {
                let kind = match action {
                    Action::Load { .. } => Kind::Load,
                    Action::Store { .. } => Kind::Store,
                    Action::Atomic { update, .. } => Kind::Atomic { float: is_float(update) },
                };
                (if space == Some(Space::Shared) { Port::Shared } else { Port::Global }, kind, 1)
            }
        },
        Op::Matrix(op) => matrix_demand(op, timing),
        Op::Texture(TextureOp { action: TextureAction::Surface { stores: true, .. }, .. }) => {
            (Port::Texture, Kind::Store, 1)
        }
        Op::Texture(_) => (Port::Texture, Kind::Load, 1),
        Op::Copy(
            CopyOp::EndBatch
            | CopyOp::Barrier {
                action:
                    BarrierAction::Arrive { after_copies: true, .. }
                    | BarrierAction::ArriveOnAmpere { after_copies: true, .. },
                ..
            },
        ) => (Port::Global, Kind::AfterCopies, 1),
        Op::Copy(CopyOp::Barrier { .. }) => (Port::Global, Kind::Plain, 1),
        Op::Copy(_) => {
            let stores = instruction.op.access(Some(Space::Global)).is_some_and(|op| op.writes());
            (Port::Global, if stores { Kind::Store } else { Kind::Load }, 1)
        }
        Op::System(SystemOp::ClusterBarrier { .. }) => address(Kind::ClusterBarrier),
        Op::System(SystemOp::ReadSpecial { fixed_latency: true, .. }) => math(Port::Alu),
        Op::System(SystemOp::ReadSpecial {
            which: SpecialRegister::Block(_) | SpecialRegister::BlockInCluster,
            ..
        }) => address(Kind::Plain),
        Op::System(SystemOp::ReadSpecial { .. }) => {
            (Port::Shared, Kind::ThreadRegister, timing.load_store.special_interval)
        }
        Op::System(SystemOp::Fence { scope }) => (Port::Global, Kind::Fence { device: scope != Scope::Block }, 1),
        Op::System(SystemOp::InvalidateL1) => (Port::Global, Kind::InvalidateL1, 1),
        Op::System(SystemOp::Prefetch) => (Port::Global, Kind::Plain, 1),
        Op::System(SystemOp::IsInSpace { .. }) => (Port::Shared, Kind::Plain, 1),
        Op::System(_) | Op::Unsupported(_) => free(Kind::Plain),
        Op::Exchange(ExchangeOp::Shuffle { .. }) => (Port::Shared, Kind::Plain, 1),
        Op::Exchange(ExchangeOp::Match { .. }) => address(Kind::Plain),
        Op::Exchange(ExchangeOp::Reduce { .. }) => address(Kind::Reduce),
        Op::Control(op) => match op {
            ControlOp::Branch { .. }
            | ControlOp::BranchTogether { .. }
            | ControlOp::BranchOnConvergence { .. }
            | ControlOp::Call { .. } => free(Kind::Branch),
            ControlOp::Jump { kind, .. } => {
                (Port::Address, Kind::IndirectJump { calls: kind == JumpKind::Call }, timing.branch.indirect_interval)
            }
            ControlOp::Rejoin { .. } | ControlOp::WarpSync { .. } => free(Kind::Rejoin),
            ControlOp::Barrier { kind, .. } => address(Kind::Barrier { waits: kind != BarrierKind::Arrive }),
            ControlOp::BarrierResult { .. } | ControlOp::SaveRejoin { .. } => address(Kind::Plain),
            ControlOp::Sleep { .. } => free(Kind::Sleep),
            _ => free(Kind::Plain),
        },
        _ if instruction.uniform => math(Port::Uniform),
        Op::Exchange(_) => math(Port::Alu),
        Op::Integer(op) => match op {
            IntegerOp::MultiplyAdd { keep: Keep::Low, .. } | IntegerOp::Dot { .. } | IntegerOp::Add { .. } => {
                math(Port::Multiplier)
            }
            IntegerOp::MultiplyAdd { .. } => (Port::Multiplier, Kind::WideMultiply, timing.math.wide_multiply_interval),
            IntegerOp::CountOnes { .. } | IntegerOp::FindLeadingOne { .. } | IntegerOp::ReverseBits { .. } => special,
            _ => math(Port::Alu),
        },
        Op::Float(op) => match op {
            FloatOp::Single { .. } if timing.math.float_pipes == 1 => math(Port::Multiplier),
            FloatOp::Single { .. } => math(Port::Float),
            FloatOp::Double { .. } | FloatOp::ChooseDouble { .. } | FloatOp::Compare { double: true, .. } => {
                (Port::Double, Kind::Plain, double_interval)
            }
            FloatOp::Special { .. } | FloatOp::SpecialOfHalf { .. } | FloatOp::CheckDivision { .. } => special,
            _ => math(Port::Alu),
        },
        Op::Half(HalfOp::Arithmetic { mma_pipe: true, .. }) => math(Port::Double),
        Op::Half(HalfOp::Arithmetic { .. } | HalfOp::AddToSingle { .. }) => math(Port::Multiplier),
        Op::Half(_) => math(Port::Alu),
        Op::Convert(
            ConvertOp::FromInteger { arithmetic_pipe: true, .. }
            | ConvertOp::PackHalves { .. }
            | ConvertOp::PackBytes { .. }
            | ConvertOp::ToFloat8 { .. }
            | ConvertOp::FromFloat8 { .. }
            | ConvertOp::ToTensor32 { .. },
        ) => math(Port::Alu),
        // Where doubles are slow, so are their conversions.
        Op::Convert(op) if double_interval > timing.math.special_interval && op.has_double() => {
            (Port::Double, Kind::Plain, double_interval)
        }
        Op::Convert(_) => special,
    }
}

fn matrix_demand(op: MatrixOp, timing: &Timing) -> (Port, Kind, u8) {
    let tensor = &timing.tensor;
    match op {
        MatrixOp::Multiply { product, .. } if product.result == Element::Float(Format::F64) => {
            // The data sheet's rate is twice that of the smallest shape.
            let times = (product.rows / 8 * product.depth / 4).div_ceil(2);
            (Port::Tensor, Kind::DoubleMultiply, tensor.double_interval.saturating_mul(times as u8))
        }
        MatrixOp::Multiply { product, .. } => (
            Port::Tensor,
            Kind::Plain,
            if product.rows * product.depth_words() > 64 { tensor.long_interval } else { tensor.short_interval },
        ),
        MatrixOp::GroupMultiply(op) => {
            let cycles = op.product.columns.div_ceil(tensor.group_columns.max(1).into());
            (Port::Shared, Kind::GroupMultiply { passes: op.passes() }, cycles.try_into().unwrap_or(u8::MAX))
        }
        MatrixOp::AwaitGroup { .. } => (Port::Address, Kind::Barrier { waits: true }, timing.address_unit.interval),
        MatrixOp::Transpose { .. } => (Port::Shared, Kind::Plain, 1),
    }
}

pub fn is_float(update: Update) -> bool {
    matches!(update, Update::AddSingle | Update::AddDouble | Update::AddHalves(_))
}

/// Even registers are in one bank and odd ones in the other. The instruction `before` may have kept some for reuse.
fn bank_reads(instruction: &Instruction, before: Option<&Instruction>) -> [u8; 2] {
    let (mut reads, mut kept) = ([0; 2], before.map_or(0, |before| before.schedule.reuse.count_ones()));
    let all = &instruction.uses.reads;
    for (index, register) in all.iter().enumerate() {
        let Reg::Lane(number) = *register else { continue };
        if kept > 0 && before.is_some_and(|before| before.uses.reads.contains(register)) {
            kept -= 1;
        } else if !all[..index].contains(register) {
            reads[usize::from(number % 2)] += 1;
        }
    }
    reads
}

/// On sm_90, constants reach other instructions through `LDC` and `ULDC`.
fn fixed_constant(op: &Op) -> Option<u32> {
    let Op::Memory(MemoryOp { space: Some(Space::Constant(bank)), address, .. }) = *op else { return None };
    (address.base == Reg::Zero && address.uniform == Reg::Zero).then(|| constant_address(bank, address.offset as u32))
}
