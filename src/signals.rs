//! Ctrl-C and its relatives. They end the program and any tool, and we live on to report what ran.
//!
//! A terminal or `timeout` signals the whole process group, and may do so twice. So the program may have gone before
//! we hear of the signal, and a second one means impatience only if it comes well after the first.

use anyhow::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};
use warpsight_runtime::{Interrupt, descendants};

/// After this long, another signal ends us without a report.
const PATIENCE: Duration = Duration::from_secs(3);
const PAUSE: Duration = Duration::from_millis(50);

/// The signal's number, or 0. The handler itself sets it, so it is set before we can learn of the program's end.
pub static RECEIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);
/// That of the latest run.
static INTERRUPT: LazyLock<Mutex<Arc<Interrupt>>> = LazyLock::new(Mutex::default);
static KILLING_WAITS: AtomicBool = AtomicBool::new(false);

pub fn received() -> Option<i32> {
    Some(RECEIVED.load(SeqCst) as i32).filter(|&signal| signal != 0)
}

/// As a shell gives it.
pub fn exit_status(signal: i32) -> u8 {
    128 + signal as u8
}

/// For the next run. Each has its own, so that the end of one can't stop the next.
pub fn new_interrupt() -> Arc<Interrupt> {
    let interrupt = Arc::<Interrupt>::default();
    *INTERRUPT.lock().expect("no holder panics") = interrupt.clone();
    interrupt
}

/// Ends the program and any tool.
pub fn kill() {
    let interrupt = INTERRUPT.lock().expect("no holder panics").clone();
    interrupt.kill();
}

pub fn watch() -> Result<()> {
    descendants::adopt_orphans();
    let mut watched = vec![SIGINT, SIGTERM];
    if !is_ignored(SIGHUP) {
        watched.push(SIGHUP);
    }
    let mut incoming = Signals::new(&watched)?;
    for signal in watched {
        signal_hook::flag::register_usize(signal, RECEIVED.clone(), signal as usize)?;
    }
    std::thread::spawn(move || {
        let mut signals = incoming.forever();
        signals.next();
        let first = Instant::now();
        std::thread::spawn(keep_killing);
        if let Some(signal) = signals.find(|_| first.elapsed() > PATIENCE) {
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    });
    Ok(())
}

/// For work that ends its own program on a signal, and gives it time to save what it has measured.
pub fn without_killing<T>(work: impl FnOnce() -> T) -> T {
    KILLING_WAITS.store(true, SeqCst);
    let result = work();
    KILLING_WAITS.store(false, SeqCst);
    result
}

/// It goes on until we exit, as a process may start just after a kill.
fn keep_killing() {
    warpsight_toolchain::cancel();
    loop {
        if !KILLING_WAITS.load(SeqCst) {
            kill();
        }
        std::thread::sleep(PAUSE);
    }
}

/// As `nohup` arranges.
fn is_ignored(signal: i32) -> bool {
    let status = std::fs::read("/proc/self/status").unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    let mask = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}
