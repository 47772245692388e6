//! The evidence on one kernel.

use crate::machine_code::MachineCode;
use crate::repairs::definition::Definition;
use std::cell::OnceCell;
use std::collections::BTreeMap;
use warpsight_gpu::rules::Rules;
use warpsight_gpu::{BlockNeeds, Gpu};
use warpsight_lanes::{Mask, Row, mask_where};
use warpsight_report::experiment::{Experiments, NoExperiments, Target};
use warpsight_report::timing::Unit;
use warpsight_report::{
    Access, AccessKind, Finding, Gain, Kernel, LanePattern, Launch, Location, Metric, Report, Space,
};
use warpsight_source::{Expr, Language, Source, Span};

pub struct Case<'a> {
    pub report: &'a Report,
    pub kernel: &'a Kernel,
    pub gpu: &'a Gpu,
    pub sources: &'a BTreeMap<String, Source>,
    pub experiments: &'a dyn Experiments,
    code: OnceCell<MachineCode<'a>>,
}

/// A line of the user's.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub file: &'a str,
    pub line: u32,
    pub source: &'a Source,
}

impl PartialEq for Place<'_> {
    fn eq(&self, other: &Self) -> bool {
        (self.file, self.line) == (other.file, other.line)
    }
}

impl<'a> Place<'a> {
    /// The expressions that start on this line.
    pub fn expressions(self) -> impl Iterator<Item = &'a Expr> {
        self.source.expressions_on(self.line).filter(move |expr| self.source.line_of(expr.span.start) == self.line)
    }

    pub fn text(self, expr: &Expr) -> &'a str {
        self.source.slice(&expr.span)
    }

    pub fn location(self, label: impl Into<String>) -> Location {
        Location::new(self.file, self.line, label)
    }

    /// All the line's instructions, for an experiment.
    pub fn target(self) -> Target {
        Target { file: self.file.into(), line: self.line, offset: None }
    }

    pub fn target_of(self, access: &Access) -> Target {
        Target { offset: access.offset, ..self.target() }
    }

    /// The part of the span that lies on its first line.
    pub fn location_of(self, span: &Span, label: impl Into<String>) -> Location {
        let line = self.source.line_of(span.start);
        let whole = self.source.line_span(line);
        let end = span.end.min(whole.start + self.source.slice(&whole).trim_end().len());
        Location {
            columns: Some(((span.start - whole.start) as u32, (end - whole.start) as u32)),
            ..Location::new(self.file, line, label)
        }
    }

    /// The array element that an access of this kind most likely is, among those that are `wanted`.
    pub fn element(self, kind: AccessKind, wanted: impl Fn(&Expr) -> bool) -> Option<&'a Expr> {
        let is_written = |element: &Expr| {
            self.expressions().filter_map(Expr::target).any(|target| target.span.start == element.span.start)
        };
        let mut elements: Vec<_> =
            self.expressions().filter(|it| it.kind == warpsight_source::ExprKind::Index && wanted(it)).collect();
        elements.sort_by_key(|element| is_written(element) != (kind == AccessKind::Store));
        elements.first().copied()
    }
}

impl<'a> Case<'a> {
    pub fn new(report: &'a Report, kernel: &'a Kernel, gpu: &'a Gpu, sources: &'a BTreeMap<String, Source>) -> Self {
        Case { report, kernel, gpu, sources, experiments: &NoExperiments, code: OnceCell::new() }
    }

    pub fn with_experiments(self, experiments: &'a dyn Experiments) -> Self {
        Case { experiments, ..self }
    }

