//! Measurement and import, on what an H100 recorded and mocks that replay it.

use crate::common::{ROOT, Run, TOOL};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use warpsight_report::{Basis, Metric, Report, Severity};

const EXAMPLE: &str = "examples/transpose.cu";

pub fn recorded(name: &str) -> Vec<u8> {
    let mut gzip = Command::new("gzip");
    gzip.args(["--decompress", "--force", "--stdout"])
        .arg(format!("{ROOT}/tests/measured/{name}"))
        .output()
        .unwrap()
        .stdout
}

static LIBRARIES: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = crate::common::files("mock-gpu", &[("empty", b"")]);
    let mut compiler = crate::common::command("g++");
    compiler.args(["-std=c++17", "-shared", "-fPIC", "-Wl,-z,nodelete", "tests/measured/gpu.cpp", "-ldl", "-o"]);
    assert!(compiler.arg(folder.join("libcuda.so.1")).status().unwrap().success());
    std::os::unix::fs::symlink("libcuda.so.1", folder.join("libcupti.so.13")).unwrap();
    folder
});

/// A machine with the mock GPU, and a folder of recordings.
pub struct Machine(PathBuf);

impl Machine {
    pub fn new(test: &str, files: &[(&str, &[u8])]) -> Machine {
        let [warm, cold, export] = ["transpose.warm.jsonl", "transpose.cold.jsonl", "transpose.csv.gz"].map(recorded);
        Machine(crate::common::files(
            test,
            &[&[("warm", &*warm), ("cold", &cold), ("transpose.csv", &export)], files].concat(),
        ))
    }

    fn path(&self, name: &str) -> String {
        self.0.join(name).display().to_string()
    }

    pub fn command(&self, has_ncu: bool) -> Command {
        let path = std::env::var_os("PATH").unwrap();
        let mock = has_ncu.then(|| Path::new(ROOT).join("tests/measured"));
        let path = mock.into_iter().chain(std::env::split_paths(&path).filter(|it| !it.join("ncu").exists()));
        let mut command = crate::common::command(TOOL);
        command
            .env("PATH", std::env::join_paths(path).unwrap())
            .env("LD_LIBRARY_PATH", &*LIBRARIES)
            .env("MOCK", &self.0);
        command
    }

    fn report(&self, command: &mut Command, arguments: &[&str]) -> Run {
        let json = self.path("report.json");
        let _ = std::fs::remove_file(&json);
        let run = crate::common::finish(command.args([arguments[0], "--json", &json]).args(&arguments[1..]));
        Run { json: std::fs::read_to_string(json).unwrap_or_default(), ..run }
    }
}

/// Writes the page of a run that is both simulated and measured.
pub fn write_measured_page(page: &Path) {
    let mut command = Machine::new("measured-page", &[]).command(true);
    let run = crate::common::finish(
        command.args(["run", "--measure", "--only", "counters,stalls", EXAMPLE, "--html"]).arg(page),
    );
    assert_eq!(run.status, Some(0), "{}", run.stderr);
}

/// What each finding on banks or sectors says, and where.
fn memory_findings(report: &Report) -> BTreeSet<String> {
    let findings = report.findings.iter().filter(|it| ["bank-conflict", "uncoalesced"].contains(&&*it.kind));
    let place =
        |it: &warpsight_report::Finding| it.locations.iter().map(|at| (at.line, at.columns)).collect::<Vec<_>>();
    findings.map(|it| format!("{:?} {} {:?} {} {:?}", it.severity, it.kind, it.kernel, it.message, place(it))).collect()
}

