//! What happens when an instruction issues, and what the warp then waits for before its next.

use super::backing::FIRST_STACK_LINE;
use super::front_end::Path;
use super::load_store::{Request, Served};
use super::warp::Pending;
use super::{CODE_LINE_BYTES, Sm};
use crate::step::{Kind, Loop, Port, Step};
use crate::trace::{Detail, Touch};
use warpsight_gpu::banks::SWAP_PASSES;
use warpsight_report::stalls::Reason;
use warpsight_report::timing::Unit;

/// Odd, so that the same word of different warps falls in different sets.
const LINES_PER_STACK: u64 = (1 << 18) + 37;

/// A count in an instruction has six bits.
const MOST_COUNTED: usize = 64;

/// What an instruction leaves its warp waiting for, beyond its stall count.
#[derive(Default)]
struct Effect {
    served: Option<Served>,
    ways: u8,
    hold: Option<(u64, Reason)>,
    arrival: Option<(u8, Option<u8>)>,
    signalled: Vec<u32>,
    awaited: Option<(u32, u32)>,
}

impl<'a> Sm<'a> {
    pub(super) fn issue(&mut self, slot: usize, now: u64) {
        let site = self.warps[slot].site;
        let step = &self.steps[site as usize];
        let effect = self.execute(slot, step, now);
        if let Some(served) = effect.served {
            self.contend(slot, step, served);
        }
        let warp = &mut self.warps[slot];
        warp.charged_until = now + 1;
        if let Some(served) = effect.served {
            let reason = match (step.port, step.kind) {
                (Port::Global | Port::Texture, _) => Reason::LongScoreboard,
                (_, Kind::GroupMultiply { .. }) => Reason::Barrier,
                _ => Reason::ShortScoreboard,
            };
            if step.copies {
                warp.copies.extend(Pending { until: served.done, site, reason });
            }
            let cause = if step.kind == Kind::AfterCopies { warp.copies.site } else { site };
            let awaited = if step.is_prefetched { warp.swap_prefetch(site, served.done) } else { served.done };
            for (barrier, until) in [(step.read_barrier, served.read), (step.write_barrier, awaited)] {
                let Some(barrier) = barrier else { continue };
                let pending = Pending { until, site: cause, reason };
                warp.scoreboards[usize::from(barrier)].extend(pending);
                if self.counted_scoreboards >> barrier & 1 == 1 {
                    warp.counted.drain(..warp.counted.len().saturating_sub(MOST_COUNTED));
                    warp.counted.push_back((barrier, pending));
                }
            }
            let until = if step.write_barrier.is_some() { served.done } else { served.left };
            warp.draining.extend(Pending { until, site, reason });
        }
        warp.advance();
        let jumped = warp.site != site + 1;
        warp.skip_removed(self.steps);
        let has_ended = warp.has_ended;
        self.stall(slot, now + u64::from(step.stall), Reason::Wait, site);
        if let Some((until, reason)) = effect.hold {
            self.stall(slot, until, reason, site);
        }
        // A call that comes straight back went to the driver's `printf`, whose code we do not have.
        if step.kind == (Kind::IndirectJump { calls: true }) && !jumped {
            self.stall(slot, now + self.timing.launch.printf, Reason::Wait, site);
        }
        if !has_ended {
            self.go_on(slot, step, jumped, &effect);
        }
        let waits = effect.arrival.is_some() && step.kind == Kind::Barrier { waits: true };
        if let (Some((barrier, warps)), Some(served)) = (effect.arrival, effect.served) {
            self.arrive(slot, barrier, warps, served.left, waits);
        }
        for &phase in &effect.signalled {
            self.signal(slot, phase, effect.served.map_or(now, |served| served.done));
        }
        match effect.awaited {
            Some((phase, arrivals)) => self.await_phase(slot, phase, arrivals),
            None if !waits => self.prepare(slot),
            None => {}
        }
    }

    /// Follows the loops that stand for atomics in shared memory.
    fn contend(&mut self, slot: usize, step: &Step, served: Served) {
        let warp = &mut self.warps[slot];
        if step.kind == Kind::Load {
            warp.contest.loaded_at = served.left;
        } else if let Some(Loop::Spin { first, last }) = step.ends_loop {
            let must_retry = warp.contest.try_once(&mut self.places[warp.block].changed_at, served.left);
            warp.detour = must_retry.then_some((first, last));
        }
    }

