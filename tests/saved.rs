//! `report`, `diff`, and the rest of what a project's CI uses.

use crate::common::*;
use serde_json::Value;

/// Saved by release 0.1.0. It must never be edited or saved again.
const FIRST: &str = "tests/saved/format1.json";

const TRANSPOSE: &str = "__global__ void transpose(float *data) {
    __shared__ float tile[32][32 + 1];
    float *row = data + 1024 * blockIdx.x + 32 * threadIdx.y;
    tile[threadIdx.y][threadIdx.x] = row[threadIdx.x];
    __syncthreads();
    row[threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}
int main() {
    float *data;
    cudaMallocManaged(&data, 1 << 20);
    transpose<<<256, dim3(32, 32)>>>(data);
    return cudaFree(data);
}
";

#[test]
fn diff_fails_without_the_padding_and_passes_with_a_comment() {
    let commented = TRANSPOSE.replace("    float *row", "    // A block has a tile.\n\n    float *row");
    let unpadded = commented.replace("32 + 1", "32");
    let sources = [("old.cu", TRANSPOSE), ("commented.cu", &commented), ("unpadded.cu", &unpadded)];
    let folder = files("diff", &sources.map(|(name, text)| (name, text.as_bytes())));
    for name in ["old", "commented", "unpadded"] {
        assert_eq!(in_folder(&folder, &format!("run {name}.cu --json {name}.json")).status, Some(0));
    }
    let same = in_folder(&folder, "diff old.json commented.json --fail-above 0 --fail-on-new warning");
    assert!(same.status == Some(0) && same.stdout.contains("passed; 0 of 1 kernel changed"), "{}", same.stdout);

    let worse = in_folder(&folder, "diff old.json unpadded.json --fail-above 5");
    assert_eq!(worse.status, Some(1));
    for text in ["`transpose`: wavefronts grew from 16,384 to 270,336", "unpadded.cu:8 (was line 6)", "bank-conflict"] {
        assert!(worse.stdout.contains(text), "{}", worse.stdout);
    }
    assert_eq!(in_folder(&folder, "diff old.json unpadded.json").status, Some(0));
    assert_eq!(in_folder(&folder, "diff unpadded.json old.json --fail-above wavefronts=0").status, Some(0));

    std::fs::write(folder.join("warpsight.toml"), "[diff]\nfail-on-new = 'warning'\nmarkdown = true\n").unwrap();
    std::fs::create_dir(folder.join("below")).unwrap();
    let by_default = in_folder(&folder.join("below"), "diff ../old.json ../unpadded.json");
    assert!(by_default.status == Some(1) && by_default.stdout.starts_with("## "), "{}", by_default.stdout);
}

#[track_caller]
pub fn assert_holds(new: &Value, old: &Value) {
    match old {
        Value::Object(fields) => fields.iter().for_each(|(name, value)| assert_holds(&new[name], value)),
        Value::Array(items) => items.iter().enumerate().for_each(|(index, item)| assert_holds(&new[index], item)),
        _ => assert_eq!(new, old),
    }
}

#[test]
fn the_first_release_s_report_opens_whole_with_no_tools() {
    let report = |flags: &[&str]| finish(command(TOOL).env("PATH", "").args(["report", FIRST]).args(flags)).stdout;
    let parsed = |flag| serde_json::from_str::<Value>(&report(&[flag, "/dev/stdout"])).unwrap();
    assert_holds(&parsed("--json"), &serde_json::from_str(include_str!("saved/format1.json")).unwrap());
    let text = report(&[]);
    for part in ["error[shared-race]", "tile[32][32 + 1]", "3.1 µs", "1 error, 1 warning and 1 note"] {
        assert!(text.contains(part), "{text}");
    }
    let results = &parsed("--sarif")["runs"][0]["results"];
    assert_eq!([0, 1, 2].map(|index| results[index]["ruleId"].clone()), ["shared-race", "bank-conflict", "leak"]);
    assert_eq!(parsed("--trace")["traceEvents"][2]["name"], "flip");
    assert_eq!(warpsight(&["diff", FIRST, FIRST, "--fail-above", "0"]).status, Some(0));
}

#[test]
fn a_bad_report_is_named_and_no_file_is_lost() {
    let whole = include_bytes!("saved/format1.json");
    let saved: [(_, &[u8]); _] =
        [("whole.json", whole), ("cut.json", &whole[..999]), ("new.json", b"{\"format\":2}"), ("out.html", b"")];
    let folder = files("bad reports", &saved);
    for (line, cause) in [
        ("report cut.json --html out.html", "can't read cut.json: it is truncated"),
        ("diff whole.json new.json", "can't read new.json: it has format 2"),
        ("report none.json --html out.html", "can't read none.json: No such file"),
        ("report whole.json --html whole.json", "which is an input"),
        ("report whole.json --html out.html --sarif ./out.html", "two formats"),
        ("report whole.json --html out.html --sarif nowhere/out", "there is no folder"),
    ] {
        assert_eq!(in_folder(&folder, line).says(cause).status, Some(125));
    }
    assert!(saved.iter().all(|(name, content)| std::fs::read(folder.join(name)).unwrap() == *content));
    assert_eq!(folder.read_dir().unwrap().count(), saved.len());
}

#[test]
fn the_published_schema_is_current() {
    let is_current = warpsight(&["schema"]).stdout == include_str!("../docs/report.schema.json");
    assert!(is_current, "run `warpsight schema > docs/report.schema.json`");
}

#[test]
fn bash_completes_options() {
    let script = r#"source <("$0" completions bash); COMP_WORDS=(warpsight diff --fail-a); COMP_CWORD=2
                    _warpsight warpsight --fail-a diff; echo "${COMPREPLY[@]}""#;
    assert_eq!(finish(command("bash").args(["-c", script, TOOL])).stdout, "--fail-above\n");
}

/// `packaging/check-wheel.sh` tries the real wheel.
#[test]
fn the_toolkit_in_our_python_environment_is_found() {
    let toolkit = "lib/python3.12/site-packages/nvidia/cu13";
    let paths = ["bin/nvcc", "bin/nvdisasm", "lib/libcudart.so.13", "include/cuda_runtime_api.h"];
    let paths = paths.map(|path| format!("{toolkit}/{path}"));
    let folder = files("wheel", &paths.each_ref().map(|path| (&**path, &b"#define CUDART_VERSION 13000"[..])));
    std::fs::create_dir(folder.join("bin")).unwrap();
    std::fs::hard_link(TOOL, folder.join("bin/warpsight")).unwrap();
    let mut doctor = command(folder.join("bin/warpsight").to_str().unwrap());
    let run =
        finish(doctor.env_remove("WARPSIGHT_TOOLKIT").env_remove("CUDA_HOME").env_remove("CUDA_PATH").arg("doctor"));
    assert!(run.stdout.contains(&format!("{toolkit} (installed with warpsight)")), "{}", run.stdout);
}
