//! The user's program as it runs on a real GPU.

use crate::Job;
use anyhow::{Context, Result, ensure};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use warpsight_measure::{Driver, with_libraries};
use warpsight_toolchain::{Job as Build, Toolkit};

pub fn command(job: &Job, driver: &Driver) -> Result<Command> {
    ensure!(job.lone_kernel.is_none(), "measuring needs a whole program, and --kernel gives none");
    let mut arguments = job.arguments.iter();
    let mut command = match &job.inputs[..] {
        [] => Command::new(arguments.next().context("there is nothing to run")?),
        [script] if script.extension().is_some_and(|it| it == "py") => {
            let mut python = Command::new("python3");
            python.arg(script);
            python
        }
        [file] if is_executable(file) => Command::new(std::path::absolute(file)?),
        inputs => {
            let build = Build {
                inputs: inputs.into(),
                flags: job.compiler_flags.clone(),
                architecture: driver.device.capability,
            };
            build.check()?;
            built(&build, &job.tools.toolkit_for(driver)?)?
        }
    };
    command.args(arguments);
    Ok(command)
}

/// Linked with NVIDIA's own runtime.
pub fn built(build: &Build, toolkit: &Toolkit) -> Result<Command> {
    let runtime = toolkit.real_runtime()?;
    with_libraries(
        Command::new(toolkit.build(build, &runtime)?),
        [runtime].into_iter().chain(toolkit.library_folders()),
    )
}

/// On some file systems every file may be executed.
fn is_executable(path: &Path) -> bool {
    let mut start = [0; 2];
    path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
        && std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && [*b"\x7fE", *b"#!"].contains(&start)
}
