//! nvprof's events and metrics, and the text profiler's counters, in terms of what we count.

use crate::Origin::{NvprofEvent, NvprofMetric};
use crate::nsight::{SCHEDULERS, issue_rate};
use crate::{EVERY_GPU, Metric, Sample, Unit, ratio};
use std::ops::Range;
use warpsight_report::MemoryOperation::*;
use warpsight_report::Metric as Stored;
use warpsight_report::stalls::{Group, Reason};
use warpsight_report::{MemoryCount, MemoryOperation, Space};

const TESLA: Range<u32> = 10..20;
/// Only these issued an instruction again for each further wavefront or transaction.
const REPLAYING: Range<u32> = 20..50;
const SINCE_MAXWELL: Range<u32> = 50..EVERY_GPU.end;
/// As our metrics and nvprof's names have them, then as its descriptions do.
const OPERATIONS: [(MemoryOperation, &str, &str); 2] = [(Load, "load", "Load"), (Store, "store", "Store")];

impl Sample<'_> {
    fn per_instruction(&self, count: f64) -> f64 {
        ratio(count, self.get(Stored::Instructions))
    }

    fn warps(&self) -> f64 {
        let count = |sizes: [u32; 3]| sizes.map(f64::from).iter().product::<f64>();
        count(self.launch.grid) * (count(self.launch.block) / 32.0).ceil()
    }

    fn requested_bytes(&self, space: Space, op: MemoryOperation) -> f64 {
        self.get(Stored::Memory(MemoryCount::BytesRequested, space, op))
    }

    pub(crate) fn shared_requests(&self, op: MemoryOperation) -> f64 {
        self.get(Stored::Memory(MemoryCount::Requests, Space::Shared, op))
    }

    fn shared_passes(&self, op: MemoryOperation) -> f64 {
        self.get(Stored::Memory(MemoryCount::Wavefronts, Space::Shared, op))
    }

    fn conflicts(&self, op: MemoryOperation) -> f64 {
        self.get(Stored::Memory(MemoryCount::BankConflicts, Space::Shared, op))
    }

    /// Kepler also replays an access that is only too wide for one wavefront.
    fn shared_replays(&self, op: MemoryOperation) -> f64 {
        if self.is_kepler() { self.shared_passes(op) - self.shared_requests(op) } else { self.conflicts(op) }
    }

    fn is_kepler(&self) -> bool {
        self.capability / 10 == 3
    }

    fn requests(&self, space: Space, op: MemoryOperation) -> f64 {
        self.get(Stored::Memory(MemoryCount::Requests, space, op))
    }

    pub(crate) fn sectors(&self, space: Space, op: MemoryOperation) -> f64 {
        self.get(Stored::Memory(MemoryCount::Sectors, space, op))
    }

    fn transactions(&self, op: MemoryOperation) -> f64 {
        match SINCE_MAXWELL.contains(&self.capability) {
            true => self.sectors(Space::Global, op),
            false => self.get(Stored::Memory(MemoryCount::Transactions, Space::Global, op)),
        }
    }

    fn global_replays(&self, op: MemoryOperation) -> f64 {
        self.transactions(op) - self.requests(Space::Global, op)
    }

    pub(crate) fn global_efficiency(&self, op: MemoryOperation) -> f64 {
        100.0 * ratio(self.requested_bytes(Space::Global, op), 32.0 * self.sectors(Space::Global, op))
    }

    fn branch_efficiency(&self) -> f64 {
        100.0 * (1.0 - ratio(self.get(Stored::DivergentBranches), self.get(Stored::Branches))).max(0.0)
    }

    fn both(&self, figure: fn(&Self, MemoryOperation) -> f64) -> f64 {
        figure(self, Load) + figure(self, Store)
    }

    fn stalls(&self, reasons: impl Iterator<Item = Reason>) -> f64 {
        reasons.map(|reason| self.get(Stored::StallRatio(reason))).sum()
    }
}

fn event(name: &str, definition: &str, formula: impl Fn(&Sample) -> f64 + Send + Sync + 'static) -> Metric {
    Metric::new(NvprofEvent, name, definition, Unit::Count(""), formula)
}

