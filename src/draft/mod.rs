//! The user's files with some edits made, kept apart from the files themselves.

mod includes;
mod rewrite;

use anyhow::{Context, Result};
use includes::{SearchFlag, search_flags};
use rewrite::Change;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use warpsight_report::{Edit, Report};
use warpsight_toolchain::Job as Build;

/// The last part of every draft's root.
const MIRROR: &str = "warpsight-mirror";

#[derive(Clone)]
pub struct Draft {
    /// Copies lie under here at their whole paths, so that they include each other as the originals do.
    root: PathBuf,
    /// The sources and all the headers that they include, by their canonical paths.
    files: BTreeMap<PathBuf, File>,
    /// The paths by which they are included, which may lead through links and `..`.
    spellings: BTreeSet<PathBuf>,
}

#[derive(Clone)]
struct File {
    original: Vec<u8>,
    current: Vec<u8>,
    /// In the order in which they were made.
    edits: Vec<Edit>,
}

/// The user's file that a path means, which may be that of a copy.
pub fn original_of(file: &str) -> PathBuf {
    let path = Path::new(file).canonicalize().unwrap_or(file.into());
    let root = path.ancestors().find(|folder| folder.ends_with(MIRROR));
    root.and_then(|root| path.strip_prefix(root).ok()).map_or(path.clone(), |rest| Path::new("/").join(rest))
}

/// Where an offset in the text of these bytes lies in the bytes. They differ where bytes are not UTF-8.
fn byte_offset(bytes: &[u8], mut in_text: usize) -> usize {
    let mut in_bytes = 0;
    for chunk in bytes.utf8_chunks() {
        if in_text <= chunk.valid().len() {
            break;
        }
        in_text = in_text.saturating_sub(chunk.valid().len() + char::REPLACEMENT_CHARACTER.len_utf8());
        in_bytes += chunk.valid().len() + chunk.invalid().len();
    }
    (in_bytes + in_text).min(bytes.len())
}

impl Draft {
    pub fn new(folder: &Path, build: &Build) -> Result<Draft> {
        let root = folder.canonicalize()?.join(MIRROR);
        let mut draft = Draft { root, files: BTreeMap::new(), spellings: BTreeSet::new() };
        for path in includes::reached_by(build)? {
            draft.add(&path)?;
        }
        Ok(draft)
    }

    pub fn add(&mut self, path: &Path) -> Result<()> {
        let original = std::fs::read(path).with_context(|| format!("can't read {}", path.display()))?;
        let file = File { current: original.clone(), original, edits: Vec::new() };
        self.files.entry(path.canonicalize()?).or_insert(file);
        self.spellings.insert(std::path::absolute(path)?);
        Ok(())
    }

    /// The same, with copies of its own.
    pub fn in_subfolder(&self, name: &str) -> Draft {
        Draft { root: self.root.with_file_name(name).join(MIRROR), ..self.clone() }
    }

    /// By path, as a report has them.
    pub fn texts(&self) -> BTreeMap<String, String> {
        let text = |(path, file): (&PathBuf, &File)| {
            (path.to_string_lossy().into_owned(), warpsight_source::text_of(&file.current))
        };
        self.files.iter().map(text).collect()
    }

    fn copy_of(&self, path: &Path) -> PathBuf {
        self.root.join(path.strip_prefix("/").unwrap_or(path))
    }

    /// Where an edit begins in the user's own file. Earlier edits do not move that.
    pub fn origin_of(&self, edit: &Edit) -> (PathBuf, usize) {
        let path = original_of(&edit.file);
        let earlier = self.files.get(&path).into_iter().flat_map(|file| &file.edits);
        let offset = earlier.rev().fold(edit.start, |offset, earlier| {
            let new_end = earlier.start + earlier.text.len();
            if offset > new_end { offset - new_end + earlier.end } else { offset.min(earlier.start) }
        });
        (path, offset)
    }

    /// `None` unless the edits were made for the text that we have.
    pub fn with(&self, edits: &[Edit], texts: &BTreeMap<String, String>) -> Option<Draft> {
        let mut edits = Vec::from_iter(edits);
        edits.sort_by_key(|edit| (edit.start, edit.end));
        let mut draft = self.clone();
        for edit in edits.into_iter().rev() {
            let path = original_of(&edit.file);
            let file = self.files.get(&path)?;
            if *texts.get(&edit.file)? != warpsight_source::text_of(&file.current) {
                return None;
            }
            let range = byte_offset(&file.current, edit.start)..byte_offset(&file.current, edit.end);
            let edited = draft.files.get_mut(&path)?;
            edited.current.get(range.clone())?;
            edited.current.splice(range, file.with_own_line_ends(&edit.text).bytes());
            edited.edits.push(edit.clone());
        }
        Some(draft)
    }