#[test]
fn measurements_stand_beside_the_simulation_and_an_import_finds_the_same() {
    // The naive kernel is made to take twice its time.
    let cold = String::from_utf8(recorded("transpose.cold.jsonl")).unwrap();
    let naive: serde_json::Value =
        serde_json::from_str(cold.lines().find(|it| it.contains("kernel")).unwrap()).unwrap();
    let end = naive["kernel"]["end"].as_u64().unwrap();
    let cold = cold.replace(&end.to_string(), &(end + 20_992).to_string());
    let machine =
        Machine::new("beside", &[("cold", cold.as_bytes()), ("a.ncu-rep", &recorded("transpose.ncu-rep.gz"))]);
    let run = machine.report(&mut machine.command(true), &["run", "--measure", "--only", "counters,stalls", EXAMPLE]);
    run.says("measured on a real NVIDIA H100").says("they disagree").says("copies to host, pageable");
    assert_eq!(run.stdout, "0 wrong elements\n");
    let report = run.report();
    let times = &report.measured.as_ref().unwrap().times;
    let times_of = |it: &warpsight_report::measured::KernelTimes| (it.as_run.total, it.cold.unwrap().total);
    assert_eq!(times.iter().map(times_of).collect::<Vec<_>>(), [(19_841, 41_984), (7_872, 8_672), (4_000, 5_344)]);
    let passes = times[1].comparisons.iter().find(|it| it.metric == Metric::Wavefronts.name()).unwrap();
    assert_eq!((passes.simulated, passes.measured), (1_081_344.0, 1_081_344.0));
    let disagreeing: Vec<_> =
        report.findings.iter().filter(|it| it.kind == "model-disagrees").map(|it| &it.kernel).collect();
    assert_eq!((disagreeing, report.basis[&Metric::Duration]), (vec![&Some("_Z5naivePfPKf".into())], Basis::Modelled));
    let calls = std::fs::read_to_string(machine.path("ncu.log")).unwrap();
    assert!(calls.starts_with("--clock-control none ") && calls.contains("--cache-control all"), "{calls}");

    // The export; the report through `ncu`; and the report through NVIDIA's package.
    assert_eq!(memory_findings(&report).len(), 2);
    for (file, has_ncu) in [("transpose.csv", false), ("a.ncu-rep", true), ("a.ncu-rep", false)] {
        let run = machine.report(&mut machine.command(has_ncu), &["import", &machine.path(file)]);
        let imported = run.says("3 launches of 3 kernels on a real NVIDIA H100").report();
        assert_eq!(memory_findings(&imported), memory_findings(&report), "{}", run.stderr);
        assert_eq!(
            (imported.totals.get(Metric::Instructions), imported.basis[&Metric::Duration]),
            (report.totals.get(Metric::Instructions), Basis::Measured)
        );
        assert!((19e3..22e3).contains(&imported.launches[0].metrics.get(Metric::Duration)));
        assert_eq!(imported.sources.values().next().unwrap().trim(), report.sources.values().next().unwrap().trim());
    }
}

#[test]
fn an_export_with_less_in_it_gives_what_it_can_and_other_files_are_refused() {
    let export = String::from_utf8(recorded("transpose.csv.gz")).unwrap();
    let [sass, lines, text] =
        ["\n\"Kernel Name\"", "\n\"File Path\"", "\n\"File Name\""].map(|it| export.find(it).unwrap() + 1);
    let saved = format!("\u{feff}{}", export[lines..text].replace('\n', "\r\n"));
    let files: [(&str, &[u8]); 7] = [
        ("raw.csv", &export.as_bytes()[..sass]),
        ("sass.csv", &export.as_bytes()[sass..lines]),
        ("é lines.csv", saved.as_bytes()),
        ("details.csv", &recorded("transpose.details.csv.gz")),
        ("cut.csv", &export.as_bytes()[..sass - 9]),
        ("other.csv", b"a,b\n1,2\n"),
        ("cut.ncu-rep", b"NVR\0\x07"),
    ];
    let machine = Machine::new("exports", &files);
    let import =
        |files: &[&str]| machine.report(machine.command(false).current_dir(&machine.0), &[&["import"], files].concat());
    import(&["raw.csv"]).says("shared accesses take 16.5 times the wavefronts").says("no finding names a line");
    import(&["é lines.csv"]).says("warning[bank-conflict]").says("transpose.cu:17");
    import(&["sass.csv", "raw.csv"]).says("warning[bank-conflict]").says("tiled.sass:").says("LDS");
    let details = import(&["details.csv"]).says("compute capability 9.0").report();
    assert!(
        details.kernels[0].name == "naive" && (19e3..22e3).contains(&details.kernels[0].metrics.get(Metric::Duration))
    );
    for (file, why) in [
        ("cut.csv", "middle of a row"),
        ("other.csv", "neither a report"),
        ("gone.csv", "No such file"),
        ("cut.ncu-rep", "reader refuses it"),
    ] {
        assert_eq!(import(&[file]).says(why).status, Some(125));
    }
}

