//! Shares independent pieces of work among threads.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

/// Less work than this is done before another thread has started.
const FLOPS_WORTH_A_THREAD: f64 = 2e7;

#[derive(Clone, Copy)]
pub struct Workers<'a> {
    pub threads: usize,
    /// Once it is set, no further piece is begun.
    pub cancelled: &'a AtomicBool,
}

impl Workers<'_> {
    /// The workers across a batch's entries, and those within each.
    pub(crate) fn share(self, entries: u64, flops: f64) -> (Self, Self) {
        let one = Workers { threads: 1, ..self };
        if flops < FLOPS_WORTH_A_THREAD {
            (one, one)
        } else if entries >= self.threads as u64 {
            (self, one)
        } else {
            (one, self)
        }
    }

    pub(crate) fn is_cancelled(self) -> bool {
        self.cancelled.load(Relaxed)
    }

    pub(crate) fn for_each<Piece>(self, pieces: impl Iterator<Item = Piece> + Send, work: impl Fn(Piece) + Sync) {
        let pieces = Mutex::new(pieces);
        let next = || pieces.lock().unwrap_or_else(PoisonError::into_inner).next();
        let work_through = || {
            while let Some(piece) = next().filter(|_| !self.is_cancelled()) {
                work(piece);
            }
        };
        std::thread::scope(|scope| {
            for _ in 1..self.threads {
                scope.spawn(work_through);
            }
            work_through();
        });
    }
}
