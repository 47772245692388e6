//! Follows inlining from a helper's line out to the calls that are at fault.

use crate::case::{Case, Traffic};
use warpsight_report::{Finding, Location};

const LABEL: &str = "called from here";
/// Of one chain of calls, and of one finding.
const DEEPEST: usize = 2;
const MOST_SHOWN: usize = 4;

fn add(locations: &mut Vec<Location>, callers: impl Iterator<Item = Location>) {
    let most = locations.len() + MOST_SHOWN;
    for caller in callers {
        let is_shown = locations.iter().any(|at| (&at.file, at.line) == (&caller.file, caller.line));
        if !is_shown && locations.len() < most {
            locations.push(Location { label: LABEL.into(), ..caller });
        }
    }
}

/// The nearest call, and the kernel's own.
fn ends(chain: &[Location]) -> impl Iterator<Item = Location> {
    chain.first().into_iter().chain(chain.last()).take(DEEPEST).cloned()
}

impl<'a> Traffic<'a> {
    /// Each line's place, and then the calls through which its costliest accesses are reached.
    pub fn with_callers<'t>(
        lines: impl Iterator<Item = &'t Traffic<'a>> + Clone,
        location: impl Fn(&Traffic) -> Location,
    ) -> Vec<Location>
    where
        'a: 't,
    {
        let mut locations = lines.clone().map(location).collect();
        let accesses = lines.flat_map(|line| [&line.worst].into_iter().chain(&line.accesses));
        add(&mut locations, accesses.flat_map(|access| ends(&access.callers)));
        locations
    }
}

/// For a rule that goes by lines: the calls through which its first line runs most.
pub fn add_busiest(case: &Case, finding: &mut Finding) {
    let place = finding.locations.first().and_then(|at| case.place(&Some(at.file.clone()), Some(at.line)));
    if let Some(place) = place
        && finding.locations.iter().all(|at| at.label != LABEL)
    {
        add(&mut finding.locations, case.lines(place).take(1).flat_map(|line| ends(&line.callers)));
    }
}
