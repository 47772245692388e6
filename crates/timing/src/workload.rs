//! All that the model needs to know of a launch that has run.

use crate::footprint::{Footprint, Kept, Totals};
use crate::hash::{AddressMap, Mixer};
use crate::l2_sample::{AccessLog, L2Outcome};
use crate::long_blocks::LongBlock;
use crate::plan::SmPlan;
use crate::played_alone;
use crate::step::{Kind, Step};
use crate::trace::{BlockTrace, Detail, FILL_BYTES, REGION_LINES, Touch, WarpTrace};
use crate::tracer::Tracer;
use crate::weights::{WeightLog, Weights};
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use warpsight_engine::Launch;
use warpsight_gpu::sectors::LINE_BYTES;
use warpsight_gpu::{BlockNeeds, Gpu};
use warpsight_sass::INSTRUCTION_BYTES;

/// Enough to show the pace between the first wave and the tail.
const WAVES_FILLED: usize = 2;
const LINES_BETWEEN_COPIES: u64 = (1 << 32) + 37;

#[derive(Clone, Default)]
pub struct Workload {
    pub steps: Arc<[Step]>,
    /// By site, over all blocks.
    pub executed: Vec<u64>,
    pub blocks: u64,
    pub threads: u32,
    pub registers: u32,
    pub shared_bytes: u32,
    pub barriers: u32,
    pub preferred_carveout: Option<u32>,
    /// The traced blocks of each simulated SM, none of them empty.
    pub sms: Vec<Vec<BlockTrace>>,
    /// The blocks that may take longest, if blocks differ enough for that to matter.
    pub long_blocks: Vec<LongBlock>,
    pub weights: Weights,
    /// The instructions of an SM that gets the most blocks, if they are of average work.
    pub busiest_sm: u64,
    pub global: Totals,
    pub l2: L2Outcome,
    pub uses_managed: bool,
    pub has_clusters: bool,
    /// The local memory that the warps on the GPU at one time use.
    pub stack_bytes: u64,
    /// For each line that a traced atomic goes to, for how long the atomics of all blocks take it or its region.
    pub atomic_cycles: AddressMap<f64>,
    /// An earlier launch has left the caches warm.
    pub warm: bool,
}

/// What the tracers of a launch saw.
#[derive(Default)]
pub struct Observed {
    traces: AddressMap<BlockTrace>,
    /// Parts of long blocks that the plan did not choose.
    unplanned: Vec<LongBlock>,
    weights: WeightLog,
    log: AccessLog,
    idle: Vec<Vec<u64>>,
    is_sample: bool,
}

impl Observed {
    /// The result is the same however the blocks were shared among the tracers.
    pub fn gather<'a>(tracers: impl IntoIterator<Item = Tracer<'a>>) -> Observed {
        let mut observed = Observed::default();
        for tracer in tracers {
            observed.log.merge(tracer.log);
            observed.traces.extend(tracer.traces.into_iter().map(|trace| (trace.block, trace)));
            observed.unplanned.extend(tracer.stretches.into_blocks(&tracer.plan.first_blocks));
            observed.weights.merge(tracer.weights);
            observed.idle.push(tracer.idle);
        }
        observed
    }

    pub(crate) fn note_sample(&mut self) {
        self.is_sample = true;
    }
}

