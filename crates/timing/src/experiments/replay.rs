//! One launch's kept traces, and what an experiment on them says of the whole launch.

use super::events::rewrite;
use super::site_changes::{self, SiteChange, SiteFacts};
use super::{arithmetic, fewer, streams, wider};
use crate::trace::BlockTrace;
use crate::workload::Workload;
use crate::{Estimate, sm};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;
use warpsight_gpu::Gpu;
use warpsight_report::experiment::Change;
use warpsight_report::timing::Unit;
use warpsight_sass::Code;

/// An experiment plays this many waves of blocks, or as many as have this many instructions, but at least one.
const MOST_WAVES: usize = 3;
const ENOUGH_INSTRUCTIONS: u64 = 1 << 19;
/// All the experiments on one kernel play no more instructions than this, which takes about a second.
const INSTRUCTION_BUDGET: u64 = 1 << 24;

pub struct Replay {
    sites: Vec<SiteFacts>,
    /// It has one SM.
    workload: Workload,
    estimate: Arc<Estimate>,
    bytes: usize,
    /// The unchanged traces, by the number of blocks played.
    unchanged: RefCell<BTreeMap<usize, Played>>,
    instructions_played: Cell<u64>,
}

/// Both are cycles.
#[derive(Clone, Copy)]
struct Played {
    time: f64,
    dram: f64,
}

impl Replay {
    pub fn new(code: &Code, workload: Workload, estimate: Arc<Estimate>) -> Option<Replay> {
        Replay::of_sites(site_changes::facts(code), workload, estimate)
    }

    pub fn of_sites(sites: Vec<SiteFacts>, workload: Workload, estimate: Arc<Estimate>) -> Option<Replay> {
        let mut workload = workload.with_busiest_sm()?;
        shorten_if_cut(&mut workload.sms[0]);
        let warps = workload.sms[0].iter().flat_map(|block| &block.warps);
        let bytes = warps.map(|warp| size_of_val(&*warp.runs) + size_of_val(&*warp.notes) + size_of_val(&*warp.lines));
        Some(Replay {
            bytes: bytes.sum::<usize>() + size_of_val(&*sites),
            sites,
            workload,
            estimate,
            unchanged: RefCell::default(),
            instructions_played: Cell::new(0),
        })
    }

