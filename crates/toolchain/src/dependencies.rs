//! Cache entries whose inputs are known only once they are built, such as an object and its headers.
//!
//! The list of those inputs is kept under the key of what was known beforehand. The entry's own key adds the state of
//! each input, so a stale or damaged list finds no entry.

use crate::cache::{Cache, Key};
use anyhow::Result;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// What about a path can change a result. The value is its mark in a saved list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub(crate) enum Aspect {
    Content = b'c',
    /// Its size and times, for a library that is too large to read on every run.
    Stamp = b's',
    Existence = b'e',
}

#[derive(Default)]
pub(crate) struct Dependencies {
    paths: BTreeSet<(Aspect, PathBuf)>,
    /// There may be others, so the result serves only this run.
    pub is_partial: bool,
}

impl Dependencies {
    pub fn add(&mut self, aspect: Aspect, path: impl Into<PathBuf>) {
        self.paths.insert((aspect, path.into()));
    }

    fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for (aspect, path) in &self.paths {
            bytes.push(*aspect as u8);
            bytes.extend(path.as_os_str().as_bytes());
            bytes.push(0);
        }
        bytes
    }

    fn from_bytes(bytes: &[u8]) -> Option<Dependencies> {
        let mut dependencies = Dependencies::default();
        for record in bytes.strip_suffix(&[0])?.split(|&byte| byte == 0) {
            let (&mark, path) = record.split_first()?;
            let aspects = [Aspect::Content, Aspect::Stamp, Aspect::Existence];
            dependencies.add(aspects.into_iter().find(|&aspect| aspect as u8 == mark)?, OsStr::from_bytes(path));
        }
        Some(dependencies)
    }

    fn add_to(&self, mut key: Key) -> std::io::Result<Key> {
        for (aspect, path) in &self.paths {
            key = match aspect {
                Aspect::Content => key.with_file(path)?,
                Aspect::Stamp => {
                    // A library that is copied into place may keep its old time of modification.
                    let changed = path.metadata().ok().map(|file| (file.ctime(), file.ctime_nsec()));
                    key.with_stamp(path).with(format!("{changed:?}"))
                }
                Aspect::Existence => key.with_names([path]).with([u8::from(path.exists())]),
            };
        }
        Ok(key)
    }

    /// If so, we can't tell which version of a file was used. The cache's own entries never change.
    fn were_edited_since(&self, started: SystemTime, cache: &Cache) -> bool {
        let is_edited = |path: &Path| {
            let modified = path.metadata().ok().filter(|file| file.is_file()).and_then(|file| file.modified().ok());
            modified.is_some_and(|time| (started..SystemTime::now()).contains(&time))
        };
        self.paths.iter().any(|(_, path)| !cache.has_built(path) && is_edited(path))
    }
}

impl Cache {
    /// As [`Cache::entry`], where `make` also says what else the result depends on.
    pub(crate) fn entry_with_dependencies(
        &self,
        shelf: &str,
        key: Key,
        make: impl FnOnce(&Path) -> Result<Dependencies>,
    ) -> Result<PathBuf> {
        let list = self.root.join(shelf).join(key.name()).with_extension("inputs");
        let known = std::fs::read(&list).ok().and_then(|bytes| Dependencies::from_bytes(&bytes));
        let known_key = known.and_then(|dependencies| dependencies.add_to(key.clone()).ok());
        if let Some(folder) = known_key.and_then(|key| self.existing(shelf, &key)) {
            crate::cache::mark_used(&list);
            return Ok(folder);
        }

        let draft = self.draft(shelf)?;
        let started = SystemTime::now();
        let dependencies = make(draft.path())?;
        let is_reusable = !dependencies.is_partial && !dependencies.were_edited_since(started, self);
        let whole_key = match dependencies.add_to(key.clone()) {
            Ok(whole_key) if is_reusable => whole_key,
            _ => key.with_names([draft.path()]).with(format!("{started:?}")),
        };
        // A run that reads it half written only builds again.
        std::fs::write(list, dependencies.to_bytes())?;
        self.publish(shelf, &whole_key, draft)
    }
}