impl Workload {
    pub fn new(
        launch: &Launch,
        steps: Arc<[Step]>,
        mut executed: Vec<u64>,
        chosen: &[SmPlan],
        mut observed: Observed,
        footprint: &Footprint,
        kept: &Kept,
    ) -> Workload {
        for idle in &observed.idle {
            executed.iter_mut().zip(idle).for_each(|(executed, idle)| *executed = executed.saturating_sub(*idle));
        }
        let (needs, blocks) = (launch.needs(), launch.grid.count());
        let sm_count = launch.gpu.attributes.multi_processor_count;
        let weights = std::mem::take(&mut observed.weights).finish(blocks, observed.is_sample);
        let long_blocks = if weights.is_uneven() {
            played_alone::choose(&observed.traces, std::mem::take(&mut observed.unplanned))
        } else {
            Vec::new()
        };
        let traced = |sm: &SmPlan| to_simulate(sm, &mut observed.traces);
        let mut sms: Vec<_> =
            chosen.iter().map(traced).filter(|sm| sm.iter().any(|it| it.instructions() > 0)).collect();
        if observed.is_sample {
            // An SM that got only some of its blocks is a worse witness than one that got all.
            let most = sms.iter().map(Vec::len).max().unwrap_or(0);
            sms.retain(|sm| sm.len() + 1 >= most);
            sms.extend(observed.traces.remove(&0).filter(|_| most == 0).map(|first| vec![first]));
        }
        let all_instructions: u64 = executed.iter().sum();
        let busiest_sm = (all_instructions as f64 / blocks as f64 * blocks.div_ceil(sm_count.into()) as f64) as u64;
        let is_cached = |line| !footprint.is_in_host(line);
        let l2 = observed.log.play(&launch.gpu.timing, steps.len(), footprint.mean_growth(), is_cached);
        let warps = sms.iter().flatten().flat_map(|block| &block.warps);
        let (count, lines) = warps.fold((0, 0), |(count, lines), warp| (count + 1, lines + stack_lines(warp)));
        let resident_warps = launch.resident_blocks().min(blocks) * launch.warps_per_block() as u64;
        let mut workload = Workload {
            steps,
            long_blocks,
            weights,
            busiest_sm,
            l2,
            uses_managed: footprint.uses_managed,
            has_clusters: launch.cluster_shape().count() > 1,
            executed,
            blocks,
            threads: needs.threads,
            registers: needs.registers_per_thread,
            shared_bytes: needs.shared_bytes,
            barriers: needs.barriers,
            preferred_carveout: launch.preferred_carveout,
            sms,
            global: footprint.totals(kept),
            stack_bytes: lines * u64::from(LINE_BYTES) * resident_warps / u64::max(count, 1),
            atomic_cycles: AddressMap::default(),
            warm: false,
        };
        workload.place_touches(footprint, kept);
        if observed.is_sample {
            let planned = chosen.iter().map(|sm| sm.blocks.len()).min().unwrap_or(0);
            // Cut traces are long enough to show the pace in one wave.
            let is_cut = workload.sms.iter().flatten().any(BlockTrace::is_cut);
            let planned = if is_cut { planned.min(workload.blocks_per_sm(launch.gpu)) } else { planned };
            workload.fill_sms(planned.min(WAVES_FILLED * workload.blocks_per_sm(launch.gpu) + 1));
        }
        workload
    }

    /// Gives each SM this many blocks, as the real launch would, with copies of its own that use other data.
    fn fill_sms(&mut self, wanted: usize) {
        for sm in &mut self.sms {
            let traced = sm.len();
            for turn in traced..wanted {
                let mut copy = sm[turn % traced].clone();
                copy.warps.iter_mut().for_each(|warp| warp.move_data(turn as u64 * LINES_BETWEEN_COPIES, &self.steps));
                sm.push(copy);
            }
        }
    }

    /// Keeps only the simulated SM whose blocks do most, or the longest block if that outweighs it. `None` if there is none.
    pub fn with_busiest_sm(mut self) -> Option<Workload> {
        let instructions = |blocks: &Vec<BlockTrace>| blocks.iter().map(BlockTrace::instructions).sum::<u64>();
        let busiest = std::mem::take(&mut self.sms).into_iter().max_by_key(instructions)?;
        let mut sms = vec![busiest];
        let long_blocks = std::mem::take(&mut self.long_blocks).into_iter();
        // Of equals the first counts, which is the one that was traced from its start.
        if let Some(longest) = long_blocks.rev().max_by_key(|long| long.work.span())
            && longest.work.total > sms[0].iter().map(|block| block.work.total).sum()
            && let Some(largest_part) = longest.parts.into_iter().max_by_key(|part| part.work.total)
        {
            sms = vec![vec![largest_part]];
            self.blocks = 1;
        }
        Some(Workload { sms, weights: Weights::default(), ..self })
    }

    pub fn resize_sms(&mut self, blocks: usize) {
        self.fill_sms(blocks);
        self.sms.iter_mut().for_each(|sm| sm.truncate(blocks));
    }

    fn place_touches(&mut self, footprint: &Footprint, kept: &Kept) {
        let parts = self.long_blocks.iter_mut().flat_map(|long| &mut long.parts);
        let traces = self.sms.iter_mut().flatten().chain(parts);
        for warp in traces.flat_map(|block| &mut block.warps) {
            let mut lines = warp.lines.iter_mut();
            for note in &warp.notes {
                let kind = self.steps[note.site as usize].kind;
                for touch in lines.by_ref().take(note.detail.lines()) {
                    if !matches!(note.detail, Detail::Global { .. }) {
                        continue;
                    }
                    footprint.place(touch, kind == Kind::Store, kept);
                    if matches!(kind, Kind::Atomic { .. }) {
                        self.atomic_cycles.insert(touch.line, footprint.atomic_cycles(touch.line));
                    }
                }
            }
        }
    }

    pub fn needs(&self) -> BlockNeeds {
        BlockNeeds {
            threads: self.threads,
            registers_per_thread: self.registers,
            shared_bytes: self.shared_bytes,
            barriers: self.barriers,
            carveout: self.preferred_carveout,
        }
    }

