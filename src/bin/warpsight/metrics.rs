//! `--metrics`, `--events` and `--query-metrics`, and the older profilers' outputs.

use crate::output;
use crate::pending_file::{Format, PendingFile};
use anyhow::{Context, Error, Result};
use clap::Args;
use clap::builder::FalseyValueParser;
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use warpsight_metrics::{Metric, Origin, Process};
use warpsight_report::Report;

const TEXT_PROFILERS_LOG: &str = "cuda_profile_0.log";

#[derive(Args)]
pub struct Wanted {
    /// Print these metrics of nvprof or Nsight Compute, or `all`. --query-metrics lists them
    #[arg(long, value_delimiter = ',', value_name = "LIST")]
    metrics: Vec<String>,
    /// Print these events of nvprof, or `all`
    #[arg(long, value_delimiter = ',', value_name = "LIST")]
    events: Vec<String>,
    /// Print them on stdout as Nsight Compute's CSV, and not on stderr as nvprof's table
    #[arg(long)]
    csv: bool,
    /// Write the table or the CSV to this file
    #[arg(long, value_name = "FILE")]
    log_file: Option<PathBuf>,
    /// Write the text profiler's log, with those metrics and events, to this file
    #[arg(long, value_name = "FILE")]
    profile_log: Option<PathBuf>,
    /// The same, to $COMPUTE_PROFILE_LOG or cuda_profile_0.log, with the counters in the file $COMPUTE_PROFILE_CONFIG
    #[arg(long, env = "COMPUTE_PROFILE", value_parser = FalseyValueParser::new())]
    compute_profile: bool,
}

#[derive(Args)]
pub struct Query {
    /// List only those that this GPU has
    #[arg(long, value_parser = crate::gpus::checked)]
    gpu: Option<String>,
}

/// With `all`, what a GPU lacks is left out in silence.
#[derive(Clone, Copy)]
struct Choice {
    metric: &'static Metric,
    by_name: bool,
}

pub struct Prepared {
    events: Vec<Choice>,
    metrics: Vec<Choice>,
    /// From the text profiler's configuration.
    counters: Vec<Choice>,
    csv: bool,
    log_file: Option<PendingFile>,
    profile_log: Option<PendingFile>,
    program: String,
}

fn choices(names: &[String], all: impl Fn(Origin) -> bool) -> Result<Vec<Choice>> {
    let mut chosen = Vec::<Choice>::new();
    for name in names.iter().map(|name| name.trim()).filter(|name| !name.is_empty()) {
        let found = match name {
            "all" => warpsight_metrics::all().iter().filter(|metric| all(metric.origin)).collect(),
            _ => warpsight_metrics::find(name).map_err(Error::msg)?,
        };
        for metric in found {
            if !chosen.iter().any(|known| known.metric.name == metric.name) {
                chosen.push(Choice { metric, by_name: name != "all" });
            }
        }
    }
    Ok(chosen)
}

/// One name a line. As the text profiler did, it warns of a line that it can't use, and goes on.
fn configured_counters(file: &Path) -> Result<Vec<Choice>> {
    let text = warpsight::gpus::read_small(file).context("can't use COMPUTE_PROFILE_CONFIG")?;
    let names = text.lines().map(|line| line.split('#').next().unwrap_or_default().trim_start_matches('\u{feff}'));
    let known = |name: &&str| choices(&[name.to_string()], |_| true).inspect_err(|why| warn(&why.to_string())).is_ok();
    choices(&names.filter(known).map(String::from).collect::<Vec<_>>(), |origin| origin == Origin::NvprofEvent)
}

fn warn(text: &str) {
    let _ = writeln!(anstream::stderr(), "warpsight: warning: {text}");
}

impl Wanted {
    /// Refuses a wrong name or a file that can't be written now, and not after a long run.
    pub fn prepare(&self, inputs: &[PathBuf]) -> Result<Prepared> {
        let variable = |name| std::env::var_os(name).filter(|_| self.compute_profile).map(PathBuf::from);
        let default_log = variable("COMPUTE_PROFILE_LOG").or(self.compute_profile.then(|| TEXT_PROFILERS_LOG.into()));
        let pending =
            |path: Option<&PathBuf>, format| path.map(|path| PendingFile::new(path, format, inputs)).transpose();
        let needs_default = (self.csv || self.log_file.is_some()) && self.metrics.is_empty() && self.events.is_empty();
        Ok(Prepared {
            events: choices(&self.events, |origin| origin == Origin::NvprofEvent)?,
            metrics: match needs_default {
                true => choices(&["all".into()], |origin| origin == Origin::Nsight)?,
                false => choices(&self.metrics, |origin| origin != Origin::NvprofEvent)?,
            },
            counters: variable("COMPUTE_PROFILE_CONFIG").map_or(Ok(Vec::new()), |file| configured_counters(&file))?,
            csv: self.csv,
            log_file: pending(self.log_file.as_ref(), Format::Metrics)?,
            profile_log: pending(self.profile_log.as_ref().or(default_log.as_ref()), Format::ProfileLog)?,
            program: inputs.first().and_then(|input| input.file_stem()).unwrap_or_default().to_string_lossy().into(),
        })
    }
}

