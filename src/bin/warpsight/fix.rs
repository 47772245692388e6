//! `warpsight fix`

use crate::arguments::Program;
use crate::measure::Timing;
use crate::{output, signals};
use anyhow::Result;
use std::collections::{BTreeMap, BTreeSet};
use warpsight::{Attempt, FixOptions, Fixed, Obstacle, Printed};
use warpsight_report::words::{counted, list, number, place};
use warpsight_report::{Basis, Finding, Metric, Report, Severity, kind};

const COUNTERS: [(&str, Metric); 3] = [
    ("instructions", Metric::Instructions),
    ("shared-memory wavefronts", Metric::Wavefronts),
    ("global sectors", Metric::GlobalSectors),
];

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    program: Program,
    /// Change the source files themselves
    #[arg(long)]
    write: bool,
    /// Also try repairs that change how results are rounded
    #[arg(long)]
    allow_rounding: bool,
    #[command(flatten)]
    timing: Timing,
}

pub fn fix(arguments: &Arguments) -> Result<u8> {
    let options = FixOptions { allows_rounding: arguments.allow_rounding, measured_runs: arguments.timing.runs() };
    let fixed = warpsight::fix(&arguments.program.job(), &options, |attempt| output::say(&attempted(attempt)))?;
    output::print_bytes(&fixed.diff()?)?;
    if let Some(after) = &fixed.after {
        output::say(&figures(&fixed.before, after));
        output::say(&results(&fixed, after));
    }
    output::say(&fixed.evidence.caveats);
    output::say(&untried(&fixed.untried));

    let kept = fixed.attempts.iter().filter(|attempt| attempt.objection.is_none()).count() as u64;
    let repairs = counted(kept, "repair");
    if let Some(signal) = signals::received() {
        output::tell(&format!("interrupted with {repairs} kept; no file was changed"));
        return Ok(signals::exit_status(signal));
    }
    if arguments.write {
        fixed.write()?;
    }
    output::tell(&match (kept, fixed.attempts.len()) {
        (0, 0) if fixed.untried.is_empty() => "no repair was kept, as there is no finding".into(),
        (0, 0) => "no repair was kept, as there was none to try".into(),
        (0, tried) => format!("no repair was kept, of {tried} tried"),
        _ if arguments.write => format!("{repairs} written"),
        _ => format!("{repairs} kept; no file was changed, and --write changes them"),
    });
    Ok(0)
}

/// "bank-conflict at app.cu:17"
fn named(finding: &Finding) -> String {
    match finding.locations.first() {
        Some(at) => format!("{} at {}", finding.kind, place(&at.file, at.line)),
        None => finding.kind.clone(),
    }
}

fn attempted(Attempt { finding, objection, gain }: &Attempt) -> Vec<String> {
    let what = format!("{}: {}", named(finding), finding.help.as_deref().unwrap_or(&finding.message));
    if let Some(objection) = objection {
        return vec![format!("dropped  {what}"), format!("         because {objection}")];
    }
    let mut lines = vec![format!("kept     {what}")];
    lines.extend(gain.iter().map(|gain| format!("         {gain}")));
    let assumption = finding.fix.as_ref().and_then(|fix| fix.assumes.as_ref());
    lines.extend(assumption.map(|assumption| format!("         it assumes that {assumption}")));
    lines
}

fn figures(before: &Report, after: &Report) -> Vec<String> {
    let mut lines = Vec::new();
    for (old, new) in before.kernels.iter().zip(&after.kernels) {
        let both = |metric| [old, new].map(|kernel| kernel.metrics.get(metric));
        let mut shown = COUNTERS.iter().map(|&(_, metric)| metric).chain([Metric::Duration]);
        if shown.all(|metric| both(metric)[0] == both(metric)[1]) {
            continue;
        }
        lines.push(String::new());
        lines.push(format!("{:<28}{:>15}{:>15}", new.name, "before", "after"));
        for (label, metric) in COUNTERS.into_iter().filter(|&(_, metric)| both(metric) != [0.0; 2]) {
            let [old, new] = both(metric).map(|count| number(count as u64));
            lines.push(format!("  {label:<26}{old:>15}{new:>15}  {}", after.basis_of(metric, Basis::Counted)));
        }
        let [old, new] = both(Metric::Duration).map(|nanoseconds| nanoseconds / 1e3);
        if new > 0.0 {
            lines.push(format!("  {:<26}{old:>15.1}{new:>15.1}  modelled, {:.2}x", "microseconds", old / new));
        }
    }
    lines.push(String::new());
    lines
}

fn results(fixed: &Fixed, after: &Report) -> Vec<String> {
    let evidence = &fixed.evidence;
    let mut lines = evidence.differences.clone();
    if lines.is_empty() {
        let launches = counted(evidence.launches_compared as u64, "launch");
        lines.push(format!("the kernels' buffers are identical after each of {launches}"));
    }
    lines.extend(evidence.printed.as_ref().map(|printed| match printed {
        Printed::Same { timed_lines: 0, .. } => "the program prints the same".into(),
        Printed::Same { timed_lines, .. } => {
            format!(
                "the program prints the same, but for the figures on {} about time",
                counted(*timed_lines as u64, "line")
            )
        }
        Printed::Different { before, after } => format!("the program prints something else: `{after}` for `{before}`"),
    }));
    let errors = |report: &Report| report.findings.iter().filter(|found| found.severity == Severity::Error).count();
    if errors(&fixed.before) > 0 {
        lines.push(format!("errors: {} before, {} after", errors(&fixed.before), errors(after)));
    }
    lines
}

fn untried(findings: &[(Finding, Obstacle)]) -> Vec<String> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    let mut kinds_of_notes = BTreeSet::new();
    // A template's instances say the same.
    let mut listed = BTreeSet::new();
    for (finding, obstacle) in findings.iter().filter(|(finding, _)| finding.kind != kind::SAMPLED) {
        if finding.severity == Severity::Note && finding.fix.is_none() {
            kinds_of_notes.insert(&finding.kind);
        } else if listed.insert((named(finding), &finding.message)) {
            groups.entry(*obstacle).or_default().push(finding);
        }
    }
    let mut lines = Vec::new();
    for (obstacle, findings) in groups {
        lines.push(heading(obstacle, findings.len() as u64));
        lines.extend(findings.iter().map(|finding| format!("         {}: {}", named(finding), finding.message)));
    }
    if !kinds_of_notes.is_empty() {
        lines.push(format!("notes with no mechanical repair: {}", list(kinds_of_notes)));
    }
    lines
}

fn heading(obstacle: Obstacle, count: u64) -> String {
    let [repairs, findings] = ["repair", "finding"].map(|noun| counted(count, noun));
    match obstacle {
        Obstacle::ChangesRounding => {
            format!("not tried: {repairs} that would change rounding, which --allow-rounding allows")
        }
        Obstacle::OutOfTime => format!("not tried: {repairs}, as the budget ran out before every repair was tried"),
        Obstacle::TooManyAttempts => {
            format!("not tried: {repairs}, as `fix` has tried enough: run it again on the result")
        }
        Obstacle::Interrupted => format!("not tried: {repairs}, as `fix` was interrupted"),
        Obstacle::NeedsAPerson => format!("left to do by hand: {repairs} that `warpsight run` can only sketch"),
        Obstacle::NoRepair => {
            format!("left to do by hand: {findings} with no mechanical repair, which `warpsight run` explains")
        }
    }
}
