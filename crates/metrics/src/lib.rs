//! The metrics that people know from nvprof and Nsight Compute, and those tools' formats. It reads only the report.

mod formats;
mod nsight;
mod nvprof;

pub use formats::{Process, nsight_csv, nvprof_table, profiler_log};

use std::ops::Range;
use std::sync::LazyLock;
use warpsight_report::Metric as Stored;
use warpsight_report::{Analysis, Basis, Launch, Report};

/// Compute capabilities, as 35 for 3.5.
const EVERY_GPU: Range<u32> = 0..1000;
/// The timing model needs a GPU's own machine code.
const MODELLED_GPUS: Range<u32> = 75..EVERY_GPU.end;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    NvprofEvent,
    NvprofMetric,
    Nsight,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Unit {
    /// Of these things, as Nsight Compute writes them.
    Count(&'static str),
    Ratio(&'static str),
    Percent,
}

/// One launch on one GPU.
struct Sample<'a> {
    launch: &'a Launch,
    capability: u32,
}

impl Sample<'_> {
    fn get(&self, metric: Stored) -> f64 {
        self.launch.metrics.get(metric)
    }
}

fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

pub struct Metric {
    pub name: String,
    pub origin: Origin,
    /// nvprof's short description.
    title: String,
    pub definition: String,
    pub basis: Basis,
    unit: Unit,
    gpus: Range<u32>,
    /// What to ask for on the other GPUs.
    instead: &'static str,
    formula: Box<dyn Fn(&Sample) -> f64 + Send + Sync>,
}

impl Metric {
    fn new(
        origin: Origin,
        name: &str,
        definition: &str,
        unit: Unit,
        formula: impl Fn(&Sample) -> f64 + Send + Sync + 'static,
    ) -> Metric {
        let (name, title, definition) = (name.into(), String::new(), definition.into());
        Metric {
            name,
            origin,
            title,
            definition,
            basis: Basis::Counted,
            unit,
            gpus: EVERY_GPU,
            instead: "",
            formula: Box::new(formula),
        }
    }

    fn only(self, gpus: Range<u32>, instead: &'static str) -> Metric {
        Metric { gpus, instead, ..self }
    }

    fn modelled(self) -> Metric {
        Metric { basis: Basis::Modelled, gpus: MODELLED_GPUS, ..self }
    }

    /// Its key in a report.
    fn stored(&self) -> Stored {
        Stored::named(&self.name)
    }

    pub fn basis_name(&self) -> &'static str {
        if self.basis == Basis::Modelled { "modelled" } else { "counted" }
    }

    pub fn exists_on(&self, capability: u32) -> bool {
        self.gpus.contains(&capability)
    }

    /// "2.x to 3.x"
    pub fn capabilities(&self) -> String {
        let (first, last) = (self.gpus.start / 10, (self.gpus.end - 1) / 10);
        match self.gpus.clone() {
            EVERY_GPU => "all".into(),
            gpus if gpus.end == EVERY_GPU.end => format!("{first}.{} and later", gpus.start % 10),
            _ if first == last => format!("{first}.x"),
            _ => format!("{first}.x to {last}.x"),
        }
    }

    /// Why this report can't give it, if it can't.
    pub fn obstacle(&self, report: &Report) -> Option<String> {
        let (name, gpu) = (&self.name, &report.gpu);
        if report.is_measured_alone() {
            let were_all_counted = || report.launches.iter().all(|it| it.metrics.get(Stored::Cycles) > 0.0);
            let is_known =
                self.stored() == Stored::Duration || report.basis.contains_key(&self.stored()) && were_all_counted();
            return (!is_known).then(|| format!("`{name}` was not measured for every launch"));
        }
        match (self.exists_on(report.capability), self.basis) {
            (false, Basis::Modelled) => Some(format!("`{name}` needs the timing model, and the {gpu} has none")),
            (false, _) => Some(format!(
                "the {gpu} has no `{name}`, which is for compute capability {}; see `{}`",
                self.capabilities(),
                self.instead
            )),
            (true, Basis::Modelled) if !report.analyses.contains(&Analysis::Stalls) => {
                Some(format!("`{name}` needs the timing model, which `--only` left out"))
            }
            _ => None,
        }
    }

    fn value(&self, report: &Report, launch: &Launch) -> f64 {
        if report.is_measured_alone() {
            return launch.metrics.get(self.stored());
        }
        (self.formula)(&Sample { launch, capability: report.capability })
    }

    /// Writes it into each launch's metrics, if the report can give it.
    pub fn add_to(&'static self, report: &mut Report) {
        if self.obstacle(report).is_none() && !report.launches.is_empty() && !report.is_measured_alone() {
            for launch in &mut report.launches {
                let value = (self.formula)(&Sample { launch, capability: report.capability });
                launch.metrics.set(self.stored(), value);
            }
            report.basis.entry(self.stored()).or_insert(self.basis);
        }
    }
}

/// nvprof's events and metrics, then Nsight Compute's.
pub fn all() -> &'static [Metric] {
    static ALL: LazyLock<Vec<Metric>> =
        LazyLock::new(|| nvprof::events().into_iter().chain(nvprof::metrics()).chain(nsight::metrics()).collect());
    &ALL
}

/// Those that a name stands for. It may end in `*`, and as in Nsight Compute it may leave out endings such as `.sum`.
pub fn find(name: &str) -> Result<Vec<&'static Metric>, String> {
    let matches = |known: &str| match name.strip_suffix('*') {
        Some(start) => known.starts_with(start),
        None => known.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.')),
    };
    let found: Vec<_> = all().iter().filter(|metric| matches(&metric.name)).collect();
    if found.is_empty() {
        let start: String = name.chars().take(200).collect();
        let nearest = all().iter().map(|metric| &*metric.name).min_by_key(|known| strsim::osa_distance(known, &start));
        return Err(format!(
            "there is no metric or event `{name}`; the nearest is `{}`, and `warpsight --query-metrics` lists them all",
            nearest.unwrap_or_default()
        ));
    }
    Ok(found)
}

#[cfg(test)]
mod tests;
