//! The stand-ins for cuBLAS, cuBLASLt, cuFFT, cuRAND and NVML: against what the real libraries printed, and as work that
//! is checked and reported.

use crate::common::{ROOT, TOOL, assert_marked, command, files, finish, run, run_with, warpsight};
use crate::projects::succeeds;

/// `conformance/closed_libraries/buffer.h` explains a line.
fn agrees(recorded: &str, ours: &str) -> bool {
    let [recorded, ours] = [recorded, ours].map(|line| Vec::from_iter(line.split(" | ")));
    let buffers_agree = |(recorded, ours): (&&str, &&str)| {
        let [recorded, ours] =
            [recorded, ours].map(|text| Vec::from_iter(text.split(' ').map(|word| word.parse::<f64>().unwrap())));
        let allowed = recorded[0].max(1e-12) * recorded[1];
        recorded
            .iter()
            .zip(ours)
            .skip(1)
            .all(|(right, ours)| (right - ours).abs() <= allowed || right.is_nan() && ours.is_nan())
    };
    recorded.len() == ours.len() && recorded[0] == ours[0] && recorded.iter().zip(&ours).skip(1).all(buffers_agree)
}

fn compare(program: &str, link_name: &str, gpu: &str) {
    let stem = format!("{ROOT}/conformance/closed_libraries/{program}");
    let ran = succeeds(run(format!("{stem}.cpp"), &["-std=c++17", &format!("-l{link_name}")]));
    let recorded = std::fs::read_to_string(format!("{stem}.{gpu}.txt")).unwrap();
    // The real cuBLAS prints a complaint about a bad argument, which we report instead.
    let recorded = Vec::from_iter(recorded.lines().filter(|line| !line.starts_with(" ** On entry")));
    let wrong = Vec::from_iter(recorded.iter().zip(ran.stdout.lines()).filter(|(right, ours)| !agrees(right, ours)));
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert_eq!(ran.stdout.lines().count(), recorded.len(), "{}", ran.stderr);
    assert!(
        ran.report().gaps.is_empty() && ran.errors().iter().all(|error| error.kind == "api-error"),
        "{}",
        ran.stderr
    );
}

#[test]
fn cublas_gives_what_a_gpu_gave() {
    compare("cublas", "cublas", "h200");
}

#[test]
fn cublas_lt_gives_what_a_gpu_gave() {
    compare("cublas_lt", "cublasLt", "h200");
}

#[test]
fn cufft_gives_what_a_gpu_gave() {
    compare("cufft", "cufft", "h200");
}

#[test]
fn curand_gives_what_a_gpu_gave() {
    compare("curand", "curand", "h200");
}

#[test]
fn nvml_says_what_a_gpu_said() {
    compare("nvml", "nvidia-ml", "h100");
}

#[test]
fn a_calls_mistakes_are_errors_at_its_line() {
    let source = "tests/programs/library_mistakes.cu";
    let ran = run(source, &["-lcublas", "-lcufft", "-lcurand"]);
    assert_marked(source, &ran.errors(), &ran);
    ran.says("lda is 4, and must be at least 8").says("`A` is 8 by 4 elements of f32, with lda = 32");
    ran.says("the pointer mode is HOST").says("an array of 2 pointers, which must be on the device");
}

#[test]
fn calls_take_their_place_in_streams_graphs_and_the_report() {
    let source = "tests/programs/library_streams.cu";
    let ran = succeeds(run(source, &["-lcublas"]));
    assert_eq!(ran.stdout, "before the graph 256, after two launches 768, timed 1, changed input 512\n");
    assert_marked(source, &ran.errors(), ran.says("computed on the host").says("last bits"));
    let report = ran.report();
    let products = report.library_calls.iter().find(|calls| calls.function == "cublasSgemm").unwrap();
    assert_eq!((&*products.shape, products.calls), ("256x256x256, f32", 6));
    assert_eq!(products.flops, 6.0 * 2.0 * 256f64.powi(3));
    assert!(report.timeline.operations.iter().any(|operation| operation.call
        == products.call.clone().map(|mut call| {
            call.label = "cublasSgemm".into();
            call
        })));
}

#[test]
fn a_function_with_no_stand_in_is_refused_by_name() {
    let source =
        b"#include <cublas_v2.h>\n#include <cstdio>\nint main() {\ncublasHandle_t blas; cublasCreate(&blas);\n\
                   printf(\"%d\", cublasSgeqrfBatched(blas, 0, 0, 0, 1, 0, 0, 0));\n}";
    let ran = run(files("refused", &[("qr.cpp", source)]).join("qr.cpp"), &["-lcublas"]);
    assert_eq!(ran.says("no stand-in for cublasSgeqrfBatched").stdout, "15");
    assert_eq!(ran.report().gaps[0].locations[0].line, 5);
}

#[test]
fn a_binary_runs_where_the_real_library_is_missing() {
    let folder = files("linked", &[("empty", b"")]);
    let app = folder.join("app").display().to_string();
    succeeds(warpsight(&[
        "env",
        "--libraries",
        "cublas",
        "nvcc",
        "tests/programs/library_streams.cu",
        "-lcublas",
        "-o",
        &app,
    ]));
    let toolkit = succeeds(warpsight(&["env", "--libraries", "none", "sh", "-c", "realpath \"$CUDACXX\""])).stdout;
    let toolkit = toolkit.trim().trim_end_matches("/bin/nvcc");
    let cache = folder.join("cache").display().to_string();
    let bare = [("WARPSIGHT_CACHE", &*cache), ("WARPSIGHT_TOOLKIT", toolkit), ("WARPSIGHT_NO_DOWNLOAD", "1")];
    assert!(succeeds(run_with(&app, &[], &bare)).stdout.starts_with("before the graph 256"));
    run_with("tests/programs/library_streams.cu", &[], &bare).says("cuBLAS is needed, and downloads are forbidden");
    let doctor = finish(command(TOOL).envs(bare).arg("doctor")).stdout;
    assert!(doctor.contains("optional cuBLAS: not in the toolkit"), "{doctor}");
}
