//! Builds and profiles programs with one set of tools and options.

use crate::arguments::{Program, Tools};
use crate::signals;
use crate::target::Target;
use anyhow::{Context, Result, anyhow, ensure};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use warpsight_profile::{Budget, Filter, Inquirer, Policy, Settings, Snapshots};
use warpsight_report::words::counted;
use warpsight_report::{Analysis, Exit, Finding, Gap, Kernel, Report, Severity};
use warpsight_runtime::{Assembly, Compiler, machine_code, stand_in_sources};
use warpsight_sass::names;
use warpsight_source::Language;
use warpsight_toolchain::{Binary, Cache, Job, Lease, Library, LibraryStandIn, Search, Toolkit, is_machine_listing};
use warpsight_values::why::Inquiry;

/// Parts of the paths of other toolkits' headers, and of Python's packages.
const LIBRARY_PATHS: [&str; 9] = [
    "/bin/../include/",
    "/bin/..//include/",
    "/include/cccl/",
    "-linux/include/",
    "/usr/local/cuda",
    "/include/c++/",
    "/lib/python3",
    "/site-packages/",
    "/rustc/",
];

pub struct Session<'a> {
    program: &'a Program,
    target: Target,
    /// What the executable is given.
    arguments: Vec<OsString>,
    toolkit: Toolkit,
    stand_in: PathBuf,
    libraries: LibraryStandIn,
    /// A toolkit for what a command builds as it runs.
    build_root: Option<PathBuf>,
    pub job: Job,
    pub settings: Settings,
}

impl Tools {
    pub fn search(&self) -> Result<Search> {
        Ok(Search { chosen: self.toolkit.clone(), cache: Cache::at(self.cache.clone())? })
    }

    /// Keeps what we use in the cache until it is dropped, and then brings the cache within its limit.
    pub fn lease(&self) -> Result<Lease> {
        Ok(self.search()?.cache.lease(u64::from(self.cache_limit) << 20))
    }
}

impl<'a> Session<'a> {
    pub fn new(program: &'a Program, analyses: Vec<Analysis>) -> Result<Self> {
        crate::doctor::simd_level()?;
        let (gpu, analyses) = crate::gpus::first(&program.gpu, analyses)?;
        let job = Job {
            inputs: program.inputs.clone(),
            flags: program.compiler_flags.clone(),
            architecture: gpu.architecture(),
        };
        let target = Target::of(program, &job)?;
        let toolkit = program.tools.search()?.find_or_install(!program.tools.no_download)?;
        let threads =
            program.threads.map_or_else(|| std::thread::available_parallelism().map_or(1, usize::from), usize::from);
        let gpus = program.gpu.split(',').count() as u32;
        let settings = Settings {
            gpu,
            devices: program.devices.into(),
            analyses,
            engine: warpsight_engine::Options { threads, budget: program.max_instructions, seed: None },
            cache_control: program.cache_control.into(),
            filter: Filter {
                name: program.kernel_name.clone(),
                skip: program.launch_skip,
                count: program.launch_count,
                kills: program.kill,
                includes_frameworks: program.framework_kernels,
            },
            sample: None,
            budget: program.budget.map(|time| Budget { time: time / gpus, policy: Policy::Best }),
            reuses: !program.no_reuse,
            is_watched: true,
            tools: warpsight_profile::Tools::ALL,
            traces_nans: true,
            print: None,
            takes_snapshots: false,
        };
        let mut session = Session {
            program,
            target,
            arguments: program.arguments.clone(),
            stand_in: toolkit.stand_in(&stand_in_sources())?,
            libraries: toolkit.library_stand_in(&warpsight_libraries::stand_in_sources())?,
            build_root: None,
            toolkit,
            job,
            settings,
        };
        match &session.target {
            Target::Sources => {}
            Target::Command { arguments, binary, .. } => {
                session.arguments = arguments.clone();
                // Neither is needed by most commands, and the machine may have its own.
                session.build_root = session.toolkit_for_builds().ok();
                if binary.imports_curand {
                    let _ = session.toolkit.fetch_library(Library::Curand);
                }
            }
            Target::Kernel { cubin, .. } => {
                session.build(&session.job)?;
                session.arguments = program.lone_kernel.host_arguments(cubin, &program.arguments)?;
            }
        }
        Ok(session)
    }

    fn toolkit_for_builds(&self) -> Result<PathBuf> {
        self.toolkit.with_fetched_libraries(&self.toolkit.for_build_systems(&self.stand_in, self.job.architecture)?)
    }

    fn lone_kernels_code(&self, job: &Job, is_source: bool) -> Result<Vec<u8>> {
        if is_source {
            let template = self.program.lone_kernel.kernel.as_deref().filter(|name| name.contains('<'));
            return self.toolkit.build_cubin(job, template);
        }
        let file = &job.inputs[0];
        let image = std::fs::read(file).with_context(|| format!("can't read {}", file.display()))?;
        machine_code(image, job.architecture, self).map_err(|why| anyhow!("can't load {}: {why}", file.display()))
    }

    pub fn require_sources(&self) -> Result<()> {
        ensure!(
            matches!(self.target, Target::Sources),
            "this needs the sources of a whole program, so that it can build them"
        );
        Ok(())
    }

