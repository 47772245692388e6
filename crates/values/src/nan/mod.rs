//! `nan-origin`: where a NaN or an infinity that reaches global memory was first made from ordinary operands.
//!
//! Unlike GPU-FPX (Li et al., HPDC 2023), which tests the result of every instruction, it tests only what is stored.
//! So those that are masked away, or that a math routine makes on its way, cost nothing and say nothing. It can miss one
//! that is only compared or converted to an integer, one that an atomic's own sum makes, and one whose store had a
//! harmless one of the same kind first.

mod cause;
mod routines;
mod search;
mod watcher;

pub(crate) use search::diagnose;
pub use watcher::{FloatStores, Watcher};

use crate::datum::Datum;
use crate::names::Names;
use crate::number::{NonFinite, Scalar};
use crate::rerun::{self, Until};
use crate::trace::Trace;
use crate::{place_of, thread_name};
use cause::Cause;
use search::Diagnosis;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use warpsight_engine::{Launch, Memory, Program, Touched};
use warpsight_report::{Finding, Location, Severity, kind};
use warpsight_runtime::{Call, Region};
use warpsight_source::Sources;
use watcher::{Sighting, Suspect};

/// Of one launch. Other suspects have their turn in a later one.
const MOST_BLOCKS_RERUN: usize = 4;
/// A block runs again for this share of its launch's instructions, or for so many if that is more. Infinities are often
/// meant, and a correct program must not pay much for them.
const LAUNCH_TO_RERUN: u64 = 64;
const INSTRUCTIONS_FOR_AN_INFINITY: u64 = 1 << 17;
const INSTRUCTIONS_FOR_A_NAN: u64 = 1 << 21;

/// Checks one process.
#[derive(Default)]
pub struct Checker {
    /// By the program's address, which holding it keeps from being used again.
    kernels: HashMap<usize, Kernel>,
    findings: Vec<Finding>,
    /// By its start, the finding whose infinities a buffer may hold.
    buffers: HashMap<u64, usize>,
    /// The findings that say where a later launch has made a NaN of their infinity.
    followed: HashSet<usize>,
    /// One is read while the other lends out names.
    sources: [Sources; 2],
}

struct Kernel {
    _program: Arc<Program>,
    stores: Option<Arc<FloatStores>>,
    /// In how many launches each has been seen, and the finding that explains it.
    sightings: HashMap<Sighting, (u64, Option<usize>)>,
}

impl Checker {
    /// What the watchers of a launch share, or `None` if it needs none.
    pub fn begin(&mut self, program: &Arc<Program>) -> Option<Arc<FloatStores>> {
        let new = || {
            let stores = FloatStores::of(program).map(Arc::new);
            Kernel { _program: program.clone(), stores, sightings: HashMap::new() }
        };
        self.kernels.entry(Arc::as_ptr(program).addr()).or_insert_with(new).stores.clone()
    }

    fn record_of(&mut self, launch: &Launch, sighting: Sighting) -> &mut (u64, Option<usize>) {
        let kernel = self.kernels.get_mut(&std::ptr::from_ref(launch.program).addr()).expect("its launch has begun");
        kernel.sightings.entry(sighting).or_default()
    }