    pub fn code(&self) -> &MachineCode<'a> {
        self.code.get_or_init(|| match self.launches().next() {
            Some(only) if self.kernel.instructions.is_empty() => MachineCode::of(&only.instructions),
            _ => MachineCode::of(&self.kernel.instructions),
        })
    }

    /// A unit's use, as a share of its peak.
    pub fn used(&self, unit: Unit) -> f64 {
        self.kernel.timing.as_ref().and_then(|timing| timing.utilisation.get(&unit)).copied().unwrap_or(0.0)
    }

    pub fn place(&self, file: &Option<String>, line: Option<u32>) -> Option<Place<'a>> {
        let (file, source) = self.sources.get_key_value(file.as_ref()?)?;
        Some(Place { file, line: line?, source })
    }

    /// Each line that ran, in order.
    pub fn places(&self) -> Vec<Place<'a>> {
        let mut places: Vec<_> =
            self.kernel.lines.iter().filter_map(|line| self.place(&line.file, line.line)).collect();
        places.dedup();
        places
    }

    /// Where the kernel starts.
    pub fn heading(&self) -> Vec<Location> {
        if let Some(kernel) = Definition::of(self) {
            return vec![kernel.place.location("")];
        }
        let is_heading = |place: &Place| {
            place.source.statements.iter().any(|it| {
                it.kind == warpsight_source::StatementKind::Function
                    && place.source.line_of(it.span.start) == place.line
            })
        };
        let places = self.places();
        let own = |place: &&Place| {
            is_heading(place)
                && place
                    .source
                    .slice(&place.source.line_span(place.line))
                    .contains(self.kernel.name.split('<').next().unwrap_or_default())
        };
        places.iter().find(own).or(places.first()).map(|place| place.location("")).into_iter().collect()
    }

    pub fn language(&self) -> Language {
        self.places().first().map_or(Language::Cpp, |place| place.source.language)
    }

    /// A metric of a line, with the subroutines that it calls.
    pub fn metric(&self, place: Place, name: Metric) -> f64 {
        self.lines(place).map(|line| line.metrics.get(name)).sum()
    }

    pub fn lines(&self, place: Place) -> impl Iterator<Item = &'a warpsight_report::Line> {
        // They are sorted by file and line.
        let (lines, key) = (&self.kernel.lines, (Some(place.file), Some(place.line)));
        let start = lines.partition_point(|line| (line.file.as_deref(), line.line) < key);
        lines[start..lines.partition_point(|line| (line.file.as_deref(), line.line) <= key)].iter()
    }

    pub fn accesses(&self, space: Space) -> impl Iterator<Item = (Place<'a>, &'a Access)> {
        self.kernel
            .accesses
            .iter()
            .filter(move |it| it.space == space)
            .filter_map(|access| Some((self.place(&access.file, access.line)?, access)))
    }

    /// Whether the line stores to shared memory.
    pub fn fills_tile(&self, place: Place) -> bool {
        self.accesses(Space::Shared).any(|(at, access)| at == place && access.kind == AccessKind::Store)
    }

    pub fn launches(&self) -> impl Iterator<Item = &'a Launch> + Clone {
        let kernel = self.kernel;
        self.report.launches.iter().filter(move |launch| launch.kernel == kernel.kernel)
    }

    /// Those of the launch with the most bank conflicts.
    pub fn rules(&self) -> Rules {
        let conflicts = |launch: &&Launch| {
            (launch.metrics.get(Metric::Wavefronts) - launch.metrics.get(Metric::IdealWavefronts)) as u64
        };
        let has_choice = self.kernel.metrics.get(Metric::EightByteLaunches) > 0.0;
        let is_wide = |launch: &Launch| launch.metrics.get(Metric::EightByteLaunches) > 0.0;
        self.gpu.rules(has_choice && self.launches().max_by_key(conflicts).is_none_or(is_wide))
    }

    pub fn needs(&self) -> BlockNeeds {
        let launch =
            self.report.launches.iter().find(|it| it.kernel == self.kernel.kernel && it.block == self.kernel.block);
        let metric = |name| launch.map_or(0, |launch| launch.metrics.get(name) as u32);
        BlockNeeds {
            threads: self.kernel.block.iter().product(),
            registers_per_thread: metric(Metric::Registers),
            shared_bytes: metric(Metric::StaticShared) + metric(Metric::DynamicShared),
            barriers: metric(Metric::Barriers),
            carveout: Some(metric(Metric::PreferredCarveout)).filter(|&percent| percent > 0),
        }
    }
}

/// A performance finding, which is graded later.
pub fn finding(message: String, locations: Vec<Location>, gain: Gain) -> Finding {
    Finding {
        severity: warpsight_report::Severity::Warning,
        message,
        locations,
        gain: Some(gain),
        ..Finding::default()
    }
}

/// Sums of the accesses that share a line.
pub struct Traffic<'a> {
    pub place: Place<'a>,
    /// The one that wastes most.
    pub worst: &'a Access,
    pub accesses: Vec<&'a Access>,
    pub requests: u64,
    pub actual: u64,
    pub ideal: u64,
}

impl<'a> Traffic<'a> {
    /// The line that wastes most comes first.
    pub fn by_line(accesses: impl IntoIterator<Item = (Place<'a>, &'a Access)>) -> Vec<Traffic<'a>> {
        let mut lines = BTreeMap::<_, Traffic>::new();
        for (place, access) in accesses {
            let sum = lines.entry((place.file, place.line)).or_insert(Traffic {
                place,
                worst: access,
                accesses: Vec::new(),
                requests: 0,
                actual: 0,
                ideal: 0,
            });
            sum.accesses.push(access);
            sum.requests += access.requests;
            sum.actual += access.actual;
            sum.ideal += access.ideal;
            if access.actual - access.ideal > sum.worst.actual - sum.worst.ideal {
                sum.worst = access;
            }
        }
        let mut lines: Vec<_> = lines.into_values().collect();
        lines.sort_by_key(|it| std::cmp::Reverse((it.actual - it.ideal, it.actual)));
        lines
    }

    /// The actual and the ideal cost of a request.
    pub fn each(&self) -> [String; 2] {
        [self.actual, self.ideal].map(|count| warpsight_report::words::average(count as f64 / self.requests as f64))
    }

    pub fn location(&self, wanted: impl Fn(&Expr) -> bool, label: String) -> Location {
        match self.place.element(self.worst.kind, wanted) {
            Some(element) => self.place.location_of(&element.span, label),
            None => self.place.location(label),
        }
    }
}

/// The bytes from lane to lane, if that is the same for most neighbours.
pub fn stride(pattern: &LanePattern) -> Option<i64> {
    let active: Vec<_> = pattern.lanes.iter().flatten().collect();
    let steps: Vec<_> = active.windows(2).map(|pair| pair[1].wrapping_sub(*pair[0]) as i64).collect();
    steps.iter().copied().find(|&step| 3 * steps.iter().filter(|&&other| other == step).count() >= 2 * steps.len())
}

/// A pattern's addresses, with each offset `moved`, and its active lanes.
pub fn addresses(pattern: &LanePattern, moved: impl Fn(u64) -> u64) -> (Row, Mask) {
    let offset = |lane: usize| pattern.lanes.get(lane).copied().flatten();
    let address = |lane| pattern.alignment.wrapping_add(offset(lane).map_or(0, |offset| moved(offset) as u32));
    (Row::from_fn(address), mask_where(|lane| offset(lane).is_some()))
}
