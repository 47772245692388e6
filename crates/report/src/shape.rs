//! A kernel's launches, summed by shape. Figures such as occupancy mean nothing over launches of different shapes.

use crate::timing::{Bound, Timing};
use crate::{Kernel, Launch, Metric, Report, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The launches of any further shapes are summed in one more entry.
pub const MOST_SHAPES: usize = 64;

/// The launches of a kernel that have one grid, block and size of shared memory. In a sum over several shapes, what
/// differs between them is null. Figures are known in the same way as the kernel's own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Shape {
    pub grid: Option<[u32; 3]>,
    pub block: Option<[u32; 3]>,
    /// Per thread.
    pub registers: Option<u32>,
    /// Per block, static and dynamic.
    pub shared_bytes: Option<u32>,
    pub launches: u64,
    /// Warp instructions. This and the next three are sums over the launches.
    pub instructions: u64,
    /// 0 if no time is known.
    pub nanoseconds: f64,
    /// Read and written.
    #[serde(skip_serializing_if = "is_default")]
    pub dram_bytes: Option<f64>,
    /// Of every precision, with those of the tensor cores.
    #[serde(skip_serializing_if = "is_default")]
    pub flops: Option<u64>,
    /// Where the launches differ in it, that of the longer ones.
    #[serde(skip_serializing_if = "is_default")]
    pub bound: Option<Bound>,
    /// The busiest unit's share of its peak, in the launches that have that bound.
    #[serde(skip_serializing_if = "is_default")]
    pub use_of_peak: f64,
    /// These two are shares of an SM's warp slots.
    #[serde(skip_serializing_if = "is_default")]
    pub achieved_occupancy: Option<f64>,
    #[serde(skip_serializing_if = "is_default")]
    pub theoretical_occupancy: Option<f64>,
}

impl Shape {
    pub fn of(launch: &Launch, timing: Option<&Timing>) -> Shape {
        let get = |metric| launch.metrics.get(metric);
        let share = |metric| Some(get(metric) / 100.0).filter(|&share| share > 0.0);
        let has_resources = get(Metric::Registers) > 0.0;
        let dram_bytes = get(Metric::BytesRead) + get(Metric::BytesWritten);
        let mut shape = Shape {
            grid: Some(launch.grid),
            block: Some(launch.block),
            registers: has_resources.then_some(get(Metric::Registers) as u32),
            shared_bytes: has_resources.then_some((get(Metric::StaticShared) + get(Metric::DynamicShared)) as u32),
            launches: 1,
            instructions: get(Metric::Instructions) as u64,
            nanoseconds: get(Metric::Duration),
            dram_bytes: (dram_bytes > 0.0 || get(Metric::L2Sectors) > 0.0).then_some(dram_bytes),
            achieved_occupancy: share(Metric::AchievedOccupancy),
            theoretical_occupancy: share(Metric::TheoreticalOccupancy),
            ..Shape::default()
        };
        if let Some(timing) = timing {
            shape.set_timing(timing);
        }
        shape
    }

    pub fn set_timing(&mut self, timing: &Timing) {
        self.bound = Some(timing.bound);
        self.use_of_peak = timing.busiest_unit().map_or(0.0, |(_, used)| used);
        self.achieved_occupancy = Some(timing.occupancy.achieved).filter(|&share| share > 0.0);
        self.theoretical_occupancy = Some(timing.occupancy.theoretical).filter(|&share| share > 0.0);
    }

    pub fn mean_nanoseconds(&self) -> f64 {
        self.nanoseconds / self.launches.max(1) as f64
    }

    fn is_same_shape(&self, other: &Shape) -> bool {
        let key = |shape: &Shape| (shape.grid, shape.block, shape.registers, shape.shared_bytes);
        key(self) == key(other)
    }

    /// The sum of both. They need not have one shape.
    pub fn plus(&self, other: &Shape) -> Shape {
        let nanoseconds = self.nanoseconds + other.nanoseconds;
        let by_time = |own: f64, others: f64| own + (others - own) * other.nanoseconds / nanoseconds.max(1.0);
        let longer = if other.mean_nanoseconds() > self.mean_nanoseconds() { other } else { self };
        let has_one_bound = self.bound == other.bound;
        let theoretical_occupancy = common(self.theoretical_occupancy, other.theoretical_occupancy);
        let achieved_occupancies = self.achieved_occupancy.zip(other.achieved_occupancy);
        Shape {
            grid: common(self.grid, other.grid),
            block: common(self.block, other.block),
            registers: common(self.registers, other.registers),
            shared_bytes: common(self.shared_bytes, other.shared_bytes),
            launches: self.launches.saturating_add(other.launches),
            instructions: self.instructions.saturating_add(other.instructions),
            nanoseconds,
            dram_bytes: self.dram_bytes.zip(other.dram_bytes).map(|(own, others)| own + others),
            flops: self.flops.zip(other.flops).map(|(own, others)| own.saturating_add(others)),
            bound: longer.bound,
            use_of_peak: if has_one_bound { by_time(self.use_of_peak, other.use_of_peak) } else { longer.use_of_peak },
            achieved_occupancy: achieved_occupancies.map(|(own, others)| by_time(own, others)),
            theoretical_occupancy,
        }
    }

