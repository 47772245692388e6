//! Where values come from: `nan-origin`, `warpsight why`, `--print`, and the causes of bad addresses.

use crate::common::{Run, assert_marked, run, warpsight};
use warpsight_report::{Finding, kind};

const SOFTMAX: &str = "examples/softmax.cu";
const ORIGINS: &str = "tests/programs/origins.cu";

fn nan_origins(run: &Run) -> Vec<Finding> {
    run.report().findings.into_iter().filter(|finding| finding.kind == kind::NAN_ORIGIN).collect()
}

/// Each of `parts` comes after the one before.
#[track_caller]
pub fn assert_tells(run: &Run, parts: &[&str]) {
    let mut rest = &*run.stdout;
    for part in parts {
        let found = rest.split_once(part);
        rest = found.unwrap_or_else(|| panic!("`{part}` is not in order in:\n{}{}", run.stdout, run.stderr)).1;
    }
}

fn why(source: &str, element: &str, flags: &[&str]) -> Run {
    warpsight(&[&["why", source, element], flags].concat())
}

#[test]
fn accidental_nans_and_infinities_are_traced_and_meant_ones_are_not() {
    let source = "tests/programs/nans.cu";
    for flags in [&[][..], &["--gpu", "a100"], &["--gpu", "b200"]] {
        let ran = run(source, &[&["--only", "checks"], flags].concat());
        assert_marked(source, &nan_origins(&ran), &ran);
        // Running a block again leaves memory as it was.
        assert_eq!(ran.stdout, "1");
        for cause in [
            "`expf` overflows to inf",
            "`exp` overflows to inf",
            "`powf` makes a NaN",
            "0 / 0 makes a NaN",
            "a division by zero makes inf",
            "a conversion to half overflows to inf",
            "the square root of a negative number makes a NaN",
            "the logarithm of a negative number makes a NaN",
            "inf / inf makes a NaN",
            "the operands are -inf and -inf",
            "later, in `later_launch`",
        ] {
            ran.says(cause);
        }
    }
}

#[test]
fn a_nans_origin_is_the_same_on_any_thread_count_and_is_not_sought_by_one_tool() {
    let [alone, together] = ["1", "8"].map(|threads| nan_origins(&run(SOFTMAX, &["--threads", threads])));
    assert_eq!(alone, together);
    assert_eq!((alone.len(), &*alone[0].locations[0].label), (1, "thread 9 of block 5"));
    assert_eq!(alone[0].notes[0], "the line starts from x[169] = 100");
    assert_eq!(nan_origins(&run(SOFTMAX, &["--tool", "memcheck"])), []);
    assert_eq!(run(SOFTMAX, &["--deny", "nan-origin"]).status, Some(1));
}

#[test]
fn why_leads_from_a_stored_nan_to_its_overflow() {
    let story = [
        "out[293] = NaN",
        "thread (5,9) of block 0 in launch 2 (`flip`), at softmax.cu:18",
        "tile[5][9] = NaN",
        "in[169] = NaN",
        "written as y[169] by thread 9 of block 5 in launch 1 (`softmax`)",
        "shuffles at softmax.cu:10",
        "at softmax.cu:8, `expf` overflows to inf",
        "32 elements of x",
        "copied from the host by cudaMemcpy at softmax.cu:28",
    ];
    assert_tells(&why(SOFTMAX, "flip:out[293]", &[]), &story);
    assert_tells(&why(SOFTMAX, "flip:out[293]", &["-G"]), &story);
    let shallow = why(SOFTMAX, "flip:out[293]", &["--depth", "1"]);
    assert_tells(&shallow, &["tile[5][9] = NaN", "a larger --depth"]);
    assert!(!shallow.stdout.contains("in[169]"));
}

#[test]
fn why_saves_its_tree_with_the_lines_that_it_names() {
    let saved = crate::common::files("why", &[("why.json", b"")]).join("why.json");
    let asked = why(SOFTMAX, "flip:out[293]", &["--json", saved.to_str().unwrap()]);
    assert_eq!(warpsight(&["report", saved.to_str().unwrap()]).stdout, asked.stdout);
    let report = warpsight_report::saved::read(&std::fs::read(saved).unwrap()).unwrap();
    let mut locations = report.why.iter().flat_map(|tree| &tree.values).flat_map(|value| &value.locations);
    let cause = locations.find(|at| at.label.contains("overflows")).unwrap();
    assert!(report.source_line(&cause.file, cause.line).unwrap().contains("expf"));
}

