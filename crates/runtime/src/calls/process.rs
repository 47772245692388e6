//! What the stand-in reports on its own account: failures, the host's touches of memory, and the program's end.

use crate::protocol::calls;
use crate::runtime::Runtime;
use crate::status::{Answer, Failure};
use crate::{Event, PoolChange, Status};
use std::time::{Duration, Instant};

/// At its end a program waits this long for kernels that seem only to poll. A GPU would not wait at all.
const WAIT_AT_EXIT: Duration = Duration::from_secs(2);

calls!(status, exiting; survive_faults: fail, unsupported, private_interface, change_pool, host_touches);

impl Runtime<'_> {
    fn status(&mut self) -> Answer<()> {
        Ok(())
    }

    fn exiting(&mut self) -> Answer<()> {
        let began = *self.exit_began.get_or_insert_with(Instant::now);
        if self.queues.has_waiting_kernel() && began.elapsed() < WAIT_AT_EXIT { Err(Failure::Blocked) } else { Ok(()) }
    }

    fn fail(&mut self, status: u32, reason: String) -> Answer<()> {
        Status(status).because(reason)
    }

    fn unsupported(&mut self, what: String) -> Answer<()> {
        Err(Failure::Unsupported(what))
    }

    fn private_interface(&mut self, caller: String) -> Answer<()> {
        Err(super::private::refusal(&caller))
    }

    fn change_pool(&mut self, call: u32, start: u64, bytes: u64) -> Answer<()> {
        use PoolChange::*;
        /// By the numbers that NVTX gives its calls.
        const CHANGES: [PoolChange; 6] = [AddPool, RemovePool, ResetPool, AddRegion, ResizeRegion, RemoveRegion];
        let &change = CHANGES.get(call as usize).ok_or_else(|| Failure::Unsupported("this NVTX call".into()))?;
        self.tell(Event::Pool { change, start, bytes });
        Ok(())
    }

    /// Returns false if a fault at this address is not our doing.
    pub(crate) fn host_touches(&mut self, address: u64, bytes: u64, writes: bool) -> Answer<bool> {
        let start = self.host_memory.on_device(address);
        if let Some((address, watch)) = self.host_memory.allow(start..start.saturating_add(bytes), writes)
            && !watch.order.is_awaited()
        {
            self.tell(Event::HostAccess { address, writes, watch: &watch });
        }
        Ok(self.host_memory.may_protect(start))
    }
}
