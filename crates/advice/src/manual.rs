//! The pages of `warpsight explain`. `docs/reference.md` is the same text.

use crate::{fortran, rules};
use warpsight_metrics::{Metric, Origin};
use warpsight_report::stalls::{DATA_REQUEST, Group, Reason};

const ERRORS: &str = include_str!("../pages/errors.md");
const DOUBTS: &str = include_str!("../pages/doubts.md");
const FORTRAN_EXAMPLES: &str = include_str!("../pages/fortran.md");
const METRICS: &str = include_str!("../pages/metrics.md");

struct Page {
    name: &'static str,
    text: String,
}

fn sections(markdown: &'static str) -> Vec<Page> {
    let pages = markdown.split("## ").filter_map(|section| section.split_once('\n'));
    pages.map(|(name, text)| Page { name, text: text.trim().into() }).collect()
}

fn findings() -> Vec<Page> {
    let advice = rules::ALL.iter().map(|rule| {
        let lines = rule.source.lines().map_while(|line| line.strip_prefix("//!"));
        Page {
            name: rule.kind,
            text: lines.map(|line| line.strip_prefix(' ').unwrap_or(line)).collect::<Vec<_>>().join("\n"),
        }
    });
    let of_the_run =
        [include_str!("../pages/host.md"), include_str!("../pages/measured.md")].into_iter().flat_map(sections);
    sections(ERRORS).into_iter().chain(advice).chain(of_the_run).collect()
}

fn fortran_example(kind: &str) -> Option<String> {
    let example = sections(FORTRAN_EXAMPLES).into_iter().find(|example| example.name == kind)?;
    Some(format!("```fortran\n{}\n```", example.text))
}

/// The page before its example, the example, and the rest.
fn around_example(text: &str) -> Option<[&str; 3]> {
    let start = text.find("```cuda")?;
    let end = start + text[start..].find("\n```")? + "\n```".len();
    Some([&text[..start], &text[start..end], &text[end..]])
}

fn in_both_languages(page: Page) -> Page {
    match around_example(&page.text).zip(fortran_example(page.name)) {
        Some(([before, cpp, after], fortran)) => Page { text: format!("{before}{cpp}\n\n{fortran}{after}"), ..page },
        None => page,
    }
}

/// The page of a kind of finding, without its title, for a reader of one language.
pub fn explanation(kind: &str, is_for_fortran: bool) -> Option<String> {
    let text = findings().into_iter().find(|page| page.name == kind)?.text;
    if !is_for_fortran {
        return Some(text);
    }
    Some(fortran::reworded(&match around_example(&text) {
        Some([before, _, after]) => format!("{before}{}{after}", fortran_example(kind).unwrap_or_default()),
        None => text,
    }))
}

fn reason_text(reason: Reason) -> String {
    format!("Warps wait {}. {}", reason.brief(), reason.explanation())
}

fn stall_groups() -> Vec<Page> {
    let group = |group: Group| {
        let reasons = group.reasons().map(|reason| format!("- `{}`: {}", reason.name(), reason_text(reason)));
        Page { name: group.name(), text: reasons.collect::<Vec<_>>().join("\n") }
    };
    Group::ALL.into_iter().map(group).chain([Page { name: "Data Request", text: DATA_REQUEST.into() }]).collect()
}

fn chapters() -> [(&'static str, Vec<Page>); 3] {
    let findings = findings().into_iter().map(in_both_languages).collect();
    [("Findings", findings), ("Stall reasons", stall_groups()), ("Common doubts", sections(DOUBTS))]
}

/// Every kind of finding.
pub fn kinds() -> Vec<&'static str> {
    findings().into_iter().map(|page| page.name).collect()
}

/// The kinds that the rules of performance advice give.
pub fn performance_kinds() -> impl Iterator<Item = &'static str> {
    rules::ALL.iter().map(|rule| rule.kind).chain(crate::host::KINDS)
}

/// Each row's names, which may end in `*`, its basis and its meaning.
fn metrics() -> impl Iterator<Item = (Vec<&'static str>, &'static str, &'static str)> {
    METRICS.lines().skip(2).filter_map(|row| match row.split('|').map(str::trim).collect::<Vec<_>>()[..] {
        [_, names, basis, meaning, _] => {
            Some((names.split(", ").map(|name| name.trim_matches('`')).collect(), basis, meaning))
        }
        _ => None,
    })
}

