//! Gives every version of a program the same random numbers, even if it seeds them from the clock.

use anyhow::Result;
use std::ffi::OsStr;
use std::process::Command;
use warpsight_toolchain::Cache;

const SOURCE: &str = include_str!("seeds.cpp");
const LIBRARY: &str = "seeds.so";

pub struct Seeds(tempfile::TempDir);

impl Seeds {
    pub fn new(cache: &Cache) -> Result<Seeds> {
        // The loader splits its variable at spaces, which the cache's path and the user's temporary folder may have.
        let folder =
            tempfile::Builder::new().prefix("warpsight").tempdir_in("/tmp").or_else(|_| tempfile::tempdir())?;
        std::os::unix::fs::symlink(cache.library(SOURCE)?, folder.path().join(LIBRARY))?;
        Ok(Seeds(folder))
    }

    pub fn load_into(&self, command: &mut Command) {
        let ours = self.0.path().join(LIBRARY);
        let others = command.get_envs().find(|&(name, _)| name == "LD_PRELOAD").and_then(|(_, value)| value);
        let all = Vec::from_iter(others.into_iter().chain([ours.as_os_str()])).join(OsStr::new(":"));
        command.env("LD_PRELOAD", all).env("WARPSIGHT_SEEDS", self.0.path());
    }
}
