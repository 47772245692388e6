//! Traces what Nsight Compute saw at one instruction back to its cause. It reads the code in order, and follows no
//! jump, so these are estimates.

use super::opcode::Opcode;
use crate::nsight::SAMPLES;
use std::collections::{BTreeMap, HashMap};
use warpsight_gpu::Gpu;
use warpsight_report::stalls::Reason;
use warpsight_report::{Branch, Instruction, Metric, Metrics};

pub fn samples(metrics: &Metrics, reason: Reason) -> f64 {
    let plural = if reason == Reason::NoInstruction { "s" } else { "" };
    metrics.get(Metric::named(&format!("{SAMPLES}{}{plural}", reason.name())))
}

/// Each instruction's share of the warp-cycles of each reason: those spent at it, and those that it causes.
pub fn stalls(code: &[Instruction], gpu: &Gpu, cycles: impl Fn(Reason) -> f64) -> Vec<Metrics> {
    let per_sample =
        Reason::ALL.map(|reason| cycles(reason) / code.iter().map(|it| samples(&it.metrics, reason)).sum::<f64>());
    let (mut stalls, mut producers) = (vec![Metrics::default(); code.len()], HashMap::new());
    let mut barrier = None;
    for (index, instruction) in code.iter().enumerate() {
        let opcode = Opcode::of(instruction);
        for reason in Reason::ALL {
            let cause = match reason {
                Reason::Wait | Reason::Membar | Reason::BranchResolving => index.checked_sub(1),
                Reason::Barrier => barrier,
                _ => {
                    opcode.registers().filter_map(|register| producers.get(&(reason as usize, register)).copied()).max()
                }
            };
            let spent = (samples(&instruction.metrics, reason) * per_sample[reason as usize]).round();
            stalls[index].add(Metric::StallCycles(reason), spent);
            stalls[cause.unwrap_or(index)].add(Metric::StallCyclesCaused(reason), spent);
        }
        barrier = opcode.is_barrier().then_some(index).or(barrier);
        if let Some(reason) = opcode.scoreboard(gpu) {
            producers.extend(opcode.results().map(|register| ((reason as usize, register), index)));
        }
    }
    // A warp drains after its exit, at no instruction that runs.
    let is_global = |it: &Instruction| it.metrics.get(Metric::GlobalSectors) > 0.0;
    if let Some(last) = code.iter().rposition(is_global).filter(|_| per_sample[Reason::Drain as usize].is_infinite()) {
        for metric in [Metric::StallCycles(Reason::Drain), Metric::StallCyclesCaused(Reason::Drain)] {
            stalls[last].add(metric, cycles(Reason::Drain).round());
        }
    }
    stalls
}

/// The compiler's subroutines, such as a division's slow path, all have the line of a closing brace. They get that of
/// their busiest caller.
pub fn place_subroutines(code: &mut [Instruction]) {
    let mut callers = BTreeMap::<_, &Instruction>::new();
    for call in code.iter() {
        let Some(target) = Some(Opcode::of(call)).filter(Opcode::is_call).and_then(|it| it.target()) else {
            continue;
        };
        let busiest = callers.entry(code.partition_point(|it| it.offset < Some(target))).or_insert(call);
        *busiest = std::cmp::max_by_key(*busiest, call, |it| it.metrics.get(Metric::EnabledThreads) as u64);
    }
    let (callers, mut end): (Vec<_>, _) =
        (callers.into_iter().map(|(start, it)| (start, it.file.clone(), it.line)).collect(), code.len());
    for (start, file, line) in callers.into_iter().rev() {
        let body = &mut code[start..std::mem::replace(&mut end, start)];
        if body.iter().all(|it| it.line == body[0].line) {
            body.iter_mut().for_each(|it| (it.file, it.line) = (file.clone(), line));
        }
    }
}

/// Lanes that are missing at an instruction are put down to the latest branch that split, or to the loop around it.
pub fn branches(code: &[Instruction]) -> Vec<Branch> {
    let lanes =
        |it: &Instruction| it.metrics.get(Metric::ActiveThreads) / it.metrics.get(Metric::Instructions).max(1.0);
    let splits = |it: &Instruction| it.metrics.get(Metric::DivergentBranches);
    // From each offset on: the branch to blame, or none if the latest one stays to blame.
    let mut starts = BTreeMap::new();
    let mut latest = None;
    for (index, instruction) in code.iter().enumerate() {
        let (opcode, offset) = (Opcode::of(instruction), instruction.offset.unwrap_or(0));
        match opcode.target() {
            Some(target) if opcode.is_call() => starts.extend(latest.map(|branch| (target, branch))),
            Some(target) if target <= offset && splits(instruction) > 0.0 => _ = starts.entry(target).or_insert(index),
            _ if splits(instruction) > 0.0 => latest = Some(*starts.entry(offset + 1).or_insert(index)),
            _ => {}
        }
    }
    let branch = |it: &Instruction| Branch {
        file: it.file.clone(),
        line: it.line,
        divergent: splits(it) as u64,
        ..Branch::default()
    };
    let (mut branches, full): (Vec<_>, _) = (code.iter().map(branch).collect(), code.first().map_or(0.0, lanes));
    for instruction in code.iter().filter(|it| lanes(it) < full) {
        let Some((_, &cause)) = starts.range(..=instruction.offset.unwrap_or(0)).next_back() else { continue };
        let (executed, cause) = (instruction.metrics.get(Metric::Instructions), &mut branches[cause]);
        cause.instructions = cause.instructions.saturating_add(executed as u64);
        cause.waiting = cause.waiting.saturating_add(((full - lanes(instruction)) * executed) as u64);
    }
    branches.retain(|it| it.divergent > 0);
    branches
}