    /// Writes the copies, and returns what builds them.
    pub fn build(&self, original: &Build) -> Result<Build> {
        if self.changed().next().is_none() {
            return Ok(original.clone());
        }
        self.write_copies()?;
        let mut inputs = Vec::new();
        for input in &original.inputs {
            let path = input.canonicalize()?;
            inputs.push(if self.files.contains_key(&path) { self.copy_of(&path) } else { path });
        }
        let mut flags = self.flags(original);
        if !original.has_fortran() {
            flags.extend(self.flag_for_file_macro());
            // Each version would repeat the same warnings. They stay on where they can fail the user's build.
            let are_warnings_errors = flags.iter().any(|flag| flag.to_string_lossy().contains("Werror"));
            flags.extend((!are_warnings_errors).then(|| "-w".into()));
        }
        Ok(Build { inputs, flags, ..original.clone() })
    }

    /// Makes `__FILE__` name the original, as a program may print it or find its data by it. nvcc passes the flag
    /// through a shell, so an unusual temporary folder goes without.
    fn flag_for_file_macro(&self) -> Option<OsString> {
        let is_plain = |root: &&str| root.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c));
        let root = self.root.to_str().filter(is_plain)?;
        Some(format!("-Xcompiler=-fmacro-prefix-map={root}=").into())
    }

    fn write_copies(&self) -> Result<()> {
        for path in self.spellings.iter().flat_map(|spelling| spelling.ancestors()) {
            let target = path.canonicalize()?;
            if target.is_dir() {
                std::fs::create_dir_all(self.copy_of(&target))?;
            }
            if let (true, Some(parent), Some(name)) = (path.is_symlink(), path.parent(), path.file_name()) {
                let folder = self.copy_of(&parent.canonicalize()?);
                std::fs::create_dir_all(&folder)?;
                if !folder.join(name).is_symlink() {
                    std::os::unix::fs::symlink(self.copy_of(&target), folder.join(name))?;
                }
            }
        }
        for (path, file) in &self.files {
            let copy = self.copy_of(path);
            std::fs::create_dir_all(copy.parent().unwrap_or(&self.root))?;
            std::fs::write(copy, &file.current)?;
        }
        Ok(())
    }

    /// A copy must be found before its original, and a header that has no copy must be found at all.
    fn flags(&self, original: &Build) -> Vec<OsString> {
        let mut users = original.flags.clone();
        let mut copied_folders = Vec::new();
        for SearchFlag { path, is_forced_header, index } in search_flags(&original.flags) {
            let Ok(path) = path.canonicalize() else { continue };
            if !is_forced_header {
                copied_folders.push(self.copy_of(&path));
            } else if self.files.contains_key(&path) {
                users[index] = self.copy_of(&path).into();
            }
        }
        let inputs = original.inputs.iter().filter_map(|input| input.canonicalize().ok());
        let edited = self.changed().map(|(path, _)| path.clone());
        let own_folders: BTreeSet<_> = inputs.chain(edited).filter_map(|path| Some(path.parent()?.into())).collect();
        let searched = |folder: PathBuf| [OsString::from("-I"), folder.into()];
        let first = copied_folders.into_iter().flat_map(searched);
        first.chain(users).chain(own_folders.into_iter().flat_map(searched)).collect()
    }

    /// An edited file whose original got into the build all the same, as through an absolute `#include`.
    pub fn bypassed_in(&self, report: &Report) -> Option<PathBuf> {
        let mut built = report.sources.keys().filter_map(|file| Path::new(file).canonicalize().ok());
        built.find(|path| self.changed().any(|(changed, _)| changed == path))
    }

    /// Makes a report on the copies name the user's files. Its texts stay those of the copies.
    pub fn with_original_paths(&self, report: &Report) -> Result<Report> {
        let root = serde_json::to_string(&self.root.to_string_lossy())?;
        let json = serde_json::to_string(report)?.replace(&root[1..root.len() - 1], "");
        Ok(serde_json::from_str(&json)?)
    }

    fn changed(&self) -> impl Iterator<Item = (&PathBuf, &File)> {
        self.files.iter().filter(|(_, file)| file.current != file.original)
    }

    /// A unified diff, in the files' own bytes.
    pub fn diff(&self) -> Result<Vec<u8>> {
        let here = std::env::current_dir()?;
        let diffs = self.changed().map(|(path, file)| file.diff(path.strip_prefix(&here).unwrap_or(path)));
        Ok(diffs.flatten().collect())
    }

    /// Changes the user's files, unless any of them is read-only or has changed since it was read.
    pub fn write(&self) -> Result<()> {
        let changes = self.changed().map(|(path, file)| Change { path, old: &file.original, new: &file.current });
        rewrite::apply(&changes.collect::<Vec<_>>())
    }
}

