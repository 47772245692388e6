//! What people really have: binaries, CMake projects, Python, and kernels with no host program.

use crate::common::{ROOT, Run, TOOL, assert_marked, command, files, finish, run, warpsight};
use crate::values::assert_tells;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

const PACKAGES: [&str; 11] = [
    "cmake==4.5.1",
    "triton==3.9.0",
    "numpy==2.4.6",
    "numba==0.68.1",
    "numba-cuda==0.30.4",
    "cuda-bindings==13.5.1",
    "cuda-core==1.3.1",
    "nvidia-nvvm==13.0.88",
    "nvidia-nvjitlink==13.0.88",
    "nvidia-cuda-nvrtc==13.0.88",
    "nvidia-cuda-runtime==13.0.96",
];

/// A virtual environment with the packages.
pub static PYTHON: LazyLock<PathBuf> = LazyLock::new(|| environment("python", &PACKAGES));

pub fn environment(name: &str, packages: &[&str]) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    if std::fs::read_to_string(folder.join("packages")).ok() != Some(packages.join(" ")) {
        succeeds(finish(command("python3").args(["-m", "venv", "--clear", "--without-pip"]).arg(&folder)));
        let mut pip = command("python3");
        pip.args(["-m", "pip", "--python"]).arg(folder.join("bin/python"));
        succeeds(finish(pip.args(["install", "--no-compile"]).args(packages)));
        std::fs::write(folder.join("packages"), packages.join(" ")).unwrap();
    }
    folder
}

#[track_caller]
pub fn succeeds(run: Run) -> Run {
    assert_eq!(run.status, Some(0), "{}{}", run.stdout, run.stderr);
    run
}

fn text(path: impl AsRef<Path>) -> String {
    path.as_ref().display().to_string()
}

fn python(script: &str, arguments: &[&str]) -> Run {
    let folder = tempfile::tempdir().unwrap();
    let mut tool = command(TOOL);
    tool.env("TRITON_HOME", env!("CARGO_TARGET_TMPDIR")).args(["run", "-v", "--json"]).arg(folder.path().join("json"));
    let run = finish(tool.arg("--").arg(PYTHON.join("bin/python")).arg(script).args(arguments));
    succeeds(Run { json: std::fs::read_to_string(folder.path().join("json")).unwrap(), ..run })
}

#[test]
fn a_default_built_binary_runs_with_its_child_until_it_is_stripped() {
    let app = text(files("prebuilt \u{e9}", &[("app", b"")]).join("app"));
    succeeds(warpsight(&["env", "env", "-u", "NVCC_APPEND_FLAGS", "nvcc", "tests/projects/prebuilt.cu", "-o", &app]));

    let ran = succeeds(run(&app, &[]));
    assert_eq!(ran.stdout, "961, and the copy takes time\n");
    ran.says("build with `-lineinfo`").says("NVTX ranges\n  outer");
    let (report, errors) = (ran.report(), ran.errors());
    assert!(report.kernels.iter().map(|it| &it.name).eq(["count", "square"]) && report.gaps.is_empty());
    assert!(report.launches[0].ranges == ["outer", "caf\u{e9}"] && report.launches[1].ranges.is_empty());
    assert!(errors.len() == 1 && errors[0].kind == "global-race", "{}", ran.stderr);
    let at = &errors[0].locations[0];
    let instruction = report.source_line(&at.file, at.line).unwrap();
    assert!(at.file.ends_with("/count.sass") && instruction.starts_with("+0x") && instruction.contains("STG"));

    succeeds(finish(command("strip").arg(&app)));
    assert_eq!(run(&app, &[]).says("rebuild it with `-cudart shared`").status, Some(125));
    let started_by_a_shell = warpsight(&["run", "--", "sh", "-c", "\"$0\"", &app]);
    started_by_a_shell.says("app needs a private interface of NVIDIA's driver");
}

#[test]
fn a_binary_of_nvfortrans_is_named_as_such() {
    let folder = files("nvfortran", &[("app.c", b"void pgf90_init(void) {} int main(void) { return 1; }")]);
    succeeds(finish(command("gcc").current_dir(&folder).args(["app.c", "-o", "app"])));
    run(folder.join("app"), &[]).says("was built by nvfortran").says(".cuf");
    assert_eq!(run(folder.join("app"), &["-n", "4"]).says("arguments after `--`").status, Some(125));
    assert_eq!(warpsight(&["fix", &text(folder.join("app"))]).says("needs the sources").status, Some(125));
}

#[test]
fn a_cmake_project_builds_and_its_librarys_kernel_is_checked() {
    let (cmake, build) = (text(PYTHON.join("bin/cmake")), text(files("cmake", &[("empty", b"")])));
    succeeds(warpsight(&["env", &cmake, "-S", "tests/projects/cmake", "-B", &build, "-DCMAKE_CUDA_FLAGS=-g"]));
    succeeds(warpsight(&["env", &cmake, "--build", &build]));
    let ran = succeeds(run(format!("{build}/app"), &[]));
    assert_eq!(ran.says("buffer allocated at kernels.cu:11\n").stdout, "2 198\n");
    assert_marked("tests/projects/cmake/kernels.cu", &ran.errors(), &ran);
}

