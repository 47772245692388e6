//! The timing model, as a user meets it.

use crate::common::{ROOT, files, programs, run, score};
use std::collections::BTreeMap;
use std::path::PathBuf;
use warpsight_report::stalls::Reason;
use warpsight_report::timing::{Bound, Caveat, Limiter, Timing, Unit};
use warpsight_report::{Basis, Kernel, Metric, Report};

const STALLS: [&str; 2] = ["--only", "stalls"];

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
    assert_matches_recordings(&["core", "perf", "questions"], ["0.085", "0.91", "0.98"]);
}

#[test]
fn they_match_for_held_out_kernels() {
    assert_matches_recordings(&["held_out"], ["0.09", "0.92", "0.99"]);
}

#[test]
fn they_match_for_tensor_cores_and_libraries() {
    assert_matches_recordings(&["advanced", "hopper"], ["0.075", "0.875", "0.94"]);
}

#[test]
fn they_carry_to_an_h200() {
    let bars = ["--cycle-error", "0.08", "--overlap", "0.91", "--top", "0.99"];
    score(&[&bars[..], &["--gpu", "h200", "stalls"]].concat(), programs("conformance/held_out", "cu"));
}

/// Runs only these `launches` of a file of microbenchmarks, and holds each to what the H100 took.
fn assert_matches_microbenchmarks(name: &str, launches: &str, error: f64) -> Report {
    let read = |extension| std::fs::read_to_string(format!("{ROOT}/crates/timing/microbenchmarks/{name}.{extension}"));
    let (source, recorded) = (read("cu").unwrap(), read("h100.txt").unwrap());
    let kernels = source.split_once("int main()").unwrap().0;
    let main = format!("int main() {{ unsigned *data; cudaMalloc(&data, 1 << 30); {launches} }}");
    let source = program(name, &format!("#define SMS 132\n{kernels}{main}"));
    let report = run(source, &["--only", "stalls", "-arch=sm_90a", "-w"]).report();
    assert_eq!(report.kernels.len(), launches.matches(';').count());
    for kernel in &report.kernels {
        let start = format!("{} cycles=", kernel.name.replace(' ', ""));
        let figures = recorded.lines().find_map(|line| line.strip_prefix(&start)).expect(&start);
        let measured: f64 = figures.split(' ').next().unwrap().parse().unwrap();
        let modelled = kernel.metrics.get(Metric::Cycles);
        assert!((modelled / measured - 1.0).abs() <= error, "{start}{measured}, modelled {modelled}");
    }
    report
}

#[test]
fn memory_under_load_takes_what_it_took_on_the_h100() {
    let launches = "load<READ, 48, 1>(data); load<COPY, 32, 1>(data); sweep_passes<READ, 1, 40>(data);
        scattered<READ, 1, 64><<<8 * SMS, 256>>>(data); scattered<WRITE, 1, 64><<<8 * SMS, 256>>>(data);
        stores<int, 64, 1><<<1, 1024>>>((char *)data); stores<char, 1, SMS><<<SMS, 1024>>>((char *)data);
        pages_rate<512, 1><<<8 * SMS, 256>>>(data);";
    assert_matches_microbenchmarks("traffic", launches, 0.2);
}

#[test]
fn bank_conflicts_in_l1_take_what_they_took_on_the_h100() {
    let launches = "l1_32_lines_latency<<<SMS, 32>>>(data, 0, data);
        l1_32_lines_one_bank_latency<<<SMS, 32>>>(data, 0, data);";
    assert_matches_microbenchmarks("units", launches, 0.03);

    // Those of loads that wait for their data do not fill the queue.
    let report = assert_matches_microbenchmarks("queues", "in_flight<4, 4, 1><<<1, 1024>>>(data);", 0.03);
    let stalls = &report.kernels[0].timing.as_ref().unwrap().stalls;
    assert!(stalls[&Reason::LongScoreboard] > 0.9, "{stalls:?}");
}

#[test]
fn tma_takes_what_it_took_on_the_h100() {
    let launches = "load<1, 1, 128, 128, 1, 1>(data); load<1, 8, 128, 128, 1, 64>(data);
        load<SMS, 4, 128, 128, 12, 64>(data); store<1, 128, 128, 0>(data);";
    assert_matches_microbenchmarks("bulk", launches, 0.1);
}

