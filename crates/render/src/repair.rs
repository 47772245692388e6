//! A repair's edits, with the texts that they apply to.

use warpsight_report::{Edit, Fix, Report};

/// Each file's text, and its edits. There are none if an edit does not fit the report's sources.
pub fn by_file<'a>(report: &'a Report, fix: &'a Fix) -> Vec<(&'a str, &'a [Edit])> {
    let files = fix.edits.chunk_by(|a, b| a.file == b.file).map(|edits| {
        let text = report.sources.get(&edits[0].file)?;
        let fit = edits.iter().all(|edit| text.get(edit.start..edit.end).is_some());
        (fit && edits.is_sorted_by(|a, b| a.end <= b.start)).then_some((&**text, edits))
    });
    files.collect::<Option<_>>().unwrap_or_default()
}
