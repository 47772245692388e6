//! The layout, on reports that are built here, so that it does not move with the model or with advice's wording.
//! `UPDATE_SNAPSHOTS=1` writes the snapshots again.

use super::View;
use similar::TextDiff;
use warpsight_report::measured::{Comparison, KernelTimes, Measured, Times};
use warpsight_report::stalls::Reason;
use warpsight_report::timing::{Bound, Caveat, Occupancy, Timing, Unit};
use warpsight_report::{
    Access, Analysis, Basis, Finding, Gain, Gap, Kernel, LibraryCalls, Line, Location, Metric, Report, Severity, Shape,
    Space, kind,
};

const FILE: &str = "app.cu";
const SOURCE: &str = "__shared__ float tile[32][32];\n\
                      \t/* é */ out[i] = tile[x][y];\n    \
                      sum += in[i * n];\n    \
                      tile[y][x] = sum;\n";

fn shape(blocks: u32, threads: u32, microseconds: f64, bound: Bound) -> Shape {
    Shape {
        grid: Some([blocks, 1, 1]),
        block: Some([threads, 1, 1]),
        registers: Some(32),
        shared_bytes: Some(4096),
        launches: 1,
        instructions: 50_000,
        nanoseconds: 1e3 * microseconds,
        dram_bytes: Some(8e6),
        flops: Some(2_000_000),
        bound: Some(bound),
        use_of_peak: 0.9,
        achieved_occupancy: Some(0.45),
        theoretical_occupancy: Some(if threads == 32 { 0.5 } else { 1.0 }),
    }
}

fn kernel(name: &str, shapes: Vec<Shape>) -> Kernel {
    let mut kernel = Kernel { kernel: name.into(), name: name.into(), ..Kernel::default() };
    for shape in &shapes {
        kernel.launches += shape.launches;
        kernel.metrics.add(Metric::Duration, shape.nanoseconds);
        kernel.metrics.count(Metric::Instructions, shape.instructions);
        kernel.metrics.count(Metric::ActiveThreads, 32 * shape.instructions);
        kernel.metrics.count(Metric::EnabledThreads, 32 * shape.instructions);
    }
    kernel.metrics.add(Metric::StallCycles(Reason::LongScoreboard), 100.0);
    let mut line = Line { file: Some(FILE.into()), line: Some(3), ..Line::default() };
    line.metrics.add(Metric::StallCyclesCaused(Reason::LongScoreboard), 100.0);
    let timing = Timing {
        bound: shapes[0].bound.unwrap(),
        sentence: "Bound by something.".into(),
        stalls: [(Reason::LongScoreboard, 0.8)].into(),
        utilisation: [(Unit::Dram, 0.9)].into(),
        occupancy: Occupancy { theoretical: 1.0, achieved: 0.86, ..Occupancy::default() },
        ..Timing::default()
    };
    Kernel { shapes, lines: vec![line], timing: Some(timing), ..kernel }
}

fn finding(severity: Severity, kind: &str, kernel: &str, line: u32, message: &str) -> Finding {
    Finding {
        severity,
        kind: kind.into(),
        kernel: Some(kernel.into()),
        message: message.into(),
        locations: vec![Location::new(FILE, line, "here")],
        help: Some(format!("the advice for {kind}")),
        ..Finding::default()
    }
}

fn slow(kind: &str, kernel: &str, line: u32, share: f64) -> Finding {
    let gain = Some(Gain { share, nanoseconds: 1e4 * share });
    Finding { gain, ..finding(Severity::Warning, kind, kernel, line, "this is slow") }
}

fn report(kernels: Vec<Kernel>, findings: Vec<Finding>) -> Report {
    Report {
        gpu: "Test GPU".into(),
        analyses: vec![Analysis::Counters, Analysis::Checks, Analysis::Stalls],
        sources: [(FILE.into(), SOURCE.into())].into(),
        kernels,
        findings,
        ..Report::default()
    }
}