#[test]
fn warps_that_lose_shared_float_atomics_to_each_other_take_what_they_took_on_the_h100() {
    let launches = "add_shared<float, 1><<<SMS, 256>>>((float *)data, 0);
        add_shared<float, 32><<<SMS, 256>>>((float *)data, 0); add_shared<double, 32><<<SMS, 256>>>((double *)data, 0);";
    assert_matches_microbenchmarks("atomics", launches, 0.3);
    let launches = "run<float, RANDOM, 16, 1024, 1>(data); run<float, ONE_LANE, 1, 256, 1>(data);
        run<float, ZEROS, 1, 256, 1>(data); run<double, RANDOM, 1, 32, 1>(data);";
    assert_matches_microbenchmarks("shared_sums", launches, 0.15);
}

#[test]
fn atomics_and_cold_code_take_what_they_took_on_the_h100() {
    assert_matches_microbenchmarks(
        "atomics",
        "sweep<float, 8>(data); sweep<float, 256>(data); sweep<float, 4096>(data);",
        0.25,
    );
    assert_matches_microbenchmarks("long_code", "run<96, 1, 1, 1, 0>(data);", 0.1);
}

const UNEVEN: &str = r#"
__device__ void chain(float *out, int steps) {
    float v = threadIdx.x;
    #pragma unroll 1
    for (int i = 0; i < steps; i++) v = fmaf(v, v, 0.25f);
    out[threadIdx.x] = v;
}
__global__ void alone(float *out) { chain(out, 20000); }
__global__ void first_is_long(float *out) { chain(out, blockIdx.x == 0 ? 20000 : 10); }
__global__ void triangle(float *out) { chain(out, 20000 * (blockIdx.x + 1) / gridDim.x); }
__global__ void oversized(float *out) { if (blockIdx.x < 132) chain(out, 20000); }
__global__ void first_four(float *out) { if (blockIdx.x < 4) chain(out, 20000); }
__global__ void one_is_long(float *out, int which) { chain(out, blockIdx.x == which ? 20000 : 10); }
__global__ void one_works(float *out, int which) { if (blockIdx.x == which) chain(out, 20000); }
__global__ void few_are_wide(float *out, int which) { if (blockIdx.x / 4 == which || threadIdx.x < 32) chain(out, 2000); }
int main() {
    float *data;
    cudaMalloc(&data, 4096);
    alone<<<1, 32>>>(data);
    first_is_long<<<2000, 32>>>(data);
    triangle<<<264, 32>>>(data);
    oversized<<<70000, 32>>>(data);
    for (int blocks : {128, 8192}) first_four<<<blocks, 32>>>(data);
    // Block 33 falls on a simulated SM, and 777 is not chosen to be traced.
    for (int which : {33, 777}) one_is_long<<<2000, 32>>>(data, which), one_works<<<2000, 32>>>(data, which);
    few_are_wide<<<1, 1024>>>(data, 0);
    for (int which : {0, 12}) few_are_wide<<<132, 1024>>>(data, which);
}"#;

/// Of each launch of the kernel.
fn times(report: &Report, name: &str) -> Vec<f64> {
    let launches = report.launches.iter().filter(|launch| launch.kernel.contains(name));
    launches.map(|launch| launch.metrics.get(Metric::Duration)).collect()
}

fn assert_take_about(times: &[f64], wanted: f64, what: &str) {
    let is_near = |time: &f64| (0.9..1.15).contains(&(time / wanted));
    assert!(!times.is_empty() && times.iter().all(is_near), "{what}: {times:?} for {wanted}");
}

#[test]
fn a_grid_with_room_to_spare_takes_as_long_as_its_longest_block() {
    let report = run(program("uneven", UNEVEN), &STALLS).report();
    for name in ["first_is_long", "triangle", "oversized", "first_four", "one_is_long", "one_works"] {
        assert_take_about(&times(&report, name), times(&report, "alone")[0], name);
    }
    let wide = times(&report, "few_are_wide");
    assert_take_about(&wide[1..], wide[0], "few_are_wide");
    assert_eq!(kernel(&report, "few_are_wide").1.caveats, [Caveat::UnevenBlocks].into());
}

#[test]
fn a_long_block_that_the_plan_misses_has_its_stalls_on_any_number_of_threads() {
    let kernels = UNEVEN.split_once("int main()").unwrap().0;
    let main = "int main() { float *data; cudaMalloc(&data, 4096); one_works<<<2000, 128>>>(data, 777); }";
    let source = program("unplanned", &format!("{kernels}{main}"));
    let [one, four] = ["1", "4"].map(|threads| run(&source, &["--only", "stalls", "--threads", threads]).report());
    assert_eq!(kernel(&one, "one_works").1.top_stall().unwrap().0, Reason::Wait);
    assert_eq!(one.launches[0].metrics, four.launches[0].metrics);
}

