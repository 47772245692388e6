//! The timing model, as a user meets it.

use crate::common::{files, programs, run, score};
use std::collections::BTreeMap;
use std::path::PathBuf;
use warpsight_report::stalls::Reason;
use warpsight_report::timing::{Bound, DURATION, Limiter, Timing, Unit};
use warpsight_report::{Basis, Kernel, Report};

const STALLS: [&str; 2] = ["--only", "stalls"];
const BYTES_READ: &str = "dram__bytes_read.sum";

fn kernel<'a>(report: &'a Report, name: &str) -> (&'a Kernel, &'a Timing) {
    let kernel = report.kernels.iter().find(|kernel| kernel.name == name).expect(name);
    (kernel, kernel.timing.as_ref().expect(name))
}

fn program(test: &str, source: &str) -> PathBuf {
    files(test, &[("main.cu", source.as_bytes())]).join("main.cu")
}

/// The bars on the means lie just beyond what is achieved, and each launch has limits of its own.
fn assert_matches_recordings(folders: &[&str], [cycle_error, overlap, top]: [&str; 3]) {
    score(
        &["--cycle-error", cycle_error, "--overlap", overlap, "--top", top, "--limits", "stalls"],
        folders.iter().flat_map(|folder| programs(&format!("conformance/{folder}"), "cu")),
    );
}

#[test]
fn cycles_and_stall_reasons_match_the_recordings() {
    assert_matches_recordings(&["core", "perf", "questions"], ["0.09", "0.91", "0.98"]);
}

#[test]
fn they_match_for_held_out_kernels() {
    assert_matches_recordings(&["held_out"], ["0.09", "0.92", "0.99"]);
}

#[test]
fn they_match_for_tensor_cores_and_libraries() {
    assert_matches_recordings(&["advanced", "hopper"], ["0.115", "0.845", "0.94"]);
}

#[test]
fn each_reason_is_blamed_on_its_line() {
    let ran = run("conformance/questions/stall_reasons.cu", &STALLS);
    let report = ran.report();
    for (name, reason, cause) in [
        ("memory_dependency", Reason::LongScoreboard, Some(13)),
        ("memory_throttle", Reason::LgThrottle, Some(19)),
        ("constant_miss", Reason::ImcMiss, Some(26)),
        ("constant_serialized", Reason::MioThrottle, Some(32)),
        ("pipe_busy", Reason::MathPipeThrottle, Some(40)),
        ("execution_dependency", Reason::Wait, Some(46)),
        ("shared_queue_full", Reason::MioThrottle, Some(55)),
        ("synchronization", Reason::Barrier, Some(64)),
        ("instruction_fetch", Reason::NoInstruction, None),
    ] {
        let (kernel, timing) = kernel(&report, name);
        assert_eq!(timing.top_stall().unwrap().0, reason, "{name}");
        let mut caused = BTreeMap::<_, f64>::new();
        kernel
            .lines
            .iter()
            .for_each(|it| *caused.entry(it.line).or_default() += it.metrics.get(reason.caused_metric()));
        let worst = caused.iter().max_by(|a, b| a.1.total_cmp(b.1)).unwrap();
        assert!(cause.is_none() || *worst.0 == cause, "{name}: {caused:?}");
        let blamed = caused.values().sum::<f64>() / kernel.metrics.get(reason.waiting_metric());
        assert!((blamed - 1.0).abs() < 0.001, "{name}: {blamed} of the waiting is blamed");
    }
    assert_eq!(kernel(&report, "pipe_busy").1.bound, Bound::Throughput(Unit::Fp64));
    assert_eq!(kernel(&report, "execution_dependency").1.bound, Bound::Latency(Reason::Wait));
    assert_eq!((report.basis[DURATION], report.basis["inst_executed"]), (Basis::Modelled, Basis::Counted));
    ran.says("Memory Throttle")
        .says("lg_throttle")
        .says("Bound by the double-precision pipe")
        .says("stall_reasons.cu:19");
}

#[test]
fn what_is_in_l2_comes_from_all_blocks() {
    let report = run("conformance/core/sgemm.cu", &["--only", "stalls", "-k", "tiled"]).report();
    let metrics = &report.launches[0].metrics;
    assert!((1.1e6..1.4e6).contains(&metrics.get(BYTES_READ)), "{metrics:?}");
    assert!(32.0 * metrics.get("lts__t_sectors_srcunit_tex.sum") > 50e6, "{metrics:?}");
}

