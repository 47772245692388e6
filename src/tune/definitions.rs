//! Gives a name its value. `-D` loses to a plain `#define` and breaks a constant, so those are edited in a copy.

use regex_lite::Regex;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::ops::Range;
use warpsight_report::Location;
use warpsight_source::Language;

/// A value in the source that `-D` would not override.
pub struct Definition {
    pub at: Location,
    /// In the file's text.
    pub value: Range<usize>,
}

/// The user's files by path, with comments and strings blanked.
pub struct Code(BTreeMap<String, String>);

/// Names in it have been checked to be identifiers.
fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

impl Code {
    pub fn new(texts: &BTreeMap<String, String>) -> Code {
        let in_cpp = pattern(r#"//[^\r\n]*|(?s:/\*.*?\*/)|'(?:[^'\\\n]|\\.)'|"(?:[^"\\\n]|\\.)*"|\x{feff}"#);
        let in_fortran = pattern(r#"![^\r\n]*|'[^'\n]*'|"[^"\n]*"|\x{feff}"#);
        let blanked = |(file, text): (&String, &String)| {
            let ignored = if Language::of(file) == Language::Fortran { &in_fortran } else { &in_cpp };
            let blank = |found: &regex_lite::Captures| {
                String::from_iter(found[0].bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }))
            };
            (file.clone(), ignored.replace_all(text, blank).into_owned())
        };
        Code(texts.iter().map(blanked).collect())
    }

    pub fn mentions(&self, name: &str) -> bool {
        let [exact, in_any_case] = ["", "(?i)"].map(|flag| pattern(&format!(r"{flag}\b{name}\b")));
        self.0.iter().any(|(file, code)| match Language::of(file) {
            Language::Cpp => exact.is_match(code),
            Language::Fortran => in_any_case.is_match(code),
        })
    }

    /// Empty if `-D` sets the name everywhere. Otherwise they include the defaults, as there will be no `-D`.
    pub fn definitions(&self, name: &str) -> Vec<Definition> {
        let define = pattern(&format!(r"(?m)^[ \t]*#[ \t]*define[ \t]+{name}[ \t]+((?:\\\r?\n|[^\r\n])*)"));
        let constant = pattern(&format!(r"\b(?:const|constexpr)\b[^;{{}}]*?\b{name}\s*=\s*"));
        let parameter = pattern(&format!(r"(?i)\bparameter\b.*?\b{name}[ \t]*=[ \t]*"));
        let mut definitions = Vec::new();
        let mut are_all_defaults = true;
        for (file, code) in &self.0 {
            let macros = define.captures_iter(code).filter_map(|found| Some(found.get(1)?.range()));
            let language = Language::of(file);
            let constants = if language == Language::Fortran { &parameter } else { &constant }.find_iter(code);
            let constants =
                constants.filter(|found| language == Language::Fortran || is_one_declaration(found.as_str()));
            let constants = constants.filter_map(|found| initial_value(code, found.end(), language));
            for value in macros.chain(constants) {
                let value = value.start..value.start + code[value].trim_end().len();
                are_all_defaults &= ends_within_guard(&code[..value.start], name);
                let line = 1 + code[..value.start].matches('\n').count() as u32;
                definitions.push(Definition { at: Location::new(file, line, ""), value });
            }
        }
        if are_all_defaults { Vec::new() } else { definitions }
    }
}

/// Whether what follows this code is compiled only if the name is not defined.
fn ends_within_guard(code: &str, name: &str) -> bool {
    struct Conditional {
        is_guard: bool,
        /// An earlier branch is taken whenever the name is defined.
        follows_test: bool,
    }
    let directive = pattern(r"(?m)^[ \t]*#[ \t]*(if|elif|else|endif)(.*)");
    let defined = format!(r"defined[\s(]*{name}[\s)]*$");
    let is_defined = pattern(&format!(r"^def\s+{name}\s*$|^[\s(]*{defined}"));
    let is_undefined = pattern(&format!(r"^ndef\s+{name}\s*$|^[\s(]*![\s(]*{defined}"));
    let mut open = Vec::new();
    for found in directive.captures_iter(code) {
        let (keyword, condition) = (&found[1], &found[2]);
        let ended: Option<Conditional> = if keyword == "if" { None } else { open.pop() };
        let follows_test = ended.is_some_and(|ended| ended.follows_test);
        if keyword != "endif" {
            open.push(Conditional {
                is_guard: follows_test || is_undefined.is_match(condition),
                follows_test: follows_test || is_defined.is_match(condition),
            });
        }
    }
    open.iter().any(|conditional| conditional.is_guard)
}

