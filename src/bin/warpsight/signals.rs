//! Ctrl-C and its relatives. They end the program and any tool, and we live on to report what ran.
//!
//! A terminal or `timeout` signals the whole process group, and may do so twice. So the program may have gone before
//! we hear of the signal, and a second one means impatience only if it comes well after the first.

use anyhow::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use warpsight::Stop;
use warpsight_runtime::descendants;

/// After this long, another signal ends us without a report.
const PATIENCE: Duration = Duration::from_secs(3);
const PAUSE: Duration = Duration::from_millis(50);

/// The handler itself stores the signal in it, so that is known before we can learn of the program's end.
pub static STOP: LazyLock<Stop> = LazyLock::new(Stop::default);

pub fn received() -> Option<i32> {
    STOP.signal()
}

/// As a shell gives it.
pub fn exit_status(signal: i32) -> u8 {
    128 + signal as u8
}

/// Ends the program and any tool.
pub fn kill() {
    STOP.request();
    if !STOP.is_in_use() {
        descendants::kill();
    }
}

pub fn watch() -> Result<()> {
    descendants::spare_present_children();
    descendants::adopt_orphans();
    let mut watched = vec![SIGINT, SIGTERM];
    if !is_ignored(SIGHUP) {
        watched.push(SIGHUP);
    }
    let mut incoming = Signals::new(&watched)?;
    for signal in watched {
        signal_hook::flag::register_usize(signal, STOP.signal_cell(), signal as usize)?;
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

/// It goes on until we exit, as a process may start just after a kill.
fn keep_killing() {
    warpsight_toolchain::cancel();
    loop {
        kill();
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
