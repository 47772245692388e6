//! Builds and profiles programs with one set of tools and options.

use crate::library_folders::LibraryFolders;
use crate::target::Target;
use crate::{Job, LoneKernel};
use anyhow::{Context, Result, anyhow, ensure};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use tempfile::TempPath;
use warpsight_profile::{Budget, Inquirer, Policy, Settings, Snapshots};
use warpsight_report::words::counted;
use warpsight_report::{Analysis, Exit, Finding, Gap, Kernel, Report, Severity};
use warpsight_runtime::{Assembly, Compiler, machine_code, stand_in_sources};
use warpsight_sass::names;
use warpsight_source::Language;
use warpsight_toolchain::{Binary, Job as Build, Library, LibraryStandIn, Toolkit, is_machine_listing};
use warpsight_values::why::Inquiry;

pub struct Session<'a> {
    pub job: &'a Job,
    target: Target,
    pub toolkit: Toolkit,
    stand_in: PathBuf,
    libraries: LibraryStandIn,
    library_folders: LibraryFolders,
    /// A toolkit for what a command builds as it runs.
    build_root: Option<PathBuf>,
    /// The job's own.
    pub build: Build,
    pub settings: Settings,
}

/// A program that is ready to run.
pub struct Executable {
    pub path: PathBuf,
    pub arguments: Vec<OsString>,
    /// A lone kernel's machine code, which the arguments name.
    _cubin: Option<TempPath>,
}

impl<'a> Session<'a> {
    pub fn new(job: &'a Job, analyses: Vec<Analysis>) -> Result<Self> {
        crate::simd_level()?;
        let (gpu, analyses) = crate::gpus::first(&job.gpu, analyses)?;
        let build =
            Build { inputs: job.inputs.clone(), flags: job.compiler_flags.clone(), architecture: gpu.architecture() };
        let target = Target::of(job, &build)?;
        let toolkit = job.tools.find_toolkit()?;
        let gpus = job.gpu.split(',').count() as u32;
        let settings = Settings {
            gpu,
            devices: job.devices,
            analyses,
            engine: warpsight_engine::Options { threads: job.thread_count(), budget: job.max_instructions, seed: None },
            cache_control: job.cache_control,
            filter: job.filter.clone(),
            sample: job.sample,
            budget: job.budget.map(|time| Budget { time: time / gpus, policy: Policy::Best }),
            reuses: job.reuses_launches,
            is_watched: job.shows_progress,
            tools: warpsight_profile::Tools::ALL,
            traces_nans: true,
            print: None,
            takes_snapshots: false,
        };
        let mut session = Session {
            job,
            target,
            stand_in: toolkit.stand_in(&stand_in_sources())?,
            libraries: toolkit.library_stand_in(&warpsight_libraries::stand_in_sources())?,
            library_folders: LibraryFolders::of(job)?,
            build_root: None,
            toolkit,
            build,
            settings,
        };
        if let Target::Command { binary, .. } = &session.target {
            // Neither is needed by most commands, and the machine may have its own.
            session.build_root = session.toolkit_for_builds().ok();
            if binary.imports_curand {
                let _ = session.toolkit.fetch_library(Library::Curand);
            }
        }
        Ok(session)
    }

    fn toolkit_for_builds(&self) -> Result<PathBuf> {
        self.toolkit.with_fetched_libraries(&self.toolkit.for_build_systems(&self.stand_in, self.build.architecture)?)
    }

    /// Whether we compile the kernels, and so can change them.
    pub fn has_sources(&self) -> bool {
        matches!(self.target, Target::Sources | Target::Kernel { is_source: true })
    }

    pub fn require_sources(&self) -> Result<()> {
        ensure!(self.has_sources(), "this needs the sources of the program, so that it can build them");
        Ok(())
    }

    pub fn executable(&self, build: &Build) -> Result<Executable> {
        self.executable_with(build, self.job.lone_kernel.as_ref())
    }

