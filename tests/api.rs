//! The Rust library and the Python module. The library's first example is a doc test.

use crate::common::{ROOT, TOOL, command, finish};
use std::process::Command;
use warpsight::report::{Ending, Exit};
use warpsight::{Job, LoneKernel, RunOptions, Shape};

const PAGE: &str = include_str!("../docs/api.md");

fn example(language: &str) -> &'static str {
    PAGE.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0
}

#[test]
fn the_pages_rust_example_is_the_doc_test() {
    let documentation = include_str!("../src/lib.rs").lines().filter_map(|line| line.strip_prefix("//!"));
    let shown: Vec<_> = documentation.map(str::trim).filter(|line| !line.starts_with("# ")).collect();
    let example: Vec<_> = example("rust").lines().map(str::trim).collect();
    assert!(shown.windows(example.len()).any(|lines| lines == example));
}

fn python(arguments: &[&str]) {
    let mut python = command("python3");
    python.env("PYTHONPATH", format!("{ROOT}/python")).env("WARPSIGHT_EXECUTABLE", TOOL);
    let run = finish(python.args(arguments));
    assert_eq!(run.status, Some(0), "{}{}", run.stdout, run.stderr);
}

#[test]
fn the_pages_python_example_runs() {
    python(&["-c", example("python")]);
}

#[test]
fn the_python_module_passes_its_tests() {
    python(&["tests/python/test_module.py"]);
}

/// A job that is ended kills the children that appear meanwhile, as other tests' would. So these get a process.
#[test]
fn the_library_serves_another_program() {
    let tests = std::env::current_exe().unwrap();
    let run = finish(command(tests.to_str().unwrap()).args(["--ignored", "--test-threads=1", "api::alone::"]));
    assert!(run.stdout.contains("3 passed"), "{}{}", run.stdout, run.stderr);
}

mod alone {
    use super::*;

    fn forever() -> Job {
        Job { arguments: vec!["forever".into()], ..Job::new(["tests/programs/too_long.cu"]) }
    }

    #[test]
    #[ignore = "the_library_serves_another_program runs it"]
    fn the_callers_children_are_neither_killed_nor_reaped() {
        let mut living = Command::new("sleep").arg("600").spawn().unwrap();
        let mut ended = Command::new("false").spawn().unwrap();
        let mut job = forever();
        job.filter.count = Some(1);
        job.filter.kills = true;
        let report = warpsight::run(&job, &RunOptions::default());
        let was_alive = living.try_wait().unwrap().is_none();
        living.kill().unwrap();
        living.wait().unwrap();
        assert_eq!(report.unwrap().short_cuts.ended_by, Some(Ending::LastLaunch));
        assert!(was_alive && ended.wait().unwrap().code() == Some(1));
    }

    #[test]
    #[ignore = "the_library_serves_another_program runs it"]
    fn another_thread_stops_a_job_and_the_next_job_still_runs() {
        let job = forever();
        let report = std::thread::scope(|scope| {
            let running = scope.spawn(|| warpsight::run(&job, &RunOptions::default()));
            while !job.stop.is_in_use() && !running.is_finished() {
                std::thread::yield_now();
            }
            job.stop.request();
            running.join().unwrap().unwrap()
        });
        assert_eq!(report.exit, Exit::Signal(2));

        let mut job = Job::new(["examples/tiles.cu"]);
        let shape = Shape { grid: [1; 3], block: [32, 32, 1], shared_bytes: 0 };
        job.lone_kernel = Some(LoneKernel { name: "transpose".into(), shape });
        job.arguments = vec!["f32[32768]".into(), "f32[32768]=random".into()];
        job.tools.executable = Some(TOOL.into());
        let report = warpsight::run(&job, &RunOptions::default()).unwrap();
        assert_eq!((report.shortfall(), &*report.kernels[0].name), (None, "transpose"));
    }

    #[test]
    #[ignore = "the_library_serves_another_program runs it"]
    fn what_the_command_line_would_refuse_is_an_error() {
        for (job, cause) in [
            (Job::new(["missing.cu"]), "missing.cu"),
            (Job::new([""; 0]), "nothing to run"),
            (Job { gpu: "h1000".into(), ..forever() }, "there is no GPU"),
            (Job { threads: Some(0), ..forever() }, "at least one thread"),
            (Job { sample: Some(0), ..forever() }, "from 2 to 1024"),
        ] {
            let error = warpsight::run(&job, &RunOptions::default()).unwrap_err();
            assert!(format!("{error:#}").contains(cause), "{error:#}");
        }
    }
}
