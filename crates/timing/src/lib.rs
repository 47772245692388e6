//! Predicts a launch's time, and says what its warps wait for and which instruction is to blame.
//!
//! A [`Plan`] chooses a few SMs. While the engine runs, [`Tracer`]s record the blocks of those SMs, and what all
//! blocks do to global memory. The [`Model`] then plays the traces on a cycle-level SM and scales the result to an
//! [`Estimate`] for the grid. It never drives the engine, so it can't change a program's results.
//!
//! The SM obeys the compiler's stall counts and scoreboards. Its figures are those of the GPU's description, read
//! from the programs in `microbenchmarks/`. Unlike a full simulator it does not play all SMs together: each gets
//! a share of the rates of L2 and DRAM, and its misses from one L2 that all blocks play on a sample of its lines.
//! So it can miss what comes of SMs getting in each other's way or waiting for each other.
//! `docs/timing.md` has its accuracy and its limits.

mod balance;
mod caveats;
mod contest;
mod estimate;
mod experiments;
mod extrapolate;
mod footprint;
mod hash;
mod l2_sample;
mod long_blocks;
mod plan;
mod played_alone;
mod polls;
mod sm;
mod step;
mod tables;
mod tally;
mod touches;
mod trace;
mod tracer;
mod weights;
mod workload;

pub use estimate::{Estimate, occupancy};
pub use experiments::Replays;
pub use plan::Plan;
pub use step::unit_of;
pub use tables::{bound, is_modelled, unit_metrics};
pub use tracer::Tracer;
pub use workload::Observed;

use footprint::Kept;
use hash::AddressMap;
use std::sync::Arc;
use warpsight_engine::{Launch, Program};
use workload::Workload;

/// For each kernel, so many different launches are remembered, to spare their repeats the simulation.
const MOST_REMEMBERED: usize = 64;

/// What a launch finds in the caches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CacheControl {
    /// Nothing, as under Nsight Compute.
    #[default]
    Flush,
    /// What earlier launches left in L2 and the constant cache.
    Keep,
}

/// The GPU of one process.
#[derive(Default)]
pub struct Model {
    cache_control: CacheControl,
    kept: Kept,
    /// By the address of their programs, which they keep alive.
    kernels: AddressMap<KnownKernel>,
    /// Present if traces are kept for experiments.
    pub replays: Option<Replays>,
}

struct KnownKernel {
    _program: Arc<Program>,
    steps: Arc<[step::Step]>,
    estimates: AddressMap<Arc<Estimate>>,
}

impl Model {
    pub fn new(cache_control: CacheControl, keeps_traces: bool) -> Model {
        Model { cache_control, replays: keeps_traces.then(Replays::default), ..Model::default() }
    }

    /// `executed` says how often each site would run in all blocks, of which `blocks_run` did.
    pub fn estimate(
        &mut self,
        program: &Arc<Program>,
        launch: &Launch,
        plan: Plan,
        mut observed: Observed,
        blocks_run: u64,
        executed: impl Fn(usize) -> u64,
    ) -> Arc<Estimate> {
        let kernel = self.kernels.entry(Arc::as_ptr(program) as u64).or_insert_with(|| KnownKernel {
            _program: program.clone(),
            steps: step::steps(&program.code, &launch.gpu.timing).into(),
            estimates: AddressMap::default(),
        });
        if blocks_run < launch.grid.count() {
            observed.note_sample();
        }
        let footprint = plan.pages.finish(launch.grid.count() as f64 / blocks_run.max(1) as f64, launch.memory);
        let executed = (0..kernel.steps.len()).map(executed).collect();

        let mut workload =
            Workload::new(launch, kernel.steps.clone(), executed, &plan.sms, observed, &footprint, &self.kept);
        if self.cache_control == CacheControl::Keep {
            workload.warm = !kernel.estimates.is_empty();
            self.kept.add(&footprint, launch.gpu.timing.memory.l2_bytes / trace::FILL_BYTES);
        }
        if kernel.estimates.len() >= MOST_REMEMBERED {
            kernel.estimates.clear();
        }
        let simulate = || Arc::new(Estimate::new(launch.gpu, &workload));
        let estimate = kernel.estimates.entry(workload.fingerprint()).or_insert_with(simulate).clone();
        if let Some(replays) = &mut self.replays {
            replays.offer(program, workload, &estimate);
        }
        estimate
    }
}
