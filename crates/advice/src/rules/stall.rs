//! The reason for which the kernel's warps wait most, with the remedy that fits its evidence.
//!
//! Every kernel has a top stall, so this is always a note. Fix the warnings first: they are the usual
//! causes. `warpsight explain` has a page for each reason, under its modern and its classic name.

use crate::case::{Case, Place};
use warpsight_report::stalls::Reason;
use warpsight_report::timing::{Bound, Timing, Unit};
use warpsight_report::{AccessKind, Finding, Metric, Severity, Space};
use warpsight_sass::isa::Op;
use warpsight_source::Storage;

const DOMINANT: f64 = 0.3;

pub(crate) fn check(case: &Case, earlier: &[Finding]) -> Vec<Finding> {
    let Some(timing) = case.kernel.timing.as_ref().filter(|it| it.bound != Bound::Launch) else { return Vec::new() };
    let Some((reason, share)) = timing.top_stall().filter(|&(_, share)| share >= DOMINANT) else { return Vec::new() };
    let lines = worst_lines(case, Metric::StallCyclesCaused(reason));
    let is_at_roof = earlier.iter().any(|finding| finding.kind == "at-roof");
    let Some(&(worst, _)) = lines.first() else { return Vec::new() };
    let names_worst = |it: &&Finding| {
        it.severity == Severity::Warning
            && it.locations.iter().any(|at| (&*at.file, at.line) == (worst.file, worst.line))
    };
    let help = match earlier.iter().find(names_worst) {
        Some(cause) if reason.group() == warpsight_report::stalls::Group::Synchronization => {
            format!("{}; see also the {} warning", remedy(case, timing, reason, worst), cause.kind)
        }
        Some(cause) => format!("the {} warning on this line is the cause: fix that first", cause.kind),
        None if is_at_roof => "the kernel is at its roof, so its warps must wait for something".into(),
        None => remedy(case, timing, reason, worst),
    };
    vec![Finding {
        severity: Severity::Note,
        message: format!(
            "{:.0}% of stalls are {} ({}): warps wait {}",
            100.0 * share,
            reason.group().name(),
            reason.name(),
            reason.brief()
        ),
        locations: lines
            .iter()
            .map(|(place, share)| {
                place.location(format!("causes {:.0}% of the {} stalls", 100.0 * share, reason.name()))
            })
            .collect(),
        help: Some(help),
        ..Finding::default()
    }]
}

/// The two lines with most of a metric, each with its share.
fn worst_lines<'a>(case: &Case<'a>, metric: Metric) -> Vec<(Place<'a>, f64)> {
    let total: f64 = case.kernel.lines.iter().map(|line| line.metrics.get(metric)).sum();
    let mut lines: Vec<_> = case
        .places()
        .into_iter()
        .map(|place| (place, case.metric(place, metric) / total))
        .filter(|&(_, share)| share > 0.1)
        .collect();
    lines.sort_by(|a, b| b.1.total_cmp(&a.1));
    lines.truncate(2);
    lines
}

