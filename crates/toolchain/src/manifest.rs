//! Shows that a cache entry is as it was made. A crash or a full disk can leave files empty or cut short, and an empty
//! executable runs as a script that succeeds.
//!
//! The manifest is a digest, then the names of the files that it covers, each after a zero byte. Files that appear
//! later, such as a program's log beside its executable, do no harm.

use crate::cache::Key;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

const MANIFEST: &str = ".manifest";
const OWNER_MAY_EXECUTE: u32 = 0o100;

pub(crate) fn write(folder: &Path, key: &Key) -> io::Result<()> {
    let files = files_under(folder)?;
    let names: Vec<_> = files.iter().filter_map(|file| file.strip_prefix(folder).ok()).collect();
    let mut manifest = digest(folder, key, &names)?.into_bytes();
    for name in names {
        manifest.push(0);
        manifest.extend(name.as_os_str().as_bytes());
    }
    std::fs::write(folder.join(MANIFEST), manifest)
}

pub(crate) fn is_intact(folder: &Path, key: &Key) -> bool {
    let Ok(manifest) = std::fs::read(folder.join(MANIFEST)) else { return false };
    let mut fields = manifest.split(|&byte| byte == 0);
    let recorded = fields.next().unwrap_or_default();
    let names: Vec<_> = fields.map(|name| Path::new(OsStr::from_bytes(name))).collect();
    digest(folder, key, &names).is_ok_and(|digest| digest.as_bytes() == recorded)
}

/// At any depth. Links are not followed.
pub(crate) fn files_under(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in std::fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            files.extend(files_under(&entry.path())?);
        } else {
            files.push(entry.path());
        }
    }
    Ok(files)
}

fn digest(folder: &Path, key: &Key, names: &[&Path]) -> io::Result<String> {
    let mut digest = key.clone().with_names(names);
    for name in names {
        let path = folder.join(name);
        let metadata = path.symlink_metadata()?;
        if metadata.is_symlink() {
            digest = digest.with_names([path.read_link()?]);
        } else {
            let may_execute = metadata.permissions().mode() & OWNER_MAY_EXECUTE;
            digest = digest.with(may_execute.to_le_bytes()).with_content(&path)?;
        }
    }
    Ok(digest.name())
}
