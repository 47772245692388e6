//! Counts as the report has them.

use crate::{Counts, SPACES, SiteCounts};
use std::collections::BTreeMap;
use warpsight_engine::Program;
use warpsight_report::{Access, AccessKind, Branch, Location, MemoryCount, MemoryOperation, Metric, Metrics, Space};
use warpsight_sass::Site;
use warpsight_sass::isa::{self, Action, ConvertOp, FloatOp, Format, MemoryOp, Op, Reg, Rounding, Update};

impl SiteCounts {
    /// The metrics that count only some kinds of instruction.
    fn count_by_kind(&self, op: &Op, mut count: impl FnMut(Metric, u64)) {
        if self.partly_predicated > 0 && !matches!(op, Op::Control(_)) {
            count(Metric::PartlyPredicated, self.partly_predicated);
        }
        if let Op::Matrix(isa::MatrixOp::GroupMultiply(op)) = op {
            let (actual, ideal) = Space::Shared.metrics();
            [actual, ideal].into_iter().for_each(|name| count(name, self.executed * u64::from(op.passes())));
        }
        if let Some(metric) = counted_as(op) {
            count(metric, self.executed);
        }
    }

    fn metrics(&self) -> Metrics {
        let mut metrics = Metrics::default();
        metrics.count(Metric::Instructions, self.executed);
        metrics.count(Metric::ActiveThreads, self.active);
        metrics.count(Metric::EnabledThreads, self.active.saturating_sub(self.predicated_off));
        metrics.count(Metric::InstructionsDiverged, self.executed_diverged);
        metrics.count(Metric::WaitingThreads, self.waiting);
        metrics.count(Metric::DivergentBranches, self.divergent);
        for (space, traffic) in SPACES.iter().zip(&self.traffic) {
            let (actual, ideal) = space.metrics();
            metrics.count(actual, traffic.actual);
            metrics.count(ideal, traffic.ideal);
            metrics.count(Metric::GlobalTags, traffic.tags);
            metrics.count(Metric::WavefrontsInOtherMode, traffic.older.passes_in_other_mode);
        }
        metrics
    }
}

/// The metric that counts instructions of this kind, if there is one.
pub fn counted_as(op: &Op) -> Option<Metric> {
    match op {
        Op::Float(FloatOp::Double { .. } | FloatOp::Compare { double: true, .. }) => Some(Metric::Fp64Instructions),
        Op::Convert(
            ConvertOp::Resize { to: Format::F64, from: Format::F32, .. }
            | ConvertOp::Resize { to: Format::F32, from: Format::F64, .. },
        ) => Some(Metric::Fp64Conversions),
        Op::Convert(ConvertOp::FromInteger { rounding: Rounding::Up, to: Format::F32, .. }) => {
            Some(Metric::IntegerDivisions)
        }
        _ => None,
    }
}

/// As Nsight Compute counts them.
fn is_branch(op: &Op) -> bool {
    use warpsight_sass::isa::ControlOp::*;
    let Op::Control(op) = op else { return false };
    let jumps = matches!(op, Branch { .. } | BranchOnConvergence { .. } | Call { .. } | Jump { .. } | Exit { .. });
    jumps || matches!(op, BranchTogether { .. } | Rejoin { .. } | Leave { .. } | WarpSync { .. })
}

/// The calls through which an instruction is inlined, innermost first.
pub fn callers(site: &Site) -> Vec<Location> {
    site.lines.iter().skip(1).map(|call| Location::new(&call.file, call.line, "")).collect()
}

fn memory_op(program: &Program, site: usize, space: Space) -> Option<MemoryOp> {
    program.code.sites[site].instruction.op.access(Some(if space == Space::Shared {
        isa::Space::Shared
    } else {
        isa::Space::Global
    }))
}

/// Shared memory has no float atomics, so there the sum comes just before a compare-and-swap.
fn adds_floats(program: &Program, site: usize) -> bool {
    let Some(Action::Atomic { update, src, .. }) = memory_op(program, site, Space::Global).map(|op| op.action) else {
        return false;
    };
    let maker = program.code.sites[..site].iter().rev().find(|it| it.instruction.uses.writes.contains(&src));
    match update {
        Update::AddSingle | Update::AddDouble | Update::AddHalves(_) => true,
        Update::CompareAndSwap { .. } | Update::CompareAndStore { .. } => maker
            .is_some_and(|it| matches!(it.instruction.op, Op::Float(FloatOp::Single { .. } | FloatOp::Double { .. }))),
        _ => false,
    }
}

impl Counts {
    /// Of each site that ran.
    pub fn by_site(&self, program: &Program) -> impl Iterator<Item = (usize, Metrics)> {
        self.sites.iter().enumerate().filter(|(_, counts)| counts.executed > 0).map(|(site, counts)| {
            let mut metrics = counts.metrics();
            counts.count_by_kind(&program.code.sites[site].instruction.op, |name, count| metrics.count(name, count));
            self.margins.by_site.get(&site).into_iter().for_each(|margins| metrics.add_all(margins));
            (site, metrics)
        })
    }

