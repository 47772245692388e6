//! All that decides what a cluster does next, apart from global memory and the clock, as one number.

use super::{Block, Cluster, Machine};
use crate::{Observer, Touched};
use std::hash::{DefaultHasher, Hash, Hasher};

impl<O> Cluster<'_, O> {
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.timeouts.hash(&mut hasher);
        for Block { warps, machine } in &self.blocks {
            warps.iter().for_each(|warp| warp.hash_state(&mut hasher));
            let Machine { shared, peers, barriers, signalled, failed_accesses, .. } = machine;
            (shared, peers, barriers, signalled, failed_accesses).hash(&mut hasher);
        }
        hasher.finish()
    }

    /// In its last round.
    pub fn has_polled(&self) -> bool {
        self.blocks.iter().any(|block| block.machine.polled)
    }

    /// Whether any of its blocks may have done so since the last call.
    pub fn take_changed_global_memory(&mut self) -> bool {
        let changed = self.blocks.iter_mut().map(|block| std::mem::take(&mut block.machine.changed_global_memory));
        changed.fold(false, |any, changed| any | changed)
    }
}

impl<O: Observer> Cluster<'_, O> {
    pub fn touched(&self) -> Touched {
        let mut touched = Touched::default();
        self.blocks.iter().for_each(|block| touched.merge(&block.machine.touched()));
        touched
    }
}
