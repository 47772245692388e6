//! Estimates what a repair would save, from the timing model's account of the kernel as it is.
//!
//! There are two views, and the larger counts. By throughput, the busiest unit sets the time, and the
//! repair takes work off it. By latency, warps spend a share of their lives on the lines that it mends.
//! `warpsight fix` does better: it models the repaired kernel.

use crate::case::{Case, Place, Traffic};
use warpsight_report::metric::INSTRUCTIONS;
use warpsight_report::stalls::Reason;
use warpsight_report::timing::{DURATION, Unit};
use warpsight_report::{Gain, Space};

/// No repair removes a kernel.
const MOST: f64 = 0.95;

/// The part of a line's cost that a repair touches.
#[derive(Clone, Copy)]
pub struct Part {
    units: &'static [Unit],
    reasons: &'static [Reason],
    instructions: bool,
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
        instructions: true,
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
        Part { units, reasons, instructions: false }
    }
}

impl Case<'_> {
    /// If each of these lines lost that fraction of this part of its cost.
    pub fn gain<'p>(&self, part: Part, savings: impl IntoIterator<Item = (Place<'p>, f64)>) -> Gain {
        let (Some(timing), savings) = (&self.kernel.timing, savings.into_iter().collect::<Vec<_>>()) else {
            return Gain::default();
        };
        let saved =
            |metric: &str| savings.iter().map(|&(place, fraction)| fraction * self.metric(place, metric)).sum::<f64>();
        let total = |metric: &str| self.kernel.lines.iter().map(|line| line.metrics.get(metric)).sum::<f64>();

        let left = |(unit, used): (&Unit, &f64)| match part.units.contains(unit) {
            true => used * (1.0 - saved(unit.busy_metric()) / total(unit.busy_metric()).max(f64::MIN_POSITIVE)),
            false => *used,
        };
        let busiest = timing.busiest_unit().map_or(0.0, |(_, used)| used);
        let by_throughput = busiest - timing.utilisation.iter().map(left).fold(0.0, f64::max);

        // Waiting for a turn, or at a barrier, only mirrors what other warps do.
        let own = Reason::ALL.into_iter().filter(|reason| !matches!(reason, Reason::NotSelected | Reason::Barrier));
        let life = own.map(|reason| total(reason.caused_metric())).sum::<f64>() + total(INSTRUCTIONS);
        let spared = part.reasons.iter().map(|reason| saved(reason.caused_metric())).sum::<f64>()
            + if part.instructions { saved(INSTRUCTIONS) } else { 0.0 };
        // A unit that the repair leaves as it is still needs its time.
        let ceiling = 1.0 - (busiest - by_throughput);
        self.gain_of(by_throughput.max((spared / life.max(1.0)).min(ceiling)))
    }

    /// If these accesses cost their ideal.
    pub fn gain_from_ideal(&self, space: Space, lines: &[Traffic]) -> Gain {
        let fraction =
            |line: &Traffic| (line.actual - line.ideal) as f64 / self.metric(line.place, space.metrics().0).max(1.0);
        self.gain(Part::memory(space), lines.iter().map(|line| (line.place, fraction(line))))
    }

    pub fn gain_of(&self, share: f64) -> Gain {
        let (share, overhead) =
            (share.clamp(0.0, MOST), self.kernel.timing.as_ref().map_or(0.0, |timing| timing.launch_overhead));
        Gain { share, nanoseconds: (share * (1.0 - overhead) * self.kernel.metrics.get(DURATION)).round() }
    }
}
