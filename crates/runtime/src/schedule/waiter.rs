//! Lets a launch that only polls memory give way to the host and to other streams.

use std::cell::Cell;
use std::task::Poll;
use warpsight_engine::Prospect;

/// All the launches of a process share one.
pub struct Waiter {
    /// `None` once the process has gone.
    pub(crate) prospect: Cell<Option<Prospect>>,
    /// Some launch has written to global memory between its waits.
    pub(crate) has_written: Cell<bool>,
}

impl Default for Waiter {
    fn default() -> Self {
        Waiter { prospect: Cell::new(Some(Prospect::MayBeAnswered)), has_written: Cell::new(false) }
    }
}

impl Waiter {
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
