//! Keeps account of what did not run in full, and tells the user what follows from it.

use std::collections::BTreeSet;
use warpsight_report::words::{counted, number};
use warpsight_report::{Finding, Report, Severity, kind};
use warpsight_sass::names;

#[derive(Default)]
pub struct ShortCuts {
    pub reused: u64,
    pub sampled: u64,
    /// For lack of time.
    pub unanalysed: u64,
    pub skipped: u64,
    /// The kernels that ran in full though they were large enough for `--sample`.
    pub spared: BTreeSet<String>,
    /// The kernels whose branches or addresses depended on data that was not valid.
    pub steered: BTreeSet<String>,
    /// What had been found when the host first read such data.
    found_before_host_saw: Option<Vec<Finding>>,
}

fn note(kernel: Option<String>, message: String, help: Option<&str>) -> Finding {
    let help = help.map(String::from);
    Finding { kind: kind::SAMPLED.into(), severity: Severity::Note, kernel, message, help, ..Finding::default() }
}

impl ShortCuts {
    pub fn note_host_has_wrong_data(&mut self, found: &[Finding]) {
        self.found_before_host_saw.get_or_insert_with(|| found.to_vec());
    }

    pub fn doubt_later_errors(&self, findings: &mut [Finding]) {
        let Some(earlier) = &self.found_before_host_saw else { return };
        for error in findings.iter_mut().filter(|finding| finding.severity == Severity::Error) {
            if !earlier.iter().any(|known| (&known.kind, &known.locations) == (&error.kind, &error.locations)) {
                let doubt = "this may be false: the host had read data that was not valid, and may have used it for \
                             sizes or arguments";
                error.notes.push(doubt.into());
                error.severity = Severity::Warning;
            }
        }
    }

    /// `lost_at` is the first launch that did not run in full, and its kernel.
    pub fn add_to(self, report: &mut Report, lost_at: Option<(u64, String)>) {
        let totals = &mut report.short_cuts;
        totals.reused_launches += self.reused;
        totals.unanalysed_launches += self.unanalysed;
        totals.skipped_launches += self.skipped;
        if let Some((launch, kernel)) = lost_at {
            totals.invalid_from_launch.get_or_insert(launch);
            let cause = match self.sampled {
                0 => "there was no time to run every launch in full".into(),
                sampled => format!("only a sample of the blocks ran in {}", counted(sampled, "launch")),
            };
            let from = format!("launch {} (`{}`)", number(launch), names::readable(&kernel));
            let message = format!("{cause}, so the program's output is not valid from {from} on");
            let help = "from there on uninitialised reads are not checked, the other checks see only the blocks that ran, and a later kernel may have been given wrong data";
            report.findings.push(note(None, message, Some(help)));
        }
        for kernel in self.spared {
            let message = format!("`{}` ran in full, as its blocks may wait for each other", names::readable(&kernel));
            report.findings.push(note(Some(kernel), message, None));
        }
        for kernel in self.steered {
            let name = names::readable(&kernel);
            let message = format!("the branches or addresses of `{name}` depend on data that was no longer valid");
            let help = "its figures may not be those of a full run, and errors in those launches are not reported; \
                        with --kernel-name and no --sample, earlier kernels run in full if there is time";
            report.findings.push(note(Some(kernel), message, Some(help)));
        }
    }
}
