//! Other GPUs than the H100, and the older profilers' metrics.

use crate::common::{Run, TOOL, command, files, finish, run, score, warpsight};
use std::fmt::Write;
use warpsight_gpu::{BlockNeeds, Gpu};
use warpsight_report::timing::Limiter;

const OFFSET_DOUBLES: &str = "conformance/questions/offset_doubles.cu";
const TWO_STORES: &str = "tests/programs/two_stores.cu";

fn by_launch(run: &Run, metric: &str) -> Vec<f64> {
    run.report().launches.iter().map(|launch| launch.metrics.get(warpsight_report::Metric::named(metric))).collect()
}

#[test]
fn a_k40_replays_the_store_that_crosses_a_row() {
    let k40 =
        run(OFFSET_DOUBLES, &["--gpu", "k40", "--metrics", "shared_replay_overhead,ipc", "--events", "warp_serialize"]);
    assert_eq!(by_launch(&k40, "shared_store_replay"), [1.0, 0.0]);
    k40.says("crosses a 256-byte row, with lane 31 in the next")
        .says("cudaDeviceSetSharedMemConfig(cudaSharedMemBankSizeEightByte)")
        .says("this is sm_75 code")
        .says("Shared Memory Replay Overhead    0.000000    0.076923    0.038462")
        .says("the Tesla K40c has no `warp_serialize`")
        .says("`ipc` needs the timing model");
    let report = k40.report();
    assert!(report.kernels[0].timing.is_none() && report.findings.iter().all(|it| it.gain.is_none()));

    let tesla = run(OFFSET_DOUBLES, &["--gpu", "sm_13", "--events", "warp_serialize", "--csv"]);
    assert!(
        tesla.stdout.ends_with("\"1.3\",\"Command line profiler metrics\",\"warp_serialize\",\"\",\"12\"\n"),
        "{}",
        tesla.stdout
    );

    let several = run(OFFSET_DOUBLES, &["--gpu", "t4,k40,c2050"]);
    assert_eq!(several.stdout, k40.stdout);
    let (_, table) = several.says("on the Tesla K40c, in 4-byte mode").stderr.split_once("Side by side").unwrap();
    let rows: Vec<_> = table
        .lines()
        .filter(|row| row.contains(", wavefronts "))
        .map(|row| row.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect();
    assert_eq!(rows, ["shared store, wavefronts 2, ideal 1.5, ideally 1 2, ideal"]);

    let folder = files("gpus", &[("counters.txt", b"\xef\xbb\xbfshared_store_replay\r\n# a comment\r\n")]);
    let mut legacy = command(TOOL);
    legacy.env("COMPUTE_PROFILE", "1").env("COMPUTE_PROFILE_CONFIG", folder.join("counters.txt"));
    finish(legacy.env("COMPUTE_PROFILE_LOG", folder.join("log")).args(["run", OFFSET_DOUBLES, "--gpu", "kepler"]));
    let log = std::fs::read_to_string(folder.join("log")).unwrap();
    assert!(log.contains("\nmethod=[ _Z11store_twicePd ] occupancy=[ 0.250 ] shared_store_replay=[ 1 ] \n"), "{log}");
}

#[test]
fn deleted_stores_are_named_with_the_flag_that_keeps_them() {
    let optimized = run(TWO_STORES, &["-w", "-arch=sm_35"]);
    optimized.says("the compiler deleted the shared-memory accesses to `slots`").says("build with -G");
    assert!(!optimized.stderr.contains("Clean") && !optimized.stderr.contains("building for"));
    assert_eq!(optimized.stdout, "8-byte banks\n");
    assert_eq!(run(TWO_STORES, &["-w", "--gpu", "t4"]).says("optimized-away").stdout, "4-byte banks\n");

    let kept = run(TWO_STORES, &["-w", "-arch=sm_35", "-G"]);
    assert_eq!(by_launch(&kept, "shared_store_replay"), [1.0, 0.0, 1.0]);
    assert!(!kept.says("256-byte row").stderr.contains("optimized-away"));
}

#[test]
fn each_generations_own_code_gives_the_h100s_results() {
    let printed = |gpu| {
        let run = run("tests/programs/generations.cu", &["--gpu", gpu, "--threads", "1"]);
        assert!(
            run.errors().is_empty() && run.report().gaps.is_empty() && run.report().kernels[0].timing.is_some(),
            "{}",
            run.stderr
        );
        run.stdout
    };
    let h100 = printed("h100");
    assert_eq!(h100.lines().count(), 21);
    ["t4", "a100", "b200", "rtx5090"].into_iter().for_each(|gpu| assert_eq!(printed(gpu), h100, "{gpu}"));
    score(&["--gpu", "rtx4090", "outputs"], ["conformance/core/calls.cu".into()]);
}

#[test]
fn occupancy_agrees_with_the_toolkits_header() {
    let keys = "ComputeCapabilityMajor ComputeCapabilityMinor MaxThreadsPerBlock MaxThreadsPerMultiProcessor \
                MaxRegistersPerBlock MaxRegistersPerMultiprocessor MaxSharedMemoryPerBlock MaxSharedMemoryPerMultiprocessor \
                MaxSharedMemoryPerBlockOptin ReservedSharedMemoryPerBlock";
    let (mut questions, mut ours) = (String::new(), Vec::new());
    // The header starts with Kepler.
    for gpu in Gpu::names().filter_map(Gpu::named).filter(|gpu| gpu.capability() >= 30) {
        let (table, most) = (gpu.attribute_table(), gpu.attributes.max_shared_memory_per_block_optin);
        let limits: String = keys.split(' ').map(|key| format!("{} ", table[key])).collect();
        for threads in [1, 32, 33, 64, 96, 160, 192, 256, 288, 384, 512, 640, 800, 1024, 1025] {
            for registers_per_thread in (8..=255).step_by(13) {
                for shared_bytes in [0, 1, 2049, 3200, 6400, 11_000, 16_384, 24_577, 49_152, most / 2, most, most + 1] {
                    // The counts are primes, so each meets every other choice.
                    let barriers = [1, 0, 2, 3, 5, 11, 16][ours.len() % 7];
                    let carveout = match gpu.capability() {
                        70.. => [None, Some(0), Some(1), Some(14), Some(25), Some(50), Some(100)][ours.len() % 11 % 7],
                        _ => [None, Some(0), Some(50), Some(100)][ours.len() % 11 % 4],
                    };
                    let percent = carveout.map_or(-1, i64::from);
                    writeln!(questions, "{limits}{threads} {registers_per_thread} {shared_bytes} {barriers} {percent}")
                        .unwrap();
                    ours.push(
                        gpu.occupancy(BlockNeeds { threads, registers_per_thread, shared_bytes, barriers, carveout })
                            .blocks(),
                    );
                }
            }
        }
    }
    let input = std::fs::File::open(files("occupancy", &[("questions", questions.as_bytes())]).join("questions"));
    let theirs = finish(command(TOOL).args(["run", "tests/programs/occupancy.cu"]).stdin(input.unwrap()));
    assert_eq!(theirs.stdout.lines().count(), 14 * 15 * 20 * 12, "{}", theirs.stderr);
    for ((question, ours), theirs) in questions.lines().zip(ours).zip(theirs.stdout.lines()) {
        assert_eq!(ours.to_string(), theirs, "{question}");
    }
}

#[test]
fn barriers_and_cache_preferences_limit_occupancy_as_on_an_h100() {
    let recorded = include_str!("../conformance/runtime/limits.h100.txt");
    assert_eq!(run("conformance/runtime/limits.cu", &["--only", "checks"]).stdout, recorded);

    let source = b"__global__ void k() { asm volatile(\"bar.sync 15, 64;\"); }\nint main() { k<<<1, 64>>>(); }";
    let report = run(files("barriers", &[("a.cu", source)]).join("a.cu"), &[]).report();
    let occupancy = report.kernels[0].timing.as_ref().unwrap().occupancy;
    assert_eq!((occupancy.blocks_per_sm, occupancy.limiter), (4, Limiter::Barriers));
}

#[test]
fn names_are_listed_and_wrong_ones_are_refused_before_any_build() {
    let gpus = warpsight(&["gpus"]).stdout;
    let checked: Vec<_> = gpus.lines().filter(|row| row.contains("checked against hardware")).collect();
    let names: Vec<_> = checked.iter().filter_map(|row| row.split(' ').next()).collect();
    assert!(names == ["h100", "h200"] && gpus.contains("\nrtx5090 "), "{gpus}");

    let on_kepler = warpsight(&["run", "--query-metrics", "--gpu", "k40"]).stdout;
    assert!(on_kepler.contains("\n  shared_replay_overhead: ") && !on_kepler.contains("warp_serialize:"));
    assert!(warpsight(&["--query-metrics"]).stdout.contains("\n  warp_serialize: "));
    warpsight(&["run", TWO_STORES, "--metrics", "brnch_efficiency"]).says("the nearest is `branch_efficiency`");

    let description =
        files("description", &[("my gpu.toml", b"base = \"t4\"\nattributes.ClockRate = 0\n")]).join("my gpu.toml");
    run(TWO_STORES, &["--gpu", description.to_str().unwrap()]).says("`ClockRate` is 0");
    run(TWO_STORES, &["--gpu", "t4,h1000"]).says("no GPU or description file called `h1000`");
    run(TWO_STORES, &["--gpu", "k40", "--only", "stalls"]).says("has no timing model");
}

#[test]
fn another_blocks_shared_memory_has_the_h100s_atomics() {
    let recorded = include_str!("../conformance/probes/peer_atomics.h100.txt");
    assert_eq!(run("conformance/probes/peer_atomics.cu", &["--only", "checks"]).stdout, recorded);
}
