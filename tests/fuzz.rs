//! Our readers take damaged input without a panic. `FUZZ_ROUNDS` multiplies the seeded cases that are tried.

use crate::common::{files, programs, run, warpsight};
use fastrand::Rng;
use serde_json::Value;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;
use warpsight_engine::{Memory, Module};
use warpsight_fortran::{File, reader::Form};
use warpsight_gpu::Gpu;
use warpsight_render::diff::{Comparison, Format, Gate};
use warpsight_runtime::{Assembly, Compiler};
use warpsight_sass::{Cubin, Listing};

/// `read` says whether it took the input, so that a test that only ever sees refusals fails.
fn fuzz(cases: u64, read: impl Fn(&mut Rng) -> bool) {
    let cases = cases * std::env::var("FUZZ_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap());
    let outcomes = (0..cases).map(|seed| catch_unwind(AssertUnwindSafe(|| read(&mut Rng::with_seed(seed)))).ok());
    let outcomes: Vec<_> = outcomes.collect();
    let panics: Vec<_> = (0..).zip(&outcomes).filter(|(_, it)| it.is_none()).map(|(seed, _)| seed).take(20).collect();
    assert!(panics.is_empty(), "these seeds panic: {panics:?}");
    assert!(outcomes.contains(&Some(true)) && outcomes.contains(&Some(false)));
}

fn damaged_bytes(bytes: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..random.usize(1..6) {
        // Headers and tables lie at the ends.
        let reach = (bytes.len() >> random.u32(..8)).max(1);
        let at = if random.bool() { random.usize(..reach) } else { bytes.len() - 1 - random.usize(..reach) };
        let value = [0, 0xff, 0x7f, random.u8(..)][random.usize(..4)];
        bytes.iter_mut().skip(at).take(1 << random.u32(..4)).for_each(|byte| *byte = value);
    }
    bytes.truncate(if random.u8(..8) == 0 { random.usize(..bytes.len()) } else { usize::MAX });
    bytes
}

fn damaged_text(text: &str, random: &mut Rng) -> String {
    const ODD: [&str; 16] = [
        "",
        "0",
        "-1",
        "99999999999999999999",
        "0xffffffff",
        "(",
        ")",
        ",",
        ":",
        "&",
        "'",
        "é",
        "\n",
        "R255",
        "UR63",
        "end",
    ];
    let mut words: Vec<_> = text.split_inclusive(|it: char| !it.is_alphanumeric() && it != '_').collect();
    for _ in 0..random.usize(1..4) {
        let (at, other) = (random.usize(..words.len()), random.usize(..words.len()));
        let end = (at + (1 << random.u32(..6))).min(words.len());
        match random.u8(..5) {
            0 => words[at] = ODD[random.usize(..ODD.len())],
            1 => words.insert(at, ODD[random.usize(..ODD.len())]),
            2 => words[at] = words[other],
            3 => words[at..end].fill(""),
            _ => drop(words.splice(other..other, words[at..end].to_vec())),
        }
    }
    words.concat()
}

fn damage_json(value: &mut Value, random: &mut Rng) {
    match value {
        Value::Object(fields) if !fields.is_empty() && random.u8(..16) > 0 => {
            let index = random.usize(..fields.len());
            damage_json(fields.values_mut().nth(index).unwrap(), random)
        }
        Value::Array(items) if !items.is_empty() && random.u8(..6) > 0 => {
            let index = random.usize(..items.len());
            damage_json(&mut items[index], random)
        }
        Value::Object(fields) => fields.clear(),
        Value::Array(items) => items.truncate(items.len() / 3),
        Value::String(text) if !text.is_empty() && random.bool() => *text = damaged_text(text, random),
        Value::Number(_) if random.u8(..50) == 0 => *value = (-1e300).into(),
        Value::Number(_) => *value = [0, 1, 33, 5000, u32::MAX.into(), u64::MAX][random.usize(..6)].into(),
        _ => {}
    }
}

/// A fatbin with compressed code, the cubin in it, and its listing.
static BUILT: LazyLock<(Vec<u8>, Vec<u8>, String)> = LazyLock::new(|| {
    let path = files("fuzz", &[("code", b"")]).join("code").display().to_string();
    let build = |flags: &[&str]| {
        let nvcc = ["env", "nvcc", "-arch=sm_90", "-lineinfo", "conformance/core/calls.cu", "-o", &path];
        assert_eq!(warpsight(&[&nvcc, flags].concat()).status, Some(0));
        std::fs::read(&path).unwrap()
    };
    let (fatbin, cubin) = (build(&["-fatbin", "-Xfatbin=-compress-all"]), build(&["-cubin"]));
    (fatbin, cubin, warpsight(&["env", "nvdisasm", "-c", "-gi", "-hex", &path]).stdout)
});

fn decodes(cubin: &[u8], listing: String) -> bool {
    let (Ok(cubin), gpu, listing) = (Cubin::parse(cubin), Gpu::named("h100").unwrap(), Listing::new(listing)) else {
        return false;
    };
    let (kernels, mut memory) = (cubin.kernels.clone(), Memory::new(1 << 26).unwrap());
    let Ok(module) = Module::load(cubin, &mut memory) else { return false };
    module.initialize(&memory);
    kernels.iter().all(|kernel| module.program(kernel, &listing, &gpu, &|_| true).is_ok())
}

struct NoTools;

impl Compiler for NoTools {
    fn listing(&self, _: &[u8], _: Option<&[usize]>) -> Result<String, String> {
        Err("no tools".into())
    }

    fn is_users(&self, _: &str) -> bool {
        true
    }

    fn assemble(&self, _: &[u8], _: Assembly) -> Result<Vec<u8>, String> {
        Err("no tools".into())
    }

    fn link(&self, _: &[Vec<u8>], _: u32) -> Result<Vec<u8>, String> {
        Err("no tools".into())
    }
}

#[test]
fn fatbins() {
    fuzz(2000, |random| warpsight_runtime::machine_code(damaged_bytes(&BUILT.0, random), 90, &NoTools).is_ok());
}

#[test]
fn cubins() {
    fuzz(300, |random| decodes(&damaged_bytes(&BUILT.1, random), BUILT.2.clone()));
}

#[test]
fn listings() {
    fuzz(100, |random| decodes(&BUILT.1, (0..8).fold(BUILT.2.clone(), |text, _| damaged_text(&text, random))));
}

#[test]
fn fortran() {
    let folders = ["conformance/fortran", "conformance/questions", "tests/fortran"];
    let paths = folders.into_iter().flat_map(|folder| programs(folder, "cuf"));
    let sources: Vec<_> =
        paths.map(|path| String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned()).collect();
    fuzz(2000, |random| {
        let text = damaged_text(&sources[random.usize(..sources.len())], random);
        let form = if random.u8(..20) == 0 { Form::Fixed } else { Form::Free };
        warpsight_fortran::translate(&[File { name: "a.cuf".into(), text, form }], Default::default(), &|_, _| None)
            .is_ok()
    });
}

#[test]
fn saved_reports() {
    let ran = run("tests/programs/pictures.cu", &[]);
    let (whole, json) = (ran.report(), serde_json::from_str::<Value>(&ran.json).unwrap());
    fuzz(200, |random| {
        let mut json = json.clone();
        (0..40).for_each(|_| {
            damage_json(
                &mut json[["findings", "kernels", "launches", "sources", "timeline"][random.usize(..5)]],
                random,
            )
        });
        let Ok(report) = warpsight_report::saved::read(json.to_string().as_bytes()) else { return false };
        let gate = Gate { limits: Vec::new(), new_findings: None };
        let shown = [
            warpsight_render::View::default().render(&report),
            warpsight_render::View { verbose: true, ..Default::default() }.render(&report),
            warpsight_render::View { concise: true, ..Default::default() }.render(&report),
            warpsight_render::page(&report, &|_| None),
            warpsight_render::sarif(&report, &|_| None, "/".as_ref()),
            warpsight_render::trace(&report),
            Comparison::new(&whole, &report).render(&gate, Format::Markdown),
        ];
        shown.iter().all(|text| !text.is_empty())
    });
}
