//! One kernel's launches, summed and sorted by instruction and by line.

use crate::analysis::Extent;
use crate::flops;
use std::collections::BTreeMap;
use std::sync::Arc;
use warpsight_counters::Counts;
use warpsight_engine::{Launch, Program};
use warpsight_report::{self as report, Instruction, Kernel, Line, Metric, Metrics, Shape};
use warpsight_sass::names;
use warpsight_timing::Estimate;

/// Later launches go only into the totals.
const LAUNCHES_WITH_INSTRUCTIONS: u64 = 16;

pub struct KernelProfile {
    program: Arc<Program>,
    counts: Counts,
    estimate: Option<Estimate>,
    summary: Kernel,
    most_instructions: f64,
    has_unlisted_launch: bool,
}

impl KernelProfile {
    pub fn new(program: Arc<Program>) -> Self {
        let kernel = program.kernel.name.clone();
        let summary = Kernel { name: names::readable(&kernel), kernel, ..Kernel::default() };
        KernelProfile {
            counts: Counts::new(&program),
            estimate: None,
            program,
            summary,
            most_instructions: -1.0,
            has_unlisted_launch: false,
        }
    }

    /// Returns the launch's own entry, if it `is_listed`.
    pub fn add(
        &mut self,
        launch: &Launch,
        extent: Extent,
        counts: &Counts,
        estimate: Option<&Estimate>,
        is_listed: bool,
    ) -> Option<report::Launch> {
        let mut metrics = counts.totals(&self.program);
        if let Extent::Sampled(blocks_run) = extent {
            metrics.count(Metric::BlocksSampled, blocks_run);
            metrics.count(Metric::BlocksLeftOut, launch.grid.count() - blocks_run);
        }
        self.summary.metrics.add_all(&metrics);
        self.summary.launches += 1;
        self.summary.aliased_parameters.extend(crate::aliases::aliased_parameters(launch));
        if metrics.get(Metric::Instructions) > self.most_instructions {
            (self.most_instructions, self.summary.grid, self.summary.block) =
                (metrics.get(Metric::Instructions), launch.grid.0, launch.block.0);
        }
        self.counts.add(counts);
        if let Some(estimate) = estimate {
            self.estimate.get_or_insert_default().add(estimate);
        }

        metrics.count(Metric::Registers, self.program.kernel.registers.into());
        metrics.count(Metric::StaticShared, self.program.static_shared_bytes.into());
        metrics.count(Metric::DynamicShared, launch.dynamic_shared_bytes.into());
        metrics.count(Metric::Barriers, self.program.kernel.barriers.into());
        metrics.count(Metric::PreferredCarveout, launch.preferred_carveout.map_or(0, |percent| percent.max(1).into()));
        estimate.iter().for_each(|estimate| estimate.add_launch(&mut metrics));
        let mut entry = report::Launch {
            kernel: self.summary.kernel.clone(),
            grid: launch.grid.0,
            block: launch.block.0,
            metrics,
            incomplete: extent == Extent::Partial,
            ..report::Launch::default()
        };
        let mut shape = Shape::of(&entry, estimate.map(Estimate::summary).as_ref());
        shape.flops = Some(flops::count(&self.program, counts).total());
        if estimate.is_some() {
            shape.dram_bytes.get_or_insert(0.0);
        }
        shape.add_to(&mut self.summary.shapes);

        if !is_listed {
            self.has_unlisted_launch = true;
            return None;
        }
        if self.summary.launches <= LAUNCHES_WITH_INSTRUCTIONS {
            entry.instructions = self.instructions(by_site(&self.program, counts, estimate));
        }
        Some(entry)
    }

    pub fn finish(mut self) -> Kernel {
        self.estimate.iter().for_each(|estimate| estimate.add_sums(&mut self.summary.metrics));
        let sites = || by_site(&self.program, &self.counts, self.estimate.as_ref());
        let repeats_its_launch = self.summary.launches == 1 && !self.has_unlisted_launch;
        Kernel {
            lines: self.lines(sites()),
            instructions: if repeats_its_launch { Vec::new() } else { self.instructions(sites()) },
            flops: Some(flops::count(&self.program, &self.counts)),
            timing: self.estimate.as_ref().map(Estimate::summary),
            accesses: self.counts.accesses(&self.program),
            branches: self.counts.branches(&self.program),
            shared_arrays: self
                .program
                .shared_variables
                .iter()
                .filter_map(|it| Some((it.name.clone(), it.bytes?.into())))
                .collect(),
            ..self.summary
        }
    }

    /// Joins the copies of each instruction.
    fn instructions(&self, by_site: impl Iterator<Item = (usize, Metrics)>) -> Vec<Instruction> {
        let code = &self.program.code;
        let mut by_address = BTreeMap::<_, (Instruction, f64)>::new();
        for (index, metrics) in by_site {
            let site = &code.sites[index];
            let new = || {
                (
                    Instruction {
                        offset: code.offset(index),
                        sass: site.instruction.text.clone(),
                        ..Instruction::default()
                    },
                    0.0,
                )
            };
            let (row, most) = by_address.entry((code.offset(index).is_none(), site.address)).or_insert_with(new);
            if metrics.get(Metric::Instructions) > *most {
                *most = metrics.get(Metric::Instructions);
                (row.file, row.line) = site.line().map(|at| (at.file.to_string(), at.line)).unzip();
            }
            row.metrics.add_all(&metrics);
        }
        by_address.into_values().map(|(row, _)| row).collect()
    }

    fn lines(&self, by_site: impl Iterator<Item = (usize, Metrics)>) -> Vec<Line> {
        let mut by_line = BTreeMap::<_, (Line, f64)>::new();
        for (index, metrics) in by_site {
            let site = &self.program.code.sites[index];
            let new = || Line {
                file: site.line().map(|at| at.file.to_string()),
                line: site.line().map(|at| at.line),
                operation: site.operation.map(String::from),
                ..Line::default()
            };
            let (line, most) = by_line.entry((site.line(), site.operation)).or_insert_with(|| (new(), 0.0));
            if metrics.get(Metric::Instructions) > *most {
                *most = metrics.get(Metric::Instructions);
                line.callers = warpsight_counters::callers(site);
            }
            line.metrics.add_all(&metrics);
        }
        by_line.into_values().map(|(line, _)| line).collect()
    }
}

fn by_site<'a>(
    program: &'a Program,
    counts: &'a Counts,
    estimate: Option<&'a Estimate>,
) -> impl Iterator<Item = (usize, Metrics)> + 'a {
    counts.by_site(program).map(move |(site, mut metrics)| {
        estimate.iter().for_each(|estimate| estimate.add_site(site, &mut metrics));
        (site, metrics)
    })
}
