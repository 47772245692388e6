//! Reads the output of `nvdisasm -c -gi -hex`, a section at a time, so that only launched kernels cost anything.

use crate::Error;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

#[derive(Default)]
pub struct Listing {
    text: String,
    sections: HashMap<String, Range<usize>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SourceLine {
    pub file: Arc<str>,
    pub line: u32,
}

pub(crate) struct Entry<'a> {
    pub offset: u64,
    pub text: &'a str,
    pub encoding: u128,
    /// The inlining chain, innermost first.
    pub lines: Arc<[SourceLine]>,
}

#[derive(Default)]
pub(crate) struct SectionListing<'a> {
    pub entries: Vec<Entry<'a>>,
    pub labels: HashMap<&'a str, u64>,
    /// Each function's name and first entry.
    pub functions: Vec<(&'a str, usize)>,
}

impl Listing {
    pub fn new(text: String) -> Listing {
        let mut listing = Listing { text, sections: HashMap::new() };
        listing.index_from(0);
        listing
    }

    /// Adds the listing of more sections of the same cubin.
    pub fn add(&mut self, text: &str) {
        let start = self.text.len();
        self.text.push_str(text);
        self.index_from(start);
    }

    pub fn has_section(&self, name: &str) -> bool {
        self.sections.contains_key(name)
    }

    fn index_from(&mut self, first: usize) {
        const HEADING: &str = "\t.section\t";
        let headings = self.text[first..].match_indices(HEADING).map(|(at, _)| first + at + HEADING.len());
        let starts: Vec<_> = headings.chain([self.text.len()]).collect();
        for pair in starts.windows(2) {
            let name = self.text[pair[0]..].split([',', '\n']).next().unwrap_or_default();
            self.sections.insert(name.into(), pair[0]..pair[1]);
        }
    }

    pub(crate) fn section(&self, name: &str) -> Result<SectionListing<'_>, Error> {
        let range = self.sections.get(name).ok_or_else(|| Error::Listing(format!("it has no section {name}")))?;
        let mut section = SectionListing::default();
        let (mut chain, mut next_chain): (Arc<[SourceLine]>, _) = (Arc::new([]), Vec::new());
        let mut lines = self.text[range.clone()].lines().skip(1).map(str::trim);
        while let Some(line) = lines.next() {
            let unreadable = || Error::Listing(format!("unexpected line `{line}`"));
            let next_offset = section.entries.len() as u64 * crate::INSTRUCTION_BYTES;
            if let Some(place) = line.strip_prefix("//## File \"") {
                next_chain.push(source_line(place).ok_or_else(unreadable)?);
            } else if line.starts_with("/*") {
                if !next_chain.is_empty() {
                    chain = std::mem::take(&mut next_chain).into();
                }
                let entry = lines.next().and_then(|second| entry(line, second, chain.clone()));
                section.entries.push(entry.filter(|entry| entry.offset == next_offset).ok_or_else(unreadable)?);
            } else if let Some(label) = line.strip_suffix(':') {
                section.labels.insert(label, next_offset);
                if !label.starts_with('.') {
                    section.functions.push((label, section.entries.len()));
                }
            }
        }
        Ok(section)
    }
}

fn source_line(place: &str) -> Option<SourceLine> {
    let (file, rest) = place.split_once("\", line ")?;
    Some(SourceLine { file: unescaped(file).into(), line: rest.split(' ').next()?.parse().ok()? })
}

/// nvcc writes bytes beyond ASCII in octal, and may take the last backslash for a folder's end: `\303/251`.
fn unescaped(path: &str) -> String {
    let (mut bytes, mut rest) = (Vec::new(), path.as_bytes());
    while let [first, after @ ..] = rest {
        let escapes = *first == b'\\' || *first == b'/' && str::from_utf8(&bytes).is_err();
        let octal = after.get(..3).and_then(|digits| u8::from_str_radix(str::from_utf8(digits).ok()?, 8).ok());
        let escaped = octal.filter(|_| escapes);
        bytes.push(escaped.unwrap_or(*first));
        rest = &after[if escaped.is_some() { 3 } else { 0 }..];
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

fn entry<'a>(first: &'a str, second: &str, lines: Arc<[SourceLine]>) -> Option<Entry<'a>> {
    let hex = |digits: &str| u64::from_str_radix(digits, 16).ok();
    let word = |line: &str| hex(line.rsplit_once("/* 0x")?.1.strip_suffix(" */")?).map(u128::from);
    let (offset, rest) = first.strip_prefix("/*")?.split_once("*/")?;
    let statement = rest.rsplit_once(';')?.0;
    let text = statement.split_once("(*\"").map_or(statement, |(text, _annotation)| text).trim();
    Some(Entry { offset: hex(offset)?, text, encoding: word(first)? | word(second)? << 64, lines })
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const TEXT: &str = "\t.section\t.text.k,\"ax\",@progbits\nk:\n\
        \t//## File \"in lined.h\", line 3 inlined at \"é.cu\", line 9\n\t//## File \"é.cu\", line 9\n\
        /*0000*/ MOV R1, R2 ; /* 0x0000000000000001 */\n/* 0x0000000000000002 */\n\
        .L_x_0:\n/*0010*/ BRA `(.L_x_0); /* 0x0000000000000003 */\n/* 0x0000000000000004 */\n";

    #[test]
    fn accents_in_paths_are_restored() {
        assert_eq!(unescaped(r"/\303\251/251/\303/251.cu"), "/é/251/é.cu");
    }

    #[test]
    fn reads_instructions_labels_and_inlining() {
        let listing = Listing::new(TEXT.into());
        let section = listing.section(".text.k").unwrap();
        assert_eq!((section.functions, section.labels[".L_x_0"]), (vec![("k", 0)], 16));
        let branch = &section.entries[1];
        assert_eq!((branch.text, branch.encoding), ("BRA `(.L_x_0)", 4 << 64 | 3));
        let chain: Vec<_> = branch.lines.iter().map(|at| (&*at.file, at.line)).collect();
        assert_eq!(chain, [("in lined.h", 3), ("é.cu", 9)]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn damage_never_invents_instructions(at in 0..TEXT.len(), byte: u8) {
            let mut bytes = TEXT.as_bytes().to_vec();
            bytes[at] = byte;
            let listing = Listing::new(String::from_utf8_lossy(&bytes).into());
            prop_assert!(listing.section(".text.k").map_or(true, |section| section.entries.len() <= 2));
        }
    }
}
