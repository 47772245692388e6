//! The calls of the toolkit's runtime and driver, and the source that the stand-in needs for each.

use crate::Toolkit;
use anyhow::Result;
use object::{Object, ObjectSymbol};
use std::collections::{BTreeMap, BTreeSet};

/// A call has a second name with one of these, for programs in which stream 0 is each thread's own.
const PER_THREAD: [&str; 2] = ["_ptsz", "_ptds"];

const PRELUDE: &str = r#"#include "thread.h"
#include "generated.h"
static int per_thread(int (*call)(), WORDS(long)) {
    const Scoped<bool> own_stream(this_thread().per_thread_default, true);
    return pass_on((void (*)())call, WORDS());
}
#define REFUSAL(name) __attribute__((weak)) int weak_##name() __asm__(#name); int weak_##name() { return unsupported(#name); }
#define PER_THREAD(name, plain) __attribute__((weak)) int weak_##name(WORDS(long)) __asm__(#name); \
    int weak_##name(WORDS(long)) { return per_thread(weak_##plain, WORDS()); }
"#;

pub(crate) struct EntryPoints {
    pub runtime: BTreeSet<String>,
    pub driver: BTreeSet<String>,
    /// The versions of CUDA in which each of the driver's calls took a new form.
    versions: BTreeMap<String, BTreeSet<u32>>,
    driver_errors: Vec<(String, u32)>,
}

fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

impl EntryPoints {
    pub fn of(toolkit: &Toolkit) -> Result<EntryPoints> {
        let library = std::fs::read(toolkit.runtime_library())?;
        let library = object::File::parse(&*library)?;
        let exported = library.dynamic_symbols().filter(|it| it.is_definition()).filter_map(|it| it.name().ok());
        let runtime = exported.filter(|name| name.trim_start_matches('_').starts_with("cuda")).map(String::from);
        let read = |name| std::fs::read(toolkit.include().join(name)).unwrap_or_default();
        let headers = ["cuda.h", "cudaGL.h", "cudaTypedefs.h", "cudaProfilerTypedefs.h"].map(read).concat();
        Ok(EntryPoints { runtime: runtime.collect(), ..EntryPoints::in_headers(&String::from_utf8_lossy(&headers)) })
    }

    fn in_headers(text: &str) -> EntryPoints {
        let (mut driver, mut versions, mut driver_errors) =
            (BTreeSet::new(), BTreeMap::<_, BTreeSet<_>>::new(), Vec::new());
        for line in text.lines() {
            match identifiers(line).collect::<Vec<_>>()[..] {
                ["CUresult", "CUDAAPI", name, ..] | [_, "CUresult", "CUDAAPI", name, ..] => {
                    match name.strip_prefix("PFN_").and_then(|rest| rest.split_once("_v")) {
                        Some((call, version)) => {
                            versions.entry(call.to_owned()).or_default().extend(version.parse::<u32>().ok())
                        }
                        None => driver.extend(name.starts_with("cu").then(|| name.to_owned())),
                    }
                }
                ["define", _, wrapper @ ("__CUDA_API_PTSZ" | "__CUDA_API_PTDS"), name] if name.starts_with("cu") => {
                    driver.extend([name.into(), name.to_owned() + PER_THREAD[usize::from(wrapper.ends_with('S'))]]);
                }
                [name, code] if name.starts_with("CUDA_ERROR_") || name == "CUDA_SUCCESS" => {
                    driver_errors
                        .extend(code.parse().ok().filter(|_| line.contains('=')).map(|code| (name.into(), code)));
                }
                _ => {}
            }
        }
        let mut found = EntryPoints { runtime: BTreeSet::new(), driver, versions, driver_errors };
        let versioned: Vec<_> = found.symbols().map(|(_, _, symbol)| symbol).collect();
        found.driver.extend(versioned);
        found
    }

    /// Each form of each call: its name, its first version and its symbol.
    fn symbols(&self) -> impl Iterator<Item = (&str, u32, String)> {
        self.versions.iter().flat_map(|(name, versions)| {
            (1..).zip(versions).map(move |(form, &since)| {
                (name.as_str(), since, if form == 1 { name.clone() } else { format!("{name}_v{form}") })
            })
        })
    }

    /// A weak definition of every call, which says that we lack it, and the tables of `generated.h`.
    pub fn source(&self, runtime_errors: &str) -> String {
        let mut text = String::from(PRELUDE);
        for name in self.runtime.iter().chain(&self.driver) {
            text += &match PER_THREAD.iter().find_map(|suffix| name.strip_suffix(suffix)) {
                Some(plain) => format!("int weak_{plain}() __asm__(\"{plain}\");\nPER_THREAD({name}, {plain})\n"),
                None => format!("REFUSAL({name})\n"),
            };
        }
        text += "const EntryPoint ENTRY_POINTS[] = {\n";
        text.extend(self.symbols().map(|(name, since, symbol)| format!("{{\"{name}\", {since}, \"{symbol}\"}},\n")));
        text += "{}};\nconst ErrorText DRIVER_ERRORS[] = {\n";
        text.extend(self.driver_errors.iter().map(|(name, code)| format!("{{{code}, \"{name}\"}},\n")));
        text + "{-1}};\nconst ErrorText RUNTIME_ERRORS[] = {\n" + runtime_errors + "};\n"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_version_of_a_call_has_its_symbol() {
        let found = EntryPoints::in_headers(
            "#define cuCopy __CUDA_API_PTDS(cuCopy_v2)\nCUresult CUDAAPI cuOld(int a);\n    CUDA_ERROR_ODD = 7,\n\
             typedef CUresult (CUDAAPI *PFN_cuCopy_v3020)(int a);\ntypedef CUresult (CUDAAPI *PFN_cuCopy_v2000)(int a);\n\
             typedef CUresult (CUDAAPI *PFN_cuCopy_v7000_ptds)(int a);",
        );
        assert!(found.driver.iter().eq(["cuCopy", "cuCopy_v2", "cuCopy_v2_ptds", "cuOld"]));
        assert!(found.symbols().eq([("cuCopy", 2000, "cuCopy".into()), ("cuCopy", 3020, "cuCopy_v2".into())]));
        assert_eq!(found.driver_errors, [("CUDA_ERROR_ODD".into(), 7)]);
    }
}
