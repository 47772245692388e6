//! The user's files: none is lost, and each works as people save it, or the message names the cause.

use crate::common::{TOOL, command, files, finish, in_folder, run};
use std::fs::{File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

const SAVED: &[u8] = include_bytes!("saved/format1.json");
const RACE: &str = include_str!("../examples/race.cu");
const OUTPUT_OPTIONS: [&str; 6] = ["--json", "--html", "--sarif", "--trace", "--log-file", "--profile-log"];

#[test]
fn an_output_option_that_swallows_a_source_is_refused() {
    let folder = files("swallowed", &[("a.cu", b"int a;"), ("b.cu", RACE.as_bytes())]);
    let ran = finish(command("sh").current_dir(&folder).args(["-c", "\"$0\" run --html *.cu", TOOL]));
    assert_eq!(ran.says("a.cu, which is not an earlier page").status, Some(125));
    assert_eq!(std::fs::read(folder.join("a.cu")).unwrap(), b"int a;");
}

#[test]
fn no_output_replaces_a_file_of_the_users() {
    let theirs: [(_, &[u8]); _] = [
        ("app", b"\x7fELF\x02\x01"),
        ("empty.cuh", b""),
        ("index.html", b"<!doctype html>\n<title>My site</title>"),
        ("package.json", br#"{"format": "esm"}"#),
        ("results.csv", b"ID,time\n1,2\n"),
    ];
    let folder = files("not outputs", &[&theirs[..], &[("saved.json", SAVED)]].concat());
    for option in OUTPUT_OPTIONS {
        for (name, content) in theirs {
            let ran = in_folder(&folder, &format!("report saved.json {option} {name}"));
            assert_eq!(ran.says("which is not an earlier").status, Some(125));
            assert_eq!(std::fs::read(folder.join(name)).unwrap(), content);
        }
    }
}

#[test]
fn an_output_replaces_an_empty_file_or_its_own_kind_only() {
    let folder = files("earlier outputs", &[("saved.json", SAVED)]);
    let write = |option: &str| in_folder(&folder, &format!("report saved.json {option} out"));
    for option in OUTPUT_OPTIONS {
        std::fs::write(folder.join("out"), "").unwrap();
        assert_eq!([write(option).status, write(option).status], [Some(0); 2], "{option}");
        for other in OUTPUT_OPTIONS.into_iter().filter(|&other| other != option) {
            assert_eq!(write(other).status, Some(125), "{other} after {option}");
        }
    }
    std::fs::remove_file(folder.join("out")).unwrap();
    assert_eq!([write("--csv --log-file").status, write("--log-file").status], [Some(0); 2]);
    std::fs::set_permissions(folder.join("out"), Permissions::from_mode(0o444)).unwrap();
    assert_eq!(write("--log-file").says("which is read-only").status, Some(125));
}

#[test]
fn a_file_that_the_program_writes_is_kept() {
    let folder = files("program's file", &[("results", b"")]);
    let mut tool = command(TOOL);
    let ran =
        finish(tool.current_dir(&folder).args(["run", "--json", "results", "--", "sh", "-c", "echo 42 >results"]));
    assert_eq!(ran.says("won't write over").status, Some(125));
    assert_eq!(std::fs::read(folder.join("results")).unwrap(), b"42\n");
}

fn latin1_race() -> Vec<u8> {
    let (before, after) = RACE.split_once("row[i] = data[i];").unwrap();
    [before.as_bytes(), b"row[i] = data[i];  // caf\xe9", after.trim_end().as_bytes()].concat()
}

fn has_barrier(file: &Path) -> bool {
    String::from_utf8_lossy(&std::fs::read(file).unwrap()).contains("__syncthreads();")
}

#[test]
fn fix_keeps_owners_and_hard_links_and_refuses_a_read_only_file() {
    let folder = files("fix in place", &[("race.cu", RACE.as_bytes())]);
    let source = folder.join("race.cu");
    std::fs::hard_link(&source, folder.join("link.cu")).unwrap();
    // Only root can give a file away. For others, the same inode shows that the owner stays.
    let _ = std::os::unix::fs::chown(&source, Some(1234), Some(1234));

    std::fs::set_permissions(&source, Permissions::from_mode(0o444)).unwrap();
    let refused = in_folder(&folder, "fix race.cu --write");
    assert_eq!(refused.says("race.cu is read-only").status, Some(125));
    assert!(!has_barrier(&source) && refused.stdout.contains("+    __syncthreads();"));

    std::fs::set_permissions(&source, Permissions::from_mode(0o640)).unwrap();
    let identity = || source.metadata().map(|file| (file.ino(), file.uid(), file.gid(), file.mode())).unwrap();
    let before = identity();
    assert_eq!(in_folder(&folder, "fix race.cu --write").status, Some(0));
    assert_eq!(identity(), before);
    assert!(has_barrier(&folder.join("link.cu")));
}

#[test]
fn the_diff_of_fix_applies_to_latin1_and_to_cr_line_ends() {
    for (test, original) in [("latin-1", latin1_race()), ("cr", RACE.replace('\n', "\r").into_bytes())] {
        let folder = files(&format!("patch {test}"), &[("my race.cu", &original)]);
        let source = folder.join("my race.cu");
        let script = "\"$0\" fix 'my race.cu' --write >diff && mv 'my race.cu' written";
        assert_eq!(finish(command("sh").current_dir(&folder).args(["-c", script, TOOL])).status, Some(0));
        std::fs::write(&source, &original).unwrap();
        let patched = finish(command("patch").current_dir(&folder).args(["-p0", "--fuzz=0", "--batch", "-i", "diff"]));
        assert_eq!(patched.status, Some(0), "{}{}", patched.stdout, patched.stderr);

        let result = std::fs::read(&source).unwrap();
        assert!(has_barrier(&source) && result == std::fs::read(folder.join("written")).unwrap());
        for byte in [b'\n', b'\r', 0xe9] {
            assert_eq!(result.contains(&byte), original.contains(&byte), "{test}");
        }
    }
}

#[test]
fn cr_line_ends_capitals_and_commas_give_the_same_lines() {
    let with_cr = RACE.replace('\n', "\r");
    let sources = [("cr.cu", &*with_cr), ("RACE.CU", RACE), ("a,b.cu", RACE), ("c,d/race.cu", RACE)];
    let folder = files("odd sources", &sources.map(|(name, text)| (name, text.as_bytes())));
    for (name, _) in sources {
        let ran = run(folder.join(name), &[]);
        let race = &ran.says("9 |     row[i] = data[i];").errors()[0];
        let mut lines: Vec<_> = race.locations.iter().map(|at| at.line).collect();
        lines.sort();
        assert!(lines == [9, 10] && race.locations[0].file.ends_with(name), "{}", ran.stderr);
        assert!(race.fix.is_some());
    }
}

#[test]
fn what_the_compilers_cannot_read_is_named() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let folder = files(
        "unreadable sources",
        &[
            ("marked.cu", &utf16(&format!("\u{feff}{RACE}"))),
            ("unmarked.cu", &utf16(RACE)),
            ("header.h", &utf16("\u{feff}int answer = 42;\n")),
            ("includes.cu", b"#include \"header.h\"\nint main() { return answer; }"),
            ("cr.cuf", b"program main\rend program\r"),
        ],
    );
    for (name, cause) in [
        ("marked.cu", "marked.cu is in UTF-16"),
        ("unmarked.cu", "unmarked.cu is in UTF-16"),
        ("includes.cu", "header.h is in UTF-16"),
        ("cr.cuf", "cr.cuf end in CR alone"),
    ] {
        assert_eq!(in_folder(&folder, &format!("run {name}")).says(cause).status, Some(125));
    }
}

#[test]
fn a_failed_write_to_stdout_fails() {
    let ptx = b".version 7.0\n.target sm_75\n.address_size 64\n\
                .entry put(.param .u64 to) {\n.reg .u64 a;\nld.param.u64 a, [to];\nst.u64 [a], 7;\n}";
    let folder = files("full disk", &[("saved.json", SAVED), ("put.ptx", ptx), ("race.cu", RACE.as_bytes())]);
    for line in [
        "--help",
        "completions bash",
        "diff saved.json saved.json",
        "doctor",
        "env",
        "explain leak",
        "fix race.cu",
        "gpus",
        "metrics",
        "report saved.json",
        "report saved.json --csv",
        "report saved.json --json /dev/stdout",
        "run put.ptx --kernel put --grid 1 --block 1 -- u64[1]",
        "schema",
    ] {
        let full = File::options().write(true).open("/dev/full").unwrap();
        let ran = finish(command(TOOL).current_dir(&folder).args(line.split(' ')).stdout(full));
        assert_eq!(ran.status, Some(125), "{line}: {}", ran.stderr);
        ran.says("No space left on device");
    }
}
