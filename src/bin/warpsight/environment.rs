//! `warpsight env`

use crate::arguments::Tools;
use anyhow::{Context, Result, ensure};
use clap::Args;
use clap::builder::PossibleValuesParser;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use warpsight_gpu::Gpu;
use warpsight_runtime::stand_in_sources;
use warpsight_toolchain::{Library, Supply, Toolkit, is_fortran_commands, libraries_needed_by};

/// Where CMake, Make, Open MPI's wrappers and MPICH's look for the Fortran compiler.
const FORTRAN_VARIABLES: [&str; 3] = ["FC", "OMPI_FC", "MPICH_FC"];

#[derive(Args)]
pub struct Environment {
    /// The GPU to build for
    #[arg(long, default_value = "h100", ignore_case = true, value_parser = PossibleValuesParser::new(Gpu::names()))]
    gpu: String,
    /// The libraries to fetch if the toolkit lacks them [default: those that the command or the sources name]
    #[arg(long, value_delimiter = ',', value_name = "LIST", ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(Library::ALL.map(Library::name).into_iter().chain(["none"])))]
    libraries: Vec<String>,
    /// Use warpsight's `nvfortran` even if NVIDIA's is installed
    #[arg(long)]
    own_nvfortran: bool,
    #[command(flatten)]
    pub tools: Tools,
    /// Such as `cmake -B build`. Without one, use `eval "$(warpsight env)"`
    #[arg(trailing_var_arg = true)]
    command: Vec<OsString>,
}

fn fetch_libraries(arguments: &Environment, toolkit: &Toolkit) -> Result<()> {
    if !arguments.libraries.is_empty() {
        let is_named =
            |library: &Library| arguments.libraries.iter().any(|name| name.eq_ignore_ascii_case(library.name()));
        return Library::ALL.into_iter().filter(is_named).try_for_each(|library| toolkit.fetch_library(library));
    }
    if Library::ALL.iter().all(|&library| toolkit.supply_of(library) != Supply::NotYetFetched)
        || arguments.tools.no_download
    {
        return Ok(());
    }
    for library in libraries_needed_by(&arguments.command, Path::new(".")) {
        // This is a guess, so the build may well do without.
        if let Err(why) = toolkit.fetch_library(library) {
            crate::output::tell(&format!("{why:#}"));
        }
    }
    Ok(())
}

/// Our Fortran commands come last unless they are preferred, so that they hide no others.
fn search_path(toolkit: &Path, fortran: &Path, prefers_ours: bool) -> Vec<PathBuf> {
    let users = std::env::var_os("PATH").filter(|path| !path.is_empty());
    let users = users.iter().flat_map(std::env::split_paths);
    let mut path = vec![toolkit.to_owned()];
    path.extend(users.filter(|folder| folder != toolkit && !is_fortran_commands(folder)));
    path.insert(if prefers_ours { 1 } else { path.len() }, fortran.into());
    path
}

pub fn environment(arguments: &Environment) -> Result<u8> {
    let architecture = Gpu::named(&arguments.gpu).context("there is no such GPU")?.architecture();
    let toolkit = arguments.tools.chosen().find_toolkit()?;
    fetch_libraries(arguments, &toolkit)?;
    let root = toolkit.for_build_systems(&toolkit.stand_in(&stand_in_sources())?, architecture)?;
    let root = toolkit.with_fetched_libraries(&root)?;
    let fortran = toolkit.fortran_commands(&std::env::current_exe()?, crate::nvfortran::COMMAND, architecture)?;
    let path = search_path(&root.join("bin"), &fortran, arguments.own_nvfortran);
    let before = |name, separator, ours: OsString| match std::env::var_os(name).filter(|it| !it.is_empty()) {
        Some(users) if users.as_encoded_bytes().starts_with(ours.as_encoded_bytes()) => (name, users),
        Some(users) => (name, OsString::from_iter([ours, OsString::from(separator), users])),
        None => (name, ours),
    };
    let mut settings = vec![
        ("PATH", std::env::join_paths(&path).context("the cache's path has a colon, so it can't be on PATH")?),
        before("NVCC_APPEND_FLAGS", " ", "-lineinfo".into()),
        ("CUDA_HOME", root.clone().into()),
        ("CUDA_PATH", root.clone().into()),
        ("CUDAToolkit_ROOT", root.clone().into()),
        ("CUDACXX", root.join("bin/nvcc").into()),
        ("CUDAARCHS", architecture.to_string().into()),
        ("TORCH_CUDA_ARCH_LIST", format!("{}.{}", architecture / 10, architecture % 10).into()),
    ];
    settings
        .extend(toolkit.search_paths_beside(&root).into_iter().map(|(name, folder)| before(name, ":", folder.into())));
    if path.iter().find(|folder| folder.join("nvfortran").is_file()) == Some(&fortran) {
        let is_users = |name| {
            std::env::var_os(name).is_some_and(|chosen| !Path::new(&chosen).parent().is_some_and(is_fortran_commands))
        };
        let free = FORTRAN_VARIABLES.into_iter().filter(|&name| !is_users(name));
        settings.extend(free.map(|name| (name, fortran.join("nvfortran").into())));
    }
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
