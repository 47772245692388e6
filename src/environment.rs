//! `warpsight env`

use crate::arguments::Tools;
use anyhow::{Context, Result, ensure};
use clap::Args;
use clap::builder::PossibleValuesParser;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::Command;
use warpsight_gpu::Gpu;
use warpsight_runtime::stand_in_sources;

#[derive(Args)]
pub struct Environment {
    /// The GPU to build for
    #[arg(long, default_value = "h100", ignore_case = true, value_parser = PossibleValuesParser::new(Gpu::names()))]
    gpu: String,
    #[command(flatten)]
    pub tools: Tools,
    /// Such as `cmake -B build`. Without one, use `eval "$(warpsight env)"`
    #[arg(trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn environment(arguments: &Environment) -> Result<u8> {
    let architecture = Gpu::named(&arguments.gpu).context("there is no such GPU")?.architecture();
    let toolkit = arguments.tools.search()?.find_or_install(!arguments.tools.no_download)?;
    let root = toolkit.for_build_systems(&toolkit.stand_in(&stand_in_sources())?, architecture)?;
    let before = |name, separator, ours: OsString| match std::env::var_os(name).filter(|it| !it.is_empty()) {
        Some(users) if users.as_encoded_bytes().starts_with(ours.as_encoded_bytes()) => (name, users),
        Some(users) => (name, OsString::from_iter([ours, OsString::from(separator), users])),
        None => (name, ours),
    };
    let settings = [
        before("PATH", ":", root.join("bin").into()),
        before("NVCC_APPEND_FLAGS", " ", "-lineinfo".into()),
        ("CUDA_HOME", root.clone().into()),
        ("CUDA_PATH", root.clone().into()),
        ("CUDAToolkit_ROOT", root.clone().into()),
        ("CUDACXX", root.join("bin/nvcc").into()),
        ("CUDAARCHS", architecture.to_string().into()),
    ];
    ensure!(crate::signals::received().is_none(), "interrupted");
    if let [program, rest @ ..] = &arguments.command[..] {
        warpsight_runtime::descendants::stop_adopting();
        let error = Command::new(program).args(rest).envs(settings).exec();
        return Err(error).with_context(|| format!("can't run {}", program.display()));
    }
    for (name, value) in settings {
        let quoted = value.as_encoded_bytes().split(|&byte| byte == b'\'').collect::<Vec<_>>().join(&b"'\\''"[..]);
        crate::output::print_bytes(&[format!("export {name}='").as_bytes(), &quoted, b"'\n"].concat())?;
    }
    Ok(0)
}
