//! Notices where a launch's time leans on something that the model is known to get wrong.

use crate::step::{Kind, Loop, Port};
use crate::tally::Tally;
use crate::workload::Workload;
use std::collections::{BTreeMap, BTreeSet};
use warpsight_gpu::Gpu;
use warpsight_report::stalls::Reason;
use warpsight_report::timing::Caveat;

/// Instructions matter from this share of the stalls. It is low, as these are the stalls that come out too small.
const NOTABLE_SHARE: f64 = 0.05;
const NOTABLE_FETCH_SHARE: f64 = 0.2;

pub fn of(gpu: &Gpu, workload: &Workload, sites: &BTreeMap<usize, Tally>, total: &Tally) -> BTreeSet<Caveat> {
    let stalled: f64 = total.waiting.iter().sum();
    let matters = |is_of_kind: &dyn Fn(usize) -> bool| {
        let of_kind = sites.iter().filter(|(site, _)| is_of_kind(**site));
        of_kind.flat_map(|(_, tally)| tally.caused).sum::<f64>() > NOTABLE_SHARE * stalled
    };
    let steps = &workload.steps;
    let has_many_warps = workload.blocks > 1 || workload.threads > 32;
    let polls = workload.blocks > 1 && sites.keys().any(|&site| steps[site].ends_loop == Some(Loop::Poll));
    let retries_unseen = |site: usize| match steps[site].ends_loop {
        Some(Loop::CompareAndSwap) => true,
        // A generic address may be in another block's shared memory.
        Some(Loop::Spin { .. }) => workload.has_clusters && steps[site].port == Port::Global,
        _ => false,
    };
    let retries = has_many_warps && matters(&retries_unseen);
    // The driver's `printf` is charged as a `wait` far beyond any stall count.
    let prints = |site: usize| {
        let tally = &sites[&site];
        steps[site].kind == Kind::IndirectJump { calls: true }
            && tally.caused[Reason::Wait as usize] > tally.issued * gpu.timing.launch.printf as f64 / 4.0
    };
    let outgrows_caches = workload.code_bytes() > gpu.timing.fetch.far_bytes
        && total.waiting[Reason::NoInstruction as usize] > NOTABLE_FETCH_SHARE * stalled;
    // It then matters which SMs the large blocks fall on, and a GPU does not deal them quite in turn.
    let is_lopsided = workload.weights.is_lopsided() && !workload.is_deep(gpu);
    let found = [
        (Caveat::ManagedMemory, workload.uses_managed),
        (Caveat::RetriedAtomics, retries),
        (Caveat::WaitsForBlocks, polls),
        (Caveat::Printf, has_many_warps && matters(&prints)),
        (Caveat::UnevenBlocks, is_lopsided),
        (Caveat::LongCode, has_many_warps && outgrows_caches),
    ];
    found.into_iter().filter_map(|(caveat, holds)| holds.then_some(caveat)).collect()
}
