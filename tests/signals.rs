//! Ctrl-C and its relatives: there is always a report, and nothing is left behind.

use crate::common::{TOOL, command, files};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use rustix::pty::{self, OpenptFlags};
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use warpsight_report::{Basis, Exit, Metric, Report};

const PROGRAM: &str = "tests/programs/interrupted.cu";
const CTRL_C: u8 = 3;

/// One run, whose processes are known by the temporary folder in their environment.
struct Scene {
    folder: tempfile::TempDir,
}

impl Scene {
    fn new() -> Scene {
        let scene = Scene { folder: tempfile::tempdir().unwrap() };
        std::fs::create_dir(scene.temporary()).unwrap();
        scene
    }

    fn temporary(&self) -> PathBuf {
        self.folder.path().join("tmp")
    }

    fn json(&self) -> PathBuf {
        self.folder.path().join("report.json")
    }

    /// `starter` is a command that becomes warpsight.
    fn command(&self, starter: &[&str], arguments: &[&str]) -> Command {
        let mut run = command("env");
        run.args(starter).args([TOOL, "run", "--json"]).arg(self.json()).args(arguments);
        run.env("TMPDIR", self.temporary());
        run
    }

    /// In a process group of its own.
    fn start(&self, starter: &[&str], arguments: &[&str]) -> Child {
        let mut run = self.command(starter, arguments);
        run.process_group(0).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    fn processes(&self) -> Vec<PathBuf> {
        let mark = format!("TMPDIR={}", self.temporary().display());
        let is_ours = |process: &PathBuf| {
            std::fs::read(process.join("environ")).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(&mark))
        };
        std::fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path()).filter(is_ours).collect()
    }

    #[track_caller]
    fn report_after(&self, signal: Signal, run: &mut Child) -> Report {
        assert_eq!(run.wait().unwrap().code(), Some(128 + signal.as_raw()));
        assert_eq!(self.processes(), [] as [PathBuf; 0]);
        assert_eq!(self.temporary().read_dir().unwrap().count(), 0);
        let report: Report = serde_json::from_slice(&std::fs::read(self.json()).unwrap()).unwrap();
        assert_eq!(report.exit, Exit::Signal(signal.as_raw()));
        assert_eq!((&report.findings[..], &report.gaps[..]), (&[][..], &[][..]));
        report
    }
}

/// Returns the program's socket.
fn wait_until_ready(output: &mut impl BufRead) -> PathBuf {
    let ready = output.lines().map(Result::unwrap).find_map(|line| Some(line.split_once("ready ")?.1.trim().into()));
    ready.expect("the program starts")
}

fn stderr_of(run: &mut Child) -> String {
    std::io::read_to_string(run.stderr.take().unwrap()).unwrap()
}

/// The side that a terminal emulator holds, and the side that a program does.
fn open_terminal() -> (File, File) {
    let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    pty::unlockpt(&master).unwrap();
    let slave = pty::ioctl_tiocgptpeer(&master, OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC);
    (master.into(), slave.unwrap().into())
}

fn start_on_terminal(scene: &Scene) -> (Child, BufReader<File>) {
    let (master, slave) = open_terminal();
    let mut run = scene.command(&["setsid", "--ctty"], &[PROGRAM, "--", "kernel"]);
    run.stdin(slave.try_clone().unwrap()).stdout(slave.try_clone().unwrap()).stderr(slave);
    (run.spawn().unwrap(), BufReader::new(master))
}

#[test]
fn a_long_run_shows_its_kernel_its_errors_and_the_way_to_be_quicker() {
    let (scene, (mut terminal, slave)) = (Scene::new(), open_terminal());
    let mut command = scene.command(&["TERM=xterm", "setsid", "--ctty"], &["tests/programs/too_long.cu", "--", "racy"]);
    let mut run = command.stdin(slave.try_clone().unwrap()).stdout(Stdio::null()).stderr(slave).spawn().unwrap();
    drop(command);

    let (mut shown, mut chunk) = (String::new(), [0; 4096]);
    let wanted = ["collide", " left", "found error[shared-race]", "--budget 20"];
    while !wanted.iter().all(|text| shown.contains(text)) {
        let count = terminal.read(&mut chunk).unwrap();
        shown += &String::from_utf8_lossy(&chunk[..count]);
        assert!(shown.len() < 200_000, "{shown}");
    }
    terminal.write_all(&[CTRL_C]).unwrap();
    terminal.read_to_end(&mut Vec::new()).unwrap_err();
    assert_eq!(run.wait().unwrap().code(), Some(130));
}

#[test]
fn twenty_interrupts_from_a_terminal_give_twenty_reports() {
    for _ in 0..20 {
        let scene = Scene::new();
        let (mut run, mut terminal) = start_on_terminal(&scene);
        let socket = wait_until_ready(&mut terminal);
        terminal.get_mut().write_all(&[CTRL_C]).unwrap();
        let mut shown = Vec::new();
        // Once no one has the terminal open, reading fails.
        terminal.read_to_end(&mut shown).unwrap_err();
        let shown = String::from_utf8_lossy(&shown);
        assert!(shown.contains("ended by SIGINT"), "{shown}");

        let report = scene.report_after(Signal::INT, &mut run);
        assert!(report.launches.iter().map(|launch| launch.incomplete).eq([false, true]));
        assert!(report.launches[1].metrics.get(Metric::Instructions) > 0.0);
        assert_eq!(report.basis[&Metric::Instructions], Basis::Counted);
        assert!(!socket.parent().unwrap().exists());
    }
}