/// A metric's basis and meaning.
fn metric_row(name: &str) -> Option<(&'static str, &'static str)> {
    let matches = |known: &&str| known.strip_suffix('*').map_or(name == *known, |start| name.starts_with(start));
    metrics().find(|(names, ..)| names.iter().any(matches)).map(|(_, basis, meaning)| (basis, meaning))
}

pub fn metric_meaning(name: &str) -> Option<String> {
    let defined = || warpsight_metrics::all().iter().find(|metric| metric.name == name);
    metric_row(name).map(|(_, meaning)| meaning.into()).or_else(|| Some(defined()?.definition.clone()))
}

fn nvprofs() -> impl Iterator<Item = &'static Metric> {
    warpsight_metrics::all().iter().filter(|metric| metric.origin != Origin::Nsight)
}

/// So that "Memory Throttle", "memory-throttle" and nvprof's "stall_memory_throttle" are one name.
fn plain(name: &str) -> String {
    let name: String = name.to_lowercase().chars().filter(char::is_ascii_alphanumeric).collect();
    match name.strip_prefix("stall").filter(|rest| !rest.is_empty()).unwrap_or(&name) {
        "instfetch" => "instructionfetch",
        "execdependency" => "executiondependency",
        "sync" => "synchronization",
        "constantmemorydependency" => "constantmiss",
        name => name,
    }
    .into()
}

pub fn page(name: &str) -> Result<String, String> {
    let pages: Vec<_> = chapters().into_iter().flat_map(|(_, pages)| pages).collect();
    if let Some(page) = pages.iter().find(|page| plain(page.name) == plain(name)) {
        Ok(format!("{}\n\n{}\n", page.name, page.text))
    } else if let Some(reason) = Reason::ALL
        .into_iter()
        .find(|it| plain(it.name()) == plain(name) || warpsight_report::Metric::StallRatio(*it).name() == name)
    {
        Ok(format!("{} (in the classic group {})\n\n{}\n", reason.name(), reason.group().name(), reason_text(reason)))
    } else if let Some((basis, meaning)) = metric_row(name) {
        Ok(format!("{name} ({basis})\n\n{meaning}.\n"))
    } else if let Some(metric) = warpsight_metrics::all().iter().find(|metric| metric.name == name) {
        Ok(format!("{name} ({})\n\n{}. GPUs: {}.\n", metric.basis_name(), metric.definition, metric.capabilities()))
    } else {
        let names = pages
            .iter()
            .map(|page| page.name)
            .chain(Reason::ALL.map(Reason::name))
            .chain(metrics().flat_map(|(names, ..)| names))
            .chain(nvprofs().map(|metric| &*metric.name));
        let likeness = |known: &str| strsim::jaro_winkler(&plain(known), &plain(name));
        let nearest = names.max_by(|a, b| likeness(a).total_cmp(&likeness(b))).unwrap_or_default();
        Err(format!(
            "there is no page for `{name}`; the nearest is `{nearest}`, and `warpsight explain` lists them all"
        ))
    }
}

pub fn index() -> String {
    let named = chapters().map(|(title, pages)| (title, pages.iter().map(|page| page.name).collect::<Vec<_>>()));
    let others = [
        ("Modern stall reasons", Reason::ALL.map(Reason::name).into()),
        ("Metrics", metrics().flat_map(|(names, ..)| names).collect()),
        ("nvprof's metrics and events", nvprofs().map(|metric| &*metric.name).collect()),
    ];
    named.into_iter().chain(others).map(|(title, names)| format!("{title}:\n  {}\n", names.join("\n  "))).collect()
}

pub fn reference() -> String {
    let mut text = String::from(
        "# Reference\n\n`warpsight explain NAME` shows one entry, and `warpsight explain --all` writes this page.\n",
    );
    for (title, pages) in chapters() {
        text += &format!("\n## {title}\n");
        text.extend(pages.iter().map(|page| format!("\n### {}\n\n{}\n", page.name, page.text)));
    }
    text += "\n## Metrics\n\nA `*` stands for any ending. A metric that is missing from a report is 0.\n\n";
    text += METRICS;
    text += "\n## nvprof's metrics and events\n\n| Name | Basis | GPUs | Meaning |\n|---|---|---|---|\n";
    text.extend(
        nvprofs()
            .map(|it| format!("| `{}` | {} | {} | {} |\n", it.name, it.basis_name(), it.capabilities(), it.definition)),
    );
    text
}
