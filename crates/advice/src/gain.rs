//! What a repair would save, as a share of the kernel's whole time.
//!
//! Where it can, the timing model plays the kernel's traces again with the problem removed. Otherwise, as for measured
//! kernels, the gain is estimated from the account of the kernel as it is. That has two views, and the larger counts. By
//! throughput, the busiest unit sets the time, and the repair takes work off it. By latency, warps spend a share of their
//! lives on the lines that it changes. A GPU with no timing model goes by weighted counts.

use crate::case::{Case, Place, Traffic};
use warpsight_report::experiment::Change;
use warpsight_report::stalls::Reason;
use warpsight_report::timing::Unit;
use warpsight_report::{Access, Gain, Metric, Metrics, Space};

/// No repair removes a kernel.
const MOST: f64 = 0.95;
/// An experiment takes time, so none is made where the estimate is below this.
const WORTH_PLAYING: f64 = 0.02;
/// Four instructions can issue while one wavefront, or four sectors, go through the memory pipeline.
const WEIGHTS: [(Metric, f64); 5] = [
    (Metric::Instructions, 1.0),
    (Metric::Wavefronts, 4.0),
    (Metric::ConstantPasses, 4.0),
    (Metric::GlobalSectors, 1.0),
    (Metric::LocalSectors, 1.0),
];

/// The part of a line's cost that a repair touches.
#[derive(Clone, Copy)]
pub struct Part {
    units: &'static [Unit],
    reasons: &'static [Reason],
    counter: Metric,
}

impl Part {
    pub const ARITHMETIC: Part = Part {
        units: &[Unit::Issue, Unit::Alu, Unit::Fma, Unit::Fp64, Unit::Xu, Unit::Uniform],
        reasons: &[
            Reason::Wait,
            Reason::MathPipeThrottle,
            Reason::ShortScoreboard,
            Reason::MioThrottle,
            Reason::BranchResolving,
            Reason::NoInstruction,
            Reason::DispatchStall,
        ],
        counter: Metric::Instructions,
    };

    pub fn memory(space: Space) -> Part {
        use Reason::*;
        let (units, reasons): (&[_], &[_]) = match space {
            Space::Shared => (&[Unit::Lsu], &[MioThrottle, ShortScoreboard]),
            Space::Constant => (&[Unit::Adu], &[MioThrottle, ShortScoreboard, ImcMiss]),
            Space::Global | Space::Local => {
                (&[Unit::Lsu, Unit::L2, Unit::Dram, Unit::Atomics], &[LongScoreboard, LgThrottle, Drain])
            }
        };
        Part { units, reasons, counter: space.metrics().0 }
    }
}

