//! Watches a launch. Every block adds to the footprint and is weighed, and the chosen ones are traced.

use crate::contest::Tries;
use crate::footprint::{KnownPages, Stamp};
use crate::hash::mix;
use crate::l2_sample::{self, AccessLog, Event, Use};
use crate::long_blocks::{self, Stretches};
use crate::plan::{Allowance, Operand, Plan};
use crate::polls::{Mark, Poll};
use crate::step::{constant_address, is_float};
use crate::touches::{self, Lines};
use crate::trace::{BlockTrace, Detail, Note, Touch, WarpTrace, Work};
use crate::weights::WeightLog;
use std::collections::HashMap;
use std::ops::Range;
use warpsight_engine::{Access, At, ByPattern, Observer, Signal, Sync, WarpView};
use warpsight_gpu::banks;
use warpsight_gpu::sectors::LINE_BYTES;
use warpsight_lanes::{LANES, Mask};
use warpsight_sass::isa::{Action, Route, Space, Update};

pub struct Tracer<'a> {
    pub(crate) plan: &'a Plan<'a>,
    block: u64,
    wave: u32,
    allowance: Allowance,
    progress: Vec<Progress>,
    polls: Vec<Poll>,
    /// By site, the instructions in rounds of a wait that are not timed.
    pub(crate) idle: Vec<u64>,
    /// Empty unless this block is traced.
    warps: Vec<TracedWarp>,
    phases: HashMap<Signal, Phases>,
    phase_count: u32,
    /// By site, the lines of its global accesses, counted from that of their origin.
    lines: Vec<ByPattern<Lines>>,
    /// By site, the passes of its shared accesses.
    passes: Vec<ByPattern<u8>>,
    pages: KnownPages<'a>,
    pub(crate) traces: Vec<BlockTrace>,
    pub(crate) stretches: Stretches,
    pub(crate) weights: WeightLog,
    pub(crate) log: AccessLog,
}

/// How far a warp has come.
#[derive(Clone, Copy, Default)]
struct Progress {
    instructions: u64,
    global_accesses: u32,
    extra_lines: u64,
    /// The instructions from which it may be traced, though the plan did not choose its block.
    next_stretch: u64,
}

impl Progress {
    fn work(&self) -> u64 {
        self.instructions + self.extra_lines
    }
}

#[derive(Clone, Default)]
struct TracedWarp {
    trace: WarpTrace,
    is_full: bool,
    /// The extra lines that the warp had when the trace began.
    earlier_lines: u64,
    /// The lanes that are at a barrier, and the note to make once they are all that live.
    arrived: Mask,
    arrival: Option<(At, Detail)>,
    tries: Tries,
}

/// A barrier's current phase and its last, each as its number and its arrivals.
#[derive(Default)]
struct Phases {
    current: Option<(u32, u32)>,
    last: Option<(u32, u32)>,
}

impl<'a> Tracer<'a> {
    pub(crate) fn new(plan: &'a Plan<'a>) -> Self {
        let (warps, traces, weights) = Default::default();
        Tracer {
            plan,
            block: 0,
            wave: 0,
            allowance: Allowance::default(),
            progress: vec![Progress::default(); plan.warps_per_block],
            log: AccessLog::default(),
            polls: vec![Poll::default(); plan.warps_per_block],
            idle: Vec::new(),
            warps,
            phases: HashMap::new(),
            phase_count: 0,
            lines: vec![ByPattern::default(); plan.code.sites.len()],
            passes: vec![ByPattern::default(); plan.code.sites.len()],
            pages: KnownPages::new(&plan.pages),
            traces,
            stretches: Stretches::default(),
            weights,
        }
    }

    #[inline(always)]
    fn is_tracing(&self, warp: usize) -> bool {
        self.warps.get(warp).is_some_and(|warp| !warp.is_full)
    }

    fn note(&mut self, at: At, detail: Detail) {
        let trace = &mut self.warps[at.warp].trace;
        trace.notes.push(Note { run: trace.runs.len() as u32, site: at.site as u32, detail });
    }

    #[inline(never)]
    fn trace_run(&mut self, index: usize, sites: Range<usize>, live: Mask) {
        let warp = &mut self.warps[index];
        let arrival = warp.arrival.take().filter(|_| live & !warp.arrived == 0);
        let mut is_cut = false;
        if let Some((at, arrival)) = arrival {
            warp.arrived = 0;
            self.note(at, arrival);
            // Warps that meet at barriers must end together, or the rest would run on with no one to wait for.
            is_cut = !self.stretches.is_tracing() && self.warps.iter().any(|warp| warp.is_full);
        }
        let TracedWarp { trace, is_full, earlier_lines, .. } = &mut self.warps[index];
        if !sites.is_empty() {
            trace.instructions += sites.len() as u64;
            trace.extra_lines = self.progress[index].extra_lines.saturating_sub(*earlier_lines);
            trace.runs.push(sites.start as u32..sites.end as u32);
            *is_full =
                is_cut || trace.instructions > self.allowance.instructions || trace.lines.len() > self.allowance.lines;
        }
    }

