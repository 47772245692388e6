//! What each instruction asks of the SM: its unit, its operands' banks and its constants.

use crate::polls;
use warpsight_gpu::timing::Timing;
use warpsight_report::timing::Unit;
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
    /// `wgmma`s wait in a queue of their own.
    Warpgroup,
}

impl Port {
    pub const COUNT: usize = Port::Warpgroup as usize + 1;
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loop {
    CompareAndSwap,
    /// The compiler's own, for an atomic that shared memory lacks, with its first and last sites.
    Spin {
        first: u32,
        last: u32,
    },
    /// On what another block may write.
    Poll,
}

/// No instruction can name it, so it is free to count batches of `wgmma`.
pub const GROUP_SCOREBOARD: u8 = 7;

#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub port: Port,
    pub kind: Kind,
    /// The cycles for which it takes up its unit, where the trace does not say.
    pub interval: u16,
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
    /// TMA makes its accesses.
    pub is_bulk: bool,
    /// In an experiment, it loads for the next round, and the warp waits for the last round's load.
    pub is_prefetched: bool,
    /// The loop around it that goes on or ends by its result.
    pub ends_loop: Option<Loop>,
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
        let step =
            Step::new(&site.instruction, before.map(|it| &*it.instruction), (site.address - lowest) as u32, timing);
        Step { ends_loop: loop_ended_by(code, index), ..step }
    };
    code.sites.iter().enumerate().map(step).collect()
}

/// The unit that does an instruction's work, if it takes one.
pub fn unit_of(instruction: &Instruction, timing: &Timing) -> Option<Unit> {
    match Step::new(instruction, None, 0, timing).port {
        Port::None => None,
        Port::Alu => Some(Unit::Alu),
        Port::Float | Port::Multiplier => Some(Unit::Fma),
        Port::Double => Some(Unit::Fp64),
        Port::Uniform => Some(Unit::Uniform),
        Port::Tensor | Port::Warpgroup => Some(Unit::Tensor),
        Port::Special => Some(Unit::Xu),
        Port::Address => Some(Unit::Adu),
        Port::Shared | Port::Global => Some(Unit::Lsu),
        Port::Texture => Some(Unit::Texture),
    }
}

fn loop_ended_by(code: &Code, site: usize) -> Option<Loop> {
    let Op::Memory(op) = code.sites[site].instruction.op else { return None };
    let sites = || polls::loop_ended_by(code, site);
    match op.action {
        Action::Atomic { update: Update::CompareAndSwap { .. }, .. } => sites().and(Some(Loop::CompareAndSwap)),
        Action::Atomic { update: Update::CompareAndStore { .. }, .. } => {
            sites().map(|sites| Loop::Spin { first: sites.start as u32, last: sites.end as u32 - 1 })
        }
        Action::Load { .. } if op.scope >= Some(Scope::Device) => sites().and(Some(Loop::Poll)),
        _ => None,
    }
}

impl Step {
    pub fn new(instruction: &Instruction, before: Option<&Instruction>, address: u32, timing: &Timing) -> Step {
        let (port, kind, interval) = match instruction.op {
            Op::Matrix(op) => matrix_demand(op, timing),
            _ => {
                let (port, kind, interval) = demand(instruction, timing);
                (port, kind, interval.into())
            }
        };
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
            is_bulk: access.is_some_and(|op| op.route == Route::Bulk),
            is_prefetched: false,
            ends_loop: None,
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
        Op::System(_) | Op::Matrix(_) | Op::Unsupported(_) => free(Kind::Plain),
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

fn matrix_demand(op: MatrixOp, timing: &Timing) -> (Port, Kind, u16) {
    let tensor = &timing.tensor;
    match op {
        MatrixOp::Multiply { product, .. } if product.result == Element::Float(Format::F64) => {
            // The data sheet's rate is twice that of the smallest shape.
            let times = (product.rows / 8 * product.depth / 4).div_ceil(2);
            (Port::Tensor, Kind::DoubleMultiply, tensor.double_interval.saturating_mul(times as u16))
        }
        MatrixOp::Multiply { product, .. } => {
            let is_long = product.rows * product.depth_words() > 64;
            let interval = if is_long { tensor.long_interval } else { tensor.short_interval };
            let slowdown = if product.result == Element::Float(Format::F32) { tensor.single_sum_slowdown } else { 1 };
            (Port::Tensor, Kind::Plain, u16::from(interval) * u16::from(slowdown))
        }
        MatrixOp::GroupMultiply(op) => {
            let cycles = op.product.columns.div_ceil(tensor.group_columns.max(1).into());
            (Port::Warpgroup, Kind::GroupMultiply { passes: op.passes() }, cycles.try_into().unwrap_or(u16::MAX))
        }
        MatrixOp::AwaitGroup { .. } => {
            (Port::Address, Kind::Barrier { waits: true }, timing.address_unit.interval.into())
        }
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

#[cfg(test)]
mod tests {
    use super::*;
    use warpsight_gpu::Gpu;

    /// Each GPU's boost clock in MHz, and its dense peaks there in TFLOPS: singles, halves summed as singles, and
    /// halves summed as halves.
    const DATA_SHEETS: [(&str, f64, [f64; 3]); 9] = [
        ("t4", 1590.0, [8.1, 65.0, 65.0]),
        ("a100", 1410.0, [19.5, 312.0, 312.0]),
        ("rtx3090", 1695.0, [35.6, 71.0, 142.0]),
        ("rtx4090", 2520.0, [82.6, 165.2, 330.3]),
        ("l4", 2040.0, [30.3, 121.0, 121.0]),
        ("h100", 1980.0, [67.0, 989.0, 989.0]),
        ("h200", 1980.0, [67.0, 989.0, 989.0]),
        ("b200", 1965.0, [75.0, 2250.0, 2250.0]),
        ("rtx5090", 2407.0, [104.8, 209.5, 419.0]),
    ];

    #[test]
    fn no_built_in_gpu_exceeds_its_data_sheet() {
        for gpu in Gpu::names().filter_map(Gpu::named).filter(Gpu::has_timing_model) {
            let (_, megahertz, peaks) = DATA_SHEETS.iter().find(|sheet| sheet.0 == gpu.id).expect(&gpu.id);
            let schedulers = f64::from(gpu.attributes.multi_processor_count * gpu.allocation.schedulers);
            let teraflops = |text, operations: f64| {
                let step = Step::new(&warpsight_sass::decode(text, 0, 0), None, 0, &gpu.timing);
                operations / f64::from(step.interval) * schedulers * megahertz / 1e6
            };
            let modelled = [
                teraflops("FFMA R0, R0, R1, R2", 64.0 * f64::from(gpu.timing.math.float_pipes)),
                teraflops("HMMA.16816.F32 R0, R4, R8, R0", 4096.0),
                teraflops("HMMA.16816.F16 R0, R4, R8, R0", 4096.0),
            ];
            // Since Hopper, the data centre's chips reach their peaks only with other instructions than `mma`.
            let least = if (90..120).contains(&gpu.capability()) { 0.3 } else { 0.99 };
            for (modelled, peak) in modelled.into_iter().zip(peaks) {
                assert!((least..1.01).contains(&(modelled / peak)), "{}: {modelled} for {peak}", gpu.id);
            }
        }
    }
}
