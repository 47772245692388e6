//! Copies and fills. The stand-in moves the bytes of pageable memory, which only it can reach.

use super::Step;
use crate::costs::{Route, transfer_time};
use crate::runtime::Runtime;
use crate::schedule::{HostTask, Job, Resource, TaskKind, Wait};
use crate::status::{Answer, bad_pointer};
use crate::{Event, Region, Status, Watch};
use std::rc::Rc;
use warpsight_engine::{AllocationKind, DEVICE_ADDRESSES, Version};

#[derive(Clone)]
pub(crate) struct Copy {
    pub to: Region,
    pub from: Region,
    pub staging: Staging,
}

/// Who moves the bytes of a copy to or from pageable memory.
#[derive(Clone)]
pub(crate) enum Staging {
    HelperThread,
    /// The calling thread, before its call returns.
    Caller,
    /// The source's rows, as they were when the call was made.
    Staged(Rc<[u8]>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Fill {
    pub to: Region,
    pub value: u32,
    pub element_bytes: u32,
}

/// The last fill of an allocation, and the version that it left.
#[derive(PartialEq, Eq)]
pub(crate) struct LastFill(Fill, Version);

impl Runtime<'_> {
    pub(crate) fn is_pageable(&self, region: Region) -> bool {
        !DEVICE_ADDRESSES.contains(&region.start)
    }

    pub(crate) fn is_on_host(&self, region: Region) -> bool {
        self.is_pageable(region)
            || self.memory.holding(region.start, 1).is_some_and(|it| it.kind == AllocationKind::Pinned)
    }

    /// `role` is "source" or the like.
    pub(crate) fn check_region(&self, region: Region, role: &str, must_be_device: bool) -> Answer<()> {
        let Region { start, width, height, pitch, .. } = region;
        if width > pitch {
            let status = if height > 1 { Status::INVALID_PITCH } else { Status::INVALID_VALUE };
            return status.because(format!("rows of {width} bytes are wider than the {role}'s pitch of {pitch}"));
        }
        let end = self.memory.holding(start, 1).map(|allocation| allocation.range().end);
        match end.or_else(|| self.pools.end_of_reserved(start)).map(|end| end - start) {
            Some(room) if region.span() <= room => Ok(()),
            Some(room) => {
                bad_pointer(start, &format!("it covers {} bytes, and the {role} has only {room}", region.span()))
            }
            None if start != 0 && !must_be_device && self.is_pageable(region) => Ok(()),
            None => bad_pointer(start, &format!("the {role} is not device memory")),
        }
    }

    /// It may have been freed since the work was queued.
    fn check_still_there(&self, region: Region, role: &str) -> Answer<()> {
        let is_there = self.is_pageable(region) || self.memory.holding(region.start, region.span()).is_some();
        if is_there {
            Ok(())
        } else {
            bad_pointer(region.start, &format!("the {role} is not allocated when its turn comes"))
        }
    }

    fn watch_transfer(&mut self, job: &Job, step: &Step, region: Region, writes: bool) {
        if self.monitor.watches_host() && self.host_memory.is_visible(region.start) {
            let (order, origin) = (job.point.order.clone(), step.origin.clone());
            self.host_memory.watch(Watch { region, writes, order, origin, site: None });
        }
    }

    pub(super) fn run_copy(&mut self, job: &mut Job, step: &Step, copy: &Copy) -> Answer<()> {
        let Copy { to, from, .. } = *copy;
        if to.is_empty() {
            return Ok(());
        }
        self.check_still_there(to, "destination")?;
        self.check_still_there(from, "source")?;
        self.tell_of(&step.origin, Event::Transfer { to, from: Some(from), order: &job.point.order });
        self.memory.note_change(to.start);
        self.watch_transfer(job, step, to, true);
        self.watch_transfer(job, step, from, false);

        let is_pageable = self.is_pageable(to) || self.is_pageable(from);
        let link = if is_pageable { Route::Pageable } else { Route::Pinned };
        let owner = |region: Region| self.buffer_holding(region.start).map(|buffer| buffer.device);
        let (route, resource) = match (self.is_on_host(from), self.is_on_host(to)) {
            (false, false) if owner(from).zip(owner(to)).is_some_and(|(a, b)| a != b) => {
                (link, Some(Resource::LinkToDevice))
            }
            (false, false) => (Route::OnDevice, Some(Resource::Multiprocessors)),
            (true, false) => (link, Some(Resource::LinkToDevice)),
            (false, true) => (link, Some(Resource::LinkToHost)),
            (true, true) => (link, None),
        };
        self.place(job, step, resource, transfer_time(self.gpu, route, to.bytes()));

        match &copy.staging {
            _ if !is_pageable => {
                to.rows().zip(from.rows()).for_each(|(into, row)| self.memory.copy(into.start, row.start, to.width))
            }
            Staging::Caller => {}
            Staging::Staged(bytes) => to
                .rows()
                .zip(bytes.chunks(to.width as usize))
                .for_each(|(into, row)| self.memory.write(into.start, row)),
            Staging::HelperThread => {
                let task = HostTask { kind: TaskKind::Copy, to, from, ..HostTask::default() };
                job.wait = Some(Wait::HostTask(self.tasks.add(task)));
            }
        }
        Ok(())
    }

    pub(super) fn run_fill(&mut self, job: &mut Job, step: &Step, fill: &Fill) -> Answer<()> {
        let to = fill.to;
        if to.is_empty() {
            return Ok(());
        }
        self.check_still_there(to, "destination")?;
        self.tell_of(&step.origin, Event::Transfer { to, from: None, order: &job.point.order });
        self.watch_transfer(job, step, to, true);
        self.place(job, step, Some(Resource::Multiprocessors), transfer_time(self.gpu, Route::Fill, to.bytes()));

        // A benchmark may flush the cache with the same large fill in every round.
        let memory = &self.memory;
        let this_fill = || memory.version(to.start).map(|version| LastFill(*fill, version));
        let buffer = memory.holding(to.start, 1).and_then(|allocation| self.buffers.get_mut(&allocation.start));
        if buffer.as_ref().is_some_and(|buffer| buffer.last_fill.is_some() && buffer.last_fill == this_fill()) {
            return Ok(());
        }
        memory.note_change(to.start);
        let element = &fill.value.to_le_bytes()[..fill.element_bytes as usize];
        to.rows().for_each(|row| memory.fill(row.start, element, to.width));
        buffer.into_iter().for_each(|buffer| buffer.last_fill = this_fill());
        Ok(())
    }
}
