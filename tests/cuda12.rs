//! Programs that were built with CUDA 12, against the stand-in that is built with CUDA 13.

use crate::common::{ROOT, Run, command, files, finish, run, warpsight};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

const PACKAGES: [&str; 2] = ["nvidia-cuda-runtime-cu12==12.9.79", "nvidia-cuda-nvcc-cu12==12.9.86"];

/// The folder that has a folder for each of the packages.
static CUDA_12: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("cuda12");
    if std::fs::read_to_string(folder.join("packages")).ok() != Some(PACKAGES.join(" ")) {
        let install = ["-m", "pip", "install", "--upgrade", "--no-deps", "--target"];
        succeeds(finish(command("python3").args(install).arg(&folder).args(PACKAGES)));
        std::fs::write(folder.join("packages"), PACKAGES.join(" ")).unwrap();
    }
    folder.join("nvidia")
});

#[track_caller]
fn succeeds(run: Run) -> Run {
    assert_eq!(run.status, Some(0), "{}{}", run.stdout, run.stderr);
    run
}

fn headers_of_12() -> Vec<PathBuf> {
    ["cuda_runtime/include", "cuda_nvcc/include"].map(|folder| CUDA_12.join(folder)).into()
}

fn compile(source: &Path, headers: &[PathBuf], libraries: &[PathBuf], program: &Path) {
    let includes = headers.iter().flat_map(|folder| [Path::new("-isystem"), folder]);
    succeeds(finish(command("g++").args(includes).arg(source).args(libraries).arg("-o").arg(program)));
}

#[test]
fn no_call_goes_past_a_structure_of_cuda_12() {
    let program = files("cuda12 program", &[("program", b"")]).join("program");
    let runtime = CUDA_12.join("cuda_runtime/lib/libcudart.so.12");
    compile(Path::new("tests/programs/cuda12.cpp"), &headers_of_12(), &[runtime], &program);
    let ran = succeeds(run(&program, &[]));
    assert_eq!(ran.stdout, "pointer 1\ndevice 132 1 1024\ntexture 256\nsurface 1\n", "{}", ran.stderr);
}

fn words(files: impl Iterator<Item = PathBuf>) -> Vec<String> {
    let text: String = files.map(|file| std::fs::read_to_string(file).unwrap()).collect();
    text.split(|c: char| !c.is_alphanumeric() && !"_{}".contains(c))
        .filter(|word| !word.is_empty())
        .map(String::from)
        .collect()
}

/// The types that the runtime's header defines with `struct` or `union`, and those that the driver's names.
fn types_of_12() -> BTreeSet<String> {
    let header = |name: &str| words([headers_of_12()[0].join(name)].into_iter());
    let runtime = [header("driver_types.h"), header("texture_types.h")].concat();
    let is_definition = |words: &&[String]| {
        ["struct", "union"].contains(&&*words[0]) && words[2].starts_with("cuda") && words[3] == "{"
    };
    let of_runtime = runtime.windows(4).filter(is_definition).map(|words| words[2].clone());
    let driver = header("cuda.h");
    let of_driver = driver.windows(2).filter(|words| words[0] == "}" && words[1].starts_with("CU"));
    of_runtime.chain(of_driver.map(|words| words[1].split("_v").next().unwrap().into())).collect()
}

#[test]
fn only_the_structures_that_are_converted_differ_in_size() {
    let sources = std::fs::read_dir(Path::new(ROOT).join("crates/runtime/stand-in")).unwrap();
    let used: BTreeSet<_> = words(sources.map(|entry| entry.unwrap().path())).into_iter().collect();
    let crossing: Vec<_> = types_of_12().into_iter().filter(|name| used.contains(name)).collect();
    assert!(crossing.len() > 40, "{crossing:?}");
    let lines: String = crossing.iter().map(|name| format!("printf(\"%zu\\n\", sizeof({name}));\n")).collect();
    let source =
        format!("#include <cstdio>\n#include <cuda.h>\n#include <cuda_runtime_api.h>\nint main() {{\n{lines}}}");
    let folder = files("cuda12 sizes", &[("sizes.cpp", source.as_bytes())]);
    let sizes = |headers: &[PathBuf]| -> BTreeMap<_, _> {
        compile(&folder.join("sizes.cpp"), headers, &[], &folder.join("sizes"));
        let printed = succeeds(finish(&mut std::process::Command::new(folder.join("sizes")))).stdout;
        crossing.iter().map(String::as_str).zip(printed.lines().map(String::from)).collect()
    };
    let toolkit = succeeds(warpsight(&["env", "printenv", "CUDA_HOME"])).stdout;
    let (old, new) = (sizes(&headers_of_12()), sizes(&[Path::new(toolkit.trim()).join("include")]));
    let changed: Vec<_> = old.iter().filter(|&(name, size)| new[name] != *size).map(|(&name, _)| name).collect();
    // A view is refused before it is read.
    assert_eq!(changed, ["cudaDeviceProp", "cudaPointerAttributes", "cudaResourceDesc", "cudaResourceViewDesc"]);
}