#[test]
fn any_command_is_measured_alone_and_keeps_its_output_and_status() {
    let script = b"import ctypes, sys\nctypes.CDLL('libcuda.so.1')\nprint(sys.argv[1])\nsys.exit(3)\n";
    let machine = Machine::new("alone", &[("warm", &recorded("pytorch.jsonl.gz")), ("train.py", script)]);
    let script = machine.path("train.py");
    let run =
        machine.report(&mut machine.command(false), &["run", "--measure-only", "--", "python3", &script, "hello"]);
    run.says("1,020 launches of 5 kernels on a real").says("`ncu` is not on the PATH").says("cutlass_80_simt_sgemm");
    assert_eq!((run.status, &*run.stdout), (Some(3), "hello\n"));
    let report = run.report();
    let kinds: BTreeSet<_> = report.findings.iter().map(|it| &*it.kind).collect();
    assert_eq!(kinds, ["short-launches", "slow-transfers"].into());
    assert!(report.findings.iter().all(|it| it.severity != Severity::Error));
    let [saved, trace] = ["report.json", "trace.json"].map(|name| machine.path(name));
    let again = crate::common::warpsight(&[
        "report",
        &saved,
        "--trace",
        &trace,
        "--csv",
        "--metrics",
        "gpu__time_duration.sum,ipc",
    ]);
    assert_eq!(again.says("`ipc` was not measured").stdout.matches("gpu__time_duration.sum").count(), 1_020);
    let trace = std::fs::read_to_string(trace).unwrap();
    assert!(trace.contains("Default stream") && trace.matches(r#""ph":"X""#).count() == 1_035);
    let activity = report.measured.unwrap().activity.unwrap();
    assert_eq!((activity.timeline.len(), activity.totals[1].bytes), (1_035, 5 << 24));

    let mut refused = machine.command(true);
    refused.env("MOCK_REFUSAL", "==ERROR== ERR_NVGPUCTRPERM - The user does not have permission");
    let arguments = ["run", "--measure-only", "-k", "cutlass", "--launch-skip", "3", &script, "--", "x"];
    machine
        .report(&mut refused, &arguments)
        .says("2 launches of 1 kernel")
        .says("times are measured")
        .says("ERR_NVGPUCTRPERM");
    assert!(std::fs::read_to_string(machine.path("ncu.log")).unwrap().contains("ParamsE)$:^(4)$"));
}

#[test]
fn without_a_gpu_each_command_says_what_can_still_be_done() {
    let machine = Machine::new("no-gpu", &[]);
    for arguments in [&["run", "--measure", EXAMPLE][..], &["run", "--measure-only", EXAMPLE], &["calibrate"]] {
        let run = crate::common::finish(machine.command(false).env("MOCK_NO_GPU", "1").args(arguments));
        run.says("shows no GPU").says("without --measure");
        assert_eq!((run.status, run.stderr.lines().count()), (Some(125), 1));
    }
    let broken = Machine::new("no-driver", &[("libcuda.so.1", b"not a library")]);
    crate::common::finish(broken.command(false).env("LD_LIBRARY_PATH", &broken.0).arg("calibrate"))
        .says("no NVIDIA driver");
}

#[test]
fn the_gpu_confirms_the_padding() {
    // After the repair, `tiled` takes the time that was recorded for `padded`.
    let cold = String::from_utf8(recorded("transpose.cold.jsonl")).unwrap();
    let next = cold.replace("_Z5tiled", "_Z5other").replace("_Z6padded", "_Z5tiled");
    let machine = Machine::new("confirm", &[("next", next.as_bytes())]);
    let run = crate::common::finish(machine.command(false).args([
        "fix",
        "--measure",
        "--repeats",
        "3",
        "-k",
        "tiled",
        EXAMPLE,
    ]));
    run.says("kept     bank-conflict").says("measured 1.62x, from 8.7 µs (8.7 µs to 8.7 µs) to 5.3 µs");
    assert!(run.stdout.contains("+    __shared__ float tile[TILE][TILE + 1];"), "{}", run.stdout);
}

#[test]
fn the_gpu_ranks_variants_against_the_model() {
    // The variants take turns. The second, which the model finds slower, gets the time that was recorded for `padded`.
    let cold = String::from_utf8(recorded("transpose.cold.jsonl")).unwrap();
    let [first, second] = ["_Z5tiled", "_Z6padded"].map(|name| cold.replace(name, "_Z9transpose"));
    let machine = Machine::new("ranked", &[("cold", first.as_bytes()), ("next", second.as_bytes())]);
    let arguments = ["tune", "--measure", "--repeats", "3", "examples/tiles.cu", "-DTILE=32", "--vary", "PAD=1,0"];
    let run = machine.report(&mut machine.command(false), &arguments);
    let variants = run.report().tuning.unwrap().variants;
    let times = variants.iter().map(|variant| (variant.label(), variant.measured_nanoseconds.unwrap().median));
    assert_eq!(Vec::from_iter(times), [("PAD=0".into(), 5_344.0), ("PAD=1".into(), 8_672.0)]);
    assert!(variants[0].modelled_nanoseconds > variants[1].modelled_nanoseconds);
    assert!(run.stdout.contains("median time on a real NVIDIA H100"), "{}", run.stdout);
}
