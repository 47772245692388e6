//! Findings as a compiler would print them.

use crate::names::ShortNames;
use crate::{printable, short_path};
use annotate_snippets::{AnnotationKind, Group, Level, Origin, Patch, Renderer, Snippet};
use std::ops::Range;
use warpsight_report::words::counted;
use warpsight_report::{Finding, Gain, Gap, Location, Report, Severity};

pub fn finding(report: &Report, names: &ShortNames, finding: &Finding) -> String {
    let level = match finding.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let message = with_short_names(report, names, &finding.message);
    let title = Group::with_title(level.primary_title(&message).id(&finding.kind));
    let kernel = finding.kernel.as_ref().and_then(|name| report.kernels.iter().find(|it| it.kernel == *name));
    let context = [
        kernel.map(|kernel| format!("in `{}`", names.get(&kernel.kernel))),
        (finding.count > 1).then(|| counted(finding.count, "time")),
        finding.gain.map(|it| gain(report, finding, it)),
    ];
    let context = context.into_iter().flatten().collect::<Vec<_>>().join(", ");
    let notes = finding.notes.iter().chain([&context]).filter(|note| !note.is_empty());
    let notes =
        notes.map(|note| Level::NOTE.no_name().message(note.lines().map(printable).collect::<Vec<_>>().join("\n")));
    let mut groups = vec![located(title, report, &finding.locations).elements(notes)];
    if let Some(help) = &finding.help {
        let mut group = Group::with_title(Level::HELP.secondary_title(printable(help)));
        for edits in finding.fix.iter().flat_map(|fix| fix.edits.chunk_by(|a, b| a.file == b.file)) {
            let Some(text) = report.sources.get(&edits[0].file) else { continue };
            let patches = edits.iter().filter(|edit| text.get(edit.start..edit.end).is_some());
            let patches = patches.map(|edit| Patch::new(edit.start..edit.end, &edit.text));
            group = group.element(Snippet::source(text).path(short_path(&edits[0].file)).patches(patches));
        }
        groups.push(group);
    }
    Renderer::styled().render(&groups)
}

/// A message quotes a kernel's name whole, and that can be thousands of characters.
pub fn with_short_names(report: &Report, names: &ShortNames, message: &str) -> String {
    let mut message = message.to_owned();
    for kernel in &report.kernels {
        let short = names.get(&kernel.kernel);
        if short.len() < kernel.name.len() {
            message = message.replace(&format!("`{}`", kernel.name), &format!("`{short}`"));
        }
    }
    message
}

pub fn gain(report: &Report, finding: &Finding, gain: Gain) -> String {
    let how = if report.is_measured_alone() { "estimated" } else { "modelled" };
    let whole = if finding.kernel.is_some() { "its time" } else { "the run's time on the GPU and in CUDA's calls" };
    match 100.0 * gain.share {
        ..1.0 => format!("{how} gain under 1%"),
        percent => format!("{how} gain about {percent:.0}% of {whole}"),
    }
}

pub fn gap(report: &Report, gap: &Gap) -> String {
    let title = Group::with_title(Level::WARNING.with_name("unsupported").primary_title(&gap.message));
    let note = Level::NOTE.no_name().message("this is a gap in warpsight, not a bug in your program");
    Renderer::styled().render(&[located(title, report, &gap.locations).element(note)])
}

fn located<'a>(mut group: Group<'a>, report: &'a Report, locations: &'a [Location]) -> Group<'a> {
    for in_file in locations.chunk_by(|a, b| a.file == b.file) {
        let (path, text) = (short_path(&in_file[0].file), report.sources.get(&in_file[0].file).map_or("", |text| text));
        let annotations: Vec<_> = (in_file.iter())
            .filter_map(|at| {
                let kind =
                    if std::ptr::eq(at, &locations[0]) { AnnotationKind::Primary } else { AnnotationKind::Context };
                Some(kind.span(span(text, at)?).label(Some(&*at.label).filter(|label| !label.is_empty())))
            })
            .collect();
        group = match annotations.is_empty() {
            true => group.element(Origin::path(path).line(in_file[0].line as usize)),
            false => group.element(Snippet::source(text).path(path).annotations(annotations)),
        };
    }
    group
}

/// The location's columns, or else its line without the space around it.
fn span(text: &str, at: &Location) -> Option<Range<usize>> {
    let line = text.lines().nth(at.line.checked_sub(1)? as usize)?;
    let columns = at.columns.and_then(|(start, end)| line.get(start as usize..end as usize));
    let part = columns.unwrap_or(line.trim());
    let start = part.as_ptr() as usize - text.as_ptr() as usize;
    Some(start..start + part.len())
}