impl Case<'_> {
    /// If each of these lines lost that fraction of this part of its cost.
    pub fn gain<'p>(&self, part: Part, savings: impl IntoIterator<Item = (Place<'p>, f64)>) -> Gain {
        let savings: Vec<_> = savings.into_iter().collect();
        let saved = |metric: Metric| {
            savings.iter().map(|&(place, fraction)| fraction * self.metric(place, metric)).sum::<f64>()
        };
        let total = |metric: Metric| self.kernel.lines.iter().map(|line| line.metrics.get(metric)).sum::<f64>();
        let Some(timing) = &self.kernel.timing else {
            let spared = WEIGHTS.iter().filter(|(it, _)| *it == part.counter).map(|(it, weight)| weight * saved(*it));
            return self.gain_of(spared.sum::<f64>() / self.weighted_counts().max(1.0));
        };

        let left = |(&unit, used): (&Unit, &f64)| match part.units.contains(&unit) {
            true => used * (1.0 - saved(Metric::Busy(unit)) / total(Metric::Busy(unit)).max(f64::MIN_POSITIVE)),
            false => *used,
        };
        let busiest = timing.busiest_unit().map_or(0.0, |(_, used)| used);
        let by_throughput = busiest - timing.utilisation.iter().map(left).fold(0.0, f64::max);

        // Waiting for a turn, or at a barrier, only mirrors what other warps do.
        let own = Reason::ALL.into_iter().filter(|reason| !matches!(reason, Reason::NotSelected | Reason::Barrier));
        let life =
            own.map(|reason| total(Metric::StallCyclesCaused(reason))).sum::<f64>() + total(Metric::Instructions);
        let spared = part.reasons.iter().map(|&reason| saved(Metric::StallCyclesCaused(reason))).sum::<f64>()
            + if part.counter == Metric::Instructions { saved(Metric::Instructions) } else { 0.0 };
        // A unit that the repair leaves as it is still needs its time.
        let ceiling = 1.0 - (busiest - by_throughput);
        self.gain_of(by_throughput.max((spared / life.max(1.0)).min(ceiling)))
    }

    /// If these accesses cost their ideal.
    pub fn gain_from_ideal(&self, space: Space, lines: &[Traffic]) -> Gain {
        let fraction =
            |line: &Traffic| (line.actual - line.ideal) as f64 / self.metric(line.place, space.metrics().0).max(1.0);
        let estimate = self.gain(Part::memory(space), lines.iter().map(|line| (line.place, fraction(line))));
        let made_ideal = |place: Place, access: &Access| {
            let (at, ideal) = (place.target_of(access), access.ideal as f64);
            match space {
                Space::Global => Change::Coalesced { at, sectors: ideal / access.requests.max(1) as f64 },
                _ => Change::FewerWavefronts { at, kept: ideal / access.actual.max(1) as f64 },
            }
        };
        let changes = lines.iter().flat_map(|line| line.accesses.iter().map(|access| made_ideal(line.place, access)));
        // The experiment is on the longest launch, which may waste more than the rest, or less.
        let part = self.waste_beside_longest_launch(space);
        if part > 2.0 {
            return estimate;
        }
        let played = self.played(changes, estimate);
        played.map_or(estimate, |gain| Gain {
            share: gain.share * part.min(1.0),
            nanoseconds: (gain.nanoseconds * part.min(1.0)).round(),
        })
    }

    /// What all launches waste in each nanosecond, over what the longest does.
    fn waste_beside_longest_launch(&self, space: Space) -> f64 {
        let (actual, ideal) = space.metrics();
        let rate =
            |metrics: &Metrics| (metrics.get(actual) - metrics.get(ideal)) / metrics.get(Metric::Duration).max(1.0);
        let longest = self.longest_launch().map(|launch| rate(&launch.metrics).max(f64::MIN_POSITIVE));
        longest.map_or(1.0, |longest| rate(&self.kernel.metrics) / longest)
    }

    /// If each of these lines lost that fraction of its arithmetic.
    pub fn gain_from_arithmetic<'p>(&self, savings: impl IntoIterator<Item = (Place<'p>, f64)>) -> Gain {
        let savings: Vec<_> = savings.into_iter().collect();
        let changes = savings.iter().map(|&(place, removed)| Change::LessArithmetic { at: place.target(), removed });
        self.replayed(changes, self.gain(Part::ARITHMETIC, savings.iter().copied()))
    }

    /// `None` if the kernel's traces can't be played again.
    pub fn experiment(&self, changes: &[Change]) -> Option<Gain> {
        let share = self.experiments.saving(&self.kernel.kernel, changes)?.min(MOST);
        Some(Gain { share, nanoseconds: (share * self.kernel.metrics.get(Metric::Duration)).round() })
    }

    /// By experiment, or failing that the estimate.
    pub fn replayed(&self, changes: impl IntoIterator<Item = Change>, estimate: Gain) -> Gain {
        self.played(changes, estimate).unwrap_or(estimate)
    }

    fn played(&self, changes: impl IntoIterator<Item = Change>, estimate: Gain) -> Option<Gain> {
        (estimate.share >= WORTH_PLAYING).then(|| self.experiment(&changes.into_iter().collect::<Vec<_>>()))?
    }

    /// Whether there would be anything to gain if these lines lost all of this part of their cost.
    pub fn is_worth_playing<'p>(&self, part: Part, places: impl IntoIterator<Item = Place<'p>>) -> bool {
        self.kernel.timing.is_some()
            && self.gain(part, places.into_iter().map(|place| (place, 1.0))).share >= WORTH_PLAYING
    }

    fn weighted_counts(&self) -> f64 {
        WEIGHTS.iter().map(|(metric, weight)| weight * self.kernel.metrics.get(*metric)).sum()
    }

    /// From a share of the time that the kernel runs, without the fixed cost of launching.
    pub fn gain_of(&self, share_of_running: f64) -> Gain {
        let (overhead, time) = match &self.kernel.timing {
            Some(timing) => (timing.launch_overhead, self.kernel.metrics.get(Metric::Duration)),
            None => (0.0, self.weighted_counts()),
        };
        let share = share_of_running.clamp(0.0, MOST) * (1.0 - overhead);
        Gain { share, nanoseconds: (share * time).round() }
    }
}