    /// Returns the executable, which for a lone kernel is our own.
    pub fn build(&self, job: &Job) -> Result<PathBuf> {
        match &self.target {
            Target::Sources => self.toolkit.build(job, &self.stand_in),
            Target::Command { executable, .. } => Ok(executable.clone()),
            Target::Kernel { is_source, cubin } => {
                std::fs::write(cubin, self.lone_kernels_code(job, *is_source)?)?;
                Ok(std::env::current_exe()?)
            }
        }
    }

    pub fn command(&self, executable: &Path) -> Command {
        let mut command = Command::new(executable);
        command.args(&self.arguments);
        self.libraries.load_into(&mut command);
        crate::frameworks::prepare(&mut command, self.build_root.as_deref());
        command
    }

    pub fn profile(&self, command: Command, settings: &Settings) -> Result<(Report, Snapshots)> {
        ensure!(!self.is_interrupted(), "interrupted");
        let profiled = warpsight_profile::profile(command, &self.stand_in, self, settings, &signals::new_interrupt());
        let (mut report, snapshots) = profiled.context("can't run the program")?;
        let has_fortran =
            self.job.has_fortran() || report.sources.keys().any(|file| Language::of(file) == Language::Fortran);
        if has_fortran && settings.analyses != [Analysis::Checks] && !report.launches.is_empty() {
            let message = "memory access patterns are the program's own, while instruction counts and times are those \
                           of warpsight's translation of CUDA Fortran, not nvfortran's";
            let (kind, message) = ("fortran-translation".into(), message.into());
            report.findings.push(Finding { kind, severity: Severity::Note, message, ..Finding::default() });
        }
        if let Some(signal) = signals::received() {
            report.exit = Exit::Signal(signal);
        }
        if let Target::Command { binary: Binary { excuse: Some(excuse), .. }, .. } = &self.target
            && report.launches.is_empty()
        {
            report.gaps.push(Gap { message: excuse.clone(), ..Gap::default() });
        }
        crate::gpus::describe(&settings.gpu, &mut report);
        warpsight_advice::advise(&mut report, &settings.gpu);
        crate::duplicates::merge(&mut report);
        fit_advice_to_language(&mut report);
        crate::frameworks::add_origins(&mut report);
        Ok((report, snapshots))
    }

    pub fn inquirer(&self, inquiry: Inquiry) -> Inquirer<'_> {
        Inquirer {
            stand_in: &self.stand_in,
            compiler: self,
            settings: &self.settings,
            inquiry: inquiry.into(),
            process: OnceLock::new(),
            failure: OnceLock::new(),
        }
    }

    pub fn is_interrupted(&self) -> bool {
        signals::received().is_some()
    }

    /// A run that is only for comparison: it gets no input, and its output is kept from the user.
    pub fn trial(&self, executable: &Path, settings: &Settings) -> Result<Trial> {
        let (mut command, stdout) = (self.command(executable), tempfile::NamedTempFile::new()?);
        command.stdin(Stdio::null()).stdout(stdout.reopen()?).stderr(Stdio::null());
        let (report, snapshots) =
            self.profile(command, &Settings { takes_snapshots: true, is_watched: false, ..settings.clone() })?;
        ensure!(!self.is_interrupted(), "interrupted");
        Ok(Trial { report, snapshots, stdout: std::fs::read(stdout)? })
    }
}

pub struct Trial {
    pub report: Report,
    pub snapshots: Snapshots,
    pub stdout: Vec<u8>,
}

impl Compiler for Session<'_> {
    fn listing(&self, cubin: &[u8], symbols: Option<&[usize]>) -> Result<String, String> {
        self.toolkit.listing_with_lines(cubin, symbols, names::readable).map_err(|error| format!("{error:#}"))
    }

    fn is_users(&self, file: &str) -> bool {
        is_machine_listing(file) || self.toolkit.is_users(file) && !LIBRARY_PATHS.iter().any(|part| file.contains(part))
    }

    fn assemble(&self, ptx: &[u8], how: Assembly) -> Result<Vec<u8>, String> {
        let cubin = self.toolkit.assemble(ptx, how.architecture, how.relocatable, how.most_registers);
        cubin.map_err(|error| format!("{error:#}"))
    }

    fn link(&self, objects: &[Vec<u8>], architecture: u32) -> Result<Vec<u8>, String> {
        self.toolkit.link_device_code(objects, architecture).map_err(|error| format!("{error:#}"))
    }
}

/// Edits are written for CUDA C++ and Fortran, so Python and machine code get none.
fn fit_advice_to_language(report: &mut Report) {
    for finding in &mut report.findings {
        if finding.locations.iter().any(|at| is_machine_listing(&at.file) || at.file.ends_with(".py")) {
            finding.fix = None;
        }
    }
    let has_no_table =
        |kernel: &&Kernel| kernel.lines.iter().any(|line| line.file.as_deref().is_some_and(is_machine_listing));
    let without: Vec<_> = report.kernels.iter().filter(has_no_table).collect();
    if let [first, others @ ..] = &without[..] {
        let others = if others.is_empty() {
            String::new()
        } else {
            format!(" or {}", counted(others.len() as u64, "other kernel"))
        };
        report.findings.push(Finding {
            kind: "no-line-table".into(),
            severity: Severity::Note,
            message: format!(
                "there is no line table for `{}`{others}, so places are offsets in machine code",
                first.name
            ),
            help: Some("build with `-lineinfo` to see your own lines; it does not change the code".into()),
            ..Finding::default()
        });
    }
}