impl Prepared {
    fn all(&self) -> impl Iterator<Item = &Choice> {
        self.events.iter().chain(&self.metrics).chain(&self.counters)
    }

    pub fn is_wanted(&self) -> bool {
        self.all().next().is_some() || self.profile_log.is_some()
    }

    /// Puts the chosen ones in the JSON too.
    pub fn add_to(&self, report: &mut Report) {
        self.all().for_each(|choice| choice.metric.add_to(report));
        report.other_gpus.iter_mut().for_each(|other| self.add_to(other));
    }

    pub fn write(self, report: &Report) -> Result<()> {
        let reports = || std::iter::once(report).chain(&report.other_gpus);
        for report in reports() {
            self.all().filter(|it| it.by_name).filter_map(|it| it.metric.obstacle(report)).for_each(|why| warn(&why));
        }
        let given = |report: &Report, lists: &[&[Choice]]| -> Vec<_> {
            lists.concat().iter().map(|it| it.metric).filter(|metric| metric.obstacle(report).is_none()).collect()
        };
        let process = Process { id: std::process::id(), name: &self.program };
        let table = |report| {
            warpsight_metrics::nvprof_table(
                report,
                &process,
                &given(report, &[&self.events]),
                &given(report, &[&self.metrics]),
            )
        };
        let text: String = if self.csv {
            let gpus: Vec<_> =
                reports().map(|report| (report, given(report, &[&self.events, &self.metrics]))).collect();
            warpsight_metrics::nsight_csv(&gpus, &process)
        } else {
            reports().filter(|report| !given(report, &[&self.events, &self.metrics]).is_empty()).map(table).collect()
        };
        let unlisted = report.kernels.iter().map(|it| it.launches).sum::<u64>() > report.launches.len() as u64;
        if unlisted && (!text.is_empty() || self.profile_log.is_some()) {
            warn(&format!("these figures cover only the first {} launches", report.launches.len()));
        }
        if let Some(file) = self.profile_log {
            let log = |report| {
                warpsight_metrics::profiler_log(report, &given(report, &[&self.events, &self.metrics, &self.counters]))
            };
            file.finish(reports().map(log).collect::<String>().as_bytes())?;
        }
        match self.log_file {
            Some(file) => file.finish(text.as_bytes()),
            None if self.csv => output::print_bytes(text.as_bytes()).map(drop),
            // As with the report, the exit status matters even if no one reads stderr any more.
            None => anstream::stderr().write_all(text.as_bytes()).or(Ok(())),
        }
    }
}

pub fn list(query: &Query) -> Result<u8> {
    let gpus = query.gpu.as_deref().map_or(Ok(Vec::new()), warpsight::gpus::load)?;
    let mut text = String::new();
    for (origin, heading) in [
        (Origin::NvprofEvent, "nvprof's events"),
        (Origin::NvprofMetric, "nvprof's metrics"),
        (Origin::Nsight, "Nsight Compute's metrics"),
    ] {
        text += &format!("{heading}:\n");
        for metric in warpsight_metrics::all().iter().filter(|metric| metric.origin == origin) {
            if gpus.iter().all(|gpu| metric.exists_on(gpu.capability())) {
                let basis = metric.basis_name();
                text +=
                    &format!("  {}: {} ({basis}; GPUs: {})\n", metric.name, metric.definition, metric.capabilities());
            }
        }
    }
    output::print(&text)
}

/// `warpsight run --query-metrics` needs no program, and keeps only its `--gpu`. `words` have nvcc's flags marked.
pub fn with_query_first(words: Vec<OsString>) -> Vec<OsString> {
    let ours = || words.iter().take_while(|word| *word != "--");
    if !ours().any(|word| word == "--nvcc=--query-metrics" || word == "--nvcc=--query-events") {
        return words;
    }
    let gpu = crate::gpus::named_in(&words).map(|gpu| format!("--gpu={gpu}").into());
    [words[0].clone(), "metrics".into()].into_iter().chain(gpu).collect()
}
