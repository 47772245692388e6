//! Hides from a C preprocessor what is not C, so that a standard one, with `#` and `##`, can read Fortran.
//!
//! Strings, `//`, continuation marks and fixed-form columns become numbered marks, and comments go. The preprocessor
//! passes a mark through as it is, and [`Masks::restore`] puts the text back.

use crate::reader::{Form, LAST_FIXED_COLUMN};

/// It is in neither language.
const MARK: char = '`';
/// How the comments start that some option makes code or a directive.
const SENTINELS: [&str; 7] = ["$cuf", "@cuf", "$acc", "@acc", "$omp", "dir$", "pgi$"];
const CONTINUATION: &str = "&";

#[derive(Default)]
pub struct Masks {
    texts: Vec<String>,
}

/// What is open at the end of a line.
#[derive(Default)]
struct Open {
    quote: Option<char>,
    c_comment: bool,
    directive: bool,
}

/// The length of the sentinel that `comment` starts with, with its comment character.
fn sentinel_length(comment: &str) -> Option<usize> {
    let word = comment.get(1..)?;
    let is_known = word.get(..4).is_some_and(|word| SENTINELS.iter().any(|known| word.eq_ignore_ascii_case(known)));
    if is_known { Some(5) } else { word.starts_with("$ ").then_some(2) }
}

/// The name in `#include "name"` or `#include <name>`.
fn included_name(directive: &str) -> Option<&str> {
    let rest = directive.strip_prefix('#')?.trim_start().strip_prefix("include")?.trim_start();
    rest.strip_prefix(['"', '<'])?.split(['"', '>']).next()
}

/// `.eq.` and the like. Beside a digit, C would take it and the name after it for one number.
fn operator_length(text: &str) -> Option<usize> {
    let letters = text.strip_prefix('.')?.find(|letter: char| !letter.is_ascii_alphabetic())?;
    (letters > 1 && text[1 + letters..].starts_with('.')).then_some(letters + 2)
}

/// The part of `text` up to and with the closing quote, if it has one.
fn string_length(text: &str, quote: char) -> Option<usize> {
    text.find(quote).map(|at| at + 1)
}

impl Masks {
    fn mark(&mut self, text: &str) -> String {
        self.texts.push(text.into());
        format!("{MARK}{}{MARK}", self.texts.len() - 1)
    }

    /// The result has the same lines. `included` gives the path to read in place of an included file.
    pub fn hide(&mut self, text: &str, form: Form, included: &mut dyn FnMut(&str) -> Option<String>) -> String {
        let mut hidden = String::new();
        let mut open = Open::default();
        for line in text.trim_start_matches('\u{feff}').lines() {
            let continues_fixed = form != Form::Free && line.starts_with("     #");
            if open.directive || line.trim_start().starts_with('#') && !continues_fixed && !open.c_comment {
                match included_name(line.trim_start()).and_then(&mut *included) {
                    Some(path) => hidden += &format!("#include \"{path}\""),
                    None => hidden += &self.directive(line, &mut open),
                }
            } else if form == Form::Free || open.c_comment || line.trim_start().starts_with("/*") {
                hidden += &self.free(line, &mut open);
            } else {
                hidden += &self.fixed(line, form, &mut open);
            }
            hidden.push('\n');
        }
        hidden
    }

    fn directive(&mut self, line: &str, open: &mut Open) -> String {
        let defines = open.directive || line.trim_start()[1..].trim_start().starts_with("define");
        open.directive = line.trim_end().ends_with('\\');
        open.c_comment = line.rfind("/*") > line.rfind("*/");
        if !defines {
            // A Fortran comment may follow a condition, in which `!` is also an operator.
            let ends_operand =
                |at: usize| line[..at].trim_end().ends_with(|it: char| it.is_alphanumeric() || it == ')');
            let is_after_keyword = |at: usize| line[..at].trim_end().ends_with("if");
            let starts_comment =
                |&at: &usize| !line[at..].starts_with("!=") && ends_operand(at) && !is_after_keyword(at);
            let comment = line.match_indices('!').map(|(at, _)| at).find(starts_comment);
            return line[..comment.filter(|_| !line.contains("error")).unwrap_or(line.len())].into();
        }
        let mut hidden = line.replace("//", &self.mark("//"));
        // Older preprocessors paste with an empty comment.
        let is_in_name = |letter: char| letter.is_alphanumeric() || letter == '_';
        while let Some(at) = hidden.find("/**/") {
            let pastes = hidden[..at].ends_with(is_in_name) && hidden[at + 4..].starts_with(is_in_name);
            hidden.replace_range(at..at + 4, if pastes { "##" } else { "" });
        }
        hidden
    }