#[test]
fn a_long_block_counts_in_a_huge_grid_and_in_a_sample() {
    let kernels = UNEVEN.split_once("int main()").unwrap().0;
    let main = "__global__ void first_works(float *out) { if (blockIdx.x == 0) chain(out, 200000); }
        int main() { float *data; cudaMalloc(&data, 128); for (int blocks : {1, 5000, 1100000}) first_works<<<blocks, 32>>>(data); }";
    let source = program("huge", &format!("{kernels}{main}"));
    for flags in [&STALLS[..], &["--only", "stalls", "--sample=64"]] {
        let report = run(&source, flags).report();
        let times = times(&report, "first_works");
        assert_take_about(&times[1..], times[0], &flags.join(" "));
        assert_eq!(kernel(&report, "first_works").1.caveats, [Caveat::UnevenBlocks].into());
    }
}

const PHASES: &str = r#"
__device__ void chase(float *data, int steps) {
    int next = 0;
    #pragma unroll 1
    for (int i = 0; i < steps; i++) next = __ldcg((int *)data + 1024 + next + i * 64);
    data[threadIdx.x] = next;
}
__global__ void slow_first(float *data, int which) { if (blockIdx.x == which) chase(data, 3000), chain(data, 20000); }
__global__ void slow_last(float *data, int which) { if (blockIdx.x == which) chain(data, 20000), chase(data, 3000); }
__global__ void two_kinds(float *data, int slow, int longer) {
    if (blockIdx.x == slow) chase(data, 3000);
    if (blockIdx.x == longer) chain(data, 20000);
}
__device__ void normalize(float *row, int length) {
    float sum = 0;
    #pragma unroll 1
    for (int i = threadIdx.x; i < length; i += 32) sum += row[i];
    #pragma unroll 1
    for (int i = threadIdx.x; i < length; i += 32) row[length + i] = sum * i;
}
__global__ void segment(float *data, int which) { if (blockIdx.x == which) normalize(data, 100000); }
__global__ void growing_rows(float *data, int longest) {
    int shorter = longest - (int)blockIdx.x;
    if (shorter >= 0 && shorter < 12) normalize(data + shorter * 120000, 60000 - 5000 * shorter);
}
int main() {
    float *data;
    cudaMalloc(&data, 8 << 20), cudaMemset(data, 0, 8 << 20);
    slow_first<<<1, 32>>>(data, 0), slow_first<<<2000, 32>>>(data, 777);
    slow_last<<<1, 32>>>(data, 0), slow_last<<<2000, 32>>>(data, 777);
    two_kinds<<<1, 32>>>(data, 0, -1);
    for (int slow : {0, 333, 999}) two_kinds<<<2000, 32>>>(data, slow, 777);
    two_kinds<<<2000, 32>>>(data, 333, 0);
    // So many warps are traced with gaps.
    slow_first<<<1, 512>>>(data, 0), slow_first<<<200, 512>>>(data, 77);
    segment<<<1, 32>>>(data, 0), segment<<<2000, 32>>>(data, 777);
    growing_rows<<<1, 32>>>(data, 0), growing_rows<<<2000, 32>>>(data, 712);
}"#;

#[test]
fn a_long_block_takes_the_time_of_all_its_phases_and_the_slowest_block_ends_the_grid() {
    let chain = UNEVEN.split_once("__global__").unwrap().0;
    let report = run(program("phases", &format!("{chain}{PHASES}")), &STALLS).report();
    for name in ["slow_first", "slow_last", "two_kinds", "segment", "growing_rows"] {
        let times = times(&report, name);
        for launches in times.chunks(if name == "slow_first" { 2 } else { times.len() }) {
            assert_take_about(&launches[1..], launches[0], name);
        }
    }
    let main = "int main() { float *data; cudaMalloc(&data, 1 << 20), cudaMemset(data, 0, 1 << 20);
        slow_first<<<2000, 32>>>(data, 777), two_kinds<<<2000, 32>>>(data, 333, 777); }";
    let kernels = PHASES.split_once("int main()").unwrap().0;
    let report = run(program("phases_bound", &format!("{chain}{kernels}{main}")), &STALLS).report();
    for name in ["slow_first", "two_kinds"] {
        assert_eq!(kernel(&report, name).1.bound, Bound::Latency(Reason::LongScoreboard), "{name}");
    }
}