const TIMED: &str = r#"
#include <cstdio>
__global__ void twice(float *data) { data[blockIdx.x * 256 + threadIdx.x] *= 2; }
int main() {
    float *data, milliseconds;
    cudaEvent_t start, end;
    cudaMalloc(&data, 4 << 20), cudaMemset(data, 0, 4 << 20), cudaEventCreate(&start), cudaEventCreate(&end);
    cudaEventRecord(start);
    for (int i = 0; i < 3; i++) twice<<<4096, 256>>>(data);
    cudaEventRecord(end), cudaEventSynchronize(end), cudaEventElapsedTime(&milliseconds, start, end);
    printf("%.0f", milliseconds * 1e6);
}"#;

#[test]
fn events_read_modelled_time_and_caches_can_be_kept() {
    let source = program("timed", TIMED);
    let [cold, warm] = ["all", "none"].map(|mode| {
        let ran = run(&source, &["--only", "stalls", "--cache-control", mode]);
        let (report, printed) = (ran.report(), ran.stdout.parse::<f64>().unwrap());
        assert!((printed - report.kernels[0].metrics.get(DURATION)).abs() <= 1.0, "{printed}");
        (
            printed,
            report
                .launches
                .iter()
                .map(|it| it.metrics.get(BYTES_READ) / f64::from(1 << 20))
                .map(f64::round)
                .collect::<Vec<_>>(),
        )
    });
    assert_eq!((cold.1, warm.1), (vec![4.0; 3], vec![4.0, 0.0, 0.0]));
    assert!(warm.0 < cold.0);
    assert_eq!(run(&source, &["--only", "counters"]).report().kernels[0].timing, None);
}

const SHAPES: &str = r#"
__device__ float chain(float v, int steps) { for (int i = 0; i < steps; i++) v = fmaf(v, v, 0.25f); return v; }
__global__ void tiny() {}
__global__ void hungry(float *out) { out[blockIdx.x * 64 + threadIdx.x] = chain(threadIdx.x, 2000); }
__global__ void contended(float *sum) { atomicAdd(sum, 1.0f); }
__global__ void lengthy(float *out, int rounds) {
    float v = threadIdx.x;
    for (int round = 0; round < rounds; round++) v = chain(v, 16 + threadIdx.x / 32 * 16), __syncthreads();
    out[threadIdx.x] = v;
}
__global__ void wide(float *out) { if (blockIdx.x == threadIdx.x) out[threadIdx.x] = 1; }
__global__ void asleep() { __nanosleep(100000); }
__global__ void stray(float *out) { out[1ull << 34] = 1; }
int main() {
    float *data;
    cudaMalloc(&data, 1 << 20), cudaMemset(data, 0, 1 << 20);
    for (int i = 0; i < 2000; i++) tiny<<<1, 1>>>();
    hungry<<<1056, 64, 48 << 10>>>(data);
    contended<<<264, 256>>>(data);
    for (int rounds : {20000, 200000}) lengthy<<<1, 64>>>(data, rounds);
    for (int blocks : {20000, 200000}) wide<<<blocks, 32>>>(data);
    asleep<<<1, 32>>>();
    stray<<<300, 32>>>(data);
}"#;

#[test]
fn launches_of_every_shape_get_a_time_and_a_bound() {
    let report = run(program("shapes", SHAPES), &STALLS).report();
    assert_eq!(kernel(&report, "tiny").1.bound, Bound::Launch);
    assert_eq!(kernel(&report, "tiny").0.metrics.get(DURATION), 2000.0 * report.launches[0].metrics.get(DURATION));
    let occupancy = kernel(&report, "hungry").1.occupancy;
    assert_eq!((occupancy.limiter, occupancy.theoretical), (Limiter::SharedMemory, 0.125));
    assert!((0.1..=0.125).contains(&occupancy.achieved), "{occupancy:?}");
    assert_eq!(kernel(&report, "contended").1.bound, Bound::Throughput(Unit::Atomics));
    assert_eq!(kernel(&report, "asleep").1.bound, Bound::Latency(Reason::Sleeping));
    assert!(kernel(&report, "stray").0.metrics.get(DURATION) > 0.0);
    // The larger launch of each is far beyond what is traced.
    for name in ["lengthy", "wide"] {
        let launches = report.launches.iter().filter(|launch| launch.kernel.contains(name));
        let times: Vec<_> = launches.map(|launch| launch.metrics.get(DURATION) - 2000.0).collect();
        assert!((9.0..11.0).contains(&(times[1] / times[0])), "{name}: {times:?}");
    }
}
