//! Runs the `warpsight` that was built, as a user would.

use std::path::{Path, PathBuf};
use std::process::Command;
use warpsight_report::{Finding, Report, Severity};

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
pub const TOOL: &str = env!("CARGO_BIN_EXE_warpsight");

/// The recordings match one compiler's code, so tests use the one that warpsight fetches, whatever else is installed.
pub fn command(program: &str) -> Command {
    let cache = std::env::var_os("WARPSIGHT_CACHE").unwrap_or(concat!(env!("CARGO_TARGET_TMPDIR"), "/cache").into());
    let mut command = Command::new(program);
    command
        .current_dir(ROOT)
        .env("WARPSIGHT_CACHE", cache)
        .env("WARPSIGHT_TOOLKIT", "fetched")
        .env_remove("CLICOLOR_FORCE");
    command
}

pub struct Run {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// Empty if none was written.
    pub json: String,
}

pub fn warpsight(arguments: &[&str]) -> Run {
    finish(command(TOOL).args(arguments))
}

/// The words of `line` have no spaces.
pub fn in_folder(folder: &Path, line: &str) -> Run {
    finish(command(TOOL).current_dir(folder).args(line.split(' ')))
}

pub fn finish(command: &mut Command) -> Run {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Run { status: output.status.code(), stdout, stderr, json: String::new() }
}

/// `warpsight run -v`, with its JSON.
pub fn run(source: impl AsRef<Path>, flags: &[&str]) -> Run {
    run_with(source, flags, &[])
}

/// The same, with these environment variables.
pub fn run_with(source: impl AsRef<Path>, flags: &[&str], variables: &[(&str, &str)]) -> Run {
    let folder = tempfile::tempdir().unwrap();
    let json = folder.path().join("report.json");
    let mut tool = command(TOOL);
    tool.envs(variables.iter().copied());
    let run = finish(tool.args(["run", "-v"]).arg(source.as_ref()).arg("--json").arg(&json).args(flags));
    Run { json: std::fs::read_to_string(json).unwrap_or_default(), ..run }
}

impl Run {
    pub fn report(&self) -> Report {
        serde_json::from_str(&self.json).unwrap_or_else(|_| panic!("no report:\n{}", self.stderr))
    }

    pub fn errors(&self) -> Vec<Finding> {
        self.report().findings.into_iter().filter(|finding| finding.severity == Severity::Error).collect()
    }

    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(self.stderr.contains(text), "`{text}` is not in:\n{}", self.stderr);
        self
    }
}

/// A folder of files for one test. Its path is the same on every run, so builds are cached.
pub fn files(test: &str, files: &[(&str, &[u8])]) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("files").join(test);
    let _ = std::fs::remove_dir_all(&folder);
    for (name, content) in files {
        std::fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
        std::fs::write(folder.join(name), content).unwrap();
    }
    folder
}

/// The programs in a folder of the repository.
pub fn programs(folder: &str, extension: &str) -> Vec<PathBuf> {
    let all = std::fs::read_dir(Path::new(ROOT).join(folder)).unwrap().map(|entry| entry.unwrap().path());
    let mut chosen: Vec<_> = all.filter(|path| path.extension().is_some_and(|found| found == extension)).collect();
    chosen.sort();
    assert!(!chosen.is_empty());
    chosen
}

/// For the conformance suite's scripts. Their temporary files keep their paths, so builds are cached.
pub fn python() -> Command {
    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR")).join("score");
    std::fs::create_dir_all(&scratch).unwrap();
    let mut python = command("python3");
    python.env("TMPDIR", scratch);
    python
}

/// Runs the conformance suite's scorer.
pub fn score(arguments: &[&str], programs: impl IntoIterator<Item = PathBuf>) {
    let run = finish(python().args(["conformance/score.py", "--tool", TOOL]).args(arguments).args(programs));
    assert_eq!(run.status, Some(0), "{}{}", run.stdout, run.stderr);
}

/// Each line that ends in `expect: KIND` is named by such a finding, and each finding names such a line.
pub fn assert_marked(source: &str, findings: &[Finding], run: &Run) {
    let text = std::fs::read_to_string(Path::new(ROOT).join(source)).unwrap();
    let marked = (1..).zip(text.lines()).filter_map(|(number, line)| Some((number, line.split_once("expect: ")?.1)));
    let marked: Vec<_> = marked.flat_map(|(number, kinds)| kinds.split(", ").map(move |kind| (number, kind))).collect();
    let names = |finding: &Finding, (line, kind): (u32, &str)| {
        finding.kind == kind && finding.locations.iter().any(|at| at.line == line)
    };
    let missed: Vec<_> = marked.iter().filter(|&&mark| !findings.iter().any(|it| names(it, mark))).collect();
    let unexpected: Vec<_> =
        findings.iter().filter(|it| !marked.iter().any(|&mark| names(it, mark))).map(|it| &it.message).collect();
    assert!(missed.is_empty() && unexpected.is_empty(), "missed {missed:?}, unexpected {unexpected:?}\n{}", run.stderr);
    assert!(run.report().gaps.is_empty(), "{}", run.stderr);
}
