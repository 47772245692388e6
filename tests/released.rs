//! What release 6ce7c20 saved, accepted and exited with. Its files in `tests/saved` must never be edited or made again.

use crate::common::{ROOT, files, in_folder, warpsight};
use crate::saved::assert_holds;
use std::process::Command;

/// Each line is a command, and how one of its options began in `-h`.
const OPTIONS: &str = include_str!("saved/6ce7c20.options.txt");

#[test]
fn its_options_are_all_there_and_take_values_as_they_did() {
    for line in OPTIONS.lines() {
        let (command, option) = line.split_once(' ').unwrap();
        let help = warpsight(&[command, "-h"]).stdout;
        let name_end = |rest: &str| option.ends_with(['<', '=']) || rest.is_empty() || rest.starts_with("  ");
        let is_it = |line: &str| {
            let shown = line.trim_start();
            let without_short = shown.split_once(", ").filter(|(short, _)| short.len() == 2).map(|(_, long)| long);
            [shown].into_iter().chain(without_short).any(|shown| shown.strip_prefix(option).is_some_and(name_end))
        };
        assert!(help.lines().any(is_it), "`{line}` is gone");
    }
}

/// One has several GPUs, a sample and nvprof's metrics, and the other is an imported profile.
#[test]
fn its_reports_open_whole_in_every_format() {
    for name in ["6ce7c20.simulated.json.gz", "6ce7c20.imported.json.gz"] {
        let saved = Command::new("gzip").arg("-dc").arg(format!("{ROOT}/tests/saved/{name}")).output().unwrap().stdout;
        let folder = files(name, &[("old.json", &saved)]);
        for line in [
            "report old.json",
            "report old.json --json new.json --html page.html --sarif log.sarif --trace trace.json",
            "report old.json --csv",
            "diff old.json new.json --markdown",
        ] {
            let run = in_folder(&folder, line);
            assert_eq!(run.status, Some(0), "{line}: {}", run.stderr);
        }
        let again = std::fs::read(folder.join("new.json")).unwrap();
        assert_holds(&serde_json::from_slice(&again).unwrap(), &serde_json::from_slice(&saved).unwrap());
    }
}

#[test]
fn its_command_lines_exit_as_they_did() {
    let folder = files(
        "released",
        &[
            ("race.cu", include_bytes!("../examples/race.cu")),
            ("broken.cu", b"int main() { return missing; }"),
            ("three.sh", b"exit 3"),
            ("killed.sh", b"kill -TERM $$"),
            ("old.json", include_bytes!("saved/format1.json")),
        ],
    );
    for line in include_str!("saved/6ce7c20.statuses.txt").lines() {
        let (status, arguments) = line.split_once(' ').unwrap();
        let run = in_folder(&folder, arguments);
        assert_eq!(run.status, status.parse().ok(), "{arguments}: {}", run.stderr);
    }
}
