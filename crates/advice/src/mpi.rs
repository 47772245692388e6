//! A device buffer reaches MPI through a copy that warpsight makes. A finding about that copy is about the MPI call.

use std::collections::BTreeMap;
use warpsight_report::{Finding, kind};
use warpsight_source::{Source, words};

const COPIES: [&str; 2] = ["cudaMemcpyAsync", "cudaMemcpy2DAsync"];
const RACE_HELP: &str = "MPI does not wait for streams, and a buffer is MPI's until its request is complete: synchronise \
    the kernel's stream before the call, and wait for the request before the next launch";

fn is_mpi(word: &&str) -> bool {
    word.get(..4).is_some_and(|prefix| prefix.eq_ignore_ascii_case("mpi_"))
}

/// A CUDA-aware MPI would not make these copies and waits, so they get no advice.
pub fn is_on_a_call(finding: &Finding, sources: &BTreeMap<String, Source>) -> bool {
    let line = finding.locations.first().and_then(|at| Some(sources.get(&at.file)?.line(at.line)));
    line.is_some_and(|line| words(line).any(|word| is_mpi(&word)))
}

pub fn reword(finding: &mut Finding, sources: &BTreeMap<String, Source>) {
    let Some(copy) = COPIES.into_iter().find(|copy| finding.message.contains(copy)) else { return };
    let lines: Vec<_> = finding.locations.iter().filter_map(|at| Some(sources.get(&at.file)?.line(at.line))).collect();
    let call = lines.iter().find_map(|line| words(line).find(is_mpi));
    let is_users_copy = lines.iter().any(|line| words(line).any(|word| word.eq_ignore_ascii_case(copy)));
    let Some(call) = call.filter(|_| !is_users_copy) else { return };
    finding.message = finding.message.replace(copy, call).replace(" on another stream", "");
    if finding.kind == kind::GLOBAL_RACE {
        finding.help = Some(RACE_HELP.into());
    }
}