    fn free(&mut self, line: &str, open: &mut Open) -> String {
        let code = line.trim_start();
        if open.c_comment {
            return self.code(line, open);
        }
        let head = match sentinel_length(code) {
            _ if !code.starts_with('!') => 0,
            Some(length) => length,
            None => return String::new(),
        };
        let head = line.len() - code.len() + head;
        let mut hidden = if line[..head].trim().is_empty() { line[..head].into() } else { self.mark(&line[..head]) };
        hidden += &self.code(&line[head..], open);
        if !code.is_empty() && !code.trim_end().ends_with('&') {
            open.quote = None;
        }
        hidden
    }

    fn fixed(&mut self, line: &str, form: Form, open: &mut Open) -> String {
        let starts_comment = line.starts_with(['c', 'C', '*', '!']);
        let is_indented_comment = line.trim_start().starts_with('!') && !line.starts_with("     !");
        if starts_comment && sentinel_length(line).is_none() || !starts_comment && is_indented_comment {
            return String::new();
        }
        let offset_of = |text: &str, column: usize| text.char_indices().nth(column).map_or(text.len(), |(at, _)| at);
        let (head, continues) = match line.bytes().take(6).position(|byte| byte == b'\t') {
            Some(tab) if line[tab + 1..].starts_with(|digit| matches!(digit, '1'..='9')) => (tab + 2, true),
            Some(tab) => (tab + 1, false),
            None => (offset_of(line, 6), line.chars().nth(5).is_some_and(|mark| mark != ' ' && mark != '0')),
        };
        if !continues {
            open.quote = None;
        }
        let code = &line[head..];
        let end = if form == Form::Fixed { offset_of(code, LAST_FIXED_COLUMN - 6) } else { code.len() };
        self.mark(&line[..head]) + &self.code(&code[..end], open)
    }

    fn code(&mut self, mut rest: &str, open: &mut Open) -> String {
        let mut hidden = String::new();
        while let Some(first) = rest.chars().next() {
            let (length, is_hidden) = if open.c_comment {
                let end = rest.find("*/");
                open.c_comment = end.is_none();
                (end.map_or(rest.len(), |at| at + 2), false)
            } else if let Some(quote) = open.quote {
                let end = string_length(rest, quote);
                open.quote = open.quote.filter(|_| end.is_none());
                (end.unwrap_or(rest.len()), true)
            } else if first == '!' {
                break;
            } else if first == '\'' || first == '"' {
                let end = string_length(&rest[1..], first);
                open.quote = end.is_none().then_some(first);
                (end.map_or(rest.len(), |length| length + 1), true)
            } else if rest.starts_with("/*") && !rest[2..].trim_start().starts_with('(') {
                open.c_comment = true;
                (2, false)
            } else if rest.starts_with("//") || rest.starts_with("/*") {
                (2, true)
            } else if let Some(length) = operator_length(rest) {
                (length, true)
            } else {
                (first.len_utf8(), ['&', '\\', MARK].contains(&first) || !first.is_ascii())
            };
            let (piece, after) = rest.split_at(length);
            hidden += &if is_hidden { self.mark(piece) } else { piece.into() };
            rest = after;
        }
        hidden
    }

    /// Undoes [`Masks::hide`] in the preprocessor's output.
    pub fn restore(&self, output: &str) -> String {
        let mut restored = String::new();
        for line in output.lines() {
            if !line.starts_with("#pragma") {
                self.restore_line(line, &mut restored);
            }
            restored.push('\n');
        }
        restored
    }

    fn restore_line(&self, line: &str, restored: &mut String) {
        let mut rest = line;
        while let Some((before, marked)) = rest.split_once(MARK) {
            let is_first = rest.len() == line.len() && before.trim().is_empty();
            *restored += before;
            let found = marked.split_once(MARK).and_then(|(number, after)| {
                let text = self.texts.get(number.parse::<usize>().ok()?)?;
                Some((text, after))
            });
            let Some((text, after)) = found else {
                restored.push(MARK);
                rest = marked;
                continue;
            };
            // The arguments of a macro come out on one line, however many they were on.
            let follows_sentinel =
                restored.rsplit('\n').next().is_some_and(|own| own.trim().len() == 5 && own.contains('!'));
            if text != CONTINUATION || is_first || follows_sentinel || after.trim().is_empty() {
                *restored += text;
            }
            rest = after;
        }
        *restored += rest;
    }
}