fn program() -> Report {
    let dram = Bound::Throughput(Unit::Dram);
    let latency = Bound::Latency(Reason::LongScoreboard);
    let mut transpose = kernel("transpose", vec![shape(1024, 256, 20.0, Bound::Throughput(Unit::Lsu))]);
    transpose.timing.as_mut().unwrap().caveats.insert(Caveat::LongCode);
    transpose.metrics.count(Metric::Wavefronts, 3200);
    transpose.metrics.count(Metric::IdealWavefronts, 100);
    let access = Access { file: Some(FILE.into()), line: Some(2), space: Space::Shared, ..Access::default() };
    transpose.accesses.push(Access { requests: 100, actual: 3200, ideal: 100, ..access });
    let scale = kernel("scale", vec![shape(4096, 32, 30.0, latency), shape(512, 256, 4.0, dram)]);

    let mut conflict = slow("bank-conflict", "transpose", 2, 0.6);
    conflict.message = "each load of `tile` takes 32 wavefronts where 1 would do".into();
    conflict.locations[0].columns = Some((19, 29));
    let findings = vec![
        finding(Severity::Error, kind::SHARED_RACE, "transpose", 4, "a write races with a read"),
        conflict,
        slow("uncoalesced", "scale", 3, 0.5),
        slow("low-reuse", "scale", 3, 0.4),
        slow("slow-math", "scale", 3, 0.3),
        finding(Severity::Warning, kind::NAN_ORIGIN, "scale", 3, "a NaN is made"),
        Finding { kernel: None, locations: Vec::new(), ..finding(Severity::Note, kind::LEAK, "", 0, "memory leaks") },
        finding(Severity::Note, "stall", "scale", 3, "80% of stalls are on loads"),
        finding(Severity::Note, "at-roof", "scale", 3, "it is at its roof"),
    ];
    report(vec![transpose, scale], findings)
}

#[track_caller]
fn assert_snapshot(name: &str, text: &str) {
    let path = format!("{}/src/terminal/snapshots/{name}.txt", env!("CARGO_MANIFEST_DIR"));
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        std::fs::write(&path, text).unwrap();
    }
    let saved = std::fs::read_to_string(&path).unwrap();
    assert!(saved == text, "{path} differs:\n{}", TextDiff::from_lines(&*saved, text).unified_diff());
}

fn shown(view: View, report: &Report) -> String {
    anstream::adapter::strip_str(&view.render(report)).to_string()
}

fn by_default(report: &Report) -> String {
    shown(View::default(), report)
}

fn verbose() -> View {
    View { verbose: true, ..View::default() }
}

fn concise() -> View {
    View { concise: true, ..View::default() }
}

#[test]
fn the_default_is_a_table_then_the_best_warnings_then_errors() {
    assert_snapshot("default", &by_default(&program()));
}

#[test]
fn verbose_has_every_finding_and_each_kernels_stalls_once() {
    assert_snapshot("verbose", &shown(verbose(), &program()));
}

#[test]
fn concise_has_a_line_for_each_finding_and_gap() {
    let mut report = program();
    let locations = vec![Location::new(FILE, 3, "")];
    report.gaps.push(Gap { message: "an unknown\ninstruction".into(), kernel: None, locations });
    assert_snapshot("concise", &shown(concise(), &report));
    assert_eq!(shown(View { verbose: true, ..concise() }, &report).matches("app.cu:").count(), 9);
}

#[test]
fn a_large_program_still_fits_a_screen() {
    let latency = Bound::Latency(Reason::Barrier);
    let mut shrinking = Vec::new();
    (1..3000).for_each(|blocks| shape(blocks, 256, 3.0, Bound::Launch).add_to(&mut shrinking));
    let policy = "cutlass::Shape<128, 128, 32>, ".repeat(70);
    let mut kernels = vec![kernel("eliminate", shrinking)];
    for element in ["float", "half"] {
        kernels.push(kernel(&format!("my::gemm<{policy}{element}>"), vec![shape(64, 128, 900.0, latency)]));
    }
    kernels.extend((1..200).map(|step| kernel(&format!("step{step}"), vec![shape(8, 64, step.into(), latency)])));
    let findings = kernels.iter().map(|kernel| slow("low-reuse", &kernel.kernel, 3, 0.5)).collect();
    let mut report = report(kernels, findings);
    let call = |size: u32| LibraryCalls {
        function: "cublasSgemm".into(),
        shape: format!("{size}x64x64, f32"),
        calls: 2,
        nanoseconds: 100.0 * f64::from(size),
        ..LibraryCalls::default()
    };
    report.library_calls = (100..120).map(call).collect();

    let text = by_default(&report);
    assert_snapshot("large", &text);
    assert!(text.lines().count() <= 70 && text.lines().all(|line| line.chars().count() <= 132));
}

