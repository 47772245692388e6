//! The words of a statement. Any text has tokens: what is not Fortran becomes a symbol that no rule takes.

use crate::syntax::Span;

const LONG_SYMBOLS: [&str; 9] = ["<<<", ">>>", "**", "//", "==", "/=", "<=", ">=", "=>"];
const OLD_COMPARISONS: [(&str, &str); 6] =
    [(".eq.", "=="), (".ne.", "/="), (".lt.", "<"), (".le.", "<="), (".gt.", ">"), (".ge.", ">=")];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Name,
    Number,
    Text,
    Symbol,
}

#[derive(Clone, Debug)]
pub struct Token {
    pub class: Class,
    /// In lower case, except for a string, which is its content.
    pub text: String,
    pub span: Span,
}

pub fn tokens(text: &str) -> Vec<Token> {
    let (mut tokens, mut at) = (Vec::new(), 0);
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        let starts_fraction = first == '.' && rest[1..].starts_with(|c: char| c.is_ascii_digit());
        let (class, length) = match first {
            _ if first.is_whitespace() => {
                at += first.len_utf8();
                continue;
            }
            'a'..='z' | 'A'..='Z' | '_' => (Class::Name, run(rest, is_in_name)),
            _ if first.is_ascii_digit() || starts_fraction => (Class::Number, number(rest)),
            '\'' | '"' => (Class::Text, string(rest, first)),
            _ => {
                let long = LONG_SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol)).map(|symbol| symbol.len());
                (Class::Symbol, dotted(rest).or(long).unwrap_or(first.len_utf8()))
            }
        };
        let written = &rest[..length];
        let text = if class == Class::Text {
            let inside = written[1..].strip_suffix(first).unwrap_or(&written[1..]);
            inside.replace(&format!("{first}{first}"), &first.to_string())
        } else {
            let lower = written.to_ascii_lowercase();
            OLD_COMPARISONS.iter().find(|(old, _)| *old == lower).map_or(lower, |(_, new)| new.to_string())
        };
        tokens.push(Token { class, text, span: at..at + length });
        at += length;
    }
    tokens
}

fn is_in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_' || letter == '$'
}

fn run(text: &str, belongs: impl Fn(char) -> bool) -> usize {
    text.find(|letter| !belongs(letter)).unwrap_or(text.len())
}

/// `.and.`, `.true.` or a defined operator.
fn dotted(text: &str) -> Option<usize> {
    let letters = run(text.strip_prefix('.')?, |letter| letter.is_ascii_alphabetic());
    (letters > 0 && text[1 + letters..].starts_with('.')).then_some(letters + 2)
}

fn number(text: &str) -> usize {
    let digits = |from: usize| from + run(&text[from..], |letter| letter.is_ascii_digit());
    let mut end = digits(0);
    if text[end..].starts_with('.') && dotted(&text[end..]).is_none() {
        end = digits(end + 1);
    }
    if text[end..].starts_with(['e', 'E', 'd', 'D']) {
        let exponent = end + 1 + usize::from(text[end + 1..].starts_with(['+', '-']));
        if digits(exponent) > exponent {
            end = digits(exponent);
        }
    }
    if text[end..].starts_with('_') { end + run(&text[end..], is_in_name) } else { end }
}

fn string(text: &str, quote: char) -> usize {
    let mut end = 0;
    while text[end..].starts_with(quote) {
        end = text[end + 1..].find(quote).map_or(text.len(), |length| end + length + 2);
    }
    end
}
