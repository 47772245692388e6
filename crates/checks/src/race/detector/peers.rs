//! Races in the shared memory of a cluster, between its blocks.
//!
//! That memory gets a second set of stamps, which name blocks as those of global memory do. One worker runs a whole
//! cluster, so they are exact. Races of a block's threads in their own memory are left to the first set.

use super::{Detector, check_write};
use crate::race::cells::Cells;
use crate::race::{Cause, Found, Other, Pair};
use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};
use warpsight_engine::{Access, At, Launch};
use warpsight_sass::Qualifier;

/// For each rank, the last writes and the readers.
type Stamps = Vec<[Vec<AtomicU64>; 2]>;

/// By cluster, the stamps that some of its blocks have yet to pick up.
#[derive(Default)]
pub struct StartingClusters(Mutex<HashMap<u64, Arc<Stamps>>>);

pub struct Peers {
    stamps: Arc<Stamps>,
    own_rank: usize,
}

impl StartingClusters {
    pub fn join(&self, launch: &Launch, block: u64) -> Peers {
        let (cluster, blocks) = (launch.cluster_of_block(block), launch.cluster_shape().count());
        let of_one_block = |_| [(); 2].map(|()| bytemuck::zeroed_vec(launch.shared_limit() as usize / 4));
        let mut starting = self.0.lock().expect("no holder panics");
        let stamps =
            starting.entry(cluster).or_insert_with(|| Arc::new((0..blocks).map(of_one_block).collect())).clone();
        if Arc::strong_count(&stamps) as u64 > blocks {
            starting.remove(&cluster);
        }
        Peers { stamps, own_rank: launch.rank_of_block(block) as usize }
    }
}

impl Detector<'_> {
    /// Any shared access of a launch that has clusters.
    pub fn shared_in_cluster(&mut self, access: &Access) {
        if let Some(layout) = self.races.layout.filter(|_| !self.is_narrow_atomic(access)) {
            let touch = self.touch(access, layout, self.races.number, self.block);
            let Some(peers) = &self.peers else { return };
            let [last, read] = &peers.stamps[access.peer.map_or(peers.own_rank, |rank| rank as usize)];
            let (clocks, launch) = (&self.clocks, self.races);
            let cells =
                Cells { last, read, has_readers: true, shared: false, start: 0, cell_shift: 2, layout, clocks, launch };
            let mut found = Found::default();
            if access.op.writes() {
                let agreed = check_write(&cells, &touch, access, self.block, &mut found);
                cells.note_write(&touch, agreed, false);
            } else {
                cells.read(&touch, self.block, &mut found);
            }
            self.keep_races_with_peers(access, found);
        }
        if access.peer.is_some() && access.op.writes() {
            self.release(access);
        }
    }

    fn keep_races_with_peers(&mut self, access: &Access, found: Found) {
        // A block's own shared atomics have no scope in machine code, and are atomic for the whole cluster.
        let is_strong = |site: usize| {
            let memory = self.races.sites[self.races.site_numbers[site] as usize];
            memory.scope.is_some() || self.launch.program.code.sites[site].qualifier == Qualifier::Volatile
        };
        for (pair, (example, count)) in found.0 {
            let Other::Site(other) = pair.other else { continue };
            let [(block, _), (other_block, _)] = example.threads;
            if (block != other_block || access.peer.is_some()) && !(is_strong(pair.site) && is_strong(other)) {
                let cause = if block == other_block { Cause::Unordered } else { Cause::BetweenPeers };
                self.found.add(Pair { shared: true, cause, ..pair }, example, count);
            }
        }
    }

    /// An arrival releases all that the warp has done, as at one of its own block's mbarriers.
    pub(super) fn arrive_at_peer(&mut self, at: At, rank: u32, barrier: u32) {
        let flag = self.cluster_base(Some(rank)) + u64::from(barrier);
        self.clocks.release_all(at.warp, flag, &self.races.published);
    }

    pub(super) fn see_peers_arrivals(&mut self, at: At, barrier: u32) {
        let flag = self.cluster_base(None) + u64::from(barrier);
        self.clocks.acquire(at.warp, true, [flag].into_iter(), Some(&self.races.published));
    }
}
