//! What times alone show. The pages of these findings are in `pages/measured.md`.

use warpsight_gpu::Gpu;
use warpsight_report::measured::{Activity, Work, duration};
use warpsight_report::timeline::OperationKind;
use warpsight_report::words::counted;
use warpsight_report::{Finding, Kernel, Metric, Report, Severity};

/// Less time than this is not worth a reader's.
const NOTABLE_NANOSECONDS: u64 = 1_000_000;
const MANY_LAUNCHES: u64 = 100;
/// A shorter kernel is mostly the fixed cost of launching, whatever its grid.
const LONG_LAUNCH: f64 = 10_000.0;

pub fn check(report: &Report, gpu: &Gpu) -> Vec<Finding> {
    let activity = report.measured.iter().flat_map(|it| &it.activity);
    let of_the_run = activity.flat_map(|it| slow_transfers(it).into_iter().chain(short_launches(it)));
    of_the_run.chain(report.kernels.iter().filter_map(|kernel| small_grid(kernel, gpu))).collect()
}

/// It is a warning if it takes a good share of the run.
fn finding(kind: &str, message: String, help: &str, time: u64, activity: &Activity) -> Finding {
    let matters = time as f64 >= crate::grading::WORTH_A_WARNING * activity.span as f64;
    let severity = if matters { Severity::Warning } else { Severity::Note };
    Finding { kind: kind.into(), severity, message, help: Some(help.into()), ..Finding::default() }
}

fn slow_transfers(activity: &Activity) -> Option<Finding> {
    let time =
        |is: &dyn Fn(&Work) -> bool| activity.totals.iter().filter(|it| is(it)).map(|it| it.duration).sum::<u64>();
    let crosses = |work: &Work| matches!(work.kind, OperationKind::HostToDevice | OperationKind::DeviceToHost);
    let (copies, kernels) = (time(&crosses), time(&|it| it.kind == OperationKind::Launch));
    let help = match 2 * time(&|it| crosses(it) && it.pageable) > copies {
        true => {
            "copy less, and from pinned memory (cudaMallocHost, or pin_memory=True): these are mostly from pageable memory"
        }
        false => "keep data on the GPU between kernels, or overlap the copies with kernels on another stream",
    };
    let [copying, computing] = [copies, kernels].map(|time| duration(time as f64));
    let message = format!("copies to and from the host take {copying}, and all kernels {computing}");
    (copies > kernels.max(NOTABLE_NANOSECONDS) && kernels > 0)
        .then(|| finding("slow-transfers", message, help, copies, activity))
}

fn short_launches(activity: &Activity) -> Option<Finding> {
    let (launches, idle) = (activity.short_launches, activity.idle_before_short_launches);
    let message = format!(
        "{} take {} on average, and the GPU waits {} for each",
        counted(launches.launches, "launch"),
        duration(launches.mean()),
        duration(idle as f64 / launches.launches as f64)
    );
    let help = "fuse these kernels, give each more work, or launch them as a CUDA graph";
    (launches.launches >= MANY_LAUNCHES && idle > launches.total)
        .then(|| finding("short-launches", message, help, idle, activity))
}

/// For a kernel of which only the times and the shape are known.
fn small_grid(kernel: &Kernel, gpu: &Gpu) -> Option<Finding> {
    let blocks = kernel.grid.iter().fold(1u64, |blocks, &size| blocks.saturating_mul(size.into()));
    let (sms, each) =
        (gpu.attributes.multi_processor_count, kernel.metrics.get(Metric::Duration) / kernel.launches as f64);
    (kernel.timing.is_none() && (1..=u64::from(sms) / 2).contains(&blocks) && each > LONG_LAUNCH).then(|| Finding {
        kind: "small-grid".into(),
        severity: Severity::Warning,
        kernel: Some(kernel.kernel.clone()),
        message: format!("a grid of {} is too small for the GPU's {sms} SMs", counted(blocks, "block")),
        notes: vec![format!("a launch takes {}, as measured", duration(each))],
        help: Some(format!("launch at least {sms} blocks, with less work each")),
        ..Finding::default()
    })
}