    fn execute(&mut self, slot: usize, step: &Step, now: u64) -> Effect {
        let (site, timing) = (self.warps[slot].site as usize, self.timing);
        let mut effect = Effect { ways: 1, ..Effect::default() };
        let mut lines: &[Touch] = &[];
        if matches!(step.port, Port::Global | Port::Texture) {
            self.load_store.backing.begin_instruction(site);
        }
        while let Some((detail, touched)) = self.warps[slot].take_note() {
            match detail {
                Detail::Ways(ways) => effect.ways = ways,
                Detail::Constant { passes, .. } => (effect.ways, lines) = (passes, touched),
                Detail::Arrival { barrier, warps } => effect.arrival = Some((barrier, warps)),
                Detail::Sleep { cycles } => effect.hold = Some((now + u64::from(cycles), Reason::Sleeping)),
                Detail::Signal { phase } => effect.signalled.push(phase),
                Detail::Await { phase, arrivals } => effect.awaited = Some((phase, arrivals)),
                Detail::Contest { tries, .. } => self.warps[slot].contest.enter(touched, tries),
                Detail::Removed => {}
                // A generic access may have a part in each space.
                _ => effect.served = Some(joined(effect.served, self.access(slot, step, now, detail, touched))),
            }
        }
        let (unit, cycles) = match step.port {
            Port::None => return effect,
            Port::Special => {
                let start = self.scheduler_of(slot).start_special(now, step, &timing.math);
                let (read, done) = (start + u64::from(step.interval), start + timing.math.special_latency);
                effect.served = Some(Served { read, left: read, done, held: 0.0, passes: 0.0 });
                (Unit::Xu, f64::from(step.interval) / self.schedulers.len() as f64)
            }
            Port::Address => {
                let served = *effect.served.insert(self.address_unit(step, now, effect.ways.max(1), lines));
                self.scheduler_of(slot).enqueue(now, step.port, served.done, timing.address_unit.queue);
                (Unit::Adu, served.passes)
            }
            Port::Warpgroup if let Kind::GroupMultiply { passes } = step.kind => {
                let served = *effect.served.insert(self.multiply_in_group(slot, step, now, passes));
                self.outcome.sites[site].busy[Unit::Lsu as usize] += served.passes;
                (Unit::Tensor, served.held)
            }
            Port::Texture => {
                let served =
                    *effect.served.get_or_insert_with(|| self.texture(step, now, timing.texture.interval, &[]));
                self.scheduler_of(slot).enqueue(now, step.port, served.done, timing.texture.queue);
                (Unit::Texture, served.held)
            }
            Port::Shared | Port::Global => {
                let served = *effect.served.get_or_insert_with(|| match step.kind {
                    Kind::Fence { device } => self.load_store.fence(now, device),
                    Kind::ThreadRegister => self.load_store.thread_register(now, step.interval as u8),
                    _ if matches!(step.ends_loop, Some(Loop::Spin { .. })) => self.load_store.shared(now, SWAP_PASSES),
                    _ => self.load_store.shared(now, 1),
                });
                match step.kind {
                    Kind::Fence { .. } => effect.hold = Some((served.done, Reason::Membar)),
                    Kind::InvalidateL1 => self.load_store.invalidate(),
                    Kind::AfterCopies => {
                        effect.served = Some(Served { done: served.left.max(self.warps[slot].copies.until), ..served })
                    }
                    _ => {}
                }
                if !step.copies {
                    self.load_store.delay_matrix_reads(now, served.passes);
                }
                let queues = &timing.load_store;
                let depth = if step.port == Port::Shared { queues.shared_queue } else { queues.global_queue };
                self.scheduler_of(slot).enqueue(now, step.port, served.read, depth);
                (Unit::Lsu, served.passes)
            }
            port => {
                let scheduler = self.scheduler_of(slot);
                let reuses = scheduler.last.is_some_and(|(last, _)| last == slot);
                scheduler.start_math(now, step, reuses, &timing.math);
                if step.kind == Kind::DoubleMultiply {
                    let done = now + timing.tensor.double_latency.max(step.interval.into());
                    effect.served = Some(Served { read: now + 1, left: now + 1, done, held: 0.0, passes: 0.0 });
                }
                let (unit, pipes) = match port {
                    Port::Tensor => (Unit::Tensor, 1),
                    Port::Float | Port::Multiplier => (Unit::Fma, timing.math.float_pipes.min(2).into()),
                    Port::Double => (Unit::Fp64, 1),
                    Port::Uniform => (Unit::Uniform, 1),
                    _ => (Unit::Alu, 1),
                };
                (unit, f64::from(step.interval) / (pipes * self.schedulers.len()) as f64)
            }
        };
        let tally = &mut self.outcome.sites[site];
        tally.busy[unit as usize] += cycles;
        tally.held += effect.served.map_or(cycles, |served| served.held.max(cycles));
        effect
    }

    fn access(&mut self, slot: usize, step: &Step, now: u64, detail: Detail, lines: &'a [Touch]) -> Served {
        let (passes, stack) = match detail {
            Detail::Global { passes, .. } => (passes, None),
            Detail::Local { passes, .. } => (passes, Some(FIRST_STACK_LINE + slot as u64 * LINES_PER_STACK)),
            Detail::Shared { passes } => return self.load_store.shared(now, passes),
            _ => return self.load_store.shared(now, 1),
        };
        let bypasses_l1 = step.bypasses_l1 && stack.is_none();
        let (is_global_store, (earlier, until)) =
            (step.kind == Kind::Store && stack.is_none(), self.warps[slot].last_store);
        let merges = is_global_store && now <= until && self.load_store.can_merge(earlier, lines);
        let site = self.warps[slot].site as usize;
        let served = match step.port {
            _ if step.is_bulk => self.load_store.bulk(now, step.kind, lines),
            Port::Texture => self.texture(step, now, passes, lines),
            _ => self.load_store.cached(now, Request { kind: step.kind, passes, lines, stack, bypasses_l1, merges }),
        };
        if !merges {
            self.warps[slot].last_store = (if is_global_store { lines } else { &[] }, served.done);
        }
        let traffic = std::mem::take(&mut self.load_store.backing.traffic);
        self.outcome.sites[site].add_traffic(traffic);
        served
    }