impl File {
    /// `similar`'s own text would replace bytes that are not UTF-8, and end lines at a lone CR, which `patch` does not.
    fn diff(&self, name: &Path) -> Vec<u8> {
        let name = name.as_os_str().as_bytes();
        // `patch` takes a name with spaces only up to a tab.
        let end: &[u8] = if name.contains(&b' ') { b"\t\n" } else { b"\n" };
        let mut text = [b"--- ", name, end, b"+++ ", name, end].concat();
        let [old, new] = [&self.original, &self.current]
            .map(|bytes| bytes.split_inclusive(|&byte| byte == b'\n').collect::<Vec<_>>());
        let diff = similar::TextDiff::from_slices(&old, &new);
        for hunk in diff.unified_diff().iter_hunks() {
            text.extend(format!("{}\n", hunk.header()).bytes());
            for change in hunk.iter_changes() {
                text.extend(change.tag().to_string().bytes());
                text.extend(change.value());
                if !change.value().ends_with(b"\n") {
                    text.extend(b"\n\\ No newline at end of file\n");
                }
            }
        }
        text
    }

    /// New text, with a CR for each LF if that is how this file's lines end.
    fn with_own_line_ends(&self, text: &str) -> String {
        let has_only_cr = self.original.contains(&b'\r') && !self.original.contains(&b'\n');
        if has_only_cr { text.replace('\n', "\r") } else { text.into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first file is the input.
    fn project(files: &[(&str, &[u8])]) -> (tempfile::TempDir, Build) {
        let folder = tempfile::tempdir().unwrap();
        for (name, bytes) in files {
            let path = folder.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, bytes).unwrap();
        }
        let build = Build { inputs: vec![folder.path().join(files[0].0)], flags: Vec::new(), architecture: 90 };
        (folder, build)
    }

    fn replacing(draft: &Draft, old: &str, new: &str) -> Edit {
        let (file, text) = draft.texts().into_iter().find(|(_, text)| text.contains(old)).unwrap();
        let start = text.find(old).unwrap();
        Edit { file, start, end: start + old.len(), text: new.into() }
    }

    fn edited(draft: &Draft, old: &str, new: &str) -> Draft {
        draft.with(&[replacing(draft, old, new)], &draft.texts()).unwrap()
    }

    #[test]
    fn an_edit_keeps_other_bytes_and_a_changed_file_is_refused() {
        let (_folder, build) = project(&[("a.cu", b"// caf\xe9\r\nx[32];\r\n")]);
        let copies = tempfile::tempdir().unwrap();
        let draft = edited(&Draft::new(copies.path(), &build).unwrap(), "32", "33");
        draft.write().unwrap();
        assert_eq!(std::fs::read(&build.inputs[0]).unwrap(), b"// caf\xe9\r\nx[33];\r\n");
        assert!(format!("{:#}", draft.write().unwrap_err()).contains("has changed meanwhile"));
    }

    #[test]
    fn an_edits_origin_does_not_move() {
        let (_folder, build) = project(&[("a.cu", b"x[32]; y[64];")]);
        let copies = tempfile::tempdir().unwrap();
        let before = Draft::new(copies.path(), &build).unwrap();
        let after = edited(&before, "32", "32 + 1");
        assert_eq!(after.origin_of(&replacing(&after, "64", "")), before.origin_of(&replacing(&before, "64", "")));
    }

    #[test]
    fn the_copies_include_each_other_through_headers_links_and_flags() {
        let (folder, mut build) = project(&[
            ("src/main.cu", b"#include \"../lib/all.h\"\n#include <stdio.h>"),
            ("shared/all.h", b"\xef\xbb\xbf #  include <deep/tile.h>\r\n#include \"all.h\"\r\n"),
            ("include/deep/tile.h", b"x[32];"),
        ]);
        std::os::unix::fs::symlink("shared", folder.path().join("lib")).unwrap();
        build.flags = vec![format!("-I{}/include", folder.path().display()).into()];
        let copies = tempfile::tempdir().unwrap();
        let copy = edited(&Draft::new(copies.path(), &build).unwrap(), "32", "33").build(&build).unwrap();

        let reached = includes::reached_by(&copy).unwrap();
        let root = copies.path().canonicalize().unwrap();
        assert!(reached.iter().all(|path| path.canonicalize().unwrap().starts_with(&root)), "{reached:?}");
        let tile = reached.iter().find(|path| path.ends_with("tile.h")).unwrap();
        assert_eq!(std::fs::read(tile).unwrap(), b"x[33];");
        let original = folder.path().join("include/deep/tile.h").canonicalize().unwrap();
        assert_eq!(original_of(tile.to_str().unwrap()), original);
    }
}
