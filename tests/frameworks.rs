//! PyTorch and CuPy, as they come from pip.

use crate::common::{ROOT, Run, TOOL, assert_marked, command, finish};
use crate::projects::environment;
use std::path::PathBuf;
use std::sync::LazyLock;
use warpsight_report::Framework;

const PACKAGES: [&str; 5] = ["torch==2.16.0", "cupy-cuda13x==14.2.0", "numpy==2.4.6", "ninja==1.13.2", "pytest==9.2.0"];

static PYTHON: LazyLock<PathBuf> = LazyLock::new(|| environment("pytorch", &PACKAGES));

fn python(options: &[&str], arguments: &[&str]) -> Run {
    let folder = tempfile::tempdir().unwrap();
    let json = folder.path().join("json");
    let mut tool = command(TOOL);
    for variable in ["TRITON_HOME", "TORCH_EXTENSIONS_DIR", "TORCHINDUCTOR_CACHE_DIR", "CUPY_CACHE_DIR"] {
        tool.env(variable, PYTHON.join(variable));
    }
    tool.env("PATH", format!("{}:{}", PYTHON.join("bin").display(), std::env::var("PATH").unwrap()));
    tool.env("PYTHONPYCACHEPREFIX", PYTHON.join("bytecode")).env_remove("CUDA_HOME");
    let run = finish(tool.args(["run", "--json"]).arg(&json).args(options).args(["--", "python"]).args(arguments));
    Run { json: std::fs::read_to_string(json).unwrap_or_default(), ..run }
}

#[test]
fn a_training_step_gives_the_cpus_weights() {
    let ran = python(&[], &["tests/frameworks/training.py"]);
    assert_eq!(ran.stdout, "weights agree True\n", "{}", ran.stderr);
    let report = ran.says("cuDNN can't run here").says("computed on the host").report();
    assert!(report.findings.is_empty() && report.gaps.is_empty() && report.kernels.is_empty(), "{}", ran.stderr);
    for name in ["im2col", "gelu", "gelu_backward", "sum"] {
        assert!(report.operators.iter().any(|operator| operator.name == name), "{:?}", report.operators);
    }
    assert!(report.library_calls.iter().all(|calls| calls.call.as_ref().unwrap().file.ends_with("training.py")));
}

#[test]
fn an_extensions_mistakes_name_their_launch_and_their_test() {
    let ran = python(
        &["--only", "checks"],
        &["-m", "pytest", "-q", "-p", "no:cacheprovider", "tests/frameworks/test_extension.py"],
    );
    assert!(ran.stdout.contains("4 passed"), "{}{}", ran.stdout, ran.stderr);
    let errors = ran.errors();
    assert_marked("tests/frameworks/extension.cu", &errors, &ran);
    let report = ran.report();
    for (kind, test, call) in [
        ("out-of-bounds", "test_overrun", "extra=3"),
        ("uninit-global", "test_empty", "torch.empty"),
        ("use-after-free", "test_freed", "address"),
    ] {
        let error = errors.iter().find(|error| error.kind == kind).unwrap();
        let launch = error.locations.last().unwrap();
        assert!(report.source_line(&launch.file, launch.line).unwrap().contains(call), "{}", ran.stderr);
        assert!(
            matches!(&error.tests[..], [only] if only.ends_with(&format!("test_extension.py::{test}"))),
            "{error:?}"
        );
    }
    assert!(report.kernels.len() == 1 && !report.operators.is_empty(), "{}", ran.stderr);
}

#[test]
fn cupy_multiplies_and_transforms_and_its_raw_kernel_is_checked() {
    let script = "tests/frameworks/arrays.py";
    let ran = python(&["--only", "checks"], &[&format!("{ROOT}/{script}")]);
    assert_eq!(ran.stdout, "product True\ntransform True\n", "{}", ran.stderr);
    assert_marked(script, &ran.errors(), &ran);
    let report = ran.report();
    assert!(report.kernels.iter().map(|kernel| &kernel.name).eq(["clear"]), "{}", ran.stderr);
    assert!(report.operators.iter().any(|operator| operator.framework == Framework::CuPy && operator.name == "add"));

    let analysed = python(&["--only", "checks", "--framework-kernels"], &[&format!("{ROOT}/{script}")]).report();
    assert!(analysed.operators.is_empty() && analysed.kernels.len() > 1);
}
