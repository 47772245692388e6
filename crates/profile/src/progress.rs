//! Shows, on a terminal, how far a long launch has got.

use indicatif::{ProgressBar, ProgressStyle};
use std::io::IsTerminal;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};
use warpsight_engine::Launch;
use warpsight_sass::names;

const QUIET_FOR: Duration = Duration::from_secs(1);
const REFRESH: Duration = Duration::from_millis(200);

pub struct Watch(Arc<Shared>);

#[derive(Default)]
struct Shared {
    blocks_done: AtomicU64,
    current: Mutex<Option<Current>>,
}

struct Current {
    kernel: String,
    blocks: u64,
    started: Instant,
    bar: Option<ProgressBar>,
}

/// Clears the bar when dropped, before the program can print again.
pub struct Shown<'a>(&'a Shared);

impl Watch {
    pub fn new() -> Watch {
        let shared = Arc::default();
        if std::io::stderr().is_terminal() {
            let watched = Arc::downgrade(&shared);
            std::thread::spawn(move || show(&watched));
        }
        Watch(shared)
    }

    pub fn blocks_done(&self) -> &AtomicU64 {
        &self.0.blocks_done
    }

    pub fn launch(&self, launch: &Launch) -> Shown<'_> {
        let current = Current {
            kernel: launch.program.kernel.name.clone(),
            blocks: launch.grid.count(),
            started: Instant::now(),
            bar: None,
        };
        *self.0.current.lock().expect("no holder panics") = Some(current);
        Shown(&self.0)
    }
}

impl Drop for Shown<'_> {
    fn drop(&mut self) {
        if let Some(bar) = self.0.current.lock().ok().and_then(|mut current| current.take()?.bar) {
            bar.finish_and_clear();
        }
    }
}

fn show(watched: &Weak<Shared>) {
    let style = ProgressStyle::with_template("warpsight: {msg} {bar:30} {human_pos} of {human_len} blocks, {eta} left");
    let style = style.expect("the template is valid");
    while let Some(shared) = watched.upgrade() {
        if let Ok(mut current) = shared.current.lock()
            && let Some(Current { kernel, blocks, bar, .. }) =
                current.as_mut().filter(|it| it.started.elapsed() > QUIET_FOR)
        {
            let done = shared.blocks_done.load(Relaxed);
            let new = || {
                ProgressBar::new(*blocks)
                    .with_style(style.clone())
                    .with_message(names::readable(kernel))
                    .with_position(done)
            };
            bar.get_or_insert_with(new).set_position(done);
        }
        std::thread::sleep(REFRESH);
    }
}
