//! Building and running programs, good and bad.

use crate::common::{TOOL, command, files, finish, run, warpsight};

const FAULTS: &str = "tests/programs/faults.cu";

#[test]
fn the_report_names_the_wasteful_lines_and_the_clean_kernel() {
    let run = run("examples/transpose.cu", &["--only", "counters"]);
    assert_eq!((run.status, &*run.stdout), (Some(0), "0 wrong elements\n"));
    run.says("examples/transpose.cu:9  out[x * N + y] = in[y * N + x];")
        .says("each global store touches 32 sectors where 4 would do")
        .says("each load of `tile` takes 32 wavefronts where 1 would do")
        .says("Clean: no bank conflicts");
    assert!(!run.stderr.contains('\x1b'));
}

#[test]
fn hidden_branches_are_charged_to_the_operation_on_the_users_line() {
    let report = run("conformance/questions/hidden_branches.cu", &["--only", "counters"]).report();
    let worst = |kernel: usize| {
        let branch = report.kernels[kernel].branches.iter().max_by_key(|branch| branch.waiting).unwrap();
        (branch.line, branch.operation.as_deref(), branch.divergent, branch.instructions)
    };
    assert_eq!(worst(0), (Some(22), Some("division"), 16_384, 1_146_880));
    assert_eq!(worst(2), (Some(43), Some("sin, cos or tan"), 8_192, 1_769_472));
}

/// nvcc 13.0 keeps `i` in a uniform register, though lanes leave the atomic's loop apart.
const MISCOMPILED: &str = r#"
#include <cstdio>
template <int GROUP> __global__ void add(float *o, int n) {
    __shared__ float s[32];
    if (threadIdx.x < 32) s[threadIdx.x] = 0;
    __syncthreads();
    const int lane = threadIdx.x % 32;
#pragma unroll 1
    for (int i = 0; i < n; i++) atomicAdd(s + lane / GROUP, 1.f);
    __syncthreads();
    o[threadIdx.x] = s[0];
}
int main() {
    float *o;
    cudaMallocManaged(&o, 4096);
    for (auto kernel : {add<1>, add<2>, add<4>, add<32>})
        for (int threads : {32, 256}) kernel<<<1, threads>>>(o, 100), cudaDeviceSynchronize(), printf("%g ", *o);
}"#;

#[test]
fn a_miscompiled_loop_gives_the_wrong_sums_that_an_h100_gave() {
    let source = files("miscompiled", &[("sums.cu", MISCOMPILED.as_bytes())]).join("sums.cu");
    assert_eq!(run(source, &[]).stdout, "100 800 101 808 103 824 131 1048 ");
}

#[test]
fn a_fault_gives_cudas_error_and_the_line() {
    for (how, status, line, words) in [
        ("just-past", "cudaSuccess", 7, "just past the end of the 4000-byte buffer allocated at faults.cu:29"),
        ("far-past", "cudaErrorIllegalAddress", 7, "bytes past the 4000-byte buffer"),
        ("misaligned", "cudaErrorMisalignedAddress", 7, "a misaligned 4-byte write at byte 2"),
        ("null", "cudaErrorIllegalAddress", 7, "at a null pointer"),
        ("host", "cudaErrorIllegalAddress", 7, "on the host's stack"),
        ("freed", "cudaErrorIllegalAddress", 7, "and freed at faults.cu:36"),
        ("dynamic", "cudaErrorIllegalAddress", 10, "the launch gives 0 bytes of dynamic shared memory"),
        ("local", "cudaErrorIllegalAddress", 14, "past the thread's"),
        ("assert", "cudaErrorAssert", 16, "thread: [0,0,0] Assertion `threadIdx.x > 0` failed."),
        ("endless", "cudaErrorLaunchTimeout", 18, "the kernel seems endless"),
        ("stuck", "cudaErrorLaunchTimeout", 21, "deadlock in block 0"),
        ("huge", "cudaErrorMemoryAllocation cudaSuccess", 44, "it asks for 70368744177664 bytes"),
    ] {
        let run = run(FAULTS, &["--only", "counters", "--max-instructions", "100000", "--", how]);
        assert_eq!((run.says(words).stdout.trim(), run.errors()[0].locations[0].line), (status, line), "{how}");
    }
}

#[test]
fn what_we_lack_is_our_gap_and_not_the_users_bug() {
    for (how, words) in
        [("instruction", "does not support `PMTRIG"), ("call", "does not support cudaDeviceFlushGPUDirectRDMAWrites")]
    {
        let run = run(FAULTS, &["--", how]);
        assert!(run.says(words).stdout.starts_with("cudaErrorNotSupported") && run.errors().is_empty());
        assert_eq!(run.report().gaps.len(), 1);
    }
}

#[test]
fn the_program_keeps_its_status_and_a_crash_keeps_the_report() {
    assert_eq!(run(FAULTS, &["--", "status"]).status, Some(7));
    let crashed = run(FAULTS, &["--", "crash"]);
    assert_eq!((crashed.says("ended by SIGSEGV").status, crashed.report().launches.len()), (Some(139), 1));
}

