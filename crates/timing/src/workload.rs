//! All that the model needs to know of a launch that has run.

use crate::footprint::{Footprint, Kept, Totals};
use crate::hash::{AddressMap, Mixer};
use crate::step::{Kind, Step};
use crate::trace::{BlockTrace, Detail, FILL_BYTES, REGION_LINES, Touch, WarpTrace};
use crate::tracer::Tracer;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use warpsight_engine::Launch;
use warpsight_gpu::sectors::LINE_BYTES;
use warpsight_gpu::{BlockNeeds, Gpu};

/// Enough to show the pace between the first wave and the tail.
const WAVES_FILLED: usize = 2;
const LINES_BETWEEN_COPIES: u64 = (1 << 32) + 37;

#[derive(Default)]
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
    /// The instructions of the SM that has most to do.
    pub busiest_sm: u64,
    pub global: Totals,
    /// The local memory that the warps on the GPU at one time use.
    pub stack_bytes: u64,
    /// For each region that a traced atomic goes to, for how long the atomics of all blocks take it.
    pub atomic_cycles: AddressMap<f64>,
    /// An earlier launch has left the caches warm.
    pub warm: bool,
}

/// What the tracers of a launch saw.
pub struct Observed {
    traces: AddressMap<BlockTrace>,
    weights: Vec<(u64, u64)>,
    idle: Vec<Vec<u64>>,
    is_sample: bool,
}

impl Observed {
    /// The result is the same however the blocks were shared among the tracers.
    pub fn gather<'a>(tracers: impl IntoIterator<Item = Tracer<'a>>) -> Observed {
        let (mut traces, mut weights, mut idle) = (AddressMap::default(), Vec::new(), Vec::new());
        for tracer in tracers {
            traces.extend(tracer.traces.into_iter().map(|trace| (trace.block, trace)));
            weights.extend(tracer.weights);
            idle.push(tracer.idle);
        }
        weights.sort_unstable();
        Observed { traces, weights, idle, is_sample: false }
    }

    pub(crate) fn note_sample(&mut self) {
        self.is_sample = true;
        self.weights.clear();
    }
}

impl Workload {
    pub fn new(
        launch: &Launch,
        steps: Arc<[Step]>,
        mut executed: Vec<u64>,
        chosen: &[Vec<u64>],
        mut observed: Observed,
        footprint: &Footprint,
        kept: &Kept,
    ) -> Workload {
        for idle in &observed.idle {
            executed.iter_mut().zip(idle).for_each(|(executed, idle)| *executed = executed.saturating_sub(*idle));
        }
        let (needs, blocks) = (launch.needs(), launch.grid.count());
        let sm_count = launch.gpu.attributes.multi_processor_count;
        let busiest_sm = busiest(&observed.weights, sm_count, launch.resident_blocks());
        let traced = |sm: &Vec<u64>| sm.iter().filter_map(|block| observed.traces.remove(block)).collect::<Vec<_>>();
        let mut sms: Vec<_> =
            chosen.iter().map(traced).filter(|sm| sm.iter().any(|it| it.instructions() > 0)).collect();
        if observed.is_sample {
            // An SM that got only some of its blocks is a worse witness than one that got all.
            let most = sms.iter().map(Vec::len).max().unwrap_or(0);
            sms.retain(|sm| sm.len() + 1 >= most);
            sms.extend(observed.traces.remove(&0).filter(|_| most == 0).map(|first| vec![first]));
        }
        let all_instructions: u64 = executed.iter().sum();
        let mean_sm = if observed.is_sample {
            (all_instructions as f64 / blocks as f64 * blocks.div_ceil(sm_count.into()) as f64) as u64
        } else {
            all_instructions / u64::from(sm_count)
        };
        let warps = sms.iter().flatten().flat_map(|block| &block.warps);
        let (count, lines) = warps.fold((0, 0), |(count, lines), warp| (count + 1, lines + stack_lines(warp)));
        let resident_warps = launch.resident_blocks().min(blocks) * launch.warps_per_block() as u64;
        let mut workload = Workload {
            steps,
            busiest_sm: busiest_sm.unwrap_or(mean_sm),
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
        let waves = blocks.div_ceil(launch.resident_blocks().max(1)) as f64;
        let waves_kept = waves * launch.gpu.timing.memory.l2_bytes as f64 / workload.footprint_bytes().max(1) as f64;
        workload.place_touches(footprint, kept, waves_kept);
        if observed.is_sample {
            let planned = chosen.iter().map(Vec::len).min().unwrap_or(0);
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

    fn place_touches(&mut self, footprint: &Footprint, kept: &Kept, waves_kept: f64) {
        for warp in self.sms.iter_mut().flatten().flat_map(|block| &mut block.warps) {
            let mut lines = warp.lines.iter_mut();
            for note in &warp.notes {
                let kind = self.steps[note.site as usize].kind;
                for touch in lines.by_ref().take(note.detail.lines()) {
                    if !matches!(note.detail, Detail::Global { .. }) {
                        continue;
                    }
                    footprint.place(touch, kind == Kind::Store, kept, waves_kept);
                    if matches!(kind, Kind::Atomic { .. }) {
                        self.atomic_cycles.insert(touch.line / REGION_LINES, footprint.atomic_cycles(touch.line));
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

    pub fn instructions(&self) -> u64 {
        self.executed.iter().sum()
    }

    pub fn footprint_bytes(&self) -> u64 {
        self.global.touched * FILL_BYTES + self.stack_bytes
    }

    /// Equal for launches of one kernel that do the same, though perhaps at other addresses.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = Mixer::default();
        (&self.executed, self.blocks, self.threads, self.shared_bytes, self.preferred_carveout).hash(&mut hasher);
        (self.busiest_sm, self.global, self.stack_bytes, self.warm).hash(&mut hasher);
        for warp in self.sms.iter().flatten().flat_map(|block| &block.warps) {
            (&warp.runs, &warp.notes).hash(&mut hasher);
            let mut before = warp.lines.first().map_or(0, |touch| touch.line);
            for touch in &warp.lines {
                // Far steps are between allocations, which may lie anywhere.
                let step = touch.line.abs_diff(std::mem::replace(&mut before, touch.line)).min(REGION_LINES);
                let fields = [step as u8, touch.sectors, touch.turns, touch.first, touch.stale.into(), 0, 0, 0];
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

/// The first wave is dealt in turn. Each later block goes to the SM that has had least to do.
fn busiest(weights: &[(u64, u64)], sm_count: u32, first_wave: u64) -> Option<u64> {
    let (dealt, later) = weights.split_at(weights.len().min(first_wave as usize));
    let mut loads = vec![Reverse(0); weights.len().min(sm_count as usize)];
    for (index, &(_, weight)) in dealt.iter().enumerate() {
        loads[index % sm_count as usize].0 += weight;
    }
    let mut loads = BinaryHeap::from(loads);
    for &(_, weight) in later {
        loads.peek_mut()?.0 += weight;
    }
    loads.into_iter().map(|load| load.0).max()
}
