//! A report on one kernel, made up from its source, for tests that need no compiler.

use crate::case::{Case, Place, addresses};
use std::collections::BTreeMap;
use warpsight_gpu::banks::{self, Direction};
use warpsight_gpu::{Gpu, sectors};
use warpsight_report::{Access, AccessKind, Fix, Kernel, LanePattern, Launch, Line, Report, Space};
use warpsight_source::Source;

pub const FILE: &str = "k.cu";

pub struct Fixture {
    report: Report,
    sources: BTreeMap<String, Source>,
}

impl Fixture {
    /// Every line of the text ran, in blocks of 256 threads.
    pub fn new(name: &str, text: &str) -> Fixture {
        let line = |line| Line { file: Some(FILE.into()), line: Some(line), ..Line::default() };
        let lines = (1..=text.lines().count() as u32).map(line).collect();
        let block = [256, 1, 1];
        let kernel = Kernel { name: name.into(), grid: [1; 3], block, launches: 1, lines, ..Kernel::default() };
        let launch = Launch { block, ..Launch::default() };
        Fixture {
            report: Report { kernels: vec![kernel], launches: vec![launch], ..Report::default() },
            sources: [(FILE.to_owned(), Source::parse(FILE, text.into()))].into(),
        }
    }

    pub fn kernel(&mut self) -> &mut Kernel {
        &mut self.report.kernels[0]
    }

    pub fn add_kernel(&mut self, kernel: Kernel) {
        self.report.kernels.push(kernel);
    }

    pub fn launch(&mut self) -> &mut Launch {
        &mut self.report.launches[0]
    }

    pub fn line<'a>(case: &Case<'a>, line: u32) -> Place<'a> {
        case.place(&Some(FILE.into()), Some(line)).unwrap()
    }

    /// A hundred requests with these byte offsets. In shared memory, they are in `tile`.
    pub fn access(&mut self, line: u32, space: Space, kind: AccessKind, bytes: u32, offset: impl Fn(u64) -> u64) {
        let variable = (space == Space::Shared).then(|| "tile".into());
        let lanes = (0..32).map(|lane| Some(offset(lane))).collect();
        let pattern = LanePattern { variable, lanes, seen: 1, ..LanePattern::default() };
        let (addresses, mask) = addresses(&pattern, |offset| offset);
        let direction = if kind == AccessKind::Load { Direction::Load } else { Direction::Store };
        let cost = match space {
            Space::Shared => banks::wavefronts(&addresses, mask, bytes, direction),
            _ => sectors::global(&addresses, mask, bytes),
        };
        let accesses = &mut self.kernel().accesses;
        accesses.push(Access {
            offset: Some(16 * accesses.len() as u64),
            file: Some(FILE.into()),
            line: Some(line),
            space,
            kind,
            bytes,
            requests: 100,
            actual: 100 * u64::from(cost.actual),
            ideal: 100 * u64::from(cost.ideal),
            patterns: vec![LanePattern { actual: cost.actual, ideal: cost.ideal, ..pattern }],
            ..Access::default()
        });
    }

    pub fn with_case<T>(&self, look: impl FnOnce(&Case) -> T) -> T {
        let gpu = Gpu::named("h100").unwrap();
        look(&Case::new(&self.report, &self.report.kernels[0], &gpu, &self.sources))
    }

    /// The text after a repair, if there is one.
    pub fn repaired(&self, repair: impl FnOnce(&Case) -> Option<Fix>) -> Option<String> {
        let mut text = self.sources[FILE].text.clone();
        for edit in self.with_case(repair)?.edits.iter().rev() {
            text.replace_range(edit.start..edit.end, &edit.text);
        }
        Some(text)
    }
}