/// Not so `const float *in, int TILE =` in a list of parameters, whose `const` is another's.
fn is_one_declaration(head: &str) -> bool {
    let last = head.rsplit(',').next().unwrap_or(head);
    let is_bare_name = last.trim_end().trim_end_matches('=').split_whitespace().count() == 1;
    is_bare_name || last.contains("const")
}

/// Up to the `,`, `;` or bracket that ends it.
fn initial_value(code: &str, start: usize, language: Language) -> Option<Range<usize>> {
    let mut depth = 0;
    for (offset, character) in code[start..].char_indices() {
        match character {
            '(' => depth += 1,
            ')' if depth > 0 => depth -= 1,
            ')' | ',' | ';' if depth == 0 => return Some(start..start + offset),
            '\n' if language == Language::Fortran => return Some(start..start + offset),
            // It is a comparison, or the default of a template's last parameter.
            '=' if offset == 0 => return None,
            '{' | '\n' => return None,
            _ => {}
        }
    }
    None
}

/// Without the user's own `-D` for this name.
pub fn without_definition(flags: &[OsString], name: &str) -> Vec<OsString> {
    let defines = |value: &str| value.split('=').next() == Some(name);
    let mut kept: Vec<OsString> = Vec::new();
    for flag in flags {
        let text = flag.to_string_lossy();
        if kept.last().is_some_and(|last| last == "-D" || last == "--define-macro") && defines(&text) {
            kept.pop();
        } else if !["-D", "-D=", "--define-macro="].iter().any(|prefix| text.strip_prefix(prefix).is_some_and(defines))
        {
            kept.push(flag.clone());
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(file: &str, text: &str) -> Vec<String> {
        let code = Code::new(&[(file.into(), text.into())].into());
        code.definitions("TILE").into_iter().map(|definition| text[definition.value].into()).collect()
    }

    #[test]
    fn values_that_a_flag_cannot_override_are_found() {
        for (file, text, value) in [
            ("a.cu", "\u{feff}#define TILE 32 // café\r\n", "32"),
            ("a.cu", "# define TILE (4 * \\\n 8)\n#define TILES 2", "(4 * \\\n 8)"),
            ("a.cu", "constexpr int N = f(1, 2), TILE = g(3, 4) /* x */, M = 5;", "g(3, 4)"),
            ("a.cu", "void f() { static const unsigned TILE=1 << 5; }", "1 << 5"),
            ("a.cu", "#define TILE 32\n#if defined(TILE) && TILE\n#endif", "32"),
            ("a.cu", "#ifndef TILE\n#endif\n#define TILE 32", "32"),
            ("a.cu", "#ifdef TILE\n#undef TILE\n#define TILE 32\n#endif", "32"),
            ("a.cu", "#if !defined(TILE) || FORCE\n#define TILE 32\n#endif", "32"),
            ("a.cuf", "integer, parameter :: n = 4, tile = 32 ! wide\n", "32"),
            ("a.f", "      PARAMETER (TILE=32)\n", "32"),
        ] {
            assert_eq!(values(file, text), [value], "{text}");
        }
    }

    #[test]
    fn defaults_comments_and_other_uses_are_left_alone() {
        for text in [
            "#ifndef TILE\n#define TILE 32\n#endif",
            "#ifdef TILE\r\n#else\r\n#if A\r\n#endif\r\n#define TILE 32\r\n#endif",
            "#if !defined(TILE)\n#define TILE 32\n#endif",
            "/*\n#define TILE 32\n*/ // const int TILE = 8;",
            "#define TILE(x) x\nputs(\"const TILE = 1;\");",
            "const bool wide = TILE == 32;",
            "void f(const float *in, int TILE = 4);",
        ] {
            assert_eq!(values("a.cu", text), [""; 0], "{text}");
        }
    }

    #[test]
    fn only_the_varied_macro_leaves_the_flags() {
        let flags = ["-DT=1", "-D", "T", "-DTT=2", "-D", "U=T", "-I", "T"].map(OsString::from);
        assert_eq!(without_definition(&flags, "T"), ["-DTT=2", "-D", "U=T", "-I", "T"]);
    }

    #[test]
    fn a_default_is_edited_too_where_no_flag_can_be_given() {
        let text = "#ifndef TILE\n#define TILE 8\n#endif\n#undef TILE\n#define TILE 32";
        assert_eq!(values("a.cu", text), ["8", "32"]);
    }
}
