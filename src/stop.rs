//! Ends a job from outside.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard};
use warpsight_runtime::Interrupt;

/// What a report gives as the cause of a request that no signal made.
const SIGINT: usize = 2;

/// Ends a job early. The job still returns what it has found until then. Clones belong to the same job.
#[derive(Clone, Default)]
pub struct Stop {
    signal: Arc<AtomicUsize>,
    phase: Arc<Mutex<Phase>>,
}

#[derive(Default)]
enum Phase {
    #[default]
    Idle,
    /// Each run has its own interrupt, so that the end of one can't stop the next.
    Working(Arc<Interrupt>),
    /// The meter ends its own program, and gives it time to save what it has measured.
    Measuring,
}

impl Stop {
    /// Ends the program and any tool. The report then says that SIGINT ended the program.
    pub fn request(&self) {
        let _ = self.signal.compare_exchange(0, SIGINT, SeqCst, SeqCst);
        if let Phase::Working(interrupt) = &*self.phase() {
            interrupt.kill();
        }
    }

    /// The signal that asked for the end, if anything has.
    pub fn signal(&self) -> Option<i32> {
        Some(self.signal.load(SeqCst) as i32).filter(|&signal| signal != 0)
    }

    /// A signal handler may store its signal's number here. Some thread must then call [`Stop::request`].
    pub fn signal_cell(&self) -> Arc<AtomicUsize> {
        self.signal.clone()
    }

    /// Whether its job is under way.
    pub fn is_in_use(&self) -> bool {
        !matches!(*self.phase(), Phase::Idle)
    }

    fn phase(&self) -> MutexGuard<'_, Phase> {
        self.phase.lock().expect("no holder panics")
    }

    pub(crate) fn begin(&self) {
        self.new_interrupt();
    }

    pub(crate) fn end(&self) {
        *self.phase() = Phase::Idle;
    }

    /// For the next run of the program.
    pub(crate) fn new_interrupt(&self) -> Arc<Interrupt> {
        let interrupt = Arc::<Interrupt>::default();
        *self.phase() = Phase::Working(interrupt.clone());
        interrupt
    }

    pub(crate) fn while_measuring<T>(&self, work: impl FnOnce() -> T) -> T {
        *self.phase() = Phase::Measuring;
        let result = work();
        self.begin();
        result
    }
}
