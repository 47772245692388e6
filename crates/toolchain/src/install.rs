//! Installs NVIDIA's wheels into the cache. pip does the fetching, so the user's index, proxy and
//! certificate settings apply.

use crate::cache::{Key, remove};
use crate::tool::{scratch_folder, wait_for_lock};
use crate::{Cache, Origin, Toolkit};
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// The compiler is the one that made the conformance suite's recordings. `pyproject.toml` names the same.
const WHEELS: [&str; 9] = [
    "nvidia-cuda-nvcc==13.0.88",
    "nvidia-nvvm==13.0.88",
    "nvidia-cuda-crt==13.0.88",
    "nvidia-cuda-runtime==13.0.96",
    "nvidia-cuda-cccl==13.0.85",
    "nvidia-cuda-profiler-api==13.0.85",
    "nvidia-nvtx==13.0.85",
    "nvidia-cuda-nvdisasm==13.2.86",
    "nvidia-cuda-cuobjdump==13.2.86",
];
const SHELF: &str = "toolkits";
/// Where the wheels put their files, among Python's packages.
const TOOLKIT: &str = "nvidia/cu13";

fn key() -> Key {
    Key::default().with_names(WHEELS)
}

pub fn root(cache: &Cache) -> PathBuf {
    cache.root.join(SHELF).join(key().name()).join(TOOLKIT)
}

/// The wheels in the Python environment whose `bin` holds this executable, or in the folder of `pip --target`.
pub fn beside_executable() -> Option<PathBuf> {
    let prefix = std::env::current_exe().ok()?.ancestors().nth(2)?.to_owned();
    let libraries = ["lib", "lib64"].into_iter().flat_map(|name| prefix.join(name).read_dir()).flatten().flatten();
    let pythons = libraries.filter(|entry| entry.file_name().to_string_lossy().starts_with("python"));
    let packages = pythons.flat_map(|python| ["site-packages", "dist-packages"].map(|name| python.path().join(name)));
    packages.chain([prefix.clone()]).map(|folder| folder.join(TOOLKIT)).find(|root| root.join("bin/nvcc").is_file())
}

/// The command that fetches wheels.
pub fn installer() -> Result<Command> {
    let pip = || {
        let mut command = Command::new("python3");
        command.args(["-m", "pip"]);
        command
    };
    crate::run(pip().arg("--version")).ok().context(
        "pip is not installed, and fetching NVIDIA's compiler needs it: `sudo apt install python3-pip` on Debian \
         or Ubuntu, `sudo dnf install python3-pip` on Fedora. Or name a CUDA toolkit with --toolkit",
    )?;
    Ok(pip())
}

pub fn install(cache: &Cache) -> Result<()> {
    let shelf = cache.shelf(SHELF)?;
    let lock = std::fs::File::create(shelf.join("lock"))?;
    if lock.try_lock().is_err() {
        eprintln!("warpsight: waiting for another run to install NVIDIA's compiler");
        wait_for_lock(&lock)?;
    }
    let (draft, finished) = (shelf.join("draft"), shelf.join(key().name()));
    if Toolkit::open(&root(cache), Origin::Downloaded, cache).is_ok() {
        return Ok(());
    }
    installer()?;
    eprintln!(
        "warpsight: no CUDA toolkit was found, so NVIDIA's compiler is being fetched with pip, once (about 300 MB on disk).\n  \
         packages: {}\n  into:     {}\n  \
         They are NVIDIA's, under the CUDA Toolkit licence: https://docs.nvidia.com/cuda/eula/\n  \
         --no-download forbids this, and --toolkit names a toolkit of your own.",
        WHEELS.join(" "),
        finished.display(),
    );
    install_wheels(&WHEELS, &draft, "NVIDIA's compiler")?;
    // If one is there, it is damaged.
    remove(&finished);
    Ok(std::fs::rename(draft, finished)?)
}

pub(crate) fn install_wheels(wheels: &[&str], draft: &Path, what: &str) -> Result<()> {
    let mut pip = installer()?;
    // What an interrupted run left behind may be incomplete.
    remove(draft);
    pip.args(["install", "--no-deps", "--no-compile", "--only-binary=:all:", "--no-user", "--target"])
        .arg(draft)
        .args(wheels);
    pip.env("PIP_ROOT_USER_ACTION", "ignore")
        .env("PIP_DISABLE_PIP_VERSION_CHECK", "1")
        .env("PIP_REQUIRE_VIRTUALENV", "0");
    let scratch = scratch_folder()?;
    let status = pip.env("TMPDIR", scratch.path()).stdin(Stdio::null()).stdout(std::io::stderr()).status()?;
    if !status.success() {
        remove(draft);
    }
    ensure!(status.success(), "pip could not fetch {what} ({status}); its message is above");
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn our_wheel_depends_on_the_same_wheels() {
        let named = include_str!("../../../pyproject.toml").split('"').filter(|text| text.starts_with("nvidia-"));
        assert_eq!(named.collect::<Vec<_>>(), super::WHEELS);
    }
}