fn remedy(case: &Case, timing: &Timing, reason: Reason, worst: Place) -> String {
    let own = || case.accesses(Space::Global).filter(|&(place, _)| place == worst).map(|(_, access)| access);
    let narrow = own().any(|access| access.bytes < 16);
    let used = |unit| case.used(unit);
    let fills_tile = case.fills_tile(worst);
    let is_in_loop = own().any(|access| case.code().is_in_loop(access));
    let awaits_products =
        case.code().on_line(worst.file, worst.line).any(|instruction| matches!(instruction.decoded.op, Op::Matrix(_)));
    match reason {
        Reason::LongScoreboard | Reason::LgThrottle if own().any(|it| it.actual > 2 * it.ideal) => "coalesce this access: it touches over twice the sectors that it needs".into(),
        Reason::LongScoreboard if timing.bound == Bound::Throughput(Unit::Dram) => {
            format!("DRAM is at {:.0}% of its peak, so only moving fewer bytes helps: narrower types, fused kernels, or recomputing a value instead of loading it", 100.0 * used(Unit::Dram))
        }
        Reason::LongScoreboard | Reason::LgThrottle if !fills_tile && timing.l1_hit_rate.max(timing.l2_hit_rate) > 0.7 && own().all(|it| it.kind == AccessKind::Load) => {
            format!("most of these loads hit a cache, so the data is read again and again: keep it in shared memory or registers{}", read_only_hint(worst))
        }
        Reason::LongScoreboard if fills_tile && is_in_loop => "the block waits while it fills a shared tile: load the next tile while computing on this one, or run more blocks on each SM".into(),
        Reason::LongScoreboard => format!(
            "put more loads in flight: let each thread load several independent values before it uses any{}{}",
            if narrow { ", or load 16 bytes at once, as a float4" } else { "" },
            read_only_hint(worst)
        ),
        Reason::LgThrottle if narrow => "make fewer requests: move 16 bytes a thread at once, as a float4".into(),
        Reason::LgThrottle if fills_tile => "make fewer requests: use larger tiles, so that each value is copied fewer times".into(),
        Reason::LgThrottle => "make fewer requests: keep values that are used again in registers or shared memory".into(),
        Reason::Drain => "a burst of stores comes just before the exit: store each result as it is ready, or use fewer, wider stores".into(),
        Reason::ImcMiss => "keep the constants that are used together next to each other, or move a large table to global memory".into(),
        Reason::MathPipeThrottle | Reason::MioThrottle => {
            let pipes = if reason == Reason::MioThrottle { &[Unit::Lsu, Unit::Xu, Unit::Adu][..] } else { &[Unit::Alu, Unit::Fma, Unit::Fp64, Unit::Xu, Unit::Uniform] };
            let pipe = pipes.iter().copied().max_by(|&a, &b| used(a).total_cmp(&used(b))).unwrap_or(Unit::Issue);
            let fillers = worst_lines(case, Metric::Busy(pipe)).into_iter().map(|(place, share)| format!("line {} ({:.0}%)", place.line, 100.0 * share));
            let relief = match pipe {
                Unit::Fp64 => "use single precision where it will do",
                Unit::Lsu => "keep shared values in registers across their uses, or read them 16 bytes at once",
                Unit::Xu => "convert less often, and reuse the results of special functions",
                _ => "only less of this work helps",
            };
            format!("{} is at {:.0}% of its peak, filled by {}: {relief}", pipe.description(), 100.0 * used(pipe), warpsight_report::words::list(fillers))
        }
        Reason::Wait | Reason::ShortScoreboard => "each instruction needs the one before: give a thread several independent chains of work, or the SM more warps".into(),
        Reason::Barrier if awaits_products => format!(
            "they wait for their wgmma to finish, and not for each other: the tensor cores are at {:.0}% of their peak; keep another batch in flight while waiting for one",
            100.0 * used(Unit::Tensor)
        ),
        Reason::Barrier => "warps reach the barrier at different times: share the work before it evenly, or use smaller blocks".into(),
        Reason::Membar => "fence once for several writes, and with the narrowest scope that will do".into(),
        Reason::NoInstruction | Reason::BranchResolving => "the code jumps about or is too large for the instruction cache: unroll and inline less, and keep hot paths together".into(),
        _ => format!("see `warpsight explain {}`", reason.name()),
    }
}

fn read_only_hint(place: Place) -> String {
    let pointers = place.expressions().filter_map(|it| place.source.variable(it.array()?, it.span.start));
    let mut unpromised = pointers
        .filter(|(_, it)| it.storage == Storage::Parameter && it.is_pointer && it.is_constant && !it.is_restricted);
    unpromised
        .next()
        .map(|(_, it)| format!("; `const __restrict__` on `{}`, or __ldg, lets the compiler load early", it.name))
        .unwrap_or_default()
}
