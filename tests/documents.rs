//! Runs the commands of the README and the tutorial, as those files give them.

use crate::common::{ROOT, Run, TOOL, command, files, finish};
use crate::measure::{Machine, recorded};
use crate::mpi::OPEN_MPI;
use crate::projects::succeeds;
use std::path::Path;
use warpsight_report::{Metric, Report, Severity};

/// They install software, or start these tests.
const SET_UP: [&str; 4] = ["cargo install ", "cargo test ", "sudo apt ", "docker run "];
const FAILS: &str = "# exits with 1";
const NO_GPU_STATUS: i32 = 125;

/// A command, and the output that the document shows after it.
#[derive(Debug, Default)]
struct Step {
    command: String,
    shown: String,
}

fn read(path: &str) -> String {
    std::fs::read_to_string(Path::new(ROOT).join(path)).unwrap()
}

/// Each line of a `sh` block, and each piece of inline code that starts with `warpsight`.
fn steps(markdown: &str) -> Vec<Step> {
    let step = |command: &str| Step { command: command.into(), ..Step::default() };
    let mut steps: Vec<Step> = Vec::new();
    for (index, part) in markdown.split("```").enumerate() {
        let is_prose = index % 2 == 0;
        match part.split_once('\n') {
            _ if is_prose => {
                let code = part.split('`').skip(1).step_by(2);
                steps.extend(code.filter(|code| code.starts_with("warpsight ")).map(step));
            }
            Some(("sh", lines)) => steps.extend(lines.lines().map(step)),
            Some(("text", output)) => steps.last_mut().unwrap().shown += output,
            _ => {}
        }
    }
    steps.retain(|step| !SET_UP.iter().any(|start| step.command.starts_with(start)));
    steps
}

fn in_shell(folder: &Path, line: &str, variables: &[(&str, &str)]) -> std::process::Command {
    let mut shell = command("bash");
    shell.current_dir(folder).env("TOOL", TOOL).envs(variables.iter().copied());
    shell.args(["-c", &format!("warpsight() {{ \"$TOOL\" \"$@\"; }}; {line}")]);
    shell
}

/// The figures and the wording move with the model and the advice. Which findings there are must not.
fn check(step: &Step, ran: &Run, status: i32) {
    let output = format!("{}{}", ran.stdout, ran.stderr);
    assert_eq!(ran.status, Some(status), "{}\n{output}", step.command);
    for line in step.shown.lines().filter(|line| line.starts_with("error[") || line.starts_with("warning[")) {
        let heading = line.split_inclusive(']').next().unwrap();
        assert!(output.contains(heading), "{} does not show {heading}:\n{output}", step.command);
    }
}

fn status_of(step: &Step) -> i32 {
    step.command.ends_with(FAILS).into()
}

#[test]
fn the_tutorial_takes_its_kernel_to_fast_and_right() {
    let folder = files("tutorial", &[("examples/tutorial.cu", read("examples/tutorial.cu").as_bytes())]);
    let mut printed = String::new();
    for step in steps(&read("docs/tutorial.md")) {
        let ran = finish(&mut in_shell(&folder, &step.command, &[]));
        check(&step, &ran, status_of(&step));
        if step.command.contains("--json last.json") {
            printed = ran.stdout;
        }
    }
    assert_eq!(printed, "0 wrong elements\n");

    let saved = |name| serde_json::from_slice::<Report>(&std::fs::read(folder.join(name)).unwrap()).unwrap();
    let [first, fixed, last] = ["first.json", "fixed.json", "last.json"].map(saved);
    let has_error = |report: &Report| report.findings.iter().any(|finding| finding.severity == Severity::Error);
    assert!(has_error(&first) && !has_error(&fixed) && !has_error(&last));
    let [first, fixed, last] = [first, fixed, last].map(|report| report.totals.get(Metric::Duration));
    assert!(first > 1.2 * fixed && fixed > 1.2 * last, "{first} {fixed} {last}");
}

#[test]
fn every_command_of_the_readme_works() {
    let folder = files(
        "readme",
        &[
            // The mock GPU replays a run of this program.
            ("app.cu", read("examples/transpose.cu").as_bytes()),
            ("app.ncu-rep", &recorded("transpose.ncu-rep.gz")),
            ("script.py", b"import subprocess\nsubprocess.run('./app', check=True)\n"),
        ],
    );
    succeeds(finish(command("cp").args(["-r", "examples"]).arg(&folder)));
    let prepare = "warpsight env --libraries none nvcc -arch=sm_90 examples/softmax.cu -o app \
                   && warpsight run ./app --json saved.json && cp saved.json old.json && cp saved.json new.json";
    succeeds(finish(&mut in_shell(&folder, prepare, &[])));

    let gpu = Machine::new("readme-gpu", &[]).command(true);
    let steps = steps(&read("README.md"));
    assert!(steps.len() > 15, "{steps:?}");
    for step in steps {
        let mut shell = in_shell(&folder, &step.command, &OPEN_MPI);
        if ["--measure", " import ", " calibrate"].iter().any(|word| step.command.contains(word)) {
            shell.envs(gpu.get_envs().filter_map(|(name, value)| Some((name, value?))));
        }
        // The mock can't run microbenchmarks, so this one only gets as far as looking for a GPU.
        if step.command.contains(" calibrate") {
            check(&step, finish(shell.env("MOCK_NO_GPU", "1")).says("shows no GPU"), NO_GPU_STATUS);
        } else {
            check(&step, &finish(&mut shell), status_of(&step));
        }
    }
}
