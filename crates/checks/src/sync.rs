//! Barriers that not all threads share, and masks that do not match the lanes.

use crate::findings::Tally;
use crate::{Findings, Scene};
use warpsight_engine::{At, Launch, Sync};
use warpsight_lanes::{LANES, Mask, Row, first};
use warpsight_report::{Finding, kind, words};
use warpsight_source::{Sources, StatementKind};

pub type Found = Tally<Problem, Example>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Problem {
    DifferentBarriers(usize, usize),
    /// Some threads had exited. That is fine after an early `return`, and a bug if they only skipped the barrier.
    BarrierSkipped(usize),
    Mask(usize, MaskProblem),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum MaskProblem {
    OmitsCaller,
    NamesAbsent,
    Disagrees,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Example {
    block: u64,
    /// One that is at the site, and one that is at the other or is missing.
    threads: [u32; 2],
    mask: Mask,
    wrong_lanes: Mask,
}

pub struct Watcher<'a> {
    launch: &'a Launch<'a>,
    pub found: Found,
    block: u64,
    /// The different sites at which threads wait for the whole block, each with its lowest thread.
    waiting: Vec<(usize, u32)>,
    first_exited: Option<u32>,
}

fn thread(at: At, lanes: Mask) -> u32 {
    (at.warp * LANES + first(lanes)) as u32
}

impl<'a> Watcher<'a> {
    pub fn new(launch: &'a Launch) -> Self {
        Watcher { launch, found: Found::default(), block: 0, waiting: Vec::new(), first_exited: None }
    }

    pub fn start_block(&mut self, block: u64) {
        (self.block, self.first_exited) = (block, None);
        self.waiting.clear();
    }

    pub fn synchronized(&mut self, at: At, event: Sync) {
        match event {
            // Other barriers are meant to be reached from different places.
            Sync::BarrierReached { id: 0, lanes, threads: None }
                if self.waiting.iter().all(|&(site, _)| site != at.site) =>
            {
                self.waiting.push((at.site, thread(at, lanes)));
            }
            Sync::BarrierOpened { id: 0, .. } => self.check_barrier(),
            Sync::Exited { lanes } => {
                self.first_exited = Some(self.first_exited.unwrap_or(u32::MAX).min(thread(at, lanes)))
            }
            Sync::WarpOperation { lanes, present, live, masks: Some(masks) } => {
                self.check_masks(at, lanes, present, live, masks)
            }
            _ => {}
        }
    }

    fn check_barrier(&mut self) {
        self.waiting.sort();
        let Some(&(site, here)) = self.waiting.first() else { return };
        let sites = &self.launch.program.code.sites;
        let is_aligned = |site: usize| !sites[site].is_unaligned_barrier;
        // The compiler may copy one barrier of the source.
        let is_another =
            |other: usize| sites[other].lines != sites[site].lines && (is_aligned(site) || is_aligned(other));
        let example = |other| Example { block: self.block, threads: [here, other], mask: 0, wrong_lanes: 0 };
        if let Some(&(other_site, there)) = self.waiting[1..].iter().find(|&&(other, _)| is_another(other)) {
            self.found.add(Problem::DifferentBarriers(site, other_site), example(there), 1);
        } else if let Some(exited) = self.first_exited {
            self.found.add(Problem::BarrierSkipped(site), example(exited), 1);
        }
        self.waiting.clear();
    }

    fn check_masks(&mut self, at: At, lanes: Mask, present: Mask, live: Mask, masks: &Row) {
        for (mask, group) in masks.groups(lanes) {
            let problems = [
                (MaskProblem::OmitsCaller, group & !mask),
                (MaskProblem::NamesAbsent, mask & live & !present),
                (MaskProblem::Disagrees, mask & lanes & !group),
            ];
            if let Some((problem, wrong_lanes)) = problems.into_iter().find(|&(_, wrong)| wrong != 0) {
                let example = Example {
                    block: self.block,
                    threads: [thread(at, group), thread(at, wrong_lanes)],
                    mask,
                    wrong_lanes,
                };
                self.found.add(Problem::Mask(at.site, problem), example, 1);
            }
        }
    }
}

pub fn report(scene: &Scene, found: Found, sources: &mut Sources, findings: &mut Findings) {
    for (problem, (Example { block, threads, mask, wrong_lanes }, count)) in found.0 {
        let [here, there] = threads.map(|thread| scene.thread(block, thread));
        let (kind, message, locations, help) = match problem {
            Problem::BarrierSkipped(site) if may_return_early(scene, site, sources) => continue,
            Problem::DifferentBarriers(site, other) => (
                kind::BARRIER_DIVERGENCE,
                "the threads of a block wait at different barriers".into(),
                [
                    scene.locations(site, format!("{here} waits here")),
                    scene.locations(other, format!("while {there} waits here")),
                ]
                .concat(),
                "move the barrier out of the branch, so that all threads reach the same one",
            ),
            Problem::BarrierSkipped(site) => (
                kind::BARRIER_DIVERGENCE,
                "only some threads of the block reach this barrier".into(),
                scene.locations(site, format!("{here} waits here, and {there} never comes")),
                "move the barrier out of the branch, or give the loop the same number of rounds in every thread",
            ),
            Problem::Mask(site, problem) => {
                let lanes = words::lanes(wrong_lanes);
                let (message, help) = match problem {
                    MaskProblem::OmitsCaller => (
                        format!("the mask {mask:#010x} leaves out {lanes}, which make this call"),
                        "each lane's mask must name the lane itself and the rest of its group",
                    ),
                    MaskProblem::Disagrees => (
                        format!("the mask {mask:#010x} names {lanes}, which give another mask"),
                        "lanes that name each other must all give the same mask",
                    ),
                    MaskProblem::NamesAbsent => (
                        format!("the mask {mask:#010x} names {lanes}, which never make this call"),
                        "move the call out of the branch, or take the mask from __ballot_sync of the branch's condition",
                    ),
                };
                (kind::BAD_SYNC_MASK, message, scene.locations(site, format!("in the warp of {here}")), help)
            }
        };
        findings.add(Finding { locations, help: Some(help.into()), count, ..scene.finding(kind, message) });
    }
}

/// Whether a `return` may have ended some threads before a site. Without the source, it may have.
fn may_return_early(scene: &Scene, site: usize, sources: &mut Sources) -> bool {
    let lines = &scene.site(site).lines;
    let mut returns_before = |at: &warpsight_sass::SourceLine| {
        let source = sources.get(&at.file)?;
        let statement = source.statements_on(at.line).last()?;
        let outermost =
            source.ancestors(statement).filter(|it| it.kind == StatementKind::Loop).last().unwrap_or(statement);
        let function = source.function_at(statement.span.start)?;
        Some(source.within(function).any(|it| {
            it.kind == StatementKind::Return && it.span.start < outermost.span.end && it.index != statement.index
        }))
    };
    // In a function that is called and not inlined, we don't know the callers.
    !scene.launch.program.code.is_in_kernel_body(site)
        || lines.is_empty()
        || lines.iter().any(|at| returns_before(at).unwrap_or(true))
}