    /// Traces the warp anew from here, unless enough earlier blocks have come as far.
    #[inline(never)]
    fn begin_stretch(&mut self, warp: usize) {
        let Progress { instructions, extra_lines, .. } = self.progress[warp];
        let work = self.progress[warp].work();
        let count = self.plan.warps_per_block;
        let untraced = TracedWarp { is_full: true, ..TracedWarp::default() };
        if let Some(traced) = self.warps.get_mut(warp) {
            self.stretches.end(warp, count, work, std::mem::replace(traced, untraced.clone()).trace);
        }
        self.plan.first_blocks.note(self.block, instructions);
        let first_open = self.plan.first_blocks.next_stretch(self.block);
        self.progress[warp].next_stretch = first_open.max(long_blocks::next_start(instructions));
        if first_open <= instructions {
            self.warps.resize(count, untraced);
            self.warps[warp] = TracedWarp { earlier_lines: extra_lines, ..TracedWarp::default() };
            self.stretches.begin(warp, instructions, work);
            self.polls[warp].note_new_trace();
        }
    }

    #[inline(never)]
    fn drop_round(&mut self, warp: usize, mark: Mark, runs: Vec<Range<usize>>) {
        self.idle.resize(self.plan.code.sites.len(), 0);
        let count = runs.iter().map(|run| run.len() as u64).sum::<u64>();
        runs.into_iter().flatten().for_each(|site| self.idle[site] += 1);
        self.progress[warp].instructions -= count;
        self.progress[warp].global_accesses = mark.global_accesses;
        self.progress[warp].extra_lines = mark.extra_lines;
        if self.is_tracing(warp) {
            let trace = &mut self.warps[warp].trace;
            trace.instructions = trace.instructions.saturating_sub(count);
            trace.runs.truncate(mark.runs);
            trace.notes.truncate(mark.notes);
            trace.lines.truncate(mark.lines);
        }
    }

    #[inline(always)]
    fn global_access(&mut self, access: &Access) {
        let warp = access.at.warp;
        if access.op.writes() {
            self.polls[warp].forget();
        } else if access.op.scope.is_some() {
            self.note_poll(access);
        }
        let lines = self.lines[access.at.site].get(access, LINE_BYTES, |lines| lines.describe(access));
        let base = access.origin / u64::from(LINE_BYTES);
        let step = self.progress[warp].global_accesses;
        self.progress[warp].global_accesses = step.saturating_add(1);
        self.progress[warp].extra_lines += lines.touches.len().saturating_sub(1) as u64;
        let stamp = Stamp::new(self.wave, step);
        let writes = access.op.writes();
        let is_news = lines.touches.len() <= 2 || self.pages.is_news(lines.digest, base, step);
        // A store to the same half-lines may still be to other words.
        if is_news || writes {
            for (touch, &words) in lines.touches.iter().zip(&lines.words) {
                let line = base + touch.line;
                if is_news {
                    self.pages.holding(line).touch(line, Touch::halves(touch.sectors), stamp, writes);
                }
                if l2_sample::is_sampled(line) {
                    let (block, site) = (self.block as u32, access.at.site as u32);
                    let request = (lines.digest ^ mix(base)) as u32;
                    let kind = Use::of(access.op);
                    self.log.add(Event { wave: self.wave, step, line, request, block, site, words, kind });
                }
            }
        }
        if access.op.is_atomic() || self.is_tracing(warp) {
            self.note_details(access, stamp);
        }
    }

    #[inline(never)]
    fn note_poll(&mut self, access: &Access) {
        let warp = access.at.warp;
        let mark = || {
            let lengths =
                self.warps.get(warp).map(|it| [it.trace.runs.len(), it.trace.notes.len(), it.trace.lines.len()]);
            let [runs, notes, lines] = lengths.unwrap_or_default();
            let Progress { global_accesses, extra_lines, .. } = self.progress[warp];
            Mark { runs, notes, lines, global_accesses, extra_lines }
        };
        if let Some((mark, runs)) = self.polls[warp].access(access, self.plan.code, mark) {
            self.drop_round(warp, mark, runs);
        }
    }

