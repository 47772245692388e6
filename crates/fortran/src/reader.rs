//! Joins source lines into statements, without comments, continuation marks or labels.

use crate::{Error, File};
use std::rc::Rc;

const DEEPEST_INCLUDE: usize = 16;
const MOST_STATEMENTS: usize = 1_000_000;
pub(crate) const LAST_FIXED_COLUMN: usize = 72;

/// Whose directives and conditional lines are more than comments.
#[derive(Clone, Copy, Debug)]
pub struct Directives {
    pub cuda: bool,
    pub openacc: bool,
    pub openmp: bool,
}

impl Default for Directives {
    fn default() -> Self {
        Directives { cuda: true, openacc: false, openmp: false }
    }
}

impl Directives {
    /// Given what follows a comment's first character: how its statement starts, if it is one, and the rest.
    fn sentinel(self, comment: &str) -> Option<(&'static str, &str)> {
        let known = [
            ("@cuf", "", self.cuda),
            ("$cuf", "!$cuf ", self.cuda),
            ("@acc", "", self.openacc),
            ("$acc", "!$acc ", self.openacc),
            ("$omp", "!$omp ", self.openmp),
            ("$ ", "", self.openmp),
            ("dir$", "!dir$ ", true),
            ("pgi$", "!dir$ ", true),
        ];
        let mut enabled = known.into_iter().filter(|(.., is_on)| *is_on);
        let (start, rest) = enabled.find_map(|(sentinel, start, _)| Some((start, after(comment, sentinel)?)))?;
        // Other directives to the compiler only tune its code.
        (start != "!dir$ " || after(rest.trim_start(), "ignore_tkr").is_some()).then_some((start, rest))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Free,
    Fixed,
    /// Fixed, with statements that may go past column 72.
    Extended,
}

impl Form {
    /// The form that a file name's extension implies, if it is Fortran's.
    pub fn of(name: &str) -> Option<Form> {
        match name.rsplit_once('.')?.1.to_ascii_lowercase().as_str() {
            "cuf" | "f90" | "f95" | "f03" | "f08" => Some(Form::Free),
            "f" | "for" | "ftn" => Some(Form::Fixed),
            _ => None,
        }
    }
}

/// Given the including file and the name in an `include` line, gives that file's name and text.
pub type Include<'a> = &'a dyn Fn(&str, &str) -> Option<(String, String)>;

/// One statement's text.
#[derive(Clone, Debug, Default)]
pub struct Line {
    pub file: Rc<str>,
    pub number: u32,
    pub label: Option<u32>,
    pub text: String,
    /// For each byte of `text`, where it is in the file.
    pub origins: Vec<u32>,
}

#[derive(Default)]
struct Reader {
    lines: Vec<Line>,
    current: Line,
    quote: Option<char>,
    file: Rc<str>,
    number: u32,
    directives: Directives,
}

pub fn read(file: &File, directives: Directives, include: Include) -> Result<Vec<Line>, Error> {
    let mut lines = Vec::new();
    read_into(&mut lines, file, directives, include, 0)?;
    Ok(lines)
}

fn read_into(
    lines: &mut Vec<Line>,
    file: &File,
    directives: Directives,
    include: Include,
    depth: usize,
) -> Result<(), Error> {
    for line in statements_under(file, directives) {
        if lines.len() == MOST_STATEMENTS {
            return Err(line.error(format!("a file may have at most {MOST_STATEMENTS} statements")));
        }
        let named = after(&line.text, "include").map(str::trim).filter(|rest| rest.starts_with(['\'', '"']));
        let Some(name) = named.map(|name| name.trim_matches(['\'', '"'])) else {
            lines.push(line);
            continue;
        };
        if depth == DEEPEST_INCLUDE {
            return Err(line.error(format!("`include` nests more than {DEEPEST_INCLUDE} deep")));
        }
        let (name, text) = include(&line.file, name).ok_or_else(|| line.error(format!("can't find `{name}`")))?;
        read_into(lines, &File { name, text, form: file.form }, directives, include, depth + 1)?;
    }
    Ok(())
}

/// A file's own statements, with its `include` lines left as they are.
pub fn statements(file: &File) -> Vec<Line> {
    statements_under(file, Directives::default())
}

fn statements_under(file: &File, directives: Directives) -> Vec<Line> {
    let mut reader = Reader { file: file.name.as_str().into(), directives, ..Reader::default() };
    let (mut end, mut continued) = (0, false);
    for whole in file.text.split_inclusive('\n') {
        let line = whole.trim_end_matches(['\n', '\r']);
        let line_end = end + line.len();
        let line = line.trim_start_matches('\u{feff}');
        end += whole.len();
        reader.number = reader.number.saturating_add(1);
        if let Some((number, name)) = line_marker(line) {
            (reader.number, reader.file) = (number.saturating_sub(1), name.into());
        } else if file.form == Form::Free {
            continued = reader.free(line, line_end, continued);
        } else {
            reader.fixed(line, line_end, file.form);
        }
    }
    reader.finish();
    reader.lines
}

/// The preprocessor's `# 12 "file"`.
fn line_marker(line: &str) -> Option<(u32, &str)> {
    let (number, rest) = line.strip_prefix("# ")?.split_once(" \"")?;
    Some((number.parse().ok()?, rest.rsplit_once('"')?.0))
}

fn after<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    text.split_at_checked(prefix.len()).filter(|(head, _)| head.eq_ignore_ascii_case(prefix)).map(|(_, rest)| rest)
}

