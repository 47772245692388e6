//! Kernels' names that fit a table, and still tell templates and overloads apart.

use cpp_demangle::{DemangleOptions, Symbol};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use warpsight_report::Report;

/// In characters. A name that needs marks to be told from another may be longer.
const WIDTH: usize = 48;
const WIDTH_BEFORE_MARKS: usize = 32;
const MARK_WIDTH: usize = 20;
const MOST_MARKS: usize = 3;

/// A name that is short and unique stays as it is. A long one loses its namespaces, and then its end. Names that are
/// then alike get the words in which they differ, as in `cub::DeviceScanKernel [float]`.
pub struct ShortNames(HashMap<String, String>);

impl ShortNames {
    pub fn of(report: &Report) -> ShortNames {
        let gpus = std::iter::once(report).chain(&report.other_gpus);
        let simulated = gpus.flat_map(|gpu| &gpu.kernels).map(|kernel| (&*kernel.kernel, &*kernel.name));
        let measured = report.measured.iter().flat_map(|measured| &measured.times);
        // A kernel that `-k` left out can still fault.
        let blamed = BTreeSet::from_iter(report.findings.iter().filter_map(|finding| finding.kernel.as_deref()));
        let name_only = DemangleOptions::new().no_params().no_return_type();
        let blamed: Vec<_> = blamed.into_iter().map(|mangled| (mangled, demangled(mangled, &name_only))).collect();
        let blamed = blamed.iter().map(|(mangled, name)| (*mangled, &**name));
        ShortNames::new(blamed.chain(simulated).chain(measured.map(|times| (&*times.kernel, &*times.name))))
    }

    /// Each kernel is its mangled name and its readable one. Of two readable ones, the later counts.
    pub fn new<'a>(kernels: impl IntoIterator<Item = (&'a str, &'a str)>) -> ShortNames {
        let mut alike = BTreeMap::<String, Vec<&str>>::new();
        for (mangled, readable) in BTreeMap::from_iter(kernels) {
            alike.entry(shortened(readable)).or_default().push(mangled);
        }
        let mut names = HashMap::new();
        let mut uses = HashMap::<String, u32>::new();
        for (short, kernels) in alike {
            for (mangled, marks) in kernels.iter().zip(marks(&kernels)) {
                let mut name = match marks.is_empty() {
                    true => short.clone(),
                    false => format!("{} [{}]", clipped(&short, WIDTH_BEFORE_MARKS), marks.join(", ")),
                };
                let number = uses.entry(name.clone()).or_default();
                *number += 1;
                if *number > 1 {
                    name += &format!(" #{number}");
                }
                names.insert(mangled.to_string(), name);
            }
        }
        ShortNames(names)
    }

    /// A kernel that the report does not list keeps its mangled name.
    pub fn get<'a>(&'a self, mangled: &'a str) -> &'a str {
        self.0.get(mangled).map_or(mangled, |name| name)
    }
}

fn shortened(name: &str) -> String {
    if name.chars().count() <= WIDTH { name.into() } else { clipped(&without_namespaces(name), WIDTH) }
}

fn clipped(text: &str, width: usize) -> String {
    if text.chars().count() <= width { text.into() } else { text.chars().take(width - 1).chain(['…']).collect() }
}

fn without_namespaces(name: &str) -> String {
    let name = name.replace("(anonymous namespace)::", "");
    let mut short = String::new();
    for part in name.split_inclusive("::") {
        let before_namespace = part.strip_suffix("::").map(|path| path.trim_end_matches(is_in_identifier));
        // What follows a template's arguments is a member, and keeps its `::`.
        short += before_namespace.filter(|_| !part.ends_with(">::")).unwrap_or(part);
    }
    short
}

