//! Where NVIDIA's tools and our cache are.

use crate::Stop;
use anyhow::{Context, Result, ensure};
use std::path::PathBuf;
use warpsight_lanes::{SIMD_LEVELS, SIMD_VARIABLE};
use warpsight_measure::{Driver, Meter};
use warpsight_toolchain::{Cache, Lease, Search, Toolkit};

/// Where the compiler and the cache are.
#[derive(Clone, Debug)]
pub struct Tools {
    /// The folder that holds `bin/nvcc`, or `fetched` for the toolkit that warpsight fetches. By default, any is used.
    pub toolkit: Option<PathBuf>,
    /// Whether NVIDIA's compiler and libraries may be fetched.
    pub may_download: bool,
    /// Where the compiler and builds are kept. By default it is `~/.cache/warpsight`.
    pub cache: Option<PathBuf>,
    /// The most that builds and listings may take there, in MiB.
    pub cache_limit: u32,
    /// The `warpsight` executable, which is the host program of a lone kernel. By default it is looked for on the PATH.
    pub executable: Option<PathBuf>,
}

impl Tools {
    /// The default of [`Tools::cache_limit`].
    pub const CACHE_LIMIT: u32 = 2048;

    /// As `WARPSIGHT_TOOLKIT`, `WARPSIGHT_NO_DOWNLOAD`, `WARPSIGHT_CACHE` and `WARPSIGHT_CACHE_LIMIT` say.
    pub fn from_environment() -> Tools {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let is_false = |value: std::ffi::OsString| {
            ["0", "n", "no", "f", "false", "off"].iter().any(|word| value.eq_ignore_ascii_case(word))
        };
        let cache_limit = variable("WARPSIGHT_CACHE_LIMIT").and_then(|limit| limit.to_str()?.parse().ok());
        Tools {
            toolkit: variable("WARPSIGHT_TOOLKIT").map(PathBuf::from),
            may_download: variable("WARPSIGHT_NO_DOWNLOAD").is_none_or(is_false),
            cache: variable("WARPSIGHT_CACHE").map(PathBuf::from),
            cache_limit: cache_limit.unwrap_or(Tools::CACHE_LIMIT),
            executable: None,
        }
    }

    /// Where toolkits are looked for.
    pub fn search(&self) -> Result<Search> {
        Ok(Search { chosen: self.toolkit.clone(), cache: Cache::at(self.cache.clone())? })
    }

    /// Finds the toolkit, or fetches one if that is allowed.
    pub fn find_toolkit(&self) -> Result<Toolkit> {
        self.search()?.find_or_install(self.may_download)
    }

    /// The same, if this machine's driver can run what it builds.
    pub fn toolkit_for(&self, driver: &Driver) -> Result<Toolkit> {
        let toolkit = self.find_toolkit()?;
        let (needed, offered) = (toolkit.major_version(), driver.major_version);
        ensure!(
            needed <= offered,
            "the driver runs CUDA {offered}, and the toolkit is CUDA {needed}: name an older one with --toolkit"
        );
        Ok(toolkit)
    }

    /// Keeps what is used in the cache until it is dropped, and then brings the cache within its limit. A job takes
    /// its own.
    pub fn lease(&self) -> Result<Lease> {
        Ok(self.search()?.cache.lease(u64::from(self.cache_limit) << 20))
    }

    /// Opens this machine's GPU for timing.
    pub fn meter(&self, stop: &Stop) -> Result<Meter> {
        let mut meter = Meter::new(&self.search()?, self.may_download)?;
        meter.signal = stop.signal_cell();
        Ok(meter)
    }

    pub(crate) fn lone_kernels_host(&self) -> Result<PathBuf> {
        let found = self.executable.clone().or_else(|| warpsight_toolchain::find_command("warpsight".as_ref()));
        found.context("a lone kernel needs the `warpsight` executable: put it on the PATH, or name it in `Tools`")
    }
}

/// The vector instructions that kernels run with on this machine.
pub fn simd_level() -> Result<&'static str> {
    warpsight_lanes::simd_level().with_context(|| format!("{SIMD_VARIABLE} must be one of {}", SIMD_LEVELS.join(", ")))
}
