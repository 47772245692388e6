//! Finds the user's headers without the compiler. Conditions are ignored, so it may find more than a build reads.

use anyhow::{Context, Result};
use regex_lite::Regex;
use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use warpsight_toolchain::Job as Build;

/// Inputs that are linked as they are.
const LINKED: [&str; 3] = ["o", "a", "so"];
/// C's, and Fortran's.
const INCLUDE: &str = r#"(?im)^[ \t]*(?:#[ \t]*)?include[ \t]*(["'<])([^"'>\n]+)"#;

/// A folder of `-I`, or a file of `-include`.
pub struct SearchFlag {
    pub path: PathBuf,
    pub is_forced_header: bool,
    /// Of the word that holds the path.
    pub index: usize,
}

pub fn search_flags(flags: &[OsString]) -> Vec<SearchFlag> {
    let mut found = Vec::new();
    for (index, flag) in flags.iter().enumerate() {
        let previous = index.checked_sub(1).and_then(|previous| flags[previous].to_str());
        let after = |prefix: &&str| flag.as_bytes().strip_prefix(prefix.as_bytes());
        let (paths, is_forced_header) = match previous {
            Some("-I" | "--include-path") => (Some(flag.as_bytes()), false),
            Some("-include" | "--pre-include") => (Some(flag.as_bytes()), true),
            _ => (["--include-path=", "-I=", "-I"].iter().find_map(after), false),
        };
        // nvcc takes a list with commas.
        for path in paths.unwrap_or_default().split(|&byte| byte == b',').filter(|path| !path.is_empty()) {
            found.push(SearchFlag { path: OsStr::from_bytes(path).into(), is_forced_header, index });
        }
    }
    found
}

/// The sources and their headers, by each path that names them. Those of the system and of `-isystem` are left out.
pub fn reached_by(build: &Build) -> Result<BTreeSet<PathBuf>> {
    let include = Regex::new(INCLUDE).expect("the pattern is valid");
    let mut folders = Vec::new();
    let mut pending = Vec::new();
    for flag in search_flags(&build.flags) {
        let list = if flag.is_forced_header { &mut pending } else { &mut folders };
        list.extend(flag.path.canonicalize());
    }
    for input in &build.inputs {
        if !input.extension().is_some_and(|extension| LINKED.iter().any(|linked| extension == *linked)) {
            pending.push(input.canonicalize().with_context(|| format!("can't read {}", input.display()))?);
        }
    }

    let mut reached = BTreeSet::new();
    while let Some(path) = pending.pop() {
        let Some(own_folder) = path.parent().and_then(|folder| folder.canonicalize().ok()) else { continue };
        let Ok(bytes) = std::fs::read(&path) else { continue };
        if !reached.insert(path) {
            continue;
        }
        let text = warpsight_source::text_of(&bytes);
        for found in include.captures_iter(text.trim_start_matches('\u{feff}')) {
            let searched = (&found[1] != "<").then_some(&own_folder).into_iter().chain(&folders);
            pending.extend(searched.map(|folder| folder.join(&found[2])).find(|header| header.is_file()));
        }
    }
    Ok(reached)
}
