//! Nsight Compute's launches of a kernel, summed by line and by access as the simulation sums its own.

mod causes;
mod opcode;
mod timing;

pub use timing::{threads, wanted_metrics};

use opcode::Opcode;
use std::collections::BTreeMap;
use warpsight_gpu::Gpu;
use warpsight_gpu::sectors::SECTOR_BYTES;
use warpsight_report::stalls::Reason;
use warpsight_report::timing::Unit;
use warpsight_report::{Access, AccessKind, Instruction, Kernel, Launch, Line, Metric, Metrics, Shape, Space};

const COUNTS: [Metric; 10] = [
    Metric::Instructions,
    Metric::ActiveThreads,
    Metric::EnabledThreads,
    Metric::DivergentBranches,
    Metric::Wavefronts,
    Metric::IdealWavefronts,
    Metric::GlobalSectors,
    Metric::IdealGlobalSectors,
    Metric::GlobalTags,
    Metric::LocalSectors,
];

/// Gives a launch the sums over its instructions, if the export left them out.
pub fn add_sums(launch: &mut Launch) {
    for name in COUNTS.into_iter().filter(|&name| launch.metrics.get(name) == 0.0).collect::<Vec<_>>() {
        launch.metrics.add(name, launch.instructions.iter().map(|it| it.metrics.get(name)).sum());
    }
}

/// Each count is multiplied by `scale`, for launches that stand for others.
pub fn summary(launches: &[&Launch], scale: f64, gpu: &Gpu) -> Kernel {
    let Some(longest) =
        launches.iter().max_by(|a, b| a.metrics.get(Metric::Cycles).total_cmp(&b.metrics.get(Metric::Cycles)))
    else {
        return Kernel::default();
    };
    let mut kernel = Kernel {
        kernel: longest.kernel.clone(),
        name: crate::nsight::readable(&longest.kernel),
        launches: launches.len() as u64,
        grid: longest.grid,
        block: longest.block,
        timing: timing::timing(launches, longest, gpu),
        ..Kernel::default()
    };
    for &launch in launches {
        Shape::of(launch, timing::timing(&[launch], launch, gpu).as_ref()).add_to(&mut kernel.shapes);
    }
    let (mut code, sum) =
        (BTreeMap::new(), |of: &dyn Fn(&Launch) -> f64| launches.iter().map(|it| of(it)).sum::<f64>());
    for instruction in launches.iter().flat_map(|it| &it.instructions) {
        let sum = code
            .entry(instruction.offset)
            .or_insert_with(|| Instruction { metrics: Metrics::default(), ..instruction.clone() });
        instruction.metrics.iter().for_each(|(name, count)| sum.metrics.add(name, (scale * count).round()));
    }
    let mut code: Vec<_> = code.into_values().collect();
    causes::place_subroutines(&mut code);
    let stalls = causes::stalls(&code, gpu, |reason| scale * sum(&|it| timing::stall_cycles(it, reason)));

    let (mut lines, mut branches) = (BTreeMap::<_, Metrics>::new(), BTreeMap::new());
    for (instruction, stalls) in code.iter().zip(stalls) {
        let (counts, accesses) = (counts(instruction), accesses(instruction));
        let line = lines.entry((instruction.file.clone(), instruction.line)).or_default();
        [&counts, &stalls, &work(instruction, gpu)].into_iter().for_each(|metrics| line.add_all(metrics));
        kernel.metrics.add_all(&counts);
        Reason::ALL
            .into_iter()
            .for_each(|it| kernel.metrics.add(Metric::StallCycles(it), stalls.get(Metric::StallCycles(it))));
        kernel.accesses.extend(accesses);
        let mut metrics = counts;
        metrics.add_all(&stalls);
        kernel.instructions.push(Instruction { metrics, ..instruction.clone() });
    }
    for branch in causes::branches(&code) {
        kernel.metrics.count(Metric::InstructionsDiverged, branch.instructions);
        let sum = branches.entry((branch.file.clone(), branch.line)).or_insert([0u64; 3]);
        *sum = std::array::from_fn(|at| {
            sum[at].saturating_add([branch.divergent, branch.instructions, branch.waiting][at])
        });
    }
    let branches = branches.into_iter().map(|((file, line), [divergent, instructions, waiting])| {
        warpsight_report::Branch { file, line, divergent, instructions, waiting, ..Default::default() }
    });
    kernel.branches = branches.collect();
    kernel.lines =
        lines.into_iter().map(|((file, line), metrics)| Line { file, line, metrics, ..Line::default() }).collect();
    share_out_work(&mut kernel, scale * sum(&|it| it.metrics.get(Metric::Cycles)));

    let totals = [Metric::Duration, Metric::Cycles].into_iter().chain(timing::TRAFFIC);
    for name in totals.chain(COUNTS.into_iter().filter(|_| code.is_empty())) {
        kernel.metrics.add(name, (scale * sum(&|it| it.metrics.get(name))).round());
    }
    kernel
}