#[test]
fn a_denied_warning_is_never_left_out() {
    let mut report = program();
    report.findings.extend(vec![slow("low-reuse", "scale", 3, 0.2); 20]);
    report.findings.push(slow("local-memory", "scale", 3, 0.1));
    assert!(!by_default(&report).contains("warning[local-memory]"));
    let view = View { denied_kinds: vec!["local-memory".into()], ..View::default() };
    assert!(shown(view, &report).contains("warning[local-memory]"));
}

#[test]
fn a_run_that_could_not_look_says_so_in_every_view() {
    let mut sampled = kernel("scale", vec![shape(4096, 256, 9.0, Bound::Launch)]);
    let clean = report(vec![sampled.clone()], Vec::new());
    sampled.metrics.count(Metric::BlocksSampled, 64);
    sampled.metrics.count(Metric::BlocksLeftOut, 4032);
    let sampled = report(vec![sampled], vec![finding(Severity::Note, kind::SAMPLED, "scale", 3, "only a sample ran")]);
    let gap = Report { gaps: vec![Gap { message: "an unknown call".into(), ..Gap::default() }], ..clean.clone() };
    for view in [View::default(), verbose(), concise()] {
        assert!(shown(view.clone(), &clean).contains("no errors found in 1 launch"));
        for (report, words) in [(&sampled, "only a sample ran"), (&gap, "an unknown call")] {
            let text = shown(view.clone(), report);
            assert!(text.contains(words) && !text.contains("no errors"), "{text}");
        }
    }
    assert!(by_default(&sampled).contains("Figures of `scale`: Extrapolated from 64 of 4,096 blocks."));
}

#[test]
fn processes_that_launch_one_kernel_share_its_row() {
    let rank = kernel("halo", vec![shape(8, 256, 5.0, Bound::Launch)]);
    let text = by_default(&report(vec![rank.clone(), rank], Vec::new()));
    assert!(text.contains("2 launches of 1 kernel") && text.contains("10.0 µs"), "{text}");
    assert_eq!(text.lines().filter(|line| line.starts_with("halo")).count(), 1);
}

#[test]
fn other_gpus_and_measurements_get_a_row_for_each_kernel() {
    let mut report = Report { findings: Vec::new(), ..program() };
    let mut other = Report { gpu: "Other GPU".into(), ..report.clone() };
    other.kernels[0].metrics.set(Metric::Duration, 55e3);
    other.kernels[0].accesses[0].actual = 100;
    report.other_gpus.push(other);
    let times = |name: &str, simulated: f64, total: u64| {
        let (metric, measured) = (Metric::Duration.name().into(), total as f64);
        let disagrees = measured > 2.0 * simulated;
        let as_run = Times { launches: 1, total, least: total, most: total };
        let comparisons = vec![Comparison { metric, label: "time".into(), simulated, measured, disagrees }];
        KernelTimes { kernel: name.into(), name: name.into(), as_run, comparisons, ..KernelTimes::default() }
    };
    let times = vec![times("transpose", 20e3, 50_000), times("scale", 34e3, 33_000)];
    report.measured = Some(Measured { gpu: "Real GPU".into(), times, ..Measured::default() });
    assert_snapshot("beside", &by_default(&report));

    report.measured.as_mut().unwrap().alone = true;
    report.basis.insert(Metric::Duration, Basis::Measured);
    let alone = by_default(&report);
    assert!(alone.contains("on a real Test GPU") && alone.contains("Times are measured"), "{alone}");
}
