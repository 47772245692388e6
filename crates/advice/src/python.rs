//! Advice in the words of Numba and of Triton. Edits are written for CUDA C++ and Fortran, so these get none.

use crate::case::Place;
use regex_lite::Regex;
use std::collections::BTreeMap;
use std::sync::LazyLock;
use warpsight_report::Finding;
use warpsight_source::{Source, Span};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Numba,
    Triton,
}

/// A conversion's start, if there is one, and a float literal.
static LITERAL: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(float(?:16|32)\(\s*-?)?(\b\d+\.\d*(?:[eE][-+]?\d+)?|\b\d+[eE][-+]?\d+|\B\.\d+)";
    Regex::new(pattern).expect("the pattern is fixed")
});

/// By kind of finding: the help for Numba, then for Triton. Where it is empty, that for CUDA C++ holds.
const HELP: [(&str, &str, &str); 12] = [
    (
        "uncoalesced",
        "let cuda.threadIdx.x, which is the first result of cuda.grid, run along the array's last axis",
        "make the offsets of a block's last axis contiguous, and tell the compiler with tl.max_contiguous and tl.multiple_of",
    ),
    (
        "bank-conflict",
        "let neighbouring threads use neighbouring words, or pad the last axis of the cuda.shared.array by one",
        "Triton lays out shared memory itself: try other block sizes, or avoid a transpose",
    ),
    (
        "fp64-promotion",
        "wrap each literal, as in float32(0.5), and start sums from float32(0); this changes rounding",
        "convert with .to(tl.float32); this changes rounding",
    ),
    (
        "local-memory",
        "give a cuda.local.array only constant subscripts, raise max_registers, or keep fewer values alive at once",
        "use smaller blocks of data, or raise num_warps, so that each thread holds fewer values",
    ),
    (
        "narrow-access",
        "let each thread take several neighbouring elements, and load them at once through a wider dtype",
        "give each thread 16 bytes: raise the block size or lower num_warps, and keep sizes and strides multiples of 16",
    ),
    (
        "redundant-access",
        "if no other array overlaps it, keep the value in a local variable, and store it once after the loop",
        "if no other pointer reaches it, keep the value in a variable, and call tl.store once after the loop",
    ),
    (
        "low-reuse",
        "copy tiles into a cuda.shared.array, and let each thread compute several results",
        "use larger blocks of results, so that each loaded value serves more of them",
    ),
    ("exposed-latency", "load the next round's values before working on this round's", "raise num_stages"),
    ("tensor-cores", "call a library's matrix product, such as CuPy's or PyTorch's", "use tl.dot"),
    (
        "low-occupancy",
        "use blocks of 128 to 256 threads, less shared memory, or max_registers",
        "use smaller blocks of data or fewer stages, or change num_warps",
    ),
    ("slow-math", "if errors in the last digits will do, pass fastmath=True to cuda.jit", ""),
    ("constant-serialized", "pass the table as an ordinary device array, or copy it into a cuda.shared.array", ""),
];

pub fn dialect(file: &str, source: &Source) -> Option<Dialect> {
    let is_triton = || warpsight_source::words(&source.text).any(|word| word == "triton");
    file.ends_with(".py").then(|| if is_triton() { Dialect::Triton } else { Dialect::Numba })
}

pub fn reword(finding: &mut Finding, sources: &BTreeMap<String, Source>) {
    let of_file = |at: &warpsight_report::Location| dialect(&at.file, sources.get(&at.file)?);
    let Some(dialect) = finding.locations.first().and_then(of_file) else { return };
    let Some(&(_, numba, triton)) = HELP.iter().find(|(kind, ..)| *kind == finding.kind) else { return };
    let help = if dialect == Dialect::Numba { numba } else { triton };
    if !help.is_empty() {
        finding.help = Some(help.into());
    }
}

/// The line's float literals that are not the whole argument of a conversion.
pub fn bare_float_literals(place: Place) -> Vec<Span> {
    let line = place.source.line_span(place.line);
    let code = place.source.slice(&line).split('#').next().unwrap_or_default();
    let bare = LITERAL.captures_iter(code).filter(|found| found.get(1).is_none()).filter_map(|found| found.get(2));
    bare.map(|found| line.start + found.start()..line.start + found.end()).collect()
}