#[test]
fn numbas_findings_are_on_python_lines() {
    let script = "tests/projects/kernels_numba.py";
    let ran = python(script, &[]);
    assert_eq!(ran.says("buffer allocated at kernels_numba.py:27").stdout, "transposed True\nfilled 60.0\n");
    let mut findings = ran.report().findings;
    findings.retain(|finding| finding.severity != warpsight_report::Severity::Note);
    assert_marked(script, &findings, &ran);
    assert!(ran.report().kernels.iter().map(|it| &it.name).eq(["transpose", "fill"]));
}

#[test]
fn numbas_bare_literals_get_advice_in_python() {
    let script = "tests/projects/literals_numba.py";
    let ran = python(script, &[]);
    let mut findings = ran.report().findings;
    findings.retain(|finding| finding.kind == "fp64-promotion");
    assert_marked(script, &findings, &ran);
    assert!(findings[0].help.as_ref().unwrap().contains("float32(0.5)"));
}

fn triton(kernel: &str) {
    let script = format!("{ROOT}/tests/projects/kernels_triton.py");
    let ran = python(&script, &[kernel]);
    assert_eq!(ran.stdout, format!("{kernel} True\n"), "{}", ran.stderr);
    let report = ran.report();
    assert!(ran.errors().is_empty() && report.gaps.is_empty(), "{}", ran.stderr);
    assert!(report.kernels[0].accesses.iter().all(|access| access.file.as_ref() == Some(&script)));
}

#[test]
fn tritons_softmax_is_right() {
    triton("softmax");
}

#[test]
fn tritons_matrix_product_is_right() {
    triton("product");
}

#[test]
fn a_triton_access_with_no_mask_says_so() {
    let script = "tests/projects/unmasked_triton.py";
    let ran = python(script, &[]);
    assert_marked(script, &ran.errors(), ran.says("this `tl.store` has no mask"));
}

#[test]
fn why_uses_pythons_names_and_subscripts() {
    let why = |element: &str, command: &[&str]| {
        let mut tool = crate::common::command(TOOL);
        tool.env("TRITON_HOME", env!("CARGO_TARGET_TMPDIR")).args(["why", element, "--"]);
        finish(tool.arg(PYTHON.join("bin/python")).args(command))
    };
    let numba = why("transpose:out[3, 5]", &["tests/projects/kernels_numba.py"]);
    assert_tells(&numba, &["out[3, 5] = 323", "matrix[5, 3] = 323", "copied from the host"]);
    let triton = why("product:c[130]", &[&format!("{ROOT}/tests/projects/kernels_triton.py"), "product"]);
    assert_tells(&triton, &["c[130] =", "a tensor-core product", "copied from the host"]);
}

#[test]
fn a_kernel_needs_no_host_program() {
    let source = b"template <class T> __global__ void axpy(T *y, const T *x, T a, int n) {\n\
                   int i = blockIdx.x * blockDim.x + threadIdx.x;\nif (i < n) y[i] += a * x[i];\n}";
    let ptx = b"\xef\xbb\xbf// caf\xe9\r\n.version 7.0\r\n.target sm_75\r\n.address_size 64\r\n\
                .entry put(.param .u64 to) {\r\n.reg .u64 a;\r\nld.param.u64 a, [to];\r\nst.u32 [a+4], 7;\r\n}";
    let folder = files("lone", &[("axpy.cu", source), ("put.ptx", ptx), ("bad.cubin", b"\x7fELF")]);
    let launch = |file: &str, kernel: &str, arguments: &[&str]| {
        run(folder.join(file), &[&["--kernel", kernel, "--grid", "2", "--block", "32,1", "--"], arguments].concat())
    };
    let right = succeeds(launch("axpy.cu", "axpy<float>", &["[50]=1", "[50]=index", "2", "50"]));
    assert_eq!(right.stdout, "argument 1: 1.0 3.0 5.0 7.0 9.0 11.0 13.0 15.0 ... 99.0\n");
    assert!(right.errors().is_empty());
    let overrun = launch("axpy.cu", "axpy<float>", &["[50]", "[64]=random", "2", "64"]).errors();
    assert_eq!((&*overrun[0].kind, overrun[0].locations[0].line), ("out-of-bounds", 3));
    assert_eq!(launch("put.ptx", "put", &["i32[2]"]).stdout, "argument 1: 0 7\n");
    for (refused, cause) in [
        (launch("axpy.cu", "axpy<float>", &[]), "`axpy<float>(float*, float const*, float, int)` takes 4 arguments"),
        (launch("put.ptx", "get", &[]), "there is no kernel `get`, only:\n  put"),
        (launch("bad.cubin", "put", &[]), "damaged cubin"),
        (run(folder.join("axpy.cu"), &[]), "has no `main`"),
        (run(folder.join("put.ptx"), &[]), "needs --kernel"),
    ] {
        assert_eq!(refused.says(cause).status, Some(125));
    }
}
