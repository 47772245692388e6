//! Bounds the cache, by deleting the entries that were used longest ago.
//!
//! Each run holds a lease: a locked file whose time is the run's start. An entry's time is its last use. So what a
//! living run may be using is newer than the oldest lease, and is kept.

use crate::cache::{Cache, DRAFT_PREFIX, NAME_LENGTH, remove};
use crate::manifest::files_under;
use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use tempfile::NamedTempFile;

/// The others hold downloads, and the toolkit that the user's own build folders refer to.
const EVICTED_SHELVES: [&str; 6] = ["objects", "programs", "cubins", "listings", "sass", "runtimes"];
const LEASES: &str = "leases";
const KEPT_UNUSED: Duration = Duration::from_secs(30 * 24 * 3600);
/// The unit of `st_blocks`.
const BLOCK_BYTES: u64 = 512;

/// While it is held, no run deletes what this one has used. Dropping it trims the cache.
pub struct Lease {
    cache: Cache,
    limit_bytes: u64,
    /// `None` in a cache that can't be written.
    file: Option<NamedTempFile>,
}

struct Entry {
    path: PathBuf,
    used: SystemTime,
    bytes: u64,
}

impl Cache {
    pub fn lease(&self, limit_bytes: u64) -> Lease {
        let _no_eviction = self.hold_off_eviction();
        let file = self.shelf(LEASES).ok().and_then(|shelf| NamedTempFile::with_prefix_in(DRAFT_PREFIX, shelf).ok());
        Lease { cache: self.clone(), limit_bytes, file: file.filter(|file| file.as_file().lock().is_ok()) }
    }

    /// Whether a file is part of something that we built.
    pub(crate) fn has_built(&self, file: &Path) -> bool {
        EVICTED_SHELVES.iter().any(|shelf| file.starts_with(self.root.join(shelf)))
    }

    /// Lasts until the file is dropped.
    pub(crate) fn hold_off_eviction(&self) -> Option<File> {
        let lock = self.eviction_lock().ok()?;
        lock.lock_shared().ok()?;
        Some(lock)
    }

    /// Keeps other runs from marking, adding or deleting entries until the file is dropped.
    pub(crate) fn lock_alone(&self) -> io::Result<File> {
        let lock = self.eviction_lock()?;
        lock.lock()?;
        Ok(lock)
    }

    fn eviction_lock(&self) -> io::Result<File> {
        let shelf = self.root.join(LEASES);
        std::fs::create_dir_all(&shelf)?;
        File::options().read(true).append(true).create(true).open(shelf.join("lock"))
    }

    fn trim(&self, limit_bytes: u64) -> io::Result<()> {
        let shelves = EVICTED_SHELVES.iter().flat_map(|shelf| ours_in(&self.root.join(shelf)));
        let mut entries: Vec<_> = shelves.filter_map(|path| Entry::at(path).ok()).collect();
        entries.sort_by_key(|entry| entry.used);
        let mut total_bytes: u64 = entries.iter().map(|entry| entry.bytes).sum();

        let _alone = self.lock_alone()?;
        let oldest_lease = self.oldest_lease();
        for entry in entries {
            let is_forgotten = entry.used.elapsed().is_ok_and(|age| age > KEPT_UNUSED);
            if total_bytes <= limit_bytes && !is_forgotten {
                break;
            }
            // A run may have used it since we looked.
            let Ok(used) = modified(&entry.path) else { continue };
            if oldest_lease.is_none_or(|started| used < started) {
                remove(&entry.path);
                total_bytes -= entry.bytes;
            }
        }
        Ok(())
    }

