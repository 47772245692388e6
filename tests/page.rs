//! The page in headless browsers, and the other formats against their schemas.
//! It needs Node.js, Chromium and Firefox.

use crate::common::*;
use serde_json::{Value, json};
use std::path::Path;
use warpsight_report::Report;
use warpsight_report::timeline::OperationKind::*;

/// Operations wait for their stream, for events and for the default stream, and for nothing else.
fn check_timeline(report: &Report, trace: &Value) {
    let operations = &report.timeline.operations;
    let kinds: Vec<_> = operations.iter().map(|it| (it.kind, it.stream, it.call.as_ref().unwrap().line)).collect();
    assert_eq!(
        kinds,
        [
            (Fill, 0, 32),
            (HostToDevice, 1, 33),
            (Launch, 2, 35),
            (Launch, 2, 36),
            (Launch, 2, 38),
            (Launch, 0, 39),
            (DeviceToHost, 0, 40)
        ]
    );
    let end = |index: usize| operations[index].start + operations[index].duration;
    let starts: Vec<_> = operations.iter().map(|it| it.start).collect();
    assert_eq!(starts, [0, end(0), end(0), end(2), end(1), end(4), end(5)]);
    let slices: Vec<_> = trace["traceEvents"].as_array().unwrap().iter().filter(|it| it["ph"] == "X").collect();
    assert_eq!((slices.len(), &slices[1]["args"]["bytes"]), (7, &json!(1 << 19)));
    assert_eq!((&slices[3]["name"], &slices[3]["ts"]), (&json!("flip<double>"), &json!(end(2) as f64 / 1e3)));
}

fn check_limits(report: &Report) {
    // NVIDIA's data sheet for the H100 SXM has 67 and 34 TFLOPS, and 3.35 TB/s.
    let peaks = report.peaks.unwrap();
    assert_eq!([peaks.single_flops / 1e12, peaks.dram_bytes / 1e10].map(f64::round), [67.0, 335.0]);
    let scale = &report.kernels[3];
    assert_eq!(scale.flops.map(|it| (it.single, it.double)), Some((256 * 256, 0)));
    assert_eq!(scale.occupancy_curves.as_ref().unwrap().registers.steps[..2], [(32, 64), (40, 48)]);
}

