//! Runs one block: its warps take turns, each until it must wait or its slice is over.

mod access;
mod atomic;
mod barrier;
mod bulk;
mod cluster;
mod compound;
mod control;
mod copy;
mod device_runtime;
mod exchange;
mod margins;
mod mbarrier;
mod printf;
mod repeat;
mod service;
mod staging;
mod state;
mod system;
mod texture;
mod transfer;
mod warp;
mod warpgroup;

pub(crate) use access::MemoryStep;
pub(crate) use cluster::Cluster;
pub(crate) use compound::CompoundStep;
pub(crate) use control::ControlStep;
pub use device_runtime::{ChildShape, DeviceCall, DeviceWork};
pub(crate) use device_runtime::{Function, ParameterBuffers};
pub(crate) use exchange::ExchangeStep;
pub(crate) use service::Service;
pub(crate) use system::{IndexStep, SystemStep};

use crate::fault::Faults;
use crate::grid::Remains;
use crate::jit::{Compiled, Run, Surroundings};
use crate::program::{OtherStep, OtherWork, Step, Work};
use crate::registers::{Slot, WarpView};
use crate::{At, Fault, FaultKind, Launch, Observer, Sync, Touched, WarpPosition};
use control::Course;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use warp::{Split, Warp};
use warpsight_lanes::{LANES, Mask, Row, each, vectorized, vectorized_apart};
use warpsight_sass::isa::Value;

/// Generic addresses with these high words mean shared and local memory.
pub(crate) const SHARED_WINDOW: u64 = 0x2500_0000_0000;
pub(crate) const LOCAL_WINDOW: u64 = 0x2600_0000_0000;
pub(crate) const STACK_TOP: u32 = 0xff_fc00;
/// In a cluster, the top byte of a shared address names the block.
const RANK_SHIFT: u32 = 24;
/// Instructions that a warp may run before the others get a turn.
const SLICE: u64 = 1 << 14;
/// The same under a seeded schedule, where turns should be short and uneven.
const SEEDED_SLICE: u64 = 48;

/// What all blocks of a launch share.
pub(crate) struct Context<'a> {
    pub launch: &'a Launch<'a>,
    banks: Vec<Vec<u8>>,
    pool: Arc<[Row]>,
    thread_indices: Vec<[Row; 3]>,
    shared_range: Range<u32>,
    /// The bits of a shared address that are its place within a block.
    shared_mask: u32,
    stack_range: Range<u32>,
    seed: Option<u64>,
}

impl<'a> Context<'a> {
    pub fn new(launch: &'a Launch<'a>, seed: Option<u64>) -> Self {
        let banks = launch.constant_banks();
        let word = |value: &Value| match *value {
            Value::Immediate(bits) => Some(bits),
            Value::Constant { bank, offset } => {
                Some(u32::from_le_bytes(*banks.get(usize::from(bank))?.get(offset.into()..)?.first_chunk()?))
            }
            Value::Reg(_) => None,
        };
        let pool = launch.program.layout.pool.iter().map(|value| Row::splat(word(value).unwrap_or(0))).collect();
        Context {
            launch,
            banks,
            pool,
            thread_indices: system::thread_indices(launch),
            shared_range: launch.shared_range(),
            shared_mask: if launch.cluster_shape().count() > 1 { (1 << RANK_SHIFT) - 1 } else { !0 },
            stack_range: launch.stack_range(),
            seed,
        }
    }
}

/// What became of a block in one round of turns, from the liveliest down.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Round {
    Working,
    /// It looked at global memory that others may change, and changed nothing itself.
    Polling,
    /// All its warps wait.
    Stuck,
    Finished,
    /// A fault ended it, and the launch with it.
    Failed,
}

/// The room for one resident block. It is used again for later blocks.
pub(crate) struct Block<'a, O> {
    warps: Vec<Warp>,
    pub machine: Machine<'a, O>,
}