    /// The sums over instructions, and the same under Nsight's names for a launch.
    pub fn totals(&self, program: &Program) -> Metrics {
        let (mut sum, mut by_operation) = (SiteCounts::default(), BTreeMap::<_, crate::Traffic>::new());
        for (site, counts) in self.sites.iter().enumerate() {
            sum.add(counts);
            for (space, traffic) in counts.traffic.iter().enumerate().filter(|(_, traffic)| traffic.requests > 0) {
                let operation = match memory_op(program, site, SPACES[space]).map(|op| op.action) {
                    Some(Action::Store { .. }) => MemoryOperation::Store,
                    Some(Action::Atomic { dst: Reg::Zero, .. }) if SPACES[space] == Space::Global => {
                        MemoryOperation::Reduction
                    }
                    Some(Action::Atomic { .. }) => MemoryOperation::Atomic,
                    _ => MemoryOperation::Load,
                };
                by_operation.entry((SPACES[space], operation)).or_default().add(traffic);
            }
        }
        let mut metrics = sum.metrics();
        metrics.add_all(&self.margins.total);

        for (counts, site) in self.sites.iter().zip(&program.code.sites) {
            counts.count_by_kind(&site.instruction.op, |metric, count| metrics.count(metric, count));
        }
        metrics.count(Metric::LaunchInstructions, sum.executed);
        metrics.count(Metric::LaunchActiveThreads, sum.active);
        metrics.count(Metric::LaunchDivergentBranches, sum.divergent);
        metrics.count(Metric::EightByteLaunches, self.eight_byte_banks.into());
        let branches = self.sites.iter().zip(&program.code.sites).filter(|(_, site)| is_branch(&site.instruction.op));
        metrics.count(Metric::Branches, branches.map(|(counts, _)| counts.executed).sum());
        for ((space, operation), traffic) in by_operation {
            let metric = |count| Metric::Memory(count, space, operation);
            metrics.count(metric(MemoryCount::BytesRequested), traffic.bytes);
            metrics.count(metric(MemoryCount::Transactions), traffic.older.transactions);
            match space {
                Space::Shared => {
                    let conflicts = traffic.actual - traffic.ideal;
                    metrics.count(metric(MemoryCount::Requests), traffic.requests);
                    metrics.count(metric(MemoryCount::Wavefronts), traffic.actual);
                    metrics.count(metric(MemoryCount::BankConflicts), conflicts);
                    metrics.count(Metric::LaunchWavefronts, traffic.actual);
                    metrics.count(Metric::LaunchBankConflicts, conflicts);
                }
                Space::Global | Space::Local => {
                    metrics.count(metric(MemoryCount::Requests), traffic.requests);
                    metrics.count(metric(MemoryCount::Sectors), traffic.actual);
                }
                Space::Constant => {}
            }
        }
        metrics
    }

    pub fn branches(&self, program: &Program) -> Vec<Branch> {
        let mut by_line = BTreeMap::<_, Branch>::new();
        for (index, counts) in self.sites.iter().enumerate().filter(|(_, counts)| counts.divergent > 0) {
            let (line, operation) = (program.code.sites[index].line(), program.code.operation_at_branch(index));
            let branch = by_line.entry((line, operation)).or_insert_with(|| Branch {
                file: line.map(|at| at.file.to_string()),
                line: line.map(|at| at.line),
                operation: operation.map(String::from),
                ..Branch::default()
            });
            branch.divergent += counts.divergent;
            branch.waiting += counts.caused.waiting;
            branch.instructions += counts.caused.instructions;
        }
        by_line.into_values().collect()
    }

    pub fn accesses(&self, program: &Program) -> Vec<Access> {
        let mut accesses = Vec::new();
        for (site, counts) in self.sites.iter().enumerate() {
            let line = program.code.sites[site].line();
            let used = SPACES.into_iter().zip(&counts.traffic).filter(|(_, traffic)| traffic.requests > 0);
            accesses.extend(
                used.filter_map(|(space, traffic)| Some((space, traffic, memory_op(program, site, space)?))).map(
                    |(space, traffic, op)| Access {
                        offset: program.code.offset(site),
                        file: line.map(|at| at.file.to_string()),
                        line: line.map(|at| at.line),
                        callers: callers(&program.code.sites[site]),
                        space,
                        kind: match op.action {
                            Action::Load { .. } => AccessKind::Load,
                            Action::Store { .. } => AccessKind::Store,
                            Action::Atomic { .. } => AccessKind::Atomic,
                        },
                        bytes: op.bytes.into(),
                        adds_floats: adds_floats(program, site),
                        requests: traffic.requests,
                        actual: traffic.actual,
                        ideal: traffic.ideal,
                        patterns: traffic.samples.patterns.clone(),
                    },
                ),
            );
        }
        accesses
    }
}
