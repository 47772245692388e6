//! The lane patterns kept for explanations. Which are kept never depends on scheduling.

use warpsight_engine::{Access, AllocationKind, Launch};
use warpsight_gpu::Cost;
use warpsight_gpu::rules::{KEPLER_ROW_BYTES, Rules};
use warpsight_gpu::sectors::LINE_BYTES;
use warpsight_lanes::{LANES, Mask, Row, has};
use warpsight_report::LanePattern;
use warpsight_sass::isa::Space;

/// A conflict-free access matters too, as a repair must leave it so.
const MOST_PATTERNS: usize = 8;

#[derive(Clone)]
pub struct Sample {
    block: u64,
    warp: usize,
    space: Space,
    origin: u64,
    offsets: Row,
    mask: Mask,
    cost: Cost,
}

#[derive(Clone, Default)]
pub struct Samples {
    pub taken: Vec<Sample>,
    pub first_costly: Option<Sample>,
    /// What the above become when the launch is over.
    pub patterns: Vec<LanePattern>,
    /// What was wasted in the launch that they come from.
    waste: u64,
}

impl Sample {
    pub fn new(access: &Access, block: u64, cost: Cost) -> Sample {
        let Access { at, space, origin, pattern, .. } = *access;
        Sample { block, warp: at.warp, space, origin, offsets: pattern.offsets, mask: pattern.mask, cost }
    }

    fn pattern(&self, launch: &Launch, seen: u64) -> LanePattern {
        let (variable, start) = match self.space {
            Space::Global => {
                launch.memory.holding(self.origin, 1).map_or((None, 0), |allocation| match &allocation.kind {
                    AllocationKind::Variable(name) => (Some(name.to_string()), allocation.start),
                    _ => (None, allocation.start),
                })
            }
            Space::Shared => match launch.program.shared_variable_at(self.origin as u32) {
                Some(variable) => (Some(variable.name.clone()), variable.start.into()),
                // The driver's reserve may lie below.
                None => (None, self.origin.min(launch.shared_range().start.into())),
            },
            Space::Local => (None, launch.stack_range().start.into()),
            Space::Constant(bank) => {
                launch.module.constant_at(bank, self.origin).map_or((None, 0), |(name, start)| (Some(name), start))
            }
        };
        let is_in_rows = self.space == Space::Shared && matches!(launch.rules, Rules::Kepler { .. });
        LanePattern {
            variable,
            lanes: (0..LANES)
                .map(|lane| has(self.mask, lane).then(|| self.origin - start + u64::from(self.offsets[lane])))
                .collect(),
            alignment: start as u32 % if is_in_rows { KEPLER_ROW_BYTES } else { LINE_BYTES },
            warp: self.warp as u32,
            seen,
            actual: self.cost.actual,
            ideal: self.cost.ideal,
        }
    }
}

impl Samples {
    #[inline(always)]
    pub fn wants_costly(&self, block: u64) -> bool {
        self.first_costly.as_ref().is_none_or(|kept| block < kept.block)
    }

    /// Takes another observer's samples of the same launch.
    pub fn gather(&mut self, other: Samples) {
        self.taken.extend(other.taken);
        if other.first_costly.as_ref().is_some_and(|costly| self.wants_costly(costly.block)) {
            self.first_costly = other.first_costly;
        }
    }

    pub fn settle(&mut self, launch: &Launch) {
        self.taken.sort_by_key(|sample| sample.block);
        let wasteful = self.taken.iter().any(|sample| sample.cost.actual > sample.cost.ideal);
        let mut distinct: Vec<(Sample, u64)> = Vec::new();
        for sample in std::mem::take(&mut self.taken).into_iter().chain(self.first_costly.take().filter(|_| !wasteful))
        {
            let same = |other: &Sample| {
                (other.mask, other.cost) == (sample.mask, sample.cost) && other.offsets == sample.offsets
            };
            match distinct.iter_mut().find(|(other, _)| same(other)) {
                Some((_, seen)) => *seen += 1,
                None => distinct.push((sample, 1)),
            }
        }
        distinct.sort_by_key(|(sample, seen)| {
            std::cmp::Reverse((seen * u64::from(sample.cost.actual - sample.cost.ideal), *seen))
        });
        let wanted = |sample: &Sample| if sample.space == Space::Shared { MOST_PATTERNS } else { 2 };
        let kept = distinct.iter().enumerate().take_while(|(index, (sample, _))| *index < wanted(sample));
        self.patterns = kept.map(|(_, (sample, seen))| sample.pattern(launch, *seen)).collect();
    }

    /// Keeps the patterns of the launch that wasted most.
    pub fn keep_costlier(&mut self, other: &Samples, waste: u64) {
        if self.patterns.is_empty() || waste > self.waste {
            *self = Samples { waste, ..other.clone() };
        }
    }
}