/// All of a block but its warps.
pub(crate) struct Machine<'a, O> {
    context: &'a Context<'a>,
    steps: &'a [Step],
    compiled: Option<&'a Compiled>,
    /// What [`Surroundings::predicated_off`] points to.
    predicated_off: Vec<[u64; 2]>,
    pub observer: O,
    pub faults: Faults,
    /// Device `printf` output, by block.
    printed: Vec<(u64, Vec<u8>)>,
    /// Failed assertions, by block.
    complaints: Vec<(u64, Vec<u8>)>,
    /// All but what `sites` hold of their present allocations.
    touched: Touched,
    called_driver: bool,
    /// Each with its block.
    device_calls: Vec<(u64, DeviceCall)>,
    /// Of the device runtime, by block and thread.
    last_errors: HashMap<(u64, usize), u32>,
    changed_global_memory: bool,
    pub executed: u64,
    index: u64,
    coordinates: [u32; 3],
    rank: u32,
    shared: Vec<u8>,
    peers: cluster::Peers,
    /// The block whose memory stands in for `shared` during a remote access.
    peer: Option<u32>,
    /// A phase has ended that warps may be waiting for.
    signalled: bool,
    /// The lane that a bulk access is done for.
    issuer: usize,
    sites: Vec<access::SiteMemory>,
    barriers: [barrier::Barrier; barrier::BARRIERS],
    /// A bit for each barrier that some warp has come to, and for each warp that has not exited.
    barriers_in_use: u32,
    live_warps: u32,
    random: Option<fastrand::Rng>,
    /// A run of instructions goes on past a branch that is not taken. The clock and seeded turns need it to end.
    joins_runs: bool,
    printed_bytes: usize,
    failed_accesses: u32,
    failed: bool,
    polled: bool,
    made_progress: bool,
}

/// What a split does after an instruction.
enum Next {
    Go(Split),
    /// It has exited or waits, or has given up its turn.
    Stop,
}

impl<'a, O: Observer> Block<'a, O> {
    fn new(context: &'a Context<'a>, rank: u32, observer: O) -> Self {
        let launch = context.launch;
        let machine = Machine {
            context,
            steps: &launch.program.steps,
            compiled: launch.program.compiled.as_ref(),
            predicated_off: vec![[0; 2]; launch.program.compiled.as_ref().map_or(0, |compiled| compiled.guarded.len())],
            observer,
            faults: Faults::default(),
            printed: Vec::new(),
            complaints: Vec::new(),
            touched: Touched::default(),
            called_driver: false,
            device_calls: Vec::new(),
            last_errors: HashMap::new(),
            changed_global_memory: false,
            executed: 0,
            index: 0,
            coordinates: [0; 3],
            rank,
            shared: Vec::new(),
            peers: Default::default(),
            peer: None,
            signalled: false,
            issuer: 0,
            sites: (0..launch.program.memory_steps).map(access::SiteMemory::new).collect(),
            barriers: Default::default(),
            barriers_in_use: 0,
            live_warps: 0,
            random: None,
            joins_runs: context.seed.is_none() && !launch.program.reads_clock,
            printed_bytes: 0,
            failed_accesses: 0,
            failed: false,
            polled: false,
            made_progress: false,
        };
        Block { warps: (0..launch.warps_per_block()).map(|index| Warp::new(index, context)).collect(), machine }
    }

    fn start(&mut self, index: u64) {
        let machine = &mut self.machine;
        machine.index = index;
        machine.coordinates = machine.context.launch.grid.coordinates(index);
        machine.shared.fill(0);
        machine.live_warps = !0 >> (32 - self.warps.len());
        machine.random = machine.context.seed.map(|seed| fastrand::Rng::with_seed(seed.rotate_left(32) ^ index));
        machine.failed_accesses = 0;
        machine.observer.block_started(index);
        for warp in &mut self.warps {
            warp.start(machine.context.launch.lanes_of(warp.index));
        }
    }

    fn round(&mut self) -> Round {
        let Block { warps, machine } = self;
        (machine.polled, machine.made_progress) = (false, false);
        let mut moved = false;
        machine.hear_news(warps);
        vectorized(
            #[inline(always)]
            || {
                for turn in 0..warps.len() {
                    let index = machine.random.as_mut().map_or(turn, |random| random.usize(..warps.len()));
                    if warps[index].can_run() {
                        machine.turn(&mut warps[index]);
                        machine.after_turn(warps, index);
                        if machine.signalled {
                            machine.hear_news(warps);
                        }
                        moved = true;
                    }
                }
            },
        );
        if machine.live_warps == 0 && !machine.failed {
            each(std::mem::take(&mut machine.barriers_in_use)).for_each(|id| machine.barriers[id] = Default::default());
            machine.observer.block_ended();
            return Round::Finished;
        }
        match machine {
            Machine { failed: true, .. } => Round::Failed,
            _ if !moved && !warps.iter().any(Warp::can_run) => Round::Stuck,
            Machine { polled: true, made_progress: false, .. } => Round::Polling,
            _ => Round::Working,
        }
    }

    /// Ends the block with a fault that says where its warps are.
    fn halt(&mut self, fault: impl FnOnce(Vec<WarpPosition>) -> FaultKind) {
        let positions: Vec<_> = self.warps.iter().flat_map(Warp::positions).collect();
        let first = positions.iter().min_by_key(|position| position.blocked).expect("a live warp is somewhere");
        self.machine.fault(At { warp: first.warp, site: first.site }, first.lanes, fault(positions.clone()));
    }
}