fn is_in_identifier(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// For each kernel, its word at each place where it parts from others that were alike until there.
fn marks(kernels: &[&str]) -> Vec<Vec<String>> {
    let mut marks = vec![Vec::new(); kernels.len()];
    if kernels.len() == 1 {
        return marks;
    }
    let words: Vec<_> = kernels.iter().map(|mangled| words(mangled)).collect();
    let mut groups = vec![(0, Vec::from_iter(0..kernels.len()))];
    while let Some((place, group)) = groups.pop() {
        let mut by_word = BTreeMap::<_, Vec<_>>::new();
        for kernel in group {
            by_word.entry(words[kernel].get(place)).or_default().push(kernel);
        }
        let is_fork = by_word.len() > 1;
        for (word, group) in by_word {
            let Some(word) = word else { continue };
            for &kernel in &group {
                if is_fork && marks[kernel].len() < MOST_MARKS {
                    marks[kernel].push(clipped(word, MARK_WIDTH));
                }
            }
            if group.len() > 1 {
                groups.push((place + 1, group));
            }
        }
    }
    marks
}

fn demangled(mangled: &str, options: &DemangleOptions) -> String {
    let symbol = Symbol::new(mangled).ok().filter(|_| mangled.starts_with("_Z"));
    symbol.and_then(|symbol| symbol.demangle(options).ok()).unwrap_or(mangled.into())
}

/// Those of the whole signature. Libraries spell a kernel's options in one long identifier, which is split too.
fn words(mangled: &str) -> Vec<String> {
    let signature = demangled(mangled, &DemangleOptions::new());
    let mut words = Vec::new();
    for word in signature.split(['<', '>', '(', ')', ',', ':']).map(str::trim) {
        let is_long = word.len() > MARK_WIDTH;
        words.extend(word.split(|character| is_long && character == '_').map(String::from));
    }
    words.retain(|word| !word.is_empty());
    words
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    fn short<const N: usize>(kernels: [(&str, &str); N]) -> [String; N] {
        let names = ShortNames::new(kernels);
        kernels.map(|(mangled, _)| names.get(mangled).into())
    }

    #[test]
    fn a_long_name_loses_its_namespaces_and_then_its_end() {
        let nested = "at::native::(anonymous namespace)::fill<at::detail::Array<char*>::type>";
        let endless = format!("ns::gemm<{}>", "ns::Tile<128>, ".repeat(150));
        assert_eq!(
            short([("a", "ns::scale<float>"), ("b", nested), ("c", &endless)]),
            ["ns::scale<float>", "fill<Array<char*>::type>", "gemm<Tile<128>, Tile<128>, Tile<128>, Tile<128>…"]
        );
    }

    #[test]
    fn names_that_are_alike_get_the_words_in_which_they_differ() {
        assert_eq!(short([("_Z5scalePf", "scale"), ("_Z5scalePd", "scale")]), ["scale [float*]", "scale [double*]"]);
        assert_eq!(
            short([("_ZN3cub4ScanIifEEvv", "cub::Scan"), ("_ZN3cub4ScanIidEEvv", "cub::Scan")]),
            ["cub::Scan [float]", "cub::Scan [double]"]
        );
        let [nn, tn] = ["nn", "tn"].map(|end| format!("sm90_xmma_gemm_f32f32_tf32f32_f32_tilesize128x128x32_{end}_n"));
        assert_eq!(
            short([(&nn, &nn), (&tn, &tn)]),
            ["sm90_xmma_gemm_f32f32_tf32f32_f… [nn]", "sm90_xmma_gemm_f32f32_tf32f32_f… [tn]"]
        );
    }

    #[test]
    fn a_kernel_that_only_a_finding_names_is_demangled() {
        let finding = warpsight_report::Finding { kernel: Some("_Z3badILi3EEvPi".into()), ..Default::default() };
        let report = Report { findings: vec![finding], ..Default::default() };
        assert_eq!(ShortNames::of(&report).get("_Z3badILi3EEvPi"), "bad<3>");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn names_are_short_and_distinct(kernels in prop::collection::btree_set("(k{50})?[aé<>,:_]{0,60}", 1..30)) {
            let names = ShortNames::new(kernels.iter().map(|name| (&**name, &**name)));
            let short = BTreeSet::from_iter(kernels.iter().map(|name| names.get(name)));
            prop_assert_eq!(short.len(), kernels.len());
            prop_assert!(short.iter().all(|name| name.chars().count() <= 110));
        }
    }
}