    /// For a launch that has just run so many `instructions`.
    pub fn end<'a>(
        &mut self,
        call: Call,
        launch: &'a Launch<'a>,
        instructions: u64,
        watchers: impl Iterator<Item = Watcher<'a>>,
    ) {
        let mut suspects: Vec<_> = watchers.flat_map(Watcher::into_suspects).collect();
        suspects.sort_by_key(|(sighting, suspect)| (*sighting, suspect.write.block));
        suspects.dedup_by_key(|(sighting, _)| *sighting);

        let mut by_block = BTreeMap::<u64, Vec<_>>::new();
        for (sighting, suspect) in suspects {
            let block = suspect.write.block;
            let has_turn = by_block.len() < MOST_BLOCKS_RERUN || by_block.contains_key(&block);
            let (launches, finding) = self.record_of(launch, sighting);
            if let Some(finding) = *finding {
                self.mark(launch.memory, suspect.write.address, finding);
            } else if has_turn {
                // A store whose values were harmless is looked at again less and less often.
                *launches += 1;
                if launches.is_power_of_two() {
                    by_block.entry(block).or_default().push((sighting, suspect));
                }
            }
        }
        by_block
            .into_iter()
            .for_each(|(block, suspects)| self.examine_block(call, launch, instructions, block, suspects));
    }

    fn examine_block<'a>(
        &mut self,
        call: Call,
        launch: &'a Launch<'a>,
        launchs_instructions: u64,
        block: u64,
        mut suspects: Vec<(Sighting, Suspect)>,
    ) {
        suspects.sort_by_key(|(_, suspect)| suspect.write.ordinal);
        let last = suspects.last().map(|(_, suspect)| suspect);
        let is_alarming = suspects.iter().any(|(_, suspect)| suspect.is_computed_nan);
        let least = if is_alarming { INSTRUCTIONS_FOR_A_NAN } else { INSTRUCTIONS_FOR_AN_INFINITY };
        let instructions = least.max(launchs_instructions / LAUNCH_TO_RERUN);
        let trace = last.and_then(|last| {
            rerun::after(launch, block, Until { last_write: last.write.ordinal, instructions }, last.undo.as_ref()?)
        });
        let mut steps_left = instructions.min(INSTRUCTIONS_FOR_A_NAN) as usize;
        for (sighting @ (.., kind), suspect) in suspects {
            let stored = trace.as_ref().and_then(|trace| Some((trace, stored_by(trace, &suspect, kind)?)));
            let diagnosis = stored
                .map(|(trace, stored)| (trace, stored, diagnose(trace, stored, &mut self.sources[0], &mut steps_left)));
            let is_lost = diagnosis.as_ref().is_none_or(|(.., diagnosis)| diagnosis.is_lost);
            let finding = diagnosis.and_then(|(trace, stored, diagnosis)| self.explain(call, trace, stored, diagnosis));
            match finding {
                Some(finding) => {
                    self.record_of(launch, sighting).1 = Some(finding);
                    self.mark(launch.memory, suspect.write.address, finding);
                }
                None if is_lost && suspect.is_computed_nan => _ = self.add(untraced(call, launch, &suspect)),
                None => {}
            }
        }
    }

    /// Returns the finding, if it is one.
    fn explain(&mut self, call: Call, trace: &Trace, stored: Datum, diagnosis: Diagnosis) -> Option<usize> {
        let Diagnosis { origin, became_nan, loaded, .. } = diagnosis;
        let launch = trace.launch;
        let kernel = warpsight_sass::names::readable(&launch.program.kernel.name);
        let transition = |cause: &Cause| format!("at {}, {}", place_of(trace.site(cause.step)), cause.summary());
        let earlier = loaded.iter().find_map(|&address| self.finding_in(launch.memory, address));
        if let (None, Some(cause), Some(earlier)) = (&origin, &became_nan, earlier) {
            if self.followed.insert(earlier) {
                self.findings[earlier].notes.push(format!("later, in `{kernel}` {}", transition(cause)));
            }
            return Some(earlier);
        }

        let cause = origin.as_ref().or(became_nan.as_ref())?;
        let names = Names::of(launch, &mut self.sources[1]);
        let mut notes = Vec::from_iter(cause.operands_in_words(trace, &names));
        match &became_nan {
            Some(later) if origin.is_some() => notes.push(format!("then, {}", transition(later))),
            Some(_) if !loaded.is_empty() => notes.push("an infinity was in global memory already".into()),
            _ => {}
        }
        let store = trace.site(trace.step_of(&stored)?);
        notes.push(format!("{} is stored at {}", names.with_value(trace, &stored), place_of(store)));
        let thread = thread_name(launch, trace.block, trace.thread(cause.step, cause.result.lane));
        Some(self.add(Finding {
            severity: Severity::Warning,
            message: cause.summary(),
            notes,
            help: Some(cause.help().into()),
            ..finding_at(call, launch, trace.step(cause.step).site, &thread)
        }))
    }

    /// There is one for each line. Returns its place.
    fn add(&mut self, finding: Finding) -> usize {
        let line = |finding: &Finding| finding.locations.first().map(|at| (at.file.clone(), at.line));
        let is_same = |known: &Finding| known.severity == finding.severity && line(known) == line(&finding);
        self.findings.iter().position(is_same).unwrap_or_else(|| {
            self.findings.push(finding);
            self.findings.len() - 1
        })
    }

    fn mark(&mut self, memory: &Memory, address: u64, finding: usize) {
        if let Some(buffer) = memory.holding(address, 1) {
            self.buffers.entry(buffer.start).or_insert(finding);
        }
    }

    fn finding_in(&self, memory: &Memory, address: u64) -> Option<usize> {
        self.buffers.get(&memory.holding(address, 1)?.start).copied()
    }

    /// Any launch may pass infinities on, from the buffers that it reads to those that it writes.
    pub fn launched(&mut self, memory: &Memory, touched: &Touched) {
        if self.buffers.is_empty() {
            return;
        }
        let mut read = touched.by_site().filter(|(_, extent)| extent.reads);
        let Some(finding) = read.find_map(|(_, extent)| self.finding_in(memory, extent.range.start)) else { return };
        let written = touched.by_site().filter(|(_, extent)| extent.writes);
        written.for_each(|(_, extent)| self.mark(memory, extent.range.start, finding));
    }

    pub fn transfer(&mut self, memory: &Memory, to: Region, from: Option<Region>) {
        match from.and_then(|from| self.finding_in(memory, from.start)) {
            Some(finding) => self.mark(memory, to.start, finding),
            None if memory.holding(to.start, 1).is_some_and(|buffer| buffer.bytes == to.bytes()) => {
                self.buffers.remove(&to.start);
            }
            None => {}
        }
    }

    pub fn finish(self) -> Vec<Finding> {
        self.findings
    }
}

