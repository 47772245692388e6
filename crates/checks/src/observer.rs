//! Passes the engine's events to each check.

use crate::pools::{self, Pools};
use crate::shadow::{Shadow, Shadows};
use crate::{Seen, Tools, neighbours, race, sync, uninit};

use std::sync::Arc;
use warpsight_engine::{Access, At, Launch, Observer, Sync, WarpView};
use warpsight_lanes::Mask;
use warpsight_runtime::Region;
use warpsight_sass::isa::Space;

/// What the observers of one launch share.
pub struct LaunchChecks {
    /// As they were when it started.
    pub(crate) shadows: Arc<Shadows>,
    pub(crate) pools: Arc<Pools>,
    pub(crate) tools: Tools,
    pub(crate) marks: bool,
    pub(crate) races: Option<race::LaunchRaces>,
}

pub struct Checks<'a> {
    shadows: &'a Shadows,
    awaits_access: bool,
    launch_races: Option<&'a race::LaunchRaces>,
    /// The buffer that each site used last.
    buffers: Vec<Option<Buffer<'a>>>,
    has_clusters: bool,
    extents: Option<neighbours::Extents>,
    pools: Option<pools::Watcher<'a>>,
    sync: Option<sync::Watcher<'a>>,
    races: Option<race::Detector<'a>>,
    uninit: Option<uninit::Tracker<'a>>,
}

#[derive(Clone, Copy)]
struct Buffer<'a> {
    shadow: &'a Shadow,
    /// The site's accesses to it are checked for races.
    is_stamped: bool,
}

impl<'a> Checks<'a> {
    pub fn new(checks: &'a LaunchChecks, launch: &'a Launch<'a>) -> Self {
        let LaunchChecks { tools, marks, .. } = *checks;
        let (shadows, pools) = (&*checks.shadows, &*checks.pools);
        Checks {
            shadows,
            awaits_access: false,
            launch_races: checks.races.as_ref(),
            buffers: vec![None; launch.program.code.sites.len()],
            has_clusters: launch.cluster_shape().count() > 1,
            extents: (tools.memory && launch.program.shared_variables.len() > 1).then(Default::default),
            pools: (tools.memory && !pools.is_empty()).then(|| pools::Watcher::new(pools, launch)),
            sync: tools.synchronization.then(|| sync::Watcher::new(launch)),
            races: checks.races.as_ref().map(|races| race::Detector::new(launch, races)),
            uninit: (marks || tools.synchronization).then(|| uninit::Tracker::new(launch, tools, marks)),
        }
    }

    #[inline(always)]
    fn buffer(&mut self, access: &Access) -> Option<Buffer<'a>> {
        match self.buffers[access.at.site] {
            Some(buffer) if buffer.shadow.range.contains(&access.origin) => Some(buffer),
            _ => self.find_buffer(access),
        }
    }

    #[inline(always)]
    fn own_shared(&mut self, access: &Access) {
        if let Some(extents) = &mut self.extents {
            extents.note(access);
        }
        if let Some(uninit) = &mut self.uninit {
            uninit.shared(access);
        }
        if let Some(races) = &mut self.races {
            races.shared(access);
        }
    }

    #[inline(never)]
    fn shared_in_cluster(&mut self, access: &Access) {
        if let Some(races) = &mut self.races {
            races.shared_in_cluster(access);
        }
        if access.peer.is_none() {
            self.own_shared(access);
        }
    }

    #[cold]
    fn find_buffer(&mut self, access: &Access) -> Option<Buffer<'a>> {
        let shadow = self.shadows.holding(access.origin)?;
        let is_stamped = self.launch_races.is_some_and(|races| access.op.writes() || races.stamps_reads_of(shadow));
        let buffer = Buffer { shadow, is_stamped: is_stamped && self.shadows.has_room_for(shadow) };
        Some(*self.buffers[access.at.site].insert(buffer))
    }
}