fn metric(
    name: &str,
    title: &str,
    unit: Unit,
    definition: &str,
    formula: impl Fn(&Sample) -> f64 + Send + Sync + 'static,
) -> Metric {
    Metric { title: title.into(), ..Metric::new(NvprofMetric, name, definition, unit, formula) }
}

#[rustfmt::skip]
pub fn events() -> Vec<Metric> {
    let serialized = |s: &Sample| s.get(Stored::Wavefronts) - s.get(Stored::IdealWavefronts) + s.get(Stored::ConstantPasses) - s.get(Stored::IdealConstantPasses);
    let mut events = vec![
        event("branch", "Branch instructions that warps ran: jumps, calls, returns, exits and the points where lanes rejoin", |s| s.get(Stored::Branches)),
        event("divergent_branch", "Splits of a warp at a branch", |s| s.get(Stored::DivergentBranches)),
        event("warps_launched", "Warps in the grid", |s| s.warps()),
        event("threads_launched", "Threads in the grid", |s| s.launch.grid.iter().chain(&s.launch.block).copied().map(f64::from).product()),
        event("thread_inst_executed", "Active lanes, summed over the instructions run", |s| s.get(Stored::ActiveThreads)),
        event("warp_serialize", "Extra wavefronts for conflicts in shared memory and for different addresses in constant memory", serialized)
            .only(TESLA, "shared_load_transactions_per_request"),
        event("l1_shared_bank_conflict", "Extra wavefronts for bank conflicts, in loads and stores", |s| s.both(Sample::conflicts))
            .only(20..30, "shared_load_transactions_per_request"),
    ];
    for (op, word, _) in OPERATIONS {
        let (conflicts, per_request) = match op {
            Load => ("shared_ld_bank_conflict", "gld_transactions_per_request"),
            _ => ("shared_st_bank_conflict", "gst_transactions_per_request"),
        };
        events.extend([
            event(&format!("shared_{word}"), &format!("Shared {word}s that warps ran"), move |s| s.shared_requests(op)),
            event(&format!("shared_{word}_replay"), &format!("Times that a shared {word} was issued again: for a bank conflict, and on Kepler for more than 256 bytes"), move |s| s.shared_replays(op))
                .only(REPLAYING, conflicts),
            event(conflicts, &format!("Extra wavefronts for bank conflicts in shared {word}s"), move |s| s.conflicts(op))
                .only(SINCE_MAXWELL, "shared_efficiency"),
            event(&format!("g{op}_request"), &format!("Global {word}s that warps ran"), move |s| s.requests(Space::Global, op)),
            event(&format!("global_{op}_mem_divergence_replays"), &format!("Times that a global {word} was issued again, for a further 128-byte line"), move |s| s.global_replays(op))
                .only(REPLAYING, per_request),
            event(&format!("local_{word}"), &format!("Local {word}s that warps ran"), move |s| s.requests(Space::Local, op)),
        ]);
    }
    events
}