    pub fn blocks_per_sm(&self, gpu: &Gpu) -> usize {
        gpu.occupancy(self.needs()).blocks().max(1) as usize
    }

    pub fn is_deep(&self, gpu: &Gpu) -> bool {
        self.weights.is_deep(gpu.attributes.multi_processor_count.into(), self.blocks_per_sm(gpu) as u64)
    }

    pub fn instructions(&self) -> u64 {
        self.executed.iter().sum()
    }

    pub fn code_bytes(&self) -> u32 {
        self.steps.iter().map(|step| step.address).max().unwrap_or(0) + INSTRUCTION_BYTES as u32
    }

    pub fn footprint_bytes(&self) -> u64 {
        self.global.touched * FILL_BYTES + self.stack_bytes
    }

    /// Equal for launches of one kernel that do the same, though perhaps at other addresses.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = Mixer::default();
        (&self.executed, self.blocks, self.threads, self.shared_bytes, self.preferred_carveout).hash(&mut hasher);
        (self.busiest_sm, self.global, self.stack_bytes, self.warm).hash(&mut hasher);
        (&self.weights, self.uses_managed, self.has_clusters).hash(&mut hasher);
        for site in self.l2.sites.iter().filter(|site| **site != Default::default()) {
            // Another address is another sample, which differs a little.
            let mebibytes =
                [site.bytes_reread, site.bytes_written, site.bytes_completed].map(|bytes| bytes as u64 >> 20);
            (mebibytes, (4.0 * site.merged_share).round() as u8).hash(&mut hasher);
        }
        let parts = self.long_blocks.iter().flat_map(|long| &long.parts);
        for warp in self.sms.iter().flatten().chain(parts).flat_map(|block| &block.warps) {
            (&warp.runs, &warp.notes).hash(&mut hasher);
            // It matters which warps share a word of shared memory.
            let contested = warp.accesses().filter(|(note, _)| matches!(note.detail, Detail::Contest { .. }));
            contested.flat_map(|(_, lanes)| lanes).for_each(|lane| hasher.write_u64(lane.line));
            let mut before = warp.lines.first().map_or(0, |touch| touch.line);
            for touch in &warp.lines {
                // Far steps are between allocations, which may lie anywhere.
                let step = touch.line.abs_diff(std::mem::replace(&mut before, touch.line)).min(REGION_LINES);
                let fields = [step as u8, touch.sectors, touch.turns, touch.first, touch.in_host.into(), 0, 0, 0];
                hasher.write_u64(u64::from_le_bytes(fields));
            }
        }
        hasher.finish()
    }
}

impl WarpTrace {
    /// Atomics stay where they are, as blocks share their targets.
    fn move_data(&mut self, distance: u64, steps: &[Step]) {
        let mut lines = self.lines.iter_mut();
        for note in &self.notes {
            let is_atomic = matches!(steps[note.site as usize].kind, Kind::Atomic { .. });
            let moves = matches!(note.detail, Detail::Global { .. }) && !is_atomic;
            lines.by_ref().take(note.detail.lines()).filter(|_| moves).for_each(|touch| touch.line += distance);
        }
    }

    /// Each note with its lines.
    pub fn accesses(&self) -> impl Iterator<Item = (&crate::trace::Note, &[Touch])> {
        self.notes.iter().scan(&self.lines[..], |rest, note| Some((note, rest.split_off(..note.detail.lines())?)))
    }
}

fn stack_lines(warp: &WarpTrace) -> u64 {
    let local = warp.accesses().filter(|(note, _)| matches!(note.detail, Detail::Local { .. }));
    local.flat_map(|(_, lines)| lines).map(|touch| touch.line + 1).max().unwrap_or(0)
}

/// Takes an SM's traces. Many blocks that were cut early show little but their start, so its favoured wave then stands
/// alone, unless that has too little of the work.
fn to_simulate(plan: &SmPlan, traces: &mut AddressMap<BlockTrace>) -> Vec<BlockTrace> {
    let mut blocks: Vec<_> = plan.blocks.iter().filter_map(|block| traces.remove(block)).collect();
    let is_favoured = |trace: &BlockTrace| plan.favoured.contains(&trace.block);
    let mean_work = |favoured: bool| {
        let works = blocks.iter().filter(|trace| is_favoured(trace) == favoured).map(|trace| trace.work.total);
        works.clone().sum::<u64>() / works.count().max(1) as u64
    };
    let others_are_cut = blocks.iter().any(|trace| !is_favoured(trace) && trace.is_cut());
    if others_are_cut && 4 * mean_work(true) >= mean_work(false) {
        blocks.retain(is_favoured);
    }
    blocks
}