impl<O: Observer> Machine<'_, O> {
    pub fn touched(&self) -> Touched {
        let mut touched = self.touched.clone();
        self.sites.iter().for_each(|site| site.add_to(&mut touched, self.context.launch.memory));
        touched
    }

    pub fn into_remains(mut self) -> Remains<O> {
        for (sites, &sums) in self.compiled.iter().flat_map(|compiled| &compiled.guarded).zip(&self.predicated_off) {
            self.observer.were_predicated_off(sites.clone(), sums);
        }
        let touched = self.touched();
        let Machine { observer, faults, printed, complaints, called_driver, device_calls, .. } = self;
        Remains { observer, faults, printed, complaints, touched, called_driver, device_calls }
    }

    #[inline(always)]
    fn turn(&mut self, warp: &mut Warp) {
        warp.turn_ends = warp.executed + self.random.as_mut().map_or(SLICE, |random| random.u64(1..SEEDED_SLICE));
        let before = warp.executed;
        while let Some(split) = warp.next_split() {
            self.run(warp, split);
        }
        self.executed += warp.executed - before;
    }

    #[inline(always)]
    fn run(&mut self, warp: &mut Warp, mut split: Split) {
        let steps = self.steps;
        let (mut site, mut first) = (split.site, split.site);
        loop {
            let Some(step) = steps.get(site) else { return self.ran_off_the_end(warp, split.lanes) };
            if let Some(run) = step.run
                && !self.observer.follows(warp.index)
            {
                self.run_compiled(warp, run, split.lanes);
                site += run.length as usize;
                continue;
            }
            let (at, active) = (At { warp: warp.index, site }, split.lanes);
            let enabled = step.guard.map_or(active, |guard| active & warp.registers.test(guard));
            let sites = site..site + step.stretch.max(1) as usize;
            if enabled != active {
                self.observer.predicated_off(sites.clone(), active & !enabled);
            }
            site = sites.end;
            if step.stretch > 0 {
                if enabled != 0 || self.observer.follows(at.warp) {
                    self.run_stretch(warp, at, &steps[sites], active, enabled);
                }
                continue;
            }
            if self.observer.follows(at.warp) {
                self.observer.stepping(at, active, enabled, self.view(warp));
            }
            let live = warp.live;
            let next = match &step.work {
                Work::Compute(_) | Work::Memory(_) | Work::Index(_) => continue,
                Work::Other(_) if enabled == 0 => continue,
                Work::Other(other) => {
                    if self.other(warp, Split { site: at.site, ..split }, other, enabled) {
                        continue;
                    }
                    return self.finish_run(warp, first..at.site, active, live);
                }
                Work::Control(control) if enabled == live && control.is_for_whole_block() => {
                    self.reach_together(warp, at, split.manner);
                    return self.finish_run(warp, first..site, active, live);
                }
                Work::Control(control) => match control.follow(warp, active, enabled) {
                    Course::Onward if self.joins_runs => continue,
                    Course::To(target) if self.joins_runs => {
                        self.finish_run(warp, first..site, active, live);
                        if warp.executed >= warp.turn_ends {
                            return warp.pause(Split { site: target, ..split });
                        }
                        site = target;
                        first = target;
                        continue;
                    }
                    _ => vectorized_apart(
                        #[inline(always)]
                        || self.control(warp, at, Split { site, ..split }, control, enabled),
                    ),
                },
            };
            self.finish_run(warp, first..site, active, live);
            let Next::Go(next) = next else { return };
            if warp.executed >= warp.turn_ends {
                return warp.pause(next);
            }
            (split, site, first) = (next, next.site, next.site);
        }
    }

    #[inline(always)]
    fn run_compiled(&mut self, warp: &mut Warp, run: Run, active: Mask) {
        let [x, y, z] = self.coordinates;
        let surroundings = Surroundings {
            steps: self.steps.as_ptr(),
            thread_indices: &self.context.thread_indices[warp.index],
            block: [x, y, z, self.rank],
            predicated_off: self.predicated_off.as_mut_ptr(),
        };
        if let Some(compiled) = self.compiled {
            // SAFETY: the steps, the warps' registers and the sums were all made for this launch's program.
            unsafe { compiled.run(run, &mut warp.registers, active, &surroundings) }
        }
    }

    /// Returns whether the lanes go on. Inlined, these would crowd the main loop's registers.
    #[inline(never)]
    fn other(&mut self, warp: &mut Warp, here: Split, other: &OtherStep, enabled: Mask) -> bool {
        vectorized(
            #[inline(always)]
            || match &other.work {
                OtherWork::System(system) => {
                    self.system(warp, here, system, enabled, other.sync);
                    true
                }
                OtherWork::Exchange(exchange) => self.exchange(warp, here, exchange, enabled, other.sync),
                OtherWork::Compound(compound) => self.compound(warp, here, compound, enabled),
                OtherWork::Unsupported(what) => {
                    let at = At { warp: warp.index, site: here.site };
                    self.fault(at, enabled, FaultKind::Unsupported { what: what.clone() });
                    false
                }
            },
        )
    }

    #[inline(always)]
    fn run_stretch(&mut self, warp: &mut Warp, at: At, steps: &[Step], active: Mask, enabled: Mask) {
        if self.observer.follows(at.warp) {
            return self.step_through(warp, at, steps, active, enabled);
        }
        let mut index = 0;
        while let Some(step) = steps.get(index) {
            if step.computing > 0 {
                let end = index + step.computing as usize;
                for step in &steps[index..end] {
                    if let Work::Compute(compute) = &step.work {
                        compute(&mut warp.registers, enabled);
                    }
                }
                index = end;
                continue;
            }
            if let Work::Memory(access) = &step.work {
                self.access(warp, At { site: at.site + index, ..at }, access, enabled);
                // Within a stretch, only an access can make an observer want to follow.
                if self.observer.follows(at.warp) {
                    let next = At { site: at.site + index + 1, ..at };
                    return self.step_through(warp, next, &steps[index + 1..], active, enabled);
                }
            } else if let Work::Index(read) = &step.work {
                self.read_index(warp, read, enabled);
            }
            index += 1;
        }
    }

    /// Runs a stretch for an observer that may want to see each instruction.
    #[inline(never)]
    fn step_through(&mut self, warp: &mut Warp, at: At, steps: &[Step], active: Mask, enabled: Mask) {
        vectorized(
            #[inline(always)]
            || {
                for (site, step) in (at.site..).zip(steps) {
                    let at = At { site, ..at };
                    if self.observer.follows(at.warp) {
                        self.observer.stepping(at, active, enabled, self.view(warp));
                    }
                    match &step.work {
                        _ if enabled == 0 => {}
                        Work::Compute(compute) => compute(&mut warp.registers, enabled),
                        Work::Memory(access) => self.access(warp, at, access, enabled),
                        Work::Index(index) => self.read_index(warp, index, enabled),
                        Work::Control(_) | Work::Other(_) => {}
                    }
                }
            },
        )
    }

    #[inline(always)]
    fn finish_run(&mut self, warp: &mut Warp, sites: Range<usize>, active: Mask, live: Mask) {
        warp.executed += sites.len() as u64;
        self.observer.ran(warp.index, sites, active, live);
    }

    #[cold]
    fn ran_off_the_end(&mut self, warp: &Warp, lanes: Mask) {
        let sites = &self.context.launch.program.code.sites;
        let site = sites.len() - 1;
        self.fault(At { warp: warp.index, site }, lanes, FaultKind::BadJump { address: sites[site].address });
    }

    #[inline(always)]
    fn view<'w>(&self, warp: &'w Warp) -> WarpView<'w>
    where
        Self: 'w,
    {
        WarpView { registers: &warp.registers, layout: &self.context.launch.program.layout }
    }

    /// Tells the observer of a `_sync` operation of the source, if this instruction is one.
    #[inline(always)]
    fn note_warp_operation(&mut self, warp: &Warp, at: At, lanes: Mask, present: Mask, sync: Option<Option<Slot>>) {
        if let Some(masks) = sync {
            let masks = masks.map(|masks| warp.registers.row(masks));
            self.observer.synchronized(at, Sync::WarpOperation { lanes, present, live: warp.live, masks });
        }
    }

    #[cold]
    fn fault(&mut self, at: At, lanes: Mask, kind: FaultKind) {
        /// A block that is this lost may never end by itself.
        const MOST_FAILED_ACCESSES: u32 = 1 << 16;
        self.failed_accesses += u32::from(kind.fails_launch());
        self.failed |= !matches!(kind, FaultKind::Access(_)) || self.failed_accesses > MOST_FAILED_ACCESSES;
        let thread = (at.warp * LANES + warpsight_lanes::first(lanes)) as u32;
        self.faults.add(Fault { kind, site: at.site, block: self.index, thread, count: lanes.count_ones().into() });
    }

    /// The lane that goes first where lanes take turns.
    #[inline(always)]
    fn first_turn(&mut self) -> usize {
        self.random.as_mut().map_or(0, |random| random.usize(..LANES))
    }
}