impl Reader {
    /// Returns whether the statement goes on.
    fn free(&mut self, line: &str, end: usize, continued: bool) -> bool {
        let mut code = line;
        let comment = line.trim_start().strip_prefix('!');
        if let Some((start, rest)) = comment.and_then(|comment| self.directives.sentinel(comment)) {
            let origin = end - line.trim_start().len();
            if !continued {
                start.chars().for_each(|letter| self.push(letter, origin));
            } else if !self.current.text.starts_with(start) {
                return continued;
            } else if !start.is_empty() {
                self.push(' ', origin);
            }
            code = rest;
            if !continued && rest.split('!').next().is_some_and(|words| words.trim().is_empty()) {
                self.current = Line::default();
            }
        }
        if code.trim().is_empty() || code.trim_start().starts_with('!') {
            return continued;
        }
        code = code.trim_start().strip_prefix('&').filter(|_| continued).unwrap_or(code);
        self.scan(code, end - code.len());
        let Some(kept) = self.current.text.trim_end().strip_suffix('&').map(str::len) else {
            self.finish();
            return false;
        };
        self.current.text.truncate(kept);
        self.current.origins.truncate(kept);
        true
    }

    fn fixed(&mut self, line: &str, end: usize, form: Form) {
        let sentinel = line.strip_prefix(['c', 'C', '*', '!']).and_then(|comment| self.directives.sentinel(comment));
        let is_comment =
            line.starts_with(['c', 'C', '*']) || line.trim_start().starts_with('!') && !line.starts_with("     !");
        if is_comment && sentinel.is_none() || line.trim().is_empty() {
            return;
        }
        let (label, continues, rest) = match line.bytes().take(6).position(|byte| byte == b'\t') {
            Some(tab) => {
                let digit = line[tab + 1..].starts_with(|c| matches!(c, '1'..='9'));
                (&line[..tab], digit, &line[tab + 1 + usize::from(digit)..])
            }
            None => {
                let (head, rest) = line.split_at_checked(6).unwrap_or((line, ""));
                (head.get(..5).unwrap_or(head), head.len() == 6 && !head.ends_with([' ', '0']), rest)
            }
        };
        if !continues {
            self.finish();
            self.current.label = label.replace(' ', "").parse().ok();
            if let Some((start, _)) = sentinel {
                start.chars().for_each(|letter| self.push(letter, end - line.len()));
            }
        }
        let cut = rest.char_indices().nth(LAST_FIXED_COLUMN - 6).filter(|_| form == Form::Fixed);
        self.scan(&rest[..cut.map_or(rest.len(), |(at, _)| at)], end - rest.len());
    }

    fn scan(&mut self, code: &str, start: usize) {
        for (at, letter) in code.char_indices() {
            match (self.quote, letter) {
                (None, '!') => break,
                (None, ';') => {
                    self.finish();
                    continue;
                }
                (None, '\'' | '"') => self.quote = Some(letter),
                (Some(quote), _) if quote == letter => self.quote = None,
                _ => {}
            }
            self.push(if letter == '\t' && self.quote.is_none() { ' ' } else { letter }, start + at);
        }
    }

    fn push(&mut self, letter: char, origin: usize) {
        if self.current.text.is_empty() {
            if letter.is_whitespace() {
                return;
            }
            (self.current.file, self.current.number) = (self.file.clone(), self.number);
        }
        self.current.text.push(letter);
        self.current.origins.extend((origin..origin + letter.len_utf8()).map(|at| at as u32));
    }

    fn finish(&mut self) {
        let mut line = std::mem::take(&mut self.current);
        self.quote = None;
        line.text.truncate(line.text.trim_end().len());
        line.origins.truncate(line.text.len());
        if let Some((label, rest)) = line.text.split_once(' ')
            && let Ok(label) = label.parse()
        {
            let skipped = line.text.len() - rest.trim_start().len();
            line.label = Some(label);
            line.text.drain(..skipped);
            line.origins.drain(..skipped);
        }
        if !line.text.is_empty() {
            self.lines.push(line);
        }
    }
}