    /// Adds it to the entry of the same shape. The list grows no longer than [`MOST_SHAPES`] and one more.
    pub fn add_to(self, shapes: &mut Vec<Shape>) {
        let same = shapes.iter().position(|shape| shape.is_same_shape(&self));
        match shapes.get_mut(same.unwrap_or(MOST_SHAPES)) {
            Some(sum) => *sum = sum.plus(&self),
            None => shapes.push(self),
        }
    }
}

fn common<T: PartialEq>(first: Option<T>, second: Option<T>) -> Option<T> {
    if first == second { first } else { None }
}

impl Report {
    /// Over all the processes that launched the kernel. It serves a report of any age, simulated or measured.
    pub fn shapes_of(&self, kernel: &Kernel) -> Vec<Shape> {
        let copies: Vec<_> = self.kernels.iter().filter(|other| other.kernel == kernel.kernel).collect();
        let mut shapes = Vec::new();
        for shape in copies.iter().flat_map(|copy| &copy.shapes) {
            shape.clone().add_to(&mut shapes);
        }
        if shapes.is_empty() {
            shapes = self.shapes_of_listed_launches(kernel, &copies);
        }
        if let ([only], [_]) = (&mut shapes[..], &copies[..]) {
            let dram_bytes = kernel.metrics.get(Metric::BytesRead) + kernel.metrics.get(Metric::BytesWritten);
            only.dram_bytes = only.dram_bytes.or((dram_bytes > 0.0).then_some(dram_bytes));
            only.flops = only.flops.or(kernel.flops.map(|flops| flops.total()));
            kernel.timing.iter().for_each(|timing| only.set_timing(timing));
        }
        shapes
    }

    /// For a report that was saved before kernels had `shapes`.
    fn shapes_of_listed_launches(&self, kernel: &Kernel, copies: &[&Kernel]) -> Vec<Shape> {
        let mut shapes = Vec::new();
        for launch in self.launches.iter().filter(|launch| launch.kernel == kernel.kernel) {
            Shape::of(launch, None).add_to(&mut shapes);
        }
        let total = |metric| copies.iter().map(|copy| copy.metrics.get(metric)).sum::<f64>();
        let launches = copies.iter().map(|copy| copy.launches).fold(0, u64::saturating_add);
        let listed = shapes.iter().fold(Shape::default(), |sum, shape| sum.plus(shape));
        if launches > listed.launches {
            shapes.push(Shape {
                launches: launches - listed.launches,
                instructions: (total(Metric::Instructions) as u64).saturating_sub(listed.instructions),
                nanoseconds: (total(Metric::Duration) - listed.nanoseconds).max(0.0),
                ..Shape::default()
            });
        }
        shapes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn launch(blocks: u32, threads: u32, occupancy: f64) -> Launch {
        let mut launch = Launch { grid: [blocks, 1, 1], block: [threads, 1, 1], ..Launch::default() };
        launch.metrics.add(Metric::Duration, 1000.0);
        launch.metrics.add(Metric::AchievedOccupancy, 0.9 * occupancy);
        launch.metrics.add(Metric::TheoreticalOccupancy, occupancy);
        launch
    }

    #[test]
    fn thousands_of_shapes_make_a_short_list_that_loses_no_launch() {
        let mut shapes = Vec::new();
        for blocks in (1..=5000).chain([1]) {
            Shape::of(&launch(blocks, 128, 100.0), None).add_to(&mut shapes);
        }
        assert_eq!(shapes.len(), MOST_SHAPES + 1);
        assert_eq!((shapes[0].grid, shapes[0].launches), (Some([1, 1, 1]), 2));
        assert_eq!((shapes[MOST_SHAPES].grid, shapes[MOST_SHAPES].block), (None, Some([128, 1, 1])));
        assert_eq!(shapes.iter().map(|shape| shape.nanoseconds).sum::<f64>(), 5001e3);
    }

    #[test]
    fn a_sum_of_shapes_has_no_theoretical_occupancy_to_exceed() {
        let sum = Shape::of(&launch(8, 32, 50.0), None).plus(&Shape::of(&launch(8, 256, 100.0), None));
        assert_eq!((sum.block, sum.achieved_occupancy, sum.theoretical_occupancy), (None, Some(0.675), None));
    }

    #[test]
    fn launches_that_an_older_report_does_not_list_get_no_other_launchs_shape() {
        let mut kernel = Kernel { launches: 5, grid: [8, 1, 1], ..Kernel::default() };
        kernel.metrics.add(Metric::Duration, 9000.0);
        let launches = vec![launch(8, 32, 50.0), launch(4, 64, 100.0), launch(8, 32, 50.0)];
        let report = Report { kernels: vec![kernel], launches, ..Report::default() };
        let shapes = report.shapes_of(&report.kernels[0]);
        let rows = Vec::from_iter(shapes.iter().map(|shape| (shape.grid, shape.launches, shape.nanoseconds)));
        assert_eq!(rows, [(Some([8, 1, 1]), 2, 2000.0), (Some([4, 1, 1]), 1, 1000.0), (None, 2, 6000.0)]);
    }
}
