//! The host beside the device: races between them, kernels that wait, CUDA's statuses, children and several devices.

use crate::common::{ROOT, assert_marked, files, in_folder, run};
use warpsight_report::{Finding, Severity, kind};

fn faults(findings: Vec<Finding>) -> Vec<Finding> {
    findings.into_iter().filter(|finding| finding.severity != Severity::Note).collect()
}

#[test]
fn each_race_with_unfinished_work_is_found_on_its_line() {
    const PROGRAM: &str = "tests/programs/host_races.cu";
    let ran = run(PROGRAM, &["--only", "checks"]);
    assert_marked(PROGRAM, &faults(ran.report().findings), &ran);
    assert_eq!(ran.stdout, "16384\n");
    ran.says("the host reads memory that cudaMemcpyAsync may still be writing")
        .says("the host writes memory that `take` may still be reading")
        .says("cudaStreamSynchronize on its stream")
        .says("call cudaGridDependencySynchronize()")
        .says("may return before its data lands");
}

#[test]
fn correct_programs_that_wait_and_signal_print_what_a_gpu_does() {
    for analyses in ["checks", "counters,stalls"] {
        let ran = run("tests/programs/host_legal.cu", &["--only", analyses, "-lcuda"]);
        assert_eq!(ran.stdout, "10 20 30 5 5 6 cudaErrorNotReady 21 7 3 42 0 51 42 1 31 8 9 0\n", "{}", ran.stderr);
        let report = ran.report();
        let is_race = |finding: &Finding| finding.severity == Severity::Error || finding.kind.ends_with("-race");
        assert!(!report.findings.iter().any(is_race) && report.gaps.is_empty(), "{}", ran.stderr);
    }
}

#[test]
fn a_wait_that_nothing_will_end_is_named() {
    let source = b"#include <cuda.h>\n#include <cstdio>\n\
        __global__ void spin(volatile int *flag) { while (!*flag) continue; }\n\
        int main(int count, char **) { int *flag; cudaMalloc(&flag, 4); cudaMemset(flag, 0, 4);\n\
        if (count > 1) cuStreamWaitValue32(0, CUdeviceptr(flag), 1, 0); else spin<<<1, 1>>>(flag);\n\
        std::puts(cudaGetErrorName(cudaDeviceSynchronize())); }";
    let program = files("in vain", &[("vain.cu", source)]).join("vain.cu");
    for (flags, words) in
        [(&["-lcuda"][..], "endless"), (&["-lcuda", "--", "value"], "nothing is left to write the value")]
    {
        assert_eq!(run(&program, flags).says(words).stdout, "cudaErrorLaunchTimeout\n");
    }
}

#[test]
fn memory_that_is_newer_than_a_waiting_kernel_is_a_gap_and_no_error() {
    let source = b"__global__ void serve(int *volatile *box) { while (!*box) continue; **box = 7; }\n\
        int main() { int **box, *late; cudaMallocHost(&box, 8); *box = 0; serve<<<1, 1>>>(box);\n\
        cudaMalloc(&late, 4); *box = late; cudaDeviceSynchronize(); }";
    let ran = run(files("late memory", &[("late.cu", source)]).join("late.cu"), &["--only", "checks"]);
    assert!(ran.says("allocated after the kernel began").errors().is_empty(), "{}", ran.stderr);
}

#[test]
fn generated_calls_get_the_statuses_that_an_h100_gave() {
    for part in ["pointers", "captures", "others"] {
        let ran = run("tests/statuses/statuses.cu", &["--only", "counters,stalls", "-lcuda", "-w", "--", part]);
        let recorded = std::fs::read_to_string(format!("{ROOT}/tests/statuses/{part}.h100.txt")).unwrap();
        let wrong: Vec<_> = ran.stdout.lines().zip(recorded.lines()).filter(|(ours, theirs)| ours != theirs).collect();
        assert!(wrong.is_empty(), "{wrong:#?}");
        assert_eq!(ran.stdout.lines().count(), recorded.lines().count(), "{}", ran.stderr);
    }
    let attributes = run("tests/statuses/statuses.cu", &["-lcuda", "-w", "--", "attributes"]).stdout;
    assert!(attributes.contains(" 16=132 ") && attributes.contains(" 147=0 ") && !attributes.contains('!'));
}

#[test]
fn children_run_in_their_streams_order_and_tail_launches_last() {
    let ran = run("tests/programs/children.cu", &["-rdc=true"]);
    assert_eq!(ran.stdout, "1 2 3 4 16 1\n", "{}", ran.stderr);
    assert!(ran.errors().is_empty() && ran.report().gaps.is_empty(), "{}", ran.stderr);
    assert_eq!(ran.report().kernels.iter().find(|kernel| kernel.name == "branch").unwrap().launches, 15);
}

#[test]
fn each_device_has_its_own_memory_and_needs_leave_to_reach_anothers() {
    const PROGRAM: &str = "tests/programs/devices.cu";
    let allowed = run(PROGRAM, &["--devices", "2"]);
    assert_eq!(
        allowed.stdout,
        "2 1 2 3 cudaSuccess 1 cudaErrorPeerAccessAlreadyEnabled cudaErrorInvalidResourceHandle"
    );
    assert_eq!(
        allowed.errors().iter().map(|error| &*error.kind).collect::<Vec<_>>(),
        [kind::API_ERROR],
        "{}",
        allowed.stderr
    );
    assert!(allowed.report().timeline.operations.iter().any(|operation| operation.device == 1));
    let forbidden = run(PROGRAM, &["--devices", "2", "--", "alone"]);
    assert_eq!(forbidden.says("cudaDeviceEnablePeerAccess(0, 0)").stdout, "2 1 2 3 cudaErrorIllegalAddress");
    run(PROGRAM, &[]).says("there is no device 1");
}