/// Reports that need no run: the first release's, and others made from it.
fn saved_reports() -> [(&'static str, Value); 8] {
    let old: Value = serde_json::from_str(include_str!("saved/format1.json")).unwrap();
    let (mut long, mut launch) = (old.clone(), old["launches"][0].clone());
    launch["instructions"] = json!([]);
    long["launches"] = vec![launch; 10_000].into();
    let sources =
        json!({"/k.cuf": "REAL :: x ! it's\r\nend\r\n", "/k.py": "def f():\n  \"\"\"a\nif\"\"\"\n  return # for"});
    let sparse = json!({
        "format": 1, "exit": {"signal": 11}, "launches": [{"kernel": "k"}, {"kernel": "unlisted"}],
        "kernels": [{"kernel": "k", "accesses": [{}], "lines": [{}]}, {"name": "</script>", "timing": {}}],
        "findings": [{"kind": "constructor", "locations": [{"file": "/gone.py"}]},
                     {"kind": "global-race", "kernel": "k"}],
        "gaps": [{"message": "something new"}],
    });
    let at = json!({"file": "/a.cu", "line": 2, "label": "loaded"});
    let a_cu = json!({"/a.cu": "// one\nsum += in[i];\n"});
    let libraries = json!({
        "format": 1, "launches": [], "sources": a_cu,
        "library_calls": [{"function": "cublasSgemm", "shape": "64x32x16, f32", "calls": 3, "nanoseconds": 9e3, "call": at}],
        "operators": [{"framework": "pytorch", "name": "layer_norm", "launches": 2}],
    });
    let variant = |tile: &str| json!([{"name": "TILE", "value": tile}]);
    let tuned = json!({"format": 1, "launches": [], "tuning": {"variants": [
        {"settings": variant("16"), "modelled_nanoseconds": 4e3, "relative_time": 1, "results": "reference", "kernels": [{}]},
        {"settings": variant("8"), "modelled_nanoseconds": 6e3, "relative_time": 1.5, "results": "identical"},
        {"settings": variant("99"), "failure": {"kind": "build", "message": "<b>too much</b> shared memory"}},
    ]}});
    let why = json!({"format": 1, "launches": [], "sources": a_cu, "why": {"values": [
        {"depth": 0, "subject": "out[1] = 7"},
        {"depth": 1, "subject": "in[2] = 3", "history": ["copied from the host"], "locations": [at]},
        {"depth": 2, "subject": "seed[0] = 1"},
        {"depth": 1, "subject": "in[3] = 4"},
    ]}});
    [
        ("libraries", libraries),
        ("tuned", tuned),
        ("why", why),
        ("format1", old),
        ("long", long),
        ("languages", json!({"format": 1, "launches": [], "sources": sources})),
        ("sparse", sparse),
        ("empty", json!({"format": 1, "launches": []})),
    ]
}

/// A race is named by what its own line calls the memory, or not at all.
fn check_race_names(report: &Report) {
    let races = report.findings.iter().filter(|finding| !finding.racers.is_empty());
    let mut names: Vec<_> = races.map(|race| race.message.split(" races").next().unwrap()).collect();
    names.sort();
    assert_eq!(names, ["a read of `tile`", "a read of global memory", "a read of global memory"]);
}

/// Writes the pages, and the other files, that the tests in `tests/page` read.
fn write_files(folder: &Path) {
    let path = |name: &str| folder.join(name).display().to_string();
    let read = |name: &str| std::fs::read(folder.join(name)).unwrap();
    let write = |words: &[&str], name: &str, formats: &[&str]| {
        let outputs = formats.iter().map(|format| format!("--{format}={}.{format}", path(name)));
        let run = finish(command(TOOL).args(words).args(outputs));
        assert_eq!(run.status, Some(0), "{}", run.stderr);
    };
    write(&["run", "tests/programs/pictures.cu"], "pictures", &["json", "html", "sarif", "trace"]);
    let report = serde_json::from_slice(&read("pictures.json")).unwrap();
    check_timeline(&report, &serde_json::from_slice(&read("pictures.trace")).unwrap());
    check_limits(&report);
    write(&["report", &path("pictures.json")], "again", &["html"]);
    assert!(read("again.html") == read("pictures.html"));

    write(&["run", "tests/programs/figures.cu"], "figures", &["json", "html"]);
    check_race_names(&serde_json::from_slice(&read("figures.json")).unwrap());

    let padded = include_str!("programs/pictures.cu").replace("tile[32][32]", "tile[32][32 + 1]");
    std::fs::write(folder.join("padded.cu"), padded).unwrap();
    write(&["run", &path("padded.cu")], "padded", &["json"]);
    write(&["diff", &path("pictures.json"), &path("padded.json")], "diff", &["html"]);

    let export = finish(command("gzip").args(["--decompress", "--stdout", "tests/measured/transpose.csv.gz"]));
    std::fs::write(folder.join("export.csv"), export.stdout).unwrap();
    write(&["import", &path("export.csv")], "imported", &["json", "html", "sarif"]);
    crate::measure::write_measured_page(&folder.join("measured.html"));

    for (name, report) in saved_reports() {
        let saved = path(&format!("{name}.json"));
        std::fs::write(&saved, report.to_string()).unwrap();
        write(&["report", &saved], name, &["html", "sarif"]);
    }
    assert!(read("long.html").len() < 1 << 20);
}

#[test]
fn the_page_works_in_browsers_and_the_files_fit_their_schemas() {
    let folder = files("page", &[("schema.json", warpsight(&["schema"]).stdout.as_bytes())]);
    write_files(&folder);
    let tests = Path::new(ROOT).join("tests/page");
    let installed =
        finish(command("npm").current_dir(&tests).args(["install", "--no-save", "--no-audit", "--ignore-scripts"]));
    assert_eq!(installed.status, Some(0), "{}", installed.stderr);
    let mut node = command("node");
    node.current_dir(&tests).env("FILES", &folder);
    let run = finish(node.args(["--test", "page.test.mjs", "schemas.test.js"]));
    assert_eq!(run.status, Some(0), "{}{}", run.stdout, run.stderr);
}
