//! `warpsight tune`

use crate::common::{Run, files, warpsight};
use warpsight_report::tuning::{FailureKind, Results, Tuning, Variant};

const TILES: &str = "examples/tiles.cu";

fn tune(arguments: &[&str]) -> Run {
    let folder = tempfile::tempdir().unwrap();
    let json = folder.path().join("report.json");
    let run = warpsight(&[&["tune", "--json", json.to_str().unwrap()], arguments].concat());
    Run { json: std::fs::read_to_string(json).unwrap_or_default(), ..run }
}

fn tuning(run: &Run) -> Tuning {
    run.report().tuning.unwrap()
}

fn labels(tuning: &Tuning) -> Vec<String> {
    tuning.variants.iter().map(Variant::label).collect()
}

#[test]
fn macros_are_ranked_by_time_and_the_report_is_the_best_variants() {
    let run = tune(&[TILES, "--vary", "TILE=8,32", "--vary", "PAD=0,1", "-DPAD=7"]);
    let tuning = tuning(&run);
    assert_eq!((run.status, &*labels(&tuning)[0]), (Some(0), "TILE=32 PAD=1"), "{}", run.stdout);
    assert!(tuning.variants.is_sorted_by_key(|variant| variant.modelled_nanoseconds) && tuning.variants.len() == 4);
    for variant in &tuning.variants {
        let is_first = variant.label() == "TILE=8 PAD=0";
        assert_eq!(variant.results, if is_first { Results::Reference } else { Results::Identical });
    }
    assert_eq!(run.report().kernels[0].shared_arrays["tile"], 32 * 33 * 4);
    assert!(run.stdout.contains("bound by") && run.stdout.ends_with("best: TILE=32 PAD=1\n"), "{}", run.stdout);

    let saved = files("tuned", &[("tuned.json", run.json.as_bytes())]).join("tuned.json");
    assert!(warpsight(&["report", saved.to_str().unwrap()]).stdout.ends_with(&run.stdout));
}

#[test]
fn other_results_errors_and_failures_are_marked_and_never_win() {
    const VARIANTS: &str = "tests/programs/variants.cu";
    let run = tune(&[VARIANTS, "--vary", "WAY=4,0,1,2,3,5"]);
    let tuning = tuning(&run);
    let variant = |way: &str| tuning.variants.iter().find(|variant| variant.settings[0].value == way).unwrap();
    let results = ["0", "1", "2"].map(|way| variant(way).results);
    assert_eq!(results, [Results::Reference, Results::Rounding, Results::Different], "{}", run.stdout);
    for (way, kind, cause) in [
        ("3", FailureKind::Errors, "shared-race at variants.cu:"),
        ("4", FailureKind::Build, "this way does not build"),
        ("5", FailureKind::Run, "status 1, after printing `this way fails`"),
    ] {
        let failure = variant(way).failure.as_ref().unwrap();
        assert!(failure.kind == kind && failure.message.contains(cause), "{}", run.stdout);
    }
    assert!(variant("2").modelled_nanoseconds < variant("0").modelled_nanoseconds);
    assert_eq!(labels(&tuning)[2], "WAY=2");
    assert!(run.stdout.contains("WAY is set at variants.cu:6"), "{}", run.stdout);
    assert!(run.report().sources.keys().all(|file| std::path::Path::new(file).exists()));
}

#[test]
fn a_lone_kernels_grid_follows_its_block() {
    let source =
        b"__global__ void twice(float *data, int n) {\n    int i = blockIdx.x * blockDim.x + threadIdx.x;\n    \
                   if (i < n) data[i] *= 2;\n}\n";
    let file = files("tuned kernel", &[("twice.cu", source)]).join("twice.cu");
    let with = |flags: &str| {
        let line = format!("--kernel twice --grid 1024 --block 256 {flags} -- f32[262144]=random 262144");
        tune(&[file.to_str().unwrap()].into_iter().chain(line.split(' ')).collect::<Vec<_>>())
    };
    let whole = tuning(&with("--vary block=32,384,2048"));
    assert_eq!(labels(&whole), ["block=384", "block=32", "block=2048"]);
    assert_eq!((whole.variants[0].kernels[0].grid, whole.variants[0].results), ([683, 1, 1], Results::Identical));
    assert!(whole.variants[2].failure.is_some());

    let sampled = tuning(&with("--vary block=32,64 --sample"));
    assert!(sampled.variants.iter().all(|variant| variant.results == Results::NotCompared));
    assert!(sampled.notes.iter().any(|note| note.contains("can't be compared")), "{:?}", sampled.notes);
    assert_eq!(with("--vary block=2048").status, Some(1));
}

#[test]
fn a_search_that_makes_no_sense_is_refused_before_any_build() {
    for (flags, status, cause) in [
        ("--vary TILES=8,16", 125, "no source or header uses `TILES`"),
        ("--vary block=64,128", 125, "only with --kernel"),
        ("--vary TILE=8,16 --vary PAD=0,1 --max-variants 3", 125, "there are 4 combinations"),
        ("--vary TILE=8 --gpu k40", 125, "no timing model"),
        ("--vary TILE", 2, "such as TILE=8,16,32"),
    ] {
        let run = tune(&[TILES].into_iter().chain(flags.split(' ')).collect::<Vec<_>>());
        assert_eq!((run.says(cause).status, &*run.json), (Some(status), ""));
    }
}

#[test]
fn integers_are_never_rounded_and_a_value_without_effect_is_noted() {
    // Read as floats, these are 1 and its neighbours.
    let source = b"__global__ void fill(int *out) { out[threadIdx.x] = 0x3f800000 + STEP / 2; }\n";
    let file = files("tuned integers", &[("fill.cu", source)]).join("fill.cu");
    let flags = "--kernel fill --grid 1 --block 32 --vary STEP=0,1,2 -- i32[32]".split(' ');
    let tuning = tuning(&tune(&[file.to_str().unwrap()].into_iter().chain(flags).collect::<Vec<_>>()));
    let results = Vec::from_iter(tuning.variants.iter().map(|variant| variant.results));
    assert_eq!(results, [Results::Reference, Results::Identical, Results::Different]);
    assert!(tuning.notes.iter().any(|note| note.starts_with("STEP=0 and STEP=1 run the same")), "{:?}", tuning.notes);
}