#[test]
fn a_synchronous_copy_orders_both_devices_and_a_host_function_may_have_told_the_host() {
    let source = b"__global__ void add(int *x) { x[threadIdx.x]++; }\n\
        int main() { int *a, *b; cudaMalloc(&a, 128); cudaMemset(a, 0, 128); cudaSetDevice(1); cudaMalloc(&b, 128);\n\
        cudaSetDevice(0); add<<<1, 32>>>(a); cudaMemcpyPeer(b, 1, a, 0, 128); cudaSetDevice(1); add<<<1, 32>>>(b);\n\
        cudaStream_t s[2]; for (auto &it : s) cudaStreamCreate(&it);\n\
        add<<<1, 32, 0, s[0]>>>(b); cudaLaunchHostFunc(s[0], [](void *) {}, 0); add<<<1, 32, 0, s[1]>>>(b); }";
    let ran = run(files("peer copy", &[("peer.cu", source)]).join("peer.cu"), &["--devices", "2", "--only", "checks"]);
    assert!(ran.says("a host function orders only its own stream").errors().is_empty(), "{}", ran.stderr);
}

#[test]
fn advice_on_the_hosts_time_names_the_line_and_spares_good_code() {
    const PROGRAM: &str = "tests/programs/host_time.cu";
    let source = std::fs::read_to_string(format!("{ROOT}/{PROGRAM}")).unwrap();
    let of_the_host = |name: &str| -> Vec<_> {
        let findings = run(PROGRAM, &["--only", "counters,stalls", "--", name]).report().findings;
        findings.into_iter().filter(|finding| finding.kernel.is_none() && finding.gain.is_some()).collect()
    };
    for (line, text) in (1..).zip(source.lines()) {
        let Some((_, kind)) = text.split_once("expect: ") else { continue };
        let found: Vec<_> =
            of_the_host(kind).into_iter().map(|finding| (finding.kind, finding.locations[0].line)).collect();
        assert_eq!(found, [(kind.to_owned(), line)]);
    }
    assert_eq!([of_the_host("overlapping-streams"), of_the_host("dependent-streams")], [[], []]);
}

#[test]
fn events_and_the_timeline_read_one_clock() {
    let source = b"#include <cstdio>\n\
        __global__ void work(float *x) { float v = *x; for (int i = 0; i < 9000; i++) v = v * v + 1; x[1] = v; }\n\
        int main() { float *x, ms; cudaMalloc(&x, 512); cudaStream_t s[2]; cudaEvent_t e[2];\n\
        for (int i : {0, 1}) cudaStreamCreate(s + i), cudaEventCreate(e + i);\n\
        cudaEventRecord(e[0]); for (int i : {0, 1}) work<<<1, 1, 0, s[i]>>>(x + 64 * i); cudaEventRecord(e[1]);\n\
        cudaEventSynchronize(e[1]); cudaEventElapsedTime(&ms, e[0], e[1]); std::printf(\"%.0f\", ms * 1e6); }";
    let ran = run(files("one clock", &[("clock.cu", source)]).join("clock.cu"), &["--only", "counters,stalls"]);
    let timeline = ran.report().timeline;
    let [first, second] = &timeline.operations[..] else { panic!("{}", ran.stderr) };
    assert_eq!((first.start, second.start), (0, 0));
    assert_eq!(ran.stdout, first.duration.max(second.duration).to_string());
}

#[test]
fn a_fortran_host_is_checked_too() {
    let source = b"program main\nuse cudafor\ninteger, pinned, allocatable :: a(:)\ninteger, device :: d(32)\n\
        integer(cuda_stream_kind) :: stream\nallocate(a(32))\nd = 1\ni = cudaStreamCreate(stream)\n\
        i = cudaMemcpyAsync(a, d, 32, stream)\nprint *, a(1)\nend program\n";
    let ran = run(files("host race", &[("early.cuf", source)]).join("early.cuf"), &["--only", "checks"]);
    let found: Vec<_> = ran.errors().into_iter().map(|error| (error.kind, error.locations[0].line)).collect();
    assert_eq!(found, [(kind::HOST_RACE.to_owned(), 10)], "{}", ran.stderr);
}

#[test]
fn the_stand_in_builds_optimised_with_no_warning() {
    let sources = warpsight_runtime::stand_in_sources();
    let parts = sources.iter().filter(|(name, _)| name.ends_with(".cpp"));
    let whole: String = parts.map(|(name, _)| format!("#include \"{name}\"\n")).collect();
    let all = sources.iter().copied().chain([("whole.cpp", whole.as_str())]);
    let folder = files("stand-in", &all.map(|(name, text)| (name, text.as_bytes())).collect::<Vec<_>>());
    // Requests leave their later fields at their defaults.
    for source in ["-Xcompiler -Wextra,-Wno-missing-field-initializers -std=c++17 whole.cpp", "redirect.c"] {
        let built =
            in_folder(&folder, &format!("env nvcc -c -o /dev/null -O2 -Xcompiler -fPIC,-Wall,-Werror {source}"));
        assert_eq!(built.status, Some(0), "{}", built.stderr);
    }
}
