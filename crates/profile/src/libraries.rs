//! Computes the calls of closed libraries, or finds that it need not, and sums them for the report.

use crate::Run;
use crate::roofline::Roofline;
use std::collections::{HashMap, VecDeque};
use std::time::Duration;
use warpsight_engine::{Memory, Version};
use warpsight_report::{LibraryCalls, Location, Report};
use warpsight_runtime::{Call, LibraryCall, LibraryWork};

/// Calls of further shapes are summed by function alone.
const MOST_ROWS: usize = 1000;
const CALLS_REMEMBERED: usize = 16;
/// Less is quicker to compute again.
const FLOPS_WORTH_REMEMBERING: f64 = 1e6;
/// A low estimate of what one thread of the host does.
const HOST_FLOPS_A_SECOND: f64 = 2e10;
/// No call is begun that would end after this share of a budget, which is for the user's kernels.
const SHARE_OF_BUDGET: f64 = 0.5;
/// What is this quick is computed whenever it comes.
const NEGLIGIBLE_SECONDS: f64 = 0.05;

pub struct Libraries {
    roofline: Roofline,
    rows: Vec<LibraryCalls>,
    row_of: HashMap<(String, String), usize>,
    /// Each with the versions that it left its operands in.
    remembered: VecDeque<(LibraryWork, Vec<Version>)>,
}

pub struct Outcome {
    pub duration: Duration,
    pub was_skipped: bool,
}

/// `None` if an operand can change unseen.
fn versions(library: &LibraryCall, memory: &Memory) -> Option<Vec<Version>> {
    library.accesses.iter().map(|access| memory.version(access.footprint.start)).collect()
}

fn fits_budget(run: &Run, work: &LibraryWork) -> bool {
    let seconds = work.flops() / HOST_FLOPS_A_SECOND / run.settings.engine.threads as f64;
    let budget =
        run.settings.budget.filter(|budget| budget.policy == crate::Policy::Best && seconds > NEGLIGIBLE_SECONDS);
    budget.is_none_or(|budget| {
        run.started.elapsed().as_secs_f64() + seconds < SHARE_OF_BUDGET * budget.time.as_secs_f64()
    })
}

impl Libraries {
    pub fn new(run: &Run) -> Self {
        let roofline = Roofline::of(&run.settings.gpu);
        Libraries { roofline, rows: Vec::new(), row_of: HashMap::new(), remembered: VecDeque::new() }
    }

    pub fn run(&mut self, run: &Run, call: Call, library: &LibraryCall) -> Outcome {
        let work = library.work;
        let before = versions(library, call.memory);
        let is_done = self.remembered.iter().any(|(earlier, left)| Some(left) == before.as_ref() && earlier == work);
        let was_skipped = !is_done && !fits_budget(run, work);
        if !is_done && !was_skipped {
            library.compute(run.settings.engine.threads, &run.interrupt.stopping);
            if run.settings.reuses && work.flops() >= FLOPS_WORTH_REMEMBERING {
                self.remember(library, call.memory, before.unwrap_or_default());
            }
        }
        let bytes = library.reads().chain(library.writes()).map(|region| region.bytes()).sum();
        let duration = self.roofline.of_library_call(work.flops(), work.units(), bytes);
        let row = self.row(call, work);
        row.calls += 1;
        row.skipped += u64::from(was_skipped);
        row.flops += work.flops();
        row.bytes += bytes;
        row.nanoseconds += duration.as_nanos() as f64;
        Outcome { duration, was_skipped }
    }

    /// If it has changed nothing that it reads, it would do the same again, as in a benchmark's loop.
    fn remember(&mut self, library: &LibraryCall, memory: &Memory, before: Vec<Version>) {
        let Some(after) = versions(library, memory).filter(|after| after.len() == before.len()) else { return };
        let mut changes = library.accesses.iter().zip(before.iter().zip(&after));
        if !changes.any(|(access, (before, after))| access.reads && before != after) {
            self.remembered.truncate(CALLS_REMEMBERED - 1);
            self.remembered.push_front((library.work.clone(), after));
        }
    }

    fn row(&mut self, call: Call, work: &LibraryWork) -> &mut LibraryCalls {
        let mut key = (work.function.clone(), work.shape());
        if self.rows.len() >= MOST_ROWS && !self.row_of.contains_key(&key) {
            key.1 = "other sizes".into();
        }
        let index = *self.row_of.entry(key).or_insert_with_key(|(function, shape)| {
            let line = call.host.lines(call.stack).first().map(|line| Location::new(&line.file, line.line, ""));
            let (function, shape) = (function.clone(), shape.clone());
            self.rows.push(LibraryCalls { function, shape, call: line, ..LibraryCalls::default() });
            self.rows.len() - 1
        });
        &mut self.rows[index]
    }

    pub fn add_to(self, report: &mut Report) {
        report.library_calls.extend(self.rows);
    }
}
