//! Nsight's words, each explained once, and only in a report that uses it.

const DEFINITIONS: [(&str, &str); 4] = [
    ("wavefront", "A wavefront is one step in serving a warp: one word from each shared-memory bank, or one constant."),
    ("sector", "A sector is 32 aligned bytes of global or local memory, the least that an access moves."),
    ("ADU", "ADU is the unit for indexed constants, barriers and indirect jumps."),
    ("XU", "XU is the pipe for special functions and conversions."),
];

pub fn of(texts: &[&str]) -> Vec<&'static str> {
    let words = || texts.iter().flat_map(|text| text.split([' ', '\n', ',', '.']));
    let is_used = |term: &str| words().any(|word| word.strip_suffix('s').unwrap_or(word) == term);
    DEFINITIONS.into_iter().filter(|(term, _)| is_used(term)).map(|(_, definition)| definition).collect()
}
