//! A per-user store of things named by their content. An entry appears whole or not at all.

use anyhow::{Context, Result};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// Builds and listings that have not been used for this long are deleted.
const KEPT_UNUSED: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Clone, Debug)]
pub struct Cache {
    pub root: PathBuf,
}

#[derive(Clone, Default)]
pub(crate) struct Key(blake3::Hasher);

impl Key {
    pub fn with(mut self, part: impl AsRef<[u8]>) -> Key {
        self.0.update(&part.as_ref().len().to_le_bytes()).update(part.as_ref());
        self
    }

    pub fn with_names(self, names: impl IntoIterator<Item = impl AsRef<std::ffi::OsStr>>) -> Key {
        names.into_iter().fold(self, |key, name| key.with(name.as_ref().as_encoded_bytes()))
    }

    pub fn with_file(self, path: &Path) -> std::io::Result<Key> {
        Ok(self.with_names([path]).with(std::fs::read(path)?))
    }

    /// For a tool, which is too large to read on every run.
    pub fn with_stamp(self, path: &Path) -> Key {
        let stamp = path.metadata().ok().map(|file| (file.len(), file.modified().ok()));
        self.with_names([path]).with(format!("{stamp:?}"))
    }

    pub fn name(&self) -> String {
        self.0.finalize().to_hex()[..32].to_owned()
    }
}

impl Cache {
    pub fn at(root: Option<PathBuf>) -> Result<Cache> {
        let root = root.or_else(|| Some(dirs::cache_dir()?.join("warpsight")));
        Ok(Cache { root: std::path::absolute(root.context("there is no home folder: set WARPSIGHT_CACHE")?)? })
    }

    /// Whether it can be written.
    pub fn check(&self) -> Result<()> {
        self.draft("programs").map(drop)
    }

    pub(crate) fn shelf(&self, name: &str) -> Result<PathBuf> {
        let shelf = self.root.join(name);
        std::fs::create_dir_all(&shelf)
            .with_context(|| format!("can't create the cache folder {}", shelf.display()))?;
        Ok(shelf)
    }

    /// The folder for `key`, which `make` fills if it is not there yet.
    pub(crate) fn entry(&self, shelf: &str, key: &Key, make: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        if let Some(found) = self.existing(shelf, key) {
            return Ok(found);
        }
        let draft = self.draft(shelf)?;
        make(draft.path())?;
        self.publish(shelf, key, draft)
    }

    pub(crate) fn existing(&self, shelf: &str, key: &Key) -> Option<PathBuf> {
        let path = self.root.join(shelf).join(key.name());
        // A read-only cache is still a cache, so failing to mark the use is fine.
        let _ = std::fs::File::open(&path).ok()?.set_modified(SystemTime::now());
        Some(path)
    }

    pub(crate) fn draft(&self, shelf: &str) -> Result<tempfile::TempDir> {
        let shelf = self.shelf(shelf)?;
        for entry in std::fs::read_dir(&shelf)?.flatten() {
            if entry
                .metadata()
                .and_then(|it| it.modified())
                .is_ok_and(|used| used.elapsed().is_ok_and(|age| age > KEPT_UNUSED))
            {
                let _ = std::fs::remove_dir_all(entry.path()).or_else(|_| std::fs::remove_file(entry.path()));
            }
        }
        tempfile::tempdir_in(&shelf).with_context(|| format!("can't write in the cache folder {}", shelf.display()))
    }

    pub(crate) fn publish(&self, shelf: &str, key: &Key, draft: tempfile::TempDir) -> Result<PathBuf> {
        let path = self.root.join(shelf).join(key.name());
        match std::fs::rename(draft.path(), &path) {
            // Another run may have made the same entry meanwhile.
            Err(error) if !path.is_dir() => Err(error.into()),
            _ => Ok(path),
        }
    }
}
