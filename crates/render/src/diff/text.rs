//! A comparison for a terminal, or as Markdown for a pull request.

use super::gate::shortfall;
use super::lines::LineChange;
use super::measure::{Measure, change};
use super::{Comparison, Gate, KernelChange, Totals, kernel_name};
use crate::{BAD, BOLD, DIM, GOOD, printable, short_path};
use anstyle::Style;
use warpsight_report::words::{counted, list, number};
use warpsight_report::{Finding, Report};

const LINES_SHOWN: usize = 8;
const NAMES_SHOWN: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Terminal,
    Markdown,
}

struct Writer {
    format: Format,
    text: String,
}

impl Comparison<'_> {
    pub fn render(&self, gate: &Gate, format: Format) -> String {
        let mut out = Writer { format, text: String::new() };
        let (changed, same): (Vec<_>, Vec<_>) = self.kernels.iter().partition(|kernel| kernel.has_changed(gate));
        let (failures, all) = (self.failures(gate), counted(self.kernels.len() as u64, "kernel"));
        let (verdict, style) = match () {
            _ if !gate.is_set() => ("", BOLD),
            _ if failures.is_empty() => ("passed; ", GOOD.bold()),
            _ => ("FAILED; ", BAD),
        };
        out.heading("##", style, &format!("warpsight diff: {verdict}{} of {all} changed", changed.len()));
        out.items(failures);
        out.items(self.cautions());
        changed.iter().for_each(|kernel| kernel.write(&mut out, gate, [self.old, self.new]));
        for (title, report, findings) in
            [("New findings", self.new, &self.new_findings), ("Findings that are gone", self.old, &self.gone_findings)]
        {
            if !findings.is_empty() {
                out.heading("###", BOLD, title);
                out.items(findings.iter().map(|finding| describe(report, finding)));
            }
        }
        if !same.is_empty() {
            let more = (same.len() > NAMES_SHOWN).then(|| format!("{} more", same.len() - NAMES_SHOWN));
            let names = same.iter().take(NAMES_SHOWN).map(|kernel| format!("`{}`", kernel.name)).chain(more);
            out.text += &format!("The same counts: {}.\n", out.prose(&list(names)));
        }
        out.text
    }

    pub(super) fn cautions(&self) -> impl Iterator<Item = String> {
        let (old, new) = (self.old, self.new);
        let gpus = (old.gpu != new.gpu).then(|| format!("note: the GPUs differ: `{}`, then `{}`", old.gpu, new.gpu));
        let analyses = (old.analyses != new.analyses).then(|| "note: the runs used different analyses".to_owned());
        let partial =
            [("old", old), ("new", new)].map(|(age, it)| Some(format!("note: the {age} run {}", shortfall(it)?)));
        [gpus, analyses].into_iter().chain(partial).flatten()
    }
}

fn describe(report: &Report, finding: &Finding) -> String {
    let kernel = kernel_name(report, finding).map(|name| format!(" in `{name}`"));
    let place = finding.locations.first().map(|at| format!(" at `{}:{}`", short_path(&at.file), at.line));
    format!("{}{}{}: {}", finding.kind, kernel.unwrap_or_default(), place.unwrap_or_default(), finding.message)
}

impl KernelChange<'_> {
    pub(super) fn has_changed(&self, gate: &Gate) -> bool {
        let [Some(old), Some(new)] = self.sides else { return true };
        let values = |measure| [old, new].map(|it| it.figures.get(measure));
        Measure::COUNTED.into_iter().map(values).any(|[old, new]| old != new)
            || gate.is_exceeded(Measure::Time, values(Measure::Time))
    }

    fn write(&self, out: &mut Writer, gate: &Gate, reports: [&Report; 2]) {
        let remark = match self.sides {
            [None, _] => " is only in the new run, so no limit applies".into(),
            [_, None] => " is only in the old run".into(),
            [Some(old), Some(new)] if old.launches != new.launches => {
                format!(": {}, then {}", counted(old.launches, "launch"), number(new.launches))
            }
            _ => String::new(),
        };
        out.heading("###", BOLD, &format!("`{}`{remark}", self.name));
        let reports = [0, 1].map(|side| reports[if self.sides[side].is_some() { side } else { 1 - side }]);
        let row = |measure: Measure| {
            let sides = self.sides.map(|side| side.map(|it: Totals| it.figures.get(measure)));
            let [old, new] = sides.map(|value| value.map(|it| measure.show(it)).unwrap_or_default());
            let growth = sides[0].zip(sides[1]).map(|(old, new)| {
                change(old, new) + if gate.is_exceeded(measure, [old, new]) { ", over the limit" } else { "" }
            });
            let basis = measure.basis(reports);
            let cells = [format!("{} ({basis})", measure.name()), old, new, growth.unwrap_or_default()];
            sides.iter().flatten().any(|&value| value > 0.0).then_some(cells)
        };
        out.table(Measure::ALL.into_iter().filter_map(row));
        self.lines.iter().take(LINES_SHOWN).for_each(|line| out.line(line));
        if self.lines.len() > LINES_SHOWN {
            out.items([format!("and {}", counted((self.lines.len() - LINES_SHOWN) as u64, "more line"))]);
        } else if !self.lines.is_empty() {
            out.text.push('\n');
        }
    }
}