/// `None` if the block did not store the same again.
fn stored_by(trace: &Trace, suspect: &Suspect, kind: NonFinite) -> Option<Datum> {
    trace.stored_like(&suspect.write, Scalar::Float(suspect.format)).find(|stored| stored.non_finite() == Some(kind))
}

/// At the site's lines or, if the user has none there, at the line that led to the launch.
fn finding_at(call: Call, launch: &Launch, site: usize, thread: &str) -> Finding {
    let mut lines = launch.program.code.sites[site].lines.to_vec();
    let mut label = thread.to_owned();
    if lines.is_empty() {
        lines.extend(call.host.lines(call.stack).into_iter().take(1));
        label += ", in a library's kernel that this call launches";
    }
    let labels = std::iter::once(&*label).chain(std::iter::repeat("called from here"));
    Finding {
        kind: kind::NAN_ORIGIN.into(),
        kernel: Some(launch.program.kernel.name.clone()),
        locations: lines.iter().zip(labels).map(|(at, label)| Location::new(&at.file, at.line, label)).collect(),
        ..Finding::default()
    }
}

fn untraced(call: Call, launch: &Launch, suspect: &Suspect) -> Finding {
    let write = &suspect.write;
    Finding {
        severity: Severity::Note,
        message: "a NaN is stored here, and its origin could not be traced".into(),
        notes: vec!["its block is too long to run again, or depends on what other blocks do meanwhile".into()],
        help: Some("`warpsight why` traces one element while the whole grid runs".into()),
        ..finding_at(call, launch, write.at.site, &thread_name(launch, write.block, write.thread()))
    }
}
