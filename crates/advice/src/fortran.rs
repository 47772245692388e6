//! Puts findings and the manual's pages in CUDA Fortran's terms.

use std::collections::BTreeMap;
use warpsight_report::{Access, AccessKind, Finding, Report, Space};
use warpsight_source::{Expr, Language, Source, Storage};

/// What a text for CUDA C++ says, and what one for CUDA Fortran does. A phrase comes before any part of it.
const TERMS: [(&str, &str); 42] = [
    (
        "allocate the host's buffer once with cudaMallocHost, or pin it with cudaHostRegister",
        "make the host's array `pinned`",
    ),
    (
        "Allocate the host's buffer with `cudaMallocHost`, or pin it with `cudaHostRegister`",
        "Make the host's array `pinned`",
    ),
    (", or use cudaMallocAsync and cudaFreeAsync, which do not wait for the device", ""),
    ("call __threadfence", "call threadfence"),
    ("call `__threadfence()`", "call `threadfence()`"),
    ("`__syncthreads()`", "`call syncthreads()`"),
    ("`__syncwarp()`", "`call syncwarp()`"),
    ("__syncthreads", "syncthreads"),
    ("__syncwarp", "syncwarp"),
    ("__ballot_sync", "ballot_sync"),
    ("__launch_bounds__", "launch_bounds"),
    ("-maxrregcount", "-gpu=maxregcount"),
    ("--use_fast_math", "-gpu=fastmath"),
    ("threadIdx.", "threadIdx%"),
    ("blockIdx.", "blockIdx%"),
    ("blockDim.", "blockDim%"),
    ("`cudaMalloc` does not clear", "`allocate` does not clear"),
    ("cudaMalloc does not clear", "`allocate` does not clear"),
    ("with `cudaMemset`, a copy or a kernel", "with an assignment or a kernel"),
    ("with cudaMemset, a copy or a kernel", "with an assignment or a kernel"),
    ("For `extern __shared__`,", "For a `shared` array whose size is not constant,"),
    ("`int count[40] = {};`", "`tally = 0`"),
    (
        "Pad the rows (`tile[32][33]`), or XOR the column with the row",
        "Pad the columns (`tile(33, 32)`), or XOR the row with the column",
    ),
    ("with the thread as its last subscript", "with the thread as its first subscript"),
    ("`0.5` is a double, so `x * 0.5`", "`0.5d0` is double precision, so `x * 0.5d0`"),
    (
        "Give each literal an `f`, and cast `M_PI` and the like to `float`.",
        "Give each literal and parameter the kind of the data.",
    ),
    ("`sincos(x, &s, &c)`", "`call sincos(x, s, c)`"),
    ("`pow(x, 2)`", "`x ** 2.0`"),
    ("`i % n`", "`mod(i, n)`"),
    ("through a `const __restrict__` pointer", "through an `intent(in)` argument"),
    ("no __ldg, and no `const` with `__restrict__`", "no __ldg"),
    ("`const __restrict__`", "`intent(in)`"),
    (", or load 16 bytes at once, as a float4", ""),
    (", as a float4", ", as a complex(8)"),
    ("An array of structs", "An array of a derived type"),
    ("-byte structs", "-byte derived types"),
    ("struct's padding", "derived type's padding"),
    ("the struct ", "the type "),
    ("as one `float4` or `uint4`", "as one `complex(8)`"),
    ("cp.async (__pipeline_memcpy_async)", "pipelineMemcpyAsync"),
    ("`__restrict__`", "`intent(in)`"),
    ("`wmma` or `mma`", "the `wmma` module"),
];

pub fn reworded(text: &str) -> String {
    TERMS.iter().fold(text.into(), |text: String, (cpp, fortran)| text.replace(cpp, fortran))
}

pub fn is_in_fortran(finding: &Finding) -> bool {
    finding.locations.first().is_some_and(|at| Language::of(&at.file) == Language::Fortran)
}

/// Whether a finding about the host's calls is on a launch, where those are the translation's own.
pub fn is_on_a_launch(finding: &Finding, sources: &BTreeMap<String, Source>) -> bool {
    let line = finding.locations.first().and_then(|at| Some(sources.get(&at.file)?.line(at.line).to_lowercase()));
    is_in_fortran(finding) && line.is_some_and(|line| ["<<<", "$cuf", "$acc"].iter().any(|mark| line.contains(mark)))
}

pub fn reword(finding: &mut Finding) {
    let labels = finding.locations.iter_mut().map(|at| &mut at.label);
    for text in [&mut finding.message].into_iter().chain(&mut finding.notes).chain(&mut finding.help).chain(labels) {
        *text = reworded(text);
    }
}

/// Shared arrays that are sized at run time are one variable in the machine code. An access's line tells which is meant.
pub fn name_dynamic_arrays(report: &mut Report, sources: &BTreeMap<String, Source>) {
    let accesses = report.kernels.iter_mut().flat_map(|kernel| &mut kernel.accesses);
    for access in accesses.filter(|access| access.space == Space::Shared) {
        let source = access.file.as_ref().and_then(|file| sources.get(file));
        let Some(source) = source.filter(|source| source.language == Language::Fortran) else { continue };
        let Some(name) = only_dynamic_array(source, access) else { continue };
        for pattern in &mut access.patterns {
            let offset = source.line_span(access.line.unwrap_or(0)).start;
            if pattern.variable.as_ref().is_none_or(|given| source.variable(given, offset).is_none()) {
                pattern.variable = Some(name.clone());
            }
        }
    }
}

fn only_dynamic_array(source: &Source, access: &Access) -> Option<String> {
    let expressions: Vec<_> = source.expressions_on(access.line?).collect();
    let is_written = |element: &Expr| expressions.iter().filter_map(|it| it.target()).any(|it| it.span == element.span);
    let is_dynamic = |element: &Expr| {
        let declared = element.array().and_then(|name| source.variable(name, element.span.start));
        declared.is_some_and(|(_, array)| {
            let is_constant = |dimension| source.size(array, dimension).is_some();
            array.storage == Storage::Shared && !(0..array.lower_bounds.len()).all(is_constant)
        })
    };
    let fits = |element: &&&Expr| is_dynamic(element) && is_written(element) == (access.kind == AccessKind::Store);
    let mut names = expressions.iter().filter(fits).filter_map(|element| element.array());
    let first = names.next()?;
    names.all(|other| other == first).then(|| first.into())
}

#[cfg(test)]
mod tests {
    use crate::manual;

    #[test]
    fn no_page_for_fortran_has_cpp_in_it() {
        for kind in manual::kinds() {
            let page = manual::explanation(kind, true).unwrap();
            for cpp in ["```cuda", "__sync", "__shared__", "__restrict__", "__launch", "Idx.", "][", "float4"] {
                assert!(!page.contains(cpp), "`{cpp}` is in the page of {kind}:\n{page}");
            }
        }
    }
}