    /// Serves each of the instruction's `values` in turn.
    fn address_unit(&mut self, step: &Step, now: u64, values: u8, lines: &[Touch]) -> Served {
        let (timing, values) = (&self.timing.address_unit, u64::from(values));
        let cycles = u64::from(step.interval) * values;
        let start = self.address_free_at.max(now);
        self.address_free_at = start + cycles;
        let addresses = step.constant.into_iter().chain(lines.iter().map(|touch| touch.line as u32));
        let cached = addresses.map(|address| self.constants.read(Path::Indexed, address, start)).fold(start, u64::max);
        let latency = match step.kind {
            Kind::Reduce => timing.reduce_latency,
            Kind::Barrier { .. } => timing.barrier_latency,
            Kind::IndirectJump { .. } => self.timing.branch.indirect_latency * values,
            _ => timing.latency + timing.replay_latency * (values - 1),
        };
        Served { read: start, left: start, done: cached + latency, held: cycles as f64, passes: cycles as f64 }
    }

    /// Resolves the step if it is a branch, and fetches the instruction after it.
    fn go_on(&mut self, slot: usize, step: &Step, jumped: bool, effect: &Effect) {
        let (branch, warp) = (&self.timing.branch, &self.warps[slot]);
        let (site, next, now) = (warp.issued, warp.site, warp.charged_until);
        let resolving = match (step.kind, effect.served) {
            (Kind::IndirectJump { .. }, Some(served)) => (served.done + u64::from(step.stall)).saturating_sub(now),
            (Kind::Rejoin, _) if effect.ways > 1 => branch.indirect_latency * u64::from(effect.ways),
            (Kind::Rejoin, _) => branch.rejoin,
            _ => {
                u64::from(jumped) * branch.taken
                    + u64::from(step.kind == Kind::Branch && effect.ways > 1) * branch.diverge
            }
        };
        self.stall(slot, now + resolving, Reason::BranchResolving, site);
        let (now, line) = (now + resolving, self.steps[next as usize].address / CODE_LINE_BYTES);
        if jumped || line != step.address / CODE_LINE_BYTES {
            let mut fetched = self.instructions.fetch(line, now, jumped);
            if jumped {
                // The fetch is booked as of the branch's issue, since bookings must come in order.
                let issued = self.now;
                let free_at = &mut self.scheduler_of(slot).fetch_free_at;
                let queued = free_at.saturating_sub(issued);
                *free_at = issued + queued + branch.fetch_interval;
                fetched = fetched.max(now + queued + branch.refetch);
            }
            self.stall(slot, fetched, Reason::NoInstruction, next);
        }
    }

    /// Waits for the next instruction's operands, and offers the warp to its scheduler.
    pub(super) fn prepare(&mut self, slot: usize) {
        let warp = &self.warps[slot];
        if warp.has_ended {
            return self.retire(slot);
        }
        let (site, scoreboards) = (warp.site, warp.scoreboards);
        let step = &self.steps[site as usize];
        let wait_mask = step.wait_mask | std::mem::take(&mut self.warps[slot].waits_passed_on);
        // A warp that waits for both kinds of result counts as waiting for the long one.
        for reason in [Reason::LongScoreboard, Reason::ShortScoreboard].into_iter().filter(|_| wait_mask != 0) {
            let awaited = warpsight_lanes::each(wait_mask.into()).map(|index| scoreboards[index]);
            if let Some(last) = awaited.filter(|it| it.reason == reason).max_by_key(|it| it.until) {
                self.stall(slot, last.until, reason, last.site);
            }
        }
        if let Some((scoreboard, pending)) = step.awaited_count {
            self.await_count(slot, scoreboard, pending);
        }
        if step.port == Port::Uniform {
            let indexed = || self.warps[slot].peek_note()?.1.first().map(|touch| touch.line as u32);
            if let Some(address) = step.constant.or_else(indexed) {
                let cached = self.constants.read(Path::Immediate, address, self.warps[slot].charged_until);
                self.stall(slot, cached, Reason::ImcMiss, site);
            }
        }
        let ready_at = self.warps[slot].charged_until.max(self.now + 1);
        let scheduler = self.scheduler_of(slot);
        if let Some(candidate) = scheduler.candidates.iter_mut().find(|candidate| candidate.warp == slot) {
            (candidate.ready_at, candidate.port, candidate.shut_before) = (ready_at, step.port, None);
        }
        scheduler.next = scheduler.next.min(ready_at);
    }
}

fn joined(earlier: Option<Served>, later: Served) -> Served {
    earlier.map_or(later, |earlier| Served {
        read: later.read,
        left: later.left,
        done: later.done.max(earlier.done),
        held: earlier.held + later.held,
        passes: earlier.passes + later.passes,
    })
}
