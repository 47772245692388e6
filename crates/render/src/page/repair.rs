//! A repair in the forms that can be taken away: the lines that it changes, and a patch.

use serde::Serialize;
use similar::{ChangeTag, TextDiff};
use std::path::Path;
use warpsight_report::{Fix, Report};

const CONTEXT_SHOWN: usize = 1;
const CONTEXT_IN_PATCH: usize = 3;

#[derive(Serialize)]
pub struct Repair {
    hunks: Vec<Hunk>,
    /// `None` if it would change a line of which the report lacks some bytes, or if `tune` may have edited the text.
    patch: Option<String>,
    /// Where `patch -p1` or `git apply` takes it.
    folder: String,
}

#[derive(Serialize)]
struct Hunk {
    file: String,
    rows: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    change: Change,
    /// Its number after the repair. A removed line has its old one.
    line: u32,
    text: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Change {
    Kept,
    Removed,
    Added,
}

impl Repair {
    pub fn of(report: &Report, fix: &Fix) -> Option<Repair> {
        let files = crate::repair::by_file(report, fix);
        let paths: Vec<_> = files.iter().map(|(_, edits)| Path::new(&edits[0].file)).collect();
        let mut folders = paths.first()?.ancestors().skip(1);
        let folder = folders.find(|folder| paths.iter().all(|path| path.starts_with(folder))).unwrap_or(Path::new(""));
        let mut hunks = Vec::new();
        let mut patch = String::new();
        for ((old, edits), path) in files.into_iter().zip(&paths) {
            let mut new = old.to_owned();
            for edit in edits.iter().rev() {
                new.replace_range(edit.start..edit.end, &edit.text);
            }
            let diff = TextDiff::from_lines(old, &new);
            hunks.extend(shown_hunks(&diff).map(|rows| Hunk { file: edits[0].file.clone(), rows }));
            patch += &file_patch(&diff, path.strip_prefix(folder).unwrap_or(path));
        }
        Some(Repair {
            hunks,
            patch: Some(patch).filter(|patch| !lacks_bytes(patch) && report.tuning.is_none()),
            folder: folder.display().to_string(),
        })
    }

    /// Each one's file, number and text.
    pub fn added_lines(&self) -> impl Iterator<Item = (&str, u32, &str)> {
        self.hunks.iter().flat_map(|hunk| {
            let added = hunk.rows.iter().filter(|row| row.change == Change::Added);
            added.map(|row| (&*hunk.file, row.line, &*row.text))
        })
    }
}

fn shown_hunks<'a>(diff: &'a TextDiff<'a, 'a, 'a, str>) -> impl Iterator<Item = Vec<Row>> {
    let row = |change: similar::Change<&str>| Row {
        change: match change.tag() {
            ChangeTag::Equal => Change::Kept,
            ChangeTag::Delete => Change::Removed,
            ChangeTag::Insert => Change::Added,
        },
        line: change.new_index().or(change.old_index()).map_or(0, |index| index as u32 + 1),
        text: change.value().trim_end_matches(['\r', '\n']).into(),
    };
    let groups = diff.grouped_ops(CONTEXT_SHOWN).into_iter();
    groups.map(move |group| group.iter().flat_map(|operation| diff.iter_changes(operation)).map(row).collect())
}

/// Bytes that were not UTF-8, as in a Latin-1 comment, are not in the report, so such a line would not match.
fn lacks_bytes(text: &str) -> bool {
    text.contains(char::REPLACEMENT_CHARACTER)
}

/// With as much context as the report has intact.
fn file_patch<'a>(diff: &'a TextDiff<'a, 'a, 'a, str>, path: &Path) -> String {
    // The tab ends a name that has spaces.
    let [old_name, new_name] = ["a", "b"].map(|side| format!("{side}/{}\t", path.display()));
    let with_context = |lines| diff.unified_diff().context_radius(lines).header(&old_name, &new_name).to_string();
    let intact = (1..=CONTEXT_IN_PATCH).rev().map(with_context).find(|patch| !lacks_bytes(patch));
    intact.unwrap_or_else(|| with_context(0))
}

#[cfg(test)]
mod tests {
    use super::*;
    use warpsight_report::{Edit, Safety};

    fn patch(text: &str) -> Option<String> {
        patch_in(Report::default(), text)
    }

    fn patch_in(report: Report, text: &str) -> Option<String> {
        let file = "/my code/é.cu";
        let report = Report { sources: [(file.into(), text.into())].into(), ..report };
        let start = text.find("32").unwrap();
        let edit = Edit { file: file.into(), start, end: start + 2, text: "33".into() };
        Repair::of(&report, &Fix { safety: Safety::Safe, edits: vec![edit], moved: Vec::new(), assumes: None })?.patch
    }

    #[test]
    fn a_patch_keeps_line_endings_and_avoids_lines_that_it_does_not_know() {
        let header = "--- a/é.cu\t\n+++ b/é.cu\t\n";
        assert_eq!(patch("a\r\n[32]\r\n"), Some(format!("{header}@@ -1,2 +1,2 @@\n a\r\n-[32]\r\n+[33]\r\n")));
        assert_eq!(patch("// \u{fffd}\n[32]\n"), Some(format!("{header}@@ -2 +2 @@\n-[32]\n+[33]\n")));
        assert_eq!(patch("[32] // \u{fffd}\n"), None);
    }

    #[test]
    fn a_tuned_variant_has_no_patch() {
        assert_eq!(patch_in(Report { tuning: Some(Default::default()), ..Report::default() }, "[32]\n"), None);
    }
}
