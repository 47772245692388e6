//! A kernel's launches, for advice on their shapes.

use crate::case::Case;
use warpsight_lanes::LANES;
use warpsight_report::timing::Bound;
use warpsight_report::{Gain, Launch, Location, Metric};

fn count(sizes: [u32; 3]) -> f64 {
    sizes.into_iter().map(f64::from).product()
}

impl<'a> Case<'a> {
    pub fn longest_launch(&self) -> Option<&'a Launch> {
        self.launches().max_by(|a, b| a.metrics.get(Metric::Duration).total_cmp(&b.metrics.get(Metric::Duration)))
    }

    /// Most of its time is the fixed cost of launching, so restructuring it can't pay.
    pub fn is_launch_bound(&self) -> bool {
        self.kernel.timing.as_ref().is_some_and(|timing| timing.bound == Bound::Launch)
    }

    /// In all its launches. Those that are not listed are taken to be like those that are.
    pub fn warps(&self) -> f64 {
        let warps = |launch: &Launch| count(launch.grid) * (count(launch.block) / LANES as f64).ceil();
        let listed = self.launches().count().max(1) as f64;
        self.launches().map(warps).sum::<f64>() * self.kernel.launches as f64 / listed
    }

    /// From a gain in every launch to one in those of this shape alone.
    pub fn for_launches_like(&self, launch: &Launch, gain: Gain) -> Gain {
        let time = |launch: &Launch| launch.metrics.get(Metric::Duration);
        let alike = self.launches().filter(|other| (other.grid, other.block) == (launch.grid, launch.block));
        let part = alike.map(time).sum::<f64>() / self.launches().map(time).sum::<f64>().max(1.0);
        Gain { share: gain.share * part, nanoseconds: (gain.nanoseconds * part).round() }
    }

    /// The host's line that makes a launch, if it is known, and where the kernel starts.
    pub fn launch_and_heading(&self, launch: &Launch) -> Vec<Location> {
        let index = self.report.launches.iter().position(|other| std::ptr::eq(other, launch));
        let operation =
            self.report.timeline.operations.iter().find(|operation| index.is_some() && operation.launch == index);
        let call = operation.and_then(|operation| operation.call.as_ref());
        let call = call.map(|call| Location::new(&call.file, call.line, "launched here"));
        call.into_iter().chain(self.heading()).collect()
    }
}
