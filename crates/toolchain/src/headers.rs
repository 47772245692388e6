//! What a compilation depends on: the files that it included, and the places where it looked for files.
//!
//! The compiler names only the first. A new file in one of those places may hide a header, or change what
//! `__has_include` answers, so the places are worked out from the search path and the names in the text.

use crate::dependencies::{Aspect, Dependencies};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

/// A header that a file asks for.
#[derive(Debug, PartialEq, Eq)]
enum Lookup<'a> {
    /// It is looked for beside the file first.
    Quoted(&'a str),
    Angled(&'a str),
    /// `#include MACRO`
    ComputedInclude,
    /// `__has_include(MACRO)`
    ComputedTest,
}

/// `rule` is the Make rule that nvcc wrote, and `trace` what the host's preprocessor prints under `-v`.
pub(crate) fn dependencies(rule: &[u8], trace: &str, is_users: impl Fn(&Path) -> bool) -> Dependencies {
    let files = prerequisites(rule);
    let search_path = search_path(trace);
    let mut dependencies = Dependencies::default();
    dependencies.is_partial = files.is_empty() || search_path.is_empty();

    // These cover the names that macros make.
    let mut names = BTreeSet::new();
    for file in &files {
        names.extend(search_path.iter().flat_map(|folder| file.strip_prefix(folder)).map(Path::to_owned));
    }
    let mut folders = search_path;
    for file in &files {
        dependencies.add(Aspect::Content, file);
        let beside = file.parent().unwrap_or(file);
        let bytes = std::fs::read(file).unwrap_or_default();
        for lookup in String::from_utf8_lossy(&bytes).split(['\n', '\r']).flat_map(lookups) {
            match lookup {
                Lookup::Quoted(name) => {
                    dependencies.add(Aspect::Existence, deciding_path(beside, name.as_ref()));
                    names.insert(name.into());
                }
                Lookup::Angled(name) => drop(names.insert(name.into())),
                Lookup::ComputedInclude => drop(folders.insert(beside.into())),
                Lookup::ComputedTest => dependencies.is_partial |= is_users(file),
            }
        }
    }
    for folder in &folders {
        for name in &names {
            dependencies.add(Aspect::Existence, deciding_path(folder, name));
        }
    }
    dependencies
}

/// The file's path, or the first folder on the way that is missing, which stands for everything under it.
fn deciding_path(folder: &Path, name: &Path) -> PathBuf {
    let mut path = folder.to_owned();
    for component in name.components() {
        if !path.as_os_str().is_empty() && !path.exists() {
            break;
        }
        path.push(component);
    }
    path
}

/// Lines that the preprocessor skips count too, which costs only a few needless looks.
fn lookups(line: &str) -> Vec<Lookup<'_>> {
    if !line.contains("include") && !line.contains("INCLUDE") {
        return Vec::new();
    }
    let directive = line.trim_start_matches('\u{feff}').trim_start().strip_prefix('#').map(str::trim_start);
    if let Some(rest) = directive.and_then(|directive| directive.strip_prefix("include")) {
        return vec![named(rest.trim_start_matches("_next")).unwrap_or(Lookup::ComputedInclude)];
    }
    // Libraries wrap the test in macros such as `_CCCL_HAS_INCLUDE`, whose definitions ask for nothing.
    let is_definition = directive.is_some_and(|directive| directive.starts_with("define"));
    let mut found = Vec::new();
    for (at, word) in line.to_ascii_lowercase().match_indices("has_include") {
        let after = line[at + word.len()..].trim_start_matches("_next").trim_start();
        let Some(argument) = after.strip_prefix('(') else { continue };
        found.extend(named(argument).or((!is_definition).then_some(Lookup::ComputedTest)));
    }
    found
}

fn named(text: &str) -> Option<Lookup<'_>> {
    let text = text.trim_start();
    match text.strip_prefix('"') {
        Some(rest) => Some(Lookup::Quoted(rest.split_once('"')?.0)),
        None => Some(Lookup::Angled(text.strip_prefix('<')?.split_once('>')?.0)),
    }
}

/// With the folders that do not exist yet.
fn search_path(trace: &str) -> BTreeSet<PathBuf> {
    let missing = trace.lines().filter_map(|line| line.strip_prefix("ignoring nonexistent directory \""));
    let list = trace.lines().skip_while(|line| !line.ends_with("search starts here:"));
    let listed = list.take_while(|line| *line != "End of search list.").filter_map(|line| line.strip_prefix(' '));
    missing.map(|folder| folder.trim_end_matches('"')).chain(listed).map(PathBuf::from).collect()
}

/// The files in a Make rule as nvcc writes it: one to a line, with `\ ` for a space.
fn prerequisites(rule: &[u8]) -> Vec<PathBuf> {
    let files = rule.splitn(2, |&byte| byte == b':').nth(1).unwrap_or_default();
    let unescaped =
        |line: &[u8]| line.iter().copied().filter(|&byte| byte != b'\\').collect::<Vec<_>>().trim_ascii().to_vec();
    let lines = files.split(|&byte| byte == b'\n').map(unescaped).filter(|line| !line.is_empty());
    lines.map(|line| OsString::from_vec(line).into()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_may_name_paths_with_spaces() {
        let rule = "object : /my\\ files/é.cu \\\n    /usr/include/a:b.h\n";
        assert_eq!(prerequisites(rule.as_bytes()), ["/my files/é.cu", "/usr/include/a:b.h"].map(PathBuf::from));
    }

    #[test]
    fn each_way_to_ask_for_a_header_is_seen() {
        assert_eq!(lookups(" #  include_next <a/b.h> // \"c\""), [Lookup::Angled("a/b.h")]);
        assert_eq!(lookups("#include CONFIG"), [Lookup::ComputedInclude]);
        assert_eq!(
            lookups("#if defined(__has_include) && __has_include (\"é.h\") || MY_HAS_INCLUDE(NAME)"),
            [Lookup::Quoted("é.h"), Lookup::ComputedTest]
        );
        assert_eq!(lookups("#define MY_HAS_INCLUDE(name) __has_include(name)"), []);
    }
}
