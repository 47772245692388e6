//! Findings as SARIF 2.1.0, for code-scanning services and editors.

use crate::{Manual, findings, repair};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::collections::BTreeSet;
use std::path::Path;
use warpsight_report::words::place;
use warpsight_report::{Edit, Exit, Finding, Gap, Kernel, Location, Racer, Report, Safety};

const SCHEMA: &str = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const ROOT: &str = "%SRCROOT%";
const ESCAPED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// Paths under `root` are written relative to it, which is how services match them to a repository's files.
pub fn sarif(report: &Report, manual: Manual, root: &Path) -> String {
    let writer = Writer { report, root };
    let kinds: BTreeSet<_> = report.findings.iter().map(|finding| &*finding.kind).collect();
    let rules: Vec<_> = kinds.into_iter().map(|kind| rule(kind, manual(kind).as_deref().unwrap_or(kind))).collect();
    let mut notifications: Vec<_> = report.gaps.iter().map(|gap| writer.notification(gap)).collect();
    notifications.extend(report.shortfall().map(|why| {
        writer.notification(&Gap { message: format!("results may be missing, as the run {why}"), ..Gap::default() })
    }));
    // GitHub drops every result of a run that failed. A gap or the program's crash is no failure of the tool's.
    let was_interrupted = matches!(report.exit, Exit::Signal(SIGINT | SIGTERM | SIGHUP));
    let run = json!({
        "tool": {"driver": {"name": "warpsight", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
        "originalUriBaseIds": {ROOT: {"uri": format!("file://{}", uri(&root.join("")))}},
        "columnKind": "utf16CodeUnits",
        "invocations": [{"executionSuccessful": !was_interrupted, "toolExecutionNotifications": notifications}],
        "results": report.findings.iter().map(|finding| writer.result(finding)).collect::<Vec<_>>(),
    });
    format!("{:#}\n", json!({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}))
}

fn rule(kind: &str, page: &str) -> Value {
    let opening = page.split("\n\n").next().unwrap_or_default().replace('\n', " ");
    json!({
        "id": kind,
        "shortDescription": {"text": opening.split_inclusive(". ").next().unwrap_or_default().trim_end()},
        "fullDescription": {"text": opening},
        "help": {"text": page, "markdown": page},
    })
}

fn uri(path: &Path) -> String {
    utf8_percent_encode(&path.to_string_lossy(), ESCAPED_IN_PATHS).to_string()
}

/// In a message, brackets would make a link and braces a placeholder.
fn escaped(text: &str) -> String {
    text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}")
}

fn message(text: &str) -> Value {
    json!({"text": escaped(text)})
}

/// Services show a related location only where the message links to it.
fn link(id: usize, at: &Location) -> String {
    let label = if at.label.is_empty() { "see also" } else { &at.label };
    format!("[{}]({id})", escaped(&format!("{}: {label}", place(&at.file, at.line))))
}

/// Its locations after the first. Where a line races with itself, the other thread is at that line too.
fn related(finding: &Finding) -> Vec<Location> {
    let mut related: Vec<_> = finding.locations.iter().skip(1).cloned().collect();
    if let [_, Racer { thread, at: Some(at) }] = &finding.racers[..] {
        let is_at = |known: &Location| (&known.file, known.line) == (&at.file, at.line);
        let is_one_line = finding.racers.iter().all(|racer| racer.at.as_ref().is_some_and(is_at));
        if is_one_line && !related.iter().any(is_at) {
            related.push(Location { label: format!("{} by {thread}", at.label), ..at.clone() });
        }
    }
    related
}

/// The line and column, from 1, that follow some text. A byte-order mark takes no column.
fn position(before: &str) -> (usize, usize) {
    let line = before.rsplit('\n').next().unwrap_or_default().trim_start_matches('\u{feff}');
    (before.matches('\n').count() + 1, line.encode_utf16().count() + 1)
}

struct Writer<'a> {
    report: &'a Report,
    root: &'a Path,
}

