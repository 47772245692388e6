//! Shares out `--budget` among launches, without knowing which are still to come.
//!
//! The first launch of each kernel and shape gets a large part of what is left. Later ones are analysed while there
//! is plenty, then only computed so that the data stays valid, and at last skipped, so that the program reaches its
//! other kernels.

use crate::course::Course;
use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};
use warpsight_engine::{Dim3, Launch, Sample};

/// The shares of the budget for which repeats are analysed and computed, and the share of what is left that a first
/// launch may take.
struct Shares {
    analysed: f64,
    computed: f64,
    first: f64,
}

const WITH_KERNELS_TO_COME: Shares = Shares { analysed: 0.3, computed: 0.5, first: 0.35 };
const WITH_NONE_TO_COME: Shares = Shares { analysed: 0.75, computed: 0.85, first: 0.75 };
/// Once the data is not valid, nothing is gained by running a whole launch.
const FIRST_ON_INVALID_DATA: f64 = 0.15;
/// A launch that is only computed takes about this share of the time of one that is analysed.
const COMPUTING: f64 = 0.5;
/// Even the last first launch gets a few blocks.
const LEAST_ALLOWANCE: Duration = Duration::from_millis(50);
/// The blocks of a launch under [`Policy::FirstLaunches`].
const FIXED_SAMPLE: u64 = 64;

#[derive(Clone, Copy)]
pub struct Budget {
    pub time: Duration,
    pub policy: Policy,
}

/// What is given up to save time. Under each, the program is ended when the time is up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Policy {
    /// As little as the clock allows.
    Best,
    /// Nothing.
    Exact,
    /// The same on every run: all but a sample of each kernel's first launch, and all after so many kernels.
    FirstLaunches { kernels: usize },
}

pub enum Decision {
    Analyse(Course),
    Compute(Course),
    Skip,
}

type Shape = (String, Dim3, Dim3, u32);

pub struct Planner {
    started: Instant,
    budget: Budget,
    /// What the last analysed launch of each shape took.
    costs: HashMap<Shape, Duration>,
    kernels_seen: HashSet<String>,
}

fn shape(launch: &Launch) -> Shape {
    (launch.program.kernel.name.clone(), launch.grid, launch.block, launch.dynamic_shared_bytes)
}

impl Planner {
    pub fn new(started: Instant, budget: Budget) -> Self {
        Planner { started, budget, costs: HashMap::new(), kernels_seen: HashSet::new() }
    }

    /// `wanted` says which kernels the user has asked about.
    pub fn decide(&self, launch: &Launch, chosen: bool, is_valid: bool, wanted: impl Fn(&str) -> bool) -> Decision {
        if self.budget.policy != Policy::Best {
            let runs_whole = launch.grid.count() <= FIXED_SAMPLE || Sample::could_hang(launch);
            return match (chosen, is_valid) {
                (true, _) if runs_whole => Decision::Analyse(Course::Whole),
                (true, _) => Decision::Analyse(Course::Sample(FIXED_SAMPLE)),
                (false, true) => Decision::Compute(Course::Whole),
                (false, false) => Decision::Skip,
            };
        }
        let is_to_come =
            |name: &str| name != launch.program.kernel.name && !self.kernels_seen.contains(name) && wanted(name);
        let more_to_come = launch.module.cubin.kernels.iter().any(|kernel| is_to_come(&kernel.name));
        let shares = if more_to_come { WITH_KERNELS_TO_COME } else { WITH_NONE_TO_COME };
        let cost = self.costs.get(&shape(launch)).copied();
        decide(self.started, self.budget.time, &shares, chosen, cost, is_valid)
    }

    /// Whether a launch is left out, whatever time there is.
    pub fn omits(&self, launch: &Launch) -> bool {
        self.budget.policy != Policy::Best && self.kernels_seen.contains(&launch.program.kernel.name)
    }

    pub fn has_seen_enough(&self) -> bool {
        self.budget.policy == Policy::FirstLaunches { kernels: self.kernels_seen.len() }
    }

    pub fn is_first(&self, launch: &Launch) -> bool {
        !self.costs.contains_key(&shape(launch))
    }

    pub fn note_analysed(&mut self, launch: &Launch, took: Duration) {
        self.kernels_seen.insert(launch.program.kernel.name.clone());
        self.costs.insert(shape(launch), took);
    }
}

/// `cost` is that of an earlier launch of the same shape.
fn decide(
    started: Instant,
    time: Duration,
    shares: &Shares,
    chosen: bool,
    cost: Option<Duration>,
    is_valid: bool,
) -> Decision {
    let left_until = |share: f64| time.mul_f64(share).saturating_sub(started.elapsed());
    let last_computed = started + time.mul_f64(shares.computed);
    match cost {
        None if chosen => {
            let share = if is_valid { shares.first } else { FIRST_ON_INVALID_DATA };
            Decision::Analyse(Course::Within(left_until(1.0).mul_f64(share).max(LEAST_ALLOWANCE)))
        }
        _ if !is_valid => Decision::Skip,
        Some(cost) if chosen && cost < left_until(shares.analysed) => {
            Decision::Analyse(Course::Within(left_until(shares.computed)))
        }
        _ if cost.unwrap_or_default().mul_f64(COMPUTING) < left_until(shares.computed) => {
            Decision::Compute(Course::Until(last_computed))
        }
        _ => Decision::Skip,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decided(spent: u64, chosen: bool, cost: Option<u64>, is_valid: bool) -> &'static str {
        let started = Instant::now() - Duration::from_millis(spent);
        let (time, cost) = (Duration::from_secs(100), cost.map(Duration::from_secs));
        match decide(started, time, &WITH_KERNELS_TO_COME, chosen, cost, is_valid) {
            Decision::Analyse(_) => "analyse",
            Decision::Compute(_) => "compute",
            Decision::Skip => "skip",
        }
    }

    #[test]
    fn first_launches_are_always_analysed_and_repeats_give_way_to_them() {
        assert_eq!([true, false].map(|is_valid| decided(900, true, None, is_valid)), ["analyse"; 2]);
        assert_eq!([1, 40, 200].map(|cost| decided(900, true, Some(cost), true)), ["analyse", "compute", "skip"]);
        assert_eq!([true, false].map(|is_valid| decided(900, false, None, is_valid)), ["compute", "skip"]);
        assert_eq!(decided(900, true, Some(1), false), "skip");
    }
}