impl Writer {
    /// Markdown shows what is in a code span as it is, if the span's fence is longer than any run of backquotes in it.
    fn code(&self, text: &str) -> String {
        let (text, longest) = (printable(text), text.split(|c| c != '`').map(str::len).max().unwrap_or(0));
        match self.format {
            Format::Markdown if !text.trim().is_empty() => {
                let (fence, space) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
                format!("{fence}{space}{text}{space}{fence}")
            }
            _ => text,
        }
    }

    /// A sentence with names in backquotes. In Markdown, nothing else in it is markup.
    fn prose(&self, text: &str) -> String {
        let escape = |c: char| if "\\*_[]<>&|~#$@".contains(c) { format!("\\{c}") } else { c.into() };
        let part = |(index, part): (usize, &str)| match index % 2 {
            0 => printable(part).chars().map(escape).collect(),
            _ => self.code(part),
        };
        match self.format {
            Format::Terminal => printable(text),
            // Two spans that touch would be read as one longer fence.
            Format::Markdown => text.replace("``", "` `").split('`').enumerate().map(part).collect(),
        }
    }

    fn heading(&mut self, level: &str, style: Style, text: &str) {
        self.text += &match self.format {
            Format::Terminal => format!("{style}{}{style:#}\n", self.prose(text)),
            Format::Markdown => format!("{level} {}\n\n", self.prose(text)),
        };
        if level == "##" && self.format == Format::Terminal {
            self.text.push('\n');
        }
    }

    fn items(&mut self, items: impl IntoIterator<Item = String>) {
        let bullet = if self.format == Format::Markdown { "-" } else { " " };
        let items: String = items.into_iter().map(|item| format!("{bullet} {}\n", self.prose(&item))).collect();
        if !items.is_empty() {
            self.text += &(items + "\n");
        }
    }

    fn table(&mut self, rows: impl Iterator<Item = [String; 4]>) {
        if self.format == Format::Markdown {
            self.text += "| Measure | Old | New | Change |\n|---|--:|--:|---|\n";
        }
        for [name, old, new, change] in rows {
            self.text += &match self.format {
                Format::Terminal => format!("  {name:<23}{old:>15} -> {new:<15} {change}").trim_end().to_owned() + "\n",
                Format::Markdown => format!("| {name} | {old} | {new} | {change} |\n"),
            };
        }
        self.text.push('\n');
    }

    fn line(&mut self, line: &LineChange) {
        let [old, new] = line.0;
        let Some(shown) = new.or(old) else { return };
        let place = shown.place.map_or("library code".into(), |(file, line)| format!("{}:{line}", short_path(file)));
        let history = match (old.and_then(|it| it.place), shown.place) {
            _ if old.is_none() => " (new)".into(),
            _ if new.is_none() => " (removed)".into(),
            (Some((_, was)), Some((_, is))) if was != is => format!(" (was line {was})"),
            _ => String::new(),
        };
        let changes = Measure::COUNTED.into_iter().filter_map(|it| {
            let [old, new] = line.values(it);
            (old != new).then(|| format!("{} {} -> {}", it.name(), it.show(old), it.show(new)))
        });
        let (place, text, changes) = (self.code(&place), self.code(shown.text), Vec::from_iter(changes).join(", "));
        self.text += &match self.format {
            Format::Terminal => format!("  {DIM}{place}{history}{DIM:#}  {text}\n      {changes}\n"),
            Format::Markdown => format!("- {place}{history}: {changes}\\\n  {text}\n").replace("\\\n  \n", "\n"),
        };
    }
}