const CONTESTED: &str = r#"
#include <cooperative_groups.h>
__global__ void histogram(float *out, int copies, bool with_maximum) {
    __shared__ float bins[1024];
    __shared__ unsigned long long most[32];
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    bins[threadIdx.x] = most[lane] = 0;
    __syncthreads();
    for (int round = 1; round <= 8; round++) {
        if (with_maximum) atomicMax(most + warp, 64ull * round - lane);
        for (int i = 0; i < 16; i++) atomicAdd(bins + warp % copies * 32 + lane, 1.0f);
    }
    __syncthreads();
    out[threadIdx.x] = bins[threadIdx.x] + most[lane];
}
__global__ void few_bins(float *out, int count) {
    __shared__ float bins[4];
    for (int i = 0; i < count; i++)
        atomicAdd(bins + ((threadIdx.x + i) * 2654435761u >> 30), 1.0f);
    __syncthreads();
    out[threadIdx.x] = bins[threadIdx.x % 4];
}
__global__ void __cluster_dims__(2) to_neighbour(float *out) {
    __shared__ float bins[32];
    auto cluster = cooperative_groups::this_cluster();
    cluster.sync();
    for (int i = 0; i < 64; i++) atomicAdd(cluster.map_shared_rank(bins, 0) + threadIdx.x % 32, 1.0f);
    cluster.sync();
}
int main() {
    float *out;
    cudaMalloc(&out, 4096);
    histogram<<<1, 1024>>>(out, 1, false), histogram<<<1, 1024>>>(out, 32, false), histogram<<<1, 1024>>>(out, 1, true);
    few_bins<<<1, 256>>>(out, 32);
    to_neighbour<<<2, 256>>>(out);
}"#;

#[test]
fn warps_that_share_float_bins_are_slower_and_are_told_why() {
    let source = program("contested", CONTESTED);
    for gpu in ["h100", "b200"] {
        let report = run(&source, &["--gpu", gpu, "--only", "counters,stalls"]).report();
        let [shared, private, with_maximum] = times(&report, "histogram")[..] else { panic!() };
        assert!(shared > 4.0 * private && with_maximum > 0.9 * shared, "{gpu}: {shared}, {private}, {with_maximum}");
        assert!(kernel(&report, "to_neighbour").1.caveats.contains(&Caveat::RetriedAtomics));
        for name in ["histogram", "few_bins"] {
            let own = report.findings.iter().filter(|it| it.kernel.as_ref() == Some(&kernel(&report, name).0.kernel));
            let kinds: Vec<_> = own.map(|finding| &*finding.kind).collect();
            assert!(kinds.contains(&"atomic-contention") && !kinds.contains(&"divergent-branch"), "{name}: {kinds:?}");
        }
    }
}

const DOUBTFUL: &str = r#"
#include <cstdio>
#include <cuda_fp16.h>
__global__ void plain(float *data) { data[blockIdx.x * 256 + threadIdx.x] = 1; }
__global__ void managed(float *data) { data[blockIdx.x * 256 + threadIdx.x] = 1; }
__managed__ float seen_by_host[256];
__device__ float on_device[256];
__global__ void managed_variable() { seen_by_host[threadIdx.x] = 1; }
__global__ void device_variable() { on_device[threadIdx.x] = 1; }
__global__ void mapped(float *data) { data[blockIdx.x * 256 + threadIdx.x] = 1; }
__global__ void halves(__half *sums) { atomicAdd(sums + threadIdx.x, __half(1)); }
__global__ void shared_floats(float *data) {
    __shared__ float sum;
    atomicAdd(&sum, 1);
    __syncthreads();
    *data = sum;
}
__global__ void chained(volatile int *turn) { while (*turn != blockIdx.x) {} *turn = blockIdx.x + 1; }
__global__ void chatty() { printf(""); }
__global__ void lopsided(float *data) { for (int i = 0; i < (blockIdx.x ? 1 : 999); i++) data[i * 7 % 99] += 1; }
int main() {
    float *device, *unified, *pinned;
    cudaMalloc(&device, 1 << 20), cudaMallocManaged(&unified, 1 << 20), cudaMallocHost(&pinned, 32 << 20);
    cudaMemset(device, 0, 1 << 20);
    chained<<<4, 1>>>((int *)device + 999);
    plain<<<64, 256>>>(device);
    managed<<<64, 256>>>(unified);
    managed_variable<<<1, 256>>>();
    device_variable<<<1, 256>>>();
    mapped<<<32768, 256>>>(pinned);
    halves<<<64, 256>>>((__half *)device);
    shared_floats<<<64, 256>>>(device);
    chatty<<<2, 32>>>();
    lopsided<<<64, 32>>>(device);
}"#;