fn counts(instruction: &Instruction) -> Metrics {
    let mut counts = Metrics::default();
    COUNTS.into_iter().for_each(|name| counts.add(name, instruction.metrics.get(name)));
    Opcode::of(instruction)
        .counted_as()
        .into_iter()
        .for_each(|name| counts.add(name, counts.get(Metric::Instructions)));
    counts.count(
        Metric::IdealLocalSectors,
        accesses(instruction).filter(|it| it.space == Space::Local).map(|it| it.ideal).sum(),
    );
    counts
}

/// Nsight does not record addresses, so they have no patterns.
fn accesses(instruction: &Instruction) -> impl Iterator<Item = Access> {
    let (opcode, count) = (Opcode::of(instruction), |name| instruction.metrics.get(name).min(1e15) as u64);
    [Space::Global, Space::Shared, Space::Local].into_iter().filter_map(move |space| {
        let actual = Some(count(space.metrics().0)).filter(|&actual| actual > 0)?;
        let ideal = match (space, count(space.metrics().1)) {
            (Space::Local, _) => {
                (count(Metric::EnabledThreads) * u64::from(opcode.bytes())).div_ceil(SECTOR_BYTES.into())
            }
            (_, 0) => actual,
            (_, ideal) => ideal,
        };
        Some(Access {
            offset: instruction.offset,
            file: instruction.file.clone(),
            line: instruction.line,
            space,
            kind: opcode.access(space),
            bytes: opcode.bytes(),
            // An instruction whose lanes are all switched off makes no request.
            requests: count(Metric::Instructions).min(ideal).max(1),
            actual,
            ideal: ideal.min(actual),
            ..Access::default()
        })
    })
}

/// An instruction's part in each unit's work, in no particular measure.
fn work(instruction: &Instruction, gpu: &Gpu) -> Metrics {
    let (mut work, get) = (Metrics::default(), |name| instruction.metrics.get(name));
    let (opcode, sectors) = (Opcode::of(instruction), get(Metric::GlobalSectors) + get(Metric::LocalSectors));
    work.add(Metric::Busy(Unit::Issue), get(Metric::Instructions));
    work.add(
        Metric::Busy(Unit::Lsu),
        get(Metric::Wavefronts) + get(Metric::GlobalTags) + get(Metric::LocalSectors) / 4.0,
    );
    work.add(Metric::Busy(Unit::L2), sectors);
    work.add(Metric::Busy(Unit::Dram), sectors);
    if opcode.access(Space::Global) == AccessKind::Atomic {
        work.add(Metric::Busy(Unit::Atomics), sectors);
    }
    if sectors + get(Metric::Wavefronts) == 0.0
        && let Some(pipe) = opcode.pipe(gpu)
    {
        work.add(Metric::Busy(pipe), get(Metric::Instructions));
    }
    work
}

/// Turns the lines' parts into their shares of the cycles for which each unit was measured to be busy.
fn share_out_work(kernel: &mut Kernel, cycles: f64) {
    let busy = |unit| {
        let timing = kernel.timing.as_ref()?;
        Some(timing.utilisation.get(&unit)? * cycles * (1.0 - timing.launch_overhead))
    };
    let parts = |unit: Unit| kernel.lines.iter().map(|line| line.metrics.get(Metric::Busy(unit))).sum::<f64>();
    let scales = Unit::ALL.map(|unit| (Metric::Busy(unit), busy(unit).unwrap_or(0.0) / parts(unit)));
    for line in &mut kernel.lines {
        for (name, value) in std::mem::take(&mut line.metrics).iter() {
            let scale = scales.iter().find(|(busy, _)| *busy == name).map_or(1.0, |(_, scale)| *scale);
            line.metrics.add(name, (value * scale).round());
        }
    }
}
