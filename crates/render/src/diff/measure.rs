//! The figures that are compared.

use warpsight_report::measured::duration;
use warpsight_report::words::number;
use warpsight_report::{Basis, Metric, Metrics, Report};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    Instructions,
    Wavefronts,
    Sectors,
    Time,
}

impl Measure {
    pub const ALL: [Measure; 4] = [Measure::Instructions, Measure::Wavefronts, Measure::Sectors, Measure::Time];
    pub const COUNTED: [Measure; 3] = [Measure::Instructions, Measure::Wavefronts, Measure::Sectors];

    pub fn name(self) -> &'static str {
        ["instructions", "wavefronts", "sectors", "time"][self as usize]
    }

    fn of(self, metrics: &Metrics) -> f64 {
        match self {
            Measure::Instructions => metrics.get(Metric::Instructions),
            Measure::Wavefronts => metrics.get(Metric::Wavefronts),
            Measure::Sectors => metrics.get(Metric::GlobalSectors) + metrics.get(Metric::LocalSectors),
            Measure::Time => metrics.get(Metric::Duration),
        }
    }

    /// "counted", or "modelled, then measured"
    pub fn basis(self, reports: [&Report; 2]) -> String {
        let (metric, usually) = if self == Measure::Time {
            (Metric::Duration, Basis::Modelled)
        } else {
            (Metric::Instructions, Basis::Counted)
        };
        let [old, new] = reports.map(|report| report.basis_of(metric, usually));
        if old == new { old.into() } else { format!("{old}, then {new}") }
    }

    pub fn show(self, value: f64) -> String {
        if self == Measure::Time { duration(value) } else { number(value as u64) }
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Figures([f64; Measure::ALL.len()]);

impl Figures {
    pub fn sum<'a>(parts: impl Iterator<Item = &'a Metrics> + Clone) -> Figures {
        Figures(Measure::ALL.map(|measure| parts.clone().fold(0.0, |sum, metrics| sum + measure.of(metrics))))
    }

    pub fn get(self, measure: Measure) -> f64 {
        self.0[measure as usize]
    }
}

/// "+12.5%"
pub fn change(old: f64, new: f64) -> String {
    match 100.0 * (new - old) / old {
        _ if new == old => "same".into(),
        _ if old == 0.0 => "from none".into(),
        percent if percent.abs() < 0.05 => format!("{} under 0.1%", if new > old { "up" } else { "down" }),
        percent => format!("{percent:+.1}%"),
    }
}