    pub fn cycles(&self) -> f64 {
        self.estimate.cycles
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn saving(&self, gpu: &Gpu, changes: &[Change]) -> Option<f64> {
        let running = self.estimate.cycles - self.estimate.overhead;
        let changed = if changes.contains(&Change::EvenlySpread) {
            self.cycles_evenly_spread(gpu, running)?
        } else {
            self.cycles_changed(gpu, changes, running)?
        };
        Some(((running - changed) / self.estimate.cycles).max(0.0))
    }

    /// The blocks of an SM that gets the most.
    fn blocks_dealt(&self, gpu: &Gpu) -> usize {
        self.workload.blocks.div_ceil(gpu.attributes.multi_processor_count.into()) as usize
    }

    fn busy(&self, unit: Unit) -> f64 {
        self.estimate.total.busy[unit as usize]
    }

    /// No change to one SM's instructions relieves these.
    fn floor(&self) -> f64 {
        self.busy(Unit::Atomics).max(self.busy(Unit::HostLink))
    }

    fn cycles_changed(&self, gpu: &Gpu, changes: &[Change], running: f64) -> Option<f64> {
        let mut workload = self.workload.clone();
        let mut elements = 1;
        for change in changes {
            match *change {
                Change::Registers(registers) => workload.registers = registers,
                Change::SharedBytes(bytes) => workload.shared_bytes = bytes,
                Change::ElementsPerThread(count) => elements = count.max(1),
                _ => {}
            }
        }
        let blocks = self.blocks_to_play(gpu, workload.blocks_per_sm(gpu));
        let unchanged = self.play_unchanged(gpu, blocks)?;

        let changed_blocks = blocks.min(self.blocks_dealt(gpu).div_ceil(elements as usize));
        workload.resize_sms(changed_blocks);
        self.rewrite(gpu, &mut workload, &site_changes::by_site(&self.sites, changes));
        let issue_floor = if elements > 1 { self.give_threads_more(&mut workload, elements) } else { 0.0 };
        let changed = self.play(gpu, &workload)?;

        let work = (changed_blocks * elements as usize) as f64 / blocks as f64;
        let dram_floor = self.busy(Unit::Dram) * (changed.dram / work / unchanged.dram.max(1.0)).min(1.0);
        let launch_floor = self.busy(Unit::BlockLaunch) / f64::from(elements);
        let floors = [self.floor(), dram_floor, launch_floor, issue_floor];
        Some(floors.into_iter().fold(running * changed.time / work / unchanged.time, f64::max))
    }

    /// Whole waves both before and after a change of occupancy, or else the last wave's gaps would decide.
    fn blocks_to_play(&self, gpu: &Gpu, resident_after: usize) -> usize {
        let (resident, traced) = (self.workload.blocks_per_sm(gpu), &self.workload.sms[0]);
        let per_block = traced.iter().map(|block| block.instructions()).sum::<u64>() / traced.len() as u64;
        let affordable = (ENOUGH_INSTRUCTIONS / per_block.max(1)) as usize;
        let common = (1..=resident_after).map(|waves| waves * resident).find(|blocks| blocks % resident_after == 0);
        let common = common.unwrap_or(resident);
        let wanted = affordable.min(MOST_WAVES * resident);
        (common * (wanted / common).max(1)).min(self.blocks_dealt(gpu))
    }

    fn rewrite(&self, gpu: &Gpu, workload: &mut Workload, changes: &[SiteChange]) {
        let mut steps = workload.steps.to_vec();
        for (step, change) in steps.iter_mut().zip(changes) {
            step.is_prefetched = change.is_prefetched;
            if change.is_batched {
                step.write_barrier = None;
            }
            if change.is_single_precision {
                arithmetic::to_single_precision(step, &gpu.timing);
            }
        }
        let mut streams = streams::of(workload, &self.estimate, changes);
        let removed_arithmetic = arithmetic::removed_shares(&self.sites, changes);
        let removes_arithmetic = removed_arithmetic.iter().any(|&share| share > 0.0);
        let widens = changes.iter().any(|change| change.widened_joins_any.is_some());
        for warp in workload.sms[0].iter_mut().flat_map(|block| &mut block.warps) {
            rewrite(warp, |warp, events| {
                fewer::wavefronts(events, changes);
                fewer::lost_tries(events, changes);
                streams.iter_mut().for_each(|stream| stream.move_accesses(events));
                fewer::accesses(events, changes);
                if widens {
                    wider::join(events, &steps, &self.sites, changes);
                }
                if removes_arithmetic {
                    arithmetic::remove(warp, events, &removed_arithmetic);
                }
            });
        }
        workload.steps = steps.into();
    }

    /// Returns the cycles that the grid's instructions then take to issue.
    fn give_threads_more(&self, workload: &mut Workload, elements: u32) -> f64 {
        let mut steps = workload.steps.to_vec();
        let mut issued = 0;
        for ((step, site), executed) in steps.iter_mut().zip(&self.sites).zip(&mut workload.executed) {
            let once_for_all = executed.div_ceil(elements.into());
            issued += if site.uses_loaded_data { *executed } else { once_for_all };
            *executed = once_for_all;
            if site.uses_loaded_data {
                step.interval = step.interval.saturating_mul(elements as u16);
                step.stall = step.stall.saturating_add(elements as u8 - 1);
            }
        }
        workload.steps = steps.into();
        workload.blocks = workload.blocks.div_ceil(elements.into());
        workload.busiest_sm /= u64::from(elements);
        for warp in workload.sms[0].iter_mut().flat_map(|block| &mut block.warps) {
            rewrite(warp, |_, events| wider::stretch_accesses(events, elements));
        }
        self.busy(Unit::Issue) * issued as f64 / self.workload.instructions().max(1) as f64
    }

    /// Goes by the pace of an SM that is spared the last block.
    fn cycles_evenly_spread(&self, gpu: &Gpu, running: f64) -> Option<f64> {
        let (dealt, sm_count) = (self.blocks_dealt(gpu), u64::from(gpu.attributes.multi_processor_count));
        if dealt < 2 || dealt > (MOST_WAVES + 1) * self.workload.blocks_per_sm(gpu) {
            return None;
        }
        let unchanged = self.play_unchanged(gpu, dealt)?;
        let mut workload = self.workload.clone();
        workload.resize_sms(dealt - 1);
        workload.blocks = (dealt as u64 - 1) * sm_count;
        let spared = self.play(gpu, &workload)?;
        let even = spared.time * self.workload.blocks as f64 / workload.blocks as f64;
        let floors = [self.floor(), self.busy(Unit::Dram), self.busy(Unit::L2)];
        Some(floors.into_iter().fold(running * even / unchanged.time, f64::max))
    }

    fn play_unchanged(&self, gpu: &Gpu, blocks: usize) -> Option<Played> {
        if let Some(&played) = self.unchanged.borrow().get(&blocks) {
            return Some(played);
        }
        let mut workload = self.workload.clone();
        workload.resize_sms(blocks);
        let played = self.play(gpu, &workload)?;
        self.unchanged.borrow_mut().insert(blocks, played);
        Some(played)
    }

    /// `None` once the budget is spent.
    fn play(&self, gpu: &Gpu, workload: &Workload) -> Option<Played> {
        let blocks = &workload.sms[0];
        let played = self.instructions_played.get() + blocks.iter().map(|block| block.instructions()).sum::<u64>();
        if played > INSTRUCTION_BUDGET {
            return None;
        }
        let outcome = sm::simulate(gpu, workload, blocks);
        self.instructions_played.set(played + outcome.extra_instructions);
        let dram = outcome.sites.iter().map(|site| site.busy[Unit::Dram as usize]).sum();
        Some(Played { time: outcome.cycles.max(1) as f64, dram })
    }
}

/// Traces that were cut show only the pace of a long loop, and a part of them shows that as well.
fn shorten_if_cut(blocks: &mut [BlockTrace]) {
    let work: u64 = blocks.iter().map(|block| block.traced_work().total).sum();
    let kept = ENOUGH_INSTRUCTIONS as f64 / work as f64;
    if kept >= 1.0 || !blocks.iter().all(BlockTrace::is_cut) {
        return;
    }
    for warp in blocks.iter_mut().flat_map(|block| &mut block.warps) {
        warp.runs.truncate((kept * warp.runs.len() as f64).ceil() as usize);
        warp.notes.retain(|note| (note.run as usize) < warp.runs.len());
        warp.lines.truncate(warp.notes.iter().map(|note| note.detail.lines()).sum());
        warp.instructions = warp.runs.iter().map(|run| run.len() as u64).sum();
        warp.runs.shrink_to_fit();
        warp.notes.shrink_to_fit();
        warp.lines.shrink_to_fit();
    }
}