#[rustfmt::skip]
pub fn metrics() -> Vec<Metric> {
    use Unit::Percent;
    let (count, real) = (Unit::Count(""), Unit::Ratio(""));
    let shared_efficiency = |s: &Sample| {
        let pass_bytes = if s.is_kepler() { 256.0 } else if TESLA.contains(&s.capability) { 64.0 } else { 128.0 };
        100.0 * ratio(s.requested_bytes(Space::Shared, Load) + s.requested_bytes(Space::Shared, Store), pass_bytes * s.both(Sample::shared_passes))
    };
    let mut metrics = vec![
        metric("inst_executed", "Instructions Executed", count, "Warp instructions run, whatever their predicates", |s| s.get(Stored::Instructions)),
        metric("inst_per_warp", "Instructions per warp", real, "Instructions that a warp runs, on average", |s| ratio(s.get(Stored::Instructions), s.warps())),
        metric("branch_efficiency", "Branch Efficiency", Percent, "The share of `branch` that is not `divergent_branch`", |s| s.branch_efficiency()),
        metric("warp_execution_efficiency", "Warp Execution Efficiency", Percent, "Active lanes for each instruction, out of 32", |s| 100.0 / 32.0 * s.per_instruction(s.get(Stored::ActiveThreads))),
        metric("warp_nonpred_execution_efficiency", "Warp Non-Predicated Execution Efficiency", Percent, "The same, of the lanes whose predicate held", |s| 100.0 / 32.0 * s.per_instruction(s.get(Stored::EnabledThreads))),
        metric("shared_replay_overhead", "Shared Memory Replay Overhead", real, "`shared_load_replay` and `shared_store_replay` over the instructions run, which are those of sm_75 code", |s| s.per_instruction(s.both(Sample::shared_replays)))
            .only(REPLAYING, "shared_load_transactions_per_request"),
        metric("global_replay_overhead", "Global Memory Replay Overhead", real, "Replays of global loads and stores over the instructions run, which are those of sm_75 code", |s| s.per_instruction(s.both(Sample::global_replays)))
            .only(REPLAYING, "gld_transactions_per_request"),
        metric("shared_efficiency", "Shared Memory Efficiency", Percent, "The bytes that lanes asked of shared memory, over those that its wavefronts could move", shared_efficiency),
        metric("achieved_occupancy", "Achieved Occupancy", real, "The share of its warp slots that an active SM fills", |s| s.get(Stored::AchievedOccupancy) / 100.0).modelled(),
        metric("ipc", "Executed IPC", real, "Instructions that an active SM runs a cycle", |s| SCHEDULERS * issue_rate(s)).modelled(),
        metric("sm_efficiency", "Multiprocessor Activity", Percent, "The share of the time in which an SM holds a warp", |s| 100.0 * ratio(s.get(Stored::ActiveCycles), s.get(Stored::Cycles))).modelled(),
    ];
    for (op, word, title) in OPERATIONS {
        metrics.extend([
            metric(&format!("shared_{word}_transactions"), &format!("Shared {title} Transactions"), count, &format!("Passes through the banks for {word}s"), move |s| s.shared_passes(op)),
            metric(&format!("shared_{word}_transactions_per_request"), &format!("Shared Memory {title} Transactions Per Request"), real, &format!("Passes for each shared {word}"), move |s| ratio(s.shared_passes(op), s.shared_requests(op))),
            metric(&format!("g{op}_transactions"), &format!("Global {title} Transactions"), count, &format!("What global {word}s touch: segments on 1.x, 128-byte lines on 2.x and 3.x, and 32-byte sectors since"), move |s| s.transactions(op)),
            metric(&format!("g{op}_transactions_per_request"), &format!("Global {title} Transactions Per Request"), real, &format!("The same for each global {word}"), move |s| ratio(s.transactions(op), s.requests(Space::Global, op))),
            metric(&format!("g{op}_efficiency"), &format!("Global Memory {title} Efficiency"), Percent, &format!("The bytes that lanes asked for in global {word}s, over those that moved"), move |s| s.global_efficiency(op)),
            metric(&format!("local_{word}_transactions"), &format!("Local {title} Transactions"), count, &format!("Sectors that local {word}s touch"), move |s| s.sectors(Space::Local, op))
                .only(SINCE_MAXWELL, "local_load"),
        ]);
    }
    metrics.extend(Group::ALL.map(stall));
    metrics
}

fn stall(group: Group) -> Metric {
    let (name, title) = match group {
        Group::MemoryDependency => ("memory_dependency", "Data Request"),
        Group::MemoryThrottle => ("memory_throttle", "Memory Throttle"),
        Group::ConstantMiss => ("constant_memory_dependency", "Immediate constant"),
        Group::PipeBusy => ("pipe_busy", "Pipe Busy"),
        Group::ExecutionDependency => ("exec_dependency", "Execution Dependency"),
        Group::Synchronization => ("sync", "Synchronization"),
        Group::InstructionFetch => ("inst_fetch", "Instructions Fetch"),
        Group::Texture => ("texture", "Texture"),
        Group::NotSelected => ("not_selected", "Not Selected"),
        Group::Other => ("other", "Other"),
    };
    let reasons = warpsight_report::words::list(group.reasons().map(|reason| format!("`{}`", reason.name())));
    let share = move |s: &Sample| 100.0 * ratio(s.stalls(group.reasons()), s.stalls(Reason::ALL.into_iter()));
    let (name, title) = (format!("stall_{name}"), format!("Issue Stall Reasons ({title})"));
    metric(&name, &title, Unit::Percent, &format!("The share of stalls that Nsight Compute calls {reasons}"), share)
        .modelled()
}