    /// What only an atomic or a traced warp needs.
    #[inline(never)]
    fn note_details(&mut self, access: &Access, stamp: Stamp) {
        let is_tracing = self.is_tracing(access.at.warp);
        let base = access.origin / u64::from(LINE_BYTES);
        let lines = self.lines[access.at.site].get(access, LINE_BYTES, |_| ());
        if let Action::Atomic { update, .. } = access.op.action {
            for touch in &lines.touches {
                let line = base + touch.line;
                let page = self.pages.holding(line);
                page.touch(line, Touch::halves(touch.sectors), stamp, false);
                page.add_atomic_work(line, touch.atomic_cycles(&self.plan.timing.memory, is_float(update)));
            }
        }
        if !is_tracing {
            return;
        }
        let placed = lines.touches.iter().map(|touch| Touch { line: base + touch.line, stamp: stamp.0, ..*touch });
        if access.op.route == Route::Texture {
            let placed: Vec<_> = placed.collect();
            return self.texels(access, placed);
        }
        self.warps[access.at.warp].trace.lines.extend(placed);
        let detail = Detail::Global { passes: lines.passes(access), lines: lines.touches.len() as u8 };
        self.note(access.at, detail);
    }

    fn last_note(&mut self, at: At) -> Option<&mut Detail> {
        let trace = &mut self.warps[at.warp].trace;
        trace
            .notes
            .last_mut()
            .filter(|note| (note.run as usize, note.site as usize) == (trace.runs.len(), at.site))
            .map(|note| &mut note.detail)
    }

    /// The texels that one fetch blends make one request.
    fn texels(&mut self, access: &Access, touches: Vec<Touch>) {
        let (at, interval) = (access.at, self.plan.timing.texture.interval);
        let (earlier, passes) = match self.last_note(at) {
            Some(detail) => (detail.lines(), interval.saturating_mul(access.op.words() as u8)),
            None => (0, interval),
        };
        let trace = &mut self.warps[at.warp].trace;
        trace.notes.pop_if(|_| earlier > 0);
        let first = trace.lines.len() - earlier;
        for touch in touches {
            let has_room = trace.lines.len() - first < u8::MAX.into();
            match trace.lines[first..].iter_mut().find(|known| known.line == touch.line) {
                Some(known) => known.sectors |= touch.sectors,
                None => trace.lines.extend(has_room.then_some(touch)),
            }
        }
        let lines = (trace.lines.len() - first) as u8;
        self.note(at, Detail::Global { passes, lines });
    }

    #[inline(never)]
    fn trace_phases(&mut self, at: At, event: Sync) {
        match event {
            // A stretch has missed the arrivals before it.
            _ if self.stretches.is_tracing() => {}
            Sync::Arrived { signal, .. } if self.is_tracing(at.warp) => {
                let current = self.phases.entry(signal).or_default().current;
                self.phase_count += u32::from(current.is_none());
                let (phase, arrivals) = current.unwrap_or((self.phase_count, 0));
                if !matches!(self.last_note(at), Some(&mut Detail::Signal { phase: last }) if last == phase) {
                    self.phases.entry(signal).or_default().current = Some((phase, arrivals + 1));
                    self.note(at, Detail::Signal { phase });
                }
            }
            Sync::PhaseEnded(signal) => _ = self.phases.entry(signal).and_modify(|it| it.last = it.current.take()),
            Sync::PhaseSeen(signal) if self.is_tracing(at.warp) => {
                let last = self.phases.get(&signal).and_then(|it| it.last);
                last.into_iter().for_each(|(phase, arrivals)| self.note(at, Detail::Await { phase, arrivals }));
            }
            _ => {}
        }
    }

    #[inline(never)]
    fn other_access(&mut self, access: &Access) {
        let lines = &mut self.warps[access.at.warp].trace.lines;
        let (addresses, before) =
            (access.pattern.offsets.map(|offset| offset.wrapping_add(access.origin as u32)), lines.len());
        let detail = match access.space {
            Space::Constant(bank) => {
                let line_bytes = self.plan.timing.constant.line_bytes;
                let starts = addresses.map(|address| constant_address(bank, address) / line_bytes * line_bytes);
                let touch = |(start, _): (u32, Mask)| Touch { line: start.into(), ..Touch::default() };
                lines.extend(starts.groups(access.pattern.mask).map(touch));
                Detail::Constant { passes: access.cost().actual as u8, lines: (lines.len() - before) as u8 }
            }
            Space::Local => {
                let depths = addresses.map(|address| self.plan.stack_top.wrapping_sub(address + 1));
                touches::local(&depths, access.pattern.mask, access.op, lines);
                Detail::Local { passes: access.op.words() as u8, lines: (lines.len() - before) as u8 }
            }
            _ if matches!(access.op.route, Route::Async { .. }) => {
                Detail::Shared { passes: access.cost().actual as u8 }
            }
            _ => {
                let count = |passes: &mut u8| *passes = access.cost().actual as u8;
                Detail::Shared { passes: *self.passes[access.at.site].get(access, banks::BANK_BYTES, count) }
            }
        };
        self.note(access.at, detail);
        if matches!(access.op.action, Action::Atomic { update: Update::CompareAndStore { .. }, .. }) {
            let TracedWarp { tries, trace, .. } = &mut self.warps[access.at.warp];
            tries.note(access, trace);
        }
    }

