//! Runs a program, applies the chosen analyses to each launch, and gathers the report.

mod aliases;
mod analysis;
mod budget;
mod course;
mod flops;
mod frameworks;
mod host_calls;
mod inquiry;
mod kernel;
mod libraries;
mod limits;
mod process;
mod progress;
mod reuse;
mod roofline;
mod short_cuts;
mod snapshots;
mod timeline;
mod validity;

pub use budget::{Budget, Policy};
pub use inquiry::Inquirer;
pub use limits::add_limits;
pub use snapshots::{Difference, OutputComparison, Skipped, Snapshots};
pub use warpsight_checks::Tools;

use process::ProcessProfile;
use std::collections::BTreeSet;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::AtomicU64;
use std::sync::mpsc::RecvTimeoutError;
use std::sync::{OnceLock, mpsc};
use std::time::Instant;
use warpsight_gpu::Gpu;
use warpsight_report::{Analysis, Basis, Ending, Exit, FORMAT, Framework, Gap, Metric, Report};
use warpsight_runtime::{Call, Compiler, Interrupt, Machine};
use warpsight_sass::names;

pub use warpsight_timing::{CacheControl, Replays};

#[derive(Clone)]
pub struct Settings {
    pub gpu: Gpu,
    /// How many of them the program finds.
    pub devices: usize,
    pub analyses: Vec<Analysis>,
    pub engine: warpsight_engine::Options,
    pub filter: Filter,
    /// Run about this many blocks of each launch, and extrapolate.
    pub sample: Option<u64>,
    /// It counts from the program's start.
    pub budget: Option<Budget>,
    /// Do not run a launch that would do exactly what an earlier one did.
    pub reuses: bool,
    /// Show progress and errors on a terminal while the program runs.
    pub is_watched: bool,
    /// They apply if the checks are among the analyses.
    pub tools: Tools,
    /// With the checks, look for where NaNs and infinities are made.
    pub traces_nans: bool,
    /// The line whose values to show on stderr.
    pub print: Option<warpsight_values::print::Request>,
    pub takes_snapshots: bool,
    pub cache_control: CacheControl,
}

impl Settings {
    fn machine(&self) -> Machine<'_> {
        Machine { gpu: &self.gpu, devices: self.devices }
    }
}

/// Which launches are analysed. The others still run.
#[derive(Clone, Default)]
pub struct Filter {
    /// Matches a kernel's readable or mangled name.
    pub name: Option<regex_lite::Regex>,
    /// These count among the launches whose name matches.
    pub skip: u64,
    pub count: Option<u64>,
    /// End the program after the last of the `count`.
    pub kills: bool,
    /// Take PyTorch's and CuPy's own kernels as any others.
    pub includes_frameworks: bool,
}

impl Filter {
    /// The framework whose own kernel this is, unless the user has asked about it.
    fn framework_of(&self, call: Call, kernel: &str) -> Option<Framework> {
        let is_asked_for = self.includes_frameworks || self.name.is_some() && self.matches(kernel);
        frameworks::owner(call, kernel).filter(|_| !is_asked_for)
    }

    fn matches(&self, kernel: &str) -> bool {
        self.name.as_ref().is_none_or(|name| name.is_match(kernel) || name.is_match(&names::readable(kernel)))
    }
}

/// What the processes of one run share.
struct Run<'a> {
    settings: &'a Settings,
    interrupt: &'a Interrupt,
    matching_launches: AtomicU64,
    started: Instant,
    ended_by: OnceLock<Ending>,
}

impl Run<'_> {
    fn end(&self, why: Ending) {
        self.ended_by.get_or_init(|| why);
        self.interrupt.kill();
    }
}