impl<'a: 'b, 'b> FromIterator<&'b Checks<'a>> for Seen {
    fn from_iter<I: IntoIterator<Item = &'b Checks<'a>>>(observers: I) -> Seen {
        let mut seen = Seen::default();
        for checks in observers {
            checks.extents.iter().for_each(|extents| seen.extents.merge(extents.clone()));
            checks.pools.iter().for_each(|pools| seen.pools.merge(pools.found.clone()));
            checks.sync.iter().for_each(|sync| seen.sync.merge(sync.found.clone()));
            checks.races.iter().for_each(|races| seen.races.merge(races.found.clone()));
            checks.races.iter().for_each(|races| seen.signals.merge(&races.signals));
            checks.uninit.iter().for_each(|uninit| seen.uninit.merge(uninit.found.clone()));
        }
        seen
    }
}

impl Observer for Checks<'_> {
    fn block_started(&mut self, block: u64) {
        self.pools.iter_mut().for_each(|pools| pools.block = block);
        self.sync.iter_mut().for_each(|it| it.start_block(block));
        self.races.iter_mut().for_each(|it| it.start_block(block));
        self.uninit.iter_mut().for_each(|it| it.start_block(block));
    }

    #[inline(always)]
    fn accessing(&mut self, access: &Access) {
        self.awaits_access = self.races.as_ref().is_some_and(|races| races.awaits(access));
        match access.space {
            Space::Shared if self.has_clusters => self.shared_in_cluster(access),
            Space::Shared => self.own_shared(access),
            Space::Global => {
                let Some(buffer) = self.buffer(access) else { return };
                if let Some(pools) = &mut self.pools {
                    pools.check(access);
                }
                if let Some(uninit) = &mut self.uninit {
                    uninit.global(access, buffer.shadow);
                }
                if let Some(races) = self.races.as_mut().filter(|_| buffer.is_stamped) {
                    races.global(access, buffer.shadow);
                }
            }
            Space::Local => self.uninit.iter_mut().for_each(|uninit| uninit.local(access)),
            Space::Constant(_) => {}
        }
    }

    #[inline(always)]
    fn accessed(&mut self, access: &Access) {
        if self.races.as_ref().is_some_and(|races| races.awaits(access)) {
            let buffer = (access.space == Space::Global).then(|| self.buffer(access)).flatten();
            let shadow = buffer.filter(|buffer| buffer.is_stamped).map(|buffer| buffer.shadow);
            self.races.iter_mut().for_each(|races| races.accessed(access, shadow));
        }
    }

    #[inline(always)]
    fn awaits_access(&self) -> bool {
        self.awaits_access
    }

    #[inline(never)]
    fn synchronized(&mut self, at: At, event: Sync) {
        self.sync.iter_mut().for_each(|it| it.synchronized(at, event));
        self.races.iter_mut().for_each(|it| it.synchronized(at, event));
        match (event, &mut self.uninit) {
            (Sync::Shuffled { lanes, sources, present }, Some(uninit)) => uninit.shuffled(at, lanes, sources, present),
            (Sync::BarrierOpened { .. }, Some(uninit)) => uninit.barrier_opened(),
            (Sync::WrittenByPeer { start, end }, Some(uninit)) => uninit.written_by_peer(start..end),
            (Sync::WrittenByDriver { space, lane, address }, Some(uninit)) => match space {
                Space::Local => uninit.written_on_stack(at.warp, lane, address),
                Space::Shared => uninit.written_by_peer(address as u32..address as u32 + 8),
                _ => uninit::mark_written(self.shadows, Region::linear(address, 8)),
            },
            (Sync::Allocated { start, end }, _) => {
                self.shadows.holding(start).into_iter().for_each(|heap| heap.forget(&(start..end)))
            }
            _ => {}
        }
    }

    #[inline(always)]
    fn follows(&self, warp: usize) -> bool {
        self.uninit.as_ref().is_some_and(|uninit| uninit.follows(warp))
    }

    #[inline(never)]
    fn stepping(&mut self, at: At, active: Mask, enabled: Mask, registers: WarpView) {
        self.uninit.iter_mut().filter(|it| it.follows(at.warp)).for_each(|it| it.step(at, active, enabled, registers));
    }
}
