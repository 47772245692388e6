//! The user's files with some repairs made, kept apart from the files themselves.

use crate::rewrite::{self, Change};
use anyhow::{Context, Result};
use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use warpsight_report::Edit;
use warpsight_toolchain::Job;

#[derive(Clone)]
pub struct Draft {
    /// Copies lie under here at their whole paths, so that they include each other as the originals do.
    root: PathBuf,
    files: BTreeMap<PathBuf, File>,
}

#[derive(Clone)]
struct File {
    original: Vec<u8>,
    current: Vec<u8>,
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
    pub fn new(root: &Path, files: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Draft> {
        let mut draft = Draft { root: root.canonicalize()?, files: BTreeMap::new() };
        files.into_iter().try_for_each(|path| draft.add(path.as_ref()))?;
        Ok(draft)
    }

    pub fn add(&mut self, path: &Path) -> Result<()> {
        let original = std::fs::read(path).with_context(|| format!("can't read {}", path.display()))?;
        self.files.entry(path.canonicalize()?).or_insert(File { current: original.clone(), original });
        Ok(())
    }

    fn copy_of(&self, path: &Path) -> PathBuf {
        self.root.join(path.strip_prefix("/").unwrap_or(path))
    }

    /// The user's file that a report means, which may have named its copy.
    pub fn original_of(&self, file: &str) -> PathBuf {
        let path = Path::new(file).canonicalize().unwrap_or(file.into());
        path.strip_prefix(&self.root).map_or(path.clone(), |rest| Path::new("/").join(rest))
    }

    /// `None` unless the edits, which are in order, were made for the text that we have.
    pub fn with(&self, edits: &[Edit], texts: &BTreeMap<String, String>) -> Option<Draft> {
        let mut draft = self.clone();
        for edit in edits.iter().rev() {
            let path = self.original_of(&edit.file);
            let file = self.files.get(&path)?;
            if *texts.get(&edit.file)? != warpsight_source::text_of(&file.current) {
                return None;
            }
            let range = byte_offset(&file.current, edit.start)..byte_offset(&file.current, edit.end);
            draft.files.get_mut(&path)?.current.splice(range, file.with_own_line_ends(&edit.text).bytes());
        }
        Some(draft)
    }

    /// Writes the copies, and returns the job that builds them.
    pub fn job(&self, original: &Job) -> Result<Job> {
        let mut job = Job { inputs: Vec::new(), flags: Vec::new(), ..original.clone() };
        let mut folders = std::collections::BTreeSet::new();
        for (path, file) in &self.files {
            let copy = self.copy_of(path);
            std::fs::create_dir_all(copy.parent().unwrap_or(&self.root))?;
            std::fs::write(copy, &file.current)?;
            folders.extend(path.parent());
        }
        for input in &original.inputs {
            job.inputs.push(self.copy_of(&input.canonicalize()?));
        }
        // A changed header must be found before its original, and an unchanged one must be found at all.
        let changed =
            self.files.iter().filter(|(_, file)| file.current != file.original).filter_map(|(path, _)| path.parent());
        job.flags.extend(changed.flat_map(|folder| ["-I".into(), self.copy_of(folder).into()]));
        job.flags.extend(
            original.flags.iter().cloned().chain(folders.into_iter().flat_map(|folder| ["-I".into(), folder.into()])),
        );
        Ok(job)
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

    #[test]
    fn an_edit_keeps_other_bytes_and_a_changed_file_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let (path, bytes) = (folder.path().join("a.cu"), b"// caf\xe9\r\nx[32];\r\n");
        std::fs::write(&path, bytes).unwrap();
        let (file, text) = (path.display().to_string(), String::from_utf8_lossy(bytes).into_owned());
        let start = text.find("32").unwrap();
        let edit = Edit { file: file.clone(), start, end: start + 2, text: "33".into() };
        let draft = Draft::new(&std::env::temp_dir().join("."), [&path]).unwrap();
        let draft = Draft { root: "/nowhere".into(), ..draft }.with(&[edit], &[(file, text)].into()).unwrap();
        draft.write().unwrap();
        assert_eq!(std::fs::read(&path).unwrap(), b"// caf\xe9\r\nx[33];\r\n");
        assert!(format!("{:#}", draft.write().unwrap_err()).contains("has changed meanwhile"));
    }
}