/// The snapshots are those of the first process that used the GPU.
pub fn profile(
    command: Command,
    stand_in: &Path,
    compiler: &dyn Compiler,
    settings: &Settings,
    interrupt: &Interrupt,
) -> std::io::Result<(Report, Snapshots, Replays)> {
    keep_freed_memory();
    let matching_launches = AtomicU64::new(0);
    let run = &Run { settings, interrupt, matching_launches, started: Instant::now(), ended_by: OnceLock::new() };
    let (status, processes) = std::thread::scope(|scope| {
        let (_running, ended) = mpsc::channel::<()>();
        if let Some(budget) = settings.budget {
            scope.spawn(move || {
                if ended.recv_timeout(budget.time) == Err(RecvTimeoutError::Timeout) {
                    run.end(Ending::Budget);
                }
            });
        }
        warpsight_runtime::run(command, stand_in, settings.machine(), compiler, interrupt, || ProcessProfile::new(run))
    })?;
    let mut report = Report {
        format: FORMAT,
        gpu: settings.gpu.name.clone(),
        analyses: settings.analyses.clone(),
        processes: processes.len() as u32,
        exit: status.signal().map_or(Exit::Status(status.code().unwrap_or(0)), Exit::Signal),
        ..Report::default()
    };
    report.short_cuts.ended_by = run.ended_by.get().copied();
    if report.short_cuts.ended_by.is_some() && report.exit == Exit::Signal(libc::SIGKILL) {
        report.exit = Exit::Status(0);
    }
    let reach = processes.iter().filter_map(ProcessProfile::printers_reach).max().unwrap_or_default();
    let excuse = settings.print.as_ref().and_then(|request| request.excuse(reach));
    report.gaps.extend(excuse.map(|message| Gap { message, ..Gap::default() }));
    let mut replays = Replays::default();
    processes.iter().filter_map(ProcessProfile::take_replays).for_each(|more| replays.merge(more));
    let snapshots: Vec<_> = processes.into_iter().map(|process| process.add_to(&mut report)).collect();
    report.findings.sort_by_key(|finding| finding.severity);
    report.kernels.iter().for_each(|kernel| report.totals.add_all(&kernel.metrics));
    add_limits(&mut report, &settings.gpu);
    label_metrics(&mut report);
    keep_sources(&mut report);
    Ok((report, snapshots.into_iter().next().unwrap_or_default(), replays))
}

/// Each launch frees what the next will allocate, and fresh pages from the system cost more than a small launch.
fn keep_freed_memory() {
    // SAFETY: these only set thresholds of the allocator.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_TRIM_THRESHOLD, 256 << 20);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 20);
    }
}

fn label_metrics(report: &mut Report) {
    let all = report.launches.iter().map(|launch| &launch.metrics).chain([&report.totals]);
    let all = all.chain(report.kernels.iter().flat_map(|kernel| &kernel.lines).map(|line| &line.metrics));
    let names: BTreeSet<_> = all.flat_map(|metrics| metrics.iter().map(|(name, _)| name)).collect();
    let is_sampled = report.totals.get(Metric::BlocksSampled) > 0.0;
    for name in names {
        let basis = match name {
            _ if warpsight_timing::is_modelled(name) => Basis::Modelled,
            _ if !is_sampled || name.describes_the_launch() => Basis::Counted,
            Metric::BlocksSampled | Metric::BlocksLeftOut => Basis::Counted,
            _ => Basis::Sampled,
        };

        report.basis.entry(name).or_insert(basis);
    }
}

fn keep_sources(report: &mut Report) {
    let findings = report.findings.iter().flat_map(|finding| &finding.locations);
    let calls = report.timeline.operations.iter().flat_map(|operation| &operation.call);
    let calls = calls.chain(report.host_calls.iter().flat_map(|call| &call.lines));
    let located = findings.chain(calls).chain(report.gaps.iter().flat_map(|gap| &gap.locations)).map(|at| &at.file);
    let files: BTreeSet<_> =
        report.kernels.iter().flat_map(|kernel| &kernel.lines).flat_map(|line| &line.file).chain(located).collect();
    report.sources =
        files.into_iter().filter_map(|file| Some((file.clone(), warpsight_source::read(file).ok()?))).collect();
}