#[test]
fn why_knows_each_kind_of_origin() {
    for (element, flags, story) in [
        (
            "scale:out[5]",
            &[][..],
            &["14.75", "factor = 2.5", "in[5] = 5.1", "managed", "weights[1] = 2", "declaration"][..],
        ),
        ("scale:out[31]", &[], &["never written"]),
        (
            "step:values[5]",
            &[],
            &["= 98197", "counter = 7", "in launch 4", "in launch 3", "copied by cudaMemcpy", "sums[1]"],
        ),
        (
            "step:values[5]",
            &["--launch", "1"],
            &["= 98183", "256 elements of partial", "terms[511] = 511", "from the host"],
        ),
        ("histogram:bins[1]", &[], &["= 256", "128 atomic updates", "bins[1] = 0", "filled by cudaMemset"]),
        ("swap_halves:out[3].x", &[], &["in[3].y = 7"]),
        ("take_slots:slots[1]", &[], &["next[0] = 2", "1 atomic update", "of block 0", "from the host"]),
        ("pack:keys[4]", &[], &["high[4] = 4"]),
        ("total:sum[0]", &[], &["4 atomic updates", "terms[500] = 500"]),
        ("last_block:0[8]", &[], &["data[8] = 10", "of block 3", "data[0] = 10", "of block 0 in launch 8"]),
    ] {
        assert_tells(&why(ORIGINS, element, flags), story);
    }
}

#[test]
fn why_names_what_is_wrong_with_a_question() {
    for (element, flags, cause) in [
        ("out[5]", &[][..], "is not KERNEL:PARAMETER[INDEX]"),
        ("scales:out[5]", &[], "no kernel called `scales`; it launched `histogram`"),
        ("scale:result[5]", &[], "it has `out` and `in`"),
        ("scale:out[32]", &[], "which has 32 elements"),
        ("swap_halves:out[3]", &[], "it has x and y"),
        ("step:values[0]", &["--launch", "4"], "only 3 times"),
    ] {
        assert_eq!(why(ORIGINS, element, flags).says(cause).status, Some(125));
    }
}

#[test]
fn why_uses_fortrans_subscripts() {
    let source = "tests/fortran/shifted.cuf";
    assert_tells(&why(source, "smooth:b(2,3)", &[]), &["b(2,3) = inf", "a(2,3) = 2 and a(3,2) = 0", "shifted.cuf:22"]);
    assert_tells(&why(source, "SMOOTH:B(1,0)", &[]), &["b(1,0)", "never written"]);
    why(source, "smooth:b(5,1)", &[]).says("runs from 1 to 4");
}

#[test]
fn print_shows_one_threads_values_on_a_line() {
    let print = |line: &str, flags: &[&str]| {
        run(SOFTMAX, &[&["--print", line, "--thread", "9", "--block-index", "5", "--only", "counters"], flags].concat())
    };
    let ran = print("softmax.cu:8", &[]);
    ran.says("softmax.cu:8, thread 9 of block 5, in launch 1 (`softmax`):\n  loads    x[169] = 100\n  computes inf\n");
    assert_eq!(ran.stdout, "out[293] is NaN\n");
    print("softmax.cu:8", &["-G"]).says("uses     i = 169").says("computes power = inf");
    print("softmax.cu:11", &["-G"]).says("uses     sum = inf").says("stores   y[169] = NaN");
    print("softmax.cu:2", &[]).says("no analysed launch has code for that line");
    print("softmax.cu:18", &[]).says("no launch with that line has such a --thread and --block-index");
}

#[test]
fn pools_local_arrays_and_overflowing_indices_are_checked() {
    let source = "tests/programs/pools.cu";
    let ran = run(source, &["--only", "checks"]);
    assert_marked(source, &ran.errors(), &ran);
    ran.says("just past the end of a pool's 128-byte region").says("is 2166784000, which wraps to -2128183296");
    // A GPU makes an access in a pool's gap.
    assert_eq!(ran.stdout, "1");
    let unoptimised = run(source, &["--only", "checks", "-G"]);
    assert_marked(source, &unoptimised.errors(), &unoptimised);
}

#[test]
fn a_kernel_that_signals_the_host_does_not_run_twice() {
    let ran = run("tests/programs/mailbox.cu", &["--only", "checks", "--print", "mailbox.cu:11"]);
    assert_eq!(ran.says("could not be traced").says("may signal the host").stdout, "6");
}