#[test]
fn closing_the_terminal_still_saves_the_report() {
    let scene = Scene::new();
    let (mut run, mut terminal) = start_on_terminal(&scene);
    wait_until_ready(&mut terminal);
    drop(terminal);
    assert_eq!(scene.report_after(Signal::HUP, &mut run).launches.len(), 2);
}

#[test]
fn each_signal_may_come_twice_as_from_timeout_in_a_kernel_or_in_host_code() {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        for (place, launches) in [("kernel", 2), ("host", 1)] {
            let scene = Scene::new();
            let mut run = scene.start(&["--default-signal"], &[PROGRAM, "--", place]);
            wait_until_ready(&mut BufReader::new(run.stdout.take().unwrap()));
            kill_process(Pid::from_child(&run), signal).unwrap();
            kill_process_group(Pid::from_child(&run), signal).unwrap();
            assert!(stderr_of(&mut run).contains("the report covers what ran"));
            assert_eq!(scene.report_after(signal, &mut run).launches.len(), launches);
        }
    }
}

#[test]
fn a_budget_ends_the_program_and_its_daemon_whenever_it_runs_out() {
    for seconds in ["0.01", "0.02", "0.05", "0.1", "0.2", "0.5"] {
        let scene = Scene::new();
        let mut run = scene.start(&[], &[PROGRAM, "--budget", seconds, "--", "host"]);
        assert!(stderr_of(&mut run).contains("the budget ran out"));
        assert_eq!(run.wait().unwrap().code(), Some(0));
        assert_eq!(scene.processes(), [] as [PathBuf; 0]);
    }
}

#[test]
fn nohup_is_obeyed_and_a_shells_tee_is_spared() {
    let scene = Scene::new();
    let starter = ["nohup", "bash", "-c", r#"exec "$@" 2> >(TMPDIR= exec cat >&2)"#, "bash"];
    let mut run = scene.start(&starter, &[PROGRAM, "--", "host"]);
    wait_until_ready(&mut BufReader::new(run.stdout.take().unwrap()));
    let status = std::fs::read_to_string(format!("/proc/{}/status", run.id())).unwrap();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:")).unwrap();
    assert_eq!(u64::from_str_radix(ignored.trim(), 16).unwrap() & 1, 1, "SIGHUP is not ignored");
    kill_process(Pid::from_child(&run), Signal::TERM).unwrap();
    assert!(stderr_of(&mut run).contains("ended by SIGTERM"));
    scene.report_after(Signal::TERM, &mut run);
}

#[test]
fn a_signal_during_a_build_leaves_nothing_behind() {
    let folder = files("interrupted build", &[("main.cu", b"#include \"pipe.h\"\nint main() {}")]);
    rustix::fs::mkfifoat(rustix::fs::CWD, folder.join("pipe.h"), 0o600.into()).unwrap();
    for (signal, is_for_group) in [(Signal::INT, true), (Signal::TERM, false)] {
        let scene = Scene::new();
        let mut run = scene.start(&[], &[folder.join("main.cu").to_str().unwrap()]);
        // This returns when the compiler has opened the pipe, from which it then waits to read.
        let _pipe = File::create(folder.join("pipe.h")).unwrap();
        if is_for_group {
            kill_process_group(Pid::from_child(&run), signal).unwrap();
        } else {
            kill_process(Pid::from_child(&run), signal).unwrap();
        }
        let stderr = stderr_of(&mut run);
        assert!(stderr.contains("before any kernel was analysed") && !stderr.contains("error"), "{stderr}");
        assert_eq!(scene.report_after(signal, &mut run).launches, []);
    }
}

#[test]
fn a_signal_during_a_listing_is_no_error_of_the_programs() {
    // A new number makes a new kernel, which is not in the cache.
    let ptx = format!(
        ".version 7.0\n.target sm_75\n.address_size 64\n\
         .entry put(.param .u64 to) {{\n.reg .u64 a;\nld.param.u64 a, [to];\nst.u64 [a], {};\n}}",
        fastrand::u64(..)
    );
    let ptx = files("interrupted listing", &[("put.ptx", ptx.as_bytes())]).join("put.ptx");
    let scene = Scene::new();
    let launch = ["--kernel", "put", "--grid", "1", "--block", "1", "--", "u64[1]"];
    let mut run = scene.start(&[], &[&[ptx.to_str().unwrap()], &launch[..]].concat());
    let is_nvdisasm = |process: &Path| process.join("exe").read_link().is_ok_and(|exe| exe.ends_with("nvdisasm"));
    while !scene.processes().iter().any(|process| is_nvdisasm(process)) {
        assert!(run.try_wait().unwrap().is_none(), "nvdisasm was never seen");
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
    kill_process_group(Pid::from_child(&run), Signal::INT).unwrap();
    let stderr = stderr_of(&mut run);
    assert!(stderr.contains("ended by SIGINT") && !stderr.contains("nvdisasm"), "{stderr}");
    scene.report_after(Signal::INT, &mut run);
}
