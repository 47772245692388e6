//! Plays a kernel's traces again with a problem removed, to say what fixing it would gain.
//!
//! Of each kernel's longest launch, the first waves of one SM are kept. They are played as they are and as changed, and
//! the launch's time is scaled by the ratio. A change rewrites the traces and not the program, so it misses what the
//! compiler would do differently with the new source.

mod arithmetic;
mod events;
mod fewer;
mod replay;
mod site_changes;
mod streams;
#[cfg(test)]
mod tests;
mod wider;

use crate::Estimate;
use crate::workload::Workload;
use replay::Replay;
use std::collections::BTreeMap;
use std::sync::Arc;
use warpsight_engine::Program;
use warpsight_gpu::Gpu;
use warpsight_report::experiment::{Change, Experiments};

/// A later launch takes a kept one's place only if it is this much longer.
const LONGER: f64 = 1.1;
/// Past this many bytes of traces, those of the shortest kernels are dropped.
const MOST_BYTES: usize = 128 << 20;

/// By the kernels' mangled names.
#[derive(Default)]
pub struct Replays(BTreeMap<String, Replay>);

impl Replays {
    pub(crate) fn offer(&mut self, program: &Arc<Program>, workload: Workload, estimate: &Arc<Estimate>) {
        let is_longest = self.0.get(&program.kernel.name).is_none_or(|kept| estimate.cycles > LONGER * kept.cycles());
        if is_longest && let Some(replay) = Replay::new(&program.code, workload, estimate.clone()) {
            self.keep(program.kernel.name.clone(), replay);
        }
    }

    /// Takes those of another process.
    pub fn merge(&mut self, other: Replays) {
        for (kernel, replay) in other.0 {
            if self.0.get(&kernel).is_none_or(|kept| replay.cycles() > kept.cycles()) {
                self.keep(kernel, replay);
            }
        }
    }

    fn keep(&mut self, kernel: String, replay: Replay) {
        self.0.insert(kernel, replay);
        while self.0.values().map(Replay::bytes).sum::<usize>() > MOST_BYTES
            && let Some((shortest, _)) = self.0.iter().min_by(|a, b| a.1.cycles().total_cmp(&b.1.cycles()))
        {
            self.0.remove(&shortest.clone());
        }
    }

    pub fn on<'a>(&'a self, gpu: &'a Gpu) -> impl Experiments + 'a {
        OnGpu { replays: self, gpu }
    }
}

struct OnGpu<'a> {
    replays: &'a Replays,
    gpu: &'a Gpu,
}

impl Experiments for OnGpu<'_> {
    fn saving(&self, kernel: &str, changes: &[Change]) -> Option<f64> {
        self.replays.0.get(kernel)?.saving(self.gpu, changes)
    }
}
