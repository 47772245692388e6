//! How `fix` builds, compares and reports. The repairs themselves are tested with the advice.

use crate::common::{files, in_folder, warpsight};

/// Two kernels have the same line. An `assert`'s strings and the name of an anonymous namespace depend on the file's path.
const KERNELS: &str = "#pragma once
#include <cassert>
namespace {
__global__ void flip(float *data) {
    __shared__ float tile[SIDE][SIDE];
    float *row = data + SIDE * (SIDE * blockIdx.x + threadIdx.y);
    tile[threadIdx.y][threadIdx.x] = row[threadIdx.x];
    __syncthreads();
    row[threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}
__global__ void flip_and_add(float *data) {
    __shared__ float tile[SIDE][SIDE];
    float *row = data + SIDE * (SIDE * blockIdx.x + threadIdx.y);
    tile[threadIdx.y][threadIdx.x] = row[threadIdx.x];
    __syncthreads();
    assert(blockDim.x == SIDE);
    row[threadIdx.x] = tile[threadIdx.x][threadIdx.y] + 1;
}
}
";
const MAIN: &str = r#"#include <cstdio>
#include <cstdlib>
#include <ctime>
#include "project/all.cuh"
long nanoseconds();
int main() {
    float *data;
    cudaMallocManaged(&data, 256 * SIDE * SIDE * sizeof(float));
    std::srand(nanoseconds());
    for (int i = 0; i < 256 * SIDE * SIDE; i++) data[i] = std::rand();
    flip<<<256, dim3(SIDE, SIDE)>>>(data);
    flip_and_add<<<256, dim3(SIDE, SIDE)>>>(data);
    cudaDeviceSynchronize();
    std::printf("took %ld ns\n%s: first value %g\n", nanoseconds(), __FILE__, data[1]);
    return cudaFree(data);
}
"#;
const CLOCK: &str = "#include <ctime>
long nanoseconds() {
    timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_nsec;
}
";

#[test]
fn a_project_with_nested_headers_a_random_seed_and_timings_is_repaired() {
    let folder = files(
        "fix é project",
        &[
            ("src/main.cu", MAIN.as_bytes()),
            ("src/clock.cpp", CLOCK.as_bytes()),
            ("include/project/all.cuh", b"#include \"kernels/flip.cuh\"\n"),
            ("include/project/kernels/flip.cuh", KERNELS.as_bytes()),
        ],
    );
    let fix = in_folder(&folder, "fix src/main.cu src/clock.cpp -Iinclude -DSIDE=32");
    fix.says("buffers are identical after each of 2 launches")
        .says("prints the same, but for the figures on 1 line about time");
    assert!(fix.stdout.starts_with("--- include/project/kernels/flip.cuh\n"), "{}", fix.stdout);
    assert_eq!(fix.stdout.matches("+    __shared__ float tile[SIDE][SIDE + 1];").count(), 2, "{}", fix.stderr);
}

#[test]
fn input_that_differs_in_every_run_is_not_blamed_on_the_repair() {
    let main = MAIN.replace("= std::rand()", "= nanoseconds()").replace("project/all.cuh", "flip.cuh") + CLOCK;
    let folder = files("fix unsteady", &[("main.cu", main.as_bytes()), ("flip.cuh", KERNELS.as_bytes())]);
    let fix = in_folder(&folder, "fix main.cu -DSIDE=32 --launch-count 1 --kill");
    fix.says("differs from run to run even without it").says("--kill ended the program after 1 launch");
    assert_eq!(fix.says("no repair was kept, of").stdout, "");
}

#[test]
fn a_lone_kernel_is_repaired_on_a_sample_and_that_is_said() {
    let folder = files("fix lone", &[("flip.cu", KERNELS.replace("#pragma once", "#define SIDE 32").as_bytes())]);
    let fix = in_folder(&folder, "fix flip.cu --kernel flip --grid 2048 --block 32,32 --sample -- f32[2097152]=random");
    fix.says("kept     bank-conflict").says("only a sample of the blocks ran").says("run your own tests");
    assert!(!fix.stderr.contains("the program prints"), "{}", fix.stderr);
}

#[test]
fn with_nothing_to_try_it_says_what_is_left_and_why() {
    warpsight(&["fix", "conformance/bugs/clamp_scores_tail.cu"])
        .says("with no mechanical repair")
        .says("out-of-bounds at clamp_scores_tail.cu:");
    warpsight(&["fix", "examples/transpose.cu", "-k", "none"])
        .says("no kernel was analysed, and the program ended with status 0")
        .says("no repair was kept");
}
