//! What to build, and how to run it.

use crate::{CacheControl, Filter, LoneKernel, Stop, Tools};
use anyhow::{Result, ensure};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use warpsight_report::{FORMAT, Report};
use warpsight_runtime::descendants;
use warpsight_toolchain::Lease;

/// A program, and the GPU to run it on. [`Job::new`] has the command line's defaults.
#[derive(Clone)]
pub struct Job {
    /// Source files, and objects or libraries to link with them; or an executable or a Python script.
    pub inputs: Vec<PathBuf>,
    /// For nvcc, such as `-Iinclude` or `-DN=4`.
    pub compiler_flags: Vec<OsString>,
    /// Findings in these folders go to the lines that call into them, as those in CUTLASS and `-isystem` folders do.
    pub library_folders: Vec<PathBuf>,
    /// These keep their own lines, even if they would pass for a library's.
    pub own_folders: Vec<PathBuf>,
    /// The program's or the lone kernel's. With no inputs, they are the command to run.
    pub arguments: Vec<OsString>,
    /// A kernel to launch from an input that has no host program.
    pub lone_kernel: Option<LoneKernel>,
    /// A name such as `h100`, an `sm_XX` or a description file. [`run`](crate::run()) compares a list such as `t4,h100`.
    pub gpu: String,
    /// How many such GPUs the program finds, from 1 to 64.
    pub devices: usize,
    /// Which launches are analysed.
    pub filter: Filter,
    /// Run about this many blocks of each launch, from 2 to 1024, and extrapolate. The output is then not valid.
    pub sample: Option<u64>,
    /// Give the best answer that this time allows. It excludes `sample`.
    pub budget: Option<Duration>,
    /// Do not run a launch that would do exactly what an earlier one did.
    pub reuses_launches: bool,
    /// What the timing model finds in the caches when a launch starts.
    pub cache_control: CacheControl,
    /// The threads that run blocks. By default there is one for each core.
    pub threads: Option<usize>,
    /// A kernel is called endless after this many warp instructions in which no block finishes.
    pub max_instructions: u64,
    /// Show the progress of a long run on stderr.
    pub shows_progress: bool,
    /// Where the compiler and the cache are.
    pub tools: Tools,
    /// Keep a clone of it to end the job from another thread.
    pub stop: Stop,
}

impl Job {
    /// The default of [`Job::max_instructions`].
    pub const MAX_INSTRUCTIONS: u64 = 4_000_000_000;

    /// These files, on one H100, with every launch analysed in full.
    pub fn new(inputs: impl IntoIterator<Item = impl Into<PathBuf>>) -> Job {
        Job {
            inputs: inputs.into_iter().map(Into::into).collect(),
            compiler_flags: Vec::new(),
            library_folders: Vec::new(),
            own_folders: Vec::new(),
            arguments: Vec::new(),
            lone_kernel: None,
            gpu: "h100".into(),
            devices: 1,
            filter: Filter::default(),
            sample: None,
            budget: None,
            reuses_launches: true,
            cache_control: CacheControl::default(),
            threads: None,
            max_instructions: Job::MAX_INSTRUCTIONS,
            shows_progress: false,
            tools: Tools::from_environment(),
            stop: Stop::default(),
        }
    }

    /// Waits until no other job of this process is under way.
    pub(crate) fn take_turn(&self) -> Result<Turn<'_>> {
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        self.check()?;
        let alone = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
        let lease = self.tools.lease()?;
        descendants::spare_present_children();
        descendants::adopt_orphans();
        self.stop.begin();
        Ok(Turn { stop: &self.stop, _lease: lease, _alone: alone })
    }

    fn check(&self) -> Result<()> {
        ensure!((1..=64).contains(&self.devices), "a job has from 1 to 64 devices, not {}", self.devices);
        ensure!(self.threads != Some(0), "a job needs at least one thread");
        ensure!(self.sample.is_none_or(|blocks| (2..=1024).contains(&blocks)), "a sample has from 2 to 1024 blocks");
        ensure!(self.sample.is_none() || self.budget.is_none(), "a job can't have both a sample and a budget");
        Ok(())
    }

    pub(crate) fn thread_count(&self) -> usize {
        self.threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from))
    }

    /// A file by its whole path, as the report's other files are.
    pub(crate) fn program_name(&self) -> String {
        let given = self.inputs.first().map(AsRef::as_ref).or(self.arguments.first().map(Path::new));
        let given = given.unwrap_or(Path::new(""));
        given.canonicalize().unwrap_or(given.into()).to_string_lossy().into()
    }

    /// It names the program and the GPU, and nothing else.
    pub(crate) fn empty_report(&self) -> Result<Report> {
        let gpu = crate::gpus::load(&self.gpu)?.swap_remove(0);
        let program = self.program_name();
        Ok(Report { format: FORMAT, capability: gpu.capability(), gpu: gpu.name, program, ..Report::default() })
    }
}

/// Held while a job is under way.
pub(crate) struct Turn<'a> {
    stop: &'a Stop,
    _lease: Lease,
    _alone: MutexGuard<'static, ()>,
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.stop.end();
        descendants::stop_adopting();
    }
}