#[test]
fn a_time_says_what_it_leans_on_that_the_model_gets_wrong() {
    let ran = run(program("doubtful", DOUBTFUL), &STALLS);
    let report = ran.report();
    for (name, caveat) in [
        ("plain", None),
        ("mapped", None),
        ("managed", Some(Caveat::ManagedMemory)),
        ("managed_variable", Some(Caveat::ManagedMemory)),
        ("device_variable", None),
        ("halves", Some(Caveat::RetriedAtomics)),
        ("shared_floats", None),
        ("chained", Some(Caveat::WaitsForBlocks)),
        ("chatty", Some(Caveat::Printf)),
        ("lopsided", Some(Caveat::UnevenBlocks)),
    ] {
        assert_eq!(kernel(&report, name).1.caveats, caveat.into_iter().collect(), "{name}");
    }
    ran.says("Page faults are not included");

    // `mapped_write_32_mib` took 665 µs.
    let (mapped, timing) = kernel(&report, "mapped");
    assert_eq!(timing.bound, Bound::Throughput(Unit::HostLink));
    assert!((640e3..690e3).contains(&mapped.metrics.get(Metric::Duration)), "{}", mapped.metrics.get(Metric::Duration));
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
            .for_each(|it| *caused.entry(it.line).or_default() += it.metrics.get(Metric::StallCyclesCaused(reason)));
        let worst = caused.iter().max_by(|a, b| a.1.total_cmp(b.1)).unwrap();
        assert!(cause.is_none() || *worst.0 == cause, "{name}: {caused:?}");
        let blamed = caused.values().sum::<f64>() / kernel.metrics.get(Metric::StallCycles(reason));
        assert!((blamed - 1.0).abs() < 0.001, "{name}: {blamed} of the waiting is blamed");
    }
    assert_eq!(kernel(&report, "pipe_busy").1.bound, Bound::Throughput(Unit::Fp64));
    assert_eq!(kernel(&report, "execution_dependency").1.bound, Bound::Latency(Reason::Wait));
    assert_eq!(
        (report.basis[&Metric::Duration], report.basis[&Metric::named("inst_executed")]),
        (Basis::Modelled, Basis::Counted)
    );
    ran.says("Memory Throttle")
        .says("lg_throttle")
        .says("Bound by the double-precision pipe")
        .says("stall_reasons.cu:19");
}

#[test]
fn what_is_in_l2_comes_from_all_blocks() {
    let report = run("conformance/core/sgemm.cu", &["--only", "stalls", "-k", "tiled"]).report();
    let metrics = &report.launches[0].metrics;
    assert!((1.1e6..1.4e6).contains(&metrics.get(Metric::BytesRead)), "{metrics:?}");
    assert!(32.0 * metrics.get(Metric::named("lts__t_sectors_srcunit_tex.sum")) > 50e6, "{metrics:?}");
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
        assert!((printed - report.kernels[0].metrics.get(Metric::Duration)).abs() <= 1.0, "{printed}");
        (
            printed,
            report
                .launches
                .iter()
                .map(|it| it.metrics.get(Metric::BytesRead) / f64::from(1 << 20))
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
    assert_eq!(
        kernel(&report, "tiny").0.metrics.get(Metric::Duration),
        2000.0 * report.launches[0].metrics.get(Metric::Duration)
    );
    let occupancy = kernel(&report, "hungry").1.occupancy;
    assert_eq!((occupancy.limiter, occupancy.theoretical), (Limiter::SharedMemory, 0.125));
    assert!((0.1..=0.125).contains(&occupancy.achieved), "{occupancy:?}");
    assert_eq!(kernel(&report, "contended").1.bound, Bound::Throughput(Unit::Atomics));
    assert_eq!(kernel(&report, "asleep").1.bound, Bound::Latency(Reason::Sleeping));
    assert!(kernel(&report, "stray").0.metrics.get(Metric::Duration) > 0.0);
    // The larger launch of each is far beyond what is traced.
    for name in ["lengthy", "wide"] {
        let launches = report.launches.iter().filter(|launch| launch.kernel.contains(name));
        let times: Vec<_> = launches.map(|launch| launch.metrics.get(Metric::Duration) - 2000.0).collect();
        assert!((9.0..11.0).contains(&(times[1] / times[0])), "{name}: {times:?}");
    }
}