#[test]
fn several_files_and_flags_build_and_a_changed_header_is_noticed() {
    let main = b"#include <cstdio>\nint answer();\nint main() { std::printf(\"%d\", answer()); }";
    let kernel = b"#include <base.h>\n__managed__ int x;\n__global__ void set() { x = BASE + MORE; }\n\
                   int answer() { set<<<1, 1>>>(); cudaDeviceSynchronize(); return x; }";
    let folder = files("several", &[("main.cpp", main), ("kernel.cu", kernel), ("inc/base.h", b"#define BASE 40")]);
    let printed = || {
        finish(command(TOOL).current_dir(&folder).args([
            "run",
            "main.cpp",
            "-I",
            "inc",
            "kernel.cu",
            "-DMORE=2",
            "--use_fast_math",
            "-v",
        ]))
    };
    assert_eq!(printed().says("set  1 launch").stdout, "42");
    std::fs::write(folder.join("inc/base.h"), "#define BASE 50").unwrap();
    assert_eq!(printed().stdout, "52");
}

#[test]
fn a_file_as_people_save_it_gives_the_same_report() {
    let clean = std::fs::read_to_string(format!("{}/examples/race.cu", crate::common::ROOT)).unwrap();
    let saved = [b"\xef\xbb\xbf// caf\xe9 ", clean.replace("    ", "\t").replace('\n', "\r\n").as_bytes()].concat();
    let folder = files("mes donn\u{e9}es", &[("r\u{e9}sum\u{e9} 1.cu", &saved)]);
    let runs = [run("examples/race.cu", &[]), run(folder.join("r\u{e9}sum\u{e9} 1.cu"), &[])];
    let [clean, saved] = runs.each_ref().map(|run| {
        let lines: Vec<_> =
            run.says("data[i] = (row[").errors().into_iter().flat_map(|it| it.locations).map(|at| at.line).collect();
        (run.report().totals, lines)
    });
    assert_eq!(clean, saved);
}

#[test]
fn bad_input_names_its_cause() {
    let folder = files("bad", &[("broken.cu", b"__global__ void k() { nonsense; }"), ("notes.txt", b"")]);
    let path = |name: &str| folder.join(name).display().to_string();
    let empty_cache = path("cache");
    for (arguments, words) in [
        (vec![&*path("broken.cu")], "identifier \"nonsense\" is undefined"),
        (vec![&*path("missing.cu")], "missing.cu: No such file"),
        (vec![&*path("notes.txt")], "is not a source file"),
        (vec![&*path("broken.cu"), "--json", &*path("broken.cu")], "which is an input"),
        (vec![FAULTS, "--json", &*path("nowhere/report.json")], "can't write"),
        (vec![FAULTS, "--toolkit", &*path("")], "has no bin/nvcc"),
        (vec![FAULTS, "--no-download", "--cache", &empty_cache], "downloads are forbidden"),
    ] {
        assert_eq!(warpsight(&[&["run"], &arguments[..]].concat()).says(words).status, Some(125));
    }
}

#[test]
fn a_damaged_cubin_is_an_error() {
    let source = b"#include <cstdio>\n#include <cstdlib>\n#include <cstring>\n#include <sys/mman.h>\n\
        __global__ void k() {}\nextern \"C\" char __executable_start, _end;\n\
        int main() {\n\
          int left = 2; // The linker's own cubin comes first.\n\
          for (char *at = &__executable_start + 4096; left; at += 8)\n\
            if (!std::memcmp(at + 1, \"ELF\", 3) && at[18] == char(190)) {\n\
              mprotect((void *)(size_t(at) & ~4095ul), 8192, PROT_READ | PROT_WRITE);\n\
              std::memset(at + 40, 0x7f, 8);\n\
              left--;\n\
            }\n\
          k<<<1, 1>>>();\n\
          std::puts(cudaGetErrorName(cudaGetLastError()));\n}";
    let damaged = run(files("damaged", &[("damaged.cu", source)]).join("damaged.cu"), &[]);
    assert_eq!(damaged.says("damaged cubin").stdout.trim(), "cudaErrorInvalidKernelImage");
}

#[test]
fn doctor_says_how_to_get_what_is_missing() {
    let healthy = warpsight(&["doctor"]);
    assert!(healthy.status == Some(0) && healthy.stdout.contains("ok       g++"), "{}", healthy.stdout);
    let bare = finish(command(TOOL).arg("doctor").env("PATH", ""));
    assert!(bare.status == Some(1) && bare.stdout.contains("sudo apt install g++"), "{}", bare.stdout);
}

#[test]
fn a_wide_value_is_never_seen_half_written() {
    let source = br#"#include <cstdio>
        __device__ ulonglong2 quad;
        __device__ unsigned long long pair, torn;
        __global__ void k() {
            for (unsigned long long i = 0, a, b; i < 300000; i++) {
                if (blockIdx.x % 2) {
                    asm volatile("st.volatile.v2.u64 [%0], {%1, %1};" ::"l"(&quad), "l"(i));
                    *(volatile unsigned long long *)&pair = i << 32 | i;
                } else {
                    asm volatile("ld.volatile.v2.u64 {%0, %1}, [%2];" : "=l"(a), "=l"(b) : "l"(&quad));
                    const unsigned long long both = *(volatile unsigned long long *)&pair;
                    if (a != b || both >> 32 != unsigned(both)) atomicAdd(&torn, 1);
                }
            }
        }
        int main() {
            unsigned long long count = 1;
            k<<<8, 1>>>(), cudaMemcpyFromSymbol(&count, torn, 8), std::printf("%llu", count);
        }"#;
    let ran = run(files("torn", &[("torn.cu", source)]).join("torn.cu"), &["--only", "counters", "--threads", "4"]);
    assert_eq!(ran.stdout, "0", "{}", ran.stderr);
}