    #[inline(never)]
    fn read_operand(&mut self, at: At, enabled: Mask, registers: WarpView) {
        let Ok(index) = self.plan.operands.binary_search_by_key(&at.site, |&(site, _)| site) else { return };
        let detail = match self.plan.operands[index].1 {
            Operand::Matched(value) => {
                registers.value(value).map(|row| Detail::Ways(row.distinct(enabled).count_ones() as u8))
            }
            Operand::Nanoseconds(value) => registers.value(value).map(|row| {
                let cycles = u64::from(row.first(enabled)) * self.plan.kilohertz / 1_000_000;
                Detail::Sleep { cycles: cycles.try_into().unwrap_or(u32::MAX) }
            }),
        };
        detail.into_iter().for_each(|detail| self.note(at, detail));
    }
}

impl Observer for Tracer<'_> {
    fn block_started(&mut self, block: u64) {
        self.block = block;
        self.wave = (block / self.plan.blocks_per_wave).try_into().unwrap_or(u32::MAX);
        self.polls.iter_mut().for_each(Poll::forget);
        self.pages.forget_accesses();
        self.log.start_block();
        let planned = self.plan.allowance(block);
        self.allowance = planned.unwrap_or_else(|| long_blocks::allowance(self.plan.warps_per_block));
        let next_stretch = if planned.is_some() { u64::MAX } else { self.plan.first_blocks.next_stretch(block) };
        self.progress.fill(Progress { next_stretch, ..Progress::default() });
        if planned.is_some() {
            self.warps = vec![TracedWarp::default(); self.plan.warps_per_block];
            (self.phases, self.phase_count) = Default::default();
        }
    }

    fn block_ended(&mut self) {
        let work = Work::of(self.progress.iter().map(Progress::work));
        self.weights.add(self.block, work, self.plan.weighs_blocks);
        if self.warps.is_empty() {
            return;
        }
        let warps = self.warps.drain(..).map(|warp| warp.trace);
        if self.plan.allowance(self.block).is_some() {
            self.traces.push(BlockTrace { block: self.block, warps: warps.collect(), work });
        } else {
            for (warp, trace) in warps.enumerate() {
                self.stretches.end(warp, self.plan.warps_per_block, self.progress[warp].work(), trace);
            }
            self.stretches.end_block(self.block, work, &self.plan.first_blocks);
        }
    }

    #[inline(always)]
    fn ran(&mut self, warp: usize, sites: Range<usize>, _: Mask, live: Mask) {
        self.progress[warp].instructions += sites.len() as u64;
        self.polls[warp].ran(&sites);
        if self.is_tracing(warp) {
            self.trace_run(warp, sites, live);
        }
        if self.progress[warp].instructions >= self.progress[warp].next_stretch {
            self.begin_stretch(warp);
        }
    }

    #[inline(always)]
    fn diverged(&mut self, at: At, ways: u32, _: Mask, _: Mask, _: WarpView) {
        if self.is_tracing(at.warp) {
            self.note(at, Detail::Ways(ways as u8));
        }
    }

    #[inline(always)]
    fn accessing(&mut self, access: &Access) {
        if access.space == Space::Global {
            self.global_access(access);
        } else if self.is_tracing(access.at.warp) && access.op.route != Route::Bulk {
            self.other_access(access);
        }
    }

    #[inline(always)]
    fn synchronized(&mut self, at: At, event: Sync) {
        if matches!(event, Sync::Arrived { .. } | Sync::PhaseEnded(_) | Sync::PhaseSeen(_)) && !self.warps.is_empty() {
            self.trace_phases(at, event);
        }
        if matches!(event, Sync::BarrierReached { .. } | Sync::Arrived { .. }) {
            self.polls[at.warp].forget();
        }
        if let Sync::BarrierReached { id, lanes, threads } = event
            && self.is_tracing(at.warp)
        {
            let warps = threads.map(|threads| threads.div_ceil(LANES as u32) as u8);
            let warp = &mut self.warps[at.warp];
            warp.arrived |= lanes;
            warp.arrival = Some((at, Detail::Arrival { barrier: id, warps }));
        }
    }

    #[inline(always)]
    fn follows(&self, warp: usize) -> bool {
        self.is_tracing(warp) && !self.plan.operands.is_empty()
    }

    #[inline(always)]
    fn stepping(&mut self, at: At, _: Mask, enabled: Mask, registers: WarpView) {
        if self.follows(at.warp) && enabled != 0 {
            self.read_operand(at, enabled, registers);
        }
    }
}
