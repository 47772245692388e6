//! Lets a launch that only polls memory give way to the host and to other streams.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::task::Poll;
use warpsight_engine::{Fault, FaultKind, Prospect};

/// All the launches of a process share one.
pub struct Waiter {
    /// `None` once the process has gone.
    pub(crate) prospect: Cell<Option<Prospect>>,
    /// Some launch has written to global memory between its waits.
    pub(crate) has_written: Cell<bool>,
    /// What was allocated while some launch waited, which that launch does not know of.
    unknown: RefCell<Vec<Range<u64>>>,
}

impl Default for Waiter {
    fn default() -> Self {
        Waiter {
            prospect: Cell::new(Some(Prospect::MayBeAnswered)),
            has_written: Cell::new(false),
            unknown: RefCell::default(),
        }
    }
}

impl Waiter {
    pub(crate) fn note_allocation(&self, addresses: Range<u64>, has_waiting_kernel: bool) {
        let mut unknown = self.unknown.borrow_mut();
        if has_waiting_kernel { unknown.push(addresses) } else { unknown.clear() }
    }

    /// For a launch that has waited. Its access to memory that is newer than itself is our gap, and not a bad address.
    pub fn excuse(&self, fault: &mut Fault) {
        if let FaultKind::Access(access) = fault.kind
            && self.unknown.borrow().iter().any(|addresses| addresses.contains(&access.address))
        {
            fault.kind = FaultKind::Unsupported { what: "an access to memory allocated after the kernel began".into() };
        }
    }

    /// Returns at the launch's next turn, with `None` if it should be given up.
    pub async fn give_way(&self, has_written: bool) -> Option<Prospect> {
        self.has_written.set(self.has_written.get() || has_written);
        let mut has_waited = false;
        std::future::poll_fn(
            |_| if std::mem::replace(&mut has_waited, true) { Poll::Ready(()) } else { Poll::Pending },
        )
        .await;
        self.prospect.get()
    }
}
