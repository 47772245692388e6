//! What a piece of code can come to do, through its helpers and macros.

use crate::case::Case;
use std::collections::BTreeSet;
use warpsight_source::{Source, Span, only_computes};

/// Words that look like calls.
const KEYWORDS: [&str; 9] =
    ["if", "for", "while", "switch", "return", "sizeof", "constexpr", "assert", "static_assert"];
/// Code that has one of these may count on what other threads do, or on when.
const SIGNS_OF_COOPERATION: [&str; 8] =
    ["volatile", "asm", "__asm__", "cg", "cooperative_groups", "cub", "wmma", "cuda"];
pub const BARRIER: &str = "__syncthreads";

#[derive(Default)]
pub struct Reach<'a> {
    /// Those of the helpers and macros, without the code's own.
    pub words_beyond: BTreeSet<&'a str>,
    words: BTreeSet<&'a str>,
    /// The calls of what no file of the report defines.
    outside_calls: BTreeSet<&'a str>,
    texts: Vec<&'a str>,
}

impl<'a> Reach<'a> {
    pub fn of(case: &Case<'a>, source: &'a Source, span: &Span) -> Reach<'a> {
        let mut reach = Reach::default();
        let mut pending = vec![(source, span.clone(), false)];
        let mut followed = BTreeSet::new();
        while let Some((source, span, is_beyond)) = pending.pop() {
            reach.texts.push(source.slice(&span));
            for (at, word) in source.words_in(&span) {
                reach.words.insert(word);
                if is_beyond {
                    reach.words_beyond.insert(word);
                }
                let is_called = source.text[at + word.len()..].trim_start().starts_with('(');
                if followed.insert((word, is_called)) {
                    let bodies = bodies_of(case, word);
                    if is_called && bodies.is_empty() && !KEYWORDS.contains(&word) {
                        reach.outside_calls.insert(word);
                    }
                    pending.extend(bodies.into_iter().map(|(source, body)| (source, body, true)));
                }
            }
        }
        reach
    }

    pub fn has(&self, word: &str) -> bool {
        self.words.contains(word)
    }

    /// Also in strings, such as those of `asm`.
    pub fn has_text(&self, part: &str) -> bool {
        self.texts.iter().any(|text| text.contains(part))
    }

    pub fn has_any(&self, wanted: impl Fn(&str) -> bool) -> bool {
        self.words.iter().any(|word| wanted(word))
    }

    /// Whether it does nothing but compute, read, write, and call what is `allowed`.
    pub fn only_computes_or_calls(&self, allowed: &[&str]) -> bool {
        let is_known = |name: &&str| only_computes(name) || allowed.contains(name);
        self.outside_calls.iter().all(is_known) && !SIGNS_OF_COOPERATION.iter().any(|sign| self.has(sign))
    }
}

/// Of every function and macro by this name.
fn bodies_of<'a>(case: &Case<'a>, name: &str) -> Vec<(&'a Source, Span)> {
    let mut bodies = Vec::new();
    for source in case.sources.values() {
        for helper in source.functions.iter().filter(|function| function.name == name && !function.is_kernel) {
            bodies.push((source, helper.heading.end..source.statements[helper.statement].span.end));
        }
        let macros = source.macros.iter().filter(|known| known.name == name);
        bodies.extend(macros.map(|known| (source, known.body.clone())));
    }
    bodies
}