    /// It also deletes the leases of runs that were killed.
    fn oldest_lease(&self) -> Option<SystemTime> {
        let mut starts = Vec::new();
        for path in ours_in(&self.root.join(LEASES)) {
            match File::open(&path).map_err(TryLockError::Error).and_then(|lease| lease.try_lock_shared()) {
                Ok(()) => drop(std::fs::remove_file(path)),
                Err(_) => starts.extend(modified(&path)),
            }
        }
        starts.into_iter().min()
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Some(Ok(started)) = self.file.take().map(|file| modified(file.path())) else { return };
        let has_grown = |shelf: &&str| modified(&self.cache.root.join(shelf)).is_ok_and(|time| time >= started);
        if EVICTED_SHELVES.iter().any(has_grown) {
            // The run has its result, and the next one can try again.
            let _ = self.cache.trim(self.limit_bytes);
        }
    }
}

impl Entry {
    fn at(path: PathBuf) -> io::Result<Entry> {
        let mut parts = if path.is_dir() { files_under(&path)? } else { Vec::new() };
        parts.push(path.clone());
        let blocks: u64 = parts.iter().flat_map(|part| part.symlink_metadata()).map(|part| part.blocks()).sum();
        Ok(Entry { used: modified(&path)?, bytes: blocks * BLOCK_BYTES, path })
    }
}

fn modified(path: &Path) -> io::Result<SystemTime> {
    path.symlink_metadata()?.modified()
}

/// `--cache` may name a folder that has other things in it.
fn ours_in(shelf: &Path) -> Vec<PathBuf> {
    let is_ours = |path: &PathBuf| {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let is_key = stem.len() == NAME_LENGTH && stem.chars().all(|digit| digit.is_ascii_hexdigit());
        is_key || stem.starts_with(DRAFT_PREFIX)
    };
    std::fs::read_dir(shelf).into_iter().flatten().flatten().map(|entry| entry.path()).filter(is_ours).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cache::Key;

    const MIB: u64 = 1 << 20;

    /// An entry of 1 MiB. Its bytes are random, in case the file system compresses.
    fn add(cache: &Cache, shelf: &str, name: &str, hours_ago: u64) -> PathBuf {
        let mut bytes = vec![0; MIB as usize];
        blake3::Hasher::new().update(name.as_bytes()).finalize_xof().fill(&mut bytes);
        let write = |folder: &Path| Ok(std::fs::write(folder.join("file"), &bytes)?);
        let entry = cache.entry(shelf, &Key::default().with(name), write).unwrap();
        set_age(&entry, hours_ago);
        entry
    }

    fn set_age(path: &Path, hours: u64) {
        File::open(path).unwrap().set_modified(SystemTime::now() - Duration::from_hours(hours)).unwrap();
    }

    #[test]
    fn the_least_recently_used_entries_go_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache { root: folder.path().into() };
        let users_file = cache.shelf("programs").unwrap().join("main.cu");
        std::fs::write(&users_file, "mine").unwrap();
        set_age(&users_file, 9000);
        let toolkit = add(&cache, "toolkits", "toolkit", 9000);
        let reused = add(&cache, "programs", "reused", 4);
        let old = add(&cache, "listings", "old", 3);

        let lease = cache.lease(5 * MIB / 2);
        assert!(cache.existing("programs", &Key::default().with("reused")).is_some());
        let new = add(&cache, "objects", "new", 0);
        drop(lease);
        assert_eq!([users_file, toolkit, reused, new, old].map(|path| path.exists()), [true, true, true, true, false]);
    }

    #[test]
    fn what_a_living_run_has_used_is_kept() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache { root: folder.path().into() };
        let unused = add(&cache, "programs", "unused", 2);
        let used = add(&cache, "programs", "used", 3);
        std::fs::write(cache.shelf(LEASES).unwrap().join(format!("{DRAFT_PREFIX}killed")), "").unwrap();

        let living = cache.lease(u64::MAX);
        cache.existing("programs", &Key::default().with("used")).unwrap();
        cache.trim(0).unwrap();
        assert!(used.exists() && !unused.exists());
        drop(living);
        cache.trim(0).unwrap();
        assert!(!used.exists());
    }
}
