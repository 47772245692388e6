//! What a job was given: sources, a command, or one kernel.

use crate::Job;
use anyhow::{Context, Result, bail, ensure};
use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use warpsight_toolchain::{Binary, Job as Build};

/// GPU code that has no host program.
const DEVICE_CODE: [&str; 3] = ["ptx", "cubin", "fatbin"];

pub enum Target {
    Sources,
    Command { executable: PathBuf, arguments: Vec<OsString>, binary: Binary },
    Kernel { is_source: bool },
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| extensions.iter().any(|known| found == *known))
}

impl Target {
    /// Refuses what can't be run, before any tool is fetched.
    pub fn of(job: &Job, build: &Build) -> Result<Target> {
        let is_device_code = job.inputs.iter().any(|input| has_extension(input, &DEVICE_CODE));
        if job.lone_kernel.is_some() {
            let is_one_file = matches!(&job.inputs[..], [only] if is_device_code || has_extension(only, &["cu"]));
            ensure!(is_one_file, "--kernel needs one .cu, .ptx, .cubin or .fatbin file");
            if !is_device_code {
                build.check()?;
            }
            return Ok(Target::Kernel { is_source: !is_device_code });
        }
        ensure!(!is_device_code, "GPU code with no host program needs --kernel, --grid and --block");

        let mut words: Vec<OsString> = job.inputs.iter().map(Into::into).chain(job.arguments.clone()).collect();
        let first = Path::new(words.first().context("there is nothing to run")?);
        let is_executable = first.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
        let executable = match job.inputs.first() {
            Some(input) if Build::takes(input) => None,
            Some(script) if has_extension(script, &["py"]) => {
                script.metadata().with_context(|| format!("can't read {}", script.display()))?;
                words.insert(0, "python3".into());
                Some(on_path("python3".as_ref())?)
            }
            Some(input) if is_executable => Some(std::path::absolute(input)?),
            Some(input) if Binary::is_elf(input) => bail!("{0} is not executable: try `chmod +x {0}`", input.display()),
            Some(input) => on_path(input).ok().filter(|_| !input.exists()),
            None => Some(on_path(first)?),
        };
        let Some(executable) = executable else { return build.check().map(|()| Target::Sources) };
        if let Some(flag) = job.compiler_flags.first() {
            bail!(
                "{} is no option of warpsight's, and nothing is compiled: put the program's arguments after `--`",
                flag.display()
            );
        }
        let binary = Binary::inspect(&executable)?;
        Ok(Target::Command { executable, arguments: words.split_off(1), binary })
    }
}

fn on_path(command: &Path) -> Result<PathBuf> {
    warpsight_toolchain::find_command(command)
        .with_context(|| format!("can't run {}: there is no such command", command.display()))
}
