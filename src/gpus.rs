//! The GPUs that a job can name.

use crate::session::{Session, input_again};
use anyhow::{Context, Error, Result, ensure};
use std::io::Read;
use std::path::Path;
use std::process::Stdio;
use warpsight_gpu::{BlockNeeds, Gpu};
use warpsight_metrics::Origin;
use warpsight_profile::Settings;
use warpsight_report::{Analysis, Basis, Finding, Gap, Metric, Report, Severity};
use warpsight_toolchain::Job as Build;

const OLDER_GPU: &str = "older-gpu";
const LARGEST_FILE: u64 = 1 << 20;

#[doc(hidden)]
pub fn read_small(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes));
    let length = read.with_context(|| format!("can't read {}", path.display()))?;
    ensure!(length as u64 <= LARGEST_FILE, "{} is larger than 1 MiB", path.display());
    Ok(String::from_utf8_lossy(&bytes).into())
}

fn load_one(name: &str) -> Result<Gpu> {
    if let Some(gpu) = Gpu::named(name) {
        return Ok(gpu);
    }
    let known = Gpu::names().collect::<Vec<_>>().join(", ");
    ensure!(Path::new(name).exists(), "there is no GPU or description file called `{name}`; the GPUs are {known}");
    let gpu = Gpu::from_description(name, &read_small(name.as_ref())?);
    gpu.map_err(Error::msg).with_context(|| format!("{name} is not a GPU's description"))
}

/// The descriptions of the GPUs in a [`Job::gpu`](crate::Job::gpu). There is at least one.
pub fn load(names: &str) -> Result<Vec<Gpu>> {
    if Path::new(names).is_file() {
        Ok(vec![load_one(names)?])
    } else {
        names.split(',').map(|name| load_one(name.trim())).collect()
    }
}

fn possible_on(gpu: &Gpu, mut analyses: Vec<Analysis>) -> Vec<Analysis> {
    analyses.retain(|&analysis| analysis != Analysis::Stalls || gpu.has_timing_model());
    analyses
}

/// The GPU whose report is shown, and those of the analyses that it can have.
pub(crate) fn first(names: &str, analyses: Vec<Analysis>) -> Result<(Gpu, Vec<Analysis>)> {
    let gpu = load(names)?.swap_remove(0);
    let analyses = possible_on(&gpu, analyses);
    ensure!(
        !analyses.is_empty(),
        "the {} runs sm_{} code, so it has no timing model and no stalls",
        gpu.name,
        gpu.architecture()
    );
    Ok((gpu, analyses))
}

/// Adds what follows from the GPU's description.
pub(crate) fn describe(gpu: &Gpu, report: &mut Report) {
    report.capability = gpu.capability();
    for launch in report.launches.iter_mut().filter(|launch| launch.metrics.get(Metric::TheoreticalOccupancy) == 0.0) {
        let (get, threads) = (|name| launch.metrics.get(name) as u32, launch.block.iter().product());
        let shared_bytes = get(Metric::StaticShared) + get(Metric::DynamicShared);
        let needs = BlockNeeds {
            threads,
            registers_per_thread: get(Metric::Registers),
            shared_bytes,
            barriers: get(Metric::Barriers),
            carveout: Some(get(Metric::PreferredCarveout)).filter(|&percent| percent > 0),
        };
        let blocks = gpu.occupancy(needs).blocks();
        let percent = f64::from(100 * blocks * threads.div_ceil(32)) / f64::from(gpu.max_warps_per_sm());
        launch.metrics.add(Metric::TheoreticalOccupancy, percent);
        report.basis.entry(Metric::TheoreticalOccupancy).or_insert(Basis::Counted);
    }
    if gpu.has_timing_model() {
        return;
    }
    warpsight_metrics::all().iter().filter(|it| it.origin != Origin::Nsight).for_each(|metric| metric.add_to(report));
    let message = format!(
        "today's compiler can't target {}, so this is sm_{} code, with the {}'s memory rules applied to its addresses",
        gpu.generation(),
        gpu.architecture(),
        gpu.name
    );
    let notes = vec!["instruction and register counts are those of that code, and no time is modelled".into()];
    report.findings.push(Finding {
        kind: OLDER_GPU.into(),
        severity: Severity::Note,
        message,
        notes,
        ..Finding::default()
    });
}

/// Runs the program again on each further GPU of `--gpu`. What goes wrong only there joins the report.
pub(crate) fn compare(session: &Session, analyses: &[Analysis], report: &mut Report) {
    for gpu in load(&session.job.gpu).into_iter().flatten().skip(1).take_while(|_| !session.is_interrupted()) {
        let on = format!("on the {}", gpu.name);
        let settings = Settings { analyses: possible_on(&gpu, analyses.to_vec()), gpu, ..session.settings.clone() };
        let mut other = match run_unseen(session, &settings) {
            _ if session.is_interrupted() => break,
            Ok(other) => other,
            Err(why) => {
                report.gaps.push(Gap { message: format!("{on}: {why:#}"), ..Gap::default() });
                continue;
            }
        };
        adopt_findings(report, &other, &on);
        report
            .gaps
            .extend(other.gaps.iter().map(|gap| Gap { message: format!("{on}, {}", gap.message), ..gap.clone() }));
        report.sources.append(&mut other.sources);
        other.launches.iter_mut().for_each(|launch| launch.instructions.clear());
        report.other_gpus.push(other);
    }
}

/// Of the notes, only those that follow from the other GPU's memory rules are worth the room.
fn adopt_findings(report: &mut Report, other: &Report, on: &str) {
    let is_wanted = |it: &&Finding| {
        it.severity != Severity::Note || ["bank-conflict", "uncoalesced", OLDER_GPU].contains(&&*it.kind)
    };
    for finding in other.findings.iter().filter(is_wanted) {
        let line = |it: &Finding| it.locations.first().map(|at| at.line);
        let is_same = |known: &Finding| {
            (&known.kind, &known.kernel, line(known)) == (&finding.kind, &finding.kernel, line(finding))
        };
        let message = match &*finding.kind {
            OLDER_GPU => finding.message.clone(),
            _ if report.findings.iter().any(|known| known.severity <= finding.severity && is_same(known)) => continue,
            _ => format!("{on}, {}", finding.message),
        };
        let at = report.findings.partition_point(|it| it.severity <= finding.severity);
        report.findings.insert(at, Finding { message, ..finding.clone() });
    }
}

/// The program's output is dropped, and it reads its input again only if that is a file.
fn run_unseen(session: &Session, settings: &Settings) -> Result<Report> {
    let executable =
        session.executable(&Build { architecture: settings.gpu.architecture(), ..session.build.clone() })?;
    let mut command = session.command(&executable);
    command.stdin(input_again()?).stdout(Stdio::null()).stderr(Stdio::null());
    Ok(session.profile(command, settings)?.0)
}