    /// `lone_kernel` stands for the job's own.
    pub fn executable_with(&self, build: &Build, lone_kernel: Option<&LoneKernel>) -> Result<Executable> {
        ensure!(!self.is_interrupted(), "interrupted");
        if let Some(kernel) = lone_kernel {
            let cubin = tempfile::NamedTempFile::new()?.into_temp_path();
            std::fs::write(&cubin, self.lone_kernels_code(build, kernel)?)?;
            let arguments = kernel.host_arguments(&cubin, &self.job.arguments)?;
            return Ok(Executable { path: self.job.tools.lone_kernels_host()?, arguments, _cubin: Some(cubin) });
        }
        let (path, arguments) = match &self.target {
            Target::Command { executable, arguments, .. } => (executable.clone(), arguments.clone()),
            _ => (self.toolkit.build(build, &self.stand_in)?, self.job.arguments.clone()),
        };
        Ok(Executable { path, arguments, _cubin: None })
    }

    fn lone_kernels_code(&self, build: &Build, kernel: &LoneKernel) -> Result<Vec<u8>> {
        if self.has_sources() {
            let template = Some(&*kernel.name).filter(|name| name.contains('<'));
            return self.toolkit.build_cubin(build, template);
        }
        let file = &build.inputs[0];
        let image = std::fs::read(file).with_context(|| format!("can't read {}", file.display()))?;
        machine_code(image, build.architecture, self).map_err(|why| anyhow!("can't load {}: {why}", file.display()))
    }

    pub fn command(&self, executable: &Executable) -> Command {
        let mut command = Command::new(&executable.path);
        command.args(&executable.arguments);
        self.libraries.load_into(&mut command);
        crate::frameworks::prepare(&mut command, self.build_root.as_deref());
        command
    }

    pub fn profile(&self, command: Command, settings: &Settings) -> Result<(Report, Snapshots)> {
        let interrupt = self.job.stop.new_interrupt();
        ensure!(!self.is_interrupted(), "interrupted");
        let profiled = warpsight_profile::profile(command, &self.stand_in, self, settings, &interrupt);
        let (mut report, snapshots, replays) = profiled.context("can't run the program")?;
        let has_fortran =
            self.build.has_fortran() || report.sources.keys().any(|file| Language::of(file) == Language::Fortran);
        if has_fortran && settings.analyses != [Analysis::Checks] && !report.launches.is_empty() {
            let message = "memory access patterns are the program's own, while instruction counts and times are those \
                           of warpsight's translation of CUDA Fortran, not nvfortran's";
            let (kind, message) = ("fortran-translation".into(), message.into());
            report.findings.push(Finding { kind, severity: Severity::Note, message, ..Finding::default() });
        }
        if let Some(signal) = self.job.stop.signal() {
            report.exit = Exit::Signal(signal);
        }
        if let Target::Command { binary: Binary { excuse: Some(excuse), .. }, .. } = &self.target
            && report.launches.is_empty()
        {
            report.gaps.push(Gap { message: excuse.clone(), ..Gap::default() });
        }
        crate::gpus::describe(&settings.gpu, &mut report);
        warpsight_advice::advise(&mut report, &settings.gpu, &replays.on(&settings.gpu));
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
        self.job.stop.signal().is_some()
    }

    /// A run that is only for comparison. Its output is kept from the user.
    pub fn trial(&self, mut command: Command, settings: &Settings) -> Result<Trial> {
        let stdout = tempfile::NamedTempFile::new()?;
        let stderr = tempfile::NamedTempFile::new()?;
        command.stdout(stdout.reopen()?).stderr(stderr.reopen()?);
        let (report, snapshots) =
            self.profile(command, &Settings { takes_snapshots: true, is_watched: false, ..settings.clone() })?;
        ensure!(!self.is_interrupted(), "interrupted");
        Ok(Trial { report, snapshots, stdout: std::fs::read(stdout)?, stderr: std::fs::read(stderr)? })
    }
}

pub struct Trial {
    pub report: Report,
    pub snapshots: Snapshots,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

/// For a further run of the program: our stdin if that is a file, which can be read again, and otherwise nothing.
pub fn input_again() -> Result<Stdio> {
    let input = Path::new("/dev/stdin");
    Ok(if input.is_file() { std::fs::File::open(input)?.into() } else { Stdio::null() })
}

impl Compiler for Session<'_> {
    fn listing(&self, cubin: &[u8], symbols: Option<&[usize]>) -> Result<String, String> {
        self.toolkit.listing_with_lines(cubin, symbols, names::readable).map_err(|error| format!("{error:#}"))
    }

    fn is_users(&self, file: &str) -> bool {
        is_machine_listing(file) || self.toolkit.is_users(file) && !self.library_folders.holds(file)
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
