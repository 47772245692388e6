//! `warpsight gpus`, and what `--gpu` chooses.

use crate::arguments::{Only, Run};
use crate::session::Session;
use anyhow::{Context, Error, Result, ensure};
use std::ffi::OsString;
use std::io::Read;
use std::path::Path;
use std::process::Stdio;
use warpsight_gpu::{BlockNeeds, Gpu, OLDEST_ARCHITECTURE};
use warpsight_metrics::Origin;
use warpsight_profile::Settings;
use warpsight_report::{Analysis, Basis, Finding, Gap, Metric, Report, Severity};
use warpsight_toolchain::Job;

const OLDER_GPU: &str = "older-gpu";
const LARGEST_FILE: u64 = 1 << 20;
const ARCHITECTURE_FLAGS: [&str; 6] =
    ["-arch", "--gpu-architecture", "-code", "--gpu-code", "-gencode", "--generate-code"];

pub fn list() -> Result<u8> {
    let row = |cells: [&str; 8]| {
        let [id, name, generation, architecture, sms, shared, bandwidth, basis] = cells;
        format!("{id:<9}{name:<25}{generation:<11}{architecture:<7}{sms:>4}{shared:>11}{bandwidth:>6}  {basis}\n")
    };
    let mut text = row(["--gpu", "Name", "Generation", "", "SMs", "Shared KiB", "GB/s", "Basis"]);
    for gpu in Gpu::names().filter_map(Gpu::named) {
        let (is, all) = (&gpu.attributes, gpu.attribute_table());
        let bandwidth = u64::from(all["MemoryClockRate"]) * u64::from(all["GlobalMemoryBusWidth"]) / 4_000_000;
        let basis = match gpu.has_timing_model() {
            _ if gpu.is_checked_on_hardware() => "its own code; checked against hardware",
            true => "its own code; published figures only",
            false => "memory rules on sm_75 code, no times; published figures only",
        };
        let [sms, shared] =
            [is.multi_processor_count, is.max_shared_memory_per_multiprocessor >> 10].map(|it| it.to_string());
        let architecture = format!("sm_{}", gpu.capability());
        text +=
            &row([&gpu.id, &gpu.name, gpu.generation(), &architecture, &sms, &shared, &bandwidth.to_string(), basis]);
    }
    text += "\n--gpu also takes a generation, an sm_XX, a description file, or a list such as k40,t4,h100.\n";
    crate::output::print(&text)
}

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

/// Never empty.
pub fn load(names: &str) -> Result<Vec<Gpu>> {
    if Path::new(names).is_file() {
        Ok(vec![load_one(names)?])
    } else {
        names.split(',').map(|name| load_one(name.trim())).collect()
    }
}

/// For the command line's parser.
pub fn checked(names: &str) -> Result<String, String> {
    load(names).map(|_| names.into()).map_err(|error| format!("{error:#}"))
}

fn possible_on(gpu: &Gpu, mut analyses: Vec<Analysis>) -> Vec<Analysis> {
    analyses.retain(|&analysis| analysis != Analysis::Stalls || gpu.has_timing_model());
    analyses
}

/// The GPU whose report is shown, and those of the analyses that it can have.
pub fn first(names: &str, analyses: Vec<Analysis>) -> Result<(Gpu, Vec<Analysis>)> {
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
pub fn describe(gpu: &Gpu, report: &mut Report) {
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
        report.basis.entry(Metric::TheoreticalOccupancy.into()).or_insert(Basis::Counted);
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
pub fn compare(session: &Session, arguments: &Run, report: &mut Report) {
    let mut analyses = session.settings.analyses.clone();
    let wants_stalls = arguments.only.contains(&Only::Stalls) || arguments.only.is_empty() && arguments.tool.is_empty();
    if wants_stalls && !analyses.contains(&Analysis::Stalls) {
        analyses.push(Analysis::Stalls);
    }
    for gpu in load(&arguments.program.gpu).into_iter().flatten().skip(1).take_while(|_| !session.is_interrupted()) {
        let on = format!("on the {}", gpu.name);
        let settings = Settings { analyses: possible_on(&gpu, analyses.clone()), gpu, ..session.settings.clone() };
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
    let executable = session.build(&Job { architecture: settings.gpu.architecture(), ..session.job.clone() })?;
    let input = Path::new("/dev/stdin");
    let input = if input.is_file() { std::fs::File::open(input)?.into() } else { Stdio::null() };
    let mut command = session.command(&executable);
    command.stdin(input).stdout(Stdio::null()).stderr(Stdio::null());
    Ok(session.profile(command, settings)?.0)
}

/// The value of `--gpu` on a command line.
pub fn named_in(words: &[OsString]) -> Option<String> {
    let mut words = words.iter().take_while(|word| *word != "--").map(|word| word.to_string_lossy());
    let flag = words.find(|word| word == "--gpu" || word.starts_with("--gpu="))?;
    flag.strip_prefix("--gpu=").map(String::from).or_else(|| words.next().map(String::from))
}

/// If the user's flags name only architectures that today's compiler has dropped, they choose the newest as the GPU.
/// `words` have nvcc's flags marked.
pub fn with_gpu_of_architecture(words: Vec<OsString>) -> Vec<OsString> {
    let (mut kept, mut named, mut rest) = (Vec::new(), Vec::<u32>::new(), words.iter());
    let numbers = regex_lite::Regex::new(r"(?:sm|compute)_([0-9]+)|native|all").expect("the pattern is valid");
    while let Some(word) = rest.next() {
        let text = word.to_string_lossy();
        let flag = text.strip_prefix("--nvcc=").unwrap_or_default();
        let (name, value) = flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value.into())));
        if ARCHITECTURE_FLAGS.contains(&name) {
            let value = value.or_else(|| Some(rest.next()?.to_string_lossy())).unwrap_or_default();
            named.extend(
                numbers
                    .captures_iter(&value)
                    .map(|it| it.get(1).and_then(|n| n.as_str().parse().ok()).unwrap_or(u32::MAX)),
            );
        } else {
            kept.push(word.clone());
            kept.extend(rest.by_ref().take(if text == "--" { usize::MAX } else { 0 }).cloned());
        }
    }
    let Some(newest) = named.into_iter().max().filter(|&newest| newest < OLDEST_ARCHITECTURE) else { return words };
    match named_in(&words).map(|names| load(&names)) {
        None => kept.insert(2, format!("--gpu=sm_{newest}").into()),
        Some(Ok(gpus)) if gpus.iter().any(|gpu| !gpu.has_timing_model()) => {}
        Some(_) => return words,
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_dropped_architectures_choose_the_gpu() {
        let rewritten = |flags: &str| {
            let words = format!("warpsight run {flags}").replace('%', "--nvcc=");
            let words = with_gpu_of_architecture(words.split(' ').map(OsString::from).collect());
            words[2..].join(" ".as_ref()).to_string_lossy().replace("--nvcc=", "%")
        };
        assert_eq!(rewritten("a.cu %-arch=sm_35 %-G -- --gpu"), "--gpu=sm_35 a.cu %-G -- --gpu");
        assert_eq!(rewritten("%-gencode %arch=compute_20,code=sm_21 %-arch %sm_13 a.cu"), "--gpu=sm_21 a.cu");
        assert_eq!(rewritten("--gpu k40,t4 %-arch=sm_35"), "--gpu k40,t4");
        for kept in ["%-arch=sm_35 --gpu=h100", "%-arch=sm_35 %-arch=sm_80", "%-arch=native", "-- %-arch=sm_35"] {
            assert_eq!(rewritten(kept), kept);
        }
    }
}
