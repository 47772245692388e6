//! Says early that a run will be long. On a terminal, shows how far a launch has got, and errors as they are found.

use crate::Settings;
use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use std::collections::HashSet;
use std::io::{IsTerminal, Write};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};
use warpsight_engine::{Launch, Progress};
use warpsight_report::words::{counted, place};
use warpsight_report::{Finding, Severity};
use warpsight_sass::names;

const QUIET_FOR: Duration = Duration::from_secs(1);
const REFRESH: Duration = Duration::from_millis(200);
const LONG: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Watch(Arc<Shared>);

struct Shared {
    started: Instant,
    budget: Option<Duration>,
    is_sampling: bool,
    is_on_terminal: bool,
    /// Errors may be false once the data is not valid, and only the end of a launch tells.
    hides_errors: AtomicBool,
    blocks_done: AtomicU64,
    blocks_wanted: AtomicU64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    current: Option<Current>,
    /// The launches that have ended, and what they took.
    earlier: (u64, Duration),
    /// Each error that has been shown, by its kind and place.
    shown: HashSet<(String, String)>,
}

struct Current {
    kernel: String,
    started: Instant,
    bar: Option<ProgressBar>,
}

/// Clears the bar when dropped, before the program can print again.
pub struct Shown<'a>(&'a Shared);

impl Watch {
    pub fn new(settings: &Settings, started: Instant) -> Watch {
        let shared = Arc::new(Shared {
            started,
            budget: settings.budget.map(|budget| budget.time),
            is_sampling: settings.sample.is_some(),
            is_on_terminal: std::io::stderr().is_terminal(),
            hides_errors: (!settings.is_watched).into(),
            blocks_done: 0.into(),
            blocks_wanted: 0.into(),
            state: Mutex::default(),
        });
        let watched = Arc::downgrade(&shared);
        std::thread::spawn(move || show(&watched));
        Watch(shared)
    }

    pub fn progress<'a>(&'a self, cancelled: &'a AtomicBool) -> Progress<'a> {
        Progress { blocks_done: &self.0.blocks_done, blocks_wanted: &self.0.blocks_wanted, cancelled }
    }

    pub fn launch(&self, launch: &Launch) -> Shown<'_> {
        let kernel = launch.program.kernel.name.clone();
        self.0.state().current = Some(Current { kernel, started: Instant::now(), bar: None });
        Shown(&self.0)
    }

    pub fn shows_errors(&self) -> bool {
        self.0.is_on_terminal && !self.0.hides_errors.load(Relaxed)
    }

    pub fn hide_errors(&self) {
        self.0.hides_errors.store(true, Relaxed);
    }

    /// A line for each that is new. A short run leaves them to its report.
    pub fn show_errors(&self, findings: &[Finding]) {
        if !self.shows_errors() || self.0.started.elapsed() < QUIET_FOR {
            return;
        }
        let mut state = self.0.state();
        for error in findings.iter().filter(|finding| finding.severity == Severity::Error) {
            let at = error.locations.first().map(|at| format!(" at {}", place(&at.file, at.line))).unwrap_or_default();
            if state.shown.insert((error.kind.clone(), at.clone())) {
                state.say(&format!("found error[{}]{at}: {}", error.kind, error.message));
            }
        }
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn say(&self, text: &str) {
        // If no one reads stderr any more, the run still matters.
        let say = || _ = writeln!(std::io::stderr(), "warpsight: {}", printable(text));
        match self.current.as_ref().and_then(|current| current.bar.as_ref()) {
            Some(bar) => bar.suspend(say),
            None => say(),
        }
    }
}

/// The user's names must not steer the terminal.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

impl Drop for Shown<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state();
        let Some(Current { started, bar, .. }) = state.current.take() else { return };
        state.earlier = (state.earlier.0 + 1, state.earlier.1 + started.elapsed());
        bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}

fn show(watched: &Weak<Shared>) {
    let style =
        ProgressStyle::with_template("warpsight: {prefix:.40} {bar:20} {human_pos} of {human_len} blocks, {msg}");
    let style = style.expect("the template is valid");
    let mut has_warned = false;
    while let Some(shared) = watched.upgrade() {
        let mut state = shared.state();
        let earlier = state.earlier;
        if let Some(current) = &mut state.current {
            let name = names::readable(&current.kernel);
            let taken = current.started.elapsed();
            let done = shared.blocks_done.load(Relaxed);
            let blocks = shared.blocks_wanted.load(Relaxed);
            if shared.is_on_terminal && shared.started.elapsed() > QUIET_FOR {
                let new = || ProgressBar::new(blocks).with_style(style.clone()).with_prefix(printable(&name));
                let bar = current.bar.get_or_insert_with(new);
                bar.set_length(blocks);
                bar.set_position(done);
                bar.set_message(time_left(&shared, taken, done, blocks));
            }
            let forecast = forecast(&name, blocks, done, taken, earlier);
            if let Some(forecast) = forecast.filter(|_| !has_warned && shared.budget.is_none()) {
                let sample =
                    if shared.is_sampling { "" } else { "--sample runs a spread of blocks and extrapolates; " };
                state.say(&format!(
                    "{forecast}. To be quicker: --budget 20 gives the best report that 20 seconds allow; {sample}\
                     --kernel-name and --launch-count analyse fewer launches; --only counters does less."
                ));
                has_warned = true;
            }
        }
        drop(state);
        drop(shared);
        std::thread::sleep(REFRESH);
    }
}

fn time_left(shared: &Shared, taken: Duration, done: u64, blocks: u64) -> String {
    let of_launch = Duration::try_from_secs_f64(taken.as_secs_f64() * blocks.saturating_sub(done) as f64 / done as f64);
    match (shared.budget, of_launch) {
        (Some(budget), _) => {
            format!("{} of the budget left", HumanDuration(budget.saturating_sub(shared.started.elapsed())))
        }
        (None, Ok(left)) => format!("{} left", HumanDuration(left)),
        (None, Err(_)) => format!("{} so far", HumanDuration(taken)),
    }
}

/// What to say, if the run is a long one.
fn forecast(name: &str, blocks: u64, done: u64, taken: Duration, earlier: (u64, Duration)) -> Option<String> {
    let expected = Duration::try_from_secs_f64(taken.as_secs_f64() * blocks as f64 / done as f64).ok();
    match expected {
        Some(expected) if taken > 2 * QUIET_FOR && expected > LONG => {
            Some(format!("this launch of `{name}` will take about {}", HumanDuration(expected)))
        }
        None if taken > LONG / 3 => Some(format!(
            "no block of `{name}` has ended in {}, and it has {}",
            HumanDuration(taken),
            counted(blocks, "block")
        )),
        _ if earlier.1 > LONG => {
            Some(format!("the program goes on after {} in {}", counted(earlier.0, "launch"), HumanDuration(earlier.1)))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_long_runs_get_a_forecast() {
        let (seconds, none) = (Duration::from_secs, (0, Duration::ZERO));
        let said = |done, taken, earlier| forecast("k", 1000, done, seconds(taken), earlier).unwrap_or_default();
        assert_eq!(said(5, 3, none), "this launch of `k` will take about 10 minutes");
        assert_eq!(said(0, 11, none), "no block of `k` has ended in 11 seconds, and it has 1,000 blocks");
        assert_eq!(said(0, 0, (70, seconds(31))), "the program goes on after 70 launches in 31 seconds");
        assert_eq!([said(500, 3, none), said(0, 3, none), said(1, 1, none)], ["", "", ""]);
    }
}