impl Writer<'_> {
    fn result(&self, finding: &Finding) -> Value {
        let kernel = self.report.kernels.iter().find(|it| Some(&it.kernel) == finding.kernel.as_ref());
        let heading = kernel.map_or(finding.message.clone(), |it| format!("{} (in `{}`)", finding.message, it.name));
        let help = finding.help.as_ref().map(|help| format!("help: {help}"));
        let text = [heading]
            .into_iter()
            .chain(finding.notes.clone())
            .chain(finding.gain.map(|it| findings::gain(self.report, finding, it)))
            .chain(help);
        let related = related(finding);
        let links = (1..).zip(&related).map(|(id, at)| link(id, at));
        let lines: Vec<_> = text.map(|line| escaped(&line)).chain(links).collect();
        let main = finding.locations.first().cloned().unwrap_or_else(|| self.place_for_whole(kernel));
        json!({
            "ruleId": finding.kind,
            "level": finding.severity,
            "message": {"text": lines.join("\n")},
            "locations": [self.location(0, &main)],
            "relatedLocations": (1..).zip(&related).map(|(id, at)| self.location(id, at)).collect::<Vec<_>>(),
            "occurrenceCount": finding.count.max(1),
            "fixes": self.fix(finding).as_slice(),
        })
    }

    /// Services refuse a result with no place, so one about a whole kernel or run names where that starts.
    fn place_for_whole(&self, kernel: Option<&Kernel>) -> Location {
        let lines = kernel.into_iter().flat_map(|kernel| &kernel.lines);
        let kernels_first = lines.filter_map(|line| Some(Location::new(line.file.as_ref()?, line.line?, ""))).min();
        let program = Some(&self.report.program).filter(|program| !program.is_empty());
        let file = program.or(self.report.sources.keys().next()).map_or("program", String::as_str);
        kernels_first.unwrap_or_else(|| Location::new(file, 1, ""))
    }

    fn notification(&self, gap: &Gap) -> Value {
        let locations: Vec<_> = (0..).zip(&gap.locations).map(|(id, at)| self.location(id, at)).collect();
        json!({"level": "warning", "message": message(&gap.message), "locations": locations})
    }

    fn artifact(&self, file: &str) -> Value {
        match Path::new(file).strip_prefix(self.root).unwrap_or(Path::new(file)) {
            path if path.is_absolute() => json!({"uri": format!("file://{}", uri(path))}),
            path => json!({"uri": uri(path), "uriBaseId": ROOT}),
        }
    }

    fn location(&self, id: usize, at: &Location) -> Value {
        let mut region = json!({"startLine": at.line.max(1)});
        if let Some((line, (start, end))) = self.report.source_line(&at.file, at.line).zip(at.columns)
            && line.get(start as usize..end as usize).is_some()
        {
            region["startColumn"] = position(&line[..start as usize]).1.into();
            region["endColumn"] = position(&line[..end as usize]).1.into();
        }
        let mut location =
            json!({"id": id, "physicalLocation": {"artifactLocation": self.artifact(&at.file), "region": region}});
        if !at.label.is_empty() {
            location["message"] = message(&at.label);
        }
        location
    }

    /// Editors apply these at a click, so a repair that needs a person to finish it is left out.
    fn fix(&self, finding: &Finding) -> Option<Value> {
        let fix = finding.fix.as_ref().filter(|fix| fix.safety != Safety::DisplayOnly)?;
        let change = |(text, edits): (&str, &[Edit])| {
            let replacement = |edit: &Edit| {
                let [from, to] = [edit.start, edit.end].map(|at| position(&text[..at]));
                let region = json!({"startLine": from.0, "startColumn": from.1, "endLine": to.0, "endColumn": to.1});
                json!({"deletedRegion": region, "insertedContent": {"text": edit.text}})
            };
            let replacements: Vec<_> = edits.iter().map(replacement).collect();
            json!({"artifactLocation": self.artifact(&edits[0].file), "replacements": replacements})
        };
        let changes: Vec<_> = repair::by_file(self.report, fix).into_iter().map(change).collect();
        let rounding = if fix.safety == Safety::ChangesRounding { " (changes rounding)" } else { "" };
        let description = message(&format!("{}{rounding}", finding.help.as_ref().unwrap_or(&finding.kind)));
        (!changes.is_empty()).then(|| json!({"description": description, "artifactChanges": changes}))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use warpsight_report::Fix;

    #[test]
    fn paths_columns_and_brackets_survive() {
        let (file, text) = ("/my repo/é #1.cu", "\u{feff}/*é𝛼*/ a[0];\r\nb;");
        let edits = vec![Edit { file: file.into(), start: text.len() - 2, end: text.len() - 1, text: "c".into() }];
        let finding = Finding {
            message: "[a](1) {0}".into(),
            locations: vec![Location { columns: Some((14, 18)), ..Location::new(file, 1, "") }],
            fix: Some(Fix { safety: Safety::Safe, edits, moved: Vec::new(), assumes: None }),
            ..Finding::default()
        };
        let report =
            Report { findings: vec![finding], sources: [(file.into(), text.into())].into(), ..Report::default() };
        let log: Value = serde_json::from_str(&sarif(&report, &|_| None, Path::new("/my repo"))).unwrap();
        let result = &log["runs"][0]["results"][0];
        assert_eq!(result["message"]["text"], r"\[a\](1) {{0}}");
        assert_eq!(
            result["locations"][0]["physicalLocation"],
            json!({
                "artifactLocation": {"uri": "%C3%A9%20%231.cu", "uriBaseId": ROOT},
                "region": {"startLine": 1, "startColumn": 9, "endColumn": 13},
            })
        );
        assert_eq!(
            result["fixes"][0]["artifactChanges"][0]["replacements"][0]["deletedRegion"],
            json!({"startLine": 2, "startColumn": 1, "endLine": 2, "endColumn": 2})
        );
    }
}
