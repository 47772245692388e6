//! Each metric, and its name in a saved report. Names are Nsight Compute's; those that it lacks start with `warpsight__`.

use crate::Space;
use crate::stalls::Reason;
use crate::timing::Unit;
use internment::Intern;
use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;
use std::sync::LazyLock;

const MARGIN_ENDING: &str = ".margin";

macro_rules! metrics {
    ($($(#[$doc:meta])* $metric:ident $name:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Metric {
            $($(#[$doc])* $metric,)*
            /// Of a launch: a sum over one kind of memory instruction.
            Memory(MemoryCount, Space, MemoryOperation),
            /// Of an instruction, a line or a kernel: the cycles that its work would take at the whole GPU's peak.
            Busy(Unit),
            /// Of a launch: the cycles that warps spend in this state for each instruction issued.
            StallRatio(Reason),
            /// Of an instruction, a line or a kernel: the warp-cycles spent waiting to issue it.
            StallCycles(Reason),
            /// Of an instruction or a line: the warp-cycles that it makes warps wait, anywhere.
            StallCyclesCaused(Reason),
            /// How far a sampled metric may be from the true count.
            Margin(Intern<Metric>),
            /// One that was imported, or asked for with `--metrics`. Make it with [`Metric::named`].
            Other(Intern<str>),
        }

        const SINGLE: &[Metric] = &[$(Metric::$metric),*];

        impl Metric {
            pub fn name(self) -> Cow<'static, str> {
                match self {
                    $(Metric::$metric => $name.into(),)*
                    Metric::Memory(count, space, operation) => count.name(space, operation).into(),
                    Metric::Busy(unit) => format!("warpsight__busy_cycles_{}", unit.name()).into(),
                    Metric::StallRatio(reason) => {
                        format!("smsp__average_warps_issue_stalled_{}_per_issue_active.ratio", reason.name()).into()
                    }
                    Metric::StallCycles(reason) => format!("warpsight__stall_cycles_{}", reason.name()).into(),
                    Metric::StallCyclesCaused(reason) => {
                        format!("warpsight__stall_cycles_caused_{}", reason.name()).into()
                    }
                    Metric::Margin(metric) => format!("{metric}{MARGIN_ENDING}").into(),
                    Metric::Other(name) => Intern::as_ref(name).into(),
                }
            }
        }
    };
}

metrics! {
    Instructions "inst_executed"
    ActiveThreads "thread_inst_executed"
    EnabledThreads "thread_inst_executed_true"
    /// Instructions run while other lanes of the warp wait their turn.
    InstructionsDiverged "warpsight__inst_executed_diverged"
    /// The lanes that wait, summed over those instructions.
    WaitingThreads "warpsight__thread_inst_waiting"
    DivergentBranches "smsp__branch_targets_threads_divergent"
    Wavefronts "memory_l1_wavefronts_shared"
    IdealWavefronts "memory_l1_wavefronts_shared_ideal"
    GlobalSectors "memory_l2_theoretical_sectors_global"
    IdealGlobalSectors "memory_l2_theoretical_sectors_global_ideal"
    GlobalTags "memory_l1_tag_requests_global"
    LocalSectors "memory_l2_theoretical_sectors_local"
    IdealLocalSectors "warpsight__sectors_local_ideal"
    /// Constant memory serves one address at a time.
    ConstantPasses "warpsight__passes_constant"
    IdealConstantPasses "warpsight__passes_constant_ideal"
    /// Lanes that a predicate switches off while others of the warp do the work.
    PartlyPredicated "warpsight__thread_inst_predicated_off_partly"
    Fp64Instructions "warpsight__inst_executed_fp64"
    /// Between single and double precision.
    Fp64Conversions "warpsight__inst_executed_fp64_conversion"
    /// The reciprocals with which divisions by a run-time integer start.
    IntegerDivisions "warpsight__inst_executed_integer_division"
    /// Kepler: the wavefronts that shared accesses would take in the other bank size.
    WavefrontsInOtherMode "warpsight__wavefronts_shared_other_bank_size"
    /// Kepler: 1 for each launch in 8-byte mode.
    EightByteLaunches "warpsight__launches_eight_byte_banks"

    Branches "smsp__inst_executed_op_branch.sum"
    LaunchInstructions "smsp__inst_executed.sum"
    LaunchActiveThreads "smsp__thread_inst_executed.sum"
    LaunchDivergentBranches "smsp__sass_branch_targets_threads_divergent.sum"
    LaunchWavefronts "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum"
    LaunchBankConflicts "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum"

    TheoreticalOccupancy "sm__maximum_warps_per_active_cycle_pct"
    Waves "launch__waves_per_multiprocessor"
    Registers "launch__registers_per_thread"
    StaticShared "launch__shared_mem_per_block_static"
    DynamicShared "launch__shared_mem_per_block_dynamic"
    Barriers "launch__barrier_count"
    /// In percent, and missing if the program has no preference. 0% is given as 1%, which chooses the same size.
    PreferredCarveout "launch__preferred_carveout_pct"

    /// Under `--sample` or `--budget`: the blocks that ran.
    BlocksSampled "warpsight__blocks_sampled"
    BlocksLeftOut "warpsight__blocks_left_out"

    /// In nanoseconds.
    Duration "gpu__time_duration.sum"
    Cycles "gpc__cycles_elapsed.max"
    ActiveCycles "sm__cycles_active.avg"
    IssueRate "smsp__issue_active.avg.per_cycle_active"
    L1Hits "l1tex__t_sector_hit_rate.pct"
    L2Hits "lts__t_sector_hit_rate.pct"
    L2Sectors "lts__t_sectors_srcunit_tex.sum"
    BytesRead "dram__bytes_read.sum"
    BytesWritten "dram__bytes_write.sum"
    AchievedOccupancy "sm__warps_active.avg.pct_of_peak_sustained_active"
    SelectedRatio "smsp__average_warps_issue_stalled_selected_per_issue_active.ratio"
    AluUse "sm__inst_executed_pipe_alu.avg.pct_of_peak_sustained_active"
    FmaUse "sm__pipe_fma_cycles_active.avg.pct_of_peak_sustained_active"
    Fp64Use "sm__inst_executed_pipe_fp64.avg.pct_of_peak_sustained_active"
    XuUse "sm__inst_executed_pipe_xu.avg.pct_of_peak_sustained_active"
    UniformUse "sm__inst_executed_pipe_uniform.avg.pct_of_peak_sustained_active"
    AduUse "sm__inst_executed_pipe_adu.avg.pct_of_peak_sustained_active"
    TensorUse "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_active"
    TextureUse "l1tex__f_wavefronts.avg.pct_of_peak_sustained_active"
    LsuUse "l1tex__data_pipe_lsu_wavefronts.avg.pct_of_peak_sustained_active"
    L2Use "lts__throughput.avg.pct_of_peak_sustained_elapsed"
    DramUse "dram__throughput.avg.pct_of_peak_sustained_elapsed"
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum MemoryCount {
    Requests,
    BytesRequested,
    /// As the GPUs before Maxwell count them.
    Transactions,
    Sectors,
    Wavefronts,
    BankConflicts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum MemoryOperation {
    Load,
    Store,
    Atomic,
    /// A global atomic whose result is not used.
    Reduction,
}

impl MemoryOperation {
    pub const ALL: [MemoryOperation; 4] = [Self::Load, Self::Store, Self::Atomic, Self::Reduction];
}

impl fmt::Display for MemoryOperation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(["ld", "st", "atom", "red"][*self as usize])
    }
}

impl MemoryCount {
    const ALL: [MemoryCount; 6] = [
        Self::Requests,
        Self::BytesRequested,
        Self::Transactions,
        Self::Sectors,
        Self::Wavefronts,
        Self::BankConflicts,
    ];

    fn name(self, space: Space, operation: MemoryOperation) -> String {
        let ending = format!("{space}_op_{operation}");
        match self {
            Self::Requests if space == Space::Shared => format!("warpsight__requests_{ending}"),
            Self::Requests => format!("l1tex__t_requests_pipe_lsu_mem_{ending}.sum"),
            Self::BytesRequested => format!("warpsight__bytes_requested_{ending}"),
            Self::Transactions => format!("warpsight__transactions_{ending}"),
            Self::Sectors => format!("l1tex__t_sectors_pipe_lsu_mem_{ending}.sum"),
            Self::Wavefronts => format!("l1tex__data_pipe_lsu_wavefronts_mem_{ending}.sum"),
            Self::BankConflicts => format!("l1tex__data_bank_conflicts_pipe_lsu_mem_{ending}.sum"),
        }
    }
}

/// All but margins and others.
fn known() -> Vec<Metric> {
    let mut metrics = SINGLE.to_vec();
    for count in MemoryCount::ALL {
        for space in [Space::Global, Space::Shared, Space::Local, Space::Constant] {
            metrics.extend(MemoryOperation::ALL.map(|operation| Metric::Memory(count, space, operation)));
        }
    }
    metrics.extend(Unit::ALL.map(Metric::Busy));
    for family in [Metric::StallRatio, Metric::StallCycles, Metric::StallCyclesCaused] {
        metrics.extend(Reason::ALL.map(family));
    }
    metrics
}

impl Metric {
    /// The metric that has this name in a saved report.
    pub fn named(name: &str) -> Metric {
        static BY_NAME: LazyLock<HashMap<Cow<'static, str>, Metric>> =
            LazyLock::new(|| known().into_iter().map(|metric| (metric.name(), metric)).collect());
        let margin = || Some(BY_NAME.get(name.strip_suffix(MARGIN_ENDING)?)?.margin());
        BY_NAME.get(name).copied().or_else(margin).unwrap_or_else(|| Metric::Other(name.into()))
    }

    pub fn margin(self) -> Metric {
        Metric::Margin(Intern::new(self))
    }

    /// The percentage of its peak at which a unit works, if Nsight Compute has such a metric.
    pub fn use_of(unit: Unit) -> Option<Metric> {
        match unit {
            Unit::Alu => Some(Metric::AluUse),
            Unit::Fma => Some(Metric::FmaUse),
            Unit::Fp64 => Some(Metric::Fp64Use),
            Unit::Xu => Some(Metric::XuUse),
            Unit::Uniform => Some(Metric::UniformUse),
            Unit::Adu => Some(Metric::AduUse),
            Unit::Tensor => Some(Metric::TensorUse),
            Unit::Texture => Some(Metric::TextureUse),
            Unit::Lsu => Some(Metric::LsuUse),
            Unit::L2 => Some(Metric::L2Use),
            Unit::Dram => Some(Metric::DramUse),
            Unit::Issue | Unit::Atomics | Unit::BlockLaunch | Unit::HostLink => None,
        }
    }

    /// Whether it follows from how a kernel is built and launched, and not from running it.
    pub fn describes_the_launch(self) -> bool {
        use Metric::*;
        matches!(self, Waves | Registers | StaticShared | DynamicShared | Barriers | PreferredCarveout)
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_name_leads_back_to_its_metric() {
        for metric in known() {
            assert_eq!(Metric::named(&metric.name()), metric);
            assert_eq!(Metric::named(&metric.margin().name()), metric.margin());
        }
        assert_eq!(Metric::named("sm__new.sum.margin").name(), "sm__new.sum.margin");
    }
}
