//! A per-user store of things named by their content. An entry appears whole or not at all, and is verified on each use.

use crate::manifest;
use crate::tool::wait_for_lock;
use anyhow::{Context, Result};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// In hexadecimal digits.
pub(crate) const NAME_LENGTH: usize = 32;
pub(crate) const DRAFT_PREFIX: &str = ".draft";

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
        self.with_names([path]).with_content(path)
    }

    pub fn with_content(self, path: &Path) -> std::io::Result<Key> {
        let digest = blake3::Hasher::new().update_reader(File::open(path)?)?.finalize();
        Ok(self.with(digest.as_bytes()))
    }

    /// For a tool, which is too large to read on every run.
    pub fn with_stamp(self, path: &Path) -> Key {
        let stamp = path.metadata().ok().map(|file| (file.len(), file.modified().ok()));
        self.with_names([path]).with(format!("{stamp:?}"))
    }

    pub fn name(&self) -> String {
        self.0.finalize().to_hex()[..NAME_LENGTH].to_owned()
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

    /// As [`Cache::entry`], but runs that start together wait for one build.
    pub(crate) fn entry_made_once(
        &self,
        shelf: &str,
        key: &Key,
        make: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        if let Some(found) = self.existing(shelf, key) {
            return Ok(found);
        }
        let lock = File::create(self.shelf(shelf)?.join(key.name()).with_extension("lock"))?;
        wait_for_lock(&lock)?;
        self.entry(shelf, key, make)
    }

    /// `None` also for a damaged entry, which publishing a new one replaces.
    pub(crate) fn existing(&self, shelf: &str, key: &Key) -> Option<PathBuf> {
        let path = self.path_of(shelf, key);
        let no_eviction = self.hold_off_eviction();
        mark_used(&path);
        drop(no_eviction);
        manifest::is_intact(&path, key).then_some(path)
    }

    pub(crate) fn draft(&self, shelf: &str) -> Result<tempfile::TempDir> {
        let shelf = self.shelf(shelf)?;
        let draft = tempfile::Builder::new().prefix(DRAFT_PREFIX).tempdir_in(&shelf);
        draft.with_context(|| format!("can't write in the cache folder {}", shelf.display()))
    }

    pub(crate) fn publish(&self, shelf: &str, key: &Key, draft: tempfile::TempDir) -> Result<PathBuf> {
        let path = self.path_of(shelf, key);
        let cannot_write = || format!("can't write the cache entry {}", path.display());
        manifest::write(draft.path(), key).with_context(cannot_write)?;
        // Of two runs that replace a damaged entry, the second must not delete what the first is using.
        let _alone = self.lock_alone();
        if manifest::is_intact(&path, key) {
            mark_used(&path);
            return Ok(path);
        }
        remove(&path);
        match std::fs::rename(draft.path(), &path) {
            // Where there are no locks, another run may have made the same entry meanwhile.
            Err(error) if !manifest::is_intact(&path, key) => Err(error).with_context(cannot_write),
            _ => Ok(path),
        }
    }

    /// Releases that wrote no manifests may share the cache, and their entries must not look like damaged ones.
    pub(crate) fn path_of(&self, shelf: &str, key: &Key) -> PathBuf {
        self.root.join(shelf).join(key.clone().with("manifest").name())
    }
}

pub(crate) fn mark_used(path: &Path) {
    // A read-only cache is still a cache, so failing to mark the use is fine.
    let _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
}

/// A file or a folder, if it is there.
pub(crate) fn remove(path: &Path) {
    let _ = std::fs::remove_dir_all(path).or_else(|_| std::fs::remove_file(path));
}
