//! One run of a program for `warpsight why`. Nothing is analysed, and the run ends as soon as it has told all it can.

use crate::Settings;
use crate::course::{Course, Ran, Runner};
use crate::progress::Watch;
use crate::reuse::{Before, Key, Recordings};
use std::cell::RefCell;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};
use warpsight_engine::{Launch, Options, Outcome, Program};
use warpsight_runtime::{Call, Compiler, Event, Interrupt, Launched, Monitor, Order, Running, Waiter};
use warpsight_sass::isa::Op;
use warpsight_values::why::{Inquiry, Plan};
use warpsight_values::{Hits, Probe};

/// Events must read the same times in every run.
const LAUNCH_TIME: Duration = Duration::from_millis(1);

/// The runs of one program.
pub struct Inquirer<'a> {
    pub stand_in: &'a Path,
    pub compiler: &'a dyn Compiler,
    pub settings: &'a Settings,
    pub inquiry: Mutex<Inquiry>,
    /// Of the processes that use the GPU, the first one to launch the kernel.
    pub process: OnceLock<usize>,
    /// The first kernel whose launch failed.
    pub failure: OnceLock<String>,
}

impl Inquirer<'_> {
    pub fn run(&self, command: Command, interrupt: &Interrupt) -> std::io::Result<ExitStatus> {
        let processes = AtomicUsize::new(0);
        let started = Instant::now();
        let new_monitor = || Process {
            inquirer: self,
            number: processes.fetch_add(1, Relaxed),
            interrupt,
            watch: Watch::new(self.settings, started),
            recordings: RefCell::default(),
        };
        warpsight_runtime::run(command, self.stand_in, self.settings.machine(), self.compiler, interrupt, new_monitor)
            .map(|(status, _)| status)
    }
}

struct Process<'a> {
    inquirer: &'a Inquirer<'a>,
    number: usize,
    interrupt: &'a Interrupt,
    watch: Watch,
    recordings: RefCell<Recordings<Hits>>,
}

impl Process<'_> {
    /// Does nothing unless the inquiry is about this process.
    fn tell<T>(&self, ask: impl FnOnce(&mut Inquiry) -> T) -> Option<T> {
        let is_asked = *self.inquirer.process.get().unwrap_or(&0) == self.number;
        is_asked.then(|| ask(&mut self.inquirer.inquiry.lock().expect("no holder panics")))
    }

    fn end_if_done(&self) {
        if self.tell(|inquiry| inquiry.has_seen_enough()) == Some(true) {
            self.interrupt.kill();
        }
    }

    async fn execute<'a>(&'a self, launch: &'a Launch<'a>, plan: &'a Plan, waiter: &'a Waiter) -> Ran<Probe<'a>> {
        // Every run must take atomics in one order.
        let mut ops = launch.program.code.sites.iter().map(|site| &site.instruction.op);
        let communicates = ops.any(|op| matches!(op, Op::Memory(op) if op.scope.is_some()));
        let engine = self.inquirer.settings.engine;
        let options = Options { threads: if communicates { 1 } else { engine.threads }, ..engine };
        let runner = Runner {
            launch,
            options,
            progress: self.watch.progress(&self.interrupt.stopping),
            waiter,
            watched: Vec::new(),
        };
        let _shown = self.watch.launch(launch);
        runner.run(Course::Whole, || plan.probe(launch.program), None).await
    }

    async fn run_or_reuse(&self, launch: &Launch<'_>, plan: &Plan, waiter: &Waiter) -> Launched {
        let key = Key::of(launch).filter(|_| self.inquirer.settings.reuses && plan.allows_reuse());
        let serves = |earlier: &Hits| earlier.answers(plan);
        let before = match key.as_ref().map(|key| self.recordings.borrow_mut().reuse(key, launch.memory, serves)) {
            Some(Ok(hits)) => {
                self.tell(|inquiry| inquiry.launched(launch, &hits, Vec::new()));
                return Launched::default();
            }
            Some(Err(before)) => before,
            None => Before::default(),
        };
        let Ran { outcome, has_waited, .. } = self.execute(launch, plan, waiter).await;
        let Outcome { observers, faults, touched, called_driver, device_calls, instructions, .. } = outcome;
        let written = touched.by_site().filter(|(_, extent)| extent.writes);
        written.for_each(|(_, extent)| launch.memory.note_change(extent.range.start));
        let probes: Vec<_> = observers.into_iter().map(|(_, probe)| probe).collect();
        let hits = Arc::new(Hits::of(plan, &probes));
        self.tell(|inquiry| inquiry.launched(launch, &hits, probes));
        if let Some(key) = key.filter(|_| faults.is_empty() && !called_driver && !has_waited) {
            self.recordings.borrow_mut().record(key, launch, &touched, before, instructions, hits);
        }
        Launched { faults, device_calls, ..Launched::default() }
    }
}

impl Monitor for Process<'_> {
    fn launch<'a>(
        &'a self,
        _: Call<'a>,
        program: &'a Arc<Program>,
        launch: &'a Launch<'a>,
        _: &'a Order,
        waiter: &'a Waiter,
    ) -> Running<'a> {
        Box::pin(async move {
            let inquirer = self.inquirer;
            if inquirer.process.get().is_none() && inquirer.inquiry.lock().expect("no holder panics").is_about(launch) {
                inquirer.process.get_or_init(|| self.number);
            }
            let plan = self.tell(|inquiry| inquiry.plan(launch)).unwrap_or_default();
            let launched = self.run_or_reuse(launch, &plan, waiter).await;
            if launched.faults.iter().any(|fault| fault.kind.fails_launch()) {
                inquirer.failure.get_or_init(|| program.kernel.name.clone());
            }
            self.end_if_done();
            Launched { duration: LAUNCH_TIME, ..launched }
        })
    }

    fn event(&self, call: Call, event: Event) {
        match event {
            Event::Transfer { to, from, .. } => self.tell(|inquiry| inquiry.transfer(call, to, from)),
            Event::Allocated { start } => self.tell(|inquiry| inquiry.allocated(call.memory, start)),
            _ => None,
        };
        self.end_if_done();
    }
}
