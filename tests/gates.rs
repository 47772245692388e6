//! What CI relies on: no gate passes, and nothing says "no errors", without having looked. And SARIF that GitHub takes.

use crate::common::{Run, files, in_folder, run, warpsight};
use serde_json::Value;

const PROGRAM: &str = "tests/programs/gates.cu";
const GATES: [(&str, i32); 2] = [("--error-exitcode=9", 9), ("--deny=shared-race", 1)];
const ABORTED: i32 = 134;

fn run_line(flags: &str) -> Run {
    run(PROGRAM, &flags.split_whitespace().collect::<Vec<_>>())
}

#[test]
fn a_run_that_looked_at_everything_passes() {
    for flags in ["", "-k fill --launch-skip 1", "--budget 3600", "--gpu k40 --deny bank-conflict"] {
        let ran = run_line(&format!("--error-exitcode 9 --deny shared-race,uncoalesced,api-error {flags}"));
        assert_eq!(ran.status, Some(0), "{}", ran.stderr);
    }
    run_line("--only checks").says("no errors found in 2 launches\n");
}

#[test]
fn a_gate_fails_and_says_why_if_the_run_missed_something() {
    for (gate, status) in GATES {
        for (flags, why) in [
            ("-k misspelt", "matched no kernel"),
            ("--launch-skip 2", "matched no kernel"),
            ("--sample", "the run left out blocks"),
            ("--launch-count 1 --kill", "the run was ended by --kill"),
            ("--budget 0.5 -- sleep", "the run was ended by --budget"),
            ("-- gap", "the run met something that is not supported"),
        ] {
            let ran = run_line(&format!("{gate} {flags}"));
            assert_eq!(ran.says(" fails, as ").says(why).status, Some(status), "{gate} {flags}");
        }
        assert_eq!(warpsight(&["run", gate, "--", "true"]).says("no process used CUDA").status, Some(status));
        assert_eq!(run_line(&format!("{gate} -- crash")).says("was ended by a signal").status, Some(ABORTED));
    }
}

#[test]
fn without_a_gate_the_status_is_the_programs() {
    for flags in ["-k misspelt", "--sample", "-- gap"] {
        assert_eq!(run_line(flags).status, Some(0));
    }
}

#[test]
fn deny_fails_if_the_kinds_analysis_is_off() {
    for (flags, needed) in [
        ("--deny shared-race --only counters", "the checks, with racecheck"),
        ("--deny uninit-global --tool racecheck", "the checks, with initcheck"),
        ("--deny bank-conflict --only counters", "the counters and the stalls"),
        ("--deny schedule-dependent", "--schedules"),
        ("--deny slow-transfers", "--measure"),
    ] {
        assert_eq!(run_line(flags).says(&format!("was not looked for: that needs {needed}")).status, Some(1));
    }
    for flags in ["--deny shared-race --tool racecheck", "--deny api-error --only counters"] {
        assert_eq!(run_line(flags).status, Some(0), "{flags}");
    }
}

#[test]
fn no_errors_is_said_only_of_what_ran() {
    for flags in ["-- crash-first", "-k misspelt"] {
        assert!(!run_line(flags).says("no kernel was checked").stderr.contains("no errors"));
    }
    assert!(!run_line("--only checks --sample").stderr.contains("no errors"));
    run_line("--only checks -- crash").says("no errors found in what ran of 2 launches, but the run was ended by a");
    run_line("--only checks --launch-count 1 --kill").says("in what ran of 1 launch, but the run was ended by --kill");
}

#[test]
fn diff_fails_on_a_run_that_was_cut_short() {
    let [whole, budgeted, sampled] = ["", "--budget 0.5 -- sleep", "--sample"].map(|flags| run_line(flags).json);
    let saved = [("whole", whole), ("budgeted", budgeted), ("sampled", sampled)];
    let folder = files("cut short", &saved.each_ref().map(|(name, json)| (*name, json.as_bytes())));
    for (line, why) in [
        ("diff whole budgeted --fail-above 5", "cut short by --budget"),
        ("diff whole sampled --fail-on-new error", "it may lack errors"),
    ] {
        let ran = in_folder(&folder, line);
        assert!(ran.status == Some(1) && ran.stdout.contains(why), "{}", ran.stdout);
    }
}

/// The log's only run.
fn sarif_of(ran: &Run) -> Value {
    let saved = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&saved, &ran.json).unwrap();
    let log = warpsight(&["report", saved.path().to_str().unwrap(), "--sarif", "/dev/stdout"]).stdout;
    serde_json::from_str::<Value>(&log).unwrap()["runs"][0].take()
}

#[test]
fn in_sarif_a_gap_or_a_crash_is_a_notification_and_no_failure() {
    for (how, words) in [("gap", "does not support"), ("crash", "ended by a signal")] {
        let invocation = &sarif_of(&run_line(&format!("-- {how}")))["invocations"][0];
        assert_eq!(invocation["executionSuccessful"], true);
        assert!(invocation["toolExecutionNotifications"][0]["message"]["text"].as_str().unwrap().contains(words));
    }
}

#[test]
fn every_sarif_result_has_a_file_and_a_line() {
    // Without debugging data and with no kernel, the report has no source at all.
    for flags in ["--schedules 2", "-Xlinker -s -k none -- bad-call"] {
        let ran = run_line(flags);
        assert!(ran.report().findings.iter().any(|finding| finding.locations.is_empty()), "{}", ran.stderr);
        for result in sarif_of(&ran)["results"].as_array().unwrap() {
            let place = &result["locations"][0]["physicalLocation"];
            assert!(place["artifactLocation"]["uri"].as_str().unwrap().ends_with(PROGRAM), "{result}");
            assert!(place["region"]["startLine"].as_u64().unwrap() >= 1);
        }
    }
}

#[test]
fn in_sarif_a_race_links_its_other_side() {
    for (program, flags, other_line) in
        [("examples/race.cu", &[][..], 9), ("tests/programs/orders.cu", &["--", "racy"], 6)]
    {
        let race = &sarif_of(&run(program, flags))["results"][0];
        let other = &race["relatedLocations"][0];
        assert!(other["id"] == 1 && other["physicalLocation"]["region"]["startLine"] == other_line, "{race}");
        let link = regex_lite::Regex::new(&format!(r"\n\[\w+\.cu:{other_line}: .+\]\(1\)")).unwrap();
        assert!(link.is_match(race["message"]["text"].as_str().unwrap()), "{race}");
    }
}

#[test]
fn the_documented_workflow_has_what_github_requires() {
    let manual = include_str!("../docs/ci.md");
    for needed in ["actions: read", "security-events: write", "upload-sarif@v4"] {
        assert!(manual.contains(needed), "{needed}");
    }
}
